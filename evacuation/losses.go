package evacuation

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

// acceptedLosses are the entries of a Machine's accept-data-loss annotation, in lower case and without spaces.
type acceptedLosses []string

func parseAcceptedLosses(annotation string) acceptedLosses {
	var accepted acceptedLosses
	for entry := range strings.FieldsFuncSeq(annotation, func(r rune) bool { return r == ',' || r == '\n' }) {
		entry = strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || r == '\uFEFF' {
				return -1
			}
			return unicode.ToLower(r)
		}, entry)
		if entry != "" && !slices.Contains(accepted, entry) {
			accepted = append(accepted, entry)
		}
	}
	return accepted
}

// volume reports whether a volume is named, by its resource or by every one of its claims.
func (a acceptedLosses) volume(v *volume) bool {
	claims := v.claimNames()
	return slices.Contains(a, linstor.Key(v.Name)) || len(claims) > 0 && len(claims) == len(v.pvs) &&
		!slices.ContainsFunc(claims, func(claim string) bool { return !slices.Contains(a, claim) })
}

func (a acceptedLosses) snapshot(v *volume, snapshot string) bool {
	return slices.Contains(a, linstor.Key(v.snapshotName(snapshot)))
}

// inDoubt reports whether what keeps an accepted volume from moving may be no more than a restart.
func (p *Plan) inDoubt(r *removal) bool {
	if r.dead || len(r.accepted) == 0 {
		return false
	}
	return slices.ContainsFunc(p.hosts, func(h *host) bool { return !h.Online() && (h.removal == r || !h.leaving()) }) ||
		slices.ContainsFunc(r.tasks, func(t *task) bool {
			here := r.diskOf(t.volume)
			// A replica that cannot be removed from the node itself stands in the way of no copy.
			refused := slices.ContainsFunc(t.record.Refusals, func(refusal ledger.Refusal) bool { return refusal.Node != r.satellite() })
			cut := len(t.verdict.Cuts) > 0 || slices.ContainsFunc(t.replicas, func(peer *linstor.Replica) bool { return t.cutOffFromSource(peer) != "" })
			return r.accepted.volume(t.volume) && (refused || cut || p.keyLocked && t.encrypted() || here != nil && here.Stored() && here.Replicated() && !here.Reported())
		})
}

// lossInSight is false if all that a person would give up has moved, or is well on its way.
func (p *Plan) lossInSight(r *removal) bool {
	return r.obstacle != nil || slices.ContainsFunc(r.tasks, func(t *task) bool {
		return r.accepted.volume(t.volume) && !p.goesWell(r, t) ||
			slices.ContainsFunc(t.fates, func(fate snapshotFate) bool { return fate.accepted || fate.obstacle != nil })
	})
}

// reliesOnLoss reports whether the work goes on only because the node's replicas, which are out of touch, have been given up.
func (r *removal) reliesOnLoss() bool { return r.lossesDue && r.host != nil && !r.host.Online() }

func (p *Plan) goesWell(r *removal, t *task) bool {
	switch {
	case t.obstacle != nil || t.waived || len(t.record.Refusals) > 0 || len(p.overridesDue(r, t)) > 0:
		return false
	case t.copying():
		return p.describeCopy(t.volume).state == v1alpha1.VolumeSyncing
	default:
		return t.target.Node != nil || r.diskOf(t.volume) == nil && len(t.good("")) >= t.wanted() && len(p.stranded(r, t.volume)) == 0
	}
}

// doubtEnds is when accepted losses take effect although the doubt lasts.
func (r *removal) doubtEnds(now time.Time) time.Time {
	return cmp.Or(r.progress.Doubted, now).Add(max(r.settings.OfflineGrace, troublePatience))
}

// givesUp reports whether a volume that cannot be moved may be left behind now.
func (r *removal) givesUp(v *volume) bool { return r.lossesDue && r.accepted.volume(v) }

func (r *removal) noteLoss(name string) {
	if !slices.Contains(r.acceptedLosses, name) {
		r.acceptedLosses = append(r.acceptedLosses, name)
	}
}

// unmatched returns the entries that name nothing among these tasks, which is how a typing mistake shows.
func (a acceptedLosses) unmatched(tasks []*task) []string {
	return filter(a, func(entry string) bool {
		resource, snapshot, isSnapshot := strings.Cut(entry, "@")
		return !slices.ContainsFunc(tasks, func(t *task) bool {
			if isSnapshot {
				return resource == linstor.Key(t.Name) &&
					(t.snapshot(snapshot) != nil || strings.EqualFold(t.record.Shipment.Snapshot, snapshot))
			}
			return entry == linstor.Key(t.Name) || slices.Contains(t.claimNames(), entry)
		})
	})
}
