package scenarios

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

var _ = Describe("What LINSTOR would refuse is found before any eviction", func() {
	// withRaw adds the resource raw, of 8Gi with 1Gi written, to a world whose node n1 also has a pod to evict.
	withRaw := func(pools string, edit func(*linstorsim.DefinitionSpec)) *rig.Rig {
		r := start(pools + "volumes: [{name: db, size: 16Mi, replicas: [n1], usedOn: n1}]")
		spec := linstorsim.DefinitionSpec{Name: "raw", Volumes: []linstorsim.VolumeSpec{{Size: 8 * gib, Used: gib}}, Replicas: linstorsim.On("n1")}
		edit(&spec)
		Expect(r.Linstor.AddDefinition(spec)).To(Succeed())
		return r
	}
	expectNoTarget := func(r *rig.Rig, phrases ...string) {
		GinkgoHelper()
		r.ScaleDown("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "raw", phrases...))
	}
	encrypted := func(spec *linstorsim.DefinitionSpec) {
		spec.Layers = []string{linstorsim.LayerDRBD, linstorsim.LayerLUKS, linstorsim.LayerStorage}
	}

	It("for a master key that is locked, until it is entered", func() {
		r := withRaw(twoNodes, encrypted)
		r.Linstor.SetPassphrase(linstorsim.PassphraseLocked)
		expectNoTarget(r, "master key is locked", "enter-passphrase")
		r.Linstor.SetPassphrase(linstorsim.PassphraseUnlocked)
		finish(r)
	})

	It("for an encrypted thin volume whose whole size does not fit", func() {
		r := withRaw("pools: [{name: w, nodes: [n1], capacity: 20Gi}, {name: small, nodes: [n2], capacity: 4Gi}]\n", encrypted)
		r.Linstor.SetPassphrase(linstorsim.PassphraseUnlocked)
		expectNoTarget(r, "less than 8 GiB free")
	})

	It("for too few peer slots", func() {
		r := withRaw(threeNodes, func(spec *linstorsim.DefinitionSpec) { spec.PeerSlots, spec.Replicas = 1, linstorsim.On("n1", "n2") })
		expectNoTarget(r, "only 1 peer slots", "minReplicas")
	})

	It("for a node that is told to skip its disks", func() {
		r := withRaw(twoNodes, func(*linstorsim.DefinitionSpec) {})
		Expect(r.Linstor.SetNodeProps("n2", linstorsim.Props{"DrbdOptions/SkipDisk": "True"})).To(Succeed())
		r.ScaleDown("n1")
		r.Run(time.Minute)
		Expect(r.Blockers("n1")).To(ContainElement(blocker(v1alpha1.BlockerNoTarget, "raw", "n2: DrbdOptions/SkipDisk is set")))
		Expect(r.Hooks("n1").PreDrain).To(BeTrue())
	})

	It("for a missing metadata pool", func() {
		r := withRaw(twoNodes, func(*linstorsim.DefinitionSpec) {})
		Expect(r.Linstor.SetDefinitionProps("raw", linstorsim.Props{"StorPoolNameDrbdMeta": "meta"})).To(Succeed())
		expectNoTarget(r, "no working pool meta")
	})

	It("for a thin pool that other volumes have oversubscribed", func() {
		r := start("pools: [{name: w, nodes: [n1, n2], capacity: 10Gi}]\n" +
			"volumes: [{name: db, size: 20Gi, used: 1Mi, replicas: [n1], usedOn: n1}, {name: sparse, size: 190Gi, used: 1Mi, replicas: [n2]}]")
		r.ScaleDown("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "default/db", "oversubscription"))
	})

	It("for a thick pool that has failed with no report", func() {
		r := start("pools: [{name: w, nodes: [n1, n2], thick: true}]\nvolumes: [{name: db, replicas: [n1], usedOn: n1}, {name: other, replicas: [n2]}]")
		Expect(r.Linstor.FailPool("n2", "")).To(Succeed())
		r.ScaleDown("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "default/db", "pvc-other", "has failed"))
	})
})

var _ = DescribeTable("No tiebreaker is made where LINSTOR wants none", func(set linstorsim.Props, unset ...string) {
	r := start(fourNodes + "volumes: [{name: db, replicas: [n1, n2]}]")
	voter := r.Volume("db").TiebreakerNodes()[0]
	Expect(r.Linstor.SetControllerProps(set, unset...)).To(Succeed())
	r.ScaleDown(voter)
	r.Settle()
	Expect(r.Machine(voter)).To(BeNil())
	Expect(r.Volume("db").TiebreakerNodes()).To(BeEmpty())
	Expect(r.Volume("db").Props).NotTo(Or(HaveKey("Aux/decant/volume"), HaveKey(linstorsim.PropAutoTiebreaker)))
},
	Entry("with automatic tiebreakers unset", nil, linstorsim.PropAutoTiebreaker),
	Entry("with a quorum of all", linstorsim.Props{linstorsim.PropQuorum: "all"}),
)
