// Package events records Kubernetes events without a background sender.
package events

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kevents "k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/reference"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/text"
)

const (
	maxMessageLen = 1000
	createTimeout = 10 * time.Second
)

// NewRecorder returns a recorder that creates each event at once, also for a step that has outlived ctx.
// client-go's own would need a broadcaster, started and stopped, for every workload cluster.
func NewRecorder(ctx context.Context, c client.Client, clock clock.PassiveClock) kevents.EventRecorder {
	return recorder(func(regarding runtime.Object, event *corev1.Event) {
		ref, err := reference.GetReference(c.Scheme(), regarding)
		if err == nil {
			now := metav1.NewTime(clock.Now())
			event.ObjectMeta = metav1.ObjectMeta{GenerateName: ref.Name + "-", Namespace: cmp.Or(ref.Namespace, metav1.NamespaceDefault)}
			event.InvolvedObject, event.FirstTimestamp, event.LastTimestamp = *ref, now, now
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), createTimeout)
			defer cancel()
			err = c.Create(ctx, event)
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "Could not record an event", "reason", event.Reason, "message", event.Message)
		}
	})
}

type recorder func(regarding runtime.Object, event *corev1.Event)

func (record recorder) Eventf(regarding, _ runtime.Object, eventType, reason, action, note string, args ...any) {
	record(regarding, &corev1.Event{
		Type: eventType, Reason: reason, Action: action, Count: 1,
		Message: text.Line(fmt.Sprintf(note, args...), maxMessageLen),
		Source:  corev1.EventSource{Component: "decant"},
	})
}
