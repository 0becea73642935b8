package scenarios

import (
	"context"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

// die powers a host off, and deletes its Machine once its Node says so.
func die(r *rig.Rig, nodes ...string) {
	for _, node := range nodes {
		r.NodeDown(node)
	}
	r.Run(5 * time.Second)
	r.DeleteMachine(nodes...)
}

var _ = Describe("A dead node", func() {
	const pair = "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]"

	It("is drained at once, and rebuilt from the survivors after the grace period", func() {
		r := start("pools: [{name: w, nodes: [n1, n2, n3, n4], healthCheck: {}}]\n" + pair)
		r.NodeDown("n1")
		r.Run(4 * time.Minute)
		Expect(r.Hooks("n1")).To(Equal(rig.OnlyPreTerminate))
		Expect(r.State("n1")).To(state(v1alpha1.InProgressReason, "n1 is dead", "offlineGracePeriod"))
		Expect(disksAdded(r)).To(BeEmpty())
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(2))
		Expect(r.Volume("db").Replicas).To(HaveLen(3), "it has its third vote again")
	})

	DescribeTable("is not presumed dead", func(trouble func(*rig.Rig), sign string) {
		r := start(threeNodes + pair)
		trouble(r)
		r.Run(time.Minute)
		r.DeleteMachine("n1")
		r.Run(time.Hour)
		expectRefused(r, "n1", blocker(v1alpha1.BlockerSatelliteOffline, "", sign))
	},
		Entry("while its Node is Ready", func(r *rig.Rig) {
			Expect(r.Linstor.StopHost("n1")).To(Succeed())
		}, "its Node is Ready"),
		Entry("while a peer is connected to it", func(r *rig.Rig) {
			r.KubeletDown("n1")
			Expect(r.Linstor.SetSatelliteOnline("n1", false)).To(Succeed())
		}, "n2 still has a DRBD connection"),
		Entry("while its satellite answers", func(r *rig.Rig) {
			r.KubeletDown("n1")
			Expect(r.Linstor.SetConnectionStatus("n1", "VERSION_MISMATCH")).To(Succeed())
			Expect(r.Linstor.CutDRBD("n1")).To(Succeed())
		}, "it answers"),
		Entry("while LINSTOR sees no satellite at all", func(r *rig.Rig) {
			r.KubeletDown("n1")
			for _, node := range []string{"n1", "n2", "n3"} {
				Expect(r.Linstor.SetSatelliteOnline(node, false)).To(Succeed())
			}
		}, "so are most others"),
	)

	It("is not believed dead while few satellites have found a restarted LINSTOR again", func() {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n1]}]")
		r.KubeletDown("n1")
		for _, node := range []string{"n1", "n2", "n3"} {
			Expect(r.Linstor.SetSatelliteOnline(node, false)).To(Succeed())
		}
		r.Run(time.Minute)
		r.DeleteMachine("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerSatelliteOffline, "", "so are most others", "bring back those on n2"))
	})

	It("is seen dead anew after LINSTOR was unreachable, before anything is rebuilt", func() {
		r := start(threeNodes + pair)
		die(r, "n1")
		r.Run(4 * time.Minute)
		r.RestartLinstor(2 * time.Minute)
		r.Run(2*time.Minute + 19*time.Second)
		Expect(disksAdded(r)).To(BeEmpty())
		r.Run(2 * time.Minute)
		Expect(disksAdded(r)).To(HaveLen(1))
		finish(r)
	})

	It("is removed as a healthy one if it comes back in time", func() {
		r := start(threeNodes + "volumes: [{name: db, replicas: [n1]}]")
		die(r, "n1")
		r.Run(time.Minute)
		r.NodeUp("n1")
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(1))
	})

	It("keeps its replica if it comes back between the plan and the delete", func() {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n1, n2]}]")
		die(r, "n1")
		rebuilt := func() bool {
			db := r.Volume("db")
			return len(db.GoodNodes()) == 3 && !strings.Contains(db.Props[ledger.VolumeProp], `"move"`)
		}
		var back, lookedAgain, deletedEarly bool
		r.Intercept(func(q rig.Request) rig.Fault {
			switch {
			case afterObserving(q) && !back && rebuilt():
				back = true
				Expect(r.Linstor.StartHost("n1")).To(Succeed())
				r.NodeUp("n1")
			case afterObserving(q) && back:
				lookedAgain = true
			case q.API == rig.Linstor && q.Method == http.MethodDelete:
				deletedEarly = deletedEarly || !lookedAgain
			}
			return rig.NoFault
		})
		finish(r)
		Expect(back).To(BeTrue(), "the race was never staged")
		Expect(deletedEarly).To(BeFalse(), "it was deleted on the plan that took it for dead")
	})

	It("is rebuilt while a peer that was admitted for maintenance waits for that", func() {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n2, snapshots: [daily]}]")
		lift := protect(r, "db")
		r.Maintain("n2", withDrain)
		r.Run(time.Minute)
		r.NodeDown("n1")
		r.Run(time.Minute)
		r.DeleteMachine("n1")
		r.RunUntil(func() bool { return r.Machine("n1") == nil })
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(2))
		lift()
		r.RunUntil(r.HandedOver("n2"))
	})

	It("is rebuilt for an idle volume across a restart of LINSTOR", func() {
		r := start("syncRate: 20Mi\n" + fourNodes + "volumes: [{name: db, size: 10Gi, replicas: [n1, n2, n3]}]")
		r.NodeDown("n1")
		r.Run(time.Minute)
		r.DeleteMachine("n1")
		copyUnderWay(r)
		r.Run(time.Minute)
		r.Linstor.StopController()
		r.Run(time.Minute)
		r.Linstor.StartController()
		finish(r)
	})

	It("is held if a holder that had missed its writes fills the copy after it has died", func() {
		r := start("syncRate: 20Mi\n" + fourNodes + "volumes: [{name: db, size: 10Gi, replicas: [n1, n2], usedOn: n1}]")
		r.ScaleDown("n2")
		copyUnderWay(r)
		r.NodeDown("n2")
		r.Run(15 * time.Second)
		r.StopManager()
		r.NodeDown("n1")
		r.NodeUp("n2")
		r.Run(time.Minute)
		r.StartManager()
		r.DeleteMachine("n1")
		r.Run(30 * time.Minute)
		Expect(r.Blockers("n1")).To(ContainElement(blocker(v1alpha1.BlockerNoCurrentCopy, "default/db")))
	})

	It("holds no slot, but keeps out a healthy node that shares a volume with it", func() {
		r := start(sixNodes + "volumes: [{name: db, replicas: [n1, n2]}, {name: other, replicas: [n4]}]")
		die(r, "n1")
		r.DeleteMachine("n2", "n4")
		r.Run(time.Minute)
		Expect(r.Machine("n4")).To(BeNil())
		Expect(r.Hooks("n2")).To(Equal(rig.BothHooks))
		Expect(r.State("n2")).To(state(v1alpha1.WaitingReason, "dead node n1"))
		finish(r)
	})

	It("is rebuilt together with another that held the same volume", func() {
		r := start(sixNodes + "volumes: [{name: db, replicas: [n1, n2, n3]}]")
		die(r, "n1", "n2")
		r.Settle()
		// The two were a majority, and may have written without n3. A copy would help n3 to a quorum.
		Expect(disksAdded(r)).To(BeEmpty())
		Expect(deletes(r)).To(BeEmpty())
		for _, node := range []string{"n1", "n2"} {
			Expect(r.Blockers(node)).To(ConsistOf(blocker(v1alpha1.BlockerNoCurrentCopy, "default/db", "on n3", "n1", "n2")))
		}
		r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/db")
		r.Annotate("n2", v1alpha1.AcceptDataLossAnnotation, "default/db")
		finish(r)
		Expect(disksAdded(r)).To(HaveLen(2))
	})

	It("is not given up for an idle survivor without quorum, until it returns or a person accepts that", func() {
		r := start(twoNodes + pair)
		die(r, "n1")
		r.Settle()
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerNoCurrentCopy, "default/db", v1alpha1.AcceptDataLossAnnotation+"=default/db")))
		Expect(r.Hooks("n1").PreTerminate).To(BeTrue())
		Expect(r.Volume("db").DiskfulNodes()).To(ContainElement("n1"))
		r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/db")
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(2))
	})

	It("does not deadlock a move that relied on it", func() {
		r := start(slowCopies + sixNodes + "volumes: [{name: db, replicas: [n1, n2]}]")
		r.DeleteMachine("n1")
		copyUnderWay(r)
		die(r, "n2")
		finish(r)
		Expect(disksAdded(r)).To(HaveLen(2))
	})

	It("that comes back without its slot does not deadlock the node that has it", func() {
		r := start(slowCopies + sixNodes + "policy: {maxConcurrentEvacuations: 2}\nvolumes: [{name: db, replicas: [n1, n2, n3]}]")
		r.DeleteMachine("n1", "n2")
		copyUnderWay(r)
		r.NodeDown("n1")
		r.Run(time.Minute)
		r.EditPolicy(func(s *v1alpha1.EvacuationPolicySpec) { s.MaxConcurrentEvacuations = new(intstr.FromInt32(1)) })
		r.NodeUp("n1")
		finish(r)
		Expect(disksAdded(r)).To(HaveLen(2))
	})

	It("goes with one copy left where no node can take another, and the replica is placed later", func() {
		r := start(twoNodes + "timings: {boot: 10m}\nvolumes: [{name: db, replicas: [n1, n2], usedOn: n2}]")
		die(r, "n1")
		r.RunUntil(released(r, "n1"))
		Expect(r.Evacuation("n1").Status.Warnings).To(ContainElement(saying("1 of 2 replicas", "no quorum margin")))
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(2))
	})

	It("stays held for a volume whose only copy it has, while the others are rebuilt, until that loss is accepted by name", func() {
		r := start(threeNodes + `volumes:
- {name: pair, replicas: [n1, n2]}
- {name: sole, replicas: [n1], snapshots: [nightly]}
- {name: raw, replicas: [n1], noPV: true}`)
		die(r, "n1")
		r.Settle()
		Expect(r.Volume("pair").GoodNodes()).To(ConsistOf("n2", "n3"))
		Expect(r.Blockers("n1")).To(ConsistOf(
			blocker(v1alpha1.BlockerNoGoodCopy, "default/sole", v1alpha1.AcceptDataLossAnnotation+"=default/sole"),
			blocker(v1alpha1.BlockerNoGoodCopy, "pvc-raw"),
			blocker(v1alpha1.BlockerLastSnapshotCopy, "pvc-sole@nightly")))

		r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, " Default/Sole, pvc-rwa")
		r.Settle()
		Expect(r.Blockers("n1")).To(ConsistOf(HaveField("Subject", "pvc-raw"), HaveField("Subject", "pvc-sole@nightly")))
		Expect(r.Evacuation("n1").Status.Warnings).To(ContainElement(ContainSubstring(`"pvc-rwa"`)))

		r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/sole,PVC-raw , pvc-sole@nightly,")
		r.Settle()
		Expect(r.Machine("n1")).To(BeNil())
		Expect(r.Events("DataLossAccepted")).To(HaveEach(HaveField("Type", corev1.EventTypeWarning)))
		Expect(r.Events("DataLossAccepted")).To(HaveLen(3))
		Expect(r.Linstor.Nodes()).NotTo(ContainElement(HaveField("Name", "n1")))
		Expect(r.Volume("sole").Props).NotTo(HaveKey(HavePrefix("Aux/decant")))
	})

	It("that is declared lost in mid-evacuation is complete only when its volume is", func() {
		r := start(slowCopies + threeNodes + "policy: {maxConcurrentSyncs: 1}\n" + manyVolumes(2, "replicas: [n1, n2]"))
		r.DeleteMachine("n2")
		copyUnderWay(r)
		r.NodeDown("n2")
		Expect(r.Linstor.LoseNode("n2")).To(Succeed())
		r.RunUntil(func() bool { return r.State("n2").Reason == v1alpha1.CompletedReason })
		Expect(r.Volume("v0").GoodNodes()).To(ConsistOf("n1", "n3"))
		Expect(r.Volume("v1").GoodNodes()).To(ConsistOf("n1", "n3"))
		finish(r)
	})

	It("that LINSTOR has evicted is tidied away, although it is empty", func() {
		r := start(threeNodes + "volumes: [{name: db, replicas: [n2]}]")
		die(r, "n1")
		Expect(r.Linstor.EvictNode("n1")).To(Succeed())
		finish(r)
		Expect(linstorWrites(r, "DELETE", "/nodes/n1")).To(HaveLen(1))
	})

	It("has a volume with the action Delete made afresh", func() {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1, localOnly: true, " + onPV("Delete") + "}]")
		die(r, "n1")
		finish(r)
		Expect(r.Pod("db").Spec.NodeName).NotTo(Equal("n1"))
	})

	It("is not held for a volume that has been deleted, and stays listed for its snapshots", func(ctx context.Context) {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n1, n2], snapshots: [s1]}]")
		die(r, "n1")
		r.Run(time.Minute)
		Expect(r.Workload.Delete(ctx, r.Claim("db").DeepCopy())).To(Succeed())
		r.Run(time.Minute)
		Expect(r.Hooks("n1").PreTerminate).To(BeFalse())
		Expect(r.Volume("db").Snapshots).To(ConsistOf(HaveField("Intact", ContainElement("n2"))))
	})

	DescribeTable("is held for a resource with no PV that has not been deleted", func(replicas string, lose func(*rig.Rig)) {
		r := start(threeNodes + "volumes: [{name: raw, noPV: true, replicas: " + replicas + "}, {name: other, replicas: [n3]}]")
		die(r, "n1")
		r.Run(time.Minute)
		lose(r)
		r.Run(10 * time.Minute)
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerNoGoodCopy, "pvc-raw")))
	},
		Entry("of which only a diskless replica is left", "[n1]", func(r *rig.Rig) {
			Expect(r.Linstor.Attach("pvc-raw", "n2")).To(Succeed())
			Expect(r.Linstor.LoseNode("n1")).To(Succeed())
		}),
		Entry("whose other replica was lost after this one was flagged for deletion", "[n1, n2]", func(r *rig.Rig) {
			Expect(r.Linstor.DeleteReplica("pvc-raw", "n1")).To(Succeed())
			r.NodeDown("n2")
			Expect(r.Linstor.LoseNode("n2")).To(Succeed())
		}),
	)

	It("is held for such a resource although it has snapshots, like one that the driver has deleted", func() {
		r := start(threeNodes + "volumes: [{name: raw, noPV: true, replicas: [n1, n2], snapshots: [nightly]}, {name: other, replicas: [n3]}]\npolicy: {snapshots: Discard}")
		die(r, "n1")
		r.Run(time.Minute)
		Expect(r.Linstor.DeleteReplica("pvc-raw", "n1")).To(Succeed())
		r.NodeDown("n2")
		Expect(r.Linstor.LoseNode("n2")).To(Succeed())
		r.Run(10 * time.Minute)
		Expect(r.Blockers("n1")).To(ContainElement(blocker(v1alpha1.BlockerNoGoodCopy, "pvc-raw")))
	})
})

var _ = Describe("A failed pool", func() {
	It("is rebuilt from the peer, and its record stops blocking once the volume is whole", func() {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n1, n3]}]")
		Expect(r.Linstor.FailPool("n3", "")).To(Succeed())
		r.DeleteMachine("n3")
		r.RunUntil(released(r, "n3"))
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(2))
		Expect(r.Evacuation("n3").Status.Warnings).To(ContainElement(ContainSubstring("cannot be deleted")))
		finish(r)
	})
})

func replaceUnhooked(r *rig.Rig) {
	r.Annotate("n1", v1alpha1.SkipAnnotation, "true")
	r.Run(time.Second)
	r.DeleteMachine("n1")
	r.Run(time.Minute)
}

var _ = Describe("A reused node name", func() {
	const reusing = "pools: [{name: w, nodes: [n1, n2, n3, n4], reuseNodeNames: true}]\nvolumes: [{name: db, replicas: [n1, n4]}]"

	It("is spared the tidying of the old node, and opened to replicas", func() {
		r := start(reusing)
		r.DeleteMachine("n1")
		r.RunUntil(released(r, "n1"))
		r.StopManager()
		r.Run(time.Minute)
		Expect(r.Machine("n1").DeletionTimestamp).To(BeNil())
		r.StartManager()
		finish(r)
		Expect(linstorWrites(r, "DELETE", "/v1/nodes")).To(BeEmpty())
		Expect(satellite(r, "n1").Props).NotTo(HaveKey("AutoplaceTarget"))

		r.DeleteMachine("n1")
		finish(r)
		Expect(r.Evacuations()).To(HaveLen(2))
	})

	It("is opened to replicas although no Machine claims the new Node", func() {
		r := start(reusing)
		r.DeleteMachine("n1")
		r.RunUntil(released(r, "n1"))
		r.StopManager()
		r.Run(time.Minute)
		r.EditNode("n1", func(node *corev1.Node) { node.Spec.ProviderID = "lab://another-host" })
		r.StartManager()
		r.Run(time.Minute)
		Expect(satellite(r, "n1").Props).NotTo(HaveKey("AutoplaceTarget"))
	})

	It("does not have the stale replica under it counted", func() {
		r := start(reusing)
		r.Linstor.InjectSyncFault(linstorsim.SyncFault{Kind: linstorsim.SyncStuck, Node: "n1"})
		r.Annotate("n1", v1alpha1.SkipAnnotation, "true")
		r.Run(0)
		r.DeleteMachine("n1")
		r.Run(time.Minute)
		r.DeleteMachine("n4")
		r.Settle()
		Expect(r.Hooks("n4")).To(Equal(rig.BothHooks))
		Expect(r.State("n4").Message).To(ContainSubstring("on n1"))
	})

	DescribeTable("does not have the old host's snapshot counted", func(snapshots string, leave func(*rig.Rig), remedy string) {
		r := start("pools: [{name: w, nodes: [n1, n2, n3], reuseNodeNames: true}]\npolicy: {snapshots: " + snapshots + "}\n" +
			"volumes: [{name: db, replicas: [n1, n2, n3], snapshots: [daily]}]")
		Expect(r.Linstor.DeleteSnapshot("pvc-db", "daily", "n3")).To(Succeed())
		leave(r)
		r.Scale("w", 4)
		r.Run(10 * time.Minute)
		Expect(r.Volume("db").Snapshots).To(ConsistOf(And(HaveField("Nodes", ConsistOf("n1", "n2")), HaveField("Intact", ConsistOf("n2")))))
		r.DeleteMachine("n2")
		r.Settle()
		if remedy == "" {
			Expect(r.Machine("n2").DeletionTimestamp).To(BeNil())
		} else {
			Expect(r.Blockers("n2")).To(ConsistOf(blocker(v1alpha1.BlockerLastSnapshotCopy, "pvc-db@daily", "not those on n1", remedy)))
		}
		Expect(r.Volume("db").Snapshots).To(ConsistOf(HaveField("Intact", HaveLen(1))))
	},
		Entry("after a host that was let go without proof", "Hold", replaceUnhooked, "set snapshots to Move"),
		Entry("after a dead host whose satellite was still in LINSTOR", "Hold", func(r *rig.Rig) {
			die(r, "n1")
			r.RunUntil(released(r, "n1"))
			r.StopManager()
			r.Run(time.Minute)
			r.StartManager()
		}, "set snapshots to Move"),
		Entry("and has it shipped to another node", "Move", replaceUnhooked, ""),
	)

	It("keeps an old Machine's removal off a Node that is no longer its own", func() {
		r := start(reusing)
		r.StopManager()
		r.DeleteMachine("n1")
		r.Run(time.Second)
		r.EditNode("n1", func(node *corev1.Node) { node.Spec.ProviderID = "lab://another-host" })
		r.StartManager()
		expectRefused(r, "n1", blocker(v1alpha1.BlockerNodeReplaced, "", "providerID"))
	})
})

var _ = Describe("With no spare node and minReplicas", func() {
	const world = threeNodes + "timings: {boot: 10m}\npolicy: {minReplicas: 2, maxConcurrentEvacuations: 2}\nvolumes: [{name: db, replicas: [n1, n2, n3], usedOn: n1}]"

	It("one node goes, and the next waits until the owed replica is placed", func() {
		r := start(world)
		r.DeleteMachine("n1", "n2")
		r.Run(5 * time.Minute)
		Expect(r.Machine("n1")).To(BeNil())
		Expect(r.Evacuation("n1").Status.Warnings).To(ContainElement(saying("2 of 3 replicas", "no quorum margin")))
		Expect(r.Hooks("n2")).To(Equal(rig.BothHooks))
		Expect(r.Blockers("n2")).To(ConsistOf(blocker(v1alpha1.BlockerReplicaOwed, "default/db", "Aux/decant/forgive")))
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(3))
	})

	It("a person can forgive the debt", func() {
		r := start(world)
		r.ScaleDown("n1")
		r.Settle()
		Expect(r.Linstor.SetDefinitionProps("pvc-db", linstorsim.Props{"Aux/decant/forgive": " TRUE"})).To(Succeed())
		r.Run(time.Minute)
		Expect(r.Volume("db").Props).NotTo(Or(HaveKey(HavePrefix("Aux/decant")), HaveKey("BalanceResourcesEnabled")))
	})

	It("a volume is never left with fewer than that, nor a single replica with none", func() {
		r := start(twoNodes + `policy: {minReplicas: 2}
volumes: [{name: pair, replicas: [n1, n2]}, {name: sole, replicas: [n1], size: 2Gi}]`)
		Expect(r.Linstor.FillPool("n2", "", gib)).To(Succeed())
		r.DeleteMachine("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "default/pair"), blocker(v1alpha1.BlockerNoTarget, "default/sole"))
	})

	It("a node that refuses is no ground to give up a replica", func() {
		r := start(fourNodes + "policy: {minReplicas: 2}\nvolumes: [{name: db, replicas: [n1, n2, n3]}]")
		Expect(r.Linstor.RefuseCreates("n4", linstorsim.Refusal{})).To(Succeed())
		r.DeleteMachine("n1")
		r.Run(time.Hour)
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n1", "n2", "n3"))
		Expect(r.Writes(rig.Linstor)).NotTo(ContainElement(HaveField("Body", ContainSubstring("retired"))))
	})
})

var _ = Describe("An accepted loss", func() {
	It("is not taken while the volume can be moved", func() {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1]}, {name: plain, replicas: [n1], noDRBD: true}]")
		r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/db,default/plain")
		r.DeleteMachine("n1")
		r.Settle()
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2"))
		Expect(r.Events("DataLossAccepted")).To(ConsistOf(HaveField("Message", ContainSubstring("default/plain"))))
	})

	It("of one claim does not cover the others on its resource", func() {
		r := start(twoNodes + "volumes: [{name: a, replicas: [n1], noDRBD: true}, {name: b, resourceOf: a}]")
		r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/a")
		r.DeleteMachine("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerNotReplicable, "pvc-a"))
	})
})
