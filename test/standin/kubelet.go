package standin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/linstorsim"
)

// startedPod is a kubelet's memory of a pod. It outlasts the PVs, which vanish while they are replaced.
type startedPod struct {
	host    *host
	volumes []csiVolume
	// mounted is false once the host has lost power.
	mounted bool
	// mounting is true while the storage has yet to answer.
	mounting bool
	stopsAt  time.Time
}

// runKubelets runs the pods of every host and reports on its Node.
func (s *StandIns) runKubelets(ctx context.Context, t *turn) error {
	pods, err := t.pods.all(ctx)
	if err != nil {
		return err
	}
	nodes, err := t.nodes.all(ctx)
	if err != nil {
		return err
	}
	return errors.Join(
		s.stopVanishedPods(t, pods),
		each(t, pods, func(pod *corev1.Pod) error { return s.syncPod(ctx, t, pod) }),
		each(t, nodes, func(node *corev1.Node) error { return s.reportNode(ctx, t, node) }),
	)
}

func (s *StandIns) stopVanishedPods(t *turn, pods []*corev1.Pod) error {
	vanished := maps.Clone(s.pods)
	for _, pod := range pods {
		delete(vanished, pod.UID)
	}
	return each(t, slices.Sorted(maps.Keys(vanished)), func(uid types.UID) error {
		if h := s.pods[uid].host; h.state == linstorsim.HostUp && !h.kubeletRuns() {
			return nil
		}
		return t.wrote(s.stopPod(uid))
	})
}

func (s *StandIns) syncPod(ctx context.Context, t *turn, pod *corev1.Pod) error {
	h := s.hostNamed(pod.Spec.NodeName)
	started := s.pods[pod.UID]
	switch {
	case h == nil:
		return nil
	case h.state == linstorsim.HostDestroyed:
		// The pod garbage collector does the same, a minute later.
		if node, err := t.nodes.get(ctx, "", h.node); node != nil || err != nil {
			return err
		}
		return s.finishPod(ctx, t, pod)
	case !h.kubeletRuns():
		if !s.unreachable(t, h) {
			return nil
		}
		return reportPod(ctx, t, pod, false)
	case pod.DeletionTimestamp != nil:
		if started != nil && started.mounted {
			if started.stopsAt.IsZero() {
				started.stopsAt = t.now.Add(s.opts.World.Timings.PodShutdown.Duration)
			}
			if !t.due(started.stopsAt) {
				return nil
			}
		}
		return s.finishPod(ctx, t, pod)
	case hasEnded(pod):
		return s.stopPod(pod.UID)
	case s.jobOutcome != "" && isOfJob(pod) && isReady(pod):
		return endPod(ctx, t, pod, s.jobOutcome)
	case started != nil && started.mounted:
		return reportPod(ctx, t, pod, true)
	case started != nil && !started.mounting && pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		return endPod(ctx, t, pod, corev1.PodFailed)
	default:
		running, err := s.startPod(ctx, t, h, pod)
		if err != nil {
			return err
		}
		return reportPod(ctx, t, pod, running)
	}
}

// startPod mounts all the pod's volumes, if it can, or none.
func (s *StandIns) startPod(ctx context.Context, t *turn, h *host, pod *corev1.Pod) (bool, error) {
	var volumes []csiVolume
	for _, claim := range claimsOf(pod) {
		pv, err := boundVolume(ctx, t, pod.Namespace, claim)
		if pv == nil {
			return false, err
		}
		volume, ours := csiVolumeOf(pv)
		if !ours {
			continue
		}
		if attached, err := isAttached(ctx, t, pv.Name, h.node); !attached {
			return false, err
		}
		volumes = append(volumes, volume)
	}
	for i, volume := range volumes {
		if volume.nfs {
			continue
		}
		if err := s.storage.SetInUse(volume.resource, h.node, true); t.pending(err) {
			s.pods[pod.UID] = &startedPod{host: h, volumes: volumes, mounting: true}
			return false, nil
		} else if err != nil {
			return false, s.unmount(h, volumes[:i])
		}
	}
	s.pods[pod.UID] = &startedPod{host: h, volumes: volumes, mounted: true}
	t.changed = true
	return true, nil
}

func (s *StandIns) stopPod(uid types.UID) error {
	started := s.pods[uid]
	delete(s.pods, uid)
	if started == nil || !started.mounted && !started.mounting {
		return nil
	}
	err := s.unmount(started.host, started.volumes)
	if errors.Is(err, ErrPending) {
		s.pods[uid] = started
	}
	return err
}

// unmount lets go of each resource that no running pod on the host needs.
func (s *StandIns) unmount(h *host, volumes []csiVolume) error {
	needed := s.mountsOn(h)
	var errs error
	for _, volume := range volumes {
		if !volume.nfs && !slices.ContainsFunc(needed, func(other csiVolume) bool { return other.resource == volume.resource }) {
			errs = errors.Join(errs, s.storage.SetInUse(volume.resource, h.node, false))
		}
	}
	return errs
}

func (s *StandIns) mountsOn(h *host) []csiVolume {
	var volumes []csiVolume
	for _, pod := range s.pods {
		if pod.host == h && pod.mounted {
			volumes = append(volumes, pod.volumes...)
		}
	}
	return volumes
}

func (s *StandIns) finishPod(ctx context.Context, t *turn, pod *corev1.Pod) error {
	if err := s.stopPod(pod.UID); err != nil {
		return err
	}
	// With no grace period left, only somebody's finalizer keeps the pod.
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil
	}
	return t.wrote(t.workload.Delete(ctx, pod, client.GracePeriodSeconds(0), withUID(pod)))
}

func reportPod(ctx context.Context, t *turn, pod *corev1.Pod, ready bool) error {
	if isReady(pod) == ready {
		return nil
	}
	status := corev1.ConditionFalse
	if ready {
		status, pod.Status.Phase = corev1.ConditionTrue, corev1.PodRunning
	}
	pod.Status.Conditions = append(
		slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }),
		corev1.PodCondition{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.NewTime(t.now)},
	)
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: ready,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(t.now)}},
		})
	}
	return t.wrote(t.workload.Status().Update(ctx, pod))
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func claimsOf(pod *corev1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claims = append(claims, source.ClaimName)
		}
	}
	return claims
}

// boundVolume returns the claim's PV, or nil if there is none now.
func boundVolume(ctx context.Context, t *turn, namespace, name string) (*corev1.PersistentVolume, error) {
	claim, err := t.claims.get(ctx, namespace, name)
	if claim == nil {
		return nil, err
	}
	return t.volumes.get(ctx, "", claim.Spec.VolumeName)
}

func isAttached(ctx context.Context, t *turn, pv, node string) (bool, error) {
	attachments, err := t.attachments.all(ctx)
	return slices.ContainsFunc(attachments, func(a *storagev1.VolumeAttachment) bool {
		return attachedPV(a) == pv && a.Spec.NodeName == node && a.Status.Attached && a.DeletionTimestamp == nil
	}), err
}
