package rig

import (
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/rig/kube"
	"github.com/decant-project/decant/test/world"
)

// DeleteMachine deletes the Machines of nodes. Their pool replaces each once it is gone.
func (r *Rig) DeleteMachine(nodes ...string) {
	r.t.Helper()
	for _, node := range nodes {
		remove(r, r.management, r.Machine(node), "the Machine of "+node)
	}
}

// ScaleDown deletes the Machines of nodes by shrinking their pools, so that no replacement comes.
func (r *Rig) ScaleDown(nodes ...string) {
	r.t.Helper()
	for _, node := range nodes {
		r.Annotate(node, clusterv1.DeleteMachineAnnotation, "")
		r.EditPool(r.Machine(node).Labels[clusterv1.MachineDeploymentNameLabel], func(pool *clusterv1.MachineDeployment) { *pool.Spec.Replicas-- })
	}
}

// Scale sets the size of a pool.
func (r *Rig) Scale(pool string, replicas int32) {
	r.t.Helper()
	r.EditPool(pool, func(pool *clusterv1.MachineDeployment) { pool.Spec.Replicas = &replicas })
}

// Roll starts replacing every Machine of a pool.
func (r *Rig) Roll(pool string) {
	r.t.Helper()
	r.Note("roll %s", pool)
	r.must(r.standins.Roll(r.ctx, pool))
}

// DeleteCluster deletes the Cluster.
func (r *Rig) DeleteCluster() {
	r.t.Helper()
	remove(r, r.management, r.Cluster(), "the Cluster")
}

// DeletePolicy deletes the EvacuationPolicy.
func (r *Rig) DeletePolicy() {
	r.t.Helper()
	remove(r, r.management, r.Policy(), "the policy")
}

// Annotate sets an annotation on a node's Machine.
func (r *Rig) Annotate(node, key, value string) {
	r.t.Helper()
	r.EditMachine(node, func(machine *clusterv1.Machine) { metav1.SetMetaDataAnnotation(&machine.ObjectMeta, key, value) })
}

// Unannotate removes an annotation from a node's Machine.
func (r *Rig) Unannotate(node, key string) {
	r.t.Helper()
	r.EditMachine(node, func(machine *clusterv1.Machine) { delete(machine.Annotations, key) })
}

// EditMachine changes a node's Machine. Like the other edits, it can change the status too.
func (r *Rig) EditMachine(node string, change func(*clusterv1.Machine)) {
	r.t.Helper()
	edit(r, r.management, r.Machine(node), "the Machine of "+node, change)
}

// EditPool changes a pool's MachineDeployment.
func (r *Rig) EditPool(pool string, change func(*clusterv1.MachineDeployment)) {
	r.t.Helper()
	edit(r, r.management, kube.Lookup[*clusterv1.MachineDeployment](r.management, world.Namespace, pool), "pool "+pool, change)
}

// EditCluster changes the Cluster.
func (r *Rig) EditCluster(change func(*clusterv1.Cluster)) {
	r.t.Helper()
	edit(r, r.management, r.Cluster(), "the Cluster", change)
}

// EditPolicy changes the spec of the EvacuationPolicy.
func (r *Rig) EditPolicy(change func(*v1alpha1.EvacuationPolicySpec)) {
	r.t.Helper()
	edit(r, r.management, r.Policy(), "the policy", func(policy *v1alpha1.EvacuationPolicy) { change(&policy.Spec) })
}

// EditNode changes a Node.
func (r *Rig) EditNode(node string, change func(*corev1.Node)) {
	r.t.Helper()
	edit(r, r.workload, r.Node(node), "Node "+node, change)
}

// EditPV changes the PersistentVolume that a volume's claim is bound to.
func (r *Rig) EditPV(volume string, change func(*corev1.PersistentVolume)) {
	r.t.Helper()
	edit(r, r.workload, r.PV(volume), "the PV of "+volume, change)
}

// AddLocalVolume adds a bound claim of another driver, whose data is on a node.
func (r *Rig) AddLocalVolume(name, class, node string) {
	r.t.Helper()
	r.must(r.standins.AddLocalVolume(r.ctx, name, class, node))
}

// NodeDown powers a host off.
func (r *Rig) NodeDown(node string) {
	r.t.Helper()
	r.Note("%s goes down", node)
	r.must(r.standins.NodeDown(node))
	r.wakeStandins()
}

// KubeletDown cuts a node off from the API server. Its pods, its satellite and DRBD go on.
func (r *Rig) KubeletDown(node string) {
	r.t.Helper()
	r.Note("the kubelet of %s stops", node)
	r.must(r.standins.KubeletDown(node))
	r.wakeStandins()
}

// NodeUp undoes NodeDown and KubeletDown.
func (r *Rig) NodeUp(node string) {
	r.t.Helper()
	r.Note("%s comes up", node)
	r.must(r.standins.NodeUp(node))
	r.wakeStandins()
}

// Reboot powers a host off, and has it come up after a time unless it is destroyed first.
// Its replicas then catch up with what was written meanwhile.
func (r *Rig) Reboot(node string, downtime time.Duration) {
	r.t.Helper()
	r.NodeDown(node)
	r.After(downtime, func() {
		if err := r.standins.NodeUp(node); err == nil {
			r.Note("%s comes up", node)
			r.wakeStandins()
		}
	})
}

// SetNodeCondition reports a condition as the kubelet or a problem detector would.
// Ready can be True or False; KubeletDown makes it Unknown.
func (r *Rig) SetNodeCondition(node string, conditionType corev1.NodeConditionType, status corev1.ConditionStatus) {
	r.t.Helper()
	r.Note("%s reports %s=%s", node, conditionType, status)
	r.must(r.standins.SetNodeCondition(r.ctx, node, conditionType, status))
	r.wakeStandins()
}

// EndJobs has the pods of Jobs end as PodSucceeded or PodFailed, from now on. With "", as at first, they keep running.
func (r *Rig) EndJobs(phase corev1.PodPhase) {
	r.Note("the pods of Jobs end as %q", phase)
	r.standins.EndJobs(phase)
	r.wakeStandins()
}

// RestartLinstor takes the LINSTOR controller down for a time.
func (r *Rig) RestartLinstor(downtime time.Duration) {
	r.Note("LINSTOR goes down for %v", downtime)
	r.Linstor.RestartController(downtime)
}

func edit[K client.Object](r *Rig, store *kube.Store, obj K, name string, change func(K)) {
	r.t.Helper()
	r.mustExist(obj, "edit", name)
	kube.Edit(store, obj, change)
}

func remove(r *Rig, store *kube.Store, obj client.Object, name string) {
	r.t.Helper()
	r.mustExist(obj, "delete", name)
	store.Remove(obj)
}

func (r *Rig) mustExist(obj client.Object, verb, name string) {
	r.t.Helper()
	r.Note("%s %s", verb, name)
	if reflect.ValueOf(obj).IsNil() {
		r.t.Fatalf("cannot %s %s: it does not exist", verb, name)
	}
}

// Note adds a line to the trace.
func (r *Rig) Note(format string, args ...any) {
	r.trace.add(r.Now(), "test", func() string { return fmt.Sprintf(format, args...) })
}
