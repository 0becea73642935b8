package referee

import (
	"slices"
	"strings"
	"time"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
)

// This file finds a node that plainly could take a replica. In doubt it finds none.

// lookTakes is how long before a deed decant may have taken the look that it acts on.
const lookTakes = 5 * time.Second

// spareNode returns a node that could take the parting replica's place, after those that other leaving holders and
// missing replicas may claim. It returns "" if there is none.
func (r *Referee) spareNode(p parting) string {
	v := p.volume
	rules := r.linstor.groups[v.Group].Rules
	if !slices.Contains(v.Layers, linstorsim.LayerDRBD) || !arePlain(rules) || r.linstor.hasHungSatellite() {
		return ""
	}
	var keepers []linstorsim.Replica
	for _, peer := range v.Replicas {
		if peer.Node != p.replica.Node && v.holdsData(peer) && r.isSettled(p.state.node(peer.Node), p.at) {
			keepers = append(keepers, peer)
		}
	}
	claims := v.wantedAtMost - 1 - len(keepers)
	if claims > 0 && len(rules.ReplicasOnSame)+len(rules.ReplicasOnDifferent) > 0 {
		return ""
	}
	for _, node := range sortedValues(p.state.nodes) {
		if node.Name != p.replica.Node && r.isSettled(node, p.at) && r.couldTake(p, node) {
			if claims--; claims < 0 {
				return node.Name
			}
		}
	}
	return ""
}

// arePlain reports whether the rules ask for no more than the same, or different, values of some properties.
func arePlain(rules linstorsim.Rules) bool {
	pinsValue := func(rule string) bool { return strings.Contains(rule, "=") }
	return len(rules.XReplicasOnDifferent)+len(rules.NotWith)+len(rules.NotWithRegex)+len(rules.Nodes)+len(rules.DisklessPools) == 0 &&
		!slices.ContainsFunc(slices.Concat(rules.ReplicasOnSame, rules.ReplicasOnDifferent), pinsValue)
}

func (s storage) hasHungSatellite() bool {
	for _, node := range s.nodes {
		if node.Hung {
			return true
		}
	}
	return false
}

// isSettled reports whether a node is in service, and was when decant last looked.
func (r *Referee) isSettled(node *linstorsim.Node, at time.Time) bool {
	if node == nil || !node.Online || node.Cut || len(node.Flags) > 0 || isClosed(node) {
		return false
	}
	k := &r.kube
	m := k.machineOn(node.Name)
	return r.wasSoAtLastLook(node, at) && m != nil && !m.deleting() && !m.marked() && m.has(v1alpha1.PreTerminateHookAnnotation) &&
		k.nodeReady(node.Name) && !k.nodes[strings.ToLower(node.Name)].Spec.Unschedulable && !k.inMaintenance(node.Name)
}

func (r *Referee) wasSoAtLastLook(node *linstorsim.Node, at time.Time) bool {
	return at.Sub(r.linstor.changedAt[node.Name]) > lookTakes+r.opts.Lag
}

// couldTake counts a node that is already being filled.
func (r *Referee) couldTake(p parting, node *linstorsim.Node) bool {
	v := p.volume
	here, present := v.Replica(node.Name)
	if present && (here.Diskful || here.Deleting || slices.Contains(here.Flags, "DISK_ADD_REQUESTED")) {
		return here.Syncing && !here.Deleting && slices.Contains(v.targets, node.Name)
	}
	rules := r.linstor.groups[v.Group].Rules
	for _, key := range slices.Concat(rules.ReplicasOnSame, rules.ReplicasOnDifferent) {
		if node.Props[key] == "" {
			return false
		}
	}
	if slices.ContainsFunc(v.DiskfulNodes(), func(peer string) bool { return peer != p.replica.Node && clashes(rules, node, p.state.node(peer)) }) {
		return false
	}
	return slices.ContainsFunc(r.linstor.pools[node.Name], func(pool linstorsim.Pool) bool {
		return r.suits(pool, v, rules) && pool.Free-pool.Capacity/10 >= p.state.mostToCopyTo(node.Name)
	})
}

// suits wants a pool of the very name and kind that the volume's disks are in.
func (r *Referee) suits(pool linstorsim.Pool, v volume, rules linstorsim.Rules) bool {
	if pool.Failed || pool.SharedSpace != "" || isFalse(pool.Props[linstorsim.PropAutoplaceTarget]) ||
		len(rules.Pools) > 0 && !slices.Contains(rules.Pools, pool.Name) || len(rules.Providers) > 0 && !slices.Contains(rules.Providers, pool.Provider) {
		return false
	}
	return !slices.ContainsFunc(v.Replicas, func(replica linstorsim.Replica) bool {
		return replica.Diskful && (replica.Pool != pool.Name || !slices.ContainsFunc(r.linstor.pools[replica.Node], func(other linstorsim.Pool) bool {
			return other.Name == pool.Name && other.Provider == pool.Provider
		}))
	})
}

// mostToCopyTo is the room that decant may have promised on a node: to every volume, with its snapshots.
func (s storage) mostToCopyTo(node string) (bytes int64) {
	for _, v := range s.volumes {
		if replica, _ := v.Replica(node); !replica.Good() {
			for _, part := range v.Volumes {
				bytes += (part.Size + part.Size/8) * int64(1+len(v.Snapshots))
			}
		}
	}
	return bytes
}
