// Package drain takes the pods off a node, one round of evictions at a time. Its state is derived from the pods,
// so nothing runs in the background and a restart loses nothing.
//
// Its default rules are those of kubectl drain. That package itself is not used: its evictions carry no UID
// precondition, and its filters block on a pod before they ask whether the pod is wanted at all.
package drain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/api/v1alpha1"
)

const (
	defaultTimeoutSeconds  = 300
	defaultHeadroomSeconds = 30
)

// Rules are a DrainSpec that has been checked, with its defaults.
type Rules struct {
	spec              *v1alpha1.DrainSpec
	pods              v1alpha1.PodRules
	selector          labels.Selector
	resources         []*regexp.Regexp
	protected         []annotation
	timeout, headroom time.Duration
}

type annotation struct {
	key, value string
	anyValue   bool
}

// Compile checks a spec. An error names the field.
func Compile(spec *v1alpha1.DrainSpec) (*Rules, error) {
	r := &Rules{
		spec: spec,
		pods: v1alpha1.PodRules{
			DaemonSet:    cmp.Or(spec.Pods.DaemonSet, v1alpha1.PodSkip),
			StatefulSet:  cmp.Or(spec.Pods.StatefulSet, v1alpha1.PodEvict),
			Unreplicated: cmp.Or(spec.Pods.Unreplicated, evictIf(spec.Force)),
			EmptyDir:     cmp.Or(spec.Pods.EmptyDir, evictIf(spec.DeleteEmptyDir)),
			Protected:    cmp.Or(spec.Pods.Protected, v1alpha1.PodSkip),
		},
		timeout:  time.Duration(ptr.Deref(spec.TimeoutSeconds, defaultTimeoutSeconds)) * time.Second,
		headroom: time.Duration(ptr.Deref(spec.EvictionHeadroomSeconds, defaultHeadroomSeconds)) * time.Second,
	}
	var err error
	if r.selector, err = labels.Parse(spec.PodSelector); err != nil {
		return nil, fmt.Errorf("drainSpec.podSelector: %w", err)
	}
	for i, filter := range spec.PodEvictionFilters {
		field := fmt.Sprintf("drainSpec.podEvictionFilters[%d].byResourceNameRegex", i)
		pattern := strings.TrimSpace(filter.ByResourceNameRegex)
		if pattern == "" {
			return nil, fmt.Errorf("%s is empty", field)
		}
		expression, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
		r.resources = append(r.resources, expression)
	}
	for i, entry := range spec.Pods.ProtectedAnnotations {
		key, value, hasValue := strings.Cut(entry, "=")
		key = strings.TrimSpace(key)
		if problems := validation.IsQualifiedName(key); len(problems) > 0 {
			return nil, fmt.Errorf("drainSpec.pods.protectedAnnotations[%d]: %q is no annotation key: %s", i, key, problems[0])
		}
		r.protected = append(r.protected, annotation{key: key, value: strings.TrimSpace(value), anyValue: !hasValue})
	}
	return r, nil
}

func evictIf(allowed bool) v1alpha1.PodHandling {
	if allowed {
		return v1alpha1.PodEvict
	}
	return v1alpha1.PodBlock
}

// StopsOnFailure reports whether a failed drain evicts no more.
func (r *Rules) StopsOnFailure() bool { return r.spec.OnFailure == v1alpha1.DrainStop }

// kind is one kind of pod that the rules have a say about.
type kind struct {
	applies  bool
	handling v1alpha1.PodHandling
	// why and remedy are for a pod that blocks.
	why, remedy string
}

// judge says what is done about a pod and, if it blocks, why and what a person can do.
func (r *Rules) judge(pod Pod) (v1alpha1.PodHandling, string) {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	switch {
	case mirror || !r.selects(pod.Pod) || pod.Labels[kubeVirtLabel] == hotplugDisk || pod.labelled("skip"):
		return v1alpha1.PodSkip, ""
	case finished(pod.Pod):
		return v1alpha1.PodEvict, ""
	case pod.Labels[PromotionLabel] != "" && !terminating(pod.Pod):
		return v1alpha1.PodBlock, fmt.Sprintf("pod %s is promoting the node; wait for it to end, or delete its Job", pod.Key())
	}
	// The emptyDir volumes of a VM's pod hold nothing that migration or a shutdown would keep.
	isVM := pod.Labels[kubeVirtLabel] == launcher
	kinds := []kind{
		{r.protects(pod.Pod), r.pods.Protected, "has a protected annotation", "change drainSpec.pods.protected"},
		{pod.Owner == "DaemonSet", r.pods.DaemonSet, "belongs to a DaemonSet", "change drainSpec.pods.daemonSet"},
		{pod.Owner == "StatefulSet", r.pods.StatefulSet, "belongs to a StatefulSet", "change drainSpec.pods.statefulSet"},
		{pod.Owner == "", r.pods.Unreplicated, "has no controller to start it again", "set drainSpec.force"},
		{hasEmptyDir(pod.Pod) && !isVM, r.pods.EmptyDir, "has an emptyDir volume, whose data would be lost", "set drainSpec.deleteEmptyDir"},
	}
	for _, handling := range []v1alpha1.PodHandling{v1alpha1.PodSkip, v1alpha1.PodBlock} {
		i := slices.IndexFunc(kinds, func(k kind) bool { return k.applies && k.handling == handling })
		if i >= 0 && (handling == v1alpha1.PodSkip || !terminating(pod.Pod)) {
			return handling, fmt.Sprintf("pod %s %s; delete it, or %s", nameOf(pod.Pod), kinds[i].why, kinds[i].remedy)
		}
	}
	return v1alpha1.PodEvict, ""
}

func (r *Rules) selects(pod *corev1.Pod) bool {
	if !r.selector.Matches(labels.Set(pod.Labels)) {
		return false
	}
	for _, container := range pod.Spec.Containers {
		for resource := range container.Resources.Requests {
			if slices.ContainsFunc(r.resources, func(e *regexp.Regexp) bool { return e.MatchString(string(resource)) }) {
				return true
			}
		}
	}
	return len(r.resources) == 0
}

func (r *Rules) protects(pod *corev1.Pod) bool {
	return slices.ContainsFunc(r.protected, func(a annotation) bool {
		value, set := pod.Annotations[a.key]
		return set && (a.anyValue || value == a.value)
	})
}

// gracePeriod returns nil to leave a pod its own.
func (r *Rules) gracePeriod(pod *corev1.Pod) *int64 {
	own := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	if limit := r.spec.MaxGracePeriodSeconds; limit != nil && int64(*limit) < own {
		return new(int64(*limit))
	}
	return nil
}
