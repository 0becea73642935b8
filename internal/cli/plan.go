package cli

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
	"github.com/decant-project/decant/internal/preview"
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
	Nodes []preview.Turn `json:"nodes"`
	// Restores are the copies that give owed replicas back on the way.
	Restores []preview.Volume `json:"restores,omitempty"`
	// AlsoLeaving are the other nodes that are being removed. They do not count in the verdict or the totals.
	AlsoLeaving []preview.Turn `json:"alsoLeaving,omitempty"`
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
	rollout  *preview.Rollout
}

func (a *app) planCommand() *cobra.Command {
	var deployment string
	var forMaintenance bool
	flags := newRequestFlags()
	cmd := &cobra.Command{
		Use:   "plan (NODE [--maintenance] | --rollout MACHINEDEPLOYMENT)",
		Short: "Show what removing or maintaining a node, or rolling a MachineDeployment, would do",
		Long: `Show each volume's target, the bytes to copy, the pods that will restart and
every blocker. It changes nothing, and works before decant is installed.

The exit code is 0 if the nodes can go, 2 if one is blocked, and 1 on an error.`,
		Example: `  kubectl decant plan worker-3 --cluster prod
  kubectl decant plan worker-3 --maintenance --last-replica Move
  kubectl decant plan --rollout prod-workers -o json`,
		ValidArgsFunction: firstArgument(a.completeNodes),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 1 || (len(args) == 1) == (deployment != ""):
				return errors.New("name one node, or pass --rollout MACHINEDEPLOYMENT")
			case forMaintenance && deployment != "":
				return errors.New("--maintenance is for one node, not for a rollout")
			case forMaintenance:
				return a.planMaintenance(cmd.Context(), args[0], flags)
			case flags.given() != "":
				return fmt.Errorf("--%s needs --maintenance", flags.given())
			}
			return a.plan(cmd.Context(), args, deployment)
		},
	}
	cmd.Flags().StringVar(&deployment, "rollout", "", "Plan the replacement of this MachineDeployment's Machines")
	cmd.Flags().BoolVar(&forMaintenance, "maintenance", false, "Plan what kubectl decant drain would do, and take its flags")
	cmd.Flags().AddFlagSet(flags.FlagSet)
	completeFlag(cmd, "rollout", a.completeDeployments)
	a.addStorageFlags(cmd)
	return cmd
}

func (a *app) plan(ctx context.Context, args []string, deployment string) error {
	s, err := a.readScope(ctx)
	if err != nil {
		return err
	}
	var q question
	if deployment != "" {
		q, err = s.askRollout(ctx, deployment)
	} else {
		q, err = s.askNode(args[0])
	}
	if err != nil {
		return err
	}
	w, err := a.openStorage(ctx, s, q.cluster)
	if err != nil {
		return err
	}
	defer w.close()
	result, err := w.preview(ctx, q.machines, q.rollout)
	if err != nil {
		return err
	}

	r := newPlanReport(q, result)
	if q.rollout != nil {
		r.Rollout = &rolloutReport{MachineDeployment: deployment, MaxSurge: q.rollout.MaxSurge, MaxUnavailable: q.rollout.MaxUnavailable}
	}
	r.Warnings = w.planWarnings(ctx, q, r)
	return a.printPlan(r)
}

func (a *app) printPlan(r *planReport) error {
	if err := a.print(r); err != nil || r.Verdict != verdictBlocked {
		return err
	}
	return errBlocked
}

func (s *scope) askNode(name string) (question, error) {
	m, err := s.machine(name)
	if err != nil && !s.withClusterAPI {
		return question{}, errors.New("without Cluster API no node is removed; pass --maintenance")
	} else if err != nil {
		return question{}, err
	}
	if m.NodeName() == "" {
		return question{}, fmt.Errorf("the Machine %s has no Node yet", m.Name)
	}
	cluster, err := s.clusterNamed(m.Namespace, m.Spec.ClusterName)
	return question{cluster: cluster, machines: []clusterapi.Machine{m}}, err
}

// askRollout is about the rest of the rollout under way or, with none, about the next one.
func (s *scope) askRollout(ctx context.Context, name string) (question, error) {
	deployment := &clusterv1.MachineDeployment{}
	if err := s.management.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, deployment); err != nil {
		return question{}, fmt.Errorf("reading the MachineDeployment %s: %w", s.where(), err)
	}
	if !s.chosen(deployment.Spec.ClusterName) {
		return question{}, fmt.Errorf("MachineDeployment %s belongs to Cluster %s, not %s", name, deployment.Spec.ClusterName, s.wanted)
	}
	cluster, err := s.clusterNamed(s.namespace, deployment.Spec.ClusterName)
	if err != nil {
		return question{}, err
	}
	rollout, err := paceOf(deployment)
	if err != nil {
		return question{}, fmt.Errorf("reading the strategy of MachineDeployment %s: %w", name, err)
	}

	members := filter(s.machinesOf(cluster), func(m clusterapi.Machine) bool { return m.Labels[clusterv1.MachineDeploymentNameLabel] == name })
	underWay := slices.ContainsFunc(members, outdated)
	var old []clusterapi.Machine
	for _, m := range members {
		switch {
		case !m.Deleting() && (m.NodeName() == "" || underWay && !outdated(m)):
			rollout.New = append(rollout.New, m.Name)
		case !m.Deleting() || leaving(m) && m.NodeName() != "":
			old = append(old, m)
		}
	}
	slices.SortStableFunc(old, inDeletionOrder(deployment.Spec.Deletion.Order))
	rollout.Old = names(old)
	return question{cluster: cluster, machines: old, rollout: rollout}, nil
}

func outdated(m clusterapi.Machine) bool {
	return meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineUpToDateCondition)
}

// paceOf reads a strategy with Cluster API's defaults and rounding. OnDelete is taken as one deletion at a time.
func paceOf(deployment *clusterv1.MachineDeployment) (*preview.Rollout, error) {
	rollout := &preview.Rollout{Replicas: int(ptr.Deref(deployment.Spec.Replicas, 1))}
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

func newPlanReport(q question, result *preview.Result) *planReport {
	r := &planReport{Namespace: q.cluster.Namespace, Cluster: q.cluster.Name, Verdict: verdictCanGo, Nodes: []preview.Turn{}, Restores: result.Restores}
	for _, turn := range result.Turns {
		if !slices.Contains(names(q.machines), turn.Machine) {
			r.AlsoLeaving = append(r.AlsoLeaving, turn)
			continue
		}
		r.Nodes = append(r.Nodes, turn)
		r.BytesToCopy += turn.BytesToCopy
		if verdict := verdictOf(turn); verdict != verdictCanGo && r.Verdict != verdictBlocked {
			r.Verdict = verdict
		}
	}
	for _, restore := range r.Restores {
		r.BytesToCopy += restore.BytesToCopy
	}
	return r
}

func verdictOf(turn preview.Turn) string {
	switch {
	case len(turn.Blockers) > 0:
		return verdictBlocked
	case len(turn.Waits) > 0:
		return verdictWaiting
	default:
		return verdictCanGo
	}
}

// planWarnings finds what would keep the plan from being carried out as it stands.
func (w *workload) planWarnings(ctx context.Context, q question, r *planReport) []string {
	var warnings []string
	for _, group := range w.scope.groupUnprotected(q.machines) {
		warnings = append(warnings, fmt.Sprintf("nothing would hold %s, as %s; this plan is what decant would do if it did",
			text.List(group.nodes), group.why))
	}
	if standstill := w.scope.standstill(q.cluster); standstill != "" {
		warnings = append(warnings, standstill)
	}
	if nodes := r.nodesAssumingRetain(); len(nodes) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"the Piraeus operator is set to evacuate %s itself; this plan assumes deletionPolicy Retain", text.List(nodes)))
	}

	pinned := r.volumesWhere(func(v preview.Volume) bool { return v.AffinityChanges })
	if len(pinned) == 0 {
		return warnings
	}
	if found := w.checkAffinityController(ctx); found.Result != resultOK {
		warnings = append(warnings, fmt.Sprintf("the node affinity of %s has to change: %s", text.List(pinned), found.Message))
	}
	return warnings
}

func (r *planReport) nodesAssumingRetain() []string {
	var nodes []string
	for _, turn := range r.Nodes {
		if turn.AssumesRetain {
			nodes = append(nodes, turn.Node)
		}
	}
	return nodes
}

// volumesWhere names the volumes that match in any turn.
func (r *planReport) volumesWhere(match func(preview.Volume) bool) []string {
	var found []string
	for _, turn := range r.Nodes {
		for _, v := range filter(turn.Volumes, match) {
			found = append(found, v.String())
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// unprotectedGroup is the nodes that decant would not hold for one reason.
type unprotectedGroup struct {
	why   string
	nodes []string
}

func (s *scope) groupUnprotected(machines []clusterapi.Machine) []unprotectedGroup {
	var groups []unprotectedGroup
	for _, m := range machines {
		why := s.unprotected(m)
		if why == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(g unprotectedGroup) bool { return g.why == why })
		if i < 0 {
			i, groups = len(groups), append(groups, unprotectedGroup{why: why})
		}
		groups[i].nodes = append(groups[i].nodes, cmp.Or(m.NodeName(), m.Name))
	}
	return groups
}
