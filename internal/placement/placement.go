// Package placement applies a resource group's rules as LINSTOR's autoplacer would. decant has to do that itself:
// the autoplacer counts the leaving replica against the rules, and believes in oversubscribed space.
package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/text"
)

// Location is where a replica is. The pool is nil if LINSTOR does not list it.
type Location struct {
	Node *linstor.Node
	Pool *linstor.Pool
	// OtherPools are those of the replica's later volumes, where they differ.
	OtherPools []*linstor.Pool
}

// Request asks for a place for one more replica of a volume.
type Request struct {
	Definition *linstor.Definition
	Group      *linstor.Group
	Controller linstor.Props
	// Peers are the diskful replicas that stay.
	Peers []Location
	// Source is the replica that is being replaced, if there is one.
	Source Location
	// Layers are the volume's own, in addition to the group's.
	Layers []string
	// Data is how many bytes the volume takes in a thin pool.
	Data int64
	// InUse says that a replica is Primary.
	InUse bool
	// Reserved is the full size of the volumes that have been promised to each pool, by its space.
	Reserved map[string]int64
	// Neighbours maps a node to a resource on it that the group must not be placed with.
	Neighbours map[string]string
}

// Need returns how many bytes of a pool a replica takes, given the volume's size and how much of it is written.
func Need(pool *linstor.Pool, size, data int64) int64 {
	if pool.Thin() {
		return data
	}
	return size
}

// Disk returns the roomiest pool of a node that can take the replica, or else the rule that excludes the node.
// free gives a pool's real free space, less what has been promised.
func (r *Request) Disk(node *linstor.Node, free func(*linstor.Pool) int64) (*linstor.Pool, string) {
	if why := cmp.Or(r.checkNode(node), r.checkTopology(node, r.Group.MaxPerValue), r.checkLayerPools(node)); why != "" {
		return nil, why
	}

	var best *linstor.Pool
	why := "no storage pool"
	if len(r.Group.Pools) > 0 {
		why += " named " + strings.Join(r.Group.Pools, " or ")
	}
	for _, pool := range node.Pools {
		if !allows(r.Group.Pools, pool.Name) {
			continue
		}
		if reason := cmp.Or(r.checkPool(pool, free(pool)), r.checkSkipDisk(node, pool)); reason != "" {
			why = reason
		} else if best == nil || free(pool) > free(best) {
			best = pool
		}
	}
	if best == nil {
		return nil, why
	}
	return best, ""
}

// Tiebreaker returns the rule that excludes a node from holding the volume's tiebreaker; empty if none does.
func (r *Request) Tiebreaker(node *linstor.Node) string {
	alone := make(map[string]int, len(r.Group.MaxPerValue))
	for key := range r.Group.MaxPerValue {
		alone[key] = 1
	}
	return cmp.Or(r.checkNode(node), r.checkTopology(node, alone))
}

func (r *Request) checkNode(node *linstor.Node) string {
	switch {
	case node.Hung:
		return "satellite does not answer"
	case !node.Online():
		return "satellite not online"
	case node.Retiring():
		return "evacuated, evicted or deleted in LINSTOR"
	case !linstor.Enabled(linstor.AutoplaceTargetProp, true, node.Props, r.Controller):
		return "AutoplaceTarget is false"
	case !allows(r.Group.Nodes, node.Name):
		return "not in node_name_list"
	case r.Neighbours[node.Name] != "":
		return "not_place_with_rsc excludes " + r.Neighbours[node.Name]
	}
	for _, layer := range slices.Concat(r.Layers, r.Group.Layers) {
		if !allows(node.Layers, layer) {
			return "no support for layer " + layer
		}
	}
	return ""
}

func (r *Request) checkPool(pool *linstor.Pool, free int64) string {
	switch {
	case pool.Problem != "":
		return fmt.Sprintf("pool %s has failed", pool.Name)
	case pool.FailedReplica != "":
		return fmt.Sprintf("the disk of %s in pool %s has failed", pool.FailedReplica, pool.Name)
	case !linstor.Enabled(linstor.AutoplaceTargetProp, true, pool.Props):
		return "AutoplaceTarget is false on pool " + pool.Name
	case !allows(r.Group.Providers, pool.Kind):
		return pool.Kind + " is not in provider_list"
	}

	mixing := linstor.Enabled("AllowMixingStoragePoolDriver", false, r.Definition.Props, r.Group.Props, r.Controller)
	for _, location := range append(slices.Clip(r.Peers), r.Source) {
		if location.Pool != nil && location.Pool.Space == pool.Space {
			return "shares its disks with the replica on " + location.Node.Name
		}
		for _, other := range append(slices.Clip(location.OtherPools), location.Pool) {
			if other != nil && !mixing && family(other.Kind) != family(pool.Kind) {
				return fmt.Sprintf("%s does not mix with %s", pool.Kind, other.Kind)
			}
		}
	}

	if need := Need(pool, r.Definition.Size, r.Data); free < need {
		return fmt.Sprintf("pool %s has less than %s free after other moves", pool.Name, text.Bytes(need))
	}
	return cmp.Or(r.checkOversubscription(pool, free), r.checkBlockSize(pool))
}

// family names the provider kinds that LINSTOR lets one volume span unasked.
func family(kind string) string {
	if kind == "ZFS_THIN" {
		return "ZFS"
	}
	return kind
}

// allows reports whether a list of LINSTOR names has name. An empty list allows everything.
func allows(list []string, name string) bool {
	return len(list) == 0 || slices.ContainsFunc(list, func(entry string) bool { return strings.EqualFold(entry, name) })
}
