package rig_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

var _ = Describe("What a maintenance meets in the rig", func() {
	var r *rig.Rig
	evict := func(ctx context.Context, pod *corev1.Pod, options metav1.DeleteOptions) error {
		return r.Workload.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{DeleteOptions: &options})
	}
	condition := func(conditionType corev1.NodeConditionType, status corev1.ConditionStatus) OmegaMatcher {
		return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", conditionType), HaveField("Status", status))))
	}

	BeforeEach(func() {
		r = rig.Parse(GinkgoT(), `
manager: false
pools: [{name: workers, nodes: [n1, n2, n3]}]
volumes:
  - {name: a, replicas: [n1, n2], usedOn: n1}
  - {name: b, replicas: [n1, n2], usedOn: n2}`)
	})

	It("evicts a pod by its UID, with the grace period asked for", func(ctx SpecContext) {
		pod := r.Pod("a")
		Expect(evict(ctx, pod, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions("other")})).To(MatchError(apierrors.IsConflict, "conflict"))
		Expect(evict(ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(7))})).To(Succeed())
		Expect(r.Pod("a").DeletionGracePeriodSeconds).To(HaveValue(BeEquivalentTo(7)))
		r.Settle()
		Expect(r.Pod("a")).To(And(HaveField("UID", Not(Equal(pod.UID))), HaveField("Status.Phase", corev1.PodRunning)))
	})

	It("names the disruption budget that refuses an eviction, until the pods are healthy again", func(ctx SpecContext) {
		Expect(r.Workload.Create(ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "all"},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}, MaxUnavailable: new(intstr.FromInt32(1))},
		})).To(Succeed())
		r.Run(0)
		Expect(evict(ctx, r.Pod("a"), metav1.DeleteOptions{})).To(Succeed())
		Expect(evict(ctx, r.Pod("b"), metav1.DeleteOptions{})).To(MatchError(apierrors.IsTooManyRequests, "429"))
		r.Run(0)
		cause, _ := apierrors.StatusCause(evict(ctx, r.Pod("b"), metav1.DeleteOptions{}), policyv1.DisruptionBudgetCause)
		Expect(cause.Message).To(Equal("The disruption budget all needs 1 healthy pods and has 1 currently"))
		r.Settle()
		Expect(evict(ctx, r.Pod("b"), metav1.DeleteOptions{})).To(Succeed())
	})

	It("resyncs a rebooted node, which keeps the conditions of others", func() {
		stateOnN1 := func() linstorsim.DiskState { return r.Volume("b").Replicas[0].State }
		r.SetNodeCondition("n1", "KernelDeadlock", corev1.ConditionTrue)
		r.Reboot("n1", 4*time.Minute)
		r.Run(4 * time.Minute)
		Expect(r.Node("n1")).To(And(condition(corev1.NodeReady, corev1.ConditionTrue), condition("KernelDeadlock", corev1.ConditionTrue)))
		Expect(stateOnN1()).NotTo(BeEquivalentTo("UpToDate"))
		r.Settle()
		Expect(stateOnN1()).To(BeEquivalentTo("UpToDate"))
	})

	It("remediates no Machine that is exempt", func() {
		r = rig.Parse(GinkgoT(), "manager: false\npools: [{name: workers, nodes: [n1, n2], healthCheck: {}}]")
		r.Annotate("n1", clusterv1.MachineSkipRemediationAnnotation, "")
		r.NodeDown("n1")
		r.Run(time.Minute)
		Expect(r.Machine("n1")).NotTo(BeNil())
		r.Unannotate("n1", clusterv1.MachineSkipRemediationAnnotation)
		r.Run(time.Minute)
		Expect(r.Machine("n1")).To(BeNil())
	})

	It("lets a kubelet report that its node is not ready", func() {
		r.SetNodeCondition("n1", corev1.NodeReady, corev1.ConditionFalse)
		r.Run(time.Minute)
		Expect(r.Node("n1")).To(condition(corev1.NodeReady, corev1.ConditionFalse))
	})

	DescribeTable("runs a Job until the spec ends it", func(ctx SpecContext, phase corev1.PodPhase, end batchv1.JobConditionType, pods int) {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "job"}, Spec: batchv1.JobSpec{BackoffLimit: new(int32(1))}}
		Expect(r.Workload.Create(ctx, job)).To(Succeed())
		r.Settle()
		Expect(r.Jobs()).To(ConsistOf(HaveField("Status.Active", BeEquivalentTo(1))))
		r.EndJobs(phase)
		r.Settle()
		Expect(r.Jobs()[0].Status.Conditions).To(ConsistOf(HaveField("Type", end)))
		Expect(r.Pods()).To(HaveLen(2 + pods))
		Expect(r.Workload.Delete(ctx, job)).To(Succeed())
		r.Settle()
		Expect(r.Pods()).To(HaveLen(2))
	},
		Entry("with success", corev1.PodSucceeded, batchv1.JobComplete, 1),
		Entry("with failure, after its retries", corev1.PodFailed, batchv1.JobFailed, 2),
	)
})
