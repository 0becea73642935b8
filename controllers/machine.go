package controllers

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/events"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/policy"
)

// MachineReconciler keeps the hooks on the live Machines that a policy protects, and off all others.
// It needs only the management cluster, so the skip annotation works when all else is down.
type MachineReconciler struct {
	Client client.Client
	// APIReader must not be cached.
	APIReader client.Reader
	Clock     clock.PassiveClock
	// WatchFilter, if set, limits the work to Clusters with that watch-filter label.
	WatchFilter string
}

// hookChange is what has to happen to a Machine's hooks.
type hookChange struct {
	machine clusterapi.Machine
	// under is the policy to hook it under; empty to unhook it.
	under string
	// ungoverned is set if the hooks are right, and only that mark is to change.
	ungoverned *bool
}

// Reconcile sets or removes one Machine's hooks.
func (r *MachineReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	change, err := r.decide(ctx, r.Client, req.NamespacedName)
	if change != nil {
		// A cache that lags must not unhook a Machine, nor hook it under a policy that has gone.
		change, err = r.decide(ctx, r.APIReader, req.NamespacedName)
	}
	if change == nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	machines := clusterapi.Client{Client: r.Client, APIReader: r.APIReader}
	machine, wasHeld := change.machine, change.machine.Held()
	switch {
	case change.ungoverned != nil:
		err = machines.MarkUngoverned(ctx, machine, *change.ungoverned)
	case change.under != "":
		err = machines.Hook(ctx, machine, change.under)
	default:
		if err = machines.Release(ctx, machine); err == nil && wasHeld && machine.Skipped() {
			events.NewRecorder(ctx, r.Client, r.Clock).Eventf(machine.Machine, nil, corev1.EventTypeWarning, "EvacuationSkipped", "Release",
				"Removed the hooks without proof that the node's volumes are safe, as the annotation %s asks", v1alpha1.SkipAnnotation)
		}
	}
	if errors.Is(err, clusterapi.ErrMachineChanged) {
		return ctrl.Result{RequeueAfter: firstRetry}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

func (r *MachineReconciler) decide(ctx context.Context, reader client.Reader, key client.ObjectKey) (*hookChange, error) {
	machine := clusterapi.Machine{Machine: &clusterv1.Machine{}}
	if err := reader.Get(ctx, key, machine.Machine); err != nil {
		return nil, fmt.Errorf("reading the Machine: %w", err)
	}
	cluster := &clusterv1.Cluster{}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: machine.Spec.ClusterName}, cluster); err != nil {
		return nil, fmt.Errorf("reading the Cluster: %w", err)
	}
	policies, err := policy.List(ctx, reader, key.Namespace)
	if err != nil {
		return nil, err
	}
	if change := hookChangeFor(machine, cluster, policies); change != nil && watched(cluster, r.WatchFilter) {
		return change, nil
	}
	return markChangeFor(machine, cluster, policies), nil
}

// markChangeFor goes by no watch filter, since a Cluster that no manager watches must still be able to lose its Machines.
func markChangeFor(machine clusterapi.Machine, cluster *clusterv1.Cluster, policies policy.Set) *hookChange {
	ungoverned := policies.RefusesUnhooked() && policies.Protecting(cluster, machine.Machine) == nil && !machine.Held()
	if ungoverned == machine.Ungoverned() || machine.Deleting() || clusterapi.ClusterPaused(cluster) || machine.Paused() {
		return nil
	}
	return &hookChange{machine: machine, ungoverned: &ungoverned}
}

func hookChangeFor(machine clusterapi.Machine, cluster *clusterv1.Cluster, policies policy.Set) *hookChange {
	hookedUnder, ours := machine.Annotations[ledger.PolicyAnnotation]
	last, protecting := policies.Named(hookedUnder), policies.Protecting(cluster, machine.Machine)
	switch {
	case clusterapi.ClusterPaused(cluster) || machine.Paused():
		return nil
	case machine.Skipped() && (machine.Held() || ours):
		return &hookChange{machine: machine}
	case machine.Skipped() || machine.Deleting():
		return nil
	case policy.Mistyped(last):
		return nil // a mistyped selector is no request to drop the protection
	case protecting == nil:
		if ours { // other hooks of our name come from a template, which would put them back
			return &hookChange{machine: machine}
		}
		return nil
	case !controllerutil.ContainsFinalizer(protecting, policy.Finalizer):
		return nil // the policy could still vanish from under a removal
	case founds(machine, cluster):
		return nil // if it fails to, there is no cluster that could vouch for its release
	case machine.HoldsDrain() && machine.HoldsTermination() && hookedUnder == protecting.Name:
		return nil
	}
	return &hookChange{machine: machine, under: protecting.Name}
}

// founds reports whether a Machine is to start a control plane that has yet to come up.
func founds(machine clusterapi.Machine, cluster *clusterv1.Cluster) bool {
	return metav1.HasLabel(machine.ObjectMeta, clusterv1.MachineControlPlaneLabel) && machine.NodeName() == "" &&
		!ptr.Deref(cluster.Status.Initialization.ControlPlaneInitialized, false)
}

// SetupWithManager starts the watches.
func (r *MachineReconciler) SetupWithManager(mgr ctrl.Manager) error {
	ofCluster := func(ctx context.Context, cluster client.Object) []ctrl.Request {
		return requestsFor(ctx, r.Client, &clusterv1.MachineList{},
			client.InNamespace(cluster.GetNamespace()), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.GetName()})
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("hooks").
		For(&clusterv1.Machine{}, builder.WithPredicates(machineChanged())).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(ofCluster), builder.WithPredicates(clusterChanged())).
		Watches(&v1alpha1.EvacuationPolicy{}, inNamespace(r.Client, &clusterv1.MachineList{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(r)
}
