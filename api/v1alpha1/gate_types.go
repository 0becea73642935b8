package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HealthGate is a check of your own that must pass before a node is admitted. One that cannot be evaluated holds.
//
// +kubebuilder:validation:XValidation:rule="has(self.objects) != has(self.alerts)",message="set either objects or alerts"
type HealthGate struct {
	// name is how the status refers to the gate.
	//
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9][-_.A-Za-z0-9]*$')",message="must be one word of letters, digits, dots, dashes and underscores"
	Name string `json:"name"`

	// for is how long it must pass without a break, once nothing else keeps the node waiting. The default is 1m.
	//
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') && duration(self) >= duration('0s'))",message="must be a duration such as 30s, 5m or 48h; there is no unit for days"
	// +kubebuilder:default="1m"
	For *metav1.Duration `json:"for,omitempty"`

	// objects passes while an expression is true of chosen objects of the workload cluster.
	//
	// +optional
	Objects *ObjectCheck `json:"objects,omitempty"`

	// alerts passes while no chosen alert is firing in a Prometheus.
	//
	// +optional
	Alerts *AlertCheck `json:"alerts,omitempty"`
}

// ObjectCheck chooses from 1 to 500 objects, and says what must be true of each.
//
// +kubebuilder:validation:XValidation:rule="!(self.apiVersion == 'v1' && self.kind.lowerAscii() == 'secret')",message="a gate reads no Secrets",fieldPath=".kind"
type ObjectCheck struct {
	// apiVersion is that of the objects, such as apps/v1.
	//
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`

	// kind is that of the objects, such as StatefulSet. It cannot be Secret.
	//
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// namespace is where they are. Left out, it is any.
	//
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be the name of a namespace"
	Namespace string `json:"namespace,omitempty"`

	// name chooses only the objects of this name.
	//
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// selector chooses only the objects with these labels, as kubectl's -l does.
	//
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Selector string `json:"selector,omitempty"`

	// expression is CEL, in which self is one object, such as self.status.?readyReplicas.orValue(0) == self.spec.replicas.
	//
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Expression string `json:"expression"`
}

// AlertCheck chooses alerts of a Prometheus. Watchdog, InfoInhibitor and decant's own alerts never count.
//
// +kubebuilder:validation:XValidation:rule="has(self.url) != has(self.service)",message="set either url or service"
type AlertCheck struct {
	// url is the address of the Prometheus, such as http://prometheus.example.com:9090. No credentials are sent.
	//
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@ ]+(/[^?# ]*)?$') && isURL(self)",message="must be http://HOST[:PORT][/PATH] or the same with https, with no query and no credentials"
	URL string `json:"url,omitempty"`

	// service is the Prometheus's Service in the workload cluster, which is reached by port-forward and plain HTTP.
	//
	// +optional
	Service *PrometheusService `json:"service,omitempty"`

	// match has a regular expression for each of some labels, in which letter case does not matter. Only an alert that matches them all counts. Left out, any does.
	//
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	Match map[string]string `json:"match,omitempty"`

	// ignore has the same form. An alert that matches any of them does not count.
	//
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	Ignore map[string]string `json:"ignore,omitempty"`
}

// PrometheusService names a Service that has a selector.
type PrometheusService struct {
	// namespace is the Service's namespace.
	//
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be the name of a namespace"
	Namespace string `json:"namespace"`

	// name is the Service's name.
	//
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be the name of a Service"
	Name string `json:"name"`

	// port is one of the Service's ports. The default is 9090.
	//
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +kubebuilder:default=9090
	Port int32 `json:"port,omitempty"`
}
