package evacuation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/text"
)

const (
	// troublePatience outlasts a restart of LINSTOR or of a satellite, and LINSTOR's first retries of a failed create.
	troublePatience = 2 * time.Minute
	// progressInterval spaces out the writes that let a stall be seen across restarts.
	progressInterval = 2 * time.Minute
	stallReported    = 10 * time.Minute
	stallRetried     = time.Hour
	// connectPatience outlasts DRBD's first few attempts to connect, which are ten seconds apart.
	connectPatience = 45 * time.Second
)

// tendMove sees an open move through: it makes the target, watches it, and gives it up if it fails.
func (p *Plan) tendMove(v *volume) *step {
	record, target := v.record, v.on(v.record.Move.To)
	if !record.Move.Open() {
		return nil
	}
	switch record.Move = p.noteTarget(v, target); {
	case record.Move != v.record.Move:
		return v.write(record)
	case target != nil && target.SkipsDisk && target.UpToDate():
		return v.step(unskipTarget{})
	case !v.copying() && (v.exposed || !v.proven(target)) && !v.doomed():
		return nil
	case !v.copying():
		return p.finishMove(v, target)
	case record.Move.Failure != "":
		return p.dropTarget(v, target)
	}

	trouble, patience := p.troubleOf(v, target)
	since := cmp.Or(record.Move.Troubled, p.now)
	switch {
	case trouble != "" && p.now.Sub(since) >= patience:
		record.Move.Failure = trouble
	case trouble != "":
		record.Move.Troubled = since
	default:
		record.Move.Troubled = time.Time{}
		if v.copied() != record.Move.Percent && p.now.Sub(lastAdvance(record.Move)) >= progressInterval {
			record.Move.Percent, record.Move.Advanced = v.copied(), p.now
		}
	}

	var calls []call
	if record.Move.Failure == "" && !started(target) {
		record.Move, calls = p.resumeMove(v, record.Move)
	}
	switch {
	case record.Move != v.record.Move:
		s := v.write(record, calls...)
		s.onlyNotes = trouble == "" && len(calls) == 0
		return s
	case len(calls) > 0:
		return v.step(calls...)
	}
	return nil
}

// noteTarget records what has been seen of a move's target. All of it is void once the disk is gone.
func (p *Plan) noteTarget(v *volume, target *linstor.Replica) ledger.Move {
	move := v.record.Move
	switch {
	case target == nil || !target.Stored() || target.GainingDisk():
		move.Up, move.Proven, move.Used = time.Time{}, false, false
	case target.Reported():
		move.Up, move.Proven = cmp.Or(move.Up, p.readAt), move.Proven || v.proven(target)
		move.Used = move.Used || v.neededOn(v.hosts[move.To])
		move.QuorumOff = move.QuorumOff && !move.Proven
	default:
		move.Used = v.targetUsed()
	}
	return move
}

// unfinished reports whether a move's target is known to lack the data: it says so, or it has never come up.
// One that has merely fallen silent may have finished, and may have been written to since.
func (v *volume) unfinished(target *linstor.Replica, peers []*linstor.Replica) bool {
	neverUp := v.record.Move.Up.IsZero() && !target.Reported() && v.hosts[target.Node].Online() &&
		!slices.ContainsFunc(peers, func(peer *linstor.Replica) bool { return peer.Sees(target.Node) })
	return !target.Diskful() || target.Behind() || neverUp
}

// started reports whether LINSTOR has taken the order to put a disk there. Repeating it in mid-toggle is an error.
func started(target *linstor.Replica) bool {
	return target != nil && (target.Diskful() || target.GainingDisk())
}

func lastAdvance(move ledger.Move) time.Time { return cmp.Or(move.Advanced, move.Since) }

// troubleOf says what is wrong with an unfinished target, and how long to wait for that to pass.
func (p *Plan) troubleOf(v *volume, target *linstor.Replica) (trouble string, patience time.Duration) {
	move := v.record.Move
	h, source := p.hostByName[move.To], p.hostByName[move.From]
	switch {
	case h == nil || h.leaving():
		return "its node is leaving", 0
	case v.doomed() || source != nil && !p.movesOff(v, source.Name):
		return "the copy was no longer needed", 0
	case !slices.ContainsFunc(v.replicas, (*linstor.Replica).Stored):
		// The CSI driver deletes only the replicas of a volume that has snapshots. A new one would bring it back, empty.
		return "there was nothing left to copy", 0
	case target != nil && (target.Deleting() || target.Diskful() && !target.Stored()):
		return "the copy was deleted by someone else", 0
	case !h.Online() && !started(target):
		return "its satellite went offline", 0
	case p.mayBeUsedUnseen(v, h):
		return "", 0
	case !h.Online():
		return "its satellite went offline", max(p.settings.OfflineGrace, troublePatience)
	}
	return p.troubleOnline(v, h, target)
}

// troubleOnline is troubleOf for a target that is still wanted, and whose satellite reports on it.
func (p *Plan) troubleOnline(v *volume, h *host, target *linstor.Replica) (trouble string, patience time.Duration) {
	move := v.record.Move
	pool := h.Pool(move.Pool)
	switch age := p.now.Sub(move.Since); {
	case pool == nil || pool.Problem != "" || target != nil && target.LostDisk() && !target.GainingDisk():
		return "its disk failed", troublePatience
	case started(target) && v.allocated() > 0 && remaining(v, pool) > pool.Free:
		return fmt.Sprintf("pool %s filled up", pool.Name), recheckLater
	case v.connecting() != nil || p.awaitPlace(v) != "":
	case !started(target) || !target.Diskful() || !target.Reported():
		if age > troublePatience/2 {
			return "LINSTOR did not bring the replica up", troublePatience
		}
	case target.Behind() && v.copied() == move.Percent && p.now.Sub(lastAdvance(move)) >= stallRetried:
		return "the copy stalled", 0
	}
	return "", 0
}

// mayBeUsedUnseen reports whether a host whose satellite is out of touch may be using a volume. DRBD needs no satellite,
// and a node that is down for maintenance comes back with its pods.
func (p *Plan) mayBeUsedUnseen(v *volume, h *host) bool {
	return h != nil && !h.Online() && (!p.isDead(h) || h.away()) && (v.neededOn(h) || v.exported() || len(v.pvs) == 0)
}

// finishMove closes a move whose target is proven, unless its source is still to be retired.
func (p *Plan) finishMove(v *volume, target *linstor.Replica) *step {
	record := v.record
	if source := v.on(record.Move.From); source != nil && v.isLive(source) && len(v.live()) > v.wanted() {
		if !p.movesOff(v, source.Node) {
			if s := p.dropSurplus(v, target, source); s != nil || !v.proven(source) {
				return s
			}
		} else {
			if p.strandsSnapshots(v, source, target) {
				return p.dropSurplus(v, target)
			}
			if record.Move.Failure == "" && record.Move.Troubled.IsZero() {
				return nil
			}
			record.Move.Failure, record.Move.Troubled = "", time.Time{}
			return v.write(record)
		}
	}
	record.Move, record.Refusals = ledger.Move{}, nil
	return v.write(record)
}

// movesOff reports whether a volume is still meant to leave a node. A removal or a maintenance can be called off.
func (p *Plan) movesOff(v *volume, node string) bool {
	h := p.hostByName[node]
	return h.leaving() && (!h.removal.keeps() || h.removal.answersForMove(v))
}

// dropSurplus removes the first of these replicas that no pod needs, after a move that was called off.
func (p *Plan) dropSurplus(v *volume, candidates ...*linstor.Replica) *step {
	for _, replica := range candidates {
		_, refused := v.record.Refused(replica.Node, p.now)
		if replica.Idle() && !refused && !v.neededOn(v.hosts[replica.Node]) && v.spares(replica.Node, v.wanted()) {
			return v.step(removeReplica{node: replica.Node, need: v.wanted()})
		}
	}
	return nil
}

// dropTarget removes what a failed target has left, and then frees the volume to try another.
func (p *Plan) dropTarget(v *volume, target *linstor.Replica) *step {
	if target != nil && !target.Deleting() && (target.Stored() || target.GainingDisk()) {
		h := p.hostByName[target.Node]
		_, refused := v.record.Refused(h.Name, p.now)
		switch {
		case refused || p.mayBeUsedUnseen(v, h) || v.standsInForAbsent(target):
			return nil
		case v.mayDrop(target):
			return v.step(dropUnfinished{node: target.Node, keepDevice: h.Online() && v.neededOn(h)})
		case v.maySpare(target):
			return v.step(removeReplica{node: target.Node, need: v.wanted()})
		case !v.retired(h):
			return nil
		}
		// Its node has been written off, so it goes as that node's other replicas do.
	}
	if s := p.unstage(v, target); s != nil {
		return s
	}
	record := v.record.WithRefusal(v.record.Move.To, v.record.Move.Failure, p.now)
	record.Move = ledger.Move{}
	return v.write(record)
}

// mayDrop reports whether a target can go as unfinished. With no current replica, a part of the data may be all there is.
func (v *volume) mayDrop(target *linstor.Replica) bool {
	return v.unfinished(target, v.replicas) && v.hasCurrent()
}

// maySpare reports whether a target can go whatever it holds, as any replica can that is one too many.
func (v *volume) maySpare(target *linstor.Replica) bool {
	return target.Stored() && !target.Used() && v.spares(target.Node, v.wanted())
}

func (p *Plan) describeCopy(v *volume) outcome {
	move, target := v.record.Move, v.on(v.record.Move.To)
	if h := p.hostByName[move.To]; started(target) && p.mayBeUsedUnseen(v, h) {
		otherwise := "power the host off"
		if h.away() {
			otherwise = "end its maintenance and power the host off"
		}
		return blockedBy(v1alpha1.BlockerPeerUnhealthy, v.label(),
			"%s is being copied to %s, whose satellite is not online, and may be in use there; bring the satellite back, or %s",
			v.label(), h.Name, otherwise).outcome()
	}
	if refusal, refused := v.record.Refused(move.To, p.now); refused && move.Failure != "" {
		return blockedBy(v1alpha1.BlockerCopyStalled, v.label(),
			"the copy of %s to %s has failed (%s), and LINSTOR will not remove it (%s); its source is kept; %s",
			v.label(), move.To, move.Failure, refusal, v.remedyForStuck(target)).outcome()
	}
	if move.Failure != "" && started(target) && v.standsInForAbsent(target) {
		return waiting(recheckLater, "the copy to %s is kept for its vote until a replica is back from maintenance", move.To)
	}
	if cut := p.overdueLink(v); cut != nil {
		return linkDown(v, *cut).outcome()
	}
	if move.Failure != "" && started(target) && !target.Deleting() && !v.mayDrop(target) && !v.maySpare(target) {
		return cmp.Or(noCurrentCopy(v), awaitPeer(v, target)).outcome()
	}
	if move.Failure != "" {
		return waiting(recheckLater, "giving up the copy to %s: %s", move.To, move.Failure)
	}
	if wait := p.awaitPlace(v); wait != "" {
		return waiting(recheckLater, "%s", wait)
	}
	// While LINSTOR is giving a replica its disk, that reads for a time as one that has failed.
	if trouble, _ := p.troubleOf(v, target); trouble != "" && v.calledAt.IsZero() {
		return waiting(recheckLater, "the copy to %s is given up unless this passes: %s", move.To, trouble)
	}
	if target != nil && v.copied() == move.Percent && p.now.Sub(lastAdvance(move)) >= stallReported {
		return blockedBy(v1alpha1.BlockerCopyStalled, v.label(),
			"the copy of %s (%s) to %s is %s at %.0f%%, with no progress since %s; its source is kept; look at drbdsetup status there, "+
				"or run \"linstor resource delete %s %s\" to start again now", v.label(), text.Bytes(v.data()), move.To, target.State(),
			move.Percent, lastAdvance(move).Format(time.RFC3339), move.To, v.Name).outcome()
	}
	return outcome{state: v1alpha1.VolumeSyncing, message: "copying to " + move.To, recheck: p.copyRecheck(v)}
}

// remedyForStuck says how to free a target that LINSTOR neither finishes nor removes.
func (v *volume) remedyForStuck(target *linstor.Replica) string {
	absent := cmp.Or(filter(v.replicas, func(r *linstor.Replica) bool { return r != target && !v.hosts[r.Node].Online() })...)
	switch {
	case target == nil || !target.GainingDisk():
		return "mend the cause, which is in LINSTOR's error reports"
	case absent == nil:
		return "mend the cause, which is in LINSTOR's error reports, or stop what uses it there; then run: linstor node reconnect " + target.Node
	}
	remedy := "LINSTOR resumes it only with every peer connected, so bring back the satellite on " + absent.Node
	if dispensable(v.hosts[absent.Node]) {
		remedy += fmt.Sprintf(", or run \"linstor node lost %s\" and restart the satellite on %s", absent.Node, target.Node)
	}
	return remedy
}

// dispensable reports whether a host is dead and being removed, and has the last copy of nothing.
// LINSTOR checks none of that before it forgets a node.
func dispensable(h *host) bool {
	r := h.removal
	return r != nil && r.dead && r.maintenance == nil && !slices.ContainsFunc(r.tasks, func(t *task) bool { return dependsOn(t.volume, h) })
}

// copyRecheck looks again a little before the copy seems to end, since it speeds up when others on its link end.
func (p *Plan) copyRecheck(v *volume) time.Duration {
	left := p.now.Sub(v.record.Move.Since)
	if copied := v.copied(); copied > 0 {
		left = time.Duration(float64(left) * (100 - copied) / copied)
	}
	return min(max(left/4*3, time.Second), recheckCopying)
}
