package contract

import (
	"slices"
	"strings"

	codes "github.com/LINBIT/golinstor"
	lapi "github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A replica", func() {
	var a, b, c string
	BeforeEach(func() { a, b, c = place.nodes[0], place.nodes[1], place.nodes[2] })

	It("moves by an add and a delete, either of which can be repeated", func(ctx SpecContext) {
		v := newVolume(ctx, a)
		v.addDisk(ctx, b)
		v.addDisk(ctx, b)
		v.awaitTiebreaker(ctx)
		for range 2 {
			Expect(linstor.Resources.Delete(ctx, v.name, a)).To(Succeed())
			Eventually(ctx, v.states).Should(Equal(map[string]string{b: upToDate}))
		}
	})

	It("that is diskless gets a disk from the same request as a new one", func(ctx SpecContext) {
		v := newVolume(ctx, a)
		v.addDiskless(ctx, b)
		v.addDisk(ctx, b)
		Expect(v.states(ctx)).To(And(HaveKeyWithValue(a, upToDate), HaveKeyWithValue(b, upToDate)))
	})

	It("that is marked with SkipDisk keeps the mark, and gets no disk from that request", func(ctx SpecContext) {
		const skipDisk = "DrbdOptions/SkipDisk"
		v := newVolume(ctx, a)
		v.addDiskless(ctx, b)
		Expect(linstor.Resources.Modify(ctx, v.name, b, lapi.GenericPropsModify{OverrideProps: lapi.OverrideProps{skipDisk: "True"}})).To(Succeed())
		_, err := v.requestDisk(ctx, b)
		Expect(err).NotTo(HaveOccurred())
		Expect(linstor.Resources.Get(ctx, v.name, b)).To(HaveField("Props", HaveKey(skipDisk)))
		Consistently(ctx, v.devices).WithTimeout(quietTime()).Should(HaveKeyWithValue(b, HaveField("Disk", "Diskless")))
	})

	It("can give up its disk and stay", func(ctx SpecContext) {
		v := newVolume(ctx, a, b, c)
		Expect(linstor.Resources.Diskless(ctx, v.name, a, "")).To(Succeed())
		Eventually(ctx, v.states).Should(And(
			HaveKeyWithValue(a, BeElementOf(diskless, tiebreaker)), HaveKeyWithValue(b, upToDate), HaveKeyWithValue(c, upToDate)))
	})

	It("is deleted without complaint although it is the only copy", func(ctx SpecContext) {
		v := newVolume(ctx, a)
		Expect(linstor.Resources.Delete(ctx, v.name, a)).To(Succeed())
		Eventually(ctx, v.states).Should(BeEmpty())
	})

	It("is not deleted while it has the last disk and a diskless one remains", func(ctx SpecContext) {
		v := newVolume(ctx, a)
		v.addDiskless(ctx, b)
		inUse := func(err error) bool { return lapi.IsApiCallError(err, codes.FailInUse) }
		Expect(linstor.Resources.Delete(ctx, v.name, a)).To(MatchError(inUse, "FailInUse"))
		Expect(v.states(ctx)).To(HaveKeyWithValue(a, upToDate))
	})
})

var _ = Describe("A tiebreaker", func() {
	var v volume
	var holder string
	keep := &lapi.ResourceDeleteOpts{KeepTiebreaker: true}

	BeforeEach(func(ctx SpecContext) {
		v = newVolume(ctx, place.nodes[0], place.nodes[1])
		holder = v.awaitTiebreaker(ctx)
	})
	automatic := func(ctx SpecContext) string { return strings.ToLower(v.definition(ctx).Props[autoTiebreaker]) }

	It("goes with a third disk, and that replica becomes one when it is deleted", func(ctx SpecContext) {
		third := place.nodes[2]
		v.addDisk(ctx, third)
		Eventually(ctx, v.states).Should(ConsistOf(upToDate, upToDate, upToDate))
		Expect(linstor.Resources.Delete(ctx, v.name, third)).To(Succeed())
		Expect(v.awaitTiebreaker(ctx)).To(Equal(third))
		Expect(automatic(ctx)).To(Equal("true"))
	})

	It("that is deleted turns automatic tiebreakers off", func(ctx SpecContext) {
		Expect(linstor.Resources.Delete(ctx, v.name, holder)).To(Succeed())
		Eventually(ctx, v.states).Should(ConsistOf(upToDate, upToDate))
		Expect(automatic(ctx)).To(Equal("false"))
	})

	It("stays if it is deleted with keep_tiebreaker", func(ctx SpecContext) {
		Expect(linstor.Resources.Delete(ctx, v.name, holder, keep)).To(Succeed())
		Expect(v.awaitTiebreaker(ctx)).To(Equal(holder))
		Expect(automatic(ctx)).To(Equal("true"))
	})

	It("moves to a node where a diskless replica is created and then deleted with keep_tiebreaker", func(ctx SpecContext) {
		spare := slices.DeleteFunc(slices.Clone(place.nodes[2:]), func(node string) bool { return node == holder })
		if len(spare) == 0 {
			Skip("it needs a fourth node")
		}
		v.addDiskless(ctx, spare[0])
		Eventually(ctx, v.states).ShouldNot(HaveKey(holder))
		Expect(linstor.Resources.Delete(ctx, v.name, spare[0], keep)).To(Succeed())
		Expect(v.awaitTiebreaker(ctx)).To(Equal(spare[0]))
		Expect(automatic(ctx)).To(Equal("true"))
	})
})
