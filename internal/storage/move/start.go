package move

import (
	"cmp"
	"strings"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/proof"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
)

// quorumSetByProp is user once a person has set a resource definition's quorum, which LINSTOR then leaves alone.
const quorumSetByProp = "Internal/Drbd/QuorumSetBy"

// openMove takes a place under the limits on copies, records the move, and orders its target.
func (m *Mover) openMove(v *state.Volume, record ledger.Volume, from string, to placement.Location) *Step {
	m.syncs.add(v, to.Node.Name)
	record.Move = ledger.Move{From: from, To: to.Node.Name, Pool: to.Pool.Name, Since: m.Now, Blind: !v.HasCurrent(), Staged: m.needsStaging(v, to)}
	// LINSTOR turns quorum on with the third replica. DRBD refuses that for a lone survivor in use, which then does not connect either.
	record.Move.QuorumOff = v.Quorum() == "off" && !quorumSetByUser(v) && halfAbsent(v)
	return store(v, record, orderTarget(v, record.Move)...)
}

// needsStaging reports whether the target is to be made without a disk, and to get one once it is connected.
//
// A new thin or ZFS disk is UpToDate, and empty, until it connects, and only quorum keeps a pod from opening it. Until then
// it also counts as an absent voter, which costs a volume its quorum if half of its disks are absent already.
// Not every copy is staged, since before LINSTOR 1.34 an order for a disk cannot be called off when it fails.
func (m *Mover) needsStaging(v *state.Volume, to placement.Location) bool {
	opensEmpty := to.Pool.Kind != "LVM" && !m.hasQuorumWith(v, to)
	return v.On(to.Node.Name) == nil && (opensEmpty || halfAbsent(v))
}

func halfAbsent(v *state.Volume) bool {
	return 2*len(seq.Filter(v.Disks(), v.InTouch)) <= len(v.Disks())
}

func quorumSetByUser(v *state.Volume) bool {
	setBy, _ := linstor.Lookup(quorumSetByProp, v.Props, v.Group.Props, v.Controller)
	return strings.EqualFold(setBy, "user") || proof.QuorumOf(v.Group.Props, v.Controller) != ""
}

// hasQuorumWith reports whether quorum will be on once the volume has another disk.
func (m *Mover) hasQuorumWith(v *state.Volume, to placement.Location) bool {
	if v.Quorum() == "majority" || quorumSetByUser(v) {
		return v.Quorum() == "majority"
	}
	// LINSTOR turns quorum on together with a third vote.
	return len(v.Disks()) > 1 || v.AutoTiebreaker() && m.tiebreakerHost(v, to) != nil
}

// orderTarget returns the next call towards the target of a move; nil while it has no connected source that may be copied.
func orderTarget(v *state.Volume, move ledger.Move) []Call {
	switch target := v.On(move.To); {
	case move.Staged && target == nil:
		return []Call{{Op: StageTarget}}
	case !v.MayCopy() || v.CutOffFromSource(target) != "":
		return nil
	}
	return []Call{{Op: AddTarget}}
}

// resumeMove returns the next call towards a target that has no disk yet, and the move as it is to be recorded first.
// From the order for its disk, a staged target keeps its place, since that order can take effect at any later time.
func (m *Mover) resumeMove(v *state.Volume, move ledger.Move) (ledger.Move, []Call) {
	// The diskless replica that was to get the disk may have been detached since.
	if h := v.Hosts[move.To]; h.Pool(move.Pool) != nil {
		move.Staged = move.Staged || m.needsStaging(v, placement.Location{Node: h.Node, Pool: h.Pool(move.Pool)})
	}
	calls := orderTarget(v, move)
	if len(calls) == 0 || m.awaitPlace(v) != "" {
		return move, nil
	}
	if v.Suspended && m.resumed[v.Name] != move.To {
		m.syncs.add(v, move.To)
		m.resumed[v.Name] = move.To
	}
	if move.Staged && v.Target() != nil {
		move.Advanced = cmp.Or(move.Advanced, m.Now)
	}
	return move, calls
}
