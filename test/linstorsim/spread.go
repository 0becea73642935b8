package linstorsim

import (
	"slices"
	"strings"
)

// spread applies the same and different rules to a set of nodes that hold, or are to hold, one definition.
type spread struct {
	rules Rules
	nodes []*node
}

// occupies is whether a replica takes up its node's values. One that is leaving does, unless a flag says so.
func (r *replica) occupies() bool {
	return !r.deleting() && !r.flags.has(flagEvacuate|flagEvicted) && !r.node.evacuating && !r.node.evicted
}

func spreadOf(rules Rules, replicas []*replica) spread {
	return spread{rules, mapped(filtered(replicas, (*replica).occupies), func(r *replica) *node { return r.node })}
}

// tiebreakerSpread allows one replica for each value of every x_replicas_on_different key.
func tiebreakerSpread(d *definition) spread {
	rules := d.group.rules
	rules.ReplicasOnDifferent = slices.Clip(rules.ReplicasOnDifferent)
	for key := range rules.XReplicasOnDifferent {
		rules.ReplicasOnDifferent = append(rules.ReplicasOnDifferent, key)
	}
	rules.XReplicasOnDifferent = nil
	return spreadOf(rules, d.diskful())
}

func (sp spread) with(n *node) spread {
	return spread{sp.rules, append(slices.Clip(sp.nodes), n)}
}

func (sp spread) admits(n *node) bool { return sp.violations(n) == 0 }

// violations counts the rules that a node breaks against the other nodes.
func (sp spread) violations(n *node) (count int) {
	for _, rule := range sp.rules.ReplicasOnSame {
		key, want, fixed := strings.Cut(rule, "=")
		value, has := n.props[key]
		if same, all := sp.sharing(n, key); !has || fixed && value != want || !fixed && same < all {
			count++
		}
	}
	for _, rule := range sp.rules.ReplicasOnDifferent {
		key, banned, fixed := strings.Cut(rule, "=")
		value, has := n.props[key]
		if same, _ := sp.sharing(n, key); has && (same > 0 || fixed && value == banned) {
			count++
		}
	}
	for key, limit := range sp.rules.XReplicasOnDifferent {
		_, has := n.props[key]
		if same, _ := sp.sharing(n, key); has && same >= limit {
			count++
		}
	}
	return count
}

// sharing counts the other nodes that have n's value for a key, and those that have any.
func (sp spread) sharing(n *node, key string) (same, all int) {
	for _, other := range sp.nodes {
		if value, has := other.props[key]; has && other != n {
			all++
			if value == n.props[key] {
				same++
			}
		}
	}
	return same, all
}

// undecidable returns a replicas_on_same key on which the nodes disagree, or nothing.
func (sp spread) undecidable() string {
	for _, key := range sp.rules.ReplicasOnSame {
		for _, n := range sp.nodes {
			_, has := n.props[key]
			if same, all := sp.sharing(n, key); has && same < all {
				return key
			}
		}
	}
	return ""
}

// fillsValues reports whether at most one value of each x_replicas_on_different key is partly filled, or at least
// fewer than before.
func (sp spread) fillsValues(before spread) bool {
	for key, limit := range sp.rules.XReplicasOnDifferent {
		if partly := sp.partlyFilled(key, limit); partly > 1 && partly >= before.partlyFilled(key, limit) {
			return false
		}
	}
	return true
}

func (sp spread) partlyFilled(key string, limit int) (values int) {
	counts := map[string]int{}
	for _, n := range sp.nodes {
		if value, has := n.props[key]; has {
			counts[value]++
		}
	}
	for _, count := range counts {
		if count < limit {
			values++
		}
	}
	return values
}
