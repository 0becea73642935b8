package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// FailedOverCondition is set on a Node that is down, while the policy has nodeDown. It says what was done, or why not.
const FailedOverCondition = "FailedOver"

// NodeDown lets the VMs and chosen pods of a node that is down start elsewhere.
type NodeDown struct {
	// after is how long the Node must have been other than Ready. The default is 1m.
	//
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') && duration(self) >= duration('0s'))",message="must be a duration such as 30s, 5m or 48h; there is no unit for days"
	After *metav1.Duration `json:"after,omitempty"`

	// podSelector chooses the pods that are failed over as well as the VMs; {} is all that have a controller. Left out, none is.
	//
	// +optional
	PodSelector *metav1.LabelSelector `json:"podSelector,omitempty"`

	// maxDown is a count, or a percentage of all Nodes rounded down. While more nodes than that are down, nothing is
	// failed over. One is always allowed. The default is 20%.
	//
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? (self >= 0 && self <= 2147483647) : self.matches('^([0-9]{1,9}|(100|[1-9]?[0-9])%)$')",message="must be a count of 0 or more, or a percentage up to 100%"
	MaxDown *intstr.IntOrString `json:"maxDown,omitempty"`

	// withoutEvidence fails over although the old node may still be writing. That can corrupt data.
	//
	// +optional
	WithoutEvidence bool `json:"withoutEvidence,omitempty"`
}

// PromotionWaitingCondition is set on the control-plane Nodes while they are too few and no worker can be promoted. It says why.
const PromotionWaitingCondition = "PromotionWaiting"

// PromotionAllowedCondition is false on a governed cluster where promotion is refused.
const PromotionAllowedCondition = "PromotionAllowed"

// Reasons of the PromotionAllowed condition.
const (
	AllowedReason              = "Allowed"
	ControlPlaneProviderReason = "ControlPlaneProvider"
)

// Promotion turns workers into control-plane nodes. It is refused for a Cluster that has a control-plane provider.
type Promotion struct {
	// controlPlaneNodes is how many the cluster should have.
	//
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=9
	ControlPlaneNodes int32 `json:"controlPlaneNodes"`

	// nodeSelector chooses the workers that may be promoted. Left out, all may.
	//
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// jobTemplate has the metadata and spec of the Job that promotes a node. Its namespace is kube-system by default.
	// The Job's pod runs on that node, with the node's name in DECANT_NODE_NAME.
	//
	// +required
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	JobTemplate runtime.RawExtension `json:"jobTemplate"`
}
