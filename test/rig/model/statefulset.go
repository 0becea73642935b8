package model

import (
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/rig/kube"
)

// stepStatefulSets keeps one pod for each ordinal, and replaces it only once it is gone.
// It has no claim templates, and a changed pod template rolls nothing.
func (c controllers) stepStatefulSets(*Tick) {
	wanted := map[client.ObjectKey]bool{}
	for _, set := range kube.All[*appsv1.StatefulSet](c.store) {
		for ordinal := range int(ptr.Deref(set.Spec.Replicas, 1)) {
			name := set.Name + "-" + strconv.Itoa(ordinal)
			wanted[client.ObjectKey{Namespace: set.Namespace, Name: name}] = true
			if kube.Lookup[*corev1.Pod](c.store, set.Namespace, name) == nil {
				kube.Add(c.store, podOf(set, name))
			}
		}
	}
	for _, pod := range kube.All[*corev1.Pod](c.store) {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner != nil && owner.Kind == "StatefulSet" && (!wanted[client.ObjectKeyFromObject(pod)] || hasEnded(pod)) {
			c.store.Remove(pod)
		}
	}
}

func podOf(set *appsv1.StatefulSet, name string) *corev1.Pod {
	template := &set.Spec.Template
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       set.Namespace,
			Name:            name,
			Labels:          maps.Clone(template.Labels),
			Annotations:     maps.Clone(template.Annotations),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))},
		},
		Spec: *template.Spec.DeepCopy(),
	}
}
