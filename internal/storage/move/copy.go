package move

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
)

const (
	// progressInterval spaces out the writes that let a stall be seen across restarts.
	progressInterval = 2 * time.Minute
	stallReported    = 10 * time.Minute
	stallRetried     = time.Hour

	deletedByOthers = "the copy was deleted by someone else"
)

// tendMoves returns the step of the first move that has one.
func (m *Mover) tendMoves(v *state.Volume) *Step {
	for _, moving := range m.EachMove(v) {
		if step := m.tendMove(moving); step != nil {
			return step
		}
	}
	return nil
}

// tendMove sees an open move through: it makes the target, watches it, and gives it up if it fails.
func (m *Mover) tendMove(v *state.Volume) *Step {
	record, target := v.Record, v.Target()
	switch record.Move = m.noteTarget(v, target); {
	case record.Move != v.Record.Move:
		return store(v, record)
	case target != nil && target.SkipsDisk && target.UpToDate():
		return do(v, Call{Op: UnskipTarget})
	case !v.Copying() && (v.Exposed || !v.Proven(target) || record.Move.QuorumOff) && !v.Doomed():
		return nil
	case !v.Copying():
		return m.finishMove(v, target)
	case record.Move.Failure != "":
		return m.dropTarget(v, target)
	}
	trouble, grace := m.troubleOf(v, target)
	switch since := cmp.Or(record.Move.Troubled, m.Now); {
	case trouble != "" && m.Now.Sub(since) >= grace:
		record.Move.Failure, record.Dense = trouble, record.Dense || v.Outgrown()
	case trouble != "":
		record.Move.Troubled = since
	default:
		record.Move = m.noteProgress(v, record.Move)
	}
	var calls []Call
	if record.Move.Failure == "" && !state.Started(target) && v.Online(record.Move.To) {
		record.Move, calls = m.resumeMove(v, record.Move)
	}
	switch {
	case record.Move != v.Record.Move:
		return &Step{Volume: v, Record: &record, Calls: calls, OnlyNotes: trouble == "" && len(calls) == 0}
	case len(calls) > 0:
		return do(v, calls...)
	}
	return nil
}

// noteTarget records what has been seen of a move's target. All of it is void once the disk is gone.
func (m *Mover) noteTarget(v *state.Volume, target *linstor.Replica) ledger.Move {
	move := v.Record.Move
	switch {
	case target == nil || !target.Stored() || target.GainingDisk():
		// A copy that had ended has given up its place under the limits, so it is not simply ordered again.
		if !move.Up.IsZero() {
			move.Failure = cmp.Or(move.Failure, deletedByOthers)
		}
		move.Up, move.Proven, move.Used = time.Time{}, false, false
	case target.Reported():
		move.Up, move.Proven = cmp.Or(move.Up, m.ReadAt), move.Proven || v.Proven(target)
		// Beside the dead holder's vote, quorum would depend on a node that is in maintenance.
		move.QuorumOff = move.QuorumOff && (!move.Proven || slices.ContainsFunc(v.Live(), func(r *linstor.Replica) bool {
			return v.Hosts[r.Node].Away() || v.Hosts[r.Node].Returning && !v.InTouch(r)
		}))
	}
	move.Used = v.TargetUsed(move)
	return noteDoubts(v, move)
}

// noteDoubts records whom an unfinished target's vote cannot vouch for. It may have given the quorum to a holder that is gone while
// another was down or cut off, and give it to that one next. A missing replica's does not, since it takes the place of an absent vote.
func noteDoubts(v *state.Volume, move ledger.Move) ledger.Move {
	switch {
	case move.Proven:
		move.Blind, move.Behind = false, ""
	case v.HasCurrent():
		behind := seq.Filter(v.Live(), func(r *linstor.Replica) bool { return r.Node != move.To && !v.Proven(r) })
		move.Blind, move.Behind = false, strings.Join(state.NodesOf(behind), ",")
	case move.From != "" && !v.MayRefill() && slices.ContainsFunc(v.Disks(), v.Offline):
		move.Blind = true
	}
	return move
}

// noteProgress records an advance now and then. The time for a stall starts again when a source that was gone is back.
func (m *Mover) noteProgress(v *state.Volume, move ledger.Move) ledger.Move {
	orphaned := state.Started(v.Target()) && !v.HasSource()
	if move.Orphaned && !orphaned || v.Copied() != move.Percent && m.Now.Sub(move.LastAdvance()) >= progressInterval {
		move.Percent, move.Advanced = v.Copied(), m.Now
	}
	move.Troubled, move.Orphaned = time.Time{}, orphaned
	return move
}

// standsStill reports whether a copy has had a source for that long, and has not advanced.
func (m *Mover) standsStill(v *state.Volume, span time.Duration) bool {
	move := v.Record.Move
	return !move.Orphaned && v.Copied() == move.Percent && m.Now.Sub(move.LastAdvance()) >= span
}

// troubleOf says what is wrong with an unfinished target, and how long to wait for that to pass.
func (m *Mover) troubleOf(v *state.Volume, target *linstor.Replica) (trouble string, grace time.Duration) {
	switch h, source := v.Hosts[v.Record.Move.To], v.Hosts[v.Record.Move.From]; {
	case h == nil || h.Leaving():
		return "its node is leaving", 0
	case v.Doomed() || source != nil && !movesOff(v, source):
		return "the copy was no longer needed", 0
	case len(v.Disks()) == 0:
		// The CSI driver deletes only the replicas of a volume that has snapshots. A new one would bring it back, empty.
		return "there was nothing left to copy", 0
	case target != nil && (target.Deleting() || target.Diskful() && !target.Stored()):
		return deletedByOthers, 0
	case !h.Online() && !state.Started(target) && m.IsDead(h):
		return "its node died", 0
	case !h.Online() && !state.Started(target):
		return "its satellite went offline", state.RestartGrace
	case m.mayBeUsedUnseen(v, h):
		return "", 0
	case v == m.yielding:
		return madeWay, 0
	case h.Unhooked && v.HasCurrent():
		return h.Unfit(), state.RestartGrace
	case !h.Online():
		return "its satellite went offline", max(m.Settings.OfflineGrace, state.RestartGrace)
	default:
		return m.troubleOnline(v, h.Pool(v.Record.Move.Pool), target)
	}
}

// troubleOnline is troubleOf for a target that is still wanted, and whose satellite reports on it.
func (m *Mover) troubleOnline(v *state.Volume, pool *linstor.Pool, target *linstor.Replica) (trouble string, grace time.Duration) {
	switch {
	case pool == nil || pool.Problem != "" || target != nil && target.LostDisk() && !target.GainingDisk():
		return "its disk failed", state.RestartGrace
	case m.overfills(v, pool) && v.Outgrown():
		return fmt.Sprintf("the copy took more space than its source has, and would have filled pool %s", pool.Name), 0
	case m.overfills(v, pool):
		return fmt.Sprintf("pool %s filled up", pool.Name), recheck.Later
	case v.Connecting() != nil || m.awaitPlace(v) != "" || v.Record.Move.Held && !state.Started(target):
	case !state.Started(target) || !target.Diskful() || !target.Reported():
		if m.Now.Sub(v.Record.Move.Since) > state.RestartGrace/2 {
			return "LINSTOR did not bring the replica up", state.RestartGrace
		}
	case target.Behind() && m.standsStill(v, stallRetried):
		return "the copy stalled", 0
	}
	return "", 0
}

// roomLeft is what a copy may still take of its thin pool. It was planned to leave the headroom, and is called off
// for taking half of that, so that the writes of the pool's other volumes do not end a copy that was rightly begun.
func (m *Mover) roomLeft(v *state.Volume, pool *linstor.Pool) int64 {
	return pool.Free - pool.Headroom(m.MaxUsage(v.Hosts[v.Record.Move.From]))/2
}

func (m *Mover) overfills(v *state.Volume, pool *linstor.Pool) bool {
	return pool.Thin() && state.Started(v.Target()) && v.Allocated() > 0 && v.Remaining(pool) > m.roomLeft(v, pool)
}

// mayBeUsedUnseen reports whether a host whose satellite is out of touch may be using a volume. DRBD needs no satellite,
// and a node that is down for maintenance comes back with its pods.
func (m *Mover) mayBeUsedUnseen(v *state.Volume, h *state.Host) bool {
	return h != nil && !h.Online() && (!m.IsDead(h) || h.Away()) && (v.NeededOn(h) || v.Exported() || len(v.PVs) == 0)
}

// finishMove closes a move whose target is proven, unless its source is still to be retired.
func (m *Mover) finishMove(v *state.Volume, target *linstor.Replica) *Step {
	record, source, to := v.Record, v.On(v.Record.Move.From), v.Hosts[target.Node]
	switch from := v.Hosts[record.Move.From]; {
	case source == nil || !v.IsLive(source) || len(v.Live()) <= v.Wanted():
	case !movesOff(v, from):
		if step := m.dropSurplus(v, target, source); step != nil || !v.Proven(source) {
			return step
		}
	// LINSTOR ships nothing to a closed node, so a volume whose snapshots have yet to follow has to be copied elsewhere.
	case to.Unhooked || from.Outage.HasYetToShip(v) && to.Closed() && !record.Shipment.Open() && !v.HasSnapshotOn(to):
		return m.dropSurplus(v, target)
	case record.Move.Failure == "" && record.Move.Troubled.IsZero():
		return nil
	default:
		record.Move.Failure, record.Move.Troubled = "", time.Time{}
		return store(v, record)
	}
	record.Move, record.Refusals = ledger.Move{}, nil
	return store(v, record)
}

// movesOff reports whether a volume is still meant to leave a host. An outage can be called off.
func movesOff(v *state.Volume, h *state.Host) bool {
	return h.Leaving() && (!h.Outage.Keeps() || h.Outage.Began(v))
}

// dropSurplus removes the first of these replicas that no pod needs, after a move that was called off.
func (m *Mover) dropSurplus(v *state.Volume, candidates ...*linstor.Replica) *Step {
	for _, replica := range candidates {
		if replica.Idle() && !m.refused(v, replica.Node) && !v.NeededOn(v.Hosts[replica.Node]) && v.CanDoWithout(replica.Node, v.Wanted()) {
			return do(v, Call{Op: RemoveReplica, Node: replica.Node, Need: v.Wanted()})
		}
	}
	return nil
}

// dropTarget removes what a failed target has left, and then frees the volume to try another.
func (m *Mover) dropTarget(v *state.Volume, target *linstor.Replica) *Step {
	record, h := v.Record, v.Hosts[v.Record.Move.To]
	if target != nil && !target.Deleting() && (target.Stored() || target.GainingDisk()) {
		switch {
		case m.refused(v, h.Name) || m.mayBeUsedUnseen(v, h) || standsInForAbsent(v, target):
			return nil
		case mayDrop(v, target):
			return do(v, Call{Op: DropUnfinished, Node: h.Name, KeepDevice: h.Online() && v.NeededOn(h)})
		case maySpare(v, target):
			return do(v, Call{Op: RemoveReplica, Node: h.Name, Need: v.Wanted()})
		case !v.Retired(h):
			return nil
		}
		// Its node has been written off, so it goes as that node's other replicas do.
	}
	// A staged target's diskless replica goes too, unless it has found a use.
	if record.Move.Staged && target != nil && target.Votes() && !target.Tiebreaker() && target.Idle() && !v.NeededOn(h) && !m.refused(v, h.Name) {
		return do(v, Call{Op: RemoveDiskless, Node: h.Name, KeepTiebreaker: v.AutoTiebreaker()})
	}
	if record.Move.Failure != madeWay {
		record = record.WithRefusal(record.Move.To, record.Move.Failure, m.Now)
	}
	record.Move = ledger.Move{}
	return store(v, record)
}

// mayDrop reports whether a target can go as unfinished. With no current replica, a part of the data may be all there is.
func mayDrop(v *state.Volume, target *linstor.Replica) bool {
	return v.Unfinished(target, v.Replicas) && v.HasCurrent()
}

// maySpare reports whether a target can go whatever it holds, as any replica can that is one too many.
func maySpare(v *state.Volume, target *linstor.Replica) bool {
	return target.Stored() && !target.Used() && v.CanDoWithout(target.Node, v.Wanted())
}

// standsInForAbsent reports whether a replica keeps a volume in quorum while another one's node is handed over, or not back yet.
func standsInForAbsent(v *state.Volume, replica *linstor.Replica) bool {
	absent := func(r *linstor.Replica) bool {
		return v.Hosts[r.Node].Outage.At(state.HandedOver) || v.Hosts[r.Node].Returning && !v.InTouch(r)
	}
	present := func(r *linstor.Replica) bool { return v.InTouch(r) && !absent(r) }
	others := seq.Filter(v.Replicas, func(r *linstor.Replica) bool { return r != replica })
	return slices.ContainsFunc(v.Replicas, absent) && v.HasQuorum(present) && !v.Quorum().Reached(others, present)
}

// copyRecheck looks again a little before the copy seems to end, since it speeds up when others on its link end, but not before
// its rate lets it. It looks sooner at one that could fill its pool meanwhile, if it allocated all that it syncs.
func (m *Mover) copyRecheck(v *state.Volume) time.Duration {
	move, copied := v.Record.Move, v.Copied()
	toGo, left := 100-copied, m.Now.Sub(move.LastAdvance())
	if to := v.Hosts[move.To]; to != nil && to.Pool(move.Pool) != nil && to.Pool(move.Pool).Thin() && v.Data() < v.Size {
		toGo = min(toGo, 100*float64(m.roomLeft(v, to.Pool(move.Pool)))/float64(v.Size))
	}
	if gained := copied - move.Percent; gained > 0 {
		left = time.Duration(float64(left) * toGo / gained)
	}
	wait := left / 4 * 3
	if rate := v.Record.Rate.Max << 10; rate > 0 && copied > 0 {
		wait = max(wait, time.Duration(float64(v.Data())*toGo/100/float64(rate)*float64(time.Second)))
	}
	return min(max(wait, time.Second), recheck.Copying)
}
