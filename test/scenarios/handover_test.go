package scenarios

import (
	"errors"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
)

func pause(r *rig.Rig, on bool) {
	r.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.Paused = on })
}

var _ = Describe("A node is not handed over", Label("maintenance"), func() {
	expectHeld := func(r *rig.Rig, name string) {
		GinkgoHelper()
		Expect(r.RunAtMost(10*time.Minute, r.HandedOver(name))).To(BeFalse())
	}
	toEvacuate := func(spec *v1alpha1.NodeMaintenanceSpec) { spec.Storage = v1alpha1.StorageEvacuate }

	DescribeTable("while DRBD does not connect those that make up the quorum without it", func(replicas string, reason v1alpha1.BlockerReason) {
		r := start(threeNodes + "volumes: [{name: db, replicas: " + replicas + ", usedOn: n2}]")
		Expect(r.Linstor.CutDRBD("n3")).To(Succeed())
		r.Maintain("n1", withDrain)
		expectHeld(r, "n1")
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(reason, "default/db", "no connection between", "n3")))
		Expect(r.Linstor.JoinDRBD("n3")).To(Succeed())
		r.RunUntil(r.HandedOver("n1"))
	}, Entry("a disk and the tiebreaker", "[n1, n2]", v1alpha1.BlockerNoQuorum), Entry("two disks", "[n1, n2, n3]", v1alpha1.BlockerLinkDown))

	It("while a VM's disk would lose its quorum, although that disk may stay", func() {
		r := start(fourNodes + "kubeVirt: {}\nvolumes: [{name: disk, replicas: [n1, n2, n3], access: SharedBlock}]\nvirtualMachines: [{name: vm, node: n1, disks: [disk]}]")
		r.NodeDown("n3")
		r.Run(time.Minute)
		r.Maintain("n1", withDrain)
		expectHeld(r, "n1")
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerPeerUnhealthy, "default/disk", "n3")))
	})

	It("with a pod that has come since the drain", func() {
		r := start(slowCopies + fourNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		r.Maintain("n1", evacuate)
		r.RunUntil(inPhase(r, "n1", v1alpha1.EvacuatingPhase))
		runPod(r, "late", ofReplicaSet, "")
		r.RunUntil(r.HandedOver("n1"))
		Expect(podNamed(r, "late")).To(BeNil())
	})

	DescribeTable("for being down, if it will come back with the only good copy", func(world string, down ...string) {
		r := start(world)
		for _, node := range down {
			r.NodeDown(node)
			r.Run(time.Minute)
		}
		r.Maintain("n1", "{}")
		expectHeld(r, "n1")
	}, Entry("of one", soleLocal, "n1"), Entry("of two", replicated, "n2", "n1"))

	DescribeTable("on terms that have not been served", func(hinder func(*rig.Rig)) {
		r := start(soleLocal)
		r.Maintain("n1", "{lastReplica: Allow, allowVolumesInUse: true}")
		r.RunUntil(r.HandedOver("n1"))
		hinder(r)
		editSpec(r, "n1", toEvacuate)
		r.Run(time.Minute)
		expectHeld(r, "n1")
	},
		Entry("while the policy is paused", func(r *rig.Rig) { pause(r, true) }),
		Entry("while the cluster is unreachable", func(r *rig.Rig) { r.DisconnectWorkload() }),
		Entry("while they are invalid", func(r *rig.Rig) {
			editSpec(r, "n1", func(spec *v1alpha1.NodeMaintenanceSpec) { spec.DrainSpec = &v1alpha1.DrainSpec{PodSelector: "a in b"} })
		}),
	)

	It("nor drained, on new terms that cannot be met", func() {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		r.Maintain("n1", podsStay)
		r.RunUntil(r.HandedOver("n1"))
		editSpec(r, "n1", toEvacuate)
		r.Run(time.Second)
		expectHeld(r, "n1")
		Expect(evictions(r)).To(BeEmpty())
	})

	It("on a proof that an earlier manager could not publish", func() {
		r := start(replicated)
		proved := func() bool {
			return strings.Contains(r.Node("n1").Annotations["decant.cluster.x-k8s.io/maintenance"], `"ready"`)
		}
		lift := r.Intercept(func(q rig.Request) rig.Fault {
			if q.IsWrite() && strings.HasPrefix(q.Path, "NodeMaintenance/") && proved() {
				return rig.Refuse
			}
			return rig.NoFault
		})
		r.Maintain("n1", podsStay)
		r.RunUntil(proved)
		r.StopManager()
		lift()
		r.NodeDown("n2")
		r.Run(time.Minute)
		r.StartManager()
		expectHeld(r, "n1")
	})

	It("while its peer, whose Machine is deleted, may still be its requestor's", func() {
		r := start(sixNodes + slowCopies + "volumes: [{name: db, replicas: [n1, n2]}]\npolicy: {maxConcurrentEvacuations: 2}")
		r.Maintain("n1", "{}")
		r.RunUntil(r.HandedOver("n1"))
		r.Maintain("n2", "{}")
		r.DeleteMachine("n1")
		r.RunUntil(r.HandedOver("n2"))
		Expect(r.Volume("db").DiskfulNodes()).NotTo(ContainElement("n1"))
	})

	DescribeTable("if a volume's own quorum setting needs it", func(world string, set func(*linstorsim.Server) error) {
		r := start(world)
		Expect(set(r.Linstor)).To(Succeed())
		r.Maintain("n1", podsStay)
		r.Run(time.Minute)
		Expect(r.Maintenance("n1").Status.Blockers).To(ConsistOf(blocker(v1alpha1.BlockerNoQuorum, "default/db")))
	},
		Entry("all", replicated, func(s *linstorsim.Server) error {
			return s.SetDefinitionProps("pvc-db", linstorsim.Props{linstorsim.PropQuorum: "all"})
		}),
		Entry("a number", replicated, func(s *linstorsim.Server) error {
			return s.SetDefinitionProps("pvc-db", linstorsim.Props{linstorsim.PropQuorum: "2"})
		}),
		Entry("the controller's", twoNodes+"volumes: [{name: db, replicas: [n1, n2]}]", func(s *linstorsim.Server) error {
			return errors.Join(s.SetControllerProps(linstorsim.Props{linstorsim.PropQuorum: "majority"}), s.SetDefinitionProps("pvc-db", nil, linstorsim.PropQuorum))
		}),
	)

	It("but stays so, with a warning, if a peer fails afterwards", func() {
		r := start(replicated)
		r.Maintain("n1", withDrain)
		r.RunUntil(r.HandedOver("n1"))
		r.NodeDown("n2")
		r.Run(time.Minute)
		Expect(r.Phase("n1")).To(state(v1alpha1.ReadyPhase, "default/db can no longer do without n1"))
	})
})
