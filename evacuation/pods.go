package evacuation

import (
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/ephemeral"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func claimsOf(pod *corev1.Pod) []client.ObjectKey {
	var claims []client.ObjectKey
	for i := range pod.Spec.Volumes {
		switch source := &pod.Spec.Volumes[i]; {
		case source.PersistentVolumeClaim != nil:
			claims = append(claims, client.ObjectKey{Namespace: pod.Namespace, Name: source.PersistentVolumeClaim.ClaimName})
		case source.Ephemeral != nil:
			claims = append(claims, client.ObjectKey{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, source)})
		}
	}
	return claims
}

func nameOf(object client.Object) string { return client.ObjectKeyFromObject(object).String() }

func terminating(object client.Object) bool { return !object.GetDeletionTimestamp().IsZero() }

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func unscheduled(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" && !terminating(pod) }

// survivesDrain reports whether a pod belongs to its node, so that no drain evicts it.
func survivesDrain(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror || owner != nil && owner.Kind == "DaemonSet"
}

func isLinstorController(pod *corev1.Pod) bool {
	return pod.Labels["app.kubernetes.io/component"] == "linstor-controller"
}

func ready(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// readinessChanged returns when a Node last became Ready or stopped being so; zero if that is unknown.
func readinessChanged(node *corev1.Node) time.Time {
	if node != nil {
		for _, c := range node.Status.Conditions {
			if c.Type == corev1.NodeReady {
				return c.LastTransitionTime.Time
			}
		}
	}
	return time.Time{}
}

func schedulable(node *corev1.Node) bool { return ready(node) && !node.Spec.Unschedulable }

// canRun applies the scheduler's rules about nodes, but not those about free resources or other pods.
func canRun(pod *corev1.Pod, node *corev1.Node) bool {
	if node != nil && pod.Spec.NodeName == node.Name {
		return true
	}
	if !schedulable(node) {
		return false
	}
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	if _, found := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, repels, true); found {
		return false
	}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return err == nil && matches
}
