package evacuation

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/policy"
)

// The hooks of the Piraeus operator's own evacuation.
var piraeusHooks = []string{
	clusterv1.PreDrainDeleteHookAnnotationPrefix + "/linstor-prepare-for-drain",
	clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/linstor-wait-for-complete-evacuation",
}

// subject is what a node is taken out of service for.
type subject interface {
	GetUID() types.UID
	NodeName() string
	Paused() bool
	// Held reports whether the node waits for decant, HoldsDrain whether its drain does.
	Held() bool
	HoldsDrain() bool
	DrainOver() bool
}

// removal is one node that leaves, for good or for maintenance: what was seen of it, and what is planned for it.
type removal struct {
	subject subject
	// One of these is the subject.
	machine     clusterapi.Machine
	maintenance *Maintenance
	// holdDrain is the caller's wish; drainable says that the volumes are ready for the drain.
	holdDrain, drainable bool

	settings    policy.Settings
	progress    ledger.Progress
	progressErr error
	accepted    acceptedLosses

	kube *corev1.Node // nil if the Node is gone, or is another Machine's by now
	host *host        // nil if LINSTOR has no satellite for it
	// successor is the satellite that has the node's name, but belongs to a newer Machine.
	successor *host

	dead bool
	// writtenOff says that the node has been dead for the whole grace period.
	writtenOff bool
	// inDoubt says that a satellite is out of touch or LINSTOR has just refused something, which may pass.
	// Until lossesDue, accepted losses wait for that.
	inDoubt, lossesDue bool
	// drained says that the node's pods have left, or were free to, before its turn came.
	drained bool
	// piraeusEvacuates says that the node's LinstorSatellite has the deletion policy Evacuate.
	piraeusEvacuates bool

	obstacle       *finding
	tasks          []*task
	acceptedLosses []string
}

// task is what one removal has to do about one volume.
type task struct {
	*volume
	action   PVEvacuationAction
	obstacle *finding
	// stays says that the node keeps what it has of the volume during its maintenance.
	stays bool
	// waived says that a person has accepted the loss of a volume that could not be moved.
	waived bool
	// target is where the replacement is planned, if one is needed and none is under way.
	target placement.Site
	// floor is the number of copies to settle for, when there is no target and the policy allows that.
	floor int
	fates []snapshotFate
	// outcome is nil until the node is admitted.
	outcome *outcome
}

func (r *removal) nodeName() string { return r.subject.NodeName() }

func (r *removal) uid() types.UID { return r.subject.GetUID() }

func (r *removal) satellite() string {
	if r.host == nil {
		return ""
	}
	return r.host.Name
}

// diskOf returns the node's diskful replica of a volume, in whatever state; nil if it has none.
func (r *removal) diskOf(v *volume) *linstor.Replica {
	if replica := v.on(r.satellite()); replica != nil && replica.Diskful() {
		return replica
	}
	return nil
}

// liveOf returns the node's replica of a volume if that still has to be replaced.
func (r *removal) liveOf(v *volume) *linstor.Replica {
	if replica := r.diskOf(v); replica != nil && v.isLive(replica) {
		return replica
	}
	return nil
}

// podsOf returns a volume's pods on this node, the terminating ones too.
func (r *removal) podsOf(v *volume) []*corev1.Pod {
	return filter(v.pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == r.nodeName() })
}

// delegated reports whether the Piraeus operator is evacuating the node, so that decant only watches.
func (r *removal) delegated() bool {
	if r.maintenance != nil {
		return false
	}
	for key := range r.machine.Annotations {
		if slices.Contains(piraeusHooks, key) {
			return true
		}
	}
	return false
}

// needsSlot reports whether the removal disturbs a working storage node.
func (r *removal) needsSlot() bool { return r.host != nil && !r.dead && !r.delegated() }

func (r *removal) holdsSlot() bool {
	return !r.progress.Admitted.IsZero() || r.maintenance != nil && r.subject.Held()
}

// findings returns all that the preflight has found in the way.
func (r *removal) findings() []*finding {
	if r.obstacle != nil {
		return []*finding{r.obstacle}
	}
	var found []*finding
	for _, t := range r.tasks {
		found = append(found, t.findings()...)
	}
	return found
}

func (t *task) findings() []*finding {
	var found []*finding
	if t.obstacle != nil {
		found = append(found, t.obstacle)
	}
	for _, fate := range t.fates {
		if fate.obstacle != nil {
			found = append(found, fate.obstacle)
		}
	}
	return found
}

// mayProceed reports whether anything may be done to the node. One that cannot go is left untouched;
// once it has begun, a volume's obstacle holds up that volume alone.
func (r *removal) mayProceed() bool {
	return r.obstacle == nil && (r.pastQueue() || len(r.findings()) == 0)
}

// pastQueue reports whether a node has its slot, or is removed without one.
func (r *removal) pastQueue() bool { return r.holdsSlot() || r.maintenance == nil && !r.needsSlot() }

// mayBeWrittenOff is false for a node that is expected to go down and come back.
func (r *removal) mayBeWrittenOff() bool { return !r.keeps() && !r.at(MaintenanceHandedOver) }

// deadSince is when the grace period of a dead node began. Its Node tells if it was back
// while nobody looked, as during a pause.
func (r *removal) deadSince(now time.Time) time.Time {
	if changed := nodes.ReadinessChanged(r.kube); changed.After(r.progress.Dead) && !changed.After(now) {
		return now
	}
	return cmp.Or(r.progress.Dead, now)
}

// nextProgress is the progress as it must be stored now, leaving the slot as it is.
func (r *removal) nextProgress(now time.Time) ledger.Progress {
	progress := r.progress
	if r.host != nil && linstor.Key(r.host.Name) != linstor.Key(r.nodeName()) {
		progress.Satellite = r.host.Name
	}
	progress.Dead, progress.Doubted = time.Time{}, time.Time{}
	if r.dead && r.obstacle == nil && !r.delegated() && r.mayBeWrittenOff() {
		progress.Dead = r.deadSince(now)
	}
	if r.inDoubt {
		progress.Doubted = cmp.Or(r.progress.Doubted, now)
	}
	if !r.needsSlot() && r.obstacle == nil {
		progress.Admitted = time.Time{}
	}
	return progress
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
