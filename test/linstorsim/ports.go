package linstorsim

import (
	"cmp"
	"slices"
	"time"
)

const (
	firstPort = 7000
	lastPort  = 65535
)

// listener is a replica's TCP port.
type listener struct {
	port int
	// portSerial orders the replicas by when they got their port.
	portSerial int
	// portStuck is whether a toggle has failed over a change of port. It is tried again only once a satellite of the
	// definition has been away, which portRetry records.
	portStuck, portRetry bool
}

// pickPort takes the first that is free on the node: the definition's, a peer's, or the lowest.
func (s *Server) pickPort(r *replica) {
	if !r.def.drbd() {
		return
	}
	taken := r.node.ports
	delete(taken, r.port)
	peers := without(r.def.replicas, r)
	slices.SortFunc(peers, func(a, b *replica) int { return cmp.Compare(a.portSerial, b.portSerial) })
	preferred := append([]int{r.def.port}, mapped(peers, func(peer *replica) int { return peer.port })...)
	if i := slices.IndexFunc(preferred, func(port int) bool { return port != 0 && !taken[port] }); i >= 0 {
		r.port = preferred[i]
	} else {
		for r.port = firstPort; taken[r.port]; {
			r.port++
		}
	}
	s.serial++
	taken[r.port], r.portSerial = true, s.serial
}

// setPort sets what new replicas prefer, and changes none that exists.
func (d *definition) setPort(port *int) answer {
	switch {
	case port == nil:
	case *port < 1 || *port > lastPort:
		return failure(codeUnknown, "TCP port number %d is out of range.", *port)
	default:
		d.port = *port
	}
	return nil
}

// repickPort is what a toggle to diskful does before 1.34. A Primary has to drop each link to change its port.
func (s *Server) repickPort(r *replica) answer {
	old := r.port
	if s.version < sinceToggleKeepsPort {
		s.pickPort(r)
	}
	if r.port == old || !r.inUse {
		return nil
	}
	r.portStuck = true
	if !r.hasOneServer() {
		for i, peer := range r.linked {
			s.after(s.delay(time.Duration(i)*s.opts.StepTime), func() { s.dropBriefly(r, peer) })
		}
	}
	return s.reported(failure(codeUnknown, "(%s) Failed to adjust DRBD resource %s", r.node.name, r.def.name), "")
}

// hasOneServer is when DRBD refuses to drop a link of a diskless Primary.
func (r *replica) hasOneServer() bool {
	return len(filtered(r.linked, func(peer *replica) bool { return peer.shownState() == UpToDate })) < 2
}

func (s *Server) dropBriefly(primary, peer *replica) {
	s.replicate(primary.def)
	if primary.hasOneServer() {
		return
	}
	for _, k := range peer.disks {
		if k.state == UpToDate {
			s.outdateBriefly(k)
		}
	}
	s.touch(peer.def)
}

// stuckOnPort reports whether a toggle still waits for a satellite to reconnect.
func (r *replica) stuckOnPort() bool {
	switch {
	case !r.portStuck:
	case !r.flags.has(flagsOfAdd) || r.deleting():
		r.portStuck, r.portRetry = false, false
	case !r.def.allOnline():
		r.portRetry = true
	case r.portRetry:
		r.portStuck, r.portRetry = r.inUse && r.hasOneServer(), false
	}
	return r.portStuck
}
