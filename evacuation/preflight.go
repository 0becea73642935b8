package evacuation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
)

const (
	// A Machine is no longer expected to bring a satellite once it is this old without a Node,
	// or once its Node is this old without a storage pool.
	bootPatience      = time.Hour
	satellitePatience = 10 * time.Minute
)

// check finds what keeps a volume from leaving a node, apart from the want of a target.
func (p *Plan) check(r *removal, t *task) *finding {
	v := t.volume
	switch {
	case r.keeps() && r.at(MaintenanceRequested) && r.diskOf(v) != nil && !r.dead && (v.record.Move.Open() || v.lingering() != nil):
		return waitFor(v.label(), "%s is being moved, which needs its replica on %s", v.label(), r.nodeName())
	case t.stays && r.at(MaintenanceHandedOver):
		return nil
	case t.stays:
		return cmp.Or(onHungSatellite(v), checkAbsence(r, v))
	case v.lockedBy != nil:
		return v.lockedBy
	case v.inFlux():
		return waitFor(v.label(), "the affinity controller is replacing the PV of %s; if that lasts, read its log", v.label())
	case v.doomed():
		return nil
	}
	if found := cmp.Or(inUseWithoutPV(r, v), controllerNeedsVolume(r, v)); found != nil {
		return found
	}

	here := r.diskOf(v)
	if here == nil || !here.Stored() {
		return voteNeeded(r, v)
	}
	if _, invalid := p.actionFor(r, v); invalid != nil || t.action == PVEvacuationActionDelete {
		return invalid
	}
	if found := cmp.Or(notReplicable(v, here), noGoodCopy(r, v), peerCutOff(v)); found != nil {
		return found
	}
	if r.dead {
		return noCurrentCopy(v)
	}
	if !v.isLive(here) {
		// It was written off for another node's sake, and is held until the volume is whole.
		if departure, _ := v.record.Departure(r.uid()); !r.holdsSlot() && departure.Floor == 0 && here.LostDisk() {
			return stillOwed(v)
		}
		return nil
	}
	return cmp.Or(p.frozenAffinity(r, t), invalidRule(v), noCurrentCopy(v), stillOwed(v), unhealthyPeer(r, v))
}

func inUseWithoutPV(r *removal, v *volume) *finding {
	if here := v.on(r.satellite()); here == nil || !here.Used() || len(v.pvs) > 0 {
		return nil
	}
	return blockedBy(v1alpha1.BlockerInUseWithoutPV, v.Name,
		"%s is in use on %s but has no PV, so no drain will stop its user; stop or move whatever uses it", v.Name, r.nodeName())
}

func controllerNeedsVolume(r *removal, v *volume) *finding {
	pods := filter(r.podsOf(v), isLinstorController)
	if len(pods) == 0 || r.dead {
		return nil
	}
	return blockedBy(v1alpha1.BlockerControllerNeedsVolume, v.label(),
		"the LINSTOR controller (pod %s) keeps its data in %s, which it could not attach elsewhere once evicted; "+
			"move its database off LINSTOR", nameOf(pods[0]), v.label())
}

func notReplicable(v *volume, here *linstor.Replica) *finding {
	if here.Replicated() {
		return nil
	}
	return blockedBy(v1alpha1.BlockerNotReplicable, v.label(),
		"%s has no DRBD layer, so LINSTOR cannot copy it; copy its data to another claim and delete this one, "+
			"or, on a shared pool, make it available on another node and delete it here; %s", v.label(), orAccept(v.label()))
}

func noGoodCopy(r *removal, v *volume) *finding {
	if v.hasSource() {
		return nil
	}
	return blockedBy(v1alpha1.BlockerNoGoodCopy, v.label(),
		"%s has no complete replica on a reachable node, and %s may have held its only good copy; bring back a node that has one, %s",
		v.label(), r.nodeName(), orAccept(v.label()))
}

func invalidRule(v *volume) *finding {
	if v.ruleErr == nil {
		return nil
	}
	return blockedBy(v1alpha1.BlockerInvalidRule, v.label(), "%s: %v; write it in RE2 syntax", v.label(), v.ruleErr)
}

// stillOwed holds a healthy node while a volume of its own is a replica short.
func stillOwed(v *volume) *finding {
	switch move := v.record.Move; {
	case move.Open() && move.From == "":
		return waitFor(v.label(), "%s must first get back its missing replica, on %s", v.label(), move.To)
	case move.Open() || len(v.live()) >= v.wanted():
		return nil
	case v.noRefill == nil:
		return waitFor(v.label(), "%s must first get back its missing replica", v.label())
	}
	return blockedBy(v1alpha1.BlockerReplicaOwed, v.label(),
		"%s has %d of %d replicas, and no node can take the missing one (%s); add a node, %s",
		v.label(), len(v.live()), v.wanted(), v.noRefill, orForgive(v))
}

// unhealthyPeer finds another replica that the removal would have to rely on, and cannot.
func unhealthyPeer(r *removal, v *volume) *finding {
	if len(v.good(r.satellite())) >= v.wanted() {
		return nil
	}
	var wait *finding
	for _, peer := range v.live() {
		h := v.hosts[peer.Node]
		if h == r.host || v.proven(peer) && h.counts() || v.copying() && peer.Node == v.record.Move.To {
			continue
		}
		if wait = awaitPeer(v, peer); wait.blocks() {
			break
		}
	}
	return wait
}

// awaitPeer says why a replica that is needed cannot be relied on.
func awaitPeer(v *volume, peer *linstor.Replica) *finding {
	switch h := v.hosts[peer.Node]; {
	case h.away() || h.returning && !h.Online():
		return waitFor(v.label(), "%s needs its replica on %s, which must first be back from maintenance", v.label(), h.Name)
	case h.lent() && h.counts():
		return waitFor(v.label(), "%s must first be moved off %s", v.label(), h.Name)
	case h.removal != nil && h.removal.dead:
		return waitFor(v.label(), "%s must first be rebuilt without dead node %s", v.label(), h.Name)
	case peer.Stored() && !v.isLive(peer):
		return waitFor(v.label(), "the old replica of %s on %s must first be removed", v.label(), h.Name)
	case h.departed() && !peer.Diskful():
		return waitFor(v.label(), "%s must first get back the tiebreaker that it had on %s", v.label(), h.Name)
	case h.counts() && (peer.Receiving || peer.UpToDate() || h.returning && !peer.LostDisk() || peer.Node == v.record.Move.To):
		return waitFor(v.label(), "the replica of %s on %s is catching up; if it does not advance, look at drbdsetup status there", v.label(), h.Name)
	default:
		return blockedBy(v1alpha1.BlockerPeerUnhealthy, v.label(), "%s needs its replica on %s, %s", v.label(), h.Name, peerTrouble(h, peer))
	}
}

func peerTrouble(h *host, peer *linstor.Replica) string {
	switch {
	case !h.Online() && nodes.Ready(h.kube):
		return "whose satellite is not online although its Node is Ready; bring the satellite back, or power the host off"
	case !h.Online():
		return fmt.Sprintf("whose satellite is not online; bring it back, delete its Machine, or give up all that is on it: linstor node lost %s", h.Name)
	case !h.counts():
		return "which is being deleted without decant's hooks; once that node is gone, give up all that was on it: linstor node lost " + h.Name
	default:
		return fmt.Sprintf("which is %s; repair it, or run: linstor resource delete %s %s", peer.State(), h.Name, peer.Resource)
	}
}

// heldByWorkload finds a user of the node's replica that no drain will stop.
func heldByWorkload(r *removal, v *volume) *finding {
	if r.dead {
		return nil
	}
	if here := v.on(r.satellite()); v.exported() && here != nil && here.Used() {
		return blockedBy(v1alpha1.BlockerHeldByWorkload, v.label(),
			"%s is exported over NFS from %s; delete the NFS server pod there, so that another node takes the export over", v.label(), r.nodeName())
	}
	if pods := filter(r.podsOf(v), survivesDrain); len(pods) > 0 && !v.exported() {
		return blockedBy(v1alpha1.BlockerHeldByWorkload, v.label(),
			"%s is used on %s by pod %s, which no drain evicts; take that node out of its DaemonSet", v.label(), r.nodeName(), nameOf(pods[0]))
	}
	return nil
}

// joining returns a Machine, newer than the leaving one, that is about to bring a satellite; empty if there is none.
func (p *Plan) joining(r *removal) string {
	if r.maintenance != nil {
		return ""
	}
	for _, m := range p.request.Machines {
		newer := !m.Deleting() && m.CreationTimestamp.After(r.machine.CreationTimestamp.Time)
		if newer && (!isControlPlane(m) || isControlPlane(r.machine)) && p.bringsSatellite(m) {
			return m.Name
		}
	}
	return ""
}

func (p *Plan) bringsSatellite(m clusterapi.Machine) bool {
	if m.NodeName() == "" {
		return p.now.Sub(m.CreationTimestamp.Time) < bootPatience
	}
	node := p.nodes[m.NodeName()]
	return node != nil && p.now.Sub(node.CreationTimestamp.Time) < satellitePatience && !p.hasStorage(node)
}

func (p *Plan) hasStorage(node *corev1.Node) bool {
	return slices.ContainsFunc(p.hosts, func(h *host) bool { return h.kube == node && len(h.Pools) > 0 })
}

func isControlPlane(m clusterapi.Machine) bool {
	_, ok := m.Labels[clusterv1.MachineControlPlaneLabel]
	return ok
}

func orAccept(subject string) string {
	return fmt.Sprintf("or accept the loss with the Machine annotation %s=%s", v1alpha1.AcceptDataLossAnnotation, subject)
}

func orForgive(v *volume) string {
	return fmt.Sprintf("or forgive the debt: linstor resource-definition set-property %s %s true", v.Name, ledger.ForgiveProp)
}
