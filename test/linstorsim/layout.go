package linstorsim

import "cmp"

// layout says which pool of one node each volume of a replica is in.
type layout struct {
	// pool has the first volume, and every other that is not in elsewhere.
	pool      *pool
	elsewhere map[*volume]*pool
}

func (l layout) of(v *volume) *pool { return cmp.Or(l.elsewhere[v], l.pool) }

// layoutOn puts all volumes into the pool that a request names. Without a name each volume's own StorPoolName
// counts, then that of the definition, its group and the node, and then the pools that the peers use.
func (d *definition) layoutOn(n *node, requested string) (layout, answer) {
	l := layout{elsewhere: map[*volume]*pool{}}
	find := func(own Props) (*pool, answer) {
		name := cmp.Or(requested, lookup(propPool, own, d.props, d.group.props, n.props), d.peersPoolOn(n), DefaultPool)
		if p := n.pool(name); p != nil {
			return p, nil
		}
		return nil, poolNotFound(n, name)
	}
	var refusal answer
	if len(d.volumes) == 0 {
		l.pool, refusal = find(nil)
	}
	for _, v := range d.volumes {
		if l.elsewhere[v], refusal = find(v.props); refusal != nil {
			break
		}
		l.pool = cmp.Or(l.pool, l.elsewhere[v])
	}
	return l, refusal
}

func (d *definition) peersPoolOn(n *node) string {
	for _, peer := range d.diskful() {
		if peer.node != n && n.pool(peer.pool.name) != nil {
			return peer.pool.name
		}
	}
	return ""
}

// seededLayout is ReplicaSpec.Pool: a volume's own StorPoolName counts unless the spec names a pool.
func (d *definition) seededLayout(n *node, requested string) (layout, answer) {
	l := layout{pool: n.poolFor(d, requested), elsewhere: map[*volume]*pool{}}
	if l.pool == nil {
		return l, poolNotFound(n, cmp.Or(requested, DefaultPool))
	}
	for _, v := range d.volumes {
		l.elsewhere[v] = l.pool
		if name := v.props[propPool]; name != "" && requested == "" {
			if l.elsewhere[v] = n.poolFor(d, name); l.elsewhere[v] == nil {
				return l, poolNotFound(n, name)
			}
		}
	}
	if len(d.volumes) > 0 {
		l.pool = l.of(d.volumes[0])
	}
	return l, nil
}
