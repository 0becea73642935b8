package referee

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/decant-project/decant/test/linstorsim"
)

// storage is LINSTOR at one instant. Its keys are names in lower case.
type storage struct {
	nodes   map[string]*linstorsim.Node
	volumes map[string]volume
}

// volume is a resource definition, with what the referee knew about it at the time.
type volume struct {
	*linstorsim.Definition
	ledger
}

func (s storage) node(name string) *linstorsim.Node {
	return s.nodes[strings.ToLower(name)]
}

func (s storage) volume(name string) (volume, bool) {
	v, found := s.volumes[strings.ToLower(name)]
	return v, found
}

func (s storage) clone() storage {
	return storage{nodes: maps.Clone(s.nodes), volumes: maps.Clone(s.volumes)}
}

// linstorState mirrors the simulator, which cannot be asked while it reports a change.
type linstorState struct {
	storage
	// past holds the states that ended within the lag, oldest first.
	past []pastState
	// copying holds the replicas that decant added and that are not UpToDate yet, and whether their copy has begun.
	copying map[place]bool
	// closedByOthers holds the nodes that somebody else closed to new replicas.
	closedByOthers map[string]bool
	// eviction is each node's own setting of PropAllowEviction, as others left it.
	eviction map[string]string
	// changedAt is when each node last changed.
	changedAt map[string]time.Time
	// deadSince has the dead nodes, in lower case. One that LINSTOR forgets stays, for a removal that is still being judged.
	deadSince map[string]time.Time

	// These have no change reports. They are read when something is about to be judged by them.
	pools   map[string][]linstorsim.Pool
	groups  map[string]linstorsim.GroupSpec
	remotes []string
	guards  map[string]guard
}

type pastState struct {
	storage
	until time.Time
}

type place struct {
	resource, node string
}

func newLinstorState() linstorState {
	return linstorState{
		storage:        storage{nodes: map[string]*linstorsim.Node{}, volumes: map[string]volume{}},
		copying:        map[place]bool{},
		closedByOthers: map[string]bool{},
		eviction:       map[string]string{},
		changedAt:      map[string]time.Time{},
		deadSince:      map[string]time.Time{},
	}
}

// statesSince returns the present state and those before it, newest first.
func (l *linstorState) statesSince(since time.Time) []storage {
	states := []storage{l.clone()}
	for _, state := range slices.Backward(l.past) {
		if state.until.After(since) {
			states = append(states, state.storage)
		}
	}
	return states
}

// readSettings must be called without the referee's lock.
func (r *Referee) readSettings() {
	sim := r.opts.Linstor
	pools, groups := map[string][]linstorsim.Pool{}, map[string]linstorsim.GroupSpec{}
	for _, node := range sim.Nodes() {
		pools[node.Name] = sim.Pools(node.Name)
	}
	for _, definition := range sim.Definitions() {
		groups[definition.Group], _ = sim.Group(definition.Group)
	}
	remotes := sim.Remotes()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.linstor.pools, r.linstor.groups, r.linstor.remotes = pools, groups, remotes
}

func (r *Referee) linstorChanged(change linstorsim.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endLoans()
	if l := &r.linstor; r.opts.Lag > 0 {
		// The simulator reports late when nobody has called it, and then nobody has seen the change either.
		now := r.opts.Clock.Now()
		l.past = slices.DeleteFunc(l.past, func(state pastState) bool { return now.Sub(state.until) > r.opts.Lag })
		l.past = append(l.past, pastState{storage: l.clone(), until: now})
	}
	if change.NodeBefore != nil || change.NodeAfter != nil {
		r.satelliteChanged(change)
	} else {
		r.definitionChanged(change)
	}
	r.endMaintenances()
	r.followDeaths(change.Time)
}

func (r *Referee) satelliteChanged(change linstorsim.Change) {
	before, after := change.NodeBefore, change.NodeAfter
	if after == nil {
		delete(r.linstor.nodes, strings.ToLower(before.Name))
		delete(r.linstor.closedByOthers, before.Name)
		return
	}
	r.linstor.nodes[strings.ToLower(after.Name)] = after
	r.linstor.changedAt[after.Name] = change.Time
	r.judgeNodeProperties(change)
	r.judgeAutoEviction(change)

	m := r.kube.machineOn(after.Name)
	if m == nil || before == nil {
		return
	}
	switch after.Host {
	case linstorsim.HostUp:
		m.wasDown, m.downThroughout = m.wasDown && m.deleting(), false
	case linstorsim.HostDown:
		m.wasDown = true
	case linstorsim.HostDestroyed:
		// If reports lag, this may be the result of a release that is still to be judged, and must not excuse it.
		m.wasDown = m.wasDown || !m.deleting() || r.opts.Lag == 0
	}
	// The simulator reports a node before its replicas, so the mirror still shows what the host held.
	if after.Host == linstorsim.HostDestroyed && before.Host != linstorsim.HostDestroyed {
		r.judgeDestruction(m, change.Time)
	}
}

func (r *Referee) definitionChanged(change linstorsim.Change) {
	if isGuard(change) {
		r.guardChanged(change)
		return
	}
	if change.Before == nil {
		r.linstor.volumes[strings.ToLower(change.After.Name)] = volume{Definition: change.After, ledger: newLedger(change.After)}
		return
	}
	key := strings.ToLower(change.Before.Name)
	before, known := r.linstor.volumes[key]
	if !known {
		before = volume{Definition: change.Before, ledger: newLedger(change.Before)}
	}
	after := volume{Definition: change.After}
	if after.Definition == nil {
		after.Definition = &linstorsim.Definition{Name: before.Name, Props: before.Props, Deleting: true}
	}
	added, removed := disksOnlyIn(after.Definition, before.Definition), disksOnlyIn(before.Definition, after.Definition)
	after.ledger = before.updated(change.Cause, before.Definition, after.Definition, added, removed)
	if change.After == nil {
		delete(r.linstor.volumes, key)
	} else {
		r.linstor.volumes[key] = after
	}

	if change.Cause.Request != nil {
		for _, replica := range removed {
			r.judgeRemoval(before, replica, change.Time)
		}
		for _, replica := range added {
			r.linstor.copying[place{after.Name, replica.Node}] = false
			r.judgeAddition(after, replica, change.Time)
			r.judgeTarget(after, replica, change.Time)
			r.judgeRebuild(before, change.Time)
		}
		r.judgePortChanges(before, after, change)
		r.judgeHoles(before, after, change)
		r.judgeRevival(before, after, change)
		r.judgeReserve(before.Definition, after.Definition, change.Time)
		r.judgeSnapshotRemovals(before, after, change.Time)
		r.judgeDefinitionProperties(before, change)
	}
	if change.Cause.Action == detachAction {
		for _, replica := range removed {
			r.judgeStaleDetach(before, after, replica, change)
		}
	}
	r.noteSpoiltSnapshots(before, after, change)
	r.judgeEmptyWrite(before, after, change)
	r.followCopies(after, change)
}

// hasDisk reports whether the replica has a disk and is to keep it.
func hasDisk(replica linstorsim.Replica) bool {
	return replica.Diskful && !replica.Deleting
}

// disksOnlyIn returns the replicas with a disk that a has and b lacks.
func disksOnlyIn(a, b *linstorsim.Definition) []linstorsim.Replica {
	var only []linstorsim.Replica
	for _, replica := range a.Replicas {
		if other, _ := b.Replica(replica.Node); hasDisk(replica) && !hasDisk(other) {
			only = append(only, replica)
		}
	}
	return only
}

// copies counts the replicas that match. Those in one shared space are one copy of the data.
func copies(d *linstorsim.Definition, match func(linstorsim.Replica) bool) int {
	count := 0
	var spaces []string
	for _, replica := range d.Replicas {
		if match(replica) && !slices.Contains(spaces, replica.SharedSpace) {
			count++
			if replica.SharedSpace != "" {
				spaces = append(spaces, replica.SharedSpace)
			}
		}
	}
	return count
}

// changedKeys returns the keys that differ between two maps, sorted, leaving out those that are allowed to.
func changedKeys(before, after map[string]string, allowed func(string) bool) []string {
	var keys []string
	for key, value := range before {
		if now, kept := after[key]; (!kept || now != value) && !allowed(key) {
			keys = append(keys, key)
		}
	}
	for key := range after {
		if _, existed := before[key]; !existed && !allowed(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func sortedValues[T any](m map[string]T) []T {
	values := make([]T, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
