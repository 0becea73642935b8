package faults

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/rig"
)

// story is a world, what is done to it, and what every run has to lead to.
type story struct {
	name, label, file string
	play              func(*rig.Rig)
	// events are each start of a guest, each migration that ends, each run of a Job and each promote-status, in any order.
	events []string
}

const stoppedVMs = `
policy: {virtualMachines: {forceShutdown: true}}
pools: [{name: workers, nodes: [n1, n2]}]
volumes: [{name: root, replicas: [n1], access: SharedBlock}]
virtualMachines:
  - {name: web, node: n1, disks: [root], failingMigrations: 1}
  - {name: manual, node: n1, hostDevice: true, runStrategy: Manual}
  - {name: legacy, node: n1, hostDevice: true, specRunning: true}
  - {name: early, node: n1, strategy: ShutdownAndRestartAfterEnable, runStrategy: RerunOnFailure}`

var stoppedVMEvents = []string{"early started", "legacy started", "manual started", "web migration Failed", "web migration Succeeded"}

var stories = []story{
	{
		name: "A removal that stops and restarts VMs", label: "vm", file: stoppedVMs, events: stoppedVMEvents,
		play: func(r *rig.Rig) { r.ScaleDown("n1") },
	},
	{
		name: "A maintenance that stops and restarts VMs", label: "vm", file: stoppedVMs, events: stoppedVMEvents,
		play: func(r *rig.Rig) {
			r.Maintain("n1", "{drainSpec: {}}")
			r.RunUntil(r.HandedOver("n1"))
			r.Withdraw("n1")
		},
	},
	{
		name: "A maintenance that is withdrawn in mid-migration", label: "vm", events: []string{"once started"},
		file: `
timings: {migration: 10m}
pools: [{name: workers, nodes: [n1, n2]}]
virtualMachines: [{name: web, node: n1}, {name: once, node: n1, strategy: ShutdownAndRestartAfterDisable, runStrategy: Once}]`,
		play: func(r *rig.Rig) {
			r.Maintain("n1", "{drainSpec: {}}")
			r.RunUntil(func() bool { return len(r.Migrations()) > 0 && r.VMI("once") == nil })
			r.Withdraw("n1")
		},
	},
	{
		name: "A failover", label: "node-down", events: []string{"always started", "rerun started"},
		file: `
policy: {nodeDown: {podSelector: {}}}
pools: [{name: workers, nodes: [n1, n2, n3]}]
volumes:
  - {name: root, replicas: [n1, n2], access: SharedBlock}
  - {name: own, replicas: [n1, n2]}
  - {name: db, replicas: [n1, n2], usedOn: n1}
virtualMachines: [{name: always, node: n1, disks: [root]}, {name: rerun, node: n1, disks: [own], runStrategy: RerunOnFailure}]`,
		play: func(r *rig.Rig) {
			r.NodeDown("n1")
			r.RunUntil(func() bool {
				return !slices.ContainsFunc([]string{r.VMNode("always"), r.VMNode("rerun")}, func(node string) bool { return node == "" || node == "n1" }) &&
					r.Pod("db") != nil && r.Pod("db").Spec.NodeName != "n1"
			})
			r.NodeUp("n1")
		},
	},
	{
		name: "A promotion", label: "promotion", file: "pools: [{name: workers, nodes: [n1, n2, n3]}]",
		events: []string{"Job ran on n1", "Job ran on n1", "Job ran on n2", "n1 complete", "n1 failed", "n1 running", "n1 running", "n2 complete", "n2 running"},
		play:   promoteTwo,
	},
}

// promoteTwo has the first Job fail, and a person clear that.
func promoteTwo(r *rig.Rig) {
	await := func(node, status string) {
		r.RunUntil(func() bool { return r.Node(node).Annotations[v1alpha1.PromoteStatusAnnotation] == status })
	}
	r.EndJobs(corev1.PodFailed)
	r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) {
		spec.Promotion = &v1alpha1.Promotion{ControlPlaneNodes: 3}
		spec.Promotion.JobTemplate.Raw = []byte(`{"spec": {"backoffLimit": 0, "template": {"spec": {"containers": [{"name": "promote"}]}}}}`)
	})
	await("n1", "failed")
	r.EndJobs(corev1.PodSucceeded)
	r.EditNode("n1", func(node *corev1.Node) {
		node.Spec.Unschedulable = false
		delete(node.Annotations, v1alpha1.PromoteStatusAnnotation)
	})
	for _, name := range []string{"n1", "n2"} {
		await(name, "complete")
		r.EditNode(name, func(node *corev1.Node) { node.Labels["node-role.kubernetes.io/control-plane"] = "" })
	}
}

func storyEvent(before, after client.Object) string {
	switch after := after.(type) {
	case *virtv1.VirtualMachineInstance:
		if before == nil {
			return after.Name + " started"
		}
	case *virtv1.VirtualMachineInstanceMigration:
		if after.IsFinal() {
			return fmt.Sprintf("%s migration %s", after.Spec.VMIName, after.Status.Phase)
		}
	case *corev1.Pod:
		if before == nil && after.Labels[batchv1.JobNameLabel] != "" {
			return "Job ran on " + after.Spec.NodeName
		}
	case *corev1.Node:
		const key = v1alpha1.PromoteStatusAnnotation
		if status := after.Annotations[key]; status != "" && status != before.GetAnnotations()[key] {
			return after.Name + " " + status
		}
	}
	return ""
}

// tell plays a story, and checks its events and that every VM runs as it did at the start.
func (s story) tell(t *trial, d disturbance) []rig.Request {
	r := rig.Parse(t, s.file)
	var events []string
	r.ObserveWorkload(func(before, after client.Object) {
		if event := storyEvent(before, after); event != "" {
			events = append(events, event)
		}
	})
	var vms []*virtv1.VirtualMachine
	for _, vm := range r.World.VirtualMachines {
		vms = append(vms, r.VM(vm.Name))
	}
	if d.apply != nil {
		d.apply(r)
	}
	s.play(r)
	r.Run(time.Minute)
	r.Settle()

	mustBeEmpty(t, "broken promises", r.Verdict())
	mustBeEmpty(t, "unfinished", r.Referee.Unfinished())
	mustBeEmpty(t, "migrations left", r.Migrations())
	if slices.Sort(events); !slices.Equal(events, s.events) {
		t.Fatalf("the events were %q, and not %q", events, s.events)
	}
	for _, vm := range vms {
		if r.VMNode(vm.Name) == "" || !reflect.DeepEqual(r.VM(vm.Name).Spec, vm.Spec) {
			t.Fatalf("VM %s does not run as it did", vm.Name)
		}
	}
	if d.apply != nil && !slices.ContainsFunc(r.Requests(), func(q rig.Request) bool { return q.Fault != rig.NoFault }) {
		t.Fatalf("the fault never struck")
	}
	return r.Requests()
}

var _ = Describe("With VMs, failover and promotion", Label("sweep"), func() {
	for _, s := range stories {
		DescribeTable(s.name+" ends as it should", Label(s.label), func(plan func([]rig.Request) []disturbance) {
			var requests []rig.Request
			if t := attempt(func(t *trial) { requests = s.tell(t, disturbance{}) }); t.Failed() {
				Fail("the undisturbed run failed: " + t.failure + "\n" + t.log.String())
			}
			sweep(plan(requests), func(t *trial, d disturbance) { s.tell(t, d) })
		},
			Entry("when the manager is killed after each write in turn", atEachWrite(rig.Crash)),
			Entry("when each write is applied but its reply is lost", atEachWrite(rig.LoseReply)),
			Entry("when each write is refused once", atEachWrite(rig.Refuse)),
			Entry("when each read is refused once at each step", refuseEachRead),
		)
	}
})
