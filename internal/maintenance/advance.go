package maintenance

import (
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/drain"
	"github.com/decant-project/decant/internal/journal"
	"github.com/decant-project/decant/internal/ledger"
)

// Underway reports whether the node has its slot, and is being made ready.
func (c *Case) Underway() bool {
	return c.Out() && c.Slot.Ready.IsZero() && !c.Withdrawn() && !c.Removing && c.terms.err == nil
}

// ObservePods reads the node's pods, unless they no longer matter.
func (c *Case) ObservePods(ctx context.Context, kube client.Reader, now time.Time) error {
	var slot ledger.Maintenance
	if c.Slot != nil {
		slot = *c.Slot
	}
	waits := c.terms.wait != nil && slot.Waited.IsZero()
	if !waits && c.terms.drain == nil || !c.Underway() && (c.Slot != nil || !c.Planned()) {
		return nil
	}
	pods, err := drain.PodsOn(ctx, kube, c.Node.Name)
	if err != nil {
		return err
	}
	c.pods = len(pods)
	if timedOut := c.Slot != nil && c.terms.waitTimeout > 0 && !now.Before(c.waitEnds()); waits && !timedOut {
		// A pod that is waited for may well end by itself, so it does not block the drain yet.
		pods = slices.DeleteFunc(pods, func(pod drain.Pod) bool {
			awaited := pod.Awaited(c.terms.wait)
			if awaited {
				c.awaited = append(c.awaited, pod.Key())
			}
			return awaited
		})
	}
	if c.terms.drain != nil {
		c.round = c.terms.drain.Plan(c.Node, pods, slot.Drain.Started, now)
	}
	return nil
}

// DrainDue reports whether there are pods to evict, and none has been yet.
func (c *Case) DrainDue() bool {
	return c.round != nil && len(c.round.Remaining) > 0 && (c.Slot == nil || c.Slot.Drain.Started.IsZero())
}

func (c *Case) waitEnds() time.Time { return c.Slot.Admitted.Add(c.terms.waitTimeout) }

// Advance takes a node that is under way as far as it can go now. proved says that its volumes can do without it,
// and allowed that the budget has no objection.
func (k *Keeper) Advance(ctx context.Context, c *Case, proved, allowed bool) error {
	if len(c.awaited) > 0 {
		return nil
	}
	if c.terms.wait != nil && c.Slot.Waited.IsZero() {
		if err := k.note(ctx, c, func(slot *ledger.Maintenance) { slot.Waited = k.Now }); err != nil {
			return err
		}
	}
	switch {
	case c.stage() == evacuation.MaintenanceDrained && len(c.Remaining()) > 0:
		// A pod has come since, as when somebody lifted the cordon for a moment.
		return k.note(ctx, c, func(slot *ledger.Maintenance) { slot.Drain.Ended = time.Time{} })
	case c.DrainDue() && !allowed:
		return nil
	case !c.Storage.Drainable || c.stage() == evacuation.MaintenanceAdmitted && c.round != nil && len(c.round.Blockers) > 0:
		return nil
	case c.VMs != nil && c.VMs.Pending:
		return c.VMs.Carry(ctx, k.Workload)
	case c.stage() == evacuation.MaintenanceAdmitted:
		return k.drain(ctx, c)
	case !proved || !allowed:
		return nil
	}
	err := k.note(ctx, c, func(slot *ledger.Maintenance) { slot.Ready = k.Now })
	if c.endedNow = err == nil; c.endedNow {
		log.FromContext(ctx).Info("Handed a node over for maintenance", "Node", c.Node.Name, "requestor", c.Requestor())
	}
	return err
}

// drain sends one round of evictions.
func (k *Keeper) drain(ctx context.Context, c *Case) error {
	round, why := c.round, "For NodeMaintenance "+c.Name()
	if round != nil && c.Slot.Drain.Started.IsZero() {
		err := k.note(ctx, c, func(slot *ledger.Maintenance) {
			slot.Drain.Started, slot.Drain.Pods, slot.Drain.Evictions = k.Now, c.pods, len(round.Remaining)
		})
		if err != nil {
			return err
		}
		k.Journal.Begin(c.Node, journal.Drain, why)
	}
	if round == nil || len(round.Remaining) == 0 {
		err := k.note(ctx, c, func(slot *ledger.Maintenance) { slot.Drain.Ended, slot.Drain.Failure = k.Now, "" })
		if c.drainedNow = err == nil; c.drainedNow && round != nil {
			k.Journal.End(c.Node, journal.Drain, why, nil)
		}
		return err
	}
	if c.stopped() {
		return nil
	}

	var failed bool
	if c.lastError, failed = round.Evict(ctx, k.Workload, c.Slot.Drain.Started, k.Now); !failed || c.Slot.Drain.Failure != "" {
		return nil
	}
	err := k.note(ctx, c, func(slot *ledger.Maintenance) { slot.Drain.Failure = c.lastError })
	if c.endedNow = err == nil; c.endedNow {
		k.Journal.End(c.Node, journal.Drain, why, errors.New(c.lastError))
	}
	return err
}

// stopped reports whether a failed drain waits for a person.
func (c *Case) stopped() bool {
	return c.Slot != nil && c.Slot.Drain.Failure != "" && c.terms.drain != nil && c.terms.drain.StopsOnFailure()
}

// Recheck returns how soon the case needs another pass; 0 if the planner or a watch brings one.
func (c *Case) Recheck() time.Duration {
	switch {
	case c.endedNow && c.Triggered(), c.Underway() && (c.admittedNow || c.drainedNow):
		return 100 * time.Millisecond
	case !c.Underway():
		return 0
	case c.stopped():
		return 30 * time.Second
	default:
		return 5 * time.Second
	}
}
