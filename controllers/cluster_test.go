package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/test/rig"
)

var _ = DescribeTable("The passes of a cluster at rest leave the probes three of LINSTOR's five requests in five minutes",
	func(fault rig.Fault) {
		r := rig.Parse(GinkgoT(), `{pools: [{name: workers, nodes: [n1, n2]}], volumes: [{name: db, replicas: [n1]}]}`)
		requests := 0
		r.Intercept(func(request rig.Request) rig.Fault {
			if request.API != rig.Linstor {
				return rig.NoFault
			}
			requests++
			return fault
		})
		r.Run(time.Hour)
		Expect(requests).To(BeNumerically("~", 18, 6), "one or two in each five minutes")
		Expect(r.Writes()).To(BeEmpty())
	},
	Entry("while it answers", rig.NoFault),
	Entry("while it is down", rig.Refuse),
)
