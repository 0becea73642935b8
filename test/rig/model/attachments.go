package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/test/rig/kube"
)

// stepAttachments keeps a VolumeAttachment for each CSI volume of each scheduled pod, until that pod is gone.
// A volume for one node waits until it is detached from the last.
func (c controllers) stepAttachments(*Tick) {
	type placement struct{ volume, node string }
	wanted := map[placement]bool{}
	attachments := kube.All[*storagev1.VolumeAttachment](c.store)
	for _, pod := range kube.All[*corev1.Pod](c.store) {
		node := pod.Spec.NodeName
		if hasEnded(pod) || kube.Lookup[*corev1.Node](c.store, "", node) == nil {
			continue
		}
		for _, name := range claimNames(pod) {
			claim := kube.Lookup[*corev1.PersistentVolumeClaim](c.store, pod.Namespace, name)
			if claim == nil {
				continue
			}
			// An attachment outlives its PersistentVolume object, which is recreated when its affinity changes.
			wanted[placement{claim.Spec.VolumeName, node}] = true
			pv := kube.Lookup[*corev1.PersistentVolume](c.store, "", claim.Spec.VolumeName)
			if pv != nil && pv.Spec.CSI != nil && mayAttach(pv, node, attachments) {
				attachments = append(attachments, kube.Add(c.store, &storagev1.VolumeAttachment{
					ObjectMeta: metav1.ObjectMeta{Name: "csi-" + pv.Name + "-" + node},
					Spec: storagev1.VolumeAttachmentSpec{
						Attacher: pv.Spec.CSI.Driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new(pv.Name)},
					},
				}))
			}
		}
	}
	for _, attachment := range attachments {
		if !wanted[placement{attachedVolume(attachment), attachment.Spec.NodeName}] && !c.isMounted(attachment) {
			c.store.Remove(attachment)
		}
	}
}

// isMounted reports whether the kubelet of a ready node still claims to use the volume.
func (c controllers) isMounted(attachment *storagev1.VolumeAttachment) bool {
	node := kube.Lookup[*corev1.Node](c.store, "", attachment.Spec.NodeName)
	pv := kube.Lookup[*corev1.PersistentVolume](c.store, "", attachedVolume(attachment))
	if node == nil || pv == nil || pv.Spec.CSI == nil || readiness(node) != corev1.ConditionTrue {
		return false
	}
	return slices.Contains(node.Status.VolumesInUse, corev1.UniqueVolumeName("kubernetes.io/csi/"+pv.Spec.CSI.Driver+"^"+pv.Spec.CSI.VolumeHandle))
}

func mayAttach(pv *corev1.PersistentVolume, node string, attachments []*storagev1.VolumeAttachment) bool {
	shared := slices.Contains(pv.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(pv.Spec.AccessModes, corev1.ReadOnlyMany)
	return !slices.ContainsFunc(attachments, func(attachment *storagev1.VolumeAttachment) bool {
		return attachedVolume(attachment) == pv.Name && (!shared || attachment.Spec.NodeName == node)
	})
}

func attachedVolume(attachment *storagev1.VolumeAttachment) string {
	return ptr.Deref(attachment.Spec.Source.PersistentVolumeName, "")
}
