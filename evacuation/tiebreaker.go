package evacuation

import (
	"slices"
	"strings"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
)

// A tiebreaker is never deleted: that would turn automatic tiebreakers off for good. It is moved by making a plain
// diskless replica elsewhere, upon which LINSTOR drops it, and then asking to delete that one, which LINSTOR
// answers by making it the tiebreaker.

// sweep clears a volume's diskless replica off a node that has no disks left.
func (p *Plan) sweep(r *removal, t *task) outcome {
	v, here := t.volume, t.on(r.satellite())
	if here == nil || here.Diskful() || here.Deleting() || v.doomed() || v.lockedBy != nil {
		return p.reportMargin(v)
	}
	if !here.Tiebreaker() && r.host.Online() {
		_, refused := v.record.Refused(here.Node, p.now)
		switch needed := v.neededOn(r.host) || !here.Idle(); {
		case needed && !r.subject.DrainOver():
			return waiting(recheckSoon, "waiting for it to be detached from %s", r.nodeName())
		case !needed && !refused:
			return v.step(removeDiskless{node: here.Node, keepTiebreaker: p.autoTiebreaker(v)}).removing("removing its diskless replica")
		}
	}
	if s := p.oweTiebreaker(v, r.host); s != nil {
		return s.removing("moving its tiebreaker")
	}
	if refusal := v.record.Refusals; v.record.Tiebreaker.Owed && here.Tiebreaker() && len(refusal) == 1 && refusal[0].Count == 1 &&
		p.now.Before(refusal[0].Until) && p.lacksTiebreaker(v) {
		return waiting(recheckLater, "trying again to move its tiebreaker: %s", refusal[0].Reason)
	}
	return p.reportMargin(v)
}

func (p *Plan) reportMargin(v *volume) outcome {
	if !v.record.Tiebreaker.Owed || !p.lacksTiebreaker(v) || len(v.live()) < v.wanted() ||
		v.record.Tiebreaker.To != "" || p.tiebreakerHost(v) != nil {
		return finishedOutcome()
	}
	return finishedWith("%s has no quorum margin, as no node can take its tiebreaker; it gets one as soon as a node can", v.label())
}

// oweTiebreaker notes that a volume is about to lose the vote that it has on a host.
func (p *Plan) oweTiebreaker(v *volume, h *host) *step {
	if here := v.on(h.Name); here == nil || !here.Votes() || v.record.Tiebreaker.Owed || !p.lacksTiebreaker(v) {
		return nil
	}
	record := v.record
	record.Tiebreaker.Owed = true
	return v.write(record)
}

func (p *Plan) autoTiebreaker(v *volume) bool {
	return linstor.Enabled(linstor.AutoTiebreakerProp, false, v.Props, v.group.Props, p.controller)
}

// lacksTiebreaker reports whether LINSTOR would want a diskless vote for a volume, and it has none that stays.
func (p *Plan) lacksTiebreaker(v *volume) bool {
	replicas := len(v.live())
	// LINSTOR turns quorum off by itself when the vote is missing; only a person's choice counts here.
	quorumOff := strings.EqualFold(v.group.Props[linstor.QuorumProp], "off") ||
		strings.EqualFold(v.Props[linstor.QuorumProp], "off") && slices.ContainsFunc(v.replicas, (*linstor.Replica).Votes)
	return replicas >= 2 && replicas%2 == 0 && p.autoTiebreaker(v) && !quorumOff && !v.quorum().CountsDisksAlone() && !v.doomed() &&
		!slices.ContainsFunc(v.replicas, func(r *linstor.Replica) bool { return r.Votes() && !p.closed(r.Node) })
}

// closed reports whether a node's removal has begun.
func (p *Plan) closed(node string) bool {
	h := p.hostByName[node]
	return h.closure != nil && h.leaving() && !h.removal.keeps()
}

// tendTiebreaker places an owed tiebreaker, once the volume's disks have stopped changing.
func (p *Plan) tendTiebreaker(v *volume) *step {
	record := v.record
	if !record.Tiebreaker.Owed {
		for _, replica := range v.replicas {
			if h := p.hostByName[replica.Node]; h.departed() {
				if s := p.oweTiebreaker(v, h); s != nil {
					return s
				}
			}
		}
		return nil
	}
	if record.Tiebreaker.To != "" {
		return p.convertTiebreaker(v)
	}
	if !p.lacksTiebreaker(v) {
		if record.Wanted > 0 {
			return nil
		}
		record.Tiebreaker.Owed = false
		return v.write(record)
	}
	// LINSTOR counts a disk that has been written off, and a replica that is giving up its disk, and wants no tiebreaker beside it.
	changing := func(r *linstor.Replica) bool {
		return p.closed(r.Node) && (r.Stored() || r.Used()) || r.LosingDisk() || r.Stored() && !v.isLive(r)
	}
	if record.Move.Open() || v.refill.Node != nil || slices.ContainsFunc(v.replicas, changing) {
		return nil
	}
	if h := p.tiebreakerHost(v); h != nil {
		record.Tiebreaker.To = h.Name
		return v.write(record, addDiskless{})
	}
	return nil
}

// tiebreakerHost finds a node for the vote of a volume that has its present disks, and the coming ones.
func (p *Plan) tiebreakerHost(v *volume, coming ...placement.Site) *host {
	request := p.rulesOf(v)
	request.Layers, request.Peers = []string{"DRBD"}, coming
	for _, replica := range v.live() {
		request.Peers = append(request.Peers, v.siteOf(replica))
	}
	var best *host
	for _, h := range p.hosts {
		taken := v.on(h.Name) != nil || slices.ContainsFunc(coming, func(site placement.Site) bool { return site.Node == h.Node })
		if _, refused := v.record.Refused(h.Name, p.now); refused || h.leaving() || taken || request.Tiebreaker(h.Node) != "" {
			continue
		}
		if best == nil || best.outgoing() && !h.outgoing() {
			best = h
		}
	}
	return best
}

// convertTiebreaker follows up on the diskless replica that was ordered.
func (p *Plan) convertTiebreaker(v *volume) *step {
	record := v.record
	to := record.Tiebreaker.To
	h, ours := p.hostByName[to], v.on(to)
	record.Tiebreaker = ledger.Tiebreaker{Owed: true}
	switch {
	case ours == nil && v.record.Tiebreaker.Converting && p.lacksTiebreaker(v):
		return v.write(record.WithRefusal(to, "LINSTOR would not keep a tiebreaker there", p.now))
	case h == nil || h.leaving() || ours == nil && (!h.Online() || !p.lacksTiebreaker(v)):
		return v.write(record)
	case ours == nil:
		return v.step(addDiskless{})
	case ours.Tiebreaker() || started(ours) || v.neededOn(h):
		return v.write(record)
	}

	// While the old vote is on record, LINSTOR sees no need for a tiebreaker and would just delete ours.
	oldVote := slices.ContainsFunc(v.replicas, func(r *linstor.Replica) bool { return r.Votes() && p.closed(r.Node) })
	if _, refused := v.record.Refused(to, p.now); refused || oldVote || ours.Deleting() || !ours.Idle() || v.record.Move.Open() {
		return nil
	}
	record.Tiebreaker = ledger.Tiebreaker{Owed: true, To: to, Converting: true}
	return v.write(record, removeDiskless{node: to, keepTiebreaker: p.autoTiebreaker(v)})
}
