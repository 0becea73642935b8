package referee

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
)

func isHalted(vm *virtv1.VirtualMachine) bool {
	if vm == nil {
		return false
	}
	strategy, _ := vm.RunStrategy()
	return strategy == virtv1.RunStrategyHalted
}

func runs(vmi *virtv1.VirtualMachineInstance) bool {
	return vmi != nil && vmi.IsRunning() && vmi.DeletionTimestamp == nil
}

// takenOut reports whether decant answers for the VMs of a node.
func (k *kubeState) takenOut(node string) bool {
	m := k.machineOn(node)
	return k.maintained[node] || m != nil && m.held() && !k.waived(m)
}

// mayStop reports whether a label or forceShutdown allows a VM to be stopped. The referee does not ask which request it was for.
func (k *kubeState) mayStop(vmi *virtv1.VirtualMachineInstance) bool {
	strategy := vmi.Labels[v1alpha1.MaintainModeStrategyLabel]
	if vm := k.vms[keyOf(vmi)]; vm != nil {
		strategy = cmp.Or(vm.Labels[v1alpha1.MaintainModeStrategyLabel], strategy)
	}
	labelled := slices.ContainsFunc([]string{v1alpha1.ShutdownStrategy, v1alpha1.RestartAfterEnableStrategy, v1alpha1.RestartAfterDisableStrategy},
		func(allowed string) bool { return strings.EqualFold(allowed, strategy) })
	return labelled || ptr.Deref(k.policy.VirtualMachines.ForceShutdown, false) ||
		slices.ContainsFunc(sortedValues(k.requests), func(request *v1alpha1.NodeMaintenance) bool {
			return ptr.Deref(request.Spec.VirtualMachines.ForceShutdown, false)
		})
}

// judgeStop checks a deed that ends a running VM, unless later news excuses it.
func (r *Referee) judgeStop(vmi *virtv1.VirtualMachineInstance, deed string, excused func() bool) {
	r.charge(VMsKeepRunning, r.opts.Clock.Now(), func() string {
		if r.kube.mayStop(vmi) || excused() {
			return ""
		}
		return fmt.Sprintf("VM %s on %s was %s, with neither a shutdown strategy nor forceShutdown", keyOf(vmi), vmi.Status.NodeName, deed)
	})
}

func (r *Referee) vmChanged(before, after *virtv1.VirtualMachine, by Actor) {
	if before == nil || isHalted(before) || !isHalted(after) {
		return
	}
	// If reports lag, the VMI may be on its way out already.
	vmi := r.kube.instances[keyOf(after)]
	if vmi == nil || !vmi.IsRunning() {
		return
	}
	marked := len(changedKeys(before.Annotations, after.Annotations, func(key string) bool { return !isOurs(key) })) > 0
	if by == Decant || by == Unknown && (marked || r.kube.takenOut(vmi.Status.NodeName)) {
		r.judgeStop(vmi, "halted", func() bool { return false })
	}
}

func (r *Referee) instanceChanged(before, after *virtv1.VirtualMachineInstance, by Actor) {
	if !runs(before) || after != nil && after.DeletionTimestamp == nil {
		return
	}
	r.kube.deletedInstances[before.UID] = true
	switch node := before.Status.NodeName; {
	case by != Decant:
	case r.kube.nodeReady(node):
		r.judgeStop(before, "deleted", func() bool { return false })
	default:
		var claims []string
		for _, volume := range before.Spec.Volumes {
			if source := volume.PersistentVolumeClaim; source != nil {
				claims = append(claims, before.Namespace+"/"+source.ClaimName)
			}
		}
		r.judgeFailover("VMI "+keyOf(before), node, r.kube.pvsBehind(claims))
	}
}

func (r *Referee) podChanged(before, after *corev1.Pod, by Actor) {
	if before == nil || before.Status.Phase != corev1.PodRunning {
		return
	}
	k, node := &r.kube, before.Spec.NodeName
	switch ready := k.nodeReady(node); {
	case ready && before.DeletionTimestamp == nil && (after == nil || after.DeletionTimestamp != nil) && (by == Decant || k.takenOut(node)):
		r.judgeEviction(before)
	case !ready && after == nil && by != Other && k.nodes[node] != nil:
		// A kubelet lets a pod go only after its volumes, so one that goes sooner was forced.
		r.judgeFailover("pod "+keyOf(before), node, k.pvsBehind(claimsOf(before)))
	}
}

// judgeEviction checks the deletion of a pod that a VM may be running in. Cluster API's drain is on decant's account.
func (r *Referee) judgeEviction(pod *corev1.Pod) {
	k, key := &r.kube, pod.Namespace+"/"+pod.Annotations[virtv1.DomainAnnotation]
	vmi := k.instances[key]
	if !runs(vmi) || !metav1.IsControlledBy(pod, vmi) || vmi.Status.NodeName != pod.Spec.NodeName {
		return
	}
	r.judgeStop(vmi, "shut down by the deletion of its pod", func() bool {
		now := k.instances[key]
		return k.deletedInstances[vmi.UID] || now != nil && now.UID == vmi.UID && now.Status.NodeName != pod.Spec.NodeName
	})
}

func (r *Referee) judgeDetachment(attachment *storagev1.VolumeAttachment) {
	r.judgeFailover("VolumeAttachment "+attachment.Name, attachment.Spec.NodeName, []string{ptr.Deref(attachment.Spec.Source.PersistentVolumeName, "")})
}

// judgeFailover checks a deletion that lets another node use the PVs.
func (r *Referee) judgeFailover(what, node string, pvs []string) {
	k := &r.kube
	r.chargeLate(OneWriter, r.opts.Clock.Now(), func(state storage) string {
		if k.policy.NodeDown != nil && k.policy.NodeDown.WithoutEvidence {
			return ""
		}
		for _, pv := range pvs {
			v, exists := state.volume(resourceOf(k.everPVs[pv]))
			if !exists {
				continue
			}
			replica, _ := v.Replica(node)
			if has := serviceOf(v.Definition, func(string) bool { return false }); replica.InUse && replica.Host == linstorsim.HostUp && has.data && has.quorum {
				return fmt.Sprintf("%s was deleted, although %s could still write to %s", what, node, k.describe(v.Name))
			}
		}
		return ""
	})
}

func (k *kubeState) pvsBehind(claims []string) []string {
	var pvs []string
	for _, name := range claims {
		if claim := k.claims[name]; claim != nil {
			pvs = append(pvs, claim.Spec.VolumeName)
		}
	}
	return pvs
}
