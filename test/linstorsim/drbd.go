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
		d.used = d.used || r.inUse
		s.watchAutoDiskful(r)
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

// replicate does what DRBD does by itself: it connects, finds the disks that are behind, copies, and writes.
func (s *Server) replicate(d *definition) {
	s.connect(d)
	for _, r := range d.replicas {
		for _, k := range r.disks {
			if k.serving() && k.seesNewerData() {
				s.outdate(k)
			}
		}
	}
	for _, r := range d.replicas {
		for _, k := range r.disks {
			if t := k.sync; t != nil && (!k.attached() || k.state != Inconsistent || !t.source.serving() || !r.linkedTo(t.source.replica)) {
				s.stopTransfer(t)
			}
			if k.sync == nil && k.attached() && !k.held && !s.now.Before(k.waitsUntil) && (k.state == Inconsistent || k.state == Outdated) {
				s.startSync(k)
			}
		}
	}
	d.write()
}

func (k *disk) attached() bool { return k.replica.running() && k.replica.diskful() }
func (k *disk) serving() bool  { return k.attached() && k.state == UpToDate }

// seesNewerData is the only way in which a disk learns that it is behind: from a peer that it is connected to.
func (k *disk) seesNewerData() bool {
	number := k.volume.number
	return slices.ContainsFunc(k.replica.linked, func(peer *replica) bool {
		if number < len(peer.writesTo) && peer.inUse && !k.holds.includes(peer.writesTo[number]) {
			return true
		}
		return peer.diskful() && peer.disks[number].state != Lost && peer.disks[number].holds.newerThan(k.holds)
	})
}

func (s *Server) outdate(k *disk) {
	if k.state = Outdated; k.blank {
		s.outdateBriefly(k)
	}
}

func (s *Server) outdateBriefly(k *disk) {
	k.state, k.waitsUntil = Outdated, s.now.Add(s.delay(s.opts.StepTime))
	s.nextStep(func() { s.touch(k.replica.def) })
}

// write lets every Primary that can write do so. The disks that it does not reach fall behind, and do not know it.
func (d *definition) write() {
	var reached []*replica
	for _, r := range d.replicas {
		if !r.inUse {
			r.writesTo = nil
		} else if d.drbd() && r.running() && r.hasData() && r.hasQuorum() {
			r.writesTo = mapped(d.volumes, r.write)
			reached = append(reached, r.reach()...)
		}
	}
	d.writing = reached != nil
	for _, r := range d.replicas {
		twin := r.activeTwin()
		for i, k := range r.disks {
			if k.away = twin == nil && !slices.Contains(reached, r); twin != nil {
				k.mirror(twin.disks[i])
			}
		}
	}
}

// write starts a new generation if the one that the Primary reads is also somewhere that its writes do not go.
func (r *replica) write(v *volume) *generation {
	servers := r.servers(v)
	g := servers[0].holds
	servers = filtered(servers, func(k *disk) bool { return k.holds == g })
	leftBehind := slices.ContainsFunc(r.def.replicas, func(peer *replica) bool {
		if peer.pool == nil || peer.activeTwin() != nil {
			return false
		}
		k := peer.disks[v.number]
		return k.holds == g && !slices.Contains(servers, k)
	})
	if g == nil || g.continued || leftBehind {
		g = v.continueFrom(g)
	}
	for _, k := range servers {
		k.holds = g
	}
	return g
}

// startSync copies from the least busy connected peer that can serve, if there is one.
func (s *Server) startSync(k *disk) {
	var source *disk
	least := 0
	for _, server := range k.replica.servers(k.volume) {
		from := server.replica.node
		if busy := len(filtered(s.transfers, func(t *transfer) bool { return t.from == from })); source == nil || busy < least {
			source, least = server, busy
		}
	}
	if source == nil {
		return
	}
	k.replica.silent, source.replica.silent = without(k.replica.silent, source.replica), without(source.replica.silent, k.replica)
	if k.missing == 0 && k.fault == nil {
		k.receive(source.holds)
		return
	}
	k.state = Inconsistent
	k.sync = &transfer{from: source.replica.node, to: k.pool, disk: k, source: source, total: k.missing}
	s.startTransfer(k.sync)
}

func (s *Server) stopSyncs(r *replica) {
	for _, k := range r.disks {
		if k.sync != nil {
			s.stopTransfer(k.sync)
		}
	}
}

func (s *Server) mayPromote(r *replica) error {
	d := r.def
	other := r.otherPrimary()
	switch {
	case !r.running():
		return errors.New("the device is not there")
	case !r.hasData():
		return errors.New("no UpToDate disk is in reach")
	case !r.hasQuorum():
		return errors.New("no quorum")
	case other != nil && !isTrue(s.inherited(d, PropAllowTwoPrimaries)):
		return fmt.Errorf("%w on %s", ErrInUse, other.node.name)
	default:
		return nil
	}
}
