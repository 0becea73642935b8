package contract

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	lapi "github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	sizeKiB        = 16 << 10
	autoTiebreaker = "DrbdOptions/auto-add-quorum-tiebreaker"
)

// What a node has of a volume. A replica between two of these is described by its flags and disk state.
const (
	upToDate   = "UpToDate"
	diskless   = "Diskless"
	tiebreaker = "Tiebreaker"
)

// placement is a storage pool, and the healthy nodes that have it.
type placement struct {
	pool  string
	kind  lapi.ProviderKind
	nodes []string
}

// open reports whether LINSTOR may place a resource on the node.
func open(node lapi.Node) bool {
	return node.ConnectionStatus == "ONLINE" && len(node.Flags) == 0 && !strings.EqualFold(node.Props["AutoplaceTarget"], "false")
}

func findPlacement(ctx context.Context) placement {
	GinkgoHelper()
	nodes, err := linstor.Nodes.GetAll(ctx)
	Expect(err).NotTo(HaveOccurred(), "listing LINSTOR's nodes")
	pools, err := linstor.Nodes.GetStoragePoolView(ctx)
	Expect(err).NotTo(HaveOccurred(), "listing LINSTOR's storage pools")

	usable := map[string]bool{}
	for _, node := range nodes {
		usable[node.Name] = open(node)
	}
	found := map[string]placement{}
	for _, pool := range pools {
		if name := pool.StoragePoolName; usable[pool.NodeName] && pool.ProviderKind != lapi.DISKLESS && strings.EqualFold(cmp.Or(*linstorPool, name), name) {
			found[name] = placement{pool: name, kind: pool.ProviderKind, nodes: append(found[name].nodes, pool.NodeName)}
		}
	}
	var best placement
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if len(found[name].nodes) > len(best.nodes) {
			best = found[name]
		}
	}
	if len(best.nodes) < 3 {
		Fail(fmt.Sprintf("the specs need one storage pool on 3 online nodes, and found %q on %d", cmp.Or(*linstorPool, best.pool), len(best.nodes)))
	}
	slices.Sort(best.nodes)
	// Specs that run side by side start on different nodes, since a satellite does one thing at a time.
	shift := (GinkgoParallelProcess() - 1) % len(best.nodes)
	best.nodes = slices.Concat(best.nodes[shift:], best.nodes[:shift])
	return best
}

func newName() string { return prefix + strings.ToLower(rand.Text()[:12]) }

// volume is a resource definition that goes when the spec ends.
type volume struct{ name string }

// newVolume returns once it is UpToDate on these nodes.
func newVolume(ctx context.Context, nodes ...string) volume {
	GinkgoHelper()
	v := volume{name: newName()}
	// A create that fails may still have happened.
	DeferCleanup(v.delete)
	v.define(ctx)
	for _, node := range nodes {
		v.addDisk(ctx, node)
	}
	return v
}

func (v volume) define(ctx context.Context) {
	GinkgoHelper()
	Expect(linstor.ResourceDefinitions.Create(ctx, lapi.ResourceDefinitionCreate{ResourceDefinition: lapi.ResourceDefinition{
		Name: v.name,
		// The controller's own settings must not change what the specs see.
		Props: map[string]string{autoTiebreaker: "true", "BalanceResourcesEnabled": "false"},
	}})).To(Succeed())
	Expect(linstor.ResourceDefinitions.CreateVolumeDefinition(ctx, v.name,
		lapi.VolumeDefinitionCreate{VolumeDefinition: lapi.VolumeDefinition{SizeKib: sizeKiB}})).To(Succeed())
}

// delete keeps trying, since LINSTOR refuses while a snapshot is left or is being shipped.
func (v volume) delete(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		snapshots, err := v.snapshots(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		for _, snapshot := range snapshots {
			g.Expect(linstor.Resources.DeleteSnapshot(ctx, v.name, snapshot.Name)).To(Succeed())
		}
		g.Expect(linstor.ResourceDefinitions.Delete(ctx, v.name)).To(Succeed())
		g.Expect(linstor.ResourceDefinitions.GetAll(ctx, lapi.RDGetAllRequest{ResourceDefinitions: []string{v.name}})).To(BeEmpty())
	}).Should(Succeed(), "delete the resource definition %s by hand", v.name)
}

func (v volume) addDisk(ctx context.Context, node string) {
	GinkgoHelper()
	replica := lapi.Resource{Name: v.name, NodeName: node, Props: map[string]string{"StorPoolName": place.pool}}
	Expect(linstor.Resources.Create(ctx, lapi.ResourceCreate{Resource: replica})).To(Succeed())
	Eventually(ctx, v.states).Should(HaveKeyWithValue(node, upToDate))
}

func (v volume) addDiskless(ctx context.Context, node string) {
	GinkgoHelper()
	replica := lapi.Resource{Name: v.name, NodeName: node, Flags: []string{"DRBD_DISKLESS"}}
	Expect(linstor.Resources.Create(ctx, lapi.ResourceCreate{Resource: replica})).To(Succeed())
	Eventually(ctx, v.states).Should(HaveKeyWithValue(node, diskless))
}

func (v volume) replicas(ctx context.Context) ([]lapi.ResourceWithVolumes, error) {
	return linstor.Resources.GetResourceView(ctx, &lapi.ListOpts{Resource: []string{v.name}})
}

// states says what each node has of the volume.
func (v volume) states(ctx context.Context) (map[string]string, error) {
	replicas, err := v.replicas(ctx)
	states := map[string]string{}
	for _, replica := range replicas {
		words := slices.Sorted(slices.Values(replica.Flags))
		for _, device := range replica.Volumes {
			words = append(words, device.State.DiskState)
		}
		switch state := strings.Join(words, " "); state {
		case "DISKLESS DRBD_DISKLESS Diskless":
			states[replica.NodeName] = diskless
		case "DISKLESS DRBD_DISKLESS TIE_BREAKER Diskless":
			states[replica.NodeName] = tiebreaker
		default:
			states[replica.NodeName] = state
		}
	}
	return states, err
}

// awaitTiebreaker returns the node that LINSTOR has chosen.
func (v volume) awaitTiebreaker(ctx context.Context) (node string) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		states, err := v.states(ctx)
		g.Expect(states, err).To(ConsistOf(upToDate, upToDate, tiebreaker))
		for holder, state := range states {
			if state == tiebreaker {
				node = holder
			}
		}
	}).Should(Succeed())
	return node
}

func (v volume) definition(ctx context.Context) lapi.ResourceDefinitionWithVolumeDefinition {
	GinkgoHelper()
	found, err := linstor.ResourceDefinitions.GetAll(ctx, lapi.RDGetAllRequest{ResourceDefinitions: []string{v.name}, WithVolumeDefinitions: true})
	Expect(found, err).To(HaveLen(1))
	return found[0]
}

func (v volume) snapshots(ctx context.Context) ([]lapi.Snapshot, error) {
	all, err := linstor.Resources.GetSnapshotView(ctx, &lapi.ListOpts{Resource: []string{v.name}})
	// What this returns is deleted, so the server's filter is not taken on trust.
	return slices.DeleteFunc(all, func(s lapi.Snapshot) bool { return s.ResourceName != v.name }), err
}
