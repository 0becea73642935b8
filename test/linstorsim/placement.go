package linstorsim

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
)

const (
	// defaultMinThinFree of a thin pool must be free, as the placer sees it.
	defaultMinThinFree = "10%"
	// resourceCountWeight makes the number of resources decide only between pools of nearly the same free space.
	resourceCountWeight = 0.00001
)

// usable holds what the autoplacer asks of any pool, whatever the rules.
func (s *Server) usable(p *pool) bool {
	n := p.node
	return n.online() && !n.leaving() && !p.failed &&
		!isFalse(p.props[PropAutoplaceTarget]) && !isFalse(lookup(PropAutoplaceTarget, n.props, s.props))
}

// openTo applies the rules that concern one pool alone.
func (s *Server) openTo(d *definition, p *pool, rules Rules) bool {
	n := p.node
	if !s.usable(p) || !allows(rules.Nodes, n.name) || !n.supports(d.layers) || holdsUnwanted(n, d, rules) {
		return false
	}
	if p == n.diskless {
		return allows(rules.DisklessPools, p.name)
	}
	if !allows(rules.Pools, p.name) || len(rules.Providers) > 0 && !slices.Contains(rules.Providers, p.provider) {
		return false
	}
	if s.version >= sinceMinThinFreeSpace && p.provider.thin() && float64(s.room(p)) < s.minThinFree(d, p) {
		return false
	}
	return s.checkFit(d, p) == nil
}

// minThinFree reads a percentage, or a size such as 50GiB or 50GB.
func (s *Server) minThinFree(d *definition, p *pool) float64 {
	value := cmp.Or(lookup(PropMinThinFree, p.props, d.props, d.group.props, p.node.props, s.props), defaultMinThinFree)
	digits := strings.TrimRight(value, "% KMGTiB")
	amount, unit := number(digits, 0), strings.TrimSpace(value[len(digits):])
	if unit == "%" {
		return amount / 100 * float64(p.space.capacity)
	}
	base := 1024.0
	if len(unit) == len("GB") && unit[1] == 'B' {
		base = 1000
	}
	return amount * math.Pow(base, float64(strings.IndexByte("BKMGT", cmp.Or(unit, "K")[0])))
}

func holdsUnwanted(n *node, d *definition, rules Rules) bool {
	if len(rules.NotWith) == 0 && rules.NotWithRegex == "" {
		return false
	}
	pattern, err := regexp.Compile("(?i)" + rules.NotWithRegex)
	usePattern := rules.NotWithRegex != "" && err == nil
	return slices.ContainsFunc(n.replicas, func(r *replica) bool {
		return r.def != d && (containsName(rules.NotWith, r.def.name) || usePattern && pattern.MatchString(r.def.name))
	})
}

// candidates returns the pools that could take one more disk of the definition, best first.
func (s *Server) candidates(d *definition, rules Rules, nodes []*node) []*pool {
	var pools []*pool
	for _, n := range nodes {
		if r := d.on(n); r != nil && r.diskful() {
			continue
		}
		for _, p := range n.pools {
			if d.twinIn(p, (*replica).diskful) == nil && s.openTo(d, p, rules) {
				pools = append(pools, p)
			}
		}
	}
	rank(pools)
	return pools
}

// rank sorts pools by free space, then by fewest resources, then by node name.
func rank(pools []*pool) {
	mostFree, mostResources := 1.0, 1.0
	scores := make(map[*pool]float64, len(pools))
	for _, p := range pools {
		scores[p] = float64(p.space.free())
		mostFree, mostResources = max(mostFree, scores[p]), max(mostResources, float64(len(p.node.replicas)))
	}
	for _, p := range pools {
		scores[p] = scores[p]/mostFree - resourceCountWeight*float64(len(p.node.replicas))/mostResources
	}
	slices.SortStableFunc(pools, func(a, b *pool) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), compareNames(a.node.name, b.node.name))
	})
}

// choose returns the best count candidates that fit together and with the existing replicas, or nil.
func choose(candidates []*pool, existing spread, count int) []*pool {
	var search func(chosen, rest []*pool, sp spread) []*pool
	search = func(chosen, rest []*pool, sp spread) []*pool {
		if len(chosen) == count {
			if sp.fillsValues(existing) {
				return chosen
			}
			return nil
		}
		for i, p := range rest {
			taken := slices.ContainsFunc(chosen, func(other *pool) bool { return other.node == p.node || other.space == p.space })
			if taken || !sp.admits(p.node) {
				continue
			}
			if found := search(append(slices.Clip(chosen), p), rest[i+1:], sp.with(p.node)); found != nil {
				return found
			}
		}
		return nil
	}
	if count < 1 || count > len(candidates) {
		return nil
	}
	return search(nil, candidates, existing)
}

// placed returns the replicas that autoplace and the balancer count.
func (d *definition) placed() []*replica {
	return filtered(d.diskful(), func(r *replica) bool { return !isTrue(r.props[propSkipDisk]) })
}

// autoplace fills up to the rules' place count, or adds some more if that is reached sooner.
func (s *Server) autoplace(d *definition, rules Rules, additional int) answer {
	have := len(d.placed())
	count := max(rules.PlaceCount-have, additional)
	if count <= 0 {
		return warning(warnAlreadyDeployed, "Resource '%s' was already placed on %d nodes. Skipping.", d.name, have)
	}
	existing := spreadOf(rules, d.diskful())
	if key := existing.undecidable(); key != "" {
		return failure(codeUndecidable, "The property '%s' in --replicas-on-same is set to different values on the existing resources.", key)
	}
	pools := choose(s.candidates(d, rules, s.nodes.all()), existing, count)
	if pools == nil {
		return failure(codeNotEnoughNodes, "Not enough available nodes")
	}
	// The tiebreaker logic runs once, at the end: between two creates it would take a node that is already chosen.
	var out answer
	d.placing = true
	for _, p := range pools {
		out = append(out, s.createReplica(d, p.node, p)...)
	}
	d.placing = false
	return append(out, s.adjustQuorum(d)...)
}

// poolOn returns the pool that make-available would give a disk on one node, or nil. Unlike autoplace, it lets
// diskless resources take up values.
func (s *Server) poolOn(d *definition, n *node) *pool {
	rules := d.group.rules
	rules.Nodes = nil
	others := filtered(d.replicas, func(r *replica) bool { return r.node != n })
	if pools := choose(s.candidates(d, rules, []*node{n}), spreadOf(rules, others), 1); pools != nil {
		return pools[0]
	}
	return nil
}

// takesDiskless is whether make-available would put a diskless resource on a node. The group's rules do not
// matter: if they exclude the node, it asks the autoplacer again without them.
func (s *Server) takesDiskless(d *definition, n *node) bool {
	return (d.drbd() || slices.Contains(d.layers, LayerNVMe)) && s.openTo(d, n.diskless, Rules{})
}
