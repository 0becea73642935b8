package scenarios

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("A copy to a thin pool", func() {
	const world = "linstorVersion: 1.33.3\npools: [{name: w, nodes: [n1, n2, n3]}]\n"

	It("is a full sync for a replica that is in use", func() {
		r := start(world + "volumes: [{name: db, replicas: [n1, n2], usedOn: n3}]")
		r.ScaleDown("n1")
		r.RunUntil(released(r, "n1"))
		Expect(r.Volume("db").Replicas).To(ContainElement(And(HaveField("Node", "n3"), HaveField("Diskful", true), HaveField("Holed", false))))
		Expect(linstorWrites(r, http.MethodPut, "/volume-definitions/0")).To(HaveLen(1))
		Expect(r.Volume("db").Volumes[0].Props).To(HaveKeyWithValue(linstorsim.PropFirstGeneration, "0000000000000004"))
	})

	It("skips unwritten blocks for a replica that is new", func() {
		r := start("pools: [{name: w, nodes: [n1, n2, n3, n4]}]\nvolumes: [{name: db, replicas: [n1, n2, n3]}]")
		r.ScaleDown("n1")
		r.RunUntil(released(r, "n1"))
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2", "n3", "n4"))
		Expect(linstorWrites(r, http.MethodPut, "/volume-definitions/0")).To(BeEmpty())
	})
})
