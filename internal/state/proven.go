package state

import (
	"fmt"
	"slices"
	"strings"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/proof"
	"github.com/decant-project/decant/internal/seq"
)

// Every decision that relies on a replica asks this file, since what LINSTOR calls UpToDate may be empty or stale.

// Judge applies the volume's record to one reading of its replicas.
func (v *Volume) Judge(replicas []*linstor.Replica) proof.Verdict {
	evidence := proof.Evidence{Replicas: replicas, Quorum: v.Quorum()}
	for _, move := range v.Record.Moves() {
		if !move.Proven {
			evidence.Added, evidence.Behind = append(evidence.Added, move.To), append(evidence.Behind, strings.Split(move.Behind, ",")...)
			evidence.AddedUsed, evidence.Blind = evidence.AddedUsed || v.TargetUsed(move), evidence.Blind || move.Blind
		}
	}
	for _, replica := range v.Replicas {
		switch o := v.Hosts[replica.Node].Outage; {
		case v.givenUp(replica):
			evidence.Forgone = append(evidence.Forgone, replica.Node)
		case o != nil && (o.Delegated || !o.Departure(v).Retired.IsZero()):
			evidence.Doubted = append(evidence.Doubted, replica.Node)
		}
	}
	return proof.Judge(evidence)
}

// TargetUsed reports whether a pod may have written to the disk of a move's target.
func (v *Volume) TargetUsed(move ledger.Move) bool {
	h := v.Hosts[move.To]
	return move.Used || !move.Up.IsZero() && h != nil && v.NeededOn(h)
}

// givenUp reports whether a replica was retired on proof, went with its Machine, or is a dead node's accepted loss.
func (v *Volume) givenUp(replica *linstor.Replica) bool {
	h := v.Hosts[replica.Node]
	if h.Outage == nil {
		return h.Departed()
	}
	return h.Outage.Departure(v).Proven || h.Outage.Dead && h.Outage.Accepted.Volume(v)
}

// Proven reports whether a replica holds the volume's current data.
func (v *Volume) Proven(r *linstor.Replica) bool { return slices.Contains(v.Verdict.Proven, r) }

// Complete reports whether a replica holds the whole volume, though perhaps not its latest writes.
func (v *Volume) Complete(r *linstor.Replica) bool { return slices.Contains(v.Verdict.Complete, r) }

// HasSource reports whether there is anything to copy from.
func (v *Volume) HasSource() bool {
	return slices.ContainsFunc(v.Verdict.Complete, func(r *linstor.Replica) bool { return !v.Offline(r) })
}

// HasCurrent reports whether any replica is known to hold the current data.
func (v *Volume) HasCurrent() bool { return len(v.Verdict.Proven) > 0 }

// Good returns the replicas, other than the one on a node, that may be relied on.
func (v *Volume) Good(except string) []*linstor.Replica {
	return seq.Filter(v.Replicas, func(r *linstor.Replica) bool {
		h := v.Hosts[r.Node]
		return r.Node != except && v.Proven(r) && v.IsLive(r) && (h.Counts() || v.Detains(h)) && (r.Node != v.Record.Move.To || !v.Exposed)
	})
}

// Detains reports whether a host that is about to go down with its disks may have to stay until a dead node's replica is gone.
// It counts meanwhile, or each would wait for the other.
func (v *Volume) Detains(h *Host) bool {
	return h.StillHeld() && slices.ContainsFunc(v.Replicas, func(r *linstor.Replica) bool {
		dead := v.Hosts[r.Node]
		return v.Offline(r) && v.Retired(dead) && (r.Stored() || r.Diskful() && dead.Outage != nil)
	})
}

// CanDoWithout reports whether the volume keeps enough good replicas without a node's. While a link is cut it spares none:
// the far side may have writes of its own, and those that stay may depend on this one to reach each other.
func (v *Volume) CanDoWithout(node string, need int) bool {
	return len(v.Good(node)) >= need && !v.HeldByCut(v.Verdict, node)
}

// HeldByCut reports whether a cut link forbids the removal of a node's replica. The links of a target that is being
// given up do not, if its source has had the quorum all along.
func (v *Volume) HeldByCut(verdict proof.Verdict, node string) bool {
	move := v.Record.Move
	neverWritten := node == move.To && !move.Proven && move.Failure != "" && v.Quorum() == "majority" && slices.ContainsFunc(verdict.Proven, quorate)
	return slices.ContainsFunc(verdict.Cuts, func(cut proof.Cut) bool { return !neverWritten || cut.From.Node != node && cut.To.Node != node })
}

func quorate(r *linstor.Replica) bool { return r.Quorate }

// MayCopy reports whether a new disk can be filled. A survivor that may be stale is copied only if it can
// be written to already, since the copy would otherwise give it the quorum whose absence keeps pods off it.
func (v *Volume) MayCopy() bool {
	return v.HasSource() && (v.HasCurrent() || slices.ContainsFunc(v.Verdict.Complete, quorate))
}

// MayRefill reports whether a missing replica can be copied now.
func (v *Volume) MayRefill() bool { return v.MayCopy() && len(v.Verdict.Cuts) == 0 }

// MayStartEmpty reports whether a target may read UpToDate without having been seen in sync, and only the votes of
// absent replicas keep pods off it. It may as well have finished unseen, so it is not removed either.
func (v *Volume) MayStartEmpty() bool {
	target := v.Target()
	if target == nil || !target.Stored() || v.Complete(target) || v.Record.Move.Proven || v.Hosts[target.Node].Departed() {
		return false
	}
	return !target.Reported() && !v.HasSource() || target.UpToDate() && !target.Quorate
}

// DependsOn reports whether a host may hold the last of the volume, or of one of its snapshots.
func (v *Volume) DependsOn(h *Host) bool {
	return v.LastReplicaOn(h) || slices.ContainsFunc(v.snapshotsOn(h.Name), func(s *linstor.Snapshot) bool { return len(v.Keepers(s, h.Name)) == 0 })
}

// LastReplicaOn is DependsOn without the snapshots.
func (v *Volume) LastReplicaOn(h *Host) bool {
	replica := v.On(h.Name)
	return replica != nil && replica.Stored() && len(v.Good(h.Name)) == 0 && !v.Doomed()
}

// CutOffFromSource says why a diskless replica could not be filled if it were given a disk; empty if it could, or is none.
func (v *Volume) CutOffFromSource(replica *linstor.Replica) string {
	for _, source := range v.Verdict.Complete {
		if replica != nil && !replica.Diskful() && !replica.LinkedTo(source) {
			return NoLink(proof.Cut{From: source, To: replica})
		}
	}
	return ""
}

// NoLink describes a cut.
func NoLink(cut proof.Cut) string {
	return fmt.Sprintf("DRBD has no connection between %s and %s", cut.From.Address(), cut.To.Address())
}

// Quorum returns the volume's quorum setting.
func (v *Volume) Quorum() proof.Quorum { return proof.QuorumOf(v.Props, v.Group.Props, v.Controller) }

// HasQuorum reports whether the volume can be written to with only these replicas.
func (v *Volume) HasQuorum(present func(*linstor.Replica) bool) bool {
	return v.Quorum().Reached(v.Replicas, present)
}

// MayRefuseQuorum returns a lone survivor in use that runs without the quorum which is set; nil if there is none.
// LINSTOR sets it when a pod attaches on a third node. DRBD refuses that, and every new connection with it.
func (v *Volume) MayRefuseQuorum() *linstor.Replica {
	if v.HasQuorum(func(r *linstor.Replica) bool { return r.Diskful() && v.InTouch(r) }) || slices.ContainsFunc(v.Replicas, (*linstor.Replica).Tiebreaker) {
		return nil
	}
	return seq.Find(v.Disks(), func(r *linstor.Replica) bool { return r.Used() && r.Quorate && len(r.ConnectedTo) == 0 })
}

// InTouch reports whether a replica takes part in the quorum, which it can while its satellite is offline.
func (v *Volume) InTouch(r *linstor.Replica) bool {
	return !v.Offline(r) || v.peerThatSees(r.Node) != nil
}

func (v *Volume) peerThatSees(node string) *linstor.Replica {
	return seq.Find(v.Replicas, func(peer *linstor.Replica) bool { return peer.Sees(node) })
}

// AutoTiebreaker reports whether LINSTOR makes tiebreakers for the volume.
func (v *Volume) AutoTiebreaker() bool {
	return linstor.Enabled(linstor.AutoTiebreakerProp, false, v.Props, v.Group.Props, v.Controller)
}

// LacksTiebreaker reports whether LINSTOR would want a diskless vote for the volume, and it has none that stays.
func (v *Volume) LacksTiebreaker() bool {
	replicas := len(v.Live())
	// LINSTOR turns quorum off by itself when the vote is missing, so only a person's choice counts here.
	quorumOff := strings.EqualFold(v.Group.Props[linstor.QuorumProp], "off") ||
		strings.EqualFold(v.Props[linstor.QuorumProp], "off") && slices.ContainsFunc(v.Replicas, (*linstor.Replica).Votes)
	return replicas >= 2 && replicas%2 == 0 && v.AutoTiebreaker() && !quorumOff && !v.Quorum().CountsDisksAlone() && !v.Doomed() &&
		!slices.ContainsFunc(v.Replicas, func(r *linstor.Replica) bool { return r.Votes() && !v.Hosts[r.Node].Closed() })
}
