package kube

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// reader serves reads from the live tables or from a snapshot of them.
type reader struct {
	store *Store
	list  func(schema.GroupVersionKind) []client.Object
}

func (r reader) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	kind := r.store.Kind(obj)
	if err := r.store.checkServed(kind); err != nil {
		return err
	}
	stored := find(r.list(kind), key.Namespace, key.Name)
	if stored == nil {
		return apierrors.NewNotFound(resource(kind), key.Name)
	}
	return reply(kind, stored, obj)
}

func (r reader) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	kind := r.store.Kind(list)
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	if err := r.store.checkServed(kind); err != nil {
		return err
	}
	options := (&client.ListOptions{}).ApplyOptions(opts)

	table := r.list(kind)
	selected := make([]client.Object, 0, len(table))
	for _, obj := range table {
		match, err := matches(obj, options)
		if err != nil {
			return err
		}
		if match {
			selected = append(selected, obj)
		}
	}

	items := topField(list, "Items")
	items.Set(reflect.MakeSlice(items.Type(), len(selected), len(selected)))
	for i, stored := range selected {
		item := items.Index(i).Addr().Interface().(client.Object)
		if copyCommonKind(stored, item) {
			continue
		}
		if err := reply(kind, stored, item); err != nil {
			return err
		}
	}
	return nil
}

// copyCommonKind saves the large allocation that reply makes for each item, for the kinds listed most.
func copyCommonKind(stored, into client.Object) bool {
	return copyAs[corev1.Pod](stored, into) || copyAs[corev1.Node](stored, into) ||
		copyAs[corev1.PersistentVolume](stored, into) || copyAs[corev1.PersistentVolumeClaim](stored, into)
}

func copyAs[T any, P interface {
	*T
	client.Object
	DeepCopyInto(*T)
}](stored, into client.Object) bool {
	target, isKind := into.(P)
	if isKind {
		stored.(P).DeepCopyInto(target)
	}
	return isKind
}

func matches(obj client.Object, options *client.ListOptions) (bool, error) {
	if options.Namespace != "" && obj.GetNamespace() != options.Namespace {
		return false, nil
	}
	if options.LabelSelector != nil && !options.LabelSelector.Matches(labels.Set(obj.GetLabels())) {
		return false, nil
	}
	if options.FieldSelector == nil {
		return true, nil
	}
	selectable := fields.Set{"metadata.name": obj.GetName(), "metadata.namespace": obj.GetNamespace()}
	if pod, isPod := obj.(*corev1.Pod); isPod {
		selectable["spec.nodeName"] = pod.Spec.NodeName
		selectable["status.phase"] = string(pod.Status.Phase)
	}
	for _, requirement := range options.FieldSelector.Requirements() {
		if !selectable.Has(requirement.Field) {
			return false, apierrors.NewBadRequest(fmt.Sprintf("field label not supported: %s", requirement.Field))
		}
	}
	return options.FieldSelector.Matches(selectable), nil
}
