package contract

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	lapi "github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/util/version"
)

const maxRate = "DrbdOptions/PeerDevice/c-max-rate"

// choosePort gives the volume's next replicas a port that no resource has, so that closing it harms no other.
func (v volume) choosePort(ctx context.Context) int {
	GinkgoHelper()
	resources, err := get[[]viewedResource](ctx, api, "view/resources")
	Expect(err).NotTo(HaveOccurred())
	suite, _ := GinkgoConfiguration()
	// LINSTOR hands out the low ports of its range first. Specs that run side by side choose from different ones.
	for _, offset := range rand.Perm(500) {
		port := 7999 - offset
		mine := offset%suite.ParallelTotal == GinkgoParallelProcess()-1
		if mine && !slices.ContainsFunc(resources, func(r viewedResource) bool { return slices.Contains(r.Layer.Drbd.Ports, port) }) {
			Expect(api.send(ctx, http.MethodPut, v.path(), fmt.Sprintf(`{"drbd_port":%d}`, port))).To(HaveField("Status", http.StatusOK))
			return port
		}
	}
	Skip("it needs a free port from 7500 to 7999")
	return 0
}

func (v volume) set(ctx context.Context, key, value string) {
	GinkgoHelper()
	Expect(linstor.ResourceDefinitions.Modify(ctx, v.name, lapi.GenericPropsModify{OverrideProps: lapi.OverrideProps{key: value}})).To(Succeed())
}

// requestDisk does not wait for the copy.
func (v volume) requestDisk(ctx context.Context, node string) (reply, error) {
	return api.send(ctx, http.MethodPost, v.pathOn(node), fmt.Sprintf(`{"resource":{"props":{"StorPoolName":%q}}}`, place.pool))
}

func linkedTo(peer string) types.GomegaMatcher {
	return HaveField("Links", HaveKeyWithValue(peer, "Connected"))
}

func cutOffFrom(peer string) types.GomegaMatcher {
	return And(HaveField("Links", HaveKeyWithValue(peer, BeElementOf("Connecting", "StandAlone"))),
		HaveField("Replication", Not(HaveKeyWithValue(peer, "Established"))))
}

// beInSync lets either end show no replication state, but not both.
func beInSync(a, b string) types.GomegaMatcher {
	end := func(node, peer string) types.GomegaMatcher {
		return HaveKeyWithValue(node, And(HaveField("Disk", upToDate), linkedTo(peer),
			HaveField("Replication", Not(HaveKeyWithValue(peer, Not(Equal("Established")))))))
	}
	established := func(node, peer string) types.GomegaMatcher {
		return HaveKeyWithValue(node, HaveField("Replication", HaveKey(peer)))
	}
	return And(end(a, b), end(b, a), Or(established(a, b), established(b, a)))
}

var _ = Describe("DRBD", func() {
	var a, b, c string
	var v volume
	var port int
	BeforeEach(func(ctx SpecContext) {
		needNodeShell()
		a, b, c = place.nodes[0], place.nodes[1], place.nodes[2]
		v = newVolume(ctx)
		v.set(ctx, autoTiebreaker, "false")
		port = v.choosePort(ctx)
		v.addDisk(ctx, a)
	})

	It("calls a new thin replica UpToDate while it is empty and cannot connect", func(ctx SpecContext) {
		if !slices.Contains([]lapi.ProviderKind{lapi.LVM_THIN, lapi.ZFS, lapi.ZFS_THIN}, place.kind) || serverVersion(ctx).String() == "1.33.2" {
			Skip("it needs a pool of thin LVM or ZFS, and any release but 1.33.2")
		}
		v.use(ctx, a)
		join := v.cut(ctx, b, port)
		Expect(v.requestDisk(ctx, b)).To(HaveField("Status", http.StatusCreated))
		Eventually(ctx, v.devices).Should(HaveKeyWithValue(b, And(HaveField("Disk", upToDate), cutOffFrom(a))))
		Expect(hosts.sameData(ctx, v, a, b)).To(BeFalse())

		join(ctx)
		Eventually(ctx, v.devices).Should(beInSync(a, b))
		Expect(hosts.sameData(ctx, v, a, b)).To(BeTrue())
	})

	Describe("in a slow copy", func() {
		BeforeEach(func(ctx SpecContext) {
			v.use(ctx, a)
			// DRBD takes no lower rate. At this one the copy lasts 50 s or more.
			v.set(ctx, maxRate, "250")
			Expect(v.requestDisk(ctx, b)).To(HaveField("Status", http.StatusCreated))
			Eventually(ctx, v.devices).Should(HaveKeyWithValue(a, HaveField("Replication", HaveKeyWithValue(b, "SyncSource"))))
		})

		It("shows the target's progress as its disk state, and neither end as Established", func(ctx SpecContext) {
			Eventually(ctx, v.devices).Should(And(
				HaveKeyWithValue(b, And(HaveField("Disk", MatchRegexp(`^SyncTarget\(\d+[.,]\d\d%\)$`)), linkedTo(a),
					HaveField("Replication", Not(HaveKeyWithValue(a, "Established"))))),
				HaveKeyWithValue(a, HaveField("Replication", HaveKeyWithValue(b, "SyncSource")))))
			Expect(hosts.sameData(ctx, v, a, b)).To(BeFalse())
		})

		It("keeps to the definition's c-max-rate, and to a new one at once", func(ctx SpecContext) {
			Consistently(ctx, v.devices).WithTimeout(2 * time.Second).ShouldNot(HaveKeyWithValue(b, HaveField("Disk", upToDate)))
			v.set(ctx, maxRate, "102400")
			Eventually(ctx, v.devices).WithTimeout(20 * time.Second).Should(beInSync(a, b))
			Expect(hosts.sameData(ctx, v, a, b)).To(BeTrue())
		})
	})

	It("leaves a replica that is cut off UpToDate while it misses writes, but without quorum", func(ctx SpecContext) {
		v.addDisk(ctx, b)
		v.addDiskless(ctx, c)
		Eventually(ctx, v.devices).Should(And(beInSync(a, b), HaveKeyWithValue(c, And(linkedTo(a), linkedTo(b)))))
		join := v.cut(ctx, b, port)
		Eventually(ctx, v.devices).Should(And(
			HaveKeyWithValue(a, And(cutOffFrom(b), HaveField("MayPromote", true))),
			HaveKeyWithValue(b, And(cutOffFrom(a), cutOffFrom(c), HaveField("MayPromote", false)))))
		v.use(ctx, a)
		Expect(v.devices(ctx)).To(HaveKeyWithValue(b, HaveField("Disk", upToDate)))
		Expect(hosts.sameData(ctx, v, a, b)).To(BeFalse())

		join(ctx)
		Eventually(ctx, v.devices).Should(beInSync(a, b))
		Expect(hosts.sameData(ctx, v, a, b)).To(BeTrue())
	})

	Describe("under a diskless Primary that is given a disk", func() {
		It("gets a new port before 1.34, which fails the request until the satellite reconnects", Label("disturbs"), Serial, func(ctx SpecContext) {
			v.addDisk(ctx, b)
			v.addDiskless(ctx, c)
			Eventually(ctx, v.devices).Should(HaveKeyWithValue(c, And(linkedTo(a), linkedTo(b))))
			v.use(ctx, c)
			preferred := v.choosePort(ctx)

			if serverVersion(ctx).AtLeast(version.MustParseGeneric("1.34.0")) {
				Expect(v.requestDisk(ctx, c)).To(HaveField("Status", http.StatusCreated))
				Expect(v.devices(ctx)).To(HaveKeyWithValue(c, HaveField("Port", port)))
			} else {
				Expect(v.requestDisk(ctx, c)).To(HaveField("Status", http.StatusInternalServerError))
				Expect(v.devices(ctx)).To(HaveKeyWithValue(c, And(HaveField("Port", preferred), HaveField("Flags", ContainElement("DISK_ADD_REQUESTED")))))
				Expect(v.requestDisk(ctx, c)).To(HaveField("Status", http.StatusInternalServerError))
				Expect(linstor.Nodes.Reconnect(ctx, c)).To(Succeed())
			}
			Eventually(ctx, v.states).Should(HaveKeyWithValue(c, upToDate))
			Eventually(ctx, func() bool { return hosts.sameData(ctx, v, a, c) }).Should(BeTrue())
		})

		It("keeps a port that is the definition's, though its peer's is free", func(ctx SpecContext) {
			own := v.choosePort(ctx)
			v.addDiskless(ctx, c)
			Eventually(ctx, v.devices).Should(HaveKeyWithValue(c, linkedTo(a)))
			v.use(ctx, c)
			Expect(v.requestDisk(ctx, c)).To(HaveField("Status", http.StatusCreated))
			Eventually(ctx, v.devices).Should(And(beInSync(a, c),
				HaveKeyWithValue(a, HaveField("Port", port)), HaveKeyWithValue(c, HaveField("Port", own))))
			Expect(hosts.sameData(ctx, v, a, c)).To(BeTrue())
		})
	})
})

var _ = Describe("A delete that the controller's death cuts short", Label("disturbs"), Serial, func() {
	It("leaves DRBD_DELETE until it is asked for again, and other links Established at one end or both", func(ctx SpecContext) {
		needKillController()
		a, b := place.nodes[0], place.nodes[1]
		v := newVolume(ctx)
		v.set(ctx, autoTiebreaker, "false")
		v.addDisk(ctx, a)
		v.addDisk(ctx, b)
		bystander := newVolume(ctx, a, b)
		hosts.interruptDelete(ctx, v, a)
		for _, node := range place.nodes {
			Eventually(ctx, linstor.Nodes.Get).WithArguments(node).WithTimeout(5 * time.Minute).Should(HaveField("ConnectionStatus", "ONLINE"))
		}
		Eventually(ctx, v.states).Should(HaveKeyWithValue(b, upToDate))
		Eventually(ctx, bystander.devices).Should(beInSync(a, b))
		Consistently(ctx, v.devices).WithTimeout(quietTime()).Should(HaveKeyWithValue(a, HaveField("Flags", ConsistOf("DRBD_DELETE"))))

		Expect(linstor.Resources.Delete(ctx, v.name, a)).To(Succeed())
		Eventually(ctx, v.states).Should(Equal(map[string]string{b: upToDate}))
	})
})

// quietTime is how long nothing must happen for a spec to believe that nothing will.
func quietTime() time.Duration {
	if *linstorURL == "" {
		return 300 * time.Millisecond
	}
	return 10 * time.Second
}
