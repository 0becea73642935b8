package events_test

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/events"
	"github.com/decant-project/decant/test/rig/kube"
)

type forbidden struct{ client.Client }

func (forbidden) Create(context.Context, client.Object, ...client.CreateOption) error {
	return errors.New("events are forbidden")
}

var _ = Describe("The recorder", func() {
	var (
		clock = clocktesting.NewFakePassiveClock(time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC))
		claim = &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db", UID: "claim-uid"}}
		store *kube.Store
	)
	BeforeEach(func() { store = kube.NewStore("workload", scheme.Scheme, clock) })

	It("makes one event for each call, beside its object and at the clock's time", func(ctx SpecContext) {
		recorder := events.NewRecorder(ctx, store.Client(), clock)
		for range 2 {
			recorder.Eventf(claim, nil, corev1.EventTypeWarning, "Moving", "Evacuate", "off %s", "n1")
		}

		Expect(kube.All[*corev1.Event](store)).To(And(HaveLen(2), HaveEach(And(
			HaveField("Namespace", "shop"), HaveField("Type", "Warning"), HaveField("Reason", "Moving"), HaveField("Message", "off n1"),
			HaveField("Source.Component", "decant"), HaveField("LastTimestamp.Time", BeTemporally("==", clock.Now())),
			HaveField("InvolvedObject", corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "db", UID: "claim-uid",
			}),
		))))
	})

	It("puts the event of a PV in the default namespace, as the API server demands", func(ctx SpecContext) {
		pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pvc-db"}}
		events.NewRecorder(ctx, store.Client(), clock).Eventf(pv, nil, corev1.EventTypeNormal, "Moving", "Evacuate", "now")

		Expect(kube.All[*corev1.Event](store)).To(ConsistOf(And(HaveField("Namespace", "default"), HaveField("InvolvedObject.Namespace", ""))))
	})

	It("makes one short line of foreign text", func(ctx SpecContext) {
		events.NewRecorder(ctx, store.Client(), clock).
			Eventf(claim, nil, corev1.EventTypeNormal, "Moving", "Evacuate", "%s", "100%\n\x1bfull "+strings.Repeat("x", 5000))

		Expect(kube.All[*corev1.Event](store)).To(ConsistOf(HaveField("Message", MatchRegexp(`^100% full x{989}…$`))))
	})

	It("logs an event that it cannot make", func(ctx SpecContext) {
		var lines []string
		logged := logr.NewContext(ctx, funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{}))
		events.NewRecorder(logged, forbidden{store.Client()}, clock).Eventf(claim, nil, corev1.EventTypeNormal, "Moving", "Evacuate", "off n1")

		Expect(lines).To(ConsistOf(And(ContainSubstring("events are forbidden"), ContainSubstring("off n1"))))
	})
})
