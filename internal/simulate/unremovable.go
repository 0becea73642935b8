package simulate

import (
	"context"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/observe"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
)

// Unremovable returns the nodes that would be blocked if their Machines, each alone and with no replacement, were deleted now.
// It reads the cluster once and changes nothing in it. Only Node, Machine and Blockers are set.
func Unremovable(
	ctx context.Context, c *observe.Cluster, reader observe.Reader, policyOf func(clusterapi.Machine) *v1alpha1.EvacuationPolicy,
) (blocked []Node, _ error) {
	s, removals, err := read(ctx, c, reader, Question{Machines: wouldBeHeld(c.Machines), PolicyOf: policyOf})
	if err != nil {
		return nil, err
	}
	s.begin(removals)
	// Each node is planned with its own volumes and those that are moving, as in a pass, and not with all of the cluster's.
	rank, underWay := map[*state.Volume]int{}, s.Outages
	for i, v := range s.Volumes {
		rank[v] = i
	}
	moving := slices.Concat(append(seq.Map(underWay, func(o *state.Outage) []*state.Volume { return o.Volumes }),
		seq.Filter(s.Volumes, func(v *state.Volume) bool { return !v.Record.Empty() }))...)
	for _, o := range s.live {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s.Outages, s.Volumes = slices.Clone(underWay), slices.Concat(moving, o.Volumes)
		slices.SortFunc(s.Volumes, func(a, b *state.Volume) int { return rank[a] - rank[b] })
		s.Volumes = slices.Compact(s.Volumes)
		if blockers := s.tryRemoval(o); len(blockers) > 0 {
			blocked = append(blocked, Node{Node: o.NodeName, Machine: o.Machine.Name, Blockers: blockers})
		}
	}
	return blocked, nil
}

// wouldBeHeld returns the live Machines that have hooks or, where decant is yet to be set up, all of them.
func wouldBeHeld(machines []clusterapi.Machine) []clusterapi.Machine {
	live := seq.Filter(machines, func(m clusterapi.Machine) bool { return !m.Deleting() && m.NodeName() != "" && !m.Skipped() })
	if held := seq.Filter(live, clusterapi.Machine.Held); len(held) > 0 {
		return held
	}
	return live
}

// tryRemoval deletes a Machine on paper, and brings it back.
func (s *simulation) tryRemoval(o *state.Outage) []Blocker {
	s.deleteMachine(o)
	d := s.decideAnew()
	outcome := d.Of(o)
	foreseeHolders(d, outcome)
	blockers := slices.Concat(d.Report(outcome.Preflight, outcome.Moves).Blockers, outcome.VMPlan.Blockers)
	o.Machine.DeletionTimestamp = nil
	attach(o, nil)
	return distinct(blockers)
}

// BlockedNodes are those that have blockers of one reason, and the first of those blockers.
type BlockedNodes struct {
	First Blocker
	Nodes []string
}

// ByReason lists a node once under each of its reasons.
func ByReason(blocked []Node) (groups []*BlockedNodes) {
	for _, node := range blocked {
		for _, blocker := range node.Blockers {
			switch g := seq.Find(groups, func(g *BlockedNodes) bool { return g.First.Reason == blocker.Reason }); {
			case g == nil:
				groups = append(groups, &BlockedNodes{First: blocker, Nodes: []string{node.Node}})
			case g.Nodes[len(g.Nodes)-1] != node.Node:
				g.Nodes = append(g.Nodes, node.Node)
			}
		}
	}
	return groups
}
