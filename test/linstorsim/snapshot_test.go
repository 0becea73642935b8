package linstorsim_test

import (
	"fmt"
	"time"

	linstor "github.com/LINBIT/golinstor"
	"github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

func (c *cluster) addRemote(name string) {
	GinkgoHelper()
	props, err := c.api.Controller.GetProps(ctx)
	Expect(err).NotTo(HaveOccurred())
	Expect(c.api.Remote.CreateLinstor(ctx, client.LinstorRemote{RemoteName: name, Url: "localhost", ClusterId: props["Cluster/LocalID"]})).To(Succeed())
}

// ship sends a snapshot of v1, which golinstor's request has no field for.
func (c *cluster) ship(remote, snapshot, to string) reply {
	return c.post("remotes/"+remote+"/backups/ship", fmt.Sprintf(
		`{"src_rsc_name":"v1","dst_rsc_name":"v1","src_snap_name":%q,"dst_node_name":%q,"download_only":true}`, snapshot, to))
}

var _ = Describe("A snapshot", func() {
	var c *cluster
	start := func(version string) {
		c = newCluster(sim.Options{Version: version}, "n1", "n2", "n3")
		c.volume("v1", "n1", "n2")
		Expect(c.SetDefinitionProps("v1", sim.Props{"Aux/mine": "then"})).To(Succeed())
		Expect(c.api.Resources.CreateSnapshot(ctx, client.Snapshot{ResourceName: "v1", Name: "nightly"})).To(Succeed())
		c.addRemote("self")
	}
	BeforeEach(func() { start(sim.DefaultVersion) })
	shownOn := func(node string) ([]client.Snapshot, error) {
		return c.api.Resources.GetSnapshotView(ctx, &client.ListOpts{Node: []string{node}})
	}

	It("outlives its resource, and is listed with all its nodes", func() {
		Expect(c.DeleteDefinition("v1")).To(Succeed())
		Expect(c.layout("v1")).To(BeEmpty())
		Expect(shownOn("n1")).To(HaveExactElements(HaveField("Nodes", ConsistOf("n1", "n2"))))
		Expect(shownOn("n3")).To(BeEmpty())
		Expect(c.api.ResourceDefinitions.Delete(ctx, "v1")).To(failWith(linstor.FailExistsSnapshotDfn))
	})

	It("is deleted node by node, down to the last copy", func() {
		Expect(c.SetSatelliteOnline("n2", false)).To(Succeed())
		Expect(c.api.Resources.DeleteSnapshot(ctx, "v1", "nightly", "n1")).To(Succeed())
		c.settle()
		Expect(shownOn("n2")).To(HaveExactElements(HaveField("Nodes", ConsistOf("n2"))))
		Expect(c.DeleteSnapshot("v1", "nightly", "n2")).To(Succeed())
		Expect(shownOn("n2")).To(BeEmpty(), "LINSTOR does not wait for a satellite that is offline")
		Expect(c.SetSatelliteOnline("n2", true)).To(Succeed())
		Expect(c.remove("resource-definitions/v1/snapshots/nightly")).To(answer(200, 3000))
	})

	It("is restored with the properties it saved, even onto a closed node", func() {
		Expect(c.SetDefinitionProps("v1", sim.Props{"Aux/mine": "now"})).To(Succeed())
		c.closeNode("n1")
		Expect(c.RestoreSnapshot("v1", "nightly", "v2", "n1")).To(Succeed())
		Expect(c.layout("v2")).To(Equal("n1"))
		Expect(c.truth("v2").Props).To(HaveKeyWithValue("Aux/mine", "then"))
		Expect(c.truth("v2").UUID).NotTo(Equal(c.truth("v1").UUID))
	})

	It("is listed on its target all through a shipment, which only a property gives away", func() {
		const status = "BackupShipping/Target/ShippingStatus"
		Expect(c.ship("self", "nightly", "n3")).To(answer(201, 0))
		c.clock.Step(9 * time.Second)
		Expect(shownOn("n3")).To(HaveExactElements(And(HaveField("Flags", ConsistOf("SUCCESSFUL")), HaveField("Props", HaveKeyWithValue(status, "Shipping")))))
		Expect(c.truth("v1").Snapshots[0].Intact).To(ConsistOf("n1", "n2"))
		c.clock.Step(time.Second)
		Expect(shownOn("n3")).To(HaveExactElements(HaveField("Props", HaveKeyWithValue(status, "Success"))))
		Expect(c.truth("v1").Snapshots[0].Intact).To(ConsistOf("n1", "n2", "n3"))
		Expect(c.Pools("n3")[0].Free).To(Equal(90 * gib))
	})

	It("locks its definition while it is shipped", func() {
		Expect(c.ship("self", "nightly", "n3")).To(answer(201, 0))
		Expect(c.ship("self", "nightly", "n3")).To(answer(500, 997))
		Expect(c.SetDefinitionProps("v1", sim.Props{"Aux/mine": "now"})).To(MatchError(sim.ErrInUse))
		Expect(c.create("v1", "n3")).To(failWith(linstor.FailInUse))
		Expect(c.DeleteSnapshot("v1", "nightly", "n1")).To(MatchError(sim.ErrInUse))
	})

	DescribeTable("is lost on every node when its shipment fails",
		func(fail func() error) {
			Expect(c.ship("self", "nightly", "n3")).To(answer(201, 0))
			Expect(fail()).To(Succeed())
			c.settle()
			Expect(shownOn("n2")).To(BeEmpty())
		},
		Entry("by injection", func() error { c.FailShipments(true); return nil }),
		Entry("because the target fills up", func() error { return c.FillPool("n3", "", gib) }),
		Entry("because the target lacks thin_send_recv", func() error { return c.RemoveThinSend("n3", true) }),
		Entry("because the sender's satellite goes offline", func() error { return c.SetSatelliteOnline("n1", false) }),
	)

	It("is not shipped without a remote to this cluster, an open target and a replica beside it", func() {
		Expect(c.api.Remote.CreateLinstor(ctx, client.LinstorRemote{RemoteName: "nameless", Url: "localhost"})).To(Succeed())
		Expect(c.ship("nameless", "nightly", "n3")).To(answer(500, 230))
		Expect(c.ship("absent", "nightly", "n3")).To(answer(404, 321))
		Expect(c.ship("self", "nightly", "n2")).To(answer(500, 516))
		c.closeNode("n3")
		Expect(c.ship("self", "nightly", "n3")).To(answer(500, 206))
		Expect(c.DeleteDefinition("v1")).To(Succeed())
		Expect(c.ship("self", "nightly", "n3")).To(answer(500, 996))
	})

	It("keeps a partial copy listed, and reads as being sent, after a restart of the controller", func() {
		Expect(c.ship("self", "nightly", "n3")).To(answer(201, 0))
		c.RestartController(time.Second)
		c.settle()
		Expect(shownOn("n3")).To(HaveExactElements(And(HaveField("Flags", ConsistOf("SUCCESSFUL")), HaveField("Props", And(
			HaveKeyWithValue("BackupShipping/Target/ShippingStatus", "Aborted"),
			HaveKeyWithValue("BackupShipping/Source/self/ShippingStatus", "Shipping"),
		)))))
		Expect(c.truth("v1").Snapshots[0].Intact).To(ConsistOf("n1", "n2"))
	})

	It("is flagged as failed if a satellite of its volume is offline when it is shipped", func() {
		Expect(c.SetSatelliteOnline("n2", false)).To(Succeed())
		Expect(c.ship("self", "nightly", "n3").Status).To(Equal(500))
		c.settle()
		Expect(c.RestoreSnapshot("v1", "nightly", "v2", "n1")).To(MatchError(ContainSubstring("failed snapshot")))
	})

	It("is not shipped once the last one that was shipped has been deleted at its source", func() {
		Expect(c.AddSnapshot("v1", "weekly")).To(Succeed())
		Expect(c.ship("self", "nightly", "n3")).To(answer(201, 0))
		c.settle()
		Expect(c.DeleteSnapshot("v1", "nightly", "n1", "n2")).To(Succeed())
		c.settle()
		Expect(c.ship("self", "weekly", "n3")).To(answer(500, 996))
	})

	It("is taken afresh when the one to ship does not exist", func() {
		Expect(c.ship("self", "mistyped", "n3")).To(answer(201, 0))
		Expect(shownOn("n3")).To(HaveExactElements(HaveField("Name", HavePrefix("back_"))))
	})

	It("cannot be named for shipping before 1.33", func() {
		start("1.32.1")
		Expect(c.ship("self", "nightly", "n3")).To(answer(500, 998))
	})
})
