package cli

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/preview"
	"github.com/decant-project/decant/internal/text"
)

const (
	checkPolicy   check = "policy"
	checkWorkload check = "workload cluster"
	checkLinstor  check = "LINSTOR"
	checkAffinity check = "affinity controller"
	checkPiraeus  check = "Piraeus"
	checkMachines check = "Machines"
)

const affinityController = "linstor-affinity-controller"

var (
	linstorSatelliteKind = schema.GroupVersionKind{Group: "piraeus.io", Version: "v1", Kind: "LinstorSatellite"}
	// oldestAffinityController is the first that obeys an override.
	oldestAffinityController = version.MustParseGeneric("1.3.0")
)

func (a *app) checkCluster(ctx context.Context, s *scope, cluster *clusterv1.Cluster) []finding {
	findings := s.checkPolicy(cluster)
	var nodes corev1.NodeList
	w, err := a.openWorkload(ctx, s, cluster)
	if err == nil {
		err = w.kube.List(ctx, &nodes)
	}
	if err != nil {
		return slices.Concat(findings, []finding{checkWorkload.fail("%v", err)}, s.checkMachines(ctx, cluster, nil))
	}
	defer w.close()
	findings = append(findings, checkWorkload.ok("%s answers, with %s", w.config.Host, describeNodes(nodes.Items)))
	findings = append(findings, checkNodes(nodes.Items)...)
	if !isLocal(cluster) { // there the manager uses its service account, which has been checked
		findings = append(findings, w.checkPermissions(ctx))
	}

	storage, seen := w.checkLinstor(ctx)
	findings = append(findings, storage...)
	if !w.spec.Linstor.Disabled {
		findings = append(append(findings, w.checkAffinityController(ctx)), w.checkPiraeus(ctx)...)
	}
	return append(findings, s.checkMachines(ctx, cluster, seen)...)
}

func describeNodes(nodes []corev1.Node) string {
	var kubelets []string
	for i := range nodes {
		if v := nodes[i].Status.NodeInfo.KubeletVersion; v != "" {
			kubelets = append(kubelets, v)
		}
	}
	slices.Sort(kubelets)
	if len(kubelets) == 0 {
		return text.Count(len(nodes), "Node")
	}
	return text.Count(len(nodes), "Node") + " on Kubernetes " + text.List(slices.Compact(kubelets))
}

func (s *scope) checkPolicy(cluster *clusterv1.Cluster) []finding {
	if !s.installed {
		return nil
	}
	var findings []finding
	for _, warning := range s.clusterWarnings(cluster) {
		findings = append(findings, checkPolicy.warn("%s", warning))
	}
	under := s.governing(cluster)
	for _, p := range filter(s.policiesIn(cluster.Namespace), policy.Mistyped) {
		// A malformed clusterSelector matches nothing, so it may be meant for any Cluster that has no other policy.
		if under == nil || under == p || s.mistypedIn(cluster) == p {
			findings = append(findings, checkPolicy.fail("EvacuationPolicy %s is invalid: %v", p.Name, policy.CheckSelectors(p)))
		}
	}
	if under == nil {
		return findings
	}
	if active := meta.FindStatusCondition(under.Status.Conditions, v1alpha1.ActiveCondition); active != nil && active.Reason == v1alpha1.InvalidSpecReason {
		findings = append(findings, checkPolicy.fail("EvacuationPolicy %s is invalid: %s", under.Name, active.Message))
	}
	return checkPolicy.orOK(findings, "EvacuationPolicy "+under.Name+" governs it")
}

// checkNodes passes on what the manager has said on the Nodes about a trigger, a failover or a promotion that is stuck.
func checkNodes(nodes []corev1.Node) []finding {
	var findings []finding
	for i := range nodes {
		for _, c := range nodes[i].Status.Conditions {
			triggerStuck := c.Type == v1alpha1.DrainScheduledCondition && c.Status == corev1.ConditionFalse && c.Reason != v1alpha1.CompletedReason
			if triggerStuck || c.Type == v1alpha1.FailedOverCondition && c.Status == corev1.ConditionFalse || c.Type == v1alpha1.PromotionWaitingCondition {
				findings = append(findings, checkWorkload.warn("Node %s has %s=%s: %s", nodes[i].Name, c.Type, c.Status, c.Message))
			}
		}
	}
	return findings
}

// checkLinstor also returns what the planner saw; nil if it could not look.
func (w *workload) checkLinstor(ctx context.Context) ([]finding, *preview.Result) {
	findings := w.checkManagersView()
	reached, err := w.describeLinstor(ctx)
	var seen *preview.Result
	if err == nil {
		seen, err = w.survey(ctx)
	}
	switch {
	case err != nil:
		return append(findings, checkLinstor.fail("%v", err)), nil
	case seen.Obstacle != nil:
		return append(findings, checkLinstor.fail("%s", seen.Obstacle.Message)), nil
	}
	findings = append(findings, checkLinstor.ok("%s", reached))
	if seen.DebtsUnknown != "" {
		findings = append(findings, checkLinstor.warn("what is owed is unknown: %s", seen.DebtsUnknown))
	}
	if len(seen.Debts) > 0 {
		var owed []string
		for _, debt := range seen.Debts {
			owed = append(owed, debt.String())
		}
		findings = append(findings, checkLinstor.warn("a replica or a tiebreaker is owed to %s; see: kubectl decant forgive", text.List(owed)))
	}
	return findings, seen
}

func (w *workload) describeLinstor(ctx context.Context) (string, error) {
	if w.spec.Linstor.Disabled {
		return "the policy has linstor.disabled, and the cluster has no LINSTOR volume", nil
	}
	if err := w.openLinstor(ctx); err != nil {
		return "", err
	}
	storage, err := w.storage()
	if err != nil {
		return "", err
	}
	v, err := storage.Version(ctx)
	if err != nil {
		return "", err
	}
	return "version " + v.String() + " answers (" + w.linstor.String() + ")", nil
}

// checkManagersView passes on the manager's own probe, since its network is not this computer's.
func (w *workload) checkManagersView() []finding {
	under := w.scope.governing(w.cluster)
	if under == nil {
		return nil
	}
	for _, governed := range under.Status.Clusters {
		reachable := meta.FindStatusCondition(governed.Conditions, v1alpha1.LinstorReachableCondition)
		if governed.Name == w.cluster.Name && reachable != nil && reachable.Status == metav1.ConditionFalse {
			return []finding{checkLinstor.fail("the manager cannot reach it: %s", reachable.Message)}
		}
	}
	return nil
}

// checkAffinityController only warns: the controller can run under any name, and not every volume needs it.
func (w *workload) checkAffinityController(ctx context.Context) finding {
	var deployments appsv1.DeploymentList
	if err := w.kube.List(ctx, &deployments); err != nil {
		return checkAffinity.unknown("looking for "+affinityController, err)
	}
	found := checkAffinity.warn("no Deployment runs %s, without which a volume that is tied to its nodes cannot leave them", affinityController)
	for i := range deployments.Items {
		deployment := &deployments.Items[i]
		images := filter(imagesOf(deployment), func(image string) bool { return strings.Contains(image, affinityController) })
		switch {
		case len(images) == 0 && !strings.Contains(deployment.Name, affinityController):
		case slices.ContainsFunc(images, predatesOverrides):
			found = checkAffinity.warn("Deployment %s runs %s; upgrade it to %s or later", keyOf(deployment), images[0], oldestAffinityController)
		case deployment.Status.AvailableReplicas == 0:
			found = checkAffinity.warn("Deployment %s has no available pod", keyOf(deployment))
		default:
			return checkAffinity.ok("runs as %s", keyOf(deployment))
		}
	}
	return found
}

func predatesOverrides(image string) bool {
	image, _, _ = strings.Cut(image, "@")
	tag, err := version.ParseGeneric(image[strings.LastIndex(image, ":")+1:])
	return err == nil && tag.LessThan(oldestAffinityController)
}

func (w *workload) checkPiraeus(ctx context.Context) []finding {
	satellites, err := listKind(ctx, w.kube, linstorSatelliteKind)
	if err != nil {
		return []finding{checkPiraeus.unknown("listing LinstorSatellites", err)}
	}
	hooked := nodeNames(filter(w.scope.machinesOf(w.cluster), hasPiraeusHook))
	var evacuating []string
	for _, satellite := range satellites {
		deletionPolicy, _, _ := unstructured.NestedString(satellite.Object, "spec", "deletionPolicy") // anything else is the default
		if deletionPolicy == "Evacuate" && !slices.Contains(hooked, satellite.GetName()) {
			evacuating = append(evacuating, satellite.GetName())
		}
	}

	var findings []finding
	if len(evacuating) > 0 {
		findings = append(findings, checkPiraeus.fail(
			"LinstorSatellite %s has deletionPolicy Evacuate, which blocks its removal; set it to Retain", text.List(evacuating)))
	}
	if len(hooked) > 0 {
		findings = append(findings, checkPiraeus.warn(
			"the operator's own hooks are on %s, so decant would only watch; set deletionPolicy to Retain", text.List(hooked)))
	}
	return checkPiraeus.orOK(findings, "its own evacuation is off")
}

func hasPiraeusHook(m clusterapi.Machine) bool {
	for key := range m.Annotations {
		prefix, name, _ := strings.Cut(key, "/")
		if strings.HasPrefix(name, "linstor-") &&
			(prefix == clusterv1.PreDrainDeleteHookAnnotationPrefix || prefix == clusterv1.PreTerminateDeleteHookAnnotationPrefix) {
			return true
		}
	}
	return false
}

func nodeNames(machines []clusterapi.Machine) []string {
	var nodes []string
	for _, m := range machines {
		if m.NodeName() != "" {
			nodes = append(nodes, m.NodeName())
		}
	}
	return nodes
}

// checkMachines finds the storage nodes that hooks do not or cannot protect. If LINSTOR was not seen, any node may be one.
func (s *scope) checkMachines(ctx context.Context, cluster *clusterv1.Cluster, seen *preview.Result) []finding {
	if isLocal(cluster) {
		return nil
	}
	all := s.machinesOf(cluster)
	storing := filter(all, func(m clusterapi.Machine) bool {
		return !m.Deleting() && m.NodeName() != "" && (seen == nil || slices.Contains(seen.StorageNodes, m.NodeName()))
	})

	var findings []finding
	for _, group := range s.groupUnprotected(storing) {
		report := checkMachines.warn
		if group.why == hooksMissing {
			report = checkMachines.fail
		}
		findings = append(findings, report("nothing holds %s, as %s", text.List(group.nodes), group.why))
	}
	if updating := nodeNames(filter(storing, updatingInPlace)); len(updating) > 0 {
		findings = append(findings, checkMachines.warn("%s is being updated in place, which fires no hook", text.List(updating)))
	}
	if seen != nil {
		if bare := filter(seen.StorageNodes, func(node string) bool { return !slices.Contains(nodeNames(all), node) }); len(bare) > 0 {
			findings = append(findings, checkMachines.warn("%s has storage but no Machine, so no hook can hold it", text.List(bare)))
		}
	}
	isControlPlane := func(m clusterapi.Machine) bool {
		return metav1.HasLabel(m.ObjectMeta, clusterv1.MachineControlPlaneLabel) && !m.Deleting()
	}
	if !cluster.Spec.ControlPlaneRef.IsDefined() && !slices.ContainsFunc(all, isControlPlane) {
		findings = append(findings, checkMachines.warn("the Cluster has no control-plane Machine, so Cluster API skips pre-drain hooks and drains nothing"))
	}
	findings = append(findings, s.checkMachinePools(ctx, cluster, storing, seen)...)
	return checkMachines.orOK(findings, "hooks protect "+text.Count(len(storing), "node"))
}

func updatingInPlace(m clusterapi.Machine) bool {
	return metav1.HasAnnotation(m.ObjectMeta, clusterv1.UpdateInProgressAnnotation) ||
		meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineUpdatingCondition)
}

func (s *scope) checkMachinePools(ctx context.Context, cluster *clusterv1.Cluster, storing []clusterapi.Machine, seen *preview.Result) []finding {
	var pools clusterv1.MachinePoolList
	if err := s.management.List(ctx, &pools, client.InNamespace(cluster.Namespace)); err != nil && !unknownKind(err) {
		return []finding{checkMachines.unknown("listing MachinePools", err)}
	}
	var findings []finding
	for i := range pools.Items {
		pool := &pools.Items[i]
		member := func(m clusterapi.Machine) bool { return m.Labels[clusterv1.MachinePoolNameLabel] == pool.Name }
		diskless := seen != nil && len(pool.Status.NodeRefs) > 0 && !slices.ContainsFunc(pool.Status.NodeRefs, func(node corev1.ObjectReference) bool {
			return slices.Contains(seen.StorageNodes, node.Name)
		})
		switch {
		case pool.Spec.ClusterName != cluster.Name || diskless:
		case slices.ContainsFunc(storing, member):
			findings = append(findings, checkMachines.warn(
				"the hooks in MachinePool %s hold only if its provider deletes the Machine first; a cloud's scale set may not", pool.Name))
		case !slices.ContainsFunc(s.machinesOf(cluster), member):
			findings = append(findings, checkMachines.warn("MachinePool %s has no Machines, so no hook can hold its nodes", pool.Name))
		}
	}
	return findings
}
