package model

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/test/rig/kube"
)

// stepHealthChecks marks unhealthy Machines for their MachineSet to delete.
func (c clusters) stepHealthChecks(tick *Tick) {
	for _, check := range kube.All[*clusterv1.MachineHealthCheck](c.management) {
		cluster := c.activeCluster(check, check.Spec.ClusterName)
		if cluster == nil {
			continue
		}
		targets := slices.DeleteFunc(c.machinesOf(cluster), func(machine *clusterv1.Machine) bool {
			return !selects(&check.Spec.Selector, machine) || hasAnnotation(machine, clusterv1.MachineSkipRemediationAnnotation)
		})
		ailments := make([]string, len(targets))
		unhealthy := 0
		for i, machine := range targets {
			if ailments[i] = c.ailment(tick, check, machine); ailments[i] != "" {
				unhealthy++
			}
		}
		limit, _ := intstr.GetScaledValueFromIntOrPercent(
			intstr.ValueOrDefault(check.Spec.Remediation.TriggerIf.UnhealthyLessThanOrEqualTo, intstr.FromString("100%")), len(targets), false)
		for i, machine := range targets {
			if ailments[i] == "" || isDeleting(machine) || isPaused(cluster, machine) {
				continue
			}
			machine = setCondition(c.management, tick, machine, clusterv1.MachineHealthCheckSucceededCondition, false, ailments[i])
			if unhealthy <= limit && !needsRemediation(machine) {
				setCondition(c.management, tick, machine, clusterv1.MachineOwnerRemediatedCondition, false,
					clusterv1.MachineOwnerRemediatedWaitingForRemediationReason)
			}
		}
	}
}

// ailment returns the reason why a Machine fails a health check, or nothing.
func (c clusters) ailment(tick *Tick, check *clusterv1.MachineHealthCheck, machine *clusterv1.Machine) string {
	if hasAnnotation(machine, clusterv1.RemediateMachineAnnotation) {
		return clusterv1.MachineHealthCheckHasRemediateAnnotationReason
	}
	node := c.nodeOf(machine)
	if node == nil {
		if machine.Status.NodeRef.IsDefined() {
			return clusterv1.MachineHealthCheckNodeDeletedReason
		}
		timeout := ptr.Deref(check.Spec.Checks.NodeStartupTimeoutSeconds, clusterv1.DefaultNodeStartupTimeoutSeconds)
		if timeout > 0 && tick.Reached(machine.CreationTimestamp.Add(seconds(timeout))) {
			return clusterv1.MachineHealthCheckNodeStartupTimeoutReason
		}
		return ""
	}
	for _, rule := range check.Spec.Checks.UnhealthyNodeConditions {
		condition := nodeCondition(node, rule.Type)
		if condition != nil && condition.Status == rule.Status &&
			tick.Reached(condition.LastTransitionTime.Add(seconds(ptr.Deref(rule.TimeoutSeconds, 0)))) {
			return clusterv1.MachineHealthCheckUnhealthyNodeReason
		}
	}
	return ""
}

func seconds[N int32 | int64](n N) time.Duration {
	return time.Duration(n) * time.Second
}
