// Package journal reports what decant does to a cluster's nodes, as events on them and as counters.
package journal

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"

	"github.com/decant-project/decant/internal/metrics"
)

// Act is something that is done to a node. The reasons of its events are draino's.
type Act struct {
	verb, succeeded, failed string
	counter                 metrics.NodeCounter
}

// The acts.
var (
	Cordon   = Act{"Cordon", "CordonSucceeded", "CordonFailed", metrics.Cordoned}
	Uncordon = Act{"Uncordon", "UncordonSucceeded", "UncordonFailed", metrics.Uncordoned}
	Drain    = Act{"Drain", "DrainSucceeded", "DrainFailed", metrics.Drained}
	Schedule = Act{"Schedule", "DrainScheduled", "DrainSchedulingFailed", metrics.DrainScheduled}
)

// Journal is one cluster's.
type Journal struct {
	Recorder events.EventRecorder
	Cluster  types.NamespacedName
}

// Begin announces an act.
func (j Journal) Begin(node *corev1.Node, act Act, why string) {
	j.Recorder.Eventf(node, nil, corev1.EventTypeNormal, act.verb+"Starting", act.verb, "%s", why)
}

// End reports how an act went. A conflict is no result, since the next pass tries again.
func (j Journal) End(node *corev1.Node, act Act, why string, err error) {
	switch {
	case apierrors.IsConflict(err):
		return
	case err != nil:
		j.Recorder.Eventf(node, nil, corev1.EventTypeWarning, act.failed, act.verb, "%s: %v", why, err)
	default:
		j.Recorder.Eventf(node, nil, corev1.EventTypeNormal, act.succeeded, act.verb, "%s", why)
	}
	metrics.CountNode(j.Cluster, act.counter, err == nil)
}
