package evacuation

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

// failShipment puts LINSTOR's refusal on record, and the receiver aside for a while.
func (w *volumeWriter) failShipment(ctx context.Context, to string, err error) error {
	return w.onRefusal(ctx, err, func(record ledger.Volume, reason string) ledger.Volume {
		record.Shipment.Failure = reason
		return record.WithRefusal(shipmentsTo(to), reason, w.plan.now)
	})
}

// makeGuard vouches for the guard only if it sees the restore succeed. One that was cut short can leave an empty replica.
type makeGuard struct{}

func (makeGuard) perform(ctx context.Context, w *volumeWriter) error {
	v, storage, record := w.volume, w.plan.storage, w.record
	shipment := record.Shipment
	log.FromContext(ctx).Info("Making a guard", "guard", v.guardName(), "snapshot", shipment.Snapshot, "on", shipment.From, "trial", shipment.Trial)
	var err error
	if shipment.Trial {
		err = storage.MakeEmpty(ctx, v.guardName(), shipment.From, v.on(shipment.From).Pool)
	} else {
		err = storage.Restore(ctx, v.Definition, shipment.Snapshot, shipment.From, v.guardName())
	}
	if err != nil {
		return w.failShipment(ctx, shipment.To, err)
	}
	made, err := storage.Definitions(ctx, v.guardName())
	if err != nil {
		return err
	}
	if len(made) == 0 {
		return fmt.Errorf("%w: it does not list %s", errInconsistent, v.guardName())
	}
	if err := w.setGuardBalancer(ctx, "false"); err != nil {
		return w.failShipment(ctx, shipment.To, err)
	}
	record.Shipment.Stage, record.Shipment.Balancer = ledger.ShipmentGuarded, made[0].Props[linstor.BalancerProp]
	return w.store(ctx, record)
}

func (w *volumeWriter) setGuardBalancer(ctx context.Context, value string) error {
	change := linstor.PropChange{Set: linstor.Props{linstor.BalancerProp: value}}
	if value == "" {
		change = linstor.PropChange{Delete: []string{linstor.BalancerProp}}
	}
	return w.plan.storage.ChangeDefinition(ctx, w.volume.guardName(), change)
}

// shipSnapshot takes a snapshot of the guard, stores the record, and then orders the shipment.
type shipSnapshot struct {
	record ledger.Volume
}

func (c shipSnapshot) perform(ctx context.Context, w *volumeWriter) error {
	v, shipment := w.volume, c.record.Shipment
	if err := c.prepare(ctx, w); err != nil {
		return w.failShipment(ctx, shipment.To, err)
	}
	if err := w.store(ctx, c.record); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Shipping a snapshot", "snapshot", shipment.Snapshot, "from", shipment.From, "to", shipment.To, "trial", shipment.Trial)
	err := w.plan.storage.Ship(ctx, v.Definition, linstor.Consignment{
		Snapshot: shipment.Snapshot, Resource: v.guardName(), Node: shipment.From,
		ToResource: v.destination(), ToNode: shipment.To, ToPool: shipment.Pool,
	})
	reason, refused := linstor.Refusal(err)
	if !refused {
		return err
	}
	record := w.record
	record.Shipment.Failure = reason
	return noteShipment{record}.perform(ctx, w)
}

func (c shipSnapshot) prepare(ctx context.Context, w *volumeWriter) error {
	v, storage, shipment := w.volume, w.plan.storage, c.record.Shipment
	if err := storage.BeginShipping(ctx, v.Definition); err != nil {
		return err
	}
	if shipment.Trial {
		return storage.TakeSnapshot(ctx, v.guardName(), shipment.Snapshot, shipment.From, nil)
	}
	if err := storage.MatchVolumes(ctx, v.guardName(), v.Name); err != nil {
		return err
	}
	var aux linstor.Props
	if original := v.shipped(); original != nil {
		aux = original.Aux
	}
	// The guard's properties travel with its snapshot, and end up on every volume that is restored from it.
	if err := w.setGuardBalancer(ctx, shipment.Balancer); err != nil {
		return err
	}
	if err := storage.TakeSnapshot(ctx, v.guardName(), shipment.Snapshot, shipment.From, aux); err != nil {
		return err
	}
	return w.setGuardBalancer(ctx, "false")
}

// noteShipment stores a record unless LINSTOR still has the definition locked, which it can long after a shipment has failed.
type noteShipment struct {
	record ledger.Volume
}

func (c noteShipment) perform(ctx context.Context, w *volumeWriter) error {
	return unlessRefused(ctx, w.store(ctx, c.record))
}

func unlessRefused(ctx context.Context, err error) error {
	if _, refused := linstor.Refusal(err); !refused {
		return err
	}
	log.FromContext(ctx).V(1).Info("LINSTOR is not done with a shipment yet", "refusal", err.Error())
	return nil
}

type stopReceiving struct{}

func (stopReceiving) perform(ctx context.Context, w *volumeWriter) error {
	return unlessRefused(ctx, w.plan.storage.StopReceiving(ctx, w.volume.Definition, w.volume.destination(), w.record.Shipment.Snapshot))
}

// removeFailedCopy deletes what a failed shipment has left on a node. With no node it deletes a snapshot that LINSTOR
// has flagged as failed, on all nodes. A second look must still show the guard, or else the original.
type removeFailedCopy struct {
	node string
}

func (c removeFailedCopy) perform(ctx context.Context, w *volumeWriter) error {
	v, storage, shipment := w.volume, w.plan.storage, w.record.Shipment
	replicas, err := storage.ReplicasOf(ctx, v.guardName())
	if err != nil {
		return err
	}
	safe := slices.ContainsFunc(replicas, func(r *linstor.Replica) bool { return r.Node == shipment.From && r.UpToDate() })
	if !safe && c.node != "" {
		safe, err = w.shippedSnapshotIsOn(ctx, shipment.From)
	}
	switch {
	case err != nil || !safe:
		return err
	case c.node != "":
		log.FromContext(ctx).Info("Removing what a failed shipment has left", "snapshot", shipment.Snapshot, "from", c.node)
		return storage.RemoveSnapshot(ctx, v.Name, shipment.Snapshot, c.node)
	}
	log.FromContext(ctx).Info("Deleting a snapshot that LINSTOR has spoilt, to ship it back from its guard", "snapshot", shipment.Snapshot)
	return storage.DeleteSnapshot(ctx, v.Name, shipment.Snapshot)
}

// shippedSnapshotIsOn looks again for a complete copy on one of these nodes, whose replica must not have lost its disk.
func (w *volumeWriter) shippedSnapshotIsOn(ctx context.Context, nodes ...string) (bool, error) {
	replicas, err := w.plan.storage.ReplicasOf(ctx, w.volume.Name)
	if err != nil {
		return false, err
	}
	for _, failed := range filter(replicas, func(r *linstor.Replica) bool { return r.Diskful() && (r.LostDisk() || !r.Reported()) }) {
		nodes = filter(nodes, func(node string) bool { return node != failed.Node })
	}
	snapshots, err := w.plan.storage.SnapshotsOf(ctx, w.volume.Name)
	return slices.ContainsFunc(snapshots, func(s *linstor.Snapshot) bool {
		return s.Name == w.record.Shipment.Snapshot &&
			slices.ContainsFunc(s.Copies, func(held linstor.SnapshotCopy) bool { return held.Complete && slices.Contains(nodes, held.Node) })
	}), err
}

type dropGuardSnapshots struct{}

func (dropGuardSnapshots) perform(ctx context.Context, w *volumeWriter) error {
	for _, s := range filter(w.volume.guard.snapshots, kept) {
		if err := w.plan.storage.DeleteSnapshot(ctx, s.Resource, s.Name); err != nil {
			return err
		}
	}
	return nil
}

// dropGuardDefinitions takes a second look at a snapshot that has arrived.
type dropGuardDefinitions struct{}

func (dropGuardDefinitions) perform(ctx context.Context, w *volumeWriter) error {
	if shipment := w.record.Shipment; shipment.Arrived && w.volume.guardReplica() != nil && kept(w.volume.shipped()) {
		var holders []string
		for _, held := range w.volume.shipped().Copies {
			holders = append(holders, held.Node)
		}
		if safe, err := w.shippedSnapshotIsOn(ctx, holders...); err != nil || !safe {
			return err
		}
	}
	for _, definition := range w.volume.guard.definitions {
		log.FromContext(ctx).Info("Deleting a guard", "guard", definition.Name)
		if err := w.plan.storage.DeleteDefinition(ctx, definition.Name); err != nil {
			return err
		}
	}
	return nil
}

// closeShipment drops the remote before the record that would remind us of it.
type closeShipment struct {
	record ledger.Volume
}

func (c closeShipment) perform(ctx context.Context, w *volumeWriter) error {
	if err := w.plan.storage.EndShipping(ctx, w.volume.Definition); err != nil {
		return err
	}
	return w.store(ctx, c.record)
}
