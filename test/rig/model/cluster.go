package model

import (
	"slices"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/decant-project/decant/test/rig/kube"
)

func (c clusters) stepClusters(*Tick) {
	for _, cluster := range kube.All[*clusterv1.Cluster](c.management) {
		switch {
		case isPaused(cluster, cluster):
		case isDeleting(cluster):
			c.tearDown(cluster)
		case !controllerutil.ContainsFinalizer(cluster, clusterv1.ClusterFinalizer):
			kube.Edit(c.management, cluster, func(cluster *clusterv1.Cluster) {
				controllerutil.AddFinalizer(cluster, clusterv1.ClusterFinalizer)
				cluster.Status.Initialization.InfrastructureProvisioned = new(true)
				cluster.Status.Initialization.ControlPlaneInitialized = new(true)
			})
		}
	}
}

// tearDown deletes all workers together, then the control plane, then the Cluster.
func (c clusters) tearDown(cluster *clusterv1.Cluster) {
	for _, deployment := range kube.All[*clusterv1.MachineDeployment](c.management) {
		if deployment.Namespace == cluster.Namespace && deployment.Spec.ClusterName == cluster.Name {
			c.management.Remove(deployment)
		}
	}
	machines := c.machinesOf(cluster)
	if len(machines) == 0 {
		kube.Edit(c.management, cluster, func(cluster *clusterv1.Cluster) {
			controllerutil.RemoveFinalizer(cluster, clusterv1.ClusterFinalizer)
		})
	}
	if workers := slices.DeleteFunc(slices.Clone(machines), isControlPlane); len(workers) > 0 {
		machines = workers
	}
	for _, machine := range machines {
		c.management.Remove(machine)
	}
}

func (c clusters) machinesOf(cluster *clusterv1.Cluster) []*clusterv1.Machine {
	return slices.DeleteFunc(kube.All[*clusterv1.Machine](c.management), func(machine *clusterv1.Machine) bool {
		return machine.Namespace != cluster.Namespace || machine.Spec.ClusterName != cluster.Name
	})
}

// activeCluster returns the Cluster that an object belongs to, or nil if that is missing or either is paused.
func (c clusters) activeCluster(obj client.Object, name string) *clusterv1.Cluster {
	cluster := kube.Lookup[*clusterv1.Cluster](c.management, obj.GetNamespace(), name)
	if cluster == nil || isPaused(cluster, obj) {
		return nil
	}
	return cluster
}

func isPaused(cluster *clusterv1.Cluster, obj client.Object) bool {
	return ptr.Deref(cluster.Spec.Paused, false) || hasAnnotation(obj, clusterv1.PausedAnnotation)
}

func isControlPlane(machine *clusterv1.Machine) bool {
	_, labelled := machine.Labels[clusterv1.MachineControlPlaneLabel]
	return labelled
}

func hasAnnotation(obj client.Object, key string) bool {
	_, has := obj.GetAnnotations()[key]
	return has
}
