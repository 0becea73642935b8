package evacuation

import (
	"cmp"
	"errors"
	"slices"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

// Upkeep is what a volume needs whichever node is leaving, or none. A dead node's replica, one that minReplicas
// let go and one that somebody declared lost are all the same to it: the volume is short of its wanted count.

func (p *Plan) upkeepAll(volumes []*volume) []*step {
	var steps []*step
	for _, v := range volumes {
		if v.busy || v.lockedBy != nil {
			continue
		}
		if s := p.tendShipment(v); s != nil || v.receiving() {
			// LINSTOR refuses every change to a definition that is receiving a snapshot.
			v.busy = true
			steps = append(steps, filter([]*step{s}, func(s *step) bool { return s != nil })...)
		} else if s := p.upkeep(v); s != nil {
			v.busy = true
			steps = append(steps, s)
		}
		if v.copying() {
			p.recheckIn(p.copyRecheck(v))
		} else if v.exposed {
			p.recheckIn(p.awaitDriver(v).recheck)
		}
	}
	return steps
}

func (p *Plan) upkeep(v *volume) *step {
	for _, decide := range []func(*volume) *step{
		dropStrayRecord, adoptLeftovers, forgive, restorePort, p.retireFailed, p.resumeStalled, p.tendMove,
		p.removeRetired, p.trimCalledOff, p.refill, p.closeRecord, p.tendTiebreaker,
	} {
		if s := decide(v); s != nil {
			return s
		}
	}
	return nil
}

func dropStrayRecord(v *volume) *step {
	if v.strayRecord == nil {
		return nil
	}
	s := v.write(ledger.Volume{})
	if !errors.Is(v.strayRecord, errCopiedRecord) {
		s.recordEvents = []event{warningEvent(VolumeRecordDamagedReason,
			"Dropped a record, as %v; check the replica count and %s of %s", v.strayRecord, linstor.BalancerProp, v.Name)}
	}
	return s
}

// adoptLeftovers fixes the wanted count of a volume that has a replica on a node that is written off already.
func adoptLeftovers(v *volume) *step {
	if v.record.Wanted > 0 || len(v.leftovers()) == 0 || v.doomed() || v.discarded {
		return nil
	}
	return v.write(v.opened())
}

func forgive(v *volume) *step {
	if v.record.Empty() || !linstor.Enabled(ledger.ForgiveProp, false, v.Props) {
		return nil
	}
	record := v.record
	record.Wanted = min(record.Wanted, max(len(v.live()), 1))
	if record.Tiebreaker.To == "" {
		record.Tiebreaker.Owed = false
	}
	return v.write(record, dropForgiveness{})
}

// retireFailed writes off a failed disk on a leaving node that another node's removal would wait for.
// Each would otherwise wait for the other.
func (p *Plan) retireFailed(v *volume) *step {
	for _, replica := range filter(v.live(), (*linstor.Replica).LostDisk) {
		r := v.hosts[replica.Node].removal
		if r == nil || r.maintenance != nil || !r.subject.Held() || !v.hasCurrent() || replica.Node == v.record.Move.To ||
			!slices.ContainsFunc(v.record.Departures, func(d ledger.Departure) bool { return d.Machine != r.uid() && d.Retired.IsZero() }) {
			continue
		}
		departure, _ := v.record.Departure(r.uid())
		departure.Machine, departure.Since, departure.Retired, departure.Proven = r.uid(), cmp.Or(departure.Since, p.now), p.now, true
		return v.write(v.record.WithDeparture(departure))
	}
	return nil
}

// enoughWithout is how many good copies let a removal's replica go.
func (v *volume) enoughWithout(r *removal) int {
	if r == nil || v.noRefill == nil || v.noRefill.refused {
		return v.wanted()
	}
	if r.writtenOff || r.host == nil {
		return 1
	}
	if departure, _ := v.record.Departure(r.uid()); departure.Floor > 0 {
		return departure.Floor
	}
	return v.wanted()
}

// removeRetired removes a replica that has been written off, once the others are enough.
func (p *Plan) removeRetired(v *volume) *step {
	if v.doomed() || v.discarded {
		return nil
	}
	for _, replica := range v.leftovers() {
		h := p.hostByName[replica.Node]
		_, refused := v.record.Refused(h.Name, p.now)
		// A satellite that is only out of touch says nothing about its users.
		gone := h.Offline() && (h.removal == nil || h.removal.dead)
		idle := gone || !replica.Used() && (replica.Idle() || replica.LostDisk())
		paused := h.machine != nil && h.machine.Paused()
		if need := v.enoughWithout(h.removal); idle && !refused && !paused && (gone || h.closure != nil) && v.spares(h.Name, need) {
			return v.step(removeReplica{node: h.Name, need: need})
		}
	}
	return nil
}

// outlived reports whether the maintenance of a departure ended between the retirement of a replica and its removal.
func (v *volume) outlived(d ledger.Departure) bool {
	replica := v.on(d.Node)
	return replica != nil && !d.Retired.IsZero() && v.isLive(replica) && len(v.live()) > v.wanted() && !v.doomed()
}

// trimCalledOff takes such a volume back to its wanted count, unless the node is leaving again and sees to that.
func (p *Plan) trimCalledOff(v *volume) *step {
	for _, d := range filter(v.record.Departures, v.outlived) {
		if !v.hosts[d.Node].leaving() && !v.record.Move.Open() {
			// Only the successor may go in its place: the rules were checked for the one or the other.
			successor := filter(v.live(), func(r *linstor.Replica) bool { return r.Node == d.Successor })
			return p.dropSurplus(v, append([]*linstor.Replica{v.on(d.Node)}, successor...)...)
		}
	}
	return nil
}

func (p *Plan) refill(v *volume) *step {
	if v.refill.Node == nil || v.shipping() || v.cutOffFromSource(v.on(v.refill.Node.Name)) != "" {
		return nil
	}
	if wait := p.syncs.take(v, v.refill.Node.Name, p.settings); wait != "" {
		return nil
	}
	return p.openMove(v, v.opened(), "", v.refill)
}

// closeRecord forgets Machines that have been let go, and the wanted count once nothing is under way or owed.
func (p *Plan) closeRecord(v *volume) *step {
	record := v.record
	if record.Wanted == 0 {
		return nil
	}
	record.Departures = filter(record.Departures, func(d ledger.Departure) bool {
		return v.outlived(d) || slices.ContainsFunc(p.removals, func(r *removal) bool { return r.maintenance != nil && r.uid() == d.Machine }) ||
			slices.ContainsFunc(p.request.Machines, func(m clusterapi.Machine) bool { return m.UID == d.Machine && m.Held() })
	})
	live := v.live()
	// A move that was called off can leave a replica too many. That must not become the count when another one goes.
	standIn := len(live) > record.Wanted && slices.ContainsFunc(live, func(r *linstor.Replica) bool {
		return v.hosts[r.Node].leaving() || !v.hosts[r.Node].Online()
	})
	whole := !record.Move.Open() && (len(live) >= record.Wanted && !standIn || v.doomed())
	lost := len(v.filled()) == 0
	if len(record.Departures) == 0 && (len(v.leftovers()) == 0 || v.doomed()) && (whole || lost) && !v.mayBeOverridden() && !p.resuming(v) {
		record.Wanted, record.Move, record.Stall = 0, ledger.Move{}, ledger.Stall{}
		record.Tiebreaker.Owed = record.Tiebreaker.To != "" || record.Tiebreaker.Owed && p.lacksTiebreaker(v)
	}
	if record.Wanted == v.record.Wanted && len(record.Departures) == len(v.record.Departures) {
		return nil
	}
	return v.write(record)
}
