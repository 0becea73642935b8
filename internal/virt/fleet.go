// Package virt gets KubeVirt VMs off a node, by live migration or by a shutdown that it later undoes.
//
// It makes the migrations itself and does not leave them to an eviction, so that their number is bounded
// and a withdrawal can cancel them.
package virt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/ledger"
)

// Fleet is one look at a cluster's VMs. It is empty without KubeVirt.
type Fleet struct {
	// machines are by name.
	machines   []*machine
	migrations []*virtv1.VirtualMachineInstanceMigration
	// evictionStrategy is for the VMs that have none of their own.
	evictionStrategy virtv1.EvictionStrategy
	now              time.Time
}

// machine is a VM and its VMI. Either may be missing.
type machine struct {
	key string
	vm  *virtv1.VirtualMachine
	vmi *virtv1.VirtualMachineInstance
	// stop is set while decant has it stopped; stopErr, if the note of that cannot be read.
	stop    *ledger.Stop
	stopErr error
}

// Observe asks for KubeVirt's kinds each time, and so notices when they appear.
func Observe(ctx context.Context, kube client.Reader, now time.Time) (*Fleet, error) {
	// Migrations come first. Read later, one could have ended while its VM still seemed to be on the node.
	var migrations virtv1.VirtualMachineInstanceMigrationList
	switch err := kube.List(ctx, &migrations); {
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return &Fleet{}, nil
	case err != nil:
		return nil, fmt.Errorf("listing VirtualMachineInstanceMigrations: %w", err)
	}
	var (
		instances     virtv1.VirtualMachineInstanceList
		vms           virtv1.VirtualMachineList
		installations virtv1.KubeVirtList
	)
	if err := kube.List(ctx, &instances); err != nil {
		return nil, fmt.Errorf("listing VirtualMachineInstances: %w", err)
	}
	if err := kube.List(ctx, &vms); err != nil {
		return nil, fmt.Errorf("listing VirtualMachines: %w", err)
	}
	if len(instances.Items)+len(vms.Items) == 0 {
		return &Fleet{}, nil
	}
	if err := kube.List(ctx, &installations); err != nil {
		return nil, fmt.Errorf("reading KubeVirt's configuration: %w", err)
	}

	f := &Fleet{machines: pair(vms.Items, instances.Items), evictionStrategy: virtv1.EvictionStrategyNone, now: now}
	for i := range migrations.Items {
		f.migrations = append(f.migrations, &migrations.Items[i])
	}
	for i := range installations.Items {
		if strategy := installations.Items[i].Spec.Configuration.EvictionStrategy; strategy != nil {
			f.evictionStrategy = *strategy
		}
	}
	return f, nil
}

func pair(vms []virtv1.VirtualMachine, instances []virtv1.VirtualMachineInstance) []*machine {
	var machines []*machine
	byKey := make(map[string]*machine, len(vms))
	for i := range vms {
		m := &machine{key: keyOf(&vms[i]), vm: &vms[i]}
		if m.stop, m.stopErr = ledger.ReadStop(m.vm.Annotations); m.stop != nil && m.stop.UID != m.vm.UID {
			m.stop = nil
		}
		machines, byKey[m.key] = append(machines, m), m
	}
	for i := range instances {
		if m := byKey[keyOf(&instances[i])]; m != nil {
			m.vmi = &instances[i]
		} else {
			machines = append(machines, &machine{key: keyOf(&instances[i]), vmi: &instances[i]})
		}
	}
	slices.SortFunc(machines, func(a, b *machine) int { return cmp.Compare(a.key, b.key) })
	return machines
}

func keyOf(object client.Object) string { return client.ObjectKeyFromObject(object).String() }

// node returns where it runs; empty if it does not.
func (m *machine) node() string {
	if m.vmi == nil || m.vmi.IsFinal() {
		return ""
	}
	return m.vmi.Status.NodeName
}

// startingOn reports whether its pod is bound to a node, but its guest does not run yet.
func (m *machine) startingOn(node string) bool {
	if m.vmi == nil || m.vmi.IsRunning() || m.vmi.IsFinal() || m.vmi.DeletionTimestamp != nil {
		return false
	}
	return m.node() == node || slices.Contains(slices.Collect(maps.Values(m.vmi.Status.ActivePods)), node)
}

// arrivingOn reports whether a migration is copying it to a node.
func (m *machine) arrivingOn(node string) bool {
	if m.node() == "" || m.node() == node {
		return false
	}
	state := m.vmi.Status.MigrationState
	return state != nil && state.TargetNode == node && !state.Completed && !state.Failed
}

// spec is the VMI's, which has the hot-plugged disks too, or else the one that the VM would start with.
func (m *machine) spec() *virtv1.VirtualMachineInstanceSpec {
	switch {
	case m.vmi != nil:
		return &m.vmi.Spec
	case m.vm.Spec.Template != nil:
		return &m.vm.Spec.Template.Spec
	}
	return &virtv1.VirtualMachineInstanceSpec{}
}

// asPod has what the scheduler goes by.
func (m *machine) asPod() *corev1.Pod {
	spec := m.spec()
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations}}
	pod.Namespace, pod.Name, _ = strings.Cut(m.key, "/")
	for _, volume := range spec.Volumes {
		var claim corev1.PersistentVolumeClaimVolumeSource
		switch {
		case volume.PersistentVolumeClaim != nil:
			claim.ClaimName = volume.PersistentVolumeClaim.ClaimName
		case volume.DataVolume != nil:
			claim.ClaimName = volume.DataVolume.Name
		default:
			continue
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &claim}})
	}
	return pod
}

// claims returns its disks' claims, as NAMESPACE/NAME.
func (m *machine) claims() []string {
	var claims []string
	pod := m.asPod()
	for _, volume := range pod.Spec.Volumes {
		claims = append(claims, pod.Namespace+"/"+volume.PersistentVolumeClaim.ClaimName)
	}
	return claims
}

// inService reports whether it runs, or would but for decant.
func (m *machine) inService() bool { return m.node() != "" || m.stop != nil }

// Dormant returns a pod for each VM that stays stopped until its node is back or gone.
func (f *Fleet) Dormant() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, m := range f.machines {
		if m.stop != nil && !m.stop.Early && m.halted() {
			pods = append(pods, m.asPod())
		}
	}
	return pods
}

// Vacant reports whether no VM runs on a node.
func (f *Fleet) Vacant(node string) bool {
	return !slices.ContainsFunc(f.machines, func(m *machine) bool { return m.node() == node })
}

// Replaceable returns the VMI that a launcher pod runs, if its VM would make another when it is deleted; else nil.
// KubeVirt takes the deletion of any other VMI for a wish: it would leave RerunOnFailure off, and run Once again.
func (f *Fleet) Replaceable(pod *corev1.Pod) *virtv1.VirtualMachineInstance {
	key := pod.Namespace + "/" + pod.Annotations[virtv1.DomainAnnotation]
	for _, m := range f.machines {
		if m.key == key && m.node() == pod.Spec.NodeName && m.runStrategy() == virtv1.RunStrategyAlways {
			return m.vmi
		}
	}
	return nil
}
