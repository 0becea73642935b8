package evacuation

import (
	"cmp"
	"maps"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
)

// planner plays the removals through in the order in which they will be served,
// so that each is checked against what the earlier ones leave.
type planner struct {
	*Plan
	forecast
	volumeByKey map[string]*volume
	// newest is the host that the scheduler is expected to prefer; nil if none stands out.
	newest  *host
	packing packing
}

// forecast is the cluster as it will be when all that has been planned so far is done.
type forecast struct {
	// promised is the space that copies will still take, by pool.
	promised map[string]int64
	// reserved is the full size of the volumes whose copies have yet to be ordered, by pool.
	reserved map[string]int64
	holders  map[*volume][]placement.Site
	// emptied are the nodes whose snapshot copies will be gone.
	emptied map[string]bool
	// inbound is the room, by pool, for the snapshots that will follow one node's volumes. They are planned after all
	// its targets, so this only steers the choice among those.
	inbound map[string]int64
}

func (f forecast) clone() forecast {
	return forecast{
		promised: maps.Clone(f.promised), reserved: maps.Clone(f.reserved), holders: maps.Clone(f.holders),
		emptied: maps.Clone(f.emptied), inbound: maps.Clone(f.inbound),
	}
}

func newPlanner(p *Plan) *planner {
	pl := &planner{Plan: p, newest: p.newestHost(), volumeByKey: p.volumesByKey(), forecast: forecast{
		promised: map[string]int64{}, reserved: map[string]int64{}, holders: map[*volume][]placement.Site{}, emptied: map[string]bool{},
	}}
	for _, v := range p.volumes {
		move := v.record.Move
		for _, replica := range v.live() {
			if replica.Node != move.To && (replica.Node != move.From || move.Failure != "") {
				pl.holders[v] = append(pl.holders[v], v.siteOf(replica))
			}
		}
		if h := p.hostByName[move.To]; h != nil && move.Failure == "" {
			site := placement.Site{Node: h.Node, Pool: h.Pool(move.Pool)}
			pl.holders[v] = append(pl.holders[v], site)
			if site.Pool != nil {
				pl.promised[site.Pool.Space] += remaining(v, site.Pool)
				if !started(v.target()) {
					pl.reserved[site.Pool.Space] += v.Size
				}
			}
		}
	}
	return pl
}

// remaining is how much of its pool a volume's open move has yet to take.
func remaining(v *volume, pool *linstor.Pool) int64 {
	switch target := v.on(v.record.Move.To); {
	case target == nil || !target.Diskful():
		return placement.Need(pool, v.Size, v.data())
	case pool.Thin() && !v.complete(target):
		return max(v.data()-target.Allocated, 0)
	default:
		return 0
	}
}

func (pl *planner) free(pool *linstor.Pool) int64 { return pool.Free - pl.promised[pool.Space] }

func (pl *planner) holds(v *volume, h *host) bool {
	return slices.ContainsFunc(pl.holders[v], func(site placement.Site) bool { return site.Node == h.Node })
}

// reserve promises a site to a volume, in place of its replica on a host if one is given.
func (pl *planner) reserve(v *volume, from *host, site placement.Site) {
	pl.vacate(v, from)
	pl.holders[v] = append(slices.Clip(pl.holders[v]), site)
	pl.promised[site.Pool.Space] += placement.Need(site.Pool, v.Size, v.data())
	pl.reserved[site.Pool.Space] += v.Size
	if from != nil {
		pl.inbound[site.Pool.Space] += pl.cargo(v, from.Node)
	}
}

func (pl *planner) vacate(v *volume, h *host) {
	pl.holders[v] = filter(pl.holders[v], func(site placement.Site) bool { return h == nil || site.Node != h.Node })
}

// planRefills gives missing replicas the first pick.
func (pl *planner) planRefills() {
	for _, v := range pl.volumes {
		if v.record.Move.Open() || len(v.live()) >= v.wanted() || !v.mayRefill() || v.doomed() || v.discarded {
			continue
		}
		if offer, excluded := pl.bestOffer(v, nil); offer != nil {
			v.refill = offer.site
			pl.reserve(v, nil, offer.site)
		} else {
			v.noRefill = excluded
		}
	}
}

func (pl *planner) planTasks(r *removal) {
	var needy []*task
	pl.inbound = pl.cargoUnderWay(r)
	for _, t := range r.tasks {
		*t = task{volume: t.volume, action: t.action, stays: r.staysOn(t.volume)}
		if t.obstacle = pl.check(r, t); t.obstacle == nil && !t.stays && pl.needsTarget(r, t) {
			needy = append(needy, t)
		}
	}
	pl.placeWithPods(r, needy)
	if pl.packing != tight {
		// A volume that follows its pod has no choice of link, so the others are spread around it.
		slices.SortStableFunc(needy, func(a, b *task) int { return trueFirst(a.followsPod(r), b.followsPod(r)) })
	}
	if pl.packing == snapshotsLast {
		travelsLight := func(t *task) bool { return pl.cargo(t.volume, r.host.Node) == 0 }
		slices.SortStableFunc(needy, func(a, b *task) int { return trueFirst(travelsLight(a), travelsLight(b)) })
	}
	for _, t := range needy {
		if t.target.Node == nil && t.obstacle == nil {
			pl.place(r, t)
		}
	}

	for _, t := range r.tasks {
		if t.obstacle.blocks() && t.lockedBy == nil && r.givesUp(t.volume) {
			t.obstacle, t.waived = nil, true
		}
		if t.obstacle.blocks() && !t.stays && r.prefersMove(t.volume) && !r.answersForMove(t.volume) {
			t.stays, t.obstacle = true, nil
		}
		if t.obstacle == nil && !r.dead && !t.stays {
			pl.vacate(t.volume, r.host)
		}
		if !r.keeps() && onHungSatellite(t.volume) == nil {
			t.fates = pl.planSnapshots(r, t)
		}
	}
	pl.emptied[r.satellite()] = !r.keeps()
}

// needsTarget reports whether the node's replica must be replaced by a copy that has not been started.
func (pl *planner) needsTarget(r *removal, t *task) bool {
	v := t.volume
	if r.dead || r.liveOf(v) == nil || !pl.holds(v, r.host) || v.doomed() || t.action == PVEvacuationActionDelete {
		return false
	}
	if len(pl.holders[v]) < v.wanted() {
		t.obstacle = waitFor(v.label(), "%s will be a replica short when an earlier node has left, and must get that one back first", v.label())
		return false
	}
	return len(pl.holders[v]) == v.wanted()
}

// place finds a target for a volume on its own.
func (pl *planner) place(r *removal, t *task) {
	offer, excluded := pl.bestOffer(t.volume, r.host)
	joining := ""
	if offer == nil || offer.host.outgoing() {
		joining = pl.joining(r)
	}
	switch floor := min(r.settings.MinReplicas, t.wanted()); {
	case joining != "":
		t.obstacle = awaitJoining(t, joining)
	case offer != nil:
		t.target = offer.site
		pl.reserve(t.volume, r.host, offer.site)
	case floor > 0 && len(pl.holders[t.volume])-1 >= floor && !excluded.refused:
		t.floor = floor
	default:
		t.obstacle = noTarget(t.volume, excluded)
	}
}

func awaitJoining(t *task, machine string) *finding {
	return waitFor(t.label(), "%s waits for the satellite of Machine %s to join", t.label(), machine)
}

func noTarget(v *volume, excluded *exclusions) *finding {
	if excluded.clearing {
		return waitFor(v.label(), "%s has no target until LINSTOR has finished a deletion (%s)", v.label(), excluded)
	}
	remedy := "add a node that can (Cluster API makes no replacement for a held Machine, unless a rollout surges)"
	if v.wanted() > 1 {
		remedy += ", set minReplicas in the policy"
	}
	if excluded.refused {
		remedy = "decant tries again; look at LINSTOR's error reports"
	}
	return blockedBy(v1alpha1.BlockerNoTarget, v.label(), "no node can take a replica of %s (%s); %s, %s",
		v.label(), excluded, cmp.Or(excluded.remedy, remedy), orAccept(v.label()))
}
