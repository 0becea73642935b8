package contract

import (
	"strings"

	lapi "github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/version"
)

func serverVersion(ctx SpecContext) *version.Version {
	GinkgoHelper()
	reply, err := linstor.Controller.GetVersion(ctx)
	Expect(err).NotTo(HaveOccurred())
	parsed, err := version.ParseGeneric(reply.Version)
	Expect(err).NotTo(HaveOccurred())
	return parsed
}

var _ = Describe("The controller", func() {
	It("is a release that decant supports", func(ctx SpecContext) {
		release := serverVersion(ctx)
		AddReportEntry("LINSTOR " + release.String())
		Expect(release.AtLeast(version.MustParseGeneric("1.32.1"))).To(BeTrue(), "it is %s", release)
	})

	It("tells the layers and the free space of an online node", func(ctx SpecContext) {
		node := place.nodes[0]
		Expect(linstor.Nodes.GetAll(ctx)).To(ContainElement(And(
			HaveField("Name", node), HaveField("ResourceLayers", ContainElement(BeEquivalentTo("DRBD"))))))
		Expect(linstor.Nodes.GetStoragePoolView(ctx)).To(ContainElement(And(
			HaveField("NodeName", node), HaveField("StoragePoolName", place.pool), HaveField("FreeCapacity", BeNumerically(">", 0)))))
	})
})

var _ = Describe("The resource view", func() {
	It("fails for an unknown node, but is empty for an unknown resource", func(ctx SpecContext) {
		Expect(linstor.Resources.GetResourceView(ctx, &lapi.ListOpts{Node: []string{newName()}})).Error().To(MatchError(lapi.NotFoundError))
		Expect(volume{name: newName()}.replicas(ctx)).To(BeEmpty())
	})

	It("matches names in any letter case, and returns them as they were created", func(ctx SpecContext) {
		node := place.nodes[0]
		v := newVolume(ctx, node)
		filter := &lapi.ListOpts{Resource: []string{strings.ToUpper(v.name)}, Node: []string{strings.ToUpper(node)}}
		Expect(linstor.Resources.GetResourceView(ctx, filter)).To(ConsistOf(And(HaveField("Name", v.name), HaveField("NodeName", node))))
	})

	It("tells a replica's pool, that it is idle, and whom DRBD is connected to", func(ctx SpecContext) {
		a, b := place.nodes[0], place.nodes[1]
		v := newVolume(ctx, a, b)
		Eventually(ctx, v.replicas).Should(ContainElement(And(
			HaveField("NodeName", a),
			HaveField("Volumes", ConsistOf(HaveField("StoragePoolName", place.pool))),
			HaveField("State.InUse", HaveValue(BeFalse())),
			HaveField("LayerObject.Drbd.Connections", HaveKeyWithValue(b, HaveField("Connected", BeTrue()))),
		)))
	})
})

var _ = Describe("A resource definition", func() {
	const key, otherKey = "Aux/decant-contract/record", "Aux/decant-contract/other"

	It("tells its size, and a group that can be read", func(ctx SpecContext) {
		definition := newVolume(ctx).definition(ctx)
		Expect(definition.VolumeDefinitions).To(ConsistOf(HaveField("SizeKib", BeEquivalentTo(sizeKiB))))
		Expect(linstor.ResourceGroups.GetAll(ctx)).To(ContainElement(HaveField("Name", definition.ResourceGroupName)))
	})

	It("keeps a long Aux property as it is given, and sets and deletes in one request", func(ctx SpecContext) {
		v := newVolume(ctx)
		record := `{"note": "` + strings.Repeat("a/b=c ", 600) + `"}`
		Expect(linstor.ResourceDefinitions.Modify(ctx, v.name, lapi.GenericPropsModify{OverrideProps: lapi.OverrideProps{otherKey: "x"}})).To(Succeed())
		Expect(linstor.ResourceDefinitions.Modify(ctx, v.name, lapi.GenericPropsModify{
			OverrideProps: lapi.OverrideProps{key: record}, DeleteProps: []string{otherKey},
		})).To(Succeed())
		Expect(v.definition(ctx).Props).To(And(HaveKeyWithValue(key, record), Not(HaveKey(otherKey))))
	})

	It("is found by the key of a property alone", func(ctx SpecContext) {
		marked, plain := newVolume(ctx), newVolume(ctx)
		Expect(linstor.ResourceDefinitions.Modify(ctx, marked.name, lapi.GenericPropsModify{OverrideProps: lapi.OverrideProps{key: "x"}})).To(Succeed())
		Expect(linstor.ResourceDefinitions.GetAll(ctx, lapi.RDGetAllRequest{Props: []string{key}})).To(And(
			ContainElement(HaveField("Name", marked.name)), Not(ContainElement(HaveField("Name", plain.name)))))
	})

	It("has another UUID when its name is used again", func(ctx SpecContext) {
		v := newVolume(ctx)
		first := v.definition(ctx).Uuid
		v.delete(ctx)
		v.define(ctx)
		Expect(v.definition(ctx).Uuid).NotTo(Or(BeEmpty(), Equal(first)))
	})
})
