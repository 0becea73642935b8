package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DrainScheduledCondition is set on a Node for which a trigger has fired. It is true until the drain has ended.
const DrainScheduledCondition = "DrainScheduled"

// TriggerRequestor is the requestorID of the NodeMaintenances that triggers make. decant deletes any that no trigger wants.
const TriggerRequestor = "trigger.decant.cluster.x-k8s.io"

// TriggerAction is what is done about a node that matches a rule.
//
// +kubebuilder:validation:Enum=Drain;Cordon;Replace
type TriggerAction string

const (
	// TriggerDrain cordons and drains it.
	TriggerDrain TriggerAction = "Drain"
	// TriggerCordon only cordons it.
	TriggerCordon TriggerAction = "Cordon"
	// TriggerReplace cordons it and deletes its Machine, for Cluster API to replace.
	TriggerReplace TriggerAction = "Replace"
)

// Triggers request maintenance for nodes by their conditions.
type Triggers struct {
	// rules are tried in order; the first that matches a node applies.
	//
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Rules []TriggerRule `json:"rules,omitempty"`

	// drainBuffer is the least time between the admissions of two triggered nodes. The default is 10m.
	//
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') && duration(self) >= duration('0s'))",message="must be a duration such as 30s, 5m or 48h; there is no unit for days"
	DrainBuffer *metav1.Duration `json:"drainBuffer,omitempty"`

	// maxMatching is a count, or a percentage of all Nodes rounded down. While more nodes than that show a rule's
	// condition, nothing starts. One is always allowed. The default is 20%.
	//
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? (self >= 0 && self <= 2147483647) : self.matches('^([0-9]{1,9}|(100|[1-9]?[0-9])%)$')",message="must be a count of 0 or more, or a percentage up to 100%"
	MaxMatching *intstr.IntOrString `json:"maxMatching,omitempty"`
}

// TriggerRule ties conditions to an action.
type TriggerRule struct {
	// name tells the rule from the others.
	//
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// conditions are TYPE, which means TYPE=True,0s, or TYPE=STATUS,DURATION, such as Ready=Unknown,10m. Any one fires the rule.
	//
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=128
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^(?i) *[a-z][a-z0-9._/-]* *(= *(true|false|unknown) *, *(0|([0-9]+([.][0-9]*)?(ns|us|ms|s|m|h))+) *)?$')",message="must be TYPE or TYPE=STATUS,DURATION, such as 'Ready=Unknown,10m', with the quotes; there is no unit for days"
	// +kubebuilder:validation:items:XValidation:rule="!self.matches('^ *(?i:not-?ready|unreachable|unknown) *(=|$)')",message="no Node has that condition; write Ready=False,DURATION or Ready=Unknown,DURATION"
	// +kubebuilder:validation:items:XValidation:rule="!self.matches('^ *(?i:ready *(= *true|$))')",message="matches every healthy node; write Ready=False,DURATION or Ready=Unknown,DURATION"
	Conditions []string `json:"conditions"`

	// nodeSelector limits the rule to Nodes with these labels.
	//
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// nodeExpression limits the rule to Nodes for which it is true, such as metadata.labels.region in ['a', 'b'].
	// The language is expr, and a missing label reads as an empty string.
	//
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	NodeExpression string `json:"nodeExpression,omitempty"`

	// action is Drain, the default; Cordon, which evicts nothing; or Replace, which deletes the node's Machine.
	//
	// +optional
	Action TriggerAction `json:"action,omitempty"`

	// drainSpec is for the action Drain.
	//
	// +optional
	DrainSpec *DrainSpec `json:"drainSpec,omitempty"`

	// storage is as in a NodeMaintenance, for the action Drain.
	//
	// +optional
	Storage StorageMode `json:"storage,omitempty"`

	// lastReplica is as in a NodeMaintenance, for the action Drain.
	//
	// +optional
	LastReplica LastReplicaPolicy `json:"lastReplica,omitempty"`

	// uncordonOnRecovery returns the node to service once each condition is gone, or has had another status for
	// its duration. With false, a person has to. The default is true.
	//
	// +optional
	UncordonOnRecovery *bool `json:"uncordonOnRecovery,omitempty"`

	// dryRun makes requests that are never admitted, so that nodes and pods stay as they are.
	//
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
}

// Window is a recurring span of time.
type Window struct {
	// schedule is when it opens, as a cron expression of five fields, such as "0 22 * * mon-fri". Sunday is 0 or 7, and a range may wrap, as in fri-mon.
	//
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^[[:space:]]*([[:graph:]]+[[:space:]]+){4}[[:graph:]]+[[:space:]]*$')",message="must be a cron expression of five fields, such as '0 22 * * mon-fri' for 22:00 on weekdays"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[[:space:]]*([[:graph:]]+[[:space:]]+){4}[[:graph:]]+[[:space:]]*$') || self.matches('^(?i)[[:space:]]*([[:graph:]]+[[:space:]]+){0}([*?]|[0-5]?[0-9])([-,]([*?]|[0-5]?[0-9])|/0*[1-9][0-9]*)*([[:space:]]|$)')",message="the first field is the minute, from 0 to 59"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[[:space:]]*([[:graph:]]+[[:space:]]+){4}[[:graph:]]+[[:space:]]*$') || self.matches('^(?i)[[:space:]]*([[:graph:]]+[[:space:]]+){1}([*?]|[01]?[0-9]|2[0-3])([-,]([*?]|[01]?[0-9]|2[0-3])|/0*[1-9][0-9]*)*([[:space:]]|$)')",message="the second field is the hour, from 0 to 23"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[[:space:]]*([[:graph:]]+[[:space:]]+){4}[[:graph:]]+[[:space:]]*$') || self.matches('^(?i)[[:space:]]*([[:graph:]]+[[:space:]]+){2}([*?]|0?[1-9]|[12][0-9]|3[01])([-,]([*?]|0?[1-9]|[12][0-9]|3[01])|/0*[1-9][0-9]*)*([[:space:]]|$)')",message="the third field is the day of the month, from 1 to 31"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[[:space:]]*([[:graph:]]+[[:space:]]+){4}[[:graph:]]+[[:space:]]*$') || self.matches('^(?i)[[:space:]]*([[:graph:]]+[[:space:]]+){3}([*?]|0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)([-,]([*?]|0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|/0*[1-9][0-9]*)*([[:space:]]|$)')",message="the fourth field is the month, from 1 to 12 or jan to dec"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[[:space:]]*([[:graph:]]+[[:space:]]+){4}[[:graph:]]+[[:space:]]*$') || self.matches('^(?i)[[:space:]]*([[:graph:]]+[[:space:]]+){4}([*?]|0?[0-7]|sun|mon|tue|wed|thu|fri|sat)([-,]([*?]|0?[0-7]|sun|mon|tue|wed|thu|fri|sat)|/0*[1-9][0-9]*)*([[:space:]]|$)')",message="the fifth field is the day of the week, from 0 to 7 or mon, tue, wed, thu, fri, sat, sun"
	Schedule string `json:"schedule"`

	// duration is how long it stays open.
	//
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$') && duration(self) >= duration('0s'))",message="must be a duration such as 30s, 5m or 48h; there is no unit for days"
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be more than 0s"
	Duration metav1.Duration `json:"duration"`

	// timeZone is the schedule's, such as Europe/Vienna. The default is UTC.
	//
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.trim() != 'Local' && !self.contains(':') && timestamp(0).getHours(self.trim()) >= 0",message="must be the name of a time zone, such as Europe/Vienna or UTC"
	TimeZone string `json:"timeZone,omitempty"`
}
