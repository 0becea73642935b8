package acceptance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	lapi "github.com/LINBIT/golinstor/client"
)

// cluster is the user's LINSTOR and its hosts.
type cluster struct {
	api   api
	shell shell
	found *inventory
}

// settable leaves out the properties that LINSTOR keeps by itself, and refuses to be given.
func settable(props map[string]string) map[string]string {
	kept := maps.Clone(props)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return key == "CurStltConnName" || key == "NodeUname" || strings.HasPrefix(key, "StorDriver/internal/")
	})
	return kept
}

// bringBack makes a node what it was when it was found, whether it is closed, flagged, cut off or deleted.
func (c *cluster) bringBack(ctx context.Context, name string) error {
	was, path := c.found.node(name), "nodes/"+name
	var now lapi.Node
	err := c.api.get(ctx, path, &now)
	if errors.Is(err, errNotFound) {
		err = c.register(ctx, was)
		now.Props = was.Props
	}
	if err != nil {
		return err
	}
	if len(now.Flags) > 0 {
		if err := c.api.put(ctx, path+"/restore", struct{}{}); err != nil {
			return err
		}
	}
	if err := errors.Join(c.awaitOnline(ctx, name), c.putPropsBack(ctx, path, was.Props, now.Props)); err != nil {
		return err
	}
	return errors.Join(c.bringPoolsBack(ctx, name), c.bringLinksBack(ctx, name))
}

func (c *cluster) register(ctx context.Context, was *lapi.Node) error {
	if err := c.wipe(ctx, was.Name); err != nil {
		return err
	}
	// LINSTOR connects through the first interface.
	var interfaces []lapi.NetInterface
	for _, nic := range was.NetInterfaces {
		nic.Uuid = ""
		if nic.IsActive {
			interfaces = slices.Insert(interfaces, 0, nic)
		} else {
			interfaces = append(interfaces, nic)
		}
	}
	return c.api.post(ctx, "nodes", lapi.Node{Name: was.Name, Type: was.Type, NetInterfaces: interfaces, Props: settable(was.Props)})
}

func (c *cluster) bringPoolsBack(ctx context.Context, node string) error {
	path := "nodes/" + node + "/storage-pools"
	pools, err := list[lapi.StoragePool](ctx, c.api, path+"?cached=true")
	if err != nil {
		return err
	}
	for _, was := range c.found.Pools {
		if was.NodeName != node {
			continue
		}
		if i := slices.IndexFunc(pools, func(p lapi.StoragePool) bool { return p.StoragePoolName == was.StoragePoolName }); i >= 0 {
			err = errors.Join(err, c.putPropsBack(ctx, path+"/"+was.StoragePoolName, was.Props, pools[i].Props))
			continue
		}
		pool := lapi.StoragePool{
			StoragePoolName: was.StoragePoolName, ProviderKind: was.ProviderKind, Props: settable(was.Props), ExternalLocking: was.ExternalLocking,
		}
		// A pool that is not shared has a name of the form NODE;POOL here.
		if !strings.Contains(was.FreeSpaceMgrName, ";") {
			pool.SharedSpace = was.FreeSpaceMgrName
		}
		err = errors.Join(err, c.api.post(ctx, path, pool))
	}
	return err
}

func (c *cluster) bringLinksBack(ctx context.Context, node string) error {
	var errs error
	for _, link := range c.found.Links {
		if len(link.Props) > 0 && (link.A == node || link.B == node) {
			// If the other end is not registered now, this is done when it is.
			if err := c.api.setProps(ctx, "node-connections/"+link.A+"/"+link.B, link.Props); !errors.Is(err, errNotFound) {
				errs = errors.Join(errs, err)
			}
		}
	}
	return errs
}

func (c *cluster) putPropsBack(ctx context.Context, path string, was, now map[string]string) error {
	set, added := settable(was), settable(now)
	maps.DeleteFunc(set, func(key, value string) bool { return now[key] == value })
	maps.DeleteFunc(added, func(key, _ string) bool { return was[key] != "" })
	if len(set)+len(added) == 0 {
		return nil
	}
	return c.api.setProps(ctx, path, set, slices.Collect(maps.Keys(added))...)
}

// park keeps tiebreakers off a host that is no Kubernetes node yet. It is much cheaper than deleting its satellite.
func (c *cluster) park(ctx context.Context, node string) error {
	return c.api.setProps(ctx, "nodes/"+node, map[string]string{autoplaceTarget: "false"})
}

func (c *cluster) awaitOnline(ctx context.Context, names ...string) error {
	return await(ctx, "the satellites", func() error {
		nodes, err := c.api.nodes(ctx)
		for _, name := range names {
			if err == nil && !slices.ContainsFunc(nodes, func(n lapi.Node) bool { return n.Name == name && n.ConnectionStatus == online }) {
				err = fmt.Errorf("%s is not online", name)
			}
		}
		return err
	})
}
