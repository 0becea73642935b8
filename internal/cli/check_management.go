package cli

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/text"
)

const (
	checkVersions    check = "versions"
	checkManager     check = "manager"
	checkPermissions check = "permissions"
	checkInPlace     check = "in-place updates"
)

const (
	providerName = "addon-decant"
	// leaseSlack allows for the difference between this computer's clock and the manager's.
	leaseSlack = time.Minute
)

var extensionConfigKind = schema.GroupVersionKind{Group: "runtime.cluster.x-k8s.io", Version: "v1beta2", Kind: "ExtensionConfig"}

func (s *scope) checkManagement(ctx context.Context, now time.Time) []finding {
	var served []string
	if s.withClusterAPI {
		served = append(served, clusterv1.GroupVersion.String())
	}
	if s.installed {
		served = append(served, v1alpha1.GroupVersion.String())
	}
	findings := append([]finding{checkVersions.ok("serves %s", strings.Join(served, " and "))}, s.checkManagers(ctx, now)...)
	return append(findings, s.checkOwnPermissions(ctx), s.checkInPlaceUpdates(ctx))
}

func (s *scope) checkManagers(ctx context.Context, now time.Time) []finding {
	// Hooks with no manager hold every deletion for ever.
	absent, remedy := checkManager.warn, "no Machine is protected"
	if slices.ContainsFunc(s.chosenMachines(), clusterapi.Machine.Held) {
		absent, remedy = checkManager.fail, "its hooks hold every deletion until it runs, or until: kubectl decant unhook"
	}
	if !s.installed {
		return []finding{absent("decant is not installed, so %s", remedy)}
	}
	var deployments appsv1.DeploymentList
	if err := s.management.List(ctx, &deployments, client.MatchingLabels{clusterv1.ProviderNameLabel: providerName}); err != nil {
		return []finding{checkManager.unknown("looking for its Deployment", err)}
	}
	if len(deployments.Items) == 0 {
		return []finding{absent("no Deployment has the label %s=%s; without a manager %s", clusterv1.ProviderNameLabel, providerName, remedy)}
	}

	var findings []finding
	for i := range deployments.Items {
		deployment := &deployments.Items[i]
		switch leads, err := s.hasLeader(ctx, leaseOf(deployment), now); {
		case deployment.Status.AvailableReplicas > 0 || leads:
			findings = append(findings, checkManager.ok("runs as %s (%s)", keyOf(deployment), strings.Join(imagesOf(deployment), ", ")))
		case err != nil:
			findings = append(findings, checkManager.unknown("Deployment "+keyOf(deployment)+" has no available pod; reading its Lease", err))
		default:
			findings = append(findings, checkManager.fail("Deployment %s has no available pod, so %s", keyOf(deployment), remedy))
		}
		account := cmp.Or(deployment.Spec.Template.Spec.ServiceAccountName, "default")
		findings = append(findings, s.checkManagerPermissions(ctx, deployment.Namespace, account))
	}
	return findings
}

// hasLeader also finds a manager that runs outside the cluster.
func (s *scope) hasLeader(ctx context.Context, key client.ObjectKey, now time.Time) (bool, error) {
	var leases coordinationv1.LeaseList
	err := s.management.List(ctx, &leases, client.InNamespace(key.Namespace))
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

func imagesOf(deployment *appsv1.Deployment) []string {
	var images []string
	for _, container := range deployment.Spec.Template.Spec.Containers {
		images = append(images, container.Image)
	}
	return images
}

// checkInPlaceUpdates looks for an extension that lets Cluster API change a Machine without deleting it.
func (s *scope) checkInPlaceUpdates(ctx context.Context) finding {
	extensions, err := listKind(ctx, s.management, extensionConfigKind)
	if err != nil {
		return checkInPlace.unknown("listing ExtensionConfigs", err)
	}
	var updaters []string
	for _, extension := range extensions {
		handlers, _, _ := unstructured.NestedSlice(extension.Object, "status", "handlers") // anything else is no handler
		for _, handler := range handlers {
			fields, _ := handler.(map[string]any)
			if hook, _, _ := unstructured.NestedString(fields, "requestHook", "hook"); hook == "UpdateMachine" {
				updaters = append(updaters, extension.GetName())
			}
		}
	}
	if len(updaters) == 0 {
		return checkInPlace.ok("no extension offers them")
	}
	return checkInPlace.warn("ExtensionConfig %s can update Machines in place, which fires no hook; make sure that it keeps their disks", text.List(updaters))
}

// listKind lists a kind that the API server may not have.
func listKind(ctx context.Context, c client.Reader, kind schema.GroupVersionKind) ([]unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.List(ctx, list); err != nil && !unknownKind(err) {
		return nil, err
	}
	return list.Items, nil
}
