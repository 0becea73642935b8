// Package failover lets the VMs and chosen pods of a node that is down start elsewhere, once the node cannot write
// to their volumes. It adds no taint, so it takes nothing else off the node and has nothing to undo.
package failover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/virt"
)

// Reasons of the FailedOver condition.
const (
	failedOverReason    = "FailedOver"
	noEvidenceReason    = "NoEvidence"
	tooManyReason       = "TooManyNodesDown"
	inMaintenanceReason = "InMaintenance"
)

const (
	recheckInterval = 10 * time.Second
	remedy          = "; power the host off and taint its Node " + corev1.TaintNodeOutOfService + ", or set nodeDown.withoutEvidence at the risk of its data"
)

// Rules are a NodeDown that has been checked, with its defaults.
type Rules struct {
	spec     *v1alpha1.NodeDown
	after    time.Duration
	selector labels.Selector
}

// Compile checks a spec. It returns nil for nil, which fails nothing over.
func Compile(spec *v1alpha1.NodeDown) (*Rules, error) {
	if spec == nil {
		return nil, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(spec.PodSelector)
	if err != nil {
		return nil, fmt.Errorf("spec.nodeDown.podSelector: %w", err)
	}
	return &Rules{spec: spec, after: ptr.Deref(spec.After, metav1.Duration{Duration: time.Minute}).Duration, selector: selector}, nil
}

// Site is a cluster in one pass.
type Site struct {
	Kube     client.Client
	Recorder events.EventRecorder
	// Linstor is called only when evidence is needed. It returns nil for a cluster that has none.
	Linstor  func(context.Context) (*linstor.Client, error)
	Nodes    []*corev1.Node
	Machines []clusterapi.Machine
	Fleet    *virt.Fleet
	Now      time.Time
}

// Run fails over what is due, and returns when to run again; 0 if only a change to a Node calls for that.
func (r *Rules) Run(ctx context.Context, site *Site) (time.Duration, error) {
	down := 0
	for _, node := range site.Nodes {
		if !nodes.Ready(node) && !inMaintenance(node) {
			down++
		}
	}
	var (
		recheck time.Duration
		errs    []error
	)
	for _, node := range site.Nodes {
		again, err := r.tend(ctx, site, node, down)
		if errs = append(errs, err); again > 0 {
			recheck = min(cmp.Or(recheck, again), again)
		}
	}
	return recheck, errors.Join(errs...)
}

func (r *Rules) tend(ctx context.Context, site *Site, node *corev1.Node, down int) (time.Duration, error) {
	since := nodes.ReadinessChanged(node)
	if r == nil || nodes.Ready(node) || since.IsZero() {
		return 0, nodes.RemoveCondition(ctx, site.Kube, node, v1alpha1.FailedOverCondition)
	}
	switch wait, tolerated := since.Add(r.after).Sub(site.Now), nodes.Tolerated(r.spec.MaxDown, len(site.Nodes)); {
	case wait > 0:
		return wait, nil
	case inMaintenance(node):
		return 0, site.report(ctx, node, inMaintenanceReason, "the node is in maintenance, and is expected to come back")
	case down > tolerated:
		return 0, site.report(ctx, node, tooManyReason, fmt.Sprintf(
			"more than %d of %d nodes are down, so none is failed over; find the common cause, or raise nodeDown.maxDown", tolerated, len(site.Nodes)))
	}

	seen, err := r.observe(ctx, site, node)
	if err != nil {
		return 0, err
	}
	next := r.decide(seen)
	if err := next.carry(ctx, site, node); err != nil {
		return 0, err
	}
	if next.doubt != "" {
		return recheckInterval, errors.Join(seen.failure, site.report(ctx, node, noEvidenceReason, next.doubt+remedy))
	}
	if seen.failure != nil {
		return 0, seen.failure
	}
	err = site.report(ctx, node, failedOverReason, "its VMs and the chosen pods are free to start elsewhere")
	if len(next.victims)+len(next.attachments) > 0 {
		return recheckInterval, err
	}
	return 0, err
}

// inMaintenance is false under a trigger, which promises no return.
func inMaintenance(node *corev1.Node) bool {
	slot, err := ledger.ReadMaintenance(node.Annotations)
	return err != nil || slot != nil && slot.Withdrawn.IsZero() && slot.Requestor != v1alpha1.TriggerRequestor
}

func (site *Site) report(ctx context.Context, node *corev1.Node, reason, message string) error {
	condition := corev1.NodeCondition{Type: v1alpha1.FailedOverCondition, Status: corev1.ConditionFalse, Reason: reason, Message: message}
	if reason == failedOverReason {
		condition.Status = corev1.ConditionTrue
	}
	isNew, err := nodes.SetCondition(ctx, site.Kube, node, condition, site.Now)
	if isNew {
		site.Recorder.Eventf(node, nil, corev1.EventTypeWarning, reason, "FailOver", "%s", message)
	}
	return err
}

// carry deletes a VMI before its pod, since the pod is how it is found again, and the pods before their attachments,
// which Kubernetes would otherwise make again.
func (next *decision) carry(ctx context.Context, site *Site, node *corev1.Node) error {
	var doomed []client.Object
	for _, v := range next.victims {
		if v.vmi != nil && v.vmi.DeletionTimestamp == nil {
			doomed = append(doomed, v.vmi)
		}
		doomed = append(doomed, v.pod)
	}
	for _, attachment := range next.attachments {
		doomed = append(doomed, attachment)
	}
	for _, object := range doomed {
		err := site.Kube.Delete(ctx, object, client.GracePeriodSeconds(0), client.Preconditions{UID: new(object.GetUID())})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("failing over %s of node %s: %w", object.GetName(), node.Name, err)
		}
		log.FromContext(ctx).Info("Deleted an object of a node that is down", "type", fmt.Sprintf("%T", object), "name", client.ObjectKeyFromObject(object), "Node", node.Name)
	}
	return nil
}
