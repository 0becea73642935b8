package linstorsim

import "slices"

func (r *replica) inUseFailure() answer {
	return failure(codeInUse, "Resource '%s' on node '%s' is still in use.", r.def.name, r.node.name)
}

// checkDelete holds all the guards there are. The only good copy, a sync source and the last copy all pass.
func (r *replica) checkDelete() answer {
	if r.seenInUse() {
		return r.inUseFailure()
	}
	diskful := r.def.diskful()
	needsDisk := func(peer *replica) bool { return !peer.diskful() && !peer.deleting() }
	if len(diskful) == 1 && diskful[0] == r && slices.ContainsFunc(r.def.replicas, needsDisk) {
		return failure(codeInUse, "Last resource of '%s' with disk still has diskless resources attached.", r.def.name)
	}
	return nil
}

func (s *Server) deleteReplica(r *replica, keepTiebreaker bool) answer {
	d, n := r.def, r.node
	if refusal := r.checkDelete(); refusal != nil {
		return refusal
	}
	if r.pool != nil && r.pool.provider.zfs() && s.inherited(d, propZFSDelete) == "delete" &&
		slices.ContainsFunc(d.snapshots, func(snap *snapshot) bool { return snap.on(n) != nil }) {
		return failure(codeExistsSnapshot, "Resource '%s' on node '%s' has dependent snapshots.", d.name, n.name)
	}
	out := success(codeDeleted, "Resource '%s' on node '%s' marked for deletion.", d.name, n.name)
	if r.deleting() {
		r.forgotten = false
		return append(out, s.handOver(r)...)
	}
	switch evacuated := n.evacuating && s.version >= sinceTiebreakerFix; {
	case keepTiebreaker && s.version >= sinceKeepTiebreaker:
		if !isTrue(s.inherited(d, PropAutoTiebreaker)) {
			out = append(out, setAutoTiebreaker(d, "True")...)
		}
	case r.flags.has(flagTiebreaker) && !evacuated && s.wantsTiebreaker(d):
		out = append(out, setAutoTiebreaker(d, "False")...)
	}
	return slices.Concat(out, s.removeReplica(r), s.handOver(r))
}

func setAutoTiebreaker(d *definition, value string) answer {
	d.props = d.props.with(Props{PropAutoTiebreaker: value})
	return info(infoPropSet, "Property '%s' of resource definition '%s' set to '%s'.", PropAutoTiebreaker, d.name, value)
}

// removeReplica deletes without a check, unless the replica is kept as the tiebreaker.
func (s *Server) removeReplica(r *replica) answer {
	s.markDeleted(r)
	if !s.lacksTiebreaker(r.def) || !s.canBecomeTiebreaker(r) {
		return s.adjustQuorum(r.def)
	}
	return append(s.keepAsTiebreaker(r), s.adjustQuorum(r.def)...)
}

func (s *Server) markDeleted(r *replica) {
	if r.def.drbd() {
		r.flags.set(flagDrbdDelete)
	} else {
		r.flags.set(flagDelete)
	}
	r.becomesTiebreaker, r.forgotten = false, false
	s.touch(r.def)
}
