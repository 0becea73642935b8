package controllers

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/text"
)

// NodeMaintenanceReconciler labels a request that names no cluster with the only one that it can mean.
// That is done once, so that a second cluster in the namespace changes nothing. The cluster's passes do the rest.
type NodeMaintenanceReconciler struct {
	Client client.Client
	// APIReader must not be cached.
	APIReader client.Reader
	Clock     clock.PassiveClock
	// LocalNamespace is the manager's own, in which a local policy is honoured. Empty means that none is.
	LocalNamespace string
}

// Reconcile labels one request, or says why it cannot.
func (r *NodeMaintenanceReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	request := &v1alpha1.NodeMaintenance{}
	if err := r.Client.Get(ctx, req.NamespacedName, request); err != nil || maintenance.ClusterOf(request) != "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !request.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, ignoreStale(maintenance.Release(ctx, r.Client, request))
	}
	policies, err := policy.List(ctx, r.APIReader, req.Namespace)
	if err != nil {
		return ctrl.Result{}, err
	}
	clusters, err := policy.Clusters{Reader: r.APIReader, LocalNamespace: r.LocalNamespace}.List(ctx, req.Namespace)
	if err != nil {
		return ctrl.Result{}, err
	}

	blocker := v1alpha1.Blocker{Reason: v1alpha1.BlockerPolicyMissing, Message: "no EvacuationPolicy governs a cluster in this namespace; create one"}
	switch candidates := policies.Governed(clusters); len(candidates) {
	case 0:
	case 1:
		labelled := request.DeepCopy()
		metav1.SetMetaDataLabel(&labelled.ObjectMeta, clusterv1.ClusterNameLabel, candidates[0])
		return ctrl.Result{}, ignoreStale(r.Client.Patch(ctx, labelled, client.MergeFromWithOptions(request, client.MergeFromWithOptimisticLock{})))
	default:
		blocker.Reason, blocker.Message = v1alpha1.BlockerInvalidRequest,
			fmt.Sprintf("this namespace has the clusters %s; make a new request with spec.clusterName", text.List(candidates))
	}
	return ctrl.Result{}, ignoreStale(r.block(ctx, request, blocker))
}

func (r *NodeMaintenanceReconciler) block(ctx context.Context, request *v1alpha1.NodeMaintenance, blocker v1alpha1.Blocker) error {
	blocker.Since = metav1.NewTime(r.Clock.Now())
	if !meta.SetStatusCondition(&request.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ReadyCondition, Status: metav1.ConditionFalse, Reason: v1alpha1.PendingPhase, Message: blocker.Message,
		ObservedGeneration: request.Generation, LastTransitionTime: blocker.Since,
	}) {
		return nil
	}
	request.Status.Blockers = []v1alpha1.Blocker{blocker}
	return r.Client.Status().Update(ctx, request)
}

// SetupWithManager starts the watches. A policy's status follows the clusters that it governs, so those need none.
func (r *NodeMaintenanceReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		Named("maintenance").
		For(&v1alpha1.NodeMaintenance{}, builder.WithPredicates(requestChanged())).
		Watches(&v1alpha1.EvacuationPolicy{}, inNamespace(r.Client, &v1alpha1.NodeMaintenanceList{})).
		Complete(r)
}
