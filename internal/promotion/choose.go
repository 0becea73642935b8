package promotion

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/nodes"
)

// choose returns the worker to promote now; nil if none is. It is a pure function.
// A control-plane node that is down counts until its Node is deleted, since it is still a member of etcd.
func (r *Rules) choose(all []*corev1.Node, leaving map[string]bool) *corev1.Node {
	if r == nil {
		return nil
	}
	inZone, members := map[string]int{}, 0
	var candidates []*corev1.Node
	for _, node := range all {
		status, promoted := node.Annotations[v1alpha1.PromoteStatusAnnotation]
		switch {
		case promoted && (status != complete || !nodes.ControlPlane(node)):
			return nil
		case nodes.ControlPlane(node):
			members++
			inZone[node.Labels[corev1.LabelTopologyZone]]++
		case healthy(node) && !leaving[node.Name] && r.selector.Matches(labels.Set(node.Labels)):
			candidates = append(candidates, node)
		}
	}
	// An even number of members tolerates no more faults than one fewer, so it is only ever a step on the way.
	if members >= r.wanted || len(candidates) == 0 || members%2 == 1 && members+1 < r.wanted && len(candidates) < 2 {
		return nil
	}
	return slices.MinFunc(candidates, func(a, b *corev1.Node) int {
		return cmp.Or(
			cmp.Compare(inZone[a.Labels[corev1.LabelTopologyZone]], inZone[b.Labels[corev1.LabelTopologyZone]]),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

// healthy takes any condition but Ready for a complaint, as the kubelet's and the node problem detector's are.
func healthy(node *corev1.Node) bool {
	_, maintained := node.Annotations[ledger.MaintenanceAnnotation]
	return nodes.Schedulable(node) && !maintained && node.DeletionTimestamp == nil &&
		!slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type != corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
}
