package health_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/health"
)

func TestHealth(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Health")
}

// gate returns a list of one gate named g, with these further fields.
func gate(fields string) (gates []v1alpha1.HealthGate) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict([]byte("[{name: g, "+fields+"}]"), &gates)).To(Succeed())
	return gates
}

func clusterWith(objects ...client.Object) health.Cluster {
	byName := func(o client.Object) []string { return []string{o.GetName()} }
	return health.Cluster{Kube: fake.NewClientBuilder().WithObjects(objects...).WithIndex(statefulSet("", 0), "metadata.name", byName).Build()}
}

func look(fields string, objects ...client.Object) health.Result {
	GinkgoHelper()
	return health.Evaluate(context.Background(), gate(fields), clusterWith(objects...))[0]
}

func passes() OmegaMatcher { return BeZero() }

func holds(why string) OmegaMatcher { return Equal(health.Result{Holds: "gate g holds: " + why}) }

func isUnknown(why string) OmegaMatcher {
	return Equal(health.Result{Holds: "gate g cannot be evaluated: " + why, Unknown: true})
}

var _ = DescribeTable("A mistyped gate is named, with its field",
	func(fields, cause string) {
		Expect(health.Check(gate(fields), nil)).To(MatchError(HavePrefix("gate g: " + cause)))
		Expect(look(fields).Unknown).To(BeTrue())
	},
	Entry("with nothing to check", "for: 1m", "set either objects or alerts"),
	Entry("a Secret", "objects: {apiVersion: v1, kind: Secret, expression: 'true'}", "objects.kind: a gate reads no Secrets"),
	Entry("a Secret by another spelling", "objects: {apiVersion: ' /v1', kind: ' secretList', expression: 'true'}", "objects.kind: a gate reads no Secrets"),
	Entry("a selector", "objects: {apiVersion: v1, kind: Pod, selector: 'app: db', expression: 'true'}", "objects.selector: "),
	Entry("an assignment", "objects: {apiVersion: v1, kind: Pod, expression: 'self.a = 1'}", "objects.expression: line 1, column 8: "),
	Entry("a field without self", "objects: {apiVersion: v1, kind: Pod, expression: 'status.ready'}",
		"objects.expression: line 1, column 1: undeclared reference to 'status'; a field of the object begins with self"),
	Entry("a number", "objects: {apiVersion: v1, kind: Pod, expression: '1 + 1'}", "objects.expression: it must be true or false"),
	Entry("a password", "alerts: {url: 'http://me:hunter2@example.invalid'}", "alerts.url must begin"),
	Entry("a label", "alerts: {url: 'http://example.invalid', match: {'a=\"b\"} or up{c': d}}", "alerts.match: "),
	Entry("a pattern", "alerts: {url: 'http://example.invalid', ignore: {alertname: '*Down'}}", "alerts.ignore.alertname: "),
)
