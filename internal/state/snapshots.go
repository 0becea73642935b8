package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/seq"
)

// This file is about LINSTOR's snapshots of a volume, and which of their copies can be relied on.

var oldestShippingLinstor = version.MustParseGeneric("1.33.1")

// SnapshotName returns RESOURCE@SNAPSHOT.
func (v *Volume) SnapshotName(snapshot string) string { return v.Name + "@" + snapshot }

// Snapshot returns the snapshot of that name; nil if there is none.
func (v *Volume) Snapshot(name string) *linstor.Snapshot {
	return seq.Find(v.Snapshots, func(s *linstor.Snapshot) bool { return strings.EqualFold(s.Name, name) })
}

// Kept is false for a deleted snapshot, which LINSTOR goes on listing for as long as one of its nodes is offline.
func Kept(s *linstor.Snapshot) bool {
	return s != nil && slices.ContainsFunc(s.Copies, func(held linstor.SnapshotCopy) bool { return !held.Deleting })
}

// SnapshotsOf returns a volume's snapshots that have a copy on the node.
func (o *Outage) SnapshotsOf(v *Volume) []*linstor.Snapshot {
	return seq.Filter(v.snapshotsOn(o.Satellite()), func(s *linstor.Snapshot) bool { return o.coversSnapshot(v, s) })
}

func (v *Volume) snapshotsOn(node string) []*linstor.Snapshot {
	return seq.Filter(v.Snapshots, func(s *linstor.Snapshot) bool { return s.On(node) != nil && !s.On(node).Deleting })
}

// HasSnapshotOn reports whether LINSTOR lists a snapshot on a host, even one that is being deleted.
func (v *Volume) HasSnapshotOn(h *Host) bool {
	return slices.ContainsFunc(v.Snapshots, func(s *linstor.Snapshot) bool { return s.On(h.Name) != nil })
}

// Keepers returns the other hosts that can be relied on to keep a snapshot.
func (v *Volume) Keepers(s *linstor.Snapshot, except string) (keepers []*Host) {
	for _, held := range s.Copies {
		h, shipment := v.Hosts[held.Node], v.Record.Shipment
		if h == nil || h.Name == except {
			continue
		}
		// Two copies that are both older than their Nodes are equally doubtful, unless decant knows more of one.
		doubtful := v.Inherited(s, h.Name) && (!v.Inherited(s, except) || h.Reimaging() || v.suspect(s, h))
		arriving := h.Name == shipment.To && s == v.Shipped() && shipment.Stage != ledger.ShipmentClosing
		// A host that is still held may be waiting for a dead one to go.
		dead := v.Hosts[except]
		counts := h.Counts() || h.StillHeld() && dead != nil && !dead.Online() && v.Retired(dead)
		if held.Complete && !doubtful && !arriving && counts && !h.Parked() && v.SoundOn(s, h) {
			keepers = append(keepers, h)
		}
	}
	return keepers
}

// Inherited reports whether a node's copy of a snapshot is older than the disks are known to be. When a host with blank disks takes over the
// name of a satellite, LINSTOR goes on listing the earlier host's snapshots, and only their age tells.
func (v *Volume) Inherited(s *linstor.Snapshot, node string) bool {
	h, held := v.Hosts[node], s.On(node)
	return h != nil && held != nil && (!held.Created.IsZero() && held.Created.Before(h.DisksSince()) || v.suspect(s, h))
}

// PoolsOf returns the pools in which a host's copy of a snapshot may be. That is one, unless LINSTOR does not tell.
func (v *Volume) PoolsOf(s *linstor.Snapshot, h *Host) []*linstor.Pool {
	var names []string
	if held, replica := s.On(h.Name), v.On(h.Name); replica != nil && replica.Diskful() && (held == nil || held.Pool == "" || replica.Split()) {
		names = append(names, append([]string{replica.Pool}, replica.Pools...)...)
	} else if held != nil && held.Pool != "" {
		names = append(names, held.Pool)
	}
	return seq.Filter(h.Pools, func(pool *linstor.Pool) bool {
		return len(names) == 0 && pool.Kind != "LVM" || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, pool.Name) })
	})
}

// SoundOn reports whether the disks that hold a snapshot on a host seem to work. LINSTOR goes on listing one whose pool has failed.
func (v *Volume) SoundOn(s *linstor.Snapshot, h *Host) bool {
	replica := v.On(h.Name)
	return (replica == nil || !replica.LostDisk()) && !slices.ContainsFunc(v.PoolsOf(s, h), func(pool *linstor.Pool) bool { return pool.Problem != "" })
}

// suspect reports whether a host's copy of a snapshot is from before a doubt about its pool.
func (v *Volume) suspect(s *linstor.Snapshot, h *Host) bool {
	return slices.ContainsFunc(v.PoolsOf(s, h), func(pool *linstor.Pool) bool { return s.On(h.Name).Created.Before(ledger.ReadDoubt(pool).Until) })
}

// Phantom reports whether a host's copy of a snapshot went with the disks of its pool. LINSTOR would restore it as an empty volume.
func (v *Volume) Phantom(s *linstor.Snapshot, h *Host) bool {
	held, pools := s.On(h.Name), v.PoolsOf(s, h)
	return held != nil && !held.Deleting && len(pools) > 0 && !slices.ContainsFunc(pools, func(pool *linstor.Pool) bool {
		doubt := ledger.ReadDoubt(pool)
		return !doubt.Wiped || !held.Created.Before(doubt.Until)
	})
}

// SparePhantom returns a phantom on a host that can be deleted now, and of which another host has a real copy; nil if there is none.
func (v *Volume) SparePhantom(h *Host) *linstor.Snapshot {
	return seq.Find(v.snapshotsOn(h.Name), func(s *linstor.Snapshot) bool {
		return v.Phantom(s, h) && h.Online() && v.SoundOn(s, h) && len(v.Keepers(s, h.Name)) > 0
	})
}

// WipedPools returns those whose older snapshots are on record as gone.
func (h *Host) WipedPools() []*linstor.Pool {
	return seq.Filter(h.Pools, func(pool *linstor.Pool) bool { return ledger.ReadDoubt(pool).Wiped })
}

// HasSnapshotsIn reports whether a pool may hold a snapshot from before a time. It takes the host's volumes to have been read.
func (s *Snapshot) HasSnapshotsIn(h *Host, pool *linstor.Pool, before time.Time) bool {
	return slices.ContainsFunc(s.Volumes, func(v *Volume) bool {
		return slices.ContainsFunc(v.snapshotsOn(h.Name), func(snapshot *linstor.Snapshot) bool {
			return snapshot.On(h.Name).Created.Before(before) && slices.Contains(v.PoolsOf(snapshot, h), pool)
		})
	})
}

// Ships reports whether there is an outage, and it may ship a volume's snapshots.
func (o *Outage) Ships(v *Volume) bool {
	return o != nil && o.Settings.Snapshots == v1alpha1.SnapshotsMove && o.WhyUnshippable(v) == ""
}

// WhyUnshippable is empty only for what has been seen to be shipped safely on real storage.
func (o *Outage) WhyUnshippable(v *Volume) string {
	if here := o.DiskOf(v); !o.Dead && here != nil && v.Complete(here) && !v.Doomed() {
		return WhyUnshippableFrom(here, v.LocationOf(here).Pool)
	}
	return WhyUnshippableFrom(nil, nil)
}

// WhyUnshippableFrom goes by the replica beside a snapshot, and its pool. Both are nil if there is none that works.
func WhyUnshippableFrom(here *linstor.Replica, pool *linstor.Pool) string {
	switch {
	case pool == nil:
		return "it can be shipped only from a live node that has an UpToDate replica"
	case !pool.Ships():
		return fmt.Sprintf("it is on %s, and only snapshots on LVM_THIN are shipped", pool.Kind)
	case !slices.Equal(here.Layers, []string{"DRBD", "STORAGE"}):
		return fmt.Sprintf("its volume has the layers %s, and only snapshots of DRBD directly on one STORAGE are shipped", strings.Join(here.Layers, ","))
	}
	return ""
}

// WhyCannotShip says why the controller ships no snapshot at all; empty if it does.
func (l Linstor) WhyCannotShip() string {
	switch {
	case l.Version.LessThan(oldestShippingLinstor):
		return fmt.Sprintf("upgrade LINSTOR to %s or later to ship it", oldestShippingLinstor)
	case l.Encrypted:
		return "it is not shipped by a LINSTOR that is reached by HTTPS, since the controller has to call itself by HTTP"
	}
	return ""
}

// HasYetToShip reports whether the node has the last copy of a snapshot that it may ship.
func (o *Outage) HasYetToShip(v *Volume) bool {
	return o.Ships(v) && slices.ContainsFunc(o.SnapshotsOf(v), func(s *linstor.Snapshot) bool { return len(v.Keepers(s, o.Satellite())) == 0 })
}
