package kube

import (
	"encoding/json"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// patched returns a copy of a stored object with a patch applied.
func (s *Store) patched(kind schema.GroupVersionKind, stored client.Object, patchType types.PatchType, patch []byte) (client.Object, error) {
	document, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	switch patchType {
	case types.MergePatchType:
		document, err = jsonpatch.MergePatch(document, patch)
	case types.StrategicMergePatchType:
		document, err = strategicpatch.StrategicMergePatch(document, patch, stored)
	default:
		return nil, unsupported(string(patchType))
	}
	next := s.blank(kind)
	if err == nil {
		err = json.Unmarshal(document, next)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("patching %s %s: %v", kind.Kind, stored.GetName(), err))
	}
	return withoutKind(next), nil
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
	if errs := metav1validation.ValidateConditions(config.Status.Conditions, field.NewPath("status", "conditions")); len(errs) > 0 {
		return invalid(kind, stored, errs...)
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
