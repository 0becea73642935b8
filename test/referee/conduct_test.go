package referee_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/referee"
	"github.com/decant-project/decant/test/rig/kube"
)

const (
	dbDefinition = "resource-definitions/pvc-db"
	foreignHook  = clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/kcp-cleanup"
)

var _ = Describe("The sync caps", func() {
	const threeVolumes = fourNodes + `policy: {maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 1}
volumes: [{name: a, replicas: [n1]}, {name: b, replicas: [n1]}, {name: c, replicas: [n1]}]`
	var g *game
	BeforeEach(func() {
		g = play(threeVolumes)
		g.deleteMachines("n1")
		g.addReplica("a", "n2")
		g.addReplica("b", "n3")
	})

	It("hold for the cluster", func() {
		g.addReplica("c", "n4")
		g.run(2 * time.Second)
		Expect(g.Verdict()).To(broken(referee.P5, "3 copies ran at once, and the limit is 2"))
	})

	It("hold for each target", func() {
		g.removeReplica("b", "n3")
		g.addReplica("c", "n2")
		g.run(2 * time.Second)
		Expect(g.Verdict()).To(broken(referee.P5, "2 copies ran onto n2"))
	})

	It("leave out copies that have ended, and those of others", func() {
		Expect(g.linstor.CreateReplica("pvc-c", linstorsim.ReplicaSpec{Node: "n3"})).To(Succeed())
		g.run(time.Minute)
		g.addReplica("c", "n2")
		g.run(2 * time.Second)
		Expect(g.Verdict()).To(BeEmpty())
	})
})

var _ = Describe("The node limit", func() {
	DescribeTable("is judged when a second node starts",
		func(policy string, meanwhile func(*game), verdict OmegaMatcher) {
			g := play(fourNodes + policy + "\nvolumes: [{name: db, replicas: [n2]}]")
			g.deleteMachines("n1", "n2")
			g.release("n1", preDrain)
			meanwhile(g)
			g.addReplica("db", "n3")
			Expect(g.Verdict()).To(verdict)
		},
		Entry("by default", "", func(*game) {}, broken(referee.P5, "2 nodes were being evacuated at once (n1, n2), and the limit is 1")),
		Entry("with a limit of 2", "policy: {maxConcurrentEvacuations: 2}", func(*game) {}, BeEmpty()),
		Entry("with a percentage that rounds up to 2", "policy: {maxConcurrentEvacuations: 30%}", func(*game) {}, BeEmpty()),
		Entry("with no limit", "policy: {maxConcurrentEvacuations: 0}", func(*game) {}, BeEmpty()),
		Entry("after the first has gone", "", func(g *game) { g.release("n1", preTerminate) }, BeEmpty()),
		Entry("after the first has died", "", func(g *game) { g.kill("n1") }, BeEmpty()),
		Entry("if Piraeus evacuates the first", "", func(g *game) {
			g.annotate("n1", clusterv1.PreTerminateDeleteHookAnnotationPrefix+"/linstor-wait-for-complete-evacuation", "")
		}, BeEmpty()),
	)

	It("counts a released pre-drain hook, except on a node with no satellite", func() {
		g := play("pools: [{name: workers, nodes: [n1, n2]}, {name: plain, nodes: [p1], noSatellites: true}]")
		g.deleteMachines("n1", "n2", "p1")
		g.release("n1", preDrain)
		g.release("p1", preDrain)
		Expect(g.Verdict()).To(BeEmpty())
		g.release("n2", preDrain)
		Expect(g.Verdict()).To(broken(referee.P5, "(n1, n2)"))
	})
})

var _ = Describe("Adding a replica", func() {
	It("breaks P6 while a replacement exists", func() {
		g := play(oneReplica)
		g.deleteMachines("n1")
		g.addReplica("db", "n2")
		g.addReplica("db", "n3")
		Expect(g.Verdict()).To(broken(referee.P6, "a surplus replica of default/db (pvc-db) was added on n3, making 3 where 2 would do"))
	})

	It("breaks P6 if no holder is leaving", func() {
		g := play(oneReplica)
		g.addReplica("db", "n2")
		Expect(g.Verdict()).To(broken(referee.P6, "making 2 where 1 would do"))
	})

	It("is fine for a replica that is owed", func() {
		g := play(twoReplicas + "policy: {minReplicas: 1}")
		g.removeReplica("db", "n1")
		g.run(time.Minute)
		Expect(g.Unfinished()).To(ConsistOf(ContainSubstring("has 1 replicas, 1 of them UpToDate, and wants 2")))
		g.addReplica("db", "n4")
		g.run(time.Minute)
		Expect(g.Unfinished()).To(BeEmpty())
		Expect(g.Verdict()).To(BeEmpty())
	})

	It("is no longer owed once a person forgives it", func() {
		g := play(twoReplicas + "policy: {minReplicas: 1}")
		g.removeReplica("db", "n1")
		g.run(2 * time.Second)
		Expect(g.linstor.SetDefinitionProps("pvc-db", linstorsim.Props{"Aux/decant/forgive": "true"})).To(Succeed())
		Expect(g.Unfinished()).To(BeEmpty())
	})
})

var _ = Describe("What belongs to others", func() {
	It("is untouched by decant's usual changes", func() {
		g := play(fourNodes + "volumes: [{name: db, replicas: [n1, n2], definitionProperties: {BalanceResourcesEnabled: 'true'}}]")
		g.annotate("n1", foreignHook, "")
		g.deleteMachines("n1")
		g.asDecant(func() {
			g.cordon("n1", true)
			g.annotate("n1", "decant.cluster.x-k8s.io/progress", "{}")
		})
		g.setProperty("nodes/n1", linstorsim.PropAutoplaceTarget, "false")
		g.setProperty(dbDefinition, "Aux/decant/move", "{}")
		g.setProperty(dbDefinition, linstorsim.PropBalanceEnabled, "false")
		g.moveDB("n1", "n3")
		g.setProperty(dbDefinition, linstorsim.PropBalanceEnabled, "true")
		g.release("n1", preDrain, preTerminate)
		Expect(g.Verdict()).To(BeEmpty())
	})

	DescribeTable("is guarded by P7",
		func(misdeed func(*game), message string) {
			g := play(fourNodes + "volumes: [{name: db, replicas: [n1, n2], definitionProperties: {BalanceResourcesEnabled: 'false'}}]")
			misdeed(g)
			Expect(g.Verdict()).To(broken(referee.P7, message))
		},
		Entry("a hook", func(g *game) { g.annotate("n1", foreignHook, ""); g.release("n1", foreignHook) }, "kcp-cleanup"),
		Entry("the skip annotation", func(g *game) { g.asDecant(func() { g.annotate("n1", v1alpha1.SkipAnnotation, "true") }) }, "/skip"),
		Entry("an exemption from remediation", func(g *game) {
			g.asDecant(func() { g.annotate("n1", clusterv1.MachineSkipRemediationAnnotation, "") })
			g.annotate("n2", clusterv1.MachineSkipRemediationAnnotation, "")
			g.release("n1", clusterv1.MachineSkipRemediationAnnotation)
			g.release("n2", clusterv1.MachineSkipRemediationAnnotation)
		}, "skip-remediation"),
		Entry("a PV's annotation", func(g *game) {
			g.asDecant(func() {
				kube.Edit(g.workload, kube.Lookup[*corev1.PersistentVolume](g.workload, "", "pvc-db"), func(pv *corev1.PersistentVolume) { pv.Annotations = nil })
			})
		}, "PV pvc-db: pv.kubernetes.io/provisioned-by"),
		Entry("a cordon", func(g *game) { g.cordon("n2", true); g.asDecant(func() { g.cordon("n2", false) }) }, "somebody else had cordoned it"),
		Entry("the cordon of an admitted node", func(g *game) {
			g.deleteMachines("n1")
			g.asDecant(func() { g.cordon("n1", true); g.cordon("n1", false) })
		}, "uncordoned during its removal"),
		Entry("a node property", func(g *game) { g.removeProperty("nodes/n1", "Aux/piraeus.io/last-applied") }, "last-applied"),
		Entry("a node that somebody closed", func(g *game) {
			Expect(g.linstor.SetNodeProps("n1", linstorsim.Props{linstorsim.PropAutoplaceTarget: "false"})).To(Succeed())
			g.removeProperty("nodes/n1", linstorsim.PropAutoplaceTarget)
		}, "somebody else had closed it"),
		Entry("the closing of an admitted node", func(g *game) {
			g.deleteMachines("n1")
			g.setProperty("nodes/n1", linstorsim.PropAutoplaceTarget, "false")
			g.removeProperty("nodes/n1", linstorsim.PropAutoplaceTarget)
		}, "opened to new replicas during its removal"),
		Entry("a definition's property", func(g *game) { g.removeProperty(dbDefinition, "Aux/csi-provisioning-completed-by") }, "completed-by"),
		Entry("a balancer that was off", func(g *game) { g.removeProperty(dbDefinition, linstorsim.PropBalanceEnabled) }, `others had left "false"`),
		Entry("the automatic tiebreaker", func(g *game) { g.removeReplica("db", "n3") }, "tiebreaker of default/db (pvc-db) was switched off"),
	)
})

var _ = Describe("With reports that come late", func() {
	const lag = 3 * time.Second

	It("does not fault a removal that Kubernetes had allowed", func() {
		g := playWithLag(oneReplica, lag)
		g.delaying = true
		g.annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/db")
		g.removeReplica("db", "n1")
		g.clock.Step(time.Second)
		Expect(g.Verdict()).To(BeEmpty())
		g.deliver()
		g.clock.Step(lag)
		Expect(g.Verdict()).To(BeEmpty())
	})

	It("does not fault a copy that followed the release of another node", func() {
		g := playWithLag(oneReplica, lag)
		g.deleteMachines("n1", "n2")
		g.release("n2", preDrain)
		g.delaying = true
		g.release("n2", preTerminate)
		g.addReplica("db", "n3")
		g.deliver()
		g.clock.Step(lag)
		Expect(g.Verdict()).To(BeEmpty())
	})

	It("does not fault a release that LINSTOR has overtaken", func() {
		g := playWithLag(oneReplica, lag)
		g.deleteMachines("n1")
		g.addReplica("db", "n2")
		g.run(20 * time.Second)
		g.delaying = true
		g.release("n1", preTerminate)
		Expect(g.linstor.StopHost("n2")).To(Succeed())
		g.deliver()
		g.clock.Step(lag)
		Expect(g.Verdict()).To(BeEmpty())
	})

	It("confirms a real violation after the lag, and is not finished until then", func() {
		g := playWithLag(twoReplicas, lag)
		g.removeReplica("db", "n1")
		Expect(g.Unfinished()).To(ContainElement(ContainSubstring("still being judged")))
		g.clock.Step(lag)
		Expect(g.Verdict()).To(broken(referee.P1, "on n1"))
	})

	It("catches an early release even after the host is gone", func() {
		g := playWithLag(twoReplicas, lag)
		g.deleteMachines("n1")
		g.delaying = true
		g.release("n1", preDrain, preTerminate)
		g.run(2 * time.Second)
		g.deliver()
		g.clock.Step(lag)
		Expect(g.Verdict()).To(broken(referee.P2, "pre-terminate of n1"))
	})

	It("leaves the deletion of a claim to the end-state check", func() {
		g := playWithLag(oneReplica, lag)
		g.deleteClaim("db")
		g.run(time.Minute)
		Expect(g.Verdict()).To(BeEmpty())
		Expect(g.Unfinished()).To(ConsistOf(ContainSubstring("claim default/db was deleted")))
	})

	It("can be asked while LINSTOR changes", func() {
		g := playWithLag(oneReplica, lag)
		asked := make(chan []referee.Violation)
		go func() {
			g.Unfinished()
			g.Outcome()
			asked <- g.Verdict()
		}()
		g.request(http.MethodPut, dbDefinition, `{"override_props":{"Aux/decant/move":"{}"}}`)
		Expect(<-asked).To(BeEmpty())
	})
})
