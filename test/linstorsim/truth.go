package linstorsim

import (
	"slices"
	"strings"
	"time"
)

// The types in this file tell what is really so, whatever the API shows. Their slices and maps are shared between
// readers and never change afterwards: keep them as long as you like, but do not write to them.

// HostState is the state of the machine under a satellite.
type HostState string

// The states of a host.
const (
	HostUp HostState = "Up"
	// HostDown has no satellite and no DRBD connections, but its disks are intact.
	HostDown HostState = "Down"
	// HostDestroyed is down, and its disks are gone.
	HostDestroyed HostState = "Destroyed"
)

// DiskState is the state of a replica's data.
type DiskState string

// The states of a replica's data.
const (
	// UpToDate is complete and current, even if the host is down or there is no DRBD to say so.
	UpToDate DiskState = "UpToDate"
	// Outdated is complete, but has missed writes.
	Outdated DiskState = "Outdated"
	// Inconsistent is empty, or in the middle of a copy.
	Inconsistent DiskState = "Inconsistent"
	// Lost was on a failed disk or a destroyed host. The API shows it as Diskless, if at all.
	Lost DiskState = "Lost"
	// Diskless is not meant to have data.
	Diskless DiskState = "Diskless"
)

// Node is the truth about a satellite.
type Node struct {
	Name  string
	UUID  string
	Props Props
	// Flags are as in the API: EVACUATE, EVICTED, DELETE.
	Flags []string
	// Online is whether the controller is connected to the satellite.
	Online bool
	Host   HostState
	// Cut is set between CutDRBD and JoinDRBD, and Hung by HangSatellite.
	Cut, Hung bool
}

// Pool is the truth about a storage pool.
type Pool struct {
	Name        string
	Provider    Provider
	SharedSpace string
	Props       Props
	Capacity    int64
	Free        int64
	Failed      bool
}

// Definition is the truth about a resource definition.
type Definition struct {
	Name     string
	UUID     string
	Group    string
	Props    Props
	Layers   []string
	Deleting bool
	// Port is the TCP port that new replicas prefer, or zero.
	Port int
	// DataLost is whether no disk holds all that was written, not even one that is being deleted or is powered off.
	DataLost bool
	// StartedAfresh is whether it was given a blank disk after its last replica had gone.
	StartedAfresh bool
	// Diverged is whether a disk that was stale or empty has been written to. No replica is Good ever again.
	Diverged bool
	Volumes  []Volume
	// Replicas are sorted by node, and include diskless resources.
	Replicas  []Replica
	Snapshots []Snapshot
}

// Volume is the truth about a volume definition.
type Volume struct {
	Number int
	Size   int64
	Used   int64
	Props  Props
}

// Replica is the truth about a resource on one node.
type Replica struct {
	Node string
	UUID string
	// Pool is empty if there is no disk.
	Pool string
	// SharedSpace is that of the pool. Replicas in one shared space are one copy of the data.
	SharedSpace string
	Props       Props
	// Flags are as in the API.
	Flags []string
	// Diskful is true from the request that gives it a disk until that disk is removed.
	Diskful    bool
	Tiebreaker bool
	// Client says that it is diskless and has no vote.
	Client bool
	// Deleting is true once the record, or only its disk, is on the way out.
	Deleting bool
	InUse    bool
	// State is that of its worst volume, judged by what the disk holds.
	State DiskState
	// Reported is what DRBD believes instead, whether or not the controller can ask. It is UpToDate for a replica
	// that is stale or empty until that connects to a better one.
	Reported DiskState
	// Empty is whether it has never received the volume's data.
	Empty bool
	// Holed is whether it got its disk while it was in use, without a full sync. It then lacks writes, whatever its State.
	Holed bool
	// Linked are the nodes that DRBD is connected to, sorted.
	Linked []string
	// Quorum is whether it is running and has quorum, or needs none.
	Quorum bool
	// RefusesQuorum is whether DRBD has turned the definition's quorum setting down, and so learns of no new peer.
	RefusesQuorum bool
	// Port is zero without DRBD.
	Port int
	// Syncing is whether it is the target of a copy, also one that is stuck.
	Syncing bool
	// Online and Host are those of its node.
	Online bool
	Host   HostState
}

// Good reports whether the replica really holds the newest data and is not about to lose it. Its host may be down.
func (r Replica) Good() bool {
	return r.Diskful && r.State == UpToDate && !r.Deleting
}

// Replica returns the resource on a node.
func (d Definition) Replica(nodeName string) (Replica, bool) {
	i := slices.IndexFunc(d.Replicas, func(r Replica) bool { return strings.EqualFold(r.Node, nodeName) })
	if i < 0 {
		return Replica{}, false
	}
	return d.Replicas[i], true
}

// GoodNodes returns the nodes whose replica is Good.
func (d Definition) GoodNodes() []string {
	return d.nodesWhere(Replica.Good)
}

// DiskfulNodes returns the nodes that have and keep a disk, in any state.
func (d Definition) DiskfulNodes() []string {
	return d.nodesWhere(func(r Replica) bool { return r.Diskful && !r.Deleting })
}

// TiebreakerNodes returns the nodes that have and keep a tiebreaker.
func (d Definition) TiebreakerNodes() []string {
	return d.nodesWhere(func(r Replica) bool { return r.Tiebreaker && !r.Deleting })
}

func (d Definition) nodesWhere(keep func(Replica) bool) []string {
	var nodes []string
	for _, r := range d.Replicas {
		if keep(r) {
			nodes = append(nodes, r.Node)
		}
	}
	return nodes
}

// Snapshot is the truth about a snapshot.
type Snapshot struct {
	Name string
	// Nodes is where LINSTOR has a record of it.
	Nodes []string
	// Intact is where it is complete, not being deleted, and on a disk that still exists.
	Intact   []string
	Shipping bool
	// Failed says that LINSTOR restores none of its copies, intact or not.
	Failed bool
}

// Copy is a transfer under way.
type Copy struct {
	Definition string
	Volume     int
	// Snapshot is set if this is a shipment and not a DRBD sync.
	Snapshot    string
	From, To    string
	Done, Total int64
	// Rate is in bytes a second, and zero while the copy is stuck or paused.
	Rate int64
}

// Truth reads the state at the instant of a Change. It is valid only until the observer returns.
type Truth struct {
	s *Server
}

// Node returns one node.
func (t Truth) Node(name string) (Node, bool) {
	if n := t.s.nodes.get(name); n != nil {
		return *n.published, true
	}
	return Node{}, false
}

// Nodes returns all nodes, sorted by name.
func (t Truth) Nodes() []Node {
	return mapped(t.s.nodes.all(), func(n *node) Node { return *n.published })
}

// Definition returns one resource definition.
func (t Truth) Definition(name string) (Definition, bool) {
	if d := t.s.definitions.get(name); d != nil {
		return *d.published, true
	}
	return Definition{}, false
}

// Definitions returns all resource definitions, sorted by name.
func (t Truth) Definitions() []Definition {
	return mapped(t.s.definitions.all(), func(d *definition) Definition { return *d.published })
}

// Copies returns the transfers under way, oldest first.
func (t Truth) Copies() []Copy {
	t.s.plan()
	return mapped(t.s.transfers, (*transfer).truth)
}

func read[T any](s *Server, get func(Truth) T) T {
	s.lock()
	defer s.mu.Unlock()
	return get(Truth{s})
}

// Node returns one node.
func (s *Server) Node(name string) (Node, bool) {
	s.lock()
	defer s.mu.Unlock()
	return Truth{s}.Node(name)
}

// Nodes returns all nodes, sorted by name.
func (s *Server) Nodes() []Node { return read(s, Truth.Nodes) }

// Definition returns one resource definition.
func (s *Server) Definition(name string) (Definition, bool) {
	s.lock()
	defer s.mu.Unlock()
	return Truth{s}.Definition(name)
}

// Definitions returns all resource definitions, sorted by name.
func (s *Server) Definitions() []Definition { return read(s, Truth.Definitions) }

// Copies returns the transfers under way, oldest first.
func (s *Server) Copies() []Copy { return read(s, Truth.Copies) }

// Pools returns a node's pools, leaving out the diskless one.
func (s *Server) Pools(nodeName string) []Pool {
	s.lock()
	defer s.mu.Unlock()
	n := s.nodes.get(nodeName)
	if n == nil {
		return nil
	}
	return mapped(n.pools, func(p *pool) Pool {
		return Pool{
			Name: p.name, Provider: p.provider, SharedSpace: p.space.shared, Props: p.props,
			Capacity: p.space.capacity, Free: p.space.free(), Failed: p.failed,
		}
	})
}

// Group returns one resource group.
func (s *Server) Group(name string) (GroupSpec, bool) {
	s.lock()
	defer s.mu.Unlock()
	if g := s.groups.get(name); g != nil {
		return GroupSpec{Name: g.name, Props: g.props, Rules: g.rules}, true
	}
	return GroupSpec{}, false
}

// ControllerProps returns the controller's properties.
func (s *Server) ControllerProps() Props { return read(s, func(Truth) Props { return s.props }) }

// ControllerUp reports whether the controller accepts connections.
func (s *Server) ControllerUp() bool { return read(s, func(Truth) bool { return !s.down }) }

// Remotes returns the names of the LINSTOR remotes, sorted.
func (s *Server) Remotes() []string {
	return read(s, func(Truth) []string { return mapped(s.remotes.all(), func(r *remote) string { return r.name }) })
}

// Revision rises with every change other than the progress of a copy, so a driver can skip work while it stands.
func (s *Server) Revision() uint64 { return read(s, func(Truth) uint64 { return s.revision }) }

// NextEvent returns when the state next changes by itself, or false if it is at rest.
// The balancer's periodic pass is left out, or it would never be; it still runs once the clock passes its time.
func (s *Server) NextEvent() (time.Time, bool) {
	s.lock()
	defer s.mu.Unlock()
	return s.nextEvent()
}
