// Package clusterapi holds and releases Cluster API Machines with decant's deletion hooks.
// It changes no annotation and no condition but decant's own.
package clusterapi

import (
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/text"
)

// deleteForMoveAnnotation is on an object that clusterctl move is about to delete from the source cluster.
const deleteForMoveAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"

// Machine is a Cluster API Machine as decant sees it.
type Machine struct {
	*clusterv1.Machine
}

// NodeName returns the name of the Machine's Node; empty if it has had none.
func (m Machine) NodeName() string { return m.Status.NodeRef.Name }

// Deleting reports whether the Machine has been deleted.
func (m Machine) Deleting() bool { return !m.DeletionTimestamp.IsZero() }

// Paused reports whether the Machine itself must be left alone. Its Cluster can be paused as well.
func (m Machine) Paused() bool {
	return m.has(clusterv1.PausedAnnotation) || m.has(deleteForMoveAnnotation)
}

// Skipped reports whether a person has asked for the hooks to stay off.
func (m Machine) Skipped() bool { return text.True(m.Annotations[v1alpha1.SkipAnnotation]) }

// Ungoverned reports whether the manager has marked the Machine as one that no policy protects.
func (m Machine) Ungoverned() bool { return m.has(ledger.UngovernedAnnotation) }

// Unprotected reports whether the Machine's Node could go without decant's consent, which nobody has given yet.
func (m Machine) Unprotected() bool {
	letGo := m.Deleting() && (m.Skipped() || meta.FindStatusCondition(m.Status.Conditions, v1alpha1.SatelliteEvacuatedCondition) != nil)
	return m.NodeName() != "" && (m.Skipped() || !m.HoldsTermination()) && !letGo
}

// HoldsDrain reports whether decant's pre-drain hook is on the Machine.
func (m Machine) HoldsDrain() bool { return m.has(v1alpha1.PreDrainHookAnnotation) }

// HoldsTermination reports whether decant's pre-terminate hook is on the Machine.
func (m Machine) HoldsTermination() bool { return m.has(v1alpha1.PreTerminateHookAnnotation) }

// Held reports whether either hook is on the Machine.
func (m Machine) Held() bool { return m.HoldsDrain() || m.HoldsTermination() }

// Leaving reports whether the Machine has been deleted, and decant holds it.
func (m Machine) Leaving() bool { return m.Deleting() && m.Held() && !m.Skipped() }

// DrainOver reports whether Cluster API will evict no more pods. The drain may have been skipped or have timed out,
// and this can be true while the pre-drain hook is still on.
func (m Machine) DrainOver() bool {
	deleting := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineDeletingCondition)
	return deleting != nil && deleting.Reason == clusterv1.MachineDeletingWaitingForPreTerminateHookReason
}

// Updating reports whether Cluster API is updating the Machine in place, for which it waits for no hook.
func (m Machine) Updating() bool {
	return !m.Deleting() && (m.has(clusterv1.UpdateInProgressAnnotation) || meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineUpdatingCondition))
}

// Outgoing reports whether a rollout or a scale-down is going to delete the Machine.
func (m Machine) Outgoing() bool {
	return m.Marked() || meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineUpToDateCondition)
}

// Marked reports whether a person, an autoscaler or a health check has singled the Machine out for deletion.
func (m Machine) Marked() bool {
	return m.has(clusterv1.DeleteMachineAnnotation) || m.has(clusterv1.RemediateMachineAnnotation) ||
		meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
}

func (m Machine) has(annotation string) bool {
	_, ok := m.Annotations[annotation]
	return ok
}
