package evacuation

import (
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
)

// packing is a way to share out the room among one node's volumes.
type packing int

const (
	// spread keeps the links busy, but can leave no pool with room for something that another way would fit.
	spread packing = iota
	// snapshotsLast spreads too, but lets the volumes that bring snapshots see what the others have left.
	snapshotsLast
	// tight fills the fullest pool that fits, in place of the emptiest.
	tight
)

// shortfall is what a packing has found no room for. Less is better.
type shortfall int

const (
	nothingShort shortfall = iota
	snapshotShort
	replicaShort
)

// planRemoval is the preflight of one node. A node that cannot go is promised nothing.
func (pl *planner) planRemoval(r *removal) {
	if r.obstacle != nil || r.delegated() {
		return
	}
	before := pl.clone()
	try := func(way packing) shortfall {
		pl.forecast, pl.packing = before.clone(), way
		pl.planTasks(r)
		pl.packing = spread
		return shortfallOf(r)
	}
	if least := try(spread); least != nothingShort {
		best := spread
		for _, way := range []packing{snapshotsLast, tight} {
			if short := try(way); short < least {
				best, least = way, short
			}
		}
		try(best)
	}
	if !r.mayProceed() {
		pl.forecast = before
	}
}

func shortfallOf(r *removal) shortfall {
	staysBehind := func(t *task) bool {
		return slices.ContainsFunc(t.fates, func(fate snapshotFate) bool { return fate.obstacle != nil || fate.accepted })
	}
	switch {
	case slices.ContainsFunc(r.tasks, lacksTarget):
		return replicaShort
	case r.settings.Snapshots == v1alpha1.SnapshotsMove && slices.ContainsFunc(r.tasks, staysBehind):
		return snapshotShort
	}
	return nothingShort
}

func lacksTarget(t *task) bool {
	return t.floor > 0 || t.obstacle != nil && (t.obstacle.reason == v1alpha1.BlockerNoTarget || t.obstacle.reason == v1alpha1.BlockerNoCommonNode)
}
