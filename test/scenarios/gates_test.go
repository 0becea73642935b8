package scenarios

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/rig"
)

// gatedBy has a gate that passes while the Node n4 has no label sick.
func gatedBy(hold, further string) string {
	return fmt.Sprintf(`policy: {%s gates: [{name: db, for: %s, objects: {apiVersion: v1, kind: Node, name: n4, expression: "!('sick' in self.metadata.labels)"}}]}
`, further, hold)
}

func setSick(r *rig.Rig, sick bool) {
	r.EditNode("n4", func(n *corev1.Node) {
		if delete(n.Labels, "sick"); sick {
			n.Labels["sick"] = "yes"
		}
	})
}

var _ = Describe("A health gate", Label("maintenance"), func() {
	const db = "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]\n"

	It("leaves a node untouched until it has passed for its time without a break", func() {
		r := start(fourNodes + db + gatedBy("2m", ""))
		setSick(r, true)
		r.DeleteMachine("n1")
		r.Run(10 * time.Minute)
		Expect(r.State("n1")).To(state(v1alpha1.WaitingReason, "gate db holds: its expression is false for Node n4"))
		for range 3 {
			setSick(r, false)
			r.Run(100 * time.Second)
			Expect(r.State("n1")).To(state(v1alpha1.WaitingReason, "gate db passes, and has to until"))
			setSick(r, true)
			r.Run(15 * time.Second)
		}
		Expect(cordoned(r)).To(BeEmpty())
		Expect(r.Hooks("n1")).To(Equal(rig.BothHooks))
		setSick(r, false)
		r.Run(140 * time.Second)
		Expect(r.Hooks("n1")).NotTo(Equal(rig.BothHooks))
		finish(r)
	})

	It("writes nothing while it holds", func() {
		r := start(fourNodes + db + gatedBy("1m", ""))
		setSick(r, true)
		r.DeleteMachine("n1")
		r.Run(time.Minute)
		r.ClearRequests()
		r.Run(10 * time.Minute)
		Expect(r.Writes()).To(BeEmpty())
		Expect(r.State("n1")).To(state(v1alpha1.WaitingReason, "gate db holds"))
	})

	It("lets nodes through one by one, each after a time of its own", func() {
		r := start(fourNodes + gatedBy("1m", "maxConcurrentEvacuations: 2,"))
		r.Maintain("n1", "{}")
		r.Maintain("n2", "{}")
		r.Run(30 * time.Second)
		Expect(r.Phase("n2")).To(state(v1alpha1.PendingPhase, "behind n1 (gates)"))
		r.RunUntil(r.HandedOver("n1"))
		r.Run(55 * time.Second)
		Expect(cordoned(r)).To(ConsistOf("n1"))
		r.RunUntil(r.HandedOver("n2"))
	})

	It("has the next node wait until the last one has been drained", func() {
		r := start(fourNodes + db + gatedBy("0s", "maxConcurrentEvacuations: 2,"))
		r.Maintain("n1", "{drainSpec: {}, waitForPodCompletion: {podSelector: app=db, timeoutSeconds: 600}}")
		r.Run(time.Second)
		r.Maintain("n4", "{}")
		r.Run(9 * time.Minute)
		Expect(r.Phase("n4")).To(state(v1alpha1.PendingPhase, "behind n1 (gates)"))
		r.RunUntil(r.HandedOver("n4"))
	})

	It("does not hold a node that was drained before its Machine was deleted", func() {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n1, n2]}]\n" + gatedBy("1m", ""))
		setSick(r, true)
		cordon(r, "n1", true)
		r.DeleteMachine("n1")
		finish(r)
	})

	DescribeTable("starts its time again", func(interrupt func(*rig.Rig)) {
		r := start(fourNodes + gatedBy("2m", ""))
		r.Maintain("n1", "{}")
		r.Run(100 * time.Second)
		interrupt(r)
		r.Run(100 * time.Second)
		Expect(cordoned(r)).To(BeEmpty())
		r.RunUntil(r.HandedOver("n1"))
	},
		Entry("after a restart", (*rig.Rig).StartManager),
		Entry("when it is changed", func(r *rig.Rig) {
			r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Gates[0].Objects.Name = "n3" })
		}),
		Entry("after the Cluster was paused", func(r *rig.Rig) {
			r.EditCluster(func(cluster *clusterv1.Cluster) { cluster.Spec.Paused = new(true) })
			r.Run(time.Minute)
			r.EditCluster(func(cluster *clusterv1.Cluster) { cluster.Spec.Paused = nil })
		}),
	)

	It("holds no removal that has begun", func() {
		r := start(slowCopies + fourNodes + db + gatedBy("0s", ""))
		r.DeleteMachine("n1")
		copyUnderWay(r)
		setSick(r, true)
		finish(r)
	})

	It("holds neither a dead node and its rebuild, nor the maintenance of a node that stays down", func() {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n2}]\n" + gatedBy("1m", ""))
		setSick(r, true)
		die(r, "n1")
		finish(r)
		r.KubeletDown("n4")
		r.Maintain("n4", "{}")
		r.Run(4 * time.Minute)
		Expect(r.Phase("n4")).To(state(v1alpha1.PendingPhase, "gate db holds"))
		r.RunUntil(r.HandedOver("n4"))
	})

	It("holds while it is mistyped, and the policy says so", func() {
		r := start(fourNodes + gatedBy("0s", ""))
		r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Gates[0].Objects.Expression = "self.a = 1" })
		r.Maintain("n1", "{}")
		r.Run(10 * time.Minute)
		Expect(r.Phase("n1")).To(state(v1alpha1.PendingPhase, "gate db cannot be evaluated: objects.expression"))
		Expect(*meta.FindStatusCondition(r.Policy().Status.Conditions, v1alpha1.ActiveCondition)).To(state(v1alpha1.InvalidSpecReason, "gate db: objects.expression"))
		r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Gates = nil })
		r.RunUntil(r.HandedOver("n1"))
	})
})

var _ = Describe("A Machine that is updated in place", Label("maintenance"), func() {
	update := func(r *rig.Rig, node string, status metav1.ConditionStatus) {
		r.EditMachine(node, func(m *clusterv1.Machine) {
			meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{Type: clusterv1.MachineUpdatingCondition, Status: status, Reason: "Test"})
		})
	}

	It("takes a slot until it is done", func() {
		r := start(fourNodes)
		update(r, "n2", metav1.ConditionTrue)
		r.DeleteMachine("n1")
		r.Run(10 * time.Minute)
		Expect(r.State("n1")).To(state(v1alpha1.WaitingReason, "behind n2 (maxConcurrentEvacuations)", "updating n2 in place"))
		update(r, "n2", metav1.ConditionFalse)
		r.Run(time.Second)
		Expect(r.Hooks("n1")).NotTo(Equal(rig.BothHooks))
	})

	It("gets a maintenance beside another such Machine, but not past the limit", func() {
		r := start(fourNodes)
		for _, node := range []string{"n1", "n2"} {
			update(r, node, metav1.ConditionTrue)
		}
		r.Maintain("n1", "{}")
		r.Maintain("n2", "{}")
		r.RunUntil(r.HandedOver("n1"))
		r.Run(10 * time.Minute)
		Expect(r.Phase("n2")).To(state(v1alpha1.PendingPhase, "behind n1"))
	})
})
