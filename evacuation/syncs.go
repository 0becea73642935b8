package evacuation

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/policy"
)

// syncAllowance counts decant's copies under way.
type syncAllowance struct {
	total  int
	byNode map[string]int
	// sole are the copies of volumes with one replica, and orphaned those that have lost their source.
	// An orphaned copy keeps its place, since DRBD resumes it unasked if the source returns.
	sole, orphaned int
}

func (a *syncAllowance) add(v *volume, node string) {
	if a.byNode == nil {
		a.byNode = map[string]int{}
	}
	a.total++
	a.byNode[node]++
	if v.wanted() == 1 {
		a.sole++
	}
	if !v.hasSource() {
		a.orphaned++
	}
}

// take claims room for one more copy onto a node, or says what it waits for.
func (a *syncAllowance) take(v *volume, node string, limits policy.Settings) (wait string) {
	if wait = a.wait(node, limits); wait == "" {
		a.add(v, node)
	}
	return wait
}

func (a *syncAllowance) wait(node string, limits policy.Settings) string {
	switch {
	case limits.MaxSyncs > 0 && a.total >= limits.MaxSyncs:
		return a.waitFor("maxConcurrentSyncs")
	case limits.MaxSyncsPerNode > 0 && a.byNode[node] >= limits.MaxSyncsPerNode:
		return a.waitFor("maxConcurrentSyncsPerNode")
	}
	return ""
}

func (a *syncAllowance) waitFor(limit string) string {
	wait := fmt.Sprintf("waiting for other copies to end (%s)", limit)
	if a.orphaned > 0 {
		wait += fmt.Sprintf(", of which %d cannot until their source is back; raise that limit to go on without them", a.orphaned)
	}
	return wait
}

// parked reports whether a staged target has gone so long without the order for its disk that it gives up its place.
// Nothing is copied to it, and a link that stays cut would otherwise hold up every other volume.
func (p *Plan) parked(v *volume) bool {
	move, target := v.record.Move, v.target()
	return move.Staged && move.Advanced.IsZero() && !v.busy && target != nil && !started(target) && p.now.Sub(move.Since) >= connectPatience
}

// awaitPlace says what a parked move waits for; empty if it could go on, or is not parked.
func (p *Plan) awaitPlace(v *volume) string {
	if !v.parked {
		return ""
	}
	move, limits := v.record.Move, p.settings
	if source := p.hostByName[move.From]; source != nil && source.removal != nil {
		if p.syncs.keepsLastFree(source.removal, v) {
			return p.syncs.waitFor("maxConcurrentSyncs")
		}
		limits = source.removal.settings
	}
	return p.syncs.wait(move.To, limits)
}

// resumeMove returns the next call towards a target that has no disk yet, and the move as it is to be recorded first.
// From the order for its disk, a staged target keeps its place, since that order can take effect at any later time.
func (p *Plan) resumeMove(v *volume, move ledger.Move) (ledger.Move, []call) {
	calls := v.orderTarget(move)
	if len(calls) == 0 || p.awaitPlace(v) != "" {
		return move, nil
	}
	if v.parked {
		p.syncs.add(v, move.To)
		v.parked = false
	}
	if move.Staged && v.target() != nil {
		move.Advanced = cmp.Or(move.Advanced, p.now)
	}
	return move, calls
}

// keepsLastFree reports whether a volume must leave the last place to the node's replicated volumes.
// Should the node die, copies of sole replicas would otherwise hold every place, and nothing could be rebuilt.
func (a *syncAllowance) keepsLastFree(r *removal, v *volume) bool {
	return v.wanted() == 1 && a.sole > 0 && a.sole == r.settings.MaxSyncs-1 &&
		slices.ContainsFunc(r.tasks, func(t *task) bool { return t.wanted() > 1 && t.target.Node != nil })
}
