package pass

import (
	"fmt"
	"strings"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/text"
)

const maxMessageLen = 1500

// verdict is the state of a removal in one reason and one sentence.
type verdict struct {
	reason   string
	message  string
	blockers []v1alpha1.Blocker
	// planned says that the removal's report is filled in.
	planned bool
	release bool
}

func failed(err error) *verdict {
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return &verdict{reason: v1alpha1.ErrorReason, message: fmt.Sprintf(
		"%s; the Machine stays held and decant tries again (the annotation %s lets it go without proof)",
		text.Line(cause, maxMessageLen/2), v1alpha1.SkipAnnotation)}
}

// judge sums up a removal that was planned. holders are the nodes that have the slots.
func (r *removal) judge(err error, holders []string) *verdict {
	report := &r.report
	v := &verdict{reason: v1alpha1.WaitingReason}
	switch standstill := r.standstill(); {
	case r.done:
		v = &verdict{reason: v1alpha1.CompletedReason, message: completion(report), release: true}
	case err != nil && r.grant.Admitted:
		v = failed(err)
	case len(report.Blockers) > 0:
		v = &verdict{reason: v1alpha1.BlockedReason, message: first(report.Blockers[0].Message, len(report.Blockers), "blocker")}
	case standstill != "":
		v.message = standstill + ", so nothing is done"
	case r.grant.Position > 0:
		v.message = fmt.Sprintf("number %d in the queue, behind %s (maxConcurrentEvacuations)", r.grant.Position, text.List(holders))
	case !r.grant.Admitted && len(report.Waits) > 0:
		v.message = first(report.Waits[0], len(report.Waits), "volume")
	default:
		v = &verdict{reason: v1alpha1.InProgressReason, message: activity(report)}
	}
	v.planned, v.blockers = true, report.Blockers
	return v
}

func completion(report *evacuation.Report) string {
	message := "nothing depends on the node's disks"
	if len(report.AcceptedLosses) > 0 {
		message += ", apart from the accepted loss of " + text.List(report.AcceptedLosses)
	}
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
