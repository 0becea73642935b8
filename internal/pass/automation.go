package pass

import (
	"context"
	"errors"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/failover"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/promotion"
	"github.com/decant-project/decant/internal/trigger"
	"github.com/decant-project/decant/internal/virt"
)

// CheckSpec finds what is wrong with a policy beyond its schema and its selectors. A pass leaves out the part that is.
func CheckSpec(spec *v1alpha1.EvacuationPolicySpec) error {
	_, windowsErr := budget.ParseWindows(spec.Windows)
	_, triggersErr := trigger.Compile(&spec.Triggers)
	_, nodeDownErr := failover.Compile(spec.NodeDown)
	_, promotionErr := promotion.Compile(spec.Promotion)
	return errors.Join(windowsErr, triggersErr, nodeDownErr, promotionErr)
}

// automation is the policy for what decant begins by itself. With none, what it has begun is wound up.
func (p *pass) automation() *v1alpha1.EvacuationPolicySpec {
	if p.governing == nil {
		return &v1alpha1.EvacuationPolicySpec{}
	}
	return &p.governing.Spec
}

func (p *pass) applyTriggers(ctx context.Context) error {
	spec := p.automation()
	triggers, invalid := trigger.Compile(&spec.Triggers)
	if invalid != nil {
		p.triggerWait, p.triggersInvalid = "the policy is invalid: "+invalid.Error(), true
		return nil //nolint:nilerr // The policy's status reports it, and trying again would not help.
	}
	cases := make([]*maintenance.Case, 0, len(p.visits))
	for _, v := range p.visits {
		cases = append(cases, v.Case)
	}
	var limits budget.Cluster
	if len(spec.Triggers.Rules) > 0 {
		limits, _ = budget.NewCluster(spec, p.nodes, p.machines, p.now)
	}
	decision := triggers.Decide(trigger.View{
		Cluster: p.key.Name, Nodes: p.nodes, Cases: cases, Machines: p.machines,
		Limits: limits, Foreign: p.foreign, DryRun: spec.ObserveOnly, Now: p.now,
	})
	if spec.Paused {
		return decision.NoteWithdrawals(ctx, p.kube)
	}
	p.triggerWait = decision.Wait
	p.recheckAt(decision.Next)
	if len(spec.Triggers.Rules) > 0 {
		p.measured.findings.TriggersHalted = &decision.Halted
	}
	return decision.Apply(ctx, p.keeper)
}

// restoreVMs cancels the migrations and ends the shutdowns that no node needs any more.
func (p *pass) restoreVMs(ctx context.Context) error {
	var holds []virt.Hold
	for _, r := range p.removals {
		if node := p.nodeOf(r.machine); node != nil && r.machine.Held() {
			holds = append(holds, virt.Hold{ID: r.machine.UID, Node: node.Name, Cordoned: node.Spec.Unschedulable})
		}
	}
	for _, v := range p.visits {
		if v.Slot != nil {
			holds = append(holds, virt.Hold{ID: v.ID(), Node: v.NodeName(), Withdrawn: !v.Out(), Cordoned: v.Out() && v.Cordons()})
		}
	}
	cancelErr := p.fleet.Cancel(ctx, p.kube, holds)
	if p.under != nil && p.under.Spec.Paused {
		return cancelErr
	}
	var err error
	if p.restoring, err = p.fleet.Restore(ctx, p.kube, holds); p.restoring {
		p.recheckIn(recheckInterval)
	}
	return errors.Join(cancelErr, err)
}

// recoverNodes makes up for nodes that have failed: it frees their workloads, and fills their places in the control plane.
func (p *pass) recoverNodes(ctx context.Context) error {
	spec := p.automation()
	if spec.Paused {
		return nil
	}
	var errs []error
	if rules, invalid := failover.Compile(spec.NodeDown); invalid == nil && !spec.ObserveOnly {
		again, err := rules.Run(ctx, &failover.Site{
			Kube: p.kube, Recorder: p.keeper.Journal.Recorder, Linstor: p.storage, Nodes: p.nodes, Machines: p.machines, Fleet: p.fleet, Now: p.now,
		})
		p.recheckIn(again)
		errs = append(errs, err)
	}
	rules, invalid := promotion.Compile(spec.Promotion)
	if invalid != nil || spec.ObserveOnly || promotion.Refusal(p.cluster) != "" {
		rules = nil // one that is running is still seen through
	}
	again, err := rules.Run(ctx, &promotion.Site{Kube: p.kube, Recorder: p.keeper.Journal.Recorder, Nodes: p.nodes, Leaving: p.leaving, Now: p.now})
	p.recheckIn(again)
	return errors.Join(append(errs, err)...)
}

// storage returns nil for a cluster that has no LINSTOR.
func (p *pass) storage(ctx context.Context) (*linstor.Client, error) {
	access := p.automation().Linstor
	address, transport, err := p.linstor(ctx, access)
	if err != nil || access.Disabled {
		return nil, err
	}
	return linstor.New(address, transport)
}
