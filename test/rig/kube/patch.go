package kube

import (
	"fmt"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// patched returns a copy of a stored object with a merge patch applied.
func patched(stored client.Object, patch []byte) (client.Object, error) {
	next := stored.DeepCopyObject().(client.Object)
	var err error
	if generic, isUnstructured := next.(*unstructured.Unstructured); isUnstructured {
		err = mergeUnstructured(generic, patch)
	} else {
		err = merge(reflect.ValueOf(next).Elem(), patch)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("patching %s: %v", stored.GetName(), err))
	}
	return withoutKind(next), nil
}

func mergeUnstructured(obj *unstructured.Unstructured, patch []byte) error {
	document, err := obj.MarshalJSON()
	if err != nil {
		return err
	}
	if document, err = jsonpatch.MergePatch(document, patch); err != nil {
		return err
	}
	return obj.UnmarshalJSON(document)
}

// conditioned is an object whose status has the standard conditions.
type conditioned interface {
	client.Object
	GetConditions() []metav1.Condition
	SetConditions([]metav1.Condition)
}

// conditionsConfiguration is the part of an apply configuration that the store understands.
type conditionsConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (c storeClient) applyConditions(content map[string]any) error {
	var config conditionsConfiguration
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(content, &config, true); err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("only conditions can be applied: %v", err))
	}
	kind, stored, err := c.stored(&unstructured.Unstructured{Object: content})
	if err != nil {
		return err
	}
	next, hasConditions := stored.DeepCopyObject().(conditioned)
	if !hasConditions {
		return unsupported("apply to " + kind.Kind)
	}
	conditions := next.GetConditions()
	for _, condition := range config.Status.Conditions {
		if i := slices.IndexFunc(conditions, func(c metav1.Condition) bool { return c.Type == condition.Type }); i >= 0 {
			conditions[i] = condition
		} else {
			conditions = append(conditions, condition)
		}
	}
	next.SetConditions(conditions)
	next.SetUID(config.UID)
	next.SetResourceVersion(config.ResourceVersion)
	_, err = c.store.update(kind, stored, next, true)
	return err
}
