package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/cli/app"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
)

// blockerGrace lets the manager look again, so that a script which has just applied a remedy is not told of the old blocker.
const blockerGrace = recheck.Blocked + 10*time.Second

// waiter follows the reports of one status --wait.
type waiter struct {
	reader  *statusReader
	began   time.Time
	timeout time.Duration
	// unproven is the first node that was seen to go without proof. A long wait outlasts its record and its Machine.
	unproven string
	// asked says that a request has stood during the wait, so that its end is no answer to whoever waits to take the node down.
	asked bool
}

// isOver also returns how the command ends. A report that could not be renewed shows neither an end nor a blocker,
// and a hand-over counts only while a manager keeps it up to date.
func (w *waiter) isOver(ctx context.Context, f frame, now time.Time) (bool, error) {
	waited := now.Sub(w.began)
	timedOut, fresh := w.timeout > 0 && waited >= w.timeout, f.err == nil
	w.unproven = cmp.Or(w.unproven, w.goesUnproven(f.statusReport))
	w.asked = w.asked || slices.ContainsFunc(f.requests, func(request v1alpha1.NodeMaintenance) bool { return request.DeletionTimestamp.IsZero() })
	switch {
	case fresh && f.blocked():
		return timedOut || waited >= blockerGrace, app.ErrBlocked
	case fresh && f.done() && !w.rollingOut() && (len(f.requests) == 0 || !w.reader.scope.NoManagerRuns(ctx, now)):
		return true, w.outcome(f.statusReport)
	default:
		return timedOut, app.ErrTimedOut
	}
}

func (r *statusReport) nodes() []nodeStatus {
	return slices.Concat(seq.Map(r.Clusters, func(c clusterStatus) []nodeStatus { return c.Nodes })...)
}

// blocked asks the requests too, since one for an unknown node has no record.
func (r *statusReport) blocked() bool {
	return slices.ContainsFunc(r.nodes(), func(n nodeStatus) bool { return n.State == v1alpha1.BlockedReason }) ||
		slices.ContainsFunc(r.requests, func(request v1alpha1.NodeMaintenance) bool {
			return !handedOver(request) && len(request.Status.Blockers) > 0
		})
}

// done asks the requests too, since the record of one that was just made, changed or withdrawn is out of date.
func (r *statusReport) done() bool {
	return !slices.ContainsFunc(r.nodes(), func(n nodeStatus) bool { return n.FinishedAt == nil && n.State != v1alpha1.CompletedReason }) &&
		!slices.ContainsFunc(r.requests, func(request v1alpha1.NodeMaintenance) bool { return !handedOver(request) })
}

func handedOver(request v1alpha1.NodeMaintenance) bool {
	ready := meta.FindStatusCondition(request.Status.Conditions, v1alpha1.ReadyCondition)
	safe := meta.FindStatusCondition(request.Status.Conditions, v1alpha1.VolumesSafeCondition)
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration >= request.Generation && request.DeletionTimestamp.IsZero() &&
		(safe == nil || safe.Status == metav1.ConditionTrue)
}

func (w *waiter) machines() []clusterapi.Machine {
	return seq.Filter(w.reader.scope.ChosenMachines(), func(m clusterapi.Machine) bool { return w.reader.concerns(m.NodeName(), m.Name) })
}

// rollingOut bridges the times in which a rollout holds no Machine, as while a host is wiped or a replacement boots.
func (w *waiter) rollingOut() bool {
	return slices.ContainsFunc(w.machines(), func(m clusterapi.Machine) bool { return m.Deleting() || m.NodeName() == "" || app.Outdated(m) })
}

// goesUnproven names a node that was skipped during the wait, or the named one if its Machine goes with no word from decant.
func (w *waiter) goesUnproven(r *statusReport) string {
	unhooked := func(m clusterapi.Machine) bool {
		return m.Deleting() && !m.Held() && !slices.ContainsFunc(r.nodes(), func(n nodeStatus) bool { return n.Machine == m.Name })
	}
	if slices.ContainsFunc(w.machines(), unhooked) && w.reader.node != "" {
		return w.reader.node
	}
	return seq.Find(r.nodes(), func(n nodeStatus) bool {
		return n.State == v1alpha1.SkippedReason && !n.Since.Time.Before(w.began.Truncate(time.Second))
	}).Node
}

// outcome keeps a script from taking a node for emptied when decant has not emptied it.
func (w *waiter) outcome(r *statusReport) error {
	// An old record tells of the node only if that was the end of it.
	nodes := seq.Filter(r.nodes(), func(n nodeStatus) bool {
		return n.FinishedAt == nil || w.began.Sub(n.FinishedAt.Time) < recently || n.Maintenance == "" && len(w.machines()) == 0
	})
	const noProof = "%s went without proof that its volumes are safe"
	node := w.reader.node
	switch {
	case w.unproven != "":
		return fmt.Errorf(noProof, w.unproven)
	case node == "":
		return nil
	case len(nodes) == 0:
		return fmt.Errorf("%s is neither being removed nor in maintenance, so there is nothing to wait for", node)
	}
	switch last := slices.MaxFunc(nodes, func(a, b nodeStatus) int { return a.Since.Compare(b.Since.Time) }); {
	case last.State == v1alpha1.SkippedReason:
		return fmt.Errorf(noProof, node)
	case last.State == v1alpha1.EndedReason && len(r.requests) == 0 && (w.asked || !last.Admitted):
		return fmt.Errorf("the request for %s was withdrawn, so it is not safe to take down", node)
	}
	return nil
}
