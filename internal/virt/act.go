package virt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
)

// causeLabel, on a migration, has the ID of the demand that it was made for.
const causeLabel = "decant.cluster.x-k8s.io/evacuation"

func succeeded(migration *virtv1.VirtualMachineInstanceMigration) bool {
	return migration.Status.Phase == virtv1.MigrationSucceeded
}

func (m *machine) isSubjectOf(migration *virtv1.VirtualMachineInstanceMigration) bool {
	return migration.Namespace+"/"+migration.Spec.VMIName == m.key
}

func (f *Fleet) migrationsOf(m *machine, cause types.UID) []*virtv1.VirtualMachineInstanceMigration {
	return slices.DeleteFunc(slices.Clone(f.migrations), func(migration *virtv1.VirtualMachineInstanceMigration) bool {
		return migration.Labels[causeLabel] != string(cause) || !m.isSubjectOf(migration)
	})
}

// migrating counts anybody's migration, since KubeVirt allows one at a time.
func (f *Fleet) migrating(m *machine) bool {
	return slices.ContainsFunc(f.migrations, func(migration *virtv1.VirtualMachineInstanceMigration) bool {
		return !migration.IsFinal() && m.isSubjectOf(migration)
	})
}

// Carry starts the plan's migrations and shutdowns. While a VM blocks, none is stopped, since that might be for nothing.
func (p *Plan) Carry(ctx context.Context, kube client.Client) error {
	var errs []error
	for _, s := range p.steps {
		switch {
		case s.strategy == "":
			errs = append(errs, migrate(ctx, kube, s, p.demand.ID))
		case len(p.Blockers) == 0:
			errs = append(errs, stop(ctx, kube, s, p.demand.Node.Name))
		}
	}
	return errors.Join(errs...)
}

func migrate(ctx context.Context, kube client.Client, s step, cause types.UID) error {
	vmi := s.machine.vmi
	log.FromContext(ctx).Info("Migrating a VM", "VM", s.machine.key, "attempt", s.attempt)
	err := kube.Create(ctx, &virtv1.VirtualMachineInstanceMigration{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: vmi.Namespace, GenerateName: "decant-", Labels: map[string]string{causeLabel: string(cause)},
		},
		Spec: virtv1.VirtualMachineInstanceMigrationSpec{VMIName: vmi.Name},
	})
	if err != nil {
		return fmt.Errorf("migrating VM %s: %w", s.machine.key, err)
	}
	return nil
}

// stop notes how the VM runs in the write that halts it.
func stop(ctx context.Context, kube client.Client, s step, node string) error {
	m := s.machine
	log.FromContext(ctx).Info("Stopping a VM", "VM", m.key, "strategy", s.strategy)
	return edit(ctx, kube, m, func(vm *virtv1.VirtualMachine) {
		note := ledger.Stop{UID: vm.UID, Node: node, Early: s.strategy == v1alpha1.RestartAfterEnableStrategy}
		switch {
		case vm.Spec.RunStrategy == nil:
			vm.Spec.Running = new(false)
		case m.stop != nil && m.stop.Starting:
			note.RunStrategy, vm.Spec.RunStrategy = m.stop.RunStrategy, new(virtv1.RunStrategyHalted)
		default:
			note.RunStrategy, vm.Spec.RunStrategy = string(*vm.Spec.RunStrategy), new(virtv1.RunStrategyHalted)
		}
		delete(vm.Annotations, ledger.StoppedAnnotation)
		if s.strategy != v1alpha1.ShutdownStrategy {
			annotate(vm, note)
		}
	})
}

// Hold is a removal or a maintenance that is under way.
type Hold struct {
	ID   types.UID
	Node string
	// Withdrawn says that the node is on its way back, and Cordoned that no VM would start on it.
	Withdrawn, Cordoned bool
}

// Cancel deletes decant's migrations that no hold needs any more.
func (f *Fleet) Cancel(ctx context.Context, kube client.Client, holds []Hold) error {
	var errs []error
	for _, migration := range f.migrations {
		cause, ours := migration.Labels[causeLabel]
		if ours && migration.DeletionTimestamp == nil && !slices.ContainsFunc(holds, func(h Hold) bool { return string(h.ID) == cause && !h.Withdrawn }) {
			if err := kube.Delete(ctx, migration, client.Preconditions{UID: &migration.UID}); client.IgnoreNotFound(err) != nil {
				errs = append(errs, fmt.Errorf("deleting migration %s: %w", keyOf(migration), err))
			}
		}
	}
	return errors.Join(errs...)
}

// Restore starts the stopped VMs that no hold needs any more. It reports whether there is more to do.
func (f *Fleet) Restore(ctx context.Context, kube client.Client, holds []Hold) (busy bool, err error) {
	var errs []error
	for _, m := range f.machines {
		if m.stopErr != nil && m.halted() {
			log.FromContext(ctx).Error(m.stopErr, "Cannot tell how a stopped VM ran; set its run strategy and remove the annotation", "VM", m.key)
		}
		if m.stop == nil {
			continue
		}
		held := slices.ContainsFunc(holds, func(h Hold) bool {
			return h.Node == m.stop.Node && (!m.stop.Early || !h.Cordoned || !f.Vacant(h.Node))
		})
		// The note of a VM that somebody else has started goes at once, so that a later stop is theirs.
		if m.stop.Starting || !held || !m.halted() {
			busy = true
			errs = append(errs, restart(ctx, kube, m))
		}
	}
	return busy, errors.Join(errs...)
}

func restart(ctx context.Context, kube client.Client, m *machine) error {
	note, saved := *m.stop, virtv1.VirtualMachineRunStrategy(m.stop.RunStrategy)
	return edit(ctx, kube, m, func(vm *virtv1.VirtualMachine) {
		switch strategy, _ := vm.RunStrategy(); {
		case note.Starting && strategy == virtv1.RunStrategyAlways:
			if m.vmi == nil || m.vmi.IsFinal() {
				return
			}
			vm.Spec.RunStrategy = &saved
		case note.Starting || !m.halted(): // somebody has chosen otherwise since
		case m.vmi != nil:
			return // a strategy that starts a VM only once would take the one that is shutting down for that
		case vm.Spec.RunStrategy == nil || saved == "":
			vm.Spec.RunStrategy, vm.Spec.Running = nil, new(true)
		case saved == virtv1.RunStrategyManual:
			// Manual starts nothing, but keeps what runs.
			note.Starting, vm.Spec.RunStrategy = true, new(virtv1.RunStrategyAlways)
			annotate(vm, note)
			return
		default:
			vm.Spec.RunStrategy = &saved
		}
		log.FromContext(ctx).Info("Giving a VM its run strategy back", "VM", m.key)
		delete(vm.Annotations, ledger.StoppedAnnotation)
	})
}

func annotate(vm *virtv1.VirtualMachine, note ledger.Stop) {
	for key, value := range note.Annotations() {
		metav1.SetMetaDataAnnotation(&vm.ObjectMeta, key, value)
	}
}

func edit(ctx context.Context, kube client.Client, m *machine, change func(*virtv1.VirtualMachine)) error {
	changed := m.vm.DeepCopy()
	change(changed)
	before, _ := m.vm.RunStrategy()
	if after, _ := changed.RunStrategy(); after == before && maps.Equal(changed.Annotations, m.vm.Annotations) {
		return nil
	}
	if err := kube.Patch(ctx, changed, client.MergeFromWithOptions(m.vm, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing VM %s: %w", m.key, err)
	}
	return nil
}
