package pass

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/events"
	"github.com/decant-project/decant/internal/journal"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/virt"
)

// site is what a pass has seen of the workload cluster, apart from its storage.
type site struct {
	kube   client.Client
	keeper *maintenance.Keeper
	nodes  []*corev1.Node
	// leaving are the nodes whose Machines have been deleted.
	leaving map[string]bool
	fleet   *virt.Fleet
	visits  []*visit
	// foreign are the nodes that are out under a slot which is not this cluster's to serve.
	foreign []string

	// inService are the Machines that need no exemption from remediation.
	inService []clusterapi.Machine
	// triggerWait says why no triggered request is admitted now.
	triggerWait string
	// triggersInvalid says that the rules cannot be read, so that it is unknown which requests they still want.
	triggersInvalid bool
	// restoring says that a VM has yet to be started again.
	restoring bool
}

func (p *pass) observe(ctx context.Context) (err error) {
	s := &site{leaving: map[string]bool{}}
	if s.kube, err = p.workload(ctx); err != nil {
		return err
	}
	if len(p.requests) > 0 || p.followsNodes() {
		if err := p.WatchNodes(ctx, p.key); err != nil {
			return fmt.Errorf("watching Nodes: %w", err)
		}
	}
	if s.nodes, err = nodes.List(ctx, s.kube); err != nil {
		return err
	}
	if s.fleet, err = virt.Observe(ctx, s.kube, p.now); err != nil {
		return err
	}
	for node := range budget.Deleted(s.nodes, p.machines) {
		s.leaving[node] = true
	}

	var cases []*maintenance.Case
	cases, s.foreign = maintenance.Match(p.key, p.requests, s.nodes, p.machines)
	for _, c := range cases {
		s.visits = append(s.visits, &visit{Case: c})
	}
	s.keeper = &maintenance.Keeper{
		Management: p.Client, Workload: s.kube, Now: p.now,
		Journal: journal.Journal{Recorder: events.NewRecorder(ctx, s.kube, p.Clock), Cluster: p.key},
	}
	p.site = s
	return nil
}

// followsNodes reports whether the policy has anything that goes by the state of the Nodes.
func (p *pass) followsNodes() bool {
	return p.governing != nil && (len(p.governing.Spec.Triggers.Rules) > 0 || p.governing.Spec.NodeDown != nil || p.governing.Spec.Promotion != nil)
}

// staying returns the Nodes that are not on their way out.
func (s *site) staying() []*corev1.Node {
	out := map[*corev1.Node]bool{}
	for _, v := range s.visits {
		out[v.Node] = out[v.Node] || v.Out()
	}
	return slices.DeleteFunc(slices.Clone(s.nodes), func(node *corev1.Node) bool { return s.leaving[node.Name] || out[node] })
}

// plan decides about the volumes of every node in play, and about its pods and VMs.
func (p *pass) plan(ctx context.Context) (*evacuation.Evacuator, *evacuation.Plan, error) {
	request := evacuation.Request{Cluster: p.key, Policy: p.under.Spec, Machines: p.machines, Dormant: p.fleet.Dormant()}
	staying := p.staying()
	for _, r := range p.openRemovals() {
		p.planVMs(r, staying)
		request.Removals = append(request.Removals, evacuation.Removal{Machine: r.machine, Policy: *r.spec(), HoldDrain: r.vms != nil && r.vms.Pending})
	}
	planned := p.plannedVisits()
	for _, v := range planned {
		if err := v.ObservePods(ctx, p.kube, p.now); err != nil {
			return nil, nil, err
		}
		request.Maintenances = append(request.Maintenances, v.ForPlanner(p.fleet))
	}

	address, transport, err := p.linstor(ctx, p.under.Spec.Linstor)
	if err != nil {
		return nil, nil, err
	}
	evacuator := &evacuation.Evacuator{
		Client: p.kube, Recorder: p.keeper.Journal.Recorder, MachineClient: p.capi,
		LinstorURL: address, LinstorTransport: transport, Clock: p.Clock, ParallelCalls: p.ParallelCalls, Background: p.background,
	}
	plan, err := evacuator.Plan(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	p.measurePlan(plan)
	for _, r := range p.inOrder(plan) {
		if len(r.report.Outages) > 0 {
			p.planVMs(r, staying)
		}
	}
	for _, v := range planned {
		v.Storage = plan.MaintenanceReport(v.ID())
		v.PlanVMs(p.fleet, p.under.Spec.VirtualMachines, staying)
	}
	return evacuator, plan, nil
}

func (p *pass) workload(ctx context.Context) (client.Client, error) {
	workload, err := p.Workload(ctx, p.key)
	if err != nil {
		return nil, fmt.Errorf("reaching the workload cluster: %w", err)
	}
	return workload, nil
}

func (p *pass) linstor(ctx context.Context, access v1alpha1.LinstorAccess) (string, http.RoundTripper, error) {
	if p.Linstor == nil || access.Disabled {
		return access.URL, p.LinstorTransport, nil
	}
	address, transport, err := p.Linstor.Connect(ctx, p.key, access)
	if err != nil {
		p.measured.findings.LinstorUp = new(false)
		return "", nil, fmt.Errorf("LINSTOR is unreachable: %w", err)
	}
	return address, transport, nil
}
