package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/paging"
)

const (
	fieldManager = "decant"
	hookOwner    = "decant"
	// patchAttempts covers Cluster API's own frequent status writes.
	patchAttempts = 4
)

// ErrMachineChanged says that a Machine was deleted, paused, released or replaced after it was read,
// so the decision to change it no longer stands.
var ErrMachineChanged = errors.New("the Machine has changed since it was read")

// Client reads and changes Machines in the management cluster. A change also updates the Machine that is passed in.
type Client struct {
	// Client makes the writes.
	Client client.Client
	// APIReader must not be cached: whether a node still counts is read through it.
	APIReader client.Reader
}

// List returns a Cluster's Machines, by name and without their managed fields.
func (c *Client) List(ctx context.Context, cluster client.ObjectKey) ([]Machine, error) {
	var machines []Machine
	err := paging.Each(ctx, c.APIReader, &clusterv1.MachineList{}, func(m *clusterv1.Machine) { machines = append(machines, Machine{m}) },
		client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name})
	if err != nil {
		return nil, fmt.Errorf("listing Machines: %w", err)
	}
	slices.SortFunc(machines, func(a, b Machine) int { return cmp.Compare(a.Name, b.Name) })
	return machines, nil
}

// Reread returns a Machine as it is now, or false if it is gone.
func (c *Client) Reread(ctx context.Context, m Machine) (Machine, bool, error) {
	fresh := Machine{&clusterv1.Machine{}}
	switch err := c.APIReader.Get(ctx, client.ObjectKeyFromObject(m), fresh.Machine); {
	case apierrors.IsNotFound(err):
		return Machine{}, false, nil
	case err != nil:
		return Machine{}, false, fmt.Errorf("reading Machine %s: %w", m.Name, err)
	}
	return fresh, fresh.UID == m.UID, nil
}

// Hook puts both hooks on a live Machine, and notes the policy that asks for them.
func (c *Client) Hook(ctx context.Context, m Machine, policy string) error {
	if m.Deleting() {
		// A late hook can lose the race with the deletion, and a released one must stay off.
		return ErrMachineChanged
	}
	set := map[string]string{ledger.PolicyAnnotation: policy}
	for _, hook := range []string{v1alpha1.PreDrainHookAnnotation, v1alpha1.PreTerminateHookAnnotation} {
		if !m.has(hook) { // a template may own it, with a value of its own
			set[hook] = hookOwner
		}
	}
	// A live Machine has progress only if clusterctl move copied it in mid-removal.
	return c.patch(ctx, m, set, ledger.ProgressAnnotation, ledger.UngovernedAnnotation)
}

// MarkUngoverned lets a Machine be deleted without hooks, or takes that back.
func (c *Client) MarkUngoverned(ctx context.Context, m Machine, ungoverned bool) error {
	switch {
	case ungoverned == m.Ungoverned():
		return nil
	case ungoverned:
		return c.patch(ctx, m, map[string]string{ledger.UngovernedAnnotation: "true"})
	}
	return c.patch(ctx, m, nil, ledger.UngovernedAnnotation)
}

// Annotate sets annotations.
func (c *Client) Annotate(ctx context.Context, m Machine, annotations map[string]string) error {
	return c.patch(ctx, m, annotations)
}

// ReleaseDrain takes the pre-drain hook off, and sets annotations in the same write.
func (c *Client) ReleaseDrain(ctx context.Context, m Machine, annotations map[string]string) error {
	return c.patch(ctx, m, annotations, v1alpha1.PreDrainHookAnnotation)
}

// Release takes both hooks off, with the annotations that go with them.
func (c *Client) Release(ctx context.Context, m Machine) error {
	return c.patch(ctx, m, nil, v1alpha1.PreDrainHookAnnotation, v1alpha1.PreTerminateHookAnnotation,
		ledger.PolicyAnnotation, ledger.ProgressAnnotation, ledger.UngovernedAnnotation)
}

// ExemptFromRemediation keeps MachineHealthChecks away from a Machine, or lets them back. It leaves others' exemptions alone.
func (c *Client) ExemptFromRemediation(ctx context.Context, m Machine, exempt bool) error {
	switch {
	case exempt && !m.has(clusterv1.MachineSkipRemediationAnnotation):
		return c.patch(ctx, m, map[string]string{clusterv1.MachineSkipRemediationAnnotation: hookOwner, ledger.MaintenanceAnnotation: "true"})
	case !exempt && m.has(ledger.MaintenanceAnnotation):
		return c.patch(ctx, m, nil, clusterv1.MachineSkipRemediationAnnotation, ledger.MaintenanceAnnotation)
	}
	return nil
}

// patch changes annotations on the condition that the Machine is as it was read. A conflict is
// retried only if nothing that the caller can have relied on has changed.
func (c *Client) patch(ctx context.Context, m Machine, set map[string]string, remove ...string) error {
	for attempt := 1; ; attempt++ {
		changed := m.DeepCopy()
		for key, value := range set {
			metav1.SetMetaDataAnnotation(&changed.ObjectMeta, key, value)
		}
		for _, key := range remove {
			delete(changed.Annotations, key)
		}
		if maps.Equal(changed.Annotations, m.Annotations) {
			return nil
		}

		err := c.Client.Patch(ctx, changed, client.MergeFromWithOptions(m.Machine, client.MergeFromWithOptimisticLock{}))
		if err == nil {
			*m.Machine = *changed
			return nil
		}
		if apierrors.IsConflict(err) && attempt < patchAttempts {
			err = c.refresh(ctx, m)
		}
		if err != nil {
			return fmt.Errorf("patching Machine %s: %w", m.Name, err)
		}
	}
}

func (c *Client) refresh(ctx context.Context, m Machine) error {
	fresh, exists, err := c.Reread(ctx, m)
	if err != nil {
		return err
	}
	if !exists || fresh.Deleting() != m.Deleting() || fresh.NodeName() != m.NodeName() ||
		!maps.Equal(fresh.Annotations, m.Annotations) {
		return ErrMachineChanged
	}
	*m.Machine = *fresh.Machine
	return nil
}

// SetCondition applies one condition under decant's own field manager, unless the Machine has it already.
func (c *Client) SetCondition(ctx context.Context, m Machine, condition metav1.Condition) error {
	present := meta.FindStatusCondition(m.Status.Conditions, condition.Type)
	if present != nil && present.Status == condition.Status && present.Reason == condition.Reason && present.Message == condition.Message {
		return nil
	}
	condition.ObservedGeneration = m.Generation
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&condition)
	if err != nil {
		return fmt.Errorf("encoding condition %s: %w", condition.Type, err)
	}

	applied := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"conditions": []any{fields}}}}
	applied.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("Machine"))
	applied.SetNamespace(m.Namespace)
	applied.SetName(m.Name)
	applied.SetUID(m.UID) // fails on another Machine of that name
	err = c.Client.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(applied),
		client.FieldOwner(fieldManager), client.ForceOwnership)
	if err != nil {
		return fmt.Errorf("setting %s on Machine %s: %w", condition.Type, m.Name, err)
	}
	meta.SetStatusCondition(&m.Status.Conditions, condition)
	node, _, _ := unstructured.NestedString(applied.Object, "status", "nodeRef", "name")
	if maps.Equal(applied.GetAnnotations(), m.Annotations) && m.Deleting() && node == m.NodeName() {
		m.ResourceVersion = applied.GetResourceVersion() // our own write is no reason for the next one to conflict
	}
	return nil
}
