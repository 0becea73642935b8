package evacuation

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// A new thin or ZFS disk starts in its volume's first generation, and is sent only the blocks that the source has marked
// since. The source marks a diskless replica's writes late, and then not for that replica itself. So one that is written to
// as it gets its disk misses its last writes, and reads UpToDate. DRBD sends every block to a disk that has no generation.

// forceFullSync covers every diskless target, since a pod may open one at any time before its disk is there.
// It is never undone: a disk that was filled this way forgets the first generation in time, and would then refuse new peers.
func (w *volumeWriter) forceFullSync(ctx context.Context, diskless bool) error {
	h := w.plan.hostByName[w.record.Move.To]
	if pool := h.Pool(w.record.Move.Pool); pool != nil && pool.Kind == "LVM" || !diskless && !w.volume.neededOn(h) {
		return nil
	}
	for _, number := range w.volume.PartlySynced {
		log.FromContext(ctx).Info("Having new disks synced in full", "volumeNumber", number)
		if err := w.plan.storage.SyncInFull(ctx, w.volume.Name, number); err != nil {
			return err
		}
	}
	return nil
}
