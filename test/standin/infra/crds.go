package infra

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

type properties = map[string]apiextensionsv1.JSONSchemaProps

// CRDs returns the definitions that a real API server needs for the provider's kinds.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	status := object(properties{"initialization": object(properties{"provisioned": {Type: "boolean"}})})
	machineSpec := object(properties{"providerID": {Type: "string"}})
	return []*apiextensionsv1.CustomResourceDefinition{
		crd(ClusterKind, properties{"status": status}),
		crd(MachineKind, properties{"spec": machineSpec, "status": status}),
		crd(MachineTemplateKind, properties{"spec": object(properties{"template": object(properties{"spec": machineSpec})})}),
	}
}

func object(fields properties) apiextensionsv1.JSONSchemaProps {
	return apiextensionsv1.JSONSchemaProps{Type: "object", Properties: fields}
}

func crd(kind string, fields properties) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name: GroupVersion.Version, Served: true, Storage: true,
		Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: new(object(fields))},
	}
	if _, hasStatus := fields["status"]; hasStatus {
		version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{
			Name: plural + "." + GroupVersion.Group,
			// The label tells Cluster API which of our versions meets its contract.
			Labels: map[string]string{clusterv1.GroupVersion.String(): GroupVersion.Version},
		},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group:    GroupVersion.Group,
			Scope:    apiextensionsv1.NamespaceScoped,
			Names:    apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, ListKind: kind + "List", Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
		},
	}
}
