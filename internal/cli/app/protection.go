package app

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/seq"
)

// HooksMissing is why a Machine that a policy selects is not protected yet.
const HooksMissing = "the manager has not set its hooks; until it has, decant's admission policy, where installed, refuses the deletion"

// unprotected says why decant would not hold a Machine that is deleted; empty if it would.
func (s *Scope) unprotected(m clusterapi.Machine) string {
	under := s.PolicyOf(m)
	switch idle := s.IdleUnder(under); {
	case m.Skipped():
		return "the annotation " + v1alpha1.SkipAnnotation + " is set"
	case m.HoldsTermination():
		return ""
	case idle != "":
		return idle
	case !policy.SelectsMachine(under, m.Machine):
		selecting := seq.Filter(s.PoliciesIn(m.Namespace), func(p *v1alpha1.EvacuationPolicy) bool {
			return slices.Contains(Names(s.SelectedBy(p)), m.Spec.ClusterName) || p == under
		})
		return fmt.Sprintf("the machineSelector of EvacuationPolicy %s does not match", strings.Join(Names(selecting), " and of "))
	case m.Deleting():
		return "the deletion is past decant's hooks"
	default:
		return HooksMissing
	}
}

// IdleUnder says why decant begins nothing under a policy, which may be nil; empty if it does.
func (s *Scope) IdleUnder(under *v1alpha1.EvacuationPolicy) string {
	switch {
	case !s.Installed:
		return "decant is not installed"
	case under == nil:
		return "no EvacuationPolicy selects the Cluster"
	case under.Spec.ObserveOnly:
		return fmt.Sprintf("EvacuationPolicy %s only observes", under.Name)
	}
	return ""
}

// Standstill says why nothing is done in a Cluster; empty if work goes on.
func (s *Scope) Standstill(cluster *clusterv1.Cluster) string {
	if clusterapi.ClusterPaused(cluster) {
		return fmt.Sprintf("Cluster %s is paused, so no removal goes on", cluster.Name)
	}
	if under := cmp.Or(s.MistypedIn(cluster), s.Governing(cluster)); under != nil && policy.Paused(&under.Spec, cluster.Name) {
		return fmt.Sprintf("EvacuationPolicy %s is paused, so no removal goes on until: kubectl decant resume", under.Name)
	}
	return ""
}

// UnprotectedGroup is the nodes that decant would not hold for one reason.
type UnprotectedGroup struct {
	Why   string
	Nodes []string
}

// GroupUnprotected sorts the Machines that decant would not hold by the reason.
func (s *Scope) GroupUnprotected(machines []clusterapi.Machine) []UnprotectedGroup {
	var groups []UnprotectedGroup
	for _, m := range machines {
		why := s.unprotected(m)
		if why == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(g UnprotectedGroup) bool { return g.Why == why })
		if i < 0 {
			i, groups = len(groups), append(groups, UnprotectedGroup{Why: why})
		}
		groups[i].Nodes = append(groups[i].Nodes, cmp.Or(m.NodeName(), m.Name))
	}
	return groups
}

// ClusterWarnings say why a Cluster is not protected, or stands still.
func (s *Scope) ClusterWarnings(cluster *clusterv1.Cluster) []string {
	var warnings []string
	switch under := s.Governing(cluster); {
	case under == nil && s.MistypedIn(cluster) != nil:
		warnings = append(warnings, fmt.Sprintf(
			"EvacuationPolicy %s has a malformed selector, so only the Machines that have their hooks already are protected", s.MistypedIn(cluster).Name))
	case under == nil:
		warnings = append(warnings, "no EvacuationPolicy selects this Cluster, so its Machines are not protected")
	case under.Spec.ObserveOnly:
		warnings = append(warnings, fmt.Sprintf("EvacuationPolicy %s only observes, so the Machines are not protected", under.Name))
	default:
		if protected := ConditionOf(under, cluster, v1alpha1.ProtectedCondition); protected != nil && protected.Status == metav1.ConditionFalse {
			warnings = append(warnings, protected.Message)
		}
	}
	if standstill := s.Standstill(cluster); standstill != "" {
		warnings = append(warnings, standstill)
	}
	return warnings
}

// ConditionOf returns what a policy's status says of one of its Clusters; nil if it says nothing.
func ConditionOf(under *v1alpha1.EvacuationPolicy, cluster *clusterv1.Cluster, conditionType string) *metav1.Condition {
	for _, governed := range under.Status.Clusters {
		if governed.Name == cluster.Name {
			return meta.FindStatusCondition(governed.Conditions, conditionType)
		}
	}
	return nil
}

// FlawOf says what is wrong with a policy that is meant for a Cluster, or may be. One that selects nothing may be meant for any.
func (s *Scope) FlawOf(p *v1alpha1.EvacuationPolicy, cluster *clusterv1.Cluster) string {
	active := ptr.Deref(meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ActiveCondition), metav1.Condition{})
	switch under, selected := s.Governing(cluster), s.SelectedBy(p); {
	case !p.DeletionTimestamp.IsZero():
	case policy.Mistyped(p) && (under == nil || under == p || s.MistypedIn(cluster) == p):
		return fmt.Sprintf("is invalid: %v", policy.CheckSelectors(p))
	case len(selected) == 0 && (s.Wanted == "" || under == nil):
		if p.Spec.Local {
			return "selects no Cluster: spec.local is honoured only in the namespace that decant runs in"
		}
		return "selects no Cluster: spec.clusterSelector matches none in its namespace"
	case !slices.Contains(selected, cluster):
	case active.Reason == v1alpha1.InvalidSpecReason:
		return "is invalid: " + active.Message
	case active.Reason == v1alpha1.FieldsIgnoredReason:
		return "is partly ignored: " + active.Message
	case active.Reason == v1alpha1.NoMachineSelectedReason:
		return "protects nothing: " + active.Message
	}
	return ""
}
