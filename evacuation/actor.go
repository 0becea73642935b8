package evacuation

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/background"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
)

const defaultParallelCalls = 8

// actor carries out what a plan has decided. It makes every write of this package.
type actor struct {
	*Evacuator
	plan *Plan
}

// apply takes the steps side by side, since LINSTOR holds a create for many seconds. One that fails stops no other.
func (a actor) apply(ctx context.Context, steps []*step) error {
	if slices.ContainsFunc(steps, func(s *step) bool { return !s.onlyNotes }) {
		a.plan.recheckIn(recheckAtOnce)
	}
	errs := make([]error, len(steps))
	var group errgroup.Group
	group.SetLimit(a.parallelCalls())
	for i, s := range steps {
		group.Go(func() error {
			job := background.Job{Since: a.plan.now, Record: *cmp.Or(s.record, &s.volume.record)}
			_, errs[i] = a.Background.Do(ctx, volumeJob(s.volume), job, func(ctx context.Context) error { return a.take(ctx, s) })
			return nil
		})
	}
	return errors.Join(group.Wait(), errors.Join(errs...))
}

func (a actor) take(ctx context.Context, s *step) error {
	w := &volumeWriter{actor: a, volume: s.volume, definition: *s.volume.Definition, record: s.volume.record}
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("resource", s.volume.Name))
	if s.record != nil {
		if err := w.store(ctx, *s.record); err != nil {
			return err
		}
		a.emit(s.volume, s.recordEvents)
	}
	for _, c := range s.calls {
		if err := c.perform(ctx, w); err != nil {
			return err
		}
	}
	a.emit(s.volume, s.callEvents)
	return nil
}

func (a actor) emit(v *volume, events []event) {
	if a.Recorder == nil {
		return
	}
	for _, e := range events {
		for _, pv := range v.pvs {
			var subject runtime.Object = pv
			if claim := v.claimOf(pv); claim != nil {
				subject = claim
			}
			a.Recorder.Eventf(subject, nil, e.kind, e.reason, "Evacuate", "%s", e.message)
		}
	}
}

// track keeps what is stored about a Machine in line with what is seen of it, admitted or not.
func (a actor) track(ctx context.Context, r *removal) error {
	if !r.subject.Held() || r.subject.Paused() || errors.Is(r.progressErr, ledger.ErrNewerFormat) {
		return nil
	}
	return a.storeProgress(ctx, r, r.nextProgress(a.plan.now))
}

// admit puts the slot on record, before anything is done that needs one.
func (a actor) admit(ctx context.Context, r *removal) error {
	progress := r.nextProgress(a.plan.now)
	if r.needsSlot() && !r.holdsSlot() {
		progress.Admitted = a.plan.now
	}
	return a.storeProgress(ctx, r, progress)
}

func (a actor) storeProgress(ctx context.Context, r *removal, progress ledger.Progress) error {
	if progress == r.progress {
		return nil
	}
	a.plan.recheckIn(recheckAtOnce)
	var err error
	if r.maintenance != nil {
		err = nodes.Edit(ctx, a.Client, r.kube, func(node *corev1.Node) { nodes.Annotate(node, progress.Annotations()) })
	} else {
		err = a.MachineClient.Annotate(ctx, r.machine, progress.Annotations())
	}
	if err == nil {
		r.progress = progress
	}
	return err
}

func (a actor) releaseDrain(ctx context.Context, r *removal) error {
	if !r.subject.HoldsDrain() && !r.progress.DrainReleased.IsZero() {
		return nil
	}
	progress := r.progress
	progress.DrainReleased = a.plan.now
	if r.maintenance != nil {
		return a.storeProgress(ctx, r, progress)
	}
	if err := a.MachineClient.ReleaseDrain(ctx, r.machine, progress.Annotations()); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Released the pre-drain hook", "Node", r.nodeName())
	r.progress = progress
	a.plan.recheckIn(recheckSoon)
	return nil
}

// closeNode keeps new replicas and new pods off the node. It is done again if anybody undoes it.
func (a actor) closeNode(ctx context.Context, r *removal) (closed bool, err error) {
	if r.host == nil || r.delegated() || r.staysOpen() {
		return true, nil
	}
	if stored, err := a.storeClosure(ctx, r, r.host.closure != nil && r.host.closure.Proved); !stored || r.kube == nil || r.maintenance != nil {
		return stored, err
	}
	err = nodes.Edit(ctx, a.Client, r.kube, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	return err == nil, err
}

// noteProof tells the later tidying that whatever records remain on the node may be dropped.
func (a actor) noteProof(ctx context.Context, r *removal) (noted bool, err error) {
	if r.host == nil || r.delegated() || r.maintenance != nil {
		return true, nil
	}
	return a.storeClosure(ctx, r, true)
}

func (a actor) storeClosure(ctx context.Context, r *removal, proved bool) (stored bool, err error) {
	h := r.host
	closure := ledger.Closure{AutoplaceTarget: h.Props[linstor.AutoplaceTargetProp]}
	if h.closure != nil {
		closure = *h.closure
	}
	closure.Cluster, closure.NodeName, closure.Proved = a.plan.request.Cluster.String(), r.nodeName(), proved
	closure.Maintenance = r.maintenance != nil
	if r.kube != nil && r.kube.UID != closure.NodeUID {
		closure.NodeUID, closure.Proved = r.kube.UID, false // any earlier proof was about another host of this name
	}
	if h.closure != nil && closure == *h.closure && !linstor.Enabled(linstor.AutoplaceTargetProp, true, h.Props) {
		return true, nil
	}
	if stored, err = a.changeNode(ctx, h, closure.Close()); stored {
		h.closure = &closure
	}
	return stored, err
}

func (a actor) changeNode(ctx context.Context, h *host, change linstor.PropChange) (done bool, err error) {
	return a.onNode(ctx, h, func(ctx context.Context, name string) error { return a.plan.storage.ChangeNode(ctx, name, change) })
}

// onNode makes one call about a satellite, unless an earlier one is still running. A slow one is not waited for.
func (a actor) onNode(ctx context.Context, h *host, call func(ctx context.Context, name string) error) (done bool, err error) {
	if _, running := a.plan.jobs[nodeJob(h)]; !running {
		done, err = a.Background.Do(ctx, nodeJob(h), background.Job{Since: a.plan.now}, func(ctx context.Context) error { return call(ctx, h.Name) })
	}
	if !done {
		a.plan.recheckIn(recheckSoon)
	}
	return done && err == nil, err
}

func nodeJob(h *host) string { return "node/" + h.Name }

func volumeJob(v *volume) string { return "volume/" + v.Name }
