package move

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/plan"
	"github.com/decant-project/decant/internal/text"
)

// removalTimeout is how long a replica that is flagged for deletion is waited for. By then it holds nothing that is needed.
const removalTimeout = 2 * time.Minute

// facing returns a task as its outage sees it: with its own move in front, or with none if it may open one beside the others.
func (m *Mover) facing(o *plan.Preflight, t *plan.Task) *plan.Task {
	own := *t
	if own.Volume = m.MoveOf(t.Volume, o.Satellite()); t.Record.Move.Open() && t.To.Node != nil && m.mayOverlap(o, own.Volume) {
		own.Volume = m.Facing(t.Volume, func(ledger.Move) bool { return false })
	}
	return &own
}

// mayOverlap reports whether a removal may copy a volume that others are copying. A target is an absent voter until it connects,
// so the earlier ones must have, and all else must be well. Snapshots follow one move at a time.
func (m *Mover) mayOverlap(o *plan.Preflight, v *state.Volume) bool {
	runs := func(moving *state.Volume) bool {
		move, target := moving.Record.Move, moving.Target()
		source := v.Hosts[move.From]
		return source != nil && source != o.Host && source.Outage != nil && !source.Outage.Returns && move.To != o.Satellite() &&
			move.Failure == "" && move.Troubled.IsZero() && !move.QuorumOff && target != nil && target.Stored() && (target.Receiving || v.Proven(target))
	}
	lacksSlots := func(r *linstor.Replica) bool { return r.PeerSlots > 0 && r.PeerSlots < len(v.Disks()) }
	return !o.Returns && !o.KeepsDisks && len(v.Snapshots) == 0 && v.Quorum() == "majority" && v.HasCurrent() && len(v.Verdict.Cuts) == 0 &&
		!slices.ContainsFunc(v.Disks(), v.Offline) && !slices.ContainsFunc(v.Disks(), lacksSlots) && len(seq.Filter(m.EachMove(v), runs)) == len(v.Record.Moves())
}

// replace gets a working node's replica a successor, and then retires it.
func (m *Mover) replace(o *plan.Preflight, t *plan.Task) Next {
	if due := m.OverridesDue(o, t); len(due) > 0 && o.HoldsDrain {
		if lifting := m.awaitAffinity(o, t.Volume, due[0]); lifting.Blocker != nil || o.PodStateNow(t.Volume) != "" {
			return lifting
		}
	}
	switch move := t.Record.Move; {
	case t.Copying():
		return m.describeCopy(t.Volume)
	case t.Exposed:
		return m.awaitDriver(t.Volume)
	case move.Open() && move.From != o.Satellite():
		return waiting(recheck.Soon, "waiting for its move from %s to end", cmp.Or(move.From, "another node"))
	case t.CanDoWithout(o.Satellite(), t.Wanted()):
		return m.retire(o, t, 0)
	case !move.Open() && t.Floor > 0 && t.CanDoWithout(o.Satellite(), t.Floor):
		return m.retire(o, t, t.Floor)
	// The replica that an earlier move replaced goes first. A maintenance cannot wait for that, since its own node does not count.
	case t.Lingering() != nil && !o.KeepsDisks:
		return waiting(recheck.Soon, "waiting for its move from %s to end", t.Lingering().Node)
	case !move.Open() && t.To.Node != nil && len(t.Live()) == t.Wanted():
		return m.startMove(o, t)
	}
	return waiting(recheck.Soon, "waiting for its other replicas to settle")
}

func (m *Mover) startMove(o *plan.Preflight, t *plan.Task) Next {
	if following := m.followPod(o, t); !following.Done {
		return following
	}
	if wait := m.awaitLink(o, t); wait != "" {
		return waiting(recheck.Soon, "%s", wait)
	}
	if m.busy[t.Name] || t.Shipping() {
		return waiting(recheck.Soon, "about to be copied")
	}
	if wait := m.syncs.waitFor(t.Volume, t.To.Node.Name, o.Settings, o.Tasks); wait != "" {
		m.syncs.waiting[t.To.Node.Name] += t.Data()
		// The other copies bring a pass when they end.
		return Next{Queued: true, State: v1alpha1.VolumeWaiting, Recheck: recheck.Copying, Message: wait}
	}
	departure, events := m.announceCopy(o, t)
	step := m.openMove(t.Volume, opened(t.Volume).WithDeparture(departure), o.Satellite(), t.To)
	step.RecordEvents = events
	return step.as(v1alpha1.VolumeSyncing, "copying to "+t.To.Node.Name)
}

// retire records that the node's replica is no longer needed. The upkeep's removeRetired then deletes it, on fresh proof.
// floor is the number of copies to settle for, or 0 for the wanted count.
func (m *Mover) retire(o *plan.Preflight, t *plan.Task, floor int) Next {
	v := t.Volume
	if fresh := m.awaitOthersCopy(o, v); !fresh.Done {
		return fresh
	}
	if inUse := m.awaitIdle(o, v); !inUse.Done {
		return inUse
	}
	if stranded := m.Stranded(o, v); len(stranded) > 0 {
		return m.awaitAffinity(o, v, stranded[0])
	}
	// A snapshot can be shipped only from a node that still has the replica.
	if snapshots := m.settleSnapshots(o, t); !snapshots.Done {
		return snapshots
	}
	departure, events := m.warnOfRemotePod(o, v, o.Departure(v), "")
	departure.Retired, departure.Floor, departure.Proven = m.Now, floor, true
	if o.Returns && v.Record.Move.From == o.Satellite() {
		departure.Successor = v.Record.Move.To
	}
	if o.Reimage() {
		departure.Node = o.Satellite()
	}
	step := depart(v, departure)
	step.Record.Move, step.Record.Refusals, step.RecordEvents = ledger.Move{}, nil, events
	return step.removing("removing the old replica")
}

// awaitDriver waits until a detach can no longer delete the target of the open move.
func (m *Mover) awaitDriver(v *state.Volume) Next {
	to := v.Record.Move.To
	if expires := m.CacheExpires(v.Record.Move.Up); m.Now.Before(expires) {
		return waiting(expires.Sub(m.Now), "copied to %s; waiting until %s, when the CSI driver's cache can no longer take that replica for diskless",
			to, expires.Format(time.RFC3339))
	}
	return awaitDetach(to)
}

// awaitOthersCopy waits out the CSI driver's cache also when no copy was needed. Any of the other replicas may be new:
// LINSTOR's auto-diskful gives a disk to the very replica that a pod is attached to.
func (m *Mover) awaitOthersCopy(o *plan.Preflight, v *state.Volume) Next {
	if v.Record.Move.Open() || len(v.PVs) == 0 {
		return finished()
	}
	const message = "it can do without a copy; waiting until the CSI driver's cache can no longer take another replica for diskless"
	others, departure := state.NodesOf(v.Good(o.Satellite())), o.Departure(v)
	if on := strings.Join(others, ","); departure.SpareOn != on {
		departure.Spare, departure.SpareOn = m.ReadAt, on
		return depart(v, departure).as(v1alpha1.VolumeWaiting, message)
	}
	if left := m.CacheExpires(departure.Spare).Sub(m.Now); left > 0 {
		return waiting(left, message)
	}
	if node := seq.Find(others, v.DetachingFrom); node != "" {
		return awaitDetach(node)
	}
	return finished()
}

func awaitDetach(node string) Next {
	return waiting(recheck.Soon, "waiting for the CSI driver to finish detaching it from %s; if that lasts, look at its VolumeAttachment", node)
}

// awaitIdle waits for the drain to free the node's replica. Once the drain is over, nothing will.
func (m *Mover) awaitIdle(o *plan.Preflight, v *state.Volume) Next {
	switch here, pods, held := o.DiskOf(v), o.PodsOf(v), m.HeldByWorkload(o, v); {
	case o.Partial():
	case held != nil:
		return heldBy(held)
	case here.Used() && o.DrainOver() && !v.Exported():
		return finishedWith("%s is whole elsewhere, but still in use on %s after the drain", v.Label(), o.NodeName)
	case len(pods) > 0 && !v.Exported() && !o.DrainOver():
		return m.awaitEviction(o, pods[0])
	case here.InUse == nil && !here.LostDisk() && o.DrainOver():
		return blocked(v, v1alpha1.BlockerReplicaStateUnknown,
			"%s is whole elsewhere, but LINSTOR does not say whether its replica on %s, which is %s, is in use; "+
				"look at LINSTOR's error reports, or if nothing uses it there, run: linstor resource delete %s %s", o.NodeName, here.State(), here.Node, v.Name)
	case !here.Idle() && !here.LostDisk():
		return waiting(recheck.Soon, "waiting for it to be detached from %s", o.NodeName)
	}
	return finished()
}

// awaitWhole waits for a volume whose replica here is retired or gone to have its count elsewhere, and for that replica to go.
func (m *Mover) awaitWhole(o *plan.Preflight, v *state.Volume) Next {
	if len(v.PVs) == 0 && (len(v.Replicas) == 0 || o.Dead && v.KeptForSnapshots()) {
		return finished()
	}
	refill, live := m.Refills[v.Name], len(v.Live())
	switch short, doubt := live < v.Wanted(), cmp.Or(plan.PeerCutOff(v), plan.NoCurrentCopy(v)); {
	case v.CanDoWithout("", v.Wanted()) || o.DiskOf(v) == nil && len(v.Good("")) >= v.Wanted():
		return m.awaitRemoval(o, v)
	case !v.HasSource():
		return heldBy(plan.NoGoodCopy(o, v))
	case v.Copying():
		return m.describeCopy(v)
	case doubt != nil:
		return heldBy(doubt)
	case v.Exposed:
		return m.awaitDriver(v)
	case short && refill.NoRoom == nil:
		if wait := m.refillWait(v); wait != "" && !m.busy[v.Name] {
			return waiting(recheck.Later, "%s", wait)
		}
		return waiting(recheck.Soon, "about to be copied")
	case short && v.CanDoWithout("", m.enoughWithout(o.Outage, v)):
		next, margin := m.awaitRemoval(o, v), " and no quorum margin"
		if live > 2 {
			margin = ""
		}
		next.Warnings = slices.Insert(next.Warnings, 0, fmt.Sprintf(
			"%s is left with %d of %d replicas%s; the missing one is placed as soon as a node can take it", v.Label(), live, v.Wanted(), margin))
		return next
	case short && refill.NoRoom.Refused:
		return heldBy(plan.NoTarget(v, refill.NoRoom))
	}
	return heldBy(cmp.Or(plan.UnhealthyPeer(o, v), m.StillOwed(v), state.Wait(v.Label(), "waiting for its other replicas to settle")))
}

func (m *Mover) awaitRemoval(o *plan.Preflight, v *state.Volume) Next {
	here := o.DiskOf(v)
	if here == nil || o.Dead {
		return finished()
	}
	if idle := m.awaitIdle(o, v); here.Stored() && !o.Partial() && (!idle.Done || here.Used()) {
		return idle
	}
	departure := o.Departure(v)
	switch refusal, refused := v.Record.Refused(here.Node, m.Now); {
	case refused && (here.LostDisk() || !here.Stored()):
		return finishedWith("%s is whole elsewhere, but its record on %s cannot be deleted: %s", v.Label(), o.NodeName, refusal)
	case !here.Stored() && m.Now.Sub(seq.Latest(departure.Since, departure.Retired)) > removalTimeout && !m.Resuming(v):
		return finishedWith("%s is whole elsewhere, but LINSTOR has not finished deleting it on %s", v.Label(), o.NodeName)
	case refused:
		return Next{State: v1alpha1.VolumeRemoving, Recheck: recheck.Later, Message: "trying again to remove the old replica: " + text.Line(refusal, 300)}
	}
	return Next{State: v1alpha1.VolumeRemoving, Recheck: time.Second, Message: "removing the old replica"}
}
