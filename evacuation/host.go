package evacuation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

// host is a LINSTOR satellite, with what Kubernetes and Cluster API know about it. Any of that may be missing.
type host struct {
	*linstor.Node
	kube    *corev1.Node
	machine *clusterapi.Machine
	removal *removal

	closure    *ledger.Closure
	closureErr error
	// closedByOthers says that the closure is for another Cluster on this LINSTOR, or by a newer decant.
	closedByOthers bool
	// managed says that the Piraeus operator still has a LinstorSatellite for a departed host.
	managed bool
	// returning says that it is coming back from maintenance, and justBack that DRBD may not have had the time to connect.
	returning, justBack bool
}

// leaving reports whether the host is on its way out, so that nothing may be placed on it.
func (h *host) leaving() bool {
	return h.removal != nil || h.closedByOthers || h.departed() ||
		h.machine != nil && h.machine.Deleting() || h.kube != nil && terminating(h.kube)
}

// departed reports whether the host was closed for a Machine that has since been let go.
func (h *host) departed() bool {
	switch {
	case h.closure == nil || h.closure.Maintenance || h.removal != nil:
		return false
	case h.machine != nil:
		return h.machine.Deleting() && !h.machine.Held()
	default:
		return h.kube == nil || h.kube.UID == h.closure.NodeUID
	}
}

func (h *host) writtenOff() bool { return h.removal != nil && h.removal.writtenOff }

// backInService reports whether a closed host stays after all: its maintenance is over, a new Node has taken its name,
// or its Machine is live and a person has lifted the cordon.
func (h *host) backInService() bool {
	return h.closure != nil && !h.leaving() && !h.returning &&
		(h.closure.Maintenance || h.kube != nil && (h.kube.UID != h.closure.NodeUID || !h.kube.Spec.Unschedulable))
}

// counts reports whether a replica here can stand in for one that is removed.
func (h *host) counts() bool {
	return h.Online() && !h.away() && !h.departed() && !h.closedByOthers && (h.machine == nil || protected(*h.machine))
}

// protected reports whether a Machine's host cannot be destroyed without decant's consent.
func protected(m clusterapi.Machine) bool {
	return !m.Deleting() || m.HoldsTermination() && !m.Skipped()
}

// outgoing reports whether the host will leave later, so that a replica placed here would be copied twice.
func (h *host) outgoing() bool {
	isOutdated := func(taint corev1.Taint) bool { return taint.Key == clusterv1.NodeOutdatedRevisionTaint.Key }
	return h.machine != nil && h.machine.Outgoing() || h.kube != nil && slices.ContainsFunc(h.kube.Spec.Taints, isOutdated)
}

// runs reports whether a pod is on this host, and stays.
func (h *host) runs(pod *corev1.Pod) bool {
	return h.kube != nil && pod.Spec.NodeName == h.kube.Name && !terminating(pod)
}
