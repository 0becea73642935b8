package evacuation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/text"
)

// PVEvacuationAction says how a volume is made ready for the drain. It is read from the PV annotation
// linstor.csi.linbit.com/evacuation-action, else from that Aux property of the resource definition, else of its group.
type PVEvacuationAction string

const (
	// PVEvacuationActionNone moves the volume and leaves its PV alone.
	PVEvacuationActionNone PVEvacuationAction = "None"
	// PVEvacuationActionAffinityOverride lifts the PV's node affinity until the volume has moved.
	// It is the default where that affinity leaves the pod nowhere else to run.
	PVEvacuationActionAffinityOverride PVEvacuationAction = "AffinityOverride"
	// PVEvacuationActionDelete copies nothing: claim and volume are deleted, to be made afresh.
	PVEvacuationActionDelete PVEvacuationAction = "Delete"
)

const (
	actionAnnotation = csiDriver + "/evacuation-action"
	actionProp       = "Aux/" + actionAnnotation

	// deletionPatience outlasts a pod's usual grace period and the CSI provisioner's longest backoff.
	deletionPatience = 10 * time.Minute
)

func parseAction(value string) (PVEvacuationAction, bool) {
	for _, action := range []PVEvacuationAction{PVEvacuationActionNone, PVEvacuationActionAffinityOverride, PVEvacuationActionDelete} {
		if strings.EqualFold(strings.TrimSpace(value), string(action)) {
			return action, true
		}
	}
	return "", false
}

// chosenAction returns the action that a person has set for a PV; empty if nobody has.
func chosenAction(v *volume, pv *corev1.PersistentVolume) (PVEvacuationAction, *finding) {
	for _, source := range []struct {
		values     map[string]string
		key, where string
	}{
		{pv.Annotations, actionAnnotation, "PV " + pv.Name},
		{v.Props, actionProp, "resource definition " + v.Name},
		{v.group.Props, actionProp, "resource group " + v.group.Name},
	} {
		value, set := source.values[source.key]
		if !set {
			continue
		}
		if action, ok := parseAction(value); ok {
			return action, nil
		}
		return "", blockedBy(v1alpha1.BlockerInvalidAction, v.label(),
			"%s has the unknown action %q; set %s on %s to None, AffinityOverride or Delete",
			v.label(), text.Line(value, 40), source.key, source.where)
	}
	return "", nil
}

// actionFor settles the action of a volume that has a replica on a leaving node.
func (p *Plan) actionFor(r *removal, v *volume) (PVEvacuationAction, *finding) {
	action := PVEvacuationActionNone
	for _, pv := range v.pvs {
		chosen, invalid := chosenAction(v, pv)
		switch {
		case invalid != nil:
			return PVEvacuationActionNone, invalid
		case chosen == PVEvacuationActionDelete && mayDelete(r, v):
			return PVEvacuationActionDelete, nil
		case chosen == PVEvacuationActionNone:
		case chosen == PVEvacuationActionAffinityOverride, overridden(r, pv), p.leavesNowhereElse(r, v, pv):
			action = PVEvacuationActionAffinityOverride
		}
	}
	return action, nil
}

// mayDelete reports whether deleting a volume takes nothing with it that its owner did not mean to give up.
func mayDelete(r *removal, v *volume) bool {
	staysInUse := slices.ContainsFunc(v.pods, func(pod *corev1.Pod) bool {
		if pod.Spec.NodeName == r.nodeName() {
			return !terminating(pod) && (survivesDrain(pod) || r.subject.DrainOver())
		}
		return pod.Spec.NodeName != ""
	})
	shipsSnapshots := r.settings.Snapshots == v1alpha1.SnapshotsMove && len(v.snapshots) > 0
	return r.maintenance == nil && len(v.pvs) == 1 && reclaimedByDeletion(v.pvs[0]) && !staysInUse && !shipsSnapshots && !v.record.Move.Open()
}

// discard deletes the claim and the PV of a volume with the action Delete, and waits for a doomed volume to go.
func (p *Plan) discard(r *removal, t *task) outcome {
	here := r.diskOf(t.volume)
	if here == nil {
		return finishedOutcome()
	}
	if t.action == PVEvacuationActionDelete {
		running := slices.ContainsFunc(r.podsOf(t.volume), func(pod *corev1.Pod) bool { return !terminating(pod) })
		pv := t.pvs[0]
		switch claim := t.claimOf(pv); {
		case running:
			return waiting(recheckSoon, "waiting for the drain, before it is deleted")
		case claim != nil && !terminating(claim):
			return t.step(deleteObject{claim}).thenEvent(normalEvent(VolumeDeletedForEvacuationReason,
				"Deleted so that it is made afresh, as node %s is leaving", r.nodeName())).removing("deleting its claim")
		case claim == nil && !terminating(pv):
			return t.step(deleteObject{pv}).removing("deleting its PV")
		}
	}
	// Here the deletion cannot end before the node has gone.
	pool := r.host.Pool(here.Pool)
	if r.dead || here.Deleting() && pool != nil && pool.Problem != "" || r.subject.DrainOver() && len(r.podsOf(t.volume)) > 0 {
		return finishedOutcome()
	}
	if stuck := p.stuckDeletion(r, t.volume); stuck != nil {
		return stuck.outcome()
	}
	return outcome{state: v1alpha1.VolumeRemoving, recheck: recheckSoon, message: "deleted; waiting for the CSI driver to remove it"}
}

// stuckDeletion finds out why a deleted volume is still there long after its node was free to be drained.
func (p *Plan) stuckDeletion(r *removal, v *volume) *finding {
	times := []time.Time{cmp.Or(r.progress.DrainReleased, r.progress.Admitted, p.now)}
	cause := "LINSTOR has not removed it; look at the events of its PV, and at LINSTOR's error reports"
	for _, pv := range v.pvs {
		if pv.Status.LastPhaseTransitionTime != nil {
			times = append(times, pv.Status.LastPhaseTransitionTime.Time)
		}
	}
	for _, claim := range filter(v.claims, func(claim *corev1.PersistentVolumeClaim) bool { return terminating(claim) }) {
		times = append(times, claim.DeletionTimestamp.Time)
		cause = fmt.Sprintf("its claim has the finalizers %s; delete the pods that name it, finished ones too, or ask the finalizer's owner",
			text.List(claim.Finalizers))
	}
	if p.now.Sub(slices.MaxFunc(times, time.Time.Compare)) < deletionPatience {
		return nil
	}
	return blockedBy(v1alpha1.BlockerDeletionStuck, v.label(), "%s has been deleted, but %s, %s", v.label(), cause, orAccept(v.label()))
}
