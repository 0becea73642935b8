package standin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/decant-project/decant/test/linstorsim"
)

// resourceMetadata notes on an attachment what to detach, in case its PV is being replaced by then.
const resourceMetadata = "resource"

// runAttacher publishes volumes to nodes. What LINSTOR refuses is tried again on a later turn.
func (s *StandIns) runAttacher(ctx context.Context, t *turn) error {
	attachments, err := t.attachments.all(ctx)
	if err != nil {
		return err
	}
	return each(t, attachments, func(a *storagev1.VolumeAttachment) error {
		switch {
		case a.Spec.Attacher != driverName:
			return nil
		case a.DeletionTimestamp != nil:
			return s.detach(ctx, t, a)
		case !a.Status.Attached:
			return s.attach(ctx, t, a)
		default:
			return nil
		}
	})
}

func attachedPV(a *storagev1.VolumeAttachment) string {
	return ptr.Deref(a.Spec.Source.PersistentVolumeName, "")
}

func (s *StandIns) attach(ctx context.Context, t *turn, a *storagev1.VolumeAttachment) error {
	pv, err := t.volumes.get(ctx, "", attachedPV(a))
	if pv == nil {
		return err
	}
	if controllerutil.AddFinalizer(a, attacherFinalizer) {
		if err := t.wrote(t.workload.Update(ctx, a)); err != nil {
			return err
		}
	}
	status := storagev1.VolumeAttachmentStatus{Attached: true}
	if volume, _ := csiVolumeOf(pv); !volume.nfs {
		status.AttachmentMetadata = map[string]string{resourceMetadata: volume.resource}
		if refusal := s.publish(t, a, pv, volume); t.pending(refusal) {
			// The note has the volume detached even if the attachment is deleted before the answer.
			if a.Status.AttachmentMetadata != nil {
				return nil
			}
			status.Attached = false
		} else if refusal != nil {
			if a.Status.AttachError != nil && a.Status.AttachError.Message == refusal.Error() {
				return nil
			}
			status = storagev1.VolumeAttachmentStatus{AttachError: &storagev1.VolumeError{Time: metav1.NewTime(t.now), Message: refusal.Error()}}
		}
	}
	a.Status = status
	return t.wrote(t.workload.Status().Update(ctx, a))
}

func (s *StandIns) publish(t *turn, a *storagev1.VolumeAttachment, pv *corev1.PersistentVolume, volume csiVolume) error {
	if err := s.storage.Attach(volume.resource, a.Spec.NodeName); err != nil {
		return err
	}
	elsewhere := func(node string) bool { return node != a.Spec.NodeName }
	if slices.Contains(pv.Spec.AccessModes, corev1.ReadWriteMany) && slices.ContainsFunc(publishedOn(t, volume.resource), elsewhere) {
		return s.storage.SetDefinitionProps(volume.resource, linstorsim.Props{linstorsim.PropAllowTwoPrimaries: "yes"})
	}
	return nil
}

// publishedOn returns the nodes where the resource is attached and is to stay so.
func publishedOn(t *turn, resource string) []string {
	var nodes []string
	for _, a := range t.attachments.items {
		if a.DeletionTimestamp == nil && a.Status.AttachmentMetadata[resourceMetadata] == resource {
			nodes = append(nodes, a.Spec.NodeName)
		}
	}
	return nodes
}

func (s *StandIns) detach(ctx context.Context, t *turn, a *storagev1.VolumeAttachment) error {
	if !controllerutil.ContainsFinalizer(a, attacherFinalizer) {
		return nil
	}
	if resource := a.Status.AttachmentMetadata[resourceMetadata]; resource != "" && !s.unpublish(t, resource, a.Spec.NodeName) {
		return nil
	}
	controllerutil.RemoveFinalizer(a, attacherFinalizer)
	return t.wrote(t.workload.Update(ctx, a))
}

// unpublish reports whether LINSTOR has done its part.
func (s *StandIns) unpublish(t *turn, resource, node string) bool {
	remaining := publishedOn(t, resource)
	if slices.Contains(remaining, node) {
		return true
	}
	if err := s.storage.Detach(resource, node); t.pending(err) || err != nil {
		return false
	}
	if definition, _ := s.storage.Definition(resource); len(remaining) < 2 && definition.Props[linstorsim.PropAllowTwoPrimaries] != "" {
		return s.storage.SetDefinitionProps(resource, nil, linstorsim.PropAllowTwoPrimaries) == nil
	}
	return true
}
