package linstorsim

import (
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
	Created int64        `json:"create_timestamp"`
	Volumes []wireVolume `json:"volumes,omitempty"`
}

type wireState struct {
	InUse bool `json:"in_use"`
}

type wireLayer struct {
	Children []wireLayer `json:"children,omitempty"`
	Type     string      `json:"type"`
	Drbd     *wireDrbd   `json:"drbd,omitempty"`
}

type wireDrbd struct {
	Definition  *wireDrbdDefinition       `json:"drbd_resource_definition"`
	PeerSlots   int                       `json:"peer_slots"`
	Flags       []string                  `json:"flags,omitempty"`
	Connections map[string]wireConnection `json:"connections,omitempty"`
	MayPromote  *bool                     `json:"may_promote,omitempty"`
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
	DiskState   DiskState                  `json:"disk_state"`
	Replication map[string]wireReplication `json:"replication_states,omitempty"`
}

type wireReplication struct {
	State   string   `json:"replication_state"`
	Percent *float64 `json:"done_percentage,omitempty"`
}

func (r *replica) wire() wireResource {
	w := wireResource{
		Name: r.def.name, Node: r.node.name, Props: r.props, Flags: r.flags.names(), UUID: r.uuid, Created: r.created.UnixMilli(),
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
		w.State = &wireState{InUse: r.inUse}
	}
	return w
}

// peers are those in the replica's DRBD configuration. Two diskless resources do not connect.
func (r *replica) peers() []*replica {
	return filtered(r.def.replicas, func(peer *replica) bool {
		return peer != r && !peer.deleting() && !peer.flags.has(flagInactive) && (r.diskful() || peer.diskful())
	})
}

func (r *replica) wireDrbd() *wireDrbd {
	w := &wireDrbd{Definition: drbdDefinition, PeerSlots: peerSlots}
	if !r.diskful() {
		w.Flags = append(w.Flags, "DISKLESS")
	}
	if r.flags.has(flagClient) {
		w.Flags = append(w.Flags, "CLIENT")
	}
	if !r.reporting() {
		return w
	}
	d := r.def
	w.MayPromote = new(r.running() && d.hasData() && d.hasQuorum() && !slices.ContainsFunc(d.replicas, func(peer *replica) bool { return peer.inUse }))
	w.Connections = map[string]wireConnection{}
	for _, peer := range r.peers() {
		if r.running() && peer.running() && !r.node.unlinked && !peer.node.unlinked {
			w.Connections[peer.node.name] = wireConnection{Connected: true, Message: "Connected"}
		} else {
			w.Connections[peer.node.name] = wireConnection{Message: "Connecting"}
		}
	}
	return w
}

func (s *Server) wireVolume(r *replica, v *volume) wireVolume {
	p := r.shownPool()
	w := wireVolume{Number: v.number, Pool: p.name, Provider: p.provider}
	switch {
	case !r.diskful():
	case p.failed && r.node.online():
		w.Reports = failure(codePoolBroken, "%s", p.failure())
	case r.deployed && (r.node.online() || !p.provider.thin()):
		w.AllocatedKiB = kibUp(r.disks[v.number].allocated())
	}
	if !r.reporting() {
		return w
	}
	w.State = &wireVolumeState{DiskState: Diskless}
	if r.diskful() && r.disks[v.number].state != Lost {
		w.State.DiskState = r.disks[v.number].state
	}
	if s.version >= sinceReplicationStates {
		w.State.Replication = map[string]wireReplication{}
		for _, peer := range r.peers() {
			w.State.Replication[peer.node.name] = replication(r, peer, v)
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
	if !r.running() || !peer.running() {
		return wireReplication{State: "Off"}
	}
	if t := syncOf(peer, r, v); t != nil {
		return t.wire("SyncTarget", "PausedSyncT")
	}
	if t := syncOf(r, peer, v); t != nil {
		return t.wire("SyncSource", "PausedSyncS")
	}
	return wireReplication{State: "Established"}
}

func (t *transfer) wire(running, paused string) wireReplication {
	w := wireReplication{State: running, Percent: new(math.Floor(t.done/max(t.total, 1)*10000+1e-6) / 100)}
	if t.halted() && t.fault().Kind == SyncPaused {
		w.State = paused
	}
	return w
}
