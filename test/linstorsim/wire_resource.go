package linstorsim

import (
	"fmt"
	"math"
	"slices"
)

type wireResource struct {
	Name    string       `json:"name"`
	Node    string       `json:"node_name"`
	Props   Props        `json:"props,omitempty"`
	Flags   []string     `json:"flags,omitempty"`
	Layer   wireLayer    `json:"layer_object"`
	State   *wireState   `json:"state,omitempty"`
	UUID    string       `json:"uuid"`
	Created int64        `json:"create_timestamp,omitempty"`
	Volumes []wireVolume `json:"volumes,omitempty"`
}

type wireState struct {
	InUse *bool `json:"in_use,omitempty"`
}

type wireLayer struct {
	Children []wireLayer `json:"children,omitempty"`
	Type     string      `json:"type"`
	Drbd     *wireDrbd   `json:"drbd,omitempty"`
}

type wireDrbd struct {
	Definition  *wireDrbdDefinition       `json:"drbd_resource_definition"`
	Ports       []int                     `json:"tcp_ports"`
	PeerSlots   int                       `json:"peer_slots"`
	Flags       []string                  `json:"flags,omitempty"`
	Connections map[string]wireConnection `json:"connections,omitempty"`
	MayPromote  *bool                     `json:"may_promote,omitempty"`
	Score       *int                      `json:"promotion_score,omitempty"`
}

type wireConnection struct {
	Connected bool   `json:"connected"`
	Message   string `json:"message"`
}

type wireVolume struct {
	Number       int              `json:"volume_number"`
	Pool         string           `json:"storage_pool_name"`
	Provider     Provider         `json:"provider_kind"`
	AllocatedKiB int64            `json:"allocated_size_kib"`
	State        *wireVolumeState `json:"state,omitempty"`
	Reports      answer           `json:"reports,omitempty"`
}

type wireVolumeState struct {
	DiskState   DiskState                  `json:"disk_state,omitempty"`
	Replication map[string]wireReplication `json:"replication_states,omitempty"`
}

type wireReplication struct {
	State   string   `json:"replication_state"`
	Percent *float64 `json:"done_percentage,omitempty"`
}

func (r *replica) wire() wireResource {
	w := wireResource{
		Name: r.def.name, Node: r.node.name, Props: r.props, Flags: r.flags.names(), UUID: r.uuid,
	}
	if r.deployed {
		w.Created = r.created.UnixMilli()
	}
	for _, layer := range slices.Backward(r.def.layers) {
		below := w.Layer
		w.Layer = wireLayer{Type: layer}
		if below.Type != "" {
			w.Layer.Children = []wireLayer{below}
		}
		if layer == LayerDRBD {
			w.Layer.Drbd = r.wireDrbd()
		}
	}
	if r.reporting() {
		w.State = &wireState{InUse: new(r.inUse)}
	} else if r.deleteCutShort() && r.node.online() {
		w.State = &wireState{}
	}
	return w
}

// peers are those in the replica's DRBD configuration. Two diskless resources do not connect.
func (r *replica) peers() []*replica {
	return filtered(r.def.replicas, func(peer *replica) bool {
		return peer != r && (!peer.deleting() || peer.deleteCutShort()) && !peer.flags.has(flagInactive) &&
			(r.diskful() || peer.diskful())
	})
}

// promotionScore is zero without quorum or data, whatever the role. Otherwise it counts the good disks, local ones first.
func (r *replica) promotionScore() int {
	if !r.running() || !r.hasData() || !r.hasQuorum() || len(r.def.volumes) == 0 {
		return 0
	}
	score := len(r.servers(r.def.volumes[0]))
	if r.diskful() && r.state() != Lost {
		score += 10000 + 100*len(filtered(r.disks, (*disk).serving))
	}
	return score
}

func (r *replica) wireDrbd() *wireDrbd {
	w := &wireDrbd{Definition: r.def.wireDrbd(), Ports: []int{r.port}, PeerSlots: r.peerSlots}
	if !r.diskful() {
		w.Flags = append(w.Flags, "DISKLESS")
	}
	if r.flags.has(flagClient) {
		w.Flags = append(w.Flags, "CLIENT")
	}
	if !r.reporting() {
		return w
	}
	w.MayPromote = new(r.running() && r.hasData() && r.hasQuorum() && !r.inUse && r.otherPrimary() == nil)
	w.Score = new(r.promotionScore())
	w.Connections = map[string]wireConnection{}
	for _, peer := range r.peers() {
		switch {
		case peer.serial > r.knowsUpTo:
		case r.linkedTo(peer):
			w.Connections[peer.node.name] = wireConnection{Connected: true, Message: "Connected"}
		case reachable(r, peer):
			w.Connections[peer.node.name] = wireConnection{Message: "StandAlone"}
		default:
			w.Connections[peer.node.name] = wireConnection{Message: "Connecting"}
		}
	}
	return w
}

func (s *Server) wireVolume(r *replica, v *volume) wireVolume {
	p := r.shownPool(v)
	w := wireVolume{Number: v.number, Pool: p.name, Provider: p.provider}
	switch {
	case !r.diskful():
	case p.failed && p.provider.thin() && r.node.online():
		w.Reports = failure(codePoolBroken, "%s", p.failure())
	case r.deployed && (r.node.online() || !p.provider.thin()):
		w.AllocatedKiB = kibUp(r.disks[v.number].allocated())
	}
	if r.reporting() {
		w.State = s.wireVolumeState(r, v)
	} else if r.deleteCutShort() && r.node.online() {
		w.State = &wireVolumeState{}
	}
	return w
}

func (s *Server) wireVolumeState(r *replica, v *volume) *wireVolumeState {
	w := &wireVolumeState{DiskState: Diskless}
	if r.diskful() && r.disks[v.number].state != Lost {
		k := r.disks[v.number]
		w.DiskState = k.state
		switch t := k.sync; {
		case t == nil || t.paused():
		case t.hung():
			w.DiskState = "Negotiating"
		case t.percent() >= firstProgress:
			w.DiskState = DiskState(fmt.Sprintf("SyncTarget(%.2f%%)", t.percent()))
		case k.blank && !k.pool.provider.thin():
			// A thick target is seen without any replication state until then.
			return w
		}
	}
	if s.version >= sinceReplicationStates {
		w.Replication = map[string]wireReplication{}
		for _, peer := range r.linked {
			if !slices.Contains(r.silent, peer) {
				w.Replication[peer.node.name] = replication(r, peer, v)
			}
		}
	}
	return w
}

// syncOf returns the sync of one volume between two replicas, in one direction.
func syncOf(source, target *replica, v *volume) *transfer {
	if target.pool == nil {
		return nil
	}
	if t := target.disks[v.number].sync; t != nil && t.source.replica == source {
		return t
	}
	return nil
}

func replication(r, peer *replica, v *volume) wireReplication {
	if t := syncOf(peer, r, v); t != nil {
		return t.wire("SyncTarget", "PausedSyncT", "Established")
	}
	if t := syncOf(r, peer, v); t != nil {
		return t.wire("SyncSource", "PausedSyncS", "WFBitMapS")
	}
	switch {
	case awaitsCopy(peer, r, v):
		return wireReplication{State: "WFBitMapT"}
	case awaitsCopy(r, peer, v):
		return wireReplication{State: "WFBitMapS"}
	default:
		return wireReplication{State: "Established"}
	}
}

// awaitsCopy reports whether the target has learnt that it is behind the source, and the copy is yet to start.
func awaitsCopy(source, target *replica, v *volume) bool {
	if !source.diskful() || !target.diskful() {
		return false
	}
	k := target.disks[v.number]
	return source.disks[v.number].serving() && k.state == Outdated && !k.held
}

// firstProgress is the percentage at which DRBD first tells how far a copy is.
const firstProgress = 1

func (t *transfer) percent() float64 { return math.Floor(t.done/max(t.total, 1)*10000+1e-6) / 100 }
func (t *transfer) paused() bool     { return t.halted() && t.fault().Kind == SyncPaused }
func (t *transfer) hung() bool       { return t.halted() && t.fault().Kind == SyncNeverBegins }

func (t *transfer) wire(running, paused, hung string) wireReplication {
	if t.hung() {
		return wireReplication{State: hung}
	}
	if t.paused() {
		running = paused
	}
	return wireReplication{State: running, Percent: new(t.percent())}
}
