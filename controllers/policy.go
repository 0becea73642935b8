package controllers

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/connect"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/metrics"
	"github.com/decant-project/decant/internal/policy"
)

// PolicyReconciler reports which clusters each EvacuationPolicy governs and whether their LINSTOR is reachable,
// and keeps a deleted policy until it is out of use.
type PolicyReconciler struct {
	Client client.Client
	// APIReader must not be cached.
	APIReader client.Reader
	Clock     clock.PassiveClock
	// Linstor is for the probes, which SetupWithManager starts. Nil means that there are none.
	Linstor LinstorConnector
	// WatchFilter, if set, limits the probes to Clusters with that watch-filter label.
	WatchFilter string
	// LocalNamespace is the manager's own, in which a local policy is honoured. Empty means that none is.
	LocalNamespace string

	prober *connect.Prober
}

// Reconcile updates one policy's finalizer and status.
func (r *PolicyReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	policies, err := policy.List(ctx, r.Client, req.Namespace)
	if err != nil {
		return ctrl.Result{}, err
	}
	this := policies.Named(req.Name)
	if this == nil {
		metrics.ForgetPolicy(req.NamespacedName)
		return ctrl.Result{}, nil
	}

	clusters, err := r.clusters().List(ctx, req.Namespace)
	if err != nil {
		return ctrl.Result{}, err
	}

	// A policy that only observes hooks nothing new. With no finalizer, it can be deleted after decant is uninstalled.
	deleted := !this.DeletionTimestamp.IsZero()
	hooks := !deleted && !this.Spec.ObserveOnly
	var machines, leftovers []string
	if !hooks {
		if machines, leftovers, err = r.usersOf(ctx, this, clusters); err != nil {
			return ctrl.Result{}, err
		}
	}
	// Leftovers keep the finalizer, but must not bring it back once kubectl decant unhook has taken it off.
	keep := hooks || len(machines) > 0 || len(leftovers) > 0 && controllerutil.ContainsFinalizer(this, policy.Finalizer)
	if err := r.setFinalizer(ctx, this, keep); err != nil || deleted && !keep {
		return ctrl.Result{}, ignoreStale(err)
	}

	now := metav1.NewTime(r.Clock.Now())
	var all clusterv1.MachineList
	if err := r.Client.List(ctx, &all, client.InNamespace(req.Namespace)); err != nil && !meta.IsNoMatchError(err) {
		return ctrl.Result{}, fmt.Errorf("listing Machines: %w", err)
	}
	status := policyStatus(this, reachOf(this, policies, clusters, all.Items), slices.Concat(machines, leftovers), now)
	r.reportReachability(this, &status, now)
	reportPromotion(this, &status, clusters, now)
	reportProtection(this, &status, policies, clusters, now)
	return ctrl.Result{}, ignoreStale(r.publish(ctx, this, status))
}

func (r *PolicyReconciler) clusters() policy.Clusters {
	return policy.Clusters{Reader: r.Client, LocalNamespace: r.LocalNamespace}
}

// ignoreStale is for a write that was based on an old copy of the policy. The watch brings the new one.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// usersOf names what still depends on a policy: the Machines that are hooked under it, and what its work has left over.
// Machines are read first, since a record takes over from its Machine.
func (r *PolicyReconciler) usersOf(
	ctx context.Context, this *v1alpha1.EvacuationPolicy, clusters []clusterv1.Cluster,
) (hooked, leftovers []string, err error) {
	var machines clusterv1.MachineList
	if err := r.APIReader.List(ctx, &machines, client.InNamespace(this.Namespace)); err != nil && !meta.IsNoMatchError(err) {
		return nil, nil, fmt.Errorf("listing Machines: %w", err)
	}
	var records v1alpha1.NodeEvacuationList
	if err := r.APIReader.List(ctx, &records, client.InNamespace(this.Namespace)); err != nil {
		return nil, nil, fmt.Errorf("listing NodeEvacuations: %w", err)
	}
	for i := range machines.Items {
		if machines.Items[i].Annotations[ledger.PolicyAnnotation] == this.Name {
			hooked = append(hooked, "Machine "+machines.Items[i].Name)
		}
	}
	for i := range records.Items {
		if records.Items[i].Status.Policy == this.Name {
			leftovers = append(leftovers, "NodeEvacuation "+records.Items[i].Name)
		}
	}
	for i := range clusters {
		if metav1.HasAnnotation(this.ObjectMeta, ledger.MarksAnnotation(clusters[i].Name)) {
			leftovers = append(leftovers, "the Nodes of Cluster "+clusters[i].Name)
		}
	}
	return hooked, leftovers, nil
}

func (r *PolicyReconciler) setFinalizer(ctx context.Context, this *v1alpha1.EvacuationPolicy, keep bool) error {
	before := this.DeepCopy()
	added := keep && this.DeletionTimestamp.IsZero() && controllerutil.AddFinalizer(this, policy.Finalizer)
	removed := !keep && controllerutil.RemoveFinalizer(this, policy.Finalizer)
	if !added && !removed {
		return nil
	}
	if err := r.Client.Patch(ctx, this, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing the finalizer: %w", err)
	}
	return nil
}

// SetupWithManager starts the watches and the probes. Each further source must yield the keys of Clusters to probe.
func (r *PolicyReconciler) SetupWithManager(mgr ctrl.Manager, sources ...source.Source) error {
	all := inNamespace(r.Client, &v1alpha1.EvacuationPolicyList{})
	b := ctrl.NewControllerManagedBy(mgr).
		Named("policy").
		For(&v1alpha1.EvacuationPolicy{}).
		Watches(&v1alpha1.EvacuationPolicy{}, all).
		Watches(&v1alpha1.NodeEvacuation{}, all)
	withClusterAPI, err := clusterapi.Installed(mgr.GetRESTMapper())
	if err != nil {
		return err
	}
	if withClusterAPI {
		b = b.Watches(&clusterv1.Cluster{}, all, builder.WithPredicates(clusterChanged())).
			Watches(&clusterv1.Machine{}, all, builder.WithPredicates(predicate.Or[client.Object](predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})))
	}
	if r.Linstor != nil {
		findings, err := r.newProbes().setupWithManager(mgr, withClusterAPI, sources)
		if err != nil {
			return err
		}
		b = b.WatchesRawSource(findings)
	}
	return b.Complete(r)
}

func (r *PolicyReconciler) newProbes() *probeReconciler {
	r.prober = &connect.Prober{Connector: r.Linstor, Clock: r.Clock}
	return &probeReconciler{
		client: r.Client, clusters: r.clusters(), watchFilter: r.WatchFilter, prober: r.prober, outdated: make(chan event.GenericEvent, parallelProbes),
	}
}
