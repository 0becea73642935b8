package acceptance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	lapi "github.com/LINBIT/golinstor/client"
)

const (
	autoplaceTarget = "AutoplaceTarget"
	online          = "ONLINE"
)

// inventory is LINSTOR as it was found. It has all that is needed to register a node again.
type inventory struct {
	URL     string
	Version string
	Nodes   []lapi.Node
	Pools   []lapi.StoragePool
	Links   []nodeLink
	Remotes []string
	// Thin and Thick name the pools to use. One of them may be empty.
	Thin, Thick              string
	DRBDPorts, ShippingPorts string
}

type nodeLink struct {
	A     string            `json:"node_a"`
	B     string            `json:"node_b"`
	Props map[string]string `json:"props"`
}

// survey reads LINSTOR and changes nothing. It refuses one where a run could touch what is not its own.
func survey(ctx context.Context, c Config) (*inventory, error) {
	a, found := api(c.LinstorURL), &inventory{URL: c.LinstorURL}
	var version lapi.ControllerVersion
	if err := a.get(ctx, "controller/version", &version); err != nil {
		return nil, fmt.Errorf("reaching LINSTOR at LINSTOR_URL: %w", err)
	}
	found.Version = version.Version
	if err := refuseData(ctx, a); err != nil {
		return nil, err
	}
	nodes, err := a.nodes(ctx)
	if err != nil {
		return nil, err
	}
	if found.Nodes, err = namedNodes(nodes, c.Nodes); err != nil {
		return nil, err
	}
	var props map[string]string
	if err := errors.Join(a.get(ctx, "view/storage-pools", &found.Pools), a.get(ctx, "controller/properties", &props)); err != nil {
		return nil, err
	}
	if err := a.get(ctx, "node-connections", &found.Links); err != nil && !errors.Is(err, errNotFound) {
		return nil, err
	}
	if found.Remotes, err = remoteNames(ctx, a); err != nil {
		return nil, err
	}
	found.DRBDPorts = cmp.Or(props["TcpPortAutoRange"], "7000-7999")
	found.ShippingPorts = cmp.Or(props["BackupShipping/TcpPortRange"], props["SnapshotShipping/TcpPortRange"], "12000-12999")

	var thinErr, thickErr error
	found.Thin, thinErr = found.choosePool("THIN_POOL", c.ThinPool, lapi.LVM_THIN, lapi.ZFS_THIN)
	found.Thick, thickErr = found.choosePool("THICK_POOL", c.ThickPool, lapi.LVM, lapi.ZFS)
	if err := errors.Join(thinErr, thickErr); err != nil {
		return nil, err
	}
	if found.Thin == "" && found.Thick == "" {
		return nil, errors.New("the four nodes have no LVM or ZFS storage pool of the same name and kind; create one on each")
	}
	return found, nil
}

func refuseData(ctx context.Context, a api) error {
	definitions, err := a.definitions(ctx)
	if err != nil {
		return err
	}
	snapshots, err := a.snapshots(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, s := range snapshots {
		names = append(names, s.Resource+"@"+s.Name)
	}
	for _, d := range definitions {
		names = append(names, d.Name)
	}
	if len(names) == 0 {
		return nil
	}
	const shown = 5
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return fmt.Errorf("this LINSTOR has resources or snapshots (%s); a run empties and deletes nodes, so it needs a LINSTOR that has none",
		strings.Join(names, ", "))
}

func namedNodes(all []lapi.Node, names []string) ([]lapi.Node, error) {
	var named []lapi.Node
	var mistakes []error
	for _, name := range names {
		i := slices.IndexFunc(all, func(n lapi.Node) bool { return n.Name == name })
		switch {
		case i < 0:
			mistakes = append(mistakes, fmt.Errorf("NODES has %s, which LINSTOR does not know", name))
		case all[i].ConnectionStatus != online:
			mistakes = append(mistakes, fmt.Errorf("node %s is %s; it must be %s", name, all[i].ConnectionStatus, online))
		case len(all[i].Flags) > 0:
			mistakes = append(mistakes, fmt.Errorf("node %s has the flags %v; run `linstor node restore %[1]s`", name, all[i].Flags))
		case closed(all[i].Props):
			mistakes = append(mistakes, fmt.Errorf("node %s has %s=false, so no replica could move to it", name, autoplaceTarget))
		default:
			named = append(named, all[i])
		}
	}
	for _, n := range all {
		if !slices.Contains(names, n.Name) && !strings.EqualFold(n.Type, "CONTROLLER") && !closed(n.Props) {
			mistakes = append(mistakes, fmt.Errorf("node %s is not in NODES, but could get replicas; run `linstor node set-property %[1]s %s false`",
				n.Name, autoplaceTarget))
		}
	}
	return named, errors.Join(mistakes...)
}

func closed(props map[string]string) bool { return strings.EqualFold(props[autoplaceTarget], "false") }

// choosePool returns a pool of one of these kinds that all nodes have: the wanted one, or else the first by name, if any.
func (i *inventory) choosePool(variable, wanted string, kinds ...lapi.ProviderKind) (string, error) {
	for _, kind := range kinds {
		count := map[string]int{}
		var names []string
		for _, pool := range i.Pools {
			if pool.ProviderKind != kind || i.node(pool.NodeName) == nil || cmp.Or(wanted, pool.StoragePoolName) != pool.StoragePoolName {
				continue
			}
			if count[pool.StoragePoolName]++; count[pool.StoragePoolName] == len(i.Nodes) {
				names = append(names, pool.StoragePoolName)
			}
		}
		if len(names) > 0 {
			return slices.Min(names), nil
		}
	}
	if wanted != "" {
		return "", fmt.Errorf("%s is %q, but the four nodes do not all have such a pool, of one of the kinds %v", variable, wanted, kinds)
	}
	return "", nil
}

func (i *inventory) node(name string) *lapi.Node {
	if at := slices.IndexFunc(i.Nodes, func(n lapi.Node) bool { return n.Name == name }); at >= 0 {
		return &i.Nodes[at]
	}
	return nil
}

func (i *inventory) names() []string {
	var names []string
	for _, n := range i.Nodes {
		names = append(names, n.Name)
	}
	return names
}

func (i *inventory) pool(node, name string) lapi.StoragePool {
	if at := slices.IndexFunc(i.Pools, func(p lapi.StoragePool) bool { return p.NodeName == node && p.StoragePoolName == name }); at >= 0 {
		return i.Pools[at]
	}
	return lapi.StoragePool{}
}

func (i *inventory) hasThinLVM() bool {
	return i.pool(i.Nodes[0].Name, i.Thin).ProviderKind == lapi.LVM_THIN
}

func (i *inventory) volumeGroup(node string) string {
	props := i.pool(node, i.Thin).Props
	group, _, _ := strings.Cut(cmp.Or(props["StorDriver/StorPoolName"], props["StorDriver/LvmVg"]), "/")
	return group
}

func remoteNames(ctx context.Context, a api) ([]string, error) {
	remotes, err := list[lapi.LinstorRemote](ctx, a, "remotes/linstor")
	var names []string
	for _, remote := range remotes {
		names = append(names, remote.RemoteName)
	}
	return names, err
}
