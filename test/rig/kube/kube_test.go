package kube_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/rig/kube"
)

func TestKube(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "In-memory API server")
}

var _ = Describe("The store", func() {
	var (
		now     = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		store   *kube.Store
		c       client.Client
		machine *clusterv1.Machine
	)
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }
	stored := func() *clusterv1.Machine { return kube.Lookup[*clusterv1.Machine](store, "default", "m") }
	generic := func(apiVersion, kind, name string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"namespace": "default", "name": name},
		}}
	}

	BeforeEach(func(ctx SpecContext) {
		scheme := runtime.NewScheme()
		Expect(corev1.AddToScheme(scheme)).To(Succeed())
		Expect(clusterv1.AddToScheme(scheme)).To(Succeed())
		store = kube.NewStore("test", scheme, clocktesting.NewFakePassiveClock(now.Add(time.Millisecond)))
		c = store.Client()
		machine = &clusterv1.Machine{ObjectMeta: named("m")}
		machine.Annotations = map[string]string{"keep": "1", "drop": "2"}
		Expect(c.Create(ctx, machine)).To(Succeed())
	})

	It("gives a new object its identity, and another to its successor of the same name", func(ctx SpecContext) {
		Expect(machine.CreationTimestamp.Time).To(Equal(now))
		Expect(c.Create(ctx, &clusterv1.Machine{ObjectMeta: named("m")})).To(MatchError(apierrors.IsAlreadyExists, "exists"))
		Expect(c.Delete(ctx, machine)).To(Succeed())
		Expect(c.Create(ctx, &clusterv1.Machine{ObjectMeta: named("m")})).To(Succeed())
		Expect(stored().UID).NotTo(Equal(machine.UID))
		Expect(c.Delete(ctx, machine, client.Preconditions{UID: &machine.UID})).To(MatchError(apierrors.IsConflict, "conflict"))
	})

	It("generates distinct names", func(ctx SpecContext) {
		for range 50 {
			Expect(c.Create(ctx, &corev1.Event{ObjectMeta: metav1.ObjectMeta{GenerateName: "e."}})).To(Succeed())
		}
		Expect(kube.All[*corev1.Event](store)).To(HaveLen(50))
	})

	It("shares no memory with its clients", func(ctx SpecContext) {
		machine.Annotations["keep"] = "changed"
		list := &clusterv1.MachineList{}
		Expect(c.List(ctx, list)).To(Succeed())
		list.Items[0].Annotations["keep"] = "changed"
		Expect(stored().Annotations).To(HaveKeyWithValue("keep", "1"))
	})

	It("merges a patch into the current version, unless it is locked to an older one", func(ctx SpecContext) {
		kube.Edit(store, machine, func(m *clusterv1.Machine) { m.Annotations["other"] = "3" })
		base := machine.DeepCopy()
		delete(machine.Annotations, "drop")
		Expect(c.Update(ctx, machine)).To(MatchError(apierrors.IsConflict, "conflict"))
		Expect(c.Patch(ctx, machine, client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{}))).
			To(MatchError(apierrors.IsConflict, "conflict"))
		Expect(c.Patch(ctx, machine, client.MergeFrom(base))).To(Succeed())
		Expect(machine.Annotations).To(Equal(map[string]string{"keep": "1", "other": "3"}))
	})

	It("merges nested fields, replaces lists and clears nulls", func(ctx SpecContext) {
		kube.Edit(store, machine, func(m *clusterv1.Machine) {
			m.Finalizers = []string{"a", "b"}
			m.Spec.Version = "v1.34.0"
			m.Spec.Deletion = clusterv1.MachineDeletionSpec{NodeDrainTimeoutSeconds: ptr.To[int32](1), NodeDeletionTimeoutSeconds: ptr.To[int32](2)}
		})
		patch := `{"metadata":{"finalizers":["c"],"labels":{"new":"x"}},"spec":{"version":null,"deletion":{"nodeDrainTimeoutSeconds":7}}}`
		Expect(c.Patch(ctx, machine, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
		Expect(machine.Finalizers).To(Equal([]string{"c"}))
		Expect(machine.Labels).To(Equal(map[string]string{"new": "x"}))
		Expect(machine.Spec).To(Equal(clusterv1.MachineSpec{
			Deletion: clusterv1.MachineDeletionSpec{NodeDrainTimeoutSeconds: ptr.To[int32](7), NodeDeletionTimeoutSeconds: ptr.To[int32](2)},
		}))
	})

	It("makes no new version of an unchanged object, and a new generation only for its spec", func(ctx SpecContext) {
		revision := store.Revision()
		Expect(c.Update(ctx, machine)).To(Succeed())
		Expect(c.Patch(ctx, machine, client.MergeFrom(machine.DeepCopy()))).To(Succeed())
		Expect(store.Revision()).To(Equal(revision))

		machine.Labels = map[string]string{"a": "b"}
		Expect(c.Update(ctx, machine)).To(Succeed())
		Expect(machine.Generation).To(BeEquivalentTo(1))
		machine.Spec.Version = "v1.34.0"
		Expect(c.Update(ctx, machine)).To(Succeed())
		Expect(machine.Generation).To(BeEquivalentTo(2))
	})

	It("keeps status and the rest apart", func(ctx SpecContext) {
		machine.Spec.Version, machine.Status.Phase = "v1", "Running"
		Expect(c.Update(ctx, machine)).To(Succeed())
		Expect(stored().Status.Phase).To(BeEmpty())
		machine.Spec.Version, machine.Status.Phase = "v2", "Running"
		Expect(c.Status().Update(ctx, machine)).To(Succeed())
		Expect(stored()).To(And(HaveField("Spec.Version", "v1"), HaveField("Status.Phase", "Running")))
	})

	It("applies one condition and leaves the others", func(ctx SpecContext) {
		kube.Edit(store, machine, func(m *clusterv1.Machine) { m.Status.Conditions = []metav1.Condition{{Type: "Ready"}} })
		apply := func(reason string) error {
			config := generic(clusterv1.GroupVersion.String(), "Machine", "m")
			config.Object["status"] = map[string]any{"conditions": []any{map[string]any{
				"type": "Ours", "status": "False", "reason": reason, "lastTransitionTime": now.Format(time.RFC3339),
			}}}
			return c.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(config))
		}
		Expect(apply("First")).To(Succeed())
		Expect(apply("Second")).To(Succeed())
		Expect(apply("not a reason")).To(MatchError(apierrors.IsInvalid, "invalid"))
		Expect(stored().Status.Conditions).To(HaveExactElements(HaveField("Type", "Ready"), HaveField("Reason", "Second")))
	})

	It("holds a deleted object until its finalizers are gone, and takes no new ones", func(ctx SpecContext) {
		kube.Edit(store, machine, func(m *clusterv1.Machine) { m.Finalizers = []string{"a"} })
		Expect(c.Delete(ctx, machine)).To(Succeed())
		machine = stored().DeepCopy()
		Expect(machine.DeletionTimestamp.Time).To(Equal(now))
		machine.Finalizers = []string{"a", "b"}
		Expect(c.Update(ctx, machine)).To(MatchError(apierrors.IsInvalid, "invalid"))
		machine.Finalizers = nil
		Expect(c.Update(ctx, machine)).To(Succeed())
		Expect(stored()).To(BeNil())
	})

	It("refuses an annotation with a malformed key", func(ctx SpecContext) {
		machine.Annotations["a/b/c"] = ""
		Expect(c.Update(ctx, machine)).To(MatchError(apierrors.IsInvalid, "invalid"))
	})

	It("leaves a scheduled pod for its kubelet to finish", func(ctx SpecContext) {
		scheduled := kube.Add(store, &corev1.Pod{ObjectMeta: named("scheduled"), Spec: corev1.PodSpec{NodeName: "n1"}})
		store.Remove(scheduled)
		store.Remove(kube.Add(store, &corev1.Pod{ObjectMeta: named("pending")}))
		Expect(kube.All[*corev1.Pod](store)).To(HaveExactElements(HaveField("DeletionTimestamp.Time", now.Add(30*time.Second))))
		Expect(c.Delete(ctx, scheduled, client.GracePeriodSeconds(0))).To(Succeed())
		Expect(kube.All[*corev1.Pod](store)).To(BeEmpty())
	})

	It("lists in order, by namespace, label and node", func(ctx SpecContext) {
		for _, pod := range [][4]string{{"default", "c", "n1", "x"}, {"default", "a", "n2", "x"}, {"other", "b", "n1", "y"}} {
			kube.Add(store, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: pod[0], Name: pod[1], Labels: map[string]string{"app": pod[3]}},
				Spec:       corev1.PodSpec{NodeName: pod[2]},
			})
		}
		names := func(opts ...client.ListOption) (names []string) {
			pods := &corev1.PodList{}
			Expect(c.List(ctx, pods, opts...)).To(Succeed())
			for _, pod := range pods.Items {
				names = append(names, pod.Name)
			}
			return names
		}
		Expect(names()).To(Equal([]string{"a", "c", "b"}))
		Expect(names(client.InNamespace("other"))).To(Equal([]string{"b"}))
		Expect(names(client.MatchingLabels{"app": "x"})).To(Equal([]string{"a", "c"}))
		Expect(names(client.MatchingFields{"spec.nodeName": "n1"})).To(Equal([]string{"c", "b"}))
		Expect(c.List(ctx, &corev1.PodList{}, client.MatchingFields{"spec.volumes": "v"})).To(MatchError(apierrors.IsBadRequest, "bad request"))
	})

	It("serves any kind as unstructured or as metadata", func(ctx SpecContext) {
		host := generic("example.com/v1", "Host", "h")
		Expect(c.Create(ctx, host)).To(Succeed())
		Expect(c.Patch(ctx, host, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`)))).To(Succeed())
		metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Host"}}
		Expect(c.Get(ctx, client.ObjectKey{Namespace: "default", Name: "h"}, metadata)).To(Succeed())
		Expect(metadata.Labels).To(HaveKey("a"))

		machines := &unstructured.UnstructuredList{}
		machines.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineList"))
		Expect(c.List(ctx, machines)).To(Succeed())
		Expect(machines.Items).To(HaveLen(1))
		machines.Items[0].SetLabels(map[string]string{"a": "b"})
		Expect(c.Update(ctx, &machines.Items[0])).To(Succeed())
		Expect(stored().Labels).To(HaveKey("a"))
	})

	It("knows whether the kinds that a step read have changed since", func() {
		var inputs kube.Inputs
		inputs.Record(func() { kube.All[*corev1.Pod](store) }, store)
		store.Remove(machine)
		Expect(inputs.Changed()).To(BeFalse())
		kube.Add(store, &corev1.Pod{ObjectMeta: named("p")})
		Expect(inputs.Changed()).To(BeTrue())
	})

	It("tells observers of each change, and keeps a snapshot as it was", func(ctx SpecContext) {
		var changes [][2]bool
		store.Observe(func(before, after client.Object) { changes = append(changes, [2]bool{before != nil, after != nil}) })
		snapshot := store.Snapshot()
		kube.Edit(store, machine, func(m *clusterv1.Machine) { m.Spec.Version = "v2" })
		store.Remove(machine)
		kube.Add(store, &clusterv1.Machine{ObjectMeta: named("later")})
		Expect(changes).To(Equal([][2]bool{{true, true}, {true, false}, {false, true}}))

		old := &clusterv1.MachineList{}
		Expect(snapshot.List(ctx, old)).To(Succeed())
		Expect(old.Items).To(Equal([]clusterv1.Machine{*machine}))
	})
})
