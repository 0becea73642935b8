package evacuation

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
)

// Reasons of the events on a claim, or on its PV if it has none.
const (
	VolumeEvacuatingReason                   = "VolumeEvacuating"
	VolumeTemporarilyMadeReschedulableReason = "VolumeTemporarilyMadeReschedulable"
	VolumeDeletedForEvacuationReason         = "VolumeDeletedForEvacuation"
	VolumeAttachedForEvacuationReason        = "VolumeAttachedForEvacuation"
	VolumeNotAttachedForEvacuationReason     = "VolumeNotAttachedForEvacuation"
	VolumeRemoteUntilRestartReason           = "VolumeRemoteUntilRestart"
	VolumeRecordDamagedReason                = "VolumeRecordDamaged"
)

// LINSTOR and the workload cluster are polled, at a pace that suits what is awaited.
const (
	recheckAtOnce    = 100 * time.Millisecond
	recheckSoon      = 2 * time.Second
	recheckReturning = 5 * time.Second
	recheckLater     = 10 * time.Second
	recheckBlocked   = 30 * time.Second
	recheckCopying   = time.Minute
)

// finding is something in the way. With a reason it is a blocker, which a person must resolve; without, it passes by itself.
type finding struct {
	reason  v1alpha1.BlockerReason
	subject string
	message string
}

func blockedBy(reason v1alpha1.BlockerReason, subject, format string, args ...any) *finding {
	return &finding{reason: reason, subject: subject, message: fmt.Sprintf(format, args...)}
}

func waitFor(subject, format string, args ...any) *finding {
	return blockedBy("", subject, format, args...)
}

func newerFormat(subject string, err error) *finding {
	return blockedBy(v1alpha1.BlockerNewerFormat, subject, "%v; run that version again until this removal is over", err)
}

func (f *finding) blocks() bool { return f != nil && f.reason != "" }

func (f *finding) outcome() outcome {
	if f.blocks() {
		return outcome{state: v1alpha1.VolumeBlocked, message: f.message, blocker: f, recheck: recheckBlocked}
	}
	return waiting(recheckSoon, "%s", f.message)
}

// outcome is where one task stands, and the step to take, if there is one.
type outcome struct {
	done     bool
	step     *step
	state    v1alpha1.VolumeState
	message  string
	blocker  *finding
	warnings []string
	recheck  time.Duration
}

func finishedOutcome() outcome { return outcome{done: true} }

func finishedWith(format string, args ...any) outcome {
	return outcome{done: true, warnings: []string{fmt.Sprintf(format, args...)}}
}

func waiting(recheck time.Duration, format string, args ...any) outcome {
	return outcome{state: v1alpha1.VolumeWaiting, recheck: recheck, message: fmt.Sprintf(format, args...)}
}

// step is all that one pass does to one volume: the record is written first, then the calls are made.
// An event follows the write that keeps it from being repeated.
type step struct {
	volume       *volume
	record       *ledger.Volume
	recordEvents []event
	calls        []call
	callEvents   []event
	// onlyNotes says that the step records progress, and so makes no further step possible.
	onlyNotes bool
}

type event struct {
	kind, reason, message string
}

func (v *volume) step(calls ...call) *step { return &step{volume: v, calls: calls} }

func (v *volume) write(record ledger.Volume, then ...call) *step {
	return &step{volume: v, record: &record, calls: then}
}

func normalEvent(reason, format string, args ...any) event {
	return event{kind: corev1.EventTypeNormal, reason: reason, message: fmt.Sprintf(format, args...)}
}

func warningEvent(reason, format string, args ...any) event {
	return event{kind: corev1.EventTypeWarning, reason: reason, message: fmt.Sprintf(format, args...)}
}

func (s *step) thenEvent(e event) *step {
	s.callEvents = append(s.callEvents, e)
	return s
}

func (s *step) as(state v1alpha1.VolumeState, message string) outcome {
	return outcome{step: s, state: state, message: message, recheck: recheckSoon}
}

func (s *step) removing(message string) outcome { return s.as(v1alpha1.VolumeRemoving, message) }
