package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/seq"
)

// This file is about an outage of some of a node's storage pools. The node keeps its pods, its votes and its other pools.

// Partial reports whether there is an outage, and it is for some pools alone.
func (o *Outage) Partial() bool { return o != nil && len(o.Pools) > 0 }

// Empties reports whether there is an outage, and it names a pool.
func (o *Outage) Empties(pool string) bool {
	return o != nil && slices.ContainsFunc(o.Pools, func(name string) bool { return strings.EqualFold(name, pool) })
}

// PoolsEmptied returns those of the host's pools that the outage names.
func (o *Outage) PoolsEmptied() []*linstor.Pool {
	return seq.Filter(o.Host.Pools, func(pool *linstor.Pool) bool { return o.Empties(pool.Name) })
}

// covers reports whether a disk of the node is in the outage's scope. DRBD cannot give up one volume of a resource alone.
func (o *Outage) covers(disk *linstor.Replica) bool {
	return !o.Partial() || o.Empties(disk.Pool) || slices.ContainsFunc(disk.Pools, o.Empties) || slices.Contains(o.Occupants, disk.Resource)
}

// Incoming reports whether a disk has been ordered in a working pool that the outage names, and is not there yet.
func (o *Outage) Incoming(v *Volume) bool {
	if !o.Partial() || o.Host == nil || o.DiskOf(v) != nil {
		return false
	}
	pool := seq.Find(v.Record.Moves(), func(move ledger.Move) bool { return move.To == o.Satellite() }).Pool
	if here := v.On(o.Satellite()); here != nil && here.GainingDisk() {
		pool = cmp.Or(pool, here.Pool)
	}
	return o.Empties(pool) && o.Host.Pool(pool) != nil && o.Host.Pool(pool).Problem == ""
}

// coversSnapshot reports whether the node's copy of a snapshot may be in the outage's scope. It goes with its volume's disk in any case.
func (o *Outage) coversSnapshot(v *Volume, s *linstor.Snapshot) bool {
	return !o.Partial() || o.Began(v) || o.DiskOf(v) != nil ||
		slices.ContainsFunc(v.PoolsOf(s, o.Host), func(pool *linstor.Pool) bool { return o.Empties(pool.Name) })
}

// Reoccupied reports whether something has come into pools whose disks were said to be free.
func (o *Outage) Reoccupied() bool {
	return o.Partial() && o.At(HandedOver) && slices.ContainsFunc(o.Volumes, func(v *Volume) bool {
		return !v.Doomed() && o.LiveOf(v) != nil ||
			slices.ContainsFunc(o.SnapshotsOf(v), func(s *linstor.Snapshot) bool { return v.SoundOn(s, o.Host) && !v.Phantom(s, o.Host) })
	})
}
