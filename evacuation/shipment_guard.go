package evacuation

import (
	"context"
	"slices"
	"strings"

	"github.com/decant-project/decant/internal/linstor"
)

// When a shipment fails, LINSTOR deletes the snapshot that it sends or the one that it receives, on all nodes, or
// flags it as failed for good. So a snapshot is first restored beside itself, as a volume that no such clean-up
// reaches: the guard. What is shipped is a snapshot of the guard, to the name of the original, as often as it takes.
// Since the guard has no other snapshot, LINSTOR never makes the shipment an incremental one.

// guard is what LINSTOR has of the objects that decant keeps for a volume's open shipment.
type guard struct {
	// definitions are the guard's own and, in a trial, the one that receives.
	definitions []*linstor.Definition
	replicas    []*linstor.Replica
	snapshots   []*linstor.Snapshot
}

func (v *volume) guardName() string { return "decant-guard-" + strings.ReplaceAll(v.UUID, "-", "") }

func (v *volume) trialName() string { return "decant-trial-" + strings.ReplaceAll(v.UUID, "-", "") }

// destination names the resource definition that the open shipment goes to.
func (v *volume) destination() string {
	if v.record.Shipment.Trial {
		return v.trialName()
	}
	return v.Name
}

// sent returns the guard's snapshot, or nil.
func (v *volume) sent() *linstor.Snapshot { return v.shipmentSnapshotOf(v.guardName()) }

// shipped returns the snapshot at the destination, or nil.
func (v *volume) shipped() *linstor.Snapshot { return v.shipmentSnapshotOf(v.destination()) }

func (v *volume) shipmentSnapshotOf(resource string) *linstor.Snapshot {
	for _, s := range slices.Concat(v.snapshots, v.guard.snapshots) {
		if strings.EqualFold(s.Resource, resource) && strings.EqualFold(s.Name, v.record.Shipment.Snapshot) {
			return s
		}
	}
	return nil
}

// guardReplica returns the replica that holds the guard's data, or nil.
func (v *volume) guardReplica() *linstor.Replica {
	for _, replica := range v.guard.replicas {
		if replica.Node == v.record.Shipment.From && replica.Stored() {
			return replica
		}
	}
	return nil
}

// readGuards reads the guards of the open shipments, and takes them out of the volumes to be moved.
// One that no record claims may have the last of a snapshot, and stays a volume like any other.
func (o observer) readGuards(ctx context.Context, seen *observation) (err error) {
	claimed := map[string]bool{}
	for _, v := range seen.volumes {
		if !v.record.Shipment.Open() && v.lockedBy == nil {
			continue
		}
		names := []string{v.guardName(), v.trialName()}
		claimed[names[0]], claimed[names[1]] = true, true
		if v.lockedBy != nil {
			continue
		}
		if v.guard.definitions, err = o.storage.Definitions(ctx, names...); err != nil {
			return err
		}
		if v.guard.replicas, err = o.storage.ReplicasOf(ctx, names...); err != nil {
			return err
		}
		if v.guard.snapshots, err = o.storage.SnapshotsOf(ctx, names...); err != nil {
			return err
		}
	}
	seen.volumes = filter(seen.volumes, func(v *volume) bool { return !claimed[v.Name] })
	return nil
}
