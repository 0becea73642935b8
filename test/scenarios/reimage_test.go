package scenarios

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

// bareMetal is a pool whose Machines ask to keep their disks, with further fields.
func bareMetal(nodes, fields string) string {
	return `timings: {boot: 5m}
pools:
- {name: w, nodes: [` + nodes + `], machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: "true"}, ` + fields + "}\n"
}

var _ = Describe("A Machine that keeps its disks", Label("reimage"), func() {
	const (
		kept   = "maxSurge: 0, reuseNodeNames: true, keepDisks: true"
		wiped  = "maxSurge: 0, reuseNodeNames: true"
		lost   = "maxSurge: 0"
		spread = `volumes:
- {name: db, replicas: [n1, n2, n3], usedOn: n1, snapshots: [nightly]}
- {name: pair, replicas: [n1, n2], usedOn: n2, localOnly: true}
- {name: share, replicas: [n1, n3], access: NFS}
`
	)

	It("is replaced with nothing copied, and its snapshots are relied on again", func() {
		r := start(bareMetal("n1, n2, n3", kept) + spread)
		for range 2 {
			r.Roll("w")
			finish(r)
		}
		Expect(r.Events("EvacuationBlocked")).To(BeEmpty())
		Expect(linstorWrites(r, "POST", "/pvc-")).To(BeEmpty())
		Expect(linstorWrites(r, "POST", "/backups/ship")).To(BeEmpty())
		Expect(r.Volume("db").Snapshots).To(ConsistOf(HaveField("Intact", ConsistOf("n1", "n2", "n3"))))
	})

	It("is not blocked by a snapshot whose only other copy is on the host that has just come back", func() {
		r := start(bareMetal("n1, n2, n3", kept) + "volumes: [{name: pair, replicas: [n1, n2], snapshots: [nightly]}]")
		r.DeleteMachine("n1", "n2")
		finish(r)
		Expect(r.Events("EvacuationBlocked")).To(BeEmpty())
		Expect(linstorWrites(r, "POST", "/backups/ship")).To(BeEmpty())
	})

	It("is held until its drain is over", func() {
		r := start(bareMetal("n1, n2, n3", kept) + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		lift := protect(r, "db")
		r.DeleteMachine("n1")
		r.Run(10 * time.Minute)
		Expect(r.Hooks("n1")).To(Equal(rig.Hooks{PreTerminate: true}))
		Expect(r.State("n1").Message).To(ContainSubstring("drain"))
		lift()
		finish(r)
	})

	It("keeps its slot when Machine and Node have gone, until its replicas have caught up", func() {
		r := start("syncRate: 20Mi\n" + bareMetal("n1, n2, n3, n4", kept) + "volumes: [{name: db, size: 50Gi, replicas: [n1, n2, n3], usedOn: n2}]")
		r.DeleteMachine("n1")
		r.RunUntil(func() bool { return r.Node("n1") == nil })
		r.Maintain("n4", withDrain)
		r.Run(time.Minute)
		Expect(r.Phase("n4").Message).To(saying("behind n1", "n1 is being reimaged", "returnTimeout"))
		r.RunUntil(func() bool { return r.Node("n1") != nil })
		r.Run(30 * time.Second)
		Expect(r.Phase("n4").Message).To(saying("behind n1", "catching up"))
		r.RunUntil(r.HandedOver("n4"))
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(3))
	})

	DescribeTable("goes in turn with a peer", func(policy string) {
		r := start(bareMetal("n1, n2, n3", kept) + policy + spread)
		r.DeleteMachine("n1", "n2")
		finish(r)
	}, Entry("with one slot", ""), Entry("with no limit", "policy: {maxConcurrentEvacuations: 0}\n"))

	It("loses nothing if every disk comes back blank", func() {
		r := start(bareMetal("n1, n2, n3", wiped) + spread)
		r.Roll("w")
		finish(r)
		snapshots := r.Volume("db").Snapshots
		Expect(snapshots).To(ConsistOf(HaveField("Intact", Not(BeEmpty()))))
		Expect(snapshots[0].Nodes).To(ConsistOf(snapshots[0].Intact))
	})

	It("is waited for until returnTimeout, and then rebuilt before the next goes", func() {
		r := start(bareMetal("n1, n2, n3", lost) + "policy: {returnTimeout: 1h}\nvolumes: [{name: db, replicas: [n1, n2], usedOn: n2}]")
		r.Roll("w")
		r.Run(59 * time.Minute)
		Expect(disksAdded(r)).To(BeEmpty())
		Expect(satellite(r, "n1").Props).To(HaveKeyWithValue("DrbdOptions/AutoEvictAllowEviction", "false"))
		Expect(r.Hooks("n2")).To(Equal(rig.BothHooks))
		r.RunUntil(released(r, "n2"))
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(2))
		r.RunAtMost(4*time.Hour, func() bool { return len(r.Referee.Unfinished()) == 0 })
		finish(r)
	})

	It("has a pool that has not survived rebuilt elsewhere", func() {
		r := start(bareMetal("n1, n2, n3", kept) + "policy: {returnTimeout: 20m}\nvolumes: [{name: db, replicas: [n1, n2]}]")
		r.DeleteMachine("n1")
		r.RunUntil(func() bool { return r.Node("n1") == nil })
		Expect(r.Linstor.FailPool("n1", "")).To(Succeed())
		r.Run(30 * time.Minute)
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2", "n3"))
		r.Maintain("n3", withDrain)
		r.Run(time.Minute)
		Expect(r.Phase("n3").Message).NotTo(ContainSubstring("behind n1"))
	})

	It("says in its record that it is waited for", func() {
		r := start(bareMetal("n1, n2, n3", kept) + "volumes: [{name: db, replicas: [n1, n2]}]")
		r.DeleteMachine("n1")
		r.RunUntil(func() bool { return r.Node("n1") == nil })
		r.Run(time.Minute)
		reimaging := HaveField("Type", v1alpha1.ReimagingCondition)
		Expect(r.Evacuation("n1").Status.Conditions).To(ContainElement(And(reimaging, HaveField("Message", ContainSubstring("returnTimeout")))))
		finish(r)
		Expect(r.Evacuation("n1").Status.Conditions).NotTo(ContainElement(reimaging))
	})

	It("is not written off for a restart of its satellite once it is back", func() {
		r := start("syncRate: 1Mi\n" + bareMetal("n1, n2, n3", wiped) + "policy: {returnTimeout: 20m}\nvolumes: [{name: db, size: 5Gi, replicas: [n1, n2]}]")
		r.DeleteMachine("n1")
		r.Run(30 * time.Minute)
		Expect(r.Linstor.SetSatelliteOnline("n1", false)).To(Succeed())
		r.Run(5 * time.Minute)
		Expect(disksAdded(r)).To(BeEmpty())
	})

	It("does not rely on the snapshots of a host that no witness has vouched for", func() {
		r := start(bareMetal("n1, n2, n3", wiped) + "volumes: [{name: db, replicas: [n1, n2], snapshots: [nightly]}]")
		Expect(r.Linstor.RefuseCreates("n1", linstorsim.Refusal{Message: "no filesystem"})).To(Succeed())
		r.DeleteMachine("n1")
		r.RunUntil(released(r, "n1"))
		Expect(r.Linstor.AcceptCreates("n1")).To(Succeed())
		finish(r)
		Expect(poolOf(r, "n1", "data").Props).To(HaveKey("Aux/decant/doubt"))
		r.ClearRequests()
		r.DeleteMachine("n2")
		expectRefused(r, "n2", blocker(v1alpha1.BlockerLastSnapshotCopy, "pvc-db@nightly", "not those on n1"))
	})

	It("keeps the snapshots in the pool that has survived", func() {
		r := start(bareMetal("n1, n2, n3", kept+", storagePool: ssd, moreStoragePools: [{name: hdd}]") +
			"volumes: [{name: db, replicas: [n1, n2], snapshots: [nightly]}, {name: archive, replicas: [n1, n2], storagePool: hdd, snapshots: [old]}]")
		r.DeleteMachine("n1")
		r.RunUntil(func() bool { return r.Node("n1") == nil })
		Expect(r.Linstor.ReplacePool("n1", "ssd")).To(Succeed())
		finish(r)
		Expect(r.Volume("db").Snapshots).To(ConsistOf(HaveField("Nodes", ConsistOf("n2"))))
		Expect(r.Volume("archive").Snapshots).To(ConsistOf(HaveField("Intact", ConsistOf("n1", "n2"))))
	})

	DescribeTable("is held by a user that no drain stops", func(user string, reason v1alpha1.BlockerReason) {
		r := start(bareMetal("n1, n2, n3", kept) + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1, " + user + ": true}]")
		r.DeleteMachine("n1")
		r.Run(10 * time.Minute)
		Expect(r.Blockers("n1")).To(ConsistOf(HaveField("Reason", reason)))
		Expect(r.Hooks("n1")).To(Equal(rig.BothHooks))
	}, Entry(nil, "daemonSet", v1alpha1.BlockerHeldByWorkload), Entry(nil, "noPV", v1alpha1.BlockerInUseWithoutPV))

	It("moves a sole replica first, with its snapshots", func() {
		r := start(bareMetal("n1, n2, n3", wiped) + "volumes: [{name: db, replicas: [n1], usedOn: n1, localOnly: true, snapshots: [nightly]}]")
		r.DeleteMachine("n1")
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(And(HaveLen(1), Not(ContainElement("n1"))))
		Expect(r.Volume("db").Snapshots).To(ConsistOf(HaveField("Intact", HaveLen(1))))
	})

	It("leaves a sole replica where it is if a person accepts the risk", func() {
		r := start(bareMetal("n1, n2, n3", kept) + "volumes: [{name: db, replicas: [n1]}]")
		r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/db")
		r.DeleteMachine("n1")
		finish(r)
		Expect(disksAdded(r)).To(BeEmpty())
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n1"))
	})

	It("is held for a snapshot that only it has, if that cannot be shipped", func() {
		r := start(bareMetal("n1, n2, n3", kept) + "policy: {snapshots: Hold}\nvolumes: [{name: db, replicas: [n1, n2]}]")
		Expect(r.Linstor.AddSnapshot("pvc-db", "nightly", "n1")).To(Succeed())
		r.DeleteMachine("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerLastSnapshotCopy, "pvc-db@nightly"))
		r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Snapshots = v1alpha1.SnapshotsMove })
		finish(r)
		Expect(r.Volume("db").Snapshots).To(ConsistOf(HaveField("Intact", ConsistOf("n1", "n2"))))
	})

	DescribeTable("is evacuated where no host returns", func(fields string, remove func(*rig.Rig), why string) {
		r := start(slowCopies + bareMetal("n1, n2, n3", fields) + "volumes: [{name: db, replicas: [n1, n2]}]")
		remove(r)
		copyUnderWay(r)
		Expect(r.Evacuation("n1").Status.Warnings).To(ContainElement(saying("evacuated although", why)))
		r.RunUntil(released(r, "n1"))
		Expect(r.Volume("db").GoodNodes()).To(And(HaveLen(2), Not(ContainElement("n1"))))
	},
		Entry("in a scale-down", kept, func(r *rig.Rig) { r.ScaleDown("n1") }, "scaled down"),
		Entry("in a rollout that surges", "reuseNodeNames: true, keepDisks: true", func(r *rig.Rig) { r.Roll("w") }, "replacement"),
		Entry("in a remediation", kept, func(r *rig.Rig) {
			r.Annotate("n1", clusterv1.RemediateMachineAnnotation, "")
			r.DeleteMachine("n1")
		}, "remediated"),
		Entry("if it is dead", kept, func(r *rig.Rig) {
			r.NodeDown("n1")
			r.DeleteMachine("n1")
		}, "not up"),
	)

	It("is evacuated after all, with no witness left, if its pool is scaled down during the drain", func() {
		r := start(bareMetal("n1, n2, n3", kept) + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1, snapshots: [nightly]}]")
		lift := protect(r, "db")
		r.DeleteMachine("n1")
		r.Run(time.Minute)
		Expect(r.Linstor.Definitions()).To(HaveLen(2))
		r.Scale("w", 2)
		lift()
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2", "n3"))
	})
})
