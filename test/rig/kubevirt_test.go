package rig_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/rig"
)

var _ = Describe("KubeVirt's stand-in", Label("vm"), func() {
	const cluster = `
manager: false
pools: [{name: workers, nodes: [n1, n2, n3]}]
volumes: [{name: root, replicas: [n1, n2], access: SharedBlock}, {name: own, replicas: [n1, n2]}]
`
	var r *rig.Rig
	withVM := func(fields string) {
		r = rig.Parse(GinkgoT(), cluster+"virtualMachines: [{name: vm, node: n1, "+fields+"}]")
	}
	runs := func() bool { return r.VMNode("vm") != "" }
	evict := func(ctx context.Context) error {
		return r.Workload.SubResource("eviction").Create(ctx, r.Launcher("vm"), &policyv1.Eviction{})
	}
	migrate := func(ctx context.Context) {
		GinkgoHelper()
		Expect(r.Workload.Create(ctx, &virtv1.VirtualMachineInstanceMigration{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "move-"}, Spec: virtv1.VirtualMachineInstanceMigrationSpec{VMIName: "vm"},
		})).To(Succeed())
	}
	inUseOn := func(nodes ...string) OmegaMatcher {
		return WithTransform(func(volume string) (found []string) {
			for _, replica := range r.Volume(volume).Replicas {
				if replica.InUse {
					found = append(found, replica.Node)
				}
			}
			return found
		}, Equal(nodes))
	}

	DescribeTable("answers an eviction by the VM's strategy", func(ctx SpecContext, fields, refusal string, moves bool) {
		withVM(fields)
		first := r.VMI("vm").UID
		if refusal == "" {
			Expect(evict(ctx)).To(Succeed())
		} else {
			Expect(evict(ctx)).To(MatchError(ContainSubstring(refusal)))
		}
		r.Settle()
		keptRunning := r.VMI("vm").UID == first
		Expect(keptRunning).To(Equal(refusal != ""))
		Expect(r.Migrations()).To(WithTransform(func(all []*virtv1.VirtualMachineInstanceMigration) bool { return len(all) > 0 }, Equal(moves)))
		Expect(r.VMNode("vm")).To(Equal(map[bool]string{false: "n1", true: "n2"}[moves]))
	},
		Entry("LiveMigrate", "disks: [root]", "triggered evacuation", true),
		Entry("LiveMigrate, which it tries again", "failingMigrations: 2", "triggered evacuation", true),
		Entry("LiveMigrate, with a disk for one node", "disks: [own]", "not live-migratable", false),
		Entry("LiveMigrateIfPossible, where it is not", "hostDevice: true, evictionStrategy: LiveMigrateIfPossible", "", false),
		Entry("External", "evictionStrategy: External", "triggered evacuation", false),
		Entry("None", "evictionStrategy: None", "", false),
	)

	It("has the disk in use on both nodes during a migration, which a deletion cancels", func(ctx SpecContext) {
		withVM("disks: [root]")
		migrate(ctx)
		r.Run(time.Second)
		Expect("root").To(inUseOn("n1", "n2"))
		Expect(r.Workload.Delete(ctx, r.Migrations()[0])).To(Succeed())
		r.Settle()
		Expect("root").To(inUseOn("n1"))
		Expect(r.Pods()).To(HaveLen(1))

		migrate(ctx)
		r.Settle()
		Expect("root").To(inUseOn("n2"))
		Expect(r.Pods()).To(ConsistOf(HaveField("Status.Phase", corev1.PodSucceeded), HaveField("Status.Phase", corev1.PodRunning)))
	})

	It("fails a migration that finds no target", func(ctx SpecContext) {
		withVM("nodeSelector: {kubernetes.io/hostname: n1}")
		migrate(ctx)
		r.Settle()
		Expect(r.Migrations()).To(ConsistOf(HaveField("Status.Phase", virtv1.MigrationFailed)))
		Expect(r.Pods()).To(HaveLen(1))
	})

	DescribeTable("starts a VM again by its run strategy", func(ctx SpecContext, strategy string, afterCrash, afterDeletion bool) {
		withVM("runStrategy: " + strategy)
		Expect(r.Workload.Delete(ctx, r.Launcher("vm"), client.GracePeriodSeconds(0))).To(Succeed())
		r.Settle()
		Expect(runs()).To(Equal(afterCrash), "after its pod was lost")

		withVM("runStrategy: " + strategy)
		Expect(r.Workload.Delete(ctx, r.VMI("vm"))).To(Succeed())
		r.Settle()
		Expect(runs()).To(Equal(afterDeletion), "after its VMI was deleted")
	},
		Entry(nil, "Always", true, true),
		Entry(nil, "RerunOnFailure", true, false),
		Entry(nil, "Once", false, true),
		Entry(nil, "Manual", false, false),
	)

	It("loses the guest with its host's power", func() {
		withVM("runStrategy: Manual")
		r.Reboot("n1", time.Minute)
		r.Settle()
		Expect(r.VMI("vm").Status.Phase).To(Equal(virtv1.Failed))
	})

	It("serves no kinds until it is installed", func(ctx SpecContext) {
		r = rig.Parse(GinkgoT(), cluster+"kubeVirt: {installLater: true}\nvirtualMachines: [{name: vm, node: n3, bare: true}]")
		Expect(r.Workload.List(ctx, &virtv1.VirtualMachineList{})).To(MatchError(meta.IsNoMatchError, "no match"))
		r.InstallKubeVirt()
		r.Settle()
		Expect(r.VMNode("vm")).To(Equal("n3"))
	})
})
