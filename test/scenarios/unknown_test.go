package scenarios

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

var _ = Describe("Unknown is not empty", func() {
	expectHeld := func(r *rig.Rig, phrase string) {
		GinkgoHelper()
		r.DeleteMachine("n1")
		r.Run(time.Hour)
		Expect(r.Hooks("n1")).To(Equal(rig.BothHooks))
		Expect(r.State("n1").Message).To(ContainSubstring(phrase))
		Expect(r.Writes(rig.Workload, rig.Linstor)).To(BeEmpty())
	}

	DescribeTable("both hooks stay, and the condition says why, while LINSTOR", func(kind linstorsim.FaultKind, phrase string) {
		r := start(twoNodes + oneVolume)
		lift := r.Linstor.InjectRequestFault(linstorsim.RequestFault{Kind: kind})
		expectHeld(r, phrase)
		lift()
		finish(r)
	},
		Entry("is unreachable", linstorsim.Refuse, "unreachable"),
		Entry("answers 404", linstorsim.NotFound, "404"),
		Entry("answers 500", linstorsim.ServerError, "error report"),
		Entry("answers 401", linstorsim.Unauthorized, "401"),
		Entry("is behind a failing proxy", linstorsim.BadGateway, "502"),
		Entry("redirects", linstorsim.Redirect, "redirect"),
		Entry("answers with empty lists", linstorsim.EmptyLists, "has none of the cluster's volumes"),
	)

	DescribeTable("one list that comes back empty is noticed", func(path, phrase string) {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1}, {name: other, replicas: [n2]}]")
		r.Linstor.InjectRequestFault(linstorsim.RequestFault{Kind: linstorsim.EmptyLists, Match: linstorsim.Matching("GET", path)})
		expectHeld(r, phrase)
	},
		Entry(nil, "/v1/nodes", "do not agree"),
		Entry(nil, "/v1/view/resources", "has none of the cluster's volumes"),
		Entry(nil, "/v1/view/storage-pools", "no storage pool"),
		Entry(nil, "/v1/resource-definitions", "do not agree"),
		Entry(nil, "/v1/resource-groups", "resource group sc-db"),
	)

	It("notices empty lists in a cluster whose resources have no PV", func() {
		r := start(twoNodes + "volumes: [{name: raw, replicas: [n1], noPV: true}]")
		r.Linstor.InjectRequestFault(linstorsim.RequestFault{Kind: linstorsim.EmptyLists})
		expectHeld(r, "none of the nodes")
	})

	It("holds while the workload cluster is unreachable", func() {
		r := start(twoNodes + oneVolume)
		reconnect := r.DisconnectWorkload()
		expectHeld(r, "workload cluster")
		reconnect()
		finish(r)
	})

	It("holds for a LINSTOR that is older than it supports", func() {
		r := start("linstorVersion: 1.31.0\n" + twoNodes + oneVolume)
		r.DeleteMachine("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerUnsupportedVersion, "", "1.31.0", "1.32.1"))
	})

	It("names a replica of which LINSTOR does not say whether it is in use, until a person deletes it", func() {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n2]}]")
		Expect(r.Linstor.RefuseCreates("n1", linstorsim.Refusal{LeaveRecord: true})).To(Succeed())
		Expect(r.Linstor.CreateReplica("pvc-db", linstorsim.ReplicaSpec{Node: "n1"})).NotTo(Succeed())
		r.DeleteMachine("n1")
		r.Settle()
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerReplicaStateUnknown, "default/db", "linstor resource delete n1 pvc-db")))
		Expect(r.Hooks("n1").PreTerminate).To(BeTrue())
		Expect(r.Linstor.DeleteReplica("pvc-db", "n1")).To(Succeed())
		r.RunUntil(released(r, "n1"))
	})

	Describe("a stored value", func() {
		It("that is damaged is reported and replaced", func() {
			r := start(twoNodes + `volumes: [{name: db, replicas: [n1], definitionProperties: {Aux/decant/volume: "{oops"}}]`)
			Expect(r.Linstor.SetNodeProps("n1", linstorsim.Props{"Aux/decant/node": "?"})).To(Succeed())
			r.DeleteMachine("n1")
			r.Annotate("n1", "decant.cluster.x-k8s.io/progress", "[]")
			finish(r)
			Expect(eventsOn(r, "db")).To(ContainElement("VolumeRecordDamaged"))
		})

		It("from a newer decant is left alone, and holds the node", func() {
			r := start(twoNodes + `volumes: [{name: db, replicas: [n1], definitionProperties: {Aux/decant/volume: '{"v":2}'}}]`)
			r.DeleteMachine("n1")
			expectRefused(r, "n1", blocker(v1alpha1.BlockerNewerFormat, "pvc-db"))
		})

		It("that a snapshot has copied to a restored volume is dropped, and the setting put back", func() {
			r := start(slowCopies + threeNodes + "volumes: [{name: db, replicas: [n1, n2]}]")
			r.DeleteMachine("n1")
			copyUnderWay(r)
			Expect(r.Linstor.AddSnapshot("pvc-db", "s1", "n2")).To(Succeed())
			Expect(r.Linstor.RestoreSnapshot("pvc-db", "s1", "restored")).To(Succeed())
			finish(r)
			restored, _ := r.Linstor.Definition("restored")
			Expect(restored.DiskfulNodes()).To(ConsistOf("n2"))
			Expect(restored.Props).NotTo(Or(HaveKey("BalanceResourcesEnabled"), HaveKey("Aux/decant/volume")))
		})

		It("of another Cluster on the same LINSTOR is left alone", func() {
			r := start(twoNodes + oneVolume)
			Expect(r.Linstor.AddNode(linstorsim.NodeSpec{
				Name: "theirs", Props: linstorsim.Props{"Aux/decant/node": `{"v":1,"cluster":"default/other","node":"theirs","proved":true}`},
			})).To(Succeed())
			Expect(r.Linstor.StopHost("theirs")).To(Succeed())
			r.DeleteMachine("n1")
			r.Settle()
			Expect(r.Machine("n1")).To(BeNil())
			Expect(satellite(r, "theirs").Props).To(HaveKey("Aux/decant/node"))
		})
	})
})
