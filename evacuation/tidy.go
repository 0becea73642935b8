package evacuation

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

// tidy takes back what decant has left for nodes that are gone, or that stay after all.
func (a actor) tidy(ctx context.Context) error {
	// The closures are what brings us back here, so they go last.
	if stale := a.plan.staleOverrides(); len(stale) > 0 {
		a.plan.recheckIn(recheckSoon)
		var errs []error
		for _, override := range stale {
			errs = append(errs, override.patch(ctx, a.Client))
		}
		return errors.Join(errs...)
	}

	var errs []error
	for _, h := range a.plan.hosts {
		var err error
		switch {
		case h.closureErr != nil && !h.closedByOthers && h.removal == nil:
			log.FromContext(ctx).Error(h.closureErr, "Dropping a damaged property; check the node's AutoplaceTarget")
			_, err = a.changeNode(ctx, h, linstor.PropChange{Delete: []string{ledger.NodeProp}})
		case h.backInService():
			log.FromContext(ctx).Info("Reopening a node to new replicas", "satellite", h.Name)
			_, err = a.changeNode(ctx, h, h.closure.Reopen(h.Node))
		case h.departed():
			err = a.deleteSatellite(ctx, h)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (a actor) deleteSatellite(ctx context.Context, h *host) error {
	if h.machine != nil || h.kube != nil || h.managed || !h.Offline() {
		a.plan.recheckIn(recheckLater)
		return nil
	}
	stored := filter(a.plan.volumes, func(v *volume) bool { return v.on(h.Name) != nil || hasSnapshotOn(v, h) })
	if slices.ContainsFunc(stored, func(v *volume) bool { return v.busy || !h.closure.Proved && dependsOn(v, h) }) {
		return nil
	}
	if i := slices.IndexFunc(stored, (*volume).mayStartEmpty); i >= 0 {
		log.FromContext(ctx).Info("Keeping a satellite, to keep pods off a copy that may be empty",
			"satellite", h.Name, "resource", stored[i].Name, "copyOn", stored[i].record.Move.To)
		return nil
	}

	log.FromContext(ctx).Info("Deleting the satellite of a Machine that is gone", "satellite", h.Name, "records", len(stored))
	a.plan.recheckIn(recheckAtOnce)
	remove := a.plan.storage.DeleteNode
	// LINSTOR answers the deletion of an evicted node with success, and keeps it.
	if len(stored) > 0 || h.Retiring() {
		remove = a.plan.storage.ForgetNode
	}
	_, err := a.onNode(ctx, h, remove)
	return err
}

func hasSnapshotOn(v *volume, h *host) bool {
	return slices.ContainsFunc(v.snapshots, func(s *linstor.Snapshot) bool { return s.On(h.Name) != nil })
}

// dependsOn reports whether a host that left without proof may hold the last of a volume or of a snapshot.
// Its disks may yet be recovered, so its records stay until a person declares it lost.
func dependsOn(v *volume, h *host) bool {
	if replica := v.on(h.Name); replica != nil && replica.Stored() && len(v.good(h.Name)) == 0 && !v.doomed() {
		return true
	}
	return slices.ContainsFunc(v.snapshots, func(s *linstor.Snapshot) bool {
		here := s.On(h.Name)
		return here != nil && !here.Deleting && len(v.keepers(s, h.Name)) == 0
	})
}
