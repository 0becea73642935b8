package linstorsim

import (
	"cmp"
	"slices"
)

// This file works out which DRBD devices are connected, and what each of them concludes from that.

// peering is a replica's side of its DRBD connections.
type peering struct {
	// serial orders replicas by age. A satellite connects only to those it has been told of: up to knowsUpTo.
	serial, knowsUpTo int
	// dialing lasts from the device's creation until its first attempt to connect is through.
	dialing bool
	// linked are the peers that it is connected to, and met those that it ever was.
	// members are those that it was connected to before the latest change. Without quorum it forgets none.
	linked, members, met []*replica
	// silent are linked peers for which the controller has missed the replication state.
	silent  []*replica
	quorate bool
	// quorumSetting is the one that the device runs with, which is the definition's once the satellite has applied it.
	quorumSetting string
}

func (r *replica) linkedTo(peer *replica) bool { return slices.Contains(r.linked, peer) }

// reach is the replica and those that it is connected to.
func (r *replica) reach() []*replica { return append([]*replica{r}, r.linked...) }

// reachable reports whether two devices get as far as comparing their data. Two diskless ones do not try.
func reachable(a, b *replica) bool {
	answers := func(r, peer *replica) bool {
		return r.running() && !r.dialing && !r.node.cut && r.knowsUpTo >= peer.serial
	}
	return a != b && (a.diskful() || b.diskful()) && answers(a, b) && answers(b, a)
}

// splitBrain reports whether each has writes that the other lacks. DRBD then leaves it to a person.
func splitBrain(a, b *replica) bool {
	return a.diskful() && b.diskful() && slices.ContainsFunc(a.disks, func(k *disk) bool {
		other := b.disks[k.volume.number]
		return k.state != Lost && other.state != Lost && k.holds.divergesFrom(other.holds)
	})
}

func (s *Server) connect(d *definition) {
	if !d.drbd() {
		return
	}
	setting := s.inherited(d, PropQuorum)
	for _, r := range d.replicas {
		keepsAll := votesNeeded(r.quorumSetting, 1) == 0
		r.members = filtered(d.replicas, func(peer *replica) bool { return r.linkedTo(peer) || keepsAll && slices.Contains(r.members, peer) })
		if r.node.responsive() && !r.refusesQuorum(setting) {
			r.knowsUpTo, r.quorumSetting = s.serial, setting
		}
		// A replica that was seeded on a satellite that is away has its setting all the same.
		r.quorumSetting = cmp.Or(r.quorumSetting, setting)
	}
	for _, r := range d.replicas {
		r.linked = filtered(d.replicas, func(peer *replica) bool { return reachable(r, peer) && !splitBrain(r, peer) })
		r.met = filtered(d.replicas, func(peer *replica) bool { return r.linkedTo(peer) || slices.Contains(r.met, peer) })
		r.silent = filtered(r.silent, r.linkedTo)
	}
	for _, r := range d.replicas {
		if r.diskful() {
			r.quorate = r.running() && r.winsVote(r.quorumSetting)
		}
	}
	for _, r := range d.replicas {
		if !r.diskful() {
			r.quorate = slices.ContainsFunc(r.linked, func(peer *replica) bool { return peer.quorate })
		}
	}
}

// winsVote wants enough disks in reach. Diskless resources let a replica keep its quorum in a tie, but not gain it.
// Disks that it has already kept its quorum without have no vote, as long as they are too few for one of their own.
func (r *replica) winsVote(setting string) bool {
	var present, absent, tiebreakers int
	settled := r.quorate
	for _, peer := range r.def.replicas {
		if peer.serial > r.knowsUpTo || peer.deleting() || peer.flags.has(flagInactive|flagClient) {
			continue
		}
		switch here := peer == r || r.linkedTo(peer); {
		case peer.diskful() && here:
			present++
		case peer.diskful():
			absent++
			settled = settled && !slices.Contains(r.members, peer)
		case here:
			tiebreakers++
		case slices.Contains(r.met, peer):
			tiebreakers--
		}
	}
	voters := present + absent
	if settled && absent < votesNeeded(setting, voters) {
		voters = present
	}
	needed := votesNeeded(setting, voters)
	return present >= needed || r.quorate && voters%2 == 0 && present == needed-1 && tiebreakers > 0
}

// refusesQuorum reports whether a new setting would cost a Primary its quorum. DRBD turns that down, and the
// satellite then applies nothing else either, so the Primary learns of no new peer.
func (r *replica) refusesQuorum(setting string) bool {
	return r.inUse && r.diskful() && r.quorate && r.quorumSetting != "" && r.quorumSetting != setting && !r.winsVote(setting)
}

func votesNeeded(setting string, voters int) int {
	switch setting {
	case quorumMajority:
		return voters/2 + 1
	case quorumAll:
		return voters
	default:
		return int(number(setting, 0))
	}
}

// servers are the disks in reach that DRBD would read a volume from.
func (r *replica) servers(v *volume) []*disk {
	var disks []*disk
	for _, peer := range r.reach() {
		if peer.pool != nil && peer.disks[v.number].serving() {
			disks = append(disks, peer.disks[v.number])
		}
	}
	return disks
}

// hasData reports whether every volume has a disk in reach that passes for UpToDate.
func (r *replica) hasData() bool {
	if !r.def.drbd() {
		return slices.ContainsFunc(r.def.replicas, func(peer *replica) bool { return peer.running() && peer.state() == UpToDate })
	}
	return !slices.ContainsFunc(r.def.volumes, func(v *volume) bool { return len(r.servers(v)) == 0 })
}

func (r *replica) hasQuorum() bool { return r.quorate || !r.def.drbd() }

// otherPrimary returns a replica in use that this one knows of, directly or through a peer.
func (r *replica) otherPrimary() *replica {
	return first(r.def.replicas, func(other *replica) bool {
		return other != r && other.inUse && (!r.def.drbd() || slices.ContainsFunc(r.reach(), other.linkedTo))
	})
}

// missStates makes the controller miss what the peers of a returning satellite say about their links to it.
func (n *node) missStates() {
	for _, r := range n.replicas {
		r.silent = nil
		for _, peer := range r.linked {
			if peer.node.online() {
				peer.silent = append(without(peer.silent, r), r)
			}
		}
	}
}
