package cli

import (
	"cmp"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/preview"
)

// queue is the manager's budget, with the claims of the nodes that have a slot.
type queue struct {
	// limits is the policy whose limits apply to the whole cluster.
	limits  *v1alpha1.EvacuationPolicy
	cluster budget.Cluster
	holders []budget.Claim
}

func (w *workload) queue(seen *site) *queue {
	machines := w.scope.machinesOf(w.cluster)
	q := &queue{limits: cmp.Or(w.scope.governing(w.cluster), &v1alpha1.EvacuationPolicy{Spec: w.spec})}
	q.cluster, _ = budget.NewCluster(&q.limits.Spec, seen.nodes, machines, w.app.Clock.Now())
	for _, c := range seen.held {
		q.holders = append(q.holders, budget.Claim{ID: c.ID(), Node: c.NodeName(), Requestor: c.Requestor(), Holder: true})
	}
	for _, node := range seen.foreign {
		q.holders = append(q.holders, budget.ForeignClaim(node))
	}
	for _, m := range filter(machines, holdsSlot) {
		q.holders = append(q.holders, budget.Claim{ID: m.UID, Node: m.NodeName(), Holder: true})
	}
	return q
}

func holdsSlot(m clusterapi.Machine) bool {
	progress, _ := ledger.ReadProgress(m.Annotations) // the manager, too, takes a damaged one for none
	return leaving(m) && !progress.Admitted.IsZero()
}

// addLimit names in a turn the limit that its claim would wait for if it were first in the queue.
func (q *queue) addLimit(turn *preview.Turn, claim budget.Claim) {
	if wait := budget.Admit(q.cluster, append(slices.Clone(q.holders), claim))[claim.ID].Wait; wait != "" {
		turn.Waits = append(turn.Waits, wait)
	}
}

func (q *queue) join(node budget.Node) {
	q.cluster.Nodes = append(q.cluster.Nodes, node)
	q.cluster.MaxUnavailable = policy.MaxUnavailable(&q.limits.Spec, len(q.cluster.Nodes))
}

func (q *queue) leave(node string) {
	q.holders = filter(q.holders, func(claim budget.Claim) bool { return claim.Node != node })
	q.cluster.Nodes = filter(q.cluster.Nodes, func(n budget.Node) bool { return n.Name != node })
	q.cluster.MaxUnavailable = policy.MaxUnavailable(&q.limits.Spec, len(q.cluster.Nodes))
}

func (w *workload) slots(seen *site, under *v1alpha1.EvacuationPolicy) (int, error) {
	return policy.Slots(&under.Spec, policy.Population(under, w.scope.machinesOf(w.cluster), len(seen.nodes)))
}

func (w *workload) addMaintenanceLimit(seen *site, c *maintenance.Case, turn *preview.Turn) error {
	q := w.queue(seen)
	slots, err := w.slots(seen, q.limits)
	if err != nil {
		return err
	}
	q.addLimit(turn, budget.Claim{ID: c.ID(), Node: c.NodeName(), Requestor: c.Requestor(), Slots: slots, Evicts: c.DrainDue()})
	return nil
}

// addRemovalLimits checks each of the Machines against the cluster that the earlier ones leave, with their replacements.
// So a rollout does not wait for itself.
func (w *workload) addRemovalLimits(seen *site, machines []clusterapi.Machine, result *preview.Result) error {
	q, asked := w.queue(seen), names(machines)
	q.holders = filter(q.holders, func(claim budget.Claim) bool {
		return !slices.ContainsFunc(machines, func(m clusterapi.Machine) bool { return m.UID == claim.ID })
	})
	var joined []string
	for i := range result.Turns {
		turn := &result.Turns[i]
		joined = append(joined, turn.Joined...)
		index := slices.Index(asked, turn.Machine)
		if index < 0 {
			continue
		}
		var taints []string
		if node := nodes.Named(seen.nodes, turn.Node); node != nil {
			taints = nodes.Dedications(node)
		}
		for _, twin := range joined {
			q.join(budget.Node{Name: twin, Taints: taints})
		}
		joined = nil

		m := machines[index]
		slots, err := w.slots(seen, cmp.Or(w.scope.policyOf(m), q.limits))
		if err != nil {
			return err
		}
		q.addLimit(turn, budget.Claim{ID: m.UID, Node: turn.Node, Slots: slots, Holder: holdsSlot(m), Exempt: !turn.NeedsSlot})
		q.leave(turn.Node)
	}
	return nil
}
