package apply

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/linstor/write"
	"github.com/decant-project/decant/internal/observe"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/move"
)

// makeGuard records the guard as good only if it sees the restore succeed. One that was cut short can leave an empty replica.
func (w *volumeWriter) makeGuard(ctx context.Context, _ move.Call) (err error) {
	v, record, shipment := w.volume, w.record, w.record.Shipment
	log.FromContext(ctx).Info("Making a guard", "guard", v.GuardName(), "snapshot", shipment.Snapshot, "on", shipment.From, "trial", shipment.Trial)
	if shipment.Trial {
		err = w.write.MakeEmpty(ctx, v.GuardName(), shipment.From, v.On(shipment.From).Pool)
	} else {
		err = w.write.Restore(ctx, v.Definition, shipment.Snapshot, shipment.From, v.GuardName())
	}
	if err != nil {
		return w.failShipment(ctx, shipment.To, err)
	}
	made, err := w.read.Definitions(ctx, v.GuardName())
	if err != nil || len(made) == 0 {
		return cmp.Or(err, fmt.Errorf("%w: it does not list %s", observe.ErrInconsistent, v.GuardName()))
	}
	if err := w.setGuardBalancer(ctx, "false"); err != nil {
		return w.failShipment(ctx, shipment.To, err)
	}
	record.Shipment.Stage, record.Shipment.Balancer = ledger.ShipmentGuarded, made[0].Props[linstor.BalancerProp]
	return w.store(ctx, record)
}

// failShipment puts LINSTOR's refusal on record, and the receiver aside for a while.
func (w *volumeWriter) failShipment(ctx context.Context, to string, err error) error {
	return w.onRefusal(ctx, err, func(record ledger.Volume, reason string) ledger.Volume {
		record.Shipment.Failure = reason
		return record.WithRefusal(state.ShipmentsTo(to), reason, w.snapshot.Now)
	})
}

func (w *volumeWriter) setGuardBalancer(ctx context.Context, value string) error {
	change := linstor.PropChange{Set: linstor.Props{linstor.BalancerProp: value}}
	if value == "" {
		change = linstor.PropChange{Delete: []string{linstor.BalancerProp}}
	}
	return w.write.ChangeDefinition(ctx, w.volume.GuardName(), change)
}

// ship takes a snapshot of the guard, stores the record, and then orders the shipment.
func (w *volumeWriter) ship(ctx context.Context, c move.Call) error {
	v, shipment := w.volume, c.Record.Shipment
	if err := w.snapshotGuard(ctx, shipment); err != nil {
		return w.failShipment(ctx, shipment.To, err)
	}
	if err := w.store(ctx, c.Record); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Shipping a snapshot", "snapshot", shipment.Snapshot, "from", shipment.From, "to", shipment.To, "trial", shipment.Trial)
	err := w.write.Ship(ctx, v.Definition, write.Consignment{
		Snapshot: shipment.Snapshot, Resource: v.GuardName(), Node: shipment.From, ToResource: v.Destination(), ToNode: shipment.To, ToPool: shipment.Pool,
	})
	reason, refused := linstor.Refusal(err)
	if !refused {
		return err
	}
	c.Record.Shipment.Failure = reason
	return w.noteShipment(ctx, c)
}

func (w *volumeWriter) snapshotGuard(ctx context.Context, shipment ledger.Shipment) error {
	v := w.volume
	if err := w.write.BeginShipping(ctx, v.Definition); err != nil {
		return err
	}
	if shipment.Trial {
		return w.write.TakeSnapshot(ctx, v.GuardName(), shipment.Snapshot, shipment.From, nil)
	}
	if err := w.write.MatchVolumes(ctx, v.GuardName(), v.Name); err != nil {
		return err
	}
	// The guard's properties travel with its snapshot, and end up on every volume that is restored from it.
	if err := w.setGuardBalancer(ctx, shipment.Balancer); err != nil {
		return err
	}
	if err := w.write.TakeSnapshot(ctx, v.GuardName(), shipment.Snapshot, shipment.From, ptr.Deref(v.Shipped(), linstor.Snapshot{}).Aux); err != nil {
		return err
	}
	return w.setGuardBalancer(ctx, "false")
}

// noteShipment allows for a refusal, since LINSTOR can have the definition locked long after a shipment has failed.
func (w *volumeWriter) noteShipment(ctx context.Context, c move.Call) error {
	return unlessRefused(ctx, w.store(ctx, c.Record))
}

func (w *volumeWriter) stopReceiving(ctx context.Context, _ move.Call) error {
	return unlessRefused(ctx, w.write.StopReceiving(ctx, w.volume.Definition, w.volume.Destination(), w.record.Shipment.Snapshot))
}

func unlessRefused(ctx context.Context, err error) error {
	if _, refused := linstor.Refusal(err); !refused {
		return err
	}
	log.FromContext(ctx).V(1).Info("LINSTOR is not done with a shipment yet", "refusal", err.Error())
	return nil
}

// closeShipment deletes the remote first, since only the record tells that there is one.
func (w *volumeWriter) closeShipment(ctx context.Context, c move.Call) error {
	if err := w.write.EndShipping(ctx, w.volume.Definition); err != nil {
		return err
	}
	return w.store(ctx, c.Record)
}
