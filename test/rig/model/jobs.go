package model

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/test/rig/kube"
)

const defaultBackoffLimit = 6

// stepJobs runs one pod at a time for each Job that is not suspended, until one succeeds or too many have failed. It does not back off.
// It is also the garbage collector, for Jobs that a Node owns and for the pods of Jobs.
func (c controllers) stepJobs(tick *Tick) {
	for _, job := range kube.All[*batchv1.Job](c.store) {
		switch {
		case slices.ContainsFunc(job.OwnerReferences, c.isLostNode):
			c.store.Remove(job)
		case len(job.Status.Conditions) == 0 && !ptr.Deref(job.Spec.Suspend, false):
			c.runJob(tick, job)
		}
	}
	for _, pod := range kube.All[*corev1.Pod](c.store) {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "Job" {
			if job := kube.Lookup[*batchv1.Job](c.store, pod.Namespace, owner.Name); job == nil || job.UID != owner.UID {
				c.store.Remove(pod)
			}
		}
	}
}

func (c controllers) isLostNode(owner metav1.OwnerReference) bool {
	node := kube.Lookup[*corev1.Node](c.store, "", owner.Name)
	return owner.Kind == "Node" && (node == nil || node.UID != owner.UID)
}

func (c controllers) runJob(tick *Tick, job *batchv1.Job) {
	status := batchv1.JobStatus{StartTime: cmp.Or(job.Status.StartTime, new(tick.stamp()))}
	for _, pod := range kube.All[*corev1.Pod](c.store) {
		switch {
		case !metav1.IsControlledBy(pod, job):
		case pod.Status.Phase == corev1.PodSucceeded:
			status.Succeeded++
		case pod.Status.Phase == corev1.PodFailed:
			status.Failed++
		default:
			status.Active++
		}
	}
	end := func(conditionType batchv1.JobConditionType, reason, message string) {
		status.Conditions = []batchv1.JobCondition{{
			Type: conditionType, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: tick.stamp(),
		}}
	}
	switch {
	case status.Succeeded > 0:
		end(batchv1.JobComplete, batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods")
	case status.Failed > ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit):
		end(batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit")
	case status.Active == 0:
		kube.Add(c.store, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: job.Namespace, GenerateName: job.Name + "-",
				Labels:          labels.Merge(job.Spec.Template.Labels, labels.Set{batchv1.JobNameLabel: job.Name}),
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))},
			},
			Spec: *job.Spec.Template.Spec.DeepCopy(),
		})
	}
	kube.Edit(c.store, job, func(job *batchv1.Job) { job.Status = status })
}
