package linstorsim_test

import (
	"time"

	linstor "github.com/LINBIT/golinstor"
	"github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("The autoplacer", func() {
	var c *cluster
	BeforeEach(func() {
		// Left to itself it prefers them from the last to the first.
		c = newCluster(sim.Options{})
		for i, name := range []string{"a1", "a2", "b1", "b2", "c1"} {
			c.node(name, sim.Props{zone: name[:1]}, sim.PoolSpec{Name: "pool-" + name, Capacity: int64(i+1) * 100 * gib})
		}
	})

	DescribeTable("adds a replica under the group's rules",
		func(rules sim.Rules, existing []string, want string) {
			c.volume("other", "c1")
			rules.PlaceCount = len(existing)
			c.ruledVolume("v1", rules, existing...)
			Expect(c.addOne("v1")).To(Succeed())
			c.settle()
			Expect(c.truth("v1").GoodNodes()).To(ConsistOf(append(existing, want)))
		},
		Entry("most free space", sim.Rules{}, []string{"a1"}, "c1"),
		Entry("allowed pools", sim.Rules{Pools: []string{"POOL-B1"}}, []string{"a1"}, "b1"),
		Entry("same value", sim.Rules{ReplicasOnSame: []string{zone}}, []string{"a1"}, "a2"),
		Entry("given value", sim.Rules{ReplicasOnSame: []string{zone + "=b"}}, []string{"b2"}, "b1"),
		Entry("different value", sim.Rules{ReplicasOnDifferent: []string{zone}}, []string{"b1", "c1"}, "a2"),
		Entry("banned value", sim.Rules{ReplicasOnDifferent: []string{zone + "=c"}}, []string{"a1"}, "b2"),
		Entry("a partly filled value first", sim.Rules{XReplicasOnDifferent: map[string]int{zone: 2}}, []string{"a1"}, "a2"),
		Entry("not with a resource", sim.Rules{NotWith: []string{"other"}}, []string{"a1"}, "b2"),
		Entry("not with a pattern", sim.Rules{NotWithRegex: "^oth"}, []string{"a1"}, "b2"),
		Entry("but not its node list", sim.Rules{Nodes: []string{"a2"}}, []string{"a1"}, "c1"),
	)

	DescribeTable("passes over a node",
		func(spoil func() error) {
			c.volume("v1", "a1")
			Expect(spoil()).To(Succeed())
			Expect(c.addOne("v1")).To(Succeed())
			Expect(c.truth("v1").DiskfulNodes()).To(ConsistOf("a1", "b2"))
		},
		Entry("that is closed", func() error { return c.SetNodeProps("c1", sim.Props{sim.PropAutoplaceTarget: "FALSE"}) }),
		Entry("whose pool is closed", func() error { return c.SetPoolProps("c1", "", sim.Props{sim.PropAutoplaceTarget: "false"}) }),
		Entry("that is offline", func() error { return c.SetSatelliteOnline("c1", false) }),
		Entry("that is evacuated", func() error { return c.EvacuateNode("c1") }),
		Entry("with larger blocks", func() error { return c.SetPoolProps("c1", "", sim.Props{"StorDriver/internal/minIoSize": "4096"}) }),
		Entry("that is oversubscribed", func() error { return c.SetPoolProps("c1", "", sim.Props{"MaxOversubscriptionRatio": "0.01"}) }),
	)

	It("finds nothing among other providers, or when the replicas disagree", func() {
		c.ruledVolume("v1", sim.Rules{Providers: []sim.Provider{sim.ZFS}}, "a1")
		Expect(c.addOne("v1")).To(failWith(linstor.FailNotEnoughNodes))
		c.ruledVolume("v2", sim.Rules{ReplicasOnSame: []string{zone}}, "a1", "b1")
		Expect(c.addOne("v2")).To(failWith(linstor.FailUndecidableAutoplacment))
	})

	It("counts a leaving replica's zone until its node is flagged", func() {
		c.ruledVolume("v1", sim.Rules{PlaceCount: 3, ReplicasOnDifferent: []string{zone}}, "a1", "b1", "c1")
		c.closeNode("a1")
		Expect(c.addOne("v1")).To(failWith(linstor.FailNotEnoughNodes))
		Expect(c.api.Resources.MakeAvailable(ctx, "v1", "a2", client.ResourceMakeAvailable{Diskful: true})).To(MatchError(client.NotFoundError))
		Expect(c.EvacuateNode("a1")).To(Succeed())
		Expect(c.layout("v1")).To(Equal("a2 b1 c1"))
	})

	It("lets a field of the request replace the group's", func() {
		c.ruledVolume("v1", sim.Rules{Pools: []string{"pool-a2"}}, "a1")
		Expect(c.post("resource-definitions/v1/autoplace", `{"select_filter":{"storage_pool_list":[]}}`)).To(answer(201, 1))
		Expect(c.truth("v1").DiskfulNodes()).To(ConsistOf("a1", "c1"))
	})

	It("fills up to the place count when asked for one more", func() {
		c.ruledVolume("v1", sim.Rules{PlaceCount: 3}, "a1")
		Expect(c.addOne("v1")).To(Succeed())
		Expect(c.layout("v1")).To(Equal("a1 b2 c1"))
	})

	It("has no say in an explicit create", func() {
		c.ruledVolume("v1", sim.Rules{ReplicasOnSame: []string{zone}}, "a1")
		c.closeNode("b1")
		Expect(c.post(resource("v1", "b1"), `{"resource":{"props":{"StorPoolName":"pool-b1"}}}`)).To(answer(201, 1))
	})

	It("answers a size query for a new definition, with zero if there is no place", func() {
		info, err := c.api.ResourceGroups.QuerySizeInfo(ctx, sim.DefaultGroup, client.QuerySizeInfoRequest{})
		Expect(err).NotTo(HaveOccurred())
		Expect(info.SpaceInfo.MaxVlmSizeInKib).To(Equal(20 * 400 * gib / 1024))
		Expect(c.post("resource-groups/DfltRscGrp/query-size-info", `{"select_filter":{"place_count":9}}`).Body).To(
			ContainSubstring(`"max_vlm_size_in_kib":0`))
	})
})

var _ = Describe("The balancer", func() {
	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{}, "n1", "n2")
		c.volume("v1", "n1")
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		c.clock.Step(time.Minute)
		Expect(c.create("v1", "n2")).To(Succeed())
		c.settle()
	})

	It("deletes the new replica, not the one in use, at its first pass after the grace period", func() {
		c.closeNode("n1")
		Expect(c.Balance()).To(Succeed())
		c.clock.Step(90 * time.Minute)
		Expect(c.layout("v1")).To(Equal("n1 n2"))
		c.clock.Step(30 * time.Minute)
		Expect(c.layout("v1")).To(Equal("n1"))
	})

	It("leaves a definition that opts out", func() {
		Expect(c.SetDefinitionProps("v1", sim.Props{sim.PropBalanceEnabled: "false"})).To(Succeed())
		c.clock.Step(24 * time.Hour)
		Expect(c.layout("v1")).To(Equal("n1 n2"))
	})

	It("waits for a copy, but gives a toggled tiebreaker no grace", func() {
		c.node("n3", nil)
		c.volume("v2", "n1", "n2")
		Expect(c.CreateReplica("v2", sim.ReplicaSpec{Node: "n3"})).To(Succeed())
		Expect(c.Balance()).To(Succeed())
		Expect(c.layout("v2")).To(Equal("n1 n2 n3"))
		Expect(c.Balance()).To(Succeed())
		Expect(c.truth("v2").DiskfulNodes()).To(HaveLen(2))
	})

	It("adds what is missing", func() {
		c.ruledVolume("v2", sim.Rules{PlaceCount: 2}, "n1")
		Expect(c.Balance()).To(Succeed())
		Expect(c.layout("v2")).To(Equal("n1 n2"))
	})
})
