package standin_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig/kube"
	"github.com/decant-project/decant/test/rig/model"
	"github.com/decant-project/decant/test/standin"
	"github.com/decant-project/decant/test/world"
)

func TestStandIns(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Stand-ins")
}

var scheme = standin.NewScheme()

// cluster runs the stand-ins as the lab does, through Step and NextEvent, beside the rig's models and without decant.
type cluster struct {
	*standin.StandIns
	clock                *clocktesting.FakeClock
	linstor              *linstorsim.Server
	management, workload *kube.Store
	models               []model.Model
}

func start(text string, options ...func(*standin.Options)) *cluster {
	GinkgoHelper()
	w, err := world.Parse([]byte("manager: false\n" + text))
	Expect(err).NotTo(HaveOccurred())
	c := &cluster{clock: clocktesting.NewFakeClock(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))}
	c.linstor = linstorsim.New(standin.SimulatorOptions(w, c.clock))
	c.management, c.workload = kube.NewStore("management", scheme, c.clock), kube.NewStore("workload", scheme, c.clock)
	c.models = append(model.ClusterAPI(c.management, c.workload), model.Kubernetes(c.workload)...)
	opts := standin.Options{
		World: w, Management: c.management.Client(), Workload: c.workload.Client(), Linstor: c.linstor, Clock: c.clock,
		LinstorURL: "http://linstor.invalid",
	}
	for _, option := range options {
		option(&opts)
	}
	c.StandIns = standin.New(opts)
	Expect(c.Seed(context.Background())).To(Succeed())
	Expect(c.Ready(context.Background())).NotTo(BeEmpty())
	c.run(5 * time.Second)
	Expect(c.Ready(context.Background())).To(BeEmpty())
	return c
}

func (c *cluster) run(span time.Duration) {
	GinkgoHelper()
	end := c.clock.Now().Add(span)
	for range 10000 {
		now, next, revision := c.clock.Now(), end, c.management.Revision()+c.workload.Revision()
		wake := func(at time.Time, wanted bool) {
			if wanted && at.Before(next) {
				next = at
			}
		}
		for _, m := range c.models {
			tick := model.Tick{Now: now}
			m.Step(&tick)
			wake(tick.Wake, !tick.Wake.IsZero())
		}
		changed, err := c.Step(context.Background())
		Expect(err).NotTo(HaveOccurred())
		if changed || revision != c.management.Revision()+c.workload.Revision() {
			continue
		}
		if now.Equal(end) {
			return
		}
		wake(c.NextEvent())
		wake(c.linstor.NextEvent())
		c.clock.SetTime(next)
	}
	Fail("the stand-ins do not come to rest")
}

func (c *cluster) node(name string) *corev1.Node {
	return kube.Lookup[*corev1.Node](c.workload, "", name)
}

func (c *cluster) pod(name string) *corev1.Pod {
	return kube.Lookup[*corev1.Pod](c.workload, world.Namespace, name)
}

func (c *cluster) claim(name string) *corev1.PersistentVolumeClaim {
	return kube.Lookup[*corev1.PersistentVolumeClaim](c.workload, world.Namespace, name)
}

func (c *cluster) pv(name string) *corev1.PersistentVolume {
	return kube.Lookup[*corev1.PersistentVolume](c.workload, "", name)
}

func (c *cluster) definition(name string) linstorsim.Definition {
	GinkgoHelper()
	definition, exists := c.linstor.Definition(name)
	Expect(exists).To(BeTrue(), "there is no definition %s", name)
	return definition
}

func (c *cluster) inUseOn(resource string) []string {
	GinkgoHelper()
	var nodes []string
	for _, replica := range c.definition(resource).Replicas {
		if replica.InUse {
			nodes = append(nodes, replica.Node)
		}
	}
	return nodes
}

// affinity returns the first value of each of the PV's terms.
func (c *cluster) affinity(pv string) []string {
	var values []string
	if affinity := c.pv(pv).Spec.NodeAffinity; affinity != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			values = append(values, term.MatchExpressions[0].Values[0])
		}
	}
	return values
}

func (c *cluster) cordon(nodes ...string) {
	for _, name := range nodes {
		kube.Edit(c.workload, c.node(name), func(node *corev1.Node) { node.Spec.Unschedulable = true })
	}
}

func (c *cluster) deleteMachine(node string) {
	GinkgoHelper()
	machine, err := c.MachineOf(context.Background(), node)
	Expect(err).NotTo(HaveOccurred())
	c.management.Remove(machine)
}
