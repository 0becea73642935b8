package sketch

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
)

// Volume is a resource with its PV and its claim default/NAME.
type Volume struct {
	*state.Volume
}

// Volume adds one whose replicas on these nodes are idle, connected and in sync. It has no quorum setting.
func (c *Cluster) Volume(name string, nodes ...string) Volume {
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{}}}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: state.CSIDriver, VolumeHandle: name, VolumeAttributes: map[string]string{}}
	pv.Spec.ClaimRef, pv.Spec.PersistentVolumeReclaimPolicy = &corev1.ObjectReference{Namespace: "default", Name: name}, corev1.PersistentVolumeReclaimDelete
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	claim.Spec.VolumeName = name
	v := Volume{&state.Volume{
		Definition: &linstor.Definition{Name: name, UUID: name, Size: GiB, Props: linstor.Props{}}, Group: &linstor.Group{Props: linstor.Props{}},
		Controller: c.Linstor.Props, Hosts: c.HostByName, PVs: []*corev1.PersistentVolume{pv}, Claims: []*corev1.PersistentVolumeClaim{claim},
	}}
	c.Volumes, c.PVs[name], c.PVByClaim[types.NamespacedName{Namespace: "default", Name: name}] = append(c.Volumes, v.Volume), v.PVs, pv
	for _, node := range nodes {
		v.Add(node)
	}
	return v
}

// Add gives the volume a further replica that is in sync with the others.
func (v Volume) Add(node string) *linstor.Replica {
	r := &linstor.Replica{Resource: v.Name, Node: node, Pool: "data", Layers: []string{"DRBD", "STORAGE"}, InUse: new(false), Percent: 100, Quorate: true}
	r.Join(v.Replicas)
	v.Replicas = append(v.Replicas, r)
	return r
}

// Tiebreaker adds one, and turns quorum on as LINSTOR does.
func (v Volume) Tiebreaker(node string) Volume {
	r := v.Add(node)
	r.Flags, r.DiskStates, v.Props[linstor.QuorumProp] = []string{"DRBD_DISKLESS", "TIE_BREAKER"}, []string{"Diskless"}, "majority"
	return v
}

// Sized sets the size, all of which is written.
func (v Volume) Sized(gib int64) Volume {
	v.Size = gib * GiB
	return v
}

// UsedOn runs the pod default/NAME on a node.
func (v Volume) UsedOn(node string) Volume {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: v.Name}, Spec: corev1.PodSpec{NodeName: node, Volumes: []corev1.Volume{
		{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.Name}}},
	}}}
	if v.Pods = append(v.Pods, pod); v.On(node) != nil {
		v.On(node).InUse = new(true)
	}
	return v
}

// Pinned ties the PV to the nodes that have a disk.
func (v Volume) Pinned() Volume {
	v.PVs[0].Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "linbit.com/hostname", Operator: corev1.NodeSelectorOpIn, Values: state.NodesOf(v.Disks())}},
	}}}}
	return v
}

// WithSnapshot adds a snapshot with a copy on these nodes.
func (v Volume) WithSnapshot(name string, nodes ...string) Volume {
	copies := seq.Map(nodes, func(node string) linstor.SnapshotCopy { return linstor.SnapshotCopy{Node: node, Complete: true} })
	v.Snapshots = append(v.Snapshots, &linstor.Snapshot{Resource: v.Name, Name: name, Copies: copies})
	return v
}

// Cut takes down the links of a node's replica, which goes on reading UpToDate.
func (v Volume) Cut(node string) Volume {
	for _, r := range v.Replicas {
		r.ConnectedTo = seq.Filter(r.ConnectedTo, func(peer string) bool { return r.Node != node && peer != node })
		r.Quorate = r.Quorate && (r.Node != node || v.Quorum() != "majority")
	}
	return v
}

// Leaving records that the volume began to move off a removed node a minute ago.
func (v Volume) Leaving(node string) Volume {
	v.Record.Wanted = v.Wanted()
	v.Record = v.Record.WithDeparture(ledger.Departure{Machine: types.UID(node), Since: Now.Add(-time.Minute)})
	return v
}

// Moving records a move whose target has been up for a minute, and returns that. It is in sync until the test says otherwise.
func (v Volume) Moving(from, to string) *linstor.Replica {
	v.Leaving(from).Record.Move = ledger.Move{From: from, To: to, Pool: "data", Since: Now.Add(-time.Minute), Up: Now.Add(-time.Minute)}
	return v.Add(to)
}
