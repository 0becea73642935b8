package move

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/state"
)

// Reasons of the events on a claim, or on its PV if it has none.
const (
	EvacuatingReason         = "VolumeEvacuating"
	ReschedulableReason      = "VolumeTemporarilyMadeReschedulable"
	DeletedReason            = "VolumeDeletedForEvacuation"
	AttachedReason           = "VolumeAttachedForEvacuation"
	NotAttachedReason        = "VolumeNotAttachedForEvacuation"
	RemoteUntilRestartReason = "VolumeRemoteUntilRestart"
	RecordDamagedReason      = "VolumeRecordDamaged"
)

// Step is all that one pass does to one volume: the record is written first, then the calls are made.
// An event follows the write that keeps it from being repeated.
type Step struct {
	Volume       *state.Volume
	Record       *ledger.Volume
	RecordEvents []Event
	Calls        []Call
	CallEvents   []Event
	// OnlyNotes says that the step records progress, and so makes no further step possible.
	OnlyNotes bool
}

// RecordAfter returns the volume's record as the step leaves it before its calls.
func (s *Step) RecordAfter() ledger.Volume { return ptr.Deref(s.Record, s.Volume.Record) }

// Op is a change to a volume. Each can be repeated. The table calls in package apply has a method for each.
type Op int

// The changes. Those from RemoveReplica on destroy data.
const (
	AddTarget          Op = iota // give the open move's target its disk
	StageTarget                  // make that target without a disk
	UnskipTarget                 // clear the mark that an earlier disk's failure has left on it
	RestorePort                  // give the definition its own preferred port back
	Reconnect                    // have LINSTOR resume a stalled order on Node
	AddTiebreaker                // make the diskless replica that is to become the tiebreaker
	DropForgiveness              // delete the property with which a person has waived a missing replica
	SetOverride                  // lift the affinity of PV with the annotation Key
	DropOverride                 // take that annotation off
	MakeGuard                    // restore the shipment's snapshot as a volume of its own
	Ship                         // store Record, and order the shipment
	NoteShipment                 // store Record, unless LINSTOR has the definition locked
	StopReceiving                // tell the receiver to wait no longer
	CloseShipment                // delete the remote, and store Record
	RemoveReplica                // delete the disk on Node, if Need others are proven; with KeepDevice, also in use
	DropUnfinished               // delete decant's own target on Node; with KeepDevice, only its disk
	FinishDelete                 // repeat a delete on Node that was cut short
	RemoveDiskless               // delete the idle diskless replica on Node
	RemoveSnapshotCopy           // delete Snapshot on Node; a Spare one only while another node has it
	RemoveFailedCopy             // delete what a failed shipment has left on Node or, with none given, everywhere
	DropGuardSnapshots           // delete the guard's snapshots
	DropGuard                    // delete the guard
	DeleteClaim                  // delete Claim
	DeletePV                     // delete PV
	Ops                          // how many there are
)

// Call is an Op with its arguments.
type Call struct {
	Op                                Op
	Node, Snapshot, Key               string
	Need                              int
	KeepDevice, KeepTiebreaker, Spare bool
	Record                            ledger.Volume
	PV                                *corev1.PersistentVolume
	Claim                             *corev1.PersistentVolumeClaim
}

// Event is a Kubernetes event about a volume.
type Event struct {
	Type, Reason, Message string
}

func event(kind, reason, format string, args ...any) []Event {
	return []Event{{Type: kind, Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

func do(v *state.Volume, calls ...Call) *Step { return &Step{Volume: v, Calls: calls} }

func store(v *state.Volume, record ledger.Volume, then ...Call) *Step {
	return &Step{Volume: v, Record: &record, Calls: then}
}

// opened returns a volume's record with the wanted count fixed, as it must be before the first change.
func opened(v *state.Volume) ledger.Volume {
	record := v.Record
	if record.Wanted == 0 {
		record.Wanted = v.Wanted()
		record.Tiebreaker.Owed = record.Tiebreaker.Owed || slices.ContainsFunc(v.Replicas, (*linstor.Replica).Votes)
	}
	return record
}

// depart stores what a volume's record says of one outage.
func depart(v *state.Volume, departure ledger.Departure) *Step {
	return store(v, opened(v).WithDeparture(departure))
}

// Next is where one task stands, and the step to take, if there is one.
type Next struct {
	// Waived says that the volume is left behind, as a person has accepted its loss.
	Done, Waived bool
	// Queued says that all it lacks is a place under the limits on copies.
	Queued   bool
	Step     *Step
	State    v1alpha1.VolumeState
	Message  string
	Blocker  *state.Finding
	Warnings []string
	Recheck  time.Duration
}

func finished() Next { return Next{Done: true} }

func finishedWith(format string, args ...any) Next {
	return Next{Done: true, Warnings: []string{fmt.Sprintf(format, args...)}}
}

func waiting(interval time.Duration, format string, args ...any) Next {
	return Next{State: v1alpha1.VolumeWaiting, Recheck: interval, Message: fmt.Sprintf(format, args...)}
}

func heldBy(f *state.Finding) Next {
	if f.Blocks() {
		return Next{State: v1alpha1.VolumeBlocked, Message: f.Message, Blocker: f, Recheck: recheck.Blocked}
	}
	return waiting(recheck.Soon, "%s", f.Message)
}

// blocked makes a blocker about a volume. Its label is the format's first argument.
func blocked(v *state.Volume, reason v1alpha1.BlockerReason, format string, args ...any) Next {
	return heldBy(state.Blocked(reason, v.Label(), format, append([]any{v.Label()}, args...)...))
}

func (s *Step) as(phase v1alpha1.VolumeState, message string) Next {
	return Next{Step: s, State: phase, Message: message, Recheck: recheck.Soon}
}

func (s *Step) removing(message string) Next { return s.as(v1alpha1.VolumeRemoving, message) }
