package decide_test

import (
	"reflect"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/decide"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/test/sketch"
)

func TestDecide(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Decide")
}

func cluster() *sketch.Cluster {
	c := sketch.New("n1", "n2", "n3", "n4", "n5")
	c.Volume("a", "n1", "n2").Tiebreaker("n3")
	c.Volume("b", "n2", "n3").Tiebreaker("n4")
	return c
}

// Each of these is a queue. want has the nodes that are admitted, and then those whose volumes get a step.
var queues = []TableEntry{
	Entry("with two removals, of which the first goes", func(c *sketch.Cluster) {
		c.Remove("n2")
		c.Remove("n1")
	}, []string{"n2"}, []string{"n2"}),
	Entry("behind a removal that has its slot", func(c *sketch.Cluster) {
		c.Remove("n2")
		c.Remove("n1")
		c.SetProgress("n1", ledger.Progress{Admitted: sketch.Now})
	}, []string{"n1"}, []string{"n1"}),
	Entry("past a removal that is blocked", func(c *sketch.Cluster) {
		c.Volume("plain", "n2").On("n2").Layers = []string{"STORAGE"}
		c.Remove("n2")
		c.Remove("n1")
	}, []string{"n1"}, []string{"n1"}),
	Entry("past a removal that is paused", func(c *sketch.Cluster) {
		c.Remove("n2").Frozen = true
		c.Remove("n1")
	}, []string{"n1"}, []string{"n1"}),
	Entry("with a dead node, which needs no slot", func(c *sketch.Cluster) {
		c.Maintain("n5", state.HandedOver)
		c.Remove("n1")
		c.PowerOff("n1")
		c.SetProgress("n1", ledger.Progress{Offline: sketch.Now.Add(-time.Minute)})
	}, []string{"n1", "n5"}, []string{"n1"}),
	Entry("with a removal behind a maintenance that is returning", func(c *sketch.Cluster) {
		c.Maintain("n5", state.Returning)
		c.Remove("n1")
	}, []string{"n5"}, nil),
	Entry("with a node that was drained before its turn, whose volumes are prepared", func(c *sketch.Cluster) {
		c.Maintain("n5", state.HandedOver)
		c.Remove("n1").PodsLeft = true
	}, []string{"n5"}, []string{"n1"}),
	Entry("with a request, which is admitted before anything is done for it", func(c *sketch.Cluster) {
		c.Maintain("n1", state.Requested).KeepsDisks = false
		c.Maintain("n5", state.Requested)
	}, []string{"n1"}, nil),
}

var _ = DescribeTable("One queue serves every outage", func(change func(*sketch.Cluster), admitted, served []string) {
	c := cluster()
	change(c)
	nodes := func(match func(*decide.Outcome) bool) []string {
		return seq.Map(seq.Filter(decide.Decide(&c.Snapshot).Outcomes, match), func(o *decide.Outcome) string { return o.NodeName })
	}
	c.Take()
	Expect(nodes(func(o *decide.Outcome) bool { return o.Grant.Admitted })).To(ConsistOf(admitted))
	Expect(nodes(func(o *decide.Outcome) bool { return len(o.Moves.Steps) > 0 })).To(ConsistOf(served))
}, queues)

var _ = DescribeTable("Deciding leaves the snapshot untouched", func(change func(*sketch.Cluster), _, _ []string) {
	decided, untouched := cluster(), cluster()
	change(decided)
	change(untouched)
	decide.Decide(decided.Take())
	Expect(reflect.DeepEqual(&decided.Snapshot, untouched.Take())).To(BeTrue())
}, queues)

var _ = It("A removal has first choice of a volume that it shares with a maintenance", func() {
	c := sketch.New("n1", "n2", "n3", "n4")
	c.Volume("db", "n1", "n2")
	c.Maintain("n1", state.Admitted).KeepsDisks = false
	removal := c.Remove("n2")
	c.SetProgress("n2", ledger.Progress{Admitted: sketch.Now})
	Expect(decide.Decide(c.Take()).Of(removal).Moves.Steps).To(HaveLen(1))
})

var _ = It("The proof of a node that is blocked again is taken back before anything else is written", func() {
	c := cluster()
	c.Volume("plain", "n1").On("n1").Layers = []string{"STORAGE"}
	removal := c.Remove("n1")
	c.SetProgress("n1", ledger.Progress{Admitted: sketch.Now})
	c.Close("n1")
	c.HostByName["n1"].Closure.Proved = true
	Expect(decide.Decide(c.Take()).Of(removal).Moves).To(And(HaveField("Unproved.Proved", false), HaveField("Closure", BeNil())))
})

var _ = DescribeTable("The next pass is due", func(change func(*sketch.Cluster), want time.Duration) {
	c := cluster()
	change(c)
	Expect(decide.Decide(c.Take()).NextPass(recheck.Timer{})).To(Equal(want))
},
	Entry("never at rest", func(*sketch.Cluster) {}, time.Duration(0)),
	Entry("never for a node that is handed over", func(c *sketch.Cluster) { c.Maintain("n1", state.HandedOver) }, time.Duration(0)),
	Entry("soon for a node that is returning", func(c *sketch.Cluster) { c.Maintain("n1", state.Returning) }, 5*time.Second),
	Entry("now and then for a node that is blocked", func(c *sketch.Cluster) {
		c.Remove("n1")
		c.StopSatellite("n1")
	}, 30*time.Second),
)
