package model

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/test/rig/kube"
	"github.com/decant-project/decant/test/standin/infra"
)

// machineSet is one revision of a MachineDeployment.
type machineSet struct {
	name     string
	created  time.Time
	template clusterv1.MachineSpec
	wanted   int
	machines []*clusterv1.Machine
}

func newMachineSet(deployment *clusterv1.MachineDeployment, revision int, now time.Time) *machineSet {
	return &machineSet{name: deployment.Name + "-r" + strconv.Itoa(revision), created: now, template: deployment.Spec.Template.Spec}
}

func (s *machineSet) count(is func(*clusterv1.Machine) bool) int {
	n := 0
	for _, machine := range s.machines {
		if is(machine) {
			n++
		}
	}
	return n
}

// syncSet makes and deletes Machines. A deleting Machine counts until it is gone, so it gets no replacement earlier.
func (d *deployments) syncSet(tick *Tick, deployment *clusterv1.MachineDeployment, set *machineSet, current bool) {
	for range set.wanted - len(set.machines) {
		d.createMachine(deployment, set)
	}
	slices.SortStableFunc(set.machines, func(a, b *clusterv1.Machine) int {
		return cmp.Compare(deletionRank(a), deletionRank(b))
	})
	for i, machine := range set.machines {
		machine = d.propagate(deployment, machine)
		reason := clusterv1.MachineNotUpToDateReason
		if current {
			reason = clusterv1.MachineUpToDateReason
		}
		machine = setCondition(d.management, tick, machine, clusterv1.MachineUpToDateCondition, current, reason)
		if i < len(set.machines)-set.wanted {
			d.management.Remove(machine)
		}
	}
	d.remediate(tick, deployment, set)
}

// remediate deletes the Machines that a health check has marked, within the deployment's limit.
func (d *deployments) remediate(tick *Tick, deployment *clusterv1.MachineDeployment, set *machineSet) {
	slots := len(set.machines)
	if limit := deployment.Spec.Remediation.MaxInFlight; limit != nil {
		slots = limit.IntValue()
	}
	slots -= set.count(func(machine *clusterv1.Machine) bool { return isDeleting(machine) && needsRemediation(machine) })
	for _, machine := range set.machines {
		if slots > 0 && !isDeleting(machine) && needsRemediation(machine) {
			slots--
			d.management.Remove(machine)
			setCondition(d.management, tick, machine, clusterv1.MachineOwnerRemediatedCondition, false,
				clusterv1.MachineSetMachineRemediationMachineDeletingReason)
		}
	}
}

// propagate copies what changes without a rollout. A deleting Machine gets only the timeouts.
func (d *deployments) propagate(deployment *clusterv1.MachineDeployment, machine *clusterv1.Machine) *clusterv1.Machine {
	template := &deployment.Spec.Template
	hasMetadata := isDeleting(machine) || includes(machine.Labels, template.Labels) && includes(machine.Annotations, template.Annotations)
	if hasMetadata && reflect.DeepEqual(&machine.Spec.Deletion, &template.Spec.Deletion) {
		return machine
	}
	return kube.Edit(d.management, machine, func(machine *clusterv1.Machine) {
		template.Spec.Deletion.DeepCopyInto(&machine.Spec.Deletion)
		if !hasMetadata {
			machine.Labels = labels.Merge(machine.Labels, template.Labels)
			machine.Annotations = labels.Merge(machine.Annotations, template.Annotations)
		}
	})
}

func (d *deployments) createMachine(deployment *clusterv1.MachineDeployment, set *machineSet) {
	template := kube.Lookup[*infra.HostMachineTemplate](d.management, deployment.Namespace, set.template.InfrastructureRef.Name)
	if template == nil {
		return
	}
	machineLabels := labels.Merge(deployment.Spec.Template.Labels, labels.Set{
		clusterv1.ClusterNameLabel:           deployment.Spec.ClusterName,
		clusterv1.MachineDeploymentNameLabel: deployment.Name,
		clusterv1.MachineSetNameLabel:        set.name,
	})

	host := kube.Add(d.management, &infra.HostMachine{
		ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, GenerateName: set.name + "-", Labels: machineLabels},
		Spec:       template.Spec.Template.Spec,
	})
	machine := &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   deployment.Namespace,
			Name:        host.Name,
			Labels:      machineLabels,
			Annotations: maps.Clone(deployment.Spec.Template.Annotations),
			Finalizers:  []string{clusterv1.MachineFinalizer},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineSet", Name: set.name, Controller: new(true),
			}},
		},
		Spec: *set.template.DeepCopy(),
	}
	machine.Spec.InfrastructureRef.Kind, machine.Spec.InfrastructureRef.Name = "HostMachine", host.Name
	kube.Add(d.management, machine)
}

// deletionRank is lowest for the Machine that a scale-down takes first. Equals go by name.
func deletionRank(machine *clusterv1.Machine) int {
	return slices.Index([]bool{isDeleting(machine), hasAnnotation(machine, clusterv1.DeleteMachineAnnotation), !isAvailable(machine), true}, true)
}

func isDeletingMachine(machine *clusterv1.Machine) bool {
	return isDeleting(machine)
}

func isAvailable(machine *clusterv1.Machine) bool {
	return !isDeleting(machine) && meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineAvailableCondition)
}

func needsRemediation(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
}

func includes(all, some map[string]string) bool {
	for key, value := range some {
		if has, found := all[key]; !found || has != value {
			return false
		}
	}
	return true
}
