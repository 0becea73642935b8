package maintenance

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/journal"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/nodes"
)

// Values of v1alpha1.MaintainStatusAnnotation.
const (
	running   = "running"
	completed = "completed"
)

// Keeper makes the writes of one pass.
type Keeper struct {
	Management, Workload client.Client
	Journal              journal.Journal
	Now                  time.Time
}

// Admit gives a request its slot.
func (k *Keeper) Admit(ctx context.Context, c *Case) error {
	if err := k.Retain(ctx, c); err != nil {
		return err
	}
	slot := ledger.Maintenance{
		Cluster: k.Journal.Cluster.String(), Request: c.Name(), Requestor: c.Requestor(), ID: c.ID(),
		Admitted: k.Now, Drain: ledger.Drain{Spec: c.terms.hash},
	}
	if previous, _ := ledger.ReadMaintenance(c.Node.Annotations); previous != nil {
		slot.Cordoned = previous.Cordoned // it takes over from a trigger
	}
	err := k.store(ctx, c, slot, c.terms.cordon, func(node *corev1.Node) {
		delete(node.Annotations, ledger.ProgressAnnotation)
		node.Annotations[v1alpha1.MaintainStatusAnnotation] = running
	})
	if c.admittedNow = err == nil; c.admittedNow {
		log.FromContext(ctx).Info("Admitted a node for maintenance", "Node", c.Node.Name, "NodeMaintenance", c.Name())
	}
	return err
}

// Keep holds a node that is out to its request: it cordons it again, and starts afresh if the request has changed
// or a person asks for a retry. vacant says that no VM runs on it.
func (k *Keeper) Keep(ctx context.Context, c *Case, vacant bool) error {
	if !c.Out() || c.Withdrawn() || c.Removing || c.terms.err != nil {
		return nil //nolint:nilerr // An invalid request is reported as a blocker.
	}
	slot := *c.Slot
	_, retry := c.Node.Annotations[v1alpha1.DrainRetryAnnotation]
	newTerms := slot.Drain.Spec != c.terms.hash
	if newTerms || retry && slot.Drain.Failure != "" {
		slot.Drain, slot.Ready = ledger.Drain{Spec: c.terms.hash}, time.Time{}
	}
	if slot.Failed = ""; c.Failed() {
		slot.Failed = cmp.Or(c.Slot.Failed, c.Request.UID)
	}
	// A proof that never reached the requestor is old by now.
	if told := c.lastPhase(); told != "" && told != v1alpha1.ReadyPhase && told != v1alpha1.RequestorFailedPhase {
		slot.Ready = time.Time{}
	}
	return k.store(ctx, c, slot, c.terms.cordon, func(node *corev1.Node) {
		if newTerms {
			delete(node.Annotations, ledger.ProgressAnnotation) // the volumes are to be made ready for the drain again
		}
		delete(node.Annotations, v1alpha1.DrainRetryAnnotation)
		node.Annotations[v1alpha1.MaintainStatusAnnotation] = running
		if vacant {
			node.Annotations[v1alpha1.MaintainStatusAnnotation] = completed
		}
	})
}

// Return puts the node of a withdrawn request back into service. It keeps its slot until Free.
func (k *Keeper) Return(ctx context.Context, c *Case) error {
	if !c.Out() || !c.Withdrawn() {
		return nil
	}
	slot := *c.Slot
	slot.Withdrawn, slot.Cordoned = k.Now, slot.Cordoned && !c.Removing // a node that is being removed stays cordoned
	return k.store(ctx, c, slot, false, func(node *corev1.Node) {
		delete(node.Annotations, v1alpha1.MaintainStatusAnnotation)
		delete(node.Annotations, ledger.ProgressAnnotation)
	})
}

// Free takes the slot off a node that has returned, once it is up and its replicas have caught up, or its removal has taken over.
func (k *Keeper) Free(ctx context.Context, c *Case) error {
	if c.Slot == nil || c.Out() || !c.Removing && (!c.Storage.Ready || c.stillDown()) {
		return nil
	}
	err := nodes.Edit(ctx, k.Workload, c.Node, func(node *corev1.Node) {
		// The next request for the node may just have taken the slot over.
		if stored, _ := ledger.ReadMaintenance(node.Annotations); stored != nil && stored.ID == c.Slot.ID {
			delete(node.Annotations, ledger.MaintenanceAnnotation)
		}
	})
	if err == nil {
		log.FromContext(ctx).Info("A node is back from maintenance", "Node", c.Node.Name)
		c.Slot = nil
	}
	return err
}

// stillDown reports whether a node has yet to come up after its requestor's work.
func (c *Case) stillDown() bool {
	return !c.Slot.Ready.IsZero() && !c.Triggered() && !nodes.Ready(c.Node)
}

// store writes a slot and the cordon that goes with it at once. It lifts no cordon but decant's own.
func (k *Keeper) store(ctx context.Context, c *Case, slot ledger.Maintenance, cordon bool, also func(*corev1.Node)) error {
	was := c.Node.Spec.Unschedulable
	will := cordon || was && !slot.Cordoned
	slot.Cordoned = cordon && (slot.Cordoned || !was)

	act, why := journal.Cordon, fmt.Sprintf("For NodeMaintenance %s of %s", slot.Request, slot.Requestor)
	if was {
		act = journal.Uncordon
	}
	if will != was {
		k.Journal.Begin(c.Node, act, why)
	}
	err := nodes.Edit(ctx, k.Workload, c.Node, func(node *corev1.Node) {
		node.Spec.Unschedulable = will
		nodes.Annotate(node, slot.Annotations())
		also(node)
	})
	if will != was {
		k.Journal.End(c.Node, act, why, err)
	}
	if err == nil {
		c.Slot = &slot
	}
	return err
}

// note stores a slot whose progress has changed.
func (k *Keeper) note(ctx context.Context, c *Case, change func(*ledger.Maintenance)) error {
	slot := *c.Slot
	change(&slot)
	err := nodes.Edit(ctx, k.Workload, c.Node, func(node *corev1.Node) { nodes.Annotate(node, slot.Annotations()) })
	if err == nil {
		c.Slot = &slot
	}
	return err
}

// Expires returns when a request is deleted; zero if it is not. A node that may be broken is never returned to service.
func (c *Case) Expires(byPolicy *metav1.Duration) time.Time {
	if !c.HandedOver() || c.Failed() || !nodes.Ready(c.Node) || len(c.Request.Spec.AdditionalRequestors) > 0 {
		return time.Time{}
	}
	after := ptr.Deref(c.Request.Spec.ExpireAfter, ptr.Deref(byPolicy, metav1.Duration{})).Duration
	if after <= 0 {
		return time.Time{}
	}
	return c.Slot.Ready.Add(after)
}

// Obsolete reports whether the node that a request was served on has gone. A later one of that name is not what it asked for.
func (c *Case) Obsolete() bool {
	if c.Withdrawn() || c.Slot != nil || c.Removing || c.unreadable != nil {
		return false
	}
	phase := c.lastPhase()
	return phase == v1alpha1.RemovingPhase || c.Node == nil && phase != "" && phase != v1alpha1.PendingPhase
}

// lastPhase is what the request's status says; empty if it says nothing, as after clusterctl move.
func (c *Case) lastPhase() string {
	return ptr.Deref(meta.FindStatusCondition(c.Request.Status.Conditions, v1alpha1.ReadyCondition), metav1.Condition{}).Reason
}

// Delete deletes a request, if it is as it was read.
func (k *Keeper) Delete(ctx context.Context, c *Case, why string) error {
	request := c.Request
	if !request.DeletionTimestamp.IsZero() {
		return nil
	}
	c.Outdated = true
	err := k.Management.Delete(ctx, request, client.Preconditions{UID: &request.UID, ResourceVersion: &request.ResourceVersion})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting NodeMaintenance %s: %w", request.Name, err)
	}
	log.FromContext(ctx).Info("Deleted a NodeMaintenance", "NodeMaintenance", request.Name, "why", why)
	return nil
}

// Retain puts the finalizer on a request.
func (k *Keeper) Retain(ctx context.Context, c *Case) error {
	if c.Request == nil || !c.Request.DeletionTimestamp.IsZero() {
		return nil
	}
	return changeFinalizer(ctx, k.Management, c.Request, controllerutil.AddFinalizer)
}

// Release lets a deleted request go.
func Release(ctx context.Context, management client.Client, request *v1alpha1.NodeMaintenance) error {
	return client.IgnoreNotFound(changeFinalizer(ctx, management, request, controllerutil.RemoveFinalizer))
}

func changeFinalizer(ctx context.Context, kube client.Client, request *v1alpha1.NodeMaintenance, change func(client.Object, string) bool) error {
	changed := request.DeepCopy()
	if !change(changed, Finalizer) {
		return nil
	}
	if err := kube.Patch(ctx, changed, client.MergeFromWithOptions(request, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing the finalizer of NodeMaintenance %s: %w", request.Name, err)
	}
	*request = *changed
	return nil
}
