package controllers

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/policy"
)

// watched goes by the Cluster's label alone: a cluster has one budget, so it cannot be split between managers.
func watched(cluster *clusterv1.Cluster, filter string) bool {
	return filter == "" || cluster.Labels[clusterv1.WatchLabel] == filter
}

func clusterOf(_ context.Context, object client.Object) []ctrl.Request {
	name := object.GetLabels()[clusterv1.ClusterNameLabel]
	if name == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}

func clusterOfRequest(_ context.Context, object client.Object) []ctrl.Request {
	request, ok := object.(*v1alpha1.NodeMaintenance)
	if !ok || maintenance.ClusterOf(request) == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: request.Namespace, Name: maintenance.ClusterOf(request)}}}
}

// clustersInNamespace enqueues every cluster, the local one too, in the namespace of the object that changed.
func clustersInNamespace(clusters policy.Clusters) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		list, err := clusters.List(ctx, changed.GetNamespace())
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Could not find the clusters that a change concerns")
		}
		requests := make([]ctrl.Request, 0, len(list))
		for i := range list {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list[i])})
		}
		return requests
	})
}

// inNamespace enqueues every object of a kind in the namespace of the one that changed.
func inNamespace(reader client.Reader, kind client.ObjectList) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		return requestsFor(ctx, reader, kind, client.InNamespace(changed.GetNamespace()))
	})
}

func requestsFor(ctx context.Context, reader client.Reader, kind client.ObjectList, options ...client.ListOption) []ctrl.Request {
	list, _ := kind.DeepCopyObject().(client.ObjectList)
	var requests []ctrl.Request
	err := reader.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			if object, ok := item.(client.Object); ok {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(object)})
			}
			return nil
		})
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not find the objects that a change concerns")
	}
	return requests
}

// clusterChanged lets through changes to the spec, the labels, the annotations and the deletion state, but not to status.
func clusterChanged() predicate.Predicate {
	return predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{})
}

// machineChanged leaves out the many status updates that decide nothing, decant's own condition among them.
func machineChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, wasMachine := e.ObjectOld.(*clusterv1.Machine)
		after, isMachine := e.ObjectNew.(*clusterv1.Machine)
		if !wasMachine || !isMachine {
			return true
		}
		a, b := clusterapi.Machine{Machine: before}, clusterapi.Machine{Machine: after}
		return a.Deleting() != b.Deleting() || a.NodeName() != b.NodeName() || a.DrainOver() != b.DrainOver() || a.Updating() != b.Updating() ||
			!maps.Equal(a.Annotations, b.Annotations) || !maps.Equal(a.Labels, b.Labels)
	}}
}

// requestChanged lets through what a requestor writes, which includes one condition.
func requestChanged() predicate.Predicate {
	failed := func(object client.Object) bool {
		request, ok := object.(*v1alpha1.NodeMaintenance)
		return ok && meta.IsStatusConditionTrue(request.Status.Conditions, v1alpha1.RequestorFailedCondition)
	}
	return predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{},
		predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return failed(e.ObjectOld) != failed(e.ObjectNew) }})
}
