package nodes

import (
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

func repels(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }

// Tainted reports whether a Node is set aside for pods with a toleration. The taints that only mirror its state do not count.
func Tainted(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return repels(&taint) && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	})
}

// Takes applies the scheduler's rules about nodes to a new pod, but not those about free resources or other pods.
func Takes(node *corev1.Node, pod *corev1.Pod) bool {
	if !Schedulable(node) {
		return false
	}
	if _, found := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, repels, true); found {
		return false
	}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return err == nil && matches
}
