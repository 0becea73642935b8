package evacuation

import (
	"cmp"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
)

// A connected replica that gets a disk tells its peers before it has changed its own state, and DRBD drops an answer that
// comes in between. The disk then stays Negotiating. No LINSTOR request ends that, and one that removes the replica
// leaves LINSTOR and the kernel at odds on every node.

// stuckNegotiating holds a volume with such a replica until a person has broken one of its links.
func (p *Plan) stuckNegotiating(v *volume) *finding {
	stuck := cmp.Or(filter(v.replicas, (*linstor.Replica).Negotiating)...)
	if stuck == nil {
		return nil
	}
	peer := cmp.Or(filter(v.replicas, func(r *linstor.Replica) bool { return r.Stored() && stuck.Sees(r.Node) })...)
	if move := v.record.Move; peer == nil || stuck.Node == move.To && p.now.Sub(lastAdvance(move)) < connectPatience {
		return waitFor(v.label(), "the replica of %s on %s is comparing its disk with its peers'; if that lasts, look at drbdsetup status there",
			v.label(), stuck.Node)
	}
	return blockedBy(v1alpha1.BlockerCopyStalled, v.label(),
		"%[1]s is Negotiating on %[2]s, where its writes wait; if drbdsetup status still says so, DRBD has hung, with no data lost; "+
			"then on %[2]s run: drbdadm disconnect --force %[3]s:%[4]s && drbdadm connect %[3]s:%[4]s", v.label(), stuck.Node, v.Name, peer.Node)
}
