package promotion

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/nodes"
)

// choose returns the worker to promote now; nil if none is, and then what is waited for, if anything. It is a pure function.
// A control-plane node that is down counts until its Node is deleted, since it is still a member of etcd.
func (r *ruleSet) choose(all []*corev1.Node, leaving map[string]clusterapi.Machine) (chosen *corev1.Node, wait string) {
	inZone, members := map[string]int{}, 0
	var candidates []*corev1.Node
	for _, node := range all {
		status, promoted := node.Annotations[v1alpha1.PromoteStatusAnnotation]
		switch {
		case promoted && status != complete:
			return nil, fmt.Sprintf("the promotion of %s has not completed; once the node is in order, remove its annotation %s", node.Name, v1alpha1.PromoteStatusAnnotation)
		case promoted && !nodes.ControlPlane(node):
			return nil, node.Name + " has been promoted, but has no control-plane role label yet; if that lasts, read its Job's log"
		case nodes.ControlPlane(node):
			members++
			inZone[node.Labels[corev1.LabelTopologyZone]]++
		case healthy(node) && leaving[node.Name].Machine == nil && r.selector.Matches(labels.Set(node.Labels)):
			candidates = append(candidates, node)
		}
	}
	switch {
	case members >= r.wanted:
		return nil, ""
	case len(candidates) == 0:
		return nil, "no worker is healthy, schedulable and selected by promotion.nodeSelector; add one"
	// An even number of members tolerates no more faults than one fewer, so it is only ever a step on the way.
	case members%2 == 1 && members+1 < r.wanted && len(candidates) < 2:
		return nil, fmt.Sprintf("only %s is eligible, which would make the number of control-plane nodes even; add another worker", candidates[0].Name)
	}
	return slices.MinFunc(candidates, func(a, b *corev1.Node) int {
		return cmp.Or(
			cmp.Compare(inZone[a.Labels[corev1.LabelTopologyZone]], inZone[b.Labels[corev1.LabelTopologyZone]]),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}), ""
}

// healthy takes any condition but Ready for a complaint, as the kubelet's and the node problem detector's are.
func healthy(node *corev1.Node) bool {
	_, maintained := node.Annotations[ledger.MaintenanceAnnotation]
	return nodes.Schedulable(node) && !maintained && node.DeletionTimestamp == nil &&
		!slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type != corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
}
