package health_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/health"
)

var _ = It("A gate that hangs keeps no pass waiting, is asked once, and lets nobody through", func(ctx SpecContext) {
	asked, answer, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(asked)
		<-answer
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "vector"}}`)
	}))
	defer server.Close()
	var watches health.Watches
	cluster, clock := types.NamespacedName{Name: "lab"}, clocktesting.NewFakeClock(time.Now())
	gates := gate(fmt.Sprintf("for: 0s, alerts: {url: %q}", server.URL))
	first := watches.Due(cluster, "n1", gates, clock)
	go func() {
		defer close(done)
		first(ctx, health.Cluster{})
	}()

	<-asked
	clock.Step(time.Minute)
	meanwhile, second := watches.Answer(cluster, gates, clock.Now()), watches.Due(cluster, "n1", gates, clock)
	close(answer)
	<-done
	Expect(meanwhile).To(Equal(&budget.Health{}))
	Expect(second).To(BeNil())
	Expect(watches.Answer(cluster, gates, clock.Now())).To(Equal(&budget.Health{Claim: "n1"}))
})

var _ = It("A gate's time has to fit into a window", func() {
	gates, window := gate("for: 5m, alerts: {url: 'http://example.invalid'}"), v1alpha1.Window{Duration: metav1.Duration{Duration: 5 * time.Minute}}
	Expect(health.Check(gates, []v1alpha1.Window{window})).To(MatchError("gate g: for is 5m0s, and no window is open for long enough"))
	window.Duration.Duration = time.Hour
	Expect(health.Check(gates, []v1alpha1.Window{window})).To(Succeed())
})
