package failover

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/proof"
)

// observation is one look at a node that is down.
type observation struct {
	node *corev1.Node
	// satellite is its name in LINSTOR.
	satellite string
	hostGone  bool
	pods      []workload
	// attachments are the node's, and volumes are by the name of their PV.
	attachments []*storagev1.VolumeAttachment
	volumes     map[string]*volume
	// failure is why the volumes could not be read.
	failure error
}

// workload is a pod on the node.
type workload struct {
	pod *corev1.Pod
	// chosen says that it is to be failed over. vmi is set if that is deleted with it.
	chosen bool
	vmi    *virtv1.VirtualMachineInstance
	pvs    []string
}

// volume is what LINSTOR says of a PV.
type volume struct {
	quorum bool
	// exported says that pods write to it over NFS, which DRBD does not fence.
	exported bool
	// survivors are its replicas on other nodes whose satellites are online.
	survivors []*linstor.Replica
}

type decision struct {
	victims     []workload
	attachments []*storagev1.VolumeAttachment
	// doubt says why a chosen pod stays; empty if none does.
	doubt string
}

// decide is a pure function.
func (r *ruleSet) decide(seen *observation) *decision {
	next, used := &decision{}, map[string]bool{}
	proven := r.spec.WithoutEvidence || seen.hostGone
	for _, w := range seen.pods {
		doubt := seen.doubtAbout(w)
		if w.chosen && (proven || doubt == "") {
			next.victims = append(next.victims, w)
			continue
		}
		if w.chosen {
			next.doubt = cmp.Or(next.doubt, fmt.Sprintf("pod %s/%s may still be running: %s", w.pod.Namespace, w.pod.Name, doubt))
		}
		for _, pv := range w.pvs {
			used[pv] = true
		}
	}
	for _, attachment := range seen.attachments {
		pv := *attachment.Spec.Source.PersistentVolumeName
		if !used[pv] && attachment.DeletionTimestamp == nil && (proven || seen.doubtAboutWriter(pv, true) == "") {
			next.attachments = append(next.attachments, attachment)
		}
	}
	return next
}

func (seen *observation) doubtAbout(w workload) string {
	doubts := []string{}
	for _, pv := range w.pvs {
		doubts = append(doubts, seen.doubtAboutWriter(pv, w.pod.DeletionTimestamp != nil))
	}
	if i := slices.IndexFunc(w.pod.Spec.Volumes, mountsSharedStorage); i >= 0 {
		return "its volume " + w.pod.Spec.Volumes[i].Name + " is on storage that DRBD does not fence"
	}
	if len(w.pvs) == 0 {
		return "it has no volume that could fence it"
	}
	return cmp.Or(doubts...)
}

// mountsSharedStorage reports whether a volume with no claim may be one that the pod's successor also writes to.
func mountsSharedStorage(v corev1.Volume) bool {
	return v.NFS != nil || v.ISCSI != nil || v.FC != nil || v.RBD != nil || v.CephFS != nil || v.AzureFile != nil || v.FlexVolume != nil ||
		v.CSI != nil && !ptr.Deref(v.CSI.ReadOnly, false)
}

// doubtAboutWriter says why the node may still be writing to a PV; empty if it cannot be.
// For a pod that has been replaced, a survivor that is being written to is as good as one that may be.
func (seen *observation) doubtAboutWriter(pv string, replaced bool) string {
	v := seen.volumes[pv]
	switch {
	case seen.failure != nil:
		return fmt.Sprintf("LINSTOR's word on %s is unknown (%v)", pv, seen.failure)
	case v == nil:
		return pv + " is no LINSTOR volume"
	case v.exported:
		return pv + " is written to over NFS, which DRBD does not fence"
	case !v.quorum:
		return pv + " has no DRBD quorum to fence it"
	case slices.ContainsFunc(v.survivors, func(r *linstor.Replica) bool { return slices.Contains(r.ConnectedTo, linstor.Key(seen.satellite)) }):
		return fmt.Sprintf("%s is still connected to %s", pv, seen.node.Name)
	case !slices.ContainsFunc(v.survivors, func(r *linstor.Replica) bool { return r.MayPromote || replaced && r.Used() }):
		return pv + " cannot be promoted on any other node"
	}
	return ""
}

func hasQuorum(objects ...linstor.Props) bool {
	setting := proof.QuorumOf(objects...)
	return setting == "majority" || setting == "all"
}
