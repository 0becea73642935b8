package standin

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/world"
)

const (
	selectedNodeAnnotation = "volume.kubernetes.io/selected-node"
	// freshFilesystem is what a new volume has written.
	freshFilesystem = 16 * world.Mi
)

// runProvisioner creates and deletes volumes. What LINSTOR refuses is tried again on a later turn.
func (s *StandIns) runProvisioner(ctx context.Context, t *turn) error {
	pods, podsErr := t.pods.all(ctx)
	claims, claimsErr := t.claims.all(ctx)
	volumes, volumesErr := t.volumes.all(ctx)
	if err := errors.Join(podsErr, claimsErr, volumesErr); err != nil {
		return err
	}
	return errors.Join(
		each(t, pods, func(pod *corev1.Pod) error { return s.createMissingClaims(ctx, t, pod) }),
		each(t, claims, func(claim *corev1.PersistentVolumeClaim) error { return s.provisionVolume(ctx, t, claim) }),
		each(t, volumes, func(pv *corev1.PersistentVolume) error { return s.reclaim(ctx, t, pv) }),
	)
}

// createMissingClaims does for a world's claims what the StatefulSet controller does for claim templates,
// which could not give them the names that the world does.
func (s *StandIns) createMissingClaims(ctx context.Context, t *turn, pod *corev1.Pod) error {
	if pod.Namespace != world.Namespace || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
		return nil
	}
	return each(t, claimsOf(pod), func(name string) error {
		claim, err := t.claims.get(ctx, pod.Namespace, name)
		if v := s.opts.World.Volume(name); v != nil && claim == nil && err == nil {
			return t.wrote(t.workload.Create(ctx, newClaim(v)))
		}
		return err
	})
}

func (s *StandIns) provisionVolume(ctx context.Context, t *turn, claim *corev1.PersistentVolumeClaim) error {
	node := claim.Annotations[selectedNodeAnnotation]
	if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil || node == "" {
		return nil
	}
	class := ptr.Deref(claim.Spec.StorageClassName, "")
	i := slices.IndexFunc(s.opts.World.Volumes, func(v world.Volume) bool { return v.ClassName() == class })
	// The driver needs the topology of the chosen node, which its plugin there reports.
	if h := s.hostNamed(node); i < 0 || h == nil || !h.joined {
		return nil
	}
	name := "pvc-" + string(claim.UID)
	if existing, err := t.volumes.get(ctx, "", name); existing != nil || err != nil {
		return err
	}

	v := &s.opts.World.Volumes[i]
	if !s.createVolume(t, name, v, claim) {
		return nil
	}
	pv, err := s.newPV(name, name, v, claim)
	if err != nil {
		return err
	}
	return t.wrote(t.workload.Create(ctx, pv))
}

// createVolume reports whether the claim's storage exists.
func (s *StandIns) createVolume(t *turn, name string, v *world.Volume, claim *corev1.PersistentVolumeClaim) bool {
	if _, exists := s.opts.Linstor.Definition(name); exists {
		return true
	}
	size := claim.Spec.Resources.Requests.Storage().Value()
	spec := linstorsim.DefinitionSpec{
		Name: name, Group: v.GroupName(), Props: provisionedProps(claim.Namespace, claim.Name),
		Volumes: []linstorsim.VolumeSpec{{Size: size, Used: min(size, int64(freshFilesystem))}},
	}
	err := s.opts.Linstor.Provision(spec, claim.Annotations[selectedNodeAnnotation])
	if err != nil {
		// The real provisioner would hand the claim back to the scheduler until a node suits the rules.
		// Here the volume goes where they allow, and the pod is then scheduled by its affinity.
		err = s.opts.Linstor.Provision(spec)
	}
	return t.wrote(err) == nil
}

func (s *StandIns) reclaim(ctx context.Context, t *turn, pv *corev1.PersistentVolume) error {
	deletes := pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	if deletes && pv.Status.Phase != corev1.VolumeReleased || !deletes && pv.DeletionTimestamp == nil {
		return nil
	}
	volume, ours := csiVolumeOf(pv)
	if !ours {
		return nil
	}
	if deletes {
		if deleted, err := s.deleteVolume(ctx, t, pv, volume); !deleted {
			return err
		}
	}
	if controllerutil.RemoveFinalizer(pv, provisionerFinalizer) {
		return t.wrote(t.workload.Update(ctx, pv))
	}
	if pv.DeletionTimestamp == nil {
		return t.wrote(t.workload.Delete(ctx, pv, withUID(pv)))
	}
	return nil
}

// deleteVolume reports whether the PV's storage is gone. A resource goes with the last of its PVs.
func (s *StandIns) deleteVolume(ctx context.Context, t *turn, pv *corev1.PersistentVolume, volume csiVolume) (bool, error) {
	attachments, err := t.attachments.all(ctx)
	if err != nil || slices.ContainsFunc(attachments, func(a *storagev1.VolumeAttachment) bool { return attachedPV(a) == pv.Name }) {
		return false, err
	}
	stillNeeded := func(other *corev1.PersistentVolume) bool {
		sibling, _ := csiVolumeOf(other)
		return sibling.resource == volume.resource && other.Name != pv.Name &&
			(other.Status.Phase != corev1.VolumeReleased || other.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete)
	}
	beingReplaced := func(r *replacement) bool { return r.volume.resource == volume.resource }
	if slices.ContainsFunc(t.volumes.items, stillNeeded) || slices.ContainsFunc(s.replacements, beingReplaced) {
		return true, nil
	}
	if !s.opts.Linstor.ControllerUp() {
		return false, nil
	}
	if volume.nfs {
		definition, _ := s.opts.Linstor.Definition(volume.resource)
		for _, replica := range definition.Replicas {
			err = errors.Join(err, s.opts.Linstor.SetInUse(volume.resource, replica.Node, false))
		}
	}
	return err == nil && s.opts.Linstor.DeleteDefinition(volume.resource) == nil, err
}
