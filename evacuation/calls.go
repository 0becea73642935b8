package evacuation

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

// call is one change to a volume. Each can be repeated, and each that destroys data first proves that it may.
type call interface {
	perform(ctx context.Context, w *volumeWriter) error
}

// volumeWriter changes one volume, and keeps track of its record while it does.
type volumeWriter struct {
	actor
	volume     *volume
	definition linstor.Definition
	record     ledger.Volume
}

func (w *volumeWriter) store(ctx context.Context, record ledger.Volume) error {
	record.Cluster = w.plan.request.Cluster.String()
	change := record.Change(&w.definition)
	if err := w.plan.storage.ChangeDefinition(ctx, w.volume.Name, change); err != nil {
		return err
	}
	props := linstor.Props{}
	maps.Copy(props, w.definition.Props)
	maps.Copy(props, change.Set)
	for _, key := range change.Delete {
		delete(props, key)
	}
	w.definition.Props, w.record = props, record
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
	record := change(w.record, reason)
	if record.Empty() {
		return err // there is nowhere to note it
	}
	return w.store(ctx, record)
}

func (w *volumeWriter) backOff(ctx context.Context, node string, err error) error {
	return w.onRefusal(ctx, err, func(record ledger.Volume, reason string) ledger.Volume {
		return record.WithRefusal(node, reason, w.plan.now)
	})
}

// addTarget makes the target of the open move.
type addTarget struct{}

func (addTarget) perform(ctx context.Context, w *volumeWriter) error {
	move := w.record.Move
	// The CSI driver may just have attached the volume on the target.
	here, peers, err := w.reread(ctx, move.To)
	if err != nil {
		return err
	}
	if here != nil && here.SkipsDisk && !started(here) {
		if err := (unskipTarget{}).perform(ctx, w); err != nil {
			return err
		}
	}
	if err := w.keepPort(ctx, here, peers); err != nil {
		return err
	}
	if err := w.forceFullSync(ctx, here != nil && !here.Diskful()); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Adding a replica", "to", move.To, "pool", move.Pool, "replaces", move.From)
	return w.failMove(ctx, w.plan.storage.AddDisk(ctx, w.volume.Name, move.To, move.Pool))
}

// unskipTarget clears the mark that a failed disk has left on the target. It outlasts that disk, and LINSTOR would
// neither make the next one nor attach it after a reboot.
type unskipTarget struct{}

func (unskipTarget) perform(ctx context.Context, w *volumeWriter) error {
	log.FromContext(ctx).Info("Clearing the mark of an earlier disk's failure", "on", w.record.Move.To)
	return w.plan.storage.UnskipDisk(ctx, w.volume.Name, w.record.Move.To)
}

func (w *volumeWriter) failMove(ctx context.Context, err error) error {
	return w.onRefusal(ctx, err, func(record ledger.Volume, reason string) ledger.Volume {
		record.Move.Failure = reason
		return record
	})
}

// addDiskless makes the replica that is to become the tiebreaker.
type addDiskless struct{}

func (addDiskless) perform(ctx context.Context, w *volumeWriter) error {
	node, pool := w.record.Tiebreaker.To, cmp.Or(w.volume.group.DisklessPools...)
	log.FromContext(ctx).Info("Making a tiebreaker", "on", node)
	err := w.plan.storage.AddDiskless(ctx, w.volume.Name, node, pool)
	return w.onRefusal(ctx, err, func(record ledger.Volume, reason string) ledger.Volume {
		record.Tiebreaker.To = ""
		return record.WithRefusal(node, reason, w.plan.now)
	})
}

type dropForgiveness struct{}

func (dropForgiveness) perform(ctx context.Context, w *volumeWriter) error {
	return w.plan.storage.ChangeDefinition(ctx, w.volume.Name, linstor.PropChange{Delete: []string{ledger.ForgiveProp}})
}

type setOverride struct {
	pv  *corev1.PersistentVolume
	key string
	on  bool
}

func (c setOverride) perform(ctx context.Context, w *volumeWriter) error {
	return c.patch(ctx, w.Client)
}

func (c setOverride) patch(ctx context.Context, kube client.Client) error {
	changed := c.pv.DeepCopy()
	if c.on {
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, c.key, "true")
	} else {
		delete(changed.Annotations, c.key)
	}
	// The lock fails the patch on a PV that the affinity controller has replaced since.
	err := kube.Patch(ctx, changed, client.MergeFromWithOptions(c.pv, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsNotFound(err) {
		err = apierrors.NewConflict(corev1.Resource("persistentvolumes"), c.pv.Name, err) // it is being replaced
	}
	if err != nil {
		return fmt.Errorf("changing the override of PV %s: %w", c.pv.Name, err)
	}
	return nil
}

// deleteObject deletes a claim or a PV, but not a newer one of the same name.
type deleteObject struct {
	object client.Object
}

func (c deleteObject) perform(ctx context.Context, w *volumeWriter) error {
	log.FromContext(ctx).Info("Deleting, as the evacuation action is Delete", "object", nameOf(c.object))
	err := w.Client.Delete(ctx, c.object, client.Preconditions{UID: new(c.object.GetUID())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", nameOf(c.object), err)
	}
	return nil
}
