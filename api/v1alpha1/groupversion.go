// Package v1alpha1 holds the kinds of the decant.cluster.x-k8s.io group.
//
// +kubebuilder:object:generate=true
// +groupName=decant.cluster.x-k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of these kinds.
var GroupVersion = schema.GroupVersion{Group: "decant.cluster.x-k8s.io", Version: "v1alpha1"}

// AddToScheme registers these kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&EvacuationPolicy{}, &EvacuationPolicyList{},
		&NodeEvacuation{}, &NodeEvacuationList{}, &NodeMaintenance{}, &NodeMaintenanceList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
