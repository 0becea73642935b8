package rig

import (
	corev1 "k8s.io/api/core/v1"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/decant-project/decant/test/referee"
	"github.com/decant-project/decant/test/rig/kube"
	"github.com/decant-project/decant/test/world"
)

// InstallKubeVirt adds KubeVirt's CRDs and the VMs of a world with kubeVirt.installLater.
func (r *Rig) InstallKubeVirt() {
	r.t.Helper()
	r.Note("KubeVirt is installed")
	r.workload.Serve(virtv1.GroupVersion.Group, true)
	r.must(r.standins.InstallKubeVirt(r.ctx))
	r.wakeStandins()
}

// admitEviction calls KubeVirt's webhook, whose writes are not those of whoever evicts.
func (r *Rig) admitEviction(pod *corev1.Pod) error {
	defer func(evictor referee.Actor) { r.actor = evictor }(r.actor)
	r.actor = referee.Other
	return r.standins.AdmitEviction(r.ctx, pod, false)
}

// VM returns a VirtualMachine.
func (r *Rig) VM(name string) *virtv1.VirtualMachine {
	return kube.Lookup[*virtv1.VirtualMachine](r.workload, world.Namespace, name)
}

// VMI returns a VirtualMachineInstance.
func (r *Rig) VMI(name string) *virtv1.VirtualMachineInstance {
	return kube.Lookup[*virtv1.VirtualMachineInstance](r.workload, world.Namespace, name)
}

// VMNode returns where a VM runs, or "".
func (r *Rig) VMNode(name string) string {
	if vmi := r.VMI(name); vmi != nil && vmi.IsRunning() {
		return vmi.Status.NodeName
	}
	return ""
}

// Launcher returns the pod that a VM runs in.
func (r *Rig) Launcher(name string) *corev1.Pod {
	return newest(r.Pods(), func(pod *corev1.Pod) bool {
		return pod.Annotations[virtv1.DomainAnnotation] == name && pod.Spec.NodeName == r.VMNode(name)
	})
}

// Migrations returns all VirtualMachineInstanceMigrations, by name.
func (r *Rig) Migrations() []*virtv1.VirtualMachineInstanceMigration {
	return kube.All[*virtv1.VirtualMachineInstanceMigration](r.workload)
}

// EditVM changes a VirtualMachine.
func (r *Rig) EditVM(name string, change func(*virtv1.VirtualMachine)) {
	r.t.Helper()
	edit(r, r.workload, r.VM(name), "VM "+name, change)
}

// CancelEvacuation is virtctl evacuate-cancel for a node. Once a drain has asked for a migration, KubeVirt otherwise tries for ever.
func (r *Rig) CancelEvacuation(node string) {
	r.t.Helper()
	for _, vmi := range kube.All[*virtv1.VirtualMachineInstance](r.workload) {
		if vmi.Status.EvacuationNodeName == node {
			edit(r, r.workload, vmi, "VMI "+vmi.Name, func(vmi *virtv1.VirtualMachineInstance) { vmi.Status.EvacuationNodeName = "" })
		}
	}
}

func describeVM(vm *virtv1.VirtualMachine) description {
	strategy, _ := vm.RunStrategy()
	return description{name: "VM " + vm.Name, state: []string{string(strategy)}}
}

func describeInstance(vmi *virtv1.VirtualMachineInstance) description {
	return description{name: "VMI " + vmi.Name, state: []string{string(vmi.Status.Phase), vmi.Status.NodeName}}
}
