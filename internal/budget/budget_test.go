package budget_test

import (
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decant-project/decant/internal/budget"
)

// admit names the claims n1, n2 and so on, and returns the grants in their order.
func admit(claims []budget.Claim) (grants []budget.Grant, holders []string) {
	for i := range claims {
		claims[i].Node = fmt.Sprint("n", i+1)
		claims[i].ID = types.UID("uid-" + claims[i].Node)
	}
	byID := budget.Admit(budget.Cluster{}, claims)
	for _, claim := range claims {
		grant := byID[claim.ID]
		if grant.Admitted && (claim.Holder || !claim.Exempt) {
			holders = append(holders, claim.Node)
		}
		Expect(grant.Wait != "").To(Equal(grant.Position > 0))
		grants = append(grants, budget.Grant{Admitted: grant.Admitted, Position: grant.Position})
	}
	return grants, holders
}

var _ = Describe("Admit", func() {
	type (
		claims = []budget.Claim
		grants = []budget.Grant
	)
	in := budget.Grant{Admitted: true}

	DescribeTable("hands out slots",
		func(asked claims, want grants, wantHolders ...string) {
			got, holders := admit(asked)
			Expect(got).To(Equal(want))
			Expect(holders).To(HaveExactElements(wantHolders))
		},
		Entry("in order, and queues the rest",
			claims{{Slots: 2}, {Slots: 2}, {Slots: 2}, {Slots: 2}}, grants{in, in, {Position: 1}, {Position: 2}}, "n1", "n2"),
		Entry("to all when there is no limit", claims{{}, {}, {}}, grants{in, in, in}, "n1", "n2", "n3"),
		Entry("counting a holder that is served later", claims{{Slots: 1}, {Slots: 1, Holder: true}}, grants{{Position: 1}, in}, "n2"),
		Entry("taking none back when the limit is lowered",
			claims{{Slots: 1, Holder: true}, {Slots: 1, Holder: true}, {Slots: 1}}, grants{in, in, {Position: 1}}, "n1", "n2"),
		Entry("leaving a stuck holder its own", claims{{Slots: 1, Holder: true, Stuck: true}, {Slots: 1}}, grants{in, {Position: 1}}, "n1"),
		Entry("past a node that cannot go", claims{{Slots: 1, Stuck: true}, {Slots: 1}}, grants{{}, in}, "n2"),
		Entry("but none to a node that needs none, even behind a queue",
			claims{{Slots: 1}, {Slots: 1}, {Slots: 1, Exempt: true}}, grants{in, {Position: 1}, in}, "n1"),
		Entry("counting an exempt node while its slot is on record",
			claims{{Slots: 1, Holder: true, Exempt: true}, {Slots: 1}}, grants{in, {Position: 1}}, "n1"),
		Entry("without letting a wider policy jump the queue",
			claims{{Slots: 1, Holder: true}, {Slots: 1}, {Slots: 0}}, grants{in, {Position: 1}, {Position: 2}}, "n1"),
	)

	It("neither exceeds a limit nor leaves a slot unused", func() {
		random := rand.New(rand.NewPCG(1, 2))
		for range 1000 {
			slots, held, wishing := 1+random.IntN(3), 0, 0
			asked := make(claims, random.IntN(8))
			for i := range asked {
				asked[i] = budget.Claim{Slots: slots, Holder: random.IntN(5) == 0, Exempt: random.IntN(5) == 0, Stuck: random.IntN(5) == 0}
				if asked[i].Holder {
					held++
				} else if !asked[i].Exempt && !asked[i].Stuck {
					wishing++
				}
			}
			_, holders := admit(asked)
			Expect(holders).To(HaveLen(max(held, min(slots, held+wishing))), "%+v", asked)
		}
	})
})
