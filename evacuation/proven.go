package evacuation

import (
	"fmt"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/proof"
	"github.com/decant-project/decant/internal/text"
)

// Every decision that relies on a replica asks this file. What LINSTOR calls UpToDate may be empty or stale.

// judge applies the volume's record to one look at its replicas.
func (v *volume) judge(replicas []*linstor.Replica) proof.Verdict {
	evidence := proof.Evidence{Replicas: replicas, Quorum: v.quorum()}
	if move := v.record.Move; !move.Proven {
		evidence.Added, evidence.AddedUsed, evidence.Blind = move.To, v.targetUsed(), move.Blind
	}
	for _, replica := range v.replicas {
		r := v.hosts[replica.Node].removal
		switch {
		case v.forgone(replica):
			evidence.Forgone = append(evidence.Forgone, replica.Node)
		case r != nil && (r.delegated() || !v.departureOf(r).Retired.IsZero()):
			evidence.Doubted = append(evidence.Doubted, replica.Node)
		}
	}
	return proof.Judge(evidence)
}

// targetUsed reports whether a pod may have written to the disk of a move's target.
func (v *volume) targetUsed() bool {
	move, h := v.record.Move, v.hosts[v.record.Move.To]
	return move.Used || !move.Up.IsZero() && h != nil && v.neededOn(h)
}

// forgone reports whether a replica has been given up: on proof, with its Machine, or by a person for a dead node.
func (v *volume) forgone(replica *linstor.Replica) bool {
	h := v.hosts[replica.Node]
	if h.removal == nil {
		return h.departed()
	}
	return v.departureOf(h.removal).Proven || h.removal.dead && h.removal.accepted.volume(v)
}

func (v *volume) departureOf(r *removal) ledger.Departure {
	departure, _ := v.record.Departure(r.uid())
	return departure
}

// proven reports whether a replica holds the volume's current data.
func (v *volume) proven(replica *linstor.Replica) bool {
	return slices.Contains(v.verdict.Proven, replica)
}

// complete reports whether a replica holds the whole volume, though perhaps not its latest writes.
func (v *volume) complete(replica *linstor.Replica) bool {
	return slices.Contains(v.verdict.Complete, replica)
}

// hasSource reports whether there is anything to copy from.
func (v *volume) hasSource() bool {
	return slices.ContainsFunc(v.verdict.Complete, func(r *linstor.Replica) bool { return v.hosts[r.Node].Online() })
}

// hasCurrent reports whether any replica is known to hold the current data.
func (v *volume) hasCurrent() bool { return len(v.verdict.Proven) > 0 }

// good returns the replicas, other than the one on a node, that may be relied on.
func (v *volume) good(except string) []*linstor.Replica {
	return filter(v.replicas, func(r *linstor.Replica) bool {
		return r.Node != except && v.proven(r) && v.isLive(r) && v.hosts[r.Node].counts() && (r.Node != v.record.Move.To || !v.exposed)
	})
}

// spares reports whether the volume keeps enough good replicas without a node's. While a link is cut it spares none:
// the far side may have writes of its own, and those that stay may depend on this one to reach each other.
func (v *volume) spares(node string, need int) bool {
	return len(v.good(node)) >= need && !v.heldByCut(v.verdict, node)
}

// heldByCut passes over the links of a target that is being given up, if its source has had the quorum all along.
func (v *volume) heldByCut(verdict proof.Verdict, node string) bool {
	move := v.record.Move
	neverWritten := node == move.To && !move.Proven && move.Failure != "" && v.quorum() == "majority" &&
		slices.ContainsFunc(verdict.Proven, func(r *linstor.Replica) bool { return r.Quorate })
	return slices.ContainsFunc(verdict.Cuts, func(cut proof.Cut) bool {
		return !neverWritten || cut.From.Node != node && cut.To.Node != node
	})
}

// mayRefill reports whether a missing replica can be copied now. A survivor that may be stale is copied only if it can
// be written to already, since the copy would otherwise give it the quorum that keeps pods off it.
func (v *volume) mayRefill() bool {
	return v.hasSource() && len(v.verdict.Cuts) == 0 &&
		(v.hasCurrent() || slices.ContainsFunc(v.verdict.Complete, func(r *linstor.Replica) bool { return r.Quorate }))
}

// mayStartEmpty reports whether a target may call itself whole without having been seen in sync, and only the votes of
// absent replicas keep pods off it. It may as well have finished unseen, so it is not removed either.
func (v *volume) mayStartEmpty() bool {
	target := v.target()
	if target == nil || !target.Stored() || v.complete(target) || v.record.Move.Proven || v.hosts[target.Node].departed() {
		return false
	}
	return !target.Reported() && !v.hasSource() || target.UpToDate() && !target.Quorate
}

// peerCutOff finds a broken link between the volume's own replicas. One to a new replica is that copy's concern.
func peerCutOff(v *volume) *finding {
	for _, cut := range v.verdict.Cuts {
		if move := v.record.Move; move.Proven || cut.From.Node != move.To && cut.To.Node != move.To {
			return linkDown(v, cut)
		}
	}
	return nil
}

func linkDown(v *volume, cut proof.Cut) *finding {
	remedy := fmt.Sprintf("let both ports through, and look at \"drbdsetup status %s\" there", v.Name)
	for _, end := range []*linstor.Replica{cut.From, cut.To} {
		switch h := v.hosts[end.Node]; {
		case h.justBack:
			return waitFor(v.label(), "%s: %s yet, as %s is just back from maintenance", v.label(), noLink(cut), end.Node)
		case !h.Online():
			remedy = "bring back the satellite on " + end.Node
		}
	}
	return blockedBy(v1alpha1.BlockerLinkDown, v.label(), "%s: %s, so one of them may be empty or stale; %s", v.label(), noLink(cut), remedy)
}

func noLink(cut proof.Cut) string {
	return fmt.Sprintf("DRBD has no connection between %s and %s", cut.From.Address(), cut.To.Address())
}

// cutOffFromSource says why a diskless replica could not be filled if it were given a disk; empty if it could, or is none.
func (v *volume) cutOffFromSource(replica *linstor.Replica) string {
	for _, source := range v.verdict.Complete {
		if replica != nil && !replica.Diskful() && !replica.LinkedTo(source) {
			return noLink(proof.Cut{From: source, To: replica})
		}
	}
	return ""
}

// noCurrentCopy holds a volume whose replicas in sight may all have missed writes.
func noCurrentCopy(v *volume) *finding {
	if v.hasCurrent() || !v.hasSource() {
		return nil
	}
	var dead []string
	remedy := fmt.Sprintf("accept that with the annotation %s=%s on each dead node's Machine", v1alpha1.AcceptDataLossAnnotation, v.label())
	for _, unheard := range v.verdict.Unheard {
		r := v.hosts[unheard.Node].removal
		if unheard.Reported() && len(v.verdict.Cuts) > 0 {
			return linkDown(v, v.verdict.Cuts[0])
		}
		if r == nil || !r.dead || r.keeps() {
			return awaitPeer(v, unheard)
		}
		if dead = append(dead, unheard.Node); r.maintenance != nil {
			remedy = "give up all that is on it: linstor node lost " + unheard.Node
		}
	}
	var survivors []string
	for _, replica := range filter(v.replicas, v.complete) {
		survivors = append(survivors, replica.Node)
	}
	switch {
	case len(dead) > 0:
		return blockedBy(v1alpha1.BlockerNoCurrentCopy, v.label(),
			"%s on %s has no quorum to show that it is current, and may have missed writes that went to dead %s; bring a dead node back, or %s",
			v.label(), text.List(survivors), text.List(dead), remedy)
	case len(v.verdict.Cuts) > 0:
		return linkDown(v, v.verdict.Cuts[0])
	}
	return waitFor(v.label(), "the replicas of %s are comparing their data; if that lasts, look at drbdsetup status there", v.label())
}
