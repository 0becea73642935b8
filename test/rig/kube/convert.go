package kube

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// isGeneric reports whether the Go type can stand for any kind, so that only the value says which.
func isGeneric(obj runtime.Object) bool {
	switch obj.(type) {
	case *unstructured.Unstructured, *unstructured.UnstructuredList, *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return true
	}
	return false
}

// receive copies a client's object into the type in which its kind is stored.
func (s *Store) receive(kind schema.GroupVersionKind, sent client.Object) (client.Object, error) {
	generic, isUnstructured := sent.(*unstructured.Unstructured)
	if !isUnstructured || !s.scheme.Recognizes(kind) {
		return withoutKind(sent.DeepCopyObject().(client.Object)), nil
	}
	typed, err := s.scheme.New(kind)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(generic.Object, typed)
	}
	if err != nil {
		return nil, fmt.Errorf("decoding %s %s: %w", kind.Kind, sent.GetName(), err)
	}
	return withoutKind(typed.(client.Object)), nil
}

// withoutKind clears the kind of a typed object, as a real client's decoder does.
func withoutKind(obj client.Object) client.Object {
	if !isGeneric(obj) {
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return obj
}

// reply overwrites a client's object with a copy of a stored one.
func reply(kind schema.GroupVersionKind, stored client.Object, into runtime.Object) error {
	if reflect.TypeOf(stored) == reflect.TypeOf(into) {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(stored.DeepCopyObject()).Elem())
		return nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(stored.DeepCopyObject())
	if generic, isUnstructured := into.(*unstructured.Unstructured); isUnstructured {
		generic.Object = fields
	} else if err == nil {
		reflect.ValueOf(into).Elem().SetZero()
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, into)
	}
	if err != nil {
		return fmt.Errorf("converting %s %s: %w", kind.Kind, stored.GetName(), err)
	}
	into.GetObjectKind().SetGroupVersionKind(kind)
	return nil
}

// copyStatus makes two objects of one type share a status. With a nil source it clears the status.
func copyStatus(to, from client.Object) {
	if generic, isUnstructured := to.(*unstructured.Unstructured); isUnstructured {
		delete(generic.Object, "status")
		if source, given := from.(*unstructured.Unstructured); given && source.Object["status"] != nil {
			generic.Object["status"] = source.Object["status"]
		}
		return
	}
	switch status := topField(to, "Status"); {
	case !status.IsValid():
	case from == nil:
		status.SetZero()
	default:
		status.Set(topField(from, "Status"))
	}
}

// changedConditions returns the standard conditions that are new or different in the second object.
func changedConditions(before, after client.Object) []metav1.Condition {
	known := conditionsOf(before)
	return slices.DeleteFunc(slices.Clone(conditionsOf(after)), func(c metav1.Condition) bool { return slices.Contains(known, c) })
}

func conditionsOf(obj client.Object) (conditions []metav1.Condition) {
	if status := topField(obj, "Status"); status.IsValid() {
		if field := status.FieldByName("Conditions"); field.IsValid() {
			conditions, _ = reflect.TypeAssert[[]metav1.Condition](field)
		}
	}
	return conditions
}

func sameSpec(a, b client.Object) bool {
	if generic, isUnstructured := a.(*unstructured.Unstructured); isUnstructured {
		return reflect.DeepEqual(generic.Object["spec"], b.(*unstructured.Unstructured).Object["spec"])
	}
	spec := topField(a, "Spec")
	return !spec.IsValid() || reflect.DeepEqual(spec.Addr().Interface(), topField(b, "Spec").Addr().Interface())
}

func topField(obj runtime.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}
