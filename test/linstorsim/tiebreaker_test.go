package linstorsim_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("The tiebreaker", func() {
	var c *cluster
	start := func(version string) {
		c = newCluster(sim.Options{Version: version}, "n1", "n2", "n3", "n4")
		c.volume("v1", "n1", "n2")
		Expect(c.layout("v1")).To(Equal("n1 n2 n3:tiebreaker"))
	}
	BeforeEach(func() { start(sim.DefaultVersion) })

	It("goes when a third disk comes", func() {
		Expect(c.post(resource("v1", "n4"), "{}")).To(answer(201, 10004))
		Expect(c.layout("v1")).To(Equal("n1 n2 n4"))
	})

	It("stays when a third disk comes, if its node is offline", func() {
		Expect(c.StopHost("n3")).To(Succeed())
		Expect(c.create("v1", "n4")).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2 n3:tiebreaker n4"))
	})

	Describe("when one of three disks is deleted", func() {
		BeforeEach(func() {
			Expect(c.create("v1", "n4")).To(Succeed())
			c.settle()
		})

		It("is made of that resource", func() {
			Expect(c.remove(resource("v1", "n1"))).To(answer(200, 10006))
			Expect(c.layout("v1")).To(Equal("n1:tiebreaker n2 n4"))
		})

		It("is made elsewhere if that node is closed", func() {
			c.closeNode("n1")
			Expect(c.remove(resource("v1", "n1"))).To(answer(200, 10003))
			Expect(c.layout("v1")).To(Equal("n2 n3:tiebreaker n4"))
			Expect(c.truth("v1").Props).To(HaveKeyWithValue(sim.PropQuorum, "majority"))
		})

		It("is only a warning, and quorum is off, if no node is open", func() {
			c.closeNode("n1")
			c.closeNode("n3")
			Expect(c.remove(resource("v1", "n1"))).To(answer(200, 1013))
			Expect(c.layout("v1")).To(Equal("n2 n4"))
			Expect(c.truth("v1").Props).To(HaveKeyWithValue(sim.PropQuorum, "off"))
		})

		It("is made of a diskless record whose deletion is stuck on a dead node", func() {
			Expect(c.create("v1", "n3", "DRBD_DISKLESS")).To(Succeed())
			c.settle()
			Expect(c.StopHost("n3")).To(Succeed())
			Expect(c.DeleteReplica("v1", "n3")).To(Succeed())
			c.closeNode("n1")
			Expect(c.DeleteReplica("v1", "n1")).To(Succeed())
			Expect(c.layout("v1")).To(Equal("n2 n3:tiebreaker n4"))
		})
	})

	It("moves by way of a diskless resource, even onto a closed node", func() {
		Expect(c.create("v1", "n4", "DRBD_DISKLESS")).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2 n4:diskless"))
		c.closeNode("n4")
		Expect(c.remove(resource("v1", "n4"))).To(answer(200, 10006))
		Expect(c.layout("v1")).To(Equal("n1 n2 n4:tiebreaker"))
	})

	It("is turned off for good by its deletion, until someone asks to keep one", func() {
		Expect(c.remove(resource("v1", "n3"))).To(answer(200, 10002))
		Expect(c.layout("v1")).To(Equal("n1 n2"))
		Expect(c.truth("v1").Props).To(HaveKeyWithValue(sim.PropAutoTiebreaker, "False"))

		Expect(c.Attach("v1", "n4")).To(Succeed())
		Expect(c.Detach("v1", "n4")).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2 n4:tiebreaker"))
	})

	It("survives a delete with keep_tiebreaker", func() {
		Expect(c.remove(resource("v1", "n3") + "?keep_tiebreaker=true")).To(answer(200, 10006))
		Expect(c.layout("v1")).To(Equal("n1 n2 n3:tiebreaker"))
	})

	DescribeTable("on an evacuated node",
		func(version, layout string) {
			start(version)
			Expect(c.EvacuateNode("n3")).To(Succeed())
			Expect(c.layout("v1")).To(Equal(layout))
		},
		Entry("is made again elsewhere", "1.32.1", "n1 n2 n4:tiebreaker"),
		Entry("was once turned off", "1.32.0", "n1 n2"),
	)

	It("is an ordinary diskless resource once it has been Primary", func() {
		Expect(c.SetInUse("v1", "n3", true)).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2 n3:diskless"))
	})

	DescribeTable("beside an attachment",
		func(version, attached, detached string) {
			start(version)
			Expect(c.Attach("v1", "n4")).To(Succeed())
			Expect(c.layout("v1")).To(Equal(attached))
			Expect(c.Detach("v1", "n4")).To(Succeed())
			Expect(c.layout("v1")).To(Equal(detached))
		},
		Entry("is replaced by one that votes", "1.33.1", "n1 n2 n4:diskless", "n1 n2 n4:tiebreaker"),
		Entry("is not replaced by a client", "1.34.0", "n1 n2 n3:tiebreaker n4:diskless", "n1 n2 n3:tiebreaker"),
	)

	It("is not wanted where a person has turned quorum off", func() {
		Expect(c.api.ResourceDefinitions.Modify(ctx, "v1", setting(sim.PropQuorum, "off"))).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2"))
	})

	It("keeps to the zones, and is not replaced by a resource that does not", func() {
		for _, name := range []string{"a1", "a2", "b1", "c1"} {
			c.node(name, sim.Props{zone: name[:1]})
		}
		c.ruledVolume("v2", sim.Rules{XReplicasOnDifferent: map[string]int{zone: 2}}, "a1", "b1")
		Expect(c.create("v2", "a2", "DRBD_DISKLESS")).To(Succeed())
		Expect(c.layout("v2")).To(Equal("a1 a2:diskless b1 c1:tiebreaker"))
	})
})
