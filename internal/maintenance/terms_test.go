package maintenance

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/api/v1alpha1"
)

func TestMaintenance(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Maintenance")
}

// Nodes hold these hashes. One that changed would take Ready away from a node that may be down.
var _ = DescribeTable("The hash of a request's terms is what the first release stored", func(text, hash string) {
	var spec v1alpha1.NodeMaintenanceSpec
	Expect(yaml.UnmarshalStrict([]byte(text), &spec)).To(Succeed())
	Expect(termsOf(&spec).hash).To(Equal(hash))
},
	Entry("with no drain", "{}", "23e412c0cdf6"),
	Entry("with the default drain", "{drainSpec: {}}", "1b3a17f2badc"),
	Entry("for an evacuation", "{storage: Evacuate, lastReplica: Move}", "117c14b8ef0d"),
	Entry("with every field", `drainSpec: {
  force: true, deleteEmptyDir: true, podSelector: "a in (b, c)", podEvictionFilters: [{byResourceNameRegex: "<gpu>"}],
  pods: {daemonSet: Evict, statefulSet: Skip, unreplicated: Block, emptyDir: Evict, protected: Block, protectedAnnotations: [keep=true]},
  timeoutSeconds: 60, maxGracePeriodSeconds: 30, evictionHeadroomSeconds: 0, disableEviction: true, onFailure: Stop}`, "3534ef918c60"),
)
