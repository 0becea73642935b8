package acceptance

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The variables", func() {
	casesOf := func(changes ...string) (ids []string) {
		GinkgoHelper()
		config, err := readConfig(changes...)
		Expect(err).NotTo(HaveOccurred())
		for _, s := range config.cases {
			ids = append(ids, s.id())
		}
		return ids
	}

	It("inject no fault unless they say so", func() {
		Expect(casesOf()).To(HaveExactElements("rollout"))
		Expect(casesOf("FAULTS", "yes")).To(ContainElements("rollout", "pool-full", "evacuate-peer-cut"))
		Expect(casesOf("FAULTS", "yes", "CASES", "lvs-hung,rollout")).To(HaveExactElements("lvs-hung", "rollout"))
	})

	DescribeTable("are refused by name", func(name, value, message string) {
		_, err := readConfig(name, value)
		Expect(err).To(MatchError(ContainSubstring(message)))
	},
		Entry(nil, "LINSTOR_URL", "linstor.invalid:3370", "set LINSTOR_URL"),
		Entry(nil, "NODE_SHELL", " ", "set NODE_SHELL"),
		Entry(nil, "NODES", "", "set NODES"),
		Entry(nil, "NODES", "n1 n2 n3", "set NODES"),
		Entry(nil, "NODES", "n1 n2 n3 n1", "set NODES"),
		Entry(nil, "NODES", "n1 n2 n3 -oX", `NODES has "-oX"`),
		Entry(nil, "FAULTS", "true", "yes or no"),
		Entry(nil, "CASES", "peer-cut", "needs FAULTS=yes"),
		Entry(nil, "CASES", "rolout", "the cases are rollout, "),
		Entry(nil, "CSI_DRIVER", "./no-such-driver", "CSI_DRIVER must be"),
		Entry(nil, "TIMEOUT", "3h", "at most"),
	)

	It("skip the cases that lack KILL_CONTROLLER, and only those", func() {
		config, err := readConfig("FAULTS", "yes", "CASES", "delete-cut evacuate-controller-killed peer-cut")
		Expect(err).NotTo(HaveOccurred())
		r := &runner{config: config, cluster: &cluster{found: &inventory{Thin: "thin"}}}
		Expect(config.cases).To(HaveExactElements(
			WithTransform(r.reasonToSkip, Equal("it needs KILL_CONTROLLER")),
			WithTransform(r.reasonToSkip, Equal("it needs KILL_CONTROLLER")),
			WithTransform(r.reasonToSkip, BeEmpty()),
		))
	})
})
