package evacuation

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/text"
)

// oldestLinstor is the first version that reports sync progress by node and keeps tiebreakers on while they move.
var oldestLinstor = version.MustParseGeneric("1.32.1")

// Plan is one observation of a cluster, the targets chosen from it, and one allowance of copies and space
// that all removals share. It serves one pass.
type Plan struct {
	*observation
	storage  *linstor.Client
	settings policy.Settings
	// obstacle holds up every removal.
	obstacle *finding
	// staying are the Nodes that are not on their way out.
	staying []*corev1.Node

	syncs    syncAllowance
	shipping bool
	recheck  time.Duration
}

// newPlan is the planner. It is a pure function of what was seen.
func newPlan(seen *observation, storage *linstor.Client) *Plan {
	p := &Plan{observation: seen, storage: storage, settings: policy.SettingsOf(&seen.request.Policy)}
	p.obstacle = p.checkLinstor()
	p.staying = p.stayingNodes()
	for _, r := range p.removals {
		r.dead = p.isDead(r.host)
		r.writtenOff = r.dead && r.mayBeWrittenOff() && p.now.Sub(r.deadSince(p.now)) >= r.settings.OfflineGrace && !r.progress.Dead.IsZero()
	}
	for _, v := range p.volumes {
		p.awaitJob(v)
		v.lockedBy = cmp.Or(v.lockedBy, onHungSatellite(v), p.stuckNegotiating(v))
		v.verdict, v.exposed = v.judge(v.replicas), p.exposedToDriver(v)
		if v.parked = p.parked(v); v.copying() && !v.parked {
			p.syncs.add(v, v.record.Move.To)
		}
		p.shipping = p.shipping || v.holdsShippingTurn()
	}
	slices.SortStableFunc(p.removals, byPrecedence)
	for _, r := range p.removals {
		p.assess(r)
	}

	space := newPlanner(p)
	space.planRefills()
	for _, r := range p.removals {
		space.planRemoval(r)
		// The patience with trouble that may pass is not used up while no loss is in sight.
		r.inDoubt = r.inDoubt && (r.reliesOnLoss() || p.lossInSight(r))
	}
	for _, r := range p.bystanders {
		r.dead, r.lossesDue = p.isDead(r.host), true
		space.planBystander(r)
	}
	return p
}

// awaitJob leaves a volume alone while an earlier pass's step on it is running. A copy or a shipment that the step
// begins counts against the limits before LINSTOR shows it.
func (p *Plan) awaitJob(v *volume) {
	job, running := p.jobs[volumeJob(v)]
	if !running {
		return
	}
	v.busy, v.calledAt = true, job.Since
	v.record.Move = cmp.Or(v.record.Move, job.Record.Move)
	p.shipping = p.shipping || job.Record.Shipment.Open()
	p.recheckIn(recheckSoon)
}

// assess finds a removal's volumes, and what stands in the way of its node as a whole.
func (p *Plan) assess(r *removal) {
	r.tasks = p.tasksOf(r)
	r.inDoubt = p.inDoubt(r)
	r.lossesDue = !r.inDoubt || !p.now.Before(r.doubtEnds(p.now))
	r.obstacle = cmp.Or(p.obstacle, p.checkNode(r))
}

// byPrecedence serves the dead, then those under way, then those whose pods have left, then the longest deleted.
// The kubeadm control plane also goes by deletion time, so its own hook cannot deadlock with ours.
func byPrecedence(a, b *removal) int {
	return cmp.Or(
		trueFirst(a.dead, b.dead),
		trueFirst(a.holdsSlot(), b.holdsSlot()),
		a.progress.Admitted.Compare(b.progress.Admitted),
		trueFirst(a.inheritedSlot() != nil, b.inheritedSlot() != nil),
		trueFirst(a.drained && !a.holdsSlot(), b.drained && !b.holdsSlot()),
		deletionTime(a.machine).Compare(deletionTime(b.machine)),
		cmp.Compare(a.nodeName(), b.nodeName()),
	)
}

func deletionTime(m clusterapi.Machine) time.Time {
	if m.Machine == nil || m.DeletionTimestamp == nil {
		return time.Time{}
	}
	return m.DeletionTimestamp.Time
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func (p *Plan) checkLinstor() *finding {
	switch {
	case p.storage == nil && len(p.pvs) > 0:
		return blockedBy(v1alpha1.BlockerLinstorDisabled, "",
			"the policy has linstor.disabled, but the cluster has LINSTOR volumes (%s); unset it",
			text.List(slices.Sorted(maps.Keys(p.pvs))))
	case p.wrongLinstor && len(p.pvs) == 0:
		return blockedBy(v1alpha1.BlockerWrongLinstor, "",
			"the LINSTOR at %s has none of the nodes that run its CSI driver; check the policy's spec.linstor, and that LINSTOR has its database",
			p.storage.Address())
	case p.wrongLinstor:
		return blockedBy(v1alpha1.BlockerWrongLinstor, "",
			"the LINSTOR at %s has none of the cluster's volumes (%s); check linstor.url or linstor.service, and that LINSTOR has its database; "+
				"if all of them were lost, delete their PVs",
			p.storage.Address(), text.List(slices.Sorted(maps.Keys(p.pvs))))
	case p.version != nil && p.version.LessThan(oldestLinstor):
		return blockedBy(v1alpha1.BlockerUnsupportedVersion, "", "LINSTOR is version %s; upgrade it to %s or later", p.version, oldestLinstor)
	}
	return nil
}

func (p *Plan) checkNode(r *removal) *finding {
	if errors.Is(r.progressErr, ledger.ErrNewerFormat) {
		return newerFormat("", r.progressErr)
	}
	if r.successor != nil && r.successor.machine == nil {
		return blockedBy(v1alpha1.BlockerNodeReplaced, "",
			"Node %s no longer has the Machine's providerID, and no other Machine claims it, so it is unknown whose disks its satellite has; "+
				"if the old host is gone, annotate the Machine with %s", r.nodeName(), v1alpha1.SkipAnnotation)
	}
	switch {
	case r.host == nil || r.at(MaintenanceHandedOver):
		return nil
	case r.host.Hung: // what it holds could not be read
		return unresponsive("", "the satellite on "+r.nodeName())
	case r.delegated():
		return nil
	}
	stores := slices.ContainsFunc(r.tasks, func(t *task) bool {
		return !t.stays && (r.diskOf(t.volume) != nil && !r.givesUp(t.volume) || len(snapshotsOn(r, t.volume)) > 0)
	})
	switch {
	case r.host.closedByOthers && r.host.closureErr != nil:
		return newerFormat("", r.host.closureErr)
	case r.piraeusEvacuates && stores:
		return blockedBy(v1alpha1.BlockerCompetingEvacuation, "",
			"LinstorSatellite %s has deletionPolicy Evacuate, so the Piraeus operator would move the same volumes; set it to Retain", r.nodeName())
	case !r.host.Online() && !r.dead && stores:
		sign, remedy := p.signOfLife(r)
		return blockedBy(v1alpha1.BlockerSatelliteOffline, "", "the satellite on %s is %s, but %s, so the node is not known to be dead; %s",
			r.nodeName(), text.Line(r.host.Status, 30), sign, remedy)
	}
	return p.awaitShipments(r)
}

func (p *Plan) signOfLife(r *removal) (sign, remedy string) {
	remedy = "bring the satellite back, or power the host off"
	switch peer, missed := p.connectedPeer(r.host), p.missedSatellites(); {
	case nodes.Ready(r.kube):
		return "its Node is Ready", remedy
	case peer != "":
		return peer + " still has a DRBD connection to it", remedy
	case !r.host.Offline():
		return "it answers", remedy
	case len(missed) > 0:
		return "so are most others", "bring back those on " + text.List(missed)
	default:
		return "so is every other", "bring one back"
	}
}

func (p *Plan) stayingNodes() []*corev1.Node {
	leaving := map[string]bool{}
	for _, machine := range p.request.Machines {
		if node := p.nodes[machine.NodeName()]; node != nil && machine.Deleting() && isNodeOf(machine, node) {
			leaving[node.Name] = true
		}
	}
	for _, h := range p.hosts {
		if h.kube != nil && h.leaving() {
			leaving[h.kube.Name] = true
		}
	}
	return filter(slices.Collect(maps.Values(p.nodes)), func(node *corev1.Node) bool { return !leaving[node.Name] })
}

// tasksOf lists the volumes that have anything on the node, or had when it was admitted.
func (p *Plan) tasksOf(r *removal) []*task {
	var tasks []*task
	for _, v := range p.volumes {
		_, departed := v.record.Departure(r.uid())
		if !departed && v.on(r.satellite()) == nil && len(snapshotsOn(r, v)) == 0 && !inheritedBySuccessor(r, v) {
			continue
		}
		t := &task{volume: v, action: PVEvacuationActionNone, stays: r.staysOn(v)}
		if here := r.diskOf(v); here != nil && here.Stored() && !t.stays {
			t.action, _ = p.actionFor(r, v) // the preflight reports an invalid one
		}
		v.discarded = v.discarded || r.dead && t.action == PVEvacuationActionDelete
		tasks = append(tasks, t)
	}
	return tasks
}

// inheritedBySuccessor reports whether LINSTOR lists a replica under the node's name that the newer host of that name lacks.
func inheritedBySuccessor(r *removal, v *volume) bool {
	if r.successor == nil {
		return false
	}
	replica := v.on(r.successor.Name)
	return replica != nil && replica.Stored() && !v.proven(replica)
}

func (p *Plan) removalOf(uid types.UID) (*removal, error) {
	for _, r := range p.removals {
		if r.uid() == uid {
			return r, nil
		}
	}
	return nil, fmt.Errorf("the plan has no admitted maintenance and no Machine with the UID %s", uid)
}

func (p *Plan) recheckIn(d time.Duration) {
	if d > 0 && (p.recheck == 0 || d < p.recheck) {
		p.recheck = d
	}
}
