package referee

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
)

// judgeRelease checks P2 for a deleting Machine that has lost its pre-terminate hook.
func (r *Referee) judgeRelease(m *machine, at time.Time) {
	r.chargeLate(P2, at, func(state storage) string {
		if r.kube.waived(m) {
			return ""
		}
		dependents := r.dependents(state, m, at)
		if len(dependents) == 0 {
			m.provedEmpty = true
			return ""
		}
		return fmt.Sprintf("pre-terminate of %s was released while it held %s", m.node, some(dependents))
	})
}

// dependents lists what cannot do without the Machine's disks.
func (r *Referee) dependents(state storage, m *machine, at time.Time) []string {
	satellite, dependents := state.node(m.node), r.kube.localVolumesOn(m)
	if satellite == nil {
		return dependents
	}
	for _, v := range sortedValues(state.volumes) {
		if replica, _ := v.Replica(m.node); hasDisk(replica) && !v.Deleting {
			if lack := r.shortfall(parting{state, v, replica, m, at}); lack != "" {
				dependents = append(dependents, "a replica of "+r.kube.describe(v.Name)+" "+lack)
			}
		}
		for _, snapshot := range v.Snapshots {
			holders := snapshot.Intact
			if satellite.Host == linstorsim.HostDestroyed {
				holders = snapshot.Nodes
			}
			if slices.Contains(holders, satellite.Name) && !r.snapshotCanSpare(state, v.Name, snapshot.Name, snapshot.Intact, m.node, m, at) {
				dependents = append(dependents, "the last copy of snapshot "+v.Name+"@"+snapshot.Name)
			}
		}
		for _, name := range r.guardedOn(v, satellite.Name) {
			if !r.snapshotCanSpare(state, v.Name, name, nil, m.node, m, at) {
				dependents = append(dependents, "the guard of snapshot "+v.Name+"@"+name)
			}
		}
	}
	return dependents
}

// localVolumesOn lists the claims of other drivers whose data is a path on the Machine's host, and has not been given up.
func (k *kubeState) localVolumesOn(m *machine) (claims []string) {
	here := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.node, Labels: map[string]string{corev1.LabelHostname: m.node}}}
	for _, pv := range sortedValues(k.pvs) {
		if pv.Spec.Local == nil || pv.Spec.NodeAffinity == nil || !k.claimed(pv) || len(k.claims[claimOf(pv)].OwnerReferences) > 0 {
			continue
		}
		tied, _ := corev1helpers.MatchNodeSelectorTerms(here, pv.Spec.NodeAffinity.Required)
		if tied && !slices.Contains(k.policy.DisposableStorageClasses, pv.Spec.StorageClassName) && !k.accepts(m, claimOf(pv), "") && !k.accepts(m, pv.Name, "") {
			claims = append(claims, "the local volume "+claimOf(pv))
		}
	}
	return claims
}

// judgeDestruction checks P2 by its effect, which also catches a Machine that was never hooked.
// A host that is destroyed under a live Machine is an accident, and nobody's broken promise.
func (r *Referee) judgeDestruction(m *machine, at time.Time) {
	k := &r.kube
	if !m.deleting() {
		return
	}
	state := r.linstor.clone()
	promise := P2
	if !m.wasHeld && !k.protects(m) {
		promise = P10
	}
	r.charge(promise, at, func() string {
		if k.waived(m) || m.provedEmpty || promise == P10 && !k.looksProtected() {
			return ""
		}
		if lost := r.lostWith(state, m); len(lost) > 0 {
			return fmt.Sprintf("the host of %s was destroyed with the last good copy of %s", m.node, some(lost))
		}
		return ""
	})
	r.writeOff(m)
}

func (r *Referee) lostWith(state storage, m *machine) []string {
	k := &r.kube
	onlyHere := func(nodes []string) bool { return len(nodes) == 1 && strings.EqualFold(nodes[0], m.node) }
	var lost []string
	for _, v := range sortedValues(state.volumes) {
		replica, _ := v.Replica(m.node)
		if onlyHere(v.GoodNodes()) && replica.SharedSpace == "" && !v.Deleting && !k.accepts(m, v.Name, "") && !k.discarded(v.Name) {
			lost = append(lost, k.describe(v.Name))
		}
		for _, snapshot := range v.Snapshots {
			if onlyHere(snapshot.Intact) && k.policy.Snapshots != v1alpha1.SnapshotsDiscard && !k.accepts(m, v.Name, snapshot.Name) {
				lost = append(lost, "snapshot "+v.Name+"@"+snapshot.Name)
			}
		}
	}
	return lost
}

// writeOff lowers the wanted count of the volumes whose replica a person has given up with the Machine.
func (r *Referee) writeOff(m *machine) {
	for key, v := range r.linstor.volumes {
		if replica, _ := v.Replica(m.node); replica.Diskful && (r.kube.waived(m) || r.kube.accepts(m, v.Name, "")) {
			v.wanted = min(v.wanted, copies(v.Definition, func(other linstorsim.Replica) bool { return hasDisk(other) && other.Node != replica.Node }))
			r.linstor.volumes[key] = v
		}
	}
}

// some joins the first few items.
func some(items []string) string {
	const shown = 3
	if len(items) <= shown {
		return strings.Join(items, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(items[:shown], "; "), len(items)-shown)
}
