package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
)

// NodeCounter counts one thing that is done to nodes, by its result.
type NodeCounter struct{ *prometheus.CounterVec }

// The counters that draino has.
var (
	Cordoned       = newNodeCounter("decant_cordoned_nodes_total", "Nodes cordoned for maintenance, by result.")
	Uncordoned     = newNodeCounter("decant_uncordoned_nodes_total", "Nodes uncordoned after maintenance, by result.")
	Drained        = newNodeCounter("decant_drained_nodes_total", "Nodes drained for maintenance, by result.")
	DrainScheduled = newNodeCounter("decant_drain_scheduled_nodes_total", "Nodes for which a trigger has fired, by result.")

	nodeCounters = []NodeCounter{Cordoned, Uncordoned, Drained, DrainScheduled}
)

func newNodeCounter(name, help string) NodeCounter {
	return NodeCounter{prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{namespaceLabel, nameLabel, "result"})}
}

// CountNode counts one node.
func CountNode(cluster types.NamespacedName, counter NodeCounter, succeeded bool) {
	counter.WithLabelValues(cluster.Namespace, cluster.Name, "succeeded").Add(oneIf(succeeded))
	counter.WithLabelValues(cluster.Namespace, cluster.Name, "failed").Add(oneIf(!succeeded))
}
