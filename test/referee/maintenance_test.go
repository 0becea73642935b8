package referee_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/referee"
	"github.com/decant-project/decant/test/rig/kube"
	"github.com/decant-project/decant/test/world"
)

const unlimited = "policy: {maxConcurrentEvacuations: 0}\n"

func (g *game) setMaintainStatus(node, status string) {
	kube.Edit(g.workload, kube.Lookup[*corev1.Node](g.workload, "", node), func(n *corev1.Node) {
		n.Annotations[v1alpha1.MaintainStatusAnnotation] = status
	})
}

func (g *game) handOver(node string, lastReplica v1alpha1.LastReplicaPolicy) {
	g.handOverFor(v1alpha1.NodeMaintenanceSpec{NodeName: node, LastReplica: lastReplica, AllowVolumesInUse: true})
}

func (g *game) handOverFor(spec v1alpha1.NodeMaintenanceSpec) {
	kube.Add(g.management, &v1alpha1.NodeMaintenance{
		ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: spec.NodeName},
		Spec:       spec,
		Status:     v1alpha1.NodeMaintenanceStatus{Conditions: []metav1.Condition{{Type: v1alpha1.ReadyCondition, Status: metav1.ConditionTrue}}},
	})
}

func (g *game) withdraw(node string) {
	g.management.Remove(kube.Lookup[*v1alpha1.NodeMaintenance](g.management, world.Namespace, node))
}

var _ = Describe("A maintenance", func() {
	const db = "volumes: [{name: db, replicas: [n1, n2], usedOn: n2}]"

	It("keeps its node from counting for P1", func() {
		g := play(fourNodes + "volumes: [{name: db, replicas: [n1, n2]}]")
		g.handOver("n1", "")
		g.moveDB("n2", "n4")
		Expect(g.Verdict()).To(ContainElement(And(HaveField("Promise", referee.P1), HaveField("Message", ContainSubstring("with 1 of the 2")))))
	})

	It("shares the node limit with removals", func() {
		g := play(fourNodes)
		g.setMaintainStatus("n1", "running")
		g.deleteMachines("n1", "n2")
		g.release("n1", preDrain)
		Expect(g.Verdict()).To(BeEmpty(), "a removal takes over its own node's slot")
		g.release("n2", preDrain)
		Expect(g.Verdict()).To(broken(referee.P5, "(n1, n2)"))
	})

	DescribeTable("holds its slot until its replicas have caught up", func(pause time.Duration, verdict OmegaMatcher) {
		g := play(fourNodes + db)
		g.handOver("n1", "")
		g.kill("n1")
		g.run(time.Minute)
		Expect(g.standins.NodeUp("n1")).To(Succeed())
		g.withdraw("n1")
		g.run(pause)
		g.setMaintainStatus("n4", "running")
		Expect(g.Verdict()).To(verdict)
	},
		Entry("and not before", time.Second, broken(referee.P5, "(n1, n4)")),
		Entry("and no longer", time.Minute, BeEmpty()),
	)

	DescribeTable("costs no volume its service", func(volumes string, act func(*game), verdict OmegaMatcher) {
		g := play(fourNodes + unlimited + volumes)
		act(g)
		Expect(g.Verdict()).To(verdict)
	},
		Entry("with one of two replicas", db, func(g *game) { g.handOver("n1", "") }, BeEmpty()),
		Entry("with a replica and the tiebreaker", db, func(g *game) {
			g.handOver("n1", "")
			g.handOver("n3", "")
		}, broken(referee.Availability, "default/db (pvc-db) its quorum")),
		Entry("with a peer down, whatever lastReplica says", db, func(g *game) {
			g.kill("n1")
			g.handOver("n2", v1alpha1.LastReplicaAllow)
		}, broken(referee.Availability, "its last UpToDate copy")),
		Entry("with the only replica", "volumes: [{name: db, replicas: [n1]}]", func(g *game) { g.handOver("n1", "") },
			broken(referee.Availability, "its last UpToDate copy")),
		Entry("with the only replica, if that is allowed", "volumes: [{name: db, replicas: [n1]}]",
			func(g *game) { g.handOver("n1", v1alpha1.LastReplicaAllow) }, BeEmpty()),
		Entry("with the other replica removed meanwhile", "volumes: [{name: db, replicas: [n1, n2]}]", func(g *game) {
			g.handOver("n1", "")
			g.removeReplica("db", "n2")
		}, ContainElement(And(HaveField("Promise", referee.Availability), HaveField("Message", ContainSubstring("was left to depend"))))),
	)
})

var _ = Describe("A VM", Label("vm"), func() {
	halt := func(g *game) {
		kube.Edit(g.workload, kube.Lookup[*virtv1.VirtualMachine](g.workload, world.Namespace, "vm"), func(vm *virtv1.VirtualMachine) {
			vm.Spec.RunStrategy = new(virtv1.RunStrategyHalted)
		})
		g.run(5 * time.Second)
	}
	haltAsDecant := func(g *game) { g.asDecant(func() { halt(g) }) }
	drain := func(g *game) {
		g.deleteMachines("n1")
		g.release("n1", preDrain)
		g.run(30 * time.Second)
	}

	DescribeTable("is stopped only with leave", func(policy, fields string, act func(*game), verdict OmegaMatcher) {
		g := play(fourNodes + "policy: {" + policy + "}\nvirtualMachines: [{name: vm, node: n1, " + fields + "}]")
		act(g)
		Expect(g.Verdict()).To(verdict)
	},
		Entry("halted", "", "", haltAsDecant, ContainElement(HaveField("Message", ContainSubstring("default/vm on n1 was halted")))),
		Entry("halted by its owner", "", "", halt, BeEmpty()),
		Entry("halted by its label", "", "strategy: Shutdown", haltAsDecant, BeEmpty()),
		Entry("halted by force", "virtualMachines: {forceShutdown: true}", "", haltAsDecant, BeEmpty()),
		Entry("drained by Cluster API", "", "evictionStrategy: None", drain, broken(referee.VMsKeepRunning, "the deletion of its pod")),
		Entry("migrated by that drain", "", "", drain, BeEmpty()),
	)
})

var _ = Describe("A failover", Label("node-down"), func() {
	forcePod := func(g *game) { g.workload.RemoveWithin(kube.All[*corev1.Pod](g.workload)[0], new(int64(0))) }
	deleteVMI := func(g *game) { g.workload.Remove(kube.All[*virtv1.VirtualMachineInstance](g.workload)[0]) }
	detach := func(g *game) { g.workload.Remove(kube.All[*storagev1.VolumeAttachment](g.workload)[0]) }

	DescribeTable("waits until the old writer cannot write", func(deed func(*game), what string) {
		verdict := func(policy string, fail func(*game) error) []referee.Violation {
			g := play(fourNodes + policy + "volumes: [{name: root, replicas: [n1, n2]}]\nvirtualMachines: [{name: vm, node: n1, disks: [root]}]")
			Expect(fail(g)).To(Succeed())
			g.run(5 * time.Second)
			g.asDecant(func() { deed(g) })
			return g.Verdict()
		}
		cutOff := func(g *game) error { return g.standins.KubeletDown("n1") }
		Expect(verdict("", cutOff)).To(broken(referee.OneWriter, what))
		Expect(verdict("policy: {nodeDown: {withoutEvidence: true}}\n", cutOff)).To(BeEmpty())
		Expect(verdict("", func(g *game) error { return g.standins.NodeDown("n1") })).To(BeEmpty())
	},
		Entry("for a pod", forcePod, "pod default/virt-launcher-vm"),
		Entry("for a VMI", deleteVMI, "VMI default/vm was deleted, although n1 could still write"),
		Entry("for an attachment", detach, "VolumeAttachment"),
	)
})
