package pass

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/policy"
)

// admit puts every removal and every maintenance through one budget.
func (p *pass) admit(plan *evacuation.Plan) error {
	var claims []budget.Claim
	removals := p.inOrder(plan)
	for _, r := range removals {
		slots, err := policy.Slots(r.spec(), p.population(r.policy))
		if err != nil {
			return err
		}
		stuck := !r.report.Ready || r.standstill() != "" || r.vms != nil && len(r.vms.Blockers) > 0
		claims = append(claims, budget.Claim{
			ID: r.machine.UID, Node: r.machine.NodeName(), Since: r.machine.DeletionTimestamp.Time, Slots: slots,
			Holder: r.report.HoldsSlot, Exempt: !r.report.NeedsSlot && !stuck, Stuck: stuck,
		})
	}
	limits := cmp.Or(p.governing, p.under)
	slots, err := policy.Slots(&limits.Spec, p.population(limits))
	if err != nil {
		return err
	}
	for _, v := range p.visits {
		claims = append(claims, p.claimOf(v, slots))
	}
	for _, node := range p.foreign {
		claims = append(claims, budget.Claim{ID: types.UID("foreign/" + node), Node: node, Requestor: "foreign/", Holder: true})
	}

	grants := budget.Admit(p.budgetOf(&limits.Spec), claims)
	for _, r := range removals {
		r.grant = grants[r.machine.UID]
	}
	for _, v := range p.visits {
		v.grant = grants[v.ID()]
	}
	return nil
}

func (p *pass) claimOf(v *visit, slots int) budget.Claim {
	claim := budget.Claim{ID: v.ID(), Node: v.NodeName(), Requestor: v.Requestor(), Slots: slots, Holder: v.Slot != nil}
	if v.Slot == nil {
		claim.Since, claim.Stuck = v.Request.CreationTimestamp.Time, !v.Admissible() || p.standstillOf(v) != ""
	}
	return claim
}

// population is what a percentage of slots is of.
func (p *pass) population(under *v1alpha1.EvacuationPolicy) int {
	if p.key.Name == v1alpha1.LocalCluster {
		return len(p.nodes)
	}
	count := 0
	for _, m := range p.machines {
		if under != nil && policy.SelectsMachine(under, m.Machine) {
			count++
		}
	}
	return count
}

func (p *pass) budgetOf(spec *v1alpha1.EvacuationPolicySpec) budget.Cluster {
	released := map[string]bool{}
	for _, m := range p.machines {
		released[m.NodeName()] = released[m.NodeName()] || m.Deleting() && !m.Held() && p.nodeOf(m) != nil
	}
	cluster := budget.Cluster{MaxUnavailable: policy.MaxUnavailable(spec, len(p.nodes))}
	for _, node := range p.nodes {
		cluster.Nodes = append(cluster.Nodes, budget.Node{
			Name: node.Name, Down: !nodes.Ready(node), Cordoned: node.Spec.Unschedulable, Tainted: nodes.Tainted(node),
			ControlPlane: nodes.ControlPlane(node), Leaving: p.leaving[node.Name], Released: released[node.Name],
		})
	}

	windows, err := budget.ParseWindows(spec.Windows)
	if err != nil {
		cluster.Closed = fmt.Sprintf("the policy is invalid: %v", err)
	} else if opening := windows.NextOpening(p.now); !opening.IsZero() {
		cluster.Closed = fmt.Sprintf("the next of the policy's windows opens at %s", opening.UTC().Format(time.RFC3339))
		p.recheckAt(opening)
	}
	return cluster
}
