package workloads

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

const (
	// idleTimeout outlasts the rest between two passes of a cluster.
	idleTimeout = 15 * time.Minute
	// dialTimeout is how long callers wait for a new connection before they are told that there is none.
	dialTimeout = 5 * time.Second
	dialPoll    = 50 * time.Millisecond

	parallelDials = 10
)

// Remote is Cluster API's cluster cache, connected only to the clusters that decant asks for.
type Remote struct {
	cache clustercache.ClusterCache
	clock clock.PassiveClock

	mu   sync.Mutex
	uses map[client.ObjectKey]use
	// queue is that of the cache's controller; nil until that starts, with a look at every Cluster.
	queue workqueue.TypedInterface[ctrl.Request]
}

// use is a span in which a cluster has been asked for, with no gap of idleTimeout.
type use struct{ first, last time.Time }

// NewRemote adds the cluster cache to a manager. It sets the options' ClusterFilter.
func NewRemote(ctx context.Context, mgr ctrl.Manager, options clustercache.Options, clock clock.PassiveClock) (r *Remote, err error) {
	r = &Remote{clock: clock, uses: map[client.ObjectKey]use{}}
	options.ClusterFilter = r.inUse
	r.cache, err = clustercache.SetupWithManager(ctx, mgr, options, controller.Options{MaxConcurrentReconciles: parallelDials, NewQueue: r.newQueue})
	return r, err
}

// newQueue keeps hold of the queue, since the cache would otherwise ask its filter again only when a Cluster changes.
func (r *Remote) newQueue(name string, limiter workqueue.TypedRateLimiter[ctrl.Request]) workqueue.TypedRateLimitingInterface[ctrl.Request] {
	queue := priorityqueue.New(name, func(o *priorityqueue.Opts[ctrl.Request]) { o.RateLimiter = limiter })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue = queue
	return queue
}

func (r *Remote) inUse(cluster *clusterv1.Cluster) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clock.Since(r.uses[client.ObjectKeyFromObject(cluster)].last) < idleTimeout
}

// noteUse has the cache connect to a cluster that was idle, and returns since when the cluster is in use.
func (r *Remote) noteUse(cluster client.ObjectKey) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	u, now := r.uses[cluster], r.clock.Now()
	if now.Sub(u.last) >= idleTimeout {
		maps.DeleteFunc(r.uses, func(_ client.ObjectKey, u use) bool { return now.Sub(u.last) >= idleTimeout })
		if u.first = now; r.queue != nil {
			r.queue.Add(ctrl.Request{NamespacedName: cluster})
		}
	}
	u.last = now
	r.uses[cluster] = u
	return u.first
}

// connect keeps a cluster connected. If it was idle, connect waits a moment, so that its first pass need not fail.
func (r *Remote) connect(ctx context.Context, cluster client.ObjectKey) {
	since := r.noteUse(cluster)
	// The caller's own request then reports that there is no connection.
	_ = wait.PollUntilContextCancel(ctx, dialPoll, true, func(ctx context.Context) (bool, error) {
		_, err := r.cache.GetRESTConfig(ctx, cluster)
		return !errors.Is(err, clustercache.ErrClusterNotConnected) || r.clock.Since(since) >= dialTimeout, nil
	})
}
