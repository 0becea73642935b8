// Package plan shows what a removal, a rollout or a maintenance would do.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/cli/app"
	"github.com/decant-project/decant/internal/cli/check"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/simulate"
	"github.com/decant-project/decant/internal/text"
)

// The verdicts of a plan.
const (
	verdictCanGo   = "CanGo"
	verdictWaiting = "Waiting"
	verdictBlocked = "Blocked"
)

type planReport struct {
	Namespace string         `json:"namespace"`
	Cluster   string         `json:"cluster"`
	Rollout   *rolloutReport `json:"rollout,omitempty"`
	// Maintenance says that the node is to come back.
	Maintenance bool `json:"maintenance,omitempty"`

	Verdict     string   `json:"verdict"`
	BytesToCopy int64    `json:"bytesToCopy"`
	Warnings    []string `json:"warnings,omitempty"`
	// Nodes are those that were asked about.
	Nodes []simulate.Node `json:"nodes"`
	// Restores are the copies that give owed replicas back on the way.
	Restores []simulate.Volume `json:"restores,omitempty"`
	// AlsoLeaving are the other nodes that are being removed. They do not count in the verdict or the totals.
	AlsoLeaving []simulate.Node `json:"alsoLeaving,omitempty"`
}

type rolloutReport struct {
	MachineDeployment string `json:"machineDeployment"`
	MaxSurge          int    `json:"maxSurge"`
	MaxUnavailable    int    `json:"maxUnavailable"`
}

// question is what a plan is asked for.
type question struct {
	cluster  *clusterv1.Cluster
	machines []clusterapi.Machine
	rollout  *simulate.Rollout
}

// Command is kubectl decant plan.
func Command(a *app.App) *cobra.Command {
	var deployments []string
	var forMaintenance bool
	flags := app.NewRequestFlags()
	cmd := &cobra.Command{
		Use:   "plan (NODE [--maintenance] | --rollout MACHINEDEPLOYMENT)",
		Short: "Show what removing or maintaining a node, or rolling a MachineDeployment, would do",
		Long: `Show each volume's target, the bytes to copy, the pods that will restart and
every blocker. It changes nothing, and works before decant is installed.

The exit code is 0 if the nodes can go, 2 if one is blocked, and 1 on an error.`,
		Example: `  kubectl decant plan worker-3 --cluster prod
  kubectl decant plan worker-3 --maintenance --last-replica Move
  kubectl decant plan --rollout prod-workers -o json`,
		ValidArgsFunction: app.FirstArgument(a.CompleteNodes),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch deployment := cmp.Or(deployments...); {
			case len(deployments) > 1:
				return errors.New("--rollout is given more than once; plan one MachineDeployment at a time")
			case len(args) > 1 || (len(args) == 1) == (deployment != ""):
				return errors.New("name one node, or pass --rollout MACHINEDEPLOYMENT")
			case forMaintenance && deployment != "":
				return errors.New("--maintenance is for one node, not for a rollout")
			case forMaintenance:
				return Maintenance(cmd.Context(), a, args[0], flags)
			case flags.Given() != "":
				return fmt.Errorf("--%s needs --maintenance", flags.Given())
			}
			return plan(cmd.Context(), a, args, cmp.Or(deployments...))
		},
	}
	cmd.Flags().StringArrayVar(&deployments, "rollout", nil, "Plan the replacement of the Machines of this `MachineDeployment`")
	cmd.Flags().BoolVar(&forMaintenance, "maintenance", false, "Plan what kubectl decant drain would do, and take its flags")
	cmd.Flags().AddFlagSet(flags.FlagSet)
	app.CompleteFlag(cmd, "rollout", a.CompleteDeployments)
	a.AddStorageFlags(cmd)
	return cmd
}

func plan(ctx context.Context, a *app.App, args []string, deployment string) error {
	s, err := a.ReadScope(ctx)
	if err != nil {
		return err
	}
	var q question
	if deployment != "" {
		q, err = askRollout(ctx, s, deployment)
	} else {
		q.machines = make([]clusterapi.Machine, 1)
		q.machines[0], q.cluster, err = s.Removable(args[0])
	}
	if err != nil {
		return err
	}
	w, err := a.OpenStorage(ctx, s, q.cluster)
	if err != nil {
		return err
	}
	defer w.Close()
	result, err := w.Preview(ctx, q.machines, q.rollout)
	if err != nil {
		return err
	}

	r := newPlanReport(q, result)
	if q.rollout != nil {
		r.Rollout = &rolloutReport{MachineDeployment: deployment, MaxSurge: q.rollout.MaxSurge, MaxUnavailable: q.rollout.MaxUnavailable}
	}
	r.Warnings = planWarnings(ctx, w, q, r)
	return printPlan(a, r)
}

func printPlan(a *app.App, r *planReport) error {
	if err := a.Print(r); err != nil || r.Verdict != verdictBlocked {
		return err
	}
	return app.ErrBlocked
}

// askRollout is about the rest of the rollout under way or, with none, about the next one.
func askRollout(ctx context.Context, s *app.Scope, name string) (question, error) {
	deployment := &clusterv1.MachineDeployment{}
	if err := s.Management.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, deployment); err != nil {
		return question{}, fmt.Errorf("reading the MachineDeployment %s: %w", s.Where(), err)
	}
	if !s.Chosen(deployment.Spec.ClusterName) {
		return question{}, fmt.Errorf("MachineDeployment %s belongs to Cluster %s, not %s", name, deployment.Spec.ClusterName, s.Wanted)
	}
	cluster, err := s.ClusterNamed(s.Namespace, deployment.Spec.ClusterName)
	if err != nil {
		return question{}, err
	}
	rollout, err := paceOf(deployment)
	if err != nil {
		return question{}, fmt.Errorf("reading the strategy of MachineDeployment %s: %w", name, err)
	}

	members := seq.Filter(s.MachinesOf(cluster), func(m clusterapi.Machine) bool { return m.Labels[clusterv1.MachineDeploymentNameLabel] == name })
	underWay := slices.ContainsFunc(members, outdated)
	var old []clusterapi.Machine
	for _, m := range members {
		switch {
		case !m.Deleting() && (m.NodeName() == "" || underWay && !outdated(m)):
			rollout.New = append(rollout.New, m.Name)
		case !m.Deleting() || m.Leaving() && m.NodeName() != "":
			old = append(old, m)
		}
	}
	slices.SortStableFunc(old, inDeletionOrder(deployment.Spec.Deletion.Order))
	return question{cluster: cluster, machines: old, rollout: rollout}, nil
}

func outdated(m clusterapi.Machine) bool {
	return meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineUpToDateCondition)
}

// paceOf reads a strategy with Cluster API's defaults and rounding. OnDelete is taken as one deletion at a time.
func paceOf(deployment *clusterv1.MachineDeployment) (*simulate.Rollout, error) {
	rollout := &simulate.Rollout{Replicas: int(ptr.Deref(deployment.Spec.Replicas, 1))}
	if strategy := deployment.Spec.Rollout.Strategy; strategy.Type != clusterv1.OnDeleteMachineDeploymentStrategyType {
		var surgeErr, unavailableErr error
		rollout.MaxSurge, surgeErr = intstr.GetScaledValueFromIntOrPercent(
			intstr.ValueOrDefault(strategy.RollingUpdate.MaxSurge, intstr.FromInt32(1)), rollout.Replicas, true)
		rollout.MaxUnavailable, unavailableErr = intstr.GetScaledValueFromIntOrPercent(
			intstr.ValueOrDefault(strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(0)), rollout.Replicas, false)
		if err := errors.Join(surgeErr, unavailableErr); err != nil {
			return nil, err
		}
	}
	if rollout.MaxSurge == 0 && rollout.MaxUnavailable == 0 {
		rollout.MaxUnavailable = 1
	}
	return rollout, nil
}

// inDeletionOrder follows a MachineSet: the marked, then the unhealthy, then by age if it is told to.
func inDeletionOrder(order clusterv1.MachineSetDeletionOrder) func(a, b clusterapi.Machine) int {
	rank := func(m clusterapi.Machine) int {
		_, marked := m.Annotations[clusterv1.DeleteMachineAnnotation]
		switch healthy := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineNodeHealthyCondition); {
		case marked:
			return 0
		case healthy != nil && healthy.Status != metav1.ConditionTrue:
			return 1
		default:
			return 2
		}
	}
	return func(a, b clusterapi.Machine) int {
		byAge := 0
		switch order {
		case clusterv1.OldestMachineSetDeletionOrder:
			byAge = a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		case clusterv1.NewestMachineSetDeletionOrder:
			byAge = b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
		}
		return cmp.Or(cmp.Compare(rank(a), rank(b)), byAge)
	}
}

func newPlanReport(q question, result *simulate.Result) *planReport {
	r := &planReport{Namespace: q.cluster.Namespace, Cluster: q.cluster.Name, Verdict: verdictCanGo, Nodes: []simulate.Node{}, Restores: result.Restores}
	for _, node := range result.Removals {
		if !slices.Contains(app.Names(q.machines), node.Machine) {
			r.AlsoLeaving = append(r.AlsoLeaving, node)
			continue
		}
		r.Nodes = append(r.Nodes, node)
		r.BytesToCopy += node.BytesToCopy
		if verdict := verdictOf(node); verdict != verdictCanGo && r.Verdict != verdictBlocked {
			r.Verdict = verdict
		}
	}
	for _, restore := range r.Restores {
		r.BytesToCopy += restore.BytesToCopy
	}
	return r
}

func verdictOf(node simulate.Node) string {
	switch {
	case len(node.Blockers) > 0:
		return verdictBlocked
	case len(node.Waits) > 0:
		return verdictWaiting
	default:
		return verdictCanGo
	}
}

// planWarnings finds what would keep the plan from being carried out as it stands.
func planWarnings(ctx context.Context, w *app.Workload, q question, r *planReport) []string {
	var warnings []string
	for _, group := range w.Scope.GroupUnprotected(q.machines) {
		warnings = append(warnings, fmt.Sprintf("nothing would hold %s, as %s; this plan is what decant would do if it did",
			text.List(group.Nodes), group.Why))
	}
	if standstill := w.Scope.Standstill(q.cluster); standstill != "" {
		warnings = append(warnings, standstill)
	}
	if nodes := r.nodesAssumingRetain(); len(nodes) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"the Piraeus operator is set to evacuate %s itself; this plan assumes deletionPolicy Retain", text.List(nodes)))
	}

	pinned := r.volumesWhere(func(v simulate.Volume) bool { return v.AffinityChanges })
	if len(pinned) == 0 {
		return warnings
	}
	if found := check.AffinityController(ctx, w); found.Result != check.ResultOK {
		warnings = append(warnings, fmt.Sprintf("the node affinity of %s has to change: %s", text.List(pinned), found.Message))
	}
	return warnings
}

func (r *planReport) nodesAssumingRetain() []string {
	var nodes []string
	for _, node := range r.Nodes {
		if node.AssumesRetain {
			nodes = append(nodes, node.Node)
		}
	}
	return nodes
}

// volumesWhere names the volumes that match in any node.
func (r *planReport) volumesWhere(match func(simulate.Volume) bool) []string {
	var found []string
	for _, node := range r.Nodes {
		for _, v := range seq.Filter(node.Volumes, match) {
			found = append(found, v.String())
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
