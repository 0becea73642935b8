package evacuation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/nodes"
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

func (p *Plan) dormant(pod *corev1.Pod) bool { return slices.Contains(p.request.Dormant, pod) }

// survivesDrain reports whether a pod belongs to its node, so that no drain evicts it.
func survivesDrain(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror || owner != nil && owner.Kind == "DaemonSet"
}

func isLinstorController(pod *corev1.Pod) bool {
	return pod.Labels["app.kubernetes.io/component"] == "linstor-controller"
}

// canRun reports whether a pod is on a node, or could be scheduled there.
func canRun(pod *corev1.Pod, node *corev1.Node) bool {
	return node != nil && pod.Spec.NodeName == node.Name || nodes.Takes(node, pod)
}
