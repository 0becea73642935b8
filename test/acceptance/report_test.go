package acceptance

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The report", func() {
	lost := fmt.Errorf("%w on n4", errDataLost)

	It("shows what evacuate has lost beside decant's outcome, and does not fail for it", func() {
		r := &report{found: &inventory{}, results: []*result{
			{scenario: scenario{name: "port-closed"}},
			{scenario: scenario{name: "port-closed", evacuate: true}, finding: lost},
		}}
		var out strings.Builder
		r.write(&out)
		Expect(out.String()).To(MatchRegexp(`(?m)^port-closed +passed +lost data$`))
		Expect(r.verdict()).To(Succeed())
	})

	It("fails for a loss under decant, for a fault that missed, and if nothing ran", func() {
		r := &report{results: []*result{{scenario: scenario{name: "a"}, err: lost}, {scenario: scenario{name: "b"}, err: missed("late")}}}
		Expect(r.verdict()).To(MatchError("failed: a, b"))
		Expect(r.results[0].summary()).To(Equal("FAILED, data lost"))
		Expect(r.results[1].summary()).To(Equal("FAILED, fault missed"))
		Expect((&report{results: []*result{{skipped: "why"}}}).verdict()).To(MatchError("no case has run"))
	})
})
