package app

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/policy"
)

// localClusters stands a Cluster in for the one that decant runs in, as the manager does, beside each local policy.
// Only the manager knows its own namespace, so a policy counts until that has refused it.
func localClusters(policies policy.Set) []*clusterv1.Cluster {
	var clusters []*clusterv1.Cluster
	for _, p := range policies {
		active := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ActiveCondition)
		refused := active != nil && active.Reason == v1alpha1.WrongNamespaceReason
		if p.Spec.Local && !refused && !slices.ContainsFunc(clusters, func(c *clusterv1.Cluster) bool { return c.Namespace == p.Namespace }) {
			clusters = append(clusters, &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: v1alpha1.LocalCluster}})
		}
	}
	return clusters
}

// IsLocal reports whether a Cluster stands in for the one that decant runs in.
func IsLocal(cluster *clusterv1.Cluster) bool { return cluster.Name == v1alpha1.LocalCluster }
