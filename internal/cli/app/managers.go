package app

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/ledger"
)

// ProviderName is the value of clusterctl's provider label on all that decant installs.
const ProviderName = "addon-decant"

// leaseSlack allows for the difference between this computer's clock and the manager's.
const leaseSlack = 10 * time.Second

// Managers returns decant's Deployments.
func (s *Scope) Managers(ctx context.Context) ([]appsv1.Deployment, error) {
	var deployments appsv1.DeploymentList
	err := s.Management.List(ctx, &deployments, client.MatchingLabels{clusterv1.ProviderNameLabel: ProviderName})
	return deployments.Items, err
}

// Runs reports whether a Deployment has a pod that is available, or its Lease a holder.
func (s *Scope) Runs(ctx context.Context, manager *appsv1.Deployment, now time.Time) (bool, error) {
	if manager.Status.AvailableReplicas > 0 {
		return true, nil
	}
	return s.hasLeader(ctx, leaseOf(manager), now)
}

// ManagersAbsence says that a manager is not running; empty if all are, or if this user may not see them.
func (s *Scope) ManagersAbsence(ctx context.Context, now time.Time) string {
	deployments, err := s.Managers(ctx)
	if err == nil && len(deployments) == 0 {
		return fmt.Sprintf("the manager is not running: no Deployment has the label %s=%s", clusterv1.ProviderNameLabel, ProviderName)
	}
	for i := range deployments {
		if runs, err := s.Runs(ctx, &deployments[i], now); !runs && err == nil {
			return fmt.Sprintf("the manager is not running: Deployment %s has no available pod", KeyOf(&deployments[i]))
		}
	}
	return ""
}

// NoManagerRuns is true only if that is seen of every Deployment.
func (s *Scope) NoManagerRuns(ctx context.Context, now time.Time) bool {
	deployments, _ := s.Managers(ctx) // this user may not be allowed to see them
	return len(deployments) > 0 && !slices.ContainsFunc(deployments, func(deployment appsv1.Deployment) bool {
		runs, err := s.Runs(ctx, &deployment, now)
		return runs || err != nil
	})
}

// hasLeader also finds a manager that runs outside the cluster.
func (s *Scope) hasLeader(ctx context.Context, key client.ObjectKey, now time.Time) (bool, error) {
	var leases coordinationv1.LeaseList
	err := s.Management.List(ctx, &leases, client.InNamespace(key.Namespace))
	return slices.ContainsFunc(leases.Items, func(lease coordinationv1.Lease) bool {
		lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second + leaseSlack
		return lease.Name == key.Name && ptr.Deref(lease.Spec.HolderIdentity, "") != "" &&
			lease.Spec.RenewTime != nil && now.Sub(lease.Spec.RenewTime.Time) < lasts
	}), err
}

// leaseOf names the Lease that a Deployment's flags make it hold.
func leaseOf(deployment *appsv1.Deployment) client.ObjectKey {
	flags := pflag.NewFlagSet(deployment.Name, pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	namespace, watchFilter := flags.String("namespace", "", ""), flags.String("watch-filter", "", "")
	leaseNamespace := flags.String("leader-elect-namespace", "", "")
	for _, container := range deployment.Spec.Template.Spec.Containers {
		_ = flags.Parse(slices.Concat(container.Command, container.Args)) // a manager with such flags does not start
	}
	return client.ObjectKey{Namespace: cmp.Or(*leaseNamespace, deployment.Namespace), Name: ledger.LeaseName(*namespace, *watchFilter)}
}
