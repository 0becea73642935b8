package faults

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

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
	if len(held) == 0 {
		return checkFinished(t, r)
	}

	var reasons []string
	for _, node := range held {
		for _, blocker := range r.Blockers(node) {
			if !isTrue(r, node, blocker) {
				t.Fatalf("false blocker %s: of %s: %s", blocker.Reason, node, blocker.Message)
			}
			reasons = append(reasons, string(blocker.Reason))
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
	r.Run(time.Minute)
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
// disk or a lack of nodes excuses anything that is unfinished.
func checkFinished(t *trial, r *rig.Rig) string {
	unfinished := r.Referee.Unfinished()
	if len(unfinished) == 0 {
		return "finished"
	}
	if slices.ContainsFunc(r.Linstor.Nodes(), func(node linstorsim.Node) bool { return node.Host == linstorsim.HostDown }) {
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
		stranded := v.LocalOnly && r.World.NoAffinityController || !hasRoomForPods(r) || awaitsProvisioning(r, v)
		unfinished = slices.DeleteFunc(unfinished, func(item string) bool {
			pod := strings.HasPrefix(item, "pod default/"+podOwner(v)+"-0 ")
			return (owed || failed) && (pod || slices.Contains(strings.Fields(item), definition.Name) || strings.Contains(item, "default/"+v.Name)) || stranded && pod
		})
	}
	mustBeEmpty(t, "unfinished", unfinished)
	return "finished but for a lack of nodes or disks"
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

// isTrue checks a blocker against the simulator's truth. It knows the obstacles that a random world can have.
func isTrue(r *rig.Rig, node string, blocker v1alpha1.Blocker) bool {
	if blocker.Reason == v1alpha1.BlockerSatelliteOffline {
		satellite, _ := r.Linstor.Node(node)
		witnessed := slices.ContainsFunc(r.Linstor.Nodes(), func(other linstorsim.Node) bool { return other.Online })
		return !satellite.Online && (satellite.Host == linstorsim.HostUp || !witnessed)
	}
	subject, snapshotName, _ := strings.Cut(blocker.Subject, "@")
	v := r.World.Volume(strings.TrimPrefix(strings.TrimPrefix(subject, world.Namespace+"/"), "pvc-"))
	if v == nil {
		return false
	}
	definition := definitionOf(r, v)
	here, _ := definition.Replica(node)
	usable := func(replica linstorsim.Replica) bool { return replica.Good() && replica.Online }

	switch blocker.Reason {
	case v1alpha1.BlockerNoTarget:
		return !hasTarget(r, v, node)
	case v1alpha1.BlockerNoCommonNode:
		return !hasCommonNode(r, v, node)
	case v1alpha1.BlockerNoGoodCopy:
		return !slices.ContainsFunc(definition.Replicas, usable)
	case v1alpha1.BlockerPeerUnhealthy:
		return slices.ContainsFunc(definition.Replicas, func(peer linstorsim.Replica) bool { return peer.Node != node && peer.Diskful && !usable(peer) })
	case v1alpha1.BlockerReplicaOwed:
		kept := slices.DeleteFunc(slices.Clone(definition.Replicas), func(replica linstorsim.Replica) bool {
			return !usable(replica) || replica.Node != node && !stays(r, replica.Node)
		})
		return len(kept) < len(v.Replicas) && !hasTarget(r, v, "")
	case v1alpha1.BlockerAffinityNotUpdated:
		return v.LocalOnly && r.World.NoAffinityController
	case v1alpha1.BlockerNotReplicable:
		return v.NoDRBD
	case v1alpha1.BlockerInUseWithoutPV:
		return v.NoPV && here.InUse
	case v1alpha1.BlockerHeldByWorkload:
		return (v.DaemonSet || v.Access == world.NFS) && here.InUse
	case v1alpha1.BlockerShipmentFailed:
		return !slices.ContainsFunc(r.Volume(v.Name).Snapshots, func(snapshot linstorsim.Snapshot) bool { return snapshot.Name == snapshotName })
	case v1alpha1.BlockerLastSnapshotCopy:
		return isLastCopy(r, v, snapshotName, node)
	default:
		return false
	}
}

// definitionOf follows a volume's claim, which the action Delete binds to a new resource.
func definitionOf(r *rig.Rig, v *world.Volume) linstorsim.Definition {
	if pv := r.PV(v.Name); pv != nil {
		definition, _ := r.Linstor.Definition(pv.Spec.CSI.VolumeHandle)
		return definition
	}
	return r.Volume(v.Name)
}

// isLastCopy reports whether no node that stays has the snapshot, and the policy or the node's state keeps it from going.
func isLastCopy(r *rig.Rig, v *world.Volume, name, node string) bool {
	definition := r.Volume(v.Name)
	i := slices.IndexFunc(definition.Snapshots, func(snapshot linstorsim.Snapshot) bool { return snapshot.Name == name })
	if i < 0 || slices.ContainsFunc(definition.Snapshots[i].Intact, func(holder string) bool { return holder != node && stays(r, holder) }) {
		return false
	}
	satellite, _ := r.Linstor.Node(node)
	switch r.Policy().Spec.Snapshots {
	case v1alpha1.SnapshotsDiscard:
		return false
	case v1alpha1.SnapshotsMove:
		here, _ := definition.Replica(node)
		return !here.Good() || r.World.LinstorVersion == versionWithoutShipping || v.NoDRBD || !satellite.Online || !hasTarget(r, v, node)
	default:
		return true
	}
}

func stays(r *rig.Rig, node string) bool {
	satellite, _ := r.Linstor.Node(node)
	machine := r.Machine(node)
	return satellite.Online && machine != nil && machine.DeletionTimestamp == nil
}

// hasTarget reports whether a node is left to take a volume's replica after those that others may claim first:
// its other leaving holders, and for a leaving one the replicas that are owed.
func hasTarget(r *rig.Rig, v *world.Volume, leaving string) bool {
	spare := 0
	for _, node := range r.Nodes() {
		if couldTake(r, node.Name, v, leaving) {
			spare++
		}
	}
	if leaving != "" {
		spare -= len(v.Replicas) - 1
		for _, holder := range definitionOf(r, v).DiskfulNodes() {
			if stays(r, holder) {
				spare++
			}
		}
	}
	return spare > 0
}

// hasCommonNode reports whether one node has, or could take, every local-only volume of a volume's pod.
func hasCommonNode(r *rig.Rig, of *world.Volume, leaving string) bool {
	return slices.ContainsFunc(r.Machines(), func(machine *clusterv1.Machine) bool {
		node := machine.Status.NodeRef.Name
		return stays(r, node) && !slices.ContainsFunc(r.World.Volumes, func(v world.Volume) bool {
			definition := definitionOf(r, &v)
			movable := slices.Contains(definition.DiskfulNodes(), leaving) && couldTake(r, node, &v, leaving)
			return v.LocalOnly && podOwner(&v) == podOwner(of) && !slices.Contains(definition.GoodNodes(), node) && !movable
		})
	})
}

// couldTake reports whether a node plainly could take a volume's replica from the leaving node, or one that is owed.
// In doubt it says no, so that it never calls a true blocker false.
func couldTake(r *rig.Rig, node string, v *world.Volume, leaving string) bool {
	definition := definitionOf(r, v)
	if !stays(r, node) || slices.Contains(definition.DiskfulNodes(), node) || r.Node(node).Spec.Unschedulable {
		return false
	}
	// Other volumes may have been promised the room first.
	var needed world.Bytes
	for i := range r.World.Volumes {
		if other := &r.World.Volumes[i]; !slices.Contains(definitionOf(r, other).DiskfulNodes(), node) {
			needed += other.Size * world.Bytes(1+len(other.Snapshots))
		}
	}
	pool := r.Linstor.Pools(node)[0]
	if pool.Failed || pool.Free < int64(needed+needed/8) {
		return false
	}
	return !slices.ContainsFunc(definition.DiskfulNodes(), func(peer string) bool {
		return peer != leaving && breaksRule(r, v, node, peer) || r.Linstor.Pools(peer)[0].Provider != pool.Provider
	})
}

func breaksRule(r *rig.Rig, v *world.Volume, node, peer string) bool {
	sameZone := zoneOf(r, peer) == zoneOf(r, node)
	return v.ReplicasOnSame != nil && !sameZone || v.ReplicasOnDifferent != nil && sameZone
}

func zoneOf(r *rig.Rig, node string) string {
	satellite, _ := r.Linstor.Node(node)
	return satellite.Props["Aux/topology/"+zoneLabel]
}
