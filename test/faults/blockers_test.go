package faults

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

// isTrue checks a blocker against the simulator's truth. It knows the obstacles that a random world can have.
func isTrue(r *rig.Rig, node string, blocker v1alpha1.Blocker) bool {
	if blocker.Reason == v1alpha1.BlockerSatelliteOffline && isOutOfTouch(r, node) {
		return true
	}
	if blocker.Reason == v1alpha1.BlockerSatelliteUnresponsive && blocker.Subject == "" {
		return isHung(r, node)
	}
	if blocker.Reason == v1alpha1.BlockerNotBack {
		return isUnreachable(r.Node(node))
	}
	if vm := vmNamed(r, blocker.Subject); vm != nil {
		return isTrueOfVM(r, node, vm, blocker.Reason)
	}
	subject, snapshotName, _ := strings.Cut(blocker.Subject, "@")
	v := r.World.Volume(strings.TrimPrefix(strings.TrimPrefix(subject, world.Namespace+"/"), "pvc-"))
	if v == nil {
		return false
	}
	return isTrueOfStorage(r, node, definitionOf(r, v), blocker.Reason) || isTrueOfVolume(r, node, v, snapshotName, blocker.Reason)
}

// isTrueOfStorage knows the blockers that follow from the state of a volume's replicas alone.
func isTrueOfStorage(r *rig.Rig, node string, definition linstorsim.Definition, reason v1alpha1.BlockerReason) bool {
	switch reason {
	case v1alpha1.BlockerSatelliteOffline:
		return runsUnseen(r, definition) || cannotShip(r, definition)
	case v1alpha1.BlockerSatelliteUnresponsive:
		return slices.ContainsFunc(definition.Replicas, func(replica linstorsim.Replica) bool { return isHung(r, replica.Node) })
	case v1alpha1.BlockerLinkDown:
		return hasBrokenLink(definition)
	case v1alpha1.BlockerNoQuorum:
		return hasBrokenLink(definition) || len(definition.Replicas) == 2 && slices.Contains(definition.DiskfulNodes(), node) && definition.Props[linstorsim.PropQuorum] == "majority"
	case v1alpha1.BlockerNoCurrentCopy:
		return mayLackWrites(definition)
	case v1alpha1.BlockerNoGoodCopy:
		// A target that finished unseen cannot be told from an empty one once its source is gone.
		targets := r.Referee.Targets(definition.Name)
		return !slices.ContainsFunc(definition.Replicas, func(replica linstorsim.Replica) bool {
			return usable(replica) && !slices.Contains(targets, replica.Node)
		})
	case v1alpha1.BlockerPeerUnhealthy:
		return hasUnusablePeer(definition, node) || lacksVoteForReimage(r, definition, node) || hasDrainedPeer(r, definition, node)
	case v1alpha1.BlockerCopyStalled:
		return orderIsStuck(definition)
	default:
		return false
	}
}

func isTrueOfVolume(r *rig.Rig, node string, v *world.Volume, snapshotName string, reason v1alpha1.BlockerReason) bool {
	definition := definitionOf(r, v)
	here, _ := definition.Replica(node)
	switch reason {
	case v1alpha1.BlockerNoTarget:
		return !hasTarget(r, v, node)
	case v1alpha1.BlockerNoCommonNode:
		return !hasCommonNode(r, v, node)
	case v1alpha1.BlockerReplicaOwed:
		return isOwed(r, v, node)
	case v1alpha1.BlockerDeletionStuck:
		// A pod may have been given a new claim, and so another definition.
		return definition.Deleting || r.Volume(v.Name).Deleting || r.Claim(v.Name) != nil && r.Claim(v.Name).DeletionTimestamp != nil
	case v1alpha1.BlockerAffinityNotUpdated:
		return v.LocalOnly && r.World.NoAffinityController
	case v1alpha1.BlockerNotReplicable:
		return v.NoDRBD
	case v1alpha1.BlockerInUseWithoutPV:
		return v.NoPV && here.InUse
	case v1alpha1.BlockerHeldByWorkload:
		return (v.DaemonSet || v.Access == world.NFS) && here.InUse
	case v1alpha1.BlockerShipmentFailed:
		return isLost(r, v, snapshotName)
	case v1alpha1.BlockerLastSnapshotCopy:
		return isLastCopy(r, v, snapshotName, node)
	default:
		return false
	}
}

func usable(replica linstorsim.Replica) bool { return replica.Good() && replica.Online }

func isHung(r *rig.Rig, node string) bool {
	satellite, _ := r.Linstor.Node(node)
	return satellite.Hung && satellite.Online
}

// isSound reports whether a node's satellite answers and its DRBD can connect.
func isSound(r *rig.Rig, node string) bool {
	satellite, _ := r.Linstor.Node(node)
	return satellite.Online && !satellite.Hung && !satellite.Cut
}

// hasBrokenLink reports whether a disk has no connection to another replica, although both hosts run.
func hasBrokenLink(definition linstorsim.Definition) bool {
	return slices.ContainsFunc(definition.Replicas, func(a linstorsim.Replica) bool {
		return a.Diskful && a.Host == linstorsim.HostUp && slices.ContainsFunc(definition.Replicas, func(b linstorsim.Replica) bool {
			return b.Node != a.Node && b.Host == linstorsim.HostUp && !slices.Contains(a.Linked, b.Node)
		})
	})
}

// mayLackWrites reports whether a disk is out of sight, while no survivor takes writes.
func mayLackWrites(definition linstorsim.Definition) bool {
	unseen := slices.ContainsFunc(definition.Replicas, func(replica linstorsim.Replica) bool { return replica.Diskful && !replica.Online })
	written := slices.ContainsFunc(definition.Replicas, func(replica linstorsim.Replica) bool { return replica.InUse && replica.Online && replica.Quorum })
	return unseen && !written
}

func hasUnusablePeer(definition linstorsim.Definition, node string) bool {
	return slices.ContainsFunc(definition.Replicas, func(peer linstorsim.Replica) bool { return peer.Node != node && peer.Diskful && !usable(peer) })
}

// lacksVoteForReimage reports whether a Machine asks to keep its disks while a diskless voter of the volume is offline.
func lacksVoteForReimage(r *rig.Rig, definition linstorsim.Definition, node string) bool {
	return r.Machine(node) != nil && r.Machine(node).Annotations[v1alpha1.KeepDisksAnnotation] != "" &&
		slices.ContainsFunc(definition.Replicas, func(peer linstorsim.Replica) bool { return peer.Node != node && !peer.Client && !peer.Online })
}

// hasDrainedPeer reports whether another replica is on a cordoned node that nothing keeps from being taken down.
func hasDrainedPeer(r *rig.Rig, definition linstorsim.Definition, node string) bool {
	return slices.ContainsFunc(definition.Replicas, func(peer linstorsim.Replica) bool {
		return peer.Node != node && r.Node(peer.Node) != nil && r.Node(peer.Node).Spec.Unschedulable && !r.Guarded(peer.Node)
	})
}

// orderIsStuck reports whether an order for a disk is pending, which LINSTOR resumes only with every node online and a pool that works.
func orderIsStuck(definition linstorsim.Definition) bool {
	absent := slices.ContainsFunc(definition.Replicas, func(peer linstorsim.Replica) bool { return !peer.Online })
	return slices.ContainsFunc(definition.Replicas, func(replica linstorsim.Replica) bool {
		return slices.Contains(replica.Flags, "DISK_ADD_REQUESTED") && (absent || replica.State == linstorsim.Lost)
	})
}

// runsUnseen reports whether LINSTOR sees no good replica of a volume, although one may be running.
func runsUnseen(r *rig.Rig, definition linstorsim.Definition) bool {
	return !slices.ContainsFunc(definition.Replicas, usable) &&
		slices.ContainsFunc(definition.DiskfulNodes(), func(peer string) bool { return isOutOfTouch(r, peer) })
}

// cannotShip reports whether snapshots are to be moved, while a node that has a part of their volume is offline.
func cannotShip(r *rig.Rig, definition linstorsim.Definition) bool {
	offline := func(node string) bool {
		satellite, _ := r.Linstor.Node(node)
		return !satellite.Online || satellite.Hung
	}
	return r.Policy().Spec.Snapshots == v1alpha1.SnapshotsMove && slices.ContainsFunc(definition.Snapshots, func(snapshot linstorsim.Snapshot) bool {
		return slices.ContainsFunc(snapshot.Nodes, offline) ||
			slices.ContainsFunc(definition.Replicas, func(replica linstorsim.Replica) bool { return offline(replica.Node) })
	})
}

func isOwed(r *rig.Rig, v *world.Volume, node string) bool {
	kept := slices.DeleteFunc(slices.Clone(definitionOf(r, v).Replicas), func(replica linstorsim.Replica) bool {
		writtenOff := replica.Node == node && !r.Hooks(node).PreDrain
		return !usable(replica) || writtenOff || replica.Node != node && !stays(r, replica.Node)
	})
	return len(kept) < len(v.Replicas) && !hasTarget(r, v, "")
}

func isLost(r *rig.Rig, v *world.Volume, name string) bool {
	return !slices.ContainsFunc(r.Volume(v.Name).Snapshots, func(snapshot linstorsim.Snapshot) bool { return snapshot.Name == name && len(snapshot.Intact) > 0 })
}

// isOutOfTouch reports whether a satellite is offline although its host is up, or no other is left to witness its death.
func isOutOfTouch(r *rig.Rig, node string) bool {
	satellite, _ := r.Linstor.Node(node)
	witnessed := slices.ContainsFunc(r.Linstor.Nodes(), func(other linstorsim.Node) bool { return other.Online && !other.Hung })
	return !satellite.Online && (satellite.Host == linstorsim.HostUp || !witnessed)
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
	// LINSTOR does not show whether a snapshot has survived on a disk that DRBD has dropped.
	keeps := func(holder string) bool {
		replica, _ := definition.Replica(holder)
		return holder != node && stays(r, holder) && !isHung(r, holder) && replica.State != linstorsim.Lost
	}
	if i < 0 || slices.ContainsFunc(definition.Snapshots[i].Intact, keeps) {
		return false
	}
	satellite, _ := r.Linstor.Node(node)
	switch r.Policy().Spec.Snapshots {
	case v1alpha1.SnapshotsDiscard:
		return false
	case v1alpha1.SnapshotsMove:
		here, _ := definition.Replica(node)
		// A snapshot can only go where the volume is.
		noRoom := slices.ContainsFunc(definition.DiskfulNodes(), func(peer string) bool {
			return !slices.Contains(v.Replicas, peer) && r.Linstor.Pools(peer)[0].Free < int64(v.Size)*int64(len(v.Snapshots))
		})
		return noRoom || !here.Good() || r.World.LinstorVersion == versionWithoutShipping || v.NoDRBD || !satellite.Online ||
			isSick(r, definition) || !hasTarget(r, v, node)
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
		// A replica that LINSTOR's balancer has added before the removal began raises the wanted count.
		spare -= max(len(v.Replicas), r.Referee.Wanted(v.ResourceName())) - 1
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
	if !stays(r, node) || !isSound(r, node) || slices.Contains(definition.DiskfulNodes(), node) || r.Node(node).Spec.Unschedulable ||
		metav1.HasAnnotation(r.Machine(node).ObjectMeta, clusterv1.DeleteMachineAnnotation) {
		return false
	}
	// A node that stays is closed only for a maintenance, which lasts while it is blocked. That blocker is checked by itself.
	if satellite, _ := r.Linstor.Node(node); satellite.Props[linstorsim.PropAutoplaceTarget] == "false" && len(r.Blockers(node)) > 0 {
		return false
	}
	if !slices.ContainsFunc(definition.Replicas, func(source linstorsim.Replica) bool {
		return source.Reported == linstorsim.UpToDate && isSound(r, source.Node)
	}) &&
		isSick(r, definition) {
		return false
	}
	if slices.ContainsFunc(definition.Replicas, func(source linstorsim.Replica) bool { return source.RefusesQuorum }) {
		return false
	}
	// Other volumes may have been promised the room first, and a tenth of the pool has to stay free.
	var needed world.Bytes
	for i := range r.World.Volumes {
		if other := &r.World.Volumes[i]; !slices.Contains(definitionOf(r, other).DiskfulNodes(), node) {
			needed += other.Size * world.Bytes(1+len(other.Snapshots))
		}
	}
	pool := r.Linstor.Pools(node)[0]
	if pool.Failed || pool.Free-pool.Capacity/10 < int64(needed+needed/8) {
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
