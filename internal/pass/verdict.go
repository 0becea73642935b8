package pass

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/text"
)

const maxMessageLen = 1500

// verdict is the state of a removal or a maintenance in one reason and one sentence.
type verdict struct {
	reason   string
	message  string
	blockers []v1alpha1.Blocker
	// planned says that the report is filled in.
	planned bool
	release bool
}

func failed(err error) *verdict {
	return &verdict{reason: v1alpha1.ErrorReason, message: fmt.Sprintf(
		"%s; the Machine stays held and decant tries again (the annotation %s lets it go without proof)", causeOf(err), v1alpha1.SkipAnnotation)}
}

func failedMaintenance(err error) *verdict {
	return &verdict{reason: v1alpha1.ErrorReason, message: causeOf(err) + "; decant tries again"}
}

func causeOf(err error) string {
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return text.Line(cause, maxMessageLen/2)
}

// judge sums up a removal that was planned.
func (r *removal) judge(err error) *verdict {
	report, blockers := &r.report, r.blockers()
	v := &verdict{reason: v1alpha1.WaitingReason}
	switch standstill := r.standstill(); {
	case r.done:
		v = &verdict{reason: v1alpha1.CompletedReason, message: completion(report), release: true}
	case err != nil && r.grant.Admitted:
		v = failed(err)
	case len(blockers) > 0:
		v = blocked(blockers)
	case standstill != "":
		v.message = standstill + ", so nothing is done"
	case r.grant.Position > 0:
		v.message = queued(r.grant)
	case !r.grant.Admitted && len(report.Waits) > 0:
		v.message = first(report.Waits[0], len(report.Waits), "volume")
	case r.vms != nil && (r.vms.Pending || r.vms.Lingering) && report.Drainable:
		v = &verdict{reason: v1alpha1.InProgressReason, message: r.vms.Activity()}
	default:
		v = &verdict{reason: v1alpha1.InProgressReason, message: activity(report)}
	}
	v.planned, v.blockers = true, blockers
	return v
}

// judgeMaintenances sums each up. err concerns them all.
func (p *pass) judgeMaintenances(err error) {
	for _, v := range p.visits {
		var doing string
		v.phase, doing = v.Phase()
		v.report, v.vms, v.grant.Admitted = v.Storage, v.VMs, v.Slot != nil
		if v.verdict = v.judge(errors.Join(v.err, err), doing, p.standstillOf(v)); p.failure == nil || !v.Planned() {
			v.verdict.planned, v.verdict.blockers = true, v.Blockers()
			if p.governing == nil && v.Slot == nil && !v.Withdrawn() {
				v.verdict = p.ungoverned()
			}
		} else if v.Underway() {
			v.phase = v.lastPhase()
		}
	}
}

func (v *visit) judge(err error, doing, standstill string) *verdict {
	waiting := func(message string) *verdict { return &verdict{reason: v1alpha1.WaitingReason, message: message} }
	switch blockers, waits := v.Blockers(), v.report.Waits; {
	case v.HandedOver() && len(blockers) == 0:
		return &verdict{reason: v1alpha1.CompletedReason, message: withWarning(doing, &v.report)}
	case v.Over():
		return &verdict{reason: v1alpha1.EndedReason, message: "withdrawn"}
	case err != nil && v.Planned():
		return failedMaintenance(err)
	case len(blockers) > 0:
		return blocked(blockers)
	case v.Slot == nil && doing != "":
		return waiting(doing)
	case standstill != "":
		return waiting(standstill + ", so nothing is done")
	case v.grant.Position > 0:
		return waiting(queued(v.grant))
	case v.Slot == nil && len(waits) > 0:
		return waiting(first(waits[0], len(waits), "volume"))
	case v.Slot == nil:
		return waiting("about to be admitted")
	case v.Underway() && v.grant.Wait != "" && (doing == "" || v.DrainDue() && len(v.Awaited()) == 0):
		doing = v.grant.Wait
	case !v.Out() && doing != "":
	case !v.Out() && len(waits) > 0:
		doing = "the node is back in service, and keeps its slot: " + first(waits[0], len(waits), "volume")
	case !v.Out():
		doing = "the node is back in service"
	}
	return &verdict{reason: v1alpha1.InProgressReason, message: cmp.Or(doing, activity(&v.report))}
}

func (p *pass) ungoverned() *verdict {
	message := fmt.Sprintf("no EvacuationPolicy governs a cluster named %s in this namespace; create one, or check spec.clusterName", p.key.Name)
	return &verdict{
		reason: v1alpha1.BlockedReason, message: message, planned: true,
		blockers: []v1alpha1.Blocker{{Reason: v1alpha1.BlockerPolicyMissing, Message: message}},
	}
}

// lastPhase is for a pass that could not tell.
func (v *visit) lastPhase() string {
	if ready := meta.FindStatusCondition(v.Request.Status.Conditions, v1alpha1.ReadyCondition); ready != nil && ready.Status != metav1.ConditionTrue {
		return ready.Reason
	}
	return v1alpha1.ScheduledPhase
}

func blocked(blockers []v1alpha1.Blocker) *verdict {
	return &verdict{reason: v1alpha1.BlockedReason, message: first(blockers[0].Message, len(blockers), "blocker")}
}

func queued(grant budget.Grant) string {
	if strings.HasPrefix(grant.Wait, "behind ") {
		return fmt.Sprintf("number %d in the queue, %s", grant.Position, grant.Wait)
	}
	return fmt.Sprintf("number %d in the queue: %s", grant.Position, grant.Wait)
}

func completion(report *evacuation.Report) string {
	message := "nothing depends on the node's disks"
	if len(report.AcceptedLosses) > 0 {
		message += ", apart from the accepted loss of " + text.List(report.AcceptedLosses)
	}
	return withWarning(message, report)
}

func withWarning(message string, report *evacuation.Report) string {
	if len(report.Warnings) > 0 {
		message += "; " + first(report.Warnings[0], len(report.Warnings), "warning")
	}
	return message
}

func activity(report *evacuation.Report) string {
	if len(report.Volumes) == 0 {
		return "checking that nothing is left"
	}
	volume := report.Volumes[0]
	name := volume.Resource
	if len(volume.Claims) == 1 {
		name = volume.Claims[0]
	}
	return first(name+": "+volume.Message, len(report.Volumes), "volume")
}

// first gives one of several sentences, and counts the others.
func first(sentence string, of int, noun string) string {
	if of > 1 {
		sentence += fmt.Sprintf(" (and %s)", text.Count(of-1, "more "+noun))
	}
	return text.Line(sentence, maxMessageLen)
}
