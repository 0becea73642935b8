package scenarios

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/test/rig"
)

const (
	twoMoreControlPlanes = `pools: [{name: w, nodes: [n1]}, {name: c, noSatellites: true, nodes: [c2, c3], labels: {node-role.kubernetes.io/control-plane: ""}}]` + "\n"
	replaceUnready       = `{conditions: ["Ready=False,5m", "Ready=Unknown,5m"], action: Replace}`
)

func taint(r *rig.Rig, node, key string) {
	r.EditNode(node, func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	})
}

var _ = Describe("The budget", Label("maintenance"), func() {
	It("is shared by a removal, a maintenance and a trigger", func() {
		r := start(`pools: [{name: w, nodes: [n1, n5]}, {name: small, nodes: [n2, n3, n4], nodeProperties: {AutoplaceTarget: "false"}}]
volumes: [{name: db, replicas: [n1]}]
` + slowCopies + triggerOn("{}"))
		r.DeleteMachine("n1")
		copyUnderWay(r)
		r.Maintain("n2", "{}")
		r.Run(time.Second)
		fail(r, "n3")
		r.Run(time.Second)
		Expect(r.Phase("n2")).To(state(v1alpha1.PendingPhase, "number 1", "behind n1"))
		Expect(r.Phase("n3")).To(state(v1alpha1.PendingPhase, "number 2"))

		r.RunUntil(r.HandedOver("n2"))
		r.DeleteMachine("n4")
		r.Run(10 * time.Minute)
		Expect(cordoned(r)).To(ConsistOf("n2"))
		Expect(r.State("n4")).To(state(v1alpha1.WaitingReason, "behind n2"))
		r.Withdraw("n2")
		r.RunUntil(r.HandedOver("n3"))
		Expect(r.Hooks("n4")).To(Equal(rig.BothHooks))
		heal(r, "n3")
		r.RunUntil(released(r, "n4"))
	})

	It("never takes the last schedulable node", func() {
		r := start(threeNodes)
		cordon(r, "n1", true)
		cordon(r, "n2", true)
		r.Maintain("n3", withDrain)
		r.Run(time.Minute)
		Expect(r.Phase("n3")).To(state(v1alpha1.PendingPhase, "last schedulable node", "n1", "n2"))
		cordon(r, "n1", false)
		r.Run(time.Second)
		Expect(cordoned(r)).To(ConsistOf("n2", "n3"))
	})

	It("counts nodes that others have taken, and admits those free of charge from anywhere in the queue", func() {
		r := start(sixNodes + "policy: {maxUnavailable: 30%}")
		cordon(r, "n5", true)
		r.NodeDown("n6")
		r.Run(time.Minute)
		for _, node := range []string{"n1", "n2", "n5"} {
			r.Maintain(node, "{}")
			r.Run(time.Second)
		}
		Expect(r.Phase("n1")).To(state(v1alpha1.PendingPhase, "number 1"))
		Expect(r.HandedOver("n5")()).To(BeTrue())
		r.Cancel("n5")
		r.Run(time.Second)
		Expect(r.Phase("n1")).To(state(v1alpha1.PendingPhase, "maxUnavailable is 2", "n5", "n6"))
		r.NodeUp("n6")
		r.RunUntil(r.HandedOver("n1"))
	})

	DescribeTable("keeps the control plane's quorum", func(others string, admitted int) {
		r := start(fmt.Sprintf(`policy: {maxConcurrentEvacuations: 0}
pools: [{name: w, nodes: [n1, n2]}, {name: c, nodes: [%s], labels: {node-role.kubernetes.io/control-plane: ""}}]`, others))
		for _, node := range r.World.Pools[1].Nodes {
			r.Maintain(node, "{}")
		}
		r.Run(time.Minute)
		Expect(cordoned(r)).To(HaveLen(admitted))
		Expect(r.Maintenances()).To(ContainElement(HaveField("Status.Conditions", ContainElement(state(v1alpha1.PendingPhase, "no quorum")))))
	},
		Entry("of two", "c2", 0), Entry("of three", "c2, c3", 1), Entry("of five", "c2, c3, c4, c5", 2),
	)

	It("looks at that quorum again before a hand-over", func() {
		r := start(`pools: [{name: w, nodes: [n2, n3]}, {name: c, nodes: [n1, c2, c3, c4], labels: {node-role.kubernetes.io/control-plane: ""}}]
volumes: [{name: db, replicas: [n2, n3], usedOn: n1}]`)
		lift := protect(r, "db")
		r.Maintain("n1", withDrain)
		r.Run(time.Minute)
		r.NodeDown("c3")
		r.NodeDown("c4")
		r.Run(time.Minute)
		lift()
		r.Run(time.Minute)
		Expect(r.Phase("n1")).To(state(v1alpha1.EvacuatingPhase, "only 2 of 5"))
		r.NodeUp("c3")
		r.RunUntil(r.HandedOver("n1"))
	})

	It("does not take a control-plane node that is briefly not Ready for one that is out", func() {
		r := start(twoMoreControlPlanes + "policy: {maxConcurrentEvacuations: 2}")
		r.Maintain("c2", "{}")
		r.Maintain("c3", "{}")
		r.RunUntil(r.HandedOver("c2"))
		r.SetNodeCondition("c3", corev1.NodeReady, corev1.ConditionFalse)
		r.Run(time.Minute)
		Expect(r.Phase("c3")).To(state(v1alpha1.PendingPhase, "no quorum"))
	})

	It("has a trigger replace a control-plane node that is down only if the others have a quorum", func() {
		r := start(twoMoreControlPlanes + triggerOn(replaceUnready))
		r.Maintain("c2", "{}")
		r.RunUntil(r.HandedOver("c2"))
		r.SetNodeCondition("c3", corev1.NodeReady, corev1.ConditionFalse)
		r.Run(30 * time.Minute)
		Expect(r.Events("MachineReplaced")).To(BeEmpty())
		r.Cancel("c2")
		r.Run(time.Minute)
		Expect(r.Events("MachineReplaced")).To(HaveLen(1))
	})

	It("has a trigger count a control-plane node as out that another policy has taken", func() {
		r := start(twoMoreControlPlanes + triggerOn(replaceUnready))
		r.Maintain("c2", "{}")
		r.RunUntil(r.HandedOver("c2"))
		r.StopManager()
		r.EditNode("c2", func(node *corev1.Node) {
			slot := node.Annotations[ledger.MaintenanceAnnotation]
			node.Annotations[ledger.MaintenanceAnnotation] = strings.Replace(slot, "default/lab", "default/other", 1)
		})
		r.Withdraw("c2")
		r.StartManager()
		r.KubeletDown("c3")
		r.Run(30 * time.Minute)
		Expect(r.Events("MachineReplaced")).To(BeEmpty())
	})

	It("has a trigger replace a dead control-plane node that the holder of the only slot waits for", func() {
		r := start(slowCopies + triggerOn(replaceUnready) + `
pools: [{name: w, nodes: [n1, n2, n3]}, {name: c, nodes: [c2, c3], labels: {node-role.kubernetes.io/control-plane: ""}}]
volumes: [{name: db, size: 5Gi, replicas: [n1, c3]}]`)
		r.DeleteMachine("n1")
		copyUnderWay(r)
		r.NodeDown("c3")
		r.RunUntil(released(r, "n1"))
		Expect(r.Events("MachineReplaced")).To(HaveLen(1))
	})

	It("has a trigger replace a worker that is down only in a window", func() {
		r := start(fourNodes + triggerOn(replaceUnready, `windows: [{schedule: "0 1 * * *", duration: 10m}]`))
		r.NodeDown("n1")
		r.Run(59 * time.Minute)
		Expect(r.Events("MachineReplaced")).To(BeEmpty())
		r.Run(2 * time.Minute)
		Expect(r.Events("MachineReplaced")).To(HaveLen(1))
	})

	DescribeTable("evicts no pod that has nowhere to go", func(remedy string, spoil func(*rig.Rig)) {
		r := start(twoNodes)
		runPod(r, "web", ofReplicaSet, "")
		spoil(r)
		r.Maintain("n1", withDrain)
		r.Run(time.Minute)
		Expect(r.Phase("n1")).To(state(v1alpha1.PendingPhase, "last schedulable node", remedy, "n2"))
		Expect(evictions(r)).To(BeEmpty())
	},
		Entry("since the other node is short of disk", "disk pressure", func(r *rig.Rig) { taint(r, "n2", corev1.TaintNodeDiskPressure) }),
		Entry("since the control plane has another taint than the workers", "uncordon", func(r *rig.Rig) {
			taint(r, "n1", "dedicated")
			taint(r, "n2", "dedicated")
			cordon(r, "n2", true)
		}),
		Entry("although its node is cordoned like the other", "uncordon", func(r *rig.Rig) {
			cordon(r, "n1", true)
			cordon(r, "n2", true)
		}),
	)

	It("looks for another schedulable node again before the first eviction", func() {
		r := start(twoNodes)
		runPod(r, "batch", ofReplicaSet+", labels: {app: batch}", "")
		r.Maintain("n1", "{drainSpec: {}, waitForPodCompletion: {podSelector: app=batch, timeoutSeconds: 600}}")
		r.Run(time.Minute)
		r.NodeDown("n2")
		r.Run(time.Hour)
		Expect(r.Phase("n1")).To(state(v1alpha1.DrainingPhase, "last schedulable node", "n2"))
		Expect(evictions(r)).To(BeEmpty())
		r.NodeUp("n2")
		r.RunUntil(r.HandedOver("n1"))
	})

	It("holds the removal of a control-plane node with no satellite while another is in maintenance", func() {
		r := start(twoMoreControlPlanes)
		r.Maintain("c2", "{}")
		r.RunUntil(r.HandedOver("c2"))
		r.DeleteMachine("c3")
		r.Run(time.Minute)
		Expect(r.State("c3")).To(state(v1alpha1.WaitingReason, "no quorum"))
		r.Withdraw("c2")
		r.RunUntil(released(r, "c3"))
	})

	It("gives the only target to the removal that has inherited the slot", func() {
		r := start(replicated)
		r.Maintain("n1", podsStay)
		r.RunUntil(r.HandedOver("n1"))
		r.DeleteMachine("n2")
		r.Run(time.Minute)
		r.DeleteMachine("n1")
		withdraw(r)
	})

	It("serves the requestor that asks for less first", func() {
		r := start(sixNodes + "policy: {paused: true}")
		for _, node := range []string{"n1", "n2", "n3"} {
			r.Maintain(node, "{requestorID: firmware}")
		}
		r.Run(time.Minute)
		r.Maintain("n4", "{}")
		r.Run(time.Minute)
		r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Paused = false })
		r.Run(time.Minute)
		Expect(cordoned(r)).To(ConsistOf("n4"))
	})

	It("admits only in a window, by its time zone, and lets what has begun go on", func() {
		r := start(fourNodes + `policy: {windows: [{schedule: "0 3 * * *", duration: 10m, timeZone: Europe/Vienna}]}`)
		r.Maintain("n1", "{}")
		r.Run(time.Minute)
		r.DeleteMachine("n2")
		r.Run(time.Minute)
		Expect(r.Phase("n1")).To(state(v1alpha1.PendingPhase, "2026-01-01T02:00:00Z"))
		r.RunUntil(func() bool { return len(cordoned(r)) > 0 })
		Expect(r.Now().UTC().Format(time.TimeOnly)).To(Equal("02:00:00"))
		r.Run(time.Hour)
		Expect(r.HandedOver("n1")()).To(BeTrue())
		r.Withdraw("n1")
		r.Run(time.Minute)
		Expect(r.State("n2")).To(state(v1alpha1.WaitingReason, "2026-01-02T02:00:00Z"))
	})

	It("admits nothing under a schedule that cannot be read", func() {
		r := start(fourNodes)
		r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Windows = []v1alpha1.Window{{Schedule: "0 25 * * *"}} })
		r.Maintain("n1", "{}")
		r.Run(time.Minute)
		Expect(r.Phase("n1")).To(state(v1alpha1.PendingPhase, "spec.windows[0].schedule", "25"))
		Expect(meta.FindStatusCondition(r.Policy().Status.Conditions, v1alpha1.ActiveCondition)).To(HaveValue(state(v1alpha1.InvalidSpecReason, "spec.windows[0]")))
	})
})
