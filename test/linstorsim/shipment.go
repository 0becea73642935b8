package linstorsim

import (
	"cmp"
	"strings"
)

// A poller can tell a snapshot that is still arriving from a complete one only by these properties.
const (
	propTargetStatus = "BackupShipping/Target/ShippingStatus"
	propTargetNode   = "BackupShipping/Target/DstNode"
	propSourcePrefix = "BackupShipping/Source/"

	shippingRuns      = "Shipping"
	shippingSucceeded = "Success"
	shippingFailed    = "Failed"
)

type remote struct {
	name, url, clusterID string
}

type remoteBody struct {
	Name       string `json:"remote_name"`
	URL        string `json:"url"`
	Passphrase string `json:"passphrase,omitempty"`
	ClusterID  string `json:"cluster_id,omitempty"`
}

type shipBody struct {
	SourceNode       string `json:"src_node_name"`
	SourceDefinition string `json:"src_rsc_name"`
	SourceSnapshot   string `json:"src_snap_name"`
	TargetNode       string `json:"dst_node_name"`
	TargetDefinition string `json:"dst_rsc_name"`
	TargetPool       string `json:"dst_stor_pool"`

	TargetInterface  ignored `json:"dst_net_if_name"`
	TargetGroup      ignored `json:"dst_rsc_grp"`
	TargetSnapshot   ignored `json:"dst_snap_name"`
	PoolRenames      ignored `json:"stor_pool_rename"`
	DownloadOnly     ignored `json:"download_only"`
	ForceRestore     ignored `json:"force_restore"`
	ForceGroup       ignored `json:"force_mv_rsc_grp"`
	AllowIncremental ignored `json:"allow_incremental"`
}

// shipment copies a snapshot to another node of the same cluster, under the same snapshot definition.
type shipment struct {
	snapshot       *snapshot
	remote         string
	source, target *snapshotCopy
	transfer       *transfer
}

func (d *definition) checkNotReceiving() answer {
	if d.shipment == nil {
		return nil
	}
	return failure(codeInUse, "%s is currently being restored from a backup. Please wait until the restore is finished", d.name)
}

func (s *Server) createRemote(body remoteBody) answer {
	switch {
	case !validResourceName(body.Name):
		return failure(codeInvalidRemote, "The specified remote name '%s' is invalid.", body.Name)
	case body.URL == "":
		return failure(codeInvalidConf, "The remote '%s' has no URL.", body.Name)
	case s.remotes.get(body.Name) != nil:
		return failure(codeExistsRemote, "A remote with the name '%s' already exists.", body.Name)
	}
	s.remotes.put(body.Name, &remote{name: body.Name, url: body.URL, clusterID: body.ClusterID})
	s.revision++
	return success(codeCreated, "Remote '%s' created.", body.Name)
}

// deleteRemote aborts the shipments that go through it.
func (s *Server) deleteRemote(name string) answer {
	if s.remotes.get(name) == nil {
		return warning(warnNotFound, "Remote '%s' not found.", name)
	}
	for _, t := range s.transfers {
		if t.shipment != nil && strings.EqualFold(t.shipment.remote, name) {
			s.endShipment(t.shipment, false)
		}
	}
	s.remotes.remove(name)
	s.revision++
	return success(codeDeleted, "Remote '%s' deleted.", name)
}

func (s *Server) ship(remoteName string, body shipBody) answer {
	via := s.remotes.get(remoteName)
	switch {
	case body.SourceSnapshot != "" && s.version < sinceSnapshotCopies:
		return unknownField("src_snap_name")
	case via == nil:
		return failure(codeRemoteNotFound, "Remote '%s' not found.", remoteName)
	case via.clusterID != s.props[propClusterID]:
		return failure(codeInvalidConf, "Unknown Cluster. Source Cluster ID: %s", s.props[propClusterID])
	case !strings.EqualFold(body.SourceDefinition, body.TargetDefinition):
		return failure(codeInvalidConf, "Only shipments within one resource definition are simulated.")
	}
	return s.withDefinition(body.SourceDefinition, func(d *definition) answer {
		if refusal := d.checkNotReceiving(); refusal != nil {
			return refusal
		}
		snap := d.snapshot(body.SourceSnapshot)
		if snap == nil {
			// A name that matches nothing is no error: a new snapshot is taken and shipped instead.
			name := "back_" + s.now.UTC().Format("20060102_150405")
			if out := s.createSnapshot(d, name, nil); out.failed() {
				return out
			}
			snap = d.snapshot(name)
		}
		return s.startShipment(snap, via.name, body)
	})
}

// canShip needs a diskful resource beside the snapshot, so deleting that first strands the snapshot.
func (c *snapshotCopy) canShip() bool {
	r := c.snapshot.def.on(c.node())
	return !c.deleting && c.pool.provider.canShip() && c.node().online() &&
		r != nil && r.diskful() && r.running() && r.passesAsUpToDate()
}

func (s *Server) startShipment(snap *snapshot, remoteName string, body shipBody) answer {
	d := snap.def
	if snap.deleting() {
		return failure(codeInvalidRemote, "The given snapshot was not successful and can therefore not be shipped")
	}
	sources := filtered(snap.copies, func(c *snapshotCopy) bool {
		return c.canShip() && (!c.node().leaving() || remoteName == evacuationRemote)
	})
	if sources == nil {
		return failure(codeNotEnoughNodes, "Backup shipping of resource '%s' cannot be started since there is no node available that supports backup shipping.", d.name)
	}
	source := cmp.Or(first(sources, func(c *snapshotCopy) bool { return strings.EqualFold(c.node().name, body.SourceNode) }), sources[0])
	if snap.on(s.nodes.get(body.TargetNode)) != nil {
		return failure(codeExistsSnapshot, "A snapshot with the name '%s' of the resource '%s' on '%s' already exists.", snap.name, d.name, body.TargetNode)
	}
	p := s.receivingPool(source, body)
	if p == nil {
		return failure(codeInvalidSize, "Could not find suitable storage pool to receive backup")
	}

	sh := &shipment{snapshot: snap, remote: remoteName, source: source, target: s.addSnapshotCopy(snap, p)}
	sh.transfer = &transfer{from: source.node(), to: p, shipment: sh}
	for _, v := range snap.volumes {
		sh.transfer.total += float64(v.used)
	}
	d.shipment = sh
	snap.props = snap.props.with(Props{propTargetNode: p.node.name, propSourcePrefix + remoteName + "/SrcNode": source.node().name})
	sh.setStatus(shippingRuns)
	s.startTransfer(sh.transfer)
	return info(0, "Shipping of resource %s to remote %s in progress.", d.name, remoteName)
}

// receivingPool asks the autoplacer, but under none of the group's rules.
func (s *Server) receivingPool(source *snapshotCopy, body shipBody) *pool {
	snap := source.snapshot
	var pools []*pool
	for _, n := range s.nodes.all() {
		if body.TargetNode != "" && !strings.EqualFold(n.name, body.TargetNode) || snap.on(n) != nil {
			continue
		}
		pools = append(pools, filtered(n.pools, func(p *pool) bool {
			return (body.TargetPool == "" || strings.EqualFold(p.name, body.TargetPool)) &&
				p.provider == source.pool.provider && s.usable(p) && s.room(p) >= snap.def.size()
		})...)
	}
	if pools == nil {
		return nil
	}
	rank(pools)
	return pools[0]
}

func (sh *shipment) setStatus(status string) {
	sh.snapshot.props = sh.snapshot.props.with(Props{propTargetStatus: status, propSourcePrefix + sh.remote + "/ShippingStatus": status})
}

// checkShipment fails a shipment that has lost one of its ends. A controller restart alone does not.
func (s *Server) checkShipment(d *definition) {
	sh := d.shipment
	if sh == nil {
		return
	}
	broken := func(c *snapshotCopy) bool {
		n := c.node()
		return n.gone || n.host != HostUp || n.trouble != "" || c.pool.failed || c.deleting
	}
	if r := d.on(sh.source.node()); r == nil || r.deleting() || !r.diskful() || !sh.source.intact || broken(sh.source) || broken(sh.target) {
		s.endShipment(sh, false)
	}
}

// endShipment cleans up after a failure by deleting the snapshot definition, which is also the original's.
func (s *Server) endShipment(sh *shipment, succeeded bool) {
	snap := sh.snapshot
	s.stopTransfer(sh.transfer)
	snap.def.shipment = nil
	s.touch(snap.def)
	if succeeded {
		sh.target.intact = true
		sh.setStatus(shippingSucceeded)
		return
	}
	sh.setStatus(shippingFailed)
	for _, c := range snap.copies {
		c.deleting = true
	}
}
