package scenarios

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

func goodOn(r *rig.Rig, volume, node string) func() bool {
	return func() bool { return slices.Contains(r.Volume(volume).GoodNodes(), node) }
}

var _ = Describe("A replica that says UpToDate", func() {
	// The target is n2, since n3 has no disks. It gives the volume a tiebreaker.
	const withVoter = "pools: [{name: w, nodes: [n1, n2]}, {name: d, nodes: [n3], noStorage: true}]\nvolumes: [{name: db, replicas: [n1]}]"

	It("is not relied on while it has never connected, through restarts of decant and of LINSTOR", func() {
		r := start(withVoter)
		Expect(r.Linstor.CutDRBD("n2")).To(Succeed())
		r.ScaleDown("n1")
		for _, disturb := range []func(){func() {}, r.StartManager, func() { r.RestartLinstor(time.Minute) }} {
			disturb()
			r.Run(time.Hour)
			Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerLinkDown, "default/db", "n1 (port 7000)", "n2 (port 7000)")))
			Expect(r.Evacuation("n1").Status.Volumes).To(ConsistOf(HaveField("Percent", BeZero())))
		}
		Expect(r.Volume("db").Replicas).To(ContainElement(And(HaveField("Empty", true), HaveField("Reported", linstorsim.UpToDate))))
		Expect(deletes(r)).To(BeEmpty())
		Expect(r.Linstor.JoinDRBD("n2")).To(Succeed())
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2"))
	})

	DescribeTable("is not taken for the volume, however its source goes", func(lose func(*rig.Rig), reason v1alpha1.BlockerReason) {
		r := start(withVoter)
		Expect(r.Linstor.CutDRBD("n2")).To(Succeed())
		r.ScaleDown("n1")
		r.Run(time.Minute)
		lose(r)
		r.Settle()
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(reason, "default/db")))
		Expect(r.Hooks("n1").PreTerminate).To(BeTrue())
		Expect(deletes(r)).To(BeEmpty())
	},
		Entry("by dying", func(r *rig.Rig) { r.NodeDown("n1") }, v1alpha1.BlockerNoGoodCopy),
		Entry("by somebody's delete", func(r *rig.Rig) { Expect(r.Linstor.DeleteReplica("pvc-db", "n1")).To(Succeed()) }, v1alpha1.BlockerNoGoodCopy),
		Entry("by dying after the first release has retired it", func(r *rig.Rig) {
			record := fmt.Sprintf(`{"v":1,"uuid":%q,"cluster":"default/lab","wanted":1,"departures":[{"machine":%q,"since":"2026-01-01T00:00:00Z",`+
				`"retired":"2026-01-01T00:00:30Z"}]}`, r.Volume("db").UUID, r.Machine("n1").UID)
			Expect(r.Linstor.SetDefinitionProps("pvc-db", linstorsim.Props{"Aux/decant/volume": record})).To(Succeed())
			r.NodeDown("n1")
		}, v1alpha1.BlockerNoCurrentCopy),
	)

	It("is given up for another target when its own Machine is deleted", func() {
		r := start(withVoter)
		Expect(r.Linstor.CutDRBD("n2")).To(Succeed())
		r.DeleteMachine("n1")
		r.Run(5 * time.Minute)
		r.Scale("w", 4)
		r.Run(5 * time.Minute)
		r.DeleteMachine("n2")
		finish(r)
	})

	It("does not release a dead node for which the Piraeus operator's evacuation has taken it", func() {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		r.Annotate("n1", "pre-terminate.delete.hook.machine.cluster.x-k8s.io/linstor-wait-for-complete-evacuation", "")
		Expect(r.Linstor.CutDRBD("n2")).To(Succeed())
		r.Run(time.Minute)
		die(r, "n1")
		Expect(r.Linstor.DeleteReplica("pvc-db", "n1")).To(Succeed())
		r.Run(time.Hour)
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerNoCurrentCopy, "default/db")))
	})

	DescribeTable("stops the removal before any eviction while it is cut off", func(cut string) {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		Expect(r.Linstor.CutDRBD(cut)).To(Succeed())
		r.Run(time.Hour)
		r.DeleteMachine("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerLinkDown, "default/db", "n1 (port 7000)", "n2 (port 7000)"))
		Expect(r.Linstor.JoinDRBD(cut)).To(Succeed())
		finish(r)
	}, Entry("on a peer", "n2"), Entry("on the leaving node", "n1"))

	It("keeps the source if it is cut off in mid-move", func() {
		r := start(slowCopies + fourNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		r.DeleteMachine("n1")
		copyUnderWay(r)
		Expect(r.Linstor.CutDRBD("n2")).To(Succeed())
		r.Run(30 * time.Minute)
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerLinkDown, "default/db", "n2")))
		Expect(r.Volume("db").DiskfulNodes()).To(ContainElement("n1"))
		Expect(r.Linstor.JoinDRBD("n2")).To(Succeed())
		finish(r)
	})

	It("does not make up minReplicas while it is cut off", func() {
		r := start(twoNodes + "policy: {minReplicas: 1}\nvolumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		Expect(r.Linstor.CutDRBD("n2")).To(Succeed())
		r.ScaleDown("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerLinkDown, "default/db"))
	})
})

var _ = Describe("A target", func() {
	It("that cannot connect gives its place to another copy, and waits for one when it can", func() {
		r := start("syncRate: 1Mi\npolicy: {maxConcurrentSyncs: 1}\n" + twoNodes +
			"volumes: [{name: db, replicas: [n1], size: 4Gi}, {name: logs, replicas: [n1], size: 1Gi}]")
		Expect(r.Linstor.CutDRBD("n2")).To(Succeed())
		r.ScaleDown("n1")
		r.Run(5 * time.Minute)
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerLinkDown, "default/db"), blocker(v1alpha1.BlockerLinkDown, "default/logs")))
		Expect(r.Linstor.JoinDRBD("n2")).To(Succeed())
		r.Run(10 * time.Minute)
		Expect(r.Linstor.Copies()).To(HaveLen(1))
		Expect(r.Evacuation("n1").Status.Volumes).To(ContainElement(HaveField("Message", ContainSubstring("maxConcurrentSyncs"))))
		blocked := len(r.Events("EvacuationBlocked"))
		finish(r)
		Expect(disksAdded(r)).To(HaveLen(2))
		Expect(r.Events("EvacuationBlocked")).To(HaveLen(blocked), "an hour's wait for a place is no stall")
	})

	It("is not chosen where a tiebreaker shows that it could not connect", func() {
		r := start(threeNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		Expect(r.Linstor.CutDRBD("n3")).To(Succeed())
		r.ScaleDown("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerNoTarget, "default/db", "no connection between", "n3 (port 7000)"))
	})

	It("does not get an empty disk under a pod that cannot reach the source", func() {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1}]")
		Expect(r.Linstor.CutDRBD("n2")).To(Succeed())
		r.ScaleDown("n1")
		r.Run(time.Hour)
		Expect(r.Pod("db").Spec.NodeName).To(Equal("n2"))
		Expect(disksAdded(r)).To(BeEmpty())
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerNoTarget, "default/db", "n1 (port 7000)", "n2 (port 7000)")))
		Expect(r.Linstor.JoinDRBD("n2")).To(Succeed())
		finish(r)
	})

	It("has no disk for a pod to open before it is connected, where there is no quorum", func() {
		r := start(twoNodes + "policy: {attachedVolumeReattachTimeout: 0s}\nvolumes: [{name: db, replicas: [n1], usedOn: n1}]")
		Expect(r.Linstor.CutDRBD("n2")).To(Succeed())
		r.ScaleDown("n1")
		r.Run(time.Hour)
		Expect(r.Volume("db").DiskfulNodes()).To(ConsistOf("n1"))
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerLinkDown, "default/db", "n1 (port 7000)", "n2 (port 7000)")))
		Expect(r.Linstor.JoinDRBD("n2")).To(Succeed())
		finish(r)
	})

	It("never costs a dead holder's survivor its quorum", func() {
		r := start("pools: [{name: w, nodes: [n1, n2]}, {name: d, nodes: [n3], noStorage: true}]\nvolumes: [{name: db, replicas: [n1, n2], usedOn: n2}]")
		var lost bool
		r.Linstor.Observe(func(change linstorsim.Change) {
			if change.After != nil {
				survivor, _ := change.After.Replica("n2")
				lost = lost || !survivor.Quorum
			}
		})
		r.Scale("w", 3)
		r.Run(time.Minute)
		die(r, "n1")
		finish(r)
		Expect(lost).To(BeFalse())
	})

	It("is filled with quorum kept off for a survivor that had none, which LINSTOR then takes over again", func() {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n2}]")
		die(r, "n1")
		r.Scale("w", 3)
		r.RunUntil(func() bool { return len(disksAdded(r)) > 0 })
		Expect(r.Volume("db").Props).To(HaveKeyWithValue(linstorsim.PropQuorum, "off"))
		finish(r)
		Expect(r.Volume("db").Props).NotTo(HaveKey(linstorsim.PropQuorumSetBy))
	})

	It("is filled once a person has turned off the quorum that an attach brought, and that the survivor refuses", func() {
		r := start(`
pools: [{name: a, nodes: [n1, n3], labels: {zone: a}}, {name: b, nodes: [n2], labels: {zone: b}}]
volumes: [{name: db, replicas: [n1, n2], replicasOnDifferent: [zone], usedOn: n1, alsoUsedOn: [n2], access: SharedBlock}]`)
		r.NodeDown("n1")
		Expect(r.Workload.Delete(context.Background(), r.Node("n1"))).To(Succeed())
		r.DeleteMachine("n1")
		r.Run(15 * time.Minute)
		Expect(r.Blockers("n1")).To(ConsistOf(HaveField("Message", ContainSubstring("set-property pvc-db DrbdOptions/Resource/quorum off"))))
		Expect(r.Linstor.SetDefinitionProps("pvc-db", linstorsim.Props{linstorsim.PropQuorum: "off"})).To(Succeed())
		finish(r)
	})

	It("stays the pod's node while the attach there is slow to connect", func() {
		r := start(threeNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1, localOnly: true}]")
		Expect(r.Linstor.CutDRBD("n1")).To(Succeed())
		r.ScaleDown("n1")
		r.RunUntil(func() bool { return len(r.Volume("db").Replicas) > 1 })
		r.Run(90 * time.Second)
		Expect(disksAdded(r)).To(BeEmpty())
		Expect(r.Linstor.JoinDRBD("n1")).To(Succeed())
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf(r.Pod("db").Spec.NodeName))
	})

	It("is not taken for unfinished because its satellite has fallen silent", func() {
		r := start(slowCopies + threeNodes + "volumes: [{name: db, replicas: [n1, n2]}]")
		r.NodeDown("n1")
		r.ScaleDown("n1")
		copyUnderWay(r)
		r.StopManager()
		r.RunUntil(goodOn(r, "db", "n3"))
		Expect(r.Linstor.SetSatelliteOnline("n3", false)).To(Succeed())
		r.ScaleDown("n3")
		r.StartManager()
		r.Run(30 * time.Second)
		Expect(r.Linstor.SetSatelliteOnline("n3", true)).To(Succeed())
		r.Settle()
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2", "n3"))
		Expect(r.Hooks("n3").PreTerminate).To(BeTrue())
	})
})

var _ = Describe("The CSI driver's cache", func() {
	const following = twoNodes + "volumes: [{name: db, size: 16Mi, replicas: [n1], usedOn: n1}]"

	It("cannot cost a volume its only replica, whenever its pod stops after the copy", func() {
		for delay := time.Duration(0); delay < 45*time.Second; delay += 4 * time.Second {
			r := start(following)
			r.ScaleDown("n1")
			r.RunUntil(goodOn(r, "db", "n2"))
			r.Run(delay)
			Expect(r.Linstor.SetInUse("pvc-db", "n2", false)).To(Succeed())
			Expect(r.Linstor.Detach("pvc-db", "n2")).To(Succeed())
			Expect(r.Volume("db").GoodNodes()).NotTo(BeEmpty(), "after %s", delay)
			finish(r)
		}
	})

	It("cannot cost it the replica that minReplicas leaves, if somebody has just given that one its disk", func() {
		r := start(twoNodes + "policy: {minReplicas: 1}\nvolumes: [{name: db, size: 16Mi, replicas: [n1]}]")
		Expect(r.Linstor.Attach("pvc-db", "n2")).To(Succeed())
		Expect(r.Linstor.CreateReplica("pvc-db", linstorsim.ReplicaSpec{Node: "n2"})).To(Succeed())
		r.RunUntil(goodOn(r, "db", "n2"))
		r.ScaleDown("n1")
		r.RunUntil(released(r, "n1"))
		Expect(r.Linstor.Detach("pvc-db", "n2")).To(Succeed())
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2"))
	})

	DescribeTable("is waited out for as long as the driver is told to keep it", func(args []string, lasts time.Duration) {
		r := start(following)
		Expect(r.Workload.Create(GinkgoT().Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "driver", Labels: map[string]string{"app.kubernetes.io/component": "linstor-csi-controller"}},
			Spec:       corev1.PodSpec{NodeName: "n2", Containers: []corev1.Container{{Name: "linstor-csi", Args: args}}},
		})).To(Succeed())
		r.ScaleDown("n1")
		r.RunUntil(goodOn(r, "db", "n2"))
		r.Run(lasts - time.Second)
		Expect(deletes(r)).To(BeEmpty())
		Expect(r.State("n1").Message).To(ContainSubstring("the CSI driver's cache"))
		r.Run(10 * time.Second)
		Expect(deletes(r)).To(HaveLen(1))
	},
		Entry("by default", []string{"--node-cache-timeout=1h"}, 30*time.Second),
		Entry("in one argument", []string{"--resource-cache-timeout=2m"}, 2*time.Minute),
		Entry("in two", []string{"-resource-cache-timeout", "90s"}, 90*time.Second),
	)
})

var _ = Describe("A hung satellite", func() {
	It("does not hold up a node that shares no volume with it", func() {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n1]}, {name: other, replicas: [n4]}]")
		Expect(r.Linstor.HangSatellite("n4", true)).To(Succeed())
		r.ScaleDown("n1")
		r.RunUntil(released(r, "n1"))
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf(BeElementOf("n2", "n3")))
	})

	It("holds up its own volumes in mid-removal, and no others", func() {
		r := start(slowCopies + sixNodes + "volumes: [{name: shared, replicas: [n1, n5, n6]}, {name: own, replicas: [n1]}]")
		r.ScaleDown("n1")
		copyUnderWay(r)
		Expect(r.Linstor.HangSatellite("n6", true)).To(Succeed())
		r.Run(30 * time.Minute)
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerSatelliteUnresponsive, "default/shared", "n6")))
		Expect(r.Volume("own").DiskfulNodes()).NotTo(ContainElement("n1"))
		Expect(r.Linstor.HangSatellite("n6", false)).To(Succeed())
		finish(r)
	})

	It("is not taken for empty when its own node is to leave", func() {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1]}, {name: other, replicas: [n2]}]")
		Expect(r.Linstor.HangSatellite("n1", true)).To(Succeed())
		r.DeleteMachine("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerSatelliteUnresponsive, "", "n1"))
		Expect(r.Linstor.HangSatellite("n1", false)).To(Succeed())
		finish(r)
	})
})

var _ = Describe("An order that LINSTOR leaves unfinished", func() {
	DescribeTable("is repeated, if it is a delete that the controller did not survive", func(downtime time.Duration) {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1]}]")
		r.ScaleDown("n1")
		r.RunUntil(func() bool { return len(deletes(r)) > 0 })
		r.RestartLinstor(downtime)
		r.RunUntil(released(r, "n1"))
		Expect(deletes(r)).To(HaveLen(2))
		Expect(r.Volume("db").Replicas).To(ConsistOf(HaveField("Node", "n2")))
		finish(r)
	}, Entry("after a short outage", 5*time.Second), Entry("after a long one", 10*time.Minute))

	// db's pod runs on n2, where the port 7000 was taken when it was attached, and is free by the time that its disk is ordered.
	followWithAnotherPort := func(version string) *rig.Rig {
		r := start("linstorVersion: " + version + "\n" + twoNodes +
			"volumes: [{name: first, replicas: [n2]}, {name: db, replicas: [n1], usedOn: n1}]")
		r.ScaleDown("n1")
		r.RunUntil(func() bool { return !r.Hooks("n1").PreDrain })
		r.StopManager()
		r.RunUntil(func() bool {
			attached, _ := r.Volume("db").Replica("n2")
			return attached.InUse
		})
		Expect(r.Linstor.DeleteDefinition("pvc-first")).To(Succeed())
		Expect(r.Volume("db").Replicas).To(ConsistOf(HaveField("Port", 7000), HaveField("Port", 7001)))
		r.StartManager()
		return r
	}

	DescribeTable("is avoided for a pod's replica, which keeps its port as it gets a disk", func(version string) {
		r := followWithAnotherPort(version)
		r.RunUntil(released(r, "n1"))
		Expect(r.Volume("db").Replicas).To(ConsistOf(And(HaveField("Node", "n2"), HaveField("Port", 7001), HaveField("InUse", true))))
		Expect(linstorWrites(r, http.MethodPut, "/reconnect")).To(BeEmpty())
	}, Entry(nil, "1.32.1"), Entry(nil, "1.33.3"), Entry(nil, "1.34.0"))

	It("is resumed by a reconnect, if a port has changed all the same", func() {
		r := start("linstorVersion: 1.33.3\npools: [{name: w, nodes: [n1, n2, n3]}]\n" +
			"volumes: [{name: first, replicas: [n3]}, {name: db, replicas: [n1, n2], usedOn: n3}]")
		// A write that is answered as if it had worked stands for a port that was not kept.
		r.Linstor.InjectRequestFault(linstorsim.RequestFault{Kind: linstorsim.EmptyLists, Match: func(q linstorsim.Request) bool {
			return string(q.Body) == `{"drbd_port":7001}`
		}})
		Expect(r.Linstor.DeleteDefinition("pvc-first")).To(Succeed())
		r.ScaleDown("n1")
		r.RunUntil(released(r, "n1"))
		Expect(linstorWrites(r, http.MethodPut, "/reconnect")).To(ConsistOf("/v1/nodes/n3/reconnect"))
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2", "n3"))
	})
})
