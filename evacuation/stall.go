package evacuation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

// LINSTOR carries out an order in steps, and does not always take up one that was interrupted. A delete that its
// controller did not survive stays flagged until it is repeated. Before 1.34 an order for a disk that has failed can be
// neither repeated nor reversed, and goes on only when its satellite connects again. So does the removal of a disk,
// which is how LINSTOR deletes a replica that it keeps as the tiebreaker.

const (
	// stallPatience is the wait before the first retry. Each later one waits four times as long.
	stallPatience = 20 * time.Second
	stallRetries  = 3
)

// stalled returns a replica with an unfinished order that nothing stands in the way of; nil if there is none.
func (p *Plan) stalled(v *volume) *linstor.Replica {
	if v.record.Wanted == 0 || v.doomed() || !v.hasCurrent() {
		return nil
	}
	allOnline := !slices.ContainsFunc(v.replicas, func(r *linstor.Replica) bool { return !v.hosts[r.Node].Online() })
	return cmp.Or(filter(v.replicas, func(r *linstor.Replica) bool {
		h := v.hosts[r.Node]
		pool := h.Pool(r.Pool)
		ordered := r == v.target() && r.GainingDisk() && p.version.LessThan(portKeepingLinstor) || r.LosingDisk()
		return (ordered && allOnline || r.Deleting() && !r.Used()) && h.Online() && (pool == nil || pool.Problem == "")
	})...)
}

// resuming reports whether a stalled order is still to be tried again.
func (p *Plan) resuming(v *volume) bool {
	replica, stall := p.stalled(v), v.record.Stall
	return replica != nil && (replica.Node != stall.Node || stall.Retries < stallRetries)
}

func pending(r *linstor.Replica) bool {
	return r != nil && (r.Deleting() || r.GainingDisk() || r.LosingDisk())
}

// resumeStalled sets an order going again that has made no progress.
func (p *Plan) resumeStalled(v *volume) *step {
	record, replica := v.record, p.stalled(v)
	switch stall := record.Stall; {
	case stall.Node != "" && !pending(v.on(stall.Node)):
		record.Stall = ledger.Stall{}
		return v.write(record)
	case replica == nil:
		return nil
	case replica.Node != stall.Node:
		if p.notYet(lastOrder(record).Add(stallPatience)) {
			return nil
		}
		record.Stall = ledger.Stall{Node: replica.Node, Since: p.now}
		return v.write(record)
	// A satellite that reconnects aborts the shipments that it takes part in.
	case stall.Retries >= stallRetries || p.notYet(stall.Since.Add(stallPatience<<(2*stall.Retries))) || !replica.Deleting() && p.shipping:
		return nil
	}
	record.Stall.Since, record.Stall.Retries = p.now, record.Stall.Retries+1
	if replica.Deleting() {
		return v.write(record, finishDelete{node: replica.Node, keepTiebreaker: replica.Tiebreaker() && p.autoTiebreaker(v)})
	}
	if replica.GainingDisk() {
		record.Move.Failure, record.Move.Troubled = "", time.Time{}
	}
	return v.write(record, reconnect{node: replica.Node})
}

// notYet reports whether a time is still to come, and asks for a pass then.
func (p *Plan) notYet(due time.Time) bool {
	p.recheckIn(min(due.Sub(p.now), recheckBlocked))
	return p.now.Before(due)
}

// lastOrder is about when decant last asked for a replica to be added or removed.
func lastOrder(record ledger.Volume) time.Time {
	times := []time.Time{record.Move.Since}
	for _, departure := range record.Departures {
		times = append(times, departure.Retired)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// reconnect has LINSTOR take up an order again, as long as that is still unfinished and another replica is proven.
type reconnect struct {
	node string
}

func (c reconnect) perform(ctx context.Context, w *volumeWriter) error {
	here, others, err := w.reread(ctx, c.node)
	if err != nil || !pending(here) || len(w.volume.judge(append(others, here)).Proven) == 0 {
		return err
	}
	log.FromContext(ctx).Info("Reconnecting a satellite, so that LINSTOR resumes the change of a disk", "satellite", c.node)
	return w.plan.storage.Reconnect(ctx, c.node)
}
