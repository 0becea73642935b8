package plan

import (
	"cmp"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/proof"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/text"
)

// This file is about a node that keeps its disks: whether its volumes can do without it, and whether they have caught up.

// prefersMove reports whether a volume is to be moved if it can be, and else left where it is.
func (o *Preflight) prefersMove(v *state.Volume) bool {
	return o.KeepsDisks && o.LastReplica != v1alpha1.LastReplicaMove &&
		slices.ContainsFunc(v.ClaimNames(), func(claim string) bool { return slices.Contains(o.KeepAvailable, claim) })
}

// keepsReplica reports whether a volume's replica, or its vote, remains on the node.
func (o *Preflight) keepsReplica(v *state.Volume) bool {
	if !o.KeepsDisks || o.Began(v) {
		return false
	}
	wishesMove := o.LastReplica == v1alpha1.LastReplicaMove && !o.risksSole(v) || o.prefersMove(v)
	return !wishesMove || !o.HasSole(v) || o.Dead || o.At(state.HandedOver)
}

// Unavailable returns the claims whose only replica stays on the node, or cannot leave it.
func (o *Preflight) Unavailable() (claims []string) {
	for _, t := range o.Tasks {
		if stuck := t.Obstacle != nil && t.Obstacle.Reason == v1alpha1.BlockerNoTarget; (t.Stays || stuck) && o.HasSole(t.Volume) {
			claims = append(claims, t.ClaimNames()...)
		}
	}
	return claims
}

// CheckAbsence finds what keeps a volume from doing without a node for a while.
// One that is down already costs nothing more, unless it would come back with the only good copy.
func CheckAbsence(o *Preflight, v *state.Volume) *state.Finding {
	here := v.On(o.Satellite())
	switch {
	case here == nil || v.Doomed() || o.Dead && (!here.Stored() || len(v.Good(here.Node)) > 0):
		return nil
	case v.Copying() && v.Record.Move.To == here.Node:
		return state.Wait(v.Label(), "%s is being copied to %s", v.Label(), o.NodeName)
	case o.HasSole(v) && (o.LastReplica == v1alpha1.LastReplicaAllow || o.prefersMove(v) || o.risksSole(v)):
		return nil
	case o.HasSole(v) && o.ForDrain():
		return state.Blocked(v1alpha1.BlockerLastReplica, v.Label(), "%s has the only replica of %s; give it another or, if it may be unavailable, annotate the Node with %s",
			o.NodeName, v.Label(), v1alpha1.AcceptLastReplica.Annotation())
	case o.HasSole(v):
		return state.Blocked(v1alpha1.BlockerLastReplica, v.Label(),
			"%s has the only replica of %s; set lastReplica to Move, or to Allow if it may be unavailable", o.NodeName, v.Label())
	}
	remains := func(peer *linstor.Replica) bool { return peer != here && dependable(v, peer) }
	if (!here.Stored() || slices.ContainsFunc(v.Good(here.Node), remains)) && v.HasQuorum(remains) {
		// The replica that goes may be bridging a broken link between those that stay.
		return cmp.Or(firstCut(v, func(cut proof.Cut) bool { return cut.From != here && cut.To != here }), checkLinks(o, v, remains))
	}
	return cmp.Or(PeerCutOff(v), NoCurrentCopy(v), awaitEnoughPeers(o, v, remains))
}

// dependable is false for a replica that has been written off too, since that may go with its host at any time.
func dependable(v *state.Volume, peer *linstor.Replica) bool {
	h := v.Hosts[peer.Node]
	return h.Counts() && h.Steady() && !h.Lent() && (v.Proven(peer) && v.IsLive(peer) || !peer.Diskful() && !peer.LosingDisk())
}

// awaitEnoughPeers says why the replicas that remain cannot serve a volume without the node.
func awaitEnoughPeers(o *Preflight, v *state.Volume, remains func(*linstor.Replica) bool) *state.Finding {
	if losing := seq.Find(v.Replicas, (*linstor.Replica).LosingDisk); losing != nil && !v.Offline(losing) {
		if pool := v.LocationOf(losing).Pool; pool != nil && pool.Problem != "" {
			return state.Blocked(v1alpha1.BlockerPeerUnhealthy, v.Label(),
				"%s still has a vote on %s, which LINSTOR cannot delete from the failed pool %s; replace that disk", v.Label(), losing.Node, pool.Name)
		}
		return state.Wait(v.Label(), "the replica of %s on %s is giving up its disk; if that lasts, look at LINSTOR's error reports", v.Label(), losing.Node)
	}
	waits := seq.Map(seq.Filter(v.Replicas, func(peer *linstor.Replica) bool {
		return peer.Node != o.Satellite() && (peer.Stored() || peer.Votes() || peer.Diskful() && v.Detains(o.Host)) && !remains(peer)
	}), func(absent *linstor.Replica) *state.Finding { return awaitAbsent(v, absent) })
	if len(waits) == 0 {
		return state.Blocked(v1alpha1.BlockerNoQuorum, v.Label(),
			"%s has too few replicas to keep its quorum without %s; give it a tiebreaker or another replica", v.Label(), o.NodeName)
	}
	// What passes by itself may be waiting for what does not.
	return cmp.Or(seq.Find(waits, (*state.Finding).Blocks), waits[0])
}

func awaitAbsent(v *state.Volume, absent *linstor.Replica) *state.Finding {
	switch h := v.Hosts[absent.Node]; {
	case h.Parked():
		return state.Wait(v.Label(), "%s needs its replica on %s, which a trigger has taken out; mend that node, or delete its Machine", v.Label(), h.Name)
	case h.DrainedByOthers:
		return state.Blocked(v1alpha1.BlockerPeerUnhealthy, v.Label(),
			"%s needs its replica on %s, which somebody has drained and may take down; uncordon it once it is back", v.Label(), h.Name)
	}
	return AwaitPeer(v, absent)
}

// checkLinks makes sure that replicas which are enough for a quorum can also reach each other.
func checkLinks(o *Preflight, v *state.Volume, remains func(*linstor.Replica) bool) (found *state.Finding) {
	for _, survivor := range seq.Filter(v.Good(o.Satellite()), remains) {
		unreached := seq.Filter(v.Replicas, func(peer *linstor.Replica) bool {
			return peer != survivor && remains(peer) && !survivor.Sees(peer.Node)
		})
		if v.HasQuorum(func(peer *linstor.Replica) bool { return remains(peer) && !slices.Contains(unreached, peer) }) {
			return nil
		}
		found = state.Blocked(v1alpha1.BlockerNoQuorum, v.Label(), "%s would have no quorum without %s, since %s; look at drbdsetup status there",
			v.Label(), o.NodeName, state.NoLink(proof.Cut{From: survivor, To: unreached[0]}))
	}
	return found
}

// checkReturn finds what a returning node has yet to do before its slot is free.
func (p *Plan) checkReturn(outage *state.Outage) *Preflight {
	o := &Preflight{Outage: outage, Obstacle: p.Obstacle}
	switch {
	case o.Obstacle != nil || o.Host == nil:
	case o.Host.Hung:
		o.Obstacle = state.Unresponsive("", "the satellite on "+o.NodeName)
	case !o.Host.Online():
		o.Obstacle = state.Wait("", "waiting for the satellite on %s to be online; if the node will not come back, delete its Machine or its Node", o.NodeName)
	case o.Host.BackInService():
		o.Obstacle = state.Wait("", "LINSTOR's settings for %s are being put back", o.NodeName)
	default:
		for _, v := range p.Volumes {
			found := checkCaughtUp(o, v)
			if found == nil && v.Record.Move.From == "" && p.NextHolder(v) == o.Satellite() {
				found = state.Wait(v.Label(), "%s is getting back its missing replica, on %s", v.Label(), o.NodeName)
			}
			if found != nil {
				o.Tasks = append(o.Tasks, &Task{Volume: v, Stays: true, Obstacle: found})
			}
		}
	}
	return o
}

func checkCaughtUp(o *Preflight, v *state.Volume) *state.Finding {
	here := o.DiskOf(v)
	if here == nil || !here.Stored() || !here.Replicated() || v.Doomed() {
		return nil
	}
	// Until it has met its peers, a replica does not know what it has missed.
	unmet := !v.Proven(here) && slices.ContainsFunc(v.Verdict.Complete, func(peer *linstor.Replica) bool { return peer != here && !here.InSyncWith(peer) })
	cut, offline := firstCut(v, func(c proof.Cut) bool { return c.From == here || c.To == here }), seq.Filter(v.Live(), v.Offline)
	switch {
	case v.OnHungSatellite() != nil:
		return v.OnHungSatellite()
	case here.LostDisk() && !v.IsTarget(here.Node) && !o.Host.JustBack: // either reads Diskless until its disk is attached
		return peerUnhealthy(v, here)
	case cut != nil && !v.Proven(here):
		return cut
	case !v.HasSource() && len(offline) > 0:
		return state.Blocked(v1alpha1.BlockerNoGoodCopy, v.Label(), "the replica of %s on %s has nothing to catch up from; bring back %s",
			v.Label(), here.Node, text.List(state.NodesOf(offline)))
	case !v.Complete(here) || unmet:
		return catchingUp(v, here)
	}
	// The peer that took the writes may have gone before the two have met.
	return NoCurrentCopy(v)
}
