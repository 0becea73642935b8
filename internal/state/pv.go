package state

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/seq"
)

// CSIDriver is the name of LINSTOR's driver.
const CSIDriver = "linstor.csi.linbit.com"

// The affinity controller lifts a PV's node affinity while any one annotation that starts with OverrideDomain says so.
const (
	OverrideDomain = "override.piraeus.io"
	OverridePrefix = OverrideDomain + "/decant-"
)

// OverrideKey is the annotation with which an outage lifts a PV's affinity.
func (o *Outage) OverrideKey() string {
	if key := OverridePrefix + o.NodeName; len(validation.IsQualifiedName(key)) == 0 {
		return key
	}
	return fmt.Sprintf("%s%.8x", OverridePrefix, sha256.Sum256([]byte(o.NodeName)))
}

// Overrides reports whether a PV has that annotation.
func (o *Outage) Overrides(pv *corev1.PersistentVolume) bool {
	return metav1.HasAnnotation(pv.ObjectMeta, o.OverrideKey())
}

// HasOverride reports whether a PV has the annotation of any outage.
func HasOverride(pv *corev1.PersistentVolume) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(pv.Annotations)), func(key string) bool { return strings.HasPrefix(key, OverridePrefix) })
}

// ResourceOf returns a PV's resource in lower case, from a handle that is RESOURCE or RESOURCE/NUMBER. The PV's name may be anything.
func ResourceOf(pv *corev1.PersistentVolume) (resource string, isLinstors bool) {
	if pv.Spec.CSI == nil || pv.Spec.CSI.Driver != CSIDriver {
		return "", false
	}
	resource, _, _ = strings.Cut(pv.Spec.CSI.VolumeHandle, "/")
	return linstor.Key(strings.TrimSpace(resource)), true
}

// ParseAccessPolicy reads "true" (from anywhere) or "false" (from the replicas' nodes only). Anything else
// is taken for a list of rules, whose effect shows in the PV's affinity.
func ParseAccessPolicy(value string) (anywhere, isBool bool) {
	anywhere, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(value)))
	return anywhere, err == nil
}

// LocalOnly reports whether the volume is meant to be used only on a node that has a replica.
func (v *Volume) LocalOnly() bool {
	return slices.ContainsFunc(v.PVs, func(pv *corev1.PersistentVolume) bool {
		if anywhere, isBool := ParseAccessPolicy(pv.Spec.CSI.VolumeAttributes[CSIDriver+"/remote-access-policy"]); isBool {
			return !anywhere
		}
		return HasAffinity(pv) && slices.ContainsFunc(pv.Spec.NodeAffinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
			return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == satelliteLabel })
		})
	})
}

// Exported reports whether an NFS server uses the volume, wherever its pods are.
func (v *Volume) Exported() bool {
	return slices.ContainsFunc(v.PVs, func(pv *corev1.PersistentVolume) bool {
		return pv.Spec.CSI.VolumeAttributes[CSIDriver+"/nfs-export"] != ""
	})
}

// HasAffinity reports whether a PV is limited to some nodes.
func HasAffinity(pv *corev1.PersistentVolume) bool {
	return pv.Spec.NodeAffinity != nil && pv.Spec.NodeAffinity.Required != nil
}

// Admits reports whether a PV's affinity lets its pod run on a node.
func Admits(pv *corev1.PersistentVolume, node *corev1.Node) bool {
	if !HasAffinity(pv) {
		return true
	}
	matches, err := corev1helpers.MatchNodeSelectorTerms(node, pv.Spec.NodeAffinity.Required)
	return err == nil && matches
}

// ClaimName returns NAMESPACE/NAME of a bound PV's claim.
func ClaimName(pv *corev1.PersistentVolume) string {
	return pv.Spec.ClaimRef.Namespace + "/" + pv.Spec.ClaimRef.Name
}

// ClaimNames returns NAMESPACE/NAME of each claim.
func (v *Volume) ClaimNames() []string { return seq.Map(v.Claims, NameOf) }

// ClaimOf returns the claim of one of the volume's PVs; nil if it has none.
func (v *Volume) ClaimOf(pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	return seq.Find(v.Claims, func(claim *corev1.PersistentVolumeClaim) bool { return claim.Spec.VolumeName == pv.Name })
}

// InFlux reports whether the affinity controller is replacing a PV, so that what is seen of it misleads.
func (v *Volume) InFlux() bool {
	return v.ReplacingPV && (len(v.PVs) == 0 || slices.ContainsFunc(v.PVs, func(pv *corev1.PersistentVolume) bool {
		return Terminating(pv) || pv.Annotations[CSIDriver+"/skip-reclaim"] != ""
	}))
}

// Rebinding reports whether a claim has yet to be bound again to its replaced PV. Until it is,
// Kubernetes overlooks the eviction of its pod, and detaches the volume up to a minute late.
func (v *Volume) Rebinding() bool {
	return slices.ContainsFunc(v.PVs, func(pv *corev1.PersistentVolume) bool {
		claim := v.ClaimOf(pv)
		return claim != nil && len(v.Pods) > 0 && (claim.Status.Phase == corev1.ClaimLost || pv.Status.Phase == corev1.VolumePending)
	})
}

// Doomed reports whether the volume's owner has deleted it, so that it only waits for the CSI driver.
func (v *Volume) Doomed() bool {
	spared := func(pv *corev1.PersistentVolume) bool {
		claim := v.ClaimOf(pv)
		released := claim == nil && pv.Status.Phase == corev1.VolumeReleased
		// A deleted claim stays in use for as long as its pod runs.
		unclaimed := claim != nil && Terminating(claim) && !slices.ContainsFunc(v.Pods, func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName != "" && !Terminating(pod)
		})
		return pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete || !released && !unclaimed
	}
	return v.Deleting || len(v.PVs) > 0 && !slices.ContainsFunc(v.PVs, spared)
}
