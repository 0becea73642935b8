package referee

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/world"
)

// Neglected checks, for a world at rest, that one blocker excuses no other volume. It returns a violation for each
// volume of an admitted node that has neither moved nor a blocker of its own. Whether a blocker is true is not its concern.
func (r *Referee) Neglected() []Violation {
	r.readSettings()
	r.mu.Lock()
	defer r.mu.Unlock()
	k, now := &r.kube, r.opts.Clock.Now()
	if k.policy.Paused || slices.Contains(k.policy.PausedClusters, world.ClusterName) || k.cluster != nil && ptr.Deref(k.cluster.Spec.Paused, false) {
		return nil
	}
	var violations []Violation
	for _, m := range sortedValues(k.machines) {
		if !m.held() || !m.started || m.hadPiraeusHooks || m.has(clusterv1.PausedAnnotation) || !r.hasSlot(m) || k.isBlockedWhole(m) {
			continue
		}
		for _, v := range sortedValues(r.linstor.volumes) {
			replica, _ := v.Replica(m.node)
			if !hasDisk(replica) || v.Deleting || k.hasBlocker(v) || r.awaitsOthers(v, m) {
				continue
			}
			// On a host that keeps its disks, only a sole replica has to leave.
			if lack := r.shortfall(parting{r.linstor.storage, v, replica, m, now}); lack != "" && (!k.keepsDisks(m) || v.wanted == 1) {
				violations = append(violations, Violation{Promise: P8, Time: now, Message: fmt.Sprintf(
					"%s has not left %s, which is admitted, and has no blocker of its own", k.describe(v.Name), m.node)})
			}
		}
	}
	return violations
}

// hasSlot is false for a node that was dead and has come back, which has to queue again.
func (r *Referee) hasSlot(m *machine) bool {
	return !m.wasDown || r.isDead(m.node)
}

// isBlockedWhole reports whether a blocker concerns the node, and not one of its volumes or VMs.
func (k *kubeState) isBlockedWhole(m *machine) bool {
	record := k.recordOf(m)
	return record != nil && slices.ContainsFunc(record.Status.Blockers, func(blocker v1alpha1.Blocker) bool {
		return blocker.Subject == "" || blocker.Subject == m.node
	})
}

// hasBlocker looks at every open record, since a volume can wait for its replica on another node that is blocked.
func (k *kubeState) hasBlocker(v volume) bool {
	names := []string{v.Name}
	for _, pv := range k.pvsOf(v.Name) {
		names = append(names, claimOf(pv))
	}
	for _, record := range k.records {
		if record.Status.FinishedAt == nil && slices.ContainsFunc(record.Status.Blockers, func(blocker v1alpha1.Blocker) bool {
			subject, _, _ := strings.Cut(blocker.Subject, "@")
			return subject != "" && slices.Contains(names, subject)
		}) {
			return true
		}
	}
	return false
}

// awaitsOthers reports whether a volume has a documented reason to wait for another's trouble: its pod is kept from
// eviction, a holder is not back from maintenance, or copies that cannot end fill the caps.
func (r *Referee) awaitsOthers(v volume, m *machine) bool {
	k := &r.kube
	if m.has(v1alpha1.PreDrainHookAnnotation) && k.hasPod(v) || slices.ContainsFunc(v.DiskfulNodes(), k.inMaintenance) {
		return true
	}
	var total, mostOnOne int32
	onNode := map[string]int32{}
	for _, other := range r.linstor.volumes {
		for _, node := range other.targets {
			if target, _ := other.Replica(node); other.Name != v.Name && !r.isSeenFilled(other, target) {
				total++
				onNode[node]++
				mostOnOne = max(mostOnOne, onNode[node])
			}
		}
	}
	limit, perNode := ptr.Deref(k.policy.MaxConcurrentSyncs, usualSyncs), ptr.Deref(k.policy.MaxConcurrentSyncsPerNode, usualSyncsPerNode)
	// Copies of sole replicas leave one place to the others.
	if v.wanted == 1 && limit > 1 {
		limit--
	}
	return limit > 0 && total >= limit || perNode > 0 && mostOnOne >= perNode
}

// isSeenFilled is false while a hung satellite hides the volume, since its copy may be running.
func (r *Referee) isSeenFilled(v volume, target linstorsim.Replica) bool {
	return target.Good() && target.Online && len(target.Linked) > 0 && !slices.ContainsFunc(v.Replicas, func(replica linstorsim.Replica) bool {
		node := r.linstor.node(replica.Node)
		return node != nil && node.Hung
	})
}

func (k *kubeState) hasPod(v volume) bool {
	return slices.ContainsFunc(k.pvsOf(v.Name), func(pv *corev1.PersistentVolume) bool {
		return slices.ContainsFunc(sortedValues(k.pods), func(pod *corev1.Pod) bool { return slices.Contains(claimsOf(pod), claimOf(pv)) })
	})
}
