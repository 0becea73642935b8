package linstorsim

import (
	"slices"
	"strings"
	"time"
)

const (
	// eventTimeout is how long a watcher waits for a resource's first state.
	eventTimeout     = 5 * time.Second
	evacuationRemote = "local-remote-generated-by-linstor"
)

type evacuateBody struct {
	Target      []string `json:"target"`
	DoNotTarget []string `json:"do_not_target"`
}

// evacuation is what evacuate decided for one replica: to delete it, to replace it in a pool, or neither.
type evacuation struct {
	replica *replica
	remove  bool
	target  *pool
}

// evacuate makes all its choices before it carries any out, so they can count on the same free space.
func (s *Server) evacuate(n *node, body evacuateBody) answer {
	if s.version < sinceEvacuateTargets {
		body = evacuateBody{}
	}
	replicas := filtered(n.replicas, func(r *replica) bool { return !r.deleting() })
	if len(body.Target) > 0 && len(body.DoNotTarget) > 0 && slices.ContainsFunc(replicas, (*replica).needsReplacement) {
		return failure(codeInvalidConf, "Only one of target and do_not_target may be given.")
	}
	s.touchAllOn(n)
	n.evacuating = true
	for _, r := range replicas {
		r.flags.set(flagEvacuate)
		r.props = r.props.with(Props{propMigrateFrom: strings.ToUpper(n.name)})
	}
	// A list of targets that names no node is no restriction.
	targets := s.nodes.named(body.Target)
	if len(targets) == 0 {
		targets = s.nodes.all()
	}
	targets = filtered(targets, func(other *node) bool { return !containsName(body.DoNotTarget, other.name) })
	plans := mapped(replicas, func(r *replica) evacuation {
		if r.needsReplacement() {
			return evacuation{replica: r, target: s.evacuationTarget(r, targets)}
		}
		return evacuation{replica: r, remove: r.def.drbd()}
	})
	out := success(codeModified, "Node '%s' marked for evacuation.", n.name)
	for _, plan := range plans {
		out = append(out, s.carryOut(plan)...)
	}
	return out
}

func (r *replica) goodPeers() int {
	return len(filtered(r.def.diskful(), func(peer *replica) bool {
		return peer != r && !peer.flags.has(flagInactive) && peer.passesAsUpToDate()
	}))
}

func (r *replica) needsReplacement() bool {
	return r.def.drbd() && r.diskful() && r.passesAsUpToDate() && r.goodPeers() < r.def.group.rules.PlaceCount
}

// evacuationTarget tries nodes with a diskless resource, then fills up to the place count, then up to the number
// of resources. The last is why a second call during the sync adds one more replica.
func (s *Server) evacuationTarget(r *replica, nodes []*node) *pool {
	d, rules := r.def, r.def.group.rules
	existing := spreadOf(rules, d.diskful())
	staying := len(filtered(d.placed(), (*replica).occupies))
	all := s.candidates(d, rules, nodes)
	diskless := filtered(all, func(p *pool) bool { return d.on(p.node) != nil })
	for _, pools := range [][]*pool{
		choose(diskless, existing, 1),
		choose(all, existing, rules.PlaceCount-staying),
		choose(all, existing, len(d.replicas)-staying),
	} {
		if pools != nil {
			return pools[0]
		}
	}
	return nil
}

func (s *Server) carryOut(plan evacuation) answer {
	r, d := plan.replica, plan.replica.def
	if plan.remove {
		scarce := filtered(s.snapshotsToEvacuate(r), func(snap *snapshot) bool { return len(snap.copies) <= d.group.rules.PlaceCount })
		if len(scarce) == 0 || r.checkDelete() != nil {
			return s.deleteReplica(r, false)
		}
		s.watch(&watcher{source: r, sawGood: true, snapshots: scarce})
		return nil
	}
	if plan.target == nil {
		return warning(warnNotEvacuating, "Resource '%s' cannot be evacuated from node '%s'.", d.name, r.node.name)
	}
	var out answer
	if target := d.on(plan.target.node); target != nil {
		out = s.migrateDisk(r, target, layout{pool: plan.target})
	} else if out = s.createReplica(d, plan.target.node, plan.target); !out.failed() {
		s.watch(&watcher{source: r, target: d.on(plan.target.node)})
	}
	if w := first(d.watchers, func(w *watcher) bool { return w.source == r }); w != nil {
		w.snapshots = s.snapshotsToEvacuate(r)
	}
	return out
}

func (s *Server) snapshotsToEvacuate(r *replica) []*snapshot {
	if s.version < sinceSnapshotCopies || isFalse(lookup(propCopySnapshots, r.node.props, s.props)) {
		return nil
	}
	return filtered(r.def.snapshots, func(snap *snapshot) bool { return snap.on(r.node) != nil })
}

// watcher deletes a migration's source. It lives only in the controller's memory, remembers each condition from its
// first sighting, and makes no final check.
type watcher struct {
	source, target   *replica
	sawGood, sawIdle bool
	// snapshots are still to be moved off the source's node. The first is shipped once its shipment has started.
	snapshots []*snapshot
	shipped   *snapshot
}

func (s *Server) watch(w *watcher) {
	d := w.source.def
	d.watchers = append(d.watchers, w)
	s.touch(d)
	if w.target != nil && !w.target.deployed {
		s.after(eventTimeout, func() {
			if !w.target.deployed {
				d.watchers = without(d.watchers, w)
			}
		})
	}
}

// watchMigration starts a watcher if MigrateFrom names a node, even when that is the replica's own.
func (s *Server) watchMigration(target *replica) {
	if source := target.def.on(s.nodes.get(target.props[propMigrateFrom])); source != nil {
		s.watch(&watcher{source: source, target: target})
	}
}

// rewatchMigrations restarts the few watchers that survive a controller restart.
func (s *Server) rewatchMigrations() {
	for _, d := range s.definitions.all() {
		for _, r := range d.replicas {
			if r.flags.has(flagDiskAddRequested) {
				s.watchMigration(r)
			}
		}
	}
}

func (s *Server) runWatchers(d *definition) {
	for _, w := range d.watchers {
		if !s.runWatcher(w) {
			d.watchers = without(d.watchers, w)
		}
	}
}

// runWatcher reports whether the watcher goes on waiting.
func (s *Server) runWatcher(w *watcher) bool {
	source, target := w.source, w.target
	if source.gone || source.deleting() || !w.sawIdle && !source.node.online() || !w.sawGood && (target.gone || !target.node.online()) {
		return false
	}
	w.sawIdle = w.sawIdle || !source.inUse
	// It starts to look once the create has stopped waiting for a connection, and takes DRBD's word for the data.
	w.sawGood = w.sawGood || target.reporting() && !target.dialing && target.diskful() && target.state() == UpToDate
	if !w.sawGood || !s.evacuateSnapshots(w) || !w.sawIdle {
		return true
	}
	if target != nil {
		target.props = target.props.without(propMigrateFrom)
	}
	s.removeReplica(source)
	return false
}

// evacuateSnapshots ships the watcher's snapshots one by one, and reports whether it is done.
func (s *Server) evacuateSnapshots(w *watcher) bool {
	d, from := w.source.def, w.source.node
	for ; len(w.snapshots) > 0; w.snapshots = w.snapshots[1:] {
		if d.shipment != nil {
			return false
		}
		snap := w.snapshots[0]
		c := snap.on(from)
		if c == nil || c.deleting {
			continue
		}
		if w.shipped == snap || w.target != nil && snap.on(w.target.node) != nil {
			c.deleting = true
			continue
		}
		body := shipBody{SourceNode: from.name}
		if w.target != nil {
			body.TargetNode = w.target.node.name
		}
		if s.remotes.get(evacuationRemote) == nil {
			s.createRemote(remoteBody{Name: evacuationRemote, URL: "localhost", ClusterID: s.props[propClusterID]})
		}
		if !s.startShipment(snap, evacuationRemote, body).failed() {
			w.shipped = snap
			return false
		}
	}
	return true
}
