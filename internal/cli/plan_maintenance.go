package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/preview"
	"github.com/decant-project/decant/internal/virt"
)

// site is what a plan needs of a cluster besides its storage.
type site struct {
	nodes []*corev1.Node
	fleet *virt.Fleet
	// held are the maintenances that have a slot.
	held []*maintenance.Case
	// foreign are the nodes that are out under a slot which is not this cluster's to serve.
	foreign []string
}

func (w *workload) observe(ctx context.Context) (seen *site, err error) {
	seen = &site{}
	if seen.nodes, err = nodes.List(ctx, w.kube); err != nil {
		return nil, err
	}
	if seen.fleet, err = virt.Observe(ctx, w.kube, w.app.Clock.Now()); err != nil {
		return nil, err
	}
	key := client.ObjectKeyFromObject(w.cluster)
	requests, err := maintenance.Requests(ctx, w.scope.management, key)
	if err != nil && !unknownKind(err) {
		return nil, err
	}
	var cases []*maintenance.Case
	cases, seen.foreign = maintenance.Match(key, requests, seen.nodes, w.scope.machinesOf(w.cluster))
	seen.held = filter(cases, func(c *maintenance.Case) bool { return c.Slot != nil })
	return seen, nil
}

// staying returns the Nodes that a VM could go to.
func (w *workload) staying(seen *site) []*corev1.Node {
	deleted := budget.Deleted(seen.nodes, w.scope.machinesOf(w.cluster))
	return filter(seen.nodes, func(node *corev1.Node) bool {
		_, leaving := deleted[node.Name]
		return !leaving && !slices.ContainsFunc(seen.held, func(c *maintenance.Case) bool { return c.Node == node && c.Out() })
	})
}

// addVMs says for each removal what becomes of the node's VMs. A rollout that surges offers them a twin of their node.
func (w *workload) addVMs(seen *site, result *preview.Result, rollout *preview.Rollout) {
	for i := range result.Turns {
		turn := &result.Turns[i]
		node, staying := nodes.Named(seen.nodes, turn.Node), w.staying(seen)
		if node == nil {
			continue
		}
		if rollout != nil && rollout.MaxSurge > 0 {
			twin := node.DeepCopy()
			twin.Name, twin.Spec.Unschedulable = "", false
			delete(twin.Labels, corev1.LabelHostname)
			staying = append(staying, twin)
		}
		vms := seen.fleet.Plan(virt.Demand{Node: node, Settings: w.spec.VirtualMachines, Staying: staying, Outages: turn.Outages})
		setVMs(turn, vms.Statuses)
		addBlockers(turn, vms.Blockers)
	}
}

// setVMs takes the VMs' own pods out of those that restart.
func setVMs(turn *preview.Turn, vms []v1alpha1.VirtualMachineStatus) {
	turn.VirtualMachines = vms
	for _, vm := range vms {
		launcher := strings.Replace(vm.Name, "/", "/virt-launcher-", 1) + "-"
		turn.Pods = filter(turn.Pods, func(pod string) bool { return !strings.HasPrefix(pod, launcher) })
	}
}

func addBlockers(turn *preview.Turn, blockers []v1alpha1.Blocker) {
	for _, b := range blockers {
		turn.Blockers = append(turn.Blockers, preview.Blocker{Reason: b.Reason, Subject: b.Subject, Message: b.Message})
	}
}

func (a *app) planMaintenance(ctx context.Context, name string, flags *requestFlags) error {
	s, cluster, node, err := a.readNode(ctx, name)
	if err != nil {
		return err
	}
	request, err := flags.request(cluster, node, defaultRequestor)
	if err != nil {
		return err
	}
	w, err := a.openStorage(ctx, s, cluster)
	if err != nil {
		return err
	}
	defer w.close()
	turn, err := w.previewMaintenance(ctx, request)
	if err != nil {
		return err
	}
	r := &planReport{
		Namespace: cluster.Namespace, Cluster: cluster.Name, Maintenance: true,
		Verdict: verdictOf(turn), BytesToCopy: turn.BytesToCopy, Nodes: []preview.Turn{turn},
	}
	r.Warnings = w.planWarnings(ctx, question{cluster: cluster}, r)
	if why := s.idleUnder(s.governing(cluster)); why != "" {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the maintenance would not begin, as %s; this plan is what decant would do if it did", why))
	}
	return a.printPlan(r)
}

// previewMaintenance takes a request that does not exist through the manager's own checks.
func (w *workload) previewMaintenance(ctx context.Context, request *v1alpha1.NodeMaintenance) (preview.Turn, error) {
	seen, err := w.observe(ctx)
	if err != nil {
		return preview.Turn{}, err
	}
	name, now := request.Spec.NodeName, w.app.Clock.Now()
	request.UID, request.CreationTimestamp = "preview", metav1.NewTime(now)
	cases, _ := maintenance.Match(client.ObjectKeyFromObject(w.cluster), []*v1alpha1.NodeMaintenance{request}, seen.nodes, w.scope.machinesOf(w.cluster))
	c := cases[0]
	switch {
	case c.Node == nil:
		return preview.Turn{}, fmt.Errorf("there is no Node %s in Cluster %s", name, w.cluster.Name)
	case c.Slot != nil || !c.Planned():
		return preview.Turn{}, fmt.Errorf("node %s is out of service already; see: kubectl decant status %[1]s", name)
	}
	if err := c.ObservePods(ctx, w.kube, now); err != nil {
		return preview.Turn{}, err
	}
	result, err := w.ask(ctx, seen, nil, nil, c)
	if err != nil {
		return preview.Turn{}, err
	}

	turn := result.Maintenances[0]
	c.Storage.Outages = turn.Outages
	c.PlanVMs(seen.fleet, w.spec.VirtualMachines, w.staying(seen))
	turn.Pods = c.Remaining()
	setVMs(&turn, c.VMs.Statuses)
	addBlockers(&turn, c.Blockers())
	for i := range turn.Blockers {
		turn.Blockers[i].Message = asFlags.Replace(turn.Blockers[i].Message)
	}
	err = w.addMaintenanceLimit(seen, c, &turn)
	return turn, err
}
