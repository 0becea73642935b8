package scenarios

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/pass"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

// The rig's Cluster API would fill the status in at once, so these specs make the one pass themselves.
var _ = Describe("With no status, as after clusterctl move, a deleted Machine", func() {
	var r *rig.Rig
	BeforeEach(func() { r = rig.Parse(GinkgoT(), twoNodes+oneVolume) })

	held := func(ctx context.Context, node string, connected bool) bool {
		GinkgoHelper()
		machine, cluster := r.Machine(node).DeepCopy(), r.Cluster().DeepCopy()
		cluster.Status = clusterv1.ClusterStatus{}
		Expect(r.Management.Status().Update(ctx, cluster)).To(Succeed())
		for _, m := range r.Machines() {
			m = m.DeepCopy()
			m.Status = clusterv1.MachineStatus{}
			Expect(r.Management.Status().Update(ctx, m)).To(Succeed())
		}
		Expect(r.Management.Delete(ctx, machine)).To(Succeed())

		runner := pass.Runner{
			Client: r.Management, APIReader: r.Management, Clock: clocktesting.NewFakeClock(r.Now()),
			Workload: func(context.Context, client.ObjectKey) (client.Client, error) {
				if !connected {
					return nil, clustercache.ErrClusterNotConnected
				}
				return r.Workload, nil
			},
		}
		_, err := runner.Run(ctx, client.ObjectKeyFromObject(cluster))
		Expect(err).To(Or(Succeed(), MatchError(clustercache.ErrClusterNotConnected)))
		Expect(r.Management.Get(ctx, client.ObjectKeyFromObject(machine), machine)).To(Succeed())
		_, hooked := machine.Annotations[v1alpha1.PreTerminateHookAnnotation]
		return hooked
	}

	DescribeTable("is not taken for one that never had a Node", func(ctx context.Context, node string, connected bool) {
		Expect(held(ctx, node, connected)).To(BeTrue())
	},
		Entry("if the cluster has its Node", "n1", true),
		Entry("if the cluster cannot be asked", "n1", false),
		Entry("if it is of the control plane, and others have hosts", world.ControlPlaneNode, false),
	)

	It("is released if it was to start a cluster that never came up", func(ctx context.Context) {
		for _, node := range []string{"n1", "n2"} {
			r.EditMachine(node, func(m *clusterv1.Machine) { m.Spec.ProviderID = "" })
		}
		Expect(held(ctx, world.ControlPlaneNode, false)).To(BeFalse())
	})
})
