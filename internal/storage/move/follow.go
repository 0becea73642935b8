package move

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/recheck"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/internal/storage/plan"
	"github.com/decant-project/decant/internal/text"
)

// landingTimeout is the least time that the pod of a local-only volume gets to find its next node.
const landingTimeout = time.Minute

// movedPod returns a pod of the volume that is on another node; nil if there is none.
func movedPod(o *plan.Preflight, v *state.Volume) *corev1.Pod {
	return seq.Find(v.MovablePods(), func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != "" && pod.Spec.NodeName != o.NodeName && state.Running(pod)
	})
}

// followPod holds a copy back until the volume's pod has found its next node, so that the two end up together.
// A local-only volume has no timer until its pod has left.
func (m *Mover) followPod(o *plan.Preflight, t *plan.Task) Next {
	v := t.Volume
	if o.PodState(v) == "" || o.Departure(v).Followed {
		return finished()
	}
	if pod := movedPod(o, v); pod != nil {
		if h := m.Landing(pod); v.LocalOnly() && h != nil && !h.Online() {
			return m.awaitLanding(o, v, state.RestartGrace, "for the satellite on "+h.Name+", where its pod is")
		}
		return finished()
	}
	timeout, wasRunning := o.Settings.AttachTimeout, o.PodState(v) == ledger.PodRunning
	if wasRunning {
		timeout = o.Settings.ReattachTimeout
	}
	here := seq.Find(v.MovablePods(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == o.NodeName && !o.DrainOver() })
	released := o.Progress.DrainReleased
	switch timerRuns := timeout > 0 && (released.IsZero() || m.Now.Sub(released) < timeout); {
	case m.dataGoesFirst(o, t):
		return finished()
	case here != nil && (v.LocalOnly() || timerRuns):
		return m.awaitEviction(o, here)
	case v.LocalOnly() && wasRunning:
		return m.awaitLanding(o, v, max(timeout, landingTimeout), "to see where its pod goes")
	case !timerRuns:
		return finished()
	case released.IsZero():
		return waiting(recheck.Soon, "waiting for the drain, to follow its pod")
	}
	return waiting(recheck.Soon, "waiting until %s to see where its pod goes", released.Add(timeout).Format(time.RFC3339))
}

// dataGoesFirst reports whether a volume's pods will reach no other node before their data has.
func (m *Mover) dataGoesFirst(o *plan.Preflight, t *plan.Task) bool {
	pods := t.MovablePods()
	stays := o.DrainOver() && slices.ContainsFunc(pods, o.Host.Runs)
	pinned := t.Action == plan.ActionNone && !slices.ContainsFunc(pods, m.HasSomewhereToGo)
	return len(pods) > 0 && (stays || pinned || len(seq.Filter(pods, m.dormant)) == len(pods))
}

func (m *Mover) dormant(pod *corev1.Pod) bool { return slices.Contains(m.Dormant, pod) }

// awaitLanding waits for a time from when the pod was first seen to have left.
func (m *Mover) awaitLanding(o *plan.Preflight, v *state.Volume, timeout time.Duration, what string) Next {
	departure := o.Departure(v)
	end := cmp.Or(departure.Left, m.Now).Add(timeout)
	next := waiting(recheck.Soon, "waiting until %s %s", end.Format(time.RFC3339), what)
	switch {
	case departure.Left.IsZero():
		departure.Left = m.Now
		next.Step = depart(v, departure)
	case !m.Now.Before(end):
		return finished()
	}
	return next
}

func (m *Mover) awaitEviction(o *plan.Preflight, pod *corev1.Pod) Next {
	var hooks []string
	if !o.Returns && !o.HoldsDrain {
		hooks = seq.Filter(slices.Sorted(maps.Keys(o.Machine.Annotations)), func(key string) bool {
			return strings.HasPrefix(key, clusterv1.PreDrainDeleteHookAnnotationPrefix)
		})
	}
	switch refusal := m.EvictionRefusal(pod); {
	case state.Terminating(pod):
		return waiting(recheck.Soon, "waiting for pod %s to stop", state.NameOf(pod))
	case len(hooks) > 0:
		return waiting(recheck.Soon, "waiting for the drain to evict pod %s; it is held by the hook %s", state.NameOf(pod), text.List(hooks))
	case refusal != "":
		return waiting(recheck.Soon, "waiting for the drain: %s", refusal)
	}
	return waiting(recheck.Soon, "waiting for the drain to evict pod %s", state.NameOf(pod))
}

// awaitLink holds a copy back until the replica that a pod has, or is about to get, on the target is connected.
// A new thin disk reads UpToDate until then, and without quorum the pod could open it empty.
func (m *Mover) awaitLink(o *plan.Preflight, t *plan.Task) (wait string) {
	h, since := m.HostByName[t.To.Node.Name], o.Progress.DrainReleased
	if pod := movedPod(o, t.Volume); pod != nil {
		since = seq.Latest(since, pod.CreationTimestamp.Time)
	}
	if deadline := since.Add(o.Settings.ReattachTimeout); t.On(h.Name) == nil && t.NeededOn(h) && m.Now.Before(deadline) {
		return "waiting until " + deadline.Format(time.RFC3339) + " for it to be attached on " + h.Name
	}
	return t.CutOffFromSource(t.On(h.Name))
}

// announceCopy returns the departure and the events of a copy that starts.
func (m *Mover) announceCopy(o *plan.Preflight, t *plan.Task) (ledger.Departure, []Event) {
	departure, target := o.Departure(t.Volume), t.To.Node.Name
	var events []Event
	switch pod := movedPod(o, t.Volume); {
	case o.PodState(t.Volume) == "" || departure.Followed:
	case pod != nil:
		events = event(corev1.EventTypeNormal, AttachedReason, "Pod %s is on node %s now; copying to %s", pod.Name, pod.Spec.NodeName, target)
	default:
		events = event(corev1.EventTypeNormal, NotAttachedReason, "No pod has taken it up on another node; copying to %s", target)
	}
	departure.Followed = true
	departure, warnings := m.warnOfRemotePod(o, t.Volume, departure, target)
	return departure, append(events, warnings...)
}

// warnOfRemotePod tells once of a local-only pod whose node has no replica, and is not the target.
func (m *Mover) warnOfRemotePod(o *plan.Preflight, v *state.Volume, departure ledger.Departure, target string) (ledger.Departure, []Event) {
	pod := movedPod(o, v)
	if pod == nil || !v.LocalOnly() || departure.Remote || slices.ContainsFunc(m.Hosts, func(h *state.Host) bool {
		return h.Runs(pod) && (h.Name == target || v.On(h.Name) != nil && v.IsLive(v.On(h.Name)))
	}) {
		return departure, nil
	}
	departure.Remote = true
	return departure, event(corev1.EventTypeWarning, RemoteUntilRestartReason,
		"Node %s gets no replica, so pod %s uses this local-only volume over the network until it restarts", pod.Spec.NodeName, pod.Name)
}
