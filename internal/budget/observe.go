package budget

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/seq"
)

// NewCluster applies a policy's limits to the Nodes that nodes.List has returned. If no window is open, it also says when one opens.
func NewCluster(spec *v1alpha1.EvacuationPolicySpec, all []*corev1.Node, machines []clusterapi.Machine, now time.Time) (cluster Cluster, opening time.Time) {
	cluster.MaxUnavailable = policy.MaxUnavailable(spec, len(all))
	deleted, updating := Deleted(all, machines), seq.Filter(machines, clusterapi.Machine.Updating)
	for _, node := range all {
		m, leaving := deleted[node.Name]
		cluster.Nodes = append(cluster.Nodes, Node{
			Name: node.Name, Down: !nodes.Ready(node), Cordoned: node.Spec.Unschedulable, Impaired: nodes.Impaired(node), Taints: nodes.Dedications(node),
			Roles: nodes.Roles(node), JustCordoned: nodes.JustCordoned(node, now), Leaving: leaving, Released: leaving && !m.Held(),
			Failed:   !nodes.Ready(node) && !now.Before(nodes.LosesPodsAt(node)),
			Updating: slices.ContainsFunc(updating, func(m clusterapi.Machine) bool { return nodes.Runs(m, node) }),
		})
	}

	windows, err := ParseWindows(spec.Windows)
	if err != nil {
		cluster.Closed = fmt.Sprintf("the policy is invalid: %v", err)
	} else if opening = windows.NextOpening(now); !opening.IsZero() {
		cluster.Closed = "the next of the policy's windows opens at " + opening.UTC().Format(time.RFC3339)
	}
	return cluster, opening
}

// Deleted returns the deleted Machines by the names of the Nodes that they still have.
func Deleted(all []*corev1.Node, machines []clusterapi.Machine) map[string]clusterapi.Machine {
	deleted := map[string]clusterapi.Machine{}
	for _, m := range machines {
		if node := nodes.Named(all, m.NodeName()); m.Deleting() && node != nil && nodes.Runs(m, node) {
			deleted[node.Name] = m
		}
	}
	return deleted
}
