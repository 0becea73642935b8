package v1alpha1

// BlockerReason is a stable name for a kind of obstacle. docs/troubleshooting.md has an entry for each.
type BlockerReason string

// Blockers that concern the cluster or the node.
const (
	// BlockerLinstorDisabled: the policy says that there is no LINSTOR, but the cluster has LINSTOR volumes.
	BlockerLinstorDisabled BlockerReason = "LinstorDisabled"
	// BlockerWrongLinstor: the LINSTOR controller knows none of the cluster's volumes.
	BlockerWrongLinstor BlockerReason = "WrongLinstor"
	// BlockerUnsupportedVersion: the LINSTOR controller is too old.
	BlockerUnsupportedVersion BlockerReason = "UnsupportedVersion"
	// BlockerPolicyMissing: the policy that a held Machine finishes under is gone.
	BlockerPolicyMissing BlockerReason = "PolicyMissing"
	// BlockerSatelliteOffline: the node's satellite is not online, and the node is not provably dead.
	BlockerSatelliteOffline BlockerReason = "SatelliteOffline"
	// BlockerSatelliteUnknown: the node has no satellite of its name, and one that has storage belongs to no known node.
	BlockerSatelliteUnknown BlockerReason = "SatelliteUnknown"
	// BlockerNodeReplaced: the Node of the Machine's name belongs to a host that no Machine claims.
	BlockerNodeReplaced BlockerReason = "NodeReplaced"
	// BlockerCompetingEvacuation: the Piraeus operator is set to evacuate this node too.
	BlockerCompetingEvacuation BlockerReason = "CompetingEvacuation"
	// BlockerNewerFormat: a newer decant has left state that this one cannot read.
	BlockerNewerFormat BlockerReason = "NewerFormat"
)

// Blockers that concern one volume or snapshot.
const (
	// BlockerNoTarget: no node can take a replica.
	BlockerNoTarget BlockerReason = "NoTarget"
	// BlockerNoCommonNode: no one node can hold all local-only volumes of a pod.
	BlockerNoCommonNode BlockerReason = "NoCommonNode"
	// BlockerInvalidRule: a placement rule cannot be evaluated.
	BlockerInvalidRule BlockerReason = "InvalidRule"
	// BlockerNotReplicable: the volume has no DRBD layer.
	BlockerNotReplicable BlockerReason = "NotReplicable"
	// BlockerLocalVolume: a volume that is not LINSTOR's has its data on the node.
	BlockerLocalVolume BlockerReason = "LocalVolume"
	// BlockerNoGoodCopy: no reachable replica is complete.
	BlockerNoGoodCopy BlockerReason = "NoGoodCopy"
	// BlockerNoCurrentCopy: a dead node may have newer data than the survivors.
	BlockerNoCurrentCopy BlockerReason = "NoCurrentCopy"
	// BlockerLinkDown: DRBD has no connection between two replicas.
	BlockerLinkDown BlockerReason = "LinkDown"
	// BlockerSatelliteUnresponsive: a satellite is online, but does not answer.
	BlockerSatelliteUnresponsive BlockerReason = "SatelliteUnresponsive"
	// BlockerPeerUnhealthy: a replica on another node is not proven and is not catching up.
	BlockerPeerUnhealthy BlockerReason = "PeerUnhealthy"
	// BlockerReplicaOwed: the volume still lacks a replica from an earlier removal.
	BlockerReplicaOwed BlockerReason = "ReplicaOwed"
	// BlockerInvalidAction: the volume's evacuation action is not one of the three.
	BlockerInvalidAction BlockerReason = "InvalidAction"
	// BlockerAffinityNotUpdated: nothing updates a PV's node affinity.
	BlockerAffinityNotUpdated BlockerReason = "AffinityNotUpdated"
	// BlockerInUseWithoutPV: something outside Kubernetes uses the volume on this node.
	BlockerInUseWithoutPV BlockerReason = "InUseWithoutPV"
	// BlockerControllerNeedsVolume: the LINSTOR controller runs here on a LINSTOR volume.
	BlockerControllerNeedsVolume BlockerReason = "ControllerNeedsVolume"
	// BlockerHeldByWorkload: a pod that no drain evicts, or an NFS export, uses the replica.
	BlockerHeldByWorkload BlockerReason = "HeldByWorkload"
	// BlockerReplicaStateUnknown: LINSTOR does not say whether the node's replica is in use.
	BlockerReplicaStateUnknown BlockerReason = "ReplicaStateUnknown"
	// BlockerCopyStalled: a copy makes no progress.
	BlockerCopyStalled BlockerReason = "CopyStalled"
	// BlockerDeletionStuck: a volume that was deleted does not go away.
	BlockerDeletionStuck BlockerReason = "DeletionStuck"
	// BlockerLastSnapshotCopy: the node holds a snapshot's last copy.
	BlockerLastSnapshotCopy BlockerReason = "LastSnapshotCopy"
	// BlockerShipmentFailed: a snapshot could not be shipped, or was lost on the way.
	BlockerShipmentFailed BlockerReason = "ShipmentFailed"
)

// Blockers of a maintenance.
const (
	// BlockerInvalidRequest: a selector, expression or annotation in the request cannot be read.
	BlockerInvalidRequest BlockerReason = "InvalidRequest"
	// BlockerNodeNotFound: the cluster has no Node of that name.
	BlockerNodeNotFound BlockerReason = "NodeNotFound"
	// BlockerLastReplica: the node has a volume's only replica.
	BlockerLastReplica BlockerReason = "LastReplica"
	// BlockerNoQuorum: a volume would lose its quorum without the node.
	BlockerNoQuorum BlockerReason = "NoQuorum"
	// BlockerVolumeInUse: a volume stays attached or open on the node.
	BlockerVolumeInUse BlockerReason = "VolumeInUse"
	// BlockerNotBack: the node has been down for too long.
	BlockerNotBack BlockerReason = "NotBack"
	// BlockerPodNotEvictable: the drain's rules say that a pod blocks it.
	BlockerPodNotEvictable BlockerReason = "PodNotEvictable"
	// BlockerDrainFailed: a pod has not gone in time.
	BlockerDrainFailed BlockerReason = "DrainFailed"
)

// Blockers that concern VMs. A VM whose LiveMigratable condition is false blocks with that condition's reason.
const (
	// BlockerLastHealthyReplica: the node has the only good replica of a running VM's disk, and it is not moved.
	BlockerLastHealthyReplica BlockerReason = "LastHealthyReplica"
	// BlockerCDRomOrContainerDiskPresent: the VM has a disk that older versions of KubeVirt cannot migrate.
	BlockerCDRomOrContainerDiskPresent BlockerReason = "CDRomOrContainerDiskPresent"
	// BlockerNodeSchedulingRequirementsNotMet: no node that stays can run the VM.
	BlockerNodeSchedulingRequirementsNotMet BlockerReason = "NodeSchedulingRequirementsNotMet"
	// BlockerNotMigratable: KubeVirt does not call the VM migratable, and gives no other reason.
	BlockerNotMigratable BlockerReason = "NotMigratable"
	// BlockerEvictionShutsDown: the VM's eviction strategy is None.
	BlockerEvictionShutsDown BlockerReason = "EvictionShutsDown"
	// BlockerMigrationFailed: the VM's migration has failed too often.
	BlockerMigrationFailed BlockerReason = "MigrationFailed"
	// BlockerNoVirtualMachine: a VMI would have to be stopped, but has no VM to start it again.
	BlockerNoVirtualMachine BlockerReason = "NoVirtualMachine"
	// BlockerInvalidStrategy: the VM's maintain-mode-strategy is not one of the four.
	BlockerInvalidStrategy BlockerReason = "InvalidStrategy"
)
