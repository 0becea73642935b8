package linstorsim

import (
	"reflect"
	"slices"
	"time"
)

// Actions that are not the name of a Go method.
const (
	// ActionRequest is an API request.
	ActionRequest = "request"
	// ActionTime is work that was started earlier: a copy ending, or the next step of a create, toggle or delete.
	ActionTime = "time"
	// ActionBalance is the balancer, periodic or triggered, or auto-diskful.
	ActionBalance = "Balance"
	// ActionAutoEvict is LINSTOR giving up on a satellite that has been offline for long.
	ActionAutoEvict = "AutoEvictNode"
)

// Cause says who made a change.
type Cause struct {
	// Action is one of the constants above or the name of a Go method, such as "Detach".
	Action string
	// Request is set if, and only if, Action is ActionRequest.
	Request *Request
}

// Change is one change to a node or to a resource definition, with its replicas and snapshots.
// Only one of the two pairs is used. Within it, the first is nil on creation and the second on removal.
type Change struct {
	Time  time.Time
	Cause Cause

	Before, After         *Definition
	NodeBefore, NodeAfter *Node

	// Truth reads the rest of the cluster, with the whole of the step that made this change applied.
	Truth Truth
}

// Observe calls fn for every later change, in order. It runs inside whichever call on the Server noticed the
// change, reads included, with the Server locked: it must use Change.Truth and not call the Server, and it must not
// take a lock that is held around calls to the Server.
func (s *Server) Observe(fn func(Change)) {
	s.lock()
	defer s.mu.Unlock()
	s.observers = append(s.observers, fn)
}

// journal collects what a step touched, so that only that is looked at again.
type journal struct {
	cause              Cause
	revision           uint64
	observers          []func(Change)
	touchedNodes       []*node
	touchedDefinitions []*definition
}

func (s *Server) touch(d *definition) {
	if !d.touched {
		d.touched = true
		s.touchedDefinitions = append(s.touchedDefinitions, d)
	}
}

func (s *Server) touchNode(n *node) {
	if !slices.Contains(s.touchedNodes, n) {
		s.touchedNodes = append(s.touchedNodes, n)
	}
}

// touchAllOn is for a change to a node that its replicas and snapshots feel.
func (s *Server) touchAllOn(n *node) {
	s.touchNode(n)
	for _, r := range n.replicas {
		s.touch(r.def)
	}
	for _, c := range n.snapshots {
		s.touch(c.snapshot.def)
	}
}

// publish ends a step: it works out what follows from it and tells the observers.
func (s *Server) publish() {
	for _, d := range s.touchedDefinitions {
		s.settle(d)
	}
	var changes []Change
	for _, n := range s.touchedNodes {
		if before, after := n.published, n.truth(); !reflect.DeepEqual(before, after) {
			n.published = after
			changes = append(changes, Change{NodeBefore: before, NodeAfter: after})
		}
	}
	for _, d := range s.touchedDefinitions {
		d.touched = false
		if before, after := d.published, d.truth(); !reflect.DeepEqual(before, after) {
			d.published = after
			s.driver.noteChange(d.name, before)
			changes = append(changes, Change{Before: before, After: after})
		}
	}
	s.touchedNodes, s.touchedDefinitions = s.touchedNodes[:0], s.touchedDefinitions[:0]

	for _, change := range changes {
		s.revision++
		change.Time, change.Cause, change.Truth = s.now, s.cause, Truth{s}
		for _, observe := range s.observers {
			observe(change)
		}
	}
}

func (n *node) truth() *Node {
	if n.gone {
		return nil
	}
	return &Node{Name: n.name, UUID: n.uuid, Props: n.props, Flags: n.flagNames(), Online: n.online(), Host: n.host, Cut: n.cut, Hung: n.hung}
}

func (d *definition) truth() *Definition {
	if d.gone {
		return nil
	}
	return &Definition{
		Name: d.name, UUID: d.uuid, Group: d.group.name, Props: d.props, Layers: d.layers, Deleting: d.deleting,
		Port: d.port, DataLost: d.dataLost(), StartedAfresh: d.startedAfresh, Diverged: slices.ContainsFunc(d.volumes, (*volume).forked),
		Volumes:   mapped(d.volumes, func(v *volume) Volume { return Volume{Number: v.number, Size: v.size, Used: v.used, Props: v.props} }),
		Replicas:  mapped(d.replicas, (*replica).truth),
		Snapshots: mapped(d.snapshots, (*snapshot).truth),
	}
}

func (r *replica) truth() Replica {
	t := Replica{
		Node: r.node.name, UUID: r.uuid, Props: r.props, Flags: r.flags.names(),
		Diskful: r.pool != nil, Tiebreaker: r.flags.has(flagTiebreaker), Deleting: r.deleting() || r.flags.has(flagDiskRemoveRequested),
		Client: r.flags.has(flagClient), InUse: r.inUse, State: r.worst((*disk).trueState), Online: r.node.online(), Host: r.node.host,
		Syncing:  slices.ContainsFunc(r.disks, func(k *disk) bool { return k.sync != nil }),
		Reported: r.shownState(), Empty: slices.ContainsFunc(r.disks, (*disk).empty), Port: r.port,
		Holed:  slices.ContainsFunc(r.disks, func(k *disk) bool { return k.holed }),
		Linked: mapped(r.linked, func(peer *replica) string { return peer.node.name }), Quorum: r.running() && r.hasQuorum(),
		RefusesQuorum: r.refusesQuorum(r.def.props[PropQuorum]),
	}
	if r.pool != nil {
		t.Pool, t.SharedSpace = r.pool.name, r.pool.space.shared
	}
	return t
}

func (snap *snapshot) truth() Snapshot {
	t := Snapshot{Name: snap.name, Shipping: snap.inShipment(), Failed: snap.failure != ""}
	for _, c := range snap.copies {
		t.Nodes = append(t.Nodes, c.node().name)
		if c.intact && !c.deleting {
			t.Intact = append(t.Intact, c.node().name)
		}
	}
	return t
}

func (t *transfer) truth() Copy {
	c := Copy{From: t.from.name, To: t.to.node.name, Done: int64(t.done), Total: int64(t.total), Rate: int64(t.rate)}
	if t.disk != nil {
		c.Definition, c.Volume = t.disk.replica.def.name, t.disk.volume.number
	} else {
		c.Definition, c.Snapshot = t.shipment.target.snapshot.def.name, t.shipment.target.snapshot.name
	}
	return c
}
