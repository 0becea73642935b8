package policy

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
)

// Clusters finds what policies can govern: Cluster API's Clusters, if it is installed, and the cluster that decant runs in.
// That one is given as a Cluster named v1alpha1.LocalCluster, which exists only in memory.
type Clusters struct {
	Reader client.Reader
	// LocalNamespace is the manager's own. Empty means that no local policy is honoured.
	LocalNamespace string
}

// Get returns nil if there is no such cluster.
func (c Clusters) Get(ctx context.Context, key client.ObjectKey) (*clusterv1.Cluster, error) {
	if key.Name == v1alpha1.LocalCluster {
		return c.local(key.Namespace), nil
	}
	cluster := &clusterv1.Cluster{}
	switch err := c.Reader.Get(ctx, key, cluster); {
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the Cluster: %w", err)
	}
	return cluster, nil
}

// List returns the clusters of a namespace.
func (c Clusters) List(ctx context.Context, namespace string) ([]clusterv1.Cluster, error) {
	var list clusterv1.ClusterList
	if err := c.Reader.List(ctx, &list, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing Clusters: %w", err)
	}
	if local := c.local(namespace); local != nil {
		return append(list.Items, *local), nil
	}
	return list.Items, nil
}

func (c Clusters) local(namespace string) *clusterv1.Cluster {
	if namespace != c.LocalNamespace {
		return nil
	}
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.LocalCluster}}
	cluster.Status.Initialization.ControlPlaneInitialized = new(true)
	return cluster
}

// Governed returns the names of those clusters that a policy of the set governs.
func (s Set) Governed(clusters []clusterv1.Cluster) []string {
	var names []string
	for i := range clusters {
		if s.Governing(&clusters[i]) != nil {
			names = append(names, clusters[i].Name)
		}
	}
	return names
}
