package standin

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
)

// KubeVirt's defaults.
const (
	outboundMigrationsPerNode = 2
	targetPodTimeout          = 5 * time.Minute
)

type migration = virtv1.VirtualMachineInstanceMigration

// migrationOf returns the VMI's migration that is under way or next in line, or nil.
func migrationOf(t *turn, vmi *virtv1.VirtualMachineInstance) *migration {
	var first *migration
	for _, m := range t.migrations.items {
		if !m.IsFinal() && m.Namespace == vmi.Namespace && m.Spec.VMIName == vmi.Name && (first == nil || hasBegun(m)) {
			first = m
		}
	}
	return first
}

func hasBegun(m *migration) bool {
	return m.Status.Phase == virtv1.MigrationScheduling || m.Status.Phase == virtv1.MigrationRunning
}

func (s *StandIns) syncMigration(ctx context.Context, t *turn, m *migration) error {
	if m.IsFinal() {
		return nil
	}
	vmi, err := t.instances.get(ctx, m.Namespace, m.Spec.VMIName)
	if err != nil {
		return err
	}
	// What KubeVirt's admission webhook would refuse fails here.
	phase := virtv1.MigrationFailed
	if vmi != nil && vmi.IsRunning() && vmi.DeletionTimestamp == nil && isMigratable(vmi) && migrationOf(t, vmi) == m {
		if phase, err = s.advanceMigration(ctx, t, m, vmi); err != nil {
			return err
		}
	}
	if phase == m.Status.Phase {
		return nil
	}
	m.Status.Phase = phase
	return t.wrote(t.workload.Status().Update(ctx, m))
}

// advanceMigration returns the phase that the migration is in afterwards.
func (s *StandIns) advanceMigration(ctx context.Context, t *turn, m *migration, vmi *virtv1.VirtualMachineInstance) (virtv1.VirtualMachineInstanceMigrationPhase, error) {
	pods := launchersOf(t, vmi)
	var target *corev1.Pod
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Labels[virtv1.MigrationJobLabel] == string(m.UID) }); i >= 0 {
		target = pods[i]
	}
	source, state := activeLauncher(pods, vmi), vmi.Status.MigrationState
	switch {
	case state != nil && state.MigrationUID == m.UID:
		return s.transfer(ctx, t, vmi, source, target)
	case target == nil && !hasBegun(m):
		if outboundMigrations(ctx, t, vmi.Status.NodeName) >= outboundMigrationsPerNode {
			return virtv1.MigrationPending, nil
		}
		return virtv1.MigrationScheduling, addLauncher(ctx, t, newTarget(vmi, m))
	case target == nil || source == nil:
		return virtv1.MigrationFailed, nil
	case !isReady(target):
		if t.due(target.CreationTimestamp.Add(targetPodTimeout)) {
			return virtv1.MigrationFailed, nil
		}
		return virtv1.MigrationScheduling, nil
	}
	s.kubeVirt.migrationEnds[m.UID] = t.now.Add(s.opts.World.Timings.Migration.Duration)
	vmi.Status.MigrationState = &virtv1.VirtualMachineInstanceMigrationState{
		MigrationUID: m.UID, SourceNode: source.Spec.NodeName, SourcePod: source.Name, TargetNode: target.Spec.NodeName, TargetPod: target.Name,
	}
	return virtv1.MigrationRunning, t.wrote(t.workload.Status().Update(ctx, vmi))
}

// transfer moves the guest once its memory has been copied.
func (s *StandIns) transfer(ctx context.Context, t *turn, vmi *virtv1.VirtualMachineInstance, source, target *corev1.Pod) (virtv1.VirtualMachineInstanceMigrationPhase, error) {
	state := vmi.Status.MigrationState
	if !state.Completed {
		if !t.due(s.kubeVirt.migrationEnds[state.MigrationUID]) {
			return virtv1.MigrationRunning, nil
		}
		lost := func(pod *corev1.Pod) bool { return pod == nil || !s.hostNamed(pod.Spec.NodeName).kubeletRuns() }
		switch state.Completed = true; {
		case lost(source) || lost(target):
			state.Failed, state.FailureReason = true, "the connection between source and target was lost"
		case s.kubeVirt.failures[vmi.Name] > 0:
			state.Failed, state.FailureReason = true, "the guest's memory did not converge"
		default:
			vmi.Status.NodeName, vmi.Status.EvacuationNodeName = state.TargetNode, ""
		}
		if err := t.wrote(t.workload.Status().Update(ctx, vmi)); err != nil {
			return "", err
		}
		s.kubeVirt.failures[vmi.Name]--
		delete(s.kubeVirt.migrationEnds, state.MigrationUID)
	}
	if vmi.Status.MigrationState.Failed {
		return virtv1.MigrationFailed, nil
	}
	return virtv1.MigrationSucceeded, nil
}

func outboundMigrations(ctx context.Context, t *turn, node string) (count int) {
	for _, m := range t.migrations.items {
		if vmi, _ := t.instances.get(ctx, m.Namespace, m.Spec.VMIName); hasBegun(m) && vmi != nil && vmi.Status.NodeName == node {
			count++
		}
	}
	return count
}

// newTarget keeps the pod off the VMI's node by node affinity, which the rig's scheduler knows too.
func newTarget(vmi *virtv1.VirtualMachineInstance, m *migration) *corev1.Pod {
	pod := newLauncher(vmi)
	pod.Labels[virtv1.MigrationJobLabel] = string(m.UID)
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	affinity := cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{vmi.Status.NodeName},
		})
	}
	pod.Spec.Affinity.NodeAffinity, affinity.RequiredDuringSchedulingIgnoredDuringExecution = affinity, required
	return pod
}
