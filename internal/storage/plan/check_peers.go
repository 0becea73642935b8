package plan

import (
	"fmt"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/proof"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/text"
)

// UnhealthyPeer finds another replica that the outage would have to rely on, and cannot.
func UnhealthyPeer(o *Preflight, v *state.Volume) (found *state.Finding) {
	if len(v.Good(o.Satellite())) >= v.Wanted() {
		return nil
	}
	for _, peer := range v.Live() {
		h := v.Hosts[peer.Node]
		if h == o.Host || v.Proven(peer) && h.Counts() || v.Copying() && peer.Node == v.Record.Move.To {
			continue
		}
		if found = AwaitPeer(v, peer); found.Blocks() {
			break
		}
	}
	return found
}

// AwaitPeer says why a replica that is needed cannot be relied on.
func AwaitPeer(v *state.Volume, peer *linstor.Replica) *state.Finding {
	h := v.Hosts[peer.Node]
	wait := func(format string) *state.Finding { return state.Wait(v.Label(), format, v.Label(), h.Name) }
	switch {
	case h.Away() && (h.Reimaging() || h.Outage.Reimage()):
		return wait("%s needs its replica on %s, which must first be back from its reimage")
	case h.Away() || h.Returning && !h.Online():
		return wait("%s needs its replica on %s, which must first be back from maintenance")
	case h.Lent() && h.Counts():
		return wait("%s must first be moved off %s")
	case h.Outage != nil && h.Outage.SeemsDead:
		return wait("%s must first be rebuilt without dead node %s")
	case peer.Diskful() && v.Retired(h):
		return wait("the old replica of %s on %s must first be removed")
	case h.Departed() && !peer.Diskful():
		return wait("%s must first get back the tiebreaker that it had on %s")
	case h.Counts() && (peer.Receiving || peer.UpToDate() || h.JustBack || h.Returning && !peer.LostDisk() || v.IsTarget(peer.Node)):
		return catchingUp(v, peer)
	}
	return peerUnhealthy(v, peer)
}

// catchingUp waits for a replica's sync. DRBD can leave one paused for good after a link was cut, which no LINSTOR request ends.
func catchingUp(v *state.Volume, r *linstor.Replica) *state.Finding {
	source := seq.Find(v.Replicas, func(peer *linstor.Replica) bool { return r.PausedWith(peer.Node) })
	if source == nil || v.Hosts[r.Node].JustBack {
		return state.Wait(v.Label(), "the replica of %s on %s is catching up; if it does not advance, look at drbdsetup status there", v.Label(), r.Node)
	}
	return state.Blocked(v1alpha1.BlockerCopyStalled, v.Label(),
		"the replica of %[1]s on %[2]s has to catch up from %[3]s, and DRBD has paused that at %.0[4]f%%; drbdsetup status %[5]s --verbose there says why",
		v.Label(), r.Node, source.Node, r.Percent, v.Name)
}

func peerUnhealthy(v *state.Volume, peer *linstor.Replica) *state.Finding {
	h := v.Hosts[peer.Node]
	trouble := fmt.Sprintf("which is %s; repair it, or run: linstor resource delete %s %s", peer.State(), h.Name, peer.Resource)
	switch {
	case !h.Online() && nodes.Ready(h.Kube):
		trouble = "whose satellite is not online although its Node is Ready; bring the satellite back, or power the host off"
	case !h.Online():
		trouble = "whose satellite is not online; bring it back, or " + giveUp(h, peer)
	case !h.Counts():
		trouble = "which is being deleted without decant's hooks; once that node is gone, " + giveUp(h, peer)
	}
	return state.Blocked(v1alpha1.BlockerPeerUnhealthy, v.Label(), "%s needs its replica on %s, %s", v.Label(), h.Name, trouble)
}

// giveUp says how to do without a replica on a node that is gone for good, and without harm to its other volumes.
func giveUp(h *state.Host, replica *linstor.Replica) string {
	if h.Machine != nil && !h.Machine.Deleting() && !h.Machine.Unprotected() {
		return "delete its Machine, which is held until its volumes are safe"
	}
	return fmt.Sprintf("give up this one replica: linstor resource delete %s %s", h.Name, replica.Resource)
}

// PeerCutOff finds a broken link between the volume's own replicas. One to a new replica is reported with that copy.
func PeerCutOff(v *state.Volume) *state.Finding {
	return firstCut(v, func(cut proof.Cut) bool {
		return !slices.ContainsFunc(v.Record.Moves(), func(move ledger.Move) bool {
			return !move.Proven && (cut.From.Node == move.To || cut.To.Node == move.To)
		})
	})
}

func firstCut(v *state.Volume, match func(proof.Cut) bool) *state.Finding {
	if i := slices.IndexFunc(v.Verdict.Cuts, match); i >= 0 {
		return LinkDown(v, v.Verdict.Cuts[i])
	}
	return nil
}

// LinkDown names both ends of a cut link.
func LinkDown(v *state.Volume, cut proof.Cut) *state.Finding {
	remedy := fmt.Sprintf("let both ports through, and look at \"drbdsetup status %s\" there", v.Name)
	for _, end := range []*linstor.Replica{cut.From, cut.To} {
		switch h := v.Hosts[end.Node]; {
		case h.JustBack:
			return state.Wait(v.Label(), "%s: %s yet, as %s is just back from maintenance", v.Label(), state.NoLink(cut), end.Node)
		case !h.Online():
			remedy = "bring back the satellite on " + end.Node
		}
	}
	return state.Blocked(v1alpha1.BlockerLinkDown, v.Label(), "%s: %s, so one of them may be empty or stale; %s", v.Label(), state.NoLink(cut), remedy)
}

// NoCurrentCopy holds a volume whose reachable replicas may all have missed writes.
func NoCurrentCopy(v *state.Volume) *state.Finding {
	if v.HasCurrent() || !v.HasSource() {
		return nil
	}
	remedy := fmt.Sprintf("accept that with the annotation %s=%s on each dead node's Machine", v1alpha1.AcceptDataLossAnnotation, v.Label())
	for _, unheard := range v.Verdict.Unheard {
		switch o := v.Hosts[unheard.Node].Outage; {
		case unheard.Reported() && len(v.Verdict.Cuts) > 0:
			return LinkDown(v, v.Verdict.Cuts[0])
		case o == nil || !o.Dead || o.KeepsDisks:
			return AwaitPeer(v, unheard)
		case o.Returns:
			remedy = giveUp(o.Host, unheard)
		}
	}
	switch {
	case len(v.Verdict.Unheard) > 0:
		return state.Blocked(v1alpha1.BlockerNoCurrentCopy, v.Label(),
			"%s on %s has no quorum to show that it is current, and may have missed writes that went to dead %s; bring a dead node back, or %s",
			v.Label(), text.List(state.NodesOf(seq.Filter(v.Replicas, v.Complete))), text.List(state.NodesOf(v.Verdict.Unheard)), remedy)
	case len(v.Verdict.Cuts) > 0:
		return LinkDown(v, v.Verdict.Cuts[0])
	}
	return state.Wait(v.Label(), "the replicas of %s are comparing their data; if that lasts, look at drbdsetup status there", v.Label())
}
