package e2e

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/test/scale"
)

var _ = Describe("A manager with two clusters", func() {
	It("empties a node of one while the LINSTOR of the other does not answer", func(spec SpecContext) {
		ctx, cancel := context.WithTimeout(spec, rolloutPatience)
		defer cancel()
		root, err := filepath.Abs(checkout)
		Expect(err).NotTo(HaveOccurred())
		fleet, err := scale.Start(ctx, scale.Place{Dir: newLabDir(), Checkout: root}, scale.Size{Clusters: 2, Nodes: 4, Volumes: 2})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(fleet.Stop)
		Expect(fleet.StartManager(ctx)).To(Succeed())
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
})
