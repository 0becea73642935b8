package linstorsim

import (
	"cmp"
	"slices"
)

// peerSlots is how many diskful peers a replica's metadata has room for.
const peerSlots = 7

func noRoom(p *pool) answer {
	return failure(codeInvalidSize, "Not enough free space available in storage pool '%s' on node '%s'.", p.name, p.node.name)
}

func alreadyExists(r *replica) answer {
	return info(infoAlreadyExists, "Resource '%s' on node '%s' already exists.", r.def.name, r.node.name)
}

// checkCreate applies to any new resource, with or without a disk. No placement rule is among the checks.
func checkCreate(d *definition, n *node) answer {
	switch {
	case d.shipment != nil:
		return d.checkNotReceiving()
	case d.deleting:
		return failure(codeInUse, "Resource definition '%s' is being deleted.", d.name)
	case n.leaving():
		return failure(codeEvacuating, "Node '%s' is being evacuated. No new resources allowed on this node.", n.name)
	case !n.supports(d.layers):
		return failure(codeLayerUnsupported, "Satellite '%s' does not support the layers %v.", n.name, d.layers)
	default:
		return nil
	}
}

// checkFit says why a pool cannot hold a disk of the definition, as far as the controller can tell beforehand.
func (s *Server) checkFit(d *definition, p *pool) answer {
	peers := d.diskful()
	if len(peers) > peerSlots {
		return failure(codeNoPeerSlots, "Resource '%s' has insufficient peer slots to add another peer.", d.name)
	}
	minIO := func(p *pool) float64 { return number(p.props[propMinIOSize], 512) }
	if len(peers) > 0 && !slices.ContainsFunc(peers, func(r *replica) bool { return minIO(r.pool) >= minIO(p) }) {
		return failure(codeInvalidBlockSize, "Storage pool '%s' on node '%s' has a larger minimum I/O size than '%s'.", p.name, p.node.name, d.name)
	}
	for _, peer := range peers {
		if !peer.pool.provider.mixesWith(p.provider) && !isTrue(s.inherited(d, propAllowMixing)) {
			return failure(codeInvalidDriver, "Storage driver '%s' not allowed for volume, which uses '%s'.", p.provider, peer.pool.provider)
		}
	}
	// The controller does not know the capacity of a failed pool, and needs none beside a twin.
	if !p.failed && d.twinIn(p, (*replica).diskful) == nil && s.room(p) < d.size() {
		return noRoom(p)
	}
	return nil
}

func (s *Server) checkNewDisk(d *definition, p *pool) answer {
	if refusal := s.checkFit(d, p); refusal != nil {
		return refusal
	}
	if refusal, refused := p.node.refusalOf(d); refused && !refusal.LeaveRecord {
		return s.reported(failure(codeUnknown, "(%s) %s", p.node.name, refusal.Message), refusal.ReportID)
	}
	return nil
}

// defaultPoolName is the pool of a create or toggle that names none.
func defaultPoolName(d *definition, n *node, props Props) string {
	return cmp.Or(lookup(propPool, props, d.props, d.group.props, n.props), DefaultPool)
}

// createReplica makes a diskful resource, by toggling if the node has a diskless one.
// One that is being deleted is revived as it is.
func (s *Server) createReplica(d *definition, n *node, p *pool, props Props) answer {
	if refusal := checkCreate(d, n); refusal != nil {
		return refusal
	}
	if r := d.on(n); r != nil {
		switch {
		case !r.diskful():
			return s.toggleDiskful(r, p)
		case r.deleting():
			r.flags.clear(flagsOfDelete)
			return s.created(r)
		default:
			return alreadyExists(r)
		}
	}
	if refusal := s.checkNewDisk(d, p); refusal != nil {
		return refusal
	}
	twin := d.twinIn(p, (*replica).diskful)
	r := s.newReplica(d, n, p)
	r.props = props.with(r.props)
	if twin != nil {
		for i, k := range r.disks {
			k.mirror(twin.disks[i])
		}
	}
	return s.created(r)
}

// createDiskless makes a diskless resource, or takes over a tiebreaker. The extra flags say what kind.
func (s *Server) createDiskless(d *definition, n *node, extra flags, props Props) answer {
	if refusal := checkCreate(d, n); refusal != nil {
		return refusal
	}
	if r := d.on(n); r != nil {
		if r.pool != nil || !r.flags.has(flagTiebreaker|flagsOfDelete) {
			return alreadyExists(r)
		}
		r.flags.clear(flagTiebreaker | flagsOfDelete)
		r.flags.set(extra & flagTiebreaker)
		return s.created(r)
	}
	if !d.drbd() && !slices.Contains(d.layers, LayerNVMe) {
		return failure(codeInvalidLayers, "Resource '%s' has no layer that works without a disk.", d.name)
	}
	if len(d.diskful()) == 0 {
		return failure(codeTooFewReplicas, "Cannot create a diskless resource of '%s', which has no diskful one.", d.name)
	}
	r := s.newReplica(d, n, nil)
	r.props = props.with(r.props)
	r.flags.set(extra)
	return s.created(r)
}

func (s *Server) created(r *replica) answer {
	out := success(codeCreated, "New resource '%s' on node '%s' registered.", r.def.name, r.node.name)
	return slices.Concat(out, s.adjustQuorum(r.def), s.handOver(r))
}

// makeAvailable is the only way to create on one given node under the placement rules.
func (s *Server) makeAvailable(d *definition, n *node, diskful bool) answer {
	r := d.on(n)
	if r != nil && (r.diskful() || !diskful) {
		return s.revive(r)
	}
	if p := first(n.pools, func(p *pool) bool { return d.twinIn(p, (*replica).diskful) != nil }); p != nil && r == nil {
		if twin := d.twinIn(p, (*replica).seenInUse); twin != nil {
			return twin.inUseFailure()
		}
		out := s.createReplica(d, n, p, nil)
		if out.failed() {
			return out
		}
		return append(out, s.revive(d.on(n))...)
	}
	noPool := failure(codePoolNotFound, "Autoplacer could not find a storage pool for '%s' on node '%s'.", d.name, n.name)
	if diskful || len(d.diskful()) == 0 {
		p := s.poolOn(d, n)
		if p == nil {
			return noPool
		}
		return s.createReplica(d, n, p, nil)
	}
	if !s.takesDiskless(d, n) {
		return noPool
	}
	var extra flags
	extra.setIf(flagClient, s.version >= sinceClients && d.drbd())
	return s.createDiskless(d, n, extra, nil)
}

func (r *replica) needsReviving() bool {
	return r.flags.has(flagsOfDelete|flagTiebreaker|flagInactive) || r.becomesTiebreaker
}

// revive makes an existing resource usable: not deleting, no tiebreaker, and the active one in its shared space.
func (s *Server) revive(r *replica) answer {
	if r.def.deleting || r.node.deleting {
		return failure(codeInUse, "Resource '%s' on node '%s' is being deleted.", r.def.name, r.node.name)
	}
	if !r.needsReviving() {
		return success(0, "Resource already deployed as requested")
	}
	if twin := r.activeTwin(); twin != nil {
		if refusal := s.deactivate(twin); refusal.failed() {
			return refusal
		}
	}
	r.flags.clear(flagsOfDelete | flagTiebreaker)
	r.becomesTiebreaker = false
	return append(s.activate(r), s.adjustQuorum(r.def)...)
}

func (s *Server) activate(r *replica) answer {
	if twin := r.activeTwin(); twin != nil {
		return failure(codeInUse, "Resource '%s' is already active on node '%s'.", r.def.name, twin.node.name)
	}
	if !r.flags.has(flagEvicted) {
		r.flags.clear(flagInactive)
	}
	return append(success(codeModified, "Resource '%s' on node '%s' activated.", r.def.name, r.node.name), s.handOver(r)...)
}

func (s *Server) deactivate(r *replica) answer {
	if r.seenInUse() {
		return r.inUseFailure()
	}
	r.flags.set(flagInactive)
	r.inUse = false
	return append(success(codeModified, "Resource '%s' on node '%s' deactivated.", r.def.name, r.node.name), s.handOver(r)...)
}
