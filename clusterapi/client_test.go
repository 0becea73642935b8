package clusterapi_test

import (
	"context"
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/test/rig/kube"
)

// These are spelt out, since they are on people's Machines.
const (
	preDrain     = "pre-drain.delete.hook.machine.cluster.x-k8s.io/decant"
	preTerminate = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant"
	policy       = "decant.cluster.x-k8s.io/policy"
	progress     = "decant.cluster.x-k8s.io/progress"
	skip         = "decant.cluster.x-k8s.io/skip"
)

type annotations = map[string]string

// withForeign adds annotations that are not decant's to change.
func withForeign(ours annotations) annotations {
	all := annotations{
		"pre-drain.delete.hook.machine.cluster.x-k8s.io/backup":             "backup",
		"pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant-sidecar": "",
		"decant.cluster.x-k8s.io/accept-data-loss":                          "shop/db",
	}
	maps.Copy(all, ours)
	return all
}

// patchSpy keeps the patches, and lets a spec get in before each.
type patchSpy struct {
	client.Client
	patches []string
	before  func()
}

func (s *patchSpy) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	data, err := patch.Data(obj)
	Expect(err).NotTo(HaveOccurred())
	s.patches = append(s.patches, string(data))
	if s.before != nil {
		s.before()
	}
	return s.Client.Patch(ctx, obj, patch, opts...)
}

func (s *patchSpy) Status() client.SubResourceWriter {
	return echoingStatus{SubResourceWriter: s.Client.Status(), reader: s.Client}
}

// echoingStatus answers an apply with the whole Machine, as the API server does.
type echoingStatus struct {
	client.SubResourceWriter
	reader client.Reader
}

func (s echoingStatus) Apply(ctx context.Context, config runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	if err := s.SubResourceWriter.Apply(ctx, config, opts...); err != nil {
		return err
	}
	applied, machine := config.(client.Object), &clusterv1.Machine{}
	Expect(s.reader.Get(ctx, client.ObjectKeyFromObject(applied), machine)).To(Succeed())
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(machine)
	config.(runtime.Unstructured).SetUnstructuredContent(content)
	return err
}

var _ = Describe("The client", func() {
	var (
		store *kube.Store
		spy   *patchSpy
		capi  *clusterapi.Client
		held  = annotations{preDrain: "decant", preTerminate: "decant", policy: "default", progress: `{"v":1}`}
	)
	BeforeEach(func() {
		scheme := runtime.NewScheme()
		Expect(clusterv1.AddToScheme(scheme)).To(Succeed())
		store = kube.NewStore("management", scheme, clocktesting.NewFakePassiveClock(time.Unix(1e9, 0)))
		spy = &patchSpy{Client: store.Client()}
		capi = &clusterapi.Client{Client: spy, APIReader: store.Client()}
	})
	stored := func() *clusterv1.Machine { return kube.Lookup[*clusterv1.Machine](store, "team", "m1") }
	edit := func(change func(*clusterv1.Machine)) { kube.Edit(store, stored(), change) }
	live := func(ours annotations) clusterapi.Machine {
		kube.Add(store, &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: "m1", Annotations: withForeign(ours), Finalizers: []string{clusterv1.MachineFinalizer},
		}})
		return clusterapi.Machine{Machine: stored().DeepCopy()}
	}
	deleting := func() clusterapi.Machine {
		live(held)
		store.Remove(stored())
		return clusterapi.Machine{Machine: stored().DeepCopy()}
	}
	vanish := func() { edit(func(m *clusterv1.Machine) { m.Finalizers = nil }) }
	replace := func() {
		vanish()
		deleting()
	}
	churn := func() { edit(func(m *clusterv1.Machine) { m.Status.ObservedGeneration++ }) }

	It("lists one Cluster's Machines, by name", func(ctx SpecContext) {
		for _, m := range [][3]string{{"team", "b", "prod"}, {"team", "a", "prod"}, {"team", "c", "staging"}, {"other", "d", "prod"}} {
			kube.Add(store, &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{
				Namespace: m[0], Name: m[1], Labels: map[string]string{clusterv1.ClusterNameLabel: m[2]},
			}})
		}
		Expect(capi.List(ctx, client.ObjectKey{Namespace: "team", Name: "prod"})).To(HaveExactElements(HaveField("Name", "a"), HaveField("Name", "b")))
	})

	Describe("hooks a Machine", func() {
		It("with one patch of its own keys, on the condition that nothing has changed", func(ctx SpecContext) {
			m := live(nil)
			version := m.ResourceVersion
			for range 2 {
				Expect(capi.Hook(ctx, m, "default")).To(Succeed())
			}

			Expect(spy.patches).To(ConsistOf(MatchJSON(`{"metadata":{"resourceVersion":"` + version + `","annotations":{"` +
				preDrain + `":"decant","` + preTerminate + `":"decant","` + policy + `":"default"}}}`)))
			Expect(m.Annotations).To(Equal(stored().Annotations))
		})

		It("leaving a template's value, and dropping progress that a move has brought along", func(ctx SpecContext) {
			Expect(capi.Hook(ctx, live(annotations{preDrain: "", policy: "old", progress: `{"v":1}`}), "new")).To(Succeed())
			Expect(stored().Annotations).To(Equal(withForeign(annotations{preDrain: "", preTerminate: "decant", policy: "new"})))
		})

		DescribeTable("but not once it is deleted",
			func(ctx SpecContext, seen bool) {
				m := live(nil)
				store.Remove(stored())
				if seen {
					m.Machine = stored().DeepCopy()
				}
				Expect(capi.Hook(ctx, m, "default")).To(MatchError(clusterapi.ErrMachineChanged))
				Expect(stored().Annotations).To(Equal(withForeign(nil)))
			},
			Entry("before it was read", true), Entry("after it was read", false),
		)
	})

	Describe("releases a Machine", func() {
		It("hook by hook, and touches no other key", func(ctx SpecContext) {
			m := deleting()
			Expect(capi.ReleaseDrain(ctx, m, annotations{progress: "later"})).To(Succeed())
			Expect(stored().Annotations).To(Equal(withForeign(annotations{preTerminate: "decant", policy: "default", progress: "later"})))

			for range 2 {
				Expect(capi.Release(ctx, m)).To(Succeed())
			}
			Expect(stored().Annotations).To(Equal(withForeign(nil)))
			Expect(spy.patches).To(HaveLen(2))
		})

		It("whose status has changed since it was read", func(ctx SpecContext) {
			m := deleting()
			churn()
			Expect(capi.Release(ctx, m)).To(Succeed())
			Expect(stored().Annotations).To(Equal(withForeign(nil)))
		})

		DescribeTable("but not one that, since it was read,",
			func(ctx SpecContext, change func()) {
				m := deleting()
				change()
				before := stored()

				Expect(capi.Release(ctx, m)).To(MatchError(clusterapi.ErrMachineChanged))
				Expect(stored()).To(Equal(before))
				Expect(m.Annotations).To(Equal(withForeign(held)))
			},
			Entry("was replaced by one that looks the same", replace),
			Entry("was paused", func() { edit(func(m *clusterv1.Machine) { m.Annotations[clusterv1.PausedAnnotation] = "" }) }),
			Entry("had an accepted loss withdrawn", func() {
				edit(func(m *clusterv1.Machine) { delete(m.Annotations, "decant.cluster.x-k8s.io/accept-data-loss") })
			}),
			Entry("got a Node", func() { edit(func(m *clusterv1.Machine) { m.Status.NodeRef.Name = "n1" }) }),
		)

		DescribeTable("nor does setting the condition first hide that it",
			func(ctx SpecContext, change func(*clusterv1.Machine)) {
				m := deleting()
				edit(change)

				Expect(capi.SetCondition(ctx, m, evacuated)).To(Succeed())
				Expect(capi.Release(ctx, m)).To(MatchError(clusterapi.ErrMachineChanged))
			},
			Entry("was paused", func(m *clusterv1.Machine) { m.Annotations[clusterv1.PausedAnnotation] = "" }),
			Entry("got a Node", func(m *clusterv1.Machine) { m.Status.NodeRef.Name = "n1" }),
		)

		It("with no conflict over its own condition", func(ctx SpecContext) {
			m := deleting()
			Expect(capi.SetCondition(ctx, m, evacuated)).To(Succeed())
			Expect(capi.Release(ctx, m)).To(Succeed())
			Expect(spy.patches).To(HaveLen(1))
		})

		It("or gives up after a few conflicts", func(ctx SpecContext) {
			m := deleting()
			spy.before = churn
			Expect(capi.Release(ctx, m)).To(MatchError(apierrors.IsConflict, "a conflict"))
			Expect(spy.patches).To(HaveLen(4))
		})
	})

	DescribeTable("rereads a Machine",
		func(ctx SpecContext, change func(), want bool) {
			m := deleting()
			change()
			_, exists, err := capi.Reread(ctx, m)
			Expect(err).NotTo(HaveOccurred())
			Expect(exists).To(Equal(want))
		},
		Entry("that has changed", churn, true), Entry("that is gone", vanish, false), Entry("whose name another has taken", replace, false),
	)

	Describe("sets its condition", func() {
		It("beside the others, and only once", func(ctx SpecContext) {
			m := deleting()
			ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Ready", LastTransitionTime: evacuated.LastTransitionTime}
			edit(func(m *clusterv1.Machine) { m.Status.Conditions = []metav1.Condition{ready} })
			Expect(capi.SetCondition(ctx, m, evacuated)).To(Succeed())
			revision := store.Revision()

			later := evacuated
			later.LastTransitionTime = metav1.Unix(2e9, 0)
			Expect(capi.SetCondition(ctx, m, later)).To(Succeed())
			Expect(store.Revision()).To(Equal(revision))
			Expect(stored().Status.Conditions).To(ConsistOf(HaveField("Type", "Ready"), HaveField("Reason", "Completed")))
		})

		It("but not on another Machine of that name", func(ctx SpecContext) {
			m := deleting()
			replace()
			Expect(capi.SetCondition(ctx, m, evacuated)).NotTo(Succeed())
			Expect(stored().Status.Conditions).To(BeEmpty())
		})
	})
})

var evacuated = metav1.Condition{Type: "SatelliteEvacuated", Status: metav1.ConditionTrue, Reason: "Completed", LastTransitionTime: metav1.Unix(1e9, 0)}
