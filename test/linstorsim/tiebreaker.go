package linstorsim

import (
	"cmp"
	"slices"
)

const (
	quorumMajority = "majority"
	quorumAll      = "all"
	quorumOff      = "off"
)

func (d *definition) tiebreaker() *replica {
	return first(d.replicas, func(r *replica) bool {
		return (r.flags.has(flagTiebreaker) || r.becomesTiebreaker) && !r.deleting() && !r.flags.has(flagEvicted)
	})
}

// votes is whether a diskless resource counts towards quorum.
func (r *replica) votes() bool {
	return (!r.diskful() || r.becomesTiebreaker) && !r.deleting() && !r.flags.has(flagClient|flagEvicted)
}

// PropQuorumSetBy is "user" on a definition whose quorum a request has set.
const PropQuorumSetBy = "Internal/Drbd/QuorumSetBy"

func (d *definition) noteWhoSetQuorum() {
	if _, set := d.props[PropQuorum]; set {
		d.props = d.props.with(Props{PropQuorumSetBy: "user"})
	} else if d.props[PropQuorumSetBy] != "" {
		d.props = d.props.without(PropQuorumSetBy)
	}
}

// userQuorum returns the quorum setting that a person chose, or nothing.
func (s *Server) userQuorum(d *definition) string {
	if d.props[PropQuorumSetBy] == "user" {
		return d.props[PropQuorum]
	}
	return lookup(PropQuorum, d.group.props, s.props)
}

func (s *Server) wantsTiebreaker(d *definition) bool {
	if !d.drbd() || d.deleting || !isTrue(s.inherited(d, PropAutoTiebreaker)) || cmp.Or(s.userQuorum(d), quorumMajority) != quorumMajority {
		return false
	}
	if disks := len(d.diskful()); disks < 2 || disks%2 != 0 {
		return false
	}
	tiebreaker := d.tiebreaker()
	return !slices.ContainsFunc(d.replicas, func(r *replica) bool {
		return r != tiebreaker && r.votes() && tiebreakerSpread(d).admits(r.node)
	})
}

func (s *Server) lacksTiebreaker(d *definition) bool {
	return d.tiebreaker() == nil && s.wantsTiebreaker(d)
}

// canBecomeTiebreaker asks the autoplacer only about a diskful replica, so AutoplaceTarget does not stop a diskless one.
func (s *Server) canBecomeTiebreaker(r *replica) bool {
	if r.node.leaving() || !tiebreakerSpread(r.def).admits(r.node) {
		return false
	}
	return !r.diskful() || s.openTo(r.def, r.node.diskless, r.def.group.rules)
}

// adjustQuorum adds or removes the tiebreaker and sets the quorum property, as every change of replicas does.
func (s *Server) adjustQuorum(d *definition) (out answer) {
	if !d.drbd() || d.deleting || d.placing {
		return nil
	}
	s.touch(d)
	switch tiebreaker, wanted := d.tiebreaker(), s.wantsTiebreaker(d); {
	case wanted && tiebreaker == nil:
		out = s.addTiebreaker(d)
	case !wanted && tiebreaker != nil && tiebreaker.node.online():
		s.markDeleted(tiebreaker)
		out = info(infoTiebreakerDeleting, "Tie breaker marked for deletion")
	}
	quorum := s.userQuorum(d)
	if disks := len(d.diskful()); quorum == "" && (disks >= 3 || disks == 2 && slices.ContainsFunc(d.replicas, (*replica).votes)) {
		quorum = quorumMajority
	}
	if quorum = cmp.Or(quorum, quorumOff); d.props[PropQuorum] != quorum {
		d.props = d.props.with(Props{PropQuorum: quorum})
	}
	return out
}

// keepAsTiebreaker calls off the deletion of a replica.
func (s *Server) keepAsTiebreaker(r *replica) answer {
	r.flags.clear(flagsOfDelete)
	if r.diskful() {
		r.flags.set(flagDiskRemoveRequested)
		r.becomesTiebreaker = true
	} else {
		s.takeDisks(r)
		r.flags.clear(flagClient | flagsOfAdd | flagsOfRemove)
		r.flags.set(flagTiebreaker)
	}
	return info(infoTiebreakerTakeover, "The given resource will not be deleted but will be taken over as a linstor managed tiebreaker resource.")
}

// addTiebreaker prefers a record whose deletion is stuck, even on a node that is still offline.
func (s *Server) addTiebreaker(d *definition) answer {
	if r := first(d.replicas, func(r *replica) bool { return r.deleting() && r.stalled && s.canBecomeTiebreaker(r) }); r != nil {
		return s.keepAsTiebreaker(r)
	}
	spread := tiebreakerSpread(d)
	var best *node
	for _, n := range s.nodes.all() {
		if d.on(n) == nil && s.openTo(d, n.diskless, d.group.rules) && spread.admits(n) &&
			(best == nil || len(n.replicas) < len(best.replicas)) {
			best = n
		}
	}
	if best == nil || d.shipment != nil {
		return warning(warnNoTiebreaker, "Could not find suitable node to automatically create a tie breaking resource for '%s'.", d.name)
	}
	s.newReplica(d, best, nil).flags.set(flagTiebreaker)
	return info(infoTiebreakerCreated, "Tie breaker resource '%s' created on node '%s'", d.name, best.name)
}
