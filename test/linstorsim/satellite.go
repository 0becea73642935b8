package linstorsim

// This file takes a replica through the steps that its flags ask for, one step at a time.

func (r *replica) hasWork() bool {
	return !r.deployed || r.flags.has(flagsOfDelete|flagsOfAdd|flagsOfRemove)
}

// storageTrouble returns why the satellite cannot do the replica's work on its pool, or nil.
func (r *replica) storageTrouble() *Refusal {
	if r.pool == nil {
		return nil
	}
	if k := first(r.disks, func(k *disk) bool { return k.pool.failed }); k != nil {
		return &Refusal{Message: k.pool.failure()}
	}
	needsDisk := !r.deleting() && (!r.deployed || r.flags.has(flagsOfAdd))
	if refusal, refused := r.node.refusalOf(r.def); refused && needsDisk {
		return &refusal
	}
	return nil
}

// canWork reports whether the satellite can take the replica's next step, and notes when an offline node stalls it.
func (r *replica) canWork() bool {
	if r.gone || r.stuckOnPort() || !r.hasWork() || r.deleteCutShort() {
		return false
	}
	if !r.node.online() {
		r.stalled = r.deployed || r.deleting()
		r.flags.setIf(flagDelete, r.deleting())
		return false
	}
	if r.stalled && !r.def.allOnline() {
		return false
	}
	r.stalled = false
	// Each step but the first waits for every satellite to confirm the one before.
	if r.node.hung || r.deployed && r.def.hanging() {
		return false
	}
	if r.storageTrouble() != nil || r.deleting() && r.inUse {
		r.flags.setIf(flagDelete, r.deleting())
		return false
	}
	return true
}

func (s *Server) scheduleStep(r *replica) {
	if !r.canWork() || r.scheduled {
		return
	}
	r.scheduled = true
	s.after(s.delay(s.stepTime(r.def)), func() {
		r.scheduled = false
		s.touch(r.def)
		if r.canWork() {
			s.step(r)
		}
	})
}

func (s *Server) step(r *replica) {
	switch f := &r.flags; {
	case f.has(flagDelete):
		s.dropReplica(r)
	case f.has(flagDrbdDelete):
		f.set(flagDelete)
	case !r.deployed:
		r.deployed, r.dialing = true, true
		s.after(s.delay(s.opts.ConnectTime), func() {
			r.dialing = false
			s.touch(r.def)
		})
	case f.has(flagDiskAdding):
		f.clear(flagsOfAdd | flagsOfDiskless)
		s.adjustQuorum(r.def)
	case f.has(flagDiskAddRequested):
		f.set(flagDiskAdding)
	case f.has(flagDiskRemoving):
		f.clear(flagsOfRemove)
		f.setIf(flagTiebreaker, r.becomesTiebreaker)
		s.takeDisks(r)
		if s.version < sinceToggleKeepsPort {
			s.pickPort(r)
		}
		s.adjustQuorum(r.def)
	default:
		f.set(flagDiskRemoving | flagDiskless | flagDrbdDiskless)
	}
}

func (s *Server) takeDisks(r *replica) {
	s.stopSyncs(r)
	r.pool, r.disks, r.becomesTiebreaker = nil, nil, false
	r.props = r.props.with(Props{propPool: DisklessPool})
}

// handOver is what the controller hears when it sends a change to the replica's satellite.
func (s *Server) handOver(r *replica) answer {
	s.touch(r.def)
	r.stalled = false
	if trouble := r.storageTrouble(); trouble != nil && r.node.online() && r.hasWork() {
		return s.reported(failure(codeUnknown, "(%s) %s", r.node.name, trouble.Message), trouble.ReportID)
	}
	setting := s.inherited(r.def, PropQuorum)
	if primary := first(r.def.replicas, func(peer *replica) bool { return peer.node.online() && peer.refusesQuorum(setting) }); primary != nil {
		return s.reported(failure(codeUnknown, "(%s) Failed to adjust DRBD resource %s", primary.node.name, r.def.name), "")
	}
	return r.def.offlineWarnings()
}
