package rig_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

const (
	preDrain     = clusterv1.PreDrainDeleteHookAnnotationPrefix + "/spec"
	preTerminate = clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/spec"
)

// withoutDecant returns a pool of three nodes with a pod on n1, and no manager.
func withoutDecant(change func(*world.Pool)) *rig.Rig {
	w := &world.World{
		Manager: new(false),
		Pools:   []world.Pool{{Name: "workers", Nodes: []string{"n1", "n2", "n3"}}},
		Volumes: []world.Volume{{Name: "db", Replicas: []string{"n1", "n2", "n3"}, UsedOn: "n1"}},
	}
	if change != nil {
		change(&w.Pools[0])
	}
	return rig.New(GinkgoT(), w)
}

// deletionStep returns the step at which the deletion of n1 waits.
func deletionStep(r *rig.Rig) string {
	return meta.FindStatusCondition(r.Machine("n1").Status.Conditions, clusterv1.MachineDeletingCondition).Reason
}

func nodeNames(r *rig.Rig) (names []string) {
	for _, node := range r.Nodes() {
		if node.Name != world.ControlPlaneNode {
			names = append(names, node.Name)
		}
	}
	return names
}

func deleting(r *rig.Rig) (nodes []string) {
	for _, machine := range r.Machines() {
		if machine.DeletionTimestamp != nil {
			nodes = append(nodes, machine.Status.NodeRef.Name)
		}
	}
	return nodes
}

func hookAll(r *rig.Rig, hook string) {
	for _, node := range nodeNames(r) {
		r.Annotate(node, hook, "")
	}
}

var _ = Describe("The model of Cluster API", func() {
	It("walks a deletion through both hooks, and replaces the Machine only when it is gone", func() {
		r := withoutDecant(nil)
		hookAll(r, preDrain)
		hookAll(r, preTerminate)
		r.DeleteMachine("n1")
		r.Settle()
		Expect(deletionStep(r)).To(Equal(clusterv1.MachineDeletingWaitingForPreDrainHookReason))
		Expect(r.Node("n1").Spec.Unschedulable).To(BeFalse())
		Expect(r.Pod("db").Spec.NodeName).To(Equal("n1"))

		r.Unannotate("n1", preDrain)
		r.Run(0)
		Expect(deletionStep(r)).To(Equal(clusterv1.MachineDeletingDrainingNodeReason))
		Expect(r.Node("n1").Spec.Unschedulable).To(BeTrue())
		r.Settle()
		Expect(deletionStep(r)).To(Equal(clusterv1.MachineDeletingWaitingForPreTerminateHookReason))
		Expect(r.Pod("db")).To(And(HaveField("Spec.NodeName", "n2"), HaveField("Status.Phase", corev1.PodRunning)))
		Expect(nodeNames(r)).To(ConsistOf("n1", "n2", "n3"))

		r.Unannotate("n1", preTerminate)
		r.Settle()
		Expect(nodeNames(r)).To(ConsistOf("n2", "n3", "workers-4"))
	})

	It("surges by one, taints the old nodes, and stands still while a hook is held", func() {
		r := withoutDecant(nil)
		hookAll(r, preDrain)
		r.Roll("workers")
		r.Settle()
		Expect(nodeNames(r)).To(ConsistOf("n1", "n2", "n3", "workers-4"))
		Expect(deleting(r)).To(HaveLen(1))
		Expect(r.Node("n2").Spec.Taints).To(ConsistOf(clusterv1.NodeOutdatedRevisionTaint))
		Expect(r.Node("workers-4").Spec.Taints).To(BeEmpty())

		for range 3 {
			Expect(deleting(r)).To(HaveLen(1))
			r.Unannotate(deleting(r)[0], preDrain)
			r.Settle()
		}
		Expect(nodeNames(r)).To(ConsistOf("workers-4", "workers-5", "workers-6"))
	})

	It("deletes before it creates when there is no surge", func() {
		r := withoutDecant(func(pool *world.Pool) { pool.MaxSurge = new(int32(0)) })
		hookAll(r, preDrain)
		r.Roll("workers")
		r.Settle()
		Expect(deleting(r)).To(HaveLen(1))
		Expect(nodeNames(r)).To(ConsistOf("n1", "n2", "n3"))
	})

	It("rolls an unavailable Machine first", func() {
		r := withoutDecant(nil)
		hookAll(r, preDrain)
		r.NodeDown("n2")
		r.Run(time.Minute)
		r.Roll("workers")
		r.Settle()
		Expect(deleting(r)).To(ConsistOf("n2"))
	})

	It("deletes the whole difference of a scale-down at once, annotated Machines first", func() {
		r := withoutDecant(nil)
		hookAll(r, preDrain)
		r.ScaleDown("n1", "n3")
		r.Settle()
		Expect(deleting(r)).To(ConsistOf("n1", "n3"))
	})

	It("neither cordons nor evicts when the drain is excluded", func() {
		r := withoutDecant(nil)
		hookAll(r, preTerminate)
		r.Annotate("n1", clusterv1.ExcludeNodeDrainingAnnotation, "")
		r.DeleteMachine("n1")
		r.Settle()
		Expect(deletionStep(r)).To(Equal(clusterv1.MachineDeletingWaitingForVolumeDetachReason))
		r.Annotate("n1", clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation, "")
		r.Settle()
		Expect(deletionStep(r)).To(Equal(clusterv1.MachineDeletingWaitingForPreTerminateHookReason))
		Expect(r.Node("n1").Spec.Unschedulable).To(BeFalse())
		Expect(r.Pod("db").Spec.NodeName).To(Equal("n1"))
	})

	It("waits for a disruption budget until the timeouts are over", func(ctx SpecContext) {
		r := withoutDecant(func(pool *world.Pool) {
			pool.DrainTimeout, pool.VolumeDetachTimeout = world.Duration(5*time.Minute), world.Duration(time.Minute)
		})
		Expect(r.Workload.Create(ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: "db"},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}, MinAvailable: new(intstr.FromInt32(1))},
		})).To(Succeed())
		hookAll(r, preTerminate)
		r.DeleteMachine("n1")
		r.Run(4 * time.Minute)
		Expect(deletionStep(r)).To(Equal(clusterv1.MachineDeletingDrainingNodeReason))
		r.Run(3 * time.Minute)
		Expect(deletionStep(r)).To(Equal(clusterv1.MachineDeletingWaitingForPreTerminateHookReason))
		Expect(r.Pod("db")).To(And(HaveField("Spec.NodeName", "n1"), HaveField("DeletionTimestamp", BeNil())))
	})

	It("leaves a DaemonSet's pod and its volume alone", func() {
		r := rig.Parse(GinkgoT(), `
manager: false
pools: [{name: workers, nodes: [n1, n2]}]
volumes: [{name: logs, replicas: [n1], usedOn: n1, daemonSet: true}]`)
		hookAll(r, preTerminate)
		r.DeleteMachine("n1")
		r.Settle()
		Expect(deletionStep(r)).To(Equal(clusterv1.MachineDeletingWaitingForPreTerminateHookReason))
		Expect(r.Volume("logs").Replicas).To(ConsistOf(HaveField("InUse", true)))
	})

	It("has a health check delete a dead node's Machine, whose drain waits for no pod", func() {
		r := withoutDecant(func(pool *world.Pool) { pool.HealthCheck = &world.HealthCheck{} })
		hookAll(r, preTerminate)
		r.NodeDown("n1")
		r.Settle()
		Expect(deletionStep(r)).To(Equal(clusterv1.MachineDeletingWaitingForPreTerminateHookReason))
		Expect(r.Pod("db")).To(And(HaveField("Spec.NodeName", "n1"), HaveField("DeletionTimestamp", Not(BeNil()))))

		r.Unannotate("n1", preTerminate)
		r.Settle()
		Expect(r.Pod("db")).To(And(HaveField("Spec.NodeName", Not(Equal("n1"))), HaveField("Status.Phase", corev1.PodRunning)))
	})

	It("freezes a deletion while the Cluster is paused", func() {
		r := withoutDecant(nil)
		r.EditCluster(func(cluster *clusterv1.Cluster) { cluster.Spec.Paused = new(true) })
		r.DeleteMachine("n1")
		r.Settle()
		Expect(r.Node("n1").Spec.Unschedulable).To(BeFalse())
		r.EditCluster(func(cluster *clusterv1.Cluster) { cluster.Spec.Paused = nil })
		r.Settle()
		Expect(r.Machine("n1")).To(BeNil())
	})

	It("skips pre-drain hooks, but not pre-terminate hooks, when the Cluster is deleted", func() {
		r := withoutDecant(nil)
		hookAll(r, preDrain)
		r.Annotate("n1", preTerminate, "")
		r.DeleteCluster()
		r.Settle()
		Expect(r.Machines()).To(HaveLen(2), "n1 and the control plane")
		Expect(deletionStep(r)).To(Equal(clusterv1.MachineDeletingWaitingForPreTerminateHookReason))

		r.Unannotate("n1", preTerminate)
		r.Settle()
		Expect(r.Machines()).To(BeEmpty())
		Expect(r.Cluster()).To(BeNil())
	})
})
