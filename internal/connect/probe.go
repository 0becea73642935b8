package connect

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/text"
)

const (
	// probeInterval keeps a cluster at rest under one request a minute, with the two that a pass makes every five.
	probeInterval = 2 * time.Minute
	// retryInterval follows a probe that did not get as far as a request.
	retryInterval = 30 * time.Second
	probeTimeout  = 20 * time.Second
	maxMessageLen = 800
)

// Connector returns the address of a cluster's LINSTOR, and the transport to use for it. A Pool does.
type Connector interface {
	Connect(ctx context.Context, cluster client.ObjectKey, access v1alpha1.LinstorAccess) (string, http.RoundTripper, error)
}

// Finding is the outcome of a probe, in the terms of the LinstorReachable condition.
type Finding struct {
	Status          metav1.ConditionStatus
	Reason, Message string
	Version         string
}

// Prober asks each cluster's LINSTOR for its version now and then, and remembers the outcome.
// Different clusters may be probed at once.
type Prober struct {
	Connector Connector
	Clock     clock.PassiveClock

	mu      sync.Mutex
	started time.Time
	probes  map[client.ObjectKey]probe
}

type probe struct {
	access  v1alpha1.LinstorAccess
	finding Finding
	// quietUntil is when LINSTOR may be asked again.
	quietUntil time.Time
}

// Probe asks LINSTOR unless it was asked lately in the same way. It reports whether Finding has
// something new, and when to call again.
func (p *Prober) Probe(ctx context.Context, cluster client.ObjectKey, access v1alpha1.LinstorAccess) (changed bool, again time.Duration) {
	now := p.Clock.Now()
	last, started := p.recall(cluster, now)
	if last.access == access && now.Before(last.quietUntil) {
		return false, last.quietUntil.Sub(now)
	}

	finding, asked := p.ask(ctx, cluster, access)
	// Just after a start no cluster is connected yet, and a probe that a shutdown cuts short shows nothing.
	if ctx.Err() != nil || finding.Reason == v1alpha1.ClusterNotConnectedReason && now.Sub(started) < retryInterval {
		return false, retryInterval
	}
	this := probe{access: access, finding: finding}
	again = retryInterval
	if asked {
		this.quietUntil, again = now.Add(probeInterval), probeInterval
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.probes[cluster] = this
	return last.access != access || last.finding != finding, again
}

func (p *Prober) recall(cluster client.ObjectKey, now time.Time) (last probe, started time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.probes == nil {
		p.probes, p.started = map[client.ObjectKey]probe{}, now
	}
	return p.probes[cluster], p.started
}

// ask also reports whether it got as far as a request.
func (p *Prober) ask(ctx context.Context, cluster client.ObjectKey, access v1alpha1.LinstorAccess) (Finding, bool) {
	if access.Disabled {
		return Finding{Status: metav1.ConditionUnknown, Reason: v1alpha1.DisabledReason, Message: "the policy has linstor.disabled"}, false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	address, transport, err := p.Connector.Connect(ctx, cluster, access)
	if err != nil {
		return failure(err), false
	}
	storage, err := linstor.New(address, transport)
	if err != nil {
		return failure(err), false
	}
	version, err := storage.Version(ctx)
	if err != nil {
		return failure(err), true
	}
	return Finding{
		Status: metav1.ConditionTrue, Reason: v1alpha1.ReachableReason,
		Message: "LINSTOR answers at " + address, Version: text.Line(version.String(), 40),
	}, true
}

func failure(err error) Finding {
	reason := v1alpha1.UnreachableReason
	if errors.Is(err, clustercache.ErrClusterNotConnected) {
		reason = v1alpha1.ClusterNotConnectedReason
	}
	return Finding{Status: metav1.ConditionFalse, Reason: reason, Message: text.Line(err.Error(), maxMessageLen)}
}

// Finding returns the last outcome for a cluster, if it was probed with this access.
func (p *Prober) Finding(cluster client.ObjectKey, access v1alpha1.LinstorAccess) (Finding, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last, found := p.probes[cluster]
	return last.finding, found && last.access == access
}

// Forget is for a cluster that is no longer probed.
func (p *Prober) Forget(cluster client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.probes, cluster)
}
