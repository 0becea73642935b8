package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/text"
)

// SnapshotFate is what becomes of one snapshot copy on a leaving node. With only a name, it is discarded.
type SnapshotFate struct {
	Name string
	// Spare says that another node keeps a copy, and Accepted that a person has given it up.
	Spare, Accepted bool
	ShipTo          placement.Location
	// ShipLater says that it is on its way already, or that its volume has no target yet.
	ShipLater bool
	Obstacle  *state.Finding
}

// LeavesSnapshot reports whether the last copy of a snapshot has nowhere to go.
func (t *Task) LeavesSnapshot() bool {
	return slices.ContainsFunc(t.Fates, func(fate SnapshotFate) bool { return fate.Obstacle != nil || fate.Accepted })
}

func (pl *planner) planSnapshots(o *Preflight, t *Task) (fates []SnapshotFate) {
	underWay := ""
	if shipment := t.Record.Shipment; shipment.From == o.Satellite() && shipment.Decisive() {
		underWay, fates = shipment.Snapshot, append(fates, pl.fateInShipment(o, t.Volume))
	}
	for _, s := range o.SnapshotsOf(t.Volume) {
		if s.Name != underWay {
			fates = append(fates, pl.planSnapshot(o, t, s))
		}
	}
	return fates
}

func (pl *planner) planSnapshot(o *Preflight, t *Task, s *linstor.Snapshot) SnapshotFate {
	fate := SnapshotFate{Name: s.Name, Spare: pl.spare(o.Outage, t.Volume, s)}
	if fate.Spare {
		return pl.planSpare(o, t, s)
	}
	if o.Settings.Snapshots == v1alpha1.SnapshotsDiscard {
		return fate
	}
	name, here := t.SnapshotName(s.Name), o.DiskOf(t.Volume)
	if awaited := seq.Find(pl.Returns, func(r Return) bool { return !r.Host.Overdue && s.On(r.Host.Name) != nil }); awaited.Host != nil {
		fate.Obstacle = state.Wait(name, "snapshot %s of %s waits until its copy on %s has been checked after the reimage", s.Name, t.Label(), awaited.Host.Name)
		return fate
	}
	reason, remedy := v1alpha1.BlockerLastSnapshotCopy, "delete it, set snapshots to Move or Discard in the policy"
	switch why := cmp.Or(pl.Linstor.WhyCannotShip(), o.WhyUnshippable(t.Volume), whyUnfit(s, o.Satellite())); {
	case o.Settings.Snapshots != v1alpha1.SnapshotsMove:
	case t.Obstacle != nil && (why == "" || !o.Dead && here != nil && !here.Reported()): // its volume's blocker says why
		return SnapshotFate{Name: s.Name, ShipLater: true}
	case why != "":
		remedy = why + "; delete it"
	default:
		excluded := &Exclusions{}
		fate.ShipTo = pl.reserveShipment(t.Volume, s, pl.receivers(o, t), excluded)
		// An open shipment reports a refusal itself.
		if fate.ShipLater = fate.ShipTo.Node == nil && excluded.Refused && t.Record.Shipment.Decisive(); fate.ShipTo.Node != nil || fate.ShipLater {
			return fate
		}
		if remedy = fmt.Sprintf("no node can receive it (%s); make room, delete it", excluded); excluded.Refused {
			reason, remedy = v1alpha1.BlockerShipmentFailed, fmt.Sprintf("shipping it is tried again later (%s); mend that, delete it", excluded)
		}
	}
	if fate.Accepted = o.Accepted.Snapshot(t.Volume, s.Name) && o.LossesDue; !fate.Accepted {
		fate.Obstacle = state.Blocked(reason, name, "%s has the last copy of snapshot %s of %s%s; %s, %s",
			o.NodeName, s.Name, t.Label(), otherCopies(s, o.Satellite()), remedy, state.OrAccept(name))
	}
	return fate
}

// planSpare has a copy follow its replica, so that a snapshot keeps its number of copies. One that cannot is dropped.
func (pl *planner) planSpare(o *Preflight, t *Task, s *linstor.Snapshot) SnapshotFate {
	successor := seq.Filter(pl.holders[t.Name], func(at placement.Location) bool { return at.Node.Name == t.successor(o) && s.On(at.Node.Name) == nil })
	name, excluded := t.SnapshotName(s.Name), &Exclusions{}
	if o.Ships(t.Volume) && t.Obstacle == nil && cmp.Or(pl.Linstor.WhyCannotShip(), whyUnfit(s, o.Satellite())) == "" && !o.Accepted.Snapshot(t.Volume, s.Name) {
		if to := pl.reserveShipment(t.Volume, s, successor, excluded); to.Node != nil {
			return SnapshotFate{Name: s.Name, ShipTo: to}
		}
	}
	switch {
	case !excluded.Refused:
		return SnapshotFate{Name: s.Name, Spare: true}
	case t.Record.Shipment.Decisive():
		return SnapshotFate{Name: s.Name, ShipLater: true}
	}
	return SnapshotFate{Name: s.Name, Obstacle: state.Blocked(v1alpha1.BlockerShipmentFailed, name,
		"snapshot %s of %s would be left with a copy fewer; shipping it is tried again later (%s); mend that, set snapshots to Hold in the policy, %s",
		s.Name, t.Label(), excluded, state.OrAccept(name))}
}

// successor returns the node whose replica takes the place of the outage's; empty if there is none.
func (t *Task) successor(o *Preflight) string {
	if move := t.Record.Move; move.From == o.Satellite() && move.Failure == "" {
		return move.To
	}
	if t.To.Node != nil {
		return t.To.Node.Name
	}
	return ""
}

// receivers are the holders of a volume, in the order in which they are offered a snapshot's last copy.
func (pl *planner) receivers(o *Preflight, t *Task) []placement.Location {
	return slices.SortedStableFunc(slices.Values(pl.holders[t.Name]), func(a, b placement.Location) int {
		return cmp.Or(seq.TrueFirst(a.Node.Name == t.successor(o), b.Node.Name == t.successor(o)),
			seq.TrueFirst(!t.Hosts[a.Node.Name].Outgoing(), !t.Hosts[b.Node.Name].Outgoing()))
	})
}

func whyUnfit(s *linstor.Snapshot, node string) string {
	switch {
	case s.Broken:
		return "LINSTOR has flagged it as failed"
	case s.Received != "" && s.Received != linstor.LegRunning && !s.On(node).Complete:
		return "that copy was not received in full"
	}
	return ""
}

// otherCopies explains why a copy is called the last although LINSTOR lists more.
func otherCopies(s *linstor.Snapshot, except string) string {
	others := seq.Filter(s.Copies, func(held linstor.SnapshotCopy) bool { return held.Node != except && held.Complete && !held.Deleting })
	if len(others) == 0 {
		return ""
	}
	return fmt.Sprintf(" that can be relied on (not those on %s)", text.List(seq.Map(others, func(held linstor.SnapshotCopy) string { return held.Node })))
}

// spare reports whether another node will keep a snapshot. One that can be shipped is not left to a node that is leaving too.
func (pl *planner) spare(o *state.Outage, v *state.Volume, s *linstor.Snapshot) bool {
	return slices.ContainsFunc(v.Keepers(s, o.Satellite()), func(h *state.Host) bool {
		return takesOver(v, h) || !pl.emptied[h.Name] && (!o.Ships(v) || !h.Leaving() || o.Reimage())
	})
}

// takesOver reports whether a host began to leave after it had received the volume. Its own move waits for the
// one that is open, so it has to take the snapshots too, and ships them on.
func takesOver(v *state.Volume, h *state.Host) bool {
	return v.Record.Move.From != "" && v.Record.Move.To == h.Name && !v.Copying() && h.Counts() && h.Outage.Ships(v)
}

// snapshotBytes is the room that the snapshots to be shipped from a node will take.
func (pl *planner) snapshotBytes(v *state.Volume, from *linstor.Node) int64 {
	if from == nil || !v.Hosts[from.Name].Outage.Ships(v) {
		return 0
	}
	return v.Data() * int64(len(v.Hosts[from.Name].Outage.SnapshotsOf(v)))
}

// snapshotsUnderWay is the room, by pool, for the snapshots of the volumes that are being copied off a node already.
func (pl *planner) snapshotsUnderWay(o *Preflight) map[string]int64 {
	room := map[string]int64{}
	for _, v := range o.Volumes {
		move := v.Record.Move
		if to := v.Hosts[move.To]; to != nil && o.Host != nil && move.From == o.Host.Name && move.Failure == "" && to.Pool(move.Pool) != nil {
			room[to.Pool(move.Pool).Space] += pl.snapshotBytes(v, o.Host.Node)
		}
	}
	return room
}

// reserveShipment finds a holder of the volume with room for a full copy, which is what every shipment is.
func (pl *planner) reserveShipment(v *state.Volume, s *linstor.Snapshot, holders []placement.Location, excluded *Exclusions) placement.Location {
	for _, at := range holders {
		h := v.Hosts[at.Node.Name]
		switch refusal, refused := v.RefusedShipment(h.Name, pl.Now); {
		case h.Leaving() && (!takesOver(v, h) || h.Closed()):
			excluded.add(h, "leaving")
		case h.Unhooked:
			excluded.add(h, h.Unfit())
		case v.Inherited(s, h.Name):
			excluded.add(h, "delete the copy of an earlier host of that name first")
		case refused:
			excluded.add(h, refusal)
			excluded.Refused = true
		case at.Pool != nil && !at.Pool.Ships():
			excluded.add(h, "not thin LVM")
		case at.Pool == nil || pl.free(at.Pool)-at.Pool.Headroom(pl.Settings.MaxPoolUsage) < v.Data():
			excluded.add(h, "less than "+text.Bytes(v.Data())+" free within maxPoolUsagePercent")
		default:
			pl.promised[at.Pool.Space] += v.Data()
			return at
		}
	}
	return placement.Location{}
}
