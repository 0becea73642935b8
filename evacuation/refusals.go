package evacuation

import (
	"context"
	"fmt"
	"slices"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
)

// readRefusals reads what only a choice of targets needs: the causes for which LINSTOR would refuse a replica.
func (o observer) readRefusals(ctx context.Context, seen *observation) (err error) {
	if !slices.ContainsFunc(seen.volumes, func(v *volume) bool { return !v.record.Move.Open() }) {
		return nil
	}
	if slices.ContainsFunc(seen.volumes, (*volume).encrypted) {
		if seen.keyLocked, err = o.storage.KeyLocked(ctx); err != nil {
			return err
		}
	}
	var all []*linstor.Node
	for _, h := range seen.hosts {
		all = append(all, h.Node)
	}
	if err := o.storage.FindFailedReplicas(ctx, all); err != nil {
		return err
	}
	return o.storage.CountReserved(ctx, seen.nearlyOversubscribed())
}

// nearlyOversubscribed returns the nodes whose thin pools may be close to their ratio. It takes a reading of all their
// volumes to be sure, which is too much to do for every node of a large cluster.
func (seen *observation) nearlyOversubscribed() (nodes []*linstor.Node) {
	// A node is taken to hold every volume or, in a larger cluster, this many times an even share of them.
	const skew = 8
	var sizes, inPlay int64
	for _, pvs := range seen.pvs {
		for _, pv := range pvs {
			sizes += pv.Spec.Capacity.Storage().Value()
		}
	}
	for _, v := range seen.volumes {
		inPlay += v.Size
	}
	stores := filter(seen.hosts, func(h *host) bool { return h.Online() && len(h.Pools) > 0 })
	atMost := float64(sizes)*min(1, skew/float64(len(stores))) + float64(inPlay)
	for _, h := range stores {
		if !h.leaving() && slices.ContainsFunc(h.Pools, func(p *linstor.Pool) bool { return p.Thin() && placement.Reservable(p, seen.controller) < atMost }) {
			nodes = append(nodes, h.Node)
		}
	}
	return nodes
}

func (v *volume) encrypted() bool {
	return slices.ContainsFunc(v.replicas, (*linstor.Replica).Encrypted)
}

// allocatesAll reports whether a thin copy may take the volume's whole size, since its unused blocks arrive as data.
func (v *volume) allocatesAll() bool {
	return v.encrypted() || slices.ContainsFunc(v.VolumeProps, func(props linstor.Props) bool {
		granularity, _ := linstor.Lookup("DrbdOptions/Disk/rs-discard-granularity", props, v.Props, v.group.Props, v.controller)
		return granularity == "0"
	})
}

// refusesAnywhere reports whether LINSTOR would give a volume no further replica on any node, and tells excluded why.
func (pl *planner) refusesAnywhere(v *volume, h *host, excluded *exclusions) bool {
	if pl.keyLocked && v.encrypted() {
		excluded.add(h, "LINSTOR's master key is locked")
		excluded.refused, excluded.remedy = true, "run linstor encryption enter-passphrase"
		return true
	}
	for _, replica := range filter(v.replicas, (*linstor.Replica).Stored) {
		if slots := replica.PeerSlots; slots > 0 && slots < len(pl.holders[v]) {
			excluded.add(h, fmt.Sprintf("the replica on %s has only %d peer slots", replica.Node, slots))
			excluded.remedy = "set minReplicas in the policy, so that the old replica goes before the new one is made"
			return true
		}
	}
	return false
}
