package scenarios

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/test/rig"
)

const actionKey = "linstor.csi.linbit.com/evacuation-action"

func onPV(action string) string { return fmt.Sprintf("annotations: {%s: %q}", actionKey, action) }

func onDefinition(action string) string {
	return fmt.Sprintf("definitionProperties: {Aux/%s: %q}", actionKey, action)
}

func onGroup(action string) string {
	return fmt.Sprintf("groupProperties: {Aux/%s: %q}", actionKey, action)
}

var _ = Describe("A volume's action", func() {
	const (
		moved      = "VolumeEvacuating"
		overridden = "VolumeTemporarilyMadeReschedulable"
		deleted    = "VolumeDeletedForEvacuation"
	)

	DescribeTable("comes from the PV, then the definition, then the group, then the affinity",
		func(fields string, want ...string) {
			r := start(threeNodes + "volumes: [{name: db, usedOn: n1, localOnly: true, " + fields + "}]")
			r.DeleteMachine("n1")
			finish(r)
			var got []string
			for _, event := range r.Events(moved, overridden, deleted) {
				got = append(got, event.Reason)
			}
			Expect(got).To(Equal(want))
			keptItsVolume := r.Claim("db").Spec.VolumeName == "pvc-db"
			Expect(keptItsVolume).To(Equal(want[0] != deleted))
		},
		Entry("nowhere else to run", "replicas: [n1]", moved, overridden),
		Entry("another replica to run on", "replicas: [n1, n2]", moved),
		Entry("an override that is asked for", "replicas: [n1, n2], "+onPV("AffinityOverride"), moved, overridden),
		Entry("None, with nowhere else to run", "replicas: [n1], "+onPV("None"), moved),
		Entry("the group", "replicas: [n1], "+onGroup("Delete"), deleted),
		Entry("the definition before the group", "replicas: [n1], "+onDefinition("None")+", "+onGroup("Delete"), moved),
		Entry("the PV before the definition", "replicas: [n1], "+onPV("Delete")+", "+onDefinition("None"), deleted),
		Entry("in any letter case, with spaces", "replicas: [n1], "+onPV(" dELETE\n"), deleted),
	)

	It("is a named blocker when it is mistyped, until it is corrected", func() {
		r := start(twoNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1, " + onPV("Delet") + "}]")
		r.DeleteMachine("n1")
		expectRefused(r, "n1", blocker(v1alpha1.BlockerInvalidAction, "default/db", `"Delet"`, "PV pvc-db"))
		r.EditPV("db", func(pv *corev1.PersistentVolume) { pv.Annotations[actionKey] = "None" })
		finish(r)
	})

	Describe("Delete", func() {
		It("copies nothing, and deletes the claim only once its pod is terminating", func() {
			r := start(twoNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1, localOnly: true, " + onPV("Delete") + "}]")
			const otherHook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/other"
			r.Annotate("n1", otherHook, "")
			r.DeleteMachine("n1")
			r.Run(time.Minute)
			Expect(r.Claim("db").DeletionTimestamp).To(BeNil())
			Expect(r.Hooks("n1")).To(Equal(rig.OnlyPreTerminate))

			r.Unannotate("n1", otherHook)
			finish(r)
			Expect(disksAdded(r)).To(BeEmpty())
			Expect(r.Volume("db").Name).To(BeEmpty())
			Expect(r.Evacuation("n1").Status.Progress).To(Equal("1/1"))
		})

		It("moves the volume instead if the drain leaves its pod running", func() {
			r := start(threeNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1, " + onPV("Delete") + "}]")
			r.Annotate("n1", clusterv1.ExcludeNodeDrainingAnnotation, "")
			r.Annotate("n1", clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation, "")
			r.DeleteMachine("n1")
			finish(r)
			Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2", "n3"))
		})

		DescribeTable("moves the volume instead", func(volumes string) {
			r := start(threeNodes + "volumes: [{name: db, " + onPV("Delete") + ", " + volumes + "}]")
			r.DeleteMachine("n1")
			finish(r)
			Expect(r.Events(deleted)).To(BeEmpty())
			Expect(r.Volume("db").GoodNodes()).To(HaveLen(2))
		},
			Entry("if a pod on another node uses it", "replicas: [n1, n2], usedOn: n2"),
			Entry("if its PV is Retain", "replicas: [n1, n2], reclaimPolicy: Retain"),
			Entry("if it shares its resource", "replicas: [n1, n2]}, {name: wal, resourceOf: db"),
		)
	})

	Describe("AffinityOverride", func() {
		It("holds the drain until the affinity has really changed", func() {
			r := start(twoNodes + "timings: {affinityPeriod: 15s, affinityMinAge: 1m}\nvolumes: [{name: db, replicas: [n1], usedOn: n1, localOnly: true}]")
			r.DeleteMachine("n1")
			r.RunUntil(func() bool { return !r.Hooks("n1").PreDrain })
			Expect(r.PV("db").Spec.NodeAffinity).To(BeNil())
			finish(r)
		})

		DescribeTable("holds the drain, and keeps the replica, where nothing updates the affinity", func(use string) {
			r := start(twoNodes + "noAffinityController: true\nvolumes: [{name: db, replicas: [n1], localOnly: true" + use + "}]")
			r.DeleteMachine("n1")
			r.Settle()
			Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerAffinityNotUpdated, "default/db", "matches no remaining node", "nothing is updating it")))
			Expect(r.Hooks("n1")).To(Equal(rig.BothHooks))
			Expect(r.Volume("db").GoodNodes()).To(ContainElement("n1"))
		}, Entry("with a pod", ", usedOn: n1"), Entry("with none", ""))

		DescribeTable("goes on without the affinity controller once the loss is accepted, and keeps the data all the same", func(use string) {
			r := start(twoNodes + "noAffinityController: true\nvolumes: [{name: db, replicas: [n1], localOnly: true" + use + "}]")
			r.DeleteMachine("n1")
			r.Settle()
			r.Annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/db")
			r.RunUntil(released(r, "n1"))
			r.Settle()
			Expect(r.Events(evacuation.VolumeTemporarilyMadeReschedulableReason)).To(HaveLen(1))
			Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2"))
		}, Entry("with a pod", ", usedOn: n1"), Entry("with none", ""))

		It("is not waited for on a released PV, which the affinity controller leaves alone", func(ctx SpecContext) {
			r := start(slowCopies + twoNodes + "volumes: [{name: db, size: 3Gi, replicas: [n1], localOnly: true, reclaimPolicy: Retain}]")
			Expect(r.Workload.Delete(ctx, r.Claim("db").DeepCopy())).To(Succeed())
			r.Run(time.Minute)
			r.DeleteMachine("n1")
			r.RunUntil(released(r, "n1"))
			Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2"))
		})

		It("holds the second holder of a volume whose affinity was never updated for the first", func() {
			r := start(fourNodes + "noAffinityController: true\nvolumes: [{name: db, replicas: [n1, n2], usedOn: n1, localOnly: true}]")
			r.ScaleDown("n2")
			finish(r)
			r.ScaleDown("n1")
			r.Settle()
			Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerAffinityNotUpdated, "default/db")))
			Expect(r.Pod("db").Spec.NodeName).To(Equal("n1"))
		})

		It("is taken back from a volume that the removal does not concern, if it has come back there", func() {
			r := start(fourNodes + "volumes: [{name: db, replicas: [n1]}, {name: other, replicas: [n2]}]")
			r.EditPV("other", func(pv *corev1.PersistentVolume) { pv.Annotations["override.piraeus.io/decant-n9"] = "true" })
			r.ScaleDown("n1")
			finish(r)
			Expect(r.PV("other").Annotations).NotTo(HaveKey("override.piraeus.io/decant-n9"))
		})

		DescribeTable("is refused up front where the affinity controller is told to stay away", func(fields, remedy string) {
			r := start(twoNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1, localOnly: true, " + fields + "}]")
			r.DeleteMachine("n1")
			expectRefused(r, "n1", blocker(v1alpha1.BlockerAffinityNotUpdated, "default/db", remedy))
		},
			Entry(nil, `annotations: {piraeus.io/skip-affinity-controller: "1"}`, "piraeus.io/skip-affinity-controller"),
			Entry(nil, `definitionProperties: {Aux/affinity-updater-skip: "true"}`, "Aux/affinity-updater-skip"),
			Entry(nil, `annotations: {override.piraeus.io/mine: "false"}`, "override.piraeus.io/mine"),
		)
	})
})
