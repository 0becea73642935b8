package model

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/test/rig/kube"
)

// deployments models MachineDeployments. Their MachineSets live here, not in the store, since nothing else reads them.
type deployments struct {
	clusters
	sets map[types.UID][]*machineSet
}

func newDeployments(stores clusters) *deployments {
	return &deployments{clusters: stores, sets: map[types.UID][]*machineSet{}}
}

func (d *deployments) step(tick *Tick) {
	for _, deployment := range kube.All[*clusterv1.MachineDeployment](d.management) {
		cluster := d.activeCluster(deployment, deployment.Spec.ClusterName)
		if cluster == nil || isDeleting(cluster) {
			continue
		}
		sets := d.revisions(tick, deployment, d.machinesOf(cluster))
		current, old := sets[len(sets)-1], sets[:len(sets)-1]
		// A change to a MachineSet has its MachineDeployment reconciled again.
		for plan, before := newRollout(deployment), []int(nil); !slices.Equal(before, sizesOf(sets)); {
			before = sizesOf(sets)
			plan.scaleCurrent(current, old)
			plan.scaleOld(current, old)
		}
		for _, set := range sets {
			d.syncSet(tick, deployment, set, set == current)
		}
	}
}

func sizesOf(sets []*machineSet) (sizes []int) {
	for _, set := range sets {
		sizes = append(sizes, set.wanted)
	}
	return sizes
}

// revisions returns a deployment's sets with their Machines, oldest first. The last one has the current template.
func (d *deployments) revisions(tick *Tick, deployment *clusterv1.MachineDeployment, machines []*clusterv1.Machine) []*machineSet {
	sets := d.sets[deployment.UID]
	if len(sets) == 0 || isOutdated(tick, deployment, sets[len(sets)-1]) {
		sets = append(sets, newMachineSet(deployment, len(sets)+1, tick.Now))
		d.sets[deployment.UID] = sets
	}
	for _, set := range sets {
		set.machines = set.machines[:0]
		for _, machine := range machines {
			if machine.Labels[clusterv1.MachineSetNameLabel] == set.name {
				set.machines = append(set.machines, machine)
			}
		}
	}
	return sets
}

func isOutdated(tick *Tick, deployment *clusterv1.MachineDeployment, set *machineSet) bool {
	if after := deployment.Spec.Rollout.After.Time; set.created.Before(after) && tick.Reached(after) {
		return true
	}
	wanted, has := &deployment.Spec.Template.Spec, &set.template
	return wanted.Version != has.Version || wanted.FailureDomain != has.FailureDomain ||
		wanted.InfrastructureRef != has.InfrastructureRef || !ptr.Equal(wanted.Bootstrap.DataSecretName, has.Bootstrap.DataSecretName)
}

// rollout holds the bounds of a rolling update.
type rollout struct {
	replicas, maxTotal, minAvailable int
	onDelete                         bool
}

func newRollout(deployment *clusterv1.MachineDeployment) rollout {
	replicas := int(ptr.Deref(deployment.Spec.Replicas, 1))
	strategy := deployment.Spec.Rollout.Strategy
	if strategy.Type == clusterv1.OnDeleteMachineDeploymentStrategyType {
		return rollout{replicas: replicas, maxTotal: replicas, onDelete: true}
	}
	scaled := func(value *intstr.IntOrString, byDefault int32, roundUp bool) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(value, intstr.FromInt32(byDefault)), replicas, roundUp)
		return n
	}
	surge := scaled(strategy.RollingUpdate.MaxSurge, 1, true)
	unavailable := scaled(strategy.RollingUpdate.MaxUnavailable, 0, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return rollout{replicas: replicas, maxTotal: replicas + surge, minAvailable: max(replicas-unavailable, 0)}
}

// scaleCurrent grows the current set into the room that the others leave. A Machine takes room until it is gone.
func (r rollout) scaleCurrent(current *machineSet, old []*machineSet) {
	total := max(current.wanted, len(current.machines))
	for _, set := range old {
		total += max(set.wanted, len(set.machines))
	}
	current.wanted = min(r.replicas, current.wanted+max(r.maxTotal-total, 0))
}

// scaleOld shrinks the old sets as far as availability allows, unavailable Machines first.
// A Machine that is still on its way out uses up the allowance, so a held hook stops the rollout.
func (r rollout) scaleOld(current *machineSet, old []*machineSet) {
	if r.onDelete {
		for _, set := range old {
			set.wanted = min(set.wanted, len(set.machines)-set.count(isDeletingMachine))
		}
		return
	}
	allowance := min(current.wanted, current.count(isAvailable)) - r.minAvailable
	available := current.count(isAvailable)
	for _, set := range slices.Concat(old, []*machineSet{current}) {
		allowance -= max(len(set.machines)-set.wanted, 0)
	}
	for _, set := range old {
		allowance += set.wanted
		available += min(set.wanted, set.count(isAvailable))
	}
	for _, set := range old {
		n := min(max(set.wanted-set.count(isAvailable), 0), max(allowance, 0))
		set.wanted, allowance = set.wanted-n, allowance-n
	}
	for _, set := range old {
		n := max(min(set.wanted, allowance, available-r.minAvailable), 0)
		set.wanted, allowance, available = set.wanted-n, allowance-n, available-n
	}
}
