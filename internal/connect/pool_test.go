package connect_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/connect"
)

var _ = Describe("With a pool", func() {
	var (
		key        = client.ObjectKey{Namespace: "team-a", Name: "prod"}
		workload   *cluster
		management client.Client
		access     v1alpha1.LinstorAccess
		clock      *clocktesting.FakeClock
		pool       *connect.Pool
		server     *controller
	)
	BeforeEach(func(ctx SpecContext) {
		workload, management, access = newCluster(), fake.NewClientBuilder().Build(), v1alpha1.LinstorAccess{}
		server, clock = workload.runPlain(ctx, "m"), clocktesting.NewFakeClock(time.Now())
		pool = &connect.Pool{Management: management, Clock: clock, Workload: func(context.Context, client.ObjectKey) (*rest.Config, error) {
			if workload.config == nil {
				return nil, clustercache.ErrClusterNotConnected
			}
			return workload.config, nil
		}}
		DeferCleanup(func() {
			clock.Step(time.Hour)
			Eventually(workload.sessions.Load).Should(BeZero(), "an unused connection is closed")
		})
	})
	pass := func(ctx context.Context) (string, error) {
		address, transport, err := pool.Connect(ctx, key, access)
		if err != nil {
			return "", err
		}
		return versionAt(ctx, address, transport)
	}

	Describe("passes", func() {
		It("share one connection for as long as they keep coming", func(ctx SpecContext) {
			for range 5 {
				Expect(pass(ctx)).To(Equal("1.33.3"))
				clock.Step(5 * time.Minute)
			}
			Expect(server.visits()).To(Equal(visits{Requests: 5, Connections: 1, Open: 1}))
			Expect(clock.Waiters()).To(Equal(1))
		})

		It("can run at once", func(ctx SpecContext) {
			var passes sync.WaitGroup
			for range 8 {
				passes.Go(func() {
					defer GinkgoRecover()
					Expect(pass(ctx)).To(Equal("1.33.3"))
				})
			}
			passes.Wait()
		})

		It("leave a pod that is no longer ready, although its tunnel is still open", func(ctx SpecContext) {
			Expect(pass(ctx)).To(Equal("1.33.3"))
			workload.put(ctx, pod(piraeus, "m", corev1.ConditionFalse))
			Expect(pass(ctx)).Error().To(MatchError(ContainSubstring("has no ready pod")))

			next := workload.runPlain(ctx, "n")
			Expect(pass(ctx)).To(Equal("1.33.3"))
			Expect(next.visits().Requests).To(Equal(1))
			Eventually(server.visits).Should(Equal(visits{Requests: 1, Connections: 1}))
		})

		It("take up a new kubeconfig", func(ctx SpecContext) {
			Expect(pass(ctx)).To(Equal("1.33.3"))
			workload.config = rest.CopyConfig(workload.config)
			Expect(pass(ctx)).To(Equal("1.33.3"))
			Eventually(server.visits).Should(Equal(visits{Requests: 2, Connections: 2, Open: 1}))
		})

		It("notice TLS being turned on, and take up a new certificate, CA and token", func(ctx SpecContext) {
			access.TokenSecretRef = v1alpha1.SecretReference{Name: "token", Cluster: v1alpha1.WorkloadCluster}
			workload.put(ctx, secret(piraeus, "token", tokenData("plain")))
			Expect(pass(ctx)).To(Equal("1.33.3"))

			workload.put(ctx, service(piraeus, "linstor-controller", port("api", 3370), port("secure-api", 3371)))
			for _, authority := range []string{"first", "second"} {
				ca, old := newCA(), server
				server = workload.listen("m:3371", newController(must(ca.Server(serviceDNS, tls.RequireAndVerifyClientCert))))
				for _, name := range []string{authority, authority + "-renewed"} {
					workload.put(ctx, secret(piraeus, "linstor-client-tls", must(ca.Issue(name))))
					Expect(pass(ctx)).To(Equal("1.33.3"))
					Expect(server.visits().Client).To(Equal(name))
				}
				workload.put(ctx, secret(piraeus, "token", tokenData(authority)))
				Expect(pass(ctx)).To(Equal("1.33.3"))
				Expect(server.visits().Authorization).To(Equal("Bearer " + authority))
				Eventually(old.visits).Should(HaveField("Open", 0))
				Eventually(server.visits).Should(HaveField("Open", 1))
			}
		})

		It("can finish on a connection that has been replaced, and leave none open", func(ctx SpecContext) {
			address, transport, err := pool.Connect(ctx, key, access)
			Expect(err).NotTo(HaveOccurred())
			Expect(versionAt(ctx, address, transport)).To(Equal("1.33.3"))
			clock.Step(time.Hour)
			Eventually(server.visits).Should(HaveField("Open", 0))

			Expect(versionAt(ctx, address, transport)).To(Equal("1.33.3"))
			Eventually(server.visits).Should(Equal(visits{Requests: 2, Connections: 2}))
		})

		It("of one namespace do not get the credentials of another", func(ctx SpecContext) {
			access.TokenSecretRef.Name = "token"
			Expect(management.Create(ctx, secret("team-a", "token", tokenData("s3cret")))).To(Succeed())
			Expect(pass(ctx)).To(Equal("1.33.3"))
			Expect(pool.Connect(ctx, client.ObjectKey{Namespace: "team-b", Name: key.Name}, access)).Error().To(
				MatchError("Secret team-b/token of the management cluster does not exist"))
		})
	})

	Describe("the prober", func() {
		var prober *connect.Prober
		BeforeEach(func() { prober = &connect.Prober{Connector: pool, Clock: clock} })
		finding := func() connect.Finding {
			GinkgoHelper()
			found, ok := prober.Finding(key, access)
			Expect(ok).To(BeTrue())
			return found
		}
		// probe waits for as long as it is told to.
		probe := func(ctx context.Context) bool {
			changed, again := prober.Probe(ctx, key, access)
			clock.Step(again)
			return changed
		}

		DescribeTable("asks at most three times in five minutes, however often it is called, and has news once",
			func(ctx SpecContext, reply http.HandlerFunc, expected OmegaMatcher) {
				direct := newController(nil)
				if access.URL = direct.URL; reply != nil {
					direct.replyWith(reply)
				}
				changes := 0
				for range 5 * 60 {
					if changed, _ := prober.Probe(ctx, key, access); changed {
						changes++
					}
					clock.Step(time.Second)
				}
				Expect(direct.visits().Requests).To(Equal(3))
				Expect(changes).To(Equal(1))
				Expect(finding()).To(expected)
			},
			Entry("of a LINSTOR that answers", nil, And(HaveField("Status", metav1.ConditionTrue), HaveField("Version", "1.33.3"))),
			Entry("of one that resets the connection, from another port each time", http.HandlerFunc(reset),
				And(HaveField("Reason", v1alpha1.UnreachableReason), HaveField("Message", ContainSubstring("connection reset")))),
			Entry("of something else", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }),
				HaveField("Status", metav1.ConditionFalse)),
		)

		It("asks at once when the policy changes, and until then has no finding for it", func(ctx SpecContext) {
			prober.Probe(ctx, key, access)
			access.Service.Name = "other"
			_, found := prober.Finding(key, access)
			Expect(found).To(BeFalse())

			Expect(probe(ctx)).To(BeTrue())
			Expect(finding()).To(And(HaveField("Message", ContainSubstring("no Service piraeus-datastore/other")), HaveField("Version", "")))
		})

		It("gives a cluster time to connect after a start, and asks as soon as it has", func(ctx SpecContext) {
			config := workload.config
			workload.config = nil
			Expect(probe(ctx)).To(BeFalse())
			prober.Probe(ctx, key, access)
			Expect(finding().Reason).To(Equal(v1alpha1.ClusterNotConnectedReason))

			workload.config = config
			Expect(probe(ctx)).To(BeTrue())
			Expect(finding().Reason).To(Equal(v1alpha1.ReachableReason))
		})

		It("asks nothing if LINSTOR is disabled", func(ctx SpecContext) {
			access.Disabled = true
			Expect(probe(ctx)).To(BeTrue())
			Expect(finding().Reason).To(Equal(v1alpha1.DisabledReason))
			Expect(server.visits().Requests).To(BeZero())
		})

		It("draws no conclusion from a shutdown", func(ctx SpecContext) {
			Expect(probe(ctx)).To(BeTrue())
			stopped, stop := context.WithCancel(ctx)
			stop()
			Expect(probe(stopped)).To(BeFalse())
			Expect(finding().Reason).To(Equal(v1alpha1.ReachableReason))
		})
	})
})
