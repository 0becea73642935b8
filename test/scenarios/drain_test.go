package scenarios

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/rig"
)

const (
	ofReplicaSet = "ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]"
	withEmptyDir = "volumes: [{name: scratch, emptyDir: {}}]"
	withGPU      = "containers: [{name: main, resources: {requests: {nvidia.com/gpu: 1}}}]"
)

// runPod starts a pod on n1. metadata and spec are the inside of YAML mappings.
func runPod(r *rig.Rig, name, metadata, spec string) {
	GinkgoHelper()
	pod := &corev1.Pod{}
	Expect(yaml.UnmarshalStrict([]byte("{metadata: {"+metadata+"}, spec: {"+spec+"}}"), pod)).To(Succeed())
	pod.Namespace, pod.Name, pod.Spec.NodeName = "default", name, "n1"
	Expect(r.Workload.Create(context.Background(), pod)).To(Succeed())
	r.Run(time.Second)
}

func podNamed(r *rig.Rig, name string) *corev1.Pod {
	if i := slices.IndexFunc(r.Pods(), func(pod *corev1.Pod) bool { return pod.Name == name }); i >= 0 {
		return r.Pods()[i]
	}
	return nil
}

// protect forbids the eviction of a volume's pod, until the returned function is called.
func protect(r *rig.Rig, volume string) (lift func()) {
	GinkgoHelper()
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "keep-" + volume},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": volume}},
		},
	}
	Expect(r.Workload.Create(context.Background(), budget)).To(Succeed())
	r.Run(0)
	return func() { Expect(r.Workload.Delete(context.Background(), budget)).To(Succeed()) }
}

// evictions returns the pods that decant has asked to evict, in order.
func evictions(r *rig.Rig) []string {
	var pods []string
	for _, q := range r.Writes(rig.Workload) {
		if pod, found := strings.CutSuffix(q.Path, "/eviction"); found {
			pods = append(pods, strings.TrimPrefix(pod, "Pod/"))
		}
	}
	return pods
}

var _ = Describe("The drain of a maintenance", Label("maintenance"), func() {
	DescribeTable("goes by its rules", func(metadata, spec, drainSpec string, want v1alpha1.PodHandling) {
		r := start(threeNodes)
		Expect(r.Workload.Create(context.Background(), &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "agent"}})).To(Succeed())
		runPod(r, "subject", metadata, spec)
		r.Maintain("n1", "{drainSpec: {"+drainSpec+"}}")
		r.Run(time.Minute)
		Expect(podNamed(r, "subject") == nil).To(Equal(want == v1alpha1.PodEvict))
		Expect(r.HandedOver("n1")()).To(Equal(want != v1alpha1.PodBlock))
		if want == v1alpha1.PodBlock {
			Expect(r.Maintenance("n1").Status.Blockers).To(ConsistOf(blocker(v1alpha1.BlockerPodNotEvictable, "default/subject", "drainSpec.")))
			Expect(r.Writes(rig.Workload)).To(BeEmpty())
		}
	},
		Entry("evicting a pod that has a controller", ofReplicaSet, "", "", v1alpha1.PodEvict),
		Entry("blocking on one that has none", "", "", "", v1alpha1.PodBlock),
		Entry("evicting that with force", "", "", "force: true", v1alpha1.PodEvict),
		Entry("or skipping it", "", "", "pods: {unreplicated: Skip}", v1alpha1.PodSkip),
		Entry("blocking on an emptyDir", ofReplicaSet, withEmptyDir, "force: true", v1alpha1.PodBlock),
		Entry("evicting that with deleteEmptyDir", ofReplicaSet, withEmptyDir, "deleteEmptyDir: true", v1alpha1.PodEvict),
		Entry("skipping a mirror pod", "annotations: {kubernetes.io/config.mirror: x}", "", "force: true", v1alpha1.PodSkip),
		Entry("skipping a DaemonSet's", "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: agent, controller: true}]", "", "", v1alpha1.PodSkip),
		Entry("skipping a protected one", ofReplicaSet+", annotations: {keep: always}", "", `pods: {protectedAnnotations: [" keep = always "]}`, v1alpha1.PodSkip),
		Entry("evicting one with another value", ofReplicaSet+", annotations: {keep: never}", "", "pods: {protectedAnnotations: [keep=always]}", v1alpha1.PodEvict),
		Entry("blocking on a protected one", ofReplicaSet+", annotations: {keep: x}", "", "pods: {protected: Block, protectedAnnotations: [keep]}", v1alpha1.PodBlock),
		Entry("skipping one outside the selector", ofReplicaSet, "", "podSelector: app=web", v1alpha1.PodSkip),
		Entry("evicting one that requests the resource", ofReplicaSet, withGPU, "podEvictionFilters: [{byResourceNameRegex: gpu}]", v1alpha1.PodEvict),
		Entry("never blocking on one that the filter spares", "", withEmptyDir, "podEvictionFilters: [{byResourceNameRegex: gpu}]", v1alpha1.PodSkip),
	)

	It("evicts the LINSTOR controller and then decant last", func() {
		r := start(threeNodes)
		runPod(r, "a-decant", ofReplicaSet+", labels: {app.kubernetes.io/name: decant}", "")
		runPod(r, "b-linstor", ofReplicaSet+", labels: {app.kubernetes.io/component: linstor-controller}", "")
		runPod(r, "c-web", ofReplicaSet, "")
		r.Maintain("n1", withDrain)
		r.RunUntil(r.HandedOver("n1"))
		Expect(evictions(r)).To(HaveExactElements("c-web", "b-linstor", "a-decant"))
	})

	It("does not evict a new pod of the same name", func() {
		r := start(threeNodes)
		runPod(r, "web", ofReplicaSet, "")
		var lift func()
		lift = r.Intercept(func(q rig.Request) rig.Fault {
			if strings.HasSuffix(q.Path, "/eviction") {
				lift()
				pod := podNamed(r, "web").DeepCopy()
				Expect(r.Workload.Delete(context.Background(), pod, client.GracePeriodSeconds(0))).To(Succeed())
				pod.UID, pod.ResourceVersion, pod.Spec.NodeName = "", "", "n2"
				Expect(r.Workload.Create(context.Background(), pod)).To(Succeed())
			}
			return rig.NoFault
		})
		r.Maintain("n1", withDrain)
		r.RunUntil(r.HandedOver("n1"))
		Expect(podNamed(r, "web")).To(HaveField("DeletionTimestamp", BeNil()))
	})

	It("names the disruption budget, fails after its timeout, and goes on trying", func() {
		r := start(replicated)
		lift := protect(r, "db")
		r.Maintain("n1", withDrain)
		r.Run(4 * time.Minute)
		Expect(r.Phase("n1")).To(state(v1alpha1.DrainingPhase, "default/db-0", "keep-db"))
		Expect(r.Maintenance("n1").Status.Drain).To(And(
			HaveField("State", v1alpha1.DrainInProgress), HaveField("WaitForEviction", ConsistOf("default/db-0")), HaveField("LastError", saying("keep-db"))))

		r.Run(2 * time.Minute)
		Expect(r.Maintenance("n1").Status.Drain.State).To(Equal(v1alpha1.DrainError))
		Expect(r.Maintenance("n1").Status.Blockers).To(ConsistOf(blocker(v1alpha1.BlockerDrainFailed, "", "keep-db", "goes on trying")))
		Expect(r.Events("DrainFailed")).To(HaveLen(1))
		lift()
		r.RunUntil(r.HandedOver("n1"))
		withdraw(r, "n1")
	})

	It("never fails with a timeout of 0, which stays 0", func() {
		r := start(replicated)
		protect(r, "db")
		r.Maintain("n1", "{drainSpec: {timeoutSeconds: 0}}")
		r.Run(10 * time.Minute)
		Expect(r.Maintenance("n1").Status.Drain.State).To(Equal(v1alpha1.DrainInProgress))
		Expect(r.Maintenance("n1").Spec.DrainSpec.TimeoutSeconds).To(HaveValue(BeZero()))
	})

	It("evicts no pod once it has reported its cancellation", func() {
		r := start(replicated)
		lift := protect(r, "db")
		r.Maintain("n1", withDrain)
		r.Run(time.Minute)
		r.EditMaintenance("n1", func(request *v1alpha1.NodeMaintenance) {
			request.Finalizers = append(request.Finalizers, "example.com/watcher")
		})
		r.Withdraw("n1")
		r.RunUntil(func() bool { return r.Maintenance("n1").Status.Drain.State == v1alpha1.DrainCanceled })
		r.ClearRequests()
		lift()
		finish(r)
		Expect(evictions(r)).To(BeEmpty())
		Expect(r.Pod("db").Spec.NodeName).To(Equal("n1"))
	})

	It("ignores the budget with disableEviction", func() {
		r := start(replicated)
		protect(r, "db")
		r.Maintain("n1", "{drainSpec: {disableEviction: true}}")
		r.RunUntil(r.HandedOver("n1"))
		Expect(r.Pod("db").Spec.NodeName).NotTo(Equal("n1"))
	})

	It("shortens a grace period, and fails on a pod that outlasts it", func() {
		r := start(threeNodes)
		runPod(r, "slow", ofReplicaSet+", finalizers: [example.com/stuck]", "terminationGracePeriodSeconds: 3600")
		r.Maintain("n1", "{drainSpec: {maxGracePeriodSeconds: 60, evictionHeadroomSeconds: 10}}")
		r.RunUntil(func() bool { return podNamed(r, "slow").DeletionTimestamp != nil })
		Expect(podNamed(r, "slow").DeletionGracePeriodSeconds).To(HaveValue(BeEquivalentTo(60)))
		r.Run(90 * time.Second)
		Expect(r.Maintenance("n1").Status.Blockers).To(ConsistOf(blocker(v1alpha1.BlockerDrainFailed, "", "default/slow", "finalizers")))
	})

	It("gives an evicted pod its whole grace period, however short the timeout", func() {
		r := start(threeNodes + "timings: {podShutdown: 20m}")
		runPod(r, "slow", ofReplicaSet, "terminationGracePeriodSeconds: 3600")
		r.Maintain("n1", "{drainSpec: {timeoutSeconds: 10}}")
		r.Run(10 * time.Minute)
		Expect(r.Maintenance("n1").Status.Drain.State).To(Equal(v1alpha1.DrainInProgress))
	})

	It("evicts a pod that tolerates the cordon only once", func() {
		r := start(threeNodes)
		const tolerant = "tolerations: [{operator: Exists}]"
		runPod(r, "agent", ofReplicaSet, tolerant)
		r.Maintain("n1", withDrain)
		r.RunUntil(func() bool { return podNamed(r, "agent") == nil })
		runPod(r, "successor", ofReplicaSet, tolerant)
		r.RunUntil(r.HandedOver("n1"))
		Expect(evictions(r)).To(ConsistOf("agent"))
	})

	It("does not wait for the pods of a node that is down", func() {
		r := start(replicated)
		r.NodeDown("n1")
		r.Run(time.Minute)
		r.Maintain("n1", withDrain)
		r.RunUntil(r.HandedOver("n1"))
	})

	Context("that waits for pods", func() {
		waiting := func(wait string) *rig.Rig {
			r := start(replicated)
			runPod(r, "batch", "labels: {app: batch}", "")
			r.Maintain("n1", "{drainSpec: {force: true}, waitForPodCompletion: "+wait+"}")
			r.Run(9 * time.Minute)
			Expect(r.Phase("n1")).To(state(v1alpha1.WaitForPodCompletionPhase, "default/batch"))
			Expect(r.Maintenance("n1").Status.WaitForCompletion).To(ConsistOf("default/batch"))
			Expect(cordoned(r)).To(ConsistOf("n1"))
			Expect(evictions(r)).To(BeEmpty())
			return r
		}

		DescribeTable("takes one for complete that has", func(phase corev1.PodPhase) {
			r := waiting("{podSelector: app=batch}")
			pod := podNamed(r, "batch").DeepCopy()
			pod.Status.Phase = phase
			Expect(r.Workload.Status().Update(context.Background(), pod)).To(Succeed())
			r.Run(time.Minute)
			Expect(r.HandedOver("n1")()).To(BeTrue())
		}, Entry("succeeded", corev1.PodSucceeded), Entry("failed", corev1.PodFailed))

		It("drains after its timeout", func() {
			r := waiting("{podSelector: app=batch, timeoutSeconds: 600}")
			r.Run(2 * time.Minute)
			Expect(evictions(r)).To(ConsistOf("batch", "db-0"))
		})
	})
})
