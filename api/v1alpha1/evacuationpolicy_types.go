package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ActiveCondition is true on a policy that governs every cluster it selects.
const ActiveCondition = "Active"

// Reasons of the Active condition.
const (
	ActiveReason            = "Active"
	NoClusterSelectedReason = "NoClusterSelected"
	OverruledReason         = "Overruled"
	InvalidSelectorReason   = "InvalidSelector"
	DeletingReason          = "Deleting"
)

// SnapshotPolicy says what happens to a snapshot whose last copy is on a leaving node.
//
// +kubebuilder:validation:Enum=Hold;Move;Discard
type SnapshotPolicy string

const (
	// SnapshotsHold blocks the removal and names the snapshot.
	SnapshotsHold SnapshotPolicy = "Hold"
	// SnapshotsMove ships the snapshot to another node.
	SnapshotsMove SnapshotPolicy = "Move"
	// SnapshotsDiscard deletes the snapshot.
	SnapshotsDiscard SnapshotPolicy = "Discard"
)

// EvacuationPolicySpec selects clusters and says how their nodes are emptied.
type EvacuationPolicySpec struct {
	// clusterSelector selects Clusters in this namespace; {} selects all of them.
	// If two policies select one Cluster, the older one governs it.
	//
	// +required
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, (has(e.values) && size(e.values) > 0) ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])",message="operator must be In or NotIn with values, or Exists or DoesNotExist without"
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// machineSelector selects the Machines to protect. Left out, all are protected.
	//
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, (has(e.values) && size(e.values) > 0) ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])",message="operator must be In or NotIn with values, or Exists or DoesNotExist without"
	MachineSelector *metav1.LabelSelector `json:"machineSelector,omitempty"`

	// linstor says how to reach the cluster's LINSTOR controller.
	//
	// +optional
	Linstor LinstorAccess `json:"linstor,omitempty,omitzero"`

	// maxConcurrentEvacuations is how many nodes of a cluster are emptied at once: a count, or a percentage
	// of its protected Machines, rounded up. 0 is unlimited. The default is 1.
	//
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? (self >= 0 && self <= 2147483647) : self.matches('^(100|[1-9][0-9]?)%$')",message="must be a count of 0 or more, or a percentage from 1% to 100%"
	// +kubebuilder:default=1
	MaxConcurrentEvacuations *intstr.IntOrString `json:"maxConcurrentEvacuations,omitempty"`

	// maxConcurrentSyncs is how many copies decant runs at once in a cluster. 0 is unlimited. The default is 8.
	//
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:default=8
	MaxConcurrentSyncs *int32 `json:"maxConcurrentSyncs,omitempty"`

	// maxConcurrentSyncsPerNode is how many copies decant runs at once onto one node. 0 is unlimited. The default is 4.
	//
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:default=4
	MaxConcurrentSyncsPerNode *int32 `json:"maxConcurrentSyncsPerNode,omitempty"`

	// minReplicas lets a node go although no other node can take a replica, as long as this many UpToDate
	// copies remain (or all of them, for a volume that has fewer). The replica is then owed, and placed as soon
	// as a node can take it. Left out, such a removal is blocked.
	//
	// +optional
	// +kubebuilder:validation:Minimum=1
	MinReplicas *int32 `json:"minReplicas,omitempty"`

	// offlineGracePeriod is how long a deleted Machine's node is seen dead before its replicas are rebuilt
	// without it. It starts again if LINSTOR was unreachable. The default is 5m.
	//
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') && duration(self) >= duration('0s'))",message="must be a duration such as 30s or 5m"
	// +kubebuilder:default="5m"
	OfflineGracePeriod *metav1.Duration `json:"offlineGracePeriod,omitempty"`

	// attachedVolumeReattachTimeout is how long, from the release of pre-drain, a copy waits to see where
	// a running pod goes. 0s does not wait. The default is 5m.
	//
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') && duration(self) >= duration('0s'))",message="must be a duration such as 30s or 5m"
	// +kubebuilder:default="5m"
	AttachedVolumeReattachTimeout *metav1.Duration `json:"attachedVolumeReattachTimeout,omitempty"`

	// unattachedVolumeAttachTimeout is how long, from the release of pre-drain, a copy waits to see where
	// a Pending pod goes. 0s does not wait. The default is 5m.
	//
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') && duration(self) >= duration('0s'))",message="must be a duration such as 30s or 5m"
	// +kubebuilder:default="5m"
	UnattachedVolumeAttachTimeout *metav1.Duration `json:"unattachedVolumeAttachTimeout,omitempty"`

	// snapshots says what happens to a snapshot whose last copy is on a leaving node. Hold, the default, blocks
	// the removal. Discard deletes the snapshot. Move ships it; LINSTOR can lose a snapshot whose shipment fails.
	//
	// +optional
	// +kubebuilder:default=Hold
	Snapshots SnapshotPolicy `json:"snapshots,omitempty"`

	// paused keeps every hook in place and changes nothing in the workload cluster or in LINSTOR.
	// Copies that have begun run to their end.
	//
	// +optional
	Paused bool `json:"paused,omitempty"`

	// observeOnly takes the hooks off live Machines and only reports what a removal would do.
	// A Machine that is already held finishes its removal.
	//
	// +optional
	ObserveOnly bool `json:"observeOnly,omitempty"`
}

// LinstorAccess says how to reach a LINSTOR controller.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.url) && has(self.disabled) && self.disabled)",message="url and disabled exclude each other"
type LinstorAccess struct {
	// url is the address of the LINSTOR controller, such as http://linstor.example.com:3370.
	//
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@ ]+/?$') && isURL(self)",message="must be http://HOST[:PORT] or https://HOST[:PORT], with no path and no credentials"
	URL string `json:"url,omitempty"`

	// disabled says that the cluster has no LINSTOR. Removals are blocked while it has LINSTOR volumes.
	//
	// +optional
	Disabled bool `json:"disabled,omitempty"`
}

// EvacuationPolicyStatus reports which clusters a policy governs.
type EvacuationPolicyStatus struct {
	// conditions has the type Active.
	//
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// clusters are the Clusters that this policy governs.
	//
	// +optional
	// +listType=map
	// +listMapKey=name
	Clusters []GovernedCluster `json:"clusters,omitempty"`
}

// GovernedCluster is a Cluster that a policy governs.
type GovernedCluster struct {
	// name is the Cluster's name.
	Name string `json:"name"`
}

// EvacuationPolicy turns decant on for clusters. With none, decant touches nothing.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io/move-hierarchy="
// +kubebuilder:printcolumn:name="Active",type=string,JSONPath=`.status.conditions[?(@.type=="Active")].status`
// +kubebuilder:printcolumn:name="Paused",type=boolean,JSONPath=`.spec.paused`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Active")].message`
type EvacuationPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec EvacuationPolicySpec `json:"spec"`
	// +optional
	Status EvacuationPolicyStatus `json:"status,omitempty,omitzero"`
}

// EvacuationPolicyList is a list of EvacuationPolicies.
//
// +kubebuilder:object:root=true
type EvacuationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []EvacuationPolicy `json:"items"`
}
