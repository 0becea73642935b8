package scenarios

import (
	"context"
	"net/http"
	"path"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

// onceRetired calls race at decant's first request that matches, after it has written off a replica.
func onceRetired(r *rig.Rig, match func(rig.Request) bool, race func()) {
	retired, raced := false, false
	r.Intercept(func(q rig.Request) rig.Fault {
		if retired && !raced && match(q) {
			raced = true
			race()
		}
		retired = retired || strings.Contains(q.Body, "retired")
		return rig.NoFault
	})
	DeferCleanup(func() { Expect(raced).To(BeTrue(), "the race was never staged") })
}

// afterObserving matches the last request of a pass's observation.
func afterObserving(q rig.Request) bool { return strings.Contains(q.Path, "LinstorSatellite") }

var _ = Describe("Trouble in mid-move", func() {
	const (
		single = "volumes: [{name: db, replicas: [n1]}]"
		pair   = "volumes: [{name: db, replicas: [n1, n2]}]"
	)

	DescribeTable("a copy is adopted, and no other made, after a restart of", func(restart func(*rig.Rig)) {
		r := start(slowCopies + sixNodes + pair)
		r.DeleteMachine("n1")
		copying := copyUnderWay(r)
		restart(r)
		finish(r)
		Expect(disksAdded(r)).To(HaveLen(1))
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2", copying.To))
	},
		Entry("LINSTOR", func(r *rig.Rig) { r.RestartLinstor(30 * time.Second) }),
		Entry("decant", (*rig.Rig).StartManager),
	)

	It("an evacuation that is interrupted moves the rest, each volume once", func() {
		r := start(slowCopies + threeNodes + manyVolumes(20, "size: 100Mi, replicas: [n1]"))
		r.DeleteMachine("n1")
		r.RunUntil(func() bool { return len(deletes(r)) >= 7 })
		r.StopManager()
		r.Run(2 * time.Hour)
		r.StartManager()
		finish(r)
		Expect(disksAdded(r)).To(HaveLen(20))
		Expect(deletes(r)).To(HaveLen(20))
	})

	It("the source stays while the target ends Outdated", func() {
		r := start(twoNodes + single)
		lift := r.Linstor.InjectSyncFault(linstorsim.SyncFault{Kind: linstorsim.SyncEndsOutdated})
		r.DeleteMachine("n1")
		r.Run(30 * time.Minute)
		Expect(deletes(r)).To(BeEmpty())
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerCopyStalled, "default/db", "Outdated")))
		lift()
		finish(r)
	})

	It("the only good replica stays while somebody else's copy of it is unfinished", func() {
		r := start(slowCopies + fourNodes + "volumes: [{name: db, replicas: [n1], usedOn: n3}]")
		Expect(r.Linstor.CreateReplica("pvc-db", linstorsim.ReplicaSpec{Node: "n2"})).To(Succeed())
		r.DeleteMachine("n1")
		r.Run(time.Minute)
		Expect(r.State("n1")).To(state(v1alpha1.WaitingReason, "n2 is catching up"))
		Expect(deletes(r)).To(BeEmpty())
		r.RunUntil(released(r, "n1"))
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(2))
	})

	It("stalled copies are reported with their sources kept, and tried again in the end", func() {
		r := start("syncRate: 100Mi\n" + threeNodes + manyVolumes(12, "replicas: [n1]"))
		r.Linstor.InjectSyncFault(linstorsim.SyncFault{Kind: linstorsim.SyncStuck, AtPercent: 97, Times: 3})
		r.DeleteMachine("n1")
		r.Run(30 * time.Minute)
		Expect(r.Blockers("n1")).To(And(HaveLen(3), HaveEach(And(
			HaveField("Reason", v1alpha1.BlockerCopyStalled), HaveField("Message", ContainSubstring("at 97%"))))))
		Expect(r.Evacuation("n1").Status.Progress).To(Equal("9/12"))
		Expect(deletes(r)).To(HaveLen(9))
		r.Run(time.Hour)
		finish(r)
	})

	DescribeTable("a target that hangs in Negotiating is left alone, with a remedy after which the move ends", func(volume string) {
		r := start(threeNodes + "volumes: [" + volume + "]")
		remedy := r.Linstor.InjectSyncFault(linstorsim.SyncFault{Kind: linstorsim.SyncNeverBegins})
		r.DeleteMachine("n1")
		r.Run(2 * time.Minute)
		hung := ConsistOf(And(HaveField("Reason", v1alpha1.BlockerCopyStalled),
			HaveField("Message", MatchRegexp("on n3 run: drbdadm disconnect --force pvc-db:n[12] && drbdadm connect pvc-db:n[12]$"))))
		Expect(r.Blockers("n1")).To(hung)
		r.ClearRequests()
		r.Run(2 * time.Hour)
		Expect(r.Blockers("n1")).To(hung)
		Expect(r.Writes()).To(BeEmpty())
		remedy()
		r.RunUntil(released(r, "n1"))
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2", "n3"))
	},
		Entry("as a tiebreaker", "{name: db, replicas: [n1, n2]}"),
		Entry("while it is in use", "{name: db, replicas: [n1, n2], usedOn: n3}"),
	)

	It("a tiebreaker whose new disk has failed takes another", func() {
		r := start(threeNodes + "volumes: [{name: db, replicas: [n1, n2]}]")
		r.Linstor.InjectSyncFault(linstorsim.SyncFault{Kind: linstorsim.SyncFailsDisk, AtPercent: 50, Times: 1})
		r.ScaleDown("n1")
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2", "n3"))
		Expect(disksAdded(r)).To(HaveLen(2))
	})

	It("a target that DRBD has attached again after a failure will be attached after a reboot too", func() {
		r := start(slowCopies + twoNodes + single)
		r.ScaleDown("n1")
		Expect(r.Linstor.SetReplicaProps("pvc-db", copyUnderWay(r).To, linstorsim.Props{"DrbdOptions/SkipDisk": "True"})).To(Succeed())
		finish(r)
		Expect(r.Volume("db").Replicas).To(ConsistOf(HaveField("Props", Not(HaveKey("DrbdOptions/SkipDisk")))))
	})

	It("a slow copy is not taken for a stalled one", func() {
		r := start("syncRate: 100Ki\n" + twoNodes + single)
		r.DeleteMachine("n1")
		r.Run(2 * time.Hour)
		Expect(r.State("n1").Reason).To(Equal(v1alpha1.InProgressReason))
		Expect(r.Events("EvacuationBlocked")).To(BeEmpty())
		Expect(disksAdded(r)).To(HaveLen(1))
	})

	DescribeTable("only the unfinished target is dropped, and another tried, when the target", func(fail func(r *rig.Rig, target string)) {
		r := start(slowCopies + threeNodes + "volumes: [{name: db, replicas: [n1], size: 4Gi}]")
		r.DeleteMachine("n1")
		first := copyUnderWay(r).To
		fail(r, first)
		r.RunUntil(released(r, "n1"))
		Expect(r.Volume("db").GoodNodes()).To(And(HaveLen(1), Not(ContainElement(first))))
		Expect(r.Volume("db").DiskfulNodes()).To(HaveLen(1))
	},
		Entry("dies", (*rig.Rig).NodeDown),
		Entry("is deleted", func(r *rig.Rig, target string) { r.DeleteMachine(target) }),
		Entry("fills up", func(r *rig.Rig, target string) { Expect(r.Linstor.FillPool(target, "", gib)).To(Succeed()) }),
		Entry("loses its disk", func(r *rig.Rig, target string) { Expect(r.Linstor.FailDisk("pvc-db", target)).To(Succeed()) }),
		Entry("loses its pool", func(r *rig.Rig, target string) { Expect(r.Linstor.FailPool(target, "")).To(Succeed()) }),
	)

	It("a failed target that the pod has followed keeps its device", func() {
		r := start(slowCopies + threeNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1}]")
		r.DeleteMachine("n1")
		first := copyUnderWay(r).To
		Expect(r.Linstor.FailDisk("pvc-db", first)).To(Succeed())
		finish(r)
		Expect(r.Volume("db").Replicas).To(ContainElement(And(HaveField("Node", first), HaveField("Diskful", false), HaveField("InUse", true))))
	})

	It("an unfinished target is kept when the source has died", func() {
		r := start(slowCopies + threeNodes + single)
		r.DeleteMachine("n1")
		copyUnderWay(r)
		r.NodeDown("n1")
		r.Run(2 * time.Hour)
		Expect(deletes(r)).To(BeEmpty())
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerNoGoodCopy, "default/db")))
		r.NodeUp("n1")
		finish(r)
	})

	DescribeTable("a node that refuses is passed over", func(refusal linstorsim.Refusal) {
		r := start("pools: [{name: w, nodes: [n1, n3]}, {name: big, nodes: [n4], capacity: 900Gi}]\n" + single)
		Expect(r.Linstor.RefuseCreates("n4", refusal)).To(Succeed())
		r.ScaleDown("n1")
		finish(r)
		Expect(disksAdded(r)).To(HaveExactElements(HaveSuffix("n4"), HaveSuffix("n3")))
	}, Entry("outright", linstorsim.Refusal{}), Entry("leaving a record", linstorsim.Refusal{LeaveRecord: true}))

	It("when every node refuses, LINSTOR's reasons are shown and the retries back off", func() {
		r := start(threeNodes + single)
		Expect(r.Linstor.RefuseCreates("n2", linstorsim.Refusal{Message: "granularity differs", ReportID: "AAAA-1"})).To(Succeed())
		Expect(r.Linstor.RefuseCreates("n3", linstorsim.Refusal{Message: "null pointer", ReportID: "BBBB-2"})).To(Succeed())
		r.DeleteMachine("n1")
		r.Run(50 * time.Minute)
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerNoTarget, "default/db", "granularity differs", "AAAA-1", "null pointer", "BBBB-2")))
		Expect(len(disksAdded(r))).To(BeNumerically("<=", 16))
		Expect(r.Linstor.AcceptCreates("n3")).To(Succeed())
		r.Run(time.Hour)
		finish(r)
	})

	It("when every write gets a 500, the hooks hold and the status has the report", func() {
		r := start(twoNodes + oneVolume)
		r.Linstor.InjectRequestFault(linstorsim.RequestFault{Kind: linstorsim.ServerError, Match: linstorsim.Request.IsWrite})
		r.DeleteMachine("n1")
		r.Run(10 * time.Minute)
		Expect(r.Hooks("n1")).To(Equal(rig.BothHooks))
		Expect(r.State("n1")).To(state(v1alpha1.ErrorReason, "500", "error report"))
		Expect(len(r.Writes(rig.Linstor))).To(BeNumerically("<", 40))
	})

	Describe("between the plan and the removal of the old replica", func() {
		It("the source may come into use again", func() {
			r := start(twoNodes + single)
			onceRetired(r, afterObserving, func() { Expect(r.Linstor.SetInUse("pvc-db", "n1", true)).To(Succeed()) })
			r.Annotate("n1", "pre-drain.delete.hook.machine.cluster.x-k8s.io/other", "")
			r.DeleteMachine("n1")
			r.Run(time.Minute)
			Expect(deletes(r)).To(BeEmpty())
			Expect(r.Hooks("n1").PreTerminate).To(BeTrue())
			Expect(r.Linstor.SetInUse("pvc-db", "n1", false)).To(Succeed())
			r.RunUntil(released(r, "n1"))
			Expect(deletes(r)).To(HaveLen(1))
		})

		It("the new replica may turn Outdated", func() {
			r := start(twoNodes + single)
			onceRetired(r, afterObserving, func() { Expect(r.Linstor.Outdate("pvc-db", "n2")).To(Succeed()) })
			r.DeleteMachine("n1")
			r.Settle()
			Expect(deletes(r)).To(BeEmpty())
			Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerPeerUnhealthy, "default/db", "Outdated")))
			Expect(r.Linstor.RepairReplica("pvc-db", "n2")).To(Succeed())
			finish(r)
		})

		It("the Machine of the new replica may be let go", func() {
			r := start(threeNodes + pair)
			onceRetired(r, afterObserving, func() {
				r.Annotate("n3", "pre-terminate.delete.hook.machine.cluster.x-k8s.io/other", "")
				r.Annotate("n3", v1alpha1.SkipAnnotation, "true")
				r.DeleteMachine("n3")
			})
			r.DeleteMachine("n1")
			r.Settle()
			Expect(deletes(r)).To(BeEmpty())
			Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerPeerUnhealthy, "default/db", "without decant's hooks")))
		})
	})

	It("a replica that lands on the node just before the release is found by the second look", func() {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n2], snapshots: [s1]}]")
		landed := false
		r.Intercept(func(q rig.Request) rig.Fault {
			if !landed && q.API == rig.Linstor && q.IsWrite() {
				landed = true
				Expect(r.Linstor.AddDefinition(linstorsim.DefinitionSpec{
					Name: "late", Volumes: []linstorsim.VolumeSpec{{Size: gib}}, Replicas: linstorsim.On("n1"),
				})).To(Succeed())
			}
			return rig.NoFault
		})
		r.ScaleDown("n1")
		finish(r)
		late, _ := r.Linstor.Definition("late")
		Expect(late.GoodNodes()).To(ConsistOf("n2"))
	})

	It("the volume may be deleted", func(ctx context.Context) {
		r := start(slowCopies + threeNodes + pair)
		r.DeleteMachine("n1")
		copyUnderWay(r)
		Expect(r.Workload.Delete(ctx, r.Claim("db").DeepCopy())).To(Succeed())
		r.Settle()
		Expect(r.State("n1").Reason).To(Equal(v1alpha1.CompletedReason))
		Expect(r.Linstor.Definitions()).To(BeEmpty())
	})

	It("the volume may be resized", func() {
		r := start(slowCopies + threeNodes + pair)
		r.DeleteMachine("n1")
		copyUnderWay(r)
		Expect(r.Linstor.Resize("pvc-db", 0, 5*gib)).To(Succeed())
		finish(r)
		Expect(disksAdded(r)).To(HaveLen(1))
	})

	It("LINSTOR's balancer does not take the new replica while the old one is in use", func() {
		r := start(threeNodes + "timings: {podShutdown: 150m}\nvolumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		r.DeleteMachine("n1")
		r.Run(2 * time.Hour)
		Expect(r.Linstor.Balance()).To(Succeed())
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n1", "n2", "n3"))
		finish(r)
		Expect(disksAdded(r)).To(HaveLen(1))
	})
})

var _ = Describe("A tiebreaker", func() {
	const volume = "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]"
	tiebreakerNode := func(r *rig.Rig) string {
		GinkgoHelper()
		Expect(r.Volume("db").TiebreakerNodes()).To(HaveLen(1))
		return r.Volume("db").TiebreakerNodes()[0]
	}

	DescribeTable("moves to a spare node, and both disks stay", func(remove func(*rig.Rig, string)) {
		r := start(fourNodes + volume)
		old := tiebreakerNode(r)
		remove(r, old)
		finish(r)
		Expect(tiebreakerNode(r)).NotTo(Equal(old))
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n1", "n2"))
		Expect(r.Volume("db").Props).NotTo(HaveKey(linstorsim.PropAutoTiebreaker))
	},
		Entry("from a healthy node", func(r *rig.Rig, node string) { r.ScaleDown(node) }),
		Entry("from a dead node", func(r *rig.Rig, node string) { die(r, node) }),
	)

	It("with nowhere to go is reported, blocks nobody, and is placed once a node joins", func() {
		r := start(threeNodes + "timings: {boot: 10m}\n" + volume)
		r.DeleteMachine("n3")
		r.Run(time.Minute)
		Expect(r.Machine("n3")).To(BeNil())
		Expect(r.Evacuation("n3").Status.Warnings).To(ConsistOf(saying("default/db", "no quorum margin")))
		finish(r)
		Expect(tiebreakerNode(r)).NotTo(Equal("n3"))
	})

	It("that the drain leaves on the node is moved too", func() {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n2, n3], usedOn: n1, nodeSelector: {}}]")
		r.ScaleDown("n1")
		finish(r)
		Expect(r.Volume("db").Replicas).To(HaveLen(3))
	})

	It("moves although a pod elsewhere uses the volume as a client without a vote", func() {
		r := start("linstorVersion: 1.34.0\n" + sixNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n6}]")
		old := tiebreakerNode(r)
		r.ScaleDown(old)
		finish(r)
		Expect(tiebreakerNode(r)).NotTo(Equal(old))
		Expect(r.Evacuation(old).Status.Warnings).To(BeEmpty())
	})

	It("is not turned off by a delete that arrives twice", func() {
		r := start(fourNodes + volume)
		old := tiebreakerNode(r)
		repeated := false
		r.Intercept(func(q rig.Request) rig.Fault {
			if q.Method == http.MethodDelete && strings.Contains(q.Path, "/resources/") && !repeated {
				repeated = true
				node, _, _ := strings.Cut(path.Base(q.Path), "?")
				Expect(r.Linstor.DeleteReplica("pvc-db", node)).To(Succeed())
			}
			return rig.NoFault
		})
		r.ScaleDown(old)
		finish(r)
		Expect(repeated).To(BeTrue(), "the race was never staged")
		Expect(tiebreakerNode(r)).NotTo(Equal(old))
		Expect(r.Volume("db").Props).NotTo(HaveKey(linstorsim.PropAutoTiebreaker))
	})

	It("is not turned on for a volume that has it off", func() {
		r := start(fourNodes + `volumes: [{name: db, replicas: [n2, n3], diskless: [n1], definitionProperties: {DrbdOptions/auto-add-quorum-tiebreaker: "false"}}]`)
		r.ScaleDown("n1")
		finish(r)
		Expect(r.Volume("db").Replicas).To(HaveLen(2))
		Expect(r.Volume("db").Props).To(HaveKeyWithValue(linstorsim.PropAutoTiebreaker, "false"))
	})
})

var _ = It("A volume that is deleted from a failed pool does not hold its node", func() {
	r := start(threeNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1, annotations: {linstor.csi.linbit.com/evacuation-action: Delete}}]")
	Expect(r.Linstor.FailPool("n1", "")).To(Succeed())
	r.DeleteMachine("n1")
	r.Run(time.Minute)
	Expect(r.Machine("n1")).To(BeNil())
})

var _ = DescribeTable("A removal that shares a volume with another ends, although every write fails to that other's", func(api rig.API, path func(*rig.Rig) string) {
	r := start(sixNodes + "policy: {maxConcurrentEvacuations: 2}\nvolumes: [{name: db, replicas: [n1, n2]}]")
	broken := path(r)
	lift := r.Intercept(func(q rig.Request) rig.Fault {
		if q.API == api && q.IsWrite() && q.Path == broken {
			return rig.Refuse
		}
		return rig.NoFault
	})
	r.ScaleDown("n1", "n2")
	r.Run(30 * time.Minute)
	Expect(r.State("n1").Reason).To(Equal("Error"))
	Expect(r.Machine("n2")).To(BeNil())
	lift()
	finish(r)
},
	Entry("satellite", rig.Linstor, func(*rig.Rig) string { return "/v1/nodes/n1" }),
	Entry("Node", rig.Workload, func(*rig.Rig) string { return "Node/n1" }),
	Entry("Machine", rig.Management, func(r *rig.Rig) string { return "Machine/" + r.Machine("n1").Name }),
)
