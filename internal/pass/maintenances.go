package pass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/nodes"
)

// visit is one node's maintenance.
type visit struct {
	*maintenance.Case
	turn
	// phase goes with the verdict.
	phase string
}

func (p *pass) plannedVisits() []*visit {
	return slices.DeleteFunc(slices.Clone(p.visits), func(v *visit) bool { return !v.Planned() || v.Slot == nil && p.governing == nil })
}

// standstillOf says why nothing may be done for a maintenance, apart from withdrawing it; empty if it may go on.
func (p *pass) standstillOf(v *visit) string {
	switch {
	case p.under == nil || v.Slot == nil && p.governing == nil:
		return "no EvacuationPolicy governs the cluster"
	case p.under.Spec.Paused:
		return fmt.Sprintf("EvacuationPolicy %s is paused", p.under.Name)
	case p.triggersInvalid && !v.Withdrawn() && v.Triggered():
		return p.triggerWait
	case v.Slot != nil || v.Over():
		return ""
	case p.governing.Spec.Paused:
		return fmt.Sprintf("EvacuationPolicy %s is paused", p.governing.Name)
	case p.governing.Spec.ObserveOnly:
		return fmt.Sprintf("EvacuationPolicy %s only observes", p.governing.Name)
	case v.Request.Spec.DryRun:
		return "this is a dry run"
	case v.Triggered():
		return p.triggerWait
	}
	return ""
}

// tendMaintenances does what needs no plan, so that a request can be withdrawn while LINSTOR is down.
func (p *pass) tendMaintenances(ctx context.Context) error {
	var errs []error
	for _, v := range p.visits {
		if !v.Outdated {
			err := p.tend(ctx, v)
			v.Outdated, v.err, errs = v.Outdated || err != nil, p.unlessOutdated(err), append(errs, err)
		}
	}
	return errors.Join(append(errs, p.exemptMachines(ctx))...)
}

func (p *pass) tend(ctx context.Context, v *visit) error {
	switch {
	case v.Withdrawn():
		if err := p.keeper.Return(ctx, v.Case); err != nil || !v.Removing {
			return err
		}
		return p.keeper.Free(ctx, v.Case)
	case v.Obsolete():
		return p.keeper.Delete(ctx, v.Case, "its node is gone")
	case p.under == nil:
		return nil
	}
	if err := p.keeper.Retain(ctx, v.Case); err != nil || p.standstillOf(v) != "" {
		return err
	}
	if err := p.keeper.Keep(ctx, v.Case, p.fleet.Vacant(v.NodeName())); err != nil {
		return err
	}
	expiry := v.Expires(p.under.Spec.MaintenanceExpiry)
	if !expiry.IsZero() && !p.now.Before(expiry) {
		return p.keeper.Delete(ctx, v.Case, "it has expired")
	}
	p.recheckAt(expiry)
	return nil
}

// exemptMachines keeps MachineHealthChecks from replacing a node for being down in maintenance. A node that
// a trigger has taken out is unhealthy indeed, and gets no exemption.
func (p *pass) exemptMachines(ctx context.Context) error {
	out := map[*corev1.Node]bool{}
	for _, v := range p.visits {
		out[v.Node] = out[v.Node] || v.Slot != nil && !v.Triggered()
	}
	var errs []error
	for _, m := range p.machines {
		node := p.nodeOf(m)
		if m.Paused() || m.Deleting() || slices.Contains(p.foreign, m.NodeName()) {
			continue
		}
		if !out[node] {
			p.inService = append(p.inService, m)
		} else if err := p.capi.ExemptFromRemediation(ctx, m, true); err != nil {
			errs = append(errs, err)
			p.standStill(node)
		}
	}
	return errors.Join(errs...)
}

// liftExemptions comes last in a pass, since a MachineHealthCheck may delete a Machine at once.
func (p *pass) liftExemptions(ctx context.Context) error {
	if p.site == nil {
		return nil
	}
	var errs []error
	for _, m := range p.inService {
		errs = append(errs, p.capi.ExemptFromRemediation(ctx, m, false))
	}
	return errors.Join(errs...)
}

func (p *pass) standStill(node *corev1.Node) {
	for _, v := range p.visits {
		v.Outdated = v.Outdated || v.Node == node
	}
}

func (p *pass) serveMaintenances(ctx context.Context, evacuator *evacuation.Evacuator, plan *evacuation.Plan) error {
	var errs []error
	for _, v := range p.plannedVisits() {
		if !v.Outdated && p.standstillOf(v) == "" {
			v.err = p.unlessOutdated(p.serve(ctx, v, evacuator, plan))
			errs = append(errs, v.err)
			p.recheckIn(v.Recheck())
		}
	}
	return errors.Join(errs...)
}

func (p *pass) serve(ctx context.Context, v *visit, evacuator *evacuation.Evacuator, plan *evacuation.Plan) error {
	switch {
	case v.Slot == nil && v.grant.Admitted:
		p.standStill(v.Node) // whoever had the node must not write its own slot back
		v.Outdated = false
		return p.keeper.Admit(ctx, v.Case)
	case v.Underway():
		proved, err := evacuator.MaintainSatellite(ctx, plan, v.ID())
		if v.Storage = plan.MaintenanceReport(v.ID()); err != nil {
			return err
		}
		return p.keeper.Advance(ctx, v.Case, proved, v.grant.Wait == "")
	}
	err := p.keeper.Free(ctx, v.Case)
	if v.Over() {
		p.recheckIn(time.Millisecond) // its slot is free
	}
	return err
}

// holdMaintenances starts the grace period of a dead node again, as for a removal.
func (p *pass) holdMaintenances(ctx context.Context, cause error) error {
	if p.site == nil {
		return nil
	}
	p.judgeMaintenances(cause)
	var errs []error
	for _, v := range p.plannedVisits() {
		if progress, err := ledger.ReadProgress(v.Node.Annotations); err == nil && v.Out() && !progress.Dead.IsZero() {
			progress.Dead = time.Time{}
			errs = append(errs, nodes.Edit(ctx, p.kube, v.Node, func(node *corev1.Node) { nodes.Annotate(node, progress.Annotations()) }))
		}
	}
	return errors.Join(errs...)
}
