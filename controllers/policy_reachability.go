package controllers

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/text"
)

// reportReachability adds the probes' findings to a new status. A cluster without one keeps what was said of it:
// this manager has only just started, or the cluster is paused, or it is another manager's.
func (r *PolicyReconciler) reportReachability(this *v1alpha1.EvacuationPolicy, status *v1alpha1.EvacuationPolicyStatus, now metav1.Time) {
	for i := range status.Clusters {
		cluster := &status.Clusters[i]
		if j := slices.IndexFunc(this.Status.Clusters, func(c v1alpha1.GovernedCluster) bool { return c.Name == cluster.Name }); j >= 0 {
			this.Status.Clusters[j].DeepCopyInto(cluster)
		}
		if r.prober == nil {
			continue
		}
		if finding, found := r.prober.Finding(client.ObjectKey{Namespace: this.Namespace, Name: cluster.Name}, this.Spec.Linstor); found {
			cluster.LinstorVersion = finding.Version
			meta.SetStatusCondition(&cluster.Conditions, metav1.Condition{
				Type: v1alpha1.LinstorReachableCondition, Status: finding.Status, Reason: finding.Reason, Message: finding.Message,
				ObservedGeneration: this.Generation, LastTransitionTime: now,
			})
		}
	}

	if summary, ok := summarize(status.Clusters, this.Generation); ok {
		summary.LastTransitionTime = now
		meta.SetStatusCondition(&status.Conditions, summary)
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.LinstorReachableCondition)
	}
}

// summarize is true only when every cluster has been found reachable. It has nothing to say until one has been probed.
func summarize(clusters []v1alpha1.GovernedCluster, generation int64) (metav1.Condition, bool) {
	var reachable, unreachable, unknown []string
	var cause string
	for _, cluster := range clusters {
		switch found := meta.FindStatusCondition(cluster.Conditions, v1alpha1.LinstorReachableCondition); {
		case found == nil || found.Status == metav1.ConditionUnknown:
			unknown = append(unknown, cluster.Name)
		case found.Status == metav1.ConditionTrue:
			reachable, generation = append(reachable, cluster.Name), min(generation, found.ObservedGeneration)
		default:
			if len(unreachable) == 0 {
				cause = cluster.Name + ": " + found.Message
			}
			unreachable, generation = append(unreachable, cluster.Name), min(generation, found.ObservedGeneration)
		}
	}

	summary := metav1.Condition{Type: v1alpha1.LinstorReachableCondition, ObservedGeneration: generation}
	switch {
	case len(unreachable) > 0:
		summary.Status, summary.Reason, summary.Message = metav1.ConditionFalse, v1alpha1.UnreachableReason, cause
		if others := unreachable[1:]; len(others) > 0 {
			summary.Message += fmt.Sprintf(" (also unreachable: %s)", text.List(others))
		}
	case len(unknown) > 0:
		summary.Status, summary.Reason, summary.Message = metav1.ConditionUnknown, v1alpha1.NotProbedReason, "not probed yet: "+text.List(unknown)
	default:
		summary.Status, summary.Reason, summary.Message = metav1.ConditionTrue, v1alpha1.ReachableReason, "reachable in "+text.List(reachable)
	}
	return summary, len(reachable)+len(unreachable) > 0
}
