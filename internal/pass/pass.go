// Package pass does one round of work on one cluster. Passes of a cluster never overlap, so slots,
// sync caps and promised space cannot race.
package pass

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/connect"
	"github.com/decant-project/decant/internal/events"
	"github.com/decant-project/decant/internal/policy"
)

const (
	// restInterval is how often a cluster with nothing to do is looked at, for what a restart or a move left behind.
	restInterval = 5 * time.Minute
	// recheckInterval is for waits that no plan gives a pace to.
	recheckInterval  = 5 * time.Second
	outdatedInterval = 500 * time.Millisecond
)

// Runner runs passes. It keeps nothing between them.
type Runner struct {
	Client    client.Client
	APIReader client.Reader
	Clock     clock.PassiveClock
	// Workload returns an uncached client for a cluster.
	Workload func(ctx context.Context, cluster client.ObjectKey) (client.Client, error)
	// Linstor may be nil. The policy's URL is then reached over LinstorTransport.
	Linstor          connect.Connector
	LinstorTransport http.RoundTripper
	ParallelCalls    int
}

// pass is the state of one round.
type pass struct {
	*Runner
	key       client.ObjectKey
	cluster   *clusterv1.Cluster // nil if it is gone
	now       time.Time
	capi      *clusterapi.Client
	machines  []clusterapi.Machine
	policies  policy.Set
	governing *v1alpha1.EvacuationPolicy
	records   []*v1alpha1.NodeEvacuation
	removals  []*removal
	recheck   time.Duration
	// settled says that a plan found nothing under way, owed or left to tidy.
	settled  bool
	measured measurement
}

// removal is one deleted Machine, and what this pass has to say about it.
type removal struct {
	machine clusterapi.Machine
	policy  *v1alpha1.EvacuationPolicy // nil if it is gone
	report  evacuation.Report
	grant   budget.Grant
	done    bool
	err     error
	// verdict is set as soon as the pass is through with the Machine.
	verdict *verdict
}

// Run makes one pass, and returns when the next is due; 0 if only a change calls for one.
func (r *Runner) Run(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	p := &pass{Runner: r, key: key, now: r.Clock.Now(), capi: &clusterapi.Client{Client: r.Client, APIReader: r.APIReader}}
	if active, err := p.read(ctx); !active || err != nil {
		p.publishIdle(err)
		return 0, err
	}
	defer p.publishMetrics()
	ctx = p.measureRequests(ctx)
	exitErr := p.takeExits(ctx)
	workErr := p.work(ctx)
	reportErr := p.unlessOutdated(errors.Join(p.publish(ctx), p.retireRecords(ctx)))
	return p.recheck, errors.Join(exitErr, workErr, reportErr)
}

// work observes, admits, and evacuates each admitted node.
func (p *pass) work(ctx context.Context) error {
	request, under := p.request()
	if under == nil {
		return nil
	}
	evacuator, plan, err := p.plan(ctx, request)
	p.measurePlan(plan)
	if err != nil && p.atRest() {
		// Nothing waits for this cluster, so it is not asked more often for being down. The policy's status has the cause.
		log.FromContext(ctx).Info("Could not look at a cluster that is at rest", "cause", err.Error())
		return nil
	}
	if err != nil {
		return errors.Join(err, p.holdAll(ctx, err))
	}
	var settleErr error
	if p.writesUnder(under) {
		settleErr = p.unlessOutdated(evacuator.Settle(ctx, plan))
	}
	queue, holders, err := p.admit(plan.Reports())
	if err != nil {
		return errors.Join(err, p.holdAll(ctx, err))
	}
	for _, r := range queue {
		r.done, err = r.serve(ctx, evacuator, plan)
		r.err = p.unlessOutdated(err)
	}

	errs := []error{settleErr}
	for _, report := range plan.Reports() {
		r := p.removalOf(report.Machine)
		r.report = report
		r.verdict = r.judge(errors.Join(r.err, settleErr), holders)
		errs = append(errs, r.err)
	}
	p.recheckIn(plan.Recheck())
	p.settled = plan.Recheck() == 0
	return errors.Join(errs...)
}

func (r *removal) serve(ctx context.Context, evacuator *evacuation.Evacuator, plan *evacuation.Plan) (done bool, err error) {
	switch {
	case r.standstill() != "":
	case r.grant.Admitted:
		return evacuator.EvacuateSatellite(ctx, plan, r.machine)
	case r.report.Drained:
		return false, evacuator.PrepareSatellite(ctx, plan, r.machine)
	}
	return false, nil
}

// unlessOutdated drops an error that only says that an object changed under the pass. The next pass reads it anew.
func (p *pass) unlessOutdated(err error) error {
	if err == nil || !outdated(err) {
		return err
	}
	p.recheckIn(outdatedInterval)
	return nil
}

// outdated requires each of several joined errors to be such a one.
func outdated(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !outdated(err) })
	}
	return apierrors.IsConflict(err) || errors.Is(err, clusterapi.ErrMachineChanged)
}

func (p *pass) plan(ctx context.Context, request evacuation.Request) (*evacuation.Evacuator, *evacuation.Plan, error) {
	workload, err := p.workload(ctx)
	if err != nil {
		return nil, nil, err
	}
	address, transport, err := p.linstor(ctx, request.Policy.Linstor)
	if err != nil {
		return nil, nil, err
	}
	evacuator := &evacuation.Evacuator{
		Client: workload, Recorder: events.NewRecorder(ctx, workload, p.Clock), MachineClient: p.capi,
		LinstorURL: address, LinstorTransport: transport, Clock: p.Clock, ParallelCalls: p.ParallelCalls,
	}
	plan, err := evacuator.Plan(ctx, request)
	return evacuator, plan, err
}

// admit hands out the slots, and returns the removals in the order in which they are served.
func (p *pass) admit(reports []evacuation.Report) (queue []*removal, holders []string, err error) {
	claims := make([]budget.Claim, 0, len(reports))
	for _, report := range reports {
		r := p.removalOf(report.Machine)
		r.report = report
		slots, err := policy.Slots(r.spec(), p.protectedBy(r.policy))
		if err != nil {
			return nil, nil, err
		}
		stuck := !report.Ready || r.standstill() != ""
		claims = append(claims, budget.Claim{
			ID: r.machine.UID, Node: r.machine.NodeName(), Slots: slots,
			Holder: report.HoldsSlot, Exempt: !report.NeedsSlot && !stuck, Stuck: stuck,
		})
		queue = append(queue, r)
	}
	grants, holders := budget.Admit(claims)
	for _, r := range queue {
		r.grant = grants[r.machine.UID]
	}
	return queue, holders, nil
}

func (p *pass) protectedBy(under *v1alpha1.EvacuationPolicy) int {
	count := 0
	for _, m := range p.machines {
		if under != nil && policy.SelectsMachine(under, m.Machine) {
			count++
		}
	}
	return count
}

func (p *pass) removalOf(m clusterapi.Machine) *removal {
	for _, r := range p.removals {
		if r.machine.UID == m.UID {
			return r
		}
	}
	return nil
}

func (p *pass) recheckIn(d time.Duration) {
	if d > 0 && (p.recheck == 0 || d < p.recheck) {
		p.recheck = d
	}
}
