package evacuation

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/linstor"
)

// The calls in this file destroy data, and LINSTOR would let them destroy the last of it. Each reads again
// just before it acts, and does nothing if what it reads differs from the plan; the next pass sees why.

// stillCounting returns those of the hosts whose Machines have not been let go since the plan was made.
func (w *volumeWriter) stillCounting(ctx context.Context, hosts []*host) ([]string, error) {
	var names []string
	for _, h := range hosts {
		if h.machine != nil {
			machine, exists, err := w.MachineClient.Reread(ctx, *h.machine)
			if err != nil {
				return nil, err
			}
			if !exists || !protected(machine) {
				continue
			}
		}
		names = append(names, h.Name)
	}
	return names, nil
}

// reread returns the volume's replica on a node as it is now, and the others.
func (w *volumeWriter) reread(ctx context.Context, node string) (here *linstor.Replica, others []*linstor.Replica, err error) {
	replicas, err := w.plan.storage.ReplicasOf(ctx, w.volume.Name)
	for _, replica := range replicas {
		if replica.Node == node {
			here = replica
		} else {
			others = append(others, replica)
		}
	}
	return here, others, err
}

// removeReplica deletes a diskful replica if at least need others are proven, on nodes that count.
type removeReplica struct {
	node string
	need int
}

func (c removeReplica) perform(ctx context.Context, w *volumeWriter) error {
	var witnesses []*host
	for _, replica := range w.volume.good(c.node) {
		witnesses = append(witnesses, w.volume.hosts[replica.Node])
	}
	counting, err := w.stillCounting(ctx, witnesses)
	if err != nil {
		return err
	}
	here, others, err := w.reread(ctx, c.node)
	if err != nil {
		return err
	}
	if here == nil {
		return nil
	}
	verdict := w.volume.judge(append(others, here))
	good := filter(verdict.Proven, func(r *linstor.Replica) bool { return slices.Contains(counting, r.Node) })
	// A dead node that reports again is no longer dead.
	revived := here.Reported() && !w.volume.hosts[c.node].Online()
	if !here.Stored() || here.Used() || revived || len(good) < max(c.need, 1) || w.volume.heldByCut(verdict, c.node) {
		return nil
	}
	log.FromContext(ctx).Info("Removing a replica", "from", c.node, "provenElsewhere", len(good))
	return w.remove(ctx, c.node, false)
}

// dropUnfinished removes decant's own target, as long as it is known to be unfinished and another replica is proven.
type dropUnfinished struct {
	node string
	// keepDevice leaves a diskless replica, for a pod that has followed the copy.
	keepDevice bool
}

func (c dropUnfinished) perform(ctx context.Context, w *volumeWriter) error {
	here, others, err := w.reread(ctx, c.node)
	if err != nil || !started(here) || here.Deleting() || !w.volume.unfinished(here, others) || len(w.volume.judge(append(others, here)).Proven) == 0 {
		return err
	}
	log.FromContext(ctx).Info("Removing an unfinished replica", "from", c.node, "because", w.record.Move.Failure)
	remove := w.plan.storage.Remove
	if c.keepDevice || here.Used() {
		remove = w.plan.storage.RemoveDisk
	}
	return w.backOff(ctx, c.node, remove(ctx, w.volume.Name, c.node))
}

// finishDelete repeats a delete that was cut short, as long as the replica is still flagged and another is proven.
type finishDelete struct {
	node           string
	keepTiebreaker bool
}

func (c finishDelete) perform(ctx context.Context, w *volumeWriter) error {
	here, others, err := w.reread(ctx, c.node)
	if err != nil || here == nil || !here.Deleting() || here.Used() || len(w.volume.judge(append(others, here)).Proven) == 0 {
		return err
	}
	log.FromContext(ctx).Info("Repeating a delete that LINSTOR has not finished", "on", c.node)
	return w.remove(ctx, c.node, c.keepTiebreaker)
}

func (w *volumeWriter) remove(ctx context.Context, node string, keepTiebreaker bool) error {
	remove := w.plan.storage.Remove
	if keepTiebreaker {
		remove = w.plan.storage.RemoveUnlessTiebreaker
	}
	return w.backOff(ctx, node, remove(ctx, w.volume.Name, node))
}

// removeDiskless deletes a diskless replica that is idle, and has not been given a disk or become the tiebreaker.
type removeDiskless struct {
	node           string
	keepTiebreaker bool
}

func (c removeDiskless) perform(ctx context.Context, w *volumeWriter) error {
	here, _, err := w.reread(ctx, c.node)
	if err != nil || here == nil || started(here) || here.Tiebreaker() || here.Deleting() || !here.Idle() {
		return err
	}
	return w.remove(ctx, c.node, c.keepTiebreaker)
}
