package evacuation

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

// decision is what to do about an admitted node in this pass.
type decision struct {
	steps []*step
	// drainable says that pre-drain may be released.
	drainable bool
	// done says that nothing depends on the node's disks.
	done bool
}

// evacuate decides the next step of every task. Each volume goes its own way: none waits for another.
func (p *Plan) evacuate(r *removal) decision {
	if r.delegated() {
		return p.watchPiraeus(r)
	}
	volumes := make([]*volume, 0, len(r.tasks))
	for _, t := range r.tasks {
		volumes = append(volumes, t.volume)
	}
	next := decision{steps: p.upkeepAll(volumes), drainable: r.maintenance == nil && !r.needsSlot() || r.dead || p.readyForDrain(r)}

	r.acceptedLosses = nil
	for _, t := range r.tasks {
		t.outcome = new(p.advance(r, t))
	}
	unfinished := func(t *task) bool { return !t.outcome.done }
	if !r.keeps() && !slices.ContainsFunc(r.tasks, unfinished) {
		for _, t := range r.tasks {
			swept := p.sweep(r, t)
			swept.warnings = append(t.outcome.warnings, swept.warnings...)
			t.outcome = &swept
		}
	}

	for _, t := range r.tasks {
		p.noteSlowCall(t)
		p.recheckIn(t.outcome.recheck)
		if s := t.outcome.step; s != nil && !t.busy {
			t.busy = true
			next.steps = append(next.steps, s)
		}
	}
	next.done = !slices.ContainsFunc(r.tasks, func(t *task) bool { return unfinished(t) || t.busy })
	return next
}

// noteSlowCall says that a volume waits for LINSTOR, if that is all or has gone on for long.
func (p *Plan) noteSlowCall(t *task) {
	const usual = 30 * time.Second
	if t.calledAt.IsZero() || t.stays || t.outcome.blocker != nil {
		return
	}
	wait := "LINSTOR has been at work on it since " + t.calledAt.Format(time.RFC3339) + "; if that lasts, look at its satellites"
	if t.outcome.done {
		t.outcome = new(waiting(recheckSoon, "%s", wait))
	} else if p.now.Sub(t.calledAt) > usual {
		t.outcome.message += "; " + wait
	}
}

func (p *Plan) readyForDrain(r *removal) bool {
	return len(r.findings()) == 0 && !slices.ContainsFunc(r.tasks, func(t *task) bool {
		return p.prepare(r, t) != nil || len(p.overridesDue(r, t)) > 0 || !t.stays && t.rebinding() || awaitsTrial(r, t)
	})
}

// advance takes one volume through its stages, and stops at the first that is not over.
func (p *Plan) advance(r *removal, t *task) outcome {
	switch {
	case t.stays && t.obstacle != nil:
		return t.obstacle.outcome()
	case t.stays:
		return finishedOutcome()
	}
	if s := p.prepare(r, t); s != nil {
		return s.as(v1alpha1.VolumeWaiting, "being prepared")
	}
	if awaitsTrial(r, t) {
		return p.tryShipping(r, t)
	}
	disk := p.moveDisk(r, t)
	if disk.blocker != nil && t.lockedBy == nil && r.givesUp(t.volume) {
		t.waived = true
	}
	if t.waived {
		r.noteLoss(t.label())
		disk = finishedWith("%s was not moved, and its loss was accepted", t.label())
		if t.mayStartEmpty() {
			disk.warnings = append(disk.warnings, fmt.Sprintf(
				"the copy of %s on %s may be empty, so %s stays in LINSTOR to keep pods off it; to use that copy anyway, run: linstor node lost %s",
				t.label(), t.record.Move.To, r.satellite(), r.satellite()))
		}
	}
	if !disk.done {
		return disk
	}
	if snapshots := p.settleSnapshots(r, t); !snapshots.done {
		return snapshots
	}
	if affinity := p.restoreAffinity(r, t); !affinity.done && (affinity.blocker == nil || !r.givesUp(t.volume)) {
		return affinity
	}
	return disk
}

func (p *Plan) moveDisk(r *removal, t *task) outcome {
	_, departed := t.record.Departure(r.uid())
	here := r.diskOf(t.volume)
	switch {
	case t.waived:
		return finishedOutcome()
	case t.obstacle != nil:
		return t.obstacle.outcome()
	case t.rebinding() && r.subject.HoldsDrain():
		return waiting(recheckSoon, "waiting for its claim to be bound to the replaced PV; if that lasts, look at the claim's events")
	case r.dead && r.liveOf(t.volume) != nil:
		return p.awaitGrace(r)
	case t.doomed() || t.action == PVEvacuationActionDelete:
		return p.discard(r, t)
	case r.liveOf(t.volume) != nil:
		return p.replace(r, t)
	case departed || here != nil || inheritedBySuccessor(r, t.volume):
		return p.awaitWhole(r, t)
	default:
		return finishedOutcome()
	}
}

func (p *Plan) awaitGrace(r *removal) outcome {
	end := r.nextProgress(p.now).Dead.Add(r.settings.OfflineGrace)
	return waiting(min(recheckLater, max(end.Sub(p.now), recheckAtOnce)),
		"node %s is dead; its replicas are rebuilt without it from %s (offlineGracePeriod)", r.nodeName(), end.Format(time.RFC3339))
}

// prepare fixes a volume's wanted count, notes whether it has a pod to follow, and asks for its overrides.
func (p *Plan) prepare(r *removal, t *task) *step {
	here := r.diskOf(t.volume)
	if here == nil || !here.Stored() || t.stays || t.lockedBy != nil || t.inFlux() || t.doomed() || t.action == PVEvacuationActionDelete {
		return nil
	}
	s := t.step()
	if _, noted := t.record.Departure(r.uid()); !noted {
		departure, why := ledger.Departure{Machine: r.uid(), Since: p.now, Pod: podState(r, t.volume)}, "whose Machine is being deleted"
		if r.maintenance != nil {
			departure.Node, why = r.satellite(), "which is wanted for maintenance"
		}
		s = t.write(t.opened().WithDeparture(departure))
		s.recordEvents = []event{normalEvent(VolumeEvacuatingReason, "Moving off node %s, %s", r.nodeName(), why)}
	}
	for _, pv := range p.overridesDue(r, t) {
		if !overridden(r, pv) && t.obstacle == nil {
			s.calls = append(s.calls, setOverride{pv: pv, key: overrideKey(r.nodeName()), on: true})
		}
	}
	if len(s.calls) > 0 {
		return s.thenEvent(normalEvent(VolumeTemporarilyMadeReschedulableReason,
			"May be used from any node until it has moved off %s", r.nodeName()))
	}
	if s.record == nil {
		return nil
	}
	return s
}

// prepareAll is all that is done for a node without a slot. One that lost its slot while it was dead may
// have finished copies; ending those moves frees their volumes for the nodes that have the slots now.
func (p *Plan) prepareAll(r *removal) []*step {
	var steps []*step
	for _, t := range r.tasks {
		s := p.prepare(r, t)
		if s == nil && t.record.Move.From == r.satellite() && r.liveOf(t.volume) != nil && !t.copying() && t.spares(r.satellite(), t.wanted()) {
			s = p.retire(r, t, 0).step
		}
		if s != nil && !t.busy {
			t.busy = true
			steps = append(steps, s)
		}
	}
	return steps
}

func podState(r *removal, v *volume) ledger.PodState {
	pods := v.movablePods()
	switch {
	case slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == r.nodeName() }):
		return ledger.PodRunning
	case slices.ContainsFunc(pods, unscheduled):
		return ledger.PodPending
	default:
		return ""
	}
}

// watchPiraeus moves nothing, and waits until the operator's own evacuation has emptied the node.
func (p *Plan) watchPiraeus(r *removal) decision {
	next := decision{drainable: true, done: true}
	for _, t := range r.tasks {
		t.outcome = new(awaitPiraeus(r, t.volume))
		next.done = next.done && t.outcome.done
		p.recheckIn(t.outcome.recheck)
	}
	return next
}

func awaitPiraeus(r *removal, v *volume) outcome {
	here := r.diskOf(v)
	// A dead node's record stays flagged for deletion, and LINSTOR sets that flag without asking whether a copy remains.
	flagged := here != nil && here.Deleting() && r.dead
	switch {
	case here != nil && !flagged, len(snapshotsOn(r, v)) > 0:
		return waiting(recheckLater, "waiting for the Piraeus operator, whose hooks are on the Machine, to move it")
	case !flagged || v.doomed():
	case r.givesUp(v):
		r.noteLoss(v.label())
	case !v.hasSource():
		return noGoodCopy(r, v).outcome()
	case !v.hasCurrent():
		return noCurrentCopy(v).outcome()
	case slices.ContainsFunc(v.live(), func(peer *linstor.Replica) bool { return !v.proven(peer) && (peer.Receiving || peer.UpToDate()) }):
		return waiting(recheckLater, "waiting for the copy that the Piraeus operator has started")
	}
	return finishedOutcome()
}
