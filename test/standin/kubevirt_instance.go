package standin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	instanceFinalizer = "kubevirt.io/foregroundDeleteVirtualMachine"
	launcherApp       = "virt-launcher"
)

// syncInstance gives a VMI its launcher pod, and has it share that pod's fate.
func (s *StandIns) syncInstance(ctx context.Context, t *turn, vmi *virtv1.VirtualMachineInstance) error {
	pods := launchersOf(t, vmi)
	active := activeLauncher(pods, vmi)
	switch {
	case vmi.DeletionTimestamp != nil:
		if len(pods) == 0 && controllerutil.RemoveFinalizer(vmi, instanceFinalizer) {
			return t.wrote(t.workload.Update(ctx, vmi))
		}
		return each(t, pods, func(pod *corev1.Pod) error { return deletePod(ctx, t, pod) })
	case vmi.IsFinal():
		return nil
	case vmi.Status.Phase == virtv1.VmPhaseUnset:
		if len(pods) == 0 {
			pod := newLauncher(vmi)
			pod.Spec.NodeName = s.kubeVirt.firstNodes[vmi.Name]
			if err := addLauncher(ctx, t, pod); err != nil {
				return err
			}
			delete(s.kubeVirt.firstNodes, vmi.Name)
		}
		vmi.Status.Phase = virtv1.Scheduling
	case active == nil:
		vmi.Status.Phase = virtv1.Failed
	case vmi.IsRunning():
		return s.tendInstance(ctx, t, vmi, active)
	case isReady(active):
		migratable, err := migratability(ctx, t, vmi)
		if err != nil {
			return err
		}
		vmi.Status.Phase, vmi.Status.NodeName = virtv1.Running, active.Spec.NodeName
		vmi.Status.Conditions = []virtv1.VirtualMachineInstanceCondition{migratable}
	case vmi.Status.ActivePods[active.UID] != active.Spec.NodeName:
		vmi.Status.ActivePods = map[types.UID]string{active.UID: active.Spec.NodeName}
	default:
		return nil
	}
	return t.wrote(t.workload.Status().Update(ctx, vmi))
}

// tendInstance clears up after a running VMI's migrations, and starts one if an eviction has marked it.
func (s *StandIns) tendInstance(ctx context.Context, t *turn, vmi *virtv1.VirtualMachineInstance, active *corev1.Pod) error {
	if vmi.Labels[virtv1.NodeNameLabel] != vmi.Status.NodeName {
		metav1.SetMetaDataLabel(&vmi.ObjectMeta, virtv1.NodeNameLabel, vmi.Status.NodeName)
		return t.wrote(t.workload.Update(ctx, vmi))
	}
	if migrationOf(t, vmi) != nil {
		return nil
	}
	state := vmi.Status.MigrationState
	if state != nil && !state.Completed {
		state.Completed, state.Failed, state.AbortRequested, state.AbortStatus = true, true, true, virtv1.MigrationAbortSucceeded
		delete(s.kubeVirt.migrationEnds, state.MigrationUID)
		return t.wrote(t.workload.Status().Update(ctx, vmi))
	}
	for _, pod := range launchersOf(t, vmi) {
		switch {
		case pod == active || hasEnded(pod):
		case state != nil && state.SourcePod == pod.Name:
			return endPod(ctx, t, pod, corev1.PodSucceeded)
		default:
			return deletePod(ctx, t, pod)
		}
	}
	if vmi.Status.EvacuationNodeName != vmi.Status.NodeName || !isMigratable(vmi) {
		return nil
	}
	if strategy, err := evictionStrategyOf(ctx, t.workload, vmi); err != nil || strategy == virtv1.EvictionStrategyExternal {
		return err
	}
	return t.wrote(t.workload.Create(ctx, &virtv1.VirtualMachineInstanceMigration{
		ObjectMeta: metav1.ObjectMeta{Namespace: vmi.Namespace, GenerateName: "kubevirt-evacuation-"},
		Spec:       virtv1.VirtualMachineInstanceMigrationSpec{VMIName: vmi.Name},
	}))
}

func migratability(ctx context.Context, t *turn, vmi *virtv1.VirtualMachineInstance) (virtv1.VirtualMachineInstanceCondition, error) {
	condition := virtv1.VirtualMachineInstanceCondition{Type: virtv1.VirtualMachineInstanceIsMigratable, Status: corev1.ConditionFalse}
	for _, name := range claimsOf(newLauncher(vmi)) {
		if claim, err := t.claims.get(ctx, vmi.Namespace, name); claim == nil || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
			condition.Reason, condition.Message = virtv1.VirtualMachineInstanceReasonDisksNotMigratable, "PVC "+name+" is not shared"
			return condition, err
		}
	}
	if len(vmi.Spec.Domain.Devices.HostDevices) > 0 {
		condition.Reason, condition.Message = virtv1.VirtualMachineInstanceReasonHostDeviceNotMigratable, "VMI uses a PCI host device"
		return condition, nil
	}
	condition.Status = corev1.ConditionTrue
	return condition, nil
}

func newLauncher(vmi *virtv1.VirtualMachineInstance) *corev1.Pod {
	spec := vmi.Spec.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: vmi.Namespace, GenerateName: launcherApp + "-" + vmi.Name + "-",
			Labels:          labels.Merge(vmi.Labels, labels.Set{virtv1.AppLabel: launcherApp, virtv1.CreatedByLabel: string(vmi.UID)}),
			Annotations:     map[string]string{virtv1.DomainAnnotation: vmi.Name},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(vmi, virtv1.VirtualMachineInstanceGroupVersionKind)},
		},
		Spec: corev1.PodSpec{
			NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
			RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{Name: "compute", Image: "registry.k8s.io/pause:3.10"}},
			Volumes:    []corev1.Volume{{Name: "private", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		},
	}
	for _, volume := range spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
				Name: volume.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &claim.PersistentVolumeClaimVolumeSource},
			})
		}
	}
	return pod
}

// addLauncher creates a launcher pod. Kubernetes attaches only the volumes that a container uses, and in their own mode.
func addLauncher(ctx context.Context, t *turn, pod *corev1.Pod) error {
	compute := &pod.Spec.Containers[0]
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := t.claims.get(ctx, pod.Namespace, volume.PersistentVolumeClaim.ClaimName)
		switch {
		case err != nil:
			return err
		case claim != nil && ptr.Deref(claim.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock:
			compute.VolumeDevices = append(compute.VolumeDevices, corev1.VolumeDevice{Name: volume.Name, DevicePath: "/dev/" + volume.Name})
		default:
			compute.VolumeMounts = append(compute.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/mnt/" + volume.Name})
		}
	}
	return t.wrote(t.workload.Create(ctx, pod))
}

func launchersOf(t *turn, vmi *virtv1.VirtualMachineInstance) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(t.pods.items), func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, vmi) })
}

// activeLauncher returns the pod that the guest runs in, or is to start in; nil if that has ended.
func activeLauncher(pods []*corev1.Pod, vmi *virtv1.VirtualMachineInstance) *corev1.Pod {
	for _, pod := range pods {
		if !hasEnded(pod) && (vmi.Status.NodeName == "" || pod.Spec.NodeName == vmi.Status.NodeName) {
			return pod
		}
	}
	return nil
}

func deletePod(ctx context.Context, t *turn, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	return t.wrote(t.workload.Delete(ctx, pod, withUID(pod)))
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
