package evacuation

import (
	"fmt"
	"slices"
	"time"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

// receiverPatience is a little longer than a receiver waits for its sender by itself.
const receiverPatience = 6 * time.Minute

func deleting(held linstor.SnapshotCopy) bool { return held.Deleting }

// kept is false for a deleted snapshot, which LINSTOR goes on listing for as long as one of its nodes is offline.
func kept(s *linstor.Snapshot) bool {
	return s != nil && slices.ContainsFunc(s.Copies, func(held linstor.SnapshotCopy) bool { return !held.Deleting })
}

// shipmentsTo is the name under which a node's refusal of snapshots is recorded. It may still take replicas.
func shipmentsTo(node string) string { return "@" + node }

func (v *volume) refusedShipment(node string, now time.Time) (string, bool) {
	if reason, refused := v.record.Refused(shipmentsTo(node), now); refused {
		return reason, true
	}
	return v.record.Refused(node, now)
}

func (v *volume) sender() linstor.Leg {
	if sent := v.sent(); kept(sent) {
		return sent.Sent
	}
	return linstor.LegFailed
}

// receiving reports whether the destination is taking the shipment in, or is still waiting to.
func (v *volume) receiving() bool {
	s := v.shipped()
	return v.record.Shipment.Open() && s != nil && s.Received == linstor.LegRunning
}

// shipping reports whether a snapshot of the volume is on its way. LINSTOR adds no replica meanwhile.
func (v *volume) shipping() bool {
	shipment := v.record.Shipment
	return !shipment.Trial && (shipment.Stage == ledger.ShipmentSent || v.receiving())
}

// arrived needs the word of both ends about this attempt. A receiver also reports success for an empty stream.
func (v *volume) arrived() bool {
	s, to := v.shipped(), v.record.Shipment.To
	return v.sender() == linstor.LegDone && s != nil && s.Received == linstor.LegDone && s.Origin == v.sent().UUID &&
		s.On(to) != nil && s.On(to).Complete && v.hosts[to] != nil && v.hosts[to].Online() && (v.record.Shipment.Trial || v.soundOn(v.hosts[to]))
}

// guardHolds reports whether the guard's data is there to be shipped now.
func (v *volume) guardHolds() bool {
	replica := v.guardReplica()
	return replica != nil && replica.UpToDate() && v.hosts[replica.Node] != nil && v.hosts[replica.Node].Online()
}

// guardGone takes two answers that agree, or the end of its node, since one list that is cut short must not cost a snapshot.
func (v *volume) guardGone() bool {
	return v.guardReplica() == nil && (len(v.guard.definitions) == 0 || v.hosts[v.record.Shipment.From] == nil)
}

// stillNeedsGuard reports whether a shipment that was being closed has left its snapshot nowhere safe after all.
// One that has arrived and is gone altogether was deleted by its owner.
func (v *volume) stillNeedsGuard() bool {
	shipment, s := v.record.Shipment, v.shipped()
	if shipment.Stage == ledger.ShipmentLost {
		return !v.shipmentLossAccepted()
	}
	return shipment.Arrived && kept(s) && !v.anyCopySafe(s)
}

func (v *volume) anyCopySafe(s *linstor.Snapshot) bool {
	return slices.ContainsFunc(s.Copies, func(held linstor.SnapshotCopy) bool {
		h := v.hosts[held.Node]
		return held.Complete && h != nil && h.Online() && v.soundOn(h)
	})
}

// originalSafe reports whether the snapshot is whole at its source, and that can be reached.
func (v *volume) originalSafe() bool {
	source := v.hosts[v.record.Shipment.From]
	return v.originalIntact() && source != nil && source.Online() && v.soundOn(source)
}

// takesDeletes is false for a satellite that is out of touch and may return. LINSTOR would drop its record of a snapshot
// and leave the satellite's, and the next snapshot of that name there would fail.
func (v *volume) takesDeletes(node string) bool {
	h := v.hosts[node]
	return h == nil || h.Online() || h.departed() || h.removal != nil && h.removal.dead
}

// underWay reports whether the sender is sending, or may yet begin.
func (p *Plan) underWay(v *volume) bool {
	shipment := v.record.Shipment
	switch v.sender() {
	case linstor.LegRunning:
		return true
	case "", linstor.LegPreparing:
		waited := p.now.Sub(shipment.Since)
		return shipment.Failure == "" && (waited < shipmentPatience || v.receiving() && waited < receiverPatience)
	default:
		return false
	}
}

// unconfirmed reports whether a copy is one that the open shipment has made, and has not been seen to finish.
func (v *volume) unconfirmed(s *linstor.Snapshot, node string) bool {
	shipment := v.record.Shipment
	return s == v.shipped() && node == shipment.To && shipment.Stage != ledger.ShipmentClosing
}

// originalIntact reports whether the snapshot of the open shipment is still whole at its source.
func (v *volume) originalIntact() bool {
	s, from := v.shipped(), v.record.Shipment.From
	return s != nil && s.On(from) != nil && s.On(from).Complete
}

// partialCopy returns the node on which a failed shipment has left something of the snapshot, or "".
// It must go before the next shipment, after which it would read as complete.
func (v *volume) partialCopy() string {
	s, shipment := v.shipped(), v.record.Shipment
	if s == nil || s.Shipping {
		return ""
	}
	for _, held := range s.Copies {
		if !held.Deleting && held.Node != shipment.From && (held.Node == shipment.To || !held.Complete && !s.Broken) {
			return held.Node
		}
	}
	return ""
}

// dependsOnShipment reports whether it is up to the open shipment what becomes of its snapshot.
func (v *volume) dependsOnShipment() bool {
	shipment := v.record.Shipment
	return shipment.Open() && !shipment.Trial && shipment.Stage != ledger.ShipmentClosing
}

// holdsShippingTurn is true of a troubled or lost shipment too, so that whatever harmed it gets no other snapshot.
func (v *volume) holdsShippingTurn() bool {
	shipment := v.record.Shipment
	if shipment.Stage == ledger.ShipmentLost {
		return !v.shipmentLossAccepted()
	}
	source := v.hosts[shipment.From]
	return shipment.Open() && source != nil && source.Online() && (shipment.Stage != ledger.ShipmentClosing || !v.guardAwaitsSatellite())
}

func (v *volume) guardAwaitsSatellite() bool {
	receiver := v.hosts[v.record.Shipment.To]
	return v.record.Shipment.Trial && v.shipped() != nil && (receiver == nil || !receiver.Online())
}

func (v *volume) shipmentLossAccepted() bool {
	shipment := v.record.Shipment
	source := v.hosts[shipment.From]
	if source == nil || source.removal == nil || !source.removal.accepted.snapshot(v, shipment.Snapshot) {
		return false
	}
	return shipment.Stage == ledger.ShipmentLost || source.removal.dead || source.removal.lossesDue && v.shipmentFailures() > 1
}

// shipmentFailures is how often the present receiver has failed.
func (v *volume) shipmentFailures() int {
	for _, refusal := range v.record.Refusals {
		if refusal.Node == shipmentsTo(v.record.Shipment.To) {
			return refusal.Count
		}
	}
	return 0
}

func (v *volume) shipmentFailure() string {
	shipment := v.record.Shipment
	switch sender := v.sender(); {
	case sender == "" || sender == linstor.LegPreparing:
		return "LINSTOR did not begin the shipment"
	case shipment.Trial:
		return "a trial shipment failed; both satellites need thin_send_recv and socat, and the receiver's ports 12000-12999 must be open"
	default:
		return "the shipment broke off; see LINSTOR's error reports"
	}
}

// unreadyToReceive finds what would make LINSTOR spoil a snapshot that it is told to receive: it updates every
// satellite that has the volume or the snapshot, and wants the replicas beside the snapshot UpToDate.
func (v *volume) unreadyToReceive(s *linstor.Snapshot) *finding {
	var nodes []string
	for _, replica := range v.replicas {
		nodes = append(nodes, replica.Node)
	}
	if s != nil {
		for _, held := range s.Copies {
			nodes = append(nodes, held.Node)
		}
	}
	for _, node := range nodes {
		if h := v.hosts[node]; h != nil && !h.Online() {
			if h.departed() {
				return waitFor(v.label(), "waiting for LINSTOR to forget %s before a snapshot is shipped", node)
			}
			return blockedBy(v1alpha1.BlockerSatelliteOffline, v.label(),
				"no snapshot of %s can be shipped while the satellite on %s is offline; bring it back, or remove that node", v.label(), node)
		}
	}
	if v.inFlux() || v.ReplacingPV || v.copying() || slices.ContainsFunc(v.replicas, func(r *linstor.Replica) bool {
		return r.Diskful() && !r.UpToDate() && s != nil && s.On(r.Node) != nil
	}) {
		return waitFor(v.label(), "waiting for its replicas to settle before a snapshot is shipped")
	}
	return nil
}

// stuckShipment finds what keeps the open shipment from ending by itself.
func (p *Plan) stuckShipment(v *volume) *finding {
	shipment := v.record.Shipment
	name := v.snapshotName(shipment.Snapshot)
	if shipment.Trial {
		name = v.label()
	}
	switch {
	case shipment.Stage == ledger.ShipmentSent && !v.arrived() && !p.underWay(v) && p.now.Sub(shipment.Since) > receiverPatience &&
		(v.receiving() || v.shipped() != nil && v.shipped().Broken):
		return blockedBy(v1alpha1.BlockerShipmentFailed, name,
			"the shipment of %s to %s has ended, but LINSTOR still waits for it and keeps %s locked; "+
				"bring the satellite on %s back if it is offline, or else restart the LINSTOR controller", name, shipment.To, v.destination(), shipment.To)
	case shipment.Stage == ledger.ShipmentClosing && v.guardAwaitsSatellite():
		return blockedBy(v1alpha1.BlockerSatelliteOffline, name,
			"%s cannot be deleted while the satellite on %s is offline; bring it back, or remove that node", v.trialName(), shipment.To)
	case shipment.Stage != ledger.ShipmentGuarded || shipment.Trial:
		return nil
	case v.guardReplica() == nil && !v.guardGone() && shipment.Failure != "":
		return blockedBy(v1alpha1.BlockerShipmentFailed, name, "LINSTOR lists no replica of %s, which held snapshot %s; if it was deleted, "+
			"delete that resource definition too", v.guardName(), name)
	case v.guardReplica() != nil && v.guardReplica().LostDisk():
		return blockedBy(v1alpha1.BlockerShipmentFailed, name, "the disk of %s, which holds snapshot %s, has failed on %s; repair it, %s",
			v.guardName(), name, shipment.From, orAccept(name))
	}
	if unready := v.unreadyToReceive(v.shipped()); unready.blocks() {
		return unready
	}
	if _, refused := v.refusedShipment(shipment.To, p.now); shipment.Failure != "" && p.receiverFor(v).Node == nil && (!refused || v.shipmentFailures() > 1) {
		return blockedBy(v1alpha1.BlockerShipmentFailed, name,
			"snapshot %s did not reach %s (%s), and no other node can receive it; it is safe in the resource %s on %s, and is shipped again later; "+
				"mend the cause, %s", name, shipment.To, shipment.Failure, v.guardName(), shipment.From, orAccept(name))
	}
	return nil
}

// fateInShipment is the fate of the snapshot that is on its way from a removal's node.
func (p *Plan) fateInShipment(r *removal, v *volume) snapshotFate {
	shipment := v.record.Shipment
	name := v.snapshotName(shipment.Snapshot)
	fate := snapshotFate{name: shipment.Snapshot}
	switch lost := shipment.Stage == ledger.ShipmentLost; {
	case (lost || r.dead) && v.shipmentLossAccepted():
		fate.accepted = true
	case lost:
		fate.obstacle = blockedBy(v1alpha1.BlockerShipmentFailed, name,
			"snapshot %s vanished while it was shipped to %s, and no copy of its data is left; "+
				"acknowledge the loss with the Machine annotation %s=%s", name, shipment.To, v1alpha1.AcceptDataLossAnnotation, name)
	case r.dead && kept(v.shipped()) && len(v.keepers(v.shipped(), r.satellite())) > 0:
		fate.spare = true
	case r.dead:
		fate.obstacle = blockedBy(v1alpha1.BlockerLastSnapshotCopy, name,
			"%s died while it shipped the last copy of snapshot %s of %s; bring it back, %s", r.nodeName(), shipment.Snapshot, v.label(), orAccept(name))
	default:
		fate.shipLater, fate.obstacle = true, p.stuckShipment(v)
	}
	return fate
}

func describeShipment(shipment ledger.Shipment) outcome {
	since := shipment.Since.Format(time.RFC3339)
	switch {
	case shipment.Trial:
		return waiting(recheckSoon, "trying since %s whether a snapshot can be shipped to %s", since, shipment.To)
	case shipment.Failure != "" && shipment.Stage != ledger.ShipmentClosing:
		return waiting(recheckSoon, "snapshot %s did not reach %s (%s), and is shipped again once LINSTOR has let go of it; "+
			"if that takes more than 10 minutes, restart the LINSTOR controller", shipment.Snapshot, shipment.To, shipment.Failure)
	}
	return outcome{state: v1alpha1.VolumeSyncing, recheck: recheckSoon, message: fmt.Sprintf(
		"shipping snapshot %s to %s since %s; if it does not end, look at LINSTOR's error reports, and restart its controller",
		shipment.Snapshot, shipment.To, since)}
}
