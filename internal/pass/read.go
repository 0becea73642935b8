package pass

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/policy"
)

// read loads what the management cluster says, past the cache: a stale slot or policy could break a limit.
func (p *pass) read(ctx context.Context) (active bool, err error) {
	p.cluster = &clusterv1.Cluster{}
	switch err := p.APIReader.Get(ctx, p.key, p.cluster); {
	case apierrors.IsNotFound(err):
		p.cluster = nil
	case err != nil:
		return false, fmt.Errorf("reading the Cluster: %w", err)
	case clusterapi.ClusterPaused(p.cluster):
		return false, nil
	}
	if p.policies, err = policy.List(ctx, p.APIReader, p.key.Namespace); err != nil {
		return false, err
	}
	if p.machines, err = p.capi.List(ctx, p.key); err != nil {
		return false, err
	}
	var records v1alpha1.NodeEvacuationList
	err = p.APIReader.List(ctx, &records, client.InNamespace(p.key.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: p.key.Name})
	if err != nil {
		return false, fmt.Errorf("listing NodeEvacuations: %w", err)
	}
	for i := range records.Items {
		p.records = append(p.records, &records.Items[i])
	}

	if p.cluster != nil {
		p.governing = p.policies.Governing(p.cluster)
	}
	for _, m := range p.machines {
		if r := p.removalFor(m); r != nil {
			p.removals = append(p.removals, r)
		}
	}
	return true, nil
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
		if record := p.recordOf(m); record == nil || record.Status.FinishedAt == nil {
			return &removal{machine: m, policy: p.governing}
		}
	}
	return nil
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

// request returns what to plan, and the policy that says how to reach LINSTOR; nil if there is nothing to plan.
func (p *pass) request() (evacuation.Request, *v1alpha1.EvacuationPolicy) {
	request := evacuation.Request{Cluster: p.key, Machines: p.machines}
	var candidates []*v1alpha1.EvacuationPolicy
	for _, r := range p.removals {
		if r.verdict == nil {
			request.Removals = append(request.Removals, evacuation.Removal{Machine: r.machine, Policy: *r.spec()})
			candidates = append(candidates, r.policy)
		}
	}
	for _, record := range p.records {
		candidates = append(candidates, p.policies.Named(record.Status.Policy))
	}
	candidates = append(candidates, p.governing)

	i := slices.IndexFunc(candidates, func(c *v1alpha1.EvacuationPolicy) bool { return c != nil })
	if i < 0 || p.cluster == nil || !p.cluster.DeletionTimestamp.IsZero() {
		return request, nil
	}
	under := candidates[i]
	p.recheckIn(restInterval)
	if len(request.Removals) == 0 && (!p.writesUnder(under) || under.Spec.Linstor.Disabled || !p.reachable()) {
		p.settled = !under.Spec.Paused
		return request, nil
	}
	request.Policy = under.Spec
	return request, under
}

// writesUnder reports whether work that belongs to no one node may be done.
func (p *pass) writesUnder(under *v1alpha1.EvacuationPolicy) bool {
	unfinished := slices.ContainsFunc(p.removals, func(r *removal) bool { return r.machine.Held() }) ||
		slices.ContainsFunc(p.records, func(record *v1alpha1.NodeEvacuation) bool { return record.Status.Policy != "" })
	return !under.Spec.Paused && (!under.Spec.ObserveOnly || unfinished)
}

// atRest reports whether no removal is known to be under way, or to have left something to do.
func (p *pass) atRest() bool {
	return len(p.removals) == 0 && !slices.ContainsFunc(p.records, func(record *v1alpha1.NodeEvacuation) bool { return record.Status.Policy != "" })
}

// reachable reports whether the workload cluster has ever had an API server.
func (p *pass) reachable() bool {
	initialized := p.cluster.Status.Initialization.ControlPlaneInitialized
	return initialized != nil && *initialized || slices.ContainsFunc(p.machines, func(m clusterapi.Machine) bool { return m.NodeName() != "" })
}

func (p *pass) workload(ctx context.Context) (client.Client, error) {
	workload, err := p.Workload(ctx, p.key)
	if err != nil {
		return nil, fmt.Errorf("reaching the workload cluster: %w", err)
	}
	return workload, nil
}

func (p *pass) linstor(ctx context.Context, access v1alpha1.LinstorAccess) (string, http.RoundTripper, error) {
	if p.Linstor == nil || access.Disabled {
		return access.URL, p.LinstorTransport, nil
	}
	address, transport, err := p.Linstor.Connect(ctx, p.key, access)
	if err != nil {
		p.measured.findings.LinstorUp = new(false)
		return "", nil, fmt.Errorf("LINSTOR is unreachable: %w", err)
	}
	return address, transport, nil
}
