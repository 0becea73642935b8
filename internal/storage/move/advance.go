package move

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/plan"
)

func (m *Mover) readyForDrain(o *plan.Preflight) bool {
	switch {
	case o.Partial():
		return false
	case o.Exempt():
		return len(o.Objections) == 0
	}
	return len(o.Findings()) == 0 && !o.CordonStopsExport() && !slices.ContainsFunc(o.Tasks, func(t *plan.Task) bool {
		return m.prepare(o, t) != nil || len(m.OverridesDue(o, t)) > 0 || !t.Stays && t.Rebinding() || awaitsTrialShipment(o, t)
	})
}

// advance takes one volume through its stages, and stops at the first that is not over.
func (m *Mover) advance(o *plan.Preflight, t *plan.Task) Next {
	switch step := m.prepare(o, t); {
	case t.Stays && t.Obstacle != nil:
		return heldBy(t.Obstacle)
	case t.Stays && o.Reimage():
		return m.leaveBehind(o, t)
	case t.Stays:
		return finished()
	case step != nil:
		return step.as(v1alpha1.VolumeWaiting, "being prepared")
	case awaitsTrialShipment(o, t):
		return m.tryShipping(o, t)
	}
	disk := m.moveDisk(o, t)
	if t.Waived || disk.Blocker != nil && t.LockedBy == nil && o.GivesUp(t.Volume) {
		disk = waive(o, t.Volume)
	}
	if !disk.Done {
		return disk
	}
	excluded := m.awaitExclusion(o, t.Volume)
	if disk.Warnings = append(disk.Warnings, excluded.Warnings...); !excluded.Done {
		return excluded
	}
	next := m.settleSnapshots(o, t)
	if next.Done {
		if next = m.restoreAffinity(o, t.Volume, disk.Waived); next.Done || next.Blocker != nil && o.GivesUp(t.Volume) {
			return disk
		}
	}
	next.Waived = disk.Waived
	return next
}

func waive(o *plan.Preflight, v *state.Volume) Next {
	next := finishedWith("%s was not moved, and its loss was accepted", v.Label())
	if next.Waived = true; v.MayStartEmpty() {
		next.Warnings = append(next.Warnings, fmt.Sprintf(
			"the copy of %s on %s may be empty, so %s stays in LINSTOR to keep pods off it; to use that copy anyway, run: linstor node lost %s",
			v.Label(), v.Record.Move.To, o.Satellite(), o.Satellite()))
	}
	return next
}

// prepare records a volume's wanted count, notes whether it has a pod to follow, and asks for its overrides.
func (m *Mover) prepare(o *plan.Preflight, t *plan.Task) *Step {
	here := o.DiskOf(t.Volume)
	if here == nil || !here.Stored() || t.Stays || t.LockedBy != nil || t.InFlux() || t.Doomed() || t.Action == plan.ActionDelete {
		return nil
	}
	step := do(t.Volume)
	if !o.Began(t.Volume) {
		departure, why := ledger.Departure{Machine: o.ID, Since: m.Now, Pod: o.PodStateNow(t.Volume)}, "whose Machine is being deleted"
		if o.Returns {
			departure.Node, why = o.Satellite(), "which is wanted for maintenance"
		}
		if o.Partial() {
			why = "whose pool " + here.Pool + " is being emptied"
		}
		step = depart(t.Volume, departure)
		step.RecordEvents = event(corev1.EventTypeNormal, EvacuatingReason, "Moving off node %s, %s", o.NodeName, why)
	}
	for _, pv := range m.OverridesDue(o, t) {
		if !o.Overrides(pv) && t.Obstacle == nil {
			step.Calls = append(step.Calls, Call{Op: SetOverride, PV: pv, Key: o.OverrideKey()})
			step.CallEvents = event(corev1.EventTypeNormal, ReschedulableReason, "May be used from any node until it has moved off %s", o.NodeName)
		}
	}
	if step.Record == nil && len(step.Calls) == 0 {
		return nil
	}
	return step
}

func (m *Mover) moveDisk(o *plan.Preflight, t *plan.Task) Next {
	switch {
	case t.Waived:
	case t.Obstacle != nil:
		return heldBy(t.Obstacle)
	case t.Rebinding() && o.HoldsDrain:
		return waiting(recheck.Soon, "waiting for its claim to be bound to the replaced PV; if that lasts, look at the claim's events")
	case o.Dead && o.LiveOf(t.Volume) != nil:
		end := m.nextProgress(o).Dead.Add(o.Settings.OfflineGrace)
		return waiting(min(recheck.Later, max(end.Sub(m.Now), recheck.AtOnce)),
			"node %s is dead; its replicas are rebuilt without it from %s (offlineGracePeriod)", o.NodeName, end.Format(time.RFC3339))
	case t.Doomed() || t.Action == plan.ActionDelete:
		return m.discard(o, t)
	case o.LiveOf(t.Volume) != nil:
		return m.replace(o, t)
	case o.AnswersFor(t.Volume):
		return m.awaitWhole(o, t.Volume)
	}
	return finished()
}

// noteSlowCall says that a volume waits for LINSTOR, if nothing else is pending or the call is unusually slow.
func (m *Mover) noteSlowCall(t *plan.Task, next Next) Next {
	const usual = 30 * time.Second
	if t.CalledAt.IsZero() || t.Stays || next.Blocker != nil {
		return next
	}
	wait := "LINSTOR has been at work on it since " + t.CalledAt.Format(time.RFC3339) + "; if that lasts, look at its satellites"
	if next.Done {
		return waiting(recheck.Soon, "%s", wait)
	}
	if m.Now.Sub(t.CalledAt) > usual {
		next.Message += "; " + wait
	}
	return next
}

// awaitPiraeus moves nothing, and waits until the operator's own evacuation has taken a volume off the node.
func awaitPiraeus(o *plan.Preflight, t *plan.Task) Next {
	v, here := t.Volume, o.DiskOf(t.Volume)
	// A dead node's record stays flagged for deletion, and LINSTOR sets that flag without asking whether a copy remains.
	switch flagged := here != nil && here.Deleting() && o.Dead; {
	case here != nil && !flagged, len(o.SnapshotsOf(v)) > 0:
		return waiting(recheck.Later, "waiting for the Piraeus operator, whose hooks are on the Machine, to move it")
	case !flagged || v.Doomed():
	case o.GivesUp(v):
		return Next{Done: true, Waived: true}
	case !v.HasSource() || !v.HasCurrent():
		return heldBy(cmp.Or(plan.NoGoodCopy(o, v), plan.NoCurrentCopy(v)))
	case slices.ContainsFunc(v.Live(), func(peer *linstor.Replica) bool { return !v.Proven(peer) && (peer.Receiving || peer.UpToDate()) }):
		return waiting(recheck.Later, "waiting for the copy that the Piraeus operator has started")
	}
	return finished()
}
