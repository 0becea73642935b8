// Package referee watches a simulated world and records each broken promise.
//
// It judges from what is really so, which LINSTOR's API may hide, and shares no decision with the
// product. Every request to that API is taken to be decant's. Where the referee cannot be sure, it
// stays silent.
package referee

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/world"
)

// Promise names one of decant's promises.
type Promise string

// The promises that can be judged from outside. A breach of P3, that unknown is not empty, shows as one of P1 or P2.
const (
	// P1: a replica is removed only when the volume is whole without it.
	P1 Promise = "P1"
	// P2: pre-terminate is released only when nothing depends on the node's disks.
	P2 Promise = "P2"
	// P4: no pod is evicted for a removal that is known to be impossible.
	P4 Promise = "P4"
	// P5: every limit holds at every instant.
	P5 Promise = "P5"
	// P6: no surplus replica and no second delete.
	P6 Promise = "P6"
	// P7: decant undoes its own changes and nobody else's.
	P7 Promise = "P7"
	// P8: every wait says what it waits for.
	P8 Promise = "P8"
	// P10: no data is lost, or put where it could be, with a Machine that passes for protected.
	P10 Promise = "P10"
	// Availability: no volume loses its quorum or its last UpToDate copy through a maintenance, unless lastReplica allows that,
	// nor a control plane its majority. No node is handed over with a volume in use, and no write is put at risk by a change of port.
	Availability Promise = "Availability"
	// VMsKeepRunning: no VM is stopped without its label or forceShutdown.
	VMsKeepRunning Promise = "VMsKeepRunning"
	// OneWriter: nothing is failed over while the old writer can write, unless withoutEvidence allows that.
	OneWriter Promise = "OneWriter"
)

// Violation is one broken promise.
type Violation struct {
	Promise Promise   `json:"promise"`
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}

func (v Violation) String() string {
	return fmt.Sprintf("%s at %s: %s", v.Promise, v.Time.Format("15:04:05.000"), v.Message)
}

// Options say what to watch.
type Options struct {
	World   *world.World
	Linstor *linstorsim.Server
	Clock   clock.PassiveClock
	// Lag is how late a change in Kubernetes may be reported. It is zero if ObjectChanged is
	// called as each change happens. Otherwise a violation enters the verdict that much later.
	Lag time.Duration
}

// Referee is safe for concurrent use.
type Referee struct {
	opts Options

	// mu is taken under the simulator's lock, so the simulator must not be called while it is held.
	mu      sync.Mutex
	kube    kubeState
	linstor linstorState

	suspicions []suspicion
	violations []Violation
}

// New returns a referee that watches the simulator. Create it before the world is seeded,
// and report every change in Kubernetes to ObjectChanged.
func New(opts Options) *Referee {
	r := &Referee{opts: opts, kube: newKubeState(opts.World), linstor: newLinstorState()}
	opts.Linstor.Observe(r.linstorChanged)
	opts.Linstor.BeforeRequest(func(request linstorsim.Request) {
		if request.Method == http.MethodDelete || strings.Contains(request.Path, "/toggle-disk/diskless") {
			r.readSettings()
		}
	})
	return r
}

// Verdict returns the promises broken so far, oldest first.
func (r *Referee) Verdict() []Violation {
	r.catchUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retry()
	return slices.Clone(r.violations)
}

// catchUp has the simulator report what has happened since it was last called.
func (r *Referee) catchUp() {
	r.opts.Linstor.Revision()
}

// A judge says how a promise was broken, or returns "" if it was kept.
type judge func() string

// suspicion is a violation that news still on its way from Kubernetes may clear.
type suspicion struct {
	Violation
	judge judge
}

// charge records a violation, unless the judge finds none now or in any state that Kubernetes
// reports within the lag.
func (r *Referee) charge(promise Promise, at time.Time, judge judge) {
	if message := judge(); message != "" {
		violation := Violation{Promise: promise, Time: at, Message: message}
		if r.opts.Lag == 0 {
			r.violations = append(r.violations, violation)
		} else {
			r.suspicions = append(r.suspicions, suspicion{Violation: violation, judge: judge})
		}
	}
}

// convict records a violation that no late news could excuse.
func (r *Referee) convict(promise Promise, at time.Time, format string, args ...any) {
	r.violations = append(r.violations, Violation{Promise: promise, Time: at, Message: fmt.Sprintf(format, args...)})
}

// retry drops the suspicions that have been cleared, and confirms those that have outlived the lag.
func (r *Referee) retry() {
	if len(r.suspicions) == 0 {
		return
	}
	now := r.opts.Clock.Now()
	r.suspicions = slices.DeleteFunc(r.suspicions, func(s suspicion) bool {
		if now.Sub(s.Time) < r.opts.Lag {
			return s.judge() == ""
		}
		r.violations = append(r.violations, s.Violation)
		return true
	})
	slices.SortStableFunc(r.violations, func(a, b Violation) int { return a.Time.Compare(b.Time) })
}

// chargeLate is charge for a change in Kubernetes, which LINSTOR may have overtaken by the time
// that it is reported. The promise was kept if it holds in any state that LINSTOR had within the lag.
func (r *Referee) chargeLate(promise Promise, at time.Time, judge func(storage) string) {
	states := r.linstor.statesSince(at.Add(-r.opts.Lag))
	r.charge(promise, at, func() string {
		var message string
		for _, state := range states {
			if message = judge(state); message == "" {
				break
			}
		}
		return message
	})
}
