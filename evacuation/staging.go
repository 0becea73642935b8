package evacuation

import (
	"cmp"
	"context"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/proof"
)

// A new thin or ZFS disk is UpToDate, and empty, until it connects. Only quorum keeps a pod from opening it and writing.
// And until it connects it counts as an absent voter, which costs a volume its quorum if half of its disks are absent already.
// In either case the target is made without a disk, and gets one once it is connected. That is not done for
// every copy, since before LINSTOR 1.34 an order for a disk cannot be called off when it fails.

// quorumSetByProp is user once a person has set a resource definition's quorum, which LINSTOR then leaves alone.
const quorumSetByProp = "Internal/Drbd/QuorumSetBy"

func (p *Plan) needsStaging(v *volume, target placement.Site) bool {
	opensEmpty := target.Pool.Kind != "LVM" && !p.hasQuorumWith(v, target)
	return v.on(target.Node.Name) == nil && (opensEmpty || v.halfAbsent())
}

func (v *volume) halfAbsent() bool {
	disks := filter(v.replicas, (*linstor.Replica).Stored)
	return 2*len(filter(disks, v.inTouch)) <= len(disks)
}

// needsQuorumOff reports whether LINSTOR would turn quorum on, with the third replica, for a survivor that cannot have it.
// DRBD refuses that for one in use, which then does not connect to the new replica either.
func (v *volume) needsQuorumOff() bool {
	return v.quorum() == "off" && !v.quorumSetByUser() && v.halfAbsent()
}

func (v *volume) quorumSetByUser() bool {
	setBy, _ := linstor.Lookup(quorumSetByProp, v.Props, v.group.Props, v.controller)
	return strings.EqualFold(setBy, "user") || proof.QuorumOf(v.group.Props, v.controller) != ""
}

// hasQuorumWith reports whether a lone replica will lack quorum once the volume has another disk.
func (p *Plan) hasQuorumWith(v *volume, target placement.Site) bool {
	if v.quorum() == "majority" || v.quorumSetByUser() {
		return v.quorum() == "majority"
	}
	// LINSTOR turns quorum on together with a third vote.
	return len(filter(v.replicas, (*linstor.Replica).Stored)) > 1 || p.autoTiebreaker(v) && p.tiebreakerHost(v, target) != nil
}

// orderTarget returns the next call towards the target of the open move; nil while it has no connected source.
func (v *volume) orderTarget(move ledger.Move) []call {
	switch target := v.on(move.To); {
	case move.Staged && target == nil:
		return []call{stageTarget{}}
	case !v.hasSource() || v.cutOffFromSource(target) != "":
		return nil
	}
	return []call{addTarget{}}
}

// mayStillConnect reports whether a diskless replica is too new to count as cut off. LINSTOR dates one only when it is
// up, and the attach that makes it can be slow.
func (p *Plan) mayStillConnect(v *volume, replica *linstor.Replica) bool {
	node := v.hosts[replica.Node].kube
	return p.now.Sub(replica.Created).Abs() < connectPatience || slices.ContainsFunc(v.attachments, func(a *storagev1.VolumeAttachment) bool {
		return node != nil && a.Spec.NodeName == node.Name && p.now.Sub(a.CreationTimestamp.Time) < troublePatience
	})
}

// connecting returns the link that a diskless target waits for; nil if it waits for none.
func (v *volume) connecting() *proof.Cut {
	target := v.target()
	if target == nil || started(target) || !target.Reported() {
		return nil
	}
	i := slices.IndexFunc(v.verdict.Complete, func(source *linstor.Replica) bool { return !target.LinkedTo(source) })
	if i < 0 {
		return nil
	}
	return &proof.Cut{From: v.verdict.Complete[i], To: target}
}

// overdueLink returns a link that the open move has had the time to make, and lacks; nil if there is none.
func (p *Plan) overdueLink(v *volume) *proof.Cut {
	move := v.record.Move
	if len(v.verdict.Cuts) > 0 && p.now.Sub(cmp.Or(move.Up, p.now)) >= connectPatience {
		return &v.verdict.Cuts[0]
	}
	if p.now.Sub(move.Since) >= connectPatience {
		return v.connecting()
	}
	return nil
}

// unstage removes the diskless replica of a staged target that has been given up, unless it has found a use.
func (p *Plan) unstage(v *volume, target *linstor.Replica) *step {
	if !v.record.Move.Staged || target == nil || !target.Votes() || target.Tiebreaker() || !target.Idle() || v.neededOn(v.hosts[target.Node]) {
		return nil
	}
	if _, refused := v.record.Refused(target.Node, p.now); refused {
		return nil
	}
	return v.step(removeDiskless{node: target.Node, keepTiebreaker: p.autoTiebreaker(v)})
}

type stageTarget struct{}

func (stageTarget) perform(ctx context.Context, w *volumeWriter) error {
	log.FromContext(ctx).Info("Connecting a replica before it gets its disk", "on", w.record.Move.To)
	return w.failMove(ctx, w.plan.storage.AddDiskless(ctx, w.volume.Name, w.record.Move.To, cmp.Or(w.volume.group.DisklessPools...)))
}
