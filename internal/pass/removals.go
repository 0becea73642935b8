package pass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/virt"
)

// removal is one deleted Machine.
type removal struct {
	turn
	machine clusterapi.Machine
	policy  *v1alpha1.EvacuationPolicy // nil if it is gone
	done    bool
}

// removalFor returns nil for a Machine that is none of this pass's business.
func (p *pass) removalFor(m clusterapi.Machine) *removal {
	switch {
	case !m.Deleting() || m.Skipped():
		return nil
	case m.Held():
		// A held Machine finishes under the policy that hooked it, even one that no longer selects it.
		if last := p.policies.Named(m.Annotations[ledger.PolicyAnnotation]); last != nil {
			return &removal{machine: m, policy: last}
		}
		return &removal{machine: m, policy: p.governing}
	case p.governing != nil && p.governing.Spec.ObserveOnly && policy.SelectsMachine(p.governing, m.Machine) && m.NodeName() != "":
		if record := p.recordOf(m.NodeName(), m.UID); record == nil || record.Status.FinishedAt == nil {
			return &removal{machine: m, policy: p.governing}
		}
	}
	return nil
}

// openRemovals are those that have taken no exit.
func (p *pass) openRemovals() []*removal {
	return slices.DeleteFunc(slices.Clone(p.removals), func(r *removal) bool { return r.verdict != nil })
}

// inOrder returns the planned removals in the order in which they are served, each with its present report.
func (p *pass) inOrder(plan *evacuation.Plan) []*removal {
	var ordered []*removal
	for _, report := range plan.Reports() {
		r := p.removals[slices.IndexFunc(p.removals, func(r *removal) bool { return r.machine.UID == report.Machine.UID })]
		r.report, ordered = report, append(ordered, r)
	}
	return ordered
}

func (r *removal) spec() *v1alpha1.EvacuationPolicySpec {
	if r.policy == nil {
		return &v1alpha1.EvacuationPolicySpec{}
	}
	return &r.policy.Spec
}

// standstill says why nothing may be done for a removal; empty if it may go on.
func (r *removal) standstill() string {
	switch {
	case r.policy == nil:
		return "it has no policy"
	case !r.machine.Held():
		return fmt.Sprintf("EvacuationPolicy %s only observes", r.policy.Name)
	case r.machine.Paused():
		return "the Machine is paused"
	case r.policy.Spec.Paused:
		return fmt.Sprintf("EvacuationPolicy %s is paused", r.policy.Name)
	}
	return ""
}

// nodeOf returns nil if a Machine's Node is gone, or is another Machine's by now.
func (p *pass) nodeOf(m clusterapi.Machine) *corev1.Node {
	if node := nodes.Named(p.nodes, m.NodeName()); node != nil && nodes.Runs(m, node) {
		return node
	}
	return nil
}

func (p *pass) planVMs(r *removal, staying []*corev1.Node) {
	if node := p.nodeOf(r.machine); node != nil {
		r.vms = p.fleet.Plan(virt.Demand{ID: r.machine.UID, Node: node, Settings: r.spec().VirtualMachines, Staying: staying, Outages: r.report.Outages})
	}
}

func (r *removal) blockers() []v1alpha1.Blocker {
	if r.vms == nil {
		return r.report.Blockers
	}
	return slices.Concat(r.report.Blockers, r.vms.Blockers)
}

func (p *pass) serveRemovals(ctx context.Context, evacuator *evacuation.Evacuator, plan *evacuation.Plan) error {
	var errs []error
	for _, r := range p.inOrder(plan) {
		switch {
		case r.standstill() != "":
		case r.grant.Admitted:
			r.done, r.err = evacuator.EvacuateSatellite(ctx, plan, r.machine)
		case r.report.Drained:
			r.err = evacuator.PrepareSatellite(ctx, plan, r.machine)
		}
	}
	for _, r := range p.inOrder(plan) {
		if r.vms != nil && r.vms.Lingering {
			r.done = false // Cluster API's drain may time out, or be skipped
			p.recheckIn(recheckInterval)
		}
		if r.vms != nil && r.vms.Pending {
			p.recheckIn(recheckInterval)
			if r.grant.Admitted && r.standstill() == "" && r.err == nil && r.report.Drainable {
				r.err = p.vacate(ctx, r)
			}
		}
		r.err = p.unlessOutdated(r.err)
		errs = append(errs, r.err)
	}
	return errors.Join(errs...)
}

// vacate gets the VMs off a node before Cluster API's drain, whose evictions could shut them down.
func (p *pass) vacate(ctx context.Context, r *removal) error {
	node := p.nodeOf(r.machine)
	if !node.Spec.Unschedulable {
		// The planner may just have cordoned it, so this write has no precondition. It is never undone.
		cordoned := node.DeepCopy()
		cordoned.Spec.Unschedulable = true
		if err := p.kube.Patch(ctx, cordoned, client.MergeFrom(node)); err != nil {
			return fmt.Errorf("cordoning node %s: %w", node.Name, err)
		}
	}
	return r.vms.Carry(ctx, p.kube)
}

func (p *pass) judgeRemovals(plan *evacuation.Plan, settleErr error) {
	for _, r := range p.inOrder(plan) {
		r.verdict = r.judge(errors.Join(r.err, settleErr))
	}
}

// holdRemovals says why nothing is done. A node cannot be seen dead meanwhile, so its grace period starts again.
func (p *pass) holdRemovals(ctx context.Context, cause error) error {
	var errs []error
	for _, r := range p.openRemovals() {
		r.verdict = failed(cause)
		if progress, err := ledger.ReadProgress(r.machine.Annotations); err == nil && !progress.Dead.IsZero() && !r.machine.Paused() {
			progress.Dead = time.Time{}
			errs = append(errs, p.capi.Annotate(ctx, r.machine, progress.Annotations()))
		}
	}
	return errors.Join(errs...)
}
