package model

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/test/rig/kube"
)

// stepDisruptionBudgets keeps the status that evictions go by.
func (c controllers) stepDisruptionBudgets(*Tick) {
	for _, budget := range kube.All[*policyv1.PodDisruptionBudget](c.store) {
		if status := c.statusOf(budget); !equality.Semantic.DeepEqual(status, budget.Status) {
			kube.Edit(c.store, budget, func(budget *policyv1.PodDisruptionBudget) { budget.Status = status })
		}
	}
}

func (c controllers) statusOf(budget *policyv1.PodDisruptionBudget) policyv1.PodDisruptionBudgetStatus {
	pods := slices.DeleteFunc(kube.All[*corev1.Pod](c.store), func(pod *corev1.Pod) bool { return !kube.Covers(budget, pod) })
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, ExpectedPods: c.expectedPods(pods)}
	for _, pod := range pods {
		if !isDeleting(pod) && kube.IsReady(pod) {
			status.CurrentHealthy++
		}
	}
	scaled := func(value *intstr.IntOrString) int32 {
		count, _ := intstr.GetScaledValueFromIntOrPercent(value, int(status.ExpectedPods), true)
		return int32(count) //nolint:gosec // It is a count of pods.
	}
	status.DesiredHealthy = scaled(budget.Spec.MinAvailable)
	if budget.Spec.MaxUnavailable != nil {
		status.DesiredHealthy = max(0, status.ExpectedPods-scaled(budget.Spec.MaxUnavailable))
	}
	status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)
	return status
}

// expectedPods counts the replicas of each pod's StatefulSet, and any other pod as one.
func (c controllers) expectedPods(pods []*corev1.Pod) (expected int32) {
	counted := map[*appsv1.StatefulSet]bool{}
	for _, pod := range pods {
		var set *appsv1.StatefulSet
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "StatefulSet" {
			set = kube.Lookup[*appsv1.StatefulSet](c.store, pod.Namespace, owner.Name)
		}
		switch {
		case set == nil:
			expected++
		case !counted[set]:
			counted[set] = true
			expected += ptr.Deref(set.Spec.Replicas, 1)
		}
	}
	return expected
}
