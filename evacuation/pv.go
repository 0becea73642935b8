package evacuation

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/decant-project/decant/internal/linstor"
)

const (
	csiDriver = "linstor.csi.linbit.com"

	accessPolicyAttribute = csiDriver + "/remote-access-policy"
	nfsExportAttribute    = csiDriver + "/nfs-export"
)

// PVsByLinstorResource groups LINSTOR's PVs by their resource, in lower case. The PVs of a consistency group share one.
func PVsByLinstorResource(pvs []corev1.PersistentVolume) map[string][]*corev1.PersistentVolume {
	byResource := map[string][]*corev1.PersistentVolume{}
	for i := range pvs {
		addByResource(byResource, &pvs[i])
	}
	return byResource
}

func addByResource(byResource map[string][]*corev1.PersistentVolume, pv *corev1.PersistentVolume) {
	if csi := pv.Spec.CSI; csi != nil && csi.Driver == csiDriver {
		resource := resourceOfHandle(csi.VolumeHandle)
		byResource[resource] = append(byResource[resource], pv)
	}
}

// AttachmentsByPV groups VolumeAttachments by the name of their PV.
func AttachmentsByPV(attachments []storagev1.VolumeAttachment) map[string][]*storagev1.VolumeAttachment {
	byPV := map[string][]*storagev1.VolumeAttachment{}
	for i := range attachments {
		if pv := attachments[i].Spec.Source.PersistentVolumeName; pv != nil {
			byPV[*pv] = append(byPV[*pv], &attachments[i])
		}
	}
	return byPV
}

// resourceOfHandle reads a volume handle, which is RESOURCE or RESOURCE/NUMBER. The PV's name may be anything.
func resourceOfHandle(handle string) string {
	resource, _, _ := strings.Cut(handle, "/")
	return linstor.Key(strings.TrimSpace(resource))
}

// parseAccessPolicy reads "true" (from anywhere) or "false" (from the replicas' nodes only). Anything else
// is taken for a list of rules, whose effect shows in the PV's affinity.
func parseAccessPolicy(value string) (anywhere, isBool bool) {
	anywhere, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(value)))
	return anywhere, err == nil
}

// localOnly reports whether a PV is meant to be used only on a node that has a replica.
func localOnly(pv *corev1.PersistentVolume) bool {
	if csi := pv.Spec.CSI; csi != nil {
		if anywhere, isBool := parseAccessPolicy(csi.VolumeAttributes[accessPolicyAttribute]); isBool {
			return !anywhere
		}
	}
	if !hasAffinity(pv) {
		return false
	}
	for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
		for _, requirement := range term.MatchExpressions {
			if requirement.Key == "linbit.com/hostname" {
				return true
			}
		}
	}
	return false
}

func hasAffinity(pv *corev1.PersistentVolume) bool {
	return pv.Spec.NodeAffinity != nil && pv.Spec.NodeAffinity.Required != nil
}

// admits reports whether a PV's affinity lets its pod run on a node.
func admits(pv *corev1.PersistentVolume, node *corev1.Node) bool {
	if !hasAffinity(pv) {
		return true
	}
	matches, err := corev1helpers.MatchNodeSelectorTerms(node, pv.Spec.NodeAffinity.Required)
	return err == nil && matches
}

func reclaimedByDeletion(pv *corev1.PersistentVolume) bool {
	return pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}
