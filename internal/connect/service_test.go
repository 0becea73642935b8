package connect_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/connect"
)

var _ = Describe("The way to any Service", func() {
	key := client.ObjectKey{Namespace: piraeus, Name: "linstor-controller"}

	It("leads to a ready pod, and leaves nothing open", func(ctx SpecContext) {
		workload := newCluster()
		server := workload.runPlain(ctx, "one")
		Expect(versionAt(ctx, "http://any.invalid", must(connect.ToService(ctx, workload.config, key, 3370)))).To(Equal("1.33.3"))
		Eventually(server.visits).Should(Equal(visits{Requests: 1, Connections: 1}))
	})

	It("names a Service or a port that is missing", func(ctx SpecContext) {
		workload := newCluster()
		Expect(connect.ToService(ctx, workload.config, key, 3370)).Error().To(MatchError(HavePrefix("reading Service " + key.String())))
		workload.runPlain(ctx, "one")
		Expect(connect.ToService(ctx, workload.config, key, 9090)).Error().To(MatchError(HaveSuffix("the port 9090")))
	})
})
