package referee

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
)

// This file judges the Machines whose hosts keep their disks. Each is judged as if its disks were to come back blank.

// absence is that of a host whose Machine was released, with the Node that it had.
type absence struct {
	node  types.UID
	since time.Time
}

// keepsDisks reports whether a Machine says so, is up, and is replaced only after it has gone.
func (k *kubeState) keepsDisks(m *machine) bool {
	members := 0
	for _, other := range k.machines {
		if other.pool() == m.pool() {
			members++
		}
	}
	pool := k.deployments[m.pool()]
	return isTrue(m.Annotations[v1alpha1.KeepDisksAnnotation]) && pool != nil && members <= int(ptr.Deref(pool.Spec.Replicas, 1)) && k.nodeReady(m.node) &&
		!m.has(clusterv1.RemediateMachineAnnotation) && !meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
}

// judgeReimage checks P2 for such a Machine, and has its node keep a slot.
func (r *Referee) judgeReimage(m *machine, at time.Time) {
	k := &r.kube
	if r.linstor.node(m.node) != nil {
		k.reimages[m.node] = absence{k.nodes[strings.ToLower(m.node)].UID, at}
	}
	others := func(node string) bool { return node != m.node && !k.counts(node, true) }
	r.chargeLate(P2, at, func(state storage) string {
		losses := k.localVolumesOn(m)
		for _, v := range sortedValues(state.volumes) {
			without := serviceOf(v.Definition, func(node string) bool { return node == m.node || others(node) })
			if loss := without.lossSince(serviceOf(v.Definition, others)); loss != "" && !v.Deleting && !k.discarded(v.Name) && !k.accepts(m, v.Name, "") {
				losses = append(losses, k.describe(v.Name)+" its "+loss)
			}
			for _, snapshot := range v.Snapshots {
				if slices.Contains(snapshot.Intact, m.node) && !r.snapshotCanSpare(state, v.Name, snapshot.Name, snapshot.Intact, m.node, m, at) {
					losses = append(losses, "snapshot "+v.Name+"@"+snapshot.Name+" its last copy")
				}
			}
		}
		if m.provedEmpty = len(losses) == 0; m.provedEmpty {
			return ""
		}
		return fmt.Sprintf("%s was released for a reimage, which could cost %s", m.node, some(losses))
	})
}

// awaited reports whether a released host has yet to come back under a new Node.
func (k *kubeState) awaited(node string) bool {
	gone, reimaging := k.reimages[node]
	now := k.nodes[strings.ToLower(node)]
	return reimaging && (now == nil || now.UID == gone.node)
}

// endReimages frees the slot of each host that is back and has caught up, is overdue, or has died and is being removed.
func (r *Referee) endReimages() {
	k := &r.kube
	timeout := cmp.Or(k.policy.ReturnTimeout, &metav1.Duration{Duration: 2 * time.Hour}).Duration
	for node, gone := range k.reimages {
		satellite := r.linstor.node(node)
		back := !k.awaited(node) && satellite != nil && satellite.Host == linstorsim.HostUp && !r.isBehind(node)
		dead := !k.awaited(node) && slices.ContainsFunc(sortedValues(k.machines), func(m *machine) bool { return m.node == node && m.held() }) && r.isDead(node)
		if back || dead || satellite == nil || r.hasLasted(gone.since, r.opts.Clock.Now(), timeout-time.Minute) {
			delete(k.reimages, node)
		}
	}
}
