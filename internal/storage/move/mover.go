// Package move decides the next step of each volume, as data that package apply carries out. It is a pure function of a plan.
package move

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/plan"
)

// Mover hands out the steps of one pass: one at most for each volume, within the limits on copies and shipments.
type Mover struct {
	*plan.Plan
	Recheck recheck.Timer
	// busy are the volumes that have had their step, and resumed has the targets of the suspended moves that have got a place again.
	busy    map[string]bool
	resumed map[string]string
	syncs   syncs
	// shipping says that the one shipment which may run at a time is taken.
	shipping bool
	// yielding is the volume whose copy has to give its place to a missing replica; nil if there is none.
	yielding *state.Volume
	// shared are the records whose rates have been decided.
	shared map[string]ledger.Volume
	// wiped are the hosts that may list phantoms.
	wiped []*state.Host
	// doubted are the outages whose accepted losses are using up their wait for trouble to pass.
	doubted map[*plan.Preflight]bool
}

// New counts what is under way against the limits.
func New(p *plan.Plan) *Mover {
	m := &Mover{
		Plan: p, busy: map[string]bool{}, resumed: map[string]string{}, shared: map[string]ledger.Volume{}, doubted: map[*plan.Preflight]bool{},
		syncs: newSyncs(p), shipping: p.Linstor.ShipmentOrdered,
		wiped: seq.Filter(p.Hosts, func(h *state.Host) bool { return len(h.WipedPools()) > 0 }),
	}
	for _, v := range p.Volumes {
		if m.busy[v.Name] = !v.CalledAt.IsZero(); m.busy[v.Name] {
			m.Recheck.In(recheck.Soon)
		}
		m.shipping = m.shipping || v.HoldsShippingTurn()
	}
	m.yielding = m.makeWayForRefill()
	for _, o := range p.Preflights {
		m.doubted[o] = o.InDoubt && m.lossInSight(o)
	}
	return m
}

// Moves are what one pass does about the storage of one outage.
type Moves struct {
	// Tracked is the progress to store in any case, and Progress the one to store when the outage is admitted.
	Tracked, Progress ledger.Progress
	// Closure closes the satellite, and Unproved takes back the proof of one that is blocked again. Nil means no change.
	Closure, Unproved *ledger.Closure
	// Pools closes the pools of a partial outage, and Reclosed those that were made anew after the hand-over.
	Pools, Reclosed []PoolChange
	Cordon          bool
	// Witnesses are yet to be made.
	Witnesses []*state.Witness
	// Once the Steps have been taken, the next pass is due after Recheck.
	Steps   []*Step
	Recheck time.Duration
	// Next says where each task stands. It is empty unless the node is being evacuated.
	Next map[*plan.Task]Next
	// Drainable says that the pods may leave, and Done that nothing depends on the node's disks.
	Drainable, Done bool
}

// Hold is for an outage that may not act now. It only keeps its records true.
func (m *Mover) Hold(o *plan.Preflight) Moves {
	moves := Moves{Tracked: o.Progress}
	if m.Upkeep && o.Held && !o.Paused && !o.Inactive {
		if !errors.Is(o.ProgressErr, ledger.ErrNewerFormat) {
			moves.Tracked = m.nextProgress(o)
		}
		if o.Partial() && o.At(state.HandedOver) && o.Host != nil {
			moves.Reclosed = m.closingPools(o)
		}
		if o.Host.Cleared() && len(o.Findings()) > 0 {
			moves.Unproved = m.Closure(o, false)
		}
	}
	moves.Progress = moves.Tracked
	return moves
}

// Prepare is for a node that was drained before its turn. It copies nothing, but lets the Pending pods run elsewhere.
// A node that lost its slot while it was dead may have finished copies, and ending those frees their volumes for other nodes.
func (m *Mover) Prepare(o *plan.Preflight) Moves {
	moves := m.closing(o, true)
	for _, t := range o.Tasks {
		step := m.prepare(o, t)
		if step == nil && t.Record.Move.From == o.Satellite() && o.LiveOf(t.Volume) != nil && !t.Copying() && t.CanDoWithout(o.Satellite(), t.Wanted()) {
			step = m.retire(o, t, 0).Step
		}
		moves.Steps = m.take(moves.Steps, step)
	}
	return moves
}

// Evacuate is for an admitted node. Each volume takes its next step, and none waits for another.
func (m *Mover) Evacuate(o *plan.Preflight) Moves {
	next := map[*plan.Task]Next{}
	unfinished := func(t *plan.Task) bool { return !next[t].Done }
	var steps []*Step
	var timer recheck.Timer
	drainable, advance := len(o.Objections) == 0, awaitPiraeus
	if !o.Delegated {
		// The pass's own upkeep may be off. A volume that it has served is busy, and gets no second step here.
		steps, drainable, advance = m.upkeepOf(o.Volumes), o.Dead || m.readyForDrain(o), m.advance
	}
	for _, t := range o.Tasks {
		next[t] = advance(o, m.facing(o, t))
	}
	whole := len(m.Only) == 0
	sweeps := whole && !o.Delegated && !o.KeepsDisks && !slices.ContainsFunc(o.Tasks, unfinished)
	for _, t := range o.Tasks {
		if moved := next[t]; sweeps {
			swept := m.sweep(o, t.Volume)
			swept.Warnings, swept.Waived = append(moved.Warnings, swept.Warnings...), moved.Waived
			next[t] = swept
		}
		next[t] = m.noteSlowCall(t, next[t])
		timer.In(next[t].Recheck)
		steps = m.take(steps, next[t].Step)
	}
	done := whole && len(o.Objections) == 0 && !slices.ContainsFunc(o.Tasks, func(t *plan.Task) bool { return unfinished(t) || m.busy[t.Name] && !o.Delegated })
	witnesses, witnessed := missingWitnesses(o)
	// Nothing that stays waits for its pod, so it is the drain that keeps the proof fresh until the host goes.
	drained := !o.Reimage() || o.DrainOver()
	if !witnessed || !drained {
		timer.In(recheck.Steady)
	}

	moves := m.closing(o, done && witnessed && drained)
	moves.Witnesses = witnesses
	// The drain comes before the release, so a node on which nothing depends is drainable, whatever else was found.
	moves.Steps, moves.Recheck, moves.Next, moves.Drainable, moves.Done = steps, timer.Due, next, whole && drainable || done, done && witnessed && drained && !m.MayYetJoin(o)
	if moves.Progress = m.nextProgress(o); o.NeedsSlot() && !o.HoldsSlot() {
		moves.Progress.Admitted = m.Now
	}
	return moves
}

// take adds a step to a list, unless its volume has had one.
func (m *Mover) take(steps []*Step, step *Step) []*Step {
	if step == nil || m.busy[step.Volume.Name] {
		return steps
	}
	m.busy[step.Volume.Name] = true
	return append(steps, step)
}

// closing keeps new replicas and pods off the node, and LINSTOR from evicting one that will be back.
// That is done again if anybody undoes it.
func (m *Mover) closing(o *plan.Preflight, keepProof bool) Moves {
	moves := m.Hold(o)
	if o.Host == nil || o.Delegated {
		return moves
	}
	moves.Pools = m.closingPools(o)
	if moves.Cordon = o.Node != nil && !o.Returns && !o.CordonStopsExport(); moves.Unproved == nil { // which is a whole closure too
		moves.Closure = m.Closure(o, keepProof && o.Host.Cleared() && !o.Returns && o.Reimage() != o.Host.Proved())
	}
	return moves
}

// Closed reports whether an outage has its slot on record and its node closed, so that no write comes before its volumes' steps.
func (m *Mover) Closed(o *plan.Preflight) bool {
	moves := m.closing(o, true)
	return (o.HoldsSlot() || !o.NeedsSlot()) && moves.Closure == nil && len(moves.Pools) == 0 && (!moves.Cordon || o.Node.Spec.Unschedulable)
}

// Closure returns what to store on an outage's satellite; nil if that is there already. Each of the satellite's own
// settings is noted just before it is first changed.
func (m *Mover) Closure(o *plan.Preflight, proved bool) *ledger.Closure {
	h := o.Host
	closure := ptr.Deref(h.Closure, ledger.Closure{Open: true})
	// A node that still takes pods stays open to their volumes, unless one has to move.
	staysOpen := o.Partial() || o.KeepsDisks && o.Schedulable && !slices.ContainsFunc(o.Tasks, func(t *plan.Task) bool { return !t.Stays })
	if closure.Open && !staysOpen {
		closure.Open, closure.AutoplaceTarget = false, h.Props[linstor.AutoplaceTargetProp]
	}
	closure.Pools = closure.Pools || o.Partial()
	if !closure.Exempt && h.ExpectedBack() {
		closure.Exempt, closure.Eviction = true, h.Props[linstor.AllowEvictionProp]
	}
	closure.Cluster, closure.NodeName, closure.Maintenance, closure.Proved = m.Cluster.String(), o.NodeName, o.Returns, proved
	if o.Node != nil && o.Node.UID != closure.NodeUID {
		closure.NodeUID, closure.Proved = o.Node.UID, false // any earlier proof was about another host of this name
	}
	if closure.Witnessed = closure.Witnessed || needsWitnesses(o); closure.Proved && o.Reimage() {
		closure.Proved, closure.Kept, closure.DisksSince = false, cmp.Or(closure.Kept, m.Now), cmp.Or(closure.DisksSince, h.DisksSince())
	} else {
		closure.Kept, closure.DisksSince = time.Time{}, time.Time{}
	}
	reopened := !closure.Open && linstor.Enabled(linstor.AutoplaceTargetProp, true, h.Props)
	if h.Closure != nil && closure == *h.Closure && !reopened || h.Closure == nil && closure.Open && !closure.Exempt && !closure.Pools {
		return nil
	}
	return &closure
}

// nextProgress is the progress as it must be stored now. It takes no slot, and gives back one that is no longer needed.
func (m *Mover) nextProgress(o *plan.Preflight) ledger.Progress {
	progress := o.Progress
	if o.Host != nil && linstor.Key(o.Host.Name) != linstor.Key(o.NodeName) {
		progress.Satellite = o.Host.Name
	}
	progress.Offline, progress.Dead = o.DeathTimes(m.Now, o.Obstacle != nil)
	if progress.Doubted = (time.Time{}); m.doubted[o] {
		progress.Doubted = cmp.Or(o.Progress.Doubted, m.Now)
	}
	if !o.NeedsSlot() && o.Obstacle == nil {
		progress.Admitted = time.Time{}
	} else if m.InheritsSlot(o.Outage) {
		progress.Admitted = m.Now
	}
	return progress
}

// lossInSight is false if all that a person would give up has moved, or is well on its way.
func (m *Mover) lossInSight(o *plan.Preflight) bool {
	reliesOnLoss := o.LossesDue && o.Host != nil && !o.Host.Online()
	return reliesOnLoss || o.Obstacle != nil || slices.ContainsFunc(o.Tasks, func(t *plan.Task) bool {
		return o.Accepted.Volume(t.Volume) && !m.goesWell(o, t) || t.LeavesSnapshot()
	})
}

func (m *Mover) goesWell(o *plan.Preflight, t *plan.Task) bool {
	switch {
	case t.Obstacle != nil || t.Waived || len(t.Record.Refusals) > 0 || len(m.OverridesDue(o, t)) > 0:
		return false
	case t.Copying():
		return m.describeCopy(t.Volume).State == v1alpha1.VolumeSyncing
	}
	return t.To.Node != nil || o.DiskOf(t.Volume) == nil && len(t.Good("")) >= t.Wanted() && len(m.Stranded(o, t.Volume)) == 0
}
