package evacuation

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/linstor"
)

// Before 1.34, LINSTOR picks a diskless replica's port anew when it gives it a disk: the definition's preferred one,
// else a peer's, else the lowest that is free. A new port drops the links of a replica that may be in use, and
// DRBD refuses to drop its last one. So decant makes the present port the preferred one first.

var portKeepingLinstor = version.MustParseGeneric("1.34.0")

func portMayChange(here *linstor.Replica, peers []*linstor.Replica) bool {
	switch {
	case here == nil || here.Diskful() || here.Port == 0:
		return false
	case here.PreferredPort != 0:
		return here.PreferredPort != here.Port
	}
	return slices.ContainsFunc(peers, func(peer *linstor.Replica) bool { return peer.Port != here.Port })
}

func (w *volumeWriter) keepPort(ctx context.Context, here *linstor.Replica, peers []*linstor.Replica) error {
	if w.plan.version.AtLeast(portKeepingLinstor) || !portMayChange(here, peers) {
		return nil
	}
	if record := w.record; record.Port == 0 && here.PreferredPort != 0 {
		record.Port = here.PreferredPort
		if err := w.store(ctx, record); err != nil {
			return err
		}
	}
	log.FromContext(ctx).Info("Keeping the port of a replica that gets a disk", "on", here.Node, "port", here.Port)
	return w.plan.storage.PreferPort(ctx, w.volume.Name, here.Port)
}

// restorePort gives a definition its own preferred port back, once the order for the disk has been taken.
func restorePort(v *volume) *step {
	if v.record.Port == 0 || v.record.Move.Open() && !started(v.target()) {
		return nil
	}
	return v.step(putPortBack{})
}

type putPortBack struct{}

func (putPortBack) perform(ctx context.Context, w *volumeWriter) error {
	if err := w.plan.storage.PreferPort(ctx, w.volume.Name, w.record.Port); err != nil {
		return err
	}
	record := w.record
	record.Port = 0
	return w.store(ctx, record)
}
