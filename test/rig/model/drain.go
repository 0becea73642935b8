package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		if !isDeleting(pod) {
			// A refusal is tried again when a budget, a pod or a VM has changed.
			_ = c.workload.Evict(pod.Namespace, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: grace})
		}
	}
	return drained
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
