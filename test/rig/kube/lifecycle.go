package kube

import (
	"errors"
	"fmt"
	"hash/fnv"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The finalizers that admission puts on every claim and volume.
const (
	ClaimProtection  = "kubernetes.io/pvc-protection"
	VolumeProtection = "kubernetes.io/pv-protection"
)

// Add stores a new object, status included, and takes it over. It is the shortcut for models, whose names never
// clash, so it panics if the object exists.
func Add[T client.Object](s *Store, obj T) T {
	if err := s.create(s.Kind(obj), obj); err != nil {
		panic(fmt.Sprintf("store %s: %v", s.name, err))
	}
	return obj
}

// Remove asks for the deletion of an object, if it still exists. Finalizers and grace periods apply.
func (s *Store) Remove(obj client.Object) {
	s.RemoveWithin(obj, nil)
}

// RemoveWithin is Remove with a grace period in seconds, or nil for the pod's own.
func (s *Store) RemoveWithin(obj client.Object, gracePeriod *int64) {
	kind := s.Kind(obj)
	if stored := s.Find(kind, obj.GetNamespace(), obj.GetName()); stored != nil {
		s.delete(kind, stored, gracePeriod)
	}
}

func (s *Store) create(kind schema.GroupVersionKind, obj client.Object) error {
	if obj.GetName() == "" {
		if obj.GetGenerateName() == "" {
			return invalid(kind, obj, field.Required(field.NewPath("metadata", "name"), "name or generateName is required"))
		}
		obj.SetName(s.generateName(obj.GetGenerateName()))
	}
	if s.Find(kind, obj.GetNamespace(), obj.GetName()) != nil {
		return apierrors.NewAlreadyExists(resource(kind), obj.GetName())
	}
	s.created++
	obj.SetUID(types.UID(s.name + "-" + strconv.Itoa(s.created)))
	obj.SetCreationTimestamp(s.timestamp(0))
	obj.SetDeletionTimestamp(nil)
	obj.SetGeneration(1)
	obj.SetResourceVersion(s.nextVersion())
	admit(obj)
	s.commit(kind, nil, obj)
	return nil
}

// admit does what the API server does to the built-in kinds on creation.
func admit(obj client.Object) {
	protect := func(finalizer string) {
		if !slices.Contains(obj.GetFinalizers(), finalizer) {
			obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
		}
	}
	switch obj := obj.(type) {
	case *corev1.Pod:
		obj.Status.Phase = corev1.PodPending
	case *corev1.PersistentVolumeClaim:
		obj.Status.Phase = corev1.ClaimPending
		protect(ClaimProtection)
	case *corev1.PersistentVolume:
		obj.Status.Phase = corev1.VolumePending
		protect(VolumeProtection)
	}
}

// generateName returns a suffix that looks random, so that nothing can lean on names being in order, but that
// depends only on how many names had this prefix, so that runs can be compared.
func (s *Store) generateName(prefix string) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	s.generated[prefix]++
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(strconv.Itoa(s.generated[prefix]) + prefix))
	sum := hash.Sum64()
	suffix := make([]byte, 5)
	for i := range suffix {
		suffix[i] = alphabet[sum%uint64(len(alphabet))]
		sum /= uint64(len(alphabet))
	}
	return prefix + string(suffix)
}

// update checks a client's new version of an object and stores it. A write to the status subresource changes the
// status alone, and any other write changes everything else.
func (s *Store) update(kind schema.GroupVersionKind, stored, sent client.Object, statusOnly bool) (client.Object, error) {
	if version := sent.GetResourceVersion(); version != "" && version != stored.GetResourceVersion() {
		return nil, apierrors.NewConflict(resource(kind), stored.GetName(),
			errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	}
	if uid := sent.GetUID(); uid != "" && uid != stored.GetUID() {
		return nil, preconditionFailed(kind, stored, "UID")
	}
	if statusOnly {
		if errs := metav1validation.ValidateConditions(changedConditions(stored, sent), field.NewPath("status", "conditions")); len(errs) > 0 {
			return nil, invalid(kind, stored, errs...)
		}
		next := stored.DeepCopyObject().(client.Object)
		copyStatus(next, sent)
		return s.replace(kind, stored, next), nil
	}
	if err := validateMetadata(kind, stored, sent); err != nil {
		return nil, err
	}
	copyStatus(sent, stored)
	sent.SetUID(stored.GetUID())
	sent.SetResourceVersion(stored.GetResourceVersion())
	sent.SetGeneration(stored.GetGeneration())
	sent.SetCreationTimestamp(stored.GetCreationTimestamp())
	sent.SetDeletionTimestamp(stored.GetDeletionTimestamp())
	sent.SetDeletionGracePeriodSeconds(stored.GetDeletionGracePeriodSeconds())
	return s.replace(kind, stored, sent), nil
}

func validateMetadata(kind schema.GroupVersionKind, stored, sent client.Object) error {
	path := field.NewPath("metadata")
	var errs field.ErrorList
	if stored.GetDeletionTimestamp() != nil {
		errs = apivalidation.ValidateNoNewFinalizers(sent.GetFinalizers(), stored.GetFinalizers(), path.Child("finalizers"))
	}
	known := stored.GetAnnotations()
	for key, value := range sent.GetAnnotations() {
		if _, checked := known[key]; !checked {
			errs = append(errs, apivalidation.ValidateAnnotations(map[string]string{key: value}, path.Child("annotations"))...)
		}
	}
	if len(errs) > 0 {
		return invalid(kind, stored, errs...)
	}
	return nil
}

// replace stores the next version of an object and returns it. A write that changes nothing makes no new version.
func (s *Store) replace(kind schema.GroupVersionKind, stored, next client.Object) client.Object {
	if reflect.DeepEqual(stored, next) {
		return stored
	}
	if !sameSpec(stored, next) {
		next.SetGeneration(stored.GetGeneration() + 1)
	}
	next.SetResourceVersion(s.nextVersion())
	if next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0 && ptr.Deref(next.GetDeletionGracePeriodSeconds(), 0) == 0 {
		s.commit(kind, stored, nil)
	} else {
		s.commit(kind, stored, next)
	}
	return next
}

func (s *Store) delete(kind schema.GroupVersionKind, stored client.Object, gracePeriod *int64) {
	var grace int64
	if pod, isPod := stored.(*corev1.Pod); isPod && isRunningSomewhere(pod) {
		grace = ptr.Deref(gracePeriod, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
	}
	if stored.GetDeletionTimestamp() != nil && grace >= ptr.Deref(stored.GetDeletionGracePeriodSeconds(), 0) {
		return
	}
	next := stored.DeepCopyObject().(client.Object)
	next.SetDeletionTimestamp(new(s.timestamp(time.Duration(grace) * time.Second)))
	next.SetDeletionGracePeriodSeconds(&grace)
	next.SetGeneration(stored.GetGeneration() + 1)
	s.replace(kind, stored, next)
}

func isRunningSomewhere(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func checkPreconditions(kind schema.GroupVersionKind, stored client.Object, preconditions *metav1.Preconditions) error {
	switch {
	case preconditions == nil:
		return nil
	case preconditions.UID != nil && *preconditions.UID != stored.GetUID():
		return preconditionFailed(kind, stored, "UID")
	case preconditions.ResourceVersion != nil && *preconditions.ResourceVersion != stored.GetResourceVersion():
		return preconditionFailed(kind, stored, "resourceVersion")
	}
	return nil
}

func (s *Store) nextVersion() string {
	return strconv.FormatInt(s.revision+1, 10)
}

// timestamp has whole seconds, as it would after a trip through JSON.
func (s *Store) timestamp(fromNow time.Duration) metav1.Time {
	return metav1.NewTime(s.clock.Now().Add(fromNow).Truncate(time.Second))
}

func resource(kind schema.GroupVersionKind) schema.GroupResource {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return plural.GroupResource()
}

func invalid(kind schema.GroupVersionKind, obj client.Object, errs ...*field.Error) error {
	return apierrors.NewInvalid(kind.GroupKind(), obj.GetName(), errs)
}

func preconditionFailed(kind schema.GroupVersionKind, stored client.Object, what string) error {
	return apierrors.NewConflict(resource(kind), stored.GetName(),
		fmt.Errorf("precondition failed: the %s has another %s", strings.ToLower(kind.Kind), what))
}
