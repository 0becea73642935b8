package linstorsim_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	sim "github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("A new disk", func() {
	var c *cluster
	BeforeEach(func() { c = newCluster(sim.Options{}, "n1", "n2", "n3") })
	seed := func(spec sim.DefinitionSpec) {
		GinkgoHelper()
		spec.Name, spec.Replicas = "v1", sim.On("n1")
		if spec.Volumes == nil {
			spec.Volumes = tenGiB
		}
		Expect(c.AddDefinition(spec)).To(Succeed())
	}
	create := func(node string) reply { return c.post(resource("v1", node), "{}") }
	under := func(layer string) []string { return []string{sim.LayerDRBD, layer, sim.LayerStorage} }

	It("is refused under LUKS while the passphrase is locked", func() {
		Expect(c.get("encryption/passphrase").Body).To(MatchJSON(`{"status":"unset"}`))
		seed(sim.DefinitionSpec{Layers: under(sim.LayerLUKS)})
		c.SetPassphrase(sim.PassphraseLocked)
		Expect(c.get("encryption/passphrase").Body).To(MatchJSON(`{"status":"locked"}`))
		Expect(create("n2")).To(answer(500, 998))
		c.SetPassphrase(sim.PassphraseUnlocked)
		Expect(create("n2").Status).To(Equal(201))
	})

	It("allocates its whole size under LUKS, though it is thin", func() {
		seed(sim.DefinitionSpec{Layers: under(sim.LayerLUKS), Volumes: []sim.VolumeSpec{{Size: 10 * gib, Used: gib}}})
		Expect(c.CreateReplica("v1", sim.ReplicaSpec{Node: "n2"})).To(Succeed())
		c.settle()
		Expect([]int64{c.Pools("n1")[0].Free, c.Pools("n2")[0].Free}).To(Equal([]int64{99 * gib, 90 * gib}))
	})

	DescribeTable("is refused until its node has the pool that a property names", func(layers []string, key string) {
		seed(sim.DefinitionSpec{Layers: layers, Props: sim.Props{key: "fast"}})
		Expect(create("n2")).To(answer(500, 998))
		Expect(c.AddPool("n2", sim.PoolSpec{Name: "fast", Capacity: gib})).To(Succeed())
		Expect(create("n2").Status).To(Equal(201))
	},
		Entry("for DRBD's metadata", nil, sim.PropMetaPool),
		Entry("for dm-cache", under(sim.LayerCache), sim.PropCachePool),
		Entry("for dm-writecache", under(sim.LayerWritecache), sim.PropWritecachePool),
		Entry("for bcache", under(sim.LayerBcache), sim.PropBcachePool),
	)

	It("is refused beyond the peer slots of the replicas that exist", func() {
		seed(sim.DefinitionSpec{PeerSlots: 1})
		Expect(c.put("resource-definitions/v1", `{"drbd_peer_slots":7}`).Status).To(Equal(200))
		Expect(create("n2").Status).To(Equal(201))
		Expect(c.raw("v1", "n1")).To(ContainSubstring(`"peer_slots":1`))
		Expect(create("n3")).To(answer(500, 993))
	})

	It("is refused a pool with larger blocks once the volume has been used", func() {
		Expect(c.SetPoolProps("n2", "", sim.Props{sim.PropMinIOSize: "4096"})).To(Succeed())
		seed(sim.DefinitionSpec{})
		Expect(c.get("resource-definitions/v1/volume-definitions").Body).To(ContainSubstring(`block-size":"512","Linstor/Drbd/freeze-block-size":"True"`))
		Expect(create("n2")).To(answer(500, 244))

		Expect(c.Provision(sim.DefinitionSpec{Name: "unused", Volumes: tenGiB, Replicas: sim.On("n1", "n3")})).To(Succeed())
		Expect(c.create("unused", "n2")).To(Succeed())
		Expect(c.get("resource-definitions/unused/volume-definitions").Body).To(ContainSubstring(`block-size":"4096"}`))
	})

	It("is refused beyond a thin pool's oversubscription", func() {
		seed(sim.DefinitionSpec{Volumes: []sim.VolumeSpec{{Size: 150 * gib, Used: gib}}})
		Expect(c.SetPoolProps("n2", "", sim.Props{"MaxOversubscriptionRatio": "1"})).To(Succeed())
		Expect(create("n2")).To(answer(500, 206))
		Expect(create("n3").Status).To(Equal(201))
	})

	DescribeTable("is placed only where the minimum stays free", func(minimum string, placed bool) {
		seed(sim.DefinitionSpec{Volumes: []sim.VolumeSpec{{Size: gib}}})
		Expect(c.SetControllerProps(sim.Props{"MaxOversubscriptionRatio": "1", sim.PropMinThinFree: minimum})).To(Succeed())
		Expect(c.FillPool("n2", "", 5*gib)).To(Succeed())
		Expect(c.FillPool("n3", "", 0)).To(Succeed())
		Expect(c.addOne("v1") == nil).To(Equal(placed))
	}, Entry(nil, "", false), Entry(nil, "4.5%", true), Entry(nil, "5.2GB", true), Entry(nil, "5.2 GiB", false))

	It("has each volume in its own pool, unless the request names one", func() {
		for _, node := range []string{"n1", "n2", "n3"} {
			Expect(c.AddPool(node, sim.PoolSpec{Name: "fast", Capacity: 10 * gib})).To(Succeed())
		}
		seed(sim.DefinitionSpec{Volumes: []sim.VolumeSpec{{Size: 10 * gib}, {Size: gib, Props: sim.Props{"StorPoolName": "fast"}}}})
		Expect(create("n2").Status).To(Equal(201))
		c.settle()
		Expect(c.post(resource("v1", "n3"), `{"resource":{"props":{"StorPoolName":"DfltStorPool"}}}`).Status).To(Equal(201))
		c.settle()
		Expect(c.view("v1", "n2").Volumes).To(HaveExactElements(HaveField("StoragePoolName", sim.DefaultPool), HaveField("StoragePoolName", "fast")))
		Expect(c.Pools("n2")).To(HaveExactElements(HaveField("Free", 90*gib), HaveField("Free", 9*gib)))
		Expect(c.Pools("n3")).To(HaveExactElements(HaveField("Free", 89*gib), HaveField("Free", 10*gib)))
	})

	It("comes to a diskless Primary by auto-diskful, whatever the balancer's switch says", func() {
		c.volume("v1", "n1")
		Expect(c.SetDefinitionProps("v1", sim.Props{sim.PropAutoDiskful: "5", sim.PropBalanceEnabled: "false"})).To(Succeed())
		Expect(c.Attach("v1", "n2")).To(Succeed())
		Expect(c.SetInUse("v1", "n2", true)).To(Succeed())
		c.clock.Step(4 * time.Minute)
		Expect(c.truth("v1").DiskfulNodes()).To(ConsistOf("n1"))
		Expect(c.layout("v1")).To(Equal("n2"))
	})

	DescribeTable("brings no tiebreaker", func(set sim.Props, remove ...string) {
		Expect(c.SetControllerProps(set, remove...)).To(Succeed())
		c.volume("v1", "n1", "n2")
		Expect(c.layout("v1")).To(Equal("n1 n2"))
	},
		Entry("with quorum all", sim.Props{sim.PropQuorum: "all"}),
		Entry("with a number for quorum", sim.Props{sim.PropQuorum: "2"}),
		Entry("if the setting is removed from the controller", nil, sim.PropAutoTiebreaker),
	)
})

var _ = Describe("A failed pool", func() {
	DescribeTable("shows an error", func(provider sim.Provider, query string, shown bool) {
		c := newCluster(sim.Options{})
		c.node("n1", nil, sim.PoolSpec{Provider: provider, Capacity: gib})
		Expect(c.FailPool("n1", "")).To(Succeed())
		Expect(strings.Contains(c.get("view/storage-pools"+query).Body, "reports")).To(Equal(shown))
	},
		Entry("if it is thin", sim.LVMThin, "", true),
		Entry("but not in the cached view", sim.LVMThin, "?cached=true", false),
		Entry("and never if it is thick", sim.LVM, "", false),
	)
})
