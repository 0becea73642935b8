// Package sketch builds snapshots by hand, for the table tests of the packages that decide. It plays nothing:
// a test states what LINSTOR and Kubernetes say, and checks what is made of that.
package sketch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
)

// GiB is the size of a volume, unless a test changes it. A pool has room for a hundred.
const GiB = int64(1) << 30

// Now is the time of every snapshot. Its nodes and Machines are a day old.
var Now = time.Date(2026, time.January, 2, 0, 0, 0, 0, time.UTC)

// Cluster is a snapshot in the making. Tests change its exported parts freely before they call Take.
type Cluster struct {
	state.Snapshot
}

// New returns a cluster of healthy nodes, each with a hooked Machine of the same name and a thin pool.
func New(nodes ...string) *Cluster {
	c := &Cluster{state.Snapshot{
		Input: state.Input{Cluster: types.NamespacedName{Namespace: "default", Name: "lab"}, Upkeep: true}, Now: Now, ReadAt: Now, DriverCache: 30 * time.Second,
		Linstor:    state.Linstor{Version: version.MustParseGeneric("1.33.3"), Props: linstor.Props{linstor.AutoTiebreakerProp: "True"}},
		HostByName: map[string]*state.Host{}, PVs: map[string][]*corev1.PersistentVolume{}, PVByClaim: map[types.NamespacedName]*corev1.PersistentVolume{},
	}}
	for _, name := range nodes {
		meta := metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(Now.AddDate(0, 0, -1))}
		node, machine := &corev1.Node{ObjectMeta: meta}, &clusterv1.Machine{ObjectMeta: meta}
		node.Labels = map[string]string{"linbit.com/hostname": name}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: meta.CreationTimestamp}}
		machine.Annotations = map[string]string{v1alpha1.PreDrainHookAnnotation: "", v1alpha1.PreTerminateHookAnnotation: ""}
		machine.Status.NodeRef.Name = name
		c.Nodes, c.Machines = append(c.Nodes, node), append(c.Machines, clusterapi.Machine{Machine: machine})
		c.AddHost(&linstor.Node{Name: name, Status: "ONLINE", Props: linstor.Props{}, Pools: []*linstor.Pool{
			{Name: "data", Kind: "LVM_THIN", Space: name + ";data", Free: 100 * GiB, Total: 100 * GiB},
		}})
	}
	return c
}

// Node returns the Node of that name.
func (c *Cluster) Node(name string) *corev1.Node {
	return seq.Find(c.Nodes, func(node *corev1.Node) bool { return node.Name == name })
}

// Machine returns the Machine of a node.
func (c *Cluster) Machine(node string) clusterapi.Machine {
	return seq.Find(c.Machines, func(m clusterapi.Machine) bool { return m.Name == node })
}

// Pool returns a node's storage pool.
func (c *Cluster) Pool(node string) *linstor.Pool { return c.HostByName[node].Pools[0] }

// Remove deletes a node's Machine, after those that were deleted before.
func (c *Cluster) Remove(node string) *state.Outage {
	m := c.Machine(node)
	m.DeletionTimestamp = new(metav1.NewTime(Now.Add(time.Duration(len(c.Outages))*time.Second - time.Hour)))
	o := state.Removal(m, &c.Policy)
	o.Claim.Slots, c.Outages = 1, append(c.Outages, o)
	return o
}

// SetProgress stores how far a node's removal has come. One whose drain was released has no pre-drain hook.
func (c *Cluster) SetProgress(node string, progress ledger.Progress) {
	if maps.Copy(c.Machine(node).Annotations, progress.Annotations()); !progress.DrainReleased.IsZero() {
		delete(c.Machine(node).Annotations, v1alpha1.PreDrainHookAnnotation)
	}
}

// Close gives a node the closure of its removal.
func (c *Cluster) Close(node string) {
	h := c.HostByName[node]
	h.Closure = &ledger.Closure{Cluster: c.Cluster.String(), NodeName: node, NodeUID: types.UID(node)}
	h.Props[linstor.AutoplaceTargetProp] = "false"
}

// Maintain adds a maintenance that keeps its disks.
func (c *Cluster) Maintain(node string, stage state.Stage) *state.Outage {
	id := types.UID("request-" + node)
	o := &state.Outage{
		ID: id, NodeName: node, Node: c.Node(node), Returns: true, KeepsDisks: true, Stage: stage, Settings: policy.SettingsOf(&c.Policy),
		Claim: budget.Claim{ID: id, Node: node, Requestor: "ops", Since: Now, Slots: 1, Holder: stage != state.Requested},
	}
	c.Outages = append(c.Outages, o)
	return o
}

// StopSatellite takes a satellite offline, and with it what LINSTOR knows of its replicas. DRBD goes on.
func (c *Cluster) StopSatellite(node string) {
	c.HostByName[node].Status = "OFFLINE"
	for _, v := range c.Volumes {
		if r := v.On(node); r != nil {
			r.DiskStates, r.InUse, r.ConnectedTo, r.Replication, r.Quorate = []string{""}, nil, nil, nil, false
		}
	}
}

// PowerOff has had a host down for an hour.
func (c *Cluster) PowerOff(node string) {
	c.StopSatellite(node)
	c.Node(node).Status.Conditions[0].Status = corev1.ConditionUnknown
	for _, v := range c.Volumes {
		Volume{Volume: v}.Cut(node)
	}
}

// Take completes the snapshot as a reader would.
func (c *Cluster) Take() *state.Snapshot {
	c.Settings = policy.SettingsOf(&c.Policy)
	c.Limits, _ = budget.NewCluster(&c.Policy, c.Nodes, c.Machines, Now)
	slices.SortStableFunc(c.Volumes, func(a, b *state.Volume) int { return cmp.Compare(b.Size, a.Size) })
	c.Match()
	c.Judge()
	return &c.Snapshot
}
