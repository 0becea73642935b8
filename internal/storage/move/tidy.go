package move

import (
	"maps"
	"slices"
	"strings"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
)

// Tidying takes back what decant has left for nodes that are gone, or that stay after all.
type Tidying struct {
	// Overrides are for nodes that no longer leave. The affinity controller can bring one back when it replaces a PV.
	Overrides []Call
	// Damaged hosts lose their closure, and those to Reopen get their settings back.
	Damaged, Reopen []*state.Host
	// Pools are reopened before their hosts, whose closures bring a pass back to them.
	Pools []PoolChange
	// Returns take reimaged hosts back into service. Witnesses are deleted before their host is reopened.
	Returns   []NodeChange
	Witnesses map[*state.Host][]*state.Witness
	// Forget are the hosts that are gone for good, and whose records nothing needs.
	Forget []*state.Host
	// Kept are those that stay in LINSTOR only because a volume's copy may be empty.
	Kept map[*state.Host]*state.Volume
}

// Empty reports whether there is nothing to take back.
func (t Tidying) Empty() bool {
	return len(t.Overrides)+len(t.Damaged)+len(t.Reopen)+len(t.Pools)+len(t.Returns)+len(t.Witnesses)+len(t.Forget) == 0
}

// Tidy does the overrides first, since only the closures bring a pass back to them.
func (m *Mover) Tidy() Tidying {
	t := Tidying{Overrides: m.staleOverrides(), Kept: map[*state.Host]*state.Volume{}, Witnesses: map[*state.Host][]*state.Witness{}}
	if len(t.Overrides) > 0 {
		m.Recheck.In(recheck.Soon)
		return t
	}
	for _, h := range m.Hosts {
		pools := slices.Concat(m.reopeningPools(h), m.doubtingPools(h))
		switch t.Pools = append(t.Pools, pools...); {
		case len(pools) > 0, slices.Contains(m.wiped, h) && m.HasSparePhantom(h):
			m.Recheck.In(recheck.Soon)
		case len(spentWitnesses(h)) > 0:
			t.Witnesses[h] = spentWitnesses(h)
			m.Recheck.In(recheck.Soon)
		case h.Reimaged():
			t.Returns = append(t.Returns, m.welcome(h)...)
			m.Recheck.In(recheck.Soon)
		case m.returnOf(h).Obstacle != nil:
			m.Recheck.In(recheck.Steady)
		case h.ClosureErr != nil && !h.ClosedByOthers && h.Outage == nil:
			t.Damaged = append(t.Damaged, h)
		case h.BackInService():
			t.Reopen = append(t.Reopen, h)
		case !h.Departed():
		case h.Called || h.Machine != nil || h.Kube != nil || h.Managed || !h.Offline():
			m.Recheck.In(recheck.Later)
		case slices.ContainsFunc(m.StoredOn(h), func(v *state.Volume) bool { return m.busy[v.Name] || m.mayRecover(v, h) }):
		case slices.ContainsFunc(m.StoredOn(h), m.mayStartEmpty):
			t.Kept[h] = seq.Find(m.StoredOn(h), m.mayStartEmpty)
		default:
			t.Forget = append(t.Forget, h)
		}
	}
	return t
}

// mayRecover reports whether a host that left without proof may have the last of something, so that its records stay
// until a person declares it lost. A reimage under Discard has given its snapshots up.
func (m *Mover) mayRecover(v *state.Volume, h *state.Host) bool {
	if h.Reimaging() && m.Settings.Snapshots == v1alpha1.SnapshotsDiscard {
		return v.LastReplicaOn(h)
	}
	return !h.Proved() && v.DependsOn(h)
}

func (m *Mover) mayStartEmpty(v *state.Volume) bool {
	return slices.ContainsFunc(m.EachMove(v), (*state.Volume).MayStartEmpty)
}

// StoredOn returns the volumes that have a replica or a snapshot on a host.
func (m *Mover) StoredOn(h *state.Host) []*state.Volume {
	return seq.Filter(m.Volumes, func(v *state.Volume) bool { return v.On(h.Name) != nil || v.HasSnapshotOn(h) })
}

// staleOverrides finds one at most for each PV, since a second patch would conflict with the first.
func (m *Mover) staleOverrides() (calls []Call) {
	current := seq.Map(m.Active(), (*state.Outage).OverrideKey)
	for _, resource := range slices.Sorted(maps.Keys(m.PVs)) {
		for _, pv := range m.PVs[resource] {
			stale := func(key string) bool {
				return strings.HasPrefix(key, state.OverridePrefix) && !slices.Contains(current, key)
			}
			if key := seq.Find(slices.Sorted(maps.Keys(pv.Annotations)), stale); key != "" {
				calls = append(calls, Call{Op: DropOverride, PV: pv, Key: key})
			}
		}
	}
	return calls
}
