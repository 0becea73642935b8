package check

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/cli/app"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/simulate"
	"github.com/decant-project/decant/internal/text"
)

// checkMachines finds the storage nodes that hooks do not or cannot protect. If LINSTOR was not seen, any node may be one.
func checkMachines(ctx context.Context, s *app.Scope, cluster *clusterv1.Cluster, seen *simulate.Result) []Finding {
	if app.IsLocal(cluster) {
		return nil
	}
	all := s.MachinesOf(cluster)
	storing := seq.Filter(all, func(m clusterapi.Machine) bool {
		return !m.Deleting() && m.NodeName() != "" && (seen == nil || slices.Contains(seen.StorageNodes, m.NodeName()))
	})
	hasData := func(node string) bool { return seen == nil || slices.Contains(seen.Unprotected, node) }

	var findings []Finding
	for _, group := range s.GroupUnprotected(storing) {
		report := machinesCheck.warn
		if group.Why == app.HooksMissing || inUse(s, cluster.Namespace) && slices.ContainsFunc(group.Nodes, hasData) {
			report = machinesCheck.fail
		}
		findings = append(findings, report("nothing holds %s, as %s", text.List(group.Nodes), group.Why))
	}
	if updating := nodeNames(seq.Filter(storing, clusterapi.Machine.Updating)); len(updating) > 0 {
		findings = append(findings, machinesCheck.warn("%s is being updated in place, which fires no hook", text.List(updating)))
	}
	if seen != nil {
		if bare := seq.Filter(seen.StorageNodes, func(node string) bool { return !slices.Contains(nodeNames(all), node) }); len(bare) > 0 {
			findings = append(findings, machinesCheck.warn("%s has storage but no Machine, so no hook can hold it", text.List(bare)))
		}
	}
	isControlPlane := func(m clusterapi.Machine) bool {
		return metav1.HasLabel(m.ObjectMeta, clusterv1.MachineControlPlaneLabel) && !m.Deleting()
	}
	if !cluster.Spec.ControlPlaneRef.IsDefined() && !slices.ContainsFunc(all, isControlPlane) {
		findings = append(findings, machinesCheck.warn("the Cluster has no control-plane Machine, so Cluster API skips pre-drain hooks and drains nothing"))
	}
	findings = append(findings, checkMachinePools(ctx, s, cluster, storing, seen)...)
	return machinesCheck.orOK(findings, "hooks protect "+text.Count(len(storing), "node"))
}

// inUse reports whether somebody relies on decant in a namespace. Before that, check only says what is still to do.
func inUse(s *app.Scope, namespace string) bool { return len(s.PoliciesIn(namespace)) > 0 }

// checkDrainRule only warns: without the rule a drain is slower, and no less safe.
func checkDrainRule(ctx context.Context, s *app.Scope, cluster *clusterv1.Cluster) []Finding {
	if app.IsLocal(cluster) {
		return nil
	}
	var rules clusterv1.MachineDrainRuleList
	if err := s.Management.List(ctx, &rules, client.InNamespace(cluster.Namespace)); err != nil {
		return []Finding{machinesCheck.unknown("listing MachineDrainRules", err)}
	}
	controller := labels.Set{"app.kubernetes.io/component": "linstor-controller"}
	for _, rule := range rules.Items {
		for _, pods := range rule.Spec.Pods {
			if selector, err := metav1.LabelSelectorAsSelector(pods.Selector); err == nil && selector.Matches(controller) {
				return nil
			}
		}
	}
	return []Finding{machinesCheck.warn("no MachineDrainRule evicts LINSTOR's controller last, so other pods may wait for it; apply config/samples/machinedrainrule.yaml")}
}

func checkMachinePools(ctx context.Context, s *app.Scope, cluster *clusterv1.Cluster, storing []clusterapi.Machine, seen *simulate.Result) []Finding {
	var pools clusterv1.MachinePoolList
	if err := s.Management.List(ctx, &pools, client.InNamespace(cluster.Namespace)); err != nil && !app.UnknownKind(err) {
		return []Finding{machinesCheck.unknown("listing MachinePools", err)}
	}
	var findings []Finding
	for i := range pools.Items {
		pool := &pools.Items[i]
		member := func(m clusterapi.Machine) bool { return m.Labels[clusterv1.MachinePoolNameLabel] == pool.Name }
		diskless := seen != nil && len(pool.Status.NodeRefs) > 0 && !slices.ContainsFunc(pool.Status.NodeRefs, func(node corev1.ObjectReference) bool {
			return slices.Contains(seen.StorageNodes, node.Name)
		})
		switch {
		case pool.Spec.ClusterName != cluster.Name || diskless:
		case slices.ContainsFunc(storing, member):
			findings = append(findings, machinesCheck.warn(
				"the hooks in MachinePool %s hold only if its provider deletes the Machine first; a cloud's scale set may not", pool.Name))
		case !slices.ContainsFunc(s.MachinesOf(cluster), member):
			findings = append(findings, machinesCheck.warn("MachinePool %s has no Machines, so no hook can hold its nodes", pool.Name))
		}
	}
	return findings
}
