package standin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/linstorsim"
)

const (
	overridePrefix  = "override.piraeus.io"
	savedPVProperty = "Aux/affinity-updater-saved-pv"
	// absence is how long a PV is gone while it is replaced, so that others get to see that.
	absence = 200 * time.Millisecond
)

// replacement is a change of a PV's node affinity under way. That field is immutable,
// so the PV is deleted and created again.
type replacement struct {
	old, next *corev1.PersistentVolume
	volume    csiVolume
	// returnsAt is set once the old PV is gone.
	returnsAt time.Time
	returned  bool
	done      bool
}

// runAffinityController keeps each PV's node affinity in step with its replicas, as linstor-affinity-controller does.
func (s *StandIns) runAffinityController(ctx context.Context, t *turn) error {
	volumes, err := t.volumes.all(ctx)
	if err != nil {
		return err
	}
	if s.storage.ControllerUp() {
		err = each(t, volumes, func(pv *corev1.PersistentVolume) error { return s.beginReplacement(ctx, t, pv) })
	}
	err = errors.Join(err, each(t, s.replacements, func(r *replacement) error { return s.continueReplacement(ctx, t, r) }))
	s.replacements = slices.DeleteFunc(s.replacements, func(r *replacement) bool { return r.done })
	return err
}

// wantedAffinity returns the affinity that the PV should have, if that differs and the controller would act.
func (s *StandIns) wantedAffinity(pv *corev1.PersistentVolume, volume csiVolume) (affinity *corev1.VolumeNodeAffinity, stale bool) {
	if pv.DeletionTimestamp != nil || pv.Status.Phase == corev1.VolumeReleased || pv.Annotations["piraeus.io/skip-affinity-controller"] != "" {
		return nil, false
	}
	definition, exists := s.storage.Definition(volume.resource)
	if _, skip := definition.Props["Aux/affinity-updater-skip"]; skip || !exists {
		return nil, false
	}
	// Of several overrides the real one takes any. This one takes the first by name.
	policy, chosen := pv.Spec.CSI.VolumeAttributes[accessPolicyAttribute], ""
	for key, value := range pv.Annotations {
		if strings.HasPrefix(key, overridePrefix) && (chosen == "" || key < chosen) {
			policy, chosen = value, key
		}
	}
	affinity, err := s.nodeAffinity(definition, policy)
	return affinity, err == nil && !reflect.DeepEqual(affinity, pv.Spec.NodeAffinity)
}

func (s *StandIns) beginReplacement(ctx context.Context, t *turn, pv *corev1.PersistentVolume) error {
	volume, ours := csiVolumeOf(pv)
	if !ours || slices.ContainsFunc(s.replacements, func(r *replacement) bool { return r.old.Name == pv.Name }) {
		return nil
	}
	affinity, stale := s.wantedAffinity(pv, volume)
	if !stale {
		delete(s.staleSince, pv.UID)
		return nil
	}
	timings := s.opts.World.Timings
	if _, seen := s.staleSince[pv.UID]; !seen {
		s.staleSince[pv.UID] = slices.MaxFunc([]time.Time{t.now, pv.CreationTimestamp.Add(timings.AffinityMinAge.Duration)}, time.Time.Compare)
	}
	if !t.due(s.nextPoll(s.staleSince[pv.UID], timings.AffinityPeriod.Duration)) {
		return nil
	}

	next := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: pv.Name, Labels: maps.Clone(pv.Labels), Annotations: maps.Clone(pv.Annotations), Finalizers: slices.Clone(pv.Finalizers),
		},
		Spec: *pv.Spec.DeepCopy(),
	}
	next.Spec.NodeAffinity, next.Spec.MountOptions = affinity, nil
	saved, err := json.Marshal(next)
	if err != nil {
		return err
	}
	old := pv.DeepCopy()
	old.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	metav1.SetMetaDataAnnotation(&old.ObjectMeta, driverName+"/skip-reclaim", "true")
	if err := t.wrote(t.workload.Update(ctx, old)); err != nil {
		return err
	}
	delete(s.staleSince, pv.UID)
	s.replacements = append(s.replacements, &replacement{old: old, next: next, volume: volume})
	// The property is there for others to see. The replacement itself goes on from memory.
	err = s.storage.SetVolumeProps(volume.resource, volume.number, linstorsim.Props{savedPVProperty: string(saved)})
	if t.pending(err) || errors.Is(err, linstorsim.ErrControllerDown) || errors.Is(err, linstorsim.ErrNoAnswer) {
		return nil
	}
	return err
}

func (s *StandIns) continueReplacement(ctx context.Context, t *turn, r *replacement) error {
	if r.returnsAt.IsZero() {
		if err := forceDelete(ctx, t, r.old); err != nil {
			return err
		}
		r.returnsAt = t.now.Add(absence)
	}
	if !r.returned {
		if !t.due(r.returnsAt) {
			return nil
		}
		if err := t.wrote(t.workload.Create(ctx, r.next)); err != nil {
			return err
		}
		r.returned = true
	}
	err := t.wrote(s.storage.SetVolumeProps(r.volume.resource, r.volume.number, nil, savedPVProperty))
	r.done = !t.pending(err) && !errors.Is(err, linstorsim.ErrControllerDown)
	return nil
}

func forceDelete(ctx context.Context, t *turn, pv *corev1.PersistentVolume) error {
	err := t.wrote(t.workload.Delete(ctx, pv, withUID(pv)))
	if err == nil {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"finalizers":null}}`, pv.UID)
		err = t.workload.Patch(ctx, pv.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
