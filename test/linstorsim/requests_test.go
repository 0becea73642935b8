package linstorsim_test

import (
	"context"
	"io"
	"net/http"
	"syscall"
	"time"

	linstor "github.com/LINBIT/golinstor"
	"github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("A request", func() {
	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{}, "n1", "n2")
		c.volume("v1", "n1")
	})
	inProcess := func(ctx context.Context, path string) (int64, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+path, nil)
		Expect(err).NotTo(HaveOccurred())
		resp, err := c.Transport().RoundTrip(req)
		if err != nil {
			return 0, err
		}
		defer resp.Body.Close()
		return io.Copy(io.Discard, resp.Body)
	}

	DescribeTable("goes wrong as told",
		func(kind sim.FaultKind, outcome OmegaMatcher, status int, layout string) {
			c.InjectRequestFault(sim.RequestFault{Kind: kind, Match: sim.Request.IsWrite, Delay: time.Second, Size: 1 << 20})
			Expect(c.api.Resources.Delete(ctx, "v1", "n1")).To(outcome)
			Expect(c.Requests()[0]).To(And(HaveField("Status", status), HaveField("Fault", kind)))
			Expect(c.layout("v1")).To(Equal(layout))
		},
		Entry("refused", sim.Refuse, MatchError(io.EOF), 0, "n1"),
		Entry("reply lost", sim.LoseReply, MatchError(io.EOF), 0, ""),
		Entry("500", sim.ServerError, MatchError(ContainSubstring("6A5F00D2-00000-000001")), 500, "n1"),
		Entry("404", sim.NotFound, MatchError(client.NotFoundError), 404, "n1"),
		Entry("401", sim.Unauthorized, MatchError(ContainSubstring("token")), 401, "n1"),
		Entry("502", sim.BadGateway, MatchError(ContainSubstring("invalid character '<'")), 502, "n1"),
		Entry("redirected, which looks like success", sim.Redirect, Succeed(), 302, "n1"),
		Entry("empty", sim.EmptyLists, Succeed(), 200, "n1"),
		Entry("slow", sim.Slow, Succeed(), 200, ""),
		Entry("oversized", sim.Oversized, Succeed(), 200, ""),
	)

	It("is hit only if it matches, after some have passed, and only so often", func() {
		c.InjectRequestFault(sim.RequestFault{Kind: sim.ServerError, Match: sim.Matching("GET", "/nodes"), Skip: 1, Times: 2})
		var statuses []int
		for _, path := range []string{"nodes", "view/resources", "nodes", "nodes", "nodes"} {
			statuses = append(statuses, c.get(path).Status)
		}
		Expect(statuses).To(Equal([]int{200, 200, 500, 500, 200}))
	})

	It("gets empty lists from a server that looks well, until the fault is lifted", func() {
		lift := c.InjectRequestFault(sim.RequestFault{Kind: sim.EmptyLists})
		Expect(c.api.Nodes.GetAll(ctx)).To(BeEmpty())
		Expect(c.api.Controller.GetVersion(ctx)).To(HaveField("Version", sim.DefaultVersion))
		lift()
		Expect(c.api.Nodes.GetAll(ctx)).To(HaveLen(2))
	})

	It("times out on the simulated clock when it is slow", func() {
		c.InjectRequestFault(sim.RequestFault{Kind: sim.Slow})
		start := c.clock.Now()
		limited, cancel := context.WithTimeout(ctx, 10*time.Minute)
		defer cancel()
		Expect(inProcess(limited, "/v1/nodes")).Error().To(MatchError(context.DeadlineExceeded))
		Expect(c.clock.Since(start)).To(BeNumerically("~", 10*time.Minute, time.Minute))
	})

	It("is logged with its size", func() {
		c.InjectRequestFault(sim.RequestFault{Kind: sim.Oversized, Size: 1000})
		Expect(inProcess(ctx, "/v1/view/snapshots?nodes=n1")).To(BeEquivalentTo(1002))
		Expect(c.Requests()).To(HaveExactElements(And(
			HaveField("String()", "GET /v1/view/snapshots?nodes=n1"), HaveField("ReplyBytes", BeEquivalentTo(1002)))))
		c.ClearRequests()
		Expect(c.Requests()).To(BeEmpty())
	})

	It("meets whatever a hook did just before it", func() {
		remove := c.BeforeRequest(func(req sim.Request) {
			defer GinkgoRecover()
			Expect(c.SetInUse("v1", "n1", req.Method == http.MethodDelete)).To(Succeed())
		})
		defer remove()
		Expect(c.view("v1", "n1").State.InUse).To(HaveValue(BeFalse()))
		Expect(c.api.Resources.Delete(ctx, "v1", "n1")).To(failWith(linstor.FailInUse))
	})

	It("is refused during a restart, then finds no state until the satellites are back", func() {
		Expect(c.CreateReplica("v1", sim.ReplicaSpec{Node: "n2"})).To(Succeed())
		c.RestartController(time.Minute)
		Expect(inProcess(ctx, "/v1/nodes")).Error().To(MatchError(syscall.ECONNREFUSED))
		Expect(c.Attach("v1", "n1")).To(MatchError(sim.ErrControllerDown))
		c.clock.Step(time.Minute)
		Expect(c.api.Nodes.GetAll(ctx)).To(HaveEach(HaveField("ConnectionStatus", "OFFLINE")))
		Expect(c.view("v1", "n2").State).To(BeNil())
		c.settle()
		Expect(c.view("v1", "n2").Volumes[0].State.DiskState).To(Equal("UpToDate"))
	})
})

var _ = Describe("An observer", func() {
	It("sees each change at its own time, with its cause and the truth on both sides", func() {
		c := newCluster(sim.Options{}, "n1", "n2")
		c.volume("v1", "n1")
		start := c.clock.Now()
		var changes []sim.Change
		c.Observe(func(change sim.Change) { changes = append(changes, change) })

		Expect(c.create("v1", "n2")).To(Succeed())
		c.clock.Step(time.Minute)
		Expect(c.api.Resources.Delete(ctx, "v1", "n1")).To(Succeed())
		Expect(c.StopHost("n1")).To(Succeed())

		Expect(changes).To(HaveExactElements(
			HaveField("Cause.Request.Method", "POST"),
			And(HaveField("Cause.Action", sim.ActionTime), HaveField("Time", start.Add(step))),
			HaveField("Time", start.Add(connected)),
			HaveField("Time", start.Add(copying)),
			And(HaveField("Time", start.Add(copying+10*time.Second)), HaveField("After.GoodNodes()", ConsistOf("n1", "n2"))),
			And(HaveField("Cause.Request.Method", "DELETE"), HaveField("Before.GoodNodes()", HaveLen(2)), HaveField("After.GoodNodes()", ConsistOf("n2"))),
			And(HaveField("Cause.Action", "StopHost"), HaveField("NodeBefore.Online", true), HaveField("NodeAfter.Host", sim.HostDown)),
			HaveField("After.Replicas", ContainElement(HaveField("Host", sim.HostDown))),
		))
	})
})
