package pass

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/events"
	"github.com/decant-project/decant/internal/maintenance"
)

// publishMaintenances writes each maintenance's record and its request's status, and only then lets a withdrawn request go.
func (p *pass) publishMaintenances(ctx context.Context) error {
	var errs []error
	if p.site == nil {
		for _, request := range p.requests {
			errs = append(errs, p.publishUnserved(ctx, request))
		}
		return errors.Join(errs...)
	}
	for _, v := range p.visits {
		if v.verdict != nil {
			errs = append(errs, p.publishVisit(ctx, v))
		}
	}
	return errors.Join(errs...)
}

func (p *pass) publishVisit(ctx context.Context, v *visit) error {
	if v.recorded() {
		policy := ""
		if v.Slot != nil && p.under != nil {
			policy = p.under.Name
		}
		requestor := v1alpha1.Requestor{Kind: "NodeMaintenance", Name: v.Name(), UID: v.ID()}
		if _, err := p.publishRecord(ctx, v.NodeName(), requestor, &v.turn, policy); err != nil {
			return err
		}
	}
	if v.Request == nil || v.Outdated {
		return nil
	}

	now := metav1.NewTime(p.now)
	status := *v.Request.Status.DeepCopy()
	setReady(&status, v.HandedOver(), v.phase, v.verdict.message, now)
	if v.verdict.planned {
		status.Blockers = withSince(v.verdict.blockers, status.Blockers, now)
		status.WaitForCompletion, status.VirtualMachines = capped(v.Awaited()), v.vmStatuses()
	}
	if v.verdict.planned || v.Withdrawn() {
		if status.Drain = v.DrainStatus(); status.Drain != nil {
			status.Drain.WaitForEviction = capped(status.Drain.WaitForEviction)
		}
	}
	if err := p.updateRequest(ctx, v.Request, status); err != nil || !v.Withdrawn() {
		return err
	}
	return maintenance.Release(ctx, p.Client, v.Request)
}

// recorded is false once a maintenance is over, or its node's removal has a record in its place.
func (v *visit) recorded() bool { return !v.Over() && !v.Removing && v.Node != nil }

// publishUnserved reports on a request whose node could not be looked at.
func (p *pass) publishUnserved(ctx context.Context, request *v1alpha1.NodeMaintenance) error {
	if !p.alive() && !request.DeletionTimestamp.IsZero() {
		return maintenance.Release(ctx, p.Client, request)
	}
	if !p.alive() && request.Spec.RequestorID == v1alpha1.TriggerRequestor {
		// clusterctl move may bring a request before its Cluster. Such a copy has no status, and is given none.
		if p.cluster == nil && len(request.Status.Conditions) == 0 {
			return nil
		}
		return client.IgnoreNotFound(p.Client.Delete(ctx, request, client.Preconditions{UID: &request.UID}))
	}
	now := metav1.NewTime(p.now)
	status := *request.Status.DeepCopy()
	ready, phase := false, v1alpha1.PendingPhase
	if present := meta.FindStatusCondition(status.Conditions, v1alpha1.ReadyCondition); present != nil && p.alive() {
		// Nothing was seen, so nothing is known to have changed, unless the request has.
		ready, phase = present.Status == metav1.ConditionTrue && present.ObservedGeneration == request.Generation, present.Reason
	}

	if p.failure != nil {
		setReady(&status, ready, phase, failedMaintenance(p.failure).message, now)
		return p.updateRequest(ctx, request, status)
	}
	v := p.ungoverned()
	setReady(&status, ready, phase, v.message, now)
	status.Blockers = withSince(v.blockers, status.Blockers, now)
	return p.updateRequest(ctx, request, status)
}

func setReady(status *v1alpha1.NodeMaintenanceStatus, ready bool, phase, message string, now metav1.Time) {
	condition := metav1.Condition{Type: v1alpha1.ReadyCondition, Status: metav1.ConditionFalse, Reason: phase, Message: message, LastTransitionTime: now}
	if phase == v1alpha1.ReadyPhase && ready {
		condition.Status = metav1.ConditionTrue
	} else if phase == v1alpha1.ReadyPhase {
		condition.Reason = v1alpha1.ScheduledPhase
	}
	setCondition(&status.Conditions, condition)
}

func (p *pass) updateRequest(ctx context.Context, request *v1alpha1.NodeMaintenance, status v1alpha1.NodeMaintenanceStatus) error {
	previous, ready := meta.FindStatusCondition(request.Status.Conditions, v1alpha1.ReadyCondition), meta.FindStatusCondition(status.Conditions, v1alpha1.ReadyCondition)
	if ready.ObservedGeneration = request.Generation; equality.Semantic.DeepEqual(request.Status, status) {
		return nil
	}
	newPhase := previous == nil || previous.Reason != ready.Reason
	phase := ready.Reason
	request.Status = status
	if err := p.Client.Status().Update(ctx, request); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("updating NodeMaintenance %s: %w", request.Name, err)
	}
	if newPhase {
		events.NewRecorder(ctx, p.Client, p.Clock).Eventf(request, nil, corev1.EventTypeNormal, "ConditionChanged", "Maintain", "%s", phase)
	}
	return nil
}
