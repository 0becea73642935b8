package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/move"
)

// calls has the method that carries out each change.
var calls = [move.Ops]func(*volumeWriter, context.Context, move.Call) error{
	move.AddTarget:          (*volumeWriter).addTarget,
	move.StageTarget:        (*volumeWriter).stageTarget,
	move.UnskipTarget:       (*volumeWriter).unskipTarget,
	move.RestorePort:        (*volumeWriter).restorePort,
	move.Reconnect:          (*volumeWriter).reconnect,
	move.AddTiebreaker:      (*volumeWriter).addTiebreaker,
	move.DropForgiveness:    (*volumeWriter).dropForgiveness,
	move.SetOverride:        (*volumeWriter).patchOverride,
	move.DropOverride:       (*volumeWriter).patchOverride,
	move.MakeGuard:          (*volumeWriter).makeGuard,
	move.Ship:               (*volumeWriter).ship,
	move.NoteShipment:       (*volumeWriter).noteShipment,
	move.StopReceiving:      (*volumeWriter).stopReceiving,
	move.CloseShipment:      (*volumeWriter).closeShipment,
	move.RemoveReplica:      (*volumeWriter).removeReplica,
	move.DropUnfinished:     (*volumeWriter).dropUnfinished,
	move.FinishDelete:       (*volumeWriter).finishDelete,
	move.RemoveDiskless:     (*volumeWriter).removeDiskless,
	move.RemoveSnapshotCopy: (*volumeWriter).removeSnapshotCopy,
	move.RemoveFailedCopy:   (*volumeWriter).removeFailedCopy,
	move.DropGuardSnapshots: (*volumeWriter).dropGuardSnapshots,
	move.DropGuard:          (*volumeWriter).dropGuard,
	move.DeleteClaim:        func(w *volumeWriter, ctx context.Context, c move.Call) error { return w.deleteObject(ctx, c.Claim) },
	move.DeletePV:           func(w *volumeWriter, ctx context.Context, c move.Call) error { return w.deleteObject(ctx, c.PV) },
}

// volumeWriter takes one step, and keeps track of the volume's record while it does.
type volumeWriter struct {
	*Writer
	volume     *state.Volume
	definition linstor.Definition
	record     ledger.Volume
}

func (w *volumeWriter) take(ctx context.Context, step *move.Step) error {
	if step.Record != nil {
		if err := w.store(ctx, *step.Record); err != nil {
			return err
		}
		w.emit(step.RecordEvents)
	}
	for _, call := range step.Calls {
		if err := calls[call.Op](w, ctx, call); err != nil {
			return err
		}
	}
	w.emit(step.CallEvents)
	return nil
}

func (w *volumeWriter) emit(events []move.Event) {
	for _, event := range events {
		for _, pv := range w.volume.PVs {
			var subject runtime.Object = pv
			if claim := w.volume.ClaimOf(pv); claim != nil {
				subject = claim
			}
			if w.recorder != nil {
				w.recorder.Eventf(subject, nil, event.Type, event.Reason, "Evacuate", "%s", event.Message)
			}
		}
	}
}

func (w *volumeWriter) store(ctx context.Context, record ledger.Volume) error {
	record.Cluster = w.snapshot.Cluster.String()
	change := record.Change(&w.definition)
	if err := w.write.ChangeDefinition(ctx, w.volume.Name, change); err != nil {
		return err
	}
	w.definition.Props, w.record = change.On(w.definition.Props), record
	return nil
}

// onRefusal turns LINSTOR's refusal into a change of the record, which decides what is tried next.
// Any other error leaves it open whether the request arrived, so nothing is concluded from it.
func (w *volumeWriter) onRefusal(ctx context.Context, err error, change func(record ledger.Volume, reason string) ledger.Volume) error {
	reason, refused := linstor.Refusal(err)
	if !refused {
		return err
	}
	log.FromContext(ctx).Info("LINSTOR refused a request", "refusal", err.Error())
	if record := change(w.record, reason); !record.Empty() {
		return w.store(ctx, record)
	}
	return err // there is nowhere to note it
}

func (w *volumeWriter) dropForgiveness(ctx context.Context, _ move.Call) error {
	return w.write.ChangeDefinition(ctx, w.volume.Name, linstor.PropChange{Delete: []string{ledger.ForgiveProp}})
}

func (w *Writer) patchOverride(ctx context.Context, c move.Call) error {
	changed := c.PV.DeepCopy()
	if delete(changed.Annotations, c.Key); c.Op == move.SetOverride {
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, c.Key, "true")
	}
	// The lock fails the patch on a PV that the affinity controller has replaced since.
	err := w.reader.Kube.Patch(ctx, changed, client.MergeFromWithOptions(c.PV, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsNotFound(err) {
		err = apierrors.NewConflict(corev1.Resource("persistentvolumes"), c.PV.Name, err) // it is being replaced
	}
	if err != nil {
		return fmt.Errorf("changing the override of PV %s: %w", c.PV.Name, err)
	}
	return nil
}

// deleteObject deletes a claim or a PV, but not a newer one of the same name.
func (w *Writer) deleteObject(ctx context.Context, object client.Object) error {
	log.FromContext(ctx).Info("Deleting, as the evacuation action is Delete", "object", state.NameOf(object))
	if err := w.reader.Kube.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", state.NameOf(object), err)
	}
	return nil
}
