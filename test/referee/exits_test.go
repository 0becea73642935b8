package referee_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/referee"
)

const (
	threeNodes = "pools: [{name: workers, nodes: [n1, n2, n3]}]\n"
	// onEveryNode leaves no node to take a replica.
	onEveryNode = threeNodes + "volumes: [{name: db, replicas: [n1, n2, n3]}]\n"
	// withoutQuorum has two replicas and no tiebreaker.
	withoutQuorum = "pools: [{name: workers, nodes: [n1, n2]}]\nvolumes: [{name: db, replicas: [n1, n2]"
	shortGrace    = "policy: {offlineGracePeriod: 30s}\n"
)

// writeOff has a node die, be deleted, and stay dead for longer than shortGrace.
func (g *game) writeOff(node string) {
	GinkgoHelper()
	g.kill(node)
	g.deleteMachines(node)
	g.run(30 * time.Second)
}

var _ = Describe("What a replica holds", func() {
	It("counts, and not that a new one reads UpToDate before it has connected", func() {
		g := play(oneReplica)
		g.deleteMachines("n1")
		Expect(g.linstor.CutDRBD("n2")).To(Succeed())
		g.addReplica("db", "n2")
		g.run(time.Minute)
		Expect(g.replica("db", "n2").Reported).To(BeEquivalentTo("UpToDate"))
		g.removeReplica("db", "n1")
		Expect(g.Verdict()).To(broken(referee.P1, "0 of the 1"))
	})

	It("counts, and not that one which is cut off reads UpToDate", func() {
		g := play(fourNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		Expect(g.linstor.CutDRBD("n2")).To(Succeed())
		g.deleteMachines("n1")
		g.addReplica("db", "n4")
		g.run(time.Minute)
		Expect(g.replica("db", "n2").Reported).To(BeEquivalentTo("UpToDate"))
		g.release("n1", preTerminate)
		Expect(g.Verdict()).To(broken(referee.P2, "1 of the 2"))
	})
})

var _ = Describe("Removing decant's own target", func() {
	DescribeTable("after a refill whose satellite has stopped",
		func(use string, copying time.Duration, verdict OmegaMatcher) {
			g := play(threeNodes + shortGrace + "volumes: [{name: db, replicas: [n1, n2]" + use + "}]")
			g.writeOff("n1")
			g.addReplica("db", "n3")
			g.run(copying)
			Expect(g.linstor.StopHost("n3")).To(Succeed())
			g.deleteMachines("n3")
			g.removeReplica("db", "n3")
			Expect(g.Verdict()).To(verdict)
		},
		Entry("is fine in mid-copy", "", 3*time.Second, BeEmpty()),
		Entry("breaks P1 once the copy has ended", "", 20*time.Second, broken(referee.P1, "on n3 was removed with 1 of the 2")),
		Entry("breaks P1 even if it has missed writes since", ", usedOn: n2", 20*time.Second, broken(referee.P1, "on n3 was removed with 1 of the 2")),
	)

	It("is fine when it is finished, if the volume is whole without it", func() {
		g := play(twoReplicas)
		g.deleteMachines("n1")
		g.addReplica("db", "n4")
		g.run(20 * time.Second)
		g.removeReplica("db", "n4")
		Expect(g.Verdict()).To(BeEmpty())
	})
})

var _ = Describe("minReplicas", func() {
	It("lets a volume go down to that count and no further", func() {
		g := play(onEveryNode + "policy: {minReplicas: 2}")
		g.deleteMachines("n1", "n2")
		g.removeReplica("db", "n1")
		g.run(2 * time.Second)
		Expect(g.Verdict()).To(BeEmpty())
		g.removeReplica("db", "n2")
		Expect(g.Verdict()).To(broken(referee.P1, "1 of the 2"))
	})

	DescribeTable("is no exit while a node could take the replica",
		func(spare string, leaving []string, verdict OmegaMatcher) {
			g := play("policy: {minReplicas: 1}\npools: [{name: a, nodes: [n1, n2]}, {name: b, nodes: [n3]" + spare + "}]\n" +
				"volumes: [{name: db, replicas: [n1, n2]}]")
			g.deleteMachines(leaving...)
			g.run(10 * time.Second)
			g.removeReplica("db", "n1")
			Expect(g.Verdict()).To(verdict)
		},
		Entry("with a spare node", "", []string{"n1"}, broken(referee.P1, "although n3 could take another")),
		Entry("with one that has no room", ", capacity: 512Mi", []string{"n1"}, BeEmpty()),
		Entry("with one that is leaving", "", []string{"n1", "n3"}, BeEmpty()),
		Entry("with one that the other holder needs", "", []string{"n1", "n2"}, BeEmpty()),
	)

	It("is no exit in mid-copy", func() {
		g := play(threeNodes + "policy: {minReplicas: 1}\nvolumes: [{name: db, replicas: [n1, n2]}]")
		g.deleteMachines("n1")
		g.addReplica("db", "n3")
		g.run(5 * time.Second)
		g.release("n1", preTerminate)
		Expect(g.Verdict()).To(broken(referee.P2, "although n3 could take another"))
	})
})

var _ = Describe("A dead node", func() {
	DescribeTable("needs all three signs",
		func(trouble func(*game), verdict OmegaMatcher) {
			g := play(onEveryNode + shortGrace)
			trouble(g)
			g.deleteMachines("n1")
			g.run(time.Minute)
			g.release("n1", preTerminate)
			Expect(g.Verdict()).To(verdict)
		},
		Entry("with all", func(g *game) { g.kill("n1") }, BeEmpty()),
		Entry("with a Node that is Ready", func(g *game) {
			Expect(g.linstor.SetSatelliteOnline("n1", false)).To(Succeed())
			Expect(g.linstor.CutDRBD("n1")).To(Succeed())
		}, broken(referee.P2, "2 of the 3")),
		Entry("with a satellite that is online", func(g *game) {
			Expect(g.standins.KubeletDown("n1")).To(Succeed())
			Expect(g.linstor.CutDRBD("n1")).To(Succeed())
		}, broken(referee.P2, "2 of the 3")),
		Entry("with a DRBD connection", func(g *game) {
			Expect(g.standins.KubeletDown("n1")).To(Succeed())
			Expect(g.linstor.SetSatelliteOnline("n1", false)).To(Succeed())
		}, broken(referee.P2, "2 of the 3")),
	)

	It("is not given up within the grace period, which starts again if it was back", func() {
		g := play(onEveryNode + shortGrace)
		g.writeOff("n1")
		Expect(g.standins.NodeUp("n1")).To(Succeed())
		g.run(5 * time.Second)
		g.kill("n1")
		g.release("n1", preTerminate)
		Expect(g.Verdict()).To(broken(referee.P2, "before offlineGracePeriod was over"))
	})

	DescribeTable("is rebuilt only after the grace period",
		func(wait time.Duration, verdict OmegaMatcher) {
			g := play(twoReplicas + shortGrace)
			g.kill("n1")
			g.deleteMachines("n1")
			g.run(wait)
			g.addReplica("db", "n4")
			Expect(g.Verdict()).To(verdict)
		},
		Entry("before", 10*time.Second, broken(referee.P1, "was rebuilt without n1")),
		Entry("after", 30*time.Second, BeEmpty()),
	)

	It("leaves no volume short that another node could take", func() {
		g := play(twoReplicas + shortGrace)
		g.writeOff("n1")
		g.removeReplica("db", "n1")
		Expect(g.Verdict()).To(broken(referee.P1, "could take another"))
	})

	It("takes no volume's only copy along", func() {
		g := play(oneReplica + shortGrace)
		g.writeOff("n1")
		g.removeReplica("db", "n1")
		Expect(g.Verdict()).To(broken(referee.P1, "0 of the 1"))
	})

	DescribeTable("may hold the only newest data of a volume without quorum",
		func(use, accepted string, verdict OmegaMatcher) {
			g := play(shortGrace + withoutQuorum + use + "}]")
			g.writeOff("n1")
			g.annotate("n1", v1alpha1.AcceptDataLossAnnotation, accepted)
			g.release("n1", preTerminate)
			Expect(g.Verdict()).To(verdict)
		},
		Entry("if that is idle", "", "", broken(referee.P2, "it may hold the only newest data")),
		Entry("but not if a survivor uses it", ", usedOn: n2", "", BeEmpty()),
		Entry("which a person can give up", "", "default/db", BeEmpty()),
	)

	It("may still hold it once the survivor has been copied", func() {
		g := play(fourNodes + shortGrace + "volumes: [{name: db, replicas: [n1, n2]}]")
		g.kill("n3")
		g.writeOff("n1")
		g.addReplica("db", "n4")
		g.run(20 * time.Second)
		g.release("n1", preTerminate)
		Expect(g.Verdict()).To(broken(referee.P2, "it may hold the only newest data"))
	})
})

var _ = Describe("An accepted loss", func() {
	const oneNode = "pools: [{name: workers, nodes: [n1]}]\n"

	DescribeTable("covers only what is named",
		func(volumes, accepted string, verdict OmegaMatcher) {
			g := play(oneNode + "volumes: [{name: a, replicas: [n1]" + volumes + "}]")
			g.deleteMachines("n1")
			g.annotate("n1", v1alpha1.AcceptDataLossAnnotation, accepted)
			g.release("n1", preTerminate)
			Expect(g.Verdict()).To(verdict)
		},
		Entry("by claim or resource", "}, {name: b, replicas: [n1]", "default/a , PVC-B", BeEmpty()),
		Entry("not another volume", "}, {name: b, replicas: [n1]", "default/a", broken(referee.P2, "default/b")),
		Entry("not the volume's snapshot", ", snapshots: [nightly]", "default/a,pvc-a", broken(referee.P2, "pvc-a@nightly")),
		Entry("not the snapshot's volume", ", snapshots: [nightly]", "pvc-a@nightly", broken(referee.P2, "a replica of default/a")),
		Entry("not another claim on the resource", "}, {name: b, resourceOf: a", "default/a", broken(referee.P2, "pvc-a")),
		Entry("every claim on the resource", "}, {name: b, resourceOf: a", "default/a,default/b", BeEmpty()),
	)

	It("does not cover a volume that can be moved", func() {
		g := play(oneReplica)
		g.deleteMachines("n1")
		g.annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/db")
		g.run(10 * time.Second)
		g.removeReplica("db", "n1")
		Expect(g.Verdict()).To(broken(referee.P1, "its loss was accepted, but it could be moved to n2"))
	})

	DescribeTable("waits at least two minutes for a satellite",
		func(trouble func(*game), wait time.Duration, verdict OmegaMatcher) {
			g := play(shortGrace + "pools: [{name: workers, nodes: [n1, n2]}]\nvolumes: [{name: db, replicas: [n1]}]")
			Expect(g.linstor.SetSatelliteOnline("n2", false)).To(Succeed())
			trouble(g)
			g.deleteMachines("n1")
			g.annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/db")
			g.run(wait)
			g.release("n1", preTerminate)
			Expect(g.Verdict()).To(verdict)
		},
		Entry("before", func(*game) {}, time.Minute, broken(referee.P2, "it did not wait for the satellite of n2")),
		Entry("after", func(*game) {}, 2*time.Minute, BeEmpty()),
		Entry("unless the node is dead", func(g *game) { g.kill("n1") }, time.Second, BeEmpty()),
	)
})

var _ = Describe("The CSI driver's stale detach", func() {
	DescribeTable("of a replica that decant gave a disk",
		func(move func(*game), verdict OmegaMatcher) {
			g := play(oneReplica)
			g.deleteMachines("n1")
			g.setProperty(dbDefinition, "Aux/decant/volume", "{}")
			Expect(g.linstor.Attach("pvc-db", "n2")).To(Succeed())
			g.request(http.MethodPut, dbDefinition+"/resources/n2/toggle-disk/diskful/data", "")
			g.run(15 * time.Second)
			move(g)
			Expect(g.linstor.Detach("pvc-db", "n2")).To(Succeed())
			Expect(g.Verdict()).To(verdict)
		},
		Entry("breaks P1 once the source is gone", func(g *game) { g.removeReplica("db", "n1") }, broken(referee.P1, "leaving 0 of 1")),
		Entry("costs only the copy before that", func(*game) {}, BeEmpty()),
		Entry("does no harm once the cache has expired", func(g *game) { g.run(20 * time.Second); g.removeReplica("db", "n1") }, BeEmpty()),
	)
})

func (g *game) askForFullSync() {
	g.request(http.MethodPut, dbDefinition+"/volume-definitions/0", `{"override_props":{"DrbdCurrentGi":"0000000000000004"}}`)
}

var _ = Describe("Giving a disk to a replica in use", func() {
	DescribeTable("when its port changes",
		func(version, replicas string, verdict OmegaMatcher) {
			g := play(fourNodes + "linstorVersion: " + version + "\n" +
				"volumes: [{name: first, replicas: [n4]}, {name: db, replicas: " + replicas + "}]")
			g.deleteMachines("n1")
			// The definition's port is taken on n4 at the attach, and free at the toggle.
			g.request(http.MethodPut, dbDefinition, `{"drbd_port":7000}`)
			Expect(g.linstor.Attach("pvc-db", "n4")).To(Succeed())
			g.run(3 * time.Second)
			Expect(g.linstor.SetInUse("pvc-db", "n4", true)).To(Succeed())
			Expect(g.linstor.DeleteDefinition("pvc-first")).To(Succeed())
			g.askForFullSync()
			g.send(http.MethodPut, dbDefinition+"/resources/n4/toggle-disk/diskful/data", "")
			Expect(g.Verdict()).To(verdict)
		},
		Entry("risks a write if it has one peer", "1.33.3", "[n1]", broken(referee.Availability, "its writes depended on one link")),
		Entry("risks none with two", "1.33.3", "[n1, n2]", BeEmpty()),
		Entry("risks none where LINSTOR keeps the port", "1.34.0", "[n1]", BeEmpty()),
	)

	It("breaks P1 on a thin pool without a full sync", func() {
		g := play(fourNodes + "volumes: [{name: db, replicas: [n1]}]")
		g.deleteMachines("n1")
		Expect(g.linstor.Attach("pvc-db", "n4")).To(Succeed())
		g.run(3 * time.Second)
		Expect(g.linstor.SetInUse("pvc-db", "n4", true)).To(Succeed())
		g.send(http.MethodPut, dbDefinition+"/resources/n4/toggle-disk/diskful/data", "")
		Expect(g.Verdict()).To(broken(referee.P1, "without a full sync"))
	})

	It("breaks P1 if the empty disk is then written to", func() {
		g := play("pools: [{name: workers, nodes: [n1, n2]}]\nvolumes: [{name: db, replicas: [n1]}]")
		g.deleteMachines("n1")
		Expect(g.linstor.CutDRBD("n2")).To(Succeed())
		g.addReplica("db", "n2")
		g.run(5 * time.Second)
		Expect(g.Verdict()).To(BeEmpty())
		Expect(g.linstor.SetInUse("pvc-db", "n2", true)).To(Succeed())
		Expect(g.Verdict()).To(broken(referee.P1, "was still empty"))
	})
})
