package evacuation

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/linstor"
)

// removeSnapshotCopy deletes a snapshot on one node. A spare copy goes only while another node still has one.
type removeSnapshotCopy struct {
	snapshot, node string
	spare          bool
}

func (c removeSnapshotCopy) perform(ctx context.Context, w *volumeWriter) error {
	if c.spare {
		keepers, err := w.stillCounting(ctx, w.volume.keepers(w.volume.snapshot(c.snapshot), c.node))
		if err != nil {
			return err
		}
		_, others, err := w.reread(ctx, c.node)
		if err != nil {
			return err
		}
		for _, failed := range filter(others, (*linstor.Replica).LostDisk) {
			keepers = slices.DeleteFunc(keepers, func(node string) bool { return node == failed.Node })
		}
		snapshots, err := w.plan.storage.SnapshotsOf(ctx, w.volume.Name)
		kept := slices.ContainsFunc(snapshots, func(s *linstor.Snapshot) bool {
			return s.Name == c.snapshot && slices.ContainsFunc(s.Copies, func(held linstor.SnapshotCopy) bool {
				return held.Complete && slices.Contains(keepers, held.Node)
			})
		})
		if err != nil || !kept {
			return err
		}
	}
	log.FromContext(ctx).Info("Removing a snapshot copy", "snapshot", c.snapshot, "from", c.node, "spare", c.spare)
	return w.plan.storage.RemoveSnapshot(ctx, w.volume.Name, c.snapshot, c.node)
}
