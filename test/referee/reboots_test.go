package referee_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/referee"
	"github.com/decant-project/decant/test/rig/kube"
)

var _ = Describe("A node that was handed over", func() {
	const db = "volumes: [{name: db, replicas: [n1, n2]}]"

	DescribeTable("and withdrawn may still go down", func(then func(*game), verdict OmegaMatcher) {
		g := play(fourNodes + unlimited + db)
		g.handOver("n1", "")
		then(g)
		g.handOver("n2", "")
		Expect(g.Verdict()).To(verdict)
	},
		Entry("for a while", func(g *game) {
			g.withdraw("n1")
			g.run(4 * time.Minute)
		}, broken(referee.Availability, "its last UpToDate copy")),
		Entry("until five minutes have passed", func(g *game) {
			g.withdraw("n1")
			g.run(5 * time.Minute)
		}, BeEmpty()),
		Entry("until it has rebooted", func(g *game) {
			g.withdraw("n1")
			g.kill("n1")
			Expect(g.standins.NodeUp("n1")).To(Succeed())
			g.run(30 * time.Second)
		}, BeEmpty()),
		Entry("unless its request says that it will not", func(g *game) {
			kube.Edit(g.management, kube.All[*v1alpha1.NodeMaintenance](g.management)[0], func(request *v1alpha1.NodeMaintenance) { request.Spec.NoReboot = true })
			g.withdraw("n1")
		}, BeEmpty()),
	)

	It("keeps its slot for as long", func() {
		g := play(fourNodes)
		g.handOver("n1", "")
		g.withdraw("n1")
		g.setMaintainStatus("n2", "running")
		Expect(g.Verdict()).To(broken(referee.P5, "(n1, n2)"))
	})

	It("has no volume in use", func() {
		g := play(fourNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]")
		g.handOverFor(v1alpha1.NodeMaintenanceSpec{NodeName: "n1"})
		Expect(g.Verdict()).To(broken(referee.Availability, "default/db (pvc-db) was in use on it"))
	})

	It("does not leave a volume to a node that somebody else has drained", func() {
		g := play(fourNodes + db)
		g.cordon("n2", true)
		g.handOver("n1", "")
		Expect(g.Verdict()).To(broken(referee.Availability, "its last UpToDate copy"))
	})

	It("leaves each control-plane role its majority", func() {
		g := play(`pools:
- {name: etcd, nodes: [e1, e2, e3], labels: {node-role.kubernetes.io/etcd: "true"}}
- {name: api, nodes: [a1, a2], labels: {node-role.kubernetes.io/control-plane: "true"}}
` + unlimited)
		g.handOver("e1", "")
		g.handOver("a1", "")
		Expect(g.Verdict()).To(BeEmpty())
		g.handOver("e2", "")
		Expect(g.Verdict()).To(broken(referee.Availability, "1 of 3 etcd nodes"))
	})

	It("is not evicted by LINSTOR", func() {
		g := play(fourNodes + db)
		Expect(g.linstor.SetControllerProps(linstorsim.Props{linstorsim.PropAllowEviction: "true"})).To(Succeed())
		g.handOver("n1", "")
		g.kill("n1")
		Expect(g.linstor.AutoEvictNode("n1")).To(Succeed())
		Expect(g.Verdict()).To(broken(referee.Availability, "LINSTOR evicted n1"))
	})

	It("is waited for before a loss that it could prevent", func() {
		g := play(unlimited + "pools: [{name: workers, nodes: [n1, n2]}]\nvolumes: [{name: db, replicas: [n1]}]")
		g.handOver("n2", "")
		g.annotate("n1", v1alpha1.AcceptDataLossAnnotation, "default/db")
		g.deleteMachines("n1")
		g.run(10 * time.Minute)
		g.release("n1", preDrain, preTerminate)
		Expect(g.Verdict()).To(broken(referee.P2, "did not wait for n2 to be back"))
	})
})
