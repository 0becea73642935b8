package standin_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/standin"
	"github.com/decant-project/decant/test/world"
)

const slowCall = 10 * time.Second

// slowStorage answers like real storage: much later.
type slowStorage struct {
	*linstorsim.Server
	clock clock.PassiveClock
	free  []string
	begun map[string]time.Time
}

func (s *slowStorage) FreeHosts() []string { return s.free }

func (s *slowStorage) slowly(call string, finish func() error) error {
	if _, begun := s.begun[call]; !begun {
		s.begun[call] = s.clock.Now()
	}
	if s.clock.Since(s.begun[call]) < slowCall {
		return standin.ErrPending
	}
	delete(s.begun, call)
	return finish()
}

func (s *slowStorage) Attach(resource, node string) error {
	return s.slowly("attach "+node, func() error { return s.Server.Attach(resource, node) })
}

func (s *slowStorage) Detach(resource, node string) error {
	return s.slowly("detach "+node, func() error { return s.Server.Detach(resource, node) })
}

// SetInUse mounts at once and says so late, and unmounts late.
func (s *slowStorage) SetInUse(resource, node string, inUse bool) error {
	set := func() error { return s.Server.SetInUse(resource, node, inUse) }
	if inUse {
		Expect(set()).To(Succeed())
	}
	return s.slowly(fmt.Sprint("use ", node, inUse), set)
}

var _ = Describe("On external storage", func() {
	var (
		c       *cluster
		storage *slowStorage
	)
	BeforeEach(func(ctx SpecContext) {
		c = start(threeNodes, func(opts *standin.Options) {
			storage = &slowStorage{Server: opts.Linstor, clock: opts.Clock, begun: map[string]time.Time{}}
			opts.Linstor, opts.External = nil, storage
			for _, name := range []string{"n1", "n2", "n3", "spare"} {
				Expect(storage.AddNode(linstorsim.NodeSpec{Name: name, Pools: []linstorsim.PoolSpec{{Name: "data", Capacity: 1 << 40}}})).To(Succeed())
			}
		})
		Expect(storage.AddDefinition(linstorsim.DefinitionSpec{
			Name: "pvc-db", Volumes: []linstorsim.VolumeSpec{{Size: 1 << 20}}, Replicas: linstorsim.On("n1"),
		})).To(Succeed())
		w, err := world.Parse([]byte(threeNodes + "volumes: [{name: db, replicas: [n1], usedOn: n2}]"))
		Expect(err).NotTo(HaveOccurred())
		Expect(c.AddVolumes(ctx, w.Volumes)).To(Succeed())
	})
	removeVolumes := func(ctx SpecContext) {
		GinkgoHelper()
		Expect(c.RemoveVolumes(ctx)).NotTo(BeEmpty())
		c.run(slowCall / 2)
		Expect(c.pod("db-0")).NotTo(BeNil(), "the pod went before its volume was unmounted")
		c.run(3 * slowCall)
		Expect(c.RemoveVolumes(ctx)).To(BeEmpty())
		Expect(c.definition("pvc-db").Replicas).To(HaveExactElements(HaveField("Node", "n1")))
		Expect(c.pv("pvc-db")).To(BeNil())
	}

	It("a pod runs only when the attach and the mount have been answered", func(ctx SpecContext) {
		c.run(slowCall * 3 / 2)
		Expect(c.WorkloadsReady(ctx)).To(Equal("the pod of db"))
		c.run(slowCall)
		Expect(c.WorkloadsReady(ctx)).To(BeEmpty())
		Expect(c.inUseOn("pvc-db")).To(ConsistOf("n2"))
		removeVolumes(ctx)
	})

	It("a pod that is deleted in mid-mount leaves nothing mounted", func(ctx SpecContext) {
		c.run(slowCall * 3 / 2)
		Expect(c.inUseOn("pvc-db")).To(ConsistOf("n2"))
		removeVolumes(ctx)
	})

	It("a new Machine waits for a free host", func(ctx SpecContext) {
		Expect(c.Roll(ctx, "workers")).To(Succeed())
		c.run(time.Minute)
		Expect(c.node("workers-4")).To(BeNil())
		Expect(c.node("spare")).To(BeNil())
		storage.free = []string{"n1", "spare"}
		c.run(3 * time.Second)
		Expect(c.MachineOf(ctx, "spare")).NotTo(BeNil())
	})
})
