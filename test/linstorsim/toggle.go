package linstorsim

import "strings"

// checkToggle refuses what no toggle can do. Releases before 1.34 cannot retry or reverse one.
func (s *Server) checkToggle(r *replica) answer {
	switch {
	case !r.def.drbd():
		return failure(codeInvalidLayers, "Toggle disk is only supported in combination with DRBD.")
	case r.flags.has(flagsOfAdd|flagsOfRemove) && s.version < sinceToggleRetry:
		return failure(codeBusy, "A disk of '%s' on node '%s' is already being added or removed.", r.def.name, r.node.name)
	default:
		return nil
	}
}

func (s *Server) nothingToToggle(r *replica, oldCode int64) answer {
	const message = "Resource '%s' on node '%s' is already in the requested state."
	if s.version < sinceToggleRetry {
		return warning(oldCode, message, r.def.name, r.node.name)
	}
	return info(infoNoop, message, r.def.name, r.node.name)
}

func (s *Server) toggleDiskful(r *replica, l layout) answer {
	if refusal := s.checkToggle(r); refusal != nil {
		return refusal
	}
	switch {
	case r.flags.has(flagsOfAdd):
	case r.diskful() && r.flags.has(flagsOfRemove):
		r.flags.clear(flagsOfRemove)
		r.becomesTiebreaker = false
	case r.diskful():
		return s.nothingToToggle(r, warnAlreadyDiskful)
	default:
		if refusal := s.checkNewDisk(r.def, l); refusal != nil {
			return refusal
		}
		s.takeDisks(r)
		r.giveDisks(l)
		r.flags.clear(flagTiebreaker | flagsOfRemove | flagsOfDelete)
		r.flags.set(flagDiskAddRequested)
		s.watchMigration(r)
		if refusal := s.repickPort(r); refusal != nil {
			return append(refusal, s.handOver(r)...)
		}
	}
	out := success(codeModified, "Addition of disk to resource '%s' on node '%s' registered.", r.def.name, r.node.name)
	return append(out, s.handOver(r)...)
}

// toggleDiskless looks neither at use nor at the state of the disks that remain.
func (s *Server) toggleDiskless(r *replica) answer {
	if refusal := s.checkToggle(r); refusal != nil {
		return refusal
	}
	switch {
	case r.flags.has(flagsOfRemove):
	case r.flags.has(flagsOfAdd):
		r.flags.clear(flagsOfAdd)
		s.takeDisks(r)
	case !r.diskful():
		return s.nothingToToggle(r, warnAlreadyDiskless)
	case len(filtered(r.def.diskful(), func(peer *replica) bool { return peer.node.online() })) <= 1:
		return failure(codeTooFewReplicas, "Cannot remove the disk from the only online resource with a disk.")
	default:
		r.flags.set(flagDiskRemoveRequested)
	}
	out := success(codeModified, "Removal of disk from resource '%s' on node '%s' registered.", r.def.name, r.node.name)
	return append(out, s.handOver(r)...)
}

// migrateDisk gives the target a disk and leaves the source to a watcher.
func (s *Server) migrateDisk(source, target *replica, l layout) answer {
	if source.seenInUse() {
		return source.inUseFailure()
	}
	before := target.props
	target.props = before.with(Props{propMigrateFrom: strings.ToUpper(source.node.name)})
	out := s.toggleDiskful(target, l)
	if !target.flags.has(flagsOfAdd) {
		target.props = before
	}
	return out
}
