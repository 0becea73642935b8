package evacuation

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/text"
)

// snapshotFate is what becomes of one snapshot copy on a leaving node. With no field set, it is discarded.
type snapshotFate struct {
	name string
	// spare says that another node keeps a copy.
	spare    bool
	accepted bool
	shipTo   placement.Site
	// shipLater says that it is on its way already, or that its volume has no target yet.
	shipLater bool
	obstacle  *finding
}

func snapshotsOn(r *removal, v *volume) []*linstor.Snapshot {
	return filter(v.snapshots, func(s *linstor.Snapshot) bool {
		here := s.On(r.satellite())
		return here != nil && !here.Deleting
	})
}

// keepers returns the other nodes that can be relied on to keep a snapshot.
func (v *volume) keepers(s *linstor.Snapshot, except string) []*host {
	var keepers []*host
	for _, held := range s.Copies {
		if h := v.hosts[held.Node]; h != nil && h.Name != except && held.Complete && !v.unconfirmed(s, h.Name) && h.counts() && v.soundOn(h) {
			keepers = append(keepers, h)
		}
	}
	return keepers
}

// soundOn reports whether the disks that hold a volume's snapshots on a host seem to work.
// LINSTOR goes on listing a snapshot whose pool has failed.
func (v *volume) soundOn(h *host) bool {
	pools := h.Pools
	if replica := v.on(h.Name); replica != nil && replica.Diskful() {
		if replica.LostDisk() {
			return false
		}
		pools = filter(pools, func(pool *linstor.Pool) bool { return pool == h.Pool(replica.Pool) })
	}
	return !slices.ContainsFunc(pools, func(pool *linstor.Pool) bool { return pool.Problem != "" })
}

func (pl *planner) planSnapshots(r *removal, t *task) []snapshotFate {
	var fates []snapshotFate
	underWay := ""
	if shipment := t.record.Shipment; shipment.From == r.satellite() && t.dependsOnShipment() {
		underWay, fates = shipment.Snapshot, append(fates, pl.fateInShipment(r, t.volume))
	}
	for _, s := range snapshotsOn(r, t.volume) {
		if s.Name != underWay {
			fates = append(fates, pl.planSnapshot(r, t, s))
		}
	}
	return fates
}

func shippable(r *removal, v *volume) bool {
	return r.settings.Snapshots == v1alpha1.SnapshotsMove && whyUnshippable(r, v) == ""
}

// spare reports whether another node will keep a snapshot. One that can be shipped is not left to a node that is leaving too.
func (pl *planner) spare(r *removal, v *volume, s *linstor.Snapshot) bool {
	return slices.ContainsFunc(v.keepers(s, r.satellite()), func(h *host) bool {
		return v.takesOver(h) || !pl.emptied[h.Name] && (!shippable(r, v) || !h.leaving())
	})
}

// takesOver reports whether a host began to leave after it had received the volume. Its own move waits for the
// one that is open, so it has to take the snapshots too, and ships them on.
func (v *volume) takesOver(h *host) bool {
	move := v.record.Move
	return move.From != "" && move.To == h.Name && !v.copying() && h.removal != nil && h.counts() && shippable(h.removal, v)
}

// strandsSnapshots reports whether a finished target was closed before it had received the source's last snapshot copies.
// LINSTOR ships nothing to a closed node, so the volume has to be copied elsewhere.
func (p *Plan) strandsSnapshots(v *volume, source, target *linstor.Replica) bool {
	r := v.hosts[source.Node].removal
	return hasYetToShip(r, v) && p.closed(target.Node) && !v.record.Shipment.Open() && !hasSnapshotOn(v, v.hosts[target.Node])
}

// awaitShipments keeps a node that has received a volume open until it has the snapshots too.
func (p *Plan) awaitShipments(r *removal) *finding {
	if p.closed(r.host.Name) {
		return nil
	}
	for _, t := range r.tasks {
		from := t.hosts[t.record.Move.From]
		if from != nil && t.takesOver(r.host) && hasYetToShip(from.removal, t.volume) && !p.cannotBeginToReceive(t.volume, r.host) {
			return waitFor(t.label(), "%s must first receive the snapshots of %s from %s", r.nodeName(), t.label(), from.Name)
		}
	}
	return nil
}

// cannotBeginToReceive reports whether a target has no snapshot yet, and cannot take one. Closing it has the volume copied elsewhere.
func (p *Plan) cannotBeginToReceive(v *volume, h *host) bool {
	pool := h.Pool(v.record.Move.Pool)
	_, refused := v.refusedShipment(h.Name, p.now)
	return !v.record.Shipment.Open() && !hasSnapshotOn(v, h) && (refused || pool == nil || pool.Free < v.data())
}

func hasYetToShip(r *removal, v *volume) bool {
	return r != nil && shippable(r, v) &&
		slices.ContainsFunc(snapshotsOn(r, v), func(s *linstor.Snapshot) bool { return len(v.keepers(s, r.satellite())) == 0 })
}

// cargo is the room that the snapshots to be shipped from a host will take.
func (pl *planner) cargo(v *volume, from *linstor.Node) int64 {
	if from == nil || !shippable(v.hosts[from.Name].removal, v) {
		return 0
	}
	r := v.hosts[from.Name].removal
	return v.data() * int64(len(filter(snapshotsOn(r, v), func(s *linstor.Snapshot) bool { return !pl.spare(r, v, s) })))
}

// cargoUnderWay is the room, by pool, for the snapshots of the volumes that are being copied off a node already.
func (pl *planner) cargoUnderWay(r *removal) map[string]int64 {
	room := map[string]int64{}
	for _, t := range r.tasks {
		move := t.record.Move
		if to := t.hosts[move.To]; to != nil && r.host != nil && move.From == r.host.Name && move.Failure == "" && to.Pool(move.Pool) != nil {
			room[to.Pool(move.Pool).Space] += pl.cargo(t.volume, r.host.Node)
		}
	}
	return room
}

func (pl *planner) planSnapshot(r *removal, t *task, s *linstor.Snapshot) snapshotFate {
	fate := snapshotFate{name: s.Name}
	if fate.spare = pl.spare(r, t.volume, s); fate.spare || r.settings.Snapshots == v1alpha1.SnapshotsDiscard {
		return fate
	}

	name := t.snapshotName(s.Name)
	reason, remedy := v1alpha1.BlockerLastSnapshotCopy, "delete it, set snapshots to Move or Discard in the policy"
	switch why := cmp.Or(pl.whyLinstorCannotShip(), whyUnshippable(r, t.volume), whyUnfit(s, r.satellite())); {
	case r.settings.Snapshots != v1alpha1.SnapshotsMove:
	case t.obstacle != nil && !r.dead && r.diskOf(t.volume) != nil && !r.diskOf(t.volume).Reported(): // its volume's blocker says why
		fate.shipLater = true
		return fate
	case why != "":
		remedy = why + "; delete it"
	case t.obstacle != nil:
		fate.shipLater = true
		return fate
	default:
		excluded := &exclusions{}
		if fate.shipTo = pl.reserveShipment(t.volume, excluded); fate.shipTo.Node != nil {
			return fate
		}
		if excluded.refused && t.dependsOnShipment() { // the open shipment tells of that trouble
			fate.shipLater = true
			return fate
		}
		remedy = fmt.Sprintf("no node can receive it (%s); make room, delete it", excluded)
		if excluded.refused {
			reason, remedy = v1alpha1.BlockerShipmentFailed, fmt.Sprintf("shipping it is tried again later (%s); mend that, delete it", excluded)
		}
	}
	if fate.accepted = r.accepted.snapshot(t.volume, s.Name) && r.lossesDue; !fate.accepted {
		fate.obstacle = blockedBy(reason, name, "%s has the last copy of snapshot %s of %s%s; %s, %s",
			r.nodeName(), s.Name, t.label(), otherCopies(s, r.satellite()), remedy, orAccept(name))
	}
	return fate
}

// otherCopies explains why a copy is called the last although LINSTOR lists more.
func otherCopies(s *linstor.Snapshot, except string) string {
	var others []string
	for _, held := range s.Copies {
		if held.Node != except && held.Complete && !held.Deleting {
			others = append(others, held.Node)
		}
	}
	if len(others) == 0 {
		return ""
	}
	return fmt.Sprintf(" that can be relied on (not those on %s)", text.List(others))
}

// reserveShipment finds a holder of the volume with room for a full copy, which is what a first shipment is.
func (pl *planner) reserveShipment(v *volume, excluded *exclusions) placement.Site {
	holders := slices.Clone(pl.holders[v])
	slices.SortStableFunc(holders, func(a, b placement.Site) int {
		return trueFirst(!v.hosts[a.Node.Name].outgoing(), !v.hosts[b.Node.Name].outgoing())
	})
	for _, site := range holders {
		h := v.hosts[site.Node.Name]
		refusal, refused := v.refusedShipment(h.Name, pl.now)
		switch {
		case h.leaving() && (!v.takesOver(h) || pl.closed(h.Name)):
			excluded.add(h, "leaving")
		case refused:
			excluded.add(h, refusal)
			excluded.refused = true
		case site.Pool != nil && !site.Pool.Ships():
			excluded.add(h, "not thin LVM")
		case site.Pool == nil || pl.free(site.Pool) < v.data():
			excluded.add(h, "less than "+text.Bytes(v.data())+" free")
		default:
			pl.promised[site.Pool.Space] += v.data()
			return site
		}
	}
	return placement.Site{}
}

// settleSnapshots takes a volume's snapshots off the node, one in each pass.
func (p *Plan) settleSnapshots(r *removal, t *task) outcome {
	for _, fate := range t.fates {
		if fate.obstacle != nil {
			return fate.obstacle.outcome()
		}
	}
	if shipment := t.record.Shipment; shipment.Open() && shipment.Stage != ledger.ShipmentLost && !r.dead && shipment.From == r.satellite() {
		return describeShipment(shipment)
	}
	for _, fate := range t.fates {
		switch {
		case fate.accepted:
			r.noteLoss(t.snapshotName(fate.name))
		case fate.shipLater || fate.shipTo.Node != nil:
			return p.startShipment(r, t, fate)
		case r.dead || !t.soundOn(r.host): // it cannot be deleted, and goes with the node's records
		default:
			return t.step(removeSnapshotCopy{snapshot: fate.name, node: r.satellite(), spare: fate.spare}).
				removing("removing its copy of snapshot " + fate.name)
		}
	}
	return finishedOutcome()
}
