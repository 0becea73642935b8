package linstorsim_test

import (
	"context"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("A reply that waits for the satellites", func() {
	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{RepliesWait: true}, "n1", "n2")
		c.volume("v1", "n1")
	})

	It("comes once the replica has connected, long before the copy ends", func() {
		start := c.clock.Now()
		Expect(c.create("v1", "n2")).To(Succeed())
		Expect(c.clock.Since(start)).To(Equal(connected))
		Expect(c.shownState("v1", "n2")).To(Equal("Outdated"))
	})

	It("outlasts its deadline on a slow satellite, which goes on with the work", func() {
		Expect(c.SlowSatellite("n1", time.Minute)).To(Succeed())
		Expect(askWithin(c.Server, 45*time.Second, http.MethodPost, resource("v1", "n2"))).To(MatchError(context.DeadlineExceeded))
		Expect(c.view("v1", "n2").State).To(BeNil())
		Expect(c.layout("v1")).To(Equal("n1 n2"))
	})
})
