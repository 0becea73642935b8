package scenarios

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

// peak watches a count at each of decant's requests, and returns the highest so far.
func peak(r *rig.Rig, count func() int) func() int {
	highest := 0
	r.Intercept(func(rig.Request) rig.Fault {
		highest = max(highest, count())
		return rig.NoFault
	})
	return func() int { return highest }
}

var _ = Describe("Limits", func() {
	DescribeTable("a scale-down of three Machines that share volumes empties as many at once as the limit allows",
		func(limit string, want int) {
			r := start(slowCopies + sixNodes + fmt.Sprintf("policy: {maxConcurrentEvacuations: %s}\n", limit) + `volumes:
- {name: a, replicas: [n1, n2], usedOn: n1}
- {name: b, replicas: [n2, n3], usedOn: n2, localOnly: true}
- {name: c, replicas: [n1, n2, n3], usedOn: n3}
- {name: d, replicas: [n1, n3]}
- {name: e, replicas: [n3], usedOn: n3, localOnly: true}`)
			underWay := peak(r, func() (n int) {
				for _, node := range []string{"n1", "n2", "n3"} {
					if r.Hooks(node) == rig.OnlyPreTerminate {
						n++
					}
				}
				return n
			})
			r.ScaleDown("n1", "n2", "n3")
			finish(r)
			Expect(underWay()).To(Equal(want))
			Expect(disksAdded(r)).To(HaveLen(10))
			Expect(r.Referee.RemotePods()).To(BeEmpty())
		},
		Entry(nil, "1", 1), Entry(nil, "2", 2), Entry(nil, `"20%"`, 2), Entry(nil, "0", 3),
	)

	It("queues by deletion time, and tells each node its place", func() {
		r := start(slowCopies + fourNodes + "volumes: [{name: a, replicas: [n1]}, {name: b, replicas: [n2]}, {name: c, replicas: [n3]}]")
		for _, node := range []string{"n3", "n2", "n1"} {
			r.DeleteMachine(node)
			r.Run(2 * time.Second)
		}
		Expect(r.State("n2")).To(state(v1alpha1.WaitingReason, "number 1 in the queue, behind n3"))
		Expect(r.Evacuation("n1").Status.QueuePosition).To(BeEquivalentTo(2))
		Expect(r.Node("n2").Spec.Unschedulable).To(BeFalse())

		r.StartManager()
		r.RunUntil(released(r, "n2"))
		Expect(r.Hooks("n1")).To(Equal(rig.BothHooks))
		finish(r)
	})

	It("gives a blocked node no slot", func() {
		r := start(threeNodes + "volumes: [{name: a, replicas: [n1], noDRBD: true}, {name: b, replicas: [n2]}]")
		r.DeleteMachine("n1")
		r.Run(2 * time.Second)
		r.DeleteMachine("n2")
		r.Settle()
		Expect(r.Machine("n2")).To(BeNil())
		Expect(r.Node("n1").Spec.Unschedulable).To(BeFalse())
	})

	It("leaves the slot with its holder when a node that is ahead in the queue is unblocked", func() {
		r := start(slowCopies + `
pools: [{name: w, nodes: [n1, n2, n3], cordoned: [n1]}]
volumes: [{name: a, replicas: [n1], ` + onPV("Nnoe") + `}, {name: b, replicas: [n2]}]`)
		r.DeleteMachine("n1")
		r.Run(2 * time.Second)
		r.DeleteMachine("n2")
		copyUnderWay(r)
		r.EditPV("a", func(pv *corev1.PersistentVolume) { delete(pv.Annotations, actionKey) })
		r.StartManager()
		r.Run(time.Second)
		Expect(r.State("n1")).To(state(v1alpha1.WaitingReason, "behind n2"))
		finish(r)
	})

	It("puts a drained node first in the queue, and frees its Pending pod before its turn", func() {
		r := start(slowCopies + `
pools: [{name: w, nodes: [n1, n2, n3, n4], cordoned: [n3]}]
volumes: [{name: a, replicas: [n1]}, {name: b, replicas: [n2]}, {name: c, replicas: [n3], pending: true, localOnly: true}]`)
		for _, node := range []string{"n1", "n2", "n3"} {
			r.DeleteMachine(node)
			r.Run(2 * time.Second)
		}
		r.Run(20 * time.Second)
		Expect(r.Evacuation("n3").Status.QueuePosition).To(BeEquivalentTo(1))
		Expect(satellite(r, "n3").Props).To(HaveKeyWithValue("AutoplaceTarget", "false"))
		Expect(r.Pod("c").Spec.NodeName).NotTo(BeEmpty())
		Expect(r.Linstor.Copies()).To(ConsistOf(HaveField("Definition", "pvc-a")))
		finish(r)
	})

	DescribeTable("sync caps hold through API errors and restarts, and are used to the full", func(nodes, policy, size string, total, perNode int) {
		r := start("syncRate: 200Mi\n" + nodes + "policy: " + policy + "\n" + manyVolumes(20, "replicas: [n1], size: "+size))
		inAll := peak(r, func() int { return len(r.Linstor.Copies()) })
		onOne := peak(r, func() (highest int) {
			onto := map[string]int{}
			for _, c := range r.Linstor.Copies() {
				onto[c.To]++
				highest = max(highest, onto[c.To])
			}
			return highest
		})
		r.Linstor.InjectRequestFault(linstorsim.RequestFault{Kind: linstorsim.LoseReply, Match: linstorsim.Matching("POST", ""), Skip: 2, Times: 5})
		r.ScaleDown("n1")
		copyUnderWay(r)
		r.StartManager()
		finish(r)
		Expect(inAll()).To(Equal(total))
		Expect(onOne()).To(BeNumerically("<=", perNode))
	},
		Entry("by default, onto one node", twoNodes, "{}", "20Gi", 6, 6),
		Entry("by default, onto many: eight, and the next eight in their last seconds", sixNodes, "{}", "20Gi", 16, 4),
		Entry("by default, for small volumes", twoNodes, "{}", "100Mi", 20, 20),
		Entry("by default, no more than can have 10 MiB/s each", twoNodes, "{copyBandwidth: 30Mi}", "100Mi", 3, 3),
		Entry("as set", sixNodes, "{maxConcurrentSyncs: 3, maxConcurrentSyncsPerNode: 1}", "1Gi", 3, 1),
		Entry("as set, for small volumes too", twoNodes, "{maxConcurrentSyncsPerNode: 4}", "100Mi", 4, 4),
		Entry("lifted", twoNodes, "{maxConcurrentSyncs: 0, maxConcurrentSyncsPerNode: 0}", "1Gi", 20, 20),
	)
})
