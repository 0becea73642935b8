package connect

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
)

// keepFor outlasts the pause between two passes at rest.
const keepFor = 10 * time.Minute

// Pool keeps a connection to each cluster's LINSTOR, and drops those that nobody asks for any more.
// It is safe for concurrent use, and no cluster waits for another.
type Pool struct {
	// Management must not be cached.
	Management client.Reader
	// Workload returns the same pointer for as long as a cluster's kubeconfig stays the same, as ClusterCache does.
	Workload func(ctx context.Context, cluster client.ObjectKey) (*rest.Config, error)
	Clock    clock.WithDelayedExecution

	mu    sync.Mutex
	slots map[slotKey]*slot
}

// slotKey has the access too, since a removal finishes under its own policy while another governs the cluster.
type slotKey struct {
	cluster client.ObjectKey
	access  v1alpha1.LinstorAccess
}

// slot is guarded by the pool's lock.
type slot struct {
	config     *rest.Config
	workload   *workload
	connection *Connection
	expiry     clock.Timer
}

// Connect returns LINSTOR's address, and the transport to use for it. It reads the Service, its pods and
// the Secrets afresh, and returns the last call's transport unless something has changed.
func (p *Pool) Connect(ctx context.Context, cluster client.ObjectKey, access v1alpha1.LinstorAccess) (string, http.RoundTripper, error) {
	s := p.slotFor(slotKey{cluster: cluster, access: access})
	finder := finder{access: access, management: p.Management, namespace: cluster.Namespace}
	if needsWorkload(access) {
		config, err := p.Workload(ctx, cluster)
		if err != nil {
			return "", nil, fmt.Errorf("reaching the workload cluster: %w", err)
		}
		if finder.workload, err = p.workloadFor(s, config); err != nil {
			return "", nil, err
		}
	}
	found, err := finder.find(ctx)
	if err != nil {
		return "", nil, err
	}
	connection, err := p.connectionFor(s, found)
	if err != nil {
		return "", nil, err
	}
	return connection.URL(), connection, nil
}

func (p *Pool) slotFor(key slotKey) *slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A timer that cannot be stopped is about to drop its slot.
	s := p.slots[key]
	if s == nil || !s.expiry.Stop() {
		s = &slot{}
	}
	if p.slots == nil {
		p.slots = map[slotKey]*slot{}
	}
	p.slots[key] = s
	s.expiry = p.Clock.AfterFunc(keepFor, func() { p.drop(key, s) })
	return s
}

func (p *Pool) drop(key slotKey, s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slots[key] == s {
		delete(p.slots, key)
	}
	s.replace(nil)
}

func (p *Pool) workloadFor(s *slot, config *rest.Config) (*workload, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.workload == nil || s.config != config {
		fresh, err := newWorkload(config)
		if err != nil {
			return nil, err
		}
		s.config, s.workload = config, fresh
	}
	return s.workload, nil
}

func (p *Pool) connectionFor(s *slot, found route) (*Connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.connection == nil || s.connection.route != found {
		fresh, err := newConnection(found)
		if err != nil {
			return nil, err
		}
		s.replace(fresh)
	}
	return s.connection, nil
}

func (s *slot) replace(connection *Connection) {
	if s.connection != nil {
		// Closing writes to the network, which must not happen under the lock that all clusters share.
		go s.connection.Close()
	}
	s.connection = connection
}
