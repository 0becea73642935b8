package e2e

import (
	"context"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/lab"
	"github.com/decant-project/decant/test/lab/controlplane"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/world"
)

// holdCopies makes every copy stop halfway, so that "in mid-copy" lasts as long as a spec needs.
func holdCopies(l *lab.Lab) (release func()) {
	return l.Linstor.InjectSyncFault(linstorsim.SyncFault{Kind: linstorsim.SyncStuck, AtPercent: 50})
}

func awaitHeldCopy(ctx context.Context, l *lab.Lab, resource string) {
	GinkgoHelper()
	Eventually(ctx, l.Linstor.Copies).Should(ContainElement(And(
		HaveField("Definition", resource), HaveField("Done", BeNumerically(">", 0)), HaveField("Rate", BeZero()))))
}

func deleteMachineOf(ctx context.Context, l *lab.Lab, node string) *clusterv1.Machine {
	GinkgoHelper()
	machine, err := l.MachineOf(ctx, node)
	Expect(err).NotTo(HaveOccurred())
	Expect(l.Management.Client.Delete(ctx, machine)).To(Succeed())
	return machine
}

func awaitGone(ctx context.Context, l *lab.Lab, object client.Object) {
	GinkgoHelper()
	Eventually(ctx, func() error {
		return l.Management.Client.Get(ctx, client.ObjectKeyFromObject(object), object)
	}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

func goodNodes(l *lab.Lab, resource string) []string {
	GinkgoHelper()
	definition, found := l.Linstor.Definition(resource)
	Expect(found).To(BeTrue(), "LINSTOR has no %s", resource)
	return definition.GoodNodes()
}

var _ = Describe("With one cluster", Ordered, func() {
	var l *lab.Lab

	BeforeAll(func(ctx SpecContext) {
		l = startLab(ctx, parseWorld(`
pools: [{name: workers, nodes: [n1, n2, n3]}, {name: others, nodes: [o1]}]
volumes:
  - {name: single, size: 2Gi, replicas: [n1]}
  - {name: pair, size: 2Gi, replicas: [n1, n2]}
  - {name: scratch, replicas: [o1], noDRBD: true}
`))
	})

	describeAdmission(func() *lab.Lab { return l })
	describePlugin(func() *lab.Lab { return l })

	It("a second manager takes the lease from one that is killed in mid-copy, and finishes the same moves", func(ctx SpecContext) {
		leader := func(g Gomega) string {
			var leases coordinationv1.LeaseList
			g.Expect(l.Management.Client.List(ctx, &leases, client.InNamespace(controlplane.ManagerNamespace))).To(Succeed())
			g.Expect(leases.Items).To(HaveLen(1))
			return *leases.Items[0].Spec.HolderIdentity
		}
		first := leader(Default)
		Expect(l.StartManager("manager-2")).Error().NotTo(HaveOccurred())

		release := holdCopies(l)
		machine := deleteMachineOf(ctx, l, "n1")
		awaitHeldCopy(ctx, l, "pvc-single")
		awaitHeldCopy(ctx, l, "pvc-pair")
		Eventually(ctx, installPlugin(l).run).WithArguments("status").Should(exitWith(0, `(?s)n1: InProgress.*default/single +2 GiB +\w+ +Syncing`))
		Expect(leader(Default)).To(Equal(first))
		l.Manager.Kill()

		Eventually(ctx, leader).ShouldNot(Equal(first))
		Expect(l.MachineOf(ctx, "n1")).To(HaveField("Annotations", HaveKey(v1alpha1.PreTerminateHookAnnotation)))
		release()
		awaitGone(ctx, l, machine)

		Eventually(ctx, l.Linstor.Nodes).ShouldNot(ContainElement(HaveField("Name", "n1")))
		Expect(goodNodes(l, "pvc-single")).To(HaveLen(1))
		Expect(goodNodes(l, "pvc-pair")).To(HaveLen(2))
		var writes []string
		for _, exchange := range l.Linstor.Requests() {
			if exchange.IsWrite() && strings.Contains(exchange.Path, "/pvc-single/resources") {
				writes = append(writes, exchange.Method)
			}
		}
		Expect(writes).To(Equal([]string{http.MethodPost, http.MethodDelete}), "one replica is added and one removed")
		Expect(l.Verdict()).To(Succeed())
	})

	It("deleting the Cluster in mid-copy releases every Machine", func(ctx SpecContext) {
		holdCopies(l)
		deleteMachineOf(ctx, l, "n2")
		awaitHeldCopy(ctx, l, "pvc-pair")

		cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: world.ClusterName}}
		Expect(l.Management.Client.Delete(ctx, cluster)).To(Succeed())
		awaitGone(ctx, l, cluster)

		Eventually(ctx, func() (string, error) {
			return kubectl(ctx, l, "get", "machines,nodeevacuations", "--output=name")
		}).Should(BeEmpty())
		Expect(l.Verdict()).To(Succeed())
	})
})
