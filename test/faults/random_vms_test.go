package faults

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

// neverMigrates is more failed migrations than decant attempts.
const neverMigrates = 100

// drawVMs gives a world one or two VMs, each with a disk of its own.
func drawVMs(d dice, w *world.World) {
	w.Policy.VirtualMachines.ForceShutdown = pick(d, nil, new(true))
	for i := range 1 + d.below(2) {
		disk := world.Volume{Name: fmt.Sprintf("v%d", len(w.Volumes)+1), Size: world.Gi}
		disk.Access = pick(d, world.SharedBlock, world.SharedBlock, world.SharedBlock, world.Exclusive)
		if drawReplicas(d, w, &disk); len(disk.Replicas) == 0 {
			continue
		}
		disk.LocalOnly = d.oneIn(4)
		vm := world.VirtualMachine{
			Name: fmt.Sprintf("vm%d", i+1), Node: pick(d, disk.Replicas...), Disks: []string{disk.Name},
			RunStrategy:       pick(d, virtv1.RunStrategyAlways, virtv1.RunStrategyAlways, virtv1.RunStrategyRerunOnFailure),
			Strategy:          pick(d, "", "", "", "", v1alpha1.RestartAfterEnableStrategy, v1alpha1.RestartAfterDisableStrategy),
			FailingMigrations: pick(d, 0, 0, 0, 0, 1, 1, neverMigrates),
			HostDevice:        d.oneIn(10),
		}
		if !disk.LocalOnly && d.oneIn(3) {
			vm.Node = pick(d, nodesOf(w)...)
		}
		w.Volumes, w.VirtualMachines = append(w.Volumes, disk), append(w.VirtualMachines, vm)
	}
}

func vmOf(w *world.World, v *world.Volume) *world.VirtualMachine {
	if i := slices.IndexFunc(w.VirtualMachines, func(vm world.VirtualMachine) bool { return slices.Contains(vm.Disks, v.Name) }); i >= 0 {
		return &w.VirtualMachines[i]
	}
	return nil
}

func vmNamed(r *rig.Rig, subject string) *world.VirtualMachine {
	return r.World.VirtualMachine(strings.TrimPrefix(subject, world.Namespace+"/"))
}

// isTrueOfVM is isTrue for a blocker whose subject is a VM.
func isTrueOfVM(r *rig.Rig, node string, vm *world.VirtualMachine, reason v1alpha1.BlockerReason) bool {
	disk := r.World.Volume(vm.Disks[0])
	if reason == v1alpha1.BlockerLastHealthyReplica {
		others := slices.DeleteFunc(slices.Clone(definitionOf(r, disk).GoodNodes()), func(peer string) bool { return peer == node || !isSound(r, peer) })
		return len(others) == 0 || !isSound(r, node)
	}
	if vmi := r.VMI(vm.Name); vmi == nil || vmi.Status.NodeName != node || vm.Strategy != "" || r.World.Policy.VirtualMachines.ForceShutdown != nil {
		return false
	}
	switch reason {
	case virtv1.VirtualMachineInstanceReasonDisksNotMigratable:
		return disk.Access != world.SharedBlock
	case virtv1.VirtualMachineInstanceReasonHostDeviceNotMigratable:
		return vm.HostDevice
	case v1alpha1.BlockerMigrationFailed:
		return slices.ContainsFunc(r.Migrations(), func(migration *virtv1.VirtualMachineInstanceMigration) bool {
			return migration.Spec.VMIName == vm.Name && migration.Status.Phase == virtv1.MigrationFailed
		})
	case v1alpha1.BlockerNodeSchedulingRequirementsNotMet:
		return !slices.ContainsFunc(r.Nodes(), func(other *corev1.Node) bool {
			return stays(r, other.Name) && !other.Spec.Unschedulable && !isUnreachable(other)
		})
	default:
		return false
	}
}
