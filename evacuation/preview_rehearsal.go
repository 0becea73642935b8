package evacuation

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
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
