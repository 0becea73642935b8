package pass

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/events"
)

const (
	machineKind = "Machine"

	recordRetention = 7 * 24 * time.Hour
	// tidyPatience is how long a finished removal keeps a deleted policy alive for its tidying.
	tidyPatience = time.Hour
)

// publishRemovals writes each removal's record and its Machine's condition, and only then lets a Machine go.
func (p *pass) publishRemovals(ctx context.Context) error {
	var errs []error
	for _, r := range p.removals {
		if r.verdict == nil {
			continue
		}
		if err := p.publishOne(ctx, r); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (p *pass) publishOne(ctx context.Context, r *removal) error {
	condition := evacuatedCondition(r.verdict, metav1.NewTime(p.now))
	if r.machine.NodeName() != "" && p.cluster != nil {
		policy := ""
		if r.policy != nil && r.machine.Held() {
			policy = r.policy.Name
		}
		record, err := p.publishRecord(ctx, r.machine.NodeName(), v1alpha1.Requestor{Kind: machineKind, Name: r.machine.Name, UID: r.machine.UID}, &r.turn, policy)
		if err == nil {
			condition = *meta.FindStatusCondition(record.Status.Conditions, condition.Type)
		} else if r.verdict.reason != v1alpha1.SkippedReason { // a namespace that is being deleted takes no new record
			return err
		}
	}
	if !r.machine.Held() || r.machine.Paused() {
		return nil
	}

	previous := meta.FindStatusCondition(r.machine.Status.Conditions, condition.Type)
	changed := previous == nil || previous.Reason != condition.Reason
	if err := p.capi.SetCondition(ctx, r.machine, condition); err != nil {
		return err
	}
	if changed {
		p.announce(ctx, r)
	}
	if !r.verdict.release {
		return nil
	}
	if err := p.capi.Release(ctx, r.machine); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Released the Machine", "Machine", r.machine.Name, "Node", r.machine.NodeName(), "why", r.verdict.message)
	p.recheckIn(time.Millisecond) // its slot is free
	return nil
}

func (p *pass) announce(ctx context.Context, r *removal) {
	recorder := events.NewRecorder(ctx, p.Client, p.Clock)
	switch r.verdict.reason {
	case v1alpha1.BlockedReason:
		recorder.Eventf(r.machine.Machine, nil, corev1.EventTypeWarning, "EvacuationBlocked", "Evacuate", "%s", r.verdict.message)
	case v1alpha1.CompletedReason:
		for _, loss := range r.report.AcceptedLosses {
			recorder.Eventf(r.machine.Machine, nil, corev1.EventTypeWarning, "DataLossAccepted", "Release",
				"Released without %s, as the annotation %s asks", loss, v1alpha1.AcceptDataLossAnnotation)
		}
		recorder.Eventf(r.machine.Machine, nil, corev1.EventTypeNormal, "SatelliteEvacuated", "Release", "%s", r.verdict.message)
	}
}

// recordName tells apart the nodes that have had one name.
func (p *pass) recordName(node string, id types.UID) string {
	const maxPrefix = 240
	prefix := strings.ToLower(p.key.Name) + "-" + node
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%s-%x", strings.TrimRight(prefix[:min(len(prefix), maxPrefix)], ".-"), sum[:3])
}

func (p *pass) recordOf(node string, id types.UID) *v1alpha1.NodeEvacuation {
	name := p.recordName(node, id)
	for _, record := range p.records {
		if record.Name == name {
			return record
		}
	}
	return nil
}

func (p *pass) publishRecord(ctx context.Context, node string, requestor v1alpha1.Requestor, t *turn, policy string) (*v1alpha1.NodeEvacuation, error) {
	record, err := p.ensureRecord(ctx, node, requestor)
	if err != nil {
		return nil, err
	}
	return record, p.updateStatus(ctx, record, statusOf(t, policy, &record.Status, metav1.NewTime(p.now)))
}

func (p *pass) ensureRecord(ctx context.Context, node string, requestor v1alpha1.Requestor) (*v1alpha1.NodeEvacuation, error) {
	if record := p.recordOf(node, requestor.UID); record != nil {
		return record, nil
	}
	intent := v1alpha1.IntentMaintain
	if requestor.Kind == machineKind {
		intent = v1alpha1.IntentRemove
	}
	// It has no owner: it must outlive the Machine, and must not be carried along by clusterctl move.
	record := &v1alpha1.NodeEvacuation{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.key.Namespace, Name: p.recordName(node, requestor.UID), Labels: map[string]string{clusterv1.ClusterNameLabel: p.key.Name},
		},
		Spec: v1alpha1.NodeEvacuationSpec{
			ClusterName: p.key.Name, NodeName: node, Intent: intent, Requestors: []v1alpha1.Requestor{requestor},
		},
	}
	if err := p.Client.Create(ctx, record); err != nil {
		return nil, fmt.Errorf("creating NodeEvacuation %s: %w", record.Name, err)
	}
	p.records = append(p.records, record)
	return record, nil
}

func (p *pass) updateStatus(ctx context.Context, record *v1alpha1.NodeEvacuation, status v1alpha1.NodeEvacuationStatus) error {
	for i := range status.Conditions {
		status.Conditions[i].ObservedGeneration = record.Generation
	}
	if equality.Semantic.DeepEqual(record.Status, status) {
		return nil
	}
	record.Status = status
	if err := p.Client.Status().Update(ctx, record); err != nil {
		return fmt.Errorf("updating NodeEvacuation %s: %w", record.Name, err)
	}
	return nil
}

// retireRecords finishes the records whose maintenance is over or whose Machine has left by another way, and deletes those whose time is up.
func (p *pass) retireRecords(ctx context.Context) error {
	open := map[string]bool{}
	for _, r := range p.removals {
		open[p.recordName(r.machine.NodeName(), r.machine.UID)] = true
	}
	if p.site != nil {
		for _, v := range p.visits {
			if v.recorded() {
				open[p.recordName(v.NodeName(), v.ID())] = true
			}
		}
	}

	var errs []error
	for _, record := range p.records {
		finished := record.Status.FinishedAt
		if unseen := p.site == nil && p.failure != nil; open[record.Name] || unseen && finished == nil && record.Spec.Intent == v1alpha1.IntentMaintain {
			continue
		}
		if p.cluster == nil || finished != nil && p.now.Sub(finished.Time) >= recordRetention {
			if err := p.Client.Delete(ctx, record, client.Preconditions{UID: &record.UID}); client.IgnoreNotFound(err) != nil {
				errs = append(errs, fmt.Errorf("deleting NodeEvacuation %s: %w", record.Name, err))
			}
			continue
		}

		status := p.retiredStatus(record)
		errs = append(errs, p.updateStatus(ctx, record, status))
		keep := recordRetention
		if status.Policy != "" {
			keep = tidyPatience
		}
		p.recheckIn(status.FinishedAt.Add(keep).Sub(p.now))
	}
	return errors.Join(errs...)
}

func (p *pass) retiredStatus(record *v1alpha1.NodeEvacuation) v1alpha1.NodeEvacuationStatus {
	status := *record.Status.DeepCopy()
	now := metav1.NewTime(p.now)
	if status.FinishedAt == nil {
		end := &verdict{reason: v1alpha1.EndedReason, message: "the maintenance is over"}
		switch {
		case record.Spec.Intent == v1alpha1.IntentMaintain && !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.AdmittedCondition):
			end.message = "the request was withdrawn before its turn"
		case record.Spec.Intent != v1alpha1.IntentMaintain:
			end = &verdict{reason: v1alpha1.SkippedReason, message: "decant holds no Machine for this node, and has not proved that its volumes are safe"}
			status.Policy = ""
		}
		setCondition(&status.Conditions, evacuatedCondition(end, now))
		status.FinishedAt, status.QueuePosition, status.Blockers = &now, 0, nil
	}
	if p.settled || !p.cluster.DeletionTimestamp.IsZero() || p.now.Sub(status.FinishedAt.Time) >= tidyPatience {
		status.Policy = ""
	}
	return status
}
