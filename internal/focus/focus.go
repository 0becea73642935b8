// Package focus says what a pass need not read, going by the pass before. It keeps the cost of an outage in proportion to
// its size. Nothing is admitted, drained or released on less than a whole look, so a Focus that is lost only costs time.
package focus

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/decide"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/move"
)

const (
	// front is how many of the queue are planned in each pass.
	front = 3
	// What has been left out is read again after this long for each outage and each volume of it.
	perOutage, perVolume = time.Minute, 10 * time.Second
	// usersAge is how long the volumes' PVs, claims, pods and attachments go unread while nothing but copies runs.
	usersAge = 5 * time.Minute
)

// Focus is what the next pass may leave out. Its zero value leaves out nothing.
type Focus struct {
	// Parked has the outcomes of the outages that only wait for their turn, as they were last planned.
	Parked map[types.UID]*decide.Outcome
	// Only names the volumes to read, unless it is empty. Unread sums up the others, by outage.
	Only   []string
	Unread map[types.UID]state.Unread
	// Users has the volumes' users, if they need not be read again.
	Users *state.Snapshot
	// Due says that the next pass is to come at once, since the last has left out what is needed now.
	Due bool

	// outages are those that this is for, and whole is when nothing was last left out.
	outages []types.UID
	whole   time.Time
	// backlog are the volumes that wait for a place, in their order, and settled those that are through.
	backlog, settled []move.Rest
}

// For returns the focus for a pass over these outages. One that has come since is planned after all the others.
func (f Focus) For(outages []types.UID, now time.Time) Focus {
	left := time.Duration(len(f.Parked))*perOutage + time.Duration(len(f.backlog)+len(f.settled))*perVolume
	switch {
	case slices.ContainsFunc(outages, func(id types.UID) bool { return !slices.Contains(f.outages, id) }), (left > 0 || len(f.Only) > 0) && now.Sub(f.whole) >= max(left, perVolume):
		return Focus{}
	case len(outages) < len(f.outages):
		return f.Widened()
	case f.Users != nil && now.Sub(f.Users.UsersReadAt) >= usersAge:
		f.Users = nil
	}
	return f
}

// Widened returns a focus that leaves out no volume of an outage that is planned.
func (f Focus) Widened() Focus { return Focus{Parked: f.Parked, outages: f.outages, whole: f.whole} }

// Claims returns those of the parked outages.
func (f Focus) Claims() map[types.UID]budget.Claim {
	claims := map[types.UID]budget.Claim{}
	for id, o := range f.Parked {
		claims[id] = o.QueueClaim()
	}
	return claims
}

// After returns the focus that follows from a decision, which was made with f. few is how many volumes are always read.
func (f Focus) After(d *decide.Decision, few int) Focus {
	next := Focus{whole: f.whole}
	if len(f.Parked) == 0 && len(d.Only) == 0 {
		next.whole = d.Now
	}
	for _, o := range d.Outcomes {
		next.outages = append(next.outages, o.ID)
	}
	for id := range f.Parked {
		if _, queued := d.Grants[id]; queued && !slices.Contains(next.outages, id) {
			next.outages = append(next.outages, id)
		}
	}
	served := seq.Filter(d.Outcomes, admitted)
	steady := len(served) > 0 && d.Obstacle == nil && len(d.Returns) == 0 &&
		!slices.ContainsFunc(d.Hosts, (*state.Host).Departed) && !slices.ContainsFunc(served, needsWholeLook)
	// An outage that is planned needs all its volumes, so some are left out only while the whole queue can be parked.
	if next.park(f, d, 0); steady && len(served)+len(next.Parked) == len(next.outages) {
		next.narrow(f, d, few)
	}
	if len(next.Only) == 0 {
		next.park(f, d, front)
	}
	if steady && d.OnlyCopies() && d.PVCount > few && d.Recheck.Due >= recheck.Copying {
		next.Users = d.Snapshot
	}
	turnHasCome := slices.ContainsFunc(slices.Collect(maps.Keys(f.Parked)), func(id types.UID) bool { return d.Grants[id].Admitted || d.Grants[id].AtGates })
	next.Due = next.Due || turnHasCome || len(d.Only) > 0 && len(next.Only) == 0
	return next
}

func admitted(o *decide.Outcome) bool { return o.Grant.Admitted && o.HoldsSlot() }

func onlyWaits(o *decide.Outcome) bool {
	return o.Grant.Position > 0 && len(o.Findings())+len(o.VMPlan.Blockers) == 0 && !o.PodsLeft && !o.ForDrain() &&
		!slices.ContainsFunc(o.Volumes, func(v *state.Volume) bool { return v.IsTarget(o.Satellite()) || o.Began(v) })
}

// needsWholeLook is false for an outage whose drain has begun, and whose volumes are still on their way.
func needsWholeLook(o *decide.Outcome) bool {
	return o.Progress.DrainReleased.IsZero() || o.KeepsDisks || o.Partial() || o.Stage >= state.HandedOver || o.Obstacle != nil || o.Packed ||
		len(o.Moves.Next) == 0 || len(o.Storage.Volumes) == 0
}

// park leaves so many of the queue to be planned. While any node is blocked all are, since that may be on their account.
func (f *Focus) park(before Focus, d *decide.Decision, planned int) {
	f.Parked = map[types.UID]*decide.Outcome{}
	if slices.ContainsFunc(d.Outcomes, func(o *decide.Outcome) bool { return len(o.Storage.Blockers) > 0 }) {
		return
	}
	maps.Copy(f.Parked, before.Parked)
	for _, o := range seq.Filter(d.Outcomes, onlyWaits) {
		f.Parked[o.ID] = o
	}
	maps.DeleteFunc(f.Parked, func(id types.UID, _ *decide.Outcome) bool {
		return d.Grants[id].Position <= planned || d.Grants[id].AtGates
	})
}

// narrow leaves out the volumes that are through, and those for which no place will be free soon.
func (f *Focus) narrow(before Focus, d *decide.Decision, few int) {
	if len(d.Only) == 0 {
		before = Focus{}
	}
	active, waiting, settled := d.Sort(seq.Map(seq.Filter(d.Outcomes, admitted), func(o *decide.Outcome) move.Served {
		return move.Served{Preflight: o.Preflight, Moves: o.Moves}
	}))
	f.Only, f.settled = active, slices.Concat(before.settled, settled)
	// As many as run now may start in the next pass.
	next := map[string]int{}
	for _, rest := range slices.Concat(waiting, before.backlog) {
		if next[rest.To]++; next[rest.To] <= d.CopiesTo(rest.To)+1 {
			idle := d.CopiesTo(rest.To) == 0 && !slices.ContainsFunc(waiting, func(read move.Rest) bool { return read.To == rest.To })
			f.Only, f.Due = append(f.Only, rest.Name), f.Due || idle
		} else {
			f.backlog = append(f.backlog, rest)
		}
	}
	if len(f.backlog)+len(f.settled) <= few || len(f.Only) == 0 {
		f.Only, f.backlog, f.settled = nil, nil, nil
		return
	}
	f.Unread = map[types.UID]state.Unread{}
	for _, rest := range slices.Concat(f.backlog, f.settled) {
		rest.Add(f.Unread)
	}
}
