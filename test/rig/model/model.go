// Package model holds small models of the controllers that are real in the lab: Cluster API's core manager,
// kube-controller-manager and kube-scheduler.
//
// Each model is level-triggered and writes only when something has to change, so a driver can step them all until
// the stores stand still. They take no time, except where the real controller has a fixed delay.
package model

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/rig/kube"
)

// Model is one controller.
type Model struct {
	Name string
	Step func(*Tick)
}

// Tick is the time of one step, and collects when the model wants its next.
type Tick struct {
	Now time.Time
	// Wake is the earliest deadline that was not reached, or zero.
	Wake time.Time
	// Poll is like Wake, for a step that will find nothing new unless something else changes first.
	Poll time.Time
}

// Reached reports whether a deadline has come, and asks for a step at that time if it has not.
func (t *Tick) Reached(deadline time.Time) bool {
	return t.await(deadline, &t.Wake)
}

func (t *Tick) await(deadline time.Time, next *time.Time) bool {
	if !t.Now.Before(deadline) {
		return true
	}
	if next.IsZero() || deadline.Before(*next) {
		*next = deadline
	}
	return false
}

func (t *Tick) stamp() metav1.Time {
	return metav1.NewTime(t.Now.Truncate(time.Second))
}

// ClusterAPI returns the models of Cluster API's core manager, for one workload cluster.
func ClusterAPI(management, workload *kube.Store) []Model {
	stores := clusters{management: management, workload: workload}
	return []Model{
		{"cluster", stores.stepClusters},
		{"machine-deployment", newDeployments(stores).step},
		{"machine", stores.stepMachines},
		{"machine-health-check", stores.stepHealthChecks},
		{"machine-deletion", newDeletions(stores).step},
	}
}

// Kubernetes returns the models of a workload cluster's controllers and scheduler.
func Kubernetes(workload *kube.Store) []Model {
	cluster := controllers{store: workload}
	return []Model{
		{"node-lifecycle", cluster.stepNodes},
		{"pod-garbage", newPodGarbage(workload).step},
		{"volume-protection", cluster.stepProtection},
		{"stateful-set", cluster.stepStatefulSets},
		{"job", cluster.stepJobs},
		{"disruption", cluster.stepDisruptionBudgets},
		{"volume-binder", cluster.stepBinder},
		{"scheduler", cluster.stepScheduler},
		{"attach-detach", cluster.stepAttachments},
	}
}

// clusters is what Cluster API's controllers see.
type clusters struct {
	management, workload *kube.Store
}

// controllers is what the workload cluster's own controllers see.
type controllers struct {
	store *kube.Store
}

func isDeleting(obj client.Object) bool {
	return obj.GetDeletionTimestamp() != nil
}

func selects(selector *metav1.LabelSelector, obj client.Object) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(obj.GetLabels()))
}

type conditioned interface {
	client.Object
	GetConditions() []metav1.Condition
	SetConditions([]metav1.Condition)
}

// setCondition writes a condition if it differs, and returns the current object.
func setCondition[T conditioned](store *kube.Store, tick *Tick, obj T, conditionType string, holds bool, reason string) T {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	if c := meta.FindStatusCondition(obj.GetConditions(), conditionType); c != nil && c.Status == status && c.Reason == reason {
		return obj
	}
	return kube.Edit(store, obj, func(obj T) {
		conditions := obj.GetConditions()
		meta.SetStatusCondition(&conditions, metav1.Condition{Type: conditionType, Status: status, Reason: reason, LastTransitionTime: tick.stamp()})
		obj.SetConditions(conditions)
	})
}
