package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/metrics"
	"github.com/decant-project/decant/internal/observe"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/simulate"
)

const (
	preflightInterval = 3 * time.Hour
	// quietPerRequest keeps a cluster of any size under one LINSTOR request a minute at rest, of which passes and probes make 0.9.
	quietPerRequest = 12 * time.Minute
	// preflightRetry follows a preflight that was put off, and is also how long a new manager or a changed policy gets to set the hooks.
	preflightRetry = 5 * time.Minute
)

// PreflightReconciler finds, every few hours, the nodes that would be blocked if their Machines were deleted, and publishes
// that as a metric. It only reads. It has a queue of its own, so no pass waits for it.
type PreflightReconciler struct {
	Client client.Reader
	// APIReader must not be cached.
	APIReader client.Reader
	Clock     clock.PassiveClock
	// Connect returns an uncached client for a workload cluster.
	Connect func(ctx context.Context, cluster client.ObjectKey) (client.Client, error)
	Linstor LinstorConnector
	// WatchFilter, if set, limits the work to Clusters with that watch-filter label.
	WatchFilter string

	// schedules has a preflightSchedule for each Cluster.
	schedules sync.Map
}

// preflightSchedule holds for one generation of one policy, since an edit may be the remedy.
type preflightSchedule struct {
	policy     types.UID
	generation int64
	due        time.Time
}

// Reconcile makes a Cluster's preflight if that is due.
func (r *PreflightReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	key, now := req.NamespacedName, r.Clock.Now()
	cluster, under, err := r.governed(ctx, key)
	if err != nil {
		return ctrl.Result{}, err
	}
	if under == nil {
		r.schedules.Delete(key)
		metrics.ForgetPreflight(key)
		return ctrl.Result{}, nil
	}
	stored, _ := r.schedules.Load(key)
	schedule, _ := stored.(preflightSchedule)
	if schedule.due.IsZero() || schedule.policy != under.UID || schedule.generation != under.Generation {
		schedule = preflightSchedule{policy: under.UID, generation: under.Generation, due: now.Add(preflightRetry)}
	} else if !now.Before(schedule.due) {
		schedule.due = now.Add(r.publish(ctx, cluster))
	}
	r.schedules.Store(key, schedule)
	return ctrl.Result{RequeueAfter: schedule.due.Sub(now)}, nil
}

// governed returns no policy for a Cluster that this manager is not at work in.
func (r *PreflightReconciler) governed(ctx context.Context, key client.ObjectKey) (*clusterv1.Cluster, *v1alpha1.EvacuationPolicy, error) {
	cluster, err := policy.Clusters{Reader: r.Client}.Get(ctx, key)
	if err != nil || cluster == nil || !watched(cluster, r.WatchFilter) || clusterapi.ClusterPaused(cluster) || !cluster.DeletionTimestamp.IsZero() {
		return nil, nil, err
	}
	policies, err := policy.List(ctx, r.Client, key.Namespace)
	if under := policies.Governing(cluster); under != nil && !under.Spec.ObserveOnly && !policy.Paused(&under.Spec, key.Name) {
		return cluster, under, nil
	}
	return nil, nil, err
}

// publish returns how long to stay quiet. A look that fails has cost its requests too, so it is not simply retried.
func (r *PreflightReconciler) publish(ctx context.Context, cluster *clusterv1.Cluster) time.Duration {
	var requests atomic.Int64
	key, quiet := client.ObjectKeyFromObject(cluster), preflightRetry
	found, err := r.look(linstor.WithTrace(ctx, func(linstor.Exchange) { requests.Add(1) }), cluster)
	if err != nil {
		ctrl.LoggerFrom(ctx).Info("Could not find out which nodes can be removed", "cause", err.Error())
	}
	if found == nil {
		metrics.ForgetPreflight(key)
	} else {
		metrics.PublishPreflight(key, *found)
		quiet = preflightInterval
	}
	return max(quiet, time.Duration(requests.Load())*quietPerRequest)
}

// look returns nil while a node is on its way out: what it found then would pass by itself, and LINSTOR has work to do.
func (r *PreflightReconciler) look(ctx context.Context, cluster *clusterv1.Cluster) (*metrics.Preflight, error) {
	c := &observe.Cluster{Key: client.ObjectKeyFromObject(cluster), Now: r.Clock.Now(), Object: cluster, CAPI: &clusterapi.Client{APIReader: r.APIReader}}
	if err := c.ReadManagement(ctx); err != nil {
		return nil, err
	}
	if c.InForce = c.Governing; c.InForce == nil || len(c.Requests) > 0 || slices.ContainsFunc(c.Machines, clusterapi.Machine.Deleting) {
		return nil, nil
	}
	kube, err := r.Connect(ctx, c.Key)
	if err != nil {
		return nil, fmt.Errorf("reaching the workload cluster: %w", err)
	}
	if err := c.ReadWorkload(ctx, kube); err != nil {
		return nil, err
	}
	reader := observe.Reader{Kube: kube, Clock: r.Clock}
	if access := c.InForce.Spec.Linstor; !access.Disabled {
		if reader.LinstorURL, reader.LinstorTransport, err = r.Linstor.Connect(ctx, c.Key, access); err != nil {
			return nil, fmt.Errorf("reaching LINSTOR: %w", err)
		}
	}
	blocked, err := simulate.Unremovable(ctx, c, reader, func(m clusterapi.Machine) *v1alpha1.EvacuationPolicy {
		return cmp.Or(c.Policies.Protecting(cluster, m.Machine), c.InForce)
	})
	if err != nil {
		return nil, err
	}
	found := &metrics.Preflight{At: c.Now, Unremovable: map[v1alpha1.BlockerReason]int{}}
	for _, group := range simulate.ByReason(blocked) {
		found.Unremovable[group.First.Reason] = len(group.Nodes)
	}
	return found, nil
}

// SetupWithManager starts the watches. Without Cluster API no node is removed, so there is nothing to do.
func (r *PreflightReconciler) SetupWithManager(mgr ctrl.Manager) error {
	if installed, err := clusterapi.Installed(mgr.GetRESTMapper()); err != nil || !installed {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("preflight").
		For(&clusterv1.Cluster{}, builder.WithPredicates(clusterChanged())).
		Watches(&v1alpha1.EvacuationPolicy{}, clustersInNamespace(policy.Clusters{Reader: r.Client}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		// A look holds all of a cluster's volumes in memory, so a fleet's are made one at a time.
		WithOptions(controller.Options{MaxConcurrentReconciles: 1, ReconciliationTimeout: passTimeout}).
		Complete(r)
}
