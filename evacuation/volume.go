package evacuation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/proof"
)

// volume is one LINSTOR resource definition in play, with all that refers to it.
type volume struct {
	*linstor.Definition
	group *linstor.Group
	// controller has the properties that the group falls back on.
	controller linstor.Props
	replicas   []*linstor.Replica
	snapshots  []*linstor.Snapshot
	guard      guard
	hosts      map[string]*host
	// neighbours maps a node to a resource on it that this one must not be placed with.
	neighbours map[string]string
	ruleErr    error

	// record is the zero value unless one is stored that is this definition's, and this cluster's.
	record ledger.Volume
	// strayRecord says why a stored record is to be dropped.
	strayRecord error
	// lockedBy is set while another cluster's record, a newer decant's, a hung satellite or a hung DRBD forbids any change.
	lockedBy *finding

	// verdict says which replicas hold the data. exposed says that the CSI driver could still delete the move's target.
	verdict proof.Verdict
	exposed bool
	// parked says that the open move does not count against the limits on copies.
	parked bool

	pvs         []*corev1.PersistentVolume
	claims      []*corev1.PersistentVolumeClaim
	pods        []*corev1.Pod
	attachments []*storagev1.VolumeAttachment

	// refill is where a missing replica is planned; noRefill says why there is no such place.
	refill   placement.Site
	noRefill *exclusions
	// discarded says that a dead node's removal deletes the volume rather than rebuild it.
	discarded bool
	// busy says that this pass has given the volume its one step.
	busy bool
	// calledAt is when an earlier pass began a step that LINSTOR has yet to answer; zero if there is none.
	calledAt time.Time
}

// label is the name that people know the volume by.
func (v *volume) label() string {
	if claims := v.claimNames(); len(claims) == 1 {
		return claims[0]
	}
	return v.Name
}

func (v *volume) claimNames() []string {
	names := make([]string, 0, len(v.claims))
	for _, claim := range v.claims {
		names = append(names, nameOf(claim))
	}
	return names
}

func (v *volume) snapshotName(snapshot string) string { return v.Name + "@" + snapshot }

func (v *volume) snapshot(name string) *linstor.Snapshot {
	for _, snapshot := range v.snapshots {
		if strings.EqualFold(snapshot.Name, name) {
			return snapshot
		}
	}
	return nil
}

// on returns the replica on a node, with or without a disk; nil if there is none.
func (v *volume) on(node string) *linstor.Replica {
	for _, replica := range v.replicas {
		if replica.Node == node {
			return replica
		}
	}
	return nil
}

func (v *volume) siteOf(replica *linstor.Replica) placement.Site {
	node := v.hosts[replica.Node].Node
	site := placement.Site{Node: node, Pool: node.Pool(replica.Pool)}
	for _, name := range replica.OtherPools {
		site.OtherPools = append(site.OtherPools, node.Pool(name))
	}
	return site
}

// wanted is the number of diskful replicas that the volume must end with.
func (v *volume) wanted() int {
	if v.record.Wanted > 0 {
		return v.record.Wanted
	}
	return len(filter(v.replicas, (*linstor.Replica).Stored))
}

// retired reports whether a node's replica has been written off, and only waits to be removed.
func (v *volume) retired(h *host) bool {
	if h.removal == nil {
		return h.departed()
	}
	departure, _ := v.record.Departure(h.removal.uid())
	return h.removal.writtenOff || !departure.Retired.IsZero()
}

func (v *volume) isLive(replica *linstor.Replica) bool {
	return replica.Stored() && !v.retired(v.hosts[replica.Node])
}

// live returns the replicas that make up the volume's count, healthy or not.
func (v *volume) live() []*linstor.Replica { return filter(v.replicas, v.isLive) }

// filled returns the live replicas, but for the target of a move until it is complete.
func (v *volume) filled() []*linstor.Replica {
	return filter(v.live(), func(r *linstor.Replica) bool { return r.Node != v.record.Move.To || v.complete(r) })
}

// leftovers returns the retired replicas that are not yet flagged for deletion.
func (v *volume) leftovers() []*linstor.Replica {
	return filter(v.replicas, func(r *linstor.Replica) bool { return r.Stored() && !v.isLive(r) })
}

// lingering returns a replica that has been replaced and still works; nil if there is none. Its move is not over.
func (v *volume) lingering() *linstor.Replica {
	return cmp.Or(filter(v.leftovers(), func(r *linstor.Replica) bool {
		h := v.hosts[r.Node]
		return v.complete(r) && h.removal != nil && h.counts()
	})...)
}

// target returns the replica that the open move fills; nil if there is none.
func (v *volume) target() *linstor.Replica { return v.on(v.record.Move.To) }

// copying reports whether a move is open and its target is not known to be complete.
func (v *volume) copying() bool { return v.record.Move.Open() && !v.complete(v.target()) }

// copied is how much of the open move is done, in percent. A target that has yet to connect calls itself whole.
func (v *volume) copied() float64 {
	if target := v.target(); target != nil && target.Diskful() && (v.complete(target) || !target.UpToDate()) {
		return target.Percent
	}
	return 0
}

// data is how many bytes a copy transfers. When no good replica tells, it is the whole size.
func (v *volume) data() int64 {
	if v.allocatesAll() {
		return v.Size
	}
	return min(cmp.Or(v.allocated(), v.Size), v.Size)
}

// allocated is the most that a good replica has written; 0 if none tells.
func (v *volume) allocated() int64 {
	var allocated int64
	for _, replica := range v.replicas {
		if replica.UpToDate() {
			allocated = max(allocated, replica.Allocated)
		}
	}
	return allocated
}

func (v *volume) localOnly() bool { return slices.ContainsFunc(v.pvs, localOnly) }

// exported reports whether an NFS server uses the volume, wherever its pods are.
func (v *volume) exported() bool {
	return slices.ContainsFunc(v.pvs, func(pv *corev1.PersistentVolume) bool {
		return pv.Spec.CSI.VolumeAttributes[nfsExportAttribute] != ""
	})
}

// movablePods returns the pods whose node decides where the volume should be.
func (v *volume) movablePods() []*corev1.Pod {
	if v.exported() {
		return nil
	}
	return filter(v.pods, func(pod *corev1.Pod) bool { return !survivesDrain(pod) })
}

// neededOn reports whether a pod has the volume on a host, or is about to.
func (v *volume) neededOn(h *host) bool {
	if replica := v.on(h.Name); replica != nil && replica.Used() {
		return true
	}
	return h.kube != nil && !v.exported() && (slices.ContainsFunc(v.pods, h.runs) ||
		slices.ContainsFunc(v.attachments, func(a *storagev1.VolumeAttachment) bool { return a.Spec.NodeName == h.kube.Name }))
}

// inFlux reports whether the affinity controller is replacing a PV, so that what is seen of it misleads.
func (v *volume) inFlux() bool {
	return v.ReplacingPV && (len(v.pvs) == 0 || slices.ContainsFunc(v.pvs, func(pv *corev1.PersistentVolume) bool {
		return terminating(pv) || pv.Annotations[csiDriver+"/skip-reclaim"] != ""
	}))
}

// rebinding reports whether a claim has yet to be bound again to its replaced PV. Until it is,
// Kubernetes overlooks the eviction of its pod, and detaches the volume up to a minute late.
func (v *volume) rebinding() bool {
	return slices.ContainsFunc(v.pvs, func(pv *corev1.PersistentVolume) bool {
		claim := v.claimOf(pv)
		return claim != nil && len(v.pods) > 0 && (claim.Status.Phase == corev1.ClaimLost || pv.Status.Phase == corev1.VolumePending)
	})
}

// doomed reports whether the volume's owner has deleted it, so that it only waits for the CSI driver.
func (v *volume) doomed() bool {
	spared := func(pv *corev1.PersistentVolume) bool {
		claim := v.claimOf(pv)
		released := claim == nil && pv.Status.Phase == corev1.VolumeReleased
		// A deleted claim stays in use for as long as its pod runs.
		unclaimed := claim != nil && terminating(claim) && !slices.ContainsFunc(v.pods, func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName != "" && !terminating(pod)
		})
		return !reclaimedByDeletion(pv) || !released && !unclaimed
	}
	return v.Deleting || len(v.pvs) > 0 && !slices.ContainsFunc(v.pvs, spared)
}

// keptForSnapshots reports whether a volume is as the CSI driver leaves a deleted one that has snapshots:
// still defined, with every replica deleted. That of a dead node stays listed.
func (v *volume) keptForSnapshots() bool {
	return len(v.snapshots) > 0 && !slices.ContainsFunc(v.replicas, func(r *linstor.Replica) bool { return !r.Deleting() })
}

func (v *volume) claimOf(pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	for _, claim := range v.claims {
		if claim.Spec.VolumeName == pv.Name {
			return claim
		}
	}
	return nil
}

// opened returns the record with the wanted count fixed, as it must be before the first change.
func (v *volume) opened() ledger.Volume {
	record := v.record
	if record.Wanted == 0 {
		record.Wanted = v.wanted()
		record.Tiebreaker.Owed = record.Tiebreaker.Owed || slices.ContainsFunc(v.replicas, (*linstor.Replica).Votes)
	}
	return record
}
