package contract

import (
	"slices"

	lapi "github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
)

var _ = Describe("A snapshot", func() {
	const name = "nightly"
	var v volume
	var a, b string

	beOn := func(nodes ...string) types.GomegaMatcher {
		return ConsistOf(And(HaveField("Name", name), HaveField("Nodes", ConsistOf(nodes)), HaveField("Flags", ContainElement("SUCCESSFUL"))))
	}
	take := func(ctx SpecContext, nodes ...string) {
		GinkgoHelper()
		v = newVolume(ctx, nodes...)
		Expect(linstor.Resources.CreateSnapshot(ctx, lapi.Snapshot{Name: name, ResourceName: v.name})).To(Succeed())
		Eventually(ctx, v.snapshots).Should(beOn(nodes...))
	}

	BeforeEach(func() {
		if !slices.Contains([]lapi.ProviderKind{lapi.LVM_THIN, lapi.ZFS, lapi.ZFS_THIN}, place.kind) {
			Skip("it needs a pool of thin LVM or ZFS")
		}
		a, b = place.nodes[0], place.nodes[1]
	})

	It("does not follow a move, and outlives its replica", func(ctx SpecContext) {
		take(ctx, a)
		v.addDisk(ctx, b)
		Expect(linstor.Resources.Delete(ctx, v.name, a)).To(Succeed())
		Eventually(ctx, v.states).ShouldNot(HaveKey(a))
		Expect(v.snapshots(ctx)).To(beOn(a))
	})

	It("is listed with all its nodes when the view is filtered by one", func(ctx SpecContext) {
		take(ctx, a, b)
		Expect(linstor.Resources.GetSnapshotView(ctx, &lapi.ListOpts{Node: []string{a}, Resource: []string{v.name}})).To(beOn(a, b))
	})

	It("can be deleted on one node alone", func(ctx SpecContext) {
		take(ctx, a, b)
		Expect(linstor.Resources.DeleteSnapshot(ctx, v.name, name, a)).To(Succeed())
		Eventually(ctx, v.snapshots).Should(beOn(b))
	})
})
