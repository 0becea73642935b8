package controllers

import (
	"context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/connect"
	"github.com/decant-project/decant/internal/policy"
)

// parallelProbes is high because a probe of a silent cluster holds its worker until it times out, and costs nothing else.
const parallelProbes = 256

// probeReconciler probes the LINSTOR of each Cluster. It has a queue of its own, and leaves the writing to
// the PolicyReconciler, so that no policy waits for a workload cluster.
type probeReconciler struct {
	client      client.Reader
	clusters    policy.Clusters
	watchFilter string
	prober      *connect.Prober
	// outdated takes the policies whose status lacks a finding.
	outdated chan event.GenericEvent
}

func (r *probeReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster, err := r.clusters.Get(ctx, req.NamespacedName)
	if err != nil {
		return ctrl.Result{}, err
	}
	if cluster == nil {
		r.prober.Forget(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	policies, err := policy.List(ctx, r.client, req.Namespace)
	if err != nil {
		return ctrl.Result{}, err
	}
	governing := policies.Governing(cluster)
	if governing == nil || !watched(cluster, r.watchFilter) || clusterapi.ClusterPaused(cluster) || !cluster.DeletionTimestamp.IsZero() {
		r.prober.Forget(req.NamespacedName)
		return ctrl.Result{}, nil
	}

	changed, again := r.prober.Probe(ctx, req.NamespacedName, governing.Spec.Linstor)
	if changed {
		select {
		case r.outdated <- event.GenericEvent{Object: governing}:
		case <-ctx.Done():
		}
	}
	return ctrl.Result{RequeueAfter: again}, nil
}

// setupWithManager returns the source of the policies to reconcile.
func (r *probeReconciler) setupWithManager(mgr ctrl.Manager, withClusterAPI bool, sources []source.Source) (source.Source, error) {
	b := ctrl.NewControllerManagedBy(mgr).
		Named("probe").
		Watches(&v1alpha1.EvacuationPolicy{}, clustersInNamespace(r.clusters), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: parallelProbes})
	if withClusterAPI {
		b = b.For(&clusterv1.Cluster{}, builder.WithPredicates(clusterChanged()))
	}
	for _, s := range sources {
		b = b.WatchesRawSource(s)
	}
	// A finding may belong to another policy of the namespace by the time it is made.
	return source.Channel(r.outdated, inNamespace(r.client, &v1alpha1.EvacuationPolicyList{})), b.Complete(r)
}
