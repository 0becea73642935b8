package linstorsim_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("The Go methods", func() {
	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{}, "n1", "n2")
		c.volume("v1", "n1")
	})

	DescribeTable("refuse a bad definition by name, and leave nothing of it",
		func(spec sim.DefinitionSpec, message string) {
			Expect(c.AddDefinition(spec)).To(MatchError(ContainSubstring(message)))
			Expect(c.Definitions()).To(HaveLen(1))
			Expect(c.Pools("n2")[0].Free).To(Equal(100 * gib))
		},
		Entry(nil, sim.DefinitionSpec{Name: "a.b"}, "'a.b' is invalid"),
		Entry(nil, sim.DefinitionSpec{Name: "v2", Group: "gold"}, "'gold' not found"),
		Entry(nil, sim.DefinitionSpec{Name: "v2", Volumes: []sim.VolumeSpec{{}}}, "no size"),
		Entry(nil, sim.DefinitionSpec{Name: "v2", Volumes: tenGiB, Replicas: sim.On("n2", "n9")}, "'n9' not found"),
		Entry(nil, sim.DefinitionSpec{Name: "v2", Volumes: tenGiB, Replicas: sim.On("n2", "N2")}, "already exists"),
		Entry(nil, sim.DefinitionSpec{Name: "v2", Replicas: []sim.ReplicaSpec{{Node: "n2", Pool: "ssd"}}}, "'ssd' on node 'n2' not found"),
	)

	It("seed a replica into the pool that its group names", func() {
		Expect(c.AddPool("n1", sim.PoolSpec{Name: "ssd", Capacity: 100 * gib})).To(Succeed())
		c.ruledVolume("v2", sim.Rules{Pools: []string{"ssd"}}, "n1")
		Expect(c.replica("v2", "n1").Pool).To(Equal("ssd"))
		group, _ := c.Group("V2")
		Expect(group.Rules.PlaceCount).To(Equal(2))
	})

	It("hand out truths that later changes leave alone", func() {
		Expect(c.SetVolumeProps("v1", 0, sim.Props{"Aux/saved": "1"})).To(Succeed())
		before := c.truth("v1")
		Expect(c.SetVolumeProps("v1", 0, nil, "Aux/saved")).To(Succeed())
		Expect(c.DeleteReplica("v1", "n1")).To(Succeed())
		Expect(before.Volumes[0].Props).To(HaveKey("Aux/saved"))
		Expect(before.GoodNodes()).To(ConsistOf("n1"))
		Expect(c.truth("v1").Volumes[0].Props).NotTo(HaveKey("Aux/saved"))
	})

	It("count a revision for a change, but not for reads or progress", func() {
		Expect(c.CreateReplica("v1", sim.ReplicaSpec{Node: "n2"})).To(Succeed())
		before := c.Revision()
		c.clock.Step(time.Second)
		c.get("view/resources")
		Expect(c.Revision()).To(Equal(before))
		c.addRemote("self")
		Expect(c.Revision()).To(BeNumerically(">", before))
		Expect(c.Remotes()).To(ConsistOf("self"))
	})

	It("keep a stopped controller down, whatever restart was pending, while the truth stays readable", func() {
		c.RestartController(time.Second)
		c.StopController()
		c.settle()
		Expect(c.ControllerUp()).To(BeFalse())
		Expect(c.ControllerProps()).To(HaveKey("Cluster/LocalID"))
		Expect(c.replica("v1", "n1")).To(And(HaveField("Online", false), HaveField("State", sim.UpToDate)))
		c.StartController()
		c.settle()
		Expect(c.Nodes()).To(HaveEach(HaveField("Online", true)))
	})
})
