// Package background lets a slow write to LINSTOR outlive the pass that made it. LINSTOR answers a write only when
// every satellite concerned has, and that must hold up neither the report nor another volume.
//
// Nothing here has to survive a restart: every write may be repeated, and what it is for is on record before it is made.
package background

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/ledger"
)

// Timeout is how long a pass waits for the answer to one write.
const Timeout = time.Second

// lifetime ends a job that goes on for ever.
const lifetime = 30 * time.Minute

// Job is work that has outlived its pass.
type Job struct {
	Since time.Time
	// Record is what the job stores on its volume, which LINSTOR may not show yet.
	Record ledger.Volume
}

// Jobs are those of all clusters. The zero value is ready to use.
type Jobs struct {
	mu        sync.Mutex
	byCluster map[string]map[string]Job
}

// Pass is one pass's view of the jobs of its cluster. With a nil Pass, all work is waited for.
type Pass struct {
	jobs    *Jobs
	cluster string
	over    chan struct{}
}

// Begin starts a pass. The caller must End it.
func (j *Jobs) Begin(cluster string) *Pass {
	if j == nil {
		return nil
	}
	return &Pass{jobs: j, cluster: cluster, over: make(chan struct{})}
}

// End lets the jobs go on that the pass has left behind.
func (p *Pass) End() {
	if p != nil {
		close(p.over)
	}
}

// Running returns the jobs by name. It must be called before anything is read: what a job changes is seen for
// certain only if it had ended by then.
func (p *Pass) Running() map[string]Job {
	if p == nil {
		return nil
	}
	p.jobs.mu.Lock()
	defer p.jobs.mu.Unlock()
	return maps.Clone(p.jobs.byCluster[p.cluster])
}

// Do runs work, and returns when it has finished or one of its writes through Transport has proved slow.
// In that case the rest of it runs after the pass has ended, so the two never share their data.
func (p *Pass) Do(ctx context.Context, name string, job Job, work func(context.Context) error) (finished bool, err error) {
	if p == nil {
		return true, work(ctx)
	}
	slow := make(chan struct{})
	own, cancel := context.WithCancel(context.WithValue(context.WithoutCancel(ctx), slowKey{}, sync.OnceFunc(func() { close(slow) })))
	defer context.AfterFunc(ctx, cancel)()

	result := make(chan error, 1)
	p.start(own, name, job, func(ctx context.Context) error {
		defer cancel()
		return work(ctx)
	}, result)
	select {
	case err := <-result:
		return true, err
	case <-slow:
		go func() {
			if err := <-result; err != nil {
				log.FromContext(ctx).Error(err, "A call that outlived its pass has failed")
			}
		}()
		return false, nil
	}
}

// Go starts work that no pass waits for, and that touches none of a pass's data. With a nil Pass it does nothing.
func (p *Pass) Go(ctx context.Context, name string, job Job, work func(context.Context)) {
	if p != nil {
		p.start(context.WithoutCancel(ctx), name, job, func(ctx context.Context) error {
			work(ctx)
			return nil
		}, make(chan error, 1))
	}
}

func (p *Pass) start(ctx context.Context, name string, job Job, work func(context.Context) error, result chan<- error) {
	j := p.jobs
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.byCluster == nil {
		j.byCluster = map[string]map[string]Job{}
	}
	if j.byCluster[p.cluster] == nil {
		j.byCluster[p.cluster] = map[string]Job{}
	}
	j.byCluster[p.cluster][name] = job

	go func() {
		ctx, cancel := context.WithTimeout(ctx, lifetime)
		defer cancel()
		err := work(ctx)
		j.mu.Lock()
		if delete(j.byCluster[p.cluster], name); len(j.byCluster[p.cluster]) == 0 {
			delete(j.byCluster, p.cluster)
		}
		j.mu.Unlock()
		result <- err
	}()
}

type slowKey struct{}

// Transport times the writes that are made under Do. Reads are always waited for, since a proof must not grow old.
// A nil next means the default transport.
func (p *Pass) Transport(next http.RoundTripper) http.RoundTripper {
	if p == nil {
		return next
	}
	return transport{next: cmp.Or(next, http.DefaultTransport), over: p.over}
}

type transport struct {
	next http.RoundTripper
	over <-chan struct{}
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if leave, ok := req.Context().Value(slowKey{}).(func()); ok && req.Method != http.MethodGet {
		timer := time.AfterFunc(Timeout, leave)
		defer func() {
			if !timer.Stop() {
				<-t.over
			}
		}()
	}
	return t.next.RoundTrip(req)
}
