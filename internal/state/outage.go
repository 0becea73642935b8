package state

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/virt"
)

// Stage is how far an outage has come.
type Stage int

// The stages, in order. A removal ends with Drained, since its node is then gone.
const (
	Requested  Stage = iota // it has no slot
	Admitted                // it has a slot
	Drained                 // no more pods will be evicted
	HandedOver              // the node may go down at any time
	Returning               // the node is back in service, and its replicas are catching up
)

// piraeusHooks are those of the Piraeus operator's own evacuation.
var piraeusHooks = []string{
	clusterv1.PreDrainDeleteHookAnnotationPrefix + "/linstor-prepare-for-drain",
	clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/linstor-wait-for-complete-evacuation",
}

// Outage is one node that goes out of service, for whatever reason. A removal and a maintenance differ only in its fields.
type Outage struct {
	// ID is the UID of the Machine, or of the request.
	ID       types.UID
	NodeName string
	// Node is nil if it is gone, or is another Machine's by now.
	Node *corev1.Node
	// Machine is the one that was deleted. It is unset if the node returns.
	Machine clusterapi.Machine
	// Returns says that the node comes back, and KeepsDisks that its replicas stay on it meanwhile, apart from sole ones.
	Returns, KeepsDisks bool
	// NotKept says why a Machine that asks to keep its disks is evacuated.
	NotKept  string
	Stage    Stage
	Settings policy.Settings
	// Claim is for the queue. VMs is nil if the node's VMs are not concerned.
	Claim budget.Claim
	VMs   *virt.Demand
	// Frozen says that the outage is only planned, and nothing is done for it.
	Frozen bool
	Terms
	Seen
}

// Terms are what a request says about a node that returns.
type Terms struct {
	LastReplica v1alpha1.LastReplicaPolicy
	// Pools are set if only these storage pools are emptied. AcceptFewer lets a volume settle for one replica fewer.
	Pools       []string
	AcceptFewer bool
	// KeepAvailable are the claims whose only replica is moved if it can be, whatever LastReplica says.
	KeepAvailable []string
	// LeavingPods will be evicted or are waited for. Pods and claims are named NAMESPACE/NAME.
	LeavingPods []string
	// Schedulable says that the node is not cordoned, and AllowInUse that volumes may stay attached or open on it.
	Schedulable, AllowInUse bool
	// Ready says that the node has been handed over on these very terms.
	Ready bool
	// Unattended says that nobody means to take the node down, and Overdue that it has been down too long to be expected back.
	Unattended, Overdue bool
}

// Seen is what a snapshot has found out about an outage.
type Seen struct {
	// Held says that the requestor waits for decant, and HoldsDrain that the drain does.
	Held, HoldsDrain, Paused bool
	Progress                 ledger.Progress
	ProgressErr              error
	Accepted                 Losses
	// Inactive says that the host is in service, since its maintenance is only requested or is returning.
	Inactive bool
	// Host is nil if LINSTOR has no satellite for the node. Successor has the node's name, but belongs to a newer Machine.
	Host, Successor *Host
	// Volumes have something on the node, or had when it was admitted. LocalPVs are those of other drivers.
	Volumes  []*Volume
	LocalPVs []*corev1.PersistentVolume
	// Occupants are the resources that have their data, their metadata or a cache in the pools that are emptied.
	Occupants []string
	// PodsLeft says that the node has been drained, or was free to be.
	PodsLeft bool
	// Delegated says that the Piraeus operator is evacuating the node, so that decant only watches.
	// PiraeusEvacuates says that the node's LinstorSatellite has the deletion policy Evacuate.
	// PiraeusForgets says that it has any but Retain, so that the LINSTOR node would go with the Node.
	Delegated, PiraeusEvacuates, PiraeusForgets bool
	// A node that SeemsDead is Dead once that has lasted, and WrittenOff after the grace period.
	SeemsDead, Dead, WrittenOff bool
	// DeadDrain says that another tool drains a node whose death has lasted.
	DeadDrain bool
	// Accepted losses take effect only when LossesDue. They wait while InDoubt, and for a node that is AwaitedBack.
	InDoubt, LossesDue bool
	AwaitedBack        *Host
}

// Removal returns the outage of a deleted Machine's node.
func Removal(m clusterapi.Machine, under *v1alpha1.EvacuationPolicySpec) *Outage {
	o := &Outage{ID: m.UID, NodeName: m.NodeName(), Machine: m, Settings: policy.SettingsOf(under)}
	o.Claim = budget.Claim{ID: o.ID, Node: o.NodeName, Since: o.Deleted()}
	return o
}

// readGate takes an outage's progress from its Machine or, if the node returns, from its Node.
func (o *Outage) readGate() {
	if o.Returns {
		if o.Held = o.Stage != Requested && o.Stage != Returning; o.Held {
			o.Progress, o.ProgressErr = ledger.ReadProgress(o.Node.Annotations)
		}
		o.HoldsDrain = o.Progress.DrainReleased.IsZero()
		return
	}
	m := o.Machine
	o.Progress, o.ProgressErr = ledger.ReadProgress(m.Annotations)
	o.Held, o.HoldsDrain, o.Paused, o.Claim.Holder = m.Held(), m.HoldsDrain(), m.Paused(), o.HoldsSlot()
	o.Accepted = ParseLosses(m.Annotations[v1alpha1.AcceptDataLossAnnotation])
	o.Delegated = slices.ContainsFunc(piraeusHooks, func(hook string) bool { return metav1.HasAnnotation(m.ObjectMeta, hook) })
	switch {
	case m.DrainOver():
		o.Stage = Drained
	case o.HoldsSlot():
		o.Stage = Admitted
	}
}

// At reports whether there is an outage, and it is at that stage.
func (o *Outage) At(stage Stage) bool { return o != nil && o.Stage == stage }

// Keeps reports whether there is an outage, and its disks stay.
func (o *Outage) Keeps() bool { return o != nil && o.KeepsDisks }

// DrainOver reports whether no more pods will be evicted.
func (o *Outage) DrainOver() bool { return o.Stage >= Drained }

// Undrained reports whether the node has yet to lose its pods. One that waits for a slot may have been drained by others.
func (o *Outage) Undrained() bool { return !o.DrainOver() && (o.HoldsSlot() || !o.PodsLeft) }

// NeedsSlot reports whether the outage disturbs a working storage node.
func (o *Outage) NeedsSlot() bool { return o.Host != nil && !o.Dead && !o.Delegated }

// HoldsSlot reports whether the outage counts against the limit.
func (o *Outage) HoldsSlot() bool { return !o.Progress.Admitted.IsZero() || o.Returns && o.Held }

// ForDrain reports whether another tool is draining the node.
func (o *Outage) ForDrain() bool { return o.Claim.ForDrain() }

// Exempt reports whether the node is removed without a slot.
func (o *Outage) Exempt() bool { return !o.Returns && !o.NeedsSlot() }

// PastQueue reports whether the node has its slot, or needs none.
func (o *Outage) PastQueue() bool { return o.HoldsSlot() || o.Exempt() }

// Deleted returns when the Machine was deleted; zero if there is none.
func (o *Outage) Deleted() time.Time {
	if o.Returns || !o.Machine.Deleting() {
		return time.Time{}
	}
	return o.Machine.DeletionTimestamp.Time
}

// inheritedSlot returns the maintenance that a deleted Machine's node was in; nil if it was in none.
func (o *Outage) inheritedSlot() *ledger.Maintenance {
	if o == nil || o.Returns || o.Node == nil {
		return nil
	}
	if slot, _ := ledger.ReadMaintenance(o.Node.Annotations); slot != nil && slot.Withdrawn.IsZero() {
		return slot
	}
	return nil
}

// Satellite returns the node's name in LINSTOR; empty if it has none.
func (o *Outage) Satellite() string {
	if o.Host == nil {
		return ""
	}
	return o.Host.Name
}

// concerns says which volumes are in an outage's scope.
func (o *Outage) concerns(v *Volume) bool {
	return o.AnswersFor(v) || !o.Partial() && v.On(o.Satellite()) != nil || len(o.SnapshotsOf(v)) > 0 || o.Incoming(v)
}

// AnswersFor reports whether the node has a disk of the volume, or had one when it was admitted. LINSTOR may
// list that under the newer host of the same name, which lacks the data.
func (o *Outage) AnswersFor(v *Volume) bool {
	if o.Began(v) || o.DiskOf(v) != nil {
		return true
	}
	return o.Successor != nil && slices.ContainsFunc(v.Replicas, func(r *linstor.Replica) bool {
		return r.Node == o.Successor.Name && r.Stored() && !v.Proven(r)
	})
}

// Began reports whether a volume has begun to move off the node.
func (o *Outage) Began(v *Volume) bool {
	_, began := v.Record.Departure(o.ID)
	return began
}

// Departure returns what a volume's record says of this outage.
func (o *Outage) Departure(v *Volume) ledger.Departure {
	departure, _ := v.Record.Departure(o.ID)
	return departure
}

// DiskOf returns the node's diskful replica of a volume, in whatever state; nil if it has none in the outage's scope.
func (o *Outage) DiskOf(v *Volume) *linstor.Replica {
	return seq.Find(v.Replicas, func(r *linstor.Replica) bool { return r.Node == o.Satellite() && r.Diskful() && o.covers(r) })
}

// LiveOf returns the node's replica of a volume if that still has to be replaced.
func (o *Outage) LiveOf(v *Volume) *linstor.Replica {
	if replica := o.DiskOf(v); replica != nil && v.IsLive(replica) {
		return replica
	}
	return nil
}

// HasSole reports whether the node has a volume's only replica.
func (o *Outage) HasSole(v *Volume) bool {
	return o.LiveOf(v) != nil && v.Wanted() == 1 && len(v.Good(o.Satellite())) == 0 && !v.Doomed()
}

// PodsOf returns a volume's pods on the node, the terminating ones too.
func (o *Outage) PodsOf(v *Volume) []*corev1.Pod {
	return seq.Filter(v.Pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == o.NodeName })
}

// PodState says whether a volume has a pod to follow, going by the record once there is one.
func (o *Outage) PodState(v *Volume) ledger.PodState {
	return cmp.Or(o.Departure(v).Pod, o.PodStateNow(v))
}

// PodStateNow says whether a volume has a pod that is on the node, or on none.
func (o *Outage) PodStateNow(v *Volume) ledger.PodState {
	switch pods := v.MovablePods(); {
	case o.Partial():
	case slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == o.NodeName }):
		return ledger.PodRunning
	case slices.ContainsFunc(pods, Unscheduled):
		return ledger.PodPending
	}
	return ""
}
