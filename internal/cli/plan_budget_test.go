package cli_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/decant-project/decant/api/v1alpha1"
)

var _ = Describe("plan, under the budget", func() {
	var d *desk
	BeforeEach(func() {
		d = parse(`
syncRate: 10Mi
pools: [{name: workers, nodes: [n1, n2, n3]}, {name: others, nodes: [o1]}]
volumes: [{name: db, size: 10Gi, replicas: [n1, n2]}]`)
	})
	cordon := func(nodes ...string) {
		for _, node := range nodes {
			d.EditNode(node, func(n *corev1.Node) { n.Spec.Unschedulable = true })
		}
	}
	allowOneUnavailable := func() {
		d.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.MaxUnavailable = new(intstr.FromInt32(1)) })
	}
	setWindow := func(schedule string) {
		d.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) {
			spec.Windows = []v1alpha1.Window{{Schedule: schedule, Duration: metav1.Duration{Duration: time.Minute}}}
		})
	}

	DescribeTable("names the limit that the manager then waits for", func(limit string, rolloutVerdict string, arrange func()) {
		arrange()
		d.Run(time.Minute)
		Expect(d.run("plan", "n1")).To(exit(0, "Has to wait", limit))
		Expect(d.plan("--rollout", "workers").Verdict).To(Equal(rolloutVerdict))
		d.ScaleDown("n1")
		d.Run(time.Minute)
		Expect(d.State("n1").Message).To(ContainSubstring(limit))
		Expect(d.run("plan", "n1")).To(exit(0, "Has to wait", limit))
	},
		Entry("maxUnavailable", "used up by o1", "Waiting", func() { allowOneUnavailable(); cordon("o1") }),
		Entry("a maintenance with the slot", "behind o1 (maxConcurrentEvacuations)", "Waiting", func() { d.Maintain("o1", "{clusterName: lab}") }),
		Entry("a closed window", "windows opens at", "Waiting", func() { setWindow("0 3 29 2 *") }),
		Entry("an invalid window", "the policy is invalid: spec.windows[0]", "Waiting", func() { setWindow("0 25 * * *") }),
		Entry("a gate", "gate db holds: its expression is false for Node o1", "Waiting", func() { d.gateOn("o1", "false") }),
		Entry("the last schedulable node, unless a rollout surges", "last schedulable node", "CanGo", func() { cordon("n2", "n3", "o1") }),
		Entry("the control plane's quorum", "no quorum", "Waiting", func() {
			for _, node := range []string{"n1", "o1"} {
				d.EditNode(node, func(n *corev1.Node) { n.Labels["node-role.kubernetes.io/control-plane"] = "" })
			}
			d.KubeletDown("o1")
		}),
	)

	It("has a node wait behind a removal, but not the rollout that this belongs to", func() {
		allowOneUnavailable()
		d.ScaleDown("n1")
		d.Run(time.Minute)
		Expect(d.run("plan", "o1")).To(exit(0, "Has to wait", "behind n1"))
		Expect(d.plan("--rollout", "workers").Verdict).To(Equal("CanGo"))
	})

	It("has a maintenance wait for a node that its pods could go to, although it is cordoned", func() {
		d = parse(maintained)
		cordon("n1", "n2", "n3")
		d.Run(time.Hour + time.Minute)
		Expect(d.run("plan", "n1", "--maintenance", "--last-replica", "Allow")).To(exit(0, "Has to wait", "last schedulable node"))
	})

	It("holds up neither a node that has its slot nor a dead one", func() {
		d.ScaleDown("n1")
		d.NodeDown("o1")
		d.Run(time.Minute)
		setWindow("0 3 29 2 *")
		Expect(d.plan("n1").Verdict).To(Equal("CanGo"))
		Expect(d.plan("o1").Verdict).To(Equal("CanGo"))
	})
})
