// Package apply carries out what package move has decided. It is the only writer to LINSTOR and to PVs.
package apply

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/background"
	"github.com/decant-project/decant/internal/decide"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/linstor/write"
	"github.com/decant-project/decant/internal/observe"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/move"
)

// Writer makes the storage writes of one pass.
type Writer struct {
	// Recheck learns how soon the writes call for another pass.
	Recheck recheck.Timer

	reader   observe.Reader
	snapshot *state.Snapshot
	recorder events.EventRecorder
	read     *linstor.Client
	write    *write.Client
}

// New returns a writer for the cluster that a snapshot was taken of. The recorder may be nil.
func New(reader observe.Reader, s *state.Snapshot, recorder events.EventRecorder) (w *Writer, err error) {
	if w = (&Writer{reader: reader, snapshot: s, recorder: recorder}); s.Policy.Linstor.Disabled {
		return w, nil
	}
	transport := reader.Background.Transport(reader.LinstorTransport)
	if w.read, err = linstor.New(reader.LinstorURL, transport); err != nil {
		return nil, err
	}
	w.read.Avoid(observe.Hung(s)...)
	w.write, err = write.New(reader.LinstorURL, transport)
	return w, err
}

// Steps takes the steps side by side, since LINSTOR holds a create for many seconds. One that fails stops no other.
func (w *Writer) Steps(ctx context.Context, steps []*move.Step) error {
	errs := make([]error, len(steps))
	var group errgroup.Group
	group.SetLimit(w.reader.Parallelism())
	for i, step := range steps {
		group.Go(func() error {
			v := step.Volume
			job := background.Job{Since: w.snapshot.Now, Record: step.RecordAfter()}
			_, errs[i] = w.reader.Background.Do(ctx, observe.VolumeJob(v), job, func(ctx context.Context) error {
				writer := &volumeWriter{Writer: w, volume: v, definition: *v.Definition, record: v.Record}
				return writer.take(log.IntoContext(ctx, log.FromContext(ctx).WithValues("resource", v.Name)), step)
			})
			return nil
		})
	}
	err := group.Wait()
	for i, step := range steps {
		if errs[i] != nil {
			w.Recheck.In(recheck.Soon)
		} else if !step.OnlyNotes {
			w.Recheck.In(recheck.AtOnce)
		}
	}
	return errors.Join(err, errors.Join(errs...))
}

// SecondLook decides again, from new reads of everything, before a step that cannot be undone.
func (w *Writer) SecondLook(ctx context.Context) (*decide.Decision, error) {
	fresh, err := w.reader.Again(ctx, w.snapshot)
	if err != nil {
		return nil, err
	}
	return decide.Decide(fresh), nil
}

// Close stores a closure on a satellite, unless it is nil. It returns false if LINSTOR has yet to answer.
func (w *Writer) Close(ctx context.Context, h *state.Host, closure *ledger.Closure) (done bool, err error) {
	if closure == nil {
		return true, nil
	}
	return w.changeNode(ctx, h, closure.Close())
}

// ChangePools closes or reopens storage pools. It returns false if LINSTOR has yet to answer.
func (w *Writer) ChangePools(ctx context.Context, changes []move.PoolChange) (done bool, err error) {
	for _, change := range changes {
		log.FromContext(ctx).Info("Closing or reopening a storage pool", "satellite", change.Host.Name, "pool", change.Pool, "set", change.Set)
		call := func(ctx context.Context, node string) error {
			return w.write.ChangePool(ctx, node, change.Pool, change.PropChange)
		}
		if done, err := w.onNode(ctx, change.Host, call); !done {
			return false, err
		}
	}
	return true, nil
}

// Tidy reopens and deletes satellites, and takes stale overrides off PVs.
func (w *Writer) Tidy(ctx context.Context, t move.Tidying) error {
	var errs []error
	note := func(_ bool, err error) { errs = append(errs, err) }
	for _, call := range t.Overrides {
		errs = append(errs, w.patchOverride(ctx, call))
	}
	note(w.ChangePools(ctx, t.Pools))
	for _, change := range t.Returns {
		log.FromContext(ctx).Info("Taking a reimaged host back into service", "satellite", change.Host.Name, "set", change.Set)
		note(w.changeNode(ctx, change.Host, change.PropChange))
	}
	for h, witnesses := range t.Witnesses {
		note(w.onNode(ctx, h, func(ctx context.Context, _ string) error { return w.write.DeleteDefinition(ctx, witnesses[0].Name) }))
	}
	for _, h := range t.Damaged {
		log.FromContext(ctx).Error(h.ClosureErr, "Dropping a damaged property; check the node's AutoplaceTarget")
		note(w.changeNode(ctx, h, linstor.PropChange{Delete: []string{ledger.NodeProp}}))
	}
	for _, h := range t.Reopen {
		log.FromContext(ctx).Info("Reopening a node to new replicas", "satellite", h.Name)
		note(w.changeNode(ctx, h, h.Closure.Reopen(h.Node)))
	}
	for h, v := range t.Kept {
		log.FromContext(ctx).Info("Keeping a satellite, to keep pods off a copy that may be empty", "satellite", h.Name, "resource", v.Name, "copyOn", v.Record.Move.To)
	}
	for _, h := range t.Forget {
		note(w.deleteSatellite(ctx, h.Name))
	}
	return errors.Join(errs...)
}

// deleteSatellite takes a second look, since LINSTOR forgets a node with all its records and checks nothing.
func (w *Writer) deleteSatellite(ctx context.Context, name string) (done bool, err error) {
	w.Recheck.In(recheck.AtOnce)
	fresh, err := w.SecondLook(ctx)
	if err != nil {
		return false, fmt.Errorf("looking at satellite %s again: %w", name, err)
	}
	h := fresh.HostByName[name]
	if !slices.Contains(fresh.Tidying.Forget, h) {
		return false, nil
	}
	records, remove := len(fresh.StoredOn(h)), w.write.DeleteNode
	log.FromContext(ctx).Info("Deleting the satellite of a Machine that is gone", "satellite", name, "records", records)
	// LINSTOR answers the deletion of an evicted node with success, and keeps it.
	if records > 0 || h.Retiring() {
		remove = w.write.ForgetNode
	}
	return w.onNode(ctx, h, remove)
}

func (w *Writer) changeNode(ctx context.Context, h *state.Host, change linstor.PropChange) (done bool, err error) {
	return w.onNode(ctx, h, func(ctx context.Context, name string) error { return w.write.ChangeNode(ctx, name, change) })
}

// onNode makes one call about a satellite, unless an earlier one is still running. A slow one is not waited for.
func (w *Writer) onNode(ctx context.Context, h *state.Host, call func(ctx context.Context, name string) error) (done bool, err error) {
	if !h.Called {
		done, err = w.reader.Background.Do(ctx, observe.NodeJob(h), background.Job{Since: w.snapshot.Now}, func(ctx context.Context) error { return call(ctx, h.Name) })
	}
	if !done {
		w.Recheck.In(recheck.Soon)
	}
	return done && err == nil, err
}

// Forgive has the next pass cancel what is owed to a resource.
func Forgive(ctx context.Context, address string, transport http.RoundTripper, resource string) error {
	storage, err := write.New(address, transport)
	if err != nil {
		return err
	}
	return storage.ChangeDefinition(ctx, resource, linstor.PropChange{Set: linstor.Props{ledger.ForgiveProp: "true"}})
}
