package faults

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

// frozenScenario is a file in testdata. Each reaches a state that few random worlds do, and is written out because
// a seed draws another world whenever the generator changes.
type frozenScenario struct {
	// Seed is the one that first drew it, and that still stands for it. A scenario that was reduced has none.
	Seed int `json:"seed"`
	scenario

	file string
}

func frozenScenarios() []frozenScenario {
	GinkgoHelper()
	files, err := filepath.Glob("testdata/*.yaml")
	Expect(err).NotTo(HaveOccurred())
	Expect(files).NotTo(BeEmpty())
	frozen := make([]frozenScenario, len(files))
	for i, file := range files {
		text, err := os.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		frozen[i] = frozenScenario{Seed: -1, file: file}
		Expect(yaml.UnmarshalStrict(text, &frozen[i])).To(Succeed(), file)
		Expect(frozen[i].Incidents).NotTo(BeEmpty(), file)
	}
	return frozen
}

var _ = Describe("A frozen scenario", Label("frozen"), func() {
	It("keeps every promise, and either finishes or rests on a true blocker", func() {
		frozen := frozenScenarios()
		failures := attemptAll(len(frozen), func(t *trial, index int) { frozen[index].run(t) })
		if len(failures) > 0 {
			frozen[failures[0].index].explainFailure()
			Fail(summary(failures, len(frozen), func(index int) string { return frozen[index].file }))
		}
	})
})
