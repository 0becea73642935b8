package standin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const leasePeriod = 4 * time.Second

func nodeCapacity() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("64"),
		corev1.ResourceMemory: resource.MustParse("256Gi"),
		corev1.ResourcePods:   resource.MustParse("500"),
	}
}

// nodeConditions has all four conditions, since Cluster API takes a missing one for a fault.
func nodeConditions(ready corev1.ConditionStatus, now time.Time) []corev1.NodeCondition {
	conditions := []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"},
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
	}
	if ready == corev1.ConditionFalse {
		conditions[0].Status, conditions[0].Reason = ready, "KubeletNotReady"
	}
	for i := range conditions {
		c := &conditions[i]
		c.LastHeartbeatTime, c.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
		if ready == corev1.ConditionUnknown {
			c.Status, c.Reason, c.Message = corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status."
		}
	}
	return conditions
}

// SetNodeCondition reports a condition as a problem detector would, and the kubelet leaves it alone. Ready is the
// kubelet's own: it can be True or False, which affects neither pods nor storage. KubeletDown makes it Unknown.
func (s *StandIns) SetNodeCondition(ctx context.Context, name string, conditionType corev1.NodeConditionType, status corev1.ConditionStatus) error {
	if status != corev1.ConditionTrue && status != corev1.ConditionFalse && (status != corev1.ConditionUnknown || conditionType == corev1.NodeReady) {
		return fmt.Errorf("%s cannot be reported as %q; use True or False", conditionType, status)
	}
	return s.withHost(name, func(h *host) error {
		if conditionType == corev1.NodeReady {
			h.ailing = status == corev1.ConditionFalse
			return nil
		}
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			var node corev1.Node
			if err := s.opts.Workload.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
				return err
			}
			now := metav1.NewTime(s.opts.Clock.Now().Truncate(time.Second))
			setCondition(&node, corev1.NodeCondition{Type: conditionType, Status: status, LastHeartbeatTime: now, LastTransitionTime: now})
			return s.opts.Workload.Status().Update(ctx, &node)
		})
	})
}

// setCondition puts a condition in a Node's status, unless it is there with that status already.
func setCondition(node *corev1.Node, condition corev1.NodeCondition) {
	conditions := node.Status.Conditions
	switch i := slices.IndexFunc(conditions, func(c corev1.NodeCondition) bool { return c.Type == condition.Type }); {
	case i < 0:
		node.Status.Conditions = append(node.Status.Conditions, condition)
	case conditions[i].Status != condition.Status:
		conditions[i] = condition
	}
}

// unreachable reports whether the host's kubelet has been silent long enough to be missed.
func (s *StandIns) unreachable(t *turn, h *host) bool {
	return !h.kubeletRuns() && t.due(h.silentSince.Add(s.opts.World.Timings.NodeUnreachable.Duration))
}

func (s *StandIns) reportNode(ctx context.Context, t *turn, node *corev1.Node) error {
	h := s.findHost(func(h *host) bool { return h.providerID == node.Spec.ProviderID })
	if h == nil {
		return nil
	}
	reachable := !s.unreachable(t, h)
	ready := corev1.ConditionTrue
	if !reachable {
		ready = corev1.ConditionUnknown
	} else if h.ailing {
		ready = corev1.ConditionFalse
	}
	reported := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady && c.Status == ready })
	inUse, bootID := node.Status.VolumesInUse, node.Status.NodeInfo.BootID
	if h.kubeletRuns() {
		inUse, bootID = s.volumesInUse(h), h.bootID()
	}
	if !reported || bootID != node.Status.NodeInfo.BootID || !slices.Equal(inUse, node.Status.VolumesInUse) {
		if !reported {
			for _, condition := range nodeConditions(ready, t.now) {
				setCondition(node, condition)
			}
		}
		node.Status.VolumesInUse, node.Status.NodeInfo.BootID = inUse, bootID
		if err := t.wrote(t.workload.Status().Update(ctx, node)); err != nil {
			return err
		}
	}
	if s.opts.Leases {
		return nil
	}
	return taintUnreachable(ctx, t, node, !reachable)
}

func (s *StandIns) volumesInUse(h *host) []corev1.UniqueVolumeName {
	var names []corev1.UniqueVolumeName
	for _, volume := range s.mountsOn(h) {
		names = append(names, corev1.UniqueVolumeName("kubernetes.io/csi/"+driverName+"^"+volume.handle))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func taintUnreachable(ctx context.Context, t *turn, node *corev1.Node, wanted bool) error {
	isOurs := func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnreachable }
	if slices.ContainsFunc(node.Spec.Taints, isOurs) == wanted {
		return nil
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isOurs)
	if wanted {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule})
	}
	return t.wrote(t.workload.Update(ctx, node))
}

// LastHeartbeat returns when a node's kubelet last renewed its Lease, for a cluster that does not store each renewal.
func (s *StandIns) LastHeartbeat(node string) (at time.Time, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.hostNamed(node)
	if h == nil {
		return time.Time{}, false
	}
	return cmp.Or(h.silentSince, s.opts.Clock.Now()).Truncate(leasePeriod), true
}

// runLeases sends the kubelets' heartbeats. They do not count as changes.
func (s *StandIns) runLeases(ctx context.Context, t *turn) error {
	return each(t, s.hosts, func(h *host) error {
		if !h.registered || !h.kubeletRuns() || !t.due(h.leaseRenewed.Add(leasePeriod)) {
			return nil
		}
		unset := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: h.node}}
		lease := unset.DeepCopy()
		lease.Spec = coordinationv1.LeaseSpec{
			HolderIdentity: new(h.node), LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NewMicroTime(t.now)),
		}
		err := t.workload.Patch(ctx, lease, client.MergeFrom(unset))
		if apierrors.IsNotFound(err) {
			err = t.workload.Create(ctx, lease)
		}
		if err == nil {
			h.leaseRenewed = t.now
			t.due(t.now.Add(leasePeriod))
		}
		return err
	})
}
