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

// The limits on copies that a policy leaves unset.
const (
	// copiesPerNode keep a link busy. Small ones need more, up to mostPerNode, to have lookahead's worth of data under way.
	// That is long enough for the last ones to wait out the CSI driver's cache while they run.
	copiesPerNode, mostPerNode = 4, 32
	lookahead                  = time.Minute
	// copiesPerOutage spares the nodes that send. A copy that takes less than brief does not count.
	copiesPerOutage = 8
	brief           = 5 * time.Second
)

// syncs has decant's copies under way.
type syncs struct {
	running []syncing
	// waiting is how many bytes the copies that have found no place in this pass are to bring to each node.
	waiting map[string]int64
	outages int
}

type syncing struct {
	node string
	left int64
	// An orphaned copy has lost its source. It keeps its place, since DRBD resumes it unasked if that returns.
	sole, orphaned bool
}

func newSyncs(p *plan.Plan) syncs {
	s := syncs{waiting: map[string]int64{}, outages: len(seq.Filter(p.Outages, (*state.Outage).HoldsSlot))}
	for _, unread := range p.Unread {
		for _, v := range unread.Waiting {
			s.waiting[v.Target] += v.Bytes
		}
	}
	for _, v := range p.Volumes {
		for _, moving := range p.EachMove(v) {
			if moving.Copying() && !moving.Suspended {
				s.add(moving, moving.Record.Move.To)
			}
		}
	}
	return s
}

func (s *syncs) add(v *state.Volume, node string) {
	s.running = append(s.running, syncing{node: node, left: v.Left(), sole: v.Wanted() == 1, orphaned: !v.HasSource()})
}

func bytesIn(span time.Duration, limits policy.Settings) int64 {
	return limits.Bandwidth * int64(span/time.Second)
}

// nodeFull reports whether one more copy onto a node has to wait.
func (s *syncs) nodeFull(node string, limits policy.Settings) bool {
	count, left := 0, int64(0)
	for _, c := range s.running {
		if c.node == node {
			count, left = count+1, left+c.left
		}
	}
	if limit := limits.MaxSyncsPerNode; limit != nil {
		return *limit > 0 && count >= int(*limit)
	}
	// Even a copy with little data can be a long full sync, so none starts that would leave each less than the least rate.
	return count >= min(mostPerNode, max(int(limits.Bandwidth/policy.LeastRate), 1)) || count >= copiesPerNode && left >= bytesIn(lookahead, limits)
}

// clusterFull is the same for the cluster. The last place is left to the replicated volumes among the source's tasks:
// should the source die, copies of sole replicas could otherwise hold them all.
func (s *syncs) clusterFull(v *state.Volume, limits policy.Settings, tasks []*plan.Task) bool {
	limit, least := copiesPerOutage*max(s.outages, 1), bytesIn(brief, limits)
	if limits.MaxSyncs != nil {
		limit, least = int(*limits.MaxSyncs), 0
	}
	if limit == 0 || v.Data() < least {
		return false
	}
	counted := seq.Filter(s.running, func(c syncing) bool { return c.left >= least })
	sole := len(seq.Filter(counted, func(c syncing) bool { return c.sole }))
	return len(counted) >= limit || v.Wanted() == 1 && sole > 0 && sole == limit-1 &&
		slices.ContainsFunc(tasks, func(t *plan.Task) bool { return t.Wanted() > 1 && t.To.Node != nil })
}

// waitFor names the limit that one more copy onto a node has to wait for; empty if there is a place.
func (s *syncs) waitFor(v *state.Volume, node string, limits policy.Settings, tasks []*plan.Task) (wait string) {
	switch {
	case s.clusterFull(v, limits, tasks):
		wait = "waiting for other copies to end (maxConcurrentSyncs)"
	case s.nodeFull(node, limits):
		wait = "waiting for other copies to end (maxConcurrentSyncsPerNode)"
	default:
		return ""
	}
	if orphaned := len(seq.Filter(s.running, func(c syncing) bool { return c.orphaned })); orphaned > 0 {
		wait += fmt.Sprintf(", of which %d cannot until their source is back; raise that limit to go on without them", orphaned)
	}
	return wait
}

// awaitPlace says what a suspended move waits for; empty if it could go on, or is not suspended.
func (m *Mover) awaitPlace(v *state.Volume) string {
	move := v.Record.Move
	if !v.Suspended || m.resumed[v.Name] == move.To {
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
	nodeFull := m.syncs.nodeFull(node, m.Settings)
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
