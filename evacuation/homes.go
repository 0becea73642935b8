package evacuation

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/text"
)

// A pod's home is a node that can run it, and has or will get a replica of each of its volumes.
// A pod with a local-only volume must have one.

// placeWithPods plans targets so that each pod has a home. What it leaves unplanned may go anywhere.
func (pl *planner) placeWithPods(r *removal, needy []*task) {
	var pods []*corev1.Pod
	for _, t := range needy {
		for _, pod := range t.movablePods() {
			if !slices.Contains(pods, pod) {
				pods = append(pods, pod)
			}
		}
	}
	// A pod that has found its node has the first claim on the space there.
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return trueFirst(pl.landing(a) != nil, pl.landing(b) != nil) })

	for _, pod := range pods {
		all := filter(needy, func(t *task) bool {
			return t.target.Node == nil && t.obstacle == nil && slices.Contains(t.pods, pod)
		})
		local := filter(all, func(t *task) bool { return t.localOnly() })
		if h := pl.landing(pod); h != nil && pl.settleAt(r, pod, local, h) && (len(local) > 0 || !h.outgoing()) {
			continue
		}
		if len(all) > max(len(local), 1) && pl.findHome(r, pod, all) {
			continue
		}
		if len(local) > 0 && !pl.findHome(r, pod, local) {
			pl.reportHomeless(r, pod, local)
		}
	}
}

// landing returns the staying host that runs a pod; nil if there is none.
func (p *Plan) landing(pod *corev1.Pod) *host {
	for _, h := range p.hosts {
		if h.runs(pod) && !h.leaving() {
			return h
		}
	}
	return nil
}

func (pl *planner) findHome(r *removal, pod *corev1.Pod, tasks []*task) bool {
	type candidate struct {
		*offer
		copies int
	}
	var candidates []candidate
	for _, h := range pl.hosts {
		if h.leaving() {
			continue
		}
		missing := filter(tasks, func(t *task) bool { return !pl.holds(t.volume, h) })
		c := candidate{offer: &offer{host: h}, copies: len(missing)}
		if len(missing) > 0 {
			c.offer = pl.offerOf(missing[0].volume, pl.request(missing[0].volume, r.host), h, &exclusions{})
		}
		// Only a local-only pod is worth a copy that will have to be made again.
		if c.offer != nil && (!h.outgoing() || !slices.ContainsFunc(missing, func(t *task) bool { return !t.localOnly() })) {
			candidates = append(candidates, c)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(trueFirst(a.copies == 0, b.copies == 0), pl.compare(a.offer, b.offer))
	})
	return slices.ContainsFunc(candidates, func(c candidate) bool { return pl.settleAt(r, pod, tasks, c.host) })
}

// settleAt makes a host the pod's home, planning a target there for each of these tasks that needs one. It is all or nothing.
func (pl *planner) settleAt(r *removal, pod *corev1.Pod, tasks []*task, h *host) bool {
	if !canRun(pod, h.kube) || !pl.otherVolumesAllow(r, pod, tasks, h) {
		return false
	}
	missing := filter(tasks, func(t *task) bool { return !pl.holds(t.volume, h) })
	before := pl.forecast
	if len(missing) > 1 {
		pl.forecast = pl.clone()
	}
	offers := make([]*offer, 0, len(missing))
	for _, t := range missing {
		offer := pl.offerOf(t.volume, pl.request(t.volume, r.host), h, &exclusions{})
		if offer == nil {
			pl.forecast = before
			return false
		}
		pl.reserve(t.volume, r.host, offer.site)
		offers = append(offers, offer)
	}
	for i, t := range missing {
		t.target = offers[i].site
	}
	return true
}

// otherVolumesAllow reports whether those of a pod's volumes that are not being placed let it run on a host.
func (pl *planner) otherVolumesAllow(r *removal, pod *corev1.Pod, placing []*task, h *host) bool {
	for _, pv := range pl.pvsOf(pod) {
		var v *volume
		if pv.Spec.CSI != nil && pv.Spec.CSI.Driver == csiDriver {
			v = pl.volumeByKey[resourceOfHandle(pv.Spec.CSI.VolumeHandle)]
		}
		isTask := func(t *task) bool { return t.volume == v }
		leftBehind := func(t *task) bool { return isTask(t) && (t.obstacle != nil || t.action == PVEvacuationActionDelete) }
		switch {
		case v == nil:
			if !admits(pv, h.kube) {
				return false
			}
		case slices.ContainsFunc(placing, isTask), slices.ContainsFunc(r.tasks, leftBehind):
		case v.localOnly() && !pl.holds(v, h):
			return false
		}
	}
	return true
}

// reportHomeless explains why a pod's local-only volumes have nowhere to go together.
func (pl *planner) reportHomeless(r *removal, pod *corev1.Pod, local []*task) {
	joining := pl.joining(r)
	for _, t := range local {
		excluded := &exclusions{}
		request := pl.request(t.volume, r.host)
		var offered, runnable []string
		for _, h := range pl.hosts {
			if h == r.host || pl.offerOf(t.volume, request, h, excluded) == nil {
				continue
			}
			offered = append(offered, h.Name)
			if canRun(pod, h.kube) {
				runnable = append(runnable, h.Name)
			} else {
				excluded.add(h, "cannot run pod "+nameOf(pod))
			}
		}
		switch {
		case len(offered) == 0: // it has no target with or without its pod, which is reported as for any volume
		case joining != "":
			t.obstacle = awaitJoining(t, joining)
		case len(runnable) == 0:
			t.obstacle = noTarget(t.volume, excluded)
		default:
			t.obstacle = blockedBy(v1alpha1.BlockerNoCommonNode, t.label(),
				"%s could go to %s, but no one node can hold all the local-only volumes of pod %s; add a node that can, or make room on one",
				t.label(), text.List(runnable), nameOf(pod))
		}
	}
}

// expects reports whether a host is the best guess for pods that a drain has yet to move off a source.
// The scheduler prefers an empty node, and so the newest.
func (pl *planner) expects(h *host, pods []*corev1.Pod, source *linstor.Node) bool {
	if source == nil || h != pl.newest {
		return false
	}
	r := pl.hostByName[source.Name].removal
	return r != nil && !r.subject.DrainOver() && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == r.nodeName() })
}

// newestHost returns the staying host that joined after all the others; nil if there is none.
func (p *Plan) newestHost() *host {
	var newest *host
	alone := false
	for _, h := range p.hosts {
		switch {
		case h.kube == nil || h.leaving():
		case newest == nil || h.kube.CreationTimestamp.After(newest.kube.CreationTimestamp.Time):
			newest, alone = h, true
		case h.kube.CreationTimestamp.Equal(&newest.kube.CreationTimestamp):
			alone = false
		}
	}
	if !alone {
		return nil
	}
	return newest
}
