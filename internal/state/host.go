package state

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/seq"
)

// removalTaints are how autoscalers and people say that a Node is about to go.
var removalTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", corev1.TaintNodeOutOfService}

// Host is a LINSTOR satellite, with its Node, its Machine and its active outage. Any of those may be nil.
type Host struct {
	*linstor.Node
	Kube    *corev1.Node
	Machine *clusterapi.Machine
	Outage  *Outage

	Closure    *ledger.Closure
	ClosureErr error
	// ClosedByOthers says that the closure is for another Cluster on this LINSTOR, or by a newer decant.
	ClosedByOthers bool
	// Managed says that the Piraeus operator still has a LinstorSatellite for a departed host.
	Managed bool
	// Returning says that it is coming back from maintenance, and JustBack that DRBD may not have had time to connect.
	Returning, JustBack bool
	// Overdue says that it is being reimaged, and the time for that is over.
	Overdue bool
	// Witnesses are read while its closure tells of them.
	Witnesses []*Witness
	// Unhooked says that its Machine could be deleted with all that is on it.
	Unhooked bool
	// DrainedByOthers says that somebody else has just drained it, and may take it down unasked.
	DrainedByOthers bool
	// Called says that LINSTOR has yet to answer an earlier pass's call about it.
	Called bool
}

// HostNames returns the hosts' names in LINSTOR.
func HostNames(hosts []*Host) []string { return seq.Map(hosts, func(h *Host) string { return h.Name }) }

// Leaving reports whether the host is on its way out, so that nothing may be placed on it.
func (h *Host) Leaving() bool {
	return h.Outage != nil || h.ClosedByOthers || h.Departed() || h.Away() || h.Machine != nil && h.Machine.Deleting() || h.Kube != nil && Terminating(h.Kube)
}

// Closed reports whether the emptying of the host has begun.
func (h *Host) Closed() bool {
	return h.Closure != nil && !h.Closure.Open && h.Leaving() && !h.Outage.Keeps() && (!h.Reimaging() || h.Departed())
}

// Departed reports whether the host was closed for a Machine that has since been released.
func (h *Host) Departed() bool {
	switch {
	case h.Closure == nil || h.Closure.Maintenance || h.Outage != nil:
		return false
	case h.Reimaging(): // one that has arrived is open again, and fails as any other node does
		return h.Overdue && !h.Reimaged() && !h.Closure.Open
	case h.Machine != nil:
		return h.Machine.Deleting() && !h.Machine.Held()
	}
	return h.Kube == nil || h.Kube.UID == h.Closure.NodeUID
}

// Proved reports whether LINSTOR has it on record that nothing depends on the host.
func (h *Host) Proved() bool { return h != nil && h.Closure != nil && h.Closure.Proved }

// Cleared reports whether LINSTOR has it on record that the host's Machine may go, with or without its disks.
func (h *Host) Cleared() bool {
	return h.Proved() || h != nil && h.Closure != nil && !h.Closure.Kept.IsZero()
}

// BackInService reports whether a closed host stays after all: its maintenance is over, a new Node has taken its name,
// or its Machine is live and a person has lifted the cordon.
func (h *Host) BackInService() bool {
	return h.Closure != nil && !h.Leaving() && !h.Reimaging() && (!h.Returning && !h.Closure.Pools || h.Online()) &&
		(h.Closure.Maintenance || h.Kube != nil && (h.Kube.UID != h.Closure.NodeUID || !h.Kube.Spec.Unschedulable))
}

// Counts reports whether a replica here can stand in for one that is removed.
func (h *Host) Counts() bool {
	return h.Online() && !h.Away() && !h.Departed() && !h.ClosedByOthers && (h.Machine == nil || Protected(*h.Machine))
}

// Protected reports whether a Machine's host cannot be destroyed without decant's consent.
func Protected(m clusterapi.Machine) bool {
	return !m.Deleting() || m.HoldsTermination() && !m.Skipped()
}

// Away reports whether the host may go down, and come back, with no further check of its replicas.
func (h *Host) Away() bool {
	switch o := h.Outage; {
	case o == nil:
		return h.Reimaging() && !h.Reimaged() && !h.Overdue
	case o.Reimage():
		return o.HoldsSlot()
	default:
		return (o.Keeps() || o.At(HandedOver) && !o.Partial()) && (!h.Parked() || !h.Online())
	}
}

// StillHeld reports whether a host is to go down with its disks, but cannot before decant has looked at them again.
func (h *Host) StillHeld() bool {
	o := h.Outage
	return o.Keeps() && o.HoldsSlot() && o.Held && o.Stage < HandedOver && h.Online() && !h.Cleared() && !h.Lent() && (h.Machine == nil || Protected(*h.Machine))
}

// Parked reports whether the host is out for being unhealthy, and nobody means to take it down. A replica there can be
// copied from and can keep its place beside a new one, which leaves the volume no worse off.
func (h *Host) Parked() bool { return h.Outage.At(HandedOver) && h.Outage.Unattended }

// Steady reports whether a volume that is short of replicas in service may be left to depend on the host.
func (h *Host) Steady() bool { return !h.Parked() && !h.DrainedByOthers }

// ExpectedBack reports whether the host is out for a maintenance that will end, or for a reimage.
func (h *Host) ExpectedBack() bool {
	if o := h.Outage; o != nil && o.Returns {
		return !o.Unattended && !o.Overdue && !o.Partial()
	}
	return h.Away()
}

// Lent reports whether the host was handed over before its Machine was deleted, so that its requestor may still be at work.
func (h *Host) Lent() bool {
	slot := h.Outage.inheritedSlot()
	return slot != nil && slot.Lent()
}

// Unfit says why no data may be moved onto a host that is not leaving yet; empty if it may.
func (h *Host) Unfit() string {
	switch {
	case h.Unhooked:
		return "its Machine does not have decant's hooks"
	case h.Machine != nil && h.Machine.Marked(), h.tainted(removalTaints...):
		return "marked for removal"
	}
	return ""
}

// Outgoing reports whether the host will leave later, so that a replica placed here would be copied twice.
func (h *Host) Outgoing() bool {
	return h.Machine != nil && h.Machine.Outgoing() || h.tainted(clusterv1.NodeOutdatedRevisionTaint.Key)
}

func (h *Host) tainted(keys ...string) bool {
	return h.Kube != nil && slices.ContainsFunc(h.Kube.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(keys, taint.Key) })
}

// Runs reports whether a pod is on this host, and stays.
func (h *Host) Runs(pod *corev1.Pod) bool {
	return h.Kube != nil && pod.Spec.NodeName == h.Kube.Name && !Terminating(pod)
}

// Landing returns the staying host that runs a pod; nil if there is none.
func (s *Snapshot) Landing(pod *corev1.Pod) *Host {
	return seq.Find(s.Hosts, func(h *Host) bool { return h.Runs(pod) && !h.Leaving() })
}
