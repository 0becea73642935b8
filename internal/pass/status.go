package pass

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/text"
)

// maxListed keeps a record small, whatever the node holds.
const maxListed = 50

// statusOf brings a status up to date. The same state gives the same bytes, so that a wait causes no writes.
// policy is the one to keep for it; empty leaves that as it is.
func statusOf(r *turn, policy string, previous *v1alpha1.NodeEvacuationStatus, now metav1.Time) v1alpha1.NodeEvacuationStatus {
	status := *previous.DeepCopy()
	v := r.verdict
	setCondition(&status.Conditions, evacuatedCondition(v, now))
	status.Blockers = withSince(v.blockers, previous.Blockers, now)
	if v.reason == v1alpha1.ErrorReason && !v.planned {
		status.Blockers = previous.Blockers // nothing was seen, so nothing is known to have cleared
	}

	admitted := metav1.Condition{Type: v1alpha1.AdmittedCondition, Status: metav1.ConditionFalse, Reason: v.reason, Message: v.message, LastTransitionTime: now}
	if r.grant.Admitted || !v.planned && meta.IsStatusConditionTrue(previous.Conditions, v1alpha1.AdmittedCondition) {
		admitted.Status, admitted.Reason, admitted.Message = metav1.ConditionTrue, v1alpha1.AdmittedReason, ""
	}
	setCondition(&status.Conditions, admitted)

	status.Policy = cmp.Or(policy, status.Policy)
	if v.planned {
		addReport(&status, r)
	}
	switch {
	case !v.release:
		status.FinishedAt = nil
	case status.FinishedAt == nil:
		status.FinishedAt = &now
	}
	if v.reason == v1alpha1.SkippedReason {
		status.Policy, status.QueuePosition = "", 0
	}
	return status
}

func addReport(status *v1alpha1.NodeEvacuationStatus, r *turn) {
	report := &r.report
	status.QueuePosition = int32(r.grant.Position) //nolint:gosec // a count of Machines
	status.Volumes, status.VirtualMachines = capped(report.Volumes), r.vmStatuses()
	status.Warnings = capped(report.Warnings)

	total, bytes := int32(report.VolumesTotal), report.BytesTotal //nolint:gosec // a count of volumes
	// A volume that is deleted leaves no trace to count.
	if r.grant.Admitted && total < status.VolumesTotal {
		total, bytes = status.VolumesTotal, max(bytes, status.BytesTotal)
	}
	status.VolumesTotal, status.VolumesDone = total, total-int32(report.VolumesLeft) //nolint:gosec // a count of volumes
	status.BytesTotal, status.BytesDone = bytes, bytes-report.BytesLeft
	status.Progress = fmt.Sprintf("%d/%d", status.VolumesDone, status.VolumesTotal)
}

func (t *turn) vmStatuses() []v1alpha1.VirtualMachineStatus {
	if t.vms == nil {
		return nil
	}
	return capped(t.vms.Statuses)
}

func evacuatedCondition(v *verdict, now metav1.Time) metav1.Condition {
	condition := metav1.Condition{
		Type: v1alpha1.SatelliteEvacuatedCondition, Status: metav1.ConditionFalse,
		Reason: v.reason, Message: v.message, LastTransitionTime: now,
	}
	if v.reason == v1alpha1.CompletedReason {
		condition.Status = metav1.ConditionTrue
	}
	return condition
}

// setCondition lets the transition time follow the reason, so that it says since when a wait has lasted.
func setCondition(conditions *[]metav1.Condition, condition metav1.Condition) {
	present := meta.FindStatusCondition(*conditions, condition.Type)
	if present == nil {
		*conditions = append(*conditions, condition)
		return
	}
	if present.Reason == condition.Reason {
		condition.LastTransitionTime = present.LastTransitionTime
	}
	*present = condition
}

func withSince(blockers, previous []v1alpha1.Blocker, now metav1.Time) []v1alpha1.Blocker {
	blockers = slices.Clone(capped(blockers))
	for i := range blockers {
		blockers[i].Since, blockers[i].Message = now, text.Line(blockers[i].Message, maxMessageLen)
		for _, old := range previous {
			if old.Reason == blockers[i].Reason && old.Subject == blockers[i].Subject {
				blockers[i].Since = old.Since
			}
		}
	}
	return blockers
}

func capped[T any](items []T) []T { return items[:min(len(items), maxListed)] }
