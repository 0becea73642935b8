package kube

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// AdmitEvictions registers an admission webhook. It may write to the store, and its error refuses the eviction.
func (s *Store) AdmitEvictions(webhook func(*corev1.Pod) error) {
	s.evictionWebhook = webhook
}

// Evict is the eviction subresource. Like the real one it trusts the status of a disruption budget.
func (s *Store) Evict(namespace, name string, options metav1.DeleteOptions) error {
	pod := Lookup[*corev1.Pod](s, namespace, name)
	kind := s.Kind(pod)
	if pod == nil {
		return apierrors.NewNotFound(resource(kind), name)
	}
	if s.evictionWebhook != nil {
		if err := s.evictionWebhook(pod); err != nil {
			return err
		}
	}
	budget, err := s.budgetToCharge(pod)
	if err != nil {
		return err
	}
	if err := checkPreconditions(kind, pod, options.Preconditions); err != nil {
		return err
	}
	if budget != nil {
		Edit(s, budget, func(budget *policyv1.PodDisruptionBudget) { budget.Status.DisruptionsAllowed-- })
	}
	s.RemoveWithin(pod, options.GracePeriodSeconds)
	return nil
}

// budgetToCharge returns the budget that a pod's eviction uses up, if any, or the refusal.
func (s *Store) budgetToCharge(pod *corev1.Pod) (*policyv1.PodDisruptionBudget, error) {
	if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
		return nil, nil
	}
	budgets := slices.DeleteFunc(All[*policyv1.PodDisruptionBudget](s), func(budget *policyv1.PodDisruptionBudget) bool { return !Covers(budget, pod) })
	if len(budgets) == 0 {
		return nil, nil
	}
	if len(budgets) > 1 {
		err := apierrors.NewInternalError(errors.New("several budgets"))
		err.ErrStatus.Message, err.ErrStatus.Details = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.", nil
		return nil, err
	}
	budget := budgets[0]
	status := &budget.Status
	sparesUnhealthy := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0
	switch {
	case !IsReady(pod) && sparesUnhealthy:
		return nil, nil
	case status.ObservedGeneration < budget.Generation:
		return nil, violation(fmt.Sprintf("The disruption budget %s is still being processed by the server.", budget.Name))
	case status.DisruptionsAllowed <= 0:
		return nil, violation(fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently",
			budget.Name, status.DesiredHealthy, status.CurrentHealthy))
	}
	return budget, nil
}

func violation(cause string) error {
	err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: cause}}
	return err
}

// Covers reports whether a disruption budget selects a pod.
func Covers(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
}

// IsReady reports whether a pod's Ready condition is true.
func IsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
