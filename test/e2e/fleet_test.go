package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/scale"
)

var _ = Describe("A manager with several clusters", Ordered, func() {
	var (
		fleet *scale.Fleet
		// unselected is a Cluster with no policy, whose API server only counts the requests that it gets.
		unselected = metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "unselected"}
		requests   atomic.Int32
	)

	BeforeAll(func(spec SpecContext) {
		ctx, cancel := context.WithTimeout(spec, rolloutPatience)
		defer cancel()
		root, err := filepath.Abs(checkout)
		Expect(err).NotTo(HaveOccurred())
		fleet, err = scale.Start(ctx, scale.Place{Dir: newLabDir(), Checkout: root}, scale.Size{Clusters: 2, Nodes: 4, Volumes: 2})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(fleet.Stop)

		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		}))
		DeferCleanup(server.Close)
		kubeconfig := fmt.Appendf(nil, "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL)
		Expect(fleet.Client().Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: unselected.Namespace, Name: unselected.Name + "-kubeconfig"}, Data: map[string][]byte{"value": kubeconfig},
		})).To(Succeed())
		cluster := &clusterv1.Cluster{ObjectMeta: unselected, Spec: clusterv1.ClusterSpec{Paused: new(false)}}
		Expect(fleet.Client().Create(ctx, cluster)).To(Succeed())
		cluster.Status.Initialization = clusterv1.ClusterInitializationStatus{InfrastructureProvisioned: new(true), ControlPlaneInitialized: new(true)}
		Expect(fleet.Client().Status().Update(ctx, cluster)).To(Succeed())

		Expect(fleet.StartManager(ctx)).To(Succeed())
	})

	It("empties a node of one while the LINSTOR of another does not answer", func(spec SpecContext) {
		ctx, cancel := context.WithTimeout(spec, rolloutPatience)
		defer cancel()
		silent, healthy := fleet.Clusters[0], fleet.Clusters[1]

		answering := make(chan struct{})
		answer := sync.OnceFunc(func() { close(answering) })
		defer answer()
		var stuck atomic.Pointer[context.Context]
		silent.OnPass(func(request context.Context) {
			stuck.Store(&request)
			select {
			case <-answering:
			case <-request.Done():
			}
		})
		removed := make(chan error, 1)
		go func() { removed <- silent.RemoveNode(ctx) }()
		Eventually(stuck.Load).ShouldNot(BeNil())

		// A stuck pass gives up in the end, so a manager that served one cluster at a time would get there too,
		// but only between two of those.
		var alongside atomic.Int32
		healthy.OnPass(func(context.Context) {
			if (*stuck.Load()).Err() == nil {
				alongside.Add(1)
			}
		})
		Expect(healthy.RemoveNode(ctx)).To(Succeed())
		Expect(alongside.Load()).To(BeNumerically(">", 2), "the clusters must not take turns")
		Expect(removed).NotTo(Receive())

		answer()
		Eventually(removed).Should(Receive(Succeed()))
	})

	It("connects to one only once a policy selects it", func(ctx SpecContext) {
		Expect(requests.Load()).To(BeZero())
		Expect(fleet.Client().Create(ctx, &v1alpha1.EvacuationPolicy{
			ObjectMeta: unselected, Spec: v1alpha1.EvacuationPolicySpec{ClusterSelector: &metav1.LabelSelector{}},
		})).To(Succeed())
		Eventually(requests.Load).ShouldNot(BeZero())
	})
})
