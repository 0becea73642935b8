package pass

import (
	"cmp"

	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/policy"
)

// admit puts every removal and every maintenance through one budget.
func (p *pass) admit(plan *evacuation.Plan) error {
	var claims []budget.Claim
	removals := p.inOrder(plan)
	for _, r := range removals {
		slots, err := policy.Slots(r.spec(), policy.Population(r.policy, p.machines, len(p.nodes)))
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
	slots, err := policy.Slots(&limits.Spec, policy.Population(limits, p.machines, len(p.nodes)))
	if err != nil {
		return err
	}
	for _, v := range p.visits {
		if !v.Over() {
			claims = append(claims, p.claimOf(v, slots))
		}
	}
	for _, node := range p.foreign {
		claims = append(claims, budget.ForeignClaim(node))
	}

	cluster, opening := budget.NewCluster(&limits.Spec, p.nodes, p.machines, p.now)
	p.recheckAt(opening)
	grants := budget.Admit(cluster, claims)
	for _, r := range removals {
		r.grant = grants[r.machine.UID]
	}
	for _, v := range p.visits {
		if !v.Over() {
			v.grant = grants[v.ID()]
		}
	}
	return nil
}

func (p *pass) claimOf(v *visit, slots int) budget.Claim {
	claim := budget.Claim{ID: v.ID(), Node: v.NodeName(), Requestor: v.Requestor(), Slots: slots, Holder: v.Slot != nil, Evicts: v.DrainDue()}
	if v.Slot == nil {
		claim.Since, claim.Stuck = v.Request.CreationTimestamp.Time, !v.Admissible() || p.standstillOf(v) != ""
	}
	return claim
}
