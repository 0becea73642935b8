package standin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/standin/infra"
	"github.com/decant-project/decant/test/world"
)

func (s *StandIns) seedManagement(ctx context.Context) error {
	c := s.opts.Management
	hostCluster := &infra.HostCluster{ObjectMeta: inCluster(world.ClusterName)}
	if err := createAll(ctx, c, hostCluster); err != nil {
		return err
	}
	hostCluster.Status.Initialization.Provisioned = true
	if err := c.Status().Update(ctx, hostCluster); err != nil {
		return fmt.Errorf("marking the HostCluster provisioned: %w", err)
	}

	// Without a control-plane Machine, Cluster API would skip every pre-drain hook.
	controlPlane := &clusterv1.Machine{ObjectMeta: inCluster(world.ControlPlaneNode), Spec: machineSpec(infra.MachineKind, world.ControlPlaneNode)}
	controlPlane.Labels[clusterv1.MachineControlPlaneLabel] = ""
	objects := []client.Object{
		s.newPolicy(),
		&clusterv1.Cluster{
			ObjectMeta: inCluster(world.ClusterName),
			Spec:       clusterv1.ClusterSpec{InfrastructureRef: infraRef(infra.ClusterKind, world.ClusterName)},
		},
		&infra.HostMachine{
			ObjectMeta: inCluster(world.ControlPlaneNode),
			Spec:       infra.HostMachineSpec{ProviderID: s.hostNamed(world.ControlPlaneNode).providerID},
		},
		controlPlane,
	}
	for i := range s.opts.World.Pools {
		pool := &s.opts.World.Pools[i]
		template := s.nextTemplate(pool.Name)
		objects = append(objects, template, newDeployment(pool, template.Name))
		if pool.HealthCheck != nil {
			objects = append(objects, newHealthCheck(pool))
		}
	}
	return createAll(ctx, c, objects...)
}

// Roll gives a pool a new template, so that Cluster API replaces its Machines.
func (s *StandIns) Roll(ctx context.Context, pool string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opts.World.Pool(pool) == nil {
		return fmt.Errorf("there is no pool named %q", pool)
	}
	template := s.nextTemplate(pool)
	if err := createAll(ctx, s.opts.Management, template); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"infrastructureRef":{"name":%q}}}}}`, template.Name)
	deployment := &clusterv1.MachineDeployment{ObjectMeta: inCluster(pool)}
	if err := s.opts.Management.Patch(ctx, deployment, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("changing the template of MachineDeployment %s: %w", pool, err)
	}
	return nil
}

func (s *StandIns) nextTemplate(pool string) *infra.HostMachineTemplate {
	s.revisions[pool]++
	return &infra.HostMachineTemplate{ObjectMeta: inCluster(fmt.Sprintf("%s-v%d", pool, s.revisions[pool]))}
}

func (s *StandIns) newPolicy() *v1alpha1.EvacuationPolicy {
	spec := s.opts.World.Policy.DeepCopy()
	spec.ClusterSelector = cmp.Or(spec.ClusterSelector, &metav1.LabelSelector{})
	if !spec.Linstor.Disabled {
		spec.Linstor.URL = cmp.Or(spec.Linstor.URL, s.opts.LinstorURL)
	}
	return &v1alpha1.EvacuationPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: world.ClusterName}, Spec: *spec}
}

func newDeployment(pool *world.Pool, template string) *clusterv1.MachineDeployment {
	spec := machineSpec(infra.MachineTemplateKind, template)
	spec.Deletion.NodeDrainTimeoutSeconds = seconds(pool.DrainTimeout)
	spec.Deletion.NodeVolumeDetachTimeoutSeconds = seconds(pool.VolumeDetachTimeout)
	return &clusterv1.MachineDeployment{
		ObjectMeta: inCluster(pool.Name),
		Spec: clusterv1.MachineDeploymentSpec{
			ClusterName: world.ClusterName,
			Replicas:    new(int32(len(pool.Nodes))),
			Selector:    metav1.LabelSelector{MatchLabels: poolLabels(pool)},
			Template: clusterv1.MachineTemplateSpec{
				ObjectMeta: clusterv1.ObjectMeta{Labels: poolLabels(pool), Annotations: maps.Clone(pool.MachineAnnotations)},
				Spec:       spec,
			},
			Rollout: clusterv1.MachineDeploymentRolloutSpec{Strategy: clusterv1.MachineDeploymentRolloutStrategy{
				Type: clusterv1.RollingUpdateMachineDeploymentStrategyType,
				RollingUpdate: clusterv1.MachineDeploymentRolloutStrategyRollingUpdate{
					MaxSurge:       new(intstr.FromInt32(*pool.MaxSurge)),
					MaxUnavailable: new(intstr.FromInt32(*pool.MaxUnavailable)),
				},
			}},
		},
	}
}

func newHealthCheck(pool *world.Pool) *clusterv1.MachineHealthCheck {
	timeout := seconds(pool.HealthCheck.UnhealthyAfter)
	return &clusterv1.MachineHealthCheck{
		ObjectMeta: inCluster(pool.Name),
		Spec: clusterv1.MachineHealthCheckSpec{
			ClusterName: world.ClusterName,
			Selector:    metav1.LabelSelector{MatchLabels: poolLabels(pool)},
			Checks: clusterv1.MachineHealthCheckChecks{UnhealthyNodeConditions: []clusterv1.UnhealthyNodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, TimeoutSeconds: timeout},
				{Type: corev1.NodeReady, Status: corev1.ConditionFalse, TimeoutSeconds: timeout},
			}},
		},
	}
}

func machineSpec(kind, name string) clusterv1.MachineSpec {
	return clusterv1.MachineSpec{
		ClusterName:       world.ClusterName,
		Bootstrap:         clusterv1.Bootstrap{DataSecretName: new("none")},
		InfrastructureRef: infraRef(kind, name),
	}
}

func infraRef(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infra.GroupVersion.Group, Kind: kind, Name: name}
}

func inCluster(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: world.Namespace, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: world.ClusterName}}
}

func poolLabels(pool *world.Pool) map[string]string {
	return map[string]string{clusterv1.ClusterNameLabel: world.ClusterName, clusterv1.MachineDeploymentNameLabel: pool.Name}
}

func seconds(d *metav1.Duration) *int32 {
	if d == nil {
		return nil
	}
	return new(int32(d.Duration / time.Second))
}
