// Package workloads reaches the clusters that decant serves: Cluster API's through its cluster cache, and the
// local one through the manager's own connection.
package workloads

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/nodes"
)

// Clusters is safe for concurrent use.
type Clusters struct {
	remote     *Remote // nil without Cluster API
	config     *rest.Config
	local      client.Client
	localCache cache.Cache

	mu           sync.Mutex
	watchesLocal bool
	// start starts a source for the controller that has NodeChanges.
	start func(source.Source) error
}

// New takes nil for remote if Cluster API is not installed.
func New(mgr ctrl.Manager, remote *Remote) (*Clusters, error) {
	local, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return nil, fmt.Errorf("making a client for the local cluster: %w", err)
	}
	return &Clusters{remote: remote, config: mgr.GetConfig(), local: local, localCache: mgr.GetCache()}, nil
}

// GetUncachedClient returns a client for a cluster.
func (c *Clusters) GetUncachedClient(ctx context.Context, cluster client.ObjectKey) (client.Client, error) {
	switch {
	case cluster.Name == v1alpha1.LocalCluster:
		return c.local, nil
	case c.remote == nil:
		return nil, clustercache.ErrClusterNotConnected
	}
	c.remote.connect(ctx, cluster)
	return c.remote.cache.GetUncachedClient(ctx, cluster)
}

// GetRESTConfig returns the same pointer for as long as a cluster's kubeconfig stays the same.
func (c *Clusters) GetRESTConfig(ctx context.Context, cluster client.ObjectKey) (*rest.Config, error) {
	switch {
	case cluster.Name == v1alpha1.LocalCluster:
		return c.config, nil
	case c.remote == nil:
		return nil, clustercache.ErrClusterNotConnected
	}
	c.remote.connect(ctx, cluster)
	return c.remote.cache.GetRESTConfig(ctx, cluster)
}

// Connections yields the key of a Cluster when it is connected or disconnected.
func (c *Clusters) Connections(controller string) []source.Source {
	if c.remote == nil {
		return nil
	}
	return []source.Source{c.remote.cache.GetClusterSource(controller, func(_ context.Context, cluster client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(cluster)}}
	})}
}

// NodeChanges yields the key of a cluster whose Nodes are watched when one changes. It serves one controller.
func (c *Clusters) NodeChanges() source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		c.start = func(s source.Source) error { return s.Start(ctx, queue) }
		return nil
	})
}

// Watch lets the cluster cache start a source.
func (c *Clusters) Watch(s source.Source) error { return c.start(s) }

// WatchNodes starts to watch a cluster's Nodes, unless that is done. Most clusters never need it.
func (c *Clusters) WatchNodes(ctx context.Context, cluster client.ObjectKey) error {
	itself := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: cluster}}
	})
	changed := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, wasNode := e.ObjectOld.(*corev1.Node)
		after, isNode := e.ObjectNew.(*corev1.Node)
		return !wasNode || !isNode || nodes.Changed(before, after)
	}}
	if cluster.Name != v1alpha1.LocalCluster {
		return c.remote.cache.Watch(ctx, cluster, clustercache.NewWatcher(clustercache.WatcherOptions{
			Name: "decant-nodes", Watcher: c, Kind: &corev1.Node{}, EventHandler: itself, Predicates: []predicate.Predicate{changed},
		}))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watchesLocal {
		return nil
	}
	err := c.start(source.Kind[client.Object](c.localCache, &corev1.Node{}, itself, changed))
	c.watchesLocal = err == nil
	return err
}

// NodeCaching keeps only what nodes.Changed looks at.
func NodeCaching() map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{&corev1.Node{}: {Transform: func(object any) (any, error) {
		if node, ok := object.(*corev1.Node); ok {
			node.ManagedFields = nil
			nodes.Trim(node)
		}
		return object, nil
	}}}
}
