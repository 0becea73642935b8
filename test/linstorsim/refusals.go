package linstorsim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// This file says why LINSTOR refuses a new disk. The autoplacer knows only of the reasons in checkFit.

const (
	// defaultPeerSlots is how many diskful peers a replica's metadata has room for.
	defaultPeerSlots = 7
	defaultBlockSize = 512
	// stackedBlockSize is that of a volume under LUKS or a cache, whatever its pool.
	stackedBlockSize = 4096
)

// Passphrase is the state of the controller's master passphrase.
type Passphrase string

// The states of the master passphrase. A new disk of a LUKS volume needs it unlocked.
const (
	PassphraseUnset    Passphrase = "unset"
	PassphraseLocked   Passphrase = "locked"
	PassphraseUnlocked Passphrase = "unlocked"
)

// SetPassphrase sets the state of the master passphrase. It is unset until a definition with LUKS is seeded or
// provisioned, which unlocks it. A restart leaves it as it is, as under Piraeus.
func (s *Server) SetPassphrase(state Passphrase) {
	s.apply("SetPassphrase", func() {
		s.passphrase = state
		s.revision++
	})
}

func noRoom(p *pool) answer {
	return failure(codeInvalidSize, "Not enough free space available in storage pool '%s' on node '%s'.", p.name, p.node.name)
}

// checkFit says why a pool cannot hold all volumes of the definition, as far as the autoplacer can tell.
func (s *Server) checkFit(d *definition, p *pool) answer {
	l := layout{pool: p}
	if refusal := d.checkBlockSize(l); refusal != nil {
		return refusal
	}
	return s.checkPools(d, l)
}

func (s *Server) checkPools(d *definition, l layout) answer {
	needs := map[*pool]int64{}
	for _, v := range d.volumes {
		p := l.of(v)
		for _, peer := range d.diskful() {
			theirs := peer.disks[v.number].pool.provider
			if !theirs.mixesWith(p.provider, isTrue(s.inherited(d, propAllowMixing))) {
				return failure(codeInvalidDriver, "Storage driver '%s' not allowed for volume, which uses '%s'.", p.provider, theirs)
			}
		}
		needs[p] += v.size
		// The controller does not know the capacity of a failed pool, and needs none beside a twin.
		if !p.failed && d.twinIn(p, (*replica).diskful) == nil && s.room(p) < needs[p] {
			return noRoom(p)
		}
	}
	return nil
}

// checkNewDisk holds for a create and for a toggle.
func (s *Server) checkNewDisk(d *definition, l layout) answer {
	n, disks := l.pool.node, len(d.diskful())
	if r := first(d.replicas, func(r *replica) bool { return d.drbd() && r.peerSlots < disks }); r != nil {
		return failure(codeNoPeerSlots, "Resource on node %s has insufficient peer slots to add another peer", r.node.name)
	}
	if refusal := s.checkPools(d, l); refusal != nil {
		return refusal
	}
	// The reply does not tell these apart. Only the error report does.
	if d.has(LayerLUKS) && s.passphrase != PassphraseUnlocked || slices.ContainsFunc(d.volumes, func(v *volume) bool { return s.lacksSidePool(d, v, n) }) {
		return s.reported(failure(codeUnknown, "An exception occurred while creating layer data"), "")
	}
	if refusal, refused := n.refusalOf(d); refused && !refusal.LeaveRecord {
		return s.reported(failure(codeUnknown, "(%s) %s", n.name, refusal.Message), refusal.ReportID)
	}
	return nil
}

// lacksSidePool reports whether a node lacks a pool that the volume needs for a cache or for metadata.
func (s *Server) lacksSidePool(d *definition, v *volume, n *node) bool {
	named := func(key string) string { return lookup(key, v.props, d.props, d.group.props, n.props) }
	missing := func(key string, required bool) bool {
		name := cmp.Or(named(key), s.props[key])
		return n.pool(name) == nil && (required || name != "")
	}
	meta := named(PropMetaPool)
	return d.drbd() && meta != "" && !strings.EqualFold(meta, ".internal") && n.pool(meta) == nil ||
		d.has(LayerCache) && (missing(PropCachePool, true) || missing(PropCacheMetaPool, false)) ||
		d.has(LayerWritecache) && missing(PropWritecachePool, true) ||
		d.has(LayerBcache) && missing(PropBcachePool, true)
}

func (d *definition) blockSizeIn(p *pool) int {
	if slices.ContainsFunc([]string{LayerLUKS, LayerCache, LayerWritecache, LayerBcache, LayerNVMe}, d.has) {
		return stackedBlockSize
	}
	return int(number(p.props[PropMinIOSize], defaultBlockSize))
}

// checkBlockSize lets a volume's block size grow only until it is first used. A toggle does not ask.
func (d *definition) checkBlockSize(l layout) answer {
	for _, v := range d.volumes {
		if p := l.of(v); d.version >= sinceBlockSize && d.used && len(d.replicas) > 0 && d.blockSizeIn(p) > v.blockSize {
			return failure(codeInvalidBlockSize, "Cannot create resource %q on node %q, storage pool has an incompatible minimum I/O size", d.name, p.node.name)
		}
	}
	return nil
}

// shownProps adds what LINSTOR itself notes on a volume definition.
func (d *definition) shownProps(v *volume) Props {
	if d.version < sinceBlockSize || v.blockSize == 0 {
		return v.props
	}
	noted := Props{"DrbdOptions/Disk/block-size": strconv.Itoa(v.blockSize)}
	if d.used {
		noted["Linstor/Drbd/freeze-block-size"] = "True"
	}
	return noted.with(v.props)
}
