package linstor

// Join makes a new replica read as it will once it has been copied: UpToDate, and in sync with these peers.
// It serves the rehearsal of a plan, and changes only what is in memory.
func (r *Replica) Join(peers []*Replica) {
	volumes := 1
	for _, peer := range peers {
		volumes, r.Quorate = max(volumes, len(peer.DiskStates)), r.Quorate || peer.Quorate
		peer.ConnectedTo, r.ConnectedTo = append(peer.ConnectedTo, Key(r.Node)), append(r.ConnectedTo, Key(peer.Node))
		for _, states := range peer.Replication {
			delete(states, Key(r.Node))
		}
	}
	for range volumes {
		states := map[string]string{}
		for _, peer := range peers {
			states[Key(peer.Node)] = established
		}
		r.DiskStates, r.Replication = append(r.DiskStates, "UpToDate"), append(r.Replication, states)
	}
}
