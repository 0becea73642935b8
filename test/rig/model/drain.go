package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/test/rig/kube"
)

// drain cordons a node, evicts what it may, and reports whether no pod is left to wait for.
func (c clusters) drain(tick *Tick, node *corev1.Node) bool {
	if !node.Spec.Unschedulable {
		kube.Edit(c.workload, node, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	}
	var grace *int64
	unreachable := readiness(node) == corev1.ConditionUnknown
	if unreachable {
		grace = new(int64(1))
	}
	drained := true
	for _, pod := range podsOn(c.workload, node.Name) {
		if staysDuringDrain(pod) || unreachable && isDeleting(pod) && tick.Now.After(pod.DeletionTimestamp.Add(time.Second)) {
			continue
		}
		if pod.Labels[clusterv1.PodDrainLabel] == "wait-completed" {
			drained = drained && hasEnded(pod)
			continue
		}
		drained = false
		if !isDeleting(pod) && c.budgetsAllow(pod) {
			c.workload.RemoveWithin(pod, grace)
		}
	}
	return drained
}

// budgetsAllow reports whether every PodDisruptionBudget of a pod lets it go. All its pods count as expected.
func (c clusters) budgetsAllow(pod *corev1.Pod) bool {
	for _, budget := range kube.All[*policyv1.PodDisruptionBudget](c.workload) {
		if budget.Namespace != pod.Namespace || !selects(budget.Spec.Selector, pod) {
			continue
		}
		expected, healthy := 0, 0
		for _, peer := range kube.All[*corev1.Pod](c.workload) {
			if peer.Namespace == pod.Namespace && selects(budget.Spec.Selector, peer) {
				expected++
				if peer.Name != pod.Name && !isDeleting(peer) && peer.Status.Phase == corev1.PodRunning {
					healthy++
				}
			}
		}
		needed, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MinAvailable, expected, true)
		if budget.Spec.MaxUnavailable != nil {
			unavailable, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MaxUnavailable, expected, true)
			needed = expected - unavailable
		}
		if pod.Status.Phase == corev1.PodRunning && healthy < needed {
			return false
		}
	}
	return true
}

// awaitsDetach reports whether a reachable node has volumes attached, other than those of pods that stay.
func (c clusters) awaitsDetach(node *corev1.Node) bool {
	if readiness(node) == corev1.ConditionUnknown {
		return false
	}
	var staying []string
	for _, pod := range podsOn(c.workload, node.Name) {
		if staysDuringDrain(pod) {
			for _, volume := range volumesOf(c.workload, pod) {
				staying = append(staying, volume.Name)
			}
		}
	}
	return slices.ContainsFunc(kube.All[*storagev1.VolumeAttachment](c.workload), func(attachment *storagev1.VolumeAttachment) bool {
		return attachment.Spec.NodeName == node.Name && attachment.Status.Attached && !slices.Contains(staying, attachedVolume(attachment))
	})
}

func staysDuringDrain(pod *corev1.Pod) bool {
	return isDaemon(pod) || hasAnnotation(pod, corev1.MirrorPodAnnotationKey) || pod.Labels[clusterv1.PodDrainLabel] == "skip"
}
