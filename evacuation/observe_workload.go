package evacuation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/paging"
)

var linstorSatelliteKind = schema.GroupVersionKind{Group: "piraeus.io", Version: "v1", Kind: "LinstorSatellite"}

// workload is what was read from the workload cluster.
type workload struct {
	nodes map[string]*corev1.Node
	// csiNodeIDs maps a Node to its name in LINSTOR.
	csiNodeIDs map[string]string
	// pvs are LINSTOR's, by resource: all of them until forgetOtherPVs.
	pvs map[string][]*corev1.PersistentVolume
	// pvByClaim has the PVs of every driver, since any of them can tie a pod to a node.
	pvByClaim map[client.ObjectKey]*corev1.PersistentVolume
}

func (o observer) readNodes(ctx context.Context, seen *observation) error {
	seen.nodes = map[string]*corev1.Node{}
	err := paging.Each(ctx, o.kube, &corev1.NodeList{}, func(node *corev1.Node) {
		node.Status = corev1.NodeStatus{Conditions: node.Status.Conditions}
		seen.nodes[node.Name] = node
	})
	if err != nil {
		return fmt.Errorf("listing Nodes: %w", err)
	}

	seen.csiNodeIDs = map[string]string{}
	err = paging.Each(ctx, o.kube, &storagev1.CSINodeList{}, func(node *storagev1.CSINode) {
		for _, driver := range node.Spec.Drivers {
			if driver.Name == csiDriver {
				seen.csiNodeIDs[node.Name] = driver.NodeID
			}
		}
	})
	if err != nil {
		return fmt.Errorf("listing CSINodes: %w", err)
	}
	return nil
}

func (o observer) readPVs(ctx context.Context, seen *observation) error {
	seen.pvs, seen.pvByClaim = map[string][]*corev1.PersistentVolume{}, map[client.ObjectKey]*corev1.PersistentVolume{}
	err := paging.Each(ctx, o.kube, &corev1.PersistentVolumeList{}, func(pv *corev1.PersistentVolume) {
		addByResource(seen.pvs, pv)
		if ref := pv.Spec.ClaimRef; ref != nil && pv.Status.Phase != corev1.VolumeReleased {
			seen.pvByClaim[client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}] = pv
		}
	})
	if err != nil {
		return fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	return nil
}

// forgetOtherPVs drops the LINSTOR PVs that no decision looks at. They are most of a large cluster's observation,
// and a proof holds two observations.
func (seen *observation) forgetOtherPVs() {
	if seen.wrongLinstor {
		return // the blocker names them
	}
	inPlay, mounted := seen.volumesByKey(), map[*corev1.PersistentVolume]bool{}
	for _, v := range seen.volumes {
		for _, pod := range v.pods {
			for _, claim := range claimsOf(pod) {
				mounted[seen.pvByClaim[claim]] = true
			}
		}
	}
	matters := func(pv *corev1.PersistentVolume) bool { return mounted[pv] || hasOverride(pv) }
	forgotten := map[*corev1.PersistentVolume]bool{}
	for resource, pvs := range seen.pvs {
		if inPlay[resource] == nil && !slices.ContainsFunc(pvs, matters) {
			delete(seen.pvs, resource)
			for _, pv := range pvs {
				forgotten[pv] = true
			}
		}
	}
	maps.DeleteFunc(seen.pvByClaim, func(_ client.ObjectKey, pv *corev1.PersistentVolume) bool { return forgotten[pv] })
}

// readUsers finds the PVs, claims, pods and attachments of the volumes in play.
func (o observer) readUsers(ctx context.Context, seen *observation) error {
	if len(seen.volumes) == 0 {
		return nil
	}
	// The affinity controller deletes a PV to change it. One that is missing both before and after
	// the definitions were read is either marked there as being replaced, or really does not exist.
	if slices.ContainsFunc(seen.volumes, func(v *volume) bool { return len(seen.pvs[linstor.Key(v.Name)]) == 0 }) {
		before := seen.pvs
		if err := o.readPVs(ctx, seen); err != nil {
			return err
		}
		for _, v := range seen.volumes {
			key := linstor.Key(v.Name)
			v.ReplacingPV = v.ReplacingPV || len(seen.pvs[key]) < len(before[key])
		}
	}

	namespaces := map[string]bool{}
	volumeOfPV := map[string]*volume{}
	for _, v := range seen.volumes {
		v.pvs = seen.pvs[linstor.Key(v.Name)]
		for _, pv := range v.pvs {
			volumeOfPV[pv.Name] = v
			if pv.Spec.ClaimRef != nil {
				namespaces[pv.Spec.ClaimRef.Namespace] = true
			}
		}
	}
	if err := o.readAttachments(ctx, volumeOfPV); err != nil {
		return err
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		if err := o.readNamespace(ctx, namespace, volumeOfPV, seen.request.Dormant); err != nil {
			return err
		}
	}
	return nil
}

func (o observer) readAttachments(ctx context.Context, volumeOfPV map[string]*volume) error {
	var inPlay []storagev1.VolumeAttachment
	err := paging.Each(ctx, o.kube, &storagev1.VolumeAttachmentList{}, func(attachment *storagev1.VolumeAttachment) {
		if pv := attachment.Spec.Source.PersistentVolumeName; pv != nil && volumeOfPV[*pv] != nil {
			inPlay = append(inPlay, *attachment)
		}
	})
	if err != nil {
		return fmt.Errorf("listing VolumeAttachments: %w", err)
	}
	for pv, attachments := range AttachmentsByPV(inPlay) {
		volumeOfPV[pv].attachments = append(volumeOfPV[pv].attachments, attachments...)
	}
	return nil
}

func (o observer) readNamespace(ctx context.Context, namespace string, volumeOfPV map[string]*volume, dormant []*corev1.Pod) error {
	volumeOfClaim := map[client.ObjectKey]*volume{}
	err := paging.Each(ctx, o.kube, &corev1.PersistentVolumeClaimList{}, func(claim *corev1.PersistentVolumeClaim) {
		v := volumeOfPV[claim.Spec.VolumeName]
		if v != nil && slices.ContainsFunc(v.pvs, func(pv *corev1.PersistentVolume) bool { return boundTo(pv, claim) }) {
			v.claims = append(v.claims, claim)
			volumeOfClaim[client.ObjectKeyFromObject(claim)] = v
		}
	}, client.InNamespace(namespace))
	if err != nil {
		return fmt.Errorf("listing the claims of namespace %s: %w", namespace, err)
	}

	addPod := func(pod *corev1.Pod) {
		for _, claim := range claimsOf(pod) {
			if v := volumeOfClaim[claim]; v != nil && !finished(pod) && !slices.Contains(v.pods, pod) {
				v.pods = append(v.pods, pod)
			}
		}
	}
	if err := paging.Each(ctx, o.kube, &corev1.PodList{}, addPod, client.InNamespace(namespace)); err != nil {
		return fmt.Errorf("listing the Pods of namespace %s: %w", namespace, err)
	}
	for _, pod := range dormant {
		addPod(pod)
	}
	return nil
}

func boundTo(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	ref := pv.Spec.ClaimRef
	return pv.Name == claim.Spec.VolumeName && ref != nil && ref.Namespace == claim.Namespace && ref.Name == claim.Name &&
		cmp.Or(ref.UID, claim.UID) == claim.UID
}

// readLeavingNodes finds out who else has a say in the leaving nodes: an earlier drain, and the Piraeus operator.
func (o observer) readLeavingNodes(ctx context.Context, seen *observation) (err error) {
	for _, r := range seen.removals {
		if r.host == nil || r.maintenance != nil {
			continue
		}
		if r.drained, err = o.drained(ctx, r); err != nil {
			return err
		}
		deletionPolicy, _, err := o.linstorSatellite(ctx, r.nodeName())
		if err != nil {
			return err
		}
		r.piraeusEvacuates = deletionPolicy == "Evacuate"
	}
	for _, h := range seen.hosts {
		if h.departed() && h.machine == nil && h.kube == nil {
			if _, h.managed, err = o.linstorSatellite(ctx, h.closure.NodeName); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o observer) drained(ctx context.Context, r *removal) (bool, error) {
	if r.subject.Held() && !r.subject.HoldsDrain() || r.subject.DrainOver() {
		return true, nil
	}
	if r.holdsSlot() || r.kube == nil || !r.kube.Spec.Unschedulable {
		return false, nil
	}
	drained := true
	err := paging.Each(ctx, o.kube, &corev1.PodList{}, func(pod *corev1.Pod) {
		drained = drained && (finished(pod) || terminating(pod) || survivesDrain(pod))
	}, client.MatchingFields{"spec.nodeName": r.nodeName()})
	if err != nil {
		return false, fmt.Errorf("listing the Pods of node %s: %w", r.nodeName(), err)
	}
	return drained, nil
}

func (o observer) linstorSatellite(ctx context.Context, name string) (deletionPolicy string, exists bool, err error) {
	satellite := &unstructured.Unstructured{}
	satellite.SetGroupVersionKind(linstorSatelliteKind)
	switch err := o.kube.Get(ctx, client.ObjectKey{Name: name}, satellite); {
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		return "", false, nil
	case err != nil:
		return "", false, fmt.Errorf("reading LinstorSatellite %s: %w", name, err)
	}
	deletionPolicy, _, err = unstructured.NestedString(satellite.Object, "spec", "deletionPolicy")
	if err != nil {
		return "", true, fmt.Errorf("reading LinstorSatellite %s: %w", name, err)
	}
	return deletionPolicy, true, nil
}
