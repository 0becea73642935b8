package model

import (
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/rig/kube"
)

// stepStatefulSets keeps one pod and its claims for each ordinal, all at once. A changed template rolls nothing.
func (c controllers) stepStatefulSets(*Tick) {
	wanted := map[client.ObjectKey]bool{}
	for _, set := range kube.All[*appsv1.StatefulSet](c.store) {
		for ordinal := range int(ptr.Deref(set.Spec.Replicas, 1)) {
			name := set.Name + "-" + strconv.Itoa(ordinal)
			wanted[client.ObjectKey{Namespace: set.Namespace, Name: name}] = true
			c.keepOrdinal(set, name)
		}
	}
	for _, pod := range kube.All[*corev1.Pod](c.store) {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner != nil && owner.Kind == "StatefulSet" && (!wanted[client.ObjectKeyFromObject(pod)] || hasEnded(pod)) {
			c.store.Remove(pod)
		}
	}
}

func (c controllers) keepOrdinal(set *appsv1.StatefulSet, name string) {
	pod := kube.Lookup[*corev1.Pod](c.store, set.Namespace, name)
	if pod != nil && (pod.Status.Phase != corev1.PodPending || isDeleting(pod)) {
		return
	}
	var volumes []corev1.Volume
	for i := range set.Spec.VolumeClaimTemplates {
		template := &set.Spec.VolumeClaimTemplates[i]
		claimName := template.Name + "-" + name
		switch claim := kube.Lookup[*corev1.PersistentVolumeClaim](c.store, set.Namespace, claimName); {
		case claim == nil:
			claim = template.DeepCopy()
			claim.Namespace, claim.Name = set.Namespace, claimName
			kube.Add(c.store, claim)
		case isDeleting(claim):
			return
		}
		volumes = append(volumes, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName},
		}})
	}
	if pod == nil {
		pod = podFrom(&set.Spec.Template, set, "StatefulSet")
		pod.Name = name
		pod.Spec.Volumes = append(volumes, pod.Spec.Volumes...)
		kube.Add(c.store, pod)
	}
}

// stepDaemonSets keeps one pod on each node that fits. It binds them itself, since they have no choice of node.
func (c controllers) stepDaemonSets(*Tick) {
	sets := kube.All[*appsv1.DaemonSet](c.store)
	for _, set := range sets {
		for _, node := range kube.All[*corev1.Node](c.store) {
			pod := podFrom(&set.Spec.Template, set, "DaemonSet")
			pod.Name, pod.Spec.NodeName = set.Name+"-"+node.Name, node.Name
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: cordonTaint.Key, Operator: corev1.TolerationOpExists})
			if kube.Lookup[*corev1.Pod](c.store, pod.Namespace, pod.Name) == nil && fits(pod, node, volumesOf(c.store, pod)) {
				kube.Add(c.store, pod)
			}
		}
	}
	for _, pod := range kube.All[*corev1.Pod](c.store) {
		if isDaemon(pod) && !slices.ContainsFunc(sets, func(set *appsv1.DaemonSet) bool { return metav1.IsControlledBy(pod, set) }) {
			c.store.Remove(pod)
		}
	}
}

func podFrom(template *corev1.PodTemplateSpec, owner client.Object, kind string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       owner.GetNamespace(),
			Labels:          maps.Clone(template.Labels),
			Annotations:     maps.Clone(template.Annotations),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))},
		},
		Spec: *template.Spec.DeepCopy(),
	}
}
