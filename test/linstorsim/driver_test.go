package linstorsim_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = DescribeTable("A detach of a replica that got the only disk after its attach",
	func(meanwhile func(*cluster), layout string) {
		c := newCluster(sim.Options{}, "n1", "n2")
		c.volume("v1", "n1")
		c.volume("v2", "n1")
		Expect(c.Attach("v1", "n2")).To(Succeed())
		Expect(c.create("v1", "n2")).To(Succeed())
		c.settle()
		Expect(c.DeleteReplica("v1", "n1")).To(Succeed())
		meanwhile(c)
		Expect(c.Detach("v1", "n2")).To(Succeed())
		Expect(c.layout("v1")).To(Equal(layout))
	},
	Entry("deletes it while the driver's cache lasts", func(*cluster) {}, ""),
	Entry("keeps it once that has expired", func(c *cluster) { c.clock.Step(20 * time.Second) }, "n2"),
	Entry("keeps it after a write of the driver's own", func(c *cluster) { Expect(c.Attach("v2", "n2")).To(Succeed()) }, "n2"),
)
