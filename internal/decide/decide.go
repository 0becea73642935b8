// Package decide works out all that a pass does about a cluster's outages and volumes. The manager acts on the result,
// and kubectl decant plan prints it.
package decide

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/move"
	"github.com/decant-project/decant/internal/storage/plan"
	"github.com/decant-project/decant/internal/virt"
)

// Decision is what to do about one snapshot.
type Decision struct {
	*move.Mover
	// Steps and Tidying belong to no one outage.
	Steps   []*move.Step
	Tidying move.Tidying
	// Outcomes are in the order of the queue.
	Outcomes []*Outcome
	// Grants also has the answers to the claims for which nothing was planned.
	Grants map[types.UID]budget.Grant
}

// Outcome is what is decided for one outage.
type Outcome struct {
	*plan.Preflight
	Grant   budget.Grant
	VMPlan  virt.Plan
	Moves   move.Moves
	Storage move.Report
}

// Decide is a pure function, and leaves the snapshot untouched.
func Decide(s *state.Snapshot) *Decision {
	d := Preflight(s)
	d.Grants = budget.Admit(s.Limits, slices.Concat(seq.Map(d.Outcomes, (*Outcome).QueueClaim), d.ReturnClaims(), s.OtherClaims))
	for _, o := range d.inOrderOfChoice() {
		d.Serve(o, d.Grants[o.ID], !o.Frozen)
	}
	// The bandwidth is shared last, when it is known which copies begin.
	d.Steps = append(d.Steps, d.Share(slices.Concat(append(seq.Map(d.Outcomes, func(o *Outcome) []*move.Step { return o.Moves.Steps }), d.Steps)...))...)
	return d
}

// ReturnClaims are the slots of the hosts that are being reimaged.
func (d *Decision) ReturnClaims() (claims []budget.Claim) {
	hold := func(h *state.Host, note string) {
		claims = append(claims, budget.Claim{ID: h.Closure.NodeUID, Node: h.Closure.NodeName, Holder: true, Note: note})
	}
	for _, r := range seq.Filter(d.Returns, func(r plan.Return) bool { return r.Obstacle != nil }) {
		hold(r.Host, r.Obstacle.Message)
	}
	for _, o := range d.Outcomes {
		if d.InheritsSlot(o.Outage) {
			hold(o.Host, "")
		}
	}
	return claims
}

// inOrderOfChoice orders the outages for a volume that they share, and for the places under the sync caps. One whose node
// has yet to be closed comes last: that write may fail in every pass, and what it was given would then go unused.
func (d *Decision) inOrderOfChoice() []*Outcome {
	closed := map[*Outcome]bool{}
	for _, o := range d.Outcomes {
		closed[o] = d.Closed(o.Preflight)
	}
	return slices.SortedStableFunc(slices.Values(d.Outcomes), func(a, b *Outcome) int {
		return cmp.Or(seq.TrueFirst(closed[a], closed[b]), seq.TrueFirst(!a.Returns, !b.Returns))
	})
}

// Preflight is Decide up to the queue: it plans every outage's volumes and VMs, and the upkeep.
func Preflight(s *state.Snapshot) *Decision {
	d := &Decision{Mover: move.New(plan.New(s))}
	if s.Upkeep && d.Obstacle == nil {
		if d.Steps = d.UpkeepSteps(); len(s.Only) == 0 {
			d.Tidying = d.Tidy()
		}
	}
	d.Outcomes = seq.Map(d.Preflights, func(o *plan.Preflight) *Outcome { return &Outcome{Preflight: o, VMPlan: planVMs(s, o)} })
	return d
}

// Serve decides the moves of one outage, given the queue's answer and whether it may act at all.
func (d *Decision) Serve(o *Outcome, grant budget.Grant, mayAct bool) {
	switch acts := mayAct && !o.Inactive && o.Stage < state.HandedOver && o.MayProceed(); {
	case acts && grant.Admitted:
		o.Moves = d.Evacuate(o.Preflight)
	case acts && o.PodsLeft:
		o.Moves = d.Prepare(o.Preflight)
	default:
		o.Moves = d.Hold(o.Preflight)
	}
	o.Grant, o.Storage = grant, d.Report(o.Preflight, o.Moves)
}

// OnlyCopies reports whether there is nothing to do but to wait for copies, and to note how far they are.
func (d *Decision) OnlyCopies() bool {
	acts := func(step *move.Step) bool { return !step.OnlyNotes }
	return !slices.ContainsFunc(d.Steps, acts) && d.Tidying.Empty() && !slices.ContainsFunc(d.Outcomes, func(o *Outcome) bool {
		if !o.HoldsSlot() {
			return o.Grant.Admitted || len(o.Findings()) > 0
		}
		return !o.DrainOver() || o.Moves.Done || len(o.Moves.Steps)+len(o.Findings()) > 0 || len(o.Moves.Next) == 0 ||
			slices.ContainsFunc(o.Tasks, func(t *plan.Task) bool {
				next := o.Moves.Next[t]
				return !next.Done && !next.Queued && (next.State != v1alpha1.VolumeSyncing || !t.Record.Move.Open())
			})
	})
}

// Of returns the outcome of one of the snapshot's outages.
func (d *Decision) Of(o *state.Outage) *Outcome { return d.Outcomes[slices.Index(d.Outages, o)] }

// QueueClaim is the outage as the queue takes it. One that cannot go keeps no other waiting.
func (o *Outcome) QueueClaim() budget.Claim {
	claim, stuck := o.Claim, o.Frozen || !o.MayProceed() || len(o.VMPlan.Blockers) > 0
	// The drain of a dead node is a step of its removal, for which the nodes ahead of it may be waiting.
	exempt := o.Exempt() || o.DeadDrain
	claim.Stuck, claim.Exempt, claim.Undrained = claim.Stuck || stuck && !claim.Parked, exempt && !stuck, o.Undrained()
	claim.Reimage = o.Reimage()
	return claim
}

// planVMs leaves the VMs of a node alone once it is handed over, unless a volume has come into use there since.
func planVMs(s *state.Snapshot, o *plan.Preflight) virt.Plan {
	if o.VMs == nil {
		return virt.Plan{}
	}
	demand := *o.VMs
	if demand.Crowd = s.Crowd; o.Ready && len(o.Objections) == 0 {
		demand.NoDrain = true
	} else {
		demand.Unavailable = o.Unavailable()
	}
	return *s.Fleet.Plan(demand)
}

// NextPass returns when the next pass is due, given what the writes have asked for; 0 if nothing is under way or owed.
// A node that is handed over waits for its requestor, whose word brings a pass.
func (d *Decision) NextPass(timer recheck.Timer) time.Duration {
	timer.In(d.Recheck.Due)
	if !slices.ContainsFunc(d.Outages, func(o *state.Outage) bool { return o.Inactive || !o.At(state.HandedOver) }) &&
		!slices.ContainsFunc(d.Volumes, func(v *state.Volume) bool { return !v.Record.Empty() }) && !slices.ContainsFunc(d.Hosts, (*state.Host).Departed) && len(d.Returns) == 0 {
		return timer.Due
	}
	timer.In(cmp.Or(timer.Due, recheck.Blocked))
	for _, o := range d.Outcomes {
		switch found := o.Findings(); {
		case o.At(state.Returning):
			timer.In(recheck.Steady)
		case o.Inactive:
		case slices.ContainsFunc(found, (*state.Finding).Blocks):
			timer.In(recheck.Blocked)
		case len(found) > 0:
			timer.In(recheck.Soon)
		}
		if !o.Returns && (o.VMPlan.Pending || o.VMPlan.Lingering) {
			timer.In(recheck.Steady)
		}
	}
	return timer.Due
}
