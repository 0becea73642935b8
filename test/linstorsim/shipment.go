package linstorsim

import (
	"cmp"
	"slices"
	"strings"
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

	AllowIncremental *bool `json:"allow_incremental"`

	TargetInterface ignored `json:"dst_net_if_name"`
	TargetGroup     ignored `json:"dst_rsc_grp"`
	TargetSnapshot  ignored `json:"dst_snap_name"`
	PoolRenames     ignored `json:"stor_pool_rename"`
	DownloadOnly    ignored `json:"download_only"`
	ForceRestore    ignored `json:"force_restore"`
	ForceGroup      ignored `json:"force_mv_rsc_grp"`
}

type abortBody struct {
	Definition string  `json:"rsc_name"`
	Snapshot   string  `json:"snapshot"`
	Restore    ignored `json:"restore"`
	Create     ignored `json:"create"`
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

// deleteRemote lets the shipments that go through it run on.
func (s *Server) deleteRemote(name string) answer {
	if s.remotes.get(name) == nil {
		return warning(warnNotFound, "Remote '%s' not found.", name)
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
	}
	return s.withDefinition(body.SourceDefinition, func(d *definition) answer {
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
	return !c.deleting && c.pool.provider.canShip() && c.node().online() && r != nil && r.diskful()
}

// base is the older snapshot that LINSTOR sends the difference to: the last that the receiver has got from this definition.
func (s *Server) base(snap *snapshot, body shipBody) (base *snapshot) {
	into := s.definitions.get(body.TargetDefinition)
	if into == nil || body.AllowIncremental != nil && !*body.AllowIncremental {
		return nil
	}
	for _, older := range snap.def.snapshots[:slices.Index(snap.def.snapshots, snap)] {
		if slices.ContainsFunc(into.snapshots, func(received *snapshot) bool {
			return received.props[propOrigin] == older.uuid && received.props[propTargetStatus] == shippingSucceeded &&
				!received.deleting() && (body.TargetNode == "" || received.on(s.nodes.get(body.TargetNode)) != nil)
		}) {
			base = older
		}
	}
	return base
}

func (s *Server) pickSender(snap *snapshot, remoteName string, body shipBody) (*snapshotCopy, answer) {
	if snap.deleting() || snap.failure != "" {
		return nil, failure(codeInvalidRemote, "The given snapshot was not successful and can therefore not be shipped")
	}
	base := s.base(snap, body)
	if base != nil && base.props[sourceProp(remoteName, "SrcNode")] == "" {
		base = nil
	}
	var out answer
	senders := filtered(snap.copies, func(c *snapshotCopy) bool {
		if c.canShip() && c.pool.provider == LVMThin && c.node().noThinSend {
			out = append(out, failure(codeShippingUnsupported, "LVM_THIN based backup shipping requires support for thin_send_recv")...)
			return false
		}
		return c.canShip() && (!c.node().leaving() || remoteName == evacuationRemote) && (base == nil || base.on(c.node()) != nil)
	})
	if senders == nil {
		return nil, append(out, failure(codeNotEnoughNodes,
			"Backup shipping of resource '%s' cannot be started since there is no node available that supports backup shipping.", snap.def.name)...)
	}
	return cmp.Or(first(senders, func(c *snapshotCopy) bool { return strings.EqualFold(c.node().name, body.SourceNode) }), senders[0]), nil
}

// startShipment leaves the sender at "Prepare Shipping" for good if the receiver refuses.
func (s *Server) startShipment(snap *snapshot, remoteName string, body shipBody) answer {
	source, refusal := s.pickSender(snap, remoteName, body)
	if source == nil {
		return refusal
	}
	snap.props = snap.props.with(Props{sourceProp(remoteName, "SrcNode"): source.node().name, sourceProp(remoteName, "ShippingStatus"): shippingPrepared})
	s.touch(snap.def)

	into := s.definitions.get(cmp.Or(body.TargetDefinition, snap.def.name))
	p := s.receivingPool(source, body)
	switch {
	case into != nil && into.shipment != nil:
		return failure(codeInUse, "A backup is currently being restored to resource definition %s.", into.name)
	case slices.Contains(snap.def.layers, "LUKS"):
		return failure(codeUnknown, "The resource to be shipped seems to have luks configured, but no passphrase was given.")
	case into != nil && into.snapshot(snap.name) != nil && into.snapshot(snap.name).on(s.nodes.get(body.TargetNode)) != nil:
		return failure(codeExistsSnapshot, "A snapshot with the name '%s' of the resource '%s' on '%s' already exists.", snap.name, into.name, body.TargetNode)
	case p == nil:
		return failure(codeInvalidSize, "Could not find suitable storage pool to receive backup")
	case into == nil:
		if into, refusal = s.newDefinition(DefinitionSpec{Name: body.TargetDefinition, Layers: snap.def.layers}); into == nil {
			return refusal
		}
	}
	return s.receive(source, into, p, remoteName)
}

// receivingPool asks the autoplacer, but under none of the group's rules.
func (s *Server) receivingPool(source *snapshotCopy, body shipBody) *pool {
	snap := source.snapshot
	var pools []*pool
	for _, n := range s.nodes.all() {
		if body.TargetNode != "" && !strings.EqualFold(n.name, body.TargetNode) || body.TargetNode == "" && snap.on(n) != nil {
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
