package rig_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/test/rig"
)

var _ = Describe("The model of Kubernetes", func() {
	var r *rig.Rig
	cordon := func(node *corev1.Node) { node.Spec.Unschedulable = true }
	runOn := func(node string) OmegaMatcher {
		return And(HaveField("Spec.NodeName", node), HaveField("Status.Phase", corev1.PodRunning))
	}

	BeforeEach(func() {
		r = rig.Parse(GinkgoT(), `
manager: false
pools:
  - {name: workers, nodes: [n1, n2, n3]}
  - {name: fast, nodes: [n4], labels: {disk: nvme}}
volumes:
  - {name: local, replicas: [n1], usedOn: n1, localOnly: true}
  - {name: remote, replicas: [n1], usedOn: n1}
  - {name: picky, replicas: [n1], usedOn: n4, nodeSelector: {disk: nvme}}`)
	})

	It("keeps a pod Pending until its volume's affinity admits a schedulable node", func(ctx SpecContext) {
		r.EditNode("n1", cordon)
		Expect(r.Workload.Delete(ctx, r.Pod("local"))).To(Succeed())
		r.Settle()
		Expect(r.Pod("local").Spec.NodeName).To(BeEmpty())

		r.EditPV("local", func(pv *corev1.PersistentVolume) {
			metav1.SetMetaDataAnnotation(&pv.ObjectMeta, "override.piraeus.io/spec", "true")
		})
		r.Settle()
		Expect(r.Pod("local")).To(runOn("n2"))
		Expect(r.Claim("local").Status.Phase).To(Equal(corev1.ClaimBound))
	})

	It("honours taints and selectors, and moves the attachment with the pod", func(ctx SpecContext) {
		r.EditNode("n1", cordon)
		r.EditNode("n2", func(node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: "avoid", Effect: corev1.TaintEffectPreferNoSchedule}}
		})
		Expect(r.Workload.Delete(ctx, r.Pod("remote"))).To(Succeed())
		Expect(r.Workload.Delete(ctx, r.Pod("picky"))).To(Succeed())
		r.Settle()
		Expect(r.Pod("picky")).To(runOn("n4"))
		Expect(r.Pod("remote")).To(runOn("n3"))
		Expect(r.Volume("remote").Replicas).To(ConsistOf(
			And(HaveField("Node", "n1"), HaveField("InUse", false)),
			And(HaveField("Node", "n3"), HaveField("InUse", true)),
		))
	})

	It("protects a claim while its pod runs, then provisions a new volume where the next pod goes", func(ctx SpecContext) {
		r.EditNode("n1", cordon)
		Expect(r.Workload.Delete(ctx, r.Claim("local"))).To(Succeed())
		r.Settle()
		Expect(r.PV("local").Name).To(Equal("pvc-local"))

		Expect(r.Workload.Delete(ctx, r.Pod("local"))).To(Succeed())
		r.Settle()
		Expect(r.Volume("local").Replicas).To(BeEmpty())
		Expect(r.PV("local").Name).NotTo(Equal("pvc-local"))
		Expect(r.Pod("local")).To(runOn("n2"))
	})

	It("evicts from a node that has been unreachable for five minutes, and replaces the pod once the node is back", func() {
		r.NodeDown("n1")
		r.Run(4 * time.Minute)
		Expect(r.Pod("remote").DeletionTimestamp).To(BeNil())
		r.Run(time.Hour)
		evicted := r.Pod("remote")
		Expect(evicted.DeletionTimestamp).NotTo(BeNil())

		r.NodeUp("n1")
		r.Settle()
		Expect(r.Pod("remote")).To(And(HaveField("UID", Not(Equal(evicted.UID))), HaveField("Status.Phase", corev1.PodRunning)))
	})

	It("collects the pods of a Node that was deleted", func(ctx SpecContext) {
		r.NodeDown("n4")
		Expect(r.Workload.Delete(ctx, r.Node("n4"))).To(Succeed())
		r.Run(time.Minute)
		Expect(r.Pod("picky").Spec.NodeName).To(BeEmpty())
	})
})
