package move

import (
	"cmp"
	"fmt"
	"slices"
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

// describeCopy says where the open move stands.
func (m *Mover) describeCopy(v *state.Volume) Next {
	move, target, h := v.Record.Move, v.Target(), v.Hosts[v.Record.Move.To]
	refusal, refused := v.Record.Refused(move.To, m.Now)
	trouble, _ := m.troubleOf(v, target)
	switch failed, started := move.Failure != "", state.Started(target); {
	case started && m.mayBeUsedUnseen(v, h):
		otherwise := "power the host off"
		if h.Away() {
			otherwise = "end its maintenance and power the host off"
		}
		return blocked(v, v1alpha1.BlockerPeerUnhealthy,
			"%s is being copied to %s, whose satellite is not online, and may be in use there; bring the satellite back, or %s", h.Name, otherwise)
	case failed && refused:
		return blocked(v, v1alpha1.BlockerCopyStalled, "the copy of %s to %s has failed (%s), and LINSTOR will not remove it (%s); its source is kept; %s",
			move.To, move.Failure, refusal, remedyForStuck(v, target))
	case failed && started && standsInForAbsent(v, target):
		return waiting(recheck.Later, "the copy to %s is kept for its vote until a replica is back from maintenance", move.To)
	case m.OverdueLink(v) != nil:
		return heldBy(plan.LinkDown(v, *m.OverdueLink(v)))
	case failed && started && !target.Deleting() && !mayDrop(v, target) && !maySpare(v, target):
		return heldBy(cmp.Or(plan.NoCurrentCopy(v), plan.AwaitPeer(v, target)))
	case failed:
		return waiting(recheck.Later, "giving up the copy to %s: %s", move.To, move.Failure)
	case m.awaitPlace(v) != "":
		return waiting(recheck.Later, "%s", m.awaitPlace(v))
	case move.Held && !started:
		return waiting(recheck.Soon, "waiting for the other copies to %s to give up some of copyBandwidth", move.To)
	// While LINSTOR is giving a replica its disk, that reads for a time as one that has failed.
	case trouble != "" && v.CalledAt.IsZero():
		return waiting(recheck.Later, "the copy to %s is given up unless this passes: %s", move.To, trouble)
	case target != nil && m.standsStill(v, stallReported):
		return blocked(v, v1alpha1.BlockerCopyStalled,
			"the copy of %s (%s) to %s is %s at %.0f%%, with no progress since %s; its source is kept; look at drbdsetup status there, "+
				"or run \"linstor resource delete %s %s\" to start again now",
			text.Bytes(v.Data()), move.To, target.State(), move.Percent, move.LastAdvance().Format(time.RFC3339), move.To, v.Name)
	}
	return Next{State: v1alpha1.VolumeSyncing, Message: "copying to " + move.To, Recheck: m.copyRecheck(v)}
}

// remedyForStuck says how to free a target that LINSTOR neither finishes nor removes.
func remedyForStuck(v *state.Volume, target *linstor.Replica) string {
	absent := seq.Find(v.Replicas, func(r *linstor.Replica) bool { return r != target && v.Offline(r) })
	switch {
	case target == nil || !target.GainingDisk():
		return "mend the cause, which is in LINSTOR's error reports"
	case absent == nil:
		return "mend the cause, which is in LINSTOR's error reports, or stop what uses it there; then run: linstor node reconnect " + target.Node
	}
	remedy, h := "LINSTOR resumes it only with every peer connected, so bring back the satellite on "+absent.Node, v.Hosts[absent.Node]
	// LINSTOR checks nothing before it forgets a node, so that is offered only for a dead one that has the last copy of nothing.
	if o := h.Outage; o != nil && o.Dead && !o.Returns && !slices.ContainsFunc(o.Volumes, func(v *state.Volume) bool { return v.DependsOn(h) }) {
		remedy += fmt.Sprintf(", or run \"linstor node lost %s\" and restart the satellite on %s", absent.Node, target.Node)
	}
	return remedy
}

func describeShipment(shipment ledger.Shipment) Next {
	since := shipment.Since.Format(time.RFC3339)
	switch {
	case shipment.Trial:
		return waiting(recheck.Soon, "trying since %s whether a snapshot can be shipped to %s", since, shipment.To)
	case shipment.Failure != "" && shipment.Stage != ledger.ShipmentClosing:
		return waiting(recheck.Soon, "snapshot %s did not reach %s (%s), and is shipped again once LINSTOR has let go of it; "+
			"if that takes more than 10 minutes, restart the LINSTOR controller", shipment.Snapshot, shipment.To, shipment.Failure)
	}
	return Next{State: v1alpha1.VolumeSyncing, Recheck: recheck.Soon, Message: fmt.Sprintf(
		"shipping snapshot %s to %s since %s; if it does not end, look at LINSTOR's error reports, and restart its controller",
		shipment.Snapshot, shipment.To, since)}
}
