package move

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
)

// UpkeepSteps returns the steps that the volumes need whichever node is leaving, or none. A dead node's replica, one that
// minReplicas let go and one that somebody declared lost are all the same here: the volume is short of its wanted count.
func (m *Mover) UpkeepSteps() []*Step { return m.upkeepOf(m.Volumes) }

func (m *Mover) upkeepOf(volumes []*state.Volume) (steps []*Step) {
	for _, v := range volumes {
		if m.busy[v.Name] || v.LockedBy != nil {
			continue
		}
		// LINSTOR refuses every change to a definition that is receiving a snapshot.
		if steps = m.take(steps, m.tendShipment(v)); v.Receiving() {
			m.busy[v.Name] = true
		}
		for _, decide := range []func(*state.Volume) *Step{
			dropStrayRecord, m.adoptRetired, forgive, restorePort, m.retireFailed, m.resumeStalled, m.tendMoves,
			m.removeRetired, m.trimCalledOff, m.dropPhantom, m.refill, m.closeRecord, m.tendTiebreaker,
		} {
			if !m.busy[v.Name] {
				steps = m.take(steps, decide(v))
			}
		}
		for _, moving := range m.EachMove(v) {
			if moving.Copying() {
				m.Recheck.In(m.copyRecheck(moving))
			} else if moving.Exposed {
				m.Recheck.In(m.awaitDriver(moving).Recheck)
			}
		}
	}
	return steps
}

func dropStrayRecord(v *state.Volume) *Step {
	if v.StrayRecord == nil {
		return nil
	}
	step := store(v, ledger.Volume{})
	if !errors.Is(v.StrayRecord, state.ErrCopiedRecord) {
		step.RecordEvents = event(corev1.EventTypeWarning, RecordDamagedReason,
			"Dropped a record, as %v; check the replica count, the DRBD rates and %s of %s", v.StrayRecord, linstor.BalancerProp, v.Name)
	}
	return step
}

// adoptRetired records the wanted count of a volume that has a replica on a node that is written off already.
func (m *Mover) adoptRetired(v *state.Volume) *Step {
	if v.Record.Wanted > 0 || len(v.RetiredReplicas()) == 0 || v.Doomed() || m.Discarded[v.Name] {
		return nil
	}
	return store(v, opened(v))
}

func forgive(v *state.Volume) *Step {
	record := v.Record
	if record.Empty() || !linstor.Enabled(ledger.ForgiveProp, false, v.Props) {
		return nil
	}
	record.Wanted, record.Tiebreaker.Owed = min(record.Wanted, max(len(v.Live()), 1)), record.Tiebreaker.Owed && record.Tiebreaker.To != ""
	return store(v, record, Call{Op: DropForgiveness})
}

// restorePort gives a definition its own preferred port back, once the order for the disk has been taken.
func restorePort(v *state.Volume) *Step {
	if v.Record.Port == 0 || v.Record.Move.Open() && !state.Started(v.Target()) {
		return nil
	}
	return do(v, Call{Op: RestorePort})
}

// retireFailed writes off a failed disk on a leaving node that another node's removal would wait for.
// Each would otherwise wait for the other.
func (m *Mover) retireFailed(v *state.Volume) *Step {
	for _, replica := range seq.Filter(v.Live(), (*linstor.Replica).LostDisk) {
		o := v.Hosts[replica.Node].Outage
		if o == nil || o.Returns || !o.Held || !v.HasCurrent() || v.IsTarget(replica.Node) ||
			!slices.ContainsFunc(v.Record.Departures, func(d ledger.Departure) bool { return d.Machine != o.ID && d.Retired.IsZero() }) {
			continue
		}
		departure := o.Departure(v)
		departure.Machine, departure.Since, departure.Retired, departure.Proven = o.ID, cmp.Or(departure.Since, m.Now), m.Now, true
		return store(v, v.Record.WithDeparture(departure))
	}
	return nil
}

// enoughWithout is how many good copies let the replica of an outage go. The outage may be nil.
func (m *Mover) enoughWithout(o *state.Outage, v *state.Volume) int {
	switch noRoom := m.Refills[v.Name].NoRoom; {
	case o == nil || noRoom == nil || noRoom.Refused:
		return v.Wanted()
	case o.WrittenOff || o.Host == nil:
		return 1
	}
	return cmp.Or(o.Departure(v).Floor, v.Wanted())
}

// removeRetired deletes a retired replica, once the others are enough.
func (m *Mover) removeRetired(v *state.Volume) *Step {
	if v.Doomed() || m.Discarded[v.Name] {
		return nil
	}
	for _, replica := range v.RetiredReplicas() {
		h := v.Hosts[replica.Node]
		// A satellite that is only out of touch says nothing about its users.
		gone := h.Offline() && (h.Outage == nil || h.Outage.Dead)
		keepDevice := h.Outage.Partial() && (replica.Used() || v.NeededOn(h))
		idle := gone || keepDevice || !replica.Used() && (replica.Idle() || replica.LostDisk())
		paused := h.Machine != nil && h.Machine.Paused()
		if need := m.enoughWithout(h.Outage, v); idle && !m.refused(v, h.Name) && !paused && (gone || h.Closure != nil) && v.CanDoWithout(h.Name, need) {
			return do(v, Call{Op: RemoveReplica, Node: h.Name, Need: need, KeepDevice: keepDevice})
		}
	}
	return nil
}

// refused reports whether a node has failed a volume too recently to be asked again.
func (m *Mover) refused(v *state.Volume, node string) bool {
	_, refused := v.Record.Refused(node, m.Now)
	return refused
}

// calledOff reports whether the maintenance or reimage of a departure ended between the retirement of a replica and its removal.
func calledOff(v *state.Volume, d ledger.Departure) bool {
	replica := v.On(d.Node)
	return replica != nil && !d.Retired.IsZero() && v.IsLive(replica) && len(v.Live()) > v.Wanted() && !v.Doomed()
}

// trimCalledOff takes such a volume back to its wanted count, unless the node is leaving again and sees to that.
func (m *Mover) trimCalledOff(v *state.Volume) *Step {
	for _, d := range v.Record.Departures {
		if calledOff(v, d) && !v.Hosts[d.Node].Leaving() && !v.Record.Move.Open() {
			// Only the successor may go in its place, since the rules were checked for the one or the other.
			successor := seq.Filter(v.Live(), func(r *linstor.Replica) bool { return r.Node == d.Successor })
			return m.dropSurplus(v, append([]*linstor.Replica{v.On(d.Node)}, successor...)...)
		}
	}
	return nil
}

// mayStartRefill reports whether a missing replica lacks only a place under the limits on copies.
func (m *Mover) mayStartRefill(v *state.Volume) bool {
	to := m.Refills[v.Name].Node
	return to != nil && !v.Shipping() && v.CutOffFromSource(v.On(to.Name)) == ""
}

// refillWait names the limit that a planned refill waits for; empty if there is none.
func (m *Mover) refillWait(v *state.Volume) string {
	if to := m.Refills[v.Name].Node; to != nil {
		return m.syncs.waitFor(v, to.Name, m.Settings, nil)
	}
	return ""
}

func (m *Mover) refill(v *state.Volume) *Step {
	if !m.mayStartRefill(v) || m.refillWait(v) != "" {
		return nil
	}
	return m.openMove(v, opened(v), "", m.Refills[v.Name].Location)
}

func (m *Mover) underWay(d ledger.Departure) bool {
	return slices.ContainsFunc(m.Outages, func(o *state.Outage) bool { return o.Returns && !o.Inactive && o.ID == d.Machine }) ||
		slices.ContainsFunc(m.Machines, func(machine clusterapi.Machine) bool { return machine.UID == d.Machine && machine.Held() })
}

// closeRecord forgets the outages that are over, and the wanted count once nothing is under way or owed.
func (m *Mover) closeRecord(v *state.Volume) *Step {
	record, live := v.Record, v.Live()
	if record.Wanted == 0 {
		return nil
	}
	record.Departures = seq.Filter(record.Departures, func(d ledger.Departure) bool { return calledOff(v, d) || m.underWay(d) })
	// A move that was called off can leave a replica too many. That must not become the count when another one goes.
	standIn := len(live) > record.Wanted && slices.ContainsFunc(live, func(r *linstor.Replica) bool { return v.Hosts[r.Node].Leaving() || v.Offline(r) })
	mayBeLost := slices.ContainsFunc(live, func(r *linstor.Replica) bool { return v.Hosts[r.Node].Outage.Reimage() || v.Hosts[r.Node].Reimaging() })
	whole := !record.Move.Open() && (len(live) >= record.Wanted && !standIn && !mayBeLost || v.Doomed())
	lost := len(v.Filled()) == 0
	// A PV that is being replaced can come back with an override, and nothing but the record would bring a pass to it.
	overridden := v.ReplacingPV || slices.ContainsFunc(v.PVs, state.HasOverride)
	if len(record.Departures) == 0 && (len(v.RetiredReplicas()) == 0 || v.Doomed()) && (whole || lost) && !overridden && !m.Resuming(v) {
		record.Wanted, record.Move, record.Others, record.Stall = 0, ledger.Move{}, nil, ledger.Stall{}
		record.Tiebreaker.Owed = record.Tiebreaker.To != "" || record.Tiebreaker.Owed && v.LacksTiebreaker()
	}
	if record.Wanted == v.Record.Wanted && len(record.Departures) == len(v.Record.Departures) {
		return nil
	}
	return store(v, record)
}
