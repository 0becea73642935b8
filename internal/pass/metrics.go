package pass

import (
	"cmp"
	"context"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/metrics"
)

// measurement gathers a pass's metrics as it goes.
type measurement struct {
	findings metrics.Findings
	requests metrics.Requests
}

func (p *pass) measureRequests(ctx context.Context) context.Context {
	p.measured.requests.Cluster = p.key
	return linstor.WithTrace(ctx, p.measured.requests.Record)
}

// measurePlan notes that the look at the cluster went well.
func (p *pass) measurePlan(plan *evacuation.Plan) {
	found := &p.measured.findings
	found.Observed = new(true)
	if replicas, tiebreakers, known := plan.Owed(); known {
		found.OwedReplicas, found.OwedTiebreakers = &replicas, &tiebreakers
	}
}

// publishIdle publishes the metrics of a pass that ended before it had read the Machines: it failed, or the Cluster is paused.
func (p *pass) publishIdle(err error) {
	if err == nil {
		metrics.Forget(p.key)
		return
	}
	metrics.Publish(p.key, metrics.Findings{Observed: new(false)})
}

// publishMetrics publishes the metrics of a whole pass. It comes last, so that a Machine that was let go no longer counts.
func (p *pass) publishMetrics() {
	found := p.measured.findings
	held := slices.DeleteFunc(slices.Clone(p.removals), func(r *removal) bool { return !r.machine.Held() })
	if p.cluster == nil || p.governing == nil && len(held) == 0 && found.Observed == nil {
		metrics.Forget(p.key)
		return
	}

	found.LinstorUp = cmp.Or(found.LinstorUp, p.measured.requests.Answered())
	found.States, found.Blockers = map[string]int{}, map[v1alpha1.BlockerReason]int{}
	var remaining int64
	// A plan that cannot tell what is owed has not seen the cluster's volumes.
	sized := len(held) == 0 || found.OwedReplicas != nil
	for _, r := range held {
		found.States[r.state()]++
		for _, blocker := range p.blockersOf(r) {
			found.Blockers[blocker.Reason]++
		}
		if r.verdict == nil || !r.verdict.planned {
			sized = false
			continue
		}
		remaining += r.report.BytesLeft
		if at := r.report.LastProgress; r.grant.Admitted && r.standstill() == "" && !at.IsZero() &&
			(found.LastProgress.IsZero() || at.Before(found.LastProgress)) {
			found.LastProgress = at
		}
	}
	if p.site != nil {
		found.Maintenances = map[string]int{}
		for _, v := range p.visits {
			if v.verdict != nil && v.recorded() {
				found.Maintenances[v.verdict.reason]++
				for _, blocker := range v.verdict.blockers {
					found.Blockers[blocker.Reason]++
				}
			}
		}
	}
	if sized {
		found.RemainingBytes = &remaining
	}
	metrics.Publish(p.key, found)
}

// state is that of a Machine which is still held when the pass ends. If it was due for release, that has failed.
func (r *removal) state() string {
	if r.verdict == nil || r.verdict.release {
		return v1alpha1.ErrorReason
	}
	return r.verdict.reason
}

// blockersOf falls back on the record when nothing was seen, since nothing is then known to have cleared.
func (p *pass) blockersOf(r *removal) []v1alpha1.Blocker {
	if r.verdict != nil && (r.verdict.planned || r.verdict.reason != v1alpha1.ErrorReason) {
		return r.verdict.blockers
	}
	if record := p.recordOf(r.machine.NodeName(), r.machine.UID); record != nil {
		return record.Status.Blockers
	}
	return nil
}
