package linstorsim

import (
	"slices"
	"strings"
	"time"
)

type snapshot struct {
	def        *definition
	name, uuid string
	props      Props
	// failure is the flag with which LINSTOR has marked it as unusable.
	failure string
	// definitionProps and volumes are as they were when the snapshot was taken.
	definitionProps Props
	volumes         []volume
	copies          []*snapshotCopy
}

// snapshotCopy is a snapshot on one node. It outlives the replica that it was taken of.
type snapshotCopy struct {
	snapshot *snapshot
	pool     *pool
	uuid     string
	created  time.Time
	intact   bool
	// allocated is zero unless it was shipped here: otherwise it shares its blocks with the volume.
	allocated           int64
	deleting, scheduled bool
}

func (c *snapshotCopy) node() *node { return c.pool.node }

func (snap *snapshot) on(n *node) *snapshotCopy {
	return first(snap.copies, func(c *snapshotCopy) bool { return c.node() == n })
}

func (snap *snapshot) deleting() bool {
	return !slices.ContainsFunc(snap.copies, func(c *snapshotCopy) bool { return !c.deleting })
}

func (s *Server) createSnapshot(d *definition, name string, nodes []string) answer {
	if !validResourceName(name) {
		return failure(codeInvalidSnapshotName, "The specified snapshot name '%s' is invalid.", name)
	}
	if d.snapshot(name) != nil {
		return failure(codeExistsSnapshotName, "A snapshot '%s' of resource '%s' already exists.", name, d.name)
	}
	replicas := filtered(d.diskful(), func(r *replica) bool {
		return containsName(nodes, r.node.name) || len(nodes) == 0 && !r.node.evacuating && !r.flags.has(flagInactive)
	})
	if len(replicas) < max(1, len(nodes)) {
		return failure(codeResourceNotFound, "No diskful resource of '%s' found to take a snapshot of.", d.name)
	}
	for _, r := range replicas {
		if !r.node.online() || r.state() != UpToDate {
			return failure(codeNotConnected, "Cannot take a snapshot of '%s' on node '%s', which is offline or not UpToDate.", d.name, r.node.name)
		}
	}
	snap := &snapshot{
		def: d, name: name, uuid: s.newUUID(), definitionProps: d.props,
		volumes: mapped(d.volumes, func(v *volume) volume { return *v }),
	}
	for _, r := range replicas {
		s.addSnapshotCopy(snap, r.pool).intact = !slices.ContainsFunc(r.disks, (*disk).empty)
	}
	d.snapshots = append(d.snapshots, snap)
	return success(codeCreated, "New snapshot '%s' of resource '%s' registered.", name, d.name)
}

func (s *Server) addSnapshotCopy(snap *snapshot, p *pool) *snapshotCopy {
	c := &snapshotCopy{snapshot: snap, pool: p, uuid: s.newUUID(), created: s.now}
	snap.copies = append(slices.Clone(snap.copies), c)
	slices.SortFunc(snap.copies, func(a, b *snapshotCopy) int { return compareNames(a.node().name, b.node().name) })
	p.node.snapshots = append(p.node.snapshots, c)
	s.touch(snap.def)
	return c
}

// deleteSnapshot takes no nodes to mean all of them, and does not mind deleting the last copy.
func (s *Server) deleteSnapshot(definitionName, name string, nodes []string) answer {
	d := s.definitions.get(definitionName)
	if d == nil || d.snapshot(name) == nil {
		return warning(warnNotFound, "Snapshot '%s' of resource '%s' not found.", name, definitionName)
	}
	if refusal := d.checkNotReceiving(); refusal != nil {
		return refusal
	}
	snap := d.snapshot(name)
	if snap.inShipment() {
		return failure(codeInUse, "Snapshot definition %s of resource %s is currently being shipped as a backup. "+
			"Please wait until the shipping is finished or use backup abort --create", snap.name, d.name)
	}
	out := success(codeDeleted, "Marked snapshot '%s' of resource '%s' for deletion.", snap.name, d.name)
	for _, c := range snap.copies {
		if !allows(nodes, c.node().name) {
			continue
		}
		c.deleting = true
		if !c.node().online() {
			// The record goes at once. A satellite that the controller is just connecting to keeps its own.
			out = append(out, notConnected(c.node())...)
			if n := c.node(); n.disconnected && n.host == HostUp {
				n.staleSnapshots = append(n.staleSnapshots, d.name+"@"+snap.name)
			}
			s.dropSnapshotCopy(c)
		} else if c.pool.failed {
			out = append(out, s.reported(failure(codeUnknown, "(%s) %s", c.node().name, c.pool.failure()), "")...)
		}
	}
	if absent := filtered(nodes, func(name string) bool { return snap.on(s.nodes.get(name)) == nil }); absent != nil {
		out = append(out, warning(warnNotFound, "Snapshot '%s' was not found on given nodes: %s", snap.name, strings.Join(absent, ", "))...)
	}
	s.touch(d)
	return out
}

func (s *Server) scheduleSnapshotDeletes(d *definition) {
	for _, snap := range d.snapshots {
		for _, c := range snap.copies {
			possible := func() bool { return c.node().online() && !c.pool.failed }
			if !c.deleting || c.scheduled || !possible() {
				continue
			}
			c.scheduled = true
			s.nextStep(func() {
				if c.scheduled = false; possible() {
					s.dropSnapshotCopy(c)
				}
			})
		}
	}
}

func (s *Server) dropSnapshotCopy(c *snapshotCopy) {
	snap, n := c.snapshot, c.node()
	snap.copies, n.snapshots = without(snap.copies, c), without(n.snapshots, c)
	if len(snap.copies) == 0 {
		snap.def.snapshots = without(snap.def.snapshots, snap)
	}
	s.touch(snap.def)
	s.dropNodeIfEmpty(n)
}

func (s *Server) restoreVolumes(snap *snapshot, d *definition) answer {
	if len(d.volumes) > 0 || len(d.replicas) > 0 {
		return failure(codeExistsDefinition, "Resource definition '%s' is not empty.", d.name)
	}
	for _, v := range snap.volumes {
		s.addVolume(d, VolumeSpec{Size: v.size, Used: v.used, Props: v.props})
	}
	s.touch(d)
	return success(codeCreated, "Volume definitions of snapshot '%s' restored to '%s'.", snap.name, d.name)
}

// restoreReplicas also copies the properties that the snapshot saved, whoever had set them.
func (s *Server) restoreReplicas(snap *snapshot, d *definition, nodes []string) answer {
	if len(d.replicas) > 0 {
		return failure(codeExistsResource, "Cannot restore to resource definition '%s', which already has resources.", d.name)
	}
	if snap.inShipment() {
		return failure(codeExistsShipping, "Snapshot is being shipped. Please wait until shipping is finished")
	}
	if snap.failure != "" {
		return failure(codeUnknown, "Unable to use failed snapshot")
	}
	copies := filtered(snap.copies, func(c *snapshotCopy) bool { return !c.deleting && allows(nodes, c.node().name) })
	if len(copies) < max(1, len(nodes)) {
		return failure(codeSnapshotNotFound, "Snapshot '%s' was not found on the given nodes.", snap.name)
	}
	for _, c := range copies {
		if refusal := checkCreate(d, c.node()); refusal != nil {
			return refusal
		}
		if !c.intact || !c.node().online() {
			return s.reported(failure(codeUnknown, "(%s) Failed to restore snapshot '%s'.", c.node().name, snap.name), "")
		}
	}
	d.props = d.props.with(snap.definitionProps)
	d.initialized, d.layers = false, snap.def.layers
	for _, c := range copies {
		s.newReplica(d, c.node(), c.pool)
	}
	return append(success(codeCreated, "Resource '%s' restored from snapshot '%s'.", d.name, snap.name), s.adjustQuorum(d)...)
}
