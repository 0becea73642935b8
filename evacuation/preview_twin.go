package evacuation

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/internal/linstor"
)

// addTwin adds a healthy node with the labels and the storage pools of an old one, and nothing on its disks.
func (s *rehearsal) addTwin(model *removal, name string) {
	s.joined = append(s.joined, name)
	renamed := func(values map[string]string) map[string]string {
		values = maps.Clone(values)
		for key, value := range values {
			if value != "" && (value == model.nodeName() || value == model.satellite()) {
				values[key] = name
			}
		}
		return values
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	if model.kube != nil {
		node.Labels = renamed(model.kube.Labels)
		node.Spec.Taints = filter(model.kube.Spec.Taints, fromTemplate)
	}
	s.nodes[name] = node
	if model.host == nil {
		return
	}

	satellite := &linstor.Node{Name: name, Status: "ONLINE", Props: renamed(model.host.Props), Layers: model.host.Layers}
	if closure := model.host.closure; closure != nil {
		reopen := closure.Reopen(satellite)
		maps.Copy(satellite.Props, reopen.Set)
		maps.DeleteFunc(satellite.Props, func(key, _ string) bool { return slices.Contains(reopen.Delete, key) })
	}
	// The Piraeus operator closes the node of a deleted Machine. That says nothing of a new node, unless the others are closed too.
	if s.reallyDeleted(model) && !s.othersClosed() {
		delete(satellite.Props, linstor.AutoplaceTargetProp)
	}
	for _, pool := range model.host.Pools {
		blank := *pool
		if !pool.Shared(model.satellite()) {
			blank.Space, blank.Free, blank.Problem = name+";"+pool.Name, pool.Total, ""
			blank.FailedReplica, blank.Reserved = "", 0
		}
		satellite.Pools = append(satellite.Pools, &blank)
	}
	h := &host{Node: satellite, kube: node}
	s.hosts, s.hostByName[name] = append(s.hosts, h), h
}

func (s *rehearsal) reallyDeleted(r *removal) bool { return r.machine.Deleting() && !s.deletedHere[r] }

// othersClosed reports whether there are old nodes in service, and none of them takes new replicas.
func (s *rehearsal) othersClosed() bool {
	others := filter(s.models, func(r *removal) bool { return r.host != nil && !s.reallyDeleted(r) })
	return len(others) > 0 && !slices.ContainsFunc(others, func(r *removal) bool {
		return r.host.closure != nil || linstor.Enabled(linstor.AutoplaceTargetProp, true, r.host.Props)
	})
}

// fromTemplate reports whether a taint would be on a new node too, unlike those that tell of one node's state.
func fromTemplate(taint corev1.Taint) bool {
	return !strings.HasPrefix(taint.Key, "node.kubernetes.io/") && !strings.HasPrefix(taint.Key, "node.cluster.x-k8s.io/") &&
		!strings.HasSuffix(taint.Key, "ClusterAutoscaler")
}
