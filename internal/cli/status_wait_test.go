package cli_test

import (
	"context"
	"errors"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
)

func (d *desk) wait(args ...string) outcome {
	GinkgoHelper()
	if d.onWait == nil {
		d.watchFor(1000, nil)
	}
	return d.run(append([]string{"status", "--wait", "--interval", "10s"}, args...)...)
}

var _ = Describe("status --wait", func() {
	It("exits with 3 while a copy runs, and with 0 once the node is emptied", func() {
		d := parse(oneCopy)
		d.ScaleDown("n1")
		d.Run(time.Second)
		began := d.Now()
		Expect(d.wait("n1", "--timeout", "1m")).To(exit(3, "n1: InProgress"))
		Expect(d.Since(began)).To(Equal(time.Minute))
		Expect(decode[map[string]any](d.wait("n1", "-ojson"))).To(HaveKey("clusters"), "one document")
		Expect(d.wait("n1")).To(exit(0, "n1: Completed"))
	})

	It("lasts for a whole rollout", func() {
		d := parse(healthy)
		d.Roll("workers")
		d.Run(time.Second)
		Expect(d.wait()).To(exit(0, "3 Completed"))
	})

	It("exits with 2 for a blocker, but not for one that has just been resolved", func() {
		d := parse(tight)
		d.ScaleDown("n1")
		d.Run(time.Second)
		Expect(d.wait()).To(exit(2, "NoTarget"))
		Expect(d.wait("--timeout", "10s")).To(exit(2))
		d.EditPolicy(func(spec *v1alpha1.EvacuationPolicySpec) { spec.MinReplicas = new(int32(1)) })
		Expect(d.wait()).To(exit(0, "n1: Completed"))
	})

	It("follows a maintenance out and back", func() {
		d := parse(healthy)
		d.Maintain("n1", "{}")
		Expect(d.wait("n1")).To(exit(0, "handed over"))
		d.Cancel("n1")
		Expect(d.wait("n1")).To(exit(0, "n1: Ended"))
	})

	It("does not take a request that is withdrawn meanwhile for a hand-over", func() {
		d := parse(oneCopy)
		d.Maintain("n1", "{storage: Evacuate}")
		d.watchFor(1000, func(look int) {
			if look == 2 {
				d.Cancel("n1")
			}
		})
		Expect(d.wait("n1")).To(And(exit(1, "n1: Ended"), HaveField("Err", ContainSubstring("was withdrawn"))))
	})

	It("nor one that was withdrawn before its turn", func() {
		d := parse(healthy)
		d.Maintain("n1", "{}")
		d.Run(time.Minute)
		d.Maintain("n2", "{}")
		d.Run(time.Minute)
		d.Cancel("n2")
		d.Run(time.Minute)
		Expect(d.wait("n2")).To(And(exit(1, "before its turn"), HaveField("Err", ContainSubstring("was withdrawn"))))
	})

	It("goes by the request that has the node, if a later one was withdrawn", func() {
		d := parse(healthy)
		d.Maintain("n1", "{}")
		d.Run(time.Minute)
		d.Maintain("later", "{nodeName: n1}")
		d.Run(time.Minute)
		d.Cancel("later")
		d.Run(time.Minute)
		Expect(d.wait("n1")).To(exit(0, "handed over"))
	})

	It("exits with 2 for a request whose node is unknown", func() {
		d := parse(healthy)
		d.Maintain("n9", "{}")
		Expect(d.wait()).To(exit(2, "is blocked"))
	})

	It("does not take a named node for emptied if nothing was asked of it, or it was skipped", func() {
		d := parse(tight)
		Expect(d.wait()).To(exit(0))
		Expect(d.wait("n1")).To(And(exit(1), HaveField("Err", ContainSubstring("nothing to wait for"))))
		d.ScaleDown("n1")
		d.Run(time.Minute)
		d.Annotate("n1", v1alpha1.SkipAnnotation, "true")
		Expect(d.wait("n1")).To(And(exit(1), HaveField("Err", ContainSubstring("without proof"))))
	})

	It("does not take last week's maintenance for an answer", func() {
		d := parse(healthy)
		d.Maintain("n1", "{}")
		d.Settle()
		d.Cancel("n1")
		d.Run(2 * time.Hour)
		Expect(d.Evacuation("n1").Status.FinishedAt).NotTo(BeNil())
		Expect(d.wait("n1")).To(And(exit(1), HaveField("Err", ContainSubstring("nothing to wait for"))))
	})

	It("fails if any node is skipped meanwhile", func() {
		d := parse(tight)
		d.ScaleDown("n1")
		d.Run(time.Minute)
		d.Annotate("n1", v1alpha1.SkipAnnotation, "true")
		Expect(d.wait()).To(And(exit(1), HaveField("Err", ContainSubstring("n1 went without proof"))))
	})

	It("takes no hand-over that cannot be verified", func() {
		d := parse(healthy)
		d.Maintain("n1", "{}")
		Expect(d.wait("n1")).To(exit(0, "handed over"))
		d.Rig.Linstor.StopController()
		d.Run(time.Minute)
		Expect(d.wait("n1", "--timeout", "1m").Code).NotTo(BeZero())
	})

	It("takes no hand-over from a manager that has stopped", func(ctx context.Context) {
		d := parse(healthy)
		manager := d.install()
		d.Maintain("n1", "{}")
		Expect(d.wait("n1")).To(exit(0, "handed over"))
		manager.Status.AvailableReplicas = 0
		Expect(d.Rig.Management.Status().Update(ctx, manager)).To(Succeed())
		Expect(d.wait("n1", "--timeout", "1m")).To(exit(3, "the manager is not running"))
	})

	It("lasts until the last host of a reimage is back", func() {
		d := parse(`
pools: [{name: workers, nodes: [n1, n2, n3], maxSurge: 0, reuseNodeNames: true, keepDisks: true, machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: "true"}}]
volumes: [{name: db, replicas: [n1, n2, n3]}]`)
		d.Roll("workers")
		d.Run(time.Second)
		Expect(d.wait("--interval", "2s")).To(exit(0))
		Expect(d.Volume("db").GoodNodes()).To(ConsistOf("n1", "n2", "n3"))
	})

	It("succeeds neither on an interrupt nor while it cannot read", func() {
		d := parse(oneCopy)
		d.ScaleDown("n1")
		d.Run(time.Second)
		d.watchFor(1, nil)
		Expect(d.wait()).To(And(exit(1), HaveField("Err", ContainSubstring("interrupted"))))
		d.watchFor(1000, func(int) { d.fail = func(string, any) error { return errors.New("connection refused") } })
		o := d.wait("--timeout", "20m")
		Expect(o).To(exit(3, "Out of date"))
		Expect(strings.Count(o.Err, "connection refused")).To(Equal(1))
	})
})

var _ = Describe("NodeEvacuations", func() {
	It("can be selected by node, also those that an earlier release made", func(ctx context.Context) {
		d := parse(healthy)
		ofNode := func(node string) []v1alpha1.NodeEvacuation {
			var records v1alpha1.NodeEvacuationList
			Expect(d.Rig.Management.List(ctx, &records, client.MatchingLabels{v1alpha1.NodeLabel: node})).To(Succeed())
			return records.Items
		}
		d.ScaleDown("n1")
		d.Settle()
		Expect(ofNode("n1")).To(HaveLen(1))
		Expect(ofNode("n2")).To(BeEmpty())

		record := d.Evacuation("n1").DeepCopy()
		delete(record.Labels, v1alpha1.NodeLabel)
		Expect(d.Rig.Management.Update(ctx, record)).To(Succeed())
		d.StartManager()
		d.Run(time.Second)
		Expect(ofNode("n1")).To(HaveLen(1))
		Expect(d.Verdict()).To(BeEmpty())
	})
})
