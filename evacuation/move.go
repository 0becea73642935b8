package evacuation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/text"
)

// removalPatience is how long a replica that is flagged for deletion is waited for. By then it holds nothing that is needed.
const removalPatience = 2 * time.Minute

// replace gets a working node's replica a successor, and then retires it.
func (p *Plan) replace(r *removal, t *task) outcome {
	if due := p.overridesDue(r, t); len(due) > 0 && r.subject.HoldsDrain() {
		if lifting := p.awaitAffinity(r, t, due[0]); lifting.blocker != nil || podState(r, t.volume) != "" {
			return lifting
		}
	}
	switch move := t.record.Move; {
	case t.copying():
		return p.describeCopy(t.volume)
	case t.exposed:
		return p.awaitDriver(t.volume)
	case move.Open() && move.From != r.satellite():
		return waiting(recheckSoon, "waiting for its move from %s to end", cmp.Or(move.From, "another node"))
	case t.spares(r.satellite(), t.wanted()):
		return p.retire(r, t, 0)
	case !move.Open() && t.floor > 0 && t.spares(r.satellite(), t.floor):
		return p.retire(r, t, t.floor)
	// While a node keeps its other replicas it does not count, so the old one could never be removed first.
	case t.lingering() != nil && !r.keeps():
		return waiting(recheckSoon, "waiting for its move from %s to end", t.lingering().Node)
	case !move.Open() && t.target.Node != nil && len(t.live()) == t.wanted():
		return p.startMove(r, t)
	default:
		return waiting(recheckSoon, "waiting for its other replicas to settle")
	}
}

func (p *Plan) startMove(r *removal, t *task) outcome {
	departure, _ := t.record.Departure(r.uid())
	events, wait := p.followPod(r, t, departure)
	if wait = cmp.Or(wait, p.awaitLink(r, t)); wait != "" {
		return waiting(recheckSoon, "%s", wait)
	}
	if t.busy || t.shipping() {
		return waiting(recheckSoon, "about to be copied")
	}
	// The other copies bring a pass when they end.
	if p.syncs.keepsLastFree(r, t.volume) {
		return waiting(recheckCopying, "%s", p.syncs.waitFor("maxConcurrentSyncs"))
	}
	if wait := p.syncs.take(t.volume, t.target.Node.Name, r.settings); wait != "" {
		return waiting(recheckCopying, "%s", wait)
	}
	departure.Followed = true
	s := p.openMove(t.volume, t.opened().WithDeparture(departure), r.satellite(), t.target)
	s.recordEvents = events
	return s.as(v1alpha1.VolumeSyncing, "copying to "+t.target.Node.Name)
}

// awaitLink holds a copy back until the replica that a pod has, or is about to get, on the target is connected.
// A new thin disk reads UpToDate until then, and without quorum the pod could open it empty.
func (p *Plan) awaitLink(r *removal, t *task) (wait string) {
	h := p.hostByName[t.target.Node.Name]
	deadline := r.progress.DrainReleased.Add(r.settings.ReattachTimeout)
	if t.on(h.Name) == nil && t.neededOn(h) && p.now.Before(deadline) {
		return "waiting until " + deadline.Format(time.RFC3339) + " for it to be attached on " + h.Name
	}
	return t.cutOffFromSource(t.on(h.Name))
}

func (p *Plan) openMove(v *volume, record ledger.Volume, from string, target placement.Site) *step {
	record.Move = ledger.Move{
		From: from, To: target.Node.Name, Pool: target.Pool.Name, Since: p.now,
		Blind: !v.hasCurrent(), Staged: p.needsStaging(v, target), QuorumOff: v.needsQuorumOff(),
	}
	return v.write(record, v.orderTarget(record.Move)...)
}

// followsPod reports whether the volume's pod has to leave the node, or had to.
func (v *volume) followsPod(r *removal) bool {
	departure, _ := v.record.Departure(r.uid())
	return cmp.Or(departure.Pod, podState(r, v)) != ""
}

// followPod holds a copy back until the volume's pod has found its next node, so that the two end up together.
func (p *Plan) followPod(r *removal, t *task, departure ledger.Departure) (events []event, wait string) {
	state := cmp.Or(departure.Pod, podState(r, t.volume))
	if state == "" || departure.Followed {
		return nil, ""
	}
	pods, target := t.movablePods(), t.target.Node.Name
	for _, pod := range pods {
		if node := pod.Spec.NodeName; node != "" && node != r.nodeName() && !terminating(pod) {
			events = []event{normalEvent(VolumeAttachedForEvacuationReason, "Pod %s is on node %s now; copying to %s", pod.Name, node, target)}
			if t.localOnly() && !p.hostByName[target].runs(pod) && !slices.ContainsFunc(t.live(), func(replica *linstor.Replica) bool {
				return p.hostByName[replica.Node].runs(pod)
			}) {
				events = append(events, warningEvent(VolumeRemoteUntilRestartReason,
					"Node %s cannot take a replica, so pod %s uses this local-only volume over the network until it restarts", node, pod.Name))
			}
			return events, ""
		}
	}

	timeout := r.settings.ReattachTimeout
	if state == ledger.PodPending {
		timeout = r.settings.AttachTimeout
	}
	stays := r.subject.DrainOver() && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return r.host.runs(pod) })
	// Without an override such a pod cannot move before its data has.
	pinned := t.action == PVEvacuationActionNone && len(pods) > 0 && !slices.ContainsFunc(pods, p.hasSomewhereToGo)
	dormant := len(pods) > 0 && len(filter(pods, p.dormant)) == len(pods)
	switch released := r.progress.DrainReleased; {
	case stays || pinned || dormant || timeout == 0:
	case released.IsZero():
		return nil, "waiting for the drain, to follow its pod"
	case p.now.Sub(released) < timeout:
		return nil, "waiting until " + released.Add(timeout).Format(time.RFC3339) + " to see where its pod goes"
	}
	return []event{normalEvent(VolumeNotAttachedForEvacuationReason, "No pod has taken it up on another node; copying to %s", target)}, ""
}

// retire writes off the node's replica once nothing needs it. Its removal follows, on fresh proof.
func (p *Plan) retire(r *removal, t *task, floor int) outcome {
	if fresh := p.awaitOthersCopy(r, t); !fresh.done {
		return fresh
	}
	here := r.diskOf(t.volume)
	if inUse := awaitIdle(r, t.volume, here); !inUse.done {
		return inUse
	}
	if stranded := p.stranded(r, t.volume); len(stranded) > 0 {
		return p.awaitAffinity(r, t, stranded[0])
	}
	// A snapshot can be shipped only from a node that still has the replica.
	if snapshots := p.settleSnapshots(r, t); !snapshots.done {
		return snapshots
	}
	departure, _ := t.record.Departure(r.uid())
	departure.Retired, departure.Floor, departure.Proven = p.now, floor, true
	if r.maintenance != nil && t.record.Move.From == r.satellite() {
		departure.Successor = t.record.Move.To
	}
	record := t.opened().WithDeparture(departure)
	record.Move, record.Refusals = ledger.Move{}, nil
	return t.write(record).removing("removing the old replica")
}

// awaitIdle waits for the drain to free a replica. Once the drain is over, nothing will.
func awaitIdle(r *removal, v *volume, here *linstor.Replica) outcome {
	if held := heldByWorkload(r, v); held != nil {
		return held.outcome()
	}
	switch pods := r.podsOf(v); {
	case here.Used() && r.subject.DrainOver():
		return finishedWith("%s is whole elsewhere, but still in use on %s after the drain", v.label(), r.nodeName())
	case len(pods) > 0 && !v.exported() && !r.subject.DrainOver():
		return waiting(recheckSoon, "waiting for the drain to evict pod %s", nameOf(pods[0]))
	case here.InUse == nil && !here.LostDisk() && r.subject.DrainOver():
		return blockedBy(v1alpha1.BlockerReplicaStateUnknown, v.label(),
			"%s is whole elsewhere, but LINSTOR does not say whether its replica on %s, which is %s, is in use; "+
				"look at LINSTOR's error reports, or if nothing uses it there, run: linstor resource delete %s %s",
			v.label(), r.nodeName(), here.State(), here.Node, v.Name).outcome()
	case !here.Idle() && !here.LostDisk():
		return waiting(recheckSoon, "waiting for it to be detached from %s", r.nodeName())
	}
	return finishedOutcome()
}

// awaitWhole waits for a volume whose replica here is retired or gone to have its count elsewhere, and for that replica to go.
func (p *Plan) awaitWhole(r *removal, t *task) outcome {
	v := t.volume
	if len(v.pvs) == 0 && (len(v.replicas) == 0 || r.dead && v.keptForSnapshots()) {
		return finishedOutcome()
	}
	switch short, doubt := len(v.live()) < v.wanted(), cmp.Or(peerCutOff(v), noCurrentCopy(v)); {
	case v.spares("", v.wanted()) || r.diskOf(v) == nil && len(v.good("")) >= v.wanted():
		return p.awaitRemoval(r, v)
	case !v.hasSource():
		return noGoodCopy(r, v).outcome()
	case v.copying():
		return p.describeCopy(v)
	case doubt != nil:
		return doubt.outcome()
	case v.exposed:
		return p.awaitDriver(v)
	case short && v.noRefill == nil:
		return p.awaitRefill(v)
	case short && v.spares("", v.enoughWithout(r)):
		leftover := p.awaitRemoval(r, v)
		leftover.warnings = slices.Insert(leftover.warnings, 0, fmt.Sprintf(
			"%s is left with %d of %d replicas%s; the missing one is placed as soon as a node can take it",
			v.label(), len(v.live()), v.wanted(), quorumNote(len(v.live()))))
		return leftover
	case short && v.noRefill.refused:
		return noTarget(v, v.noRefill).outcome()
	default:
		return cmp.Or(unhealthyPeer(r, v), stillOwed(v), waitFor(v.label(), "waiting for its other replicas to settle")).outcome()
	}
}

func (p *Plan) awaitRefill(v *volume) outcome {
	if v.refill.Node != nil && !v.busy {
		if wait := p.syncs.wait(v.refill.Node.Name, p.settings); wait != "" {
			return waiting(recheckLater, "%s", wait)
		}
	}
	return waiting(recheckSoon, "about to be copied")
}

func quorumNote(replicas int) string {
	if replicas > 2 {
		return ""
	}
	return " and no quorum margin"
}

func (p *Plan) awaitRemoval(r *removal, v *volume) outcome {
	here := r.diskOf(v)
	if here == nil || r.dead {
		return finishedOutcome()
	}
	if here.Stored() {
		if idle := awaitIdle(r, v, here); !idle.done || here.Used() {
			return idle
		}
	}

	departure, _ := v.record.Departure(r.uid())
	since := slices.MaxFunc([]time.Time{departure.Since, departure.Retired}, time.Time.Compare)
	refusal, refused := v.record.Refused(here.Node, p.now)
	switch {
	case refused && (here.LostDisk() || !here.Stored()):
		return finishedWith("%s is whole elsewhere, but its record on %s cannot be deleted: %s", v.label(), r.nodeName(), refusal)
	case !here.Stored() && p.now.Sub(since) > removalPatience && !p.resuming(v):
		return finishedWith("%s is whole elsewhere, but LINSTOR has not finished deleting it on %s", v.label(), r.nodeName())
	case refused:
		return outcome{state: v1alpha1.VolumeRemoving, recheck: recheckLater, message: "trying again to remove the old replica: " + text.Line(refusal, 300)}
	}
	return outcome{state: v1alpha1.VolumeRemoving, recheck: time.Second, message: "removing the old replica"}
}
