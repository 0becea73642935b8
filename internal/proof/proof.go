// Package proof decides which replicas of a volume are proven to hold its current data.
//
// DRBD's UpToDate means only that a replica knows of nothing newer. An empty one that has never connected says it,
// and so does one that is cut off. So proof starts from replicas that are known to be current, and spreads along
// DRBD's links.
package proof

import (
	"slices"

	"github.com/decant-project/decant/internal/linstor"
)

// Evidence is one look at a volume, and what is on record about it.
type Evidence struct {
	Replicas []*linstor.Replica
	Quorum   Quorum
	// Added are the nodes of the replicas that decant has added and has not yet seen proven. Proof never starts there.
	Added []string
	// AddedUsed says that a pod may have written to one, so that it can be ahead of its source.
	AddedUsed bool
	// Blind says that one was added, or was being filled, while nothing was known to be current. The quorum that it gives its source proves nothing.
	Blind bool
	// Behind are the nodes that were last seen to miss writes while one was being filled. Nor does the quorum that it gives them.
	Behind []string
	// Forgone are the nodes whose disks have been given up, whatever they hold.
	Forgone []string
	// Doubted are the nodes whose replicas were flagged for deletion without proof, and so may still have the only data.
	Doubted []string
}

// Verdict is what follows from the evidence.
type Verdict struct {
	// Proven hold the current data. There are none if nothing is known to be current.
	Proven []*linstor.Replica
	// Complete hold the whole volume as it was at some time, and can be copied. They include the proven.
	Complete []*linstor.Replica
	// Unheard are the replicas that may hold newer data than any other, if none is proven.
	Unheard []*linstor.Replica
	Cuts    []Cut
}

// Cut is a pair of replicas that must be connected, and are not although both run.
type Cut struct {
	From, To *linstor.Replica
}

// group is a set of UpToDate replicas that hold the same data.
type group []*linstor.Replica

// Judge is a pure function.
func Judge(e Evidence) Verdict {
	verdict, groups := Verdict{Cuts: cuts(e.Replicas)}, groupsOf(e.Replicas)
	for _, g := range groups {
		if e.founded(g) {
			verdict.Complete = append(verdict.Complete, g...)
		}
	}
	if g := e.current(groups); e.founded(g) {
		verdict.Proven = g
	} else {
		verdict.Unheard = e.unheard(verdict.Complete)
	}
	return verdict
}

// current returns the group that has taken the latest writes; nil if that is unknown.
func (e Evidence) current(groups []group) group {
	var best []group
	highest := 0
	for _, g := range groups {
		switch rank := e.rank(g); {
		case rank > highest:
			best, highest = []group{g}, rank
		case rank == highest && (rank > 0 || e.founded(g) && len(e.unheard(g)) == 0):
			best = append(best, g)
		}
	}
	if len(best) != 1 {
		return nil
	}
	return best[0]
}

// rank is zero for a group that shows no sign of being current. Use counts only where writes can succeed, since a Primary
// that is cut off stays in use while the majority goes on without it.
func (e Evidence) rank(g group) int {
	if !slices.ContainsFunc(g, func(r *linstor.Replica) bool { return r.Quorate }) {
		return 0
	}
	rank := 0
	// DRBD lets a replica keep its quorum against peers that it has never met, so the votes are counted as well.
	if !e.Blind && !e.wasBehind(g) && e.Quorum.exclusive(e.Replicas) && e.Quorum.Reached(e.Replicas, g.reaches) {
		rank += 2
	}
	if slices.ContainsFunc(e.Replicas, func(r *linstor.Replica) bool { return r.Used() && g.serves(r) }) {
		rank++
	}
	return rank
}

// wasBehind reports whether all that a group has of the volume was last seen to miss writes.
func (e Evidence) wasBehind(g group) bool {
	return e.founded(g) && !e.founded(slices.DeleteFunc(slices.Clone(g), func(r *linstor.Replica) bool { return slices.Contains(e.Behind, r.Node) }))
}

// founded reports whether a group's data comes from the volume, and is not just that of a new, empty replica.
func (e Evidence) founded(g group) bool {
	return slices.ContainsFunc(g, func(r *linstor.Replica) bool { return !slices.Contains(e.Added, r.Node) })
}

// unheard returns the replicas, other than these, that may have taken writes and are not known to be behind.
func (e Evidence) unheard(heard group) []*linstor.Replica {
	return slices.DeleteFunc(slices.Clone(e.Replicas), func(r *linstor.Replica) bool {
		own := r.Stored() || r.Diskful() && slices.Contains(e.Doubted, r.Node)
		return !own || slices.Contains(e.Added, r.Node) && !e.AddedUsed || r.Behind() || slices.Contains(e.Forgone, r.Node) || slices.Contains(heard, r)
	})
}

func groupsOf(replicas []*linstor.Replica) []group {
	var groups []group
	for _, r := range replicas {
		if !r.UpToDate() {
			continue
		}
		joined := group{r}
		groups = slices.DeleteFunc(groups, func(g group) bool {
			linked := slices.ContainsFunc(g, r.InSyncWith)
			if linked {
				joined = append(joined, g...)
			}
			return linked
		})
		groups = append(groups, joined)
	}
	return groups
}

// serves reports whether what is written on a replica lands on the group's disks.
func (g group) serves(r *linstor.Replica) bool {
	return slices.Contains(g, r) || !r.UpToDate() && slices.ContainsFunc(g, r.LinkedTo)
}

// reaches goes by the group's own word, since a peer votes while its satellite is offline.
func (g group) reaches(r *linstor.Replica) bool {
	return slices.Contains(g, r) || slices.ContainsFunc(g, func(member *linstor.Replica) bool { return member.Sees(r.Node) })
}

// cuts looks at the links that carry data: between two disks, and between a disk and a replica that may be in use.
func cuts(replicas []*linstor.Replica) []Cut {
	disk := func(r *linstor.Replica) bool { return r.Stored() && r.Reported() && !r.LostDisk() }
	// DRBD runs on while its satellite is offline, but learns of no new disk, which then misses what is written there.
	missesUnseenUser := func(r, user *linstor.Replica) bool {
		return disk(r) && !user.Reported() && !user.Tiebreaker() && !user.Deleting() && !r.Sees(user.Node) &&
			slices.ContainsFunc(replicas, func(peer *linstor.Replica) bool { return peer.Sees(user.Node) })
	}
	var found []Cut
	for i, a := range replicas {
		for _, b := range replicas[i+1:] {
			if (disk(a) && (disk(b) || b.Used()) || a.Used() && disk(b)) && !a.LinkedTo(b) || missesUnseenUser(a, b) || missesUnseenUser(b, a) {
				found = append(found, Cut{From: a, To: b})
			}
		}
	}
	return found
}
