package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
)

// A policy that selects nothing has no Cluster to be reported under, so this gauge has labels of its own.
var policyProtected = prometheus.NewGaugeVec(prometheus.GaugeOpts{
	Name: "decant_policy_protected",
	Help: "Whether an EvacuationPolicy's condition Protected is true (1) or not (0).",
}, []string{"policy_namespace", "policy_name"})

// PublishPolicy says whether a policy protects all that it should.
func PublishPolicy(policy types.NamespacedName, protected bool) {
	policyProtected.WithLabelValues(policy.Namespace, policy.Name).Set(oneIf(protected))
}

// ForgetPolicy removes a policy's series.
func ForgetPolicy(policy types.NamespacedName) {
	policyProtected.DeleteLabelValues(policy.Namespace, policy.Name)
}
