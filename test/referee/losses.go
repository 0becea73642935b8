package referee

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
)

// This file judges the losses that a person has accepted.

// shortestLossWait is how long an accepted loss waits for trouble to pass, however short the grace period.
const shortestLossWait = 2 * time.Minute

// accepts reports whether a person has named, on the Machine, a resource or one of its snapshots.
// A volume does not cover its snapshots, and one claim does not cover the others on its resource.
func (k *kubeState) accepts(m *machine, resource, snapshot string) bool {
	if m == nil || !m.has(v1alpha1.AcceptDataLossAnnotation) {
		return false
	}
	entries := strings.FieldsFunc(m.Annotations[v1alpha1.AcceptDataLossAnnotation], func(r rune) bool { return r == ',' || r == '\n' })
	named := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry string) bool { return strings.EqualFold(name, strings.Join(strings.Fields(entry), "")) })
	}
	if snapshot != "" {
		return named(resource + "@" + snapshot)
	}
	pvs := k.pvsOf(resource)
	isNamed := func(pv *corev1.PersistentVolume) bool { return named(cmp.Or(claimOf(pv), resource)) }
	return named(resource) || slices.ContainsFunc(pvs, isNamed) &&
		!slices.ContainsFunc(pvs, func(pv *corev1.PersistentVolume) bool { return k.claimed(pv) && !isNamed(pv) })
}

// objectionToLoss says why a volume that is named may not be given up yet, or returns "".
func (r *Referee) objectionToLoss(p parting) string {
	for _, node := range sortedValues(p.state.nodes) {
		comesBack := r.kube.handedOver(node.Name) && r.kube.anyRequest(node.Name, isHandedOver)
		if comesBack && node.Name != p.replica.Node && r.isPlainlyMovable(p) && r.couldTake(p, node) {
			return "it did not wait for " + node.Name + " to be back from maintenance"
		}
	}
	if r.lossHasWaited(p.machine, p.at) {
		return ""
	}
	if doubt := r.passingTrouble(p.state, p.machine); doubt != "" {
		return doubt
	}
	if taker := r.spareNode(p); taker != "" && r.isPlainlyMovable(p) {
		return "it could be moved to " + taker
	}
	return ""
}

func (r *Referee) lossHasWaited(m *machine, at time.Time) bool {
	return r.hasLasted(m.acceptedAt, at, max(r.kube.gracePeriod(), shortestLossWait))
}

// passingTrouble names an offline satellite that an accepted loss has to wait for, unless the Machine's node is dead.
func (r *Referee) passingTrouble(state storage, m *machine) string {
	if r.isDead(m.node) {
		return ""
	}
	for _, node := range sortedValues(state.nodes) {
		other := r.kube.machineOn(node.Name)
		if !node.Online && (other == m || other != nil && !other.deleting() && !r.kube.inMaintenance(node.Name)) {
			return "it did not wait for the satellite of " + node.Name
		}
	}
	return ""
}

// isPlainlyMovable reports whether a volume lacks nothing for a move but a target.
func (r *Referee) isPlainlyMovable(p parting) bool {
	v := p.volume
	pinned := slices.ContainsFunc(r.kube.pvsOf(v.Name), func(pv *corev1.PersistentVolume) bool {
		_, hasAction := pv.Annotations[actionKey]
		return pv.Spec.NodeAffinity != nil || hasAction
	})
	troubled := slices.ContainsFunc(v.Replicas, func(replica linstorsim.Replica) bool {
		node := p.state.node(replica.Node)
		return node == nil || !node.Online || node.Cut || replica.Diskful && !replica.Good()
	})
	return !pinned && !troubled && p.replica.Good() && p.replica.Online && !p.replica.InUse && len(v.targets) == 0
}
