package e2e

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/lab"
	"github.com/decant-project/decant/test/world"
)

// vmLab is a lab of vmWorld.
type vmLab struct {
	*lab.Lab
}

// vmWorld has a mix of VMs on n1, which stay within the first two pools, and one more for a failover.
const vmWorld = `
policy: {nodeDown: {after: 2s}}
kubeVirt: {installLater: true}
pools:
  - {name: hosts, nodes: [n1], labels: {vms: mix}}
  - {name: second, nodes: [h2], labels: {vms: mix}}
  - {name: stores, nodes: [s1, s2], labels: {vms: other}}
  - {name: joiners, nodes: [j1], noSatellites: true, labels: {joins: "true"}}
volumes:
  - {name: root, replicas: [n1, h2], access: SharedBlock}
  - {name: sole, replicas: [n1], access: SharedBlock}
  - {name: own, replicas: [n1, h2]}
  - {name: far, replicas: [s1, s2], access: SharedBlock}
virtualMachines:
  - {name: web, node: n1, disks: [root], nodeSelector: {vms: mix}, failingMigrations: 1}
  - {name: db, node: n1, disks: [sole], nodeSelector: {vms: mix}}
  - {name: pinned, node: n1, disks: [own], nodeSelector: {vms: mix}, runStrategy: Manual}
  - {name: labelled, node: n1, nodeSelector: {vms: mix}, hostDevice: true, specRunning: true, strategy: ShutdownAndRestartAfterDisable}
  - {name: victim, node: s1, disks: [far], nodeSelector: {vms: other}, runStrategy: RerunOnFailure}
`

// guest is how a VM runs. It is empty, apart from the spec, while it does not.
type guest struct {
	UID  types.UID
	Node string
	Spec virtv1.VirtualMachineSpec
}

func (l vmLab) guest(ctx context.Context, name string) guest {
	GinkgoHelper()
	key, vm, vmi := client.ObjectKey{Namespace: world.Namespace, Name: name}, &virtv1.VirtualMachine{}, &virtv1.VirtualMachineInstance{}
	Expect(l.Workload.Client.Get(ctx, key, vm)).To(Succeed())
	Expect(client.IgnoreNotFound(l.Workload.Client.Get(ctx, key, vmi))).To(Succeed())
	if !vmi.IsRunning() {
		return guest{Spec: vm.Spec}
	}
	return guest{UID: vmi.UID, Node: vmi.Status.NodeName, Spec: vm.Spec}
}

func (l vmLab) node(ctx context.Context, name string) (*corev1.Node, error) {
	node := &corev1.Node{}
	return node, l.Workload.Client.Get(ctx, client.ObjectKey{Name: name}, node)
}

func (l vmLab) patchPolicy(ctx context.Context, spec string) {
	GinkgoHelper()
	Expect(kubectl(ctx, l.Lab, "patch", "evacuationpolicy", world.ClusterName, "--type=merge", "--patch", `{"spec": `+spec+`}`)).Error().To(Succeed())
}

var _ = Describe("A cluster with KubeVirt", Ordered, long, func() {
	var l vmLab
	first := map[string]guest{}
	// expectAsBefore waits until each VM runs under its first spec, and those that can migrate as the same guest.
	expectAsBefore := func(ctx context.Context) {
		GinkgoHelper()
		for name, was := range first {
			Eventually(ctx, l.guest).WithArguments(name).Should(And(HaveField("Spec", was.Spec), HaveField("Node", Not(BeEmpty()))), name)
			if name != "pinned" && name != "labelled" {
				Expect(l.guest(ctx, name).UID).To(Equal(was.UID), "%s must keep running", name)
			}
		}
		Eventually(ctx, l.Referee.Unfinished).Should(BeEmpty())
	}

	BeforeAll(func(ctx SpecContext) {
		l = vmLab{startLab(ctx, parseWorld(vmWorld))}
		By("installing KubeVirt while decant runs")
		Expect(l.InstallKubeVirt(ctx)).To(Succeed())
		for _, vm := range l.World.VirtualMachines {
			Eventually(ctx, l.guest).WithArguments(vm.Name).Should(HaveField("Node", vm.Node))
			first[vm.Name] = l.guest(ctx, vm.Name)
		}
	})
	AfterAll(func() { Expect(l.Verdict()).To(Succeed()) })

	It("has the API server ask KubeVirt's webhook about an eviction", Label("vm"), func(ctx SpecContext) {
		var pods corev1.PodList
		Expect(l.Workload.Client.List(ctx, &pods, client.MatchingLabels{virtv1.CreatedByLabel: string(first["pinned"].UID)})).To(Succeed())
		Expect(l.Workload.Client.SubResource("eviction").Create(ctx, &pods.Items[0], &policyv1.Eviction{})).To(MatchError(ContainSubstring("not live-migratable")))
	})

	It("takes a mix of VMs through a maintenance", Label("vm"), func(ctx SpecContext) {
		c := l.Management.Client
		request := &v1alpha1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: "n1"},
			Spec:       v1alpha1.NodeMaintenanceSpec{RequestorID: "ops", NodeName: "n1", DrainSpec: &v1alpha1.DrainSpec{}},
		}
		status := func() (v1alpha1.NodeMaintenanceStatus, error) {
			current := &v1alpha1.NodeMaintenance{}
			err := c.Get(ctx, client.ObjectKeyFromObject(request), current)
			return current.Status, err
		}
		Expect(c.Create(ctx, request)).To(Succeed())
		Eventually(ctx, status).Should(HaveField("Blockers", ConsistOf(HaveField("Subject", "default/pinned"))))
		for name, was := range first {
			Expect(l.guest(ctx, name)).To(Equal(was))
		}

		By("allowing a shutdown")
		Expect(c.Patch(ctx, request, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"virtualMachines": {"forceShutdown": true}}}`)))).To(Succeed())
		Eventually(ctx, status).Should(HaveField("Conditions", ContainElement(HaveField("Reason", v1alpha1.ReadyPhase))))
		Expect(l.node(ctx, "n1")).To(HaveField("Annotations", HaveKeyWithValue(v1alpha1.MaintainStatusAnnotation, "completed")))
		Expect(l.Reboot("n1", time.Second)).To(Succeed())
		Expect(c.Delete(ctx, request)).To(Succeed())
		expectAsBefore(ctx)
	})

	It("takes them through a rollout", Label("vm"), func(ctx SpecContext) {
		l.patchPolicy(ctx, `{"virtualMachines": {"forceShutdown": true}}`)
		Expect(l.Roll(ctx, "hosts")).To(Succeed())
		Expect(l.Roll(ctx, "second")).To(Succeed())
		Eventually(ctx, l.CheckRolledOut).WithTimeout(rolloutPatience).Should(Succeed())
		expectAsBefore(ctx)
	})

	It("fails over a dead node, but not one that is only cut off from the API server", Label("node-down"), func(ctx SpecContext) {
		Expect(l.KubeletDown("s1")).To(Succeed())
		Eventually(ctx, l.node).WithArguments("s1").Should(HaveField("Status.Conditions", ContainElement(And(
			HaveField("Reason", "NoEvidence"), HaveField("Message", ContainSubstring("still connected to s1"))))))
		Expect(l.guest(ctx, "victim")).To(Equal(first["victim"]))

		Expect(l.NodeDown("s1")).To(Succeed())
		Eventually(ctx, l.guest).WithArguments("victim").Should(HaveField("Node", "s2"))
		Expect(l.NodeUp("s1")).To(Succeed())
		Eventually(ctx, l.node).WithArguments("s1").ShouldNot(HaveField("Status.Conditions", ContainElement(HaveField("Reason", "FailedOver"))))
	})

	It("promotes a worker through every status, with the real Job controller", Label("promotion"), func(ctx SpecContext) {
		c := l.Workload.Client
		jobs := func() ([]batchv1.Job, error) {
			var list batchv1.JobList
			err := c.List(ctx, &list)
			return list.Items, err
		}
		await := func(status string, cordoned bool) {
			GinkgoHelper()
			Eventually(ctx, l.node).WithArguments("j1").Should(And(
				HaveField("Annotations", HaveKeyWithValue(v1alpha1.PromoteStatusAnnotation, status)), HaveField("Spec.Unschedulable", cordoned)))
		}
		j1 := func() *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "j1"}} }
		clearStatus := func() {
			GinkgoHelper()
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}, "spec": {"unschedulable": false}}`, v1alpha1.PromoteStatusAnnotation)
			Expect(c.Patch(ctx, j1(), client.RawPatch(types.MergePatchType, patch))).To(Succeed())
		}

		By("naming a namespace that does not exist")
		l.patchPolicy(ctx, `{"promotion": {"controlPlaneNodes": 2, "nodeSelector": {"matchLabels": {"joins": "true"}}, "jobTemplate": {
			"metadata": {"namespace": "promotion"},
			"spec": {"backoffLimit": 0, "template": {"spec": {"containers": [{"name": "promote", "image": "example.com/promote"}]}}}}}}`)
		Eventually(ctx, func() ([]corev1.Event, error) {
			var events corev1.EventList
			err := c.List(ctx, &events, client.MatchingFields{"reason": "NodePromoteNotStarted"})
			return events.Items, err
		}).Should(ContainElement(HaveField("Message", ContainSubstring(`"promotion" not found`))))
		Expect(l.node(ctx, "j1")).To(And(HaveField("Annotations", Not(HaveKey(v1alpha1.PromoteStatusAnnotation))), HaveField("Spec.Unschedulable", false)))
		Expect(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "promotion"}})).To(Succeed())
		await("running", true)

		By("deleting the Job")
		Eventually(ctx, jobs).Should(ConsistOf(HaveField("Status.Active", BeEquivalentTo(1))))
		Expect(c.DeleteAllOf(ctx, &batchv1.Job{}, client.InNamespace("promotion"), client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
		await("unknown", true)

		By("letting the next fail, and the third succeed")
		l.EndJobs(corev1.PodFailed)
		clearStatus()
		await("failed", true)
		l.EndJobs(corev1.PodSucceeded)
		clearStatus()
		await("complete", false)

		By("deleting the Node")
		Expect(jobs()).To(HaveLen(1))
		Expect(c.Delete(ctx, j1())).To(Succeed())
		Eventually(ctx, jobs).Should(BeEmpty())
	})
})
