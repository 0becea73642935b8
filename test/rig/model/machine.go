package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/decant-project/decant/test/rig/kube"
	"github.com/decant-project/decant/test/standin/infra"
)

// stepMachines links each Machine to its host and its Node, and reports whether it is available.
func (c clusters) stepMachines(tick *Tick) {
	for _, machine := range kube.All[*clusterv1.Machine](c.management) {
		if c.activeCluster(machine, machine.Spec.ClusterName) == nil {
			continue
		}
		if !isDeleting(machine) {
			machine = c.linkHost(c.adopt(machine))
			machine = setCondition(c.management, tick, machine, clusterv1.MachineDeletingCondition, false, clusterv1.MachineNotDeletingReason)
		}
		node := c.nodeOf(machine)
		if node != nil {
			machine = c.linkNode(machine, node)
		}
		available, reason := false, clusterv1.NotAvailableReason
		if node != nil && !isDeleting(machine) && readiness(node) == corev1.ConditionTrue {
			available, reason = true, clusterv1.AvailableReason
		}
		setCondition(c.management, tick, machine, clusterv1.MachineAvailableCondition, available, reason)
	}
}

// adopt does what the webhook and the first reconcile do to a Machine made by hand.
func (c clusters) adopt(machine *clusterv1.Machine) *clusterv1.Machine {
	if controllerutil.ContainsFinalizer(machine, clusterv1.MachineFinalizer) {
		return machine
	}
	return kube.Edit(c.management, machine, func(machine *clusterv1.Machine) {
		controllerutil.AddFinalizer(machine, clusterv1.MachineFinalizer)
		metav1.SetMetaDataLabel(&machine.ObjectMeta, clusterv1.ClusterNameLabel, machine.Spec.ClusterName)
	})
}

func (c clusters) linkHost(machine *clusterv1.Machine) *clusterv1.Machine {
	host := c.hostOf(machine)
	if machine.Spec.ProviderID != "" || host == nil || host.Spec.ProviderID == "" || !host.Status.Initialization.Provisioned {
		return machine
	}
	return kube.Edit(c.management, machine, func(machine *clusterv1.Machine) {
		machine.Spec.ProviderID = host.Spec.ProviderID
		machine.Status.Initialization.InfrastructureProvisioned = new(true)
		machine.Status.Phase = string(clusterv1.MachinePhaseProvisioned)
	})
}

func (c clusters) linkNode(machine *clusterv1.Machine, node *corev1.Node) *clusterv1.Machine {
	outdated := meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineUpToDateCondition)
	if node.Annotations[clusterv1.MachineAnnotation] != machine.Name || hasTaint(node, clusterv1.NodeOutdatedRevisionTaint) != outdated {
		kube.Edit(c.workload, node, func(node *corev1.Node) {
			node.Annotations = labels.Merge(node.Annotations, labels.Set{
				clusterv1.MachineAnnotation:          machine.Name,
				clusterv1.ClusterNameAnnotation:      machine.Spec.ClusterName,
				clusterv1.ClusterNamespaceAnnotation: machine.Namespace,
			})
			setTaint(node, clusterv1.NodeOutdatedRevisionTaint, outdated)
		})
	}
	if machine.Status.NodeRef.IsDefined() {
		return machine
	}
	return kube.Edit(c.management, machine, func(machine *clusterv1.Machine) {
		machine.Status.NodeRef.Name = node.Name
		if !isDeleting(machine) {
			machine.Status.Phase = string(clusterv1.MachinePhaseRunning)
		}
	})
}

func (c clusters) hostOf(machine *clusterv1.Machine) *infra.HostMachine {
	return kube.Lookup[*infra.HostMachine](c.management, machine.Namespace, machine.Spec.InfrastructureRef.Name)
}

// nodeOf returns the Node with the Machine's provider ID, or nil.
func (c clusters) nodeOf(machine *clusterv1.Machine) *corev1.Node {
	isIt := func(node *corev1.Node) bool {
		return node != nil && machine.Spec.ProviderID != "" && node.Spec.ProviderID == machine.Spec.ProviderID
	}
	if node := kube.Lookup[*corev1.Node](c.workload, "", machine.Status.NodeRef.Name); isIt(node) {
		return node
	}
	nodes := kube.All[*corev1.Node](c.workload)
	if i := slices.IndexFunc(nodes, isIt); i >= 0 {
		return nodes[i]
	}
	return nil
}
