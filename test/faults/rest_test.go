package faults

import (
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

// checkRest fails a trial whose world has come to rest short of its end without cause.
// It returns a word for how the world ended.
func checkRest(t *trial, r *rig.Rig) string {
	var held []string
	for _, machine := range r.Machines() {
		if machine.DeletionTimestamp != nil {
			held = append(held, machine.Status.NodeRef.Name)
		}
	}
	var reasons []string
	if len(cannotReturn(t, r)) > 0 {
		reasons = append(reasons, "a node that cannot return")
	} else if len(held) == 0 {
		return checkFinished(t, r)
	}

	for _, node := range held {
		for _, blocker := range r.Blockers(node) {
			if !isTrue(r, node, blocker) {
				t.Fatalf("false blocker %s: of %s: %s", blocker.Reason, node, blocker.Message)
			}
			reasons = append(reasons, string(blocker.Reason))
		}
		if strings.Contains(r.State(node).Message, "last schedulable node") && !hasRoomForPods(r) {
			reasons = append(reasons, "the want of another schedulable node")
		}
	}
	// A node that has no blocker of its own may only be waiting for one that has.
	for _, node := range held {
		if state := r.State(node); len(reasons) == 0 || state.Reason == v1alpha1.ErrorReason || r.Hooks(node) == rig.NoHooks {
			t.Fatalf("stuck without a blocker: %s is %s (%s)", node, state.Reason, state.Message)
		}
	}
	return "blocked by " + slices.Min(reasons)
}

// deletionsBlock is when a volume that does not go away has become a blocker.
const deletionsBlock = 11 * time.Minute

func awaitsDeletion(record *v1alpha1.NodeEvacuation) bool {
	return slices.ContainsFunc(record.Status.Volumes, func(v v1alpha1.VolumeStatus) bool { return strings.HasPrefix(v.Message, "deleted;") })
}

// lossesTakeEffect allows for the two minutes in which an accepted loss waits for an offline satellite to return.
// That wait starts again if the affinity controller replaces the PV meanwhile.
const lossesTakeEffect = 6 * time.Minute

// slowestBoot is how long an accepted loss also waits for a node that has gone down in its maintenance.
const slowestBoot = 30 * time.Minute

// checkRemedies accepts each loss that a blocker offers as its way out, and fails the trial if that blocker stays.
func checkRemedies(t *trial, r *rig.Rig) {
	accepted := map[*clusterv1.Machine][]string{}
	for _, machine := range r.Machines() {
		if node := machine.Status.NodeRef.Name; machine.DeletionTimestamp != nil && len(offeredLosses(r, node)) > 0 {
			accepted[machine] = offeredLosses(r, node)
			r.Annotate(node, v1alpha1.AcceptDataLossAnnotation, strings.Join(accepted[machine], ","))
		}
	}
	if len(accepted) == 0 {
		return
	}
	if slices.ContainsFunc(r.Nodes(), func(node *corev1.Node) bool {
		return isUnreachable(node) && node.Annotations[v1alpha1.MaintainStatusAnnotation] != ""
	}) {
		r.Run(slowestBoot)
	}
	r.Run(lossesTakeEffect)
	mustBeEmpty(t, "promises broken after a loss was accepted", r.Verdict())
	for machine, losses := range accepted {
		if node := machine.Status.NodeRef.Name; r.Machine(node) != nil && r.Machine(node).UID == machine.UID {
			again := slices.DeleteFunc(offeredLosses(r, node), func(loss string) bool { return !slices.Contains(losses, loss) })
			mustBeEmpty(t, "accepted losses that still block", again)
		}
	}
}

func offeredLosses(r *rig.Rig, node string) (losses []string) {
	for _, blocker := range r.Blockers(node) {
		if _, offer, found := strings.Cut(blocker.Message, v1alpha1.AcceptDataLossAnnotation+"="); found {
			losses = append(losses, strings.Fields(offer)[0])
		}
	}
	return losses
}

// checkFinished is for a world in which no Machine is held. Only a dead host that nobody has deleted, a failed
// disk, a cut, a hang or a lack of nodes excuses anything that is unfinished.
func checkFinished(t *trial, r *rig.Rig) string {
	unfinished := r.Referee.Unfinished()
	if len(unfinished) == 0 {
		return "finished"
	}
	if slices.ContainsFunc(r.Nodes(), isUnreachable) {
		return "finished but for a dead node"
	}
	for i := range r.World.Volumes {
		v := &r.World.Volumes[i]
		definition := definitionOf(r, v)
		owed := len(definition.DiskfulNodes()) < len(v.Replicas) && !hasTarget(r, v, "")
		// A disk that fails on a node that stays is not decant's to repair.
		failed := slices.ContainsFunc(definition.Replicas, func(replica linstorsim.Replica) bool {
			return replica.State == linstorsim.Lost && slices.Contains(v.Replicas, replica.Node) && stays(r, replica.Node)
		})
		failed = failed || isSick(r, definition)
		stranded := v.LocalOnly && (r.World.NoAffinityController || cordonedFromTheStart(r, v, definition.DiskfulNodes())) ||
			!hasRoomForPods(r) || awaitsProvisioning(r, v)
		unfinished = slices.DeleteFunc(unfinished, func(item string) bool {
			pod := strings.HasPrefix(item, "pod default/"+podOwner(v)+"-0 ")
			return (owed || failed) && (pod || slices.Contains(strings.Fields(item), definition.Name) || strings.Contains(item, "default/"+v.Name)) || stranded && pod
		})
	}
	for _, machine := range r.Machines() {
		if node := machine.Status.NodeRef.Name; machine.Annotations[v1alpha1.KeepDisksAnnotation] != "" && cannotCatchUp(r, node) {
			unfinished = slices.DeleteFunc(unfinished, func(item string) bool {
				return strings.HasPrefix(item, "LINSTOR node "+node+" ") || strings.Contains(item, "decant-witness-")
			})
		}
	}
	mustBeEmpty(t, "unfinished", unfinished)
	return "finished but for a lack of nodes or disks"
}

// cannotCatchUp reports whether a host that is back from a reimage has a failed pool, is cut off or hung, or has a volume with a replica that is.
func cannotCatchUp(r *rig.Rig, node string) bool {
	return !isSound(r, node) || r.Linstor.Pools(node)[0].Failed || slices.ContainsFunc(r.World.Volumes, func(v world.Volume) bool {
		definition := definitionOf(r, &v)
		return slices.Contains(definition.DiskfulNodes(), node) && isSick(r, definition)
	})
}

// isSick reports whether a volume has a replica that is cut off or on a hung satellite, or has been written on both sides of a cut.
func isSick(r *rig.Rig, definition linstorsim.Definition) bool {
	return definition.Diverged || slices.ContainsFunc(definition.Replicas, func(replica linstorsim.Replica) bool {
		return replica.Online && !isSound(r, replica.Node)
	})
}

func isUnreachable(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnreachable })
}

// cordonedFromTheStart reports whether all these nodes still have the replica and the cordon that the world gave them.
// A maintenance leaves such a cordon on. While its workload is stopped, a volume has no pod to keep it off such a node.
func cordonedFromTheStart(r *rig.Rig, v *world.Volume, nodes []string) bool {
	var set appsv1.StatefulSet
	wasStopped := r.Workload.Get(context.Background(), client.ObjectKey{Namespace: world.Namespace, Name: podOwner(v)}, &set) == nil && set.Generation > 1
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(node string) bool {
		given := slices.ContainsFunc(r.World.Pools, func(pool world.Pool) bool { return slices.Contains(pool.Cordoned, node) })
		return !given || !wasStopped && !slices.Contains(v.Replicas, node) || r.Node(node) == nil || !r.Node(node).Spec.Unschedulable
	})
}

func hasRoomForPods(r *rig.Rig) bool {
	return slices.ContainsFunc(r.Nodes(), func(node *corev1.Node) bool { return stays(r, node.Name) && !node.Spec.Unschedulable })
}

// awaitsProvisioning reports whether the action Delete has left a claim that CSI cannot fill on the nodes that remain.
func awaitsProvisioning(r *rig.Rig, v *world.Volume) bool {
	claim := r.Claim(v.Name)
	return v.Annotations[actionAnnotation] == "Delete" && claim != nil && claim.Spec.VolumeName == ""
}

func podOwner(v *world.Volume) string {
	if v.PodOf != "" {
		return v.PodOf
	}
	return v.Name
}
