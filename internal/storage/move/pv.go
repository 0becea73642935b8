package move

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/plan"
	"github.com/decant-project/decant/internal/text"
)

// deletionTimeout outlasts a pod's usual grace period and the CSI provisioner's longest backoff.
const deletionTimeout = 10 * time.Minute

// awaitAffinity waits for the affinity controller, and in the end reports it as missing.
func (m *Mover) awaitAffinity(o *plan.Preflight, v *state.Volume, pv *corev1.PersistentVolume) Next {
	if departure := o.Departure(v); m.Now.Sub(seq.Latest(departure.Since, departure.Retired, v.Record.Move.Since)) < plan.AffinityTimeout {
		return awaitingAffinityOf(pv)
	}
	return blocked(v, v1alpha1.BlockerAffinityNotUpdated, "%s: the affinity of PV %s matches no remaining node, and nothing is updating it; "+
		"install linstor-affinity-controller 1.3 or later, or read its log", pv.Name)
}

func awaitingAffinityOf(pv *corev1.PersistentVolume) Next {
	return waiting(recheck.Soon, "waiting for the affinity controller to update PV %s", pv.Name)
}

// restoreAffinity takes the overrides off a volume that has moved, and sees that its PVs can still be used.
func (m *Mover) restoreAffinity(o *plan.Preflight, v *state.Volume, waived bool) Next {
	if overridden := seq.Filter(v.PVs, o.Overrides); len(overridden) > 0 {
		drop := func(pv *corev1.PersistentVolume) Call { return Call{Op: DropOverride, PV: pv, Key: o.OverrideKey()} }
		return do(v, seq.Map(overridden, drop)...).removing("restoring its affinity")
	}
	if stranded := m.Stranded(o, v); o.Began(v) && len(stranded) > 0 && !v.Doomed() && !waived {
		return m.awaitAffinity(o, v, stranded[0])
	}
	// A stopped VM, or a pod whose kubelet is lost, starts when the node is released. It would land anywhere while the affinity is lifted.
	lifted := seq.Find(v.PVs, func(pv *corev1.PersistentVolume) bool { return !state.HasAffinity(pv) })
	stopped := slices.ContainsFunc(v.Pods, m.dormant) || slices.ContainsFunc(o.PodsOf(v), state.Terminating)
	if lifted != nil && stopped && v.LocalOnly() && m.Now.Sub(o.Departure(v).Retired) < plan.AffinityTimeout {
		return awaitingAffinityOf(lifted)
	}
	return finished()
}

// discard deletes the claim and the PV of a volume with the action Delete, and waits for a deleted volume to go.
func (m *Mover) discard(o *plan.Preflight, t *plan.Task) Next {
	v, here := t.Volume, o.DiskOf(t.Volume)
	if here == nil {
		return finished()
	}
	if t.Action == plan.ActionDelete {
		switch running, claim := seq.Find(o.PodsOf(v), state.Running), v.ClaimOf(v.PVs[0]); {
		case running != nil:
			return m.awaitEviction(o, running)
		case claim != nil && !state.Terminating(claim):
			step := do(v, Call{Op: DeleteClaim, Claim: claim})
			step.CallEvents = event(corev1.EventTypeNormal, DeletedReason, "Deleted so that it is made afresh, as node %s is leaving", o.NodeName)
			return step.removing("deleting its claim")
		case claim == nil && !state.Terminating(v.PVs[0]):
			return do(v, Call{Op: DeletePV, PV: v.PVs[0]}).removing("deleting its PV")
		}
	}
	// Here the deletion cannot end before the node has gone.
	if pool := o.Host.Pool(here.Pool); o.Dead || here.Deleting() && pool != nil && pool.Problem != "" || o.DrainOver() && len(o.PodsOf(v)) > 0 {
		return finished()
	}
	return m.awaitDeletion(o, v)
}

// awaitDeletion blocks if a deleted volume is still there long after its node was free to be drained.
func (m *Mover) awaitDeletion(o *plan.Preflight, v *state.Volume) Next {
	since := cmp.Or(o.Progress.DrainReleased, o.Progress.Admitted, m.Now)
	cause := "LINSTOR has not removed it; look at the events of its PV, and at LINSTOR's error reports"
	for _, pv := range v.PVs {
		since = seq.Latest(since, ptr.Deref(pv.Status.LastPhaseTransitionTime, metav1.Time{}).Time)
	}
	for _, claim := range seq.Filter(v.Claims, state.Terminating) {
		since = seq.Latest(since, claim.DeletionTimestamp.Time)
		cause = fmt.Sprintf("its claim has the finalizers %s; delete the pods that name it, finished ones too, or ask the finalizer's owner",
			text.List(claim.Finalizers))
	}
	if m.Now.Sub(since) < deletionTimeout {
		return Next{State: v1alpha1.VolumeRemoving, Recheck: recheck.Soon, Message: "deleted; waiting for the CSI driver to remove it"}
	}
	return blocked(v, v1alpha1.BlockerDeletionStuck, "%s has been deleted, but %s, %s", cause, state.OrAccept(v.Label()))
}
