package scenarios

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/rig"
)

var _ = Describe("A wait ends", func() {
	DescribeTable("for a dead node's rebuild although reads fail now and then", func(api rig.API, oneIn int) {
		r := start(threeNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n2}]")
		die(r, "n1")
		reads := 0
		lift := r.Intercept(func(q rig.Request) rig.Fault {
			if q.API == api && !q.IsWrite() {
				if reads++; reads%oneIn == 0 {
					return rig.Refuse
				}
			}
			return rig.NoFault
		})
		Expect(r.RunAtMost(10*time.Minute, func() bool { return len(r.Volume("db").GoodNodes()) == 2 && len(disksAdded(r)) > 0 })).To(BeTrue())
		lift()
		finish(r)
	}, Entry(nil, rig.Linstor, 20), Entry(nil, rig.Linstor, 50), Entry(nil, rig.Workload, 50))

	It("for a satellite although a pool without any keeps getting new Machines", func() {
		r := start(`pools: [{name: w, nodes: [n1, n2, n3], maxSurge: 0, maxUnavailable: 1}, {name: ci, nodes: [c1], noSatellites: true}]
volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]`)
		for i := range int32(10) {
			r.After(time.Duration(i)*8*time.Minute+time.Second, func() { r.Scale("ci", i+2) })
		}
		r.Roll("w")
		Expect(r.RunAtMost(7*time.Minute, func() bool { return r.Machine("n1") == nil && r.Machine("n2") == nil && r.Machine("n3") == nil })).To(BeTrue())
	})

	It("for a missing replica, to which another copy gives its place", func() {
		r := start("syncRate: 100Mi\npools: [{name: w, nodes: [n1, n2, n3, n4, n5, n6], capacity: 4Ti}]\n" +
			manyVolumes(8, "size: 100Gi, replicas: [n1, n4]") + "- {name: small, replicas: [n2, n3], usedOn: n3}")
		r.ScaleDown("n1")
		r.Run(time.Minute)
		Expect(r.Linstor.Copies()).To(HaveLen(8))
		die(r, "n2")
		Expect(r.RunAtMost(10*time.Minute, released(r, "n2"))).To(BeTrue())
		Expect(r.Volume("small").GoodNodes()).To(HaveLen(2))
		finish(r)
	})

	It("for a copy whose source was off for over an hour, which goes on where it was", func() {
		r := start("syncRate: 100Mi\n" + threeNodes + "volumes: [{name: db, size: 60Gi, replicas: [n1]}]")
		r.ScaleDown("n1")
		r.Run(9 * time.Minute)
		r.Reboot("n1", 70*time.Minute)
		Expect(r.RunAtMost(74*time.Minute, released(r, "n1"))).To(BeTrue())
		Expect(disksAdded(r)).To(HaveLen(1))
	})

	It("after a blackout in which every Machine was deleted, by a remedy that loses nothing", func() {
		r := start(threeNodes + "volumes: [{name: db, replicas: [n1, n2, n3], usedOn: n1}]")
		die(r, "n1", "n2", "n3")
		r.Run(10 * time.Minute)
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerSatelliteOffline, "", "start the hosts again")))
		for _, node := range []string{"n1", "n2", "n3"} {
			r.NodeUp(node)
		}
		r.Run(10 * time.Minute)
		Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerNoTarget, "default/db", "scaling MachineDeployment w up")))
		r.Scale("w", 4)
		r.Settle()
		r.Scale("w", 3)
		finish(r)
	})

	It("for other volumes at its usual pace, while one volume's calls keep failing", func() {
		r := start(threeNodes + manyVolumes(20, "replicas: [n1]"))
		lift := r.Intercept(func(q rig.Request) rig.Fault {
			if q.API == rig.Linstor && q.IsWrite() && strings.Contains(q.Path, "/pvc-v0") {
				return rig.Refuse
			}
			return rig.NoFault
		})
		r.ScaleDown("n1")
		r.Run(time.Minute)
		Expect(deletes(r)).To(HaveLen(19))
		lift()
		finish(r)
	})
})

var _ = Describe("A local-only pod ends on the node of its data", func() {
	const local = fourNodes + "volumes: [{name: db, replicas: [n1], usedOn: n1, localOnly: true}]\n"
	together := func(r *rig.Rig) {
		GinkgoHelper()
		finish(r)
		Expect(r.Volume("db").DiskfulNodes()).To(ConsistOf(r.Pod("db").Spec.NodeName))
	}

	It("however long a disruption budget holds it, which is named", func() {
		r := start(local + "policy: {attachedVolumeReattachTimeout: 15s}")
		lift := protect(r, "db")
		r.ScaleDown("n1")
		r.Run(time.Hour)
		Expect(r.State("n1")).To(state(v1alpha1.InProgressReason, "disruption budget default/keep-db", "default/db-0"))
		Expect(disksAdded(r)).To(BeEmpty())
		cordon(r, "n2", true)
		lift()
		together(r)
	})

	It("although its kubelet is lost", func() {
		r := start(local)
		r.KubeletDown("n1")
		r.Run(time.Minute)
		r.ScaleDown("n1")
		together(r)
	})

	It("although LINSTOR restarts between the record of the move and its disk", func() {
		r := start(local)
		restarted := false
		r.Intercept(func(q rig.Request) rig.Fault {
			if q.API == rig.Linstor && q.IsWrite() && strings.Contains(q.Body, `\"move\"`) && !restarted {
				restarted = true
				r.After(0, func() { r.RestartLinstor(10 * time.Second) })
				r.Interleave()
				return rig.Crash
			}
			return rig.NoFault
		})
		r.Maintain("n1", "{drainSpec: {}, lastReplica: Move}")
		r.RunUntil(r.HandedOver("n1"))
		Expect(restarted).To(BeTrue())
		r.Cancel("n1")
		together(r)
	})
})

var _ = Describe("The drain of a maintenance", Label("maintenance"), func() {
	It("evicts the controllers that other pods need last, and spares what Cluster API would", func() {
		r := start(threeNodes)
		for name, label := range map[string]string{
			"a-linstor": "app.kubernetes.io/component: linstor-controller", "b-csi": "app.kubernetes.io/component: linstor-csi-controller",
			"c-web": "app: web", "d-spared": "cluster.x-k8s.io/drain: skip",
		} {
			runPod(r, name, ofReplicaSet+", labels: {"+label+"}", "")
		}
		handOver(r, "n1")
		Expect(evictions(r)).To(Equal([]string{"c-web", "b-csi", "a-linstor"}))
	})

	It("does not take any pod with the label for LINSTOR's controller", func() {
		r := start(replicated)
		pod := r.Pod("db").DeepCopy()
		pod.Labels["app.kubernetes.io/component"] = "linstor-controller"
		Expect(r.Workload.Update(context.Background(), pod)).To(Succeed())
		handOver(r, "n1")
		Expect(evictions(r)).To(ConsistOf("db-0"))
	})

	It("offers no loss that only a Machine could accept", func() {
		r := start("pools: [{name: w, nodes: [n1]}, {name: c, nodes: [c1], noStorage: true}]\nvolumes: [{name: db, replicas: [n1], snapshots: [nightly]}]")
		r.Maintain("n1", evacuate)
		r.Run(time.Minute)
		Expect(r.Blockers("n1")).To(HaveEach(HaveField("Message", And(HaveSuffix("or withdraw the request"), Not(ContainSubstring("accept"))))))
	})
})
