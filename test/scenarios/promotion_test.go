package scenarios

import (
	"net/http"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

var _ = Describe("Promotion", Label("promotion"), func() {
	const template = "jobTemplate: {spec: {backoffLimit: 1, template: {spec: {containers: [{name: promote, image: example.com/promote}]}}}}"
	wanting := func(fields string) string { return "policy: {promotion: {" + fields + ", " + template + "}}\n" }
	three := wanting("controlPlaneNodes: 3")

	statuses := func(r *rig.Rig) map[string]string {
		found := map[string]string{}
		for _, node := range r.Nodes() {
			if status, set := node.Annotations[v1alpha1.PromoteStatusAnnotation]; set {
				found[node.Name] = status
			}
		}
		return found
	}
	// succeed does what a Job would: the node joins the control plane.
	succeed := func(r *rig.Rig, node string) {
		r.EndJobs(corev1.PodSucceeded)
		r.RunUntil(func() bool { return statuses(r)[node] == "complete" })
		r.EndJobs("")
		r.EditNode(node, func(n *corev1.Node) { n.Labels["node-role.kubernetes.io/control-plane"] = "" })
		r.Settle()
	}
	enable := func(r *rig.Rig, text string) {
		GinkgoHelper()
		var wrapper struct{ Policy v1alpha1.EvacuationPolicySpec }
		Expect(yaml.Unmarshal([]byte(text), &wrapper)).To(Succeed())
		r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Promotion = wrapper.Policy.Promotion })
	}

	It("says on the control plane what it waits for", func() {
		r := start(twoNodes + wanting("controlPlaneNodes: 3, nodeSelector: {matchLabels: {big: enough}}"))
		waiting := func(phrase string) OmegaMatcher {
			return ContainElement(And(HaveField("Type", BeEquivalentTo(v1alpha1.PromotionWaitingCondition)), HaveField("Message", ContainSubstring(phrase))))
		}
		for _, step := range [][2]string{{"no worker is healthy", "n1"}, {"only n1 is eligible", "n2"}} {
			r.Run(time.Second)
			Expect(r.Node(world.ControlPlaneNode).Status.Conditions).To(waiting(step[0]))
			r.EditNode(step[1], func(node *corev1.Node) { node.Labels["big"] = "enough" })
		}
		r.Run(time.Second)
		Expect(r.Node(world.ControlPlaneNode).Status.Conditions).NotTo(waiting(""))
	})

	It("promotes one node at a time, on that node, until there are enough", func() {
		r := start(fourNodes + three)
		r.Settle()
		Expect(statuses(r)).To(Equal(map[string]string{"n1": "running"}))
		Expect(r.Node("n1").Spec.Unschedulable).To(BeTrue())
		Expect(r.Pods()).To(ConsistOf(And(
			HaveField("Namespace", "kube-system"), HaveField("Spec.NodeName", "n1"),
			HaveField("Spec.Containers", ConsistOf(HaveField("Env", ConsistOf(corev1.EnvVar{Name: "DECANT_NODE_NAME", Value: "n1"})))))))

		succeed(r, "n1")
		Expect(statuses(r)).To(Equal(map[string]string{"n1": "complete", "n2": "running"}))
		succeed(r, "n2")
		Expect(statuses(r)).To(Equal(map[string]string{"n1": "complete", "n2": "complete"}))
		Expect(eventsOn(r, "n2")).To(Equal([]string{"NodePromoteRunning", "NodePromoteComplete"}))
		finish(r)
	})

	It("waits for a completed node to show its role", func() {
		r := start(fourNodes + three)
		r.EndJobs(corev1.PodSucceeded)
		r.Settle()
		Expect(statuses(r)).To(Equal(map[string]string{"n1": "complete"}))
	})

	It("takes the oldest worker that is healthy and eligible", func() {
		r := start("pools: [{name: w, nodes: [w1, w2, w3, w4, w5], labels: {big: 'yes'}, cordoned: [w1]}, {name: small, nodes: [a1]}, {name: new, nodes: [], labels: {big: 'yes'}}]")
		r.Run(time.Minute)
		r.Scale("new", 1)
		r.NodeDown("w2")
		r.SetNodeCondition("w3", "KernelDeadlock", corev1.ConditionTrue)
		r.Maintain("w4", "{cordon: false}")
		r.Settle()
		Expect(r.Node("new-1")).NotTo(BeNil())
		enable(r, wanting("controlPlaneNodes: 2, nodeSelector: {matchLabels: {big: 'yes'}}"))
		r.Settle()
		Expect(statuses(r)).To(Equal(map[string]string{"w5": "running"}))
	})

	It("spreads over zones", func() {
		r := start("pools: [{name: a, nodes: [a1, a2], labels: {" + zone + ": a}}, {name: b, nodes: [b1], labels: {" + zone + ": b}}]\n" + three)
		r.Settle()
		succeed(r, "a1")
		Expect(statuses(r)).To(Equal(map[string]string{"a1": "complete", "b1": "running"}))
	})

	It("does not make two of one, unless a third can follow", func() {
		r := start("pools: [{name: w, nodes: [n1]}]\n" + three)
		r.Settle()
		Expect(r.Jobs()).To(BeEmpty())
		r.Scale("w", 2)
		r.Settle()
		Expect(statuses(r)).To(Equal(map[string]string{"n1": "running"}))
	})

	DescribeTable("stops until a person clears the status", func(ctx SpecContext, spoil func(SpecContext, *rig.Rig), status, event string) {
		r := start(fourNodes + three)
		r.Settle()
		spoil(ctx, r)
		r.Settle()
		Expect(statuses(r)).To(Equal(map[string]string{"n1": status}))
		Expect(r.Node("n1").Spec.Unschedulable).To(BeTrue())
		Expect(r.Events(event)).To(ConsistOf(HaveField("Message", ContainSubstring(v1alpha1.PromoteStatusAnnotation))))

		r.EndJobs("")
		r.EditNode("n1", func(n *corev1.Node) {
			n.Spec.Unschedulable = false
			delete(n.Annotations, v1alpha1.PromoteStatusAnnotation)
		})
		r.Settle()
		Expect(statuses(r)).To(Equal(map[string]string{"n1": "running"}))
		Expect(r.Jobs()).To(ConsistOf(HaveField("Status.Active", BeEquivalentTo(1))))
	},
		Entry("failed", func(_ SpecContext, r *rig.Rig) { r.EndJobs(corev1.PodFailed) }, "failed", "NodePromoteFailed"),
		Entry("unknown", func(ctx SpecContext, r *rig.Rig) { Expect(r.Workload.Delete(ctx, r.Jobs()[0])).To(Succeed()) }, "unknown", "NodePromoteUnknown"),
	)

	It("fails at the Job's deadline, although its pod cannot end on a node that is down", func(ctx SpecContext) {
		r := start(fourNodes + three)
		r.Settle()
		r.NodeDown("n1")
		// The Job controller adds Failed only once every pod has ended.
		job := r.Jobs()[0].DeepCopy()
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{
			Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue, Reason: batchv1.JobReasonDeadlineExceeded,
		})
		Expect(r.Workload.Status().Update(ctx, job)).To(Succeed())
		r.Run(time.Minute)
		Expect(statuses(r)).To(Equal(map[string]string{"n1": "failed"}))
	})

	It("leaves the node as it was while the Job cannot be created", func() {
		r := start(fourNodes)
		lift := r.Intercept(func(q rig.Request) rig.Fault {
			if q.Method == http.MethodPost && strings.HasPrefix(q.Path, "Job/") {
				return rig.Refuse
			}
			return rig.NoFault
		})
		enable(r, three)
		r.Run(time.Minute)
		Expect(statuses(r)).To(BeEmpty())
		Expect(r.Node("n1").Spec.Unschedulable).To(BeFalse())
		Expect(eventsOn(r, "n1")).To(ContainElement("NodePromoteNotStarted"))
		lift()
		r.Settle()
		Expect(statuses(r)).To(Equal(map[string]string{"n1": "running"}))
	})

	It("drops the Job with its Node, and takes the next", func() {
		r := start(fourNodes + three)
		r.Settle()
		r.EndJobs(corev1.PodFailed)
		r.Settle()
		r.EndJobs("")
		r.ScaleDown("n1")
		r.Settle()
		Expect(r.Jobs()).To(ConsistOf(HaveField("Spec.Template.Spec.NodeName", "n2")))
	})

	It("leaves its cordon to a maintenance that has begun meanwhile", func() {
		r := start(fourNodes + wanting("controlPlaneNodes: 2"))
		r.Settle()
		r.Maintain("n1", "{}")
		r.RunUntil(r.HandedOver("n1"))
		succeed(r, "n1")
		Expect(r.Node("n1").Spec.Unschedulable).To(BeTrue())
		r.Withdraw("n1")
		finish(r)
	})

	DescribeTable("is seen through, and no other is begun,", func(endPolicy func(*rig.Rig)) {
		r := start(fourNodes + three)
		r.Settle()
		endPolicy(r)
		r.Run(time.Hour)
		succeed(r, "n1")
		Expect(statuses(r)).To(Equal(map[string]string{"n1": "complete"}))
		Expect(cordoned(r)).To(BeEmpty())
		expectPolicyFree(r)
	}, policyEndings)

	DescribeTable("stops saying that it waits", func(endPolicy func(*rig.Rig)) {
		r := start(twoNodes + wanting("controlPlaneNodes: 3, nodeSelector: {matchLabels: {big: enough}}"))
		waiting := ContainElement(HaveField("Type", BeEquivalentTo(v1alpha1.PromotionWaitingCondition)))
		r.Settle()
		Expect(r.Node(world.ControlPlaneNode).Status.Conditions).To(waiting)
		endPolicy(r)
		r.Settle()
		Expect(r.Node(world.ControlPlaneNode).Status.Conditions).NotTo(waiting)
		expectPolicyFree(r)
	}, policyEndings)

	It("is not interrupted by a drain", func() {
		r := start(fourNodes + wanting("controlPlaneNodes: 2"))
		r.Settle()
		pod := r.Pods()[0].UID
		r.Maintain("n1", drainSpec)
		r.Run(time.Minute)
		Expect(r.Pods()).To(ConsistOf(HaveField("UID", pod)))
		Expect(r.Maintenance("n1").Status.Blockers).To(ConsistOf(HaveField("Message", ContainSubstring("is promoting the node"))))
		r.EndJobs(corev1.PodSucceeded)
		r.RunUntil(r.HandedOver("n1"))
	})

	It("is refused where a control-plane provider owns the count", func() {
		r := start(fourNodes)
		r.EditCluster(func(cluster *clusterv1.Cluster) {
			cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: "controlplane.cluster.x-k8s.io", Kind: "KubeadmControlPlane", Name: "cp"}
		})
		enable(r, three)
		r.Settle()
		Expect(r.Writes(rig.Workload)).To(BeEmpty())
		Expect(r.Policy().Status.Clusters[0].Conditions).To(ContainElement(And(
			HaveField("Type", v1alpha1.PromotionAllowedCondition), state(v1alpha1.ControlPlaneProviderReason, "KubeadmControlPlane cp"))))
	})

	DescribeTable("is seen through although no other may begin", func(forbid func(*rig.Rig)) {
		r := start(fourNodes + three)
		r.Settle()
		forbid(r)
		r.EndJobs(corev1.PodSucceeded)
		r.Settle()
		Expect(statuses(r)).To(Equal(map[string]string{"n1": "complete"}))
		Expect(r.Node("n1").Spec.Unschedulable).To(BeFalse())
	},
		Entry("for a mistake in the template", func(r *rig.Rig) { enable(r, strings.Replace(three, "backoffLimit", "backofLimit", 1)) }),
		Entry("for a control-plane provider", func(r *rig.Rig) {
			r.EditCluster(func(cluster *clusterv1.Cluster) {
				cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: "controlplane.cluster.x-k8s.io", Kind: "KubeadmControlPlane", Name: "cp"}
			})
		}),
	)

	It("names the mistake in a template", func() {
		r := start(fourNodes)
		enable(r, strings.Replace(three, "backoffLimit", "backofLimit", 1))
		r.Settle()
		Expect(r.Jobs()).To(BeEmpty())
		Expect(r.Policy().Status.Conditions).To(ContainElement(state(v1alpha1.InvalidSpecReason, "jobTemplate", "backofLimit")))
	})

	It("starts from the sample", func() {
		content, err := os.ReadFile("../../config/samples/promotion.yaml")
		Expect(err).NotTo(HaveOccurred())
		var sample v1alpha1.EvacuationPolicy
		Expect(yaml.UnmarshalStrict(content, &sample)).To(Succeed())
		r := start("pools: [{name: w, nodes: [n1, n2], labels: {example.com/may-join-control-plane: 'true'}}]")
		r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Promotion = sample.Spec.Promotion })
		r.Settle()
		Expect(r.Pods()).To(ConsistOf(HaveField("Spec.NodeName", "n1")))
	})
})
