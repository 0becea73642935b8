package evacuation

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/proof"
)

// MaintenanceStage is how far the maintenance of a node has come.
type MaintenanceStage int

// The stages, in order.
const (
	// MaintenanceRequested is only checked. It takes nothing from other nodes.
	MaintenanceRequested MaintenanceStage = iota
	// MaintenanceAdmitted has a slot.
	MaintenanceAdmitted
	// MaintenanceDrained will evict no more pods.
	MaintenanceDrained
	// MaintenanceHandedOver may go down at any time.
	MaintenanceHandedOver
	// MaintenanceReturning is back in service, and its replicas are catching up.
	MaintenanceReturning
)

// Maintenance is a node that is taken out of service and will come back with its disks. It runs under the request's Policy.
type Maintenance struct {
	// UID tells it from other maintenances of the node.
	UID types.UID
	// Node must be freshly read. Progress is stored on it, and a change updates it.
	Node        *corev1.Node
	Stage       MaintenanceStage
	Storage     v1alpha1.StorageMode
	LastReplica v1alpha1.LastReplicaPolicy
	// KeepAvailable are claims, as NAMESPACE/NAME, whose only replica is moved if it can be, whatever LastReplica says.
	KeepAvailable []string
	// Schedulable says that the node still takes pods, and so stays open to their volumes unless one has to move.
	Schedulable bool
}

// MaintainSatellite takes an admitted maintenance one step further. Once it is drained, it returns true when a second
// look has proved that every volume can do without the node. The plan's MaintenanceReport says when to drain.
func (e *Evacuator) MaintainSatellite(ctx context.Context, plan *Plan, uid types.UID) (bool, error) {
	r, err := plan.removalOf(uid)
	if err != nil {
		return false, err
	}
	return actor{Evacuator: e, plan: plan}.serve(ctx, r)
}

// MaintenanceReport says where a maintenance stands. A returning one is Ready once its replicas have caught up.
func (p *Plan) MaintenanceReport(uid types.UID) Report {
	for _, r := range slices.Concat(p.removals, p.bystanders) {
		if r.maintenance != nil && r.uid() == uid {
			return p.report(r)
		}
	}
	return Report{}
}

// maintained gives a maintenance the face of a held Machine.
type maintained struct {
	*Maintenance
	progress *ledger.Progress
}

func (m maintained) GetUID() types.UID { return m.UID }
func (m maintained) NodeName() string  { return m.Node.Name }
func (m maintained) Paused() bool      { return false }
func (m maintained) HoldsDrain() bool  { return m.progress.DrainReleased.IsZero() }
func (m maintained) DrainOver() bool   { return m.Stage >= MaintenanceDrained }
func (m maintained) Held() bool {
	return m.Stage != MaintenanceRequested && m.Stage != MaintenanceReturning
}

// matchMaintenances makes a removal of each. Only one that is under way takes its host out of service.
func (seen *observation) matchMaintenances() {
	hostOf := map[string]*host{}
	for _, h := range seen.hosts {
		if h.kube != nil {
			hostOf[h.kube.Name] = h
		}
	}
	for i := range seen.request.Maintenances {
		m := &seen.request.Maintenances[i]
		r := &removal{maintenance: m, settings: policy.SettingsOf(&seen.request.Policy), kube: m.Node, host: hostOf[m.Node.Name]}
		r.subject = maintained{Maintenance: m, progress: &r.progress}
		if !r.subject.Held() || r.host != nil && r.host.removal != nil {
			seen.bystanders = append(seen.bystanders, r)
			if r.host != nil && m.Stage == MaintenanceReturning {
				r.host.returning = true
				r.host.justBack = seen.now.Sub(nodes.ReadinessChanged(m.Node)) < troublePatience
			}
			continue
		}
		r.progress, r.progressErr = ledger.ReadProgress(m.Node.Annotations)
		if r.host != nil {
			r.host.removal = r
		}
		seen.removals = append(seen.removals, r)
	}
}

// keeps reports whether the node's replicas stay on it, apart from sole ones.
func (r *removal) keeps() bool {
	return r != nil && r.maintenance != nil && r.maintenance.Storage != v1alpha1.StorageEvacuate
}

func (r *removal) at(stage MaintenanceStage) bool {
	return r != nil && r.maintenance != nil && r.maintenance.Stage == stage
}

// away reports whether a host may go down for maintenance with no further look at its replicas.
func (h *host) away() bool { return h.removal.keeps() || h.removal.at(MaintenanceHandedOver) }

// lent reports whether a host was handed over before its Machine was deleted, so that its requestor may still be at work.
func (h *host) lent() bool {
	slot := h.removal.inheritedSlot()
	return slot != nil && !slot.Ready.IsZero()
}

// inheritedSlot returns the maintenance that a deleted Machine's node was in; nil if it was in none.
func (r *removal) inheritedSlot() *ledger.Maintenance {
	if r == nil || r.maintenance != nil || r.kube == nil {
		return nil
	}
	if slot, _ := ledger.ReadMaintenance(r.kube.Annotations); slot != nil && slot.Withdrawn.IsZero() {
		return slot
	}
	return nil
}

// staysOpen reports whether a node goes on taking new replicas during its maintenance.
func (r *removal) staysOpen() bool {
	return r.keeps() && r.maintenance.Schedulable && !slices.ContainsFunc(r.tasks, func(t *task) bool { return !t.stays })
}

// prefersMove reports whether a volume is to be moved if it can be, and else left where it is.
func (r *removal) prefersMove(v *volume) bool {
	return r.keeps() && r.maintenance.LastReplica != v1alpha1.LastReplicaMove &&
		slices.ContainsFunc(v.claimNames(), func(claim string) bool { return slices.Contains(r.maintenance.KeepAvailable, claim) })
}

// staysOn reports whether a volume's replica, or its vote, remains on a node during its maintenance.
func (r *removal) staysOn(v *volume) bool {
	if !r.keeps() || r.answersForMove(v) {
		return false
	}
	wishesMove := r.maintenance.LastReplica == v1alpha1.LastReplicaMove || r.prefersMove(v)
	return !wishesMove || !isSole(r, v) || r.dead || r.at(MaintenanceHandedOver)
}

// answersForMove reports whether a volume has begun to move off the node.
func (r *removal) answersForMove(v *volume) bool {
	_, moving := v.record.Departure(r.uid())
	return moving
}

func isSole(r *removal, v *volume) bool {
	return r.liveOf(v) != nil && v.wanted() == 1 && len(v.good(r.satellite())) == 0 && !v.doomed()
}

// checkAbsence finds what keeps a volume from doing without a node for a while.
// One that is down already costs nothing more, unless it would come back with the only good copy.
func checkAbsence(r *removal, v *volume) *finding {
	here := v.on(r.satellite())
	switch {
	case here == nil || v.doomed() || r.dead && (!here.Stored() || len(v.good(here.Node)) > 0):
		return nil
	case v.copying() && v.record.Move.To == here.Node:
		return waitFor(v.label(), "%s is being copied to %s", v.label(), r.nodeName())
	case isSole(r, v):
		if r.maintenance.LastReplica == v1alpha1.LastReplicaAllow || r.prefersMove(v) {
			return nil
		}
		return blockedBy(v1alpha1.BlockerLastReplica, v.label(),
			"%s has the only replica of %s; set lastReplica to Move, or to Allow if it may be unavailable", r.nodeName(), v.label())
	}
	// A replica that has been written off may go with its host at any time.
	remains := func(peer *linstor.Replica) bool {
		h := v.hosts[peer.Node]
		return peer != here && h.counts() && !h.lent() && (v.proven(peer) && v.isLive(peer) || !peer.Diskful() && !peer.LosingDisk())
	}
	if (!here.Stored() || slices.ContainsFunc(v.good(here.Node), remains)) && v.hasQuorum(remains) {
		return cmp.Or(cutAmongOthers(v, here), checkLinks(r, v, remains))
	}
	return cmp.Or(peerCutOff(v), noCurrentCopy(v), awaitEnoughPeers(r, v, remains))
}

// awaitEnoughPeers says why the replicas that remain cannot serve a volume without the node.
func awaitEnoughPeers(r *removal, v *volume, remains func(*linstor.Replica) bool) *finding {
	here := v.on(r.satellite())
	if i := slices.IndexFunc(v.replicas, (*linstor.Replica).LosingDisk); i >= 0 && v.hosts[v.replicas[i].Node].Online() {
		return waitFor(v.label(), "the replica of %s on %s is giving up its disk; if that lasts, look at LINSTOR's error reports", v.label(), v.replicas[i].Node)
	}
	absent := filter(v.replicas, func(peer *linstor.Replica) bool {
		return peer != here && (peer.Stored() || peer.Votes()) && !remains(peer)
	})
	if len(absent) == 0 {
		return blockedBy(v1alpha1.BlockerNoQuorum, v.label(),
			"%s has too few replicas to keep its quorum without %s; give it a tiebreaker or another replica", v.label(), r.nodeName())
	}
	return awaitPeer(v, absent[0])
}

// cutAmongOthers finds a broken link between replicas that stay, which the one that goes may be bridging.
func cutAmongOthers(v *volume, here *linstor.Replica) *finding {
	for _, cut := range v.verdict.Cuts {
		if cut.From != here && cut.To != here {
			return linkDown(v, cut)
		}
	}
	return nil
}

// checkLinks makes sure that replicas which are enough for a quorum can also reach each other.
func checkLinks(r *removal, v *volume, remains func(*linstor.Replica) bool) *finding {
	var found *finding
	for _, survivor := range filter(v.good(r.satellite()), remains) {
		unreached := filter(v.replicas, func(peer *linstor.Replica) bool {
			return peer != survivor && remains(peer) && !survivor.Sees(peer.Node)
		})
		if v.hasQuorum(func(peer *linstor.Replica) bool { return remains(peer) && !slices.Contains(unreached, peer) }) {
			return nil
		}
		found = blockedBy(v1alpha1.BlockerNoQuorum, v.label(),
			"%s would have no quorum without %s, since %s; look at drbdsetup status there",
			v.label(), r.nodeName(), noLink(proof.Cut{From: survivor, To: unreached[0]}))
	}
	return found
}

// checkReturn finds what a volume's replica on a returning node has yet to catch up on.
func checkReturn(r *removal, v *volume) *finding {
	here := r.diskOf(v)
	if here == nil || !here.Stored() || !here.Replicated() || v.doomed() {
		return nil
	}
	// Until it has met its peers, a replica does not know what it has missed.
	unmet := !v.proven(here) && slices.ContainsFunc(v.verdict.Complete, func(peer *linstor.Replica) bool {
		return peer != here && !here.InSyncWith(peer)
	})
	cut := slices.IndexFunc(v.verdict.Cuts, func(c proof.Cut) bool { return c.From == here || c.To == here })
	switch {
	case onHungSatellite(v) != nil:
		return onHungSatellite(v)
	case here.LostDisk():
		return blockedBy(v1alpha1.BlockerPeerUnhealthy, v.label(), "%s needs its replica on %s, %s", v.label(), here.Node, peerTrouble(r.host, here))
	case cut >= 0 && !v.proven(here):
		return linkDown(v, v.verdict.Cuts[cut])
	case !v.complete(here) || unmet:
		return waitFor(v.label(), "the replica of %s on %s is catching up; if it does not advance, look at drbdsetup status there", v.label(), here.Node)
	}
	return nil
}

// planBystander checks a maintenance that takes nothing from other nodes: one that is requested, as if it were
// admitted now, or one that is returning.
func (pl *planner) planBystander(r *removal) {
	if r.at(MaintenanceReturning) {
		pl.planReturn(r)
		return
	}
	before := pl.clone()
	if h := r.host; h != nil {
		defer func(other *removal) { h.removal = other }(h.removal)
		h.removal = r
	}
	pl.assess(r)
	pl.planRemoval(r)
	pl.forecast = before
}

func (p *Plan) planReturn(r *removal) {
	switch r.obstacle = p.obstacle; {
	case r.obstacle != nil || r.host == nil:
	case r.host.Hung:
		r.obstacle = unresponsive("", "the satellite on "+r.nodeName())
	case !r.host.Online():
		r.obstacle = waitFor("", "waiting for the satellite on %s to be online; if the node will not come back, delete its Machine or its Node", r.nodeName())
	default:
		for _, v := range p.volumes {
			if found := checkReturn(r, v); found != nil {
				r.tasks = append(r.tasks, &task{volume: v, stays: true, obstacle: found})
			}
		}
	}
}

// outages returns the claims whose only replica stays on the node, or cannot leave it.
func (r *removal) outages() []string {
	var claims []string
	for _, t := range r.tasks {
		if stuck := t.obstacle != nil && t.obstacle.reason == v1alpha1.BlockerNoTarget; (t.stays || stuck) && isSole(r, t.volume) {
			claims = append(claims, t.claimNames()...)
		}
	}
	return claims
}
