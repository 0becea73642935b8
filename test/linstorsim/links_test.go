package linstorsim_test

import (
	"time"

	"github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

func (c *cluster) shownState(name, node string) string {
	GinkgoHelper()
	return c.view(name, node).Volumes[0].State.DiskState
}

func (c *cluster) mayPromote(name, node string) bool {
	GinkgoHelper()
	return c.view(name, node).LayerObject.Drbd.MayPromote
}

var _ = Describe("A new replica", func() {
	DescribeTable("reads, before it has connected", func(version string, provider sim.Provider, shown string) {
		c := newCluster(sim.Options{Version: version})
		for _, name := range []string{"n1", "n2"} {
			c.node(name, nil, sim.PoolSpec{Provider: provider, Capacity: 100 * gib})
		}
		c.volume("v1", "n1")
		Expect(c.create("v1", "n2")).To(Succeed())
		c.clock.Step(step)
		Expect(c.shownState("v1", "n2")).To(Equal(shown))
		Expect(c.replica("v1", "n2")).To(And(HaveField("Empty", true), HaveField("State", sim.Inconsistent)))
		Expect(c.layout("v1")).To(Equal("n1 n2"))
	},
		Entry("UpToDate if thin", "1.33.3", sim.LVMThin, "UpToDate"),
		Entry("UpToDate on ZFS", "1.32.1", sim.ZFS, "UpToDate"),
		Entry("UpToDate on 1.34 too", "1.34.0", sim.LVMThin, "UpToDate"),
		Entry("Inconsistent on 1.33.2", "1.33.2", sim.LVMThin, "Inconsistent"),
		Entry("Inconsistent if thick", "1.33.3", sim.LVM, "Inconsistent"),
	)

	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{}, "n1", "n2")
		c.volume("v1", "n1")
	})

	It("starts Inconsistent for good once one was created under ForceInitialSync", func() {
		Expect(c.SetDefinitionProps("v1", sim.Props{"DrbdOptions/ForceInitialSyncPermanent": "True"})).NotTo(Succeed())
		Expect(c.SetDefinitionProps("v1", sim.Props{sim.PropForceSync: "True"})).To(Succeed())
		Expect(c.create("v1", "n2")).To(Succeed())
		c.clock.Step(step)
		Expect(c.shownState("v1", "n2")).To(Equal("Inconsistent"))
		Expect(c.truth("v1").Props).To(HaveKey("DrbdOptions/ForceInitialSyncPermanent"))
	})

	It("is Outdated, then Inconsistent, then a SyncTarget, and Established only at the end", func() {
		Expect(c.create("v1", "n2")).To(Succeed())
		c.clock.Step(connected)
		Expect(c.raw("v1", "n2")).To(ContainSubstring(`"Outdated","replication_states":{"n1":{"replication_state":"WFBitMapT"}}`))
		c.clock.Step(step)
		Expect(c.shownState("v1", "n2")).To(Equal("Inconsistent"))
		c.clock.Step(1885 * time.Millisecond)
		Expect(c.shownState("v1", "n2")).To(Equal("SyncTarget(18.85%)"))
		c.settle()
		Expect(c.raw("v1", "n2")).To(ContainSubstring(`"UpToDate","replication_states":{"n1":{"replication_state":"Established"}}`))
	})

	It("stays empty and UpToDate behind a closed port, so that deleting its source loses the data", func() {
		Expect(c.CutDRBD("n2")).To(Succeed())
		Expect(c.post(resource("v1", "n2"), "{}")).To(And(HaveField("Status", 201), HaveField("Body", ContainSubstring("did not become ready"))))
		Expect(c.layout("v1")).To(Equal("n1 n2:inconsistent"))
		Expect(c.shownState("v1", "n2")).To(Equal("UpToDate"))
		Expect(c.raw("v1", "n1")).NotTo(ContainSubstring("replication_state"))
		Expect(c.truth("v1").DataLost).To(BeFalse())

		Expect(c.DeleteReplica("v1", "n1")).To(Succeed())
		Expect(c.SetInUse("v1", "n2", true)).To(Succeed())
		Expect(c.truth("v1")).To(And(HaveField("DataLost", true), HaveField("GoodNodes()", BeEmpty())))
	})

	It("is taken for a copy by LINSTOR's own evacuate", func() {
		Expect(c.CutDRBD("n2")).To(Succeed())
		Expect(c.api.Nodes.Evacuate(ctx, "n1", client.NodeEvacuate{})).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n2:inconsistent"))
		Expect(c.truth("v1").DataLost).To(BeTrue())
	})
})

var _ = Describe("A replica that is cut off", func() {
	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{WriteRate: gib / 100}, "n1", "n2", "n3")
		c.volume("v1", "n1", "n2")
	})

	It("reads UpToDate while it misses writes, has no quorum, and catches up once joined", func() {
		Expect(c.CutDRBD("n2")).To(Succeed())
		Expect(c.truth("v1").GoodNodes()).To(ConsistOf("n1", "n2"))
		Expect([]bool{c.mayPromote("v1", "n1"), c.mayPromote("v1", "n2"), c.mayPromote("v1", "n3")}).To(Equal([]bool{true, false, true}))
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		c.clock.Step(100 * time.Second)
		Expect(c.truth("v1").GoodNodes()).To(ConsistOf("n1"))
		Expect(c.shownState("v1", "n2")).To(Equal("UpToDate"))

		Expect(c.JoinDRBD("n2")).To(Succeed())
		Expect(c.Copies()).To(HaveExactElements(HaveField("Total", gib/100*100)))
		Expect(c.layout("v1")).To(Equal("n1 n2 n3:tiebreaker"))
	})

	It("stops writing if it is in use and loses quorum", func() {
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		Expect(c.CutDRBD("n1")).To(Succeed())
		Expect(c.truth("v1").GoodNodes()).To(ConsistOf("n1", "n2"))
		Expect(c.mayPromote("v1", "n2")).To(BeTrue())
	})

	It("leaves the other disk its quorum, even when the tiebreaker goes later", func() {
		Expect(c.CutDRBD("n2")).To(Succeed())
		Expect(c.CutDRBD("n3")).To(Succeed())
		Expect([]bool{c.mayPromote("v1", "n1"), c.mayPromote("v1", "n2"), c.mayPromote("v1", "n3")}).To(Equal([]bool{true, false, false}))
	})

	It("costs the other disk its quorum while a replacement has yet to connect", func() {
		c.node("n4", nil)
		Expect(c.CutDRBD("n2")).To(Succeed())
		Expect(c.create("v1", "n4")).To(Succeed())
		c.clock.Step(step)
		Expect(c.replica("v1", "n1").Quorum).To(BeFalse())
		c.clock.Step(connected)
		Expect(c.replica("v1", "n1").Quorum).To(BeTrue())
	})

	It("keeps a Primary without quorum from taking a third replica, until quorum is set off", func() {
		noTiebreaker := sim.Props{sim.PropAutoTiebreaker: "false"}
		Expect(c.AddDefinition(sim.DefinitionSpec{Name: "v2", Props: noTiebreaker, Volumes: tenGiB, Replicas: sim.On("n1", "n2")})).To(Succeed())
		Expect(c.SetInUse("v2", "n1", true)).To(Succeed())
		Expect(c.CutDRBD("n2")).To(Succeed())
		Expect(c.post(resource("v2", "n3"), "{}").Status).To(Equal(500))
		Expect(c.layout("v2")).To(Equal("n1 n2:outdated n3:inconsistent"))
		Expect(c.replica("v2", "n1").Quorum).To(BeTrue())
		Expect(c.SetDefinitionProps("v2", sim.Props{sim.PropQuorum: "off"})).To(Succeed())
		Expect(c.layout("v2")).To(Equal("n1 n2:outdated n3"))
	})

	It("diverges for good if both sides write", func() {
		Expect(c.SetDefinitionProps("v1", sim.Props{sim.PropQuorum: "off"})).To(Succeed())
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		Expect(c.CutDRBD("n1")).To(Succeed())
		Expect(c.SetInUse("v1", "n2", true)).To(Succeed())
		Expect(c.JoinDRBD("n1")).To(Succeed())
		Expect(c.view("v1", "n1").LayerObject.Drbd.Connections["n2"].Message).To(Equal("StandAlone"))
		Expect(c.truth("v1")).To(And(HaveField("Diverged", true), HaveField("GoodNodes()", BeEmpty())))
	})

	It("is outdated by a diskless Primary that has written elsewhere", func() {
		Expect(c.SetInUse("v1", "n3", true)).To(Succeed())
		Expect(c.CutDRBD("n2")).To(Succeed())
		Expect(c.StopHost("n1")).To(Succeed())
		Expect(c.JoinDRBD("n2")).To(Succeed())
		Expect(c.shownState("v1", "n2")).To(Equal("Outdated"))
		Expect(c.truth("v1").GoodNodes()).To(ConsistOf("n1"))
	})
})

var _ = Describe("After a restart of the controller", func() {
	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{}, "n1", "n2")
		c.volume("v1", "n1", "n2")
	})

	It("the satellites return one by one, and only the later shows a replication state", func() {
		c.RestartController(0)
		c.clock.Step(3 * time.Second)
		Expect(c.Nodes()).To(HaveExactElements(HaveField("Online", true), HaveField("Online", false)))
		c.clock.Step(time.Minute)
		Expect(c.raw("v1", "n1")).To(And(ContainSubstring(`"Connected"`), Not(ContainSubstring("replication_state"))))
		Expect(c.raw("v1", "n2")).To(ContainSubstring("Established"))
	})

	It("a delete that was cut short waits to be asked for again", func() {
		Expect(c.api.Resources.Delete(ctx, "v1", "n1")).To(Succeed())
		c.RestartController(time.Second)
		Expect(c.layout("v1")).To(Equal("n1:deleting n2"))
		Expect(c.view("v1", "n1")).To(And(HaveField("Flags", ConsistOf("DRBD_DELETE")), HaveField("State.InUse", BeNil())))
		Expect(c.view("v1", "n2").LayerObject.Drbd.Connections["n1"].Message).To(Equal("Connecting"))
		Expect(c.api.Resources.Delete(ctx, "v1", "n1")).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n2"))
	})
})
