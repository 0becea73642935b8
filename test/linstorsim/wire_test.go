package linstorsim_test

import (
	"net/http"
	"strings"

	linstor "github.com/LINBIT/golinstor"
	"github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("The wire format", func() {
	var c *cluster
	BeforeEach(func() {
		c = newCluster(sim.Options{}, "n1", "n2", "n3")
		c.volume("v1", "n1", "n2")
	})

	It("gives the real signed code for deleting a resource in use", func() {
		Expect(c.SetInUse("v1", "n1", true)).To(Succeed())
		Expect(c.remove(resource("v1", "n1"))).To(And(
			HaveField("Status", 500), HaveField("Body", ContainSubstring(`"ret_code":-4611686018373647387`))))
	})

	DescribeTable("takes the status from the first error, if there is one",
		func(method, path, body string, status, code int) {
			Expect(c.send(method, path, body)).To(answer(status, code))
		},
		Entry("create over a tiebreaker", "POST", resource("v1", "n3"), `{}`, 201, 3),
		Entry("create again", "POST", resource("v1", "n1"), `{}`, 201, 10008),
		Entry("already placed", "POST", "resource-definitions/v1/autoplace", `{"select_filter":{"place_count":2}}`, 201, 1006),
		Entry("no candidate", "POST", "resource-definitions/v1/autoplace", `{"select_filter":{"place_count":4}}`, 500, 996),
		Entry("unknown definition", "POST", resource("v9", "n1"), `{}`, 404, 301),
		Entry("unknown pool", "POST", resource("v1", "n3"), `{"resource":{"props":{"StorPoolName":"ssd"}}}`, 404, 310),
		Entry("absent resource deleted", "DELETE", resource("v1", "n9"), "", 200, 3000),
		Entry("absent node deleted", "DELETE", "nodes/n9", "", 200, 3000),
		Entry("absent node lost", "DELETE", "nodes/n9/lost", "", 200, 3000),
		Entry("unknown node in the resource view", "GET", "view/resources?nodes=n1&nodes=n9", "", 404, 300),
		Entry("unknown node in the pool view", "GET", "view/storage-pools?nodes=n9", "", 404, 300),
		Entry("malformed name", "GET", "view/resources?resources=a.b", "", 500, 202),
		Entry("malformed JSON", "PUT", "nodes/n1", `{`, 500, 998),
		Entry("unknown field", "PUT", "nodes/n1", `{"props":{}}`, 500, 998),
		Entry("unknown property", "PUT", "nodes/n1", `{"override_props":{"Mine":"x"}}`, 500, 213),
		Entry("bad value", "PUT", "nodes/n1", `{"override_props":{"AutoplaceTarget":"never"}}`, 500, 213),
		Entry("long value", "PUT", "nodes/n1", `{"override_props":{"Aux/a":"`+strings.Repeat("x", 4097)+`"}}`, 500, 213),
		Entry("unknown path", "GET", "volumes", "", 404, 998),
		Entry("wrong method", "PUT", "view/resources", "", 405, 998),
	)

	DescribeTable("matches nothing, without an error",
		func(path string) { Expect(c.get(path)).To(Equal(reply{http.StatusOK, "[]"})) },
		Entry(nil, "view/resources?resources=v9"),
		Entry(nil, "view/resources?props=StorPoolName=dfltstorpool"),
		Entry(nil, "view/snapshots?nodes=n9"),
		Entry(nil, "view/storage-pools?nodes=n9&cached=true"),
		Entry(nil, "resource-definitions?props=Aux/mine"),
	)

	It("matches names in any case and returns them as first created", func() {
		Expect(c.view("V1", "N1")).To(And(HaveField("Name", "v1"), HaveField("NodeName", "n1")))
	})

	It("lists the parts of a composite flag and leaves out empty fields", func() {
		Expect(c.view("v1", "n3").Flags).To(ConsistOf("DISKLESS", "DRBD_DISKLESS", "TIE_BREAKER"))
		Expect(c.get("nodes/n1").Body).NotTo(Or(ContainSubstring("flags"), ContainSubstring("props")))
	})

	It("ignores an offset that comes without a limit", func() {
		Expect(c.api.Nodes.GetAll(ctx, &client.ListOpts{Offset: 2})).To(HaveLen(3))
		Expect(c.api.Nodes.GetAll(ctx, &client.ListOpts{Offset: 1, Limit: 1})).To(HaveExactElements(HaveField("Name", "n2")))
	})

	It("sets, filters by and removes properties, all or nothing", func() {
		c.volume("v2", "n1")
		Expect(c.api.ResourceDefinitions.Modify(ctx, "v2", setting("Aux/mine/a", "1"))).To(Succeed())
		Expect(c.api.ResourceDefinitions.GetAll(ctx, client.RDGetAllRequest{Props: []string{"Aux/mine/a"}, WithVolumeDefinitions: true})).To(
			HaveExactElements(HaveField("VolumeDefinitions", HaveExactElements(HaveField("SizeKib", BeEquivalentTo(10<<20))))))

		removal := client.GenericPropsModify{OverrideProps: map[string]string{"Mine": "x"}, DeleteNamespaces: []string{"Aux/mine"}}
		Expect(c.api.ResourceDefinitions.Modify(ctx, "v2", removal)).To(failWith(linstor.FailInvldProp))
		Expect(c.truth("v2").Props).To(HaveKey("Aux/mine/a"))
		removal.OverrideProps = nil
		Expect(c.api.ResourceDefinitions.Modify(ctx, "v2", removal)).To(Succeed())
		Expect(c.truth("v2").Props).NotTo(HaveKey("Aux/mine/a"))
	})

	DescribeTable("reports its release",
		func(version, restAPI string) {
			Expect(newCluster(sim.Options{Version: version}).api.Controller.GetVersion(ctx)).To(
				Equal(client.ControllerVersion{Version: version, RestApiVersion: restAPI}))
		},
		Entry(nil, "1.34.0-rc.1", "1.28.0"),
		Entry(nil, "1.33.1", "1.27.0"),
		Entry(nil, "1.32.1", "1.26.0"),
		Entry(nil, "1.29.2", "1.23.0"),
		Entry(nil, "nightly", "1.15.0"),
	)
})
