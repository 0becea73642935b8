package evacuation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
)

const quorumProp = "DrbdOptions/Resource/quorum"

// votes reports whether a replica is a diskless member of the quorum.
func votes(r *linstor.Replica) bool { return !r.Diskful() && !r.Deleting() && !r.Client }

// hasQuorum reports whether a volume can be written to with only these replicas. Under the usual setting most of
// the disks must be among them, and diskless votes only break a tie.
func (v *volume) hasQuorum(present func(*linstor.Replica) bool) bool {
	margin := func(members []*linstor.Replica) int { return 2*len(filter(members, present)) - len(members) }
	disks := filter(v.replicas, (*linstor.Replica).Stored)
	setting, _ := linstor.Lookup(quorumProp, v.Props, v.group.Props, v.controller)
	switch needed, err := strconv.Atoi(setting); {
	case setting == "" || strings.EqualFold(setting, "off"):
		return true
	case strings.EqualFold(setting, "all"):
		return margin(disks) == len(disks)
	case err == nil:
		return len(filter(disks, present)) >= needed
	default:
		return margin(disks) > 0 || margin(disks) == 0 && margin(filter(v.replicas, votes)) > 0
	}
}

// inTouch reports whether a replica takes part in the quorum, which it can while its satellite is offline.
func (v *volume) inTouch(replica *linstor.Replica) bool {
	return v.hosts[replica.Node].Online() || slices.ContainsFunc(v.replicas, func(peer *linstor.Replica) bool {
		return slices.Contains(peer.ConnectedTo, linstor.Key(replica.Node))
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
	case r.dead || here == nil || !votes(here):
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
	absent := filter(v.live(), func(peer *linstor.Replica) bool { return !remains(peer) })
	if len(absent) == 0 || v.hasQuorum(remains) {
		return nil
	}
	found := awaitPeer(v, absent[0])
	if found.blocks() {
		found.message = fmt.Sprintf("without the vote of %s, %s", r.nodeName(), found.message)
	}
	return found
}
