package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
)

// checkVolume finds what keeps a volume from leaving a node, apart from the lack of a target.
func (p *Plan) checkVolume(o *Preflight, t *Task) *state.Finding {
	v := t.Volume
	switch {
	case o.KeepsDisks && o.At(state.Requested) && o.DiskOf(v) != nil && !o.Dead && (v.Record.Move.Open() || v.Lingering() != nil):
		return state.Wait(v.Label(), "%s is being moved, which needs its replica on %s", v.Label(), o.NodeName)
	case t.Stays && o.At(state.HandedOver):
		return nil
	case t.Stays:
		return cmp.Or(v.LockedBy, controllerNeedsVolume(o, v), awaitShipment(o, v), p.checkReimage(o, v), CheckAbsence(o, v))
	case v.LockedBy != nil:
		return v.LockedBy
	case v.InFlux():
		return state.Wait(v.Label(), "the affinity controller is replacing the PV of %s; if that lasts, read its log", v.Label())
	case v.Doomed():
		return nil
	case o.Incoming(v):
		return state.Wait(v.Label(), "%s is being given a disk on %s; if that lasts, look at LINSTOR's error reports", v.Label(), o.NodeName)
	}
	if found := cmp.Or(inUseWithoutPV(o, v), controllerNeedsVolume(o, v)); found != nil && !o.Partial() {
		return found
	}
	if here := o.DiskOf(v); here != nil && here.Stored() {
		return p.checkDisk(o, t, here)
	}
	if !o.DrainOver() && o.cordonStops(t) { // and no copy will bring a node that can take over
		return p.exportHeld(o, v, v1alpha1.BlockerHeldByWorkload, "")
	}
	return p.voteNeeded(o, v)
}

// checkDisk is checkVolume for a node that has a disk of the volume.
func (p *Plan) checkDisk(o *Preflight, t *Task, here *linstor.Replica) *state.Finding {
	v := t.Volume
	if _, invalid := p.actionFor(o, v); invalid != nil || t.Action == ActionDelete {
		return invalid
	}
	switch found := cmp.Or(notReplicable(v, here), NoGoodCopy(o, v), PeerCutOff(v)); {
	case found != nil:
		return found
	case o.Dead:
		return NoCurrentCopy(v)
	case v.IsLive(here):
		return cmp.Or(p.frozenAffinity(o, t), invalidRule(v), NoCurrentCopy(v), p.StillOwed(v), UnhealthyPeer(o, v))
	case !o.HoldsSlot() && o.Departure(v).Floor == 0 && here.LostDisk():
		// It was written off for another node's sake, and is held until the volume is whole.
		return p.StillOwed(v)
	}
	return nil
}

func inUseWithoutPV(o *Preflight, v *state.Volume) *state.Finding {
	if here := v.On(o.Satellite()); here == nil || !here.Used() || len(v.PVs) > 0 {
		return nil
	}
	return state.Blocked(v1alpha1.BlockerInUseWithoutPV, v.Name,
		"%s is in use on %s but has no PV, so no drain will stop its user; stop or move whatever uses it", v.Name, o.NodeName)
}

func controllerNeedsVolume(o *Preflight, v *state.Volume) *state.Finding {
	pod := seq.Find(o.PodsOf(v), func(pod *corev1.Pod) bool {
		return isLinstorController(pod, o.Settings.LinstorNamespace) && (!o.Returns || slices.Contains(o.LeavingPods, state.NameOf(pod)))
	})
	if pod == nil || o.Dead {
		return nil
	}
	return state.Blocked(v1alpha1.BlockerControllerNeedsVolume, v.Label(),
		"the LINSTOR controller (pod %s) keeps its data in %s, which it could not attach elsewhere once evicted; "+
			"move its database off LINSTOR", state.NameOf(pod), v.Label())
}

// isLinstorController needs more than the label, which any pod may have.
func isLinstorController(pod *corev1.Pod, namespace string) bool {
	const name = "linstor-controller"
	return pod.Labels["app.kubernetes.io/component"] == name && (pod.Namespace == namespace ||
		slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return c.Name == name || strings.Contains(c.Image, name) || strings.Contains(c.Image, "piraeus-server")
		}))
}

func notReplicable(v *state.Volume, here *linstor.Replica) *state.Finding {
	if here.Replicated() {
		return nil
	}
	return state.Blocked(v1alpha1.BlockerNotReplicable, v.Label(),
		"%s has no DRBD layer, so LINSTOR cannot copy it; copy its data to another claim and delete this one, "+
			"or, on a shared pool, make it available on another node and delete it here; %s", v.Label(), state.OrAccept(v.Label()))
}

// NoGoodCopy holds a volume that has nothing to be copied from.
func NoGoodCopy(o *Preflight, v *state.Volume) *state.Finding {
	if v.HasSource() {
		return nil
	}
	return state.Blocked(v1alpha1.BlockerNoGoodCopy, v.Label(),
		"%s has no complete replica on a reachable node, and %s may have held its only good copy; bring back a node that has one, %s",
		v.Label(), o.NodeName, state.OrAccept(v.Label()))
}

func invalidRule(v *state.Volume) *state.Finding {
	if v.RuleErr == nil {
		return nil
	}
	return state.Blocked(v1alpha1.BlockerInvalidRule, v.Label(), "%s: %v; write it in RE2 syntax", v.Label(), v.RuleErr)
}

// StillOwed holds a healthy node while a volume of its own is a replica short.
func (p *Plan) StillOwed(v *state.Volume) *state.Finding {
	switch move := v.Record.Move; {
	case move.Open() && move.From == "" && p.OverdueLink(v) != nil:
		return LinkDown(v, *p.OverdueLink(v))
	case move.Open() && move.From == "":
		return state.Wait(v.Label(), "%s must first get back its missing replica, on %s", v.Label(), move.To)
	case move.Open() || len(v.Live()) >= v.Wanted():
		return nil
	case p.Refills[v.Name].NoRoom == nil:
		return state.Wait(v.Label(), "%s must first get back its missing replica", v.Label())
	}
	return state.Blocked(v1alpha1.BlockerReplicaOwed, v.Label(),
		"%s has %d of %d replicas, and no node can take the missing one (%s); add a node, or forgive the debt: linstor resource-definition set-property %s %s true",
		v.Label(), len(v.Live()), v.Wanted(), p.Refills[v.Name].NoRoom, v.Name, ledger.ForgiveProp)
}

// voteNeeded holds a healthy node whose diskless vote keeps a volume in quorum.
func (p *Plan) voteNeeded(o *Preflight, v *state.Volume) *state.Finding {
	here := v.On(o.Satellite())
	switch {
	case o.Dead || o.Partial() || here == nil || !here.Votes():
		return nil
	case !v.HasSource() && (!o.Host.Online() || slices.ContainsFunc(v.Live(), func(peer *linstor.Replica) bool { return !peer.Reported() && v.InTouch(peer) })):
		return state.Blocked(v1alpha1.BlockerSatelliteOffline, v.Label(),
			"%s has a vote in the quorum of %s, and with the satellites of its replicas offline it is unknown whether that is needed; bring them back",
			o.NodeName, v.Label())
	case !v.HasSource():
		return nil
	case p.Refills[v.Name].Node != nil || v.Copying() && v.Record.Move.From == "":
		return state.Wait(v.Label(), "%s must first get back its missing replica", v.Label())
	}
	remains := func(peer *linstor.Replica) bool { return peer != here && v.InTouch(peer) && !v.Hosts[peer.Node].Away() }
	// A replica that has been written off has its vote until it is removed.
	absent := slices.DeleteFunc(v.Disks(), remains)
	if len(absent) == 0 || v.HasQuorum(remains) {
		return nil
	}
	found := AwaitPeer(v, absent[0])
	if found.Blocks() {
		found.Message = fmt.Sprintf("without the vote of %s, %s", o.NodeName, found.Message)
	}
	return found
}

// HeldByWorkload finds a user of the node's replica that no drain will stop.
func (p *Plan) HeldByWorkload(o *Preflight, v *state.Volume) *state.Finding {
	switch pod := seq.Find(o.PodsOf(v), state.SurvivesDrain); {
	case o.Dead || o.Partial():
	case exportsFrom(o, v):
		return p.exportHeld(o, v, v1alpha1.BlockerHeldByWorkload, "")
	case !v.Exported() && pod != nil:
		return state.Blocked(v1alpha1.BlockerHeldByWorkload, v.Label(),
			"%s is used on %s by pod %s, which no drain evicts; take that node out of its DaemonSet", v.Label(), o.NodeName, state.NameOf(pod))
	}
	return nil
}
