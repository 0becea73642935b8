package linstorsim

import (
	"errors"
	"fmt"
	"slices"
)

// settle works out what follows, at this instant, from a change to a definition.
func (s *Server) settle(d *definition) {
	s.planned = false
	if d.gone {
		return
	}
	s.countMissedWrites(d)
	s.checkShipment(d)
	s.replicate(d)
	if len(d.watchers) > 0 {
		s.runWatchers(d)
		s.replicate(d)
	}
	for _, r := range d.replicas {
		d.initialized = d.initialized || r.pool != nil
		if r.seenInUse() {
			r.flags.clear(flagTiebreaker)
		}
		s.scheduleStep(r)
	}
	s.scheduleSnapshotDeletes(d)
}

func (s *Server) countMissedWrites(d *definition) {
	written := float64(s.opts.WriteRate) * s.now.Sub(d.settledAt).Seconds()
	d.settledAt = s.now
	if !d.writing {
		return
	}
	for _, r := range d.replicas {
		for _, k := range r.disks {
			if k.away {
				k.missing = min(k.missing+written, float64(k.fullSize()))
			}
		}
	}
}

// replicate does what DRBD does by itself: it starts and stops syncs, and outdates the disks that miss writes.
func (s *Server) replicate(d *definition) {
	for _, r := range d.replicas {
		for _, k := range r.disks {
			if t := k.sync; t != nil && (!k.attached() || k.state != Inconsistent || !t.source.serving()) {
				s.stopTransfer(t)
			}
			if k.sync == nil && d.drbd() && k.attached() && !k.held && (k.state == Inconsistent || k.state == Outdated) {
				s.startSync(k)
			}
		}
	}
	d.writing = d.drbd() && slices.ContainsFunc(d.replicas, func(r *replica) bool { return r.inUse }) && d.hasData() && d.hasQuorum()
	for _, r := range d.replicas {
		twin := r.activeTwin()
		for i, k := range r.disks {
			k.away = twin == nil && (r.node.host != HostUp || r.flags.has(flagInactive))
			if twin != nil {
				k.mirror(twin.disks[i])
			} else if k.away && d.writing && k.state == UpToDate {
				k.state = Outdated
			}
		}
	}
}

func (k *disk) attached() bool { return k.replica.running() && k.replica.diskful() }
func (k *disk) serving() bool  { return k.attached() && k.state == UpToDate }

// startSync copies from the least busy peer that can serve, if there is one.
func (s *Server) startSync(k *disk) {
	var source *disk
	least := 0
	for _, peer := range k.replica.def.replicas {
		if peer.pool == nil || !peer.disks[k.volume.number].serving() {
			continue
		}
		if busy := len(filtered(s.transfers, func(t *transfer) bool { return t.from == peer.node })); source == nil || busy < least {
			source, least = peer.disks[k.volume.number], busy
		}
	}
	switch {
	case source == nil:
	case k.missing == 0 && k.fault == nil:
		k.fill()
	default:
		k.state = Inconsistent
		k.sync = &transfer{from: source.replica.node, to: k.replica.pool, disk: k, source: source, total: k.missing}
		s.startTransfer(k.sync)
	}
}

func (s *Server) stopSyncs(r *replica) {
	for _, k := range r.disks {
		if k.sync != nil {
			s.stopTransfer(k.sync)
		}
	}
}

// hasData reports whether every volume has a good disk on a running replica.
func (d *definition) hasData() bool {
	for _, v := range d.volumes {
		if !slices.ContainsFunc(d.replicas, func(r *replica) bool { return r.pool != nil && r.disks[v.number].serving() }) {
			return false
		}
	}
	return true
}

// hasQuorum wants most disks in reach. Diskless resources only break a tie.
func (d *definition) hasQuorum() bool {
	if d.props[PropQuorum] != quorumMajority {
		return true
	}
	var disks, tiebreakers int
	for _, r := range d.replicas {
		if r.deleting() || !r.deployed || r.flags.has(flagInactive|flagClient) {
			continue
		}
		vote := -1
		if r.running() {
			vote = 1
		}
		if r.diskful() {
			disks += vote
		} else {
			tiebreakers += vote
		}
	}
	return disks > 0 || disks == 0 && tiebreakers > 0
}

func (s *Server) mayPromote(r *replica) error {
	d := r.def
	other := first(d.replicas, func(peer *replica) bool { return peer != r && peer.inUse })
	switch {
	case !r.running():
		return errors.New("the device is not there")
	case !d.hasData():
		return errors.New("no UpToDate disk is in reach")
	case !d.hasQuorum():
		return errors.New("no quorum")
	case other != nil && !isTrue(s.inherited(d, PropAllowTwoPrimaries)):
		return fmt.Errorf("%w on %s", ErrInUse, other.node.name)
	default:
		return nil
	}
}
