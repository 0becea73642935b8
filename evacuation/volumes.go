package evacuation

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/move"
	"github.com/decant-project/decant/internal/storage/plan"
)

// PVEvacuationAction says how a volume is made ready for the drain. It is read from the PV annotation
// linstor.csi.linbit.com/evacuation-action, else from that Aux property of the resource definition, else of its group.
type PVEvacuationAction = plan.Action

const (
	// PVEvacuationActionNone moves the volume and leaves its PV alone.
	PVEvacuationActionNone = plan.ActionNone
	// PVEvacuationActionAffinityOverride lifts the PV's node affinity until the volume has moved.
	// It is the default where that affinity leaves the pod nowhere else to run.
	PVEvacuationActionAffinityOverride = plan.ActionAffinityOverride
	// PVEvacuationActionDelete copies nothing: claim and volume are deleted, to be made afresh.
	PVEvacuationActionDelete = plan.ActionDelete
)

// Reasons of the events on a claim, or on its PV if it has none.
const (
	VolumeEvacuatingReason                   = move.EvacuatingReason
	VolumeTemporarilyMadeReschedulableReason = move.ReschedulableReason
	VolumeDeletedForEvacuationReason         = move.DeletedReason
	VolumeAttachedForEvacuationReason        = move.AttachedReason
	VolumeNotAttachedForEvacuationReason     = move.NotAttachedReason
	VolumeRemoteUntilRestartReason           = move.RemoteUntilRestartReason
	VolumeRecordDamagedReason                = move.RecordDamagedReason
)

// PVsByLinstorResource groups LINSTOR's PVs by their resource, in lower case. The PVs of a consistency group share one.
func PVsByLinstorResource(pvs []corev1.PersistentVolume) map[string][]*corev1.PersistentVolume {
	byResource := map[string][]*corev1.PersistentVolume{}
	for i := range pvs {
		if resource, isLinstors := state.ResourceOf(&pvs[i]); isLinstors {
			byResource[resource] = append(byResource[resource], &pvs[i])
		}
	}
	return byResource
}

// AttachmentsByPV groups VolumeAttachments by the name of their PV.
func AttachmentsByPV(attachments []storagev1.VolumeAttachment) map[string][]*storagev1.VolumeAttachment {
	byPV := map[string][]*storagev1.VolumeAttachment{}
	for i := range attachments {
		if pv := attachments[i].Spec.Source.PersistentVolumeName; pv != nil {
			byPV[*pv] = append(byPV[*pv], &attachments[i])
		}
	}
	return byPV
}
