package move

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/plan"
)

// madeWay is the failure of a copy that was called off through no fault of its target.
const madeWay = "it made way for a missing replica"

// syncs counts decant's copies under way.
type syncs struct {
	total  int
	byNode map[string]int
	// sole are the copies of volumes with one replica, and orphaned those that have lost their source.
	// An orphaned copy keeps its place, since DRBD resumes it unasked if the source returns.
	sole, orphaned int
}

func (s *syncs) add(v *state.Volume, node string) {
	s.total++
	s.byNode[node]++
	if v.Wanted() == 1 {
		s.sole++
	}
	if !v.HasSource() {
		s.orphaned++
	}
}

// waitFor names the limit that one more copy onto a node has to wait for; empty if there is a place. The last place is left to
// the replicated volumes among the source's tasks: should the source die, copies of sole replicas could otherwise hold them all.
func (s *syncs) waitFor(v *state.Volume, node string, limits policy.Settings, tasks []*plan.Task) string {
	keepsLastFree := v.Wanted() == 1 && s.sole > 0 && s.sole == limits.MaxSyncs-1 &&
		slices.ContainsFunc(tasks, func(t *plan.Task) bool { return t.Wanted() > 1 && t.To.Node != nil })
	var wait string
	switch {
	case keepsLastFree || limits.MaxSyncs > 0 && s.total >= limits.MaxSyncs:
		wait = "waiting for other copies to end (maxConcurrentSyncs)"
	case limits.MaxSyncsPerNode > 0 && s.byNode[node] >= limits.MaxSyncsPerNode:
		wait = "waiting for other copies to end (maxConcurrentSyncsPerNode)"
	}
	if wait != "" && s.orphaned > 0 {
		wait += fmt.Sprintf(", of which %d cannot until their source is back; raise that limit to go on without them", s.orphaned)
	}
	return wait
}

// awaitPlace says what a suspended move waits for; empty if it could go on, or is not suspended.
func (m *Mover) awaitPlace(v *state.Volume) string {
	move := v.Record.Move
	if !v.Suspended || m.resumed[v.Name] {
		return ""
	}
	if source := seq.Find(m.Preflights, func(o *plan.Preflight) bool { return !o.Inactive && o.Host != nil && o.Host.Name == move.From }); source != nil {
		return m.syncs.waitFor(v, move.To, source.Settings, source.Tasks)
	}
	return m.syncs.waitFor(v, move.To, m.Settings, nil)
}

// makeWayForRefill picks a copy of a volume that is whole to be called off, if a missing replica would otherwise wait long for a place.
func (m *Mover) makeWayForRefill() *state.Volume {
	short := seq.Find(m.Volumes, func(v *state.Volume) bool { return m.mayStartRefill(v) && v.LockedBy == nil && m.refillWait(v) != "" })
	if short == nil {
		return nil
	}
	node := m.Refills[short.Name].Node.Name
	nodeFull := m.Settings.MaxSyncsPerNode > 0 && m.syncs.byNode[node] >= m.Settings.MaxSyncsPerNode
	rivals := seq.Filter(m.Volumes, func(v *state.Volume) bool {
		return v.Copying() && !v.Suspended && (!nodeFull || v.Record.Move.To == node)
	})
	expendable := seq.Filter(rivals, func(v *state.Volume) bool {
		move, target := v.Record.Move, v.Target()
		return move.From != "" && move.Failure == "" && v.LockedBy == nil && target != nil && target.Stored() && target.Behind() &&
			len(v.Good(move.To)) >= v.Wanted()
	})
	if len(expendable) == 0 || slices.ContainsFunc(rivals, m.endsSoon) {
		return nil
	}
	idle := func(v *state.Volume) bool { return !v.NeededOn(v.Hosts[v.Record.Move.To]) }
	return slices.MinFunc(expendable, func(a, b *state.Volume) int {
		return cmp.Or(seq.TrueFirst(idle(a), idle(b)), cmp.Compare(float64(a.Data())*a.Copied(), float64(b.Data())*b.Copied()))
	})
}

// endsSoon also holds for a copy that is too young to tell.
func (m *Mover) endsSoon(v *state.Volume) bool {
	const young, soon = time.Minute, 5 * time.Minute
	age, copied := m.Now.Sub(v.Record.Move.Since), v.Copied()
	return v.Record.Move.Failure == madeWay || age < young || v.HasSource() && age.Seconds()*(100-copied) < soon.Seconds()*copied
}
