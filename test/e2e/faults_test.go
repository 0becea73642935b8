package e2e

import (
	"net/http"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
)

var _ = It("A rollout survives a dead node, an unrelated offline satellite and a LINSTOR restart together", long, func(ctx SpecContext) {
	l := startLab(ctx, parseWorld(`
policy: {offlineGracePeriod: 5s}
pools:
  - {name: workers, nodes: [n1, n2, n3], healthCheck: {}}
  - {name: others, nodes: [bystander], taints: [{key: reserved, effect: NoSchedule}]}
volumes:
  - {name: db, size: 2Gi, replicas: [n1, n2], usedOn: n2}
  - {name: vault, replicas: [n1, n2, n3]}
  - {name: logs, replicas: [n2, n3]}
  - {name: archive, replicas: [n1]}
  - {name: unrelated, replicas: [bystander]}
`))

	By("stopping a satellite of another pool, and a host of this one")
	Expect(l.SatelliteDown("bystander")).To(Succeed())
	release := holdCopies(l)
	Expect(l.NodeDown("n2")).To(Succeed())

	By("waiting for the MachineHealthCheck to condemn the dead node, and starting the rollout")
	Eventually(ctx, func(g Gomega) {
		machine, err := l.MachineOf(ctx, "n2")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)).To(BeTrue())
		g.Expect(machine.DeletionTimestamp).NotTo(BeNil())
	}).Should(Succeed())
	Expect(l.Roll(ctx, "workers")).To(Succeed())

	By("restarting LINSTOR while the dead node's replicas are being rebuilt")
	awaitHeldCopy(ctx, l, "pvc-db")
	l.RestartLinstor()
	release()

	Eventually(ctx, l.CheckRolledOut).WithTimeout(rolloutPatience).Should(Succeed())
	Expect(l.Linstor.Nodes()).To(ContainElement(And(HaveField("Name", "bystander"), HaveField("Online", BeFalse()))))
	Eventually(ctx, l.Referee.Unfinished).Should(BeEmpty())
	Expect(l.Verdict()).To(Succeed())
})

var _ = It("A call that LINSTOR holds delays neither the status nor another volume", func(ctx SpecContext) {
	l := startLab(ctx, parseWorld(`
pools: [{name: workers, nodes: [n1, n2]}]
volumes: [{name: slow, replicas: [n1], noPV: true}, {name: quick, replicas: [n1], noPV: true}]
`))
	answer := make(chan struct{})
	release := sync.OnceFunc(func() { close(answer) })
	DeferCleanup(release)
	var orders atomic.Int32
	l.Linstor.BeforeRequest(func(request linstorsim.Request) {
		if linstorsim.Matching(http.MethodPost, "/pvc-slow/resources/")(request) {
			orders.Add(1)
			<-answer
		}
	})
	machine := deleteMachineOf(ctx, l, "n1")

	Eventually(ctx, func(g Gomega) {
		var records v1alpha1.NodeEvacuationList
		g.Expect(l.Management.Client.List(ctx, &records)).To(Succeed())
		g.Expect(records.Items).To(ConsistOf(HaveField("Status.Volumes", ConsistOf(
			And(HaveField("Resource", "pvc-slow"), HaveField("Message", ContainSubstring("LINSTOR has been at work on it since")))))))
	}).Should(Succeed())
	Expect(goodNodes(l, "pvc-quick")).NotTo(ContainElement("n1"))
	Expect(orders.Load()).To(BeEquivalentTo(1))

	release()
	awaitGone(ctx, l, machine)
	Expect(l.Verdict()).To(Succeed())
})
