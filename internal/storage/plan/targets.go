package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/text"
)

// candidate is a host that can take a replica.
type candidate struct {
	host *state.Host
	at   placement.Location
	// merits are what speaks for it, the most important first.
	merits []bool
	free   int64
	// usage is the share of the pool that is taken after this copy and those promised before it. Going by it
	// leaves equal pools equally full, and spreads copies over the links of those that are equally empty.
	usage float64
}

// request describes one more replica of a volume, which replaces the one on from unless that is nil.
func (pl *planner) request(v *state.Volume, from *state.Host) *placement.Request {
	request := v.Rules()
	if request.Reserved, request.Peers, request.MaxUsage = pl.reserved, pl.holdersBut(v, from), pl.MaxUsage(from); from != nil {
		request.Source, request.Kinds = v.LocationOf(v.On(from.Name)), []string{v.On(from.Name).Pool}
	}
	return request
}

// MaxUsage goes by the policy of the host that is left, which may be nil.
func (p *Plan) MaxUsage(from *state.Host) int {
	if from != nil && from.Outage != nil {
		return from.Outage.Settings.MaxPoolUsage
	}
	return p.Settings.MaxPoolUsage
}

// bestCandidate returns the best place for a replica, or else why there is none.
func (pl *planner) bestCandidate(v *state.Volume, from *state.Host) (best *candidate, excluded *Exclusions) {
	request, excluded := pl.request(v, from), &Exclusions{}
	for _, h := range pl.Hosts {
		if h == from {
			continue
		}
		if c := pl.consider(v, request, h, excluded); c != nil && (best == nil || pl.compare(c, best) < 0) {
			best = c
		}
	}
	return best, excluded
}

func (pl *planner) compare(a, b *candidate) int {
	if pl.packing == tight {
		return cmp.Compare(a.free, b.free)
	}
	return cmp.Or(slices.CompareFunc(a.merits, b.merits, seq.TrueFirst), cmp.Compare(a.usage, b.usage))
}

// consider applies every placement rule to one host. If that cannot take the replica, excluded learns why.
func (pl *planner) consider(v *state.Volume, request *placement.Request, h *state.Host, excluded *Exclusions) *candidate {
	var pool *linstor.Pool
	why := pl.ruleOutHost(v, h)
	if why == "" {
		why = pl.ruleOutVolume(v, excluded)
	}
	if why == "" {
		pool, why = request.Disk(h.Node, pl.free)
	}
	if why == "" {
		why = pl.ruleOutForNow(v, h, excluded)
	}
	if why != "" {
		excluded.add(h, why)
		return nil
	}
	pods, need := v.MovablePods(), request.Need(pool)
	neverFailed := !slices.ContainsFunc(v.Record.Refusals, func(r ledger.Refusal) bool { return r.Node == h.Name })
	roomForSnapshots := pl.free(pool)-pl.inbound[pool.Space]-pool.Headroom(request.MaxUsage) >= need+pl.snapshotBytes(v, request.Source.Node)
	canRunPods := !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !state.CanRun(pod, h.Kube) })
	return &candidate{
		host: h, at: placement.Location{Node: h.Node, Pool: pool},
		free: pl.free(pool), usage: 1 - float64(pl.free(pool)-need)/float64(max(pool.Total, pool.Free, 1)),
		merits: slices.Concat([]bool{neverFailed, roomForSnapshots, request.AtHome(pool)}, pl.spreadMerits(v, request, h), []bool{
			!h.Outgoing(), slices.ContainsFunc(pods, h.Runs), canRunPods,
			nodes.Schedulable(h.Kube), request.NearSource(h.Node), pl.likelyGetsPods(h, pods, request.Source.Node),
		}),
	}
}

// ruleOutHost has the rules that go by the host's Node, Machine or outage. It says why not, or returns "".
func (pl *planner) ruleOutHost(v *state.Volume, h *state.Host) string {
	switch {
	case h.Outage != nil && h.Outage.Returns:
		return "in maintenance"
	case h.Leaving():
		return "leaving"
	case pl.holds(v, h):
		return "has a replica"
	case h.Unfit() != "":
		return h.Unfit()
	case h.Returning && h.Closure != nil:
		return "not yet back from maintenance"
	}
	return outsideClass(v, h)
}

// ruleOutVolume says why LINSTOR would give a volume no further replica on any node.
func (pl *planner) ruleOutVolume(v *state.Volume, excluded *Exclusions) string {
	if pl.Linstor.KeyLocked && v.Encrypted() {
		excluded.Refused, excluded.remedy = true, "run linstor encryption enter-passphrase"
		return "LINSTOR's master key is locked"
	}
	for _, replica := range v.Replicas {
		if slots := replica.PeerSlots; replica.Stored() && slots > 0 && slots < len(pl.holders[v.Name]) {
			excluded.remedy = "set minReplicas in the policy, so that the old replica goes before the new one is made"
			return fmt.Sprintf("the replica on %s has only %d peer slots", replica.Node, slots)
		}
	}
	return ""
}

// ruleOutForNow says why a host that the rules allow cannot take the replica at the moment.
func (pl *planner) ruleOutForNow(v *state.Volume, h *state.Host, excluded *Exclusions) string {
	why, refused := v.Record.Refused(h.Name, pl.Now)
	switch replica := v.On(h.Name); {
	case refused || replica == nil:
	case replica.LosingDisk() && v.Record.Stall.Node == h.Name && !pl.Resuming(v):
		why = "LINSTOR has not finished removing an earlier disk"
		excluded.remedy = "mend the cause, which is in LINSTOR's error reports, and run: linstor node reconnect " + h.Name
	case replica.Diskful() || replica.Deleting() || replica.LosingDisk():
		why = "an earlier replica is still being removed"
		// A deletion waits for every peer, so a dead one must not wait for it in turn.
		if slices.ContainsFunc(v.Replicas, func(peer *linstor.Replica) bool {
			return v.Hosts[peer.Node].Outage != nil && v.Hosts[peer.Node].Outage.WrittenOff
		}) {
			return why
		}
		excluded.clearing = true
	case replica.GainingDisk():
		why = "LINSTOR has not finished an earlier order for a disk"
	case v.CutOffFromSource(replica) != "" && !pl.mayStillConnect(v, replica):
		if why = v.CutOffFromSource(replica); replica.Reported() {
			excluded.remedy = "let both ports through"
		}
	}
	excluded.Refused = excluded.Refused || refused || why != ""
	if refused {
		return cmp.Or(why, "it has just failed")
	}
	return why
}

// mayStillConnect reports whether a diskless replica is too new to count as cut off. LINSTOR dates one only when it is
// up, and the attach that makes it can be slow.
func (p *Plan) mayStillConnect(v *state.Volume, replica *linstor.Replica) bool {
	return p.Now.Sub(replica.Created).Abs() < state.ConnectTimeout ||
		slices.ContainsFunc(v.AttachmentsOn(v.Hosts[replica.Node]), func(a *storagev1.VolumeAttachment) bool {
			return p.Now.Sub(a.CreationTimestamp.Time) < state.RestartGrace
		})
}

// Exclusions says which rule rules out which nodes.
type Exclusions struct {
	reasons []string
	nodes   map[string][]string
	// Refused says that a node which the rules allow has failed for now. That is no reason to give up a replica.
	Refused bool
	// clearing says that such a node is about to be free again.
	clearing bool
	// remedy is set if there is a better one than to add a node.
	remedy string
}

func (e *Exclusions) add(h *state.Host, reason string) {
	if e.nodes == nil {
		e.nodes = map[string][]string{}
	}
	if e.nodes[reason] == nil {
		e.reasons = append(e.reasons, reason)
	}
	e.nodes[reason] = append(e.nodes[reason], h.Name)
}

func (e *Exclusions) String() string {
	const shown = 8
	parts := seq.Map(e.reasons[:min(len(e.reasons), shown)], func(reason string) string { return text.List(e.nodes[reason]) + ": " + reason })
	if len(e.reasons) > shown {
		parts = append(parts, fmt.Sprintf("and %d more reasons", len(e.reasons)-shown))
	}
	return cmp.Or(strings.Join(parts, "; "), "there is no other satellite")
}

// OfferOfFloor is the part of a remedy that offers to settle for fewer replicas.
const OfferOfFloor = ", set minReplicas in the policy"

// NoTarget says why no node can take a replica, and what to do.
func NoTarget(v *state.Volume, excluded *Exclusions) *state.Finding {
	if excluded.clearing {
		return state.Wait(v.Label(), "%s has no target until LINSTOR has finished a deletion (%s)", v.Label(), excluded)
	}
	remedy := "add a node that can"
	for _, replica := range v.Disks() {
		if m := v.Hosts[replica.Node].Machine; m != nil && m.Deleting() && m.Labels[clusterv1.MachineDeploymentNameLabel] != "" {
			remedy += " by scaling MachineDeployment " + m.Labels[clusterv1.MachineDeploymentNameLabel] + " up by one (Cluster API makes no replacement for a held Machine)"
			break
		}
	}
	if len(v.Group.Pools) == 0 && slices.ContainsFunc(excluded.reasons, func(why string) bool { return strings.HasPrefix(why, placement.NoSuchPool) }) {
		remedy += ", allow other pools with linstor resource-group modify " + v.Group.Name + " --storage-pool"
	}
	if slices.ContainsFunc(excluded.reasons, func(why string) bool { return strings.Contains(why, "maxPoolUsagePercent") }) {
		remedy += ", raise maxPoolUsagePercent in the policy"
	}
	if v.Wanted() > 1 {
		remedy += OfferOfFloor
	}
	if excluded.Refused {
		remedy = "decant tries again; look at LINSTOR's error reports"
	}
	if remedy = cmp.Or(excluded.remedy, remedy); excluded.Refused && v.MayRefuseQuorum() != nil {
		remedy = fmt.Sprintf("DRBD on %s takes no new peer while it refuses the quorum that LINSTOR has turned on, so until the copy is made, run: "+
			"linstor resource-definition set-property %s %s off", v.MayRefuseQuorum().Node, v.Name, linstor.QuorumProp)
	}
	return state.Blocked(v1alpha1.BlockerNoTarget, v.Label(), "no node can take a replica of %s (%s); %s, %s",
		v.Label(), excluded, remedy, state.OrAccept(v.Label()))
}
