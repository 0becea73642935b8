package scenarios

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

func usageOf(r *rig.Rig, node string) float64 {
	pools := r.Linstor.Pools(node)
	pool := pools[slices.IndexFunc(pools, func(pool linstorsim.Pool) bool { return pool.Capacity > 0 })]
	return 1 - float64(pool.Free)/float64(pool.Capacity)
}

// removeFirst takes n1 away for good, and returns where a volume is then.
func removeFirst(r *rig.Rig, volume string) []string {
	GinkgoHelper()
	r.ScaleDown("n1")
	finish(r)
	return r.Volume(volume).DiskfulNodes()
}

var _ = Describe("A target", Label("targets"), func() {
	Describe("keeps headroom", func() {
		const nearlyFull = `
pools: [{name: w, nodes: [n1, n2, n3], capacity: 100Gi}%s]
volumes: [{name: db, size: 19Gi, replicas: [n1, n2], usedOn: n3}, {name: ballast, size: 80Gi, replicas: [n3]}]
`
		It("although the pod is on the fuller node", func() {
			Expect(removeFirst(start(fmt.Sprintf(nearlyFull, ", {name: x, nodes: [n4], capacity: 100Gi}")), "db")).To(ConsistOf("n2", "n4"))
		})

		It("or there is none, until the policy allows more", func() {
			r := start(fmt.Sprintf(nearlyFull, ""))
			r.ScaleDown("n1")
			expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "default/db", "n3: 19 GiB more would take pool data past maxPoolUsagePercent (90)", "raise maxPoolUsagePercent"))
			r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.MaxPoolUsagePercent = new(int32(100)) })
			finish(r)
		})

		It("against a copy that allocates all that it syncs, which is not tried there again", func() {
			r := start(`
syncRate: 400Mi
pools: [{name: w, nodes: [n1, n2, n3], capacity: 100Gi, moreStoragePools: [{name: dense, ignoresDiscards: true, capacity: 200Gi}]}]
volumes: [{name: db, size: 100Gi, used: 10Gi, replicas: [n1, n2], storagePool: dense}]
`)
			Expect(r.Linstor.FillPool("n3", "dense", 35*gib)).To(Succeed())
			least := 35 * gib
			r.ScaleDown("n1")
			r.RunAtMost(time.Hour, func() bool {
				pools := r.Linstor.Pools("n3")
				least = min(least, pools[slices.IndexFunc(pools, func(pool linstorsim.Pool) bool { return pool.Name == "dense" })].Free)
				return false
			})
			Expect(least).To(And(BeNumerically("<", 25*gib), BeNumerically(">", 5*gib)))
			Expect(disksAdded(r)).To(HaveLen(1))
			Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerNoTarget, "default/db", "less than 100 GiB free")))
		})
	})

	DescribeTable("goes by the StorageClass's allowedTopologies", func(allowed, target string) {
		r := start(`
pools: [{name: w, nodes: [n1, n2, n3]}, {name: x, nodes: [x1], capacity: 5Ti}]
volumes: [{name: db, replicas: [n1, n2], allowedTopologies: {kubernetes.io/hostname: ` + allowed + `}}]
`)
		Expect(removeFirst(r, "db")).To(ConsistOf("n2", target))
	}, Entry("if the volume is within them", "[n1, n2, n3]", "n3"), Entry("and not if it never was", "[n1, n3]", "x1"))

	Describe("is in the same kind of pool", func() {
		It("although another has more room", func() {
			r := start(`
pools: [{name: w, nodes: [n1, n2, n3], storagePool: ssd}, {name: h, nodes: [h1], storagePool: hdd, capacity: 5Ti}]
volumes: [{name: db, replicas: [n1, n2]}]
`)
			Expect(removeFirst(r, "db")).To(ConsistOf("n2", "n3"))
		})

		It("or there is none, until its group allows another", func() {
			r := start(`
pools: [{name: w, nodes: [n1, n2], storagePool: ssd}, {name: h, nodes: [h1], storagePool: hdd}]
volumes: [{name: db, replicas: [n1, n2]}]
`)
			r.ScaleDown("n1")
			expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "default/db", "h1: no storage pool named ssd", "linstor resource-group modify sc-db --storage-pool"))
			r.Linstor.SetGroup(linstorsim.GroupSpec{Name: "sc-db", Rules: linstorsim.Rules{Pools: []string{"ssd", "hdd"}}})
			finish(r)
		})

		It("for each volume of a resource", func() {
			r := start(`
pools:
- {name: w, nodes: [n1, n2, n3], storagePool: ssd, capacity: 10Gi, moreStoragePools: [{name: hdd, capacity: 100Gi}]}
- {name: x, nodes: [x1], storagePool: ssd, capacity: 5Ti}
volumes: [{name: db, replicas: [n1, n2], storagePool: ssd}, {name: archive, size: 50Gi, resourceOf: db, storagePool: hdd}]
`)
			Expect(removeFirst(r, "db")).To(ConsistOf("n2", "n3"))
			Expect(r.Linstor.Pools("n3")).To(ContainElements(And(HaveField("Name", "ssd"), HaveField("Free", 9*gib)), And(HaveField("Name", "hdd"), HaveField("Free", 50*gib))))
		})
	})

	Describe("of a local-only volume can run its pod", func() {
		It("by its anti-affinity, and waits for such a node", func() {
			r := start(twoNodes + `volumes:
- {name: a, replicas: [n1], usedOn: n1, localOnly: true, apartFrom: [b]}
- {name: b, replicas: [n2], usedOn: n2, localOnly: true}
`)
			r.DeleteMachine("n1")
			expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "default/a", "n2: cannot run pod default/a-0 (pod anti-affinity)"))
			r.Scale("w", 3)
			finish(r)
			Expect(r.Volume("a").DiskfulNodes()).To(ConsistOf(r.Pod("a").Spec.NodeName))
		})

		It("beside a pod that is planned for the same node", func() {
			r := start(threeNodes + `policy: {maxConcurrentEvacuations: 2, paused: true}
volumes:
- {name: a, replicas: [n1], usedOn: n1, localOnly: true, apartFrom: [b]}
- {name: b, replicas: [n2], usedOn: n2, localOnly: true}
`)
			r.ScaleDown("n1", "n2")
			r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Paused = false })
			r.Run(20 * time.Minute)
			Expect(r.Blockers("n2")).To(ConsistOf(blocker(v1alpha1.BlockerNoTarget, "default/b", "pod anti-affinity")))
			Expect(r.Hooks("n2")).To(Equal(rig.BothHooks))
		})

		It("by its free resources", func(ctx context.Context) {
			r := start(twoNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1, localOnly: true}]")
			asking := func(cpu resource.Quantity) []corev1.Container {
				return []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: cpu}}}}
			}
			pod := r.Pod("db").DeepCopy()
			pod.Spec.Containers = asking(resource.MustParse("1"))
			hog := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "hog"}, Spec: corev1.PodSpec{NodeName: "n2", Containers: asking(*r.Node("n2").Status.Allocatable.Cpu())}}
			Expect(r.Workload.Update(ctx, pod)).To(Succeed())
			Expect(r.Workload.Create(ctx, hog)).To(Succeed())
			r.ScaleDown("n1")
			expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "default/db", "no room for its cpu"))
			Expect(r.Workload.Delete(ctx, hog)).To(Succeed())
			finish(r)
		})
	})

	Describe("keeps what was spread", func() {
		It("across zones", func() {
			r := start(fmt.Sprintf(`
pools:
- {name: a, nodes: [n1, a2], labels: {%[1]s: a}}
- {name: b, nodes: [b1, b2], labels: {%[1]s: b}, capacity: 5Ti}
volumes: [{name: db, replicas: [n1, b1], usedOn: b2}]
`, zone))
			Expect(removeFirst(r, "db")).To(ConsistOf("a2", "b1"))
		})

		It("among the volumes of one workload", func(ctx context.Context) {
			r := start(`
pools: [{name: w, nodes: [n1, n2]}, {name: x, nodes: [n3], capacity: 5Ti}, {name: y, nodes: [n4]}]
volumes: [{name: a, replicas: [n1], usedOn: n2}, {name: b, replicas: [n3], usedOn: n3}, {name: full, size: 460Gi, replicas: [n2]}]
`)
			pod := r.Pod("b").DeepCopy()
			pod.OwnerReferences = r.Pod("a").OwnerReferences
			Expect(r.Workload.Update(ctx, pod)).To(Succeed())
			r.ScaleDown("n1")
			r.RunUntil(released(r, "n1"))
			Expect(r.Volume("a").DiskfulNodes()).To(ConsistOf("n4"))
		})
	})

	It("leaves equal pools about equally full after a rollout", func() {
		var volumes strings.Builder
		for i := range 24 {
			fmt.Fprintf(&volumes, "- {name: v%d, size: %dGi, replicas: [n%d, n%d]}\n", i, 1+i*7%5, 1+i%4, 1+(i+1+i/4%3)%4)
		}
		r := start(fourNodes + "volumes:\n" + volumes.String())
		r.Roll("w")
		finish(r)
		var usage []float64
		for _, node := range r.Linstor.Nodes() {
			usage = append(usage, usageOf(r, node.Name))
		}
		Expect(usage).To(HaveLen(4))
		Expect(slices.Max(usage) / slices.Min(usage)).To(BeNumerically("<=", 1.25))
	})
})

var _ = Describe("A replica above the wanted count", Label("targets"), func() {
	DescribeTable("is not replaced, whichever node goes", func(pools string) {
		r := start(pools + "volumes: [{name: db, replicas: [n1, n2, n3], placeCount: 2}]")
		Expect(removeFirst(r, "db")).To(ConsistOf("n2", "n3"))
		Expect(disksAdded(r)).To(BeEmpty())
	}, Entry("with no target", threeNodes), Entry("or with one", fourNodes))

	It("is known by LINSTOR's mark if the balancer is off", func() {
		r := start(threeNodes + `volumes:
- name: db
  replicas: [n1, n2]
  usedOn: n3
  groupProperties: {BalanceResourcesEnabled: "false", DrbdOptions/auto-diskful: "1", DrbdOptions/auto-diskful-allow-cleanup: "false"}
`)
		r.RunUntil(func() bool { return len(r.Volume("db").GoodNodes()) == 3 })
		r.ScaleDown("n3")
		finish(r)
		Expect(r.Volume("db").DiskfulNodes()).To(ConsistOf("n1", "n2"))
	})
})
