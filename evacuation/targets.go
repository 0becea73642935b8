package evacuation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/text"
)

// offer is a host that can take a replica.
type offer struct {
	host   *host
	site   placement.Site
	merits merits
	free   int64
	// claim is the share of the pool's free space that this copy and those promised before it would take. Going by it
	// spreads copies over the links, where the most free space would send them all to the newest node of a rollout.
	claim float64
}

// merits are what speaks for a host, the most important first.
type merits struct {
	neverFailed      bool
	roomForSnapshots bool
	stays            bool
	runsPod          bool
	canRunPods       bool
	schedulable      bool
	expectsPod       bool
	nearSource       bool
}

func (a merits) compare(b merits) int {
	return cmp.Or(
		trueFirst(a.neverFailed, b.neverFailed),
		trueFirst(a.roomForSnapshots, b.roomForSnapshots),
		trueFirst(a.stays, b.stays),
		trueFirst(a.runsPod, b.runsPod),
		trueFirst(a.canRunPods, b.canRunPods),
		trueFirst(a.schedulable, b.schedulable),
		trueFirst(a.nearSource, b.nearSource),
		trueFirst(a.expectsPod, b.expectsPod),
	)
}

// request describes one more replica of a volume, in place of the one on a host if that is given.
func (pl *planner) request(v *volume, from *host) *placement.Request {
	request := pl.rulesOf(v)
	request.Reserved = pl.reserved
	request.Peers = filter(pl.holders[v], func(site placement.Site) bool { return from == nil || site.Node != from.Node })
	if from != nil {
		request.Source = v.siteOf(v.on(from.Name))
	}
	return request
}

func (p *Plan) rulesOf(v *volume) *placement.Request {
	request := &placement.Request{
		Definition: v.Definition, Group: v.group, Controller: p.controller, Data: v.data(), Neighbours: v.neighbours,
		InUse: slices.ContainsFunc(v.replicas, (*linstor.Replica).Used),
	}
	if len(v.replicas) > 0 {
		request.Layers = v.replicas[0].Layers
	}
	return request
}

// offerOf asks one host. If it cannot take the replica, excluded learns why.
func (pl *planner) offerOf(v *volume, request *placement.Request, h *host, excluded *exclusions) *offer {
	switch {
	case h.leaving():
		excluded.add(h, "leaving")
		return nil
	case pl.holds(v, h):
		excluded.add(h, "has a replica")
		return nil
	case h.returning && h.closure != nil:
		excluded.add(h, "not yet back from maintenance")
		return nil
	case pl.refusesAnywhere(v, h, excluded):
		return nil
	}

	pool, why := request.Disk(h.Node, pl.free)
	if pool == nil {
		excluded.add(h, why)
		return nil
	}
	if why, refused := v.record.Refused(h.Name, pl.now); refused {
		excluded.add(h, why)
		excluded.refused = true
		return nil
	}
	switch replica := v.on(h.Name); {
	case replica == nil:
	case replica.LosingDisk() && v.record.Stall.Node == h.Name && !pl.resuming(v):
		excluded.add(h, "LINSTOR has not finished removing an earlier disk")
		excluded.refused, excluded.remedy = true, "mend the cause, which is in LINSTOR's error reports, and run: linstor node reconnect "+h.Name
		return nil
	case replica.Diskful() || replica.Deleting() || replica.LosingDisk():
		excluded.add(h, "an earlier replica is still being removed")
		// A deletion waits for every peer, so a dead one must not wait for it in turn.
		if !slices.ContainsFunc(v.replicas, func(peer *linstor.Replica) bool { return v.hosts[peer.Node].writtenOff() }) {
			excluded.refused, excluded.clearing = true, true
		}
		return nil
	case replica.GainingDisk():
		excluded.add(h, "LINSTOR has not finished an earlier order for a disk")
		excluded.refused = true
		return nil
	case v.cutOffFromSource(replica) != "" && !pl.mayStillConnect(v, replica):
		excluded.add(h, v.cutOffFromSource(replica))
		excluded.refused = true
		if replica.Reported() {
			excluded.remedy = "let both ports through"
		}
		return nil
	}
	pods := v.movablePods()
	need := placement.Need(pool, v.Size, v.data())
	claim := float64(pl.promised[pool.Space]+need) / float64(max(pool.Free, 1))
	return &offer{host: h, site: placement.Site{Node: h.Node, Pool: pool}, free: pl.free(pool), claim: claim, merits: merits{
		neverFailed:      !slices.ContainsFunc(v.record.Refusals, func(r ledger.Refusal) bool { return r.Node == h.Name }),
		roomForSnapshots: pl.free(pool)-pl.inbound[pool.Space] >= need+pl.cargo(v, request.Source.Node),
		stays:            !h.outgoing(),
		runsPod:          slices.ContainsFunc(pods, h.runs),
		canRunPods:       !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !canRun(pod, h.kube) }),
		schedulable:      nodes.Schedulable(h.kube),
		expectsPod:       pl.expects(h, pods, request.Source.Node),
		nearSource:       request.NearSource(h.Node),
	}}
}

// bestOffer returns the best place for a replica, or else why there is none.
func (pl *planner) bestOffer(v *volume, from *host) (*offer, *exclusions) {
	request, excluded := pl.request(v, from), &exclusions{}
	var best *offer
	for _, h := range pl.hosts {
		if h == from {
			continue
		}
		if offer := pl.offerOf(v, request, h, excluded); offer != nil && (best == nil || pl.compare(offer, best) < 0) {
			best = offer
		}
	}
	return best, excluded
}

func (pl *planner) compare(a, b *offer) int {
	if pl.packing == tight {
		return cmp.Compare(a.free, b.free)
	}
	return cmp.Or(a.merits.compare(b.merits), cmp.Compare(a.claim, b.claim))
}

// exclusions says which rule rules out which nodes.
type exclusions struct {
	reasons []string
	nodes   map[string][]string
	// refused says that a node which the rules allow has failed for now. That is no ground to give up a replica.
	refused bool
	// clearing says that such a node is about to be free again.
	clearing bool
	// remedy is set if there is a better one than to add a node.
	remedy string
}

func (e *exclusions) add(h *host, reason string) {
	if e.nodes == nil {
		e.nodes = map[string][]string{}
	}
	if e.nodes[reason] == nil {
		e.reasons = append(e.reasons, reason)
	}
	e.nodes[reason] = append(e.nodes[reason], h.Name)
}

func (e *exclusions) String() string {
	const shown = 8
	if len(e.reasons) == 0 {
		return "there is no other satellite"
	}
	var parts []string
	for _, reason := range e.reasons[:min(len(e.reasons), shown)] {
		parts = append(parts, text.List(e.nodes[reason])+": "+reason)
	}
	if len(e.reasons) > shown {
		parts = append(parts, fmt.Sprintf("and %d more reasons", len(e.reasons)-shown))
	}
	return strings.Join(parts, "; ")
}
