package evacuation

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/nodes"
)

const (
	// The affinity controller obeys any one PV annotation that starts with overrideDomain.
	overrideDomain = "override.piraeus.io"
	overridePrefix = overrideDomain + "/decant-"

	skipAffinityAnnotation = "piraeus.io/skip-affinity-controller"
	skipAffinityProp       = "Aux/affinity-updater-skip"

	// affinityPatience covers the affinity controller's period, its cache, and the minute for which it leaves a new PV alone.
	affinityPatience = 3 * time.Minute
)

func overrideKey(node string) string {
	if key := overridePrefix + node; len(validation.IsQualifiedName(key)) == 0 {
		return key
	}
	sum := sha256.Sum256([]byte(node))
	return fmt.Sprintf("%s%x", overridePrefix, sum[:8])
}

func overridden(r *removal, pv *corev1.PersistentVolume) bool {
	_, ok := pv.Annotations[overrideKey(r.nodeName())]
	return ok
}

// leavesNowhereElse reports whether a PV's affinity, with those of its pod's other PVs, rules out every node that stays.
func (p *Plan) leavesNowhereElse(r *removal, v *volume, pv *corev1.PersistentVolume) bool {
	if !binds(pv) {
		return false
	}
	if len(v.pods) == 0 {
		return !slices.ContainsFunc(p.staying, func(node *corev1.Node) bool {
			return node.Name != r.nodeName() && nodes.Schedulable(node) && admits(pv, node)
		})
	}
	return slices.ContainsFunc(v.movablePods(), func(pod *corev1.Pod) bool {
		return (pod.Spec.NodeName == r.nodeName() || unscheduled(pod)) && !p.hasSomewhereToGo(pod)
	})
}

func (p *Plan) hasSomewhereToGo(pod *corev1.Pod) bool {
	return slices.ContainsFunc(p.staying, func(node *corev1.Node) bool {
		return canRun(pod, node) && !slices.ContainsFunc(p.pvsOf(pod), func(pv *corev1.PersistentVolume) bool { return !admits(pv, node) })
	})
}

func (p *Plan) pvsOf(pod *corev1.Pod) []*corev1.PersistentVolume {
	var pvs []*corev1.PersistentVolume
	for _, claim := range claimsOf(pod) {
		if pv := p.pvByClaim[claim]; pv != nil {
			pvs = append(pvs, pv)
		}
	}
	return pvs
}

// overridesDue returns the PVs whose affinity has to be lifted before the drain, and has not been yet.
func (p *Plan) overridesDue(r *removal, t *task) []*corev1.PersistentVolume {
	if t.action != PVEvacuationActionAffinityOverride || t.stays || t.waived || r.liveOf(t.volume) == nil {
		return nil
	}
	// A volume whose loss is accepted goes on without the affinity controller, once that has had its time.
	if departure, noted := t.record.Departure(r.uid()); noted && r.givesUp(t.volume) && p.now.Sub(departure.Since) >= affinityPatience {
		return nil
	}
	return filter(t.pvs, func(pv *corev1.PersistentVolume) bool {
		chosen, _ := chosenAction(t.volume, pv) // an invalid one has left the action at None
		return binds(pv) && chosen != PVEvacuationActionNone
	})
}

// stranded returns the PVs that no pod could use once the node is gone.
func (p *Plan) stranded(r *removal, v *volume) []*corev1.PersistentVolume {
	return filter(v.pvs, func(pv *corev1.PersistentVolume) bool {
		for _, node := range p.nodes {
			if (node.Name != r.nodeName() || r.successor != nil) && admits(pv, node) {
				return false
			}
		}
		return binds(pv)
	})
}

// binds reports whether a PV ties a pod to some nodes. No pod can use a released one, and the affinity controller leaves it as it is.
func binds(pv *corev1.PersistentVolume) bool {
	return hasAffinity(pv) && pv.Status.Phase != corev1.VolumeReleased
}

// frozenAffinity finds what is certain to keep the affinity controller from changing a PV that has to change.
func (p *Plan) frozenAffinity(r *removal, t *task) *finding {
	for _, pv := range slices.Concat(p.overridesDue(r, t), p.stranded(r, t.volume)) {
		var remedy string
		if pv.Annotations[skipAffinityAnnotation] != "" {
			remedy = "remove its annotation " + skipAffinityAnnotation
		}
		if _, skipped := t.Props[skipAffinityProp]; skipped {
			remedy = fmt.Sprintf("remove the property %s from %s", skipAffinityProp, t.Name)
		}
		for _, key := range slices.Sorted(maps.Keys(pv.Annotations)) {
			anywhere, _ := parseAccessPolicy(pv.Annotations[key])
			if strings.HasPrefix(key, overrideDomain) && !anywhere && t.action == PVEvacuationActionAffinityOverride {
				remedy = "remove its competing annotation " + key
			}
		}
		if remedy != "" {
			return blockedBy(v1alpha1.BlockerAffinityNotUpdated, t.label(),
				"%s: the affinity of PV %s matches no remaining node, and will not be updated; %s", t.label(), pv.Name, remedy)
		}
	}
	return nil
}

// awaitAffinity waits for the affinity controller, and takes its silence for its absence in the end.
func (p *Plan) awaitAffinity(r *removal, t *task, pv *corev1.PersistentVolume) outcome {
	departure, _ := t.record.Departure(r.uid())
	since := slices.MaxFunc([]time.Time{departure.Since, departure.Retired, t.record.Move.Since}, time.Time.Compare)
	if p.now.Sub(since) < affinityPatience {
		return awaitingAffinityOf(pv)
	}
	return blockedBy(v1alpha1.BlockerAffinityNotUpdated, t.label(),
		"%s: the affinity of PV %s matches no remaining node, and nothing is updating it; "+
			"install linstor-affinity-controller 1.3 or later, or read its log", t.label(), pv.Name).outcome()
}

func awaitingAffinityOf(pv *corev1.PersistentVolume) outcome {
	return waiting(recheckSoon, "waiting for the affinity controller to update PV %s", pv.Name)
}

// restoreAffinity takes the overrides off a volume that has moved, and sees that its PVs can still be used.
func (p *Plan) restoreAffinity(r *removal, t *task) outcome {
	var calls []call
	for _, pv := range t.pvs {
		if overridden(r, pv) {
			calls = append(calls, setOverride{pv: pv, key: overrideKey(r.nodeName()), on: false})
		}
	}
	if len(calls) > 0 {
		return t.step(calls...).removing("restoring its affinity")
	}
	departure, moved := t.record.Departure(r.uid())
	if stranded := p.stranded(r, t.volume); moved && len(stranded) > 0 && !t.doomed() && !t.waived {
		return p.awaitAffinity(r, t, stranded[0])
	}
	// A stopped VM starts when the node is let go, and would land anywhere while the affinity is still lifted.
	lifted := slices.IndexFunc(t.pvs, func(pv *corev1.PersistentVolume) bool { return !hasAffinity(pv) })
	stopped := slices.ContainsFunc(t.pods, p.dormant)
	if lifted >= 0 && stopped && t.localOnly() && p.now.Sub(departure.Retired) < affinityPatience {
		return awaitingAffinityOf(t.pvs[lifted])
	}
	return finishedOutcome()
}

func hasOverride(pv *corev1.PersistentVolume) bool {
	for key := range pv.Annotations {
		if strings.HasPrefix(key, overridePrefix) {
			return true
		}
	}
	return false
}

// mayBeOverridden reports whether a volume's PV has an override, or is being replaced and can come back with one.
// Its record stays until then, since nothing else may bring a pass to that PV.
func (v *volume) mayBeOverridden() bool {
	return v.ReplacingPV || slices.ContainsFunc(v.pvs, hasOverride)
}

// staleOverrides finds decant's overrides for nodes that no longer leave. The affinity controller can bring
// one back when it replaces a PV.
func (p *Plan) staleOverrides() []setOverride {
	var stale []setOverride
	for _, resource := range slices.Sorted(maps.Keys(p.pvs)) {
		for _, pv := range p.pvs[resource] {
			for key := range pv.Annotations {
				current := func(r *removal) bool { return key == overrideKey(r.nodeName()) }
				if strings.HasPrefix(key, overridePrefix) && !slices.ContainsFunc(p.removals, current) {
					stale = append(stale, setOverride{pv: pv, key: key, on: false})
					break // a second patch would conflict with the first
				}
			}
		}
	}
	return stale
}
