package linstorsim

import "slices"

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

// createReplica is createDiskful with all volumes in one pool.
func (s *Server) createReplica(d *definition, n *node, p *pool) answer {
	return s.createDiskful(d, n, layout{pool: p}, nil)
}

// createDiskful makes a diskful resource, by toggling if the node has a diskless one.
// One that is being deleted is revived as it is.
func (s *Server) createDiskful(d *definition, n *node, l layout, props Props) answer {
	if refusal := checkCreate(d, n); refusal != nil {
		return refusal
	}
	if r := d.on(n); r != nil {
		switch {
		case !r.diskful():
			return s.toggleDiskful(r, l)
		case r.deleting():
			r.flags.clear(flagsOfDelete)
			return s.created(r)
		default:
			return alreadyExists(r)
		}
	}
	if refusal := s.checkNewDisk(d, l); refusal != nil {
		return refusal
	}
	if refusal := d.checkBlockSize(l); refusal != nil {
		return refusal
	}
	twin := d.twinIn(l.pool, (*replica).diskful)
	r := s.newReplicaIn(d, n, l)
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
	out = slices.Concat(out, s.adjustQuorum(r.def), s.handOver(r))
	unreachable := func(peer *replica) bool { return r.node.cut || peer.node.cut }
	if r.def.drbd() && slices.ContainsFunc(r.peers(), unreachable) {
		out = append(out, warning(0, "Resource did not become ready on node '%s' within reasonable time, check Satellite for errors.", r.node.name)...)
	}
	return out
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
		out := s.createReplica(d, n, p)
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
		return s.createReplica(d, n, p)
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
