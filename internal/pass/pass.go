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
	"github.com/decant-project/decant/internal/background"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/connect"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/virt"
)

const (
	// restInterval is how often a cluster with nothing to do is looked at, for what a restart or a move left behind.
	restInterval = 5 * time.Minute
	// recheckInterval is for waits that no plan gives a pace to.
	recheckInterval  = 5 * time.Second
	outdatedInterval = 500 * time.Millisecond
)

// Runner runs passes. It keeps nothing between them but the calls that are still running.
type Runner struct {
	Client    client.Client
	APIReader client.Reader
	Clock     clock.PassiveClock
	// LocalNamespace is where a local policy is honoured.
	LocalNamespace string
	// Workload returns an uncached client for a cluster.
	Workload func(ctx context.Context, cluster client.ObjectKey) (client.Client, error)
	// WatchNodes sees to it that changes to a cluster's Nodes bring a pass.
	WatchNodes func(ctx context.Context, cluster client.ObjectKey) error
	// Linstor may be nil. The policy's URL is then reached over LinstorTransport.
	Linstor          connect.Connector
	LinstorTransport http.RoundTripper
	ParallelCalls    int
	// Jobs may be nil. Every call is then waited for.
	Jobs *background.Jobs
}

// pass is the state of one round.
type pass struct {
	*Runner
	key        client.ObjectKey
	cluster    *clusterv1.Cluster // nil if it is gone
	now        time.Time
	capi       *clusterapi.Client
	background *background.Pass
	machines   []clusterapi.Machine
	policies   policy.Set
	governing  *v1alpha1.EvacuationPolicy
	// under is the policy for all that belongs to no one Machine; nil if there is none.
	under    *v1alpha1.EvacuationPolicy
	records  []*v1alpha1.NodeEvacuation
	requests []*v1alpha1.NodeMaintenance
	removals []*removal

	// site is nil until the workload cluster has been observed.
	*site
	// failure is why the pass could not see all that it needs.
	failure error
	recheck time.Duration
	// settled says that nothing is under way, owed or left to tidy.
	settled  bool
	measured measurement
}

// turn is what a pass has to say about a node that leaves, for good or for a while.
type turn struct {
	report evacuation.Report
	vms    *virt.Plan // nil if no VM was planned
	grant  budget.Grant
	err    error
	// verdict is set as soon as the pass is through with the node.
	verdict *verdict
}

// Run makes one pass, and returns when the next is due; 0 if only a change calls for one.
func (r *Runner) Run(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	p := &pass{Runner: r, key: key, now: r.Clock.Now(), capi: &clusterapi.Client{Client: r.Client, APIReader: r.APIReader}}
	if active, err := p.read(ctx); !active || err != nil {
		p.publishIdle(err)
		return 0, err
	}
	p.background = r.Jobs.Begin(key.String())
	defer p.background.End()
	defer p.publishMetrics()
	ctx = p.measureRequests(ctx)
	exitErr := p.takeExits(ctx)
	workErr := errors.Join(p.work(ctx), p.unlessOutdated(p.liftExemptions(ctx)), p.releaseFormerMarkers(ctx))
	reportErr := p.unlessOutdated(errors.Join(p.publishRemovals(ctx), p.publishMaintenances(ctx), p.retireRecords(ctx)))
	return p.recheck, errors.Join(exitErr, workErr, reportErr)
}

// work observes the cluster, sees to what needs no plan, and then plans, admits and serves each node.
func (p *pass) work(ctx context.Context) error {
	if p.under = p.policyInForce(); !p.hasWork() {
		p.settled = p.under != nil
		return nil
	}
	if err := p.observe(ctx); err != nil {
		return p.holdAll(ctx, err)
	}
	nodeErr := p.unlessOutdated(errors.Join(p.noteMarker(ctx), p.applyTriggers(ctx), p.tendMaintenances(ctx), p.restoreVMs(ctx), p.recoverNodes(ctx)))
	if !p.needsPlan() {
		p.settled = p.under != nil && !p.under.Spec.Paused && !p.restoring
		p.judgeMaintenances(nil)
		return nodeErr
	}

	evacuator, plan, err := p.plan(ctx)
	if err != nil {
		return errors.Join(nodeErr, p.holdAll(ctx, err))
	}
	var settleErr error
	if p.writes() {
		settleErr = p.unlessOutdated(evacuator.Settle(ctx, plan))
	}
	if err := p.admit(plan); err != nil {
		return errors.Join(nodeErr, p.holdAll(ctx, err))
	}
	serveErr := errors.Join(p.serveRemovals(ctx, evacuator, plan), p.serveMaintenances(ctx, evacuator, plan))

	p.judgeRemovals(plan, settleErr)
	p.judgeMaintenances(settleErr)
	p.recheckIn(plan.Recheck())
	p.settled = plan.Recheck() == 0 && !p.restoring
	return errors.Join(nodeErr, settleErr, serveErr)
}

// holdAll reports that the cluster could not be observed.
func (p *pass) holdAll(ctx context.Context, cause error) error {
	p.failure, p.measured.findings.Observed = cause, new(false)
	if p.atRest() {
		// Nothing waits for this cluster, so it is not asked more often for being down. The policy's status has the cause.
		log.FromContext(ctx).Info("Could not look at a cluster that is at rest", "cause", cause.Error())
		return nil
	}
	return errors.Join(cause, p.holdRemovals(ctx, cause), p.holdMaintenances(ctx, cause))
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

func (p *pass) recheckIn(d time.Duration) {
	if d > 0 && (p.recheck == 0 || d < p.recheck) {
		p.recheck = d
	}
}

func (p *pass) recheckAt(t time.Time) {
	if !t.IsZero() {
		p.recheckIn(max(t.Sub(p.now), time.Millisecond))
	}
}
