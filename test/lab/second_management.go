package lab

import (
	"context"
	"path/filepath"

	"github.com/decant-project/decant/test/lab/controlplane"
)

// StartSecondManagement starts a management cluster with Cluster API and without decant, as a target for
// clusterctl move. It stops with the lab, and its logs are in the folder "second".
func (l *Lab) StartSecondManagement(ctx context.Context, apiServerFlags ...string) (*controlplane.Plane, error) {
	ctx, cancel := l.WhileRunning(ctx)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, startTimeout)
	defer cancel()

	second, err := l.plane.StartSecondManagement(ctx, filepath.Join(l.Dir, "second"), apiServerFlags...)
	if err == nil {
		l.onStop(second.Stop)
	}
	return second, err
}

// HandOver has the hosts follow the Machines of another management cluster. Call it before the move, which deletes
// the Machines in the first. The referee does not follow, so its verdict means nothing afterwards.
func (l *Lab) HandOver(to *controlplane.Cluster) {
	l.standins.SetManagement(to.Client)
}
