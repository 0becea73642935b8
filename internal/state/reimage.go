package state

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/seq"
)

// A reimage is a removal whose host comes back, under a new Machine and Node, with its disks. Once the Machine is released
// there is no outage any more, and the satellite's closure is all that tells of it.

// WitnessPrefix starts the names of the witnesses.
const WitnessPrefix = "decant-witness-"

// Witness is a small filesystem without DRBD in one pool. LINSTOR makes a missing volume anew and goes on listing
// missing snapshots, whose restore gives an empty volume. But a witness that was made anew has allocated less than it had.
type Witness struct {
	Name string
	Pool *linstor.Pool
	// Definition and Replica are nil while there is none.
	Definition *linstor.Definition
	Replica    *linstor.Replica
}

// WitnessesDue returns one for each thin pool; none if the host has a pool with snapshots whose allocation would tell nothing.
func (h *Host) WitnessesDue() []*Witness {
	if slices.ContainsFunc(h.Pools, func(pool *linstor.Pool) bool { return pool.Kind != "LVM" && !pool.Ships() }) {
		return nil
	}
	return seq.Map(seq.Filter(h.Pools, (*linstor.Pool).Ships), func(pool *linstor.Pool) *Witness {
		return &Witness{Name: fmt.Sprintf("%s%.10x", WitnessPrefix, sha256.Sum256([]byte(linstor.Key(h.Name+"/"+pool.Name)))), Pool: pool}
	})
}

// Reimage reports whether there is an outage, and it is a removal whose disks stay.
func (o *Outage) Reimage() bool { return o.Keeps() && !o.Returns }

// judgeKeeping has a Machine evacuated after all if its host cannot be expected back with the satellite as it is.
func (o *Outage) judgeKeeping() {
	switch {
	case !o.Reimage():
		return
	case o.Host == nil || o.Delegated:
	case !nodes.Ready(o.Node) || !o.Host.Online():
		o.NotKept = "its node is not up"
	case o.PiraeusForgets:
		o.NotKept = "its LinstorSatellite does not have deletionPolicy Retain"
	default:
		return
	}
	o.KeepsDisks = false
}

// Reimaging reports whether the host's Machine was released with its disks kept, and they have not been seen to be back.
func (h *Host) Reimaging() bool {
	return h.Outage == nil && h.Closure != nil && !h.Closure.Kept.IsZero()
}

// Reimaged reports whether such a host has its new Node or Machine, and its satellite is online again.
func (h *Host) Reimaged() bool {
	return h.Reimaging() && h.Kube != nil && (h.Kube.UID != h.Closure.NodeUID || h.Machine != nil && !h.Machine.Deleting()) && h.Online()
}

// BackSince is a time at which a reimaged host was not yet running again. Its Node can have outlived its Machine.
func (h *Host) BackSince() time.Time {
	if h.Machine == nil {
		return h.Kube.CreationTimestamp.Time
	}
	return seq.Latest(h.Kube.CreationTimestamp.Time, h.Machine.CreationTimestamp.Time)
}

// ReturnDue is when a host that is being reimaged is no longer waited for.
func (s *Snapshot) ReturnDue(h *Host) time.Time { return h.Closure.Kept.Add(s.Settings.ReturnTimeout) }

// InheritsSlot reports whether a Machine was deleted while its host still had the slot of a reimage, which is yet to be recorded as its own.
func (s *Snapshot) InheritsSlot(o *Outage) bool {
	return !o.Returns && !o.PastQueue() && o.Host.Cleared() && s.Now.Before(s.ReturnDue(o.Host))
}

func (s *Snapshot) judgeReturn(h *Host) {
	h.Overdue = h.Reimaging() && !s.Now.Before(s.ReturnDue(h))
	if h.Reimaged() {
		h.Returning, h.JustBack = true, s.Now.Sub(h.BackSince()) < RestartGrace
	}
}

// DisksSince is since when the host is known to have had its disks.
func (h *Host) DisksSince() time.Time {
	if h.Kube == nil {
		return time.Time{}
	}
	return cmp.Or(ledger.DisksSince(h.Node, h.Kube.UID), h.Kube.CreationTimestamp.Time)
}
