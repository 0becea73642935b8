package contract

import (
	"context"
	"fmt"
	"net/http"

	lapi "github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/util/version"
)

var _ = Describe("A shipment through a remote that leads back to the same LINSTOR", Serial, func() {
	const receiveStatus = "BackupShipping/Target/ShippingStatus"
	var (
		v            volume
		a, b, remote string
	)

	take := func(ctx context.Context, of volume, name string) {
		GinkgoHelper()
		Expect(linstor.Resources.CreateSnapshot(ctx, lapi.Snapshot{Name: name, ResourceName: of.name, Nodes: []string{a}})).To(Succeed())
	}
	snapshot := func(of volume, name string) func(context.Context) (lapi.Snapshot, error) {
		return func(ctx context.Context) (lapi.Snapshot, error) {
			all, err := of.snapshots(ctx)
			for _, s := range all {
				if s.Name == name {
					return s, err
				}
			}
			return lapi.Snapshot{}, err
		}
	}
	received := func(status string) types.GomegaMatcher {
		return HaveField("SnapshotDefinitionProps", HaveKeyWithValue(receiveStatus, status))
	}
	sent := func(status string) types.GomegaMatcher {
		return HaveField("SnapshotDefinitionProps", HaveKeyWithValue("BackupShipping/Source/"+remote+"/ShippingStatus", status))
	}
	// ship makes its own request, since golinstor cannot name the snapshot.
	ship := func(ctx context.Context, from volume, name string) (reply, error) {
		return api.send(ctx, http.MethodPost, "remotes/"+remote+"/backups/ship", fmt.Sprintf(
			`{"src_rsc_name":%q,"dst_rsc_name":%q,"src_snap_name":%q,"src_node_name":%q,"dst_node_name":%q,"dst_stor_pool":%q,"download_only":true}`,
			from.name, v.name, name, a, b, place.pool))
	}
	accepted := HaveField("Status", http.StatusCreated)
	deliver := func(ctx context.Context, from volume, name string) {
		GinkgoHelper()
		Expect(ship(ctx, from, name)).To(accepted)
		Eventually(ctx, snapshot(v, name)).Should(received("Success"))
		Eventually(ctx, snapshot(from, name)).Should(sent("Success"))
	}
	removeFrom := func(ctx context.Context, name, node string) {
		GinkgoHelper()
		Expect(linstor.Resources.DeleteSnapshot(ctx, v.name, name, node)).To(Succeed())
		Eventually(ctx, snapshot(v, name)).Should(HaveField("Nodes", Not(ContainElement(node))))
	}
	// guard restores a snapshot beside itself, and takes one of the same name of that.
	guard := func(ctx context.Context, name string) volume {
		GinkgoHelper()
		g := volume{name: newName()}
		DeferCleanup(g.delete)
		Expect(linstor.ResourceDefinitions.Create(ctx, lapi.ResourceDefinitionCreate{ResourceDefinition: lapi.ResourceDefinition{Name: g.name}})).To(Succeed())
		Expect(linstor.Resources.RestoreVolumeDefinitionSnapshot(ctx, v.name, name, lapi.SnapshotRestore{ToResource: g.name})).To(Succeed())
		Expect(linstor.Resources.RestoreSnapshot(ctx, v.name, name, lapi.SnapshotRestore{ToResource: g.name, Nodes: []string{a}})).To(Succeed())
		Eventually(ctx, g.states).Should(Equal(map[string]string{a: upToDate}))
		take(ctx, g, name)
		return g
	}

	BeforeEach(func(ctx SpecContext) {
		if place.kind != lapi.LVM_THIN || serverVersion(ctx).LessThan(version.MustParseGeneric("1.33.1")) {
			Skip("it needs thin LVM and LINSTOR 1.33.1")
		}
		a, b, remote = place.nodes[0], place.nodes[1], newName()
		props, err := linstor.Controller.GetProps(ctx)
		Expect(props, err).To(HaveKey("Cluster/LocalID"))
		DeferCleanup(func(ctx SpecContext) { Expect(linstor.Remote.Delete(ctx, remote)).To(Succeed()) })
		Expect(linstor.Remote.CreateLinstor(ctx, lapi.LinstorRemote{RemoteName: remote, Url: "localhost", ClusterId: props["Cluster/LocalID"]})).To(Succeed())
		v = newVolume(ctx, a)
	})

	It("refuses a second snapshot once the first has been shipped and deleted at its source", func(ctx SpecContext) {
		take(ctx, v, "first")
		take(ctx, v, "second")
		deliver(ctx, v, "first")
		removeFrom(ctx, "first", a)
		Expect(ship(ctx, v, "second")).To(And(HaveField("Status", 500), HaveField("Body", ContainSubstring("no node available"))))
	})

	It("takes any number from restored copies, each to the snapshot of its name, and says where it came from", func(ctx SpecContext) {
		take(ctx, v, "first")
		take(ctx, v, "second")
		for _, name := range []string{"first", "second"} {
			g := guard(ctx, name)
			deliver(ctx, g, name)
			origin, err := snapshot(g, name)(ctx)
			Expect(err).NotTo(HaveOccurred())
			Expect(snapshot(v, name)(ctx)).To(And(
				HaveField("Nodes", ConsistOf(a, b)), HaveField("Flags", ConsistOf("SUCCESSFUL")), sent("Uploading Metadata"),
				HaveField("SnapshotDefinitionProps", HaveKeyWithValue("Backup/Target/SourceSnapDfnUUID", origin.Uuid)),
				HaveField("SnapshotDefinitionProps", HaveKey("BackupShipping/Target/BackupStartTimestamp")),
			))
			removeFrom(ctx, name, a)
		}
	})

	It("gives the live volume the properties of the one that it comes from", func(ctx SpecContext) {
		take(ctx, v, "first")
		later := lapi.VolumeDefinitionModify{GenericPropsModify: lapi.GenericPropsModify{OverrideProps: map[string]string{"Aux/later": "yes"}}}
		Expect(linstor.ResourceDefinitions.ModifyVolumeDefinition(ctx, v.name, 0, later)).To(Succeed())
		Expect(v.definition(ctx).VolumeDefinitions[0].Props).To(HaveKey("Aux/later"))
		deliver(ctx, guard(ctx, "first"), "first")
		Expect(v.definition(ctx).VolumeDefinitions[0].Props).NotTo(HaveKey("Aux/later"))
	})

	Describe("that has stopped partway", func() {
		var g volume
		resume := func(ctx context.Context) { hosts.stallShipments(ctx, b, false) }
		shipAgain := func(ctx context.Context) {
			GinkgoHelper()
			Eventually(ctx, func() error { return linstor.Resources.DeleteSnapshot(ctx, g.name, "first") }).Should(Succeed())
			Eventually(ctx, g.snapshots).Should(BeEmpty())
			take(ctx, g, "first")
			deliver(ctx, g, "first")
		}
		stall := func(ctx context.Context) {
			GinkgoHelper()
			needNodeShell()
			v.use(ctx, a)
			take(ctx, v, "first")
			g = guard(ctx, "first")
			DeferCleanup(resume)
			hosts.stallShipments(ctx, b, true)
			Expect(ship(ctx, g, "first")).To(accepted)
			Eventually(ctx, snapshot(g, "first")).Should(sent("Shipping"))
		}

		It("locks the receiving definition, takes the original with it when it fails, and can be repeated from the restored copy", func(ctx SpecContext) {
			stall(ctx)
			Expect(linstor.ResourceDefinitions.Modify(ctx, v.name, lapi.GenericPropsModify{OverrideProps: map[string]string{"Aux/now": "no"}})).
				To(MatchError(ContainSubstring("being restored from a backup")))

			Expect(api.send(ctx, http.MethodPost, "remotes/"+remote+"/backups/abort", fmt.Sprintf(`{"rsc_name":%q,"snapshot":"first","restore":true}`, v.name))).
				To(HaveField("Status", http.StatusOK))
			Eventually(ctx, v.snapshots).Should(BeEmpty())
			resume(ctx)
			shipAgain(ctx)
			Expect(snapshot(v, "first")(ctx)).To(HaveField("Nodes", ConsistOf(b)))
		})

		It("leaves a partial copy after a restart of the controller, which only its status gives away", func(ctx SpecContext) {
			needKillController()
			stall(ctx)
			hosts.restartController(ctx)
			resume(ctx)
			Eventually(ctx, snapshot(v, "first")).Should(And(received("Aborted"), HaveField("Nodes", ConsistOf(a, b)), HaveField("Flags", ConsistOf("SUCCESSFUL"))))
			Expect(snapshot(g, "first")(ctx)).To(sent("Aborted"))
			for _, node := range place.nodes {
				Eventually(ctx, linstor.Nodes.GetAll).Should(ContainElement(And(HaveField("Name", node), Satisfy(open))))
			}

			removeFrom(ctx, "first", b)
			shipAgain(ctx)
			Expect(snapshot(v, "first")(ctx)).To(HaveField("Nodes", ConsistOf(a, b)))
		})
	})
})
