package scenarios

import (
	"os"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The troubleshooting page", func() {
	matches := func(path, pattern string) []string {
		GinkgoHelper()
		content, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		var found []string
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(content, -1) {
			found = append(found, string(match[1]))
		}
		Expect(found).NotTo(BeEmpty())
		return found
	}

	It("has one entry for each blocker reason, and no other", func() {
		reasons := matches("../../api/v1alpha1/blockers.go", `BlockerReason\s+= "(\w+)"`)
		Expect(matches("../../docs/troubleshooting.md", `(?m)^### (\w+)\s+\w`)).To(ConsistOf(reasons))
	})
})
