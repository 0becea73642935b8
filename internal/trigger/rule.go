// Package trigger asks for the maintenance of nodes by their conditions. It is a requestor like any other:
// it makes and deletes NodeMaintenances, and the budget decides when they are served.
package trigger

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/drain"
	"github.com/decant-project/decant/internal/nodes"
)

const (
	defaultBuffer   = 10 * time.Minute
	defaultMaxGrace = 8 * 60
	safeToEvict     = "cluster-autoscaler.kubernetes.io/safe-to-evict=false"
)

// Set is a policy's triggers, checked.
type Set struct {
	rules       []*rule
	buffer      time.Duration
	maxMatching *intstr.IntOrString
}

type rule struct {
	v1alpha1.TriggerRule
	conditions []condition
	selector   labels.Selector
	expression *vm.Program
}

type condition struct {
	kind   corev1.NodeConditionType
	status corev1.ConditionStatus
	lasted time.Duration
}

// environment is all that an expression can see.
type environment struct {
	Metadata struct {
		Labels map[string]string `expr:"labels"`
	} `expr:"metadata"`
}

// Compile checks a policy's triggers. An error names the field.
func Compile(spec *v1alpha1.Triggers) (*Set, error) {
	set := &Set{buffer: ptr.Deref(spec.DrainBuffer, metav1.Duration{Duration: defaultBuffer}).Duration, maxMatching: spec.MaxMatching}
	for i := range spec.Rules {
		r, err := compileRule(spec.Rules[i])
		if err != nil {
			return nil, fmt.Errorf("spec.triggers.rules[%d].%w", i, err)
		}
		set.rules = append(set.rules, r)
	}
	return set, nil
}

func compileRule(spec v1alpha1.TriggerRule) (r *rule, err error) {
	r = &rule{TriggerRule: spec}
	if len(spec.Conditions) == 0 {
		return nil, errors.New("conditions is empty")
	}
	for i, text := range spec.Conditions {
		c, err := parseCondition(text)
		if err != nil {
			return nil, fmt.Errorf("conditions[%d]: %w", i, err)
		}
		r.conditions = append(r.conditions, c)
	}
	if r.selector, err = metav1.LabelSelectorAsSelector(cmp.Or(spec.NodeSelector, &metav1.LabelSelector{})); err != nil {
		return nil, fmt.Errorf("nodeSelector: %w", err)
	}
	if spec.NodeExpression != "" {
		if r.expression, err = expr.Compile(spec.NodeExpression, expr.Env(environment{}), expr.AsBool()); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			return nil, fmt.Errorf("nodeExpression: %s", cause)
		}
	}
	if _, err := drain.Compile(r.drainSpec()); err != nil {
		return nil, err
	}
	return r, nil
}

var conditionType = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9._/-]*$`)

func parseCondition(text string) (condition, error) {
	kind, rest, hasStatus := strings.Cut(text, "=")
	c := condition{kind: corev1.NodeConditionType(strings.TrimSpace(kind)), status: corev1.ConditionTrue}
	status, lasted, hasDuration := strings.Cut(rest, ",")
	if !conditionType.MatchString(string(c.kind)) || hasStatus != hasDuration {
		return condition{}, fmt.Errorf("%q is neither TYPE nor TYPE=STATUS,DURATION, such as Ready=Unknown,10m", text)
	}
	var err error
	if hasStatus {
		known := []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown}
		i := slices.IndexFunc(known, func(s corev1.ConditionStatus) bool { return strings.EqualFold(string(s), strings.TrimSpace(status)) })
		if i < 0 {
			return condition{}, fmt.Errorf("the status in %q is not True, False or Unknown", text)
		}
		if c.lasted, err = time.ParseDuration(strings.ToLower(strings.TrimSpace(lasted))); err != nil || c.lasted < 0 {
			return condition{}, fmt.Errorf("the duration in %q is not one like 30s or 10m", text)
		}
		c.status = known[i]
	}
	if strings.EqualFold(string(c.kind), string(corev1.NodeReady)) && c.status == corev1.ConditionTrue {
		return condition{}, fmt.Errorf("%q matches every healthy node; write Ready=False,DURATION or Ready=Unknown,DURATION", text)
	}
	if slices.Contains([]string{"notready", "not-ready", "unreachable", "unknown"}, strings.ToLower(string(c.kind))) {
		return condition{}, fmt.Errorf("no Node has the condition %s; write Ready=False,DURATION or Ready=Unknown,DURATION", c.kind)
	}
	return c, nil
}

func (c condition) String() string { return fmt.Sprintf("%s=%s,%s", c.kind, c.status, c.lasted) }

// of returns the node's condition of this type, in any letter case; nil if it has none.
func (c condition) of(node *corev1.Node) *corev1.NodeCondition {
	for _, present := range node.Status.Conditions {
		if strings.EqualFold(string(present.Type), string(c.kind)) {
			return nodes.Condition(node, present.Type)
		}
	}
	return nil
}

// Unreported returns the types of condition that a rule waits for and that none of the Nodes has.
func (s *Set) Unreported(all []corev1.Node) []string {
	var unknown []string
	for _, r := range s.rules {
		for _, c := range r.conditions {
			if !slices.ContainsFunc(all, func(node corev1.Node) bool { return c.of(&node) != nil }) {
				unknown = append(unknown, string(c.kind))
			}
		}
	}
	slices.Sort(unknown)
	return slices.Compact(unknown)
}

// shownBy reports whether a node has the condition, and since when.
func (c condition) shownBy(node *corev1.Node) (since time.Time, shown bool) {
	if present := c.of(node); present != nil && present.Status == c.status {
		return present.LastTransitionTime.Time, true
	}
	return time.Time{}, false
}

// selects is false for a node on which the expression fails.
func (r *rule) selects(node *corev1.Node) (bool, error) {
	if !r.selector.Matches(labels.Set(node.Labels)) {
		return false, nil
	}
	if r.expression == nil {
		return true, nil
	}
	var env environment
	env.Metadata.Labels = node.Labels
	result, err := expr.Run(r.expression, env)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return false, fmt.Errorf("the nodeExpression of rule %s fails on this node: %s", r.Name, cause)
	}
	return result == true, nil
}

// drainSpec skips the pods that kubectl's defaults would block on, as draino does.
func (r *rule) drainSpec() *v1alpha1.DrainSpec {
	spec := cmp.Or(r.DrainSpec, &v1alpha1.DrainSpec{}).DeepCopy()
	pods := &spec.Pods
	if !spec.Force {
		pods.Unreplicated = cmp.Or(pods.Unreplicated, v1alpha1.PodSkip)
	}
	if !spec.DeleteEmptyDir {
		pods.EmptyDir = cmp.Or(pods.EmptyDir, v1alpha1.PodSkip)
	}
	pods.ProtectedAnnotations = append(pods.ProtectedAnnotations, safeToEvict)
	spec.MaxGracePeriodSeconds = cmp.Or(spec.MaxGracePeriodSeconds, new(int32(defaultMaxGrace)))
	spec.TimeoutSeconds = cmp.Or(spec.TimeoutSeconds, new(int32(300)))
	spec.OnFailure = cmp.Or(spec.OnFailure, v1alpha1.DrainStop)
	return spec
}

// request is complete with the API server's defaults, so that it can be compared with one that is stored.
func (r *rule) request(cluster, node string, dryRun bool) v1alpha1.NodeMaintenanceSpec {
	spec := v1alpha1.NodeMaintenanceSpec{
		RequestorID: v1alpha1.TriggerRequestor, ClusterName: cluster, NodeName: node, Cordon: new(true), DryRun: dryRun || r.DryRun,
		Storage: v1alpha1.StorageKeep, LastReplica: v1alpha1.LastReplicaAllow, ExpireAfter: &metav1.Duration{}, AllowVolumesInUse: true,
	}
	if cmp.Or(r.Action, v1alpha1.TriggerDrain) == v1alpha1.TriggerDrain {
		spec.DrainSpec, spec.Storage, spec.LastReplica = r.drainSpec(), cmp.Or(r.Storage, spec.Storage), cmp.Or(r.LastReplica, v1alpha1.LastReplicaBlock)
	}
	return spec
}
