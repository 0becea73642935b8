package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/decant-project/decant/test/rig/kube"
)

// stepBinder binds volumes that name their claim and claims that name their volume, and hands other claims to
// their provisioner. It does not search for a match by size.
func (c controllers) stepBinder(*Tick) {
	for _, pv := range kube.All[*corev1.PersistentVolume](c.store) {
		c.syncVolume(pv)
	}
	for _, claim := range kube.All[*corev1.PersistentVolumeClaim](c.store) {
		c.syncClaim(claim)
	}
}

func (c controllers) syncVolume(pv *corev1.PersistentVolume) {
	phase := corev1.VolumeAvailable
	if ref := pv.Spec.ClaimRef; ref != nil {
		switch claim := kube.Lookup[*corev1.PersistentVolumeClaim](c.store, ref.Namespace, ref.Name); {
		case claim != nil && (ref.UID == "" || ref.UID == claim.UID) && (claim.Spec.VolumeName == "" || claim.Spec.VolumeName == pv.Name):
			c.bind(pv, claim)
			return
		case ref.UID != "":
			phase = corev1.VolumeReleased
		}
	}
	if pv.Status.Phase != phase {
		kube.Edit(c.store, pv, func(pv *corev1.PersistentVolume) { pv.Status.Phase = phase })
	}
}

func (c controllers) syncClaim(claim *corev1.PersistentVolumeClaim) {
	if claim.Spec.VolumeName == "" {
		class := c.classOf(claim)
		if class != nil && !hasAnnotation(claim, volume.AnnStorageProvisioner) && (!c.waitsForConsumer(claim) || hasAnnotation(claim, volume.AnnSelectedNode)) {
			kube.Edit(c.store, claim, func(claim *corev1.PersistentVolumeClaim) {
				metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnStorageProvisioner, class.Provisioner)
			})
		}
		return
	}
	switch pv := kube.Lookup[*corev1.PersistentVolume](c.store, "", claim.Spec.VolumeName); {
	case pv != nil && pv.Spec.ClaimRef == nil:
		c.bind(pv, claim)
	case pv == nil && claim.Status.Phase == corev1.ClaimBound:
		kube.Edit(c.store, claim, func(claim *corev1.PersistentVolumeClaim) { claim.Status.Phase = corev1.ClaimLost })
	}
}

func (c controllers) bind(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) {
	if pv.Status.Phase != corev1.VolumeBound {
		kube.Edit(c.store, pv, func(pv *corev1.PersistentVolume) {
			pv.Spec.ClaimRef = &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			}
			pv.Status.Phase = corev1.VolumeBound
		})
	}
	if claim.Status.Phase != corev1.ClaimBound {
		kube.Edit(c.store, claim, func(claim *corev1.PersistentVolumeClaim) {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
			claim.Spec.VolumeName = pv.Name
			claim.Status = corev1.PersistentVolumeClaimStatus{
				Phase: corev1.ClaimBound, AccessModes: slices.Clone(pv.Spec.AccessModes), Capacity: pv.Spec.Capacity.DeepCopy(),
			}
		})
	}
}

// stepProtection lets a deleted claim go once no scheduled pod uses it, and a deleted volume once it is not bound.
func (c controllers) stepProtection(*Tick) {
	for _, claim := range kube.All[*corev1.PersistentVolumeClaim](c.store) {
		if !isDeleting(claim) || !controllerutil.ContainsFinalizer(claim, kube.ClaimProtection) {
			continue
		}
		if !slices.ContainsFunc(kube.All[*corev1.Pod](c.store), func(pod *corev1.Pod) bool {
			return pod.Namespace == claim.Namespace && pod.Spec.NodeName != "" && slices.Contains(claimNames(pod), claim.Name)
		}) {
			kube.Edit(c.store, claim, func(claim *corev1.PersistentVolumeClaim) { controllerutil.RemoveFinalizer(claim, kube.ClaimProtection) })
		}
	}
	for _, pv := range kube.All[*corev1.PersistentVolume](c.store) {
		if isDeleting(pv) && pv.Status.Phase != corev1.VolumeBound && controllerutil.ContainsFinalizer(pv, kube.VolumeProtection) {
			kube.Edit(c.store, pv, func(pv *corev1.PersistentVolume) { controllerutil.RemoveFinalizer(pv, kube.VolumeProtection) })
		}
	}
}

func (c controllers) classOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	return kube.Lookup[*storagev1.StorageClass](c.store, "", ptr.Deref(claim.Spec.StorageClassName, ""))
}

func claimNames(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		if source := pod.Spec.Volumes[i].PersistentVolumeClaim; source != nil {
			names = append(names, source.ClaimName)
		}
	}
	return names
}

// volumesOf returns the PersistentVolumes that a pod's claims are bound to.
func volumesOf(store *kube.Store, pod *corev1.Pod) []*corev1.PersistentVolume {
	var volumes []*corev1.PersistentVolume
	for _, name := range claimNames(pod) {
		if claim := kube.Lookup[*corev1.PersistentVolumeClaim](store, pod.Namespace, name); claim != nil {
			if pv := kube.Lookup[*corev1.PersistentVolume](store, "", claim.Spec.VolumeName); pv != nil {
				volumes = append(volumes, pv)
			}
		}
	}
	return volumes
}
