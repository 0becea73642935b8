package rig_test

import (
	"context"
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/referee"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/worlds"
)

const oneVolume = `
pools: [{name: workers, nodes: [n1, n2]}]
volumes: [{name: db, size: 60Gi, replicas: [n1]}]`

func rollDemo() *rig.Rig {
	demo, err := worlds.Load("demo")
	Expect(err).NotTo(HaveOccurred())
	r := rig.New(GinkgoT(), demo)
	r.Roll("workers")
	r.Settle()
	return r
}

var _ = Describe("The rig", func() {
	It("rolls the demo world with every promise kept and nothing left behind", func() {
		r := rollDemo()
		Expect(nodeNames(r)).To(ConsistOf("workers-4", "workers-5", "workers-6"))
		Expect(r.Verdict()).To(BeEmpty())
		Expect(r.Referee.Unfinished()).To(BeEmpty())
		Expect(r.Referee.RemotePods()).To(BeEmpty())
	})

	It("gives the same run twice", func() {
		Expect(rollDemo().Writes()).To(Equal(rollDemo().Writes()))
	})

	It("reconciles nothing while the manager is stopped, and everything when it starts", func() {
		r := rig.Parse(GinkgoT(), oneVolume)
		r.StopManager()
		r.DeleteMachine("n1")
		r.Run(time.Hour)
		Expect(r.Requests()).To(BeEmpty())
		Expect(r.Hooks("n1")).To(Equal(rig.BothHooks))

		r.StartManager()
		r.Settle()
		Expect(r.Machine("n1")).To(BeNil())
	})

	It("hides changes from a stale cache until it catches up", func() {
		r := rig.Parse(GinkgoT(), oneVolume)
		catchUp := r.StaleCache(r.View())
		r.Scale("workers", 3)
		r.Run(time.Minute)
		Expect(r.Hooks("workers-3")).To(Equal(rig.NoHooks))

		catchUp()
		r.Run(0)
		Expect(r.Hooks("workers-3")).To(Equal(rig.BothHooks))
	})

	DescribeTable("injects a fault into one request", func(fault rig.Fault, applied bool) {
		r := rig.Parse(GinkgoT(), oneVolume)
		var lift func()
		lift = r.Intercept(func(q rig.Request) rig.Fault {
			if q.API != rig.Linstor || q.Method != http.MethodPost {
				return rig.NoFault
			}
			lift()
			return fault
		})
		r.DeleteMachine("n1")
		r.RunUntil(func() bool {
			return slices.ContainsFunc(r.Writes(), func(q rig.Request) bool { return q.Fault == fault })
		})
		_, made := r.Volume("db").Replica("n2")
		Expect(made).To(Equal(applied))
		Expect(r.Trace()).To(ContainSubstring("[%s] linstor POST", fault))
		if fault == rig.Crash {
			requests := r.Requests()
			Expect(requests[len(requests)-1].Fault).To(Equal(rig.Crash), "a dead process sends nothing")
		}
	},
		Entry("refused", rig.Refuse, false),
		Entry("reply lost", rig.LoseReply, true),
		Entry("crash", rig.Crash, true),
	)
})

var _ = Describe("The referee in the rig", func() {
	var r *rig.Rig

	BeforeEach(func() {
		r = rig.Parse(GinkgoT(), oneVolume)
		r.DeleteMachine("n1")
		r.RunUntil(func() bool { return len(r.Linstor.Copies()) > 0 })
		r.StopManager()
		Expect(r.Verdict()).To(BeEmpty())
	})

	It("catches a replica that is deleted before its copy is done", func(ctx context.Context) {
		request, err := http.NewRequestWithContext(ctx, http.MethodDelete, r.Policy().Spec.Linstor.URL+"/v1/resource-definitions/pvc-db/resources/n1", nil)
		Expect(err).NotTo(HaveOccurred())
		response, err := r.Linstor.Transport().RoundTrip(request)
		Expect(err).NotTo(HaveOccurred())
		Expect(response.Body.Close()).To(Succeed())
		Expect(r.Verdict()).To(ConsistOf(And(HaveField("Promise", referee.P1), HaveField("Message", ContainSubstring("default/db")))))
	})

	It("catches a hook that is released before the copy is done", func() {
		r.Unannotate("n1", v1alpha1.PreDrainHookAnnotation)
		r.Unannotate("n1", v1alpha1.PreTerminateHookAnnotation)
		r.Run(time.Minute)
		Expect(r.Verdict()).To(ContainElement(And(HaveField("Promise", referee.P2), HaveField("Message", ContainSubstring("default/db")))))
	})
})
