package contract

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	lapi "github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/util/version"
)

var _ = Describe("A snapshot", func() {
	const name = "nightly"
	var v volume
	var a, b string

	beOn := func(nodes ...string) types.GomegaMatcher {
		return ConsistOf(And(HaveField("Name", name), HaveField("Nodes", ConsistOf(nodes)), HaveField("Flags", ContainElement("SUCCESSFUL"))))
	}
	take := func(ctx SpecContext, nodes ...string) {
		GinkgoHelper()
		v = newVolume(ctx, nodes...)
		Expect(linstor.Resources.CreateSnapshot(ctx, lapi.Snapshot{Name: name, ResourceName: v.name})).To(Succeed())
		Eventually(ctx, v.snapshots).Should(beOn(nodes...))
	}

	BeforeEach(func() {
		if !slices.Contains([]lapi.ProviderKind{lapi.LVM_THIN, lapi.ZFS, lapi.ZFS_THIN}, place.kind) {
			Skip("it needs a pool of thin LVM or ZFS")
		}
		a, b = place.nodes[0], place.nodes[1]
	})

	It("does not follow a move, and outlives its replica", func(ctx SpecContext) {
		take(ctx, a)
		v.addDisk(ctx, b)
		Expect(linstor.Resources.Delete(ctx, v.name, a)).To(Succeed())
		Eventually(ctx, v.states).ShouldNot(HaveKey(a))
		Expect(v.snapshots(ctx)).To(beOn(a))
	})

	It("is listed with all its nodes when the view is filtered by one", func(ctx SpecContext) {
		take(ctx, a, b)
		Expect(linstor.Resources.GetSnapshotView(ctx, &lapi.ListOpts{Node: []string{a}, Resource: []string{v.name}})).To(beOn(a, b))
	})

	It("can be deleted on one node alone", func(ctx SpecContext) {
		take(ctx, a, b)
		Expect(linstor.Resources.DeleteSnapshot(ctx, v.name, name, a)).To(Succeed())
		Eventually(ctx, v.snapshots).Should(beOn(b))
	})

	It("is shipped to another node through a remote that leads back to the same LINSTOR", func(ctx SpecContext) {
		if serverVersion(ctx).LessThan(version.MustParseGeneric("1.33.1")) {
			Skip("it needs LINSTOR 1.33.1")
		}
		props, err := linstor.Controller.GetProps(ctx)
		Expect(props, err).To(HaveKey("Cluster/LocalID"))
		remote := newName()
		DeferCleanup(func(ctx SpecContext) { Expect(linstor.Remote.Delete(ctx, remote)).To(Succeed()) })
		Expect(linstor.Remote.CreateLinstor(ctx, lapi.LinstorRemote{RemoteName: remote, Url: "localhost", ClusterId: props["Cluster/LocalID"]})).To(Succeed())

		take(ctx, a)
		v.addDisk(ctx, b)
		v.ship(ctx, remote, name, a, b)

		Eventually(ctx, v.snapshots).Should(ConsistOf(HaveField("SnapshotDefinitionProps", And(
			HaveKeyWithValue("BackupShipping/Target/DstNode", b),
			HaveKeyWithValue("BackupShipping/Target/ShippingStatus", "Success"),
			HaveKeyWithValue("BackupShipping/Source/"+remote+"/ShippingStatus", "Success"),
		))))
		Expect(v.snapshots(ctx)).To(beOn(a, b))
	})
})

// ship makes its own request, since golinstor cannot name the snapshot.
func (v volume) ship(ctx context.Context, remote, snapshot, from, to string) {
	GinkgoHelper()
	body, err := json.Marshal(struct {
		lapi.BackupShipRequest
		Snapshot string `json:"src_snap_name"`
	}{
		lapi.BackupShipRequest{
			SrcRscName: v.name, DstRscName: v.name, SrcNodeName: from, DstNodeName: to, DstStorPool: place.pool, DownloadOnly: new(true),
		},
		snapshot,
	})
	Expect(err).NotTo(HaveOccurred())
	target := linstor.BaseURL().JoinPath("v1/remotes", remote, "backups/ship")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Content-Type", "application/json")
	response, err := httpClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	Expect(response).To(HaveHTTPStatus(http.StatusOK, http.StatusCreated))
}
