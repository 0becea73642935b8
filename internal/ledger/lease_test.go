package ledger_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/ledger"
)

var _ = DescribeTable("A manager's Lease keeps its name in every release",
	func(namespace, watchFilter, name string) {
		Expect(ledger.LeaseName(namespace, watchFilter)).To(Equal(name))
	},
	Entry("for a whole fleet", "", "", "decant-manager"),
	Entry("for a watch filter", "", "green", "decant-manager-1ef147a8"),
	Entry("for a namespace", "default", "", "decant-manager-955361bb"),
)
