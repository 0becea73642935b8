package scenarios

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

var _ = Describe("Snapshots", func() {
	const (
		shared = "volumes: [{name: db, replicas: [n1, n2], usedOn: n1, snapshots: [s1]}]"
		sole   = "volumes: [{name: db, replicas: [n1], snapshots: [s1, s2]}]"
	)

	DescribeTable("Hold lets the first holder go, and holds the one with the last copy by name", Label("C06"), func(limit string) {
		r := start(fourNodes + "policy: {maxConcurrentEvacuations: " + limit + "}\n" + shared)
		r.ScaleDown("n1", "n2")
		r.Settle()
		Expect(r.Machine("n1")).To(BeNil())
		Expect(r.Hooks("n2")).To(Equal(rig.BothHooks))
		Expect(r.Blockers("n2")).To(ConsistOf(blocker(v1alpha1.BlockerLastSnapshotCopy, "pvc-db@s1", "default/db", "Move or Discard")))

		Expect(r.Linstor.DeleteSnapshot("pvc-db", "s1")).To(Succeed())
		finish(r)
	}, Entry("one at a time", "1"), Entry("side by side", "2"))

	It("a spare copy stays if the other vanishes just before it would be deleted", func() {
		r := start(fourNodes + "volumes: [{name: db, replicas: [n1, n2], snapshots: [s1]}]")
		raced := false
		r.Intercept(func(q rig.Request) rig.Fault {
			if !raced && q.API == rig.Management && !q.IsWrite() && strings.HasSuffix(q.Path, "/"+r.Machine("n2").Name) {
				raced = true
				Expect(r.Linstor.DeleteSnapshot("pvc-db", "s1", "n2")).To(Succeed())
			}
			return rig.NoFault
		})
		r.ScaleDown("n1")
		r.Settle()
		Expect(r.Volume("db").Snapshots).To(ConsistOf(HaveField("Intact", ConsistOf("n1"))))
	})

	It("Discard drops the last copy", func() {
		r := start(twoNodes + "policy: {snapshots: Discard}\n" + sole)
		r.DeleteMachine("n1")
		finish(r)
		Expect(r.Volume("db").Snapshots).To(BeEmpty())
	})

	Describe("Move", func() {
		const move = "policy: {snapshots: Move}\n"

		It("carries them through a rollout, one at a time", Label("C06"), func() {
			r := start("syncRate: 100Mi\n" + threeNodes + move + `volumes:
- {name: a, replicas: [n1, n2], usedOn: n1, snapshots: [s1, s2]}
- {name: b, replicas: [n1], snapshots: [s1]}`)
			shipments := peak(r, func() (n int) {
				for _, c := range r.Linstor.Copies() {
					if c.Snapshot != "" {
						n++
					}
				}
				return n
			})
			r.Roll("w")
			finish(r)
			Expect(r.Volume("a").Snapshots).To(And(HaveLen(2), HaveEach(HaveField("Intact", Not(BeEmpty())))))
			Expect(r.Volume("b").Snapshots).To(ConsistOf(HaveField("Intact", HaveLen(1))))
			Expect(shipments()).To(Equal(1))
			Expect(r.Linstor.Remotes()).To(BeEmpty())
		})

		It("checks for room before it touches anything", func() {
			r := start("pools: [{name: w, nodes: [n1]}, {name: x, nodes: [n2], capacity: 2560Mi}]\n" + move + sole)
			r.DeleteMachine("n1")
			expectRefused(r, "n1", blocker(v1alpha1.BlockerLastSnapshotCopy, "pvc-db@s2", "n2: less than 1 GiB free"))
		})

		It("picks a target that has room for them too, though it is due to be replaced", func() {
			r := start("pools: [{name: w, nodes: [n1, n2], maxSurge: 0}, {name: x, nodes: [n3], capacity: 2560Mi}]\n" + move + sole)
			r.Roll("w")
			finish(r)
			Expect(r.Volume("db").Snapshots).To(And(HaveLen(2), HaveEach(HaveField("Intact", HaveLen(1)))))
		})

		DescribeTable("leaves the room that they need to them, when it places", func(farCapacity, other string) {
			r := start(`pools:
- {name: w, nodes: [n1], labels: {zone: a}}
- {name: near, nodes: [n2], capacity: 3584Mi, labels: {zone: a}}
- {name: far, nodes: [n3], capacity: ` + farCapacity + `, labels: {zone: b}}
` + move + `volumes:
- {name: db, replicas: [n1], replicasOnSame: [zone], snapshots: [s1, s2]}
- {name: other, size: 768Mi, ` + other + "}")
			r.ScaleDown("n1")
			finish(r)
			Expect(r.Volume("db").Snapshots).To(And(HaveLen(2), HaveEach(HaveField("Intact", HaveLen(1)))))
		},
			Entry("a volume that can go nowhere else", "100Gi", "replicas: [n1, n3]"),
			Entry("a volume that alone fits elsewhere", "2Gi", "replicas: [n1], replicasOnSame: [zone]"),
			Entry("another volume with snapshots", "100Gi", "replicas: [n1], replicasOnSame: [zone], snapshots: [s1]"),
		)

		It("needs a LINSTOR that can ship them", func() {
			r := start("linstorVersion: 1.32.1\n" + threeNodes + move + "volumes: [{name: db, replicas: [n1], snapshots: [s1]}]")
			r.DeleteMachine("n1")
			expectRefused(r, "n1", blocker(v1alpha1.BlockerLastSnapshotCopy, "pvc-db@s1", "1.33.1"))
		})

		It("stops at a shipment that LINSTOR loses, and risks no other until a person has acknowledged that", func() {
			r := start(twoNodes + move + "volumes: [{name: db, replicas: [n1], snapshots: [s1, s2]}, {name: later, replicas: [n1], snapshots: [s1]}]")
			r.Linstor.FailShipments(true)
			r.DeleteMachine("n1")
			r.Settle()
			Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerShipmentFailed, "pvc-db@s1", "vanished")))
			Expect(r.Volume("db").Snapshots).To(ConsistOf(HaveField("Name", "s2")))
			Expect(r.Volume("later").Snapshots).To(HaveLen(1))
			Expect(r.Linstor.Remotes()).To(BeEmpty())
			Expect(r.Volume("db").GoodNodes()).To(ContainElement("n1"))

			r.Linstor.FailShipments(false)
			r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, "pvc-db@s1")
			finish(r)
			Expect(r.Volume("db").Snapshots).To(ConsistOf(HaveField("Intact", ConsistOf("n2"))))
		})

		It("keeps the snapshot, and shows LINSTOR's reason, while a shipment is refused", func() {
			r := start(twoNodes + move + "volumes: [{name: db, replicas: [n1], snapshots: [s1]}]")
			lift := r.Linstor.InjectRequestFault(linstorsim.RequestFault{Kind: linstorsim.ServerError, Match: linstorsim.Matching("POST", "/ship")})
			r.DeleteMachine("n1")
			r.Run(10 * time.Minute)
			Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerShipmentFailed, "pvc-db@s1", "error report")))
			lift()
			r.Run(20 * time.Minute)
			finish(r)
			Expect(r.Volume("db").Snapshots).To(ConsistOf(HaveField("Intact", ConsistOf("n2"))))
		})
	})
})
