package controllers

import (
	"context"
	"errors"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/standin"
)

// connector leads every cluster to one simulator, unless its obstacle returns an error.
type connector struct {
	linstor   *linstorsim.Server
	obstacles map[string]func() error
}

func (c connector) Connect(_ context.Context, cluster client.ObjectKey, _ v1alpha1.LinstorAccess) (string, http.RoundTripper, error) {
	if obstacle := c.obstacles[cluster.Name]; obstacle != nil {
		if err := obstacle(); err != nil {
			return "", nil, err
		}
	}
	return "http://linstor.invalid", c.linstor.Transport(), nil
}

var _ = Describe("A policy", func() {
	var (
		kube     client.Client
		clock    *clocktesting.FakeClock
		linstor  connector
		policies *PolicyReconciler
		probes   *probeReconciler
	)
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "fleet", Name: name, Labels: map[string]string{clusterv1.WatchLabel: name}}
	}
	request := func(name string) ctrl.Request {
		return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: "fleet", Name: name}}
	}
	startManager := func(watchFilter string) {
		policies = &PolicyReconciler{Client: kube, APIReader: kube, Clock: clock, Linstor: linstor, WatchFilter: watchFilter}
		probes = policies.newProbes()
	}
	probe := func(ctx context.Context, clusters ...string) {
		GinkgoHelper()
		for _, name := range clusters {
			Expect(probes.Reconcile(ctx, request(name))).Error().NotTo(HaveOccurred())
		}
	}
	reconciled := func(ctx context.Context) *v1alpha1.EvacuationPolicy {
		GinkgoHelper()
		Expect(policies.Reconcile(ctx, request("all"))).To(BeZero())
		this := &v1alpha1.EvacuationPolicy{}
		Expect(kube.Get(ctx, request("all").NamespacedName, this)).To(Succeed())
		return this
	}
	reachable := func(conditions []metav1.Condition) *metav1.Condition {
		return meta.FindStatusCondition(conditions, v1alpha1.LinstorReachableCondition)
	}

	BeforeEach(func() {
		this := &v1alpha1.EvacuationPolicy{ObjectMeta: named("all"), Spec: v1alpha1.EvacuationPolicySpec{ClusterSelector: &metav1.LabelSelector{}}}
		kube = fake.NewClientBuilder().WithScheme(standin.NewScheme()).WithStatusSubresource(this).
			WithObjects(this, &clusterv1.Cluster{ObjectMeta: named("a")}, &clusterv1.Cluster{ObjectMeta: named("b")}).Build()
		clock = clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
		linstor = connector{linstor: linstorsim.New(linstorsim.Options{Clock: clock, Version: "1.33.3"}), obstacles: map[string]func() error{}}
		startManager("")
	})

	It("says for each cluster whether LINSTOR is reachable, with its version or the cause", func(ctx SpecContext) {
		Expect(reachable(reconciled(ctx).Status.Conditions)).To(BeNil())
		probe(ctx, "a")
		Expect(probes.outdated).To(Receive())
		Expect(reachable(reconciled(ctx).Status.Conditions)).To(HaveField("Message", "not probed yet: b"))

		linstor.obstacles["b"] = func() error { return errors.New("no ready pod") }
		probe(ctx, "b")
		status := reconciled(ctx).Status
		Expect(status.Clusters).To(HaveExactElements(
			And(HaveField("LinstorVersion", "1.33.3"), HaveField("Conditions", ConsistOf(HaveField("Status", metav1.ConditionTrue)))),
			And(HaveField("LinstorVersion", ""), HaveField("Conditions", ConsistOf(HaveField("Message", "no ready pod")))),
		))
		Expect(reachable(status.Conditions)).To(And(HaveField("Status", metav1.ConditionFalse), HaveField("Message", "b: no ready pod")))

		clear(linstor.obstacles)
		probe(ctx, "b")
		Expect(reachable(reconciled(ctx).Status.Conditions)).To(HaveField("Status", metav1.ConditionTrue))
	})

	It("is not written at rest, nor after a restart", func(ctx SpecContext) {
		linstor.obstacles["b"] = func() error { return errors.New("no ready pod") }
		probe(ctx, "a", "b")
		before := reconciled(ctx)
		for minute := range 20 {
			if minute == 10 {
				startManager("")
				Expect(reconciled(ctx)).To(Equal(before))
			}
			probe(ctx, "a", "b")
			Expect(reconciled(ctx)).To(Equal(before))
			clock.Step(time.Minute)
		}
		Expect(linstor.linstor.Requests()).To(HaveLen(10))
	})

	It("waits for no slow cluster, to report another or to go", func(ctx SpecContext) {
		stuck, release, done := make(chan struct{}), make(chan error), make(chan struct{})
		linstor.obstacles["a"] = func() error {
			close(stuck)
			return <-release
		}
		go func() {
			defer GinkgoRecover()
			defer close(done)
			probe(ctx, "a")
		}()
		<-stuck

		probe(ctx, "b")
		this := reconciled(ctx)
		Expect(this.Status.Clusters[1].LinstorVersion).To(Equal("1.33.3"))
		Expect(kube.Delete(ctx, this)).To(Succeed())
		Expect(policies.Reconcile(ctx, request("all"))).To(BeZero())
		Expect(kube.Get(ctx, client.ObjectKeyFromObject(this), this)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		close(release)
		<-done
	})

	It("is shared by managers with different watch filters, each probing its own", func(ctx SpecContext) {
		for i, filter := range []string{"a", "b"} {
			startManager(filter)
			probe(ctx, "a", "b")
			reconciled(ctx)
			Expect(linstor.linstor.Requests()).To(HaveLen(i + 1))
		}
		Expect(reconciled(ctx).Status.Clusters).To(HaveEach(HaveField("LinstorVersion", "1.33.3")))
	})

	It("has no cluster probed that is paused or gone", func(ctx SpecContext) {
		cluster := &clusterv1.Cluster{}
		Expect(kube.Get(ctx, request("a").NamespacedName, cluster)).To(Succeed())
		cluster.Spec.Paused = new(true)
		Expect(kube.Update(ctx, cluster)).To(Succeed())
		Expect(probes.Reconcile(ctx, request("a"))).To(BeZero())
		Expect(probes.Reconcile(ctx, request("gone"))).To(BeZero())
		Expect(linstor.linstor.Requests()).To(BeEmpty())
	})

	It("that only observes keeps its finalizer for a record, but gets it back only for a Machine", func(ctx SpecContext) {
		record := &v1alpha1.NodeEvacuation{ObjectMeta: named("n"), Status: v1alpha1.NodeEvacuationStatus{Policy: "all"}}
		Expect(kube.Create(ctx, record)).To(Succeed())
		this := reconciled(ctx)
		this.Spec.ObserveOnly = true
		Expect(kube.Update(ctx, this)).To(Succeed())
		this = reconciled(ctx)
		Expect(this.Finalizers).To(ConsistOf(policy.Finalizer))

		this.Finalizers = nil
		Expect(kube.Update(ctx, this)).To(Succeed())
		Expect(reconciled(ctx).Finalizers).To(BeEmpty())

		machine := &clusterv1.Machine{ObjectMeta: named("m")}
		machine.Annotations = map[string]string{ledger.PolicyAnnotation: "all"}
		Expect(kube.Create(ctx, machine)).To(Succeed())
		Expect(reconciled(ctx).Finalizers).To(ConsistOf(policy.Finalizer))
	})

	It("that only observes has a finalizer only while a Machine depends on it", func(ctx SpecContext) {
		machine := &clusterv1.Machine{ObjectMeta: named("m")}
		machine.Annotations = map[string]string{ledger.PolicyAnnotation: "all"}
		Expect(kube.Create(ctx, machine)).To(Succeed())
		this := reconciled(ctx)
		this.Spec.ObserveOnly = true
		Expect(kube.Update(ctx, this)).To(Succeed())
		Expect(reconciled(ctx).Finalizers).To(ConsistOf(policy.Finalizer))

		Expect(kube.Delete(ctx, machine)).To(Succeed())
		probe(ctx, "a")
		this = reconciled(ctx)
		Expect(this.Finalizers).To(BeEmpty())
		Expect(this.Status.Clusters[0].LinstorVersion).To(Equal("1.33.3"))
	})
})
