package scenarios

import (
	"context"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

const twoPools = "pools: [{name: db, nodes: [n1, n2]}, {name: web, nodes: [n3, n4]}]\n"

func protection(policy *v1alpha1.EvacuationPolicy) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ProtectedCondition), metav1.Condition{})
}

func ofPool(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{clusterv1.MachineDeploymentNameLabel: name}}
}

func selectPool(r *rig.Rig, name string) {
	r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.MachineSelector = ofPool(name) })
	r.Run(time.Second)
}

// addPolicy adds a younger one, for the pool of that name.
func addPolicy(r *rig.Rig, pool string, change func(*v1alpha1.EvacuationPolicySpec)) *v1alpha1.EvacuationPolicy {
	GinkgoHelper()
	policy := &v1alpha1.EvacuationPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: pool}, Spec: *r.Policy().Spec.DeepCopy()}
	policy.Spec.MachineSelector = ofPool(pool)
	change(&policy.Spec)
	Expect(r.Management.Create(context.Background(), policy)).To(Succeed())
	r.Run(time.Second)
	return policy
}

var _ = Describe("A policy", func() {
	DescribeTable("says that it does not protect", func(spoil func(*rig.Rig), reason, cause string) {
		r := start(twoPools + "volumes: [{name: db, replicas: [n1, n2]}]")
		r.Run(time.Second)
		Expect(protection(r.Policy()).Status).To(Equal(metav1.ConditionTrue))
		spoil(r)
		r.Run(time.Second)
		Expect(protection(r.Policy())).To(And(state(reason, cause), HaveField("Status", metav1.ConditionFalse)))
		Expect(r.Events("Unprotected")).To(ContainElement(And(HaveField("Type", corev1.EventTypeWarning), HaveField("Message", ContainSubstring(cause)))))
	},
		Entry("with a Node's label in its machineSelector", func(r *rig.Rig) { selectPool(r, "typo") }, v1alpha1.MachinesUnhookedReason, "n1, n2"),
		Entry("with a pool left out that has replicas", func(r *rig.Rig) { selectPool(r, "web") }, v1alpha1.MachinesUnhookedReason, "n1, n2"),
		Entry("with a skipped Machine", func(r *rig.Rig) { r.Annotate("n2", v1alpha1.SkipAnnotation, "true") }, v1alpha1.MachinesUnhookedReason, "n2"),
		Entry("with no Cluster selected", func(r *rig.Rig) {
			r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) {
				spec.ClusterSelector.MatchLabels = map[string]string{"a": "b"}
			})
		}, v1alpha1.NoClusterSelectedReason, "matches no Cluster"),
		Entry("while it only observes", func(r *rig.Rig) {
			r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.ObserveOnly = true })
		}, v1alpha1.ObserveOnlyReason, "only observes"),
	)

	It("protects with a pool left out only for as long as that is seen to have no replica", func() {
		r := start(twoPools + "volumes: [{name: db, replicas: [n1, n2]}]")
		selectPool(r, "db")
		Expect(protection(r.Policy()).Status).To(Equal(metav1.ConditionTrue))
		r.RestartLinstor(10 * time.Minute)
		r.Run(6 * time.Minute)
		Expect(protection(r.Policy()).Status).To(Equal(metav1.ConditionUnknown))
		r.Run(5 * time.Minute)
		Expect(r.Linstor.CreateReplica("pvc-db", linstorsim.ReplicaSpec{Node: "n4"})).To(Succeed())
		r.Run(6 * time.Minute)
		Expect(protection(r.Policy())).To(state(v1alpha1.MachinesUnhookedReason, "n4"))
	})

	DescribeTable("does not claim to protect", func(spoil func(*rig.Rig)) {
		r := start("pools: [{name: w, nodes: [n2, n3]}, {name: odd, nodes: [n1], noSatellites: true}]\nvolumes: [{name: db, replicas: [n2]}]")
		selectPool(r, "w")
		Expect(protection(r.Policy()).Status).To(Equal(metav1.ConditionTrue))
		spoil(r)
		r.Run(6 * time.Minute)
		Expect(protection(r.Policy())).To(And(HaveField("Status", metav1.ConditionUnknown), HaveField("Reason", v1alpha1.NotVerifiedReason)))
	},
		Entry("a Cluster that is paused", func(r *rig.Rig) { r.EditCluster(func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) }) }),
		Entry("while a stray satellite could be that of a Machine without hooks", func(r *rig.Rig) {
			Expect(r.Linstor.AddNode(linstorsim.NodeSpec{Name: "storage-1", Pools: []linstorsim.PoolSpec{{Name: "data", Capacity: 100 * gib}}})).To(Succeed())
		}),
	)

	DescribeTable("keeps its say in the Cluster while a younger one has a removal", func(change func(*v1alpha1.EvacuationPolicySpec)) {
		r := start("pools: [{name: db, nodes: [n1, n2, n3]}, {name: web, noSatellites: true, nodes: [c1]}]\nvolumes: [{name: db, replicas: [n1, n2]}]")
		selectPool(r, "db")
		addPolicy(r, "web", change)
		r.AddLocalVolume("cache", "local-path", "c1")
		r.DeleteMachine("c1")
		r.Run(time.Minute)
		handOver(r, "n1")
		Expect(r.Blockers("c1")).To(ConsistOf(HaveField("Reason", v1alpha1.BlockerLocalVolume)))
	},
		Entry("that knows no LINSTOR", func(spec *v1alpha1.EvacuationPolicySpec) { spec.Linstor = v1alpha1.LinstorAccess{Disabled: true} }),
		Entry("that is paused", func(spec *v1alpha1.EvacuationPolicySpec) { spec.Paused = true }),
	)

	It("says which of its fields an older one overrules", func() {
		r := start(twoPools)
		selectPool(r, "db")
		second := addPolicy(r, "web", func(spec *v1alpha1.EvacuationPolicySpec) { spec.MaxUnavailable = new(intstr.FromInt32(0)) })
		Expect(r.Management.Get(context.Background(), client.ObjectKeyFromObject(second), second)).To(Succeed())
		Expect(meta.FindStatusCondition(second.Status.Conditions, v1alpha1.ActiveCondition)).To(
			HaveValue(state(v1alpha1.FieldsIgnoredReason, "spec.maxUnavailable has no effect", "governed by lab")))
		Expect(r.Hooks("n3")).To(Equal(rig.BothHooks))
	})

	It("shares a Cluster with one for another pool, and neither pool is left bare", func() {
		r := start(twoPools + "volumes: [{name: a, replicas: [n1]}, {name: b, replicas: [n3]}]")
		selectPool(r, "db")
		second := addPolicy(r, "web", func(*v1alpha1.EvacuationPolicySpec) {})
		Expect([]rig.Hooks{r.Hooks("n1"), r.Hooks("n3")}).To(HaveEach(rig.BothHooks))
		Expect(r.Management.Get(context.Background(), client.ObjectKeyFromObject(second), second)).To(Succeed())
		Expect([]metav1.Condition{protection(r.Policy()), protection(second)}).To(HaveEach(HaveField("Status", metav1.ConditionTrue)))
		Expect(meta.IsStatusConditionTrue(second.Status.Conditions, v1alpha1.ActiveCondition)).To(BeTrue())
		r.DeleteMachine("n3")
		finish(r)
		Expect(r.Volume("b").GoodNodes()).To(HaveLen(1))
	})
})

var _ = Describe("Data", func() {
	DescribeTable("does not move onto a node", func(mark func(*rig.Rig), why string) {
		r := start("pools: [{name: db, nodes: [n1]}, {name: web, nodes: [n3]}]\nvolumes: [{name: db, replicas: [n1]}]")
		mark(r)
		r.Run(time.Second)
		r.ScaleDown("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "default/db", "n3: "+why))
	},
		Entry("that is skipped", func(r *rig.Rig) { r.Annotate("n3", v1alpha1.SkipAnnotation, "true") }, "its Machine does not have decant's hooks"),
		Entry("that the policy leaves out", func(r *rig.Rig) { selectPool(r, "db") }, "its Machine does not have decant's hooks"),
		Entry("that is marked for the next scale-down", func(r *rig.Rig) { r.Annotate("n3", clusterv1.DeleteMachineAnnotation, "") }, "marked for removal"),
		Entry("that the autoscaler is about to delete", func(r *rig.Rig) { taint(r, "n3", "ToBeDeletedByClusterAutoscaler") }, "marked for removal"),
	)

	It("does not stay on a target that loses its hooks in mid-copy", func() {
		r := start(slowCopies + threeNodes + "volumes: [{name: db, replicas: [n1]}]")
		r.ScaleDown("n1")
		target := copyUnderWay(r).To
		r.Annotate(target, v1alpha1.SkipAnnotation, "true")
		finish(r)
		Expect(r.Volume("db").DiskfulNodes()).To(HaveExactElements(Not(Equal(target))))
	})

	DescribeTable("is not given up for a skip that is not true", func(value string) {
		r := start("pools: [{name: w, nodes: [n1]}]\nvolumes: [{name: db, replicas: [n1]}]")
		r.Annotate("n1", v1alpha1.SkipAnnotation, value)
		r.ScaleDown("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "default/db"))
		Expect(r.Evacuation("n1").Status.Warnings).To(ConsistOf(ContainSubstring("counts only if it is true")))
	}, Entry(nil, "no"), Entry(nil, "off"), Entry(nil, "0"), Entry(nil, ""), Entry(nil, "later"))

	It("is not given up while its only target is in maintenance, although its loss is accepted", func() {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1]}]\npolicy: {maxConcurrentEvacuations: 2}")
		handOver(r, "n2")
		r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/db")
		r.ScaleDown("n1")
		r.Run(time.Hour)
		Expect(r.Evacuation("n1").Status.Warnings).To(ContainElement(ContainSubstring("until n2 is back")))
		withdraw(r, "n2")
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2"))
	})

	It("of other volumes is not put at stake by the remedy for a peer that is down", func() {
		r := start(threeNodes + "volumes: [{name: db, replicas: [n1, n2]}, {name: sole, replicas: [n2]}]")
		r.NodeDown("n2")
		r.Run(time.Minute)
		r.Maintain("n1", withDrain)
		r.Run(time.Minute)
		Expect(r.Blockers("n1")).To(ConsistOf(And(
			blocker(v1alpha1.BlockerPeerUnhealthy, "default/db", "held until its volumes are safe"), HaveField("Message", Not(ContainSubstring("node lost"))))))
	})

	Context("of another driver's local volume", func() {
		held := func() *rig.Rig {
			r := start(threeNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1}]")
			r.AddLocalVolume("cache", "local-path", "n1")
			r.AddLocalVolume("elsewhere", "local-path", "n2")
			r.DeleteMachine("n1")
			expectRefused(r, "n1", blocker(v1alpha1.BlockerLocalVolume, "default/cache", "local-path", "disposableStorageClasses", v1alpha1.AcceptDataLossAnnotation))
			return r
		}

		DescribeTable("holds its Machine until", func(exit func(*rig.Rig)) {
			r := held()
			exit(r)
			r.RunUntil(released(r, "n1"))
		},
			Entry("its loss is accepted", func(r *rig.Rig) { r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/cache") }),
			Entry("its class is disposable", func(r *rig.Rig) {
				r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.DisposableStorageClasses = []string{"local-path"} })
			}),
			Entry("its claim is deleted", func(r *rig.Rig) { Expect(r.Workload.Delete(context.Background(), r.Claim("cache"))).To(Succeed()) }),
		)

		It("holds a Machine that has no satellite", func() {
			r := start("pools: [{name: w, nodes: [n1]}, {name: ci, nodes: [c1], noSatellites: true}]")
			r.AddLocalVolume("cache", "local-path", "c1")
			r.DeleteMachine("c1")
			expectRefused(r, "c1", blocker(v1alpha1.BlockerLocalVolume, "default/cache"))
		})
	})

	It("on a satellite that cannot be matched to any Node holds a Machine that seems to have none", func() {
		r := start("pools: [{name: w, nodes: [n2, n3]}, {name: odd, nodes: [n1], noSatellites: true}]")
		Expect(r.Linstor.AddNode(linstorsim.NodeSpec{Name: "storage-1", Pools: []linstorsim.PoolSpec{{Name: "data", Capacity: 100 * gib}}})).To(Succeed())
		r.ScaleDown("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerSatelliteUnknown, "", "storage-1", "set-property"))
		Expect(r.Linstor.SetNodeProps("storage-1", linstorsim.Props{"Aux/topology/" + corev1.LabelHostname: "outside"})).To(Succeed())
		r.RunUntil(released(r, "n1"))
	})
})

var _ = Describe("A satellite", func() {
	closure := func(r *rig.Rig) string { return satellite(r, "n1").Props["Aux/decant/node"] }

	It("is not called dead while LINSTOR has yet to hear from the peers that still reach it", func() {
		r := start(sixNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		r.KubeletDown("n1")
		for _, node := range r.Volume("db").Replicas {
			Expect(r.Linstor.SetSatelliteOnline(node.Node, false)).To(Succeed())
		}
		r.Run(time.Minute)
		r.DeleteMachine("n1")
		r.Run(10 * time.Minute)
		expectRefused(r, "n1", blocker(v1alpha1.BlockerSatelliteOffline, "", "so are those of its peers", "n2"))
	})

	It("loses its proof if its Machine was not let go after all, and has something to wait for again", func() {
		r := start(threeNodes + "volumes: [{name: db, replicas: [n1]}]")
		lift := r.Intercept(func(q rig.Request) rig.Fault {
			if q.API == rig.Management && q.IsWrite() && strings.Contains(closure(r), "proved") {
				return rig.Refuse
			}
			return rig.NoFault
		})
		r.ScaleDown("n1")
		r.RunUntil(func() bool { return strings.Contains(closure(r), "proved") })
		r.AddLocalVolume("late", "local-path", "n1")
		r.Run(time.Minute)
		lift()
		r.Run(time.Minute)
		Expect(r.Hooks("n1").PreTerminate).To(BeTrue())
		Expect(closure(r)).NotTo(ContainSubstring("proved"))
	})

	It("is not deleted if a new host has taken its name since the pass began", func() {
		r := start(threeNodes)
		r.ScaleDown("n1")
		r.RunUntil(released(r, "n1"))
		r.StopManager()
		r.Run(time.Minute)
		looked := false
		r.Intercept(func(q rig.Request) rig.Fault {
			// This is the last read of the first look.
			if !looked && strings.HasPrefix(q.Path, "LinstorSatellite/") {
				looked = true
				Expect(r.Linstor.StartHost("n1")).To(Succeed())
			}
			return rig.NoFault
		})
		r.StartManager()
		r.Run(time.Minute)
		Expect(looked).To(BeTrue())
		Expect(linstorWrites(r, http.MethodDelete, "/nodes/")).To(BeEmpty())
	})
})

var _ = Describe("The mark that lets a Machine be deleted without hooks", func() {
	marked := func(r *rig.Rig) (nodes []string) {
		for _, machine := range r.Machines() {
			if metav1.HasAnnotation(machine.ObjectMeta, ledger.UngovernedAnnotation) {
				nodes = append(nodes, machine.Status.NodeRef.Name)
			}
		}
		return nodes
	}
	const onePool = `pools: [{name: w, nodes: [n1]}, {name: other, nodes: [o1], noSatellites: true}]
policy: {machineSelector: {matchLabels: {cluster.x-k8s.io/deployment-name: w}}}`

	It("is on the Machines that no policy selects, until one does", func() {
		r := start(onePool)
		Expect(marked(r)).To(ConsistOf("o1", world.ControlPlaneNode))
		r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.MachineSelector = nil })
		r.Run(time.Second)
		Expect(marked(r)).To(BeEmpty())
		r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) {
			spec.ClusterSelector.MatchLabels = map[string]string{"other": "clusters"}
		})
		r.Run(time.Second)
		Expect(marked(r)).To(ConsistOf("n1", "o1", world.ControlPlaneNode))
	})

	DescribeTable("goes", func(end func(*rig.Rig)) {
		r := start(onePool)
		end(r)
		r.Run(time.Second)
		Expect(marked(r)).To(BeEmpty())
	},
		Entry("with the policy", (*rig.Rig).DeletePolicy),
		Entry("when the policy only observes", func(r *rig.Rig) { r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.ObserveOnly = true }) }),
	)
})
