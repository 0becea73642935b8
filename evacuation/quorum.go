package evacuation

import (
	"fmt"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/proof"
)

func (v *volume) quorum() proof.Quorum { return proof.QuorumOf(v.Props, v.group.Props, v.controller) }

// hasQuorum reports whether a volume can be written to with only these replicas.
func (v *volume) hasQuorum(present func(*linstor.Replica) bool) bool {
	return v.quorum().Reached(v.replicas, present)
}

// inTouch reports whether a replica takes part in the quorum, which it can while its satellite is offline.
func (v *volume) inTouch(replica *linstor.Replica) bool {
	return v.hosts[replica.Node].Online() || slices.ContainsFunc(v.replicas, func(peer *linstor.Replica) bool {
		return peer.Sees(replica.Node)
	})
}

// standsInForAbsent reports whether a replica keeps a volume in quorum while another one's node is handed over, or not back yet.
func (v *volume) standsInForAbsent(replica *linstor.Replica) bool {
	absent := func(r *linstor.Replica) bool {
		h := v.hosts[r.Node]
		return h.removal.at(MaintenanceHandedOver) || h.returning && !v.inTouch(r)
	}
	present := func(r *linstor.Replica) bool { return v.inTouch(r) && !absent(r) }
	without := *v
	without.replicas = filter(v.replicas, func(r *linstor.Replica) bool { return r != replica })
	return slices.ContainsFunc(v.replicas, absent) && v.hasQuorum(present) && !without.hasQuorum(present)
}

// voteNeeded holds a healthy node whose diskless vote keeps a volume in quorum.
func voteNeeded(r *removal, v *volume) *finding {
	here := v.on(r.satellite())
	switch {
	case r.dead || here == nil || !here.Votes():
		return nil
	case !v.hasSource() && (!r.host.Online() || slices.ContainsFunc(v.live(), func(peer *linstor.Replica) bool { return !peer.Reported() && v.inTouch(peer) })):
		return blockedBy(v1alpha1.BlockerSatelliteOffline, v.label(),
			"%s has a vote in the quorum of %s, and with the satellites of its replicas offline it is unknown whether that is needed; bring them back",
			r.nodeName(), v.label())
	case !v.hasSource():
		return nil
	}
	if v.refill.Node != nil || v.copying() && v.record.Move.From == "" {
		return waitFor(v.label(), "%s must first get back its missing replica", v.label())
	}
	remains := func(peer *linstor.Replica) bool { return peer != here && v.inTouch(peer) && !v.hosts[peer.Node].away() }
	// A replica that has been written off has its vote until it is removed.
	absent := filter(v.replicas, func(peer *linstor.Replica) bool { return peer.Stored() && !remains(peer) })
	if len(absent) == 0 || v.hasQuorum(remains) {
		return nil
	}
	found := awaitPeer(v, absent[0])
	if found.blocks() {
		found.message = fmt.Sprintf("without the vote of %s, %s", r.nodeName(), found.message)
	}
	return found
}
