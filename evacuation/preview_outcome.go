package evacuation

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
	"github.com/decant-project/decant/internal/preview"
)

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

// completeCopy gives a volume a complete replica at a site or, with none given, at the target of its open move.
func (s *rehearsal) completeCopy(v *volume, site placement.Site) {
	move, data := v.record.Move, v.data()
	if site.Node == nil {
		site.Node = s.hostByName[move.To].Node
		if site.Pool = site.Node.Pool(move.Pool); site.Pool != nil {
			s.take(site.Pool, remaining(v, site.Pool))
		}
	} else {
		s.take(site.Pool, placement.Need(site.Pool, v.Size, data))
		site.Pool.Reserved += v.Size
	}
	replica := &linstor.Replica{Resource: v.Name, Node: site.Node.Name, Allocated: data, Percent: 100, InUse: new(false)}
	if site.Pool != nil {
		replica.Pool = site.Pool.Name
	}
	if len(v.replicas) > 0 {
		replica.Layers = v.replicas[0].Layers
	}
	others := filter(v.replicas, func(other *linstor.Replica) bool {
		return other.Node != replica.Node && (other.Node != move.To || move.Failure == "")
	})
	replica.Join(filter(others, func(other *linstor.Replica) bool { return v.complete(other) || other.Reported() && !other.Diskful() }))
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
