package linstorsim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A poller can tell a snapshot that is still arriving from a complete one only by these properties.
const (
	propTargetStatus = "BackupShipping/Target/ShippingStatus"
	propTargetNode   = "BackupShipping/Target/DstNode"
	propTargetStart  = "BackupShipping/Target/BackupStartTimestamp"
	propOrigin       = "Backup/Target/SourceSnapDfnUUID"

	shippingPrepared  = "Prepare Shipping"
	shippingUploading = "Uploading Metadata"
	shippingRuns      = "Shipping"
	shippingSucceeded = "Success"
	shippingFailed    = "Failed"
	shippingAborting  = "Aborting"
	shippingAborted   = "Aborted"
)

func sourceProp(remote, key string) string { return "BackupShipping/Source/" + remote + "/" + key }

// shipment copies a snapshot to another node. It locks the receiving definition until the receiver has reported.
type shipment struct {
	remote         string
	source, target *snapshotCopy
	// transfer is nil once the sender has ended.
	transfer *transfer
	// unheard is whether the receiver has lost the controller, and with it the shipment.
	unheard bool
}

// RemoveThinSend decides whether a satellite lacks thin_send_recv. LINSTOR refuses to send from there, and finds out
// about a receiver only when the shipment fails.
func (s *Server) RemoveThinSend(nodeName string, removed bool) error {
	return s.changeNode("RemoveThinSend", nodeName, func(n *node) error {
		n.noThinSend = removed
		return nil
	})
}

// StallShipments decides whether the shipments to a node stop halfway, as if their packets were dropped.
func (s *Server) StallShipments(nodeName string, stalled bool) error {
	return s.changeNode("StallShipments", nodeName, func(n *node) error {
		n.stallsShipments, s.planned = stalled, false
		return nil
	})
}

func (snap *snapshot) inShipment() bool {
	for key, value := range snap.props {
		if strings.HasSuffix(key, "/ShippingStatus") && value == shippingRuns {
			return true
		}
	}
	return false
}

// receive reuses a snapshot of the same name, and gives it and the definition's live volumes the properties that were sent.
func (s *Server) receive(source *snapshotCopy, into *definition, p *pool, remote string) answer {
	sent, snap := source.snapshot, into.snapshot(source.snapshot.name)
	if snap == nil {
		snap = &snapshot{def: into, name: sent.name, uuid: s.newUUID()}
		into.snapshots = append(into.snapshots, snap)
	}
	snap.volumes = sent.volumes
	snap.definitionProps = source.node().props.with(sent.def.group.props).with(sent.definitionProps)
	snap.props = sent.props.with(Props{
		sourceProp(remote, "ShippingStatus"): shippingUploading, propOrigin: sent.uuid, propTargetNode: p.node.name, propTargetStatus: shippingRuns,
		propTargetStart: strconv.FormatInt(s.now.UnixMilli(), 10),
	})
	if len(into.replicas) == 0 {
		into.props = snap.definitionProps
	}
	for i, v := range sent.volumes {
		if i == len(into.volumes) {
			s.addVolume(into, VolumeSpec{Size: v.size, Used: v.used})
		}
		into.volumes[i].props = maps.Clone(v.props)
	}

	// A received copy shows when the snapshot was taken, not when it arrived.
	taken := cmp.Or(append(slices.Clone(snap.copies), source)...).created
	sh := &shipment{remote: remote, source: source, target: s.addSnapshotCopy(snap, p)}
	sh.target.created = taken
	sh.transfer = &transfer{from: source.node(), to: p, shipment: sh}
	for _, v := range sent.volumes {
		sh.transfer.total += float64(v.used)
	}
	into.shipment = sh
	if name := into.name + "@" + snap.name; slices.Contains(p.node.staleSnapshots, name) {
		// The satellite drops its connection. No receiver starts, so only a restart of the controller lifts the lock.
		p.node.staleSnapshots, sh.transfer = without(p.node.staleSnapshots, name), nil
		snap.failure, snap.props = "FAILED_DISCONNECT", snap.props.with(Props{propTargetStatus: shippingFailed})
		return failure(codeUnknown, "Remote '%s': Exceptions have been converted to responses", remote)
	}
	s.setSendStatus(sh, shippingRuns)
	s.startTransfer(sh.transfer)

	// The data is sent all the same, to a snapshot that can never be restored.
	if absent := first(into.replicas, func(r *replica) bool { return !r.node.online() }); absent != nil {
		snap.failure = "FAILED_DISCONNECT"
		return failure(codeNotConnected, "Remote '%s': No connection to satellite '%s'", remote, absent.node.name)
	}
	return info(0, "Shipping of resource %s to remote %s in progress.", sent.def.name, remote)
}

func (s *Server) setSendStatus(sh *shipment, status string) {
	sent := sh.source.snapshot
	sent.props = sent.props.with(Props{sourceProp(sh.remote, "ShippingStatus"): status})
	s.touch(sent.def)
}

func (s *Server) endSending(sh *shipment, status string) {
	if sh.transfer != nil {
		s.stopTransfer(sh.transfer)
		sh.transfer = nil
		s.setSendStatus(sh, status)
	}
}

// endReceiving cleans up after a failure by deleting the receiving snapshot on every node, the older copies too.
func (s *Server) endReceiving(sh *shipment, status string) {
	snap := sh.target.snapshot
	snap.props, snap.def.shipment = snap.props.with(Props{propTargetStatus: status}), nil
	s.touch(snap.def)
	if status == shippingFailed {
		s.condemn(snap)
	}
}

func (s *Server) condemn(snap *snapshot) {
	for _, c := range snap.copies {
		c.deleting = true
	}
	s.touch(snap.def)
	s.scheduleSnapshotDeletes(snap.def)
}

func (s *Server) endShipment(sh *shipment, succeeded bool) {
	status := shippingFailed
	if succeeded {
		status, sh.target.intact = shippingSucceeded, sh.source.intact
	}
	s.endSending(sh, status)
	s.endReceiving(sh, status)
}

// checkShipment ends what cannot go on, of the shipments from and to a definition.
func (s *Server) checkShipment(d *definition) {
	for _, t := range slices.Clone(s.transfers) {
		if t.shipment != nil && t.shipment.source.snapshot.def == d && t.shipment != d.shipment {
			s.checkEnds(t.shipment)
		}
	}
	if d.shipment != nil {
		s.checkEnds(d.shipment)
	}
}

func (s *Server) checkEnds(sh *shipment) {
	sender, receiver := sh.source.node(), sh.target.node()
	switch {
	case receiver.gone || !receiver.online():
		sh.unheard = true
		s.endSending(sh, shippingFailed)
	case sh.unheard:
		// Back in touch, the receiver has forgotten the shipment. The lock goes, and the status stays.
		sh.target.snapshot.def.shipment = nil
	case sh.transfer == nil:
	case sender.gone || !sender.online():
		s.endSending(sh, shippingFailed)
		s.condemn(sh.source.snapshot)
		// A host that has died closes no connection, so its receiver goes on waiting.
		if sender.host == HostUp {
			s.endReceiving(sh, shippingFailed)
		}
	case sh.source.pool.failed || sh.target.pool.failed || receiver.noThinSend && sh.target.pool.provider == LVMThin:
		s.endShipment(sh, false)
	}
}

// forgetShipment is what a restart of the controller does. The partial copy stays listed. Only one status of a
// snapshot is corrected, so one that was shipped to itself goes on reading as being sent.
func (s *Server) forgetShipment(d *definition) {
	if sh := d.shipment; sh != nil && sh.transfer != nil {
		s.stopTransfer(sh.transfer)
	}
	d.shipment = nil
	for _, snap := range d.snapshots {
		running := filtered(slices.Sorted(maps.Keys(snap.props)), func(key string) bool { return snap.props[key] == shippingRuns })
		if slices.Contains(running, propTargetStatus) {
			running = []string{propTargetStatus}
		}
		for _, key := range running {
			snap.props = snap.props.with(Props{key: shippingAborted})
			s.touch(d)
		}
	}
}

func (s *Server) postAbort(c call, body abortBody) answer {
	if s.remotes.get(c.arg(0)) == nil {
		return failure(codeRemoteNotFound, "Remote '%s' not found.", c.arg(0))
	}
	return s.withDefinition(body.Definition, func(d *definition) answer {
		snap := d.snapshot(body.Snapshot)
		switch sh := d.shipment; {
		case snap == nil || snap.props[propTargetStatus] != shippingRuns:
		case sh != nil && sh.target.snapshot == snap && !sh.unheard:
			s.endShipment(sh, false)
		default:
			// The receiver does not know the shipment any more, and never reports its end.
			snap.props = snap.props.with(Props{propTargetStatus: shippingAborting})
			s.touch(d)
			return failure(codeUnknown, "(%s) The shipment to abort is unknown.", snap.props[propTargetNode])
		}
		return success(0, "Successfully aborted all in-progress backup-restores of resource %s", d.name)
	})
}
