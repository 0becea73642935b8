package scenarios

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/rig"
)

const (
	// vmDisks has a disk that a VM can migrate with, and one that it cannot.
	vmDisks   = "volumes: [{name: root, replicas: [n1, n2], access: SharedBlock}, {name: own, replicas: [n1, n2]}]\n"
	drainSpec = "{drainSpec: {}}"
	forcing   = "policy: {virtualMachines: {forceShutdown: true}}\n"
)

// oneVM writes the VM vm, on n1.
func oneVM(fields string) string { return "virtualMachines: [{name: vm, node: n1, " + fields + "}]\n" }

func vmState(name string, state v1alpha1.VirtualMachineState) types.GomegaMatcher {
	return And(HaveField("Name", "default/"+name), HaveField("State", state))
}

func maintainStatus(r *rig.Rig, node string) string {
	return r.Node(node).Annotations[v1alpha1.MaintainStatusAnnotation]
}

// vmWrites returns decant's writes to VMs, their instances and their migrations.
func vmWrites(r *rig.Rig) (writes []string) {
	for _, q := range r.Writes(rig.Workload) {
		if strings.HasPrefix(q.Path, "VirtualMachine") {
			writes = append(writes, q.Method+" "+q.Path)
		}
	}
	return writes
}

// exit is one of the two ways in which n1 is taken out of service.
type exit struct {
	name  string
	begin func(*rig.Rig)
	// complete runs until n1 is gone, or back in service.
	complete func(*rig.Rig)
	blockers func(*rig.Rig) []v1alpha1.Blocker
	vms      func(*rig.Rig) []v1alpha1.VirtualMachineStatus
}

var exitsOfN1 = []exit{
	{
		name:     "removal",
		begin:    func(r *rig.Rig) { r.DeleteMachine("n1") },
		complete: finish,
		blockers: func(r *rig.Rig) []v1alpha1.Blocker { return r.Blockers("n1") },
		vms:      func(r *rig.Rig) []v1alpha1.VirtualMachineStatus { return r.Evacuation("n1").Status.VirtualMachines },
	},
	{
		name:  "maintenance",
		begin: func(r *rig.Rig) { r.Maintain("n1", drainSpec) },
		complete: func(r *rig.Rig) {
			r.RunUntil(r.HandedOver("n1"))
			r.Reboot("n1", time.Minute)
			r.Run(2 * time.Minute)
			r.Withdraw("n1")
			finish(r)
		},
		blockers: func(r *rig.Rig) []v1alpha1.Blocker { return r.Maintenance("n1").Status.Blockers },
		vms:      func(r *rig.Rig) []v1alpha1.VirtualMachineStatus { return r.Maintenance("n1").Status.VirtualMachines },
	},
}

var _ = Describe("VMs", Label("vm"), func() {
	for _, way := range exitsOfN1 {
		Describe("in a "+way.name, func() { vmSpecsFor(way) })
	}
})

func vmSpecsFor(way exit) {
	DescribeTable("that cannot migrate block it before anything is touched", func(world string, reason v1alpha1.BlockerReason, phrase string) {
		r := start(fourNodes + vmDisks + world)
		way.begin(r)
		r.Settle()
		Expect(way.blockers(r)).To(ConsistOf(blocker(reason, "default/vm", phrase)))
		Expect(way.vms(r)).To(ConsistOf(vmState("vm", v1alpha1.VirtualMachineBlocked)))
		Expect(r.Writes(rig.Workload, rig.Linstor)).To(BeEmpty())
	},
		Entry("a disk for one node", oneVM("disks: [own]"), v1alpha1.BlockerReason("DisksNotLiveMigratable"), "PVC own is not shared"),
		Entry("a host device", oneVM("hostDevice: true"), v1alpha1.BlockerReason("HostDeviceNotLiveMigratable"), "forceShutdown"),
		Entry("a CD-ROM", oneVM("cdRom: true"), v1alpha1.BlockerCDRomOrContainerDiskPresent, "migrateCDRomsAndContainerDisks"),
		Entry("a container disk", oneVM("containerDisk: true"), v1alpha1.BlockerCDRomOrContainerDiskPresent, "container disk"),
		Entry("a node selector", oneVM("nodeSelector: {kubernetes.io/hostname: n1}"), v1alpha1.BlockerNodeSchedulingRequirementsNotMet, "fits no other"),
		Entry("the eviction strategy None", oneVM("evictionStrategy: None"), v1alpha1.BlockerEvictionShutsDown, "LiveMigrate"),
		Entry("KubeVirt's default strategy", "kubeVirt: {evictionStrategy: None}\n"+oneVM(""), v1alpha1.BlockerEvictionShutsDown, "None"),
		Entry("LiveMigrateIfPossible, where it is not", oneVM("hostDevice: true, evictionStrategy: LiveMigrateIfPossible"),
			v1alpha1.BlockerReason("HostDeviceNotLiveMigratable"), "cannot migrate"),
		Entry("a misspelt label", oneVM("strategy: Shutdwn"), v1alpha1.BlockerInvalidStrategy, `"Shutdwn"`),
		Entry("a bare VMI that force would stop", forcing+oneVM("bare: true, hostDevice: true"), v1alpha1.BlockerNoVirtualMachine, "bare VMI"),
	)

	It("need room for their pod beside the pods of another node", func(ctx context.Context) {
		r := start("pools: [{name: w, nodes: [n1, n2]}]\n" + oneVM(""))
		var launchers corev1.PodList
		Expect(r.Workload.List(ctx, &launchers, client.HasLabels{virtv1.AppLabel})).To(Succeed())
		Expect(launchers.Items).To(HaveLen(1))
		launcher, whole := &launchers.Items[0], corev1.ResourceList{corev1.ResourceMemory: *r.Node("n2").Status.Allocatable.Memory()}
		launcher.Spec.Containers[0].Resources.Requests = whole
		neighbour := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "neighbour"}, Spec: corev1.PodSpec{NodeName: "n2", Containers: launcher.Spec.Containers},
		}
		Expect(r.Workload.Update(ctx, launcher)).To(Succeed())
		Expect(r.Workload.Create(ctx, neighbour)).To(Succeed())
		way.begin(r)
		r.Run(time.Minute)
		Expect(way.blockers(r)).To(ConsistOf(blocker(v1alpha1.BlockerNodeSchedulingRequirementsNotMet, "default/vm", "no room for its memory")))
		Expect(r.Workload.Delete(ctx, neighbour)).To(Succeed())
		way.complete(r)
	})

	DescribeTable("need a node that stays and takes them", func(spoil func(*rig.Rig)) {
		r := start("pools: [{name: big, nodes: [n1, n2], labels: {size: big}}, {name: w, nodes: [n3]}]\n" + oneVM("nodeSelector: {size: big}"))
		spoil(r)
		r.Run(time.Minute)
		way.begin(r)
		r.Run(time.Minute)
		Expect(way.blockers(r)).To(ConsistOf(blocker(v1alpha1.BlockerNodeSchedulingRequirementsNotMet, "default/vm")))
	},
		Entry("not a cordoned one", func(r *rig.Rig) { r.EditNode("n2", func(n *corev1.Node) { n.Spec.Unschedulable = true }) }),
		Entry("not one that is down", func(r *rig.Rig) { r.NodeDown("n2") }),
		Entry("not one that KubeVirt does not run on", func(r *rig.Rig) {
			r.EditNode("n1", func(n *corev1.Node) { n.Labels[virtv1.NodeSchedulable] = "true" })
		}),
		Entry("not a tainted one", func(r *rig.Rig) {
			r.EditNode("n2", func(n *corev1.Node) {
				n.Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
			})
		}),
	)

	It("are all named at once, by reason, and none is stopped meanwhile", func() {
		r := start(fourNodes + `virtualMachines:
- {name: a, node: n1, hostDevice: true}
- {name: b, node: n1, cdRom: true}
- {name: c, node: n1, hostDevice: true}
- {name: d, node: n1, strategy: Shutdown}`)
		way.begin(r)
		r.Settle()
		Expect(way.blockers(r)).To(HaveExactElements(HaveField("Subject", "default/b"), HaveField("Subject", "default/a"), HaveField("Subject", "default/c")))
		Expect(vmWrites(r)).To(BeEmpty())
	})

	DescribeTable("migrate and keep running", func(world string) {
		r := start(fourNodes + world)
		guest := r.VMI("vm").UID
		way.begin(r)
		r.RunUntil(func() bool { return r.VMNode("vm") != "n1" })
		way.complete(r)
		Expect(r.VMI("vm").UID).To(Equal(guest))
		Expect(r.VMNode("vm")).NotTo(BeElementOf("", "n1"))
		Expect(r.Migrations()).To(BeEmpty())
		Expect(r.Referee.RemotePods()).To(BeEmpty())
	},
		Entry("with a replicated disk", vmDisks+oneVM("disks: [root]")),
		Entry("although forceShutdown is set", forcing+vmDisks+oneVM("disks: [root]")),
		Entry("as a bare VMI", oneVM("bare: true")),
		Entry("with a CD-ROM, if KubeVirt can", "policy: {virtualMachines: {migrateCDRomsAndContainerDisks: true}}\n"+oneVM("cdRom: true")),
		Entry("after two failures", oneVM("failingMigrations: 2")),
		Entry("with a sole replica on the node", "volumes: [{name: root, replicas: [n1], access: SharedBlock}]\n"+oneVM("disks: [root]")),
		Entry("with a local-only disk that has a second replica",
			"volumes: [{name: root, replicas: [n1, n2], access: SharedBlock, localOnly: true}]\n"+oneVM("disks: [root]")),
		Entry("with a local-only disk that has to move for it",
			"volumes: [{name: root, replicas: [n1], access: SharedBlock, localOnly: true}]\n"+oneVM("disks: [root]")),
	)

	It("that run elsewhere have their sole replica moved from under them", func() {
		r := start(fourNodes + forcing + "volumes: [{name: own, replicas: [n1]}]\nvirtualMachines: [{name: vm, node: n2, disks: [own]}]")
		way.begin(r)
		way.complete(r)
		Expect(r.Volume("own").GoodNodes()).To(ConsistOf(Not(Equal("n1"))))
		Expect(vmWrites(r)).To(BeEmpty())
	})

	It("that run elsewhere block it if their sole replica cannot move", func() {
		r := start("pools: [{name: w, nodes: [n1]}, {name: compute, nodes: [n2], noStorage: true}]\n" +
			"volumes: [{name: own, replicas: [n1]}]\nvirtualMachines: [{name: vm, node: n2, disks: [own]}]")
		way.begin(r)
		r.Settle()
		Expect(way.blockers(r)).To(ContainElement(blocker(v1alpha1.BlockerLastHealthyReplica, "default/vm", "default/own", "n1")))
		Expect(r.Writes(rig.Workload, rig.Linstor)).To(BeEmpty())
	})

	It("show their progress", func() {
		r := start(fourNodes + "timings: {migration: 1m, podShutdown: 20s}\n" +
			"virtualMachines: [{name: a, node: n1}, {name: b, node: n1, strategy: ShutdownAndRestartAfterDisable}, {name: c, node: n2}]")
		way.begin(r)
		r.Run(15 * time.Second)
		Expect(way.vms(r)).To(ConsistOf(vmState("a", v1alpha1.VirtualMachineMigrating), vmState("b", v1alpha1.VirtualMachineStopping)))
		r.Run(30 * time.Second)
		Expect(way.vms(r)).To(ConsistOf(vmState("a", v1alpha1.VirtualMachineMigrating), vmState("b", v1alpha1.VirtualMachineStopped)))
		r.RunUntil(func() bool { return way.vms(r)[0].State == v1alpha1.VirtualMachineMigrated })
	})

	It("are not stopped by force if their last migration ends while they are looked at", func(ctx SpecContext) {
		r := start(fourNodes + "policy: {virtualMachines: {forceShutdown: true, maxMigrationAttempts: 1}}\ntimings: {migration: 10m}\n" + oneVM(""))
		way.begin(r)
		r.Run(time.Minute)
		r.Intercept(func(q rig.Request) rig.Fault {
			if q.Path == "VirtualMachineInstanceMigration" && r.VMNode("vm") == "n1" {
				vmi, migration := r.VMI("vm").DeepCopy(), r.Migrations()[0].DeepCopy()
				vmi.Status.NodeName, vmi.Status.MigrationState.Completed = vmi.Status.MigrationState.TargetNode, true
				migration.Status.Phase = virtv1.MigrationSucceeded
				Expect(r.Workload.Status().Update(ctx, vmi)).To(Succeed())
				Expect(r.Workload.Status().Update(ctx, migration)).To(Succeed())
			}
			return rig.NoFault
		})
		r.Run(time.Minute)
		Expect(r.VMNode("vm")).NotTo(BeElementOf("", "n1"))
		Expect(vmWrites(r)).NotTo(ContainElement(ContainSubstring("VirtualMachine/")))
	})

	It("are reported after three failed migrations, and tried again once those are deleted", func(ctx SpecContext) {
		r := start(fourNodes + oneVM("failingMigrations: 4"))
		way.begin(r)
		r.Settle()
		Expect(way.blockers(r)).To(ConsistOf(blocker(v1alpha1.BlockerMigrationFailed, "default/vm", "3 migrations", "did not converge")))
		Expect(r.Migrations()).To(HaveLen(3))
		Expect(r.VMNode("vm")).To(Equal("n1"))

		for _, migration := range r.Migrations() {
			Expect(r.Workload.Delete(ctx, migration)).To(Succeed())
		}
		way.complete(r)
		Expect(r.VMNode("vm")).NotTo(BeElementOf("", "n1"))
	})

	DescribeTable("that are stopped by force get their run strategy back exactly", func(fields string) {
		r := start(fourNodes + forcing + vmDisks + oneVM(fields))
		before, guest := r.VM("vm"), r.VMI("vm").UID
		way.begin(r)
		r.RunUntil(func() bool { return r.VMI("vm") == nil })
		way.complete(r)
		Expect(r.VM("vm").Spec).To(Equal(before.Spec))
		Expect(r.VM("vm").Annotations).To(BeEmpty())
		Expect(r.VMI("vm")).To(And(HaveField("Status.Phase", virtv1.Running), HaveField("UID", Not(Equal(guest)))))
	},
		Entry("Always", "disks: [own]"),
		Entry("RerunOnFailure", "disks: [own], runStrategy: RerunOnFailure"),
		Entry("Manual", "disks: [own], runStrategy: Manual"),
		Entry("Once", "disks: [own], runStrategy: Once"),
		Entry("spec.running", "disks: [own], specRunning: true"),
		Entry("after their migrations have failed", "disks: [root], failingMigrations: 9"),
	)

	It("follow their labels, whether or not they could migrate", func() {
		r := start(fourNodes + forcing + `virtualMachines:
- {name: early, node: n1, strategy: ShutdownAndRestartAfterEnable, hostDevice: true}
- {name: late, node: n1, strategy: ShutdownAndRestartAfterDisable}
- {name: never, node: n1, strategy: Shutdown}
- {name: idle, runStrategy: Halted, strategy: ShutdownAndRestartAfterEnable}
- {name: other, node: n2, strategy: Shutdown}`)
		way.begin(r)
		way.complete(r)
		Expect([]string{"early", "late", "other"}).To(HaveEach(WithTransform(r.VMNode, Not(BeEmpty()))))
		Expect([]string{"never", "idle"}).To(HaveEach(WithTransform(r.VMNode, BeEmpty())))
		Expect(vmWrites(r)).NotTo(ContainElement(MatchRegexp("Migration|idle|other")))
	})

	It("are not evicted from a node that is briefly not Ready", func() {
		r := start(fourNodes + oneVM("evictionStrategy: None"))
		guest := r.VMI("vm").UID
		r.KubeletDown("n1")
		r.Run(10 * time.Second)
		way.begin(r)
		r.Run(2 * time.Minute)
		Expect(way.vms(r)).To(ConsistOf(HaveField("Message", ContainSubstring("not Ready"))))
		r.NodeUp("n1")
		r.Settle()
		Expect(r.VMI("vm").UID).To(Equal(guest))
		Expect(way.blockers(r)).To(ConsistOf(HaveField("Reason", v1alpha1.BlockerEvictionShutsDown)))
	})

	It("that are migrating to the node are waited for, and sent on", func(ctx SpecContext) {
		r := start(threeNodes + "timings: {migration: 1m}\nvirtualMachines: [{name: vm, node: n2}]")
		guest := r.VMI("vm").UID
		Expect(r.Workload.Create(ctx, &virtv1.VirtualMachineInstanceMigration{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "by-hand"}, Spec: virtv1.VirtualMachineInstanceMigrationSpec{VMIName: "vm"},
		})).To(Succeed())
		r.Run(time.Second)
		way.begin(r)
		r.RunUntil(func() bool { return r.VMNode("vm") == "n1" })
		way.complete(r)
		Expect(r.VMI("vm").UID).To(Equal(guest))
	})

	It("that are starting on the node are waited for, and sent on", func() {
		r := start(twoNodes + "timings: {nodeUnreachable: 2m}\nvirtualMachines: [{name: vm, runStrategy: Halted}]")
		r.KubeletDown("n1")
		r.EditNode("n2", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		r.EditVM("vm", func(vm *virtv1.VirtualMachine) { vm.Spec.RunStrategy = new(virtv1.RunStrategyOnce) })
		r.Run(time.Second)
		r.EditNode("n2", func(n *corev1.Node) { n.Spec.Unschedulable = false })
		way.begin(r)
		r.Run(30 * time.Second)
		r.NodeUp("n1")
		way.complete(r)
		Expect(r.VMNode("vm")).NotTo(BeElementOf("", "n1"))
	})

	It("that were stopped run again, although the policy is deleted meanwhile", func() {
		r := start(fourNodes + vmDisks + oneVM("disks: [own], runStrategy: Manual, strategy: ShutdownAndRestartAfterDisable"))
		way.begin(r)
		r.RunUntil(func() bool { return r.VMI("vm") == nil })
		r.DeletePolicy()
		way.complete(r)
		Expect(r.VMNode("vm")).NotTo(BeEmpty())
		Expect(r.Policy()).To(BeNil())
	})

	It("are noticed when KubeVirt is installed later", func() {
		r := start(fourNodes + "kubeVirt: {installLater: true}\n" + oneVM("hostDevice: true"))
		r.DeleteMachine("n4")
		finish(r)
		r.InstallKubeVirt()
		r.Run(time.Minute)
		way.begin(r)
		r.Run(time.Minute)
		Expect(way.blockers(r)).To(ConsistOf(HaveField("Subject", "default/vm")))
	})

	It("hold it while they cannot be read", func() {
		r := start(fourNodes + oneVM("evictionStrategy: None"))
		r.Intercept(func(q rig.Request) rig.Fault {
			if q.Path == "VirtualMachineInstance" {
				return rig.Refuse
			}
			return rig.NoFault
		})
		way.begin(r)
		r.Run(10 * time.Minute)
		Expect(r.Writes(rig.Workload)).To(BeEmpty())
		Expect(r.Hooks("n1")).To(Equal(rig.BothHooks))
	})
}

var _ = Describe("VMs in a maintenance", Label("vm"), func() {
	const stranded = "pools: [{name: w, nodes: [n1]}, {name: compute, nodes: [n2], noStorage: true}]\n" +
		"volumes: [{name: own, replicas: [n1]}]\nvirtualMachines: [{name: vm, node: n2, disks: [own]}]\n"

	It("start again early or late, as maintain-status goes from running to completed", func() {
		r := start(fourNodes + `timings: {migration: 1m}
virtualMachines:
- {name: early, node: n1, strategy: ShutdownAndRestartAfterEnable}
- {name: late, node: n1, strategy: ShutdownAndRestartAfterDisable}
- {name: slow, node: n1}`)
		r.Maintain("n1", drainSpec)
		r.Run(45 * time.Second)
		Expect(maintainStatus(r, "n1")).To(Equal("running"))
		Expect([]string{r.VMNode("early"), r.VMNode("late"), r.VMNode("slow")}).To(Equal([]string{"", "", "n1"}))

		r.Settle()
		Expect(r.HandedOver("n1")()).To(BeTrue())
		Expect(maintainStatus(r, "n1")).To(Equal("completed"))
		Expect(r.VMNode("early")).NotTo(BeElementOf("", "n1"))
		Expect(r.VMI("late")).To(BeNil())

		r.Withdraw("n1")
		finish(r)
		Expect(r.VMNode("late")).NotTo(BeEmpty())
	})

	It("take forceShutdown from the request, over the policy", func() {
		r := start(fourNodes + forcing + oneVM("nodeSelector: {kubernetes.io/hostname: n1}"))
		r.Maintain("n1", "{drainSpec: {}, virtualMachines: {forceShutdown: false}}")
		r.Settle()
		Expect(vmWrites(r)).To(BeEmpty())
		r.EditMaintenance("n1", func(m *v1alpha1.NodeMaintenance) { m.Spec.VirtualMachines.ForceShutdown = new(true) })
		r.RunUntil(r.HandedOver("n1"))
		Expect(r.VMI("vm")).To(BeNil())
		r.Withdraw("n1")
		finish(r)
		Expect(r.VMNode("vm")).To(Equal("n1"))
	})

	It("have its migrations cancelled by a withdrawal, and nobody else's", func(ctx SpecContext) {
		r := start(fourNodes + vmDisks + "timings: {migration: 5m}\nvirtualMachines: [{name: vm, node: n1, disks: [root]}, {name: other, node: n1}]")
		Expect(r.Workload.Create(ctx, &virtv1.VirtualMachineInstanceMigration{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "by-hand"}, Spec: virtv1.VirtualMachineInstanceMigrationSpec{VMIName: "other"},
		})).To(Succeed())
		r.Maintain("n1", drainSpec)
		r.Run(time.Minute)
		Expect(r.Migrations()).To(HaveLen(2))
		r.Withdraw("n1")
		finish(r)
		Expect(r.VMNode("vm")).To(Equal("n1"))
		Expect(r.Migrations()).To(ConsistOf(And(HaveField("Name", "by-hand"), HaveField("Status.Phase", virtv1.MigrationSucceeded))))
	})

	It("have its migrations cancelled by a withdrawal while the policy is paused", func() {
		r := start(fourNodes + "timings: {migration: 5m}\n" + oneVM(""))
		r.Maintain("n1", drainSpec)
		r.Run(time.Minute)
		r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Paused = true })
		r.Withdraw("n1")
		r.Run(10 * time.Minute)
		Expect(r.VMNode("vm")).To(Equal("n1"))
		Expect(r.Migrations()).To(BeEmpty())
	})

	It("run again if it is withdrawn while they shut down", func() {
		r := start(fourNodes + "timings: {podShutdown: 25s}\n" + oneVM("strategy: ShutdownAndRestartAfterDisable, runStrategy: RerunOnFailure"))
		r.Maintain("n1", drainSpec)
		r.RunUntil(func() bool { return r.VMI("vm").DeletionTimestamp != nil })
		r.Withdraw("n1")
		finish(r)
		Expect(r.VMNode("vm")).NotTo(BeEmpty())
	})

	It("keep a run strategy that their owner has chosen meanwhile", func() {
		r := start(fourNodes + oneVM("strategy: ShutdownAndRestartAfterDisable"))
		r.Maintain("n1", drainSpec)
		r.RunUntil(r.HandedOver("n1"))
		r.EditVM("vm", func(vm *virtv1.VirtualMachine) { vm.Spec.RunStrategy = new(virtv1.RunStrategyManual) })
		r.Withdraw("n1")
		finish(r)
		Expect(r.VM("vm").Spec.RunStrategy).To(HaveValue(Equal(virtv1.RunStrategyManual)))
	})

	It("stay stopped if their owner has started and stopped them meanwhile", func() {
		r := start(fourNodes + oneVM("strategy: ShutdownAndRestartAfterDisable"))
		r.Maintain("n1", drainSpec)
		r.RunUntil(r.HandedOver("n1"))
		r.EditVM("vm", func(vm *virtv1.VirtualMachine) { vm.Spec.RunStrategy = new(virtv1.RunStrategyAlways) })
		r.Run(10 * time.Minute)
		r.EditVM("vm", func(vm *virtv1.VirtualMachine) { vm.Spec.RunStrategy = new(virtv1.RunStrategyHalted) })
		r.Withdraw("n1")
		finish(r)
		Expect(r.VMI("vm")).To(BeNil())
	})

	It("stay stopped when it becomes a removal, until the node has gone", func() {
		r := start(fourNodes + vmDisks + oneVM("disks: [own], strategy: ShutdownAndRestartAfterDisable"))
		r.Maintain("n1", drainSpec)
		r.RunUntil(r.HandedOver("n1"))
		r.DeleteMachine("n1")
		finish(r)
		Expect(r.VMNode("vm")).NotTo(BeElementOf("", "n1"))
	})

	It("are left running by one with no drain, which then never says completed", func() {
		r := start(fourNodes + oneVM("hostDevice: true"))
		r.Maintain("n1", "{}")
		r.RunUntil(r.HandedOver("n1"))
		r.Settle()
		Expect(maintainStatus(r, "n1")).To(Equal("running"))
		Expect(vmWrites(r)).To(BeEmpty())
	})

	It("wait for their own controller under the eviction strategy External", func() {
		r := start(fourNodes + oneVM("evictionStrategy: External"))
		r.Maintain("n1", drainSpec)
		r.Run(time.Minute)
		Expect(r.VMI("vm").Status.EvacuationNodeName).To(Equal("n1"))
		Expect(r.Phase("n1").Reason).To(Equal(v1alpha1.DrainingPhase))
		Expect(vmWrites(r)).To(BeEmpty())
	})

	It("are evicted under External, although the drain deletes other pods", func() {
		r := start(fourNodes + oneVM("evictionStrategy: External"))
		guest := r.VMI("vm").UID
		r.Maintain("n1", "{drainSpec: {disableEviction: true}}")
		r.Run(time.Minute)
		Expect(r.VMI("vm")).To(And(HaveField("UID", guest), HaveField("Status.EvacuationNodeName", "n1")))
	})

	It("are not stopped by force for a sole replica, until lastReplica allows its outage", func() {
		r := start(stranded + forcing)
		r.Maintain("n1", drainSpec)
		r.Settle()
		Expect(r.Maintenance("n1").Status.Blockers).To(ConsistOf(blocker(v1alpha1.BlockerLastHealthyReplica, "default/vm", "Allow")))
		Expect(r.Writes(rig.Workload)).To(BeEmpty())

		r.EditMaintenance("n1", func(m *v1alpha1.NodeMaintenance) { m.Spec.LastReplica = v1alpha1.LastReplicaAllow })
		r.RunUntil(r.HandedOver("n1"))
		Expect(r.VMI("vm")).To(BeNil())
		r.Withdraw("n1")
		finish(r)
		Expect(r.VMNode("vm")).NotTo(BeEmpty())
	})

	It("hold it if their sole replica's target fails after they were stopped by force", func() {
		r := start("pools: [{name: w, nodes: [n1, n2]}]\n" + slowCopies + forcing + "volumes: [{name: own, replicas: [n1]}]\n" + oneVM("disks: [own]"))
		r.Maintain("n1", drainSpec)
		r.RunUntil(func() bool { return r.VMI("vm") == nil })
		Expect(r.Linstor.FailPool("n2", "")).To(Succeed())
		r.Settle()
		Expect(r.HandedOver("n1")()).To(BeFalse())
		Expect(r.Maintenance("n1").Status.Blockers).To(ContainElement(blocker(v1alpha1.BlockerLastHealthyReplica, "default/vm")))
	})

	It("do not lose their disk to lastReplica Allow alone", func() {
		r := start(stranded)
		r.Maintain("n1", "{drainSpec: {}, lastReplica: Allow}")
		r.Settle()
		Expect(r.Maintenance("n1").Status.Blockers).To(ConsistOf(blocker(v1alpha1.BlockerLastHealthyReplica, "default/vm", "forceShutdown")))
	})

	It("have a sole replica moved, although they are stopped by force", func() {
		r := start(fourNodes + slowCopies + forcing + "volumes: [{name: own, replicas: [n1]}]\n" + oneVM("disks: [own]"))
		r.Maintain("n1", drainSpec)
		r.RunUntil(r.HandedOver("n1"))
		Expect(r.Volume("own").GoodNodes()).To(ConsistOf(Not(Equal("n1"))))
		r.Withdraw("n1")
		finish(r)
		Expect(r.VMNode("vm")).NotTo(BeEmpty())
	})
})

var _ = DescribeTable("The disk of a VM that a removal has stopped waits for no pod, and goes where the VM can run", Label("vm"), func(localOnly string) {
	r := start(forcing + "pools: [{name: w, nodes: [n1, n2], labels: {gpu: a}, capacity: 10Gi}, {name: roomy, nodes: [n3]}]\n" +
		"volumes: [{name: own, replicas: [n1], localOnly: " + localOnly + "}]\n" + oneVM("disks: [own], nodeSelector: {gpu: a}"))
	r.ScaleDown("n1")
	r.Run(time.Minute)
	Expect(r.VMNode("vm")).To(Equal("n2"))
	Expect(r.Volume("own").GoodNodes()).To(ConsistOf("n2"))
	finish(r)
},
	Entry("if it is local-only", "true"),
	Entry("if it is not", "false"),
)

var _ = It("A VM under External holds a removal whose drain has timed out, until it has left", Label("vm"), func(ctx SpecContext) {
	r := start("pools: [{name: w, nodes: [n1, n2], drainTimeout: 30s}]\n" + oneVM("evictionStrategy: External"))
	guest := r.VMI("vm").UID
	r.DeleteMachine("n1")
	r.Run(3 * time.Minute)
	Expect(r.Hooks("n1").PreTerminate).To(BeTrue())
	Expect(r.State("n1").Message).To(ContainSubstring("External"))
	Expect(r.VMI("vm").Status.EvacuationNodeName).To(Equal("n1"))
	Expect(r.Workload.Create(ctx, &virtv1.VirtualMachineInstanceMigration{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "external"}, Spec: virtv1.VirtualMachineInstanceMigrationSpec{VMIName: "vm"},
	})).To(Succeed())
	finish(r)
	Expect(r.VMI("vm").UID).To(Equal(guest))
})

var _ = It("The VMs of a dead node do not hold its removal for ever", Label("vm"), func() {
	r := start(fourNodes + vmDisks + oneVM("disks: [own]"))
	r.NodeDown("n1")
	r.Run(10 * time.Second)
	r.DeleteMachine("n1")
	finish(r)
	Expect(r.VMNode("vm")).NotTo(BeElementOf("", "n1"))
})

var _ = It("A VM that was stopped for a removal runs again if its Machine is skipped", Label("vm"), func() {
	r := start(fourNodes + "timings: {migration: 10m}\nvirtualMachines: [{name: vm, node: n1, strategy: ShutdownAndRestartAfterDisable}, {name: slow, node: n1}]")
	r.DeleteMachine("n1")
	r.RunUntil(func() bool { return r.VMI("vm") == nil })
	r.Annotate("n1", v1alpha1.SkipAnnotation, "true")
	r.Run(time.Minute)
	Expect(r.VMNode("vm")).NotTo(BeElementOf("", "n1"))
})

var _ = DescribeTable("A mix of VMs ends as it began", Label("vm"), func(policy string, play func(*rig.Rig)) {
	r := start(fourNodes + "policy: {virtualMachines: {forceShutdown: true}, " + policy + `}
volumes:
- {name: root, replicas: [n1, n2], access: SharedBlock}
- {name: sole, replicas: [n2], access: SharedBlock, localOnly: true}
- {name: own, replicas: [n3], localOnly: true}
- {name: twin, replicas: [n1, n4], localOnly: true}
virtualMachines:
- {name: web, node: n1, disks: [root]}
- {name: db, node: n2, disks: [sole], runStrategy: RerunOnFailure}
- {name: pinned, node: n3, disks: [own], runStrategy: Manual}
- {name: early, node: n1, disks: [twin], strategy: ShutdownAndRestartAfterEnable}`)
	web, db, pinned := r.VMI("web").UID, r.VMI("db").UID, r.VM("pinned").Spec
	play(r)
	finish(r)
	Expect(r.VMI("web").UID).To(Equal(web))
	Expect(r.VMI("db").UID).To(Equal(db))
	Expect(r.VM("pinned").Spec).To(Equal(pinned))
	Expect([]string{"web", "db", "pinned", "early"}).To(HaveEach(WithTransform(r.VMNode, Not(BeEmpty()))))
	Expect(r.Referee.RemotePods()).To(BeEmpty())
},
	Entry("after a rollout", "", func(r *rig.Rig) { r.Roll("w") }),
	Entry("after two removals at once", "maxConcurrentEvacuations: 2", func(r *rig.Rig) { r.DeleteMachine("n1", "n2", "n3") }),
	Entry("after every node's maintenance", "", maintainAll(drainSpec)),
	Entry("after every node's maintenance, two at once", "maxConcurrentEvacuations: 2", maintainAll(drainSpec)),
	Entry("after every node's maintenance with its storage evacuated", "", maintainAll("{storage: Evacuate}")),
	Entry("after a trigger on each node", "triggers: {drainBuffer: 0s, rules: [{name: kernel, conditions: [KernelDeadlock]}]}", func(r *rig.Rig) {
		for _, node := range []string{"n1", "n2", "n3"} {
			r.SetNodeCondition(node, "KernelDeadlock", corev1.ConditionTrue)
			r.RunUntil(r.HandedOver(node))
			Expect(maintainStatus(r, node)).To(Equal("completed"))
			r.SetNodeCondition(node, "KernelDeadlock", corev1.ConditionFalse)
			r.Settle()
		}
	}),
)

// maintainAll asks for four nodes at once, and reboots each when it is handed over.
func maintainAll(spec string) func(*rig.Rig) {
	return func(r *rig.Rig) {
		left := []string{"n1", "n2", "n3", "n4"}
		for _, node := range left {
			r.Maintain(node, spec)
		}
		for len(left) > 0 {
			ready := func(node string) bool { return r.HandedOver(node)() }
			r.RunUntil(func() bool { return slices.ContainsFunc(left, ready) })
			i := slices.IndexFunc(left, ready)
			r.Reboot(left[i], time.Minute)
			r.Run(2 * time.Minute)
			r.Withdraw(left[i])
			left = slices.Delete(left, i, i+1)
		}
	}
}
