package linstor

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	lapi "github.com/LINBIT/golinstor/client"
)

const poolsPath = "/v1/view/storage-pools"

// Pools returns the pools that have disks, by the name of their node. LINSTOR asks every satellite with a thin pool.
func (c *Client) Pools(ctx context.Context) (map[string][]*Pool, error) {
	return poolsFrom(list[lapi.StoragePool](ctx, c, poolsPath, nil))
}

// PoolsOn is Pools for these nodes alone, all of which must exist.
func (c *Client) PoolsOn(ctx context.Context, nodes ...string) (map[string][]*Pool, error) {
	return poolsFrom(listNamed[lapi.StoragePool](ctx, c, poolsPath, url.Values{}, "nodes", nodes))
}

// LastKnownPoolsOn asks no satellite, and so tells of no failure.
func (c *Client) LastKnownPoolsOn(ctx context.Context, nodes ...string) (map[string][]*Pool, error) {
	return poolsFrom(listNamed[lapi.StoragePool](ctx, c, poolsPath, url.Values{"cached": {"true"}}, "nodes", nodes))
}

func poolsFrom(reply []lapi.StoragePool, err error) (map[string][]*Pool, error) {
	if err != nil {
		return nil, describe(err, "listing storage pools")
	}
	slices.SortFunc(reply, func(a, b lapi.StoragePool) int { return cmp.Compare(a.StoragePoolName, b.StoragePoolName) })
	pools := map[string][]*Pool{}
	for i := range reply {
		wire := &reply[i]
		if wire.ProviderKind == lapi.DISKLESS {
			continue
		}
		pools[wire.NodeName] = append(pools[wire.NodeName], &Pool{
			Name:    wire.StoragePoolName,
			Kind:    string(wire.ProviderKind),
			Space:   cmp.Or(wire.FreeSpaceMgrName, wire.NodeName+";"+wire.StoragePoolName),
			Free:    wire.FreeCapacity << 10,
			Total:   wire.TotalCapacity << 10,
			Problem: firstError(wire.Reports),
			Props:   wire.Props,
		})
	}
	return pools, nil
}
