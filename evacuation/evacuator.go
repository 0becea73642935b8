// Package evacuation moves LINSTOR volumes off nodes that are removed or maintained, and proves that it is safe to let them go.
//
// The work is done in passes. A pass makes one [Plan] with [Evacuator.Plan], calls [Evacuator.Settle], and then
// calls [Evacuator.EvacuateSatellite] for each node that it admits. No call waits for data and none remembers
// anything: what must survive is stored on the Machines, on the Nodes and in LINSTOR.
package evacuation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/background"
	"github.com/decant-project/decant/internal/linstor"
)

// SatelliteEvacuatedCondition is the condition to set, once EvacuateSatellite returns true, before the Machine is released.
const SatelliteEvacuatedCondition = v1alpha1.SatelliteEvacuatedCondition

// Evacuator empties the nodes of one workload cluster. Only one pass may run for a cluster at a time.
type Evacuator struct {
	// Client is for the workload cluster, and must not be cached.
	Client client.Client
	// Recorder takes events about the workload cluster's claims. It may be nil.
	Recorder events.EventRecorder
	// MachineClient is for the management cluster.
	MachineClient *clusterapi.Client
	// LinstorURL is the address of the cluster's LINSTOR controller. It is not used if the policy has linstor.disabled.
	LinstorURL string
	// LinstorTransport carries the requests to LINSTOR. Nil means the default transport.
	LinstorTransport http.RoundTripper
	// Clock is the only source of time. Nil means the real one.
	Clock clock.PassiveClock
	// ParallelCalls is how many calls are waited for at once. 0 means 8.
	ParallelCalls int
	// Background lets the manager's slow calls outlive their pass. With nil, every call is waited for.
	Background *background.Pass
}

func (e *Evacuator) parallelCalls() int { return cmp.Or(e.ParallelCalls, defaultParallelCalls) }

// Request says what to plan.
type Request struct {
	// Cluster names the Cluster. With the name v1alpha1.LocalCluster, there is none, and there are no Machines.
	Cluster client.ObjectKey
	// Policy says whether there is a LINSTOR, and limits the copies that belong to no removal.
	Policy v1alpha1.EvacuationPolicySpec
	// Machines are all of the Cluster's, freshly read.
	Machines []clusterapi.Machine
	// Removals are those of them that leave. They must have a Node.
	Removals []Removal
	// Maintenances are the nodes that are wanted for maintenance, are in it, or are returning from it.
	Maintenances []Maintenance
	// Dormant are pods that will be made only once a node has left, such as those of stopped VMs. Their volumes go
	// where they can run, and do not wait for them.
	Dormant []*corev1.Pod

	// survey has LINSTOR judged although no node is wanted: whether it is the cluster's own, and new enough.
	survey bool
}

// Removal is a Machine that leaves, and the policy that it leaves under.
type Removal struct {
	Machine clusterapi.Machine
	Policy  v1alpha1.EvacuationPolicySpec
	// HoldDrain keeps the pre-drain hook on for a reason of the caller's, such as a VM that has yet to leave.
	HoldDrain bool
}

// Plan observes the cluster, and works out where each volume goes and what stands in the way. It changes nothing.
func (e *Evacuator) Plan(ctx context.Context, request Request) (*Plan, error) {
	var storage *linstor.Client
	if !request.Policy.Linstor.Disabled {
		var err error
		transport := e.Background.Transport(e.LinstorTransport)
		if storage, err = linstor.New(e.LinstorURL, transport); err != nil {
			return nil, err
		}
	}

	now := clock.PassiveClock(clock.RealClock{})
	if e.Clock != nil {
		now = e.Clock
	}
	seen, err := observer{kube: e.Client, storage: storage, background: e.Background, parallel: e.parallelCalls()}.observe(ctx, request, now.Now())
	if err != nil {
		return nil, err
	}
	seen.readAt = now.Now().UTC()
	return newPlan(seen, storage), nil
}

// EvacuateSatellite takes the removal of an admitted Machine one step further, and releases its pre-drain hook
// when the time has come. It is called with each new plan, and returns true once a second look has proved that
// nothing depends on the node's disks. The caller then records that, and releases the Machine.
func (e *Evacuator) EvacuateSatellite(ctx context.Context, plan *Plan, machine clusterapi.Machine) (bool, error) {
	r, err := plan.removalOf(machine.UID)
	if err != nil {
		return false, err
	}
	return actor{Evacuator: e, plan: plan}.serve(ctx, r)
}

func (a actor) serve(ctx context.Context, r *removal) (bool, error) {
	if !r.mayProceed() {
		return false, nil
	}
	if err := a.admit(ctx, r); err != nil {
		return false, err
	}
	if closed, err := a.closeNode(ctx, r); !closed {
		return false, err
	}

	next := a.plan.evacuate(r)
	err := a.apply(ctx, next.steps)
	if r.drainable = next.drainable; r.drainable && !r.holdDrain {
		err = errors.Join(err, a.releaseDrain(ctx, r))
	}
	if err != nil || !next.done || r.holdDrain || r.at(MaintenanceAdmitted) {
		return false, err
	}
	return a.prove(ctx, r)
}

// PrepareSatellite closes a node that was drained before its turn, and lets its Pending pods run elsewhere.
// It takes no slot and copies nothing.
func (e *Evacuator) PrepareSatellite(ctx context.Context, plan *Plan, machine clusterapi.Machine) error {
	r, err := plan.removalOf(machine.UID)
	if err != nil || !r.mayProceed() {
		return err
	}
	act := actor{Evacuator: e, plan: plan}
	if closed, err := act.closeNode(ctx, r); !closed {
		return err
	}
	return act.apply(ctx, plan.prepareAll(r))
}

// Settle does the work that belongs to no admitted node: it sees copies through, places what is owed,
// and tidies up after Machines that are gone.
func (e *Evacuator) Settle(ctx context.Context, plan *Plan) error {
	act := actor{Evacuator: e, plan: plan}
	var errs []error
	for _, r := range plan.removals {
		errs = append(errs, act.track(ctx, r))
	}
	if plan.obstacle == nil {
		errs = append(errs, act.apply(ctx, plan.upkeepAll(plan.volumes)), act.tidy(ctx))
	}
	return errors.Join(errs...)
}

// prove looks at everything again, since releasing a Machine cannot be undone.
func (a actor) prove(ctx context.Context, r *removal) (bool, error) {
	request, err := a.reread(ctx, a.plan.request)
	if err != nil {
		return false, err
	}
	fresh, err := a.Plan(ctx, request)
	if err != nil {
		return false, fmt.Errorf("proving that %s may go: %w", r.nodeName(), err)
	}
	again, err := fresh.removalOf(r.uid())
	if err != nil {
		return false, err
	}
	if !again.mayProceed() || !fresh.evacuate(again).done {
		a.plan.recheckIn(recheckSoon)
		return false, nil
	}
	if noted, err := a.noteProof(ctx, again); !noted {
		return false, err
	}
	r.acceptedLosses = again.acceptedLosses
	return true, nil
}

func (a actor) reread(ctx context.Context, request Request) (Request, error) {
	if request.Cluster.Name == v1alpha1.LocalCluster {
		return request, nil
	}
	machines, err := a.MachineClient.List(ctx, request.Cluster)
	if err != nil {
		return Request{}, err
	}
	fresh := Request{Cluster: request.Cluster, Policy: request.Policy, Machines: machines, Maintenances: request.Maintenances}
	for _, removal := range request.Removals {
		for _, machine := range machines {
			if machine.UID == removal.Machine.UID && machine.Held() {
				fresh.Removals = append(fresh.Removals, Removal{Machine: machine, Policy: removal.Policy})
			}
		}
	}
	return fresh, nil
}
