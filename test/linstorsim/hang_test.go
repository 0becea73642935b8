package linstorsim_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

// askWithin returns the error of a request that has a deadline.
func askWithin(s *sim.Server, limit time.Duration, method, path string) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	resp, err := s.Transport().RoundTrip(httptest.NewRequestWithContext(limited, method, "/v1/"+path, strings.NewReader("{}")))
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

var _ = Describe("A hung satellite", func() {
	const deadline = 45 * time.Second
	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{}, "n1", "n2", "n3")
		c.volume("v1", "n1")
		c.volume("v2", "n2")
		Expect(c.HangSatellite("n1", true)).To(Succeed())
	})

	DescribeTable("uses up the deadline of", func(method, path string) {
		start := c.clock.Now()
		Expect(askWithin(c.Server, deadline, method, path)).To(MatchError(context.DeadlineExceeded))
		Expect(c.clock.Since(start)).To(Equal(deadline))
	},
		Entry(nil, http.MethodGet, "view/storage-pools"),
		Entry(nil, http.MethodGet, "view/resources"),
		Entry(nil, http.MethodGet, "view/resources?resources=v1"),
		Entry(nil, http.MethodPost, resource("v1", "n3")),
		Entry(nil, http.MethodPost, resource("v2", "n1")),
	)

	DescribeTable("does not hold up", func(method, path string) {
		Expect(askWithin(c.Server, deadline, method, path)).To(Succeed())
	},
		Entry(nil, http.MethodGet, "nodes"),
		Entry(nil, http.MethodGet, "view/storage-pools?cached=true"),
		Entry(nil, http.MethodGet, "view/storage-pools?nodes=n2"),
		Entry(nil, http.MethodGet, "view/resources?nodes=n2"),
		Entry(nil, http.MethodGet, "view/resources?resources=v2"),
		Entry(nil, http.MethodGet, "resource-definitions/v1/resources"),
		Entry(nil, http.MethodDelete, resource("v2", "n2")),
	)

	It("does the work that was asked of it once it recovers", func() {
		Expect(askWithin(c.Server, deadline, http.MethodPost, resource("v1", "n2"))).NotTo(Succeed())
		Expect(askWithin(c.Server, deadline, http.MethodPost, resource("v2", "n1"))).NotTo(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2:inconsistent n3:tiebreaker"))
		Expect(c.layout("v2")).To(Equal("n2"))
		Expect(c.HangSatellite("n1", false)).To(Succeed())
		Expect(c.layout("v1")).To(Equal("n1 n2 n3:tiebreaker"))
		Expect(c.layout("v2")).To(Equal("n1 n2 n3:tiebreaker"))
	})

	It("answers a client that is still waiting, on the wall clock", func() {
		s := sim.New(sim.Options{})
		Expect(s.AddNode(sim.NodeSpec{Name: "n1", Pools: []sim.PoolSpec{{Capacity: gib}}})).To(Succeed())
		Expect(s.HangSatellite("n1", true)).To(Succeed())
		answered := make(chan error, 1)
		go func() { answered <- askWithin(s, deadline, http.MethodGet, "view/storage-pools") }()
		Eventually(s.Requests).Should(HaveLen(1))
		Expect(answered).NotTo(Receive())
		Expect(s.HangSatellite("n1", false)).To(Succeed())
		Eventually(answered).Should(Receive(Succeed()))
	})
})
