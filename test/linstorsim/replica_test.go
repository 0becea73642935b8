package linstorsim_test

import (
	"fmt"

	linstor "github.com/LINBIT/golinstor"
	"github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("A resource", func() {
	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{}, "n1", "n2", "n3", "n4")
		c.volume("v1", "n1")
		c.volume("v2", "n1", "n2")
	})
	flagsOverTime := func(name, node string, steps int) (seen [][]string) {
		for range steps {
			seen = append(seen, c.view(name, node).Flags)
			c.clock.Step(step)
		}
		return seen
	}

	It("shows the flags of a toggle to diskful in turn", func() {
		Expect(c.create("v2", "n3")).To(Succeed())
		Expect(flagsOverTime("v2", "n3", 3)).To(HaveExactElements(
			ConsistOf("DISKLESS", "DRBD_DISKLESS", "DISK_ADD_REQUESTED"),
			ConsistOf("DISKLESS", "DRBD_DISKLESS", "DISK_ADD_REQUESTED", "DISK_ADDING"),
			BeEmpty()))
		Expect(c.layout("v2")).To(Equal("n1 n2 n3"))
	})

	It("shows the flags of a toggle to diskless in turn, and stays Primary", func() {
		Expect(c.SetInUse("v2", "n1", true)).To(Succeed())
		Expect(c.api.Resources.Diskless(ctx, "v2", "n1", "")).To(Succeed())
		Expect(flagsOverTime("v2", "n1", 3)).To(HaveExactElements(
			ConsistOf("DISK_REMOVE_REQUESTED"),
			ConsistOf("DISK_REMOVE_REQUESTED", "DISK_REMOVING", "DISKLESS", "DRBD_DISKLESS"),
			ConsistOf("DISKLESS", "DRBD_DISKLESS")))
		Expect(c.view("v2", "n1").State.InUse).To(HaveValue(BeTrue()))
		Expect(c.api.Resources.Diskless(ctx, "v2", "n2", "")).To(failWith(linstor.FailInsufficientReplicaCount))
	})

	It("shows the flags of a delete in turn", func() {
		Expect(c.api.Resources.Delete(ctx, "v2", "n1")).To(Succeed())
		Expect(flagsOverTime("v2", "n1", 2)).To(HaveExactElements(ConsistOf("DRBD_DELETE"), ConsistOf("DRBD_DELETE", "DELETE")))
		Expect(c.layout("v2")).To(Equal("n2"))
	})

	It("stalls on an offline node until all nodes of the definition are online", func() {
		Expect(c.SetSatelliteOnline("n1", false)).To(Succeed())
		Expect(c.remove(resource("v2", "n1"))).To(answer(200, 1002))
		Expect(c.layout("v2")).To(Equal("n1:deleting n2"))
		Expect(c.SetSatelliteOnline("n2", false)).To(Succeed())
		Expect(c.SetSatelliteOnline("n1", true)).To(Succeed())
		Expect(c.layout("v2")).To(Equal("n1:deleting n2"))
		Expect(c.SetSatelliteOnline("n2", true)).To(Succeed())
		Expect(c.layout("v2")).To(Equal("n2"))
	})

	It("is not stopped by an offline third peer", func() {
		Expect(c.StopHost("n2")).To(Succeed())
		Expect(c.create("v2", "n3")).To(Succeed())
		Expect(c.layout("v2")).To(Equal("n1 n2 n3"))
	})

	DescribeTable("answers a repeated toggle by release",
		func(version string, pendingStatus, pendingCode, doneCode int) {
			c = newCluster(sim.Options{Version: version}, "n1", "n2", "n3")
			c.volume("v2", "n1", "n2")
			path := resource("v2", "n3") + "/toggle-disk/diskful"
			Expect(c.put(path, "{}")).To(answer(200, 3))
			Expect(c.put(path, "{}")).To(answer(pendingStatus, pendingCode))
			c.settle()
			Expect(c.put(path, "{}")).To(answer(200, doneCode))
		},
		Entry(nil, "1.33.1", 500, 992, 1007),
		Entry(nil, "1.34.0", 200, 3, 10007),
	)

	It("has a stalled toggle reversed by the opposite one", func() {
		Expect(c.SetSatelliteOnline("n1", false)).To(Succeed())
		Expect(c.create("v2", "n3")).To(Succeed())
		c.settle()
		Expect(c.put(resource("v2", "n1")+"/toggle-disk/diskless", "")).To(answer(200, 1002))
		Expect(c.layout("v2")).To(Equal("n1:deleting n2 n3"))
		Expect(c.api.Resources.Diskful(ctx, "v2", "n1", "", nil)).To(Succeed())
		Expect(c.layout("v2")).To(Equal("n1 n2 n3"))
	})

	DescribeTable("is revived while it is being deleted",
		func(revive func() error) {
			Expect(c.api.Resources.Delete(ctx, "v1", "n1")).To(Succeed())
			Expect(revive()).To(Succeed())
			Expect(c.layout("v1")).To(Equal("n1"))
		},
		Entry("by make-available", func() error { return c.Attach("v1", "n1") }),
		Entry("by create", func() error { return c.create("v1", "n1") }),
	)

	Describe("loses its data without complaint", func() {
		It("when the last copy is deleted", func() {
			Expect(c.api.Resources.Delete(ctx, "v1", "n1")).To(Succeed())
			Expect(c.layout("v1")).To(BeEmpty())
		})

		It("when the source of a copy is deleted", func() {
			Expect(c.create("v1", "n2")).To(Succeed())
			Expect(c.api.Resources.Delete(ctx, "v1", "n1")).To(Succeed())
			Expect(c.layout("v1")).To(Equal("n2:inconsistent"))
		})

		It("when the only good disk is toggled away", func() {
			Expect(c.create("v1", "n2")).To(Succeed())
			Expect(c.api.Resources.Diskless(ctx, "v1", "n1", "")).To(Succeed())
			Expect(c.layout("v1")).To(Equal("n1:diskless n2:inconsistent"))
		})
	})

	It("is kept if it is the last disk under a diskless resource", func() {
		Expect(c.Attach("v1", "n2")).To(Succeed())
		Expect(c.api.Resources.Delete(ctx, "v1", "n1")).To(failWith(linstor.FailInUse))
	})

	It("is kept on ZFS for its snapshots only if the strategy says so", func() {
		c.node("z1", nil, sim.PoolSpec{Provider: sim.ZFS, Capacity: 100 * gib})
		c.volume("v3", "z1")
		Expect(c.AddSnapshot("v3", "nightly")).To(Succeed())
		Expect(c.SetControllerProps(sim.Props{"StorDriver/Zfs/DeleteStrategy": "delete"})).To(Succeed())
		Expect(c.api.Resources.Delete(ctx, "v3", "z1")).To(failWith(linstor.FailExistsSnapshot))
		Expect(c.SetControllerProps(nil, "StorDriver/Zfs/DeleteStrategy")).To(Succeed())
		Expect(c.api.Resources.Delete(ctx, "v3", "z1")).To(Succeed())
	})

	It("has no state and no in-use guard without DRBD", func() {
		Expect(c.AddDefinition(sim.DefinitionSpec{
			Name: "v3", Layers: []string{sim.LayerLUKS, sim.LayerStorage}, Volumes: tenGiB, Replicas: []sim.ReplicaSpec{{Node: "n1", InUse: true}},
		})).To(Succeed())
		Expect(c.raw("v3", "n1")).To(And(ContainSubstring(`{"children":[{"type":"STORAGE"}],"type":"LUKS"}`), Not(ContainSubstring("state"))))
		Expect(c.api.Resources.Diskless(ctx, "v3", "n1", "")).To(failWith(linstor.FailInvldLayerStack))
		Expect(c.create("v3", "n2")).To(Succeed())
		Expect(c.api.Resources.Delete(ctx, "v3", "n1")).To(Succeed())
		Expect(c.layout("v3")).To(Equal("n1:deleting n2:inconsistent"))
	})

	It("is refused by a node without its layers, and beyond the peer slots", func() {
		Expect(c.AddNode(sim.NodeSpec{Name: "bare", Layers: []string{sim.LayerStorage}, Pools: []sim.PoolSpec{{Capacity: 100 * gib}}})).To(Succeed())
		Expect(c.create("v1", "bare")).To(failWith(linstor.FailStltDoesNotSupportLayer))
		for i := range 7 {
			name := fmt.Sprintf("x%d", i)
			c.node(name, nil)
			Expect(c.create("v1", name)).To(Succeed())
		}
		Expect(c.create("v1", "n4")).To(failWith(linstor.FailInsufficientPeerSlots))
	})

	DescribeTable("is refused by a faulty node, with a report id",
		func(leaveRecord bool, refused, accepted string) {
			Expect(c.RefuseCreates("n2", sim.Refusal{Message: "no extents", ReportID: "R-1", LeaveRecord: leaveRecord})).To(Succeed())
			Expect(c.post(resource("v1", "n2"), "{}")).To(And(answer(500, 998), HaveField("Body", ContainSubstring(`no extents","error_report_ids":["R-1"]`))))
			Expect(c.layout("v1")).To(Equal(refused))
			Expect(c.AcceptCreates("n2")).To(Succeed())
			Expect(c.layout("v1")).To(Equal(accepted))
		},
		Entry("leaving nothing", false, "n1", "n1"),
		Entry("leaving its record", true, "n1 n2:inconsistent n4:tiebreaker", "n1 n2 n4:tiebreaker"),
	)

	It("is Primary on two nodes only if that is allowed", func() {
		Expect(c.SetInUse("v2", "n1", true)).To(Succeed())
		Expect(c.SetInUse("v2", "n2", true)).To(MatchError(sim.ErrInUse))
		Expect(c.SetDefinitionProps("v2", sim.Props{sim.PropAllowTwoPrimaries: "yes"})).To(Succeed())
		Expect(c.SetInUse("v2", "n2", true)).To(Succeed())
	})

	It("is not promoted without quorum or without a good disk", func() {
		Expect(c.Attach("v1", "n2")).To(Succeed())
		Expect(c.StopHost("n3")).To(Succeed())
		Expect(c.StopHost("n1")).To(Succeed())
		Expect(c.SetInUse("v1", "n2", true)).To(MatchError(ContainSubstring("no UpToDate disk")))
		Expect(c.SetInUse("v2", "n2", true)).To(MatchError(ContainSubstring("no quorum")))
		Expect(c.StartHost("n3")).To(Succeed())
		Expect(c.SetInUse("v2", "n2", true)).To(MatchError(ContainSubstring("no quorum")), "a tiebreaker brings no quorum back")
		Expect(c.StartHost("n1")).To(Succeed())
		Expect(c.SetInUse("v2", "n2", true)).To(Succeed())
	})

	Describe("under CSI", func() {
		It("is provisioned on the preferred node with nothing to copy", func() {
			Expect(c.Provision(sim.DefinitionSpec{Name: "v3", Volumes: tenGiB}, "n1")).To(Succeed())
			Expect(c.truth("v3").GoodNodes()).To(ConsistOf("n1", "n4"))
			Expect(c.truth("v3").TiebreakerNodes()).To(ConsistOf("n2"))
			Expect(c.Provision(sim.DefinitionSpec{Name: "v3", Volumes: tenGiB})).To(MatchError(sim.ErrExists))
		})

		It("leaves nothing behind when it cannot be provisioned", func() {
			c.SetGroup(sim.GroupSpec{Name: "five", Rules: sim.Rules{PlaceCount: 5}})
			Expect(c.Provision(sim.DefinitionSpec{Name: "v3", Group: "five", Volumes: tenGiB}, "n1")).To(MatchError(ContainSubstring("Not enough")))
			Expect(c.Definitions()).To(HaveLen(2))
		})

		It("cannot be attached to a closed node, though it can against the group's rules", func() {
			c.SetGroup(sim.GroupSpec{Name: "v1", Rules: sim.Rules{PlaceCount: 1, ReplicasOnSame: []string{zone}}})
			c.closeNode("n2")
			Expect(c.api.Resources.MakeAvailable(ctx, "v1", "n2", client.ResourceMakeAvailable{})).To(MatchError(client.NotFoundError))
			Expect(c.Attach("v1", "n3")).To(Succeed())
			Expect(c.layout("v1")).To(Equal("n1 n3:diskless"))
			Expect(c.Detach("v1", "n3")).To(Succeed())
			Expect(c.Detach("v1", "n1")).To(Succeed())
			Expect(c.layout("v1")).To(Equal("n1"))
		})

		It("goes with its definition in the middle of a copy", func() {
			Expect(c.CreateReplica("v1", sim.ReplicaSpec{Node: "n2"})).To(Succeed())
			Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
			Expect(c.DeleteDefinition("v1")).To(MatchError(sim.ErrInUse))
			Expect(c.SetInUse("v1", "n1", false)).To(Succeed())
			Expect(c.DeleteDefinition("v1")).To(Succeed())
			Expect(c.Copies()).To(BeEmpty())
			Expect(c.get("resource-definitions/v1")).To(answer(404, 301))
		})
	})
})
