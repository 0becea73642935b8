package v1alpha1

// PodHandling says what a drain does about one kind of pod.
//
// +kubebuilder:validation:Enum=Evict;Skip;Block
type PodHandling string

const (
	// PodEvict evicts it.
	PodEvict PodHandling = "Evict"
	// PodSkip leaves it running, and the drain succeeds without it.
	PodSkip PodHandling = "Skip"
	// PodBlock evicts no pod at all while it is there.
	PodBlock PodHandling = "Block"
)

// DrainFailurePolicy says whether a drain goes on after it has failed.
//
// +kubebuilder:validation:Enum=Retry;Stop
type DrainFailurePolicy string

const (
	// DrainRetry goes on trying.
	DrainRetry DrainFailurePolicy = "Retry"
	// DrainStop evicts no more until the Node is annotated for a retry, or the drainSpec is changed.
	DrainStop DrainFailurePolicy = "Stop"
)

// DrainSpec says which pods are evicted, and how. Mirror pods, and pods labelled cluster.x-k8s.io/drain=skip, are always skipped.
type DrainSpec struct {
	// force evicts pods that have no controller. pods.unreplicated overrides it.
	//
	// +optional
	Force bool `json:"force,omitempty"`

	// deleteEmptyDir evicts pods that have an emptyDir volume. pods.emptyDir overrides it.
	//
	// +optional
	DeleteEmptyDir bool `json:"deleteEmptyDir,omitempty"`

	// podSelector is a label selector, such as app!=agent. Other pods are skipped.
	//
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	PodSelector string `json:"podSelector,omitempty"`

	// podEvictionFilters limit the drain to the pods that match one of them. Other pods are skipped.
	//
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	PodEvictionFilters []PodEvictionFilter `json:"podEvictionFilters,omitempty"`

	// pods says how each kind of pod is handled.
	//
	// +optional
	Pods PodRules `json:"pods,omitempty,omitzero"`

	// timeoutSeconds is how long evictions may be refused before the drain has failed. 0 is for ever. The default is 300.
	//
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:default=300
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`

	// maxGracePeriodSeconds shortens longer grace periods. Left out, each pod has its own; under a trigger, at most 480.
	//
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxGracePeriodSeconds *int32 `json:"maxGracePeriodSeconds,omitempty"`

	// evictionHeadroomSeconds is how long an evicted pod may outlast its grace period before the drain has failed.
	// The default is 30.
	//
	// +optional
	// +kubebuilder:validation:Minimum=0
	EvictionHeadroomSeconds *int32 `json:"evictionHeadroomSeconds,omitempty"`

	// disableEviction deletes the pods, which ignores their disruption budgets.
	//
	// +optional
	DisableEviction bool `json:"disableEviction,omitempty"`

	// onFailure is Retry, the default, which goes on trying; or Stop, the default under a trigger, which evicts
	// no more until the Node is annotated decant.cluster.x-k8s.io/drain-retry or this drainSpec is changed.
	//
	// +optional
	OnFailure DrainFailurePolicy `json:"onFailure,omitempty"`
}

// PodEvictionFilter matches pods.
type PodEvictionFilter struct {
	// byResourceNameRegex matches a pod in which a container requests a resource whose name it matches anywhere,
	// such as nvidia.com/gpu. The syntax is RE2.
	//
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	ByResourceNameRegex string `json:"byResourceNameRegex"`
}

// PodRules say, for each kind of pod, whether it is evicted, is skipped or blocks the drain. Skip wins over Block.
// A pod that has finished is always evicted.
type PodRules struct {
	// daemonSet is for the pods of a DaemonSet. The default is Skip.
	//
	// +optional
	DaemonSet PodHandling `json:"daemonSet,omitempty"`

	// statefulSet is for the pods of a StatefulSet. The default is Evict.
	//
	// +optional
	StatefulSet PodHandling `json:"statefulSet,omitempty"`

	// unreplicated is for pods with no controller. The default is Evict with force; else Block, or Skip under a trigger.
	//
	// +optional
	Unreplicated PodHandling `json:"unreplicated,omitempty"`

	// emptyDir is for pods with an emptyDir volume. The default is Evict with deleteEmptyDir; else Block, or Skip under a trigger.
	//
	// +optional
	EmptyDir PodHandling `json:"emptyDir,omitempty"`

	// protected is for pods with one of the protectedAnnotations. The default is Skip.
	//
	// +optional
	Protected PodHandling `json:"protected,omitempty"`

	// protectedAnnotations are KEY or KEY=VALUE. A trigger adds cluster-autoscaler.kubernetes.io/safe-to-evict=false.
	//
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	ProtectedAnnotations []string `json:"protectedAnnotations,omitempty"`
}

// DrainState is how far a drain has come.
type DrainState string

// The states of a drain.
const (
	DrainNotStarted DrainState = "NotStarted"
	DrainInProgress DrainState = "InProgress"
	DrainCanceled   DrainState = "Canceled"
	DrainSuccess    DrainState = "Success"
	DrainError      DrainState = "Error"
)

// DrainStatus reports on a drain.
type DrainStatus struct {
	// state is NotStarted, InProgress, Canceled, Success or Error. Once it is Canceled, no further pod is evicted.
	State DrainState `json:"state"`

	// totalPods is the number of pods on the node when the drain began.
	TotalPods int32 `json:"totalPods"`

	// evictionPods is the number of those that were to be evicted.
	EvictionPods int32 `json:"evictionPods"`

	// drainProgress is the percentage of those that have gone.
	DrainProgress int32 `json:"drainProgress"`

	// waitForEviction are the pods still to go, as NAMESPACE/NAME, at most 50.
	//
	// +optional
	// +listType=atomic
	WaitForEviction []string `json:"waitForEviction,omitempty"`

	// lastError says why a pod has not gone, and names the disruption budget if one is the cause.
	//
	// +optional
	LastError string `json:"lastError,omitempty"`
}
