package model

import (
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decant-project/decant/test/rig/kube"
)

// Kubernetes' default delays.
const (
	defaultToleration = 5 * time.Minute
	orphanQuarantine  = 40 * time.Second
)

var (
	cordonTaint      = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	notReadyTaint    = corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	unreachableTaint = corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}
)

// stepNodes taints nodes by their state, and evicts from those that stay unready.
// There are no leases: the stand-ins themselves mark a silent node as unreachable.
func (c controllers) stepNodes(tick *Tick) {
	for _, node := range kube.All[*corev1.Node](c.store) {
		ready := readiness(node)
		if hasTaint(node, cordonTaint) != node.Spec.Unschedulable || hasTaint(node, notReadyTaint) != (ready == corev1.ConditionFalse) ||
			hasTaint(node, unreachableTaint) != (ready == corev1.ConditionUnknown) {
			kube.Edit(c.store, node, func(node *corev1.Node) {
				dated := cordonTaint
				dated.TimeAdded = new(metav1.NewTime(tick.Now.Truncate(time.Second)))
				setTaint(node, dated, node.Spec.Unschedulable)
				setTaint(node, notReadyTaint, ready == corev1.ConditionFalse)
				setTaint(node, unreachableTaint, ready == corev1.ConditionUnknown)
			})
		}
		if condition := nodeCondition(node, corev1.NodeReady); condition != nil && ready != corev1.ConditionTrue &&
			tick.Reached(condition.LastTransitionTime.Add(defaultToleration)) {
			c.evictFrom(node)
		}
	}
}

// evictFrom deletes the pods that do not tolerate an unready node. With no kubelet to finish that, they stay terminating.
func (c controllers) evictFrom(node *corev1.Node) {
	for _, pod := range podsOn(c.store, node.Name) {
		if !isDaemon(pod) && !isDeleting(pod) && !tolerates(pod, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}) {
			c.store.Remove(pod)
		}
	}
}

// podGarbage removes the pods of Nodes that no longer exist.
type podGarbage struct {
	store    *kube.Store
	orphaned map[types.UID]time.Time
}

func newPodGarbage(store *kube.Store) *podGarbage {
	return &podGarbage{store: store, orphaned: map[types.UID]time.Time{}}
}

func (g *podGarbage) step(tick *Tick) {
	for _, pod := range kube.All[*corev1.Pod](g.store) {
		if pod.Spec.NodeName == "" || kube.Lookup[*corev1.Node](g.store, "", pod.Spec.NodeName) != nil {
			continue
		}
		if _, seen := g.orphaned[pod.UID]; !seen {
			g.orphaned[pod.UID] = tick.Now
		}
		if tick.Reached(g.orphaned[pod.UID].Add(orphanQuarantine)) {
			g.store.RemoveWithin(pod, new(int64(0)))
		}
	}
}

func nodeCondition(node *corev1.Node, conditionType corev1.NodeConditionType) *corev1.NodeCondition {
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == conditionType {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}

func readiness(node *corev1.Node) corev1.ConditionStatus {
	if condition := nodeCondition(node, corev1.NodeReady); condition != nil {
		return condition.Status
	}
	return corev1.ConditionFalse
}

func hasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return taint.MatchTaint(&t) })
}

func setTaint(node *corev1.Node, taint corev1.Taint, wanted bool) {
	if !wanted {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return taint.MatchTaint(&t) })
	} else if !hasTaint(node, taint) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

func tolerates(pod *corev1.Pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, false) })
}

func podsOn(store *kube.Store, node string) []*corev1.Pod {
	return slices.DeleteFunc(kube.All[*corev1.Pod](store), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node })
}

func isDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
