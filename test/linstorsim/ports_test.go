package linstorsim_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("A diskless Primary that is given a disk", func() {
	// Its port is 7001 because another volume, which has gone since, had 7000 on its node.
	start := func(version string, holders ...string) *cluster {
		c := newCluster(sim.Options{Version: version}, "n1", "n2", "n3")
		c.volume("other", "n3")
		c.volume("v1", holders...)
		Expect(c.Attach("v1", "n3")).To(Succeed())
		Expect(c.SetInUse("v1", "n3", true)).To(Succeed())
		Expect(c.DeleteDefinition("other")).To(Succeed())
		Expect(c.raw("v1", "n3")).To(ContainSubstring(`"tcp_ports":[7001]`))
		return c
	}
	const diskful = "resource-definitions/v1/resources/n3/toggle-disk/diskful"

	It("fails over its new port, until a satellite reconnects", func() {
		c := start("1.33.3", "n1", "n2")
		Expect(c.put(diskful, "").Status).To(Equal(500))
		c.settle()
		Expect(c.replica("v1", "n3")).To(And(HaveField("Port", 7000), HaveField("Flags", ContainElement("DISK_ADD_REQUESTED"))))
		Expect(c.put(diskful, "").Status).To(Equal(500))
		Expect(c.put(resource("v1", "n3")+"/toggle-disk/diskless", "").Status).To(Equal(500))
		Expect(c.api.Nodes.Reconnect(ctx, "n3")).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2 n3"))
	})

	It("cannot change its port while it has only one UpToDate peer", func() {
		c := start("1.33.3", "n1")
		Expect(c.put(diskful, "").Status).To(Equal(500))
		Expect(c.api.Nodes.Reconnect(ctx, "n3")).To(Succeed())
		Expect(c.layout("v1")).To(HavePrefix("n1 n3:inconsistent"))
		Expect(c.SetInUse("v1", "n3", false)).To(Succeed())
		Expect(c.api.Nodes.Reconnect(ctx, "n3")).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2:tiebreaker n3"))
	})

	It("keeps its port if that is the definition's", func() {
		c := start("1.33.3", "n1", "n2")
		Expect(c.raw("v1", "n1")).To(ContainSubstring(`"port":-1`))
		Expect(c.put("resource-definitions/v1", `{"drbd_port":7001}`).Status).To(Equal(200))
		Expect(c.raw("v1", "n1")).To(And(ContainSubstring(`"port":7001`), ContainSubstring(`"tcp_ports":[7000]`)))
		Expect(c.put(diskful, "").Status).To(Equal(200))
		Expect(c.layout("v1")).To(Equal("n1 n2 n3"))
	})

	It("keeps its port from 1.34", func() {
		c := start("1.34.0", "n1", "n2")
		Expect(c.put(diskful, "").Status).To(Equal(200))
		Expect(c.replica("v1", "n3").Port).To(Equal(7001))
	})
})
