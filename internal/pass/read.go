package pass

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/policy"
)

// read loads what the management cluster says, past the cache: a stale slot or policy could break a limit.
func (p *pass) read(ctx context.Context) (active bool, err error) {
	p.cluster, err = policy.Clusters{Reader: p.APIReader, LocalNamespace: p.LocalNamespace}.Get(ctx, p.key)
	if err != nil || p.cluster != nil && clusterapi.ClusterPaused(p.cluster) {
		return false, err
	}
	if p.policies, err = policy.List(ctx, p.APIReader, p.key.Namespace); err != nil {
		return false, err
	}
	if p.key.Name != v1alpha1.LocalCluster {
		if p.machines, err = p.capi.List(ctx, p.key); err != nil && !meta.IsNoMatchError(err) {
			return false, err
		}
	}
	if p.requests, err = maintenance.Requests(ctx, p.APIReader, p.key); err != nil {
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

// policyInForce prefers a policy under which something has begun. It says, among other things, how to reach LINSTOR.
func (p *pass) policyInForce() *v1alpha1.EvacuationPolicy {
	var candidates []*v1alpha1.EvacuationPolicy
	for _, r := range p.openRemovals() {
		candidates = append(candidates, r.policy)
	}
	for _, record := range p.records {
		candidates = append(candidates, p.policies.Named(record.Status.Policy))
	}
	if under := cmp.Or(append(candidates, p.governing)...); under != nil && p.alive() {
		p.recheckIn(restInterval)
		return under
	}
	return nil
}

func (p *pass) alive() bool { return p.cluster != nil && p.cluster.DeletionTimestamp.IsZero() }

// hasWork reports whether the workload cluster is worth a look. With no policy, what an earlier one has left is still undone.
func (p *pass) hasWork() bool {
	if p.under == nil {
		maintained := slices.ContainsFunc(p.records, func(record *v1alpha1.NodeEvacuation) bool { return record.Spec.Intent == v1alpha1.IntentMaintain })
		requested := slices.ContainsFunc(p.requests, func(request *v1alpha1.NodeMaintenance) bool { return len(request.Finalizers) > 0 })
		return p.alive() && (maintained || requested || len(p.formerMarkers()) > 0)
	}
	return len(p.openRemovals())+len(p.requests)+len(p.formerMarkers()) > 0 || p.reachable()
}

// needsPlan is false if there is no node to plan for, and nothing that could be done for a volume.
func (p *pass) needsPlan() bool {
	return p.under != nil && (len(p.openRemovals())+len(p.plannedVisits()) > 0 || p.writes() && !p.under.Spec.Linstor.Disabled)
}

// writes reports whether work that belongs to no one node may be done.
func (p *pass) writes() bool {
	unfinished := slices.ContainsFunc(p.removals, func(r *removal) bool { return r.machine.Held() }) || p.unfinishedRecords() ||
		slices.ContainsFunc(p.visits, func(v *visit) bool { return v.Slot != nil })
	return p.under != nil && !p.under.Spec.Paused && (!p.under.Spec.ObserveOnly || unfinished)
}

// atRest reports whether nothing is known to be under way, or to have left something to do.
func (p *pass) atRest() bool {
	return len(p.removals)+len(p.requests)+len(p.formerMarkers()) == 0 && !p.unfinishedRecords() && (p.site != nil || !p.followsNodes())
}

func (p *pass) unfinishedRecords() bool {
	return slices.ContainsFunc(p.records, func(record *v1alpha1.NodeEvacuation) bool { return record.Status.Policy != "" })
}

// reachable reports whether the workload cluster has ever had an API server.
func (p *pass) reachable() bool {
	initialized := p.cluster.Status.Initialization.ControlPlaneInitialized
	return initialized != nil && *initialized || slices.ContainsFunc(p.machines, func(m clusterapi.Machine) bool { return m.NodeName() != "" })
}
