package state

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/proof"
	"github.com/decant-project/decant/internal/seq"
)

const (
	// RestartGrace outlasts a restart of LINSTOR or of a satellite, and LINSTOR's first retries of a failed create.
	RestartGrace = 2 * time.Minute
	// ConnectTimeout outlasts DRBD's first few attempts to connect, which are ten seconds apart.
	ConnectTimeout = 45 * time.Second
	// StallRetries is how often an order that LINSTOR has not finished is set going again.
	StallRetries = 3
	// driverCacheMargin allows for the clocks of two leaders.
	driverCacheMargin = 3 * time.Second
)

var portKeepingLinstor = version.MustParseGeneric("1.34.0")

// KeepsPorts reports whether a diskless replica keeps its port when it gets a disk, and a failed order for one can be repeated.
func (l Linstor) KeepsPorts() bool { return l.Version.AtLeast(portKeepingLinstor) }

// Target returns the replica that the open move fills; nil if there is none.
func (v *Volume) Target() *linstor.Replica { return v.On(v.Record.Move.To) }

// Copying reports whether a move is open and its target is not known to be complete.
func (v *Volume) Copying() bool { return v.Record.Move.Open() && !v.Complete(v.Target()) }

// Copied is how much of the open move is done, in percent. A target that has yet to connect wrongly reads UpToDate.
func (v *Volume) Copied() float64 {
	if target := v.Target(); target != nil && target.Diskful() && (v.Complete(target) || !target.UpToDate()) {
		return target.Percent
	}
	return 0
}

// Remaining is how much of a pool the open move has yet to take. A copy that outgrows its source is taken to go on as it has.
func (v *Volume) Remaining(pool *linstor.Pool) int64 {
	switch target, need := v.Target(), v.Rules().Need(pool); {
	case target == nil || !target.Diskful():
		return need
	case !pool.Thin() || v.Complete(target):
		return 0
	case v.Outgrown():
		return max(min(int64(float64(target.Allocated)*100/v.Copied()), v.Size)-target.Allocated, 0)
	default:
		return min(max(v.Data()-target.Allocated, 0), need)
	}
}

// Outgrown reports whether the open move has allocated more than its source has, as it does where discards do not pass.
// Pools differ in their chunk size, so a little more says nothing.
func (v *Volume) Outgrown() bool {
	return v.Copying() && v.Copied() > 0 && v.Target().Allocated > v.Data()+v.Data()/16
}

// Started reports whether LINSTOR has taken the order to give a target its disk. Repeating that in mid-toggle is an error.
func Started(target *linstor.Replica) bool {
	return target != nil && (target.Diskful() || target.GainingDisk())
}

// Unfinished reports whether a move's target is known to lack the data: it says so, or it has never come up.
// One that has merely fallen silent may have finished, and may have been written to since.
func (v *Volume) Unfinished(target *linstor.Replica, peers []*linstor.Replica) bool {
	neverUp := v.Record.Move.Up.IsZero() && !target.Reported() && !v.Offline(target) &&
		!slices.ContainsFunc(peers, func(peer *linstor.Replica) bool { return peer.Sees(target.Node) })
	return !target.Diskful() || target.Behind() || neverUp
}

// suspended reports whether a staged target has gone so long without the order for its disk that it gives up its place.
// Nothing is copied to it, and a link that stays cut would otherwise hold up every other volume.
func (s *Snapshot) suspended(v *Volume) bool {
	move, target := v.Record.Move, v.Target()
	return move.Staged && move.Advanced.IsZero() && v.CalledAt.IsZero() && target != nil && !Started(target) && s.Now.Sub(move.Since) >= ConnectTimeout
}

// Stalled returns a replica with an unfinished order that nothing stands in the way of; nil if there is none.
func (s *Snapshot) Stalled(v *Volume) *linstor.Replica {
	if v.Record.Wanted == 0 || v.Doomed() || !v.HasCurrent() {
		return nil
	}
	allOnline := !slices.ContainsFunc(v.Replicas, v.Offline)
	return seq.Find(v.Replicas, func(r *linstor.Replica) bool {
		pool := v.Hosts[r.Node].Pool(r.Pool)
		ordered := v.IsTarget(r.Node) && r.GainingDisk() && !s.Linstor.KeepsPorts() || r.LosingDisk()
		return (ordered && allOnline || r.Deleting() && !r.Used()) && !v.Offline(r) && (pool == nil || pool.Problem == "")
	})
}

// Resuming reports whether a stalled order is still to be tried again.
func (s *Snapshot) Resuming(v *Volume) bool {
	replica, stall := s.Stalled(v), v.Record.Stall
	return replica != nil && (replica.Node != stall.Node || stall.Retries < StallRetries)
}

// CacheExpires is when the CSI driver can no longer take a replica for diskless that had its disk at a time, or else now.
//
// When it detaches a volume, linstor-csi deletes the node's replica if its cache says that it is diskless. That can be
// a replica that has been given a disk since, or one that has taken a diskless one's place. So a new replica is relied on
// only when the cache has expired, and no detach that may have read it is still under way.
func (s *Snapshot) CacheExpires(seen time.Time) time.Time {
	return cmp.Or(seen, s.ReadAt).Add(s.DriverCache + driverCacheMargin)
}

func (s *Snapshot) exposedToDriver(v *Volume) bool {
	move := v.Record.Move
	return move.Open() && (len(v.PVs) > 0 || v.ReplacingPV) && (s.Now.Before(s.CacheExpires(move.Up)) || v.DetachingFrom(move.To))
}

// DetachingFrom reports whether the CSI driver is detaching the volume from a node.
func (v *Volume) DetachingFrom(node string) bool {
	return slices.ContainsFunc(v.AttachmentsOn(v.Hosts[node]), Terminating)
}

// Connecting returns the link that a diskless target waits for; nil if it waits for none.
func (v *Volume) Connecting() *proof.Cut {
	target := v.Target()
	if target == nil || Started(target) || !target.Reported() {
		return nil
	}
	if source := seq.Find(v.Verdict.Complete, func(source *linstor.Replica) bool { return !target.LinkedTo(source) }); source != nil {
		return &proof.Cut{From: source, To: target}
	}
	return nil
}

// OverdueLink returns a link that the open move has had the time to make, and lacks; nil if there is none.
func (s *Snapshot) OverdueLink(v *Volume) *proof.Cut {
	switch move := v.Record.Move; {
	case len(v.Verdict.Cuts) > 0 && s.Now.Sub(cmp.Or(move.Up, s.Now)) >= ConnectTimeout:
		return &v.Verdict.Cuts[0]
	case s.Now.Sub(move.Since) >= ConnectTimeout:
		return v.Connecting()
	}
	return nil
}
