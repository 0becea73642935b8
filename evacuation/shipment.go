package evacuation

import (
	"slices"
	"time"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

// shipmentPatience is how long LINSTOR has to show a shipment as begun, before it is ordered again.
const shipmentPatience = 30 * time.Second

func (p *Plan) startShipment(r *removal, t *task, fate snapshotFate) outcome {
	var target *linstor.Replica
	if !fate.shipLater {
		target = t.on(fate.shipTo.Node.Name)
	}
	if p.shipping || t.busy || t.record.Shipment.Open() || target == nil || !target.UpToDate() || t.snapshot(fate.name).Shipping {
		return waiting(recheckSoon, "waiting for its turn to ship snapshot %s", fate.name)
	}
	p.shipping = true
	record := t.record
	record.Shipment = ledger.Shipment{Snapshot: fate.name, From: r.satellite(), To: target.Node, Pool: fate.shipTo.Pool.Name, Since: p.now}
	return t.write(record, shipSnapshot{}).as(v1alpha1.VolumeSyncing, "shipping snapshot "+fate.name)
}

// shipped returns the snapshot of the open shipment; nil if there is none, or it is lost.
// LINSTOR goes on listing a lost one for as long as one of its nodes is offline.
func (v *volume) shipped() *linstor.Snapshot {
	s := v.snapshot(v.record.Shipment.Snapshot)
	if s == nil || !slices.ContainsFunc(s.Copies, func(held linstor.SnapshotCopy) bool { return !held.Deleting }) {
		return nil
	}
	return s
}

// shipping reports whether a snapshot of the volume is on its way. LINSTOR adds no replica meanwhile.
func (v *volume) shipping() bool { return v.shipped() != nil }

func (v *volume) shipmentLossAccepted() bool {
	shipment := v.record.Shipment
	source := v.hosts[shipment.From]
	return !v.shipping() && source != nil && source.removal != nil && source.removal.accepted.snapshot(v, shipment.Snapshot)
}

// tendShipment sees an open shipment through.
func (p *Plan) tendShipment(v *volume) *step {
	record, shipment, s := v.record, v.record.Shipment, v.shipped()
	if !shipment.Open() || s != nil && s.Shipping {
		return nil
	}
	source, target := p.hostByName[shipment.From], p.hostByName[shipment.To]
	needed := source != nil && source.removal != nil

	switch unsent := needed && s != nil && s.On(shipment.To) == nil; {
	case needed && s == nil && (len(snapshotsOn(source.removal, v)) == 0 || !v.shipmentLossAccepted()):
		// The record is all that tells of the loss. It stays until that is acknowledged, and another snapshot needs its place.
		if shipment.Failure != "" {
			return nil
		}
		// The remote goes now, since the record would go with a deleted volume.
		record.Shipment.Failure = "the snapshot is gone"
		return v.step(closeShipment{record: record})
	case unsent && shipment.Failure != "":
		record = record.WithRefusal(shipment.To, shipment.Failure, p.now)
	case unsent && source.Online() && target != nil && target.Online() && !target.leaving():
		if p.now.Sub(shipment.Since) < shipmentPatience {
			return nil
		}
		record.Shipment.Since = p.now
		return v.write(record, shipSnapshot{})
	}
	record.Shipment = ledger.Shipment{}
	return v.step(closeShipment{record: record})
}
