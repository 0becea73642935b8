package referee_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/referee"
	"github.com/decant-project/decant/test/rig/kube"
	"github.com/decant-project/decant/test/world"
)

var _ = Describe("A held Machine", func() {
	It("breaks P8 until it and its record say what they wait for", func() {
		g := play(oneReplica)
		Expect(g.Unexplained()).To(BeEmpty())
		g.deleteMachines("n1")
		Expect(g.Unexplained()).To(broken(referee.P8, "SatelliteEvacuated condition does not say"))

		now := metav1.NewTime(g.clock.Now())
		blocked := metav1.Condition{
			Type: v1alpha1.SatelliteEvacuatedCondition, Status: metav1.ConditionFalse, Reason: v1alpha1.BlockedReason,
			Message: "no target", LastTransitionTime: now,
		}
		machine := kube.Edit(g.management, g.machine("n1"), func(m *clusterv1.Machine) { meta.SetStatusCondition(&m.Status.Conditions, blocked) })
		Expect(g.Unexplained()).To(broken(referee.P8, "no NodeEvacuation"))

		record := kube.Add(g.management, &v1alpha1.NodeEvacuation{
			ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: "n1"},
			Spec:       v1alpha1.NodeEvacuationSpec{Requestors: []v1alpha1.Requestor{{UID: machine.UID}}},
			Status:     v1alpha1.NodeEvacuationStatus{Conditions: []metav1.Condition{blocked}},
		})
		Expect(g.Unexplained()).To(broken(referee.P8, "names no blocker"))

		kube.Edit(g.management, record, func(record *v1alpha1.NodeEvacuation) {
			record.Status.Blockers = []v1alpha1.Blocker{{Reason: v1alpha1.BlockerNoTarget, Message: "add a node", Since: now}}
		})
		Expect(g.Unexplained()).To(BeEmpty())
		Expect(g.Outcome().Machines).To(ContainElement(referee.MachineOutcome{
			Node: "n1", Deleting: true, PreDrain: true, PreTerminate: true, Blockers: []v1alpha1.BlockerReason{v1alpha1.BlockerNoTarget},
		}))
	})

	It("breaks P8 if one volume's blocker is all that another has", func() {
		g := play(fourNodes + "volumes: [{name: a, replicas: [n1], noDRBD: true}, {name: b, replicas: [n1]}, {name: db, replicas: [n1]}]")
		g.deleteMachines("n1")
		record := kube.Add(g.management, &v1alpha1.NodeEvacuation{
			ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: "n1"},
			Spec:       v1alpha1.NodeEvacuationSpec{Requestors: []v1alpha1.Requestor{{UID: g.machine("n1").UID}}},
			Status:     v1alpha1.NodeEvacuationStatus{Blockers: []v1alpha1.Blocker{{Reason: v1alpha1.BlockerNotReplicable, Subject: "default/a"}}},
		})
		Expect(g.Neglected()).To(BeEmpty(), "a node that is not admitted is left untouched")

		g.moveDB("n1", "n2")
		Expect(g.Neglected()).To(broken(referee.P8, "default/b (pvc-b) has not left n1"))

		kube.Edit(g.management, record, func(record *v1alpha1.NodeEvacuation) {
			record.Status.Blockers = append(record.Status.Blockers, v1alpha1.Blocker{Reason: v1alpha1.BlockerNoTarget, Subject: "default/b"})
		})
		Expect(g.Neglected()).To(BeEmpty())
	})

	It("needs no explanation while its Cluster is paused", func() {
		g := play(oneReplica)
		cluster := kube.Lookup[*clusterv1.Cluster](g.management, world.Namespace, world.ClusterName)
		kube.Edit(g.management, cluster, func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) })
		g.deleteMachines("n1")
		Expect(g.Unexplained()).To(BeEmpty())
	})
})

var _ = Describe("A rollout", func() {
	It("is unfinished until every trace of it is gone", func(ctx SpecContext) {
		g := play("pools: [{name: workers, nodes: [n1]}]\nvolumes: [{name: db, replicas: [n1], usedOn: n1, localOnly: true}]")
		override := func(change func(map[string]string)) {
			kube.Edit(g.workload, kube.Lookup[*corev1.PersistentVolume](g.workload, "", "pvc-db"), func(pv *corev1.PersistentVolume) { change(pv.Annotations) })
			g.run(10 * time.Second)
		}
		Expect(g.Unfinished()).To(BeEmpty())
		Expect(g.standins.Roll(ctx, "workers")).To(Succeed())
		Expect(g.Unfinished()).To(ConsistOf(ContainSubstring(`(node "n1") is left`)))

		g.run(10 * time.Second)
		g.setProperty(dbDefinition, "Aux/decant/move", "{}")
		g.setProperty(dbDefinition, linstorsim.PropBalanceEnabled, "false")
		override(func(annotations map[string]string) { annotations["override.piraeus.io/decant-n1"] = "true" })
		g.release("n1", preDrain)
		g.run(time.Second)
		Expect(g.Unfinished()).To(ContainElements(ContainSubstring("is being deleted"), "pod default/db-0 is not running"))
		g.run(time.Minute)
		Expect(g.RemotePods()).To(ConsistOf(ContainSubstring("pod default/db-0 runs on workers-2")))

		g.askForFullSync()
		g.annotate("workers-2", preTerminate, "")
		g.moveDB("n1", "workers-2")
		g.release("n1", preTerminate)
		g.run(time.Minute)
		Expect(g.Unfinished()).To(ConsistOf(
			"LINSTOR still has the node n1, whose host is gone",
			"resource definition pvc-db still has Aux/decant/move",
			`BalanceResourcesEnabled of pvc-db is "false", where others had left ""`,
			"PV pvc-db still has override.piraeus.io/decant-n1",
		))

		g.request(http.MethodDelete, "nodes/n1", "")
		g.removeProperty(dbDefinition, "Aux/decant/move")
		g.removeProperty(dbDefinition, linstorsim.PropBalanceEnabled)
		override(func(annotations map[string]string) { delete(annotations, "override.piraeus.io/decant-n1") })
		Expect(g.Unfinished()).To(BeEmpty())
		Expect(g.RemotePods()).To(BeEmpty())
		Expect(g.Outcome()).To(Equal(referee.Outcome{
			Machines: []referee.MachineOutcome{{Node: world.ControlPlaneNode, PreDrain: true, PreTerminate: true}, {Node: "new in workers", PreTerminate: true}},
			Volumes:  map[string]referee.VolumeOutcome{"db": {Replicas: 1, UpToDate: 1, RunningPods: 1}},
		}))
	})

	It("may leave a record while a tiebreaker has nowhere to go", func() {
		g := play("pools: [{name: workers, nodes: [n1, n2]}]\nvolumes: [{name: db, replicas: [n1, n2]}]")
		g.setProperty(dbDefinition, "Aux/decant/move", "{}")
		Expect(g.Unfinished()).To(BeEmpty())
		Expect(g.linstor.AddNode(linstorsim.NodeSpec{Name: "n3"})).To(Succeed())
		Expect(g.Unfinished()).To(ConsistOf("resource definition pvc-db still has Aux/decant/move"))
	})

	It("has the same outcome whichever node got the replica, and another if one was lost", func() {
		outcome := func(evacuate func(*game)) referee.Outcome {
			g := play(twoReplicas)
			g.deleteMachines("n1")
			g.setProperty("nodes/n1", linstorsim.PropAutoplaceTarget, "false")
			evacuate(g)
			g.release("n1", preDrain, preTerminate)
			g.run(time.Minute)
			return g.Outcome()
		}
		clean := outcome(func(g *game) { g.moveDB("n1", "n3") })
		Expect(clean.Volumes["db"]).To(Equal(referee.VolumeOutcome{Replicas: 2, UpToDate: 2, Tiebroken: true}))
		Expect(outcome(func(g *game) { g.moveDB("n1", "n4") })).To(Equal(clean))
		Expect(outcome(func(*game) {})).To(And(HaveField("Broken", ConsistOf(referee.P2)), HaveField("Volumes", Not(Equal(clean.Volumes)))))
	})
})
