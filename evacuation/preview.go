package evacuation

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/preview"
)

// Preview plays the removals of a request to their end, in memory. It looks at the cluster once and changes nothing.
// Live Machines are deleted in the order given: all at once, or at the pace of a rollout if there is one.
//
// It serves kubectl decant. Its types are internal, and so it is no part of the supported API.
func (e *Evacuator) Preview(ctx context.Context, request Request, rollout *preview.Rollout) (*preview.Result, error) {
	request.survey = len(request.Removals)+len(request.Maintenances) == 0
	first, err := e.Plan(ctx, request.deepCopy())
	if err != nil {
		return nil, err
	}
	result := &preview.Result{Holders: first.goodHolders(), StorageNodes: first.storageNodes()}
	result.Debts, result.DebtsUnknown = first.debts()
	if found := first.obstacle; found != nil {
		result.Obstacle = &preview.Blocker{Reason: found.reason, Subject: found.subject, Message: found.message}
	}

	for _, r := range filter(first.bystanders, func(r *removal) bool { return r.at(MaintenanceRequested) }) {
		result.Maintenances = append(result.Maintenances, first.turnOf(r, nil))
	}
	pods := map[string][]*corev1.Pod{}
	for _, r := range first.removals {
		if pods[r.nodeName()], err = e.podsOn(ctx, r.nodeName()); err != nil {
			return nil, err
		}
	}
	newRehearsal(first, rollout, pods).play(result)
	return result, nil
}

// deepCopy gives a rehearsal Machines that it may change.
func (r Request) deepCopy() Request {
	r.Machines, r.Removals = slices.Clone(r.Machines), slices.Clone(r.Removals)
	for i, m := range r.Machines {
		r.Machines[i] = clusterapi.Machine{Machine: m.DeepCopy()}
		for j := range r.Removals {
			if r.Removals[j].Machine.UID == m.UID {
				r.Removals[j].Machine = r.Machines[i]
			}
		}
	}
	return r
}

func (e *Evacuator) podsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	var list corev1.PodList
	if err := e.Client.List(ctx, &list, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return nil, fmt.Errorf("listing the Pods of node %s: %w", node, err)
	}
	pods := make([]*corev1.Pod, 0, len(list.Items))
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	return pods, nil
}

func (p *Plan) goodHolders() map[string][]preview.Holder {
	holders := map[string][]preview.Holder{}
	for _, v := range p.volumes {
		for _, replica := range v.good("") {
			h := v.hosts[replica.Node]
			holder := preview.Holder{Node: h.Name, Leaving: h.leaving(), GivenUp: h.mayGoWithout(v)}
			if h.machine != nil {
				holder.Machine = h.machine.Name
			}
			holders[v.Name] = append(holders[v.Name], holder)
		}
	}
	return holders
}

// debts lists what Owed counts.
func (p *Plan) debts() (debts []preview.Debt, unknown string) {
	for _, v := range p.volumes {
		if v.lockedBy.blocks() {
			unknown = v.lockedBy.message
		}
		debt := preview.Debt{
			Name: previewName(v), Replicas: len(v.filled()), Wanted: v.wanted(), Tiebreaker: v.record.Tiebreaker.Owed && p.lacksTiebreaker(v),
		}
		live := len(v.live())
		debt.BeingPlaced = live >= v.record.Wanted && (!debt.Tiebreaker || v.record.Tiebreaker.To != "")
		if debt.Replicas < live {
			debt.CopyingTo, debt.Percent = v.record.Move.To, int(v.copied())
		}
		if debt.Replicas < v.record.Wanted && !v.doomed() && !v.discarded || debt.Tiebreaker {
			debts = append(debts, debt)
		}
	}
	return debts, unknown
}

func (p *Plan) storageNodes() []string {
	var nodes []string
	for _, h := range p.hosts {
		if h.kube != nil && len(h.Pools) > 0 {
			nodes = append(nodes, h.kube.Name)
		}
	}
	return nodes
}

func previewName(v *volume) preview.Name {
	return preview.Name{Resource: v.Name, Claims: v.claimNames()}
}

// turnOf says what the plan has in store for a node. pods are those that ran there when the cluster was observed.
func (p *Plan) turnOf(r *removal, pods []*corev1.Pod) preview.Turn {
	if r.pastQueue() && r.mayProceed() {
		p.evacuate(r) // finds what only shows under way, such as a stalled copy; its steps are not taken
	}
	for _, t := range r.tasks {
		foreseeHolder(r, t)
	}
	report := p.report(r)
	turn := preview.Turn{
		Node: r.nodeName(), Dead: r.dead, NeedsSlot: report.NeedsSlot, Waits: report.Waits, Warnings: report.Warnings, Outages: report.Outages,
	}
	if r.maintenance == nil {
		turn.Machine = r.machine.Name
	}
	for _, blocker := range report.Blockers {
		found := preview.Blocker{Reason: blocker.Reason, Subject: blocker.Subject, Message: blocker.Message}
		if !slices.Contains(turn.Blockers, found) {
			turn.Blockers = append(turn.Blockers, found)
		}
	}
	if r.delegated() {
		turn.Waits = append(turn.Waits, "the Piraeus operator's hooks are on the Machine, so it moves the volumes and decant only watches")
	}

	for _, t := range r.tasks {
		if volume := p.volumeOf(r, t); volume.Fate != "" || len(volume.Snapshots) > 0 {
			turn.Volumes = append(turn.Volumes, volume)
			turn.BytesToCopy += volume.BytesToCopy
		}
		pods = append(slices.Clip(pods), r.podsOf(t.volume)...)
	}
	addEvictions(&turn, r, pods)
	return turn
}

// foreseeHolder brings forward a blocker that a real removal meets only after its copy.
func foreseeHolder(r *removal, t *task) {
	if r.obstacle != nil || r.delegated() || t.obstacle != nil || t.waived || t.stays || r.diskOf(t.volume) == nil {
		return
	}
	if held := heldByWorkload(r, t.volume); held != nil {
		if t.waived = r.accepted.volume(t.volume); !t.waived {
			t.obstacle = held
		}
	}
}

func addEvictions(turn *preview.Turn, r *removal, pods []*corev1.Pod) {
	for _, pod := range pods {
		name := nameOf(pod)
		if finished(pod) || terminating(pod) || survivesDrain(pod) || r.successor != nil ||
			pod.Labels[clusterv1.PodDrainLabel] == "skip" || slices.Contains(turn.Pods, name) {
			continue
		}
		turn.Pods = append(turn.Pods, name)
		if metav1.GetControllerOfNoCopy(pod) == nil {
			turn.Warnings = append(turn.Warnings, fmt.Sprintf("pod %s has no controller, so nothing starts it again", name))
		}
	}
	slices.Sort(turn.Pods)
}

func (p *Plan) volumeOf(r *removal, t *task) preview.Volume {
	volume := describeVolume(t.volume, r.satellite())
	if volume.Fate = fateOf(r, t); volume.Fate == preview.Copy {
		volume.Target, volume.BytesToCopy = describeCopyTo(t.volume, t.destination())
		volume.AffinityChanges = len(p.overridesDue(r, t)) > 0 || len(p.stranded(r, t.volume)) > 0
	}
	for _, fate := range t.fates {
		snapshot := preview.Snapshot{Name: fate.name, Fate: fate.preview(t)}
		if snapshot.Fate == preview.Copy {
			snapshot.Target = fate.receiver(t)
			volume.BytesToCopy += t.data()
		}
		volume.Snapshots = append(volume.Snapshots, snapshot)
	}
	return volume
}

// mayGoWithout also holds for a Machine that has not been deleted yet.
func (h *host) mayGoWithout(v *volume) bool {
	return h.machine != nil && parseAcceptedLosses(h.machine.Annotations[v1alpha1.AcceptDataLossAnnotation]).volume(v)
}

func describeVolume(v *volume, leaving string) preview.Volume {
	volume := preview.Volume{Name: previewName(v), Bytes: v.data(), Wanted: v.wanted()}
	for _, replica := range v.good(leaving) {
		volume.GoodCopies = append(volume.GoodCopies, replica.Node)
	}
	return volume
}

// describeCopyTo takes off what a copy under way has done.
func describeCopyTo(v *volume, node string) (target string, bytes int64) {
	if node == v.record.Move.To {
		return node, int64(float64(v.data()) * (100 - v.copied()) / 100)
	}
	return node, v.data()
}

// fateOf reads off what the planner has decided for the node's replica; empty if it has none that matters.
func fateOf(r *removal, t *task) preview.Fate {
	switch {
	case t.waived:
		return preview.Abandon
	case t.obstacle.blocks(), t.outcome != nil && t.outcome.blocker != nil && !t.blockedBySnapshot():
		return preview.Blocked
	case t.obstacle != nil:
		return preview.Waiting
	case !r.answersFor(t.volume):
		return ""
	case t.stays:
		return preview.Keep
	case r.obstacle != nil:
		return preview.Blocked
	case r.delegated():
		return preview.Waiting
	case t.doomed() || t.action == PVEvacuationActionDelete:
		return preview.Delete
	case t.destination() != "":
		return preview.Copy
	case t.floor > 0 || len(t.live()) < t.wanted():
		return preview.Short
	default:
		return preview.Drop
	}
}

func (t *task) blockedBySnapshot() bool {
	return slices.ContainsFunc(t.fates, func(fate snapshotFate) bool { return fate.obstacle == t.outcome.blocker })
}

// answersFor reports whether the node has a disk of the volume, or had one when it was admitted.
func (r *removal) answersFor(v *volume) bool {
	_, departed := v.record.Departure(r.uid())
	return departed || r.diskOf(v) != nil || inheritedBySuccessor(r, v)
}

// destination returns the node that gets the task's copy; empty if none is planned or under way.
func (t *task) destination() string {
	if t.target.Node != nil {
		return t.target.Node.Name
	}
	return t.nextHolder()
}

// nextHolder returns the node that a volume is being copied to, or that its missing replica is planned for.
func (v *volume) nextHolder() string {
	if move := v.record.Move; move.Open() && move.Failure == "" && v.hosts[move.To] != nil {
		return move.To
	}
	if v.refill.Node != nil {
		return v.refill.Node.Name
	}
	return ""
}

func (fate snapshotFate) preview(t *task) preview.Fate {
	switch {
	case fate.obstacle != nil:
		return preview.Blocked
	case fate.accepted:
		return preview.Abandon
	case fate.spare:
		return preview.Drop
	case fate.shipTo.Node == nil && !fate.shipLater:
		return preview.Delete
	case fate.receiver(t) == "":
		return preview.Waiting
	default:
		return preview.Copy
	}
}

func (fate snapshotFate) receiver(t *task) string {
	if shipment := t.record.Shipment; shipment.Snapshot == fate.name {
		return shipment.To
	}
	if fate.shipLater {
		return ""
	}
	return fate.shipTo.Node.Name
}
