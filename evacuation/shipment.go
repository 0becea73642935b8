package evacuation

import (
	"cmp"
	"slices"
	"time"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
)

// shipmentPatience is how long LINSTOR has to begin sending, once it has been told to.
const shipmentPatience = 2 * time.Minute

func (p *Plan) startShipment(r *removal, t *task, fate snapshotFate) outcome {
	var target *linstor.Replica
	if !fate.shipLater {
		target = t.on(fate.shipTo.Node.Name)
	}
	if p.shipping || t.busy || t.record.Shipment.Open() || target == nil || !t.proven(target) {
		return p.awaitShippingTurn("ship snapshot " + fate.name)
	}
	if t.snapshot(fate.name).Shipping {
		return waiting(recheckLater, "LINSTOR is shipping snapshot %s on another order; if that is not so, restart its controller", fate.name)
	}
	if unready := t.unreadyToReceive(t.snapshot(fate.name)); unready != nil {
		return unready.outcome()
	}
	p.shipping = true
	record := t.record
	record.Shipment = ledger.Shipment{
		Snapshot: fate.name, From: r.satellite(), To: target.Node, Pool: fate.shipTo.Pool.Name, Since: p.now, Stage: ledger.ShipmentGuarding,
	}
	return t.write(record).as(v1alpha1.VolumeSyncing, "shipping snapshot "+fate.name)
}

// awaitShippingTurn names the shipment that is in the way, if there is one.
func (p *Plan) awaitShippingTurn(purpose string) outcome {
	if v := cmp.Or(filter(p.volumes, (*volume).holdsShippingTurn)...); v != nil {
		shipment := v.record.Shipment
		return waiting(recheckSoon, "waiting for its turn to %s: %s has been leaving %s since %s; if that lasts, see the blockers of that node",
			purpose, v.snapshotName(shipment.Snapshot), shipment.From, shipment.Since.Format(time.RFC3339))
	}
	return waiting(recheckSoon, "waiting for its turn to %s", purpose)
}

// tendShipment sees an open shipment through.
func (p *Plan) tendShipment(v *volume) *step {
	shipment := v.record.Shipment
	if !shipment.Open() {
		return nil
	}
	switch source := v.hosts[shipment.From]; {
	case shipment.Stage == ledger.ShipmentLost && len(v.guard.definitions) == 0:
	case source == nil || !source.Online() || p.stuckShipment(v) != nil:
		p.recheckIn(recheckBlocked)
	default:
		p.recheckIn(recheckSoon)
	}
	switch shipment.Stage {
	case ledger.ShipmentGuarding:
		return p.tendGuarding(v)
	case ledger.ShipmentGuarded:
		return p.tendGuarded(v)
	case ledger.ShipmentSent:
		return p.tendSent(v)
	case ledger.ShipmentClosing, ledger.ShipmentLost:
		return p.tendClosing(v)
	default:
		return tendUnguarded(v)
	}
}

func (v *volume) endShipment() *step {
	record := v.record
	record.Shipment.Stage = ledger.ShipmentClosing
	return v.write(record)
}

// shipmentWanted reports whether the node that a shipment comes from is still leaving, and still has to ship.
func (v *volume) shipmentWanted() bool {
	source := v.hosts[v.record.Shipment.From]
	return source != nil && source.removal != nil && source.Online() && shippable(source.removal, v)
}

func (p *Plan) tendGuarding(v *volume) *step {
	shipment := v.record.Shipment
	switch {
	case shipment.Failure != "" || !v.shipmentWanted() || !shipment.Trial && !v.originalIntact():
		return v.endShipment()
	case len(v.guard.definitions) > 0:
		return v.dropGuard()
	default:
		return v.step(makeGuard{})
	}
}

// tendGuarded clears away what an attempt has left, and then makes the next one or lets the planner choose afresh.
func (p *Plan) tendGuarded(v *volume) *step {
	record, shipment, s := v.record, v.record.Shipment, v.shipped()
	receiver := v.hosts[shipment.To]
	calledOff := shipment.Failure != "" || !v.shipmentWanted() || !p.receives(receiver) || v.guardReplica() == nil
	if shipment.Trial {
		if calledOff {
			return v.endShipment()
		}
		return p.send(v, record)
	}

	if partial := v.partialCopy(); partial != "" && v.takesDeletes(partial) && (v.originalSafe() || v.guardHolds()) {
		return v.step(removeFailedCopy{node: partial})
	}
	untouched := v.originalIntact() && s.Received != linstor.LegFailed && v.partialCopy() == ""
	switch {
	case untouched && calledOff, shipment.Failure == "" && !kept(s): // in the second case its owner has deleted it
		return v.endShipment()
	case v.guardGone() || v.shipmentLossAccepted():
		return v.giveUpShipment()
	case len(v.replicas) == 0 || v.Deleting:
		return v.leaveGuard()
	}
	return p.resend(v)
}

// resend makes an attempt from the guard as soon as LINSTOR can take one without harm.
func (p *Plan) resend(v *volume) *step {
	record, s := v.record, v.shipped()
	switch {
	case p.stuckShipment(v) != nil || !v.guardHolds() || v.partialCopy() != "":
		return nil
	case kept(s) && s.Broken:
		return v.step(removeFailedCopy{})
	}
	site := p.receiverFor(v)
	if site.Node == nil || v.unreadyToReceive(s) != nil || s != nil && slices.ContainsFunc(s.Copies, deleting) {
		return nil
	}
	record.Shipment.To, record.Shipment.Pool = site.Node.Name, site.Pool.Name
	return p.send(v, record)
}

// send makes each attempt with a new snapshot of the guard, so that no status of an earlier one can be taken for its own.
func (p *Plan) send(v *volume, record ledger.Volume) *step {
	switch sent := v.sent(); {
	case !v.guardHolds():
		return nil
	case kept(sent):
		return v.step(dropGuardSnapshots{})
	case sent != nil:
		return nil
	}
	record.Shipment.Stage, record.Shipment.Since, record.Shipment.Failure = ledger.ShipmentSent, p.now, ""
	return v.step(shipSnapshot{record: record})
}

func (p *Plan) tendSent(v *volume) *step {
	record, shipment := v.record, v.record.Shipment
	if v.arrived() {
		if shipment.Trial {
			record = withTrialPassed(record, v.hosts[shipment.From])
		}
		record.Shipment.Stage, record.Shipment.Failure, record.Shipment.Arrived = ledger.ShipmentClosing, "", !shipment.Trial
		record.Refusals = filter(record.Refusals, func(refusal ledger.Refusal) bool { return refusal.Node != shipmentsTo(shipment.To) })
		return v.write(record)
	}
	if p.underWay(v) {
		return nil
	}

	var calls []call
	receiver := v.hosts[shipment.To]
	switch {
	case !v.receiving() && shipment.Failure != "":
		record.Shipment.Stage = ledger.ShipmentGuarded
		calls = append(calls, noteShipment{record.WithRefusal(shipmentsTo(shipment.To), shipment.Failure, p.now)})
	case v.receiving() && (receiver == nil || !receiver.Online()):
		// LINSTOR unlocks the definition when that satellite returns, but not if the shipment was aborted meanwhile.
		return nil
	case v.receiving() && (shipment.Failure != "" || v.sender() != linstor.LegDone):
		calls = append(calls, stopReceiving{})
	}
	if shipment.Failure == "" {
		// One more look follows this note, in case the receiver was only late with its success.
		record.Shipment.Failure = v.shipmentFailure()
		calls = append(calls, noteShipment{record})
	}
	s := v.step(calls...)
	s.onlyNotes = true
	return s
}

func (p *Plan) tendClosing(v *volume) *step {
	record := v.record
	switch lost := record.Shipment.Stage == ledger.ShipmentLost; {
	case v.guardHolds() && v.stillNeedsGuard():
		record.Shipment.Arrived = false
		record.Shipment.Stage, record.Shipment.Failure = ledger.ShipmentGuarded, cmp.Or(record.Shipment.Failure, "its copy there cannot be relied on")
		return v.write(record.WithRefusal(shipmentsTo(record.Shipment.To), record.Shipment.Failure, p.now))
	case len(v.guard.definitions) == 0:
	case lost && !v.shipmentLossAccepted(), v.guardReplica() != nil && v.stillNeedsGuard():
		return nil
	default:
		return v.dropGuard()
	}
	if source := v.hosts[record.Shipment.From]; record.Shipment.Stage == ledger.ShipmentLost && source != nil && source.removal != nil &&
		(len(snapshotsOn(source.removal, v)) == 0 || !v.shipmentLossAccepted()) {
		// The record is all that tells of the loss. It stays until that is acknowledged, and another snapshot needs its place.
		return nil
	}
	record.Shipment = ledger.Shipment{}
	return v.step(closeShipment{record: record})
}

// tendUnguarded ends a shipment that an earlier release has ordered, within the volume's own definition.
func tendUnguarded(v *volume) *step {
	s, record := v.shipped(), v.record
	switch {
	case kept(s) && (s.Received == linstor.LegRunning || s.Received == linstor.LegDone && s.Sent == linstor.LegRunning):
		return nil
	case kept(s) && s.Received == linstor.LegDone && s.Sent == linstor.LegDone:
		return v.endShipment()
	}
	record.Shipment.Stage, record.Shipment.Failure = ledger.ShipmentGuarded, cmp.Or(record.Shipment.Failure, "it did not arrive")
	return v.write(record)
}

// giveUpShipment ends a shipment that cannot be repeated. The remote goes now, since the record would go with a deleted volume.
func (v *volume) giveUpShipment() *step {
	record := v.record
	record.Shipment.Stage = ledger.ShipmentLost
	if kept(v.shipped()) {
		record.Shipment.Stage = ledger.ShipmentClosing
	}
	return v.step(closeShipment{record: record})
}

// leaveGuard is for a volume that was deleted while its snapshot was only in the guard. A shipment would make it anew.
func (v *volume) leaveGuard() *step {
	record := v.record
	record.Shipment = ledger.Shipment{}
	return v.step(closeShipment{record: record})
}

// dropGuard takes the next step in removing the guard; nil while LINSTOR is busy with the last.
func (v *volume) dropGuard() *step {
	shipment := v.record.Shipment
	switch {
	case !v.takesDeletes(shipment.From) || shipment.Trial && v.shipped() != nil && !v.takesDeletes(shipment.To):
		return nil
	case slices.ContainsFunc(v.guard.snapshots, kept):
		return v.step(dropGuardSnapshots{})
	case len(v.guard.snapshots) == 0 && slices.ContainsFunc(v.guard.definitions, func(d *linstor.Definition) bool { return !d.Deleting }):
		return v.step(dropGuardDefinitions{})
	}
	return nil
}

// receives reports whether LINSTOR would ship to a host.
func (p *Plan) receives(h *host) bool {
	return h != nil && h.Online() && !h.Retiring() && !p.closed(h.Name)
}

// receiverFor picks the node for an attempt: the one planned, else another holder of the volume, else any with room.
// One that has just failed is waited for, if it is the only holder.
func (p *Plan) receiverFor(v *volume) placement.Site {
	shipment, s := v.record.Shipment, v.shipped()
	hosts := filter(p.hosts, func(h *host) bool {
		return p.receives(h) && h.Name != shipment.From && (s == nil || s.On(h.Name) == nil || !s.On(h.Name).Complete) &&
			(!h.leaving() || h.Name == shipment.To)
	})
	var holders, others []placement.Site
	for _, h := range hosts {
		pool, replica := h.Pool(shipment.Pool), v.on(h.Name)
		holds := replica != nil && replica.Stored()
		if holds && h.Name != shipment.To {
			pool = h.Pool(replica.Pool)
		}
		switch site := (placement.Site{Node: h.Node, Pool: pool}); {
		case pool == nil || !pool.Ships() || pool.Problem != "" || pool.Free < v.data():
		case h.Name == shipment.To:
			holders = append([]placement.Site{site}, holders...)
		case holds:
			holders = append(holders, site)
		default:
			others = append(others, site)
		}
	}
	if len(holders) == 0 {
		holders = others
	}
	for _, site := range holders {
		if _, refused := v.refusedShipment(site.Node.Name, p.now); !refused {
			return site
		}
	}
	return placement.Site{}
}
