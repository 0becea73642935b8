package move

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
)

// This file shares copyBandwidth among the copies onto each node. A rate is stored together with the record. It is raised only
// into room that the stored rates leave, so the limit holds whichever write fails.

const (
	// highestRate and defaultFloor are DRBD's, in KiB/s.
	highestRate  = 4 << 20
	defaultFloor = 250
	// floorDivisor gives the part of its rate that a copy keeps while its volume is busy.
	floorDivisor = 3
	// worthwhile is the least that a higher rate must save, since each change has every satellite of the volume adjust DRBD.
	worthwhile = 3 * time.Second
)

// flow is a volume that is being copied, or is about to be. DRBD has one rate for all its targets. Rates are in KiB/s.
type flow struct {
	*state.Volume
	// step is nil if the volume has none in this pass.
	step  *Step
	links []*link
	// ordered is the link of a target that the step is to order, and running says that there is another.
	ordered *link
	running bool
	leftKiB float64
	// held is the rate on record, and wanted its fair share. users is a rate that somebody else has set, if fixed.
	held, wanted, users float64
	fixed               bool
}

// link is the way into one node.
type link struct {
	flows []*flow
	// waitingKiB is what the copies that wait for a place will bring.
	waitingKiB, room float64
	// short says that a flow lacks more than there is room for, and asked that one is to be ordered.
	short, asked bool
}

// Share gives the steps of a pass their rates, holds back the order of a copy for which there is no room yet,
// and returns further steps that only change a rate. It can be called again for steps that are decided later.
func (m *Mover) Share(steps []*Step) (more []*Step) {
	flows, links := m.flows(steps)
	for _, l := range links {
		l.divide(float64(m.Settings.Bandwidth >> 10))
	}
	for _, l := range links {
		l.short = l.room < 0 || l.lack() > l.room
	}
	slices.SortStableFunc(flows, func(a, b *flow) int { return seq.TrueFirst(a.ordered != nil, b.ordered != nil) })
	for _, f := range flows {
		granted := f.grant()
		if f.ordered != nil {
			granted = m.settleOrder(f, granted)
		}
		if rate := m.rateOf(f, granted); rate != f.Record.Rate {
			more = m.setRate(more, f, rate)
		}
	}
	for _, step := range slices.Concat(steps, more) {
		if step.Record != nil {
			m.shared[step.Volume.Name] = *step.Record
		}
	}
	return more
}

// settleOrder holds an order back, or lets it go. A volume that has to wait still gives up what it has too much on its other links.
func (m *Mover) settleOrder(f *flow, granted float64) float64 {
	step, held := f.step, granted == 0 && !f.fixed
	if record := step.RecordAfter(); record.Move.Held != held {
		record.Move.Held, record.Move.Since, step.Record = held, m.Now, &record
	}
	if !held {
		return granted
	}
	step.Calls, step.OnlyNotes = nil, true
	m.Recheck.In(recheck.Soon)
	return min(f.held, f.wanted)
}

func (m *Mover) flows(steps []*Step) (flows []*flow, _ []*link) {
	stepOf, links := map[string]*Step{}, map[string]*link{}
	for _, step := range steps {
		stepOf[step.Volume.Name] = step
	}
	for _, v := range m.Volumes {
		record, shared := m.shared[v.Name]
		f := &flow{Volume: v, step: stepOf[v.Name], held: float64(max(v.Record.Rate.Max, v.CalledRate, record.Rate.Max))}
		if f.step != nil {
			record = f.step.RecordAfter()
		} else if !shared {
			record = v.Record
		}
		for _, move := range record.Moves() {
			target := v.On(move.To)
			orders := f.step.orders() && move.To == record.Move.To
			if v.Complete(target) || !orders && !state.Started(target) && (move.Held || !shared && v.CalledAt.IsZero()) {
				continue
			}
			if links[move.To] == nil {
				links[move.To] = &link{waitingKiB: float64(m.syncs.waiting[move.To] >> 10)}
			}
			l := links[move.To]
			if l.flows, f.links = append(l.flows, f), append(f.links, l); orders {
				f.ordered, l.asked = l, true
			}
			f.running, f.leftKiB = f.running || !orders, max(f.leftKiB, float64(m.leftTo(v, move.To)>>10))
			if kibs, set := m.UsersRate(v, linstor.MaxRateProp, move.To); set {
				f.users, f.fixed = float64(kibs), true
			}
		}
		if !f.running {
			f.held = 0
		}
		if len(f.links) > 0 {
			flows = append(flows, f)
		} else if f.step != nil && f.step.Record != nil {
			f.step.Record.Rate = ledger.Rate{}
		}
	}
	return flows, slices.Collect(maps.Values(links))
}

func (s *Step) orders() bool { return s != nil && len(s.Calls) == 1 && s.Calls[0].Op == AddTarget }

// leftTo is how many bytes are yet to be copied to a node; 0 if there is nothing to copy from.
func (m *Mover) leftTo(v *state.Volume, node string) int64 {
	switch view := m.MoveOf(v, node); {
	case !v.HasSource():
		return 0
	case view.Record.Move.To == node:
		return view.Left()
	}
	return v.Data()
}

// divide has all that is bound for the node end together, so that no copy is left to run alone at what one stream can do.
// What that leaves, since some are still waiting, goes to the slowest.
func (l *link) divide(bandwidth float64) {
	even, total := bandwidth/float64(len(l.flows)), l.waitingKiB
	floor := max(even/4, min(even, policy.LeastRate>>10))
	ours := seq.Filter(l.flows, func(f *flow) bool { return !f.fixed })
	for _, f := range l.flows {
		if f.fixed {
			bandwidth -= min(cmp.Or(f.users, even), even)
		} else {
			total += f.leftKiB
		}
	}
	slices.SortStableFunc(ours, func(a, b *flow) int { return cmp.Compare(b.leftKiB, a.leftKiB) })
	l.room = bandwidth
	spare := bandwidth
	for i, f := range ours {
		others := float64(len(ours) - i - 1)
		share := min(max(bandwidth*f.leftKiB/max(total, 1), spare/(others+1)), spare-others*floor)
		f.wanted, spare = min(cmp.Or(f.wanted, highestRate), share), spare-share
		l.room -= f.heldOn(l)
	}
}

func (f *flow) heldOn(l *link) float64 {
	if l == f.ordered {
		return 0
	}
	return f.held
}

// gains reports whether a higher rate is worth a write.
func (f *flow) gains(rate float64) bool {
	return f.held == 0 || rate > 1.05*f.held && f.leftKiB/f.held-f.leftKiB/rate > worthwhile.Seconds()
}

func (l *link) lack() (lack float64) {
	for _, f := range l.flows {
		if !f.fixed && (l == f.ordered || f.gains(f.wanted)) {
			lack += f.wanted - f.heldOn(l)
		}
	}
	return lack
}

// grant returns the rate that a flow is to have now, and takes the room for it. It is 0 for a target that has to wait.
func (f *flow) grant() float64 {
	rate := f.wanted
	for _, l := range f.links {
		rate = min(rate, max(l.room, 0)+f.heldOn(l))
	}
	switch {
	case f.fixed:
		return 0
	case f.ordered != nil || f.held == 0:
		if rate < f.wanted/2 {
			return 0
		}
	case f.wanted < f.held && slices.ContainsFunc(f.links, func(l *link) bool { return l.room < 0 || l.short && (l.asked || f.wanted < 0.97*f.held) }):
		return f.wanted
	case !f.gains(rate):
		return f.held
	}
	for _, l := range f.links {
		l.room -= max(rate-f.heldOn(l), 0)
	}
	return rate
}

// rateOf adds the floor, without which DRBD slows the copy of a busy volume to a crawl.
func (m *Mover) rateOf(f *flow, granted float64) ledger.Rate {
	rate, bandwidth := ledger.Rate{Max: int64(granted)}, float64(m.Settings.Bandwidth>>10)
	if f.fixed {
		granted = min(cmp.Or(f.users, bandwidth), bandwidth, highestRate)
	}
	record := f.Record
	if f.step != nil {
		record = f.step.RecordAfter()
	}
	if !slices.ContainsFunc(record.Moves(), func(move ledger.Move) bool {
		_, set := m.UsersRate(f.Volume, linstor.MinRateProp, move.To)
		return set
	}) && granted/floorDivisor > defaultFloor {
		rate.Min = int64(granted / floorDivisor)
	}
	return rate
}

// setRate leaves a volume alone that is taking another kind of step, or can take none.
func (m *Mover) setRate(steps []*Step, f *flow, rate ledger.Rate) []*Step {
	step := f.step
	switch {
	case step == nil && m.Upkeep && m.Obstacle == nil && !m.busy[f.Name] && f.LockedBy == nil:
		step = &Step{Volume: f.Volume, OnlyNotes: true}
		steps = m.take(steps, step)
	case step == nil || len(step.Calls) > 0 && !step.orders():
		return steps
	}
	record := step.RecordAfter()
	record.Rate, step.Record = rate, &record
	if record.Move.To == f.Record.Move.To && f.Copied() > record.Move.Percent {
		record.Move.Percent, record.Move.Advanced = f.Copied(), m.Now // the estimate of its end starts anew
	}
	if rate.Max < f.Record.Rate.Max {
		step.OnlyNotes = false // another can have the room now
	} else if rate.Max > 0 {
		m.Recheck.In(min(max(time.Duration(f.leftKiB/float64(rate.Max))*time.Second, time.Second), recheck.Copying))
	}
	return steps
}
