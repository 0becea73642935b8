package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/text"
)

const maxErrorLen = 400

// Round is what one pass has to do about a node's pods.
type Round struct {
	rules *Rules
	// Remaining are the pods that have yet to go, the evicted ones too.
	Remaining []Pod
	// Blockers are the pods that forbid any eviction.
	Blockers []v1alpha1.Blocker
	// Failure says why the drain has failed; empty if it has not.
	Failure string
	// SparedVMs are the VMs, as NAMESPACE/NAME, whose pods are skipped.
	SparedVMs []string

	due []Pod
}

// Plan decides a round. It is a pure function. staying are the Nodes that pods may go to, and started is when the drain began, if it has.
func (r *Rules) Plan(node *corev1.Node, pods []Pod, staying []*corev1.Node, started, now time.Time) *Round {
	round := &Round{rules: r}
	for _, pod := range pods {
		handling, why := r.judge(pod)
		overdue := terminating(pod.Pod) && now.After(pod.DeletionTimestamp.Add(r.headroom))
		// An evicted pod comes straight back unless a cordon keeps it off.
		cameBack := (!node.Spec.Unschedulable || pod.ignoresCordon()) && !started.IsZero() && !pod.CreationTimestamp.Time.Before(started.Truncate(time.Second))
		switch {
		case handling == v1alpha1.PodSkip && pod.Labels[kubeVirtLabel] == launcher:
			round.SparedVMs = append(round.SparedVMs, pod.Namespace+"/"+pod.Annotations["kubevirt.io/domain"])
		case handling == v1alpha1.PodSkip, cameBack, pod.irreplaceable(staying):
		case overdue && !nodes.Ready(node): // only its kubelet could finish the deletion
		case handling == v1alpha1.PodBlock:
			round.Blockers = append(round.Blockers, v1alpha1.Blocker{Reason: v1alpha1.BlockerPodNotEvictable, Subject: pod.Key(), Message: why})
			round.Remaining = append(round.Remaining, pod)
		default:
			round.Remaining = append(round.Remaining, pod)
			if overdue {
				round.Failure = cmp.Or(round.Failure, fmt.Sprintf("pod %s has outlasted its grace period; look at its finalizers and its kubelet", pod.Key()))
			}
		}
	}
	if len(round.Remaining) == 0 || len(round.Blockers) > 0 {
		return round
	}

	first := turn(slices.MinFunc(round.Remaining, func(a, b Pod) int { return cmp.Compare(turn(a.Pod), turn(b.Pod)) }).Pod)
	round.due = slices.DeleteFunc(slices.Clone(round.Remaining), func(pod Pod) bool {
		return terminating(pod.Pod) || turn(pod.Pod) != first || pod.labelled("wait-completed") && !finished(pod.Pod)
	})
	return round
}

// Evict sends the round's evictions. It returns what kept the first pod from going, and whether that is
// a failure of the drain, which it is once the timeout has passed.
func (round *Round) Evict(ctx context.Context, kube client.Client, started, now time.Time) (lastError string, failed bool) {
	for _, pod := range round.due {
		err := round.rules.evict(ctx, kube, pod.Pod)
		// A conflict is the UID precondition: the pod has gone, and another has its name.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			lastError = cmp.Or(lastError, fmt.Sprintf("pod %s cannot be evicted: %s", pod.Key(), text.Line(causeOf(err), maxErrorLen)))
		}
	}
	timedOut := lastError != "" && round.rules.timeout > 0 && now.Sub(started) >= round.rules.timeout
	return cmp.Or(round.Failure, lastError), round.Failure != "" || timedOut
}

func (r *Rules) evict(ctx context.Context, kube client.Client, pod *corev1.Pod) error {
	options := &metav1.DeleteOptions{GracePeriodSeconds: r.gracePeriod(pod), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
	var err error
	// Only an eviction lets KubeVirt keep a VM running.
	if r.spec.DisableEviction && pod.Labels[kubeVirtLabel] != launcher {
		err = kube.Delete(ctx, pod, &client.DeleteOptions{GracePeriodSeconds: options.GracePeriodSeconds, Preconditions: options.Preconditions})
	} else {
		err = kube.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options,
		})
	}
	if err == nil {
		log.FromContext(ctx).Info("Evicted a pod", "Pod", nameOf(pod), "Node", pod.Spec.NodeName)
	}
	return err
}

// causeOf prefers the detail in which the API server names a disruption budget.
func causeOf(err error) string {
	if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		return cause.Message
	}
	return err.Error()
}
