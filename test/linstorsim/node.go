package linstorsim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	statusOnline  = "ONLINE"
	statusOffline = "OFFLINE"
)

type node struct {
	name, uuid string
	props      Props
	layers     []string
	pools      []*pool
	diskless   *pool
	replicas   []*replica
	snapshots  []*snapshotCopy

	host HostState
	// trouble is the connection status of a satellite that does not work although its host is up.
	trouble string
	// cut keeps its DRBD devices from all their peers.
	cut      bool
	hung     bool
	stepTime time.Duration
	// ports are those that its replicas listen on.
	ports map[int]bool
	// disconnected lasts from when the controller stops until it has reconnected.
	disconnected bool
	refusals     []Refusal
	// noThinSend is whether it lacks thin_send_recv, which no view shows.
	noThinSend bool
	// staleSnapshots were deleted behind its back. It cannot receive another of such a name.
	staleSnapshots []string
	// stallsShipments is whether those that it receives stop halfway.
	stallsShipments bool

	evacuating, evicted, deleting bool
	gone                          bool

	send, receive link
	published     *Node
}

func (n *node) status() string {
	if n.host != HostUp || n.disconnected || n.evicted {
		return statusOffline
	}
	return cmp.Or(n.trouble, statusOnline)
}

func (n *node) online() bool { return n.status() == statusOnline }

// leaving is whether a flag keeps LINSTOR from placing anything on the node.
func (n *node) leaving() bool { return n.evacuating || n.evicted || n.deleting }

func (n *node) flagNames() []string {
	var names []string
	if n.deleting || n.evicted {
		names = append(names, "DELETE")
	}
	if n.evicted {
		names = append(names, "EVICTED")
	}
	if n.evacuating {
		names = append(names, "EVACUATE")
	}
	return names
}

func (n *node) pool(name string) *pool {
	if strings.EqualFold(name, DisklessPool) {
		return n.diskless
	}
	return first(n.pools, func(p *pool) bool { return strings.EqualFold(p.name, name) })
}

// poolFor implements ReplicaSpec.Pool.
func (n *node) poolFor(d *definition, name string) *pool {
	if name != "" {
		return first(n.pools, func(p *pool) bool { return strings.EqualFold(p.name, name) })
	}
	if len(n.pools) == 0 {
		return nil
	}
	return cmp.Or(first(n.pools, func(p *pool) bool { return allows(d.group.rules.Pools, p.name) }), n.pools[0])
}

func (n *node) supports(layers []string) bool {
	return !slices.ContainsFunc(layers, func(layer string) bool { return !containsName(n.layers, layer) })
}

func (n *node) refusalOf(d *definition) (Refusal, bool) {
	for _, refusal := range n.refusals {
		if refusal.Definition == "" || strings.EqualFold(refusal.Definition, d.name) {
			return refusal, true
		}
	}
	return Refusal{}, false
}

func (n *node) powerOff(state HostState) {
	n.host, n.hung = state, false
	for _, r := range n.replicas {
		r.inUse = false
	}
}

func (s *Server) modifyNode(n *node, body propsBody) answer {
	s.touchNode(n)
	out := body.applyTo(&n.props)
	if !out.failed() && !n.online() {
		out = append(out, notConnected(n)...)
	}
	return out
}

// reconnect drops the controller's connection to a satellite, which comes back by itself.
func (s *Server) reconnect(n *node) answer {
	n.disconnected = true
	s.touchAllOn(n)
	s.unlessRestarted(s.opts.ConnectTime, func() {
		n.disconnected = false
		s.touchAllOn(n)
	})
	return success(codeModified, "Nodes [%s] will be reconnected.", n.name)
}

type restoreBody struct {
	DeleteResources bool `json:"delete_resources"`
	DeleteSnapshots bool `json:"delete_snapshots"`
}

// restoreNode leaves watchers, replacements and MigrateFrom as they are.
func (s *Server) restoreNode(n *node, body restoreBody) answer {
	if !n.evacuating && !n.evicted {
		return failure(0, "Node '%s' is neither evicted nor evacuated.", n.name)
	}
	s.touchAllOn(n)
	n.evacuating, n.evicted = false, false
	out := success(codeModified, "Successfully restored node %s", n.name)
	for _, r := range n.replicas {
		if r.flags.has(flagEvicted) {
			r.flags.clear(flagEvicted | flagInactive)
		}
		r.flags.clear(flagEvacuate)
		if lastDisk := r.def.drbd() && r.diskful() && len(r.def.diskful()) == 1; body.DeleteResources && !lastDisk {
			s.markDeleted(r)
		}
	}
	if body.DeleteSnapshots {
		for _, c := range n.snapshots {
			c.deleting = true
		}
	}
	for _, d := range s.definitions.all() {
		out = append(out, s.adjustQuorum(d)...)
	}
	return out
}

func (s *Server) evictNode(n *node) answer {
	if n.online() {
		return failure(codeInUse, "Node '%s' is online and cannot be evicted.", n.name)
	}
	s.touchAllOn(n)
	n.evicted = true
	for _, r := range n.replicas {
		d := r.def
		if !d.drbd() {
			continue
		}
		r.flags.set(flagEvicted | flagInactive)
		if slices.ContainsFunc(d.diskful(), func(peer *replica) bool { return peer.node.online() }) {
			rules := d.group.rules
			rules.PlaceCount = min(rules.PlaceCount, int(number(s.inherited(d, propEvictMinReplicas), float64(rules.PlaceCount))))
			// An eviction succeeds whether or not there is a place for a replacement.
			s.autoplace(d, rules, 0)
		}
		s.adjustQuorum(d)
	}
	return success(codeModified, "Node '%s' evicted.", n.name)
}

// loseNode checks for no last copy, and reruns neither the tiebreaker nor the quorum logic.
func (s *Server) loseNode(n *node) answer {
	if n.online() {
		return failure(codeNodeConnected, "Node '%s' still connected, please use '(node) delete' instead.", n.name)
	}
	n.deleting = true
	for _, c := range n.snapshots {
		s.dropSnapshotCopy(c)
	}
	for _, r := range n.replicas {
		s.dropReplica(r)
	}
	s.dropNodeIfEmpty(n)
	return success(codeDeleted, "Node '%s' deleted.", n.name)
}

func (s *Server) deleteNode(n *node) answer {
	if n.evicted {
		return warning(warnNodeEvicted, "Node '%s' is evicted and can only be restored or declared lost.", n.name)
	}
	var refusals answer
	for _, r := range n.replicas {
		refusals = append(refusals, r.checkDelete()...)
	}
	if refusals != nil {
		return append(refusals, failure(codeNodeHasUsedResource, "Node '%s' has resources that cannot be deleted.", n.name)...)
	}
	if len(n.snapshots) > 0 && s.version < sinceNodeTakesSnapshot {
		return failure(codeExistsSnapshot, "Node '%s' still has snapshots.", n.name)
	}
	s.touchAllOn(n)
	n.deleting = true
	for _, r := range n.replicas {
		s.markDeleted(r)
	}
	for _, c := range n.snapshots {
		c.deleting = true
	}
	s.dropNodeIfEmpty(n)
	if n.gone {
		return success(codeDeleted, "Node '%s' deleted.", n.name)
	}
	out := success(codeDeleted, "Node '%s' marked for deletion.", n.name)
	if !n.online() {
		out = append(out, notConnected(n)...)
	}
	return out
}

func (s *Server) dropNodeIfEmpty(n *node) {
	if !n.deleting || n.gone || len(n.replicas) > 0 || len(n.snapshots) > 0 {
		return
	}
	n.gone = true
	for _, p := range n.pools {
		p.space.pools = without(p.space.pools, p)
	}
	s.nodes.remove(n.name)
	s.touchNode(n)
}
