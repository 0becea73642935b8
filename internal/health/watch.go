package health

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/budget"
)

const (
	// Interval is the time between two looks at the gates, while a node waits at them.
	Interval = 10 * time.Second
	// maxAge is how long a look vouches for the gates.
	maxAge      = 3 * Interval
	defaultHold = time.Minute
)

// Watches remember for how long each cluster's gates have passed. Nothing is stored, since nobody has seen what happened
// while the manager was down: after a restart the time begins again. The zero value is ready to use.
type Watches struct {
	mu        sync.Mutex
	byCluster map[types.NamespacedName]*watch
}

// watch is for one node. The next one gets its own, so that the gates have the time to show what this one has cost.
type watch struct {
	claim types.UID
	gates []v1alpha1.HealthGate
	// looking says that a look is under way. The last one ended at looked.
	looking bool
	looked  time.Time
	results []Result
	// passing is since when each gate has passed; zero if it does not.
	passing []time.Time
}

// Answer returns what is known of a cluster's gates; nil if it has none.
func (w *Watches) Answer(cluster types.NamespacedName, gates []v1alpha1.HealthGate, now time.Time) *budget.Health {
	if len(gates) == 0 {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := w.byCluster[cluster]
	if seen != nil && (!reflect.DeepEqual(seen.gates, gates) || !seen.looking && now.Sub(seen.looked) > maxAge) {
		delete(w.byCluster, cluster)
		seen = nil
	}
	if seen == nil || seen.results == nil {
		return &budget.Health{}
	}
	return &budget.Health{Claim: seen.claim, Wait: cmp.Or(Wait(seen.results), seen.tooRecent())}
}

// tooRecent names the gate that has the longest yet to pass; empty if all have passed for long enough.
func (w *watch) tooRecent() (wait string) {
	latest := w.looked
	for i, gate := range w.gates {
		if until := w.passing[i].Add(holdOf(gate)); until.After(latest) {
			latest, wait = until, fmt.Sprintf("gate %s passes, and has to until %s", gate.Name, until.UTC().Format(time.RFC3339))
		}
	}
	return wait
}

func holdOf(gate v1alpha1.HealthGate) time.Duration {
	return ptr.Deref(gate.For, metav1.Duration{Duration: defaultHold}).Duration
}

// Forget is for a cluster in which no node waits at the gates.
func (w *Watches) Forget(cluster types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byCluster, cluster)
}

// Due returns the next look on behalf of a claim, which the caller must run; nil if none is due yet.
func (w *Watches) Due(cluster types.NamespacedName, claim types.UID, gates []v1alpha1.HealthGate, clock clock.PassiveClock) func(context.Context, Cluster) {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := w.byCluster[cluster]
	if seen == nil || seen.claim != claim {
		if w.byCluster == nil {
			w.byCluster = map[types.NamespacedName]*watch{}
		}
		seen = &watch{claim: claim, gates: gates, passing: make([]time.Time, len(gates))}
		w.byCluster[cluster] = seen
	}
	if seen.looking || clock.Since(seen.looked) < Interval/2 {
		return nil
	}
	seen.looking = true
	return func(ctx context.Context, workload Cluster) {
		results := Evaluate(ctx, seen.gates, workload)
		w.mu.Lock()
		defer w.mu.Unlock()
		seen.note(results, clock.Now())
	}
}

func (w *watch) note(results []Result, now time.Time) {
	w.looking, w.looked, w.results = false, now, results
	for i, result := range results {
		if w.passing[i] = cmp.Or(w.passing[i], now); result.Holds != "" {
			w.passing[i] = time.Time{}
		}
	}
}
