package evacuation

import (
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
)

// LINSTOR's API does not tell whether a satellite has thin_send_recv or socat, whether the ports for shipping are
// open, or whether the controller can call itself. So before a node is drained, an empty volume makes the trip.

const trialSnapshot = "trial"

// awaitsTrial reports whether a volume's snapshots are bound for a node that no trial has reached, while no pod has had to leave.
func awaitsTrial(r *removal, t *task) bool {
	departure, noted := t.record.Departure(r.uid())
	if shipment := t.record.Shipment; shipment.Trial && shipment.From == r.satellite() && !r.dead {
		return true
	}
	fate := t.firstToShip()
	if fate == nil || !noted || departure.Tried != "" || !r.progress.DrainReleased.IsZero() || len(t.findings()) > 0 {
		return false
	}
	return !slices.ContainsFunc(r.tasks, func(other *task) bool {
		tried, _ := other.record.Departure(r.uid())
		return tried.Tried == fate.shipTo.Node.Name
	})
}

func (t *task) firstToShip() *snapshotFate {
	for i := range t.fates {
		if t.fates[i].shipTo.Node != nil {
			return &t.fates[i]
		}
	}
	return nil
}

func (p *Plan) tryShipping(r *removal, t *task) outcome {
	if t.record.Shipment.Trial {
		if stuck := p.stuckShipment(t.volume); stuck != nil {
			return stuck.outcome()
		}
		return describeShipment(t.record.Shipment)
	}
	to := t.firstToShip().shipTo
	if p.shipping || t.busy || t.record.Shipment.Open() || !to.Node.Online() {
		return p.awaitShippingTurn("try a shipment to " + to.Node.Name)
	}
	p.shipping = true
	record := t.record
	record.Shipment = ledger.Shipment{
		Snapshot: trialSnapshot, From: r.satellite(), To: to.Node.Name, Pool: to.Pool.Name, Since: p.now, Stage: ledger.ShipmentGuarding, Trial: true,
	}
	return t.write(record).as(v1alpha1.VolumeWaiting, describeShipment(record.Shipment).message)
}

// withTrialPassed notes a trial's success with the removal that it was for.
func withTrialPassed(record ledger.Volume, source *host) ledger.Volume {
	if source == nil || source.removal == nil {
		return record
	}
	departure, noted := record.Departure(source.removal.uid())
	if !noted {
		return record
	}
	departure.Tried = record.Shipment.To
	return record.WithDeparture(departure)
}
