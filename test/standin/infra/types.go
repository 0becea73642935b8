// Package infra is the API of a Cluster API infrastructure provider whose hosts are simulated.
// It holds the least that the provider contract asks for.
package infra

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The provider's kinds.
const (
	ClusterKind         = "HostCluster"
	MachineKind         = "HostMachine"
	MachineTemplateKind = "HostMachineTemplate"
)

// GroupVersion is in the group that Cluster API's own roles already cover.
var GroupVersion = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1alpha1"}

// AddToScheme registers the provider's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&HostCluster{}, &HostClusterList{},
		&HostMachine{}, &HostMachineList{},
		&HostMachineTemplate{}, &HostMachineTemplateList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Status is what Cluster API reads from a HostCluster or HostMachine.
type Status struct {
	Initialization Initialization `json:"initialization,omitzero"`
}

// Initialization says whether the infrastructure has come up.
type Initialization struct {
	Provisioned bool `json:"provisioned,omitempty"`
}

// HostCluster is the infrastructure of a Cluster.
type HostCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Status Status `json:"status,omitzero"`
}

// HostMachine is the host of a Machine. Deleting it destroys the host and its disks.
type HostMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   HostMachineSpec `json:"spec"`
	Status Status          `json:"status,omitzero"`
}

// HostMachineSpec identifies a host once it has booted.
type HostMachineSpec struct {
	ProviderID string `json:"providerID,omitempty"`
}

// HostMachineTemplate is what a MachineDeployment makes HostMachines from.
type HostMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec HostMachineTemplateSpec `json:"spec"`
}

// HostMachineTemplateSpec wraps the template, as the contract requires.
type HostMachineTemplateSpec struct {
	Template HostMachineTemplateResource `json:"template"`
}

// HostMachineTemplateResource is the content of a new HostMachine.
type HostMachineTemplateResource struct {
	Spec HostMachineSpec `json:"spec"`
}

// HostClusterList is a list of HostClusters.
type HostClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []HostCluster `json:"items"`
}

// HostMachineList is a list of HostMachines.
type HostMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []HostMachine `json:"items"`
}

// HostMachineTemplateList is a list of HostMachineTemplates.
type HostMachineTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []HostMachineTemplate `json:"items"`
}
