package standin

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/world"
)

const strategyLabel = "decant.cluster.x-k8s.io/maintain-mode-strategy"

// InstallKubeVirt starts KubeVirt's controllers and creates the world's VMs, if Seed has not. The CRDs must be served.
func (s *StandIns) InstallKubeVirt(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opts.World.KubeVirt == nil || s.kubeVirt != nil {
		return errors.New("KubeVirt can be installed once, in a world with kubeVirt.installLater")
	}
	return s.installKubeVirt(ctx)
}

func (s *StandIns) seedVMs(ctx context.Context) error {
	if !s.opts.World.StartsWithKubeVirt() {
		return nil
	}
	return s.installKubeVirt(ctx)
}

func (s *StandIns) installKubeVirt(ctx context.Context) error {
	w := s.opts.World
	s.kubeVirt = &kubeVirt{firstNodes: map[string]string{}, failures: map[string]int{}, migrationEnds: map[types.UID]time.Time{}}
	installation := &virtv1.KubeVirt{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubevirt"}}
	if strategy := w.KubeVirt.EvictionStrategy; strategy != virtv1.EvictionStrategyNone {
		installation.Spec.Configuration.EvictionStrategy = &strategy
	}
	objects := []client.Object{installation}
	for i := range w.VirtualMachines {
		described := &w.VirtualMachines[i]
		s.kubeVirt.firstNodes[described.Name], s.kubeVirt.failures[described.Name] = described.Node, described.FailingMigrations
		objects = append(objects, s.newVM(described))
	}
	return createAll(ctx, s.opts.Workload, objects...)
}

func (s *StandIns) newVM(described *world.VirtualMachine) client.Object {
	meta := metav1.ObjectMeta{Namespace: world.Namespace, Name: described.Name}
	if described.Strategy != "" {
		meta.Labels = map[string]string{strategyLabel: described.Strategy}
	}
	if described.Bare {
		meta.Finalizers = []string{instanceFinalizer}
		return &virtv1.VirtualMachineInstance{ObjectMeta: meta, Spec: s.instanceSpec(described)}
	}
	vm := &virtv1.VirtualMachine{ObjectMeta: meta}
	vm.Spec.Template = &virtv1.VirtualMachineInstanceTemplateSpec{Spec: s.instanceSpec(described)}
	if described.SpecRunning {
		vm.Spec.Running = new(described.RunStrategy == virtv1.RunStrategyAlways)
	} else {
		vm.Spec.RunStrategy = new(described.RunStrategy)
	}
	return vm
}

func (s *StandIns) instanceSpec(described *world.VirtualMachine) virtv1.VirtualMachineInstanceSpec {
	spec := virtv1.VirtualMachineInstanceSpec{NodeSelector: maps.Clone(described.NodeSelector)}
	devices := &spec.Domain.Devices
	add := func(name string, device virtv1.DiskDevice, source virtv1.VolumeSource) {
		devices.Disks = append(devices.Disks, virtv1.Disk{Name: name, DiskDevice: device})
		spec.Volumes = append(spec.Volumes, virtv1.Volume{Name: name, VolumeSource: source})
	}
	for _, disk := range described.Disks {
		claim := &virtv1.PersistentVolumeClaimVolumeSource{PersistentVolumeClaimVolumeSource: corev1.PersistentVolumeClaimVolumeSource{ClaimName: disk}}
		add(disk, virtv1.DiskDevice{}, virtv1.VolumeSource{PersistentVolumeClaim: claim})
		spec.Affinity = s.satelliteAffinity()
	}
	if described.CDRom {
		add("cd-rom", virtv1.DiskDevice{CDRom: &virtv1.CDRomTarget{}}, virtv1.VolumeSource{CloudInitNoCloud: &virtv1.CloudInitNoCloudSource{}})
	}
	if described.ContainerDisk {
		add("container-disk", virtv1.DiskDevice{}, virtv1.VolumeSource{ContainerDisk: &virtv1.ContainerDiskSource{Image: "example.com/disk"}})
	}
	if described.HostDevice {
		devices.HostDevices = []virtv1.HostDevice{{Name: "gpu", DeviceName: "example.com/gpu"}}
	}
	if described.EvictionStrategy != "" {
		spec.EvictionStrategy = new(described.EvictionStrategy)
	}
	return spec
}

// vmsReady says which of the world's VMs has yet to start.
func (s *StandIns) vmsReady(ctx context.Context, t *turn) (waitingFor string, err error) {
	if !s.opts.World.StartsWithKubeVirt() {
		return "", nil
	}
	for _, described := range s.opts.World.VirtualMachines {
		if vmi, err := t.instances.get(ctx, world.Namespace, described.Name); described.Node != "" && (vmi == nil || !vmi.IsRunning()) {
			return "VM " + described.Name + " to run", err
		}
	}
	return "", nil
}
