package linstorsim_test

import (
	"time"

	linstor "github.com/LINBIT/golinstor"
	"github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("Evacuate", func() {
	var c *cluster
	BeforeEach(func() { c = newCluster(sim.Options{}, "n1", "n2", "n3", "n4") })
	evacuate := func(node string) reply { return c.put("nodes/"+node+"/evacuate", "") }

	It("replaces a replica in use, and deletes it once it is idle", func() {
		c.volume("v1", "n1")
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		Expect(c.api.Nodes.Evacuate(ctx, "n1", client.NodeEvacuate{})).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2 n3:tiebreaker"))
		Expect(c.view("v1", "n1")).To(And(HaveField("Flags", ConsistOf("EVACUATE")), HaveField("Props", HaveKeyWithValue("MigrateFrom", "N1"))))
		Expect(c.SetInUse("v1", "n1", false)).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n2"))
		Expect(c.create("v1", "n1", "DRBD_DISKLESS")).To(failWith(linstor.FailEvacuating))
	})

	It("migrates onto the tiebreaker", func() {
		c.volume("v1", "n1", "n2")
		Expect(evacuate("n1")).To(answer(200, 3))
		Expect(c.layout("v1")).To(Equal("n2 n3 n4:tiebreaker"))
	})

	It("fails to migrate a replica in use, and goes on with the others", func() {
		c.volume("v1", "n1", "n2")
		c.volume("v2", "n1")
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		Expect(evacuate("n1")).To(answer(500, 997))
		Expect(c.layout("v1")).To(Equal("n1 n2 n3:tiebreaker"))
		Expect(c.layout("v2")).To(Equal("n4"))
	})

	It("only warns without DRBD or without a target", func() {
		c.volume("v1", "n1", "n2", "n3", "n4")
		Expect(c.AddDefinition(sim.DefinitionSpec{Name: "v2", Layers: []string{sim.LayerStorage}, Volumes: tenGiB, Replicas: sim.On("n1")})).To(Succeed())
		Expect(evacuate("n1")).To(answer(200, 1020, 1020))
		Expect(c.layout("v1")).To(Equal("n1 n2 n3 n4"))
		Expect(c.layout("v2")).To(Equal("n1"))
	})

	It("never retries a diskless resource that was in use", func() {
		c.volume("v1", "n2")
		Expect(c.Attach("v1", "n1")).To(Succeed())
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		Expect(evacuate("n1")).To(answer(500, 997))
		Expect(c.SetInUse("v1", "n1", false)).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1:diskless n2"))
	})

	It("does not replace a bad replica, or one above the place count", func() {
		c.volume("v1", "n1", "n2")
		c.ruledVolume("v2", sim.Rules{PlaceCount: 1}, "n1", "n2")
		Expect(c.Outdate("v1", "n1")).To(Succeed())
		Expect(evacuate("n1")).To(answer(200, 2))
		Expect(c.layout("v1")).To(Equal("n2"))
		Expect(c.layout("v2")).To(Equal("n2"))
	})

	It("adds one more replica when repeated during the sync", func() {
		c.volume("v1", "n1")
		evacuate("n1")
		c.clock.Step(copying)
		evacuate("n1")
		Expect(c.layout("v1")).To(Equal("n2 n3 n4:tiebreaker"))
	})

	It("forgets the source in a controller restart, until it is repeated", func() {
		c.volume("v1", "n1")
		evacuate("n1")
		c.clock.Step(time.Second)
		c.RestartController(time.Second)
		Expect(c.layout("v1")).To(Equal("n1 n2 n3:tiebreaker"))
		evacuate("n1")
		Expect(c.layout("v1")).To(Equal("n2"))
	})

	It("deletes a source that was idle at the start and is in use by the end", func() {
		c.volume("v1", "n1")
		evacuate("n1")
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1:deleting n2"))
	})

	It("replaces, but never deletes, the replicas of an offline node", func() {
		c.volume("v1", "n1")
		Expect(c.SetSatelliteOnline("n1", false)).To(Succeed())
		Expect(evacuate("n1")).To(answer(200, 1002))
		Expect(c.layout("v1")).To(Equal("n1 n2:inconsistent n3:tiebreaker"))
		Expect(c.SetSatelliteOnline("n1", true)).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2 n3:tiebreaker"))
	})

	DescribeTable("reads its body",
		func(version, body string, status int, layout string) {
			c = newCluster(sim.Options{Version: version}, "n1", "n2", "n3", "n4")
			c.volume("v1", "n1")
			Expect(c.put("nodes/n1/evacuate", body).Status).To(Equal(status))
			Expect(c.layout("v1")).To(Equal(layout))
		},
		Entry("target", "1.33.1", `{"target":["n4"]}`, 200, "n4"),
		Entry("do_not_target", "1.33.1", `{"do_not_target":["n2"]}`, 200, "n3"),
		Entry("both", "1.33.1", `{"target":["n4"],"do_not_target":["n2"]}`, 500, "n1"),
		Entry("a target that does not exist", "1.33.1", `{"target":["n9"]}`, 200, "n2"),
		Entry("not before 1.33", "1.32.1", `{"target":["n4"]}`, 200, "n2"),
	)

	DescribeTable("takes snapshots along",
		func(version, copyAll string, placeCount int, replicas, want []string) {
			c = newCluster(sim.Options{Version: version}, "n1", "n2", "n3")
			c.ruledVolume("v1", sim.Rules{PlaceCount: placeCount}, replicas...)
			Expect(c.SetNodeProps("n1", sim.Props{"CopyAllSnapsOnEvacuate": copyAll})).To(Succeed())
			Expect(c.AddSnapshot("v1", "daily", "n1")).To(Succeed())
			Expect(c.AddSnapshot("v1", "weekly")).To(Succeed())
			evacuate("n1")
			Expect(c.layout("v1")).To(Equal("n2"))
			Expect(c.truth("v1").Snapshots[0].Intact).To(HaveExactElements(want[0]))
			Expect(c.truth("v1").Snapshots[1].Intact).To(Equal(want[1:]))
		},
		Entry("from 1.33", "1.33.1", "true", 1, []string{"n1"}, []string{"n2", "n2"}),
		Entry("not before", "1.32.1", "true", 1, []string{"n1"}, []string{"n1", "n1"}),
		Entry("not if told not to", "1.33.1", "false", 1, []string{"n1"}, []string{"n1", "n1"}),
		Entry("only scarce ones from a surplus replica", "1.33.1", "true", 1, []string{"n1", "n2"}, []string{"n3", "n1", "n2"}),
	)

	It("is not stopped by a restore", func() {
		c.volume("v1", "n1")
		evacuate("n1")
		Expect(c.api.Nodes.Restore(ctx, "n1", client.NodeRestore{})).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n2"))
		Expect(c.put("nodes/n1/restore", "")).To(And(answer(500, 0), HaveField("Body", ContainSubstring("neither evicted nor evacuated"))))
	})

	It("leaves a property that makes a later toggle delete the resource", func() {
		c.volume("v1", "n2")
		Expect(c.Attach("v1", "n1")).To(Succeed())
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		evacuate("n1")
		Expect(c.RestoreNode("n1")).To(Succeed())
		Expect(c.SetInUse("v1", "n1", false)).To(Succeed())
		Expect(c.create("v1", "n1")).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n2"))
	})
})

var _ = Describe("A node", func() {
	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{}, "n1", "n2", "n3", "n4")
		c.volume("v1", "n1")
		c.volume("v2", "n1", "n2")
	})

	It("is deleted with its sole replicas and its snapshots, unless one is in use", func() {
		Expect(c.AddSnapshot("v1", "nightly")).To(Succeed())
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		Expect(c.remove("nodes/n1")).To(answer(500, 997, 233))
		Expect(c.SetInUse("v1", "n1", false)).To(Succeed())
		Expect(c.api.Nodes.Delete(ctx, "n1")).To(Succeed())
		Expect(c.layout("v1")).To(BeEmpty())
		Expect(c.truth("v1").Snapshots).To(BeEmpty())
		Expect(c.get("nodes/n1")).To(answer(404, 300))
	})

	It("is deleted while offline only if it is empty", func() {
		for _, name := range []string{"n3", "n4"} {
			Expect(c.StopHost(name)).To(Succeed())
			Expect(c.DeleteNode(name)).To(Succeed())
		}
		Expect(c.Nodes()).To(HaveExactElements(HaveField("Name", "n1"), HaveField("Name", "n2"), HaveField("Flags", ConsistOf("DELETE"))))
	})

	It("is lost only while offline, and its tiebreaker is not replaced", func() {
		Expect(c.api.Nodes.Lost(ctx, "n3")).To(failWith(linstor.FailExistsNodeConn))
		Expect(c.StopHost("n3")).To(Succeed())
		Expect(c.api.Nodes.Lost(ctx, "n3")).To(Succeed())
		Expect(c.layout("v2")).To(Equal("n1 n2"))
		Expect(c.truth("v2").Props).To(HaveKeyWithValue(sim.PropQuorum, "majority"))
	})

	It("gets a new identity when its name is used again", func() {
		old, _ := c.Node("n1")
		Expect(c.AddNode(sim.NodeSpec{Name: "N1"})).To(MatchError(sim.ErrExists))
		Expect(c.DestroyHost("n1")).To(Succeed())
		Expect(c.LoseNode("n1")).To(Succeed())
		c.node("n1", nil)
		Expect(c.Nodes()[0].UUID).NotTo(Equal(old.UUID))
		Expect(c.layout("v1")).To(BeEmpty())
	})

	It("is evicted only while offline, and stays away until it is restored", func() {
		Expect(c.api.Nodes.Evict(ctx, "n1")).To(failWith(linstor.FailInUse))
		Expect(c.StopHost("n1")).To(Succeed())
		Expect(c.EvictNode("n1")).To(Succeed())
		Expect(c.layout("v2")).To(Equal("n1 n2 n3:tiebreaker n4"))
		Expect(c.view("v2", "n1").Flags).To(ConsistOf("EVICTED", "INACTIVE"))
		Expect(c.remove("nodes/n1")).To(answer(200, 1017))
		Expect(c.StartHost("n1")).To(Succeed())
		Expect(c.api.Nodes.Get(ctx, "n1")).To(And(HaveField("ConnectionStatus", "OFFLINE"), HaveField("Flags", ConsistOf("DELETE", "EVICTED"))))

		Expect(c.put("nodes/n1/restore", `{"delete_resources":true}`)).To(answer(200, 3))
		Expect(c.layout("v1")).To(Equal("n1"))
		Expect(c.layout("v2")).To(Equal("n2 n3:tiebreaker n4"))
	})
})
