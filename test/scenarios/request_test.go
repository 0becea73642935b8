package scenarios

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/rig"
)

var _ = Describe("A request for maintenance", Label("maintenance"), func() {
	It("stands until the last of those who share it has left, even if it is deleted before it is ready", func() {
		r := start(replicated)
		r.Maintain("n1", "{drainSpec: {}, additionalRequestors: [gpu-operator]}")
		r.RunUntil(inPhase(r, "n1", v1alpha1.DrainingPhase))
		r.Withdraw("n1")
		r.Run(time.Hour)
		Expect(r.Phase("n1")).To(state(v1alpha1.ReadyPhase, "gpu-operator"))
		editSpec(r, "n1", func(spec *v1alpha1.NodeMaintenanceSpec) { spec.AdditionalRequestors = nil })
		withdraw(r)
	})

	It("serves two requests for one node one after the other", func() {
		r := start(threeNodes + "policy: {maxConcurrentEvacuations: 0}")
		r.Maintain("n1", "{}")
		r.Run(time.Second)
		r.Maintain("firmware", "{nodeName: n1, requestorID: other}")
		r.Run(time.Minute)
		Expect(r.Phase("firmware")).To(state(v1alpha1.PendingPhase, "NodeMaintenance n1 has the node"))
		r.Withdraw("n1")
		r.RunUntil(r.HandedOver("firmware"))
		withdraw(r, "firmware")
	})

	It("lets a request take over the slot of its node while that returns", func() {
		r := start(replicated)
		r.Maintain("n1", withDrain)
		r.RunUntil(r.HandedOver("n1"))
		r.Maintain("again", "{nodeName: n1}")
		r.RestartLinstor(time.Minute)
		r.Withdraw("n1")
		r.RunUntil(r.HandedOver("again"))
		withdraw(r, "again")
	})

	It("waits while a volume of its node is being moved", func() {
		r := start(fourNodes + slowCopies + "volumes: [{name: db, replicas: [n1]}]\npolicy: {maxConcurrentEvacuations: 0}")
		r.DeleteMachine("n1")
		target := copyUnderWay(r).To
		r.Maintain(target, "{lastReplica: Move}")
		r.Run(time.Second)
		Expect(r.Phase(target)).To(state(v1alpha1.PendingPhase, "default/db is being moved"))
		r.RunUntil(r.HandedOver(target))
		withdraw(r, target)
	})

	It("is no longer ready when more is asked of it", func() {
		r := start(replicated)
		r.Maintain("n1", podsStay)
		r.RunUntil(r.HandedOver("n1"))
		editSpec(r, "n1", func(spec *v1alpha1.NodeMaintenanceSpec) { spec.DrainSpec = &v1alpha1.DrainSpec{} })
		r.RunUntil(inPhase(r, "n1", v1alpha1.DrainingPhase))
		r.RunUntil(r.HandedOver("n1"))
		Expect(r.Pod("db").Spec.NodeName).NotTo(Equal("n1"))
	})

	Context("that expires", func() {
		ready := func(policy, spec string) *rig.Rig {
			r := start(threeNodes + "policy: " + policy)
			r.Maintain("n1", spec)
			r.RunUntil(r.HandedOver("n1"))
			return r
		}

		It("is deleted on time", func() {
			r := ready("{maintenanceExpiry: 1h}", "{}")
			r.Run(time.Hour - time.Second)
			Expect(r.Maintenances()).To(HaveLen(1))
			r.Run(2 * time.Second)
			Expect(r.Maintenances()).To(BeEmpty())
			withdraw(r)
		})

		DescribeTable("is kept", func(policy, spec string, act func(*rig.Rig)) {
			r := ready(policy, spec)
			act(r)
			r.Run(2 * time.Hour)
			Expect(cordoned(r)).To(ConsistOf("n1"))
			Expect(r.Maintenance("n1").DeletionTimestamp).To(BeNil())
		},
			Entry("by default", "{}", "{}", func(*rig.Rig) {}),
			Entry("if it says never", "{maintenanceExpiry: 1h}", "{expireAfter: 0s}", func(*rig.Rig) {}),
			Entry("if it is shared", "{maintenanceExpiry: 1h}", "{additionalRequestors: [other]}", func(*rig.Rig) {}),
			Entry("if its node is down", "{}", "{expireAfter: 1h}", func(r *rig.Rig) { r.NodeDown("n1") }),
			Entry("if its requestor has failed", "{}", "{expireAfter: 1h}", func(r *rig.Rig) { setFailed(r, "n1", metav1.ConditionTrue) }),
		)

		It("shows a failure, and is ready again when that clears", func() {
			r := ready("{}", "{}")
			setFailed(r, "n1", metav1.ConditionTrue)
			r.Run(time.Second)
			Expect(r.Phase("n1")).To(And(HaveField("Reason", v1alpha1.RequestorFailedPhase), HaveField("Status", metav1.ConditionFalse)))
			setFailed(r, "n1", metav1.ConditionFalse)
			r.Run(time.Second)
			Expect(r.HandedOver("n1")()).To(BeTrue())
		})
	})

	It("keeps a MachineHealthCheck away from its node, and leaves another's exemption", func() {
		r := start("pools: [{name: w, nodes: [n1, n2, n3], healthCheck: {unhealthyAfter: 2m}}]\npolicy: {maxConcurrentEvacuations: 2}")
		r.Annotate("n2", clusterv1.MachineSkipRemediationAnnotation, "theirs")
		r.Maintain("n1", "{}")
		r.Maintain("n2", "{}")
		r.RunUntil(r.HandedOver("n1"))
		r.Reboot("n1", 30*time.Minute)
		r.Run(10 * time.Minute)
		r.Withdraw("n1")
		r.Run(21 * time.Minute)
		Expect(r.Machine("n1").DeletionTimestamp).To(BeNil())
		withdraw(r, "n2")
		Expect(r.Machine("n1").Annotations).NotTo(HaveKey(clusterv1.MachineSkipRemediationAnnotation))
		Expect(r.Machine("n2").Annotations).To(HaveKeyWithValue(clusterv1.MachineSkipRemediationAnnotation, "theirs"))
	})

	DescribeTable("becomes a removal when its Machine is deleted, and keeps its slot", func(spec string, until func(*rig.Rig)) {
		r := start(fourNodes + slowCopies + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		r.Maintain("n1", spec)
		until(r)
		r.DeleteMachine("n4")
		r.Run(time.Second)
		r.DeleteMachine("n1")
		r.Run(time.Second)
		Expect(r.Phase("n1").Reason).To(Equal(v1alpha1.RemovingPhase))
		r.RunUntil(released(r, "n1"))
		Expect(r.Hooks("n4")).To(Equal(rig.BothHooks))
		withdraw(r)
	},
		Entry("after the hand-over", withDrain, func(r *rig.Rig) { r.RunUntil(r.HandedOver("n1")) }),
		Entry("in mid-copy", evacuate, func(r *rig.Rig) { copyUnderWay(r) }),
	)

	DescribeTable("says why it cannot be served, and touches nothing", func(spec string, reason v1alpha1.BlockerReason, phrase string) {
		r := start(replicated)
		r.Maintain("n1", spec)
		r.Run(time.Minute)
		Expect(r.Maintenance("n1").Status.Blockers).To(ConsistOf(blocker(reason, "", phrase)))
		Expect(r.Phase("n1")).To(state(v1alpha1.PendingPhase, phrase))
		Expect(r.Writes(rig.Workload, rig.Linstor)).To(BeEmpty())
		withdraw(r, "n1")
	},
		Entry("for no such node", "{nodeName: n9}", v1alpha1.BlockerNodeNotFound, "n9"),
		Entry("for no such cluster", "{clusterName: prod}", v1alpha1.BlockerPolicyMissing, "prod"),
		Entry("for a bad selector", `{drainSpec: {podSelector: "a in b"}}`, v1alpha1.BlockerInvalidRequest, "drainSpec.podSelector"),
		Entry("for a bad wait", `{waitForPodCompletion: {podSelector: "a in b"}}`, v1alpha1.BlockerInvalidRequest, "waitForPodCompletion.podSelector"),
		Entry("for a bad expression", `{drainSpec: {podEvictionFilters: [{byResourceNameRegex: "gpu("}]}}`, v1alpha1.BlockerInvalidRequest, "missing closing )"),
		Entry("for a filter with no expression", `{drainSpec: {podEvictionFilters: [{}]}}`, v1alpha1.BlockerInvalidRequest, "is empty"),
	)

	It("needs a cluster's name where there are two", func() {
		r := start(replicated)
		Expect(r.Management.Create(context.Background(), &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: "other", Labels: r.Cluster().Labels,
		}})).To(Succeed())
		r.Maintain("n1", "{}")
		r.Run(time.Minute)
		Expect(r.Phase("n1")).To(state(v1alpha1.PendingPhase, "lab", "other", "clusterName"))
		Expect(cordoned(r)).To(BeEmpty())
	})

	DescribeTable("only reports", func(policy, spec, phrase string) {
		r := start(replicated + "policy: " + policy)
		r.Maintain("n1", spec)
		r.Run(time.Minute)
		Expect(r.Phase("n1")).To(state(v1alpha1.PendingPhase, phrase))
		Expect(r.Writes(rig.Workload, rig.Linstor)).To(BeEmpty())
		withdraw(r, "n1")
	},
		Entry("as a dry run", "{}", "{dryRun: true, drainSpec: {}}", "dry run"),
		Entry("under observeOnly", "{observeOnly: true}", withDrain, "only observes"),
		Entry("while paused", "{paused: true}", withDrain, "paused"),
	)

	It("reports a damaged annotation, and counts the node as out only while a request may own it", func() {
		r := start(replicated)
		r.EditNode("n1", func(node *corev1.Node) {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, "decant.cluster.x-k8s.io/maintenance", "{")
		})
		r.Maintain("n1", "{}")
		r.Maintain("n2", "{}")
		r.Run(time.Minute)
		Expect(r.Phase("n1")).To(state(v1alpha1.PendingPhase, "damaged", "remove the annotation"))
		Expect(r.Phase("n2")).To(state(v1alpha1.PendingPhase, "behind n1"))
		r.Withdraw("n1")
		r.RunUntil(r.HandedOver("n2"))
	})
})
