package evacuation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/preview"
)

// rehearsal moves an observation into the future. It plays Cluster API's part and LINSTOR's, and decides nothing
// of decant's: for each turn it asks the planner again.
type rehearsal struct {
	*observation
	storage *linstor.Client
	pods    map[string][]*corev1.Pod

	// live are the Machines that have yet to be deleted, in order.
	live []*removal
	// deletedHere are those that only the rehearsal has deleted.
	deletedHere map[*removal]bool
	// takenFromPiraeus are those of them that the operator would evacuate as things stand.
	takenFromPiraeus map[*removal]bool

	rollout *preview.Rollout
	// models are the nodes that the replacements take after, in order.
	models []*removal
	// arrived is how many replacements really are there, and twins how many the rehearsal has added.
	arrived, twins int
	joined         []string
}

func newRehearsal(first *Plan, rollout *preview.Rollout, pods map[string][]*corev1.Pod) *rehearsal {
	s := &rehearsal{
		observation: first.observation, storage: first.storage, pods: pods, rollout: rollout,
		deletedHere: map[*removal]bool{}, takenFromPiraeus: map[*removal]bool{},
	}
	all := s.removals
	s.removals, s.bystanders = nil, nil
	for _, wish := range s.request.Removals {
		r := all[slices.IndexFunc(all, func(r *removal) bool { return r.uid() == wish.Machine.UID })]
		if s.replaces(r) {
			s.models = append(s.models, r)
			metav1.SetMetaDataAnnotation(&r.machine.ObjectMeta, clusterv1.DeleteMachineAnnotation, "") // it is outgoing from the start
		}
		if r.machine.Deleting() {
			s.removals = append(s.removals, r)
		} else {
			s.live = append(s.live, r)
			r.detach()
		}
	}
	if rollout != nil {
		s.countReplacements(first)
	}
	return s
}

// countReplacements leaves it to twins to stand for the Machines that are still coming up. The planner would only wait for those.
func (s *rehearsal) countReplacements(first *Plan) {
	bringsStorage := slices.ContainsFunc(s.models, func(r *removal) bool { return r.host != nil && len(r.host.Pools) > 0 })
	s.request.Machines = filter(s.request.Machines, func(m clusterapi.Machine) bool {
		if !slices.Contains(s.rollout.New, m.Name) {
			return true
		}
		node := s.nodes[m.NodeName()]
		if node == nil || bringsStorage && !first.hasStorage(node) && s.now.Sub(node.CreationTimestamp.Time) < satellitePatience {
			return false
		}
		s.arrived++
		return true
	})
}

func (s *rehearsal) replaces(r *removal) bool {
	return s.rollout != nil && slices.Contains(s.rollout.Old, r.machine.Name)
}

func (r *removal) detach() {
	if r.host != nil {
		r.host.removal = nil
	}
}

func (s *rehearsal) play(result *preview.Result) {
	for {
		s.scaleUp()
		s.scaleDown()
		plan := s.replan()
		if restores := s.restore(plan); len(restores) > 0 {
			result.Restores = append(result.Restores, restores...)
			continue
		}
		if len(plan.removals) == 0 {
			return
		}

		// A node that cannot go keeps no other waiting. When none can, they are reported and the rest is played
		// as if they had been let go, so that one run finds every blocker.
		next := slices.Clone(plan.removals)
		if i := slices.IndexFunc(next, func(r *removal) bool { return len(r.findings()) == 0 }); i >= 0 {
			next = next[i : i+1]
		}
		for _, r := range next {
			turn := plan.turnOf(r, s.pods[r.nodeName()])
			turn.Deleting, turn.Joined, s.joined = s.reallyDeleted(r), s.joined, nil
			turn.AssumesRetain = s.takenFromPiraeus[r]
			result.Turns = append(result.Turns, turn)
		}
		for _, r := range next {
			s.finish(plan, r)
		}
	}
}

func (s *rehearsal) replan() *Plan {
	for _, v := range s.volumes {
		v.refill, v.noRefill, v.discarded, v.busy = placement.Site{}, nil, false, false
	}
	for _, r := range s.removals {
		r.settings.OfflineGrace, r.progress.Dead = 0, s.now // if it is dead, the grace period is over
	}
	return newPlan(s.observation, s.storage)
}

// scaleUp brings the replacements that the rollout has room for. A held Machine takes room until it is gone.
func (s *rehearsal) scaleUp() {
	if len(s.models) == 0 {
		return
	}
	old := len(filter(slices.Concat(s.live, s.removals), s.replaces))
	for s.current() < s.rollout.Replicas && s.current()+old < s.rollout.Replicas+s.rollout.MaxSurge {
		model := s.models[s.twins%len(s.models)]
		// A node that is down tells nothing of its disks.
		if i := slices.IndexFunc(s.models, isUp); i >= 0 && !isUp(model) {
			model = s.models[i]
		}
		s.twins++
		s.addTwin(model, fmt.Sprintf("<new-%d>", s.twins))
	}
}

func (s *rehearsal) current() int { return s.arrived + s.twins }

func isUp(r *removal) bool { return r.host != nil && r.host.Online() && r.kube != nil }

// scaleDown deletes as many Machines as the rollout can do without.
func (s *rehearsal) scaleDown() {
	for len(s.live) > 0 {
		if s.rollout != nil && slices.ContainsFunc(s.removals, s.replaces) &&
			s.current()+len(s.live) <= s.rollout.Replicas-s.rollout.MaxUnavailable {
			return
		}
		s.deleteMachine(s.live[0])
		s.live = s.live[1:]
	}
}

// deleteMachine puts a Machine at the end of the queue, with decant's hooks on.
func (s *rehearsal) deleteMachine(r *removal) {
	last := s.now
	for _, earlier := range s.removals {
		if at := deletionTime(earlier.machine); at.After(last) {
			last = at
		}
	}
	r.machine.DeletionTimestamp = new(metav1.NewTime(last.Add(time.Second)))
	metav1.SetMetaDataAnnotation(&r.machine.ObjectMeta, v1alpha1.PreDrainHookAnnotation, "")
	metav1.SetMetaDataAnnotation(&r.machine.ObjectMeta, v1alpha1.PreTerminateHookAnnotation, "")
	delete(r.machine.Annotations, v1alpha1.SkipAnnotation)
	// Whoever is about to move over from the operator wants to know what decant would do in its place.
	s.takenFromPiraeus[r], r.piraeusEvacuates = r.delegated() || r.piraeusEvacuates, false
	for _, hook := range piraeusHooks {
		delete(r.machine.Annotations, hook)
	}
	if r.host != nil {
		r.host.removal = r
	}
	s.removals, s.deletedHere[r] = append(s.removals, r), true
}

// addTwin adds a healthy node with the labels and the storage pools of an old one, and nothing on its disks.
func (s *rehearsal) addTwin(model *removal, name string) {
	s.joined = append(s.joined, name)
	renamed := func(values map[string]string) map[string]string {
		values = maps.Clone(values)
		for key, value := range values {
			if value != "" && (value == model.nodeName() || value == model.satellite()) {
				values[key] = name
			}
		}
		return values
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	if model.kube != nil {
		node.Labels = renamed(model.kube.Labels)
		node.Spec.Taints = filter(model.kube.Spec.Taints, fromTemplate)
	}
	s.nodes[name] = node
	if model.host == nil {
		return
	}

	satellite := &linstor.Node{Name: name, Status: "ONLINE", Props: renamed(model.host.Props), Layers: model.host.Layers}
	if closure := model.host.closure; closure != nil {
		reopen := closure.Reopen(satellite)
		maps.Copy(satellite.Props, reopen.Set)
		maps.DeleteFunc(satellite.Props, func(key, _ string) bool { return slices.Contains(reopen.Delete, key) })
	}
	// The Piraeus operator closes the node of a deleted Machine. That says nothing of a new node, unless the others are closed too.
	if s.reallyDeleted(model) && !s.othersClosed() {
		delete(satellite.Props, linstor.AutoplaceTargetProp)
	}
	for _, pool := range model.host.Pools {
		blank := *pool
		if !pool.Shared(model.satellite()) {
			blank.Space, blank.Free, blank.Problem = name+";"+pool.Name, pool.Total, ""
		}
		satellite.Pools = append(satellite.Pools, &blank)
	}
	h := &host{Node: satellite, kube: node}
	s.hosts, s.hostByName[name] = append(s.hosts, h), h
}

func (s *rehearsal) reallyDeleted(r *removal) bool { return r.machine.Deleting() && !s.deletedHere[r] }

// othersClosed reports whether there are old nodes in service, and none of them takes new replicas.
func (s *rehearsal) othersClosed() bool {
	others := filter(s.models, func(r *removal) bool { return r.host != nil && !s.reallyDeleted(r) })
	return len(others) > 0 && !slices.ContainsFunc(others, func(r *removal) bool {
		return r.host.closure != nil || linstor.Enabled(linstor.AutoplaceTargetProp, true, r.host.Props)
	})
}

// fromTemplate reports whether a taint would be on a new node too, unlike those that tell of one node's state.
func fromTemplate(taint corev1.Taint) bool {
	return !strings.HasPrefix(taint.Key, "node.kubernetes.io/") && !strings.HasPrefix(taint.Key, "node.cluster.x-k8s.io/") &&
		!strings.HasSuffix(taint.Key, "ClusterAutoscaler")
}

// restore places the owed replicas that the plan has found room for. Those of a node that is still leaving go with its turn.
func (s *rehearsal) restore(plan *Plan) []preview.Volume {
	var restores []preview.Volume
	for _, v := range s.volumes {
		to := v.nextHolder()
		if to == "" || v.record.Move.From != "" || plan.obstacle != nil ||
			slices.ContainsFunc(plan.removals, func(r *removal) bool { return r.answersFor(v) && r.liveOf(v) == nil }) {
			continue
		}
		volume := describeVolume(v, "")
		volume.Fate = preview.Copy
		volume.Target, volume.BytesToCopy = describeCopyTo(v, to)
		restores = append(restores, volume)
		s.completeCopy(v, v.refill)
	}
	return restores
}

// finish does what the plan has for a node, and takes the node away. One with a blocked volume stays, closed, with that volume.
func (s *rehearsal) finish(plan *Plan, r *removal) {
	gone := r.obstacle == nil
	for _, t := range r.tasks {
		switch fate := fateOf(r, t); {
		case fate != preview.Blocked && fate != preview.Waiting && r.obstacle == nil:
			s.finishTask(r, t, fate)
		case r.dead && r.obstacle == nil && t.obstacle == nil && t.copying() && t.destination() != "":
			// Its stalled rebuild has been reported, and must not show up again as a replica that is given back.
			s.finishTask(r, t, preview.Copy)
			gone = false
		default:
			gone = false
		}
	}
	for _, t := range r.tasks {
		for _, pod := range filter(r.podsOf(t.volume), func(pod *corev1.Pod) bool { return !survivesDrain(pod) }) {
			pod.Spec.NodeName = plan.reschedule(pod)
		}
	}

	r.detach()
	s.removals = filter(s.removals, func(other *removal) bool { return other != r })
	if !gone {
		return
	}
	s.hosts = filter(s.hosts, func(h *host) bool { return h != r.host })
	s.request.Machines = filter(s.request.Machines, func(m clusterapi.Machine) bool { return m.UID != r.machine.UID })
	if r.kube != nil {
		delete(s.nodes, r.kube.Name)
	}
}

func (s *rehearsal) finishTask(r *removal, t *task, fate preview.Fate) {
	for _, snapshotFate := range t.fates {
		snapshot := t.snapshot(snapshotFate.name)
		if snapshot == nil {
			continue
		}
		snapshot.Copies = filter(snapshot.Copies, func(held linstor.SnapshotCopy) bool { return held.Node != r.satellite() })
		if snapshotFate.preview(t) == preview.Copy {
			shipped := linstor.SnapshotCopy{Node: snapshotFate.receiver(t), Complete: true}
			snapshot.Copies = append([]linstor.SnapshotCopy{shipped}, snapshot.Copies...)
			s.take(snapshotFate.shipTo.Pool, t.data())
		}
	}

	v := t.volume
	if fate == preview.Delete {
		v.replicas, v.pvs, v.pods, v.record = nil, nil, nil, ledger.Volume{}
		return
	}
	v.record.Wanted = v.wanted()
	if fate == preview.Copy {
		site := t.target
		if site.Node == nil {
			site = v.refill
		}
		s.completeCopy(v, site)
	}
	v.replicas = filter(v.replicas, func(replica *linstor.Replica) bool { return replica.Node != r.satellite() })
}

// completeCopy gives a volume an UpToDate replica at a site or, with none given, at the target of its open move.
func (s *rehearsal) completeCopy(v *volume, site placement.Site) {
	move, data := v.record.Move, v.data()
	if site.Node == nil {
		site.Node = s.hostByName[move.To].Node
		if site.Pool = site.Node.Pool(move.Pool); site.Pool != nil {
			s.take(site.Pool, remaining(v, site.Pool))
		}
	} else {
		s.take(site.Pool, placement.Need(site.Pool, v.Size, data))
	}
	replica := &linstor.Replica{
		Resource: v.Name, Node: site.Node.Name, DiskStates: []string{"UpToDate"}, Allocated: data, Percent: 100, InUse: new(false),
	}
	if site.Pool != nil {
		replica.Pool = site.Pool.Name
	}
	if len(v.replicas) > 0 {
		replica.Layers = v.replicas[0].Layers
	}
	others := filter(v.replicas, func(other *linstor.Replica) bool {
		return other.Node != replica.Node && (other.Node != move.To || move.Failure == "")
	})
	others = append(others, replica)
	v.replicas, v.record.Move = others, ledger.Move{}

	widenAffinity(v, s.hostByName[replica.Node].kube)
	for _, other := range s.volumes {
		shunned, _ := placement.Shunned(other.group, []string{v.Name}) // a bad rule is a blocker already
		if other != v && slices.ContainsFunc(shunned, func(name string) bool { return strings.EqualFold(name, v.Name) }) {
			if other.neighbours == nil {
				other.neighbours = map[string]string{}
			}
			other.neighbours[replica.Node] = v.Name
		}
	}
}

// take uses up space in a pool, and in all that share its disks.
func (s *rehearsal) take(from *linstor.Pool, bytes int64) {
	for _, h := range s.hosts {
		for _, pool := range h.Pools {
			if from != nil && pool.Space == from.Space {
				pool.Free -= bytes
			}
		}
	}
}

// widenAffinity lets a volume's pods follow it to a node, as the affinity controller would.
func widenAffinity(v *volume, node *corev1.Node) {
	_, frozen := v.Props[skipAffinityProp]
	for _, pv := range v.pvs {
		if node == nil || frozen || pv.Annotations[skipAffinityAnnotation] != "" || admits(pv, node) {
			continue
		}
		required := pv.Spec.NodeAffinity.Required
		required.NodeSelectorTerms = append(required.NodeSelectorTerms, corev1.NodeSelectorTerm{
			MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}},
			},
		})
	}
}

// reschedule guesses an evicted pod's next node: one that its volumes allow and, if possible, that stays.
func (p *Plan) reschedule(pod *corev1.Pod) string {
	var best *host
	for _, h := range p.hosts {
		if h.leaving() || !canRun(pod, h.kube) ||
			slices.ContainsFunc(p.pvsOf(pod), func(pv *corev1.PersistentVolume) bool { return !admits(pv, h.kube) }) {
			continue
		}
		if best == nil || best.outgoing() && !h.outgoing() {
			best = h
		}
	}
	if best == nil {
		return ""
	}
	return best.kube.Name
}
