package standin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kubeVirt is what KubeVirt's stand-in remembers.
type kubeVirt struct {
	// firstNodes holds where each of the world's VMs is to start, until it has.
	firstNodes map[string]string
	// failures holds how many more migrations of each VM are to fail.
	failures map[string]int
	// migrationEnds holds when each running migration ends.
	migrationEnds map[types.UID]time.Time
}

// runKubeVirt is virt-controller and every node's virt-handler.
func (s *StandIns) runKubeVirt(ctx context.Context, t *turn) error {
	if s.kubeVirt == nil {
		return nil
	}
	vms, vmsErr := t.vms.all(ctx)
	instances, instancesErr := t.instances.all(ctx)
	migrations, migrationsErr := t.migrations.all(ctx)
	_, podsErr := t.pods.all(ctx)
	if err := errors.Join(vmsErr, instancesErr, migrationsErr, podsErr); err != nil {
		return err
	}
	return errors.Join(
		each(t, vms, func(vm *virtv1.VirtualMachine) error { return s.syncVM(ctx, t, vm) }),
		each(t, instances, func(vmi *virtv1.VirtualMachineInstance) error { return s.syncInstance(ctx, t, vmi) }),
		each(t, migrations, func(m *virtv1.VirtualMachineInstanceMigration) error { return s.syncMigration(ctx, t, m) }),
	)
}

// syncVM follows the run strategy. RerunOnFailure starts a VM after a failure or a change of strategy, but not after
// its VMI was deleted; Manual, only on request.
func (s *StandIns) syncVM(ctx context.Context, t *turn, vm *virtv1.VirtualMachine) error {
	strategy, err := vm.RunStrategy()
	if err != nil {
		return fmt.Errorf("VM %s: %w", vm.Name, err)
	}
	vmi, err := t.instances.get(ctx, vm.Namespace, vm.Name)
	if err != nil {
		return err
	}
	status := virtv1.VirtualMachineStatus{RunStrategy: strategy, Created: vmi != nil, PrintableStatus: printableStatus(vmi)}
	status.Ready = status.PrintableStatus == virtv1.VirtualMachineStatusRunning
	reruns := strategy == virtv1.RunStrategyRerunOnFailure
	var act func() error
	switch {
	case vmi == nil:
		requested := len(vm.Status.StateChangeRequests) > 0 || s.kubeVirt.firstNodes[vm.Name] != ""
		if strategy == virtv1.RunStrategyAlways || strategy == virtv1.RunStrategyOnce || reruns && vm.Status.RunStrategy != strategy ||
			requested && strategy != virtv1.RunStrategyHalted {
			return t.wrote(t.workload.Create(ctx, instanceOf(vm)))
		}
	case vmi.DeletionTimestamp != nil:
		status.StateChangeRequests = vm.Status.StateChangeRequests
	case strategy == virtv1.RunStrategyHalted || vmi.IsFinal() && (reruns || strategy == virtv1.RunStrategyAlways):
		if reruns && vmi.Status.Phase == virtv1.Failed {
			status.StateChangeRequests = []virtv1.VirtualMachineStateChangeRequest{{Action: virtv1.StartRequest}}
		}
		act = func() error { return t.wrote(t.workload.Delete(ctx, vmi, withUID(vmi))) }
	}
	if !equality.Semantic.DeepEqual(status, vm.Status) {
		vm.Status = status
		if err := t.wrote(t.workload.Status().Update(ctx, vm)); err != nil {
			return err
		}
	}
	if act != nil {
		return act()
	}
	return nil
}

func printableStatus(vmi *virtv1.VirtualMachineInstance) virtv1.VirtualMachinePrintableStatus {
	switch {
	case vmi == nil || vmi.IsFinal():
		return virtv1.VirtualMachineStatusStopped
	case vmi.DeletionTimestamp != nil:
		return virtv1.VirtualMachineStatusStopping
	case vmi.IsRunning():
		return virtv1.VirtualMachineStatusRunning
	default:
		return virtv1.VirtualMachineStatusStarting
	}
}

func instanceOf(vm *virtv1.VirtualMachine) *virtv1.VirtualMachineInstance {
	template := vm.Spec.Template.DeepCopy()
	return &virtv1.VirtualMachineInstance{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: vm.Namespace, Name: vm.Name, Labels: template.ObjectMeta.Labels, Finalizers: []string{instanceFinalizer},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(vm, virtv1.VirtualMachineGroupVersionKind)},
		},
		Spec: template.Spec,
	}
}

// evictionStrategyOf returns the VMI's own strategy, else the installation's, else None.
func evictionStrategyOf(ctx context.Context, c client.Reader, vmi *virtv1.VirtualMachineInstance) (virtv1.EvictionStrategy, error) {
	if vmi.Spec.EvictionStrategy != nil {
		return *vmi.Spec.EvictionStrategy, nil
	}
	var installations virtv1.KubeVirtList
	err := c.List(ctx, &installations)
	if len(installations.Items) == 0 || installations.Items[0].Spec.Configuration.EvictionStrategy == nil {
		return virtv1.EvictionStrategyNone, err
	}
	return *installations.Items[0].Spec.Configuration.EvictionStrategy, err
}

func isMigratable(vmi *virtv1.VirtualMachineInstance) bool {
	return slices.ContainsFunc(vmi.Status.Conditions, func(c virtv1.VirtualMachineInstanceCondition) bool {
		return c.Type == virtv1.VirtualMachineInstanceIsMigratable && c.Status == corev1.ConditionTrue
	})
}
