package rig

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/test/rig/kube"
	"github.com/decant-project/decant/test/rig/model"
)

const (
	// patience is how much simulated time a run gets to reach its goal.
	patience = 3 * time.Hour
	// defaultPolicyTimer is the default of each of a policy's timeouts.
	defaultPolicyTimer = 5 * time.Minute
	// spinLimit is how many rounds at one instant are taken for an endless loop.
	spinLimit = 2000
)

// step is a model or a stand-in, with what decides whether it has anything to do.
type step struct {
	model.Model
	readsLinstor bool

	ran             bool
	inputs          kube.Inputs
	linstorRevision uint64
	wake, poll      time.Time
}

func (r *Rig) newSteps() []*step {
	var steps []*step
	for _, m := range append(model.ClusterAPI(r.management, r.workload), model.Kubernetes(r.workload)...) {
		steps = append(steps, &step{Model: m})
	}
	for _, s := range r.standins.Steps() {
		steps = append(steps, &step{readsLinstor: true, Model: model.Model{Name: s.Name, Step: func(tick *model.Tick) {
			result, err := s.Run(r.ctx)
			r.must(err)
			if tick.Wake = result.Next; result.Changed {
				tick.Wake = tick.Now
			}
		}}})
	}
	return append(steps, &step{readsLinstor: true, Model: model.Model{Name: "timers", Step: r.stepTimers}})
}

// Now returns the simulated time.
func (r *Rig) Now() time.Time {
	return r.clock.Now()
}

// Run lets a span of simulated time pass. Run(0) lets everything react that takes no time.
func (r *Rig) Run(span time.Duration) {
	r.t.Helper()
	end := r.Now().Add(span)
	for r.finishInstant(never); r.jump(end); {
		r.finishInstant(never)
	}
}

// RunAtMost is Run, but stops as soon as done returns true, and reports whether it did.
// It asks after each reconcile and each event in the world.
func (r *Rig) RunAtMost(span time.Duration, done func() bool) bool {
	r.t.Helper()
	for end := r.Now().Add(span); !r.finishInstant(done); {
		if !r.jump(end) {
			return false
		}
	}
	return true
}

// RunUntil runs until done returns true, and fails the test if that takes more than three simulated hours.
// It asks after each reconcile, after the world has reacted to it, and every second while data is being copied.
func (r *Rig) RunUntil(done func() bool) {
	r.t.Helper()
	limit := r.Now().Add(patience)
	for !r.finishInstant(done) {
		next := limit
		if len(r.Linstor.Copies()) > 0 {
			next = earliest(limit, r.Now().Add(time.Second))
		}
		if !r.jump(next) {
			r.t.Fatalf("the awaited state did not come within %v", patience)
		}
	}
}

// Settle runs until nothing is under way, and nothing has changed for longer than any of the policy's timeouts.
// It fails the test if that takes more than three simulated hours. A blocked removal counts as settled.
func (r *Rig) Settle() {
	r.t.Helper()
	quiet := r.longestTimer() + time.Minute
	limit := r.Now().Add(patience + quiet)
	since, seen := r.Now(), r.revisions()
	for {
		r.finishInstant(never)
		if now := r.revisions(); now != seen || !r.nextWorldEvent().IsZero() {
			since, seen = r.Now(), now
		}
		if !r.Now().Before(since.Add(quiet)) {
			return
		}
		if !r.jump(earliest(limit, since.Add(quiet))) {
			r.t.Fatalf("the world did not settle within %v", patience)
		}
	}
}

func (r *Rig) longestTimer() time.Duration {
	longest := defaultPolicyTimer
	if policy := r.Policy(); policy != nil {
		for _, timer := range []*metav1.Duration{
			policy.Spec.OfflineGracePeriod, policy.Spec.AttachedVolumeReattachTimeout, policy.Spec.UnattachedVolumeAttachTimeout,
		} {
			longest = max(longest, ptr.Deref(timer, metav1.Duration{}).Duration)
		}
	}
	return longest
}

type revisions struct {
	management, workload int64
	linstor              uint64
}

func (r *Rig) revisions() revisions {
	return revisions{r.management.Revision(), r.workload.Revision(), r.Linstor.Revision()}
}

// finishInstant does all that is due now. It stops early, and returns true, once done does.
func (r *Rig) finishInstant(done func() bool) bool {
	r.t.Helper()
	for range spinLimit {
		r.stepWorld()
		if done() {
			return true
		}
		if !r.manager.reconcileNext() {
			return false
		}
		if done() {
			return true
		}
	}
	r.t.Fatalf("decant reconciles without end and without waiting")
	return false
}

// stepWorld runs the models and stand-ins until they have nothing to do at this instant.
// It always takes the first that has, so that the costly stand-ins see the others' work done.
func (r *Rig) stepWorld() {
	now := r.Now()
	for range spinLimit {
		s := r.dueStep(now)
		if s == nil {
			return
		}
		tick := model.Tick{Now: now}
		s.inputs.Record(func() { s.Step(&tick) }, r.management, r.workload)
		// Noting this afterwards keeps a stand-in from being woken by an attempt that it made and took back.
		if s.readsLinstor {
			s.linstorRevision = r.Linstor.Revision()
		}
		s.ran, s.wake, s.poll = true, tick.Wake, tick.Poll
	}
	r.t.Fatalf("the models and stand-ins do not come to rest: %s is still busy", r.dueStep(now).Name)
}

func (r *Rig) dueStep(now time.Time) *step {
	for _, s := range r.steps {
		next := earliest(s.wake, s.poll)
		if !s.ran || s.inputs.Changed() || !next.IsZero() && !next.After(now) || s.readsLinstor && s.linstorRevision != r.Linstor.Revision() {
			return s
		}
	}
	return nil
}

// wakeStandins is for a change that shows neither in a store nor in the simulator's revision.
func (r *Rig) wakeStandins() {
	for _, s := range r.steps {
		s.ran = s.ran && !s.readsLinstor
	}
}

// jump moves the clock to the next event, or to the limit if that is sooner. It returns false at the limit.
func (r *Rig) jump(limit time.Time) bool {
	if !r.Now().Before(limit) {
		return false
	}
	next := earliest(limit, earliest(r.nextWorldEvent(), r.manager.nextDue()))
	for _, s := range r.steps {
		next = earliest(next, s.poll)
	}
	// A device that comes up raises no revision, but lets a mount succeed.
	if at, pending := r.Linstor.NextEvent(); pending && !at.After(next) {
		r.wakeStandins()
	}
	if next.After(r.Now()) {
		r.clock.SetTime(next)
	}
	return true
}

// nextWorldEvent returns when anything but decant next changes something by itself, or zero.
func (r *Rig) nextWorldEvent() time.Time {
	var next time.Time
	if at, pending := r.Linstor.NextEvent(); pending {
		next = at
	}
	for _, s := range r.steps {
		next = earliest(next, s.wake)
	}
	return next
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func never() bool {
	return false
}
