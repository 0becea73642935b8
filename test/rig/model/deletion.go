package model

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/decant-project/decant/test/rig/kube"
)

// drainRetry is how often Cluster API looks again at a drain or a detach. It watches neither pods nor attachments.
const drainRetry = 20 * time.Second

// deletions models the deletion sequence of Machines.
type deletions struct {
	clusters
	retries map[types.UID]retry
}

// retry is when a Machine is next looked at, unless it changes first.
type retry struct {
	at      time.Time
	version string
	// bounded says that a timeout will end the wait.
	bounded bool
}

func (r retry) isDue(tick *Tick) bool {
	if r.bounded {
		return tick.Reached(r.at)
	}
	return tick.await(r.at, &tick.Poll)
}

func newDeletions(stores clusters) *deletions {
	return &deletions{clusters: stores, retries: map[types.UID]retry{}}
}

func (d *deletions) step(tick *Tick) {
	for _, machine := range kube.All[*clusterv1.Machine](d.management) {
		if !isDeleting(machine) || !controllerutil.ContainsFinalizer(machine, clusterv1.MachineFinalizer) {
			continue
		}
		cluster := d.activeCluster(machine, machine.Spec.ClusterName)
		if next := d.retries[machine.UID]; cluster == nil || next.version == machine.ResourceVersion && !next.isDue(tick) {
			continue
		}
		progress := ptr.Deref(machine.Status.Deletion, clusterv1.MachineDeletionStatus{})
		reason := d.advance(tick, cluster, machine, &progress)
		machine = d.report(tick, machine, progress, reason)
		switch reason {
		case clusterv1.MachineDeletingDrainingNodeReason:
			d.retryLater(tick, machine, machine.Spec.Deletion.NodeDrainTimeoutSeconds)
		case clusterv1.MachineDeletingWaitingForVolumeDetachReason:
			d.retryLater(tick, machine, machine.Spec.Deletion.NodeVolumeDetachTimeoutSeconds)
		case clusterv1.MachineDeletingDeletionCompletedReason:
			kube.Edit(d.management, machine, func(machine *clusterv1.Machine) {
				controllerutil.RemoveFinalizer(machine, clusterv1.MachineFinalizer)
			})
		}
	}
}

func (d *deletions) retryLater(tick *Tick, machine *clusterv1.Machine, timeout *int32) {
	next := retry{at: tick.Now.Add(drainRetry), version: machine.ResourceVersion, bounded: ptr.Deref(timeout, 0) > 0}
	d.retries[machine.UID] = next
	next.isDue(tick)
}

// advance walks the sequence from the top, and returns the reason that names the step at which it waits.
func (d *deletions) advance(tick *Tick, cluster *clusterv1.Cluster, machine *clusterv1.Machine, progress *clusterv1.MachineDeletionStatus) string {
	node := kube.Lookup[*corev1.Node](d.workload, "", machine.Status.NodeRef.Name)
	host := d.hostOf(machine)
	gateOpen := d.mayTouchNode(cluster, machine)

	if gateOpen && hasHook(machine, clusterv1.PreDrainDeleteHookAnnotationPrefix) {
		start(tick, &progress.WaitForPreDrainHookStartTime)
		return clusterv1.MachineDeletingWaitingForPreDrainHookReason
	}
	if gateOpen && node != nil && host != nil && !isDeleting(host) && progress.WaitForPreTerminateHookStartTime.IsZero() {
		timeouts := machine.Spec.Deletion
		if !hasAnnotation(machine, clusterv1.ExcludeNodeDrainingAnnotation) &&
			!timedOut(tick, &progress.NodeDrainStartTime, timeouts.NodeDrainTimeoutSeconds) && !d.drain(tick, node) {
			return clusterv1.MachineDeletingDrainingNodeReason
		}
		if !hasAnnotation(machine, clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation) &&
			!timedOut(tick, &progress.WaitForNodeVolumeDetachStartTime, timeouts.NodeVolumeDetachTimeoutSeconds) && d.awaitsDetach(node) {
			return clusterv1.MachineDeletingWaitingForVolumeDetachReason
		}
	}
	if hasHook(machine, clusterv1.PreTerminateDeleteHookAnnotationPrefix) {
		start(tick, &progress.WaitForPreTerminateHookStartTime)
		return clusterv1.MachineDeletingWaitingForPreTerminateHookReason
	}
	if host != nil {
		d.management.Remove(host)
		return clusterv1.MachineDeletingWaitingForInfrastructureDeletionReason
	}
	if gateOpen && node != nil {
		d.workload.Remove(node)
	}
	return clusterv1.MachineDeletingDeletionCompletedReason
}

// mayTouchNode is the gate. While it is closed, pre-drain hooks, the drain and the deletion of the Node are skipped.
func (d *deletions) mayTouchNode(cluster *clusterv1.Cluster, machine *clusterv1.Machine) bool {
	if isDeleting(cluster) || !machine.Status.NodeRef.IsDefined() {
		return false
	}
	ref := cluster.Spec.ControlPlaneRef
	if controlPlane := d.management.FindAnyVersion(ref.GroupKind(), cluster.Namespace, ref.Name); controlPlane != nil && isDeleting(controlPlane) {
		return false
	}
	return slices.ContainsFunc(d.machinesOf(cluster), func(other *clusterv1.Machine) bool {
		return isControlPlane(other) && !isDeleting(other)
	})
}

func (d *deletions) report(tick *Tick, machine *clusterv1.Machine, progress clusterv1.MachineDeletionStatus, reason string) *clusterv1.Machine {
	if machine.Status.Deletion == nil || *machine.Status.Deletion != progress {
		machine = kube.Edit(d.management, machine, func(machine *clusterv1.Machine) {
			machine.Status.Deletion = &progress
			machine.Status.Phase = string(clusterv1.MachinePhaseDeleting)
		})
	}
	return setCondition(d.management, tick, machine, clusterv1.MachineDeletingCondition, true, reason)
}

func hasHook(machine *clusterv1.Machine, prefix string) bool {
	for key := range machine.Annotations {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}

func start(tick *Tick, since *metav1.Time) {
	if since.IsZero() {
		*since = tick.stamp()
	}
}

// timedOut starts a step's clock, and reports whether its timeout is over. That is noticed only at a retry.
func timedOut(tick *Tick, since *metav1.Time, timeout *int32) bool {
	start(tick, since)
	return ptr.Deref(timeout, 0) > 0 && !tick.Now.Before(since.Add(seconds(*timeout)))
}
