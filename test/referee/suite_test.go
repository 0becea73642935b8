package referee_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gomegatypes "github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/referee"
	"github.com/decant-project/decant/test/rig/kube"
	"github.com/decant-project/decant/test/rig/model"
	"github.com/decant-project/decant/test/standin"
	"github.com/decant-project/decant/test/world"
)

func TestReferee(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Referee")
}

const (
	preDrain     = v1alpha1.PreDrainHookAnnotation
	preTerminate = v1alpha1.PreTerminateHookAnnotation

	fourNodes = "pools: [{name: workers, nodes: [n1, n2, n3, n4]}]\n"
	// A copy of the default 1Gi takes 10 s when it is alone.
	slowNetwork = "syncRate: 100Mi\n"
)

var scheme = standin.NewScheme()

// game is a world in which the spec plays decant, well or badly. Every Machine starts with both hooks.
type game struct {
	*referee.Referee
	clock                *clocktesting.FakeClock
	linstor              *linstorsim.Server
	standins             *standin.StandIns
	management, workload *kube.Store
	models               []model.Model

	actor referee.Actor
	// delayed holds the reports that are on their way, while delaying is set.
	delaying bool
	delayed  []func()
}

func play(text string) *game {
	GinkgoHelper()
	return playWithLag(text, 0)
}

func playWithLag(text string, lag time.Duration) *game {
	GinkgoHelper()
	w, err := world.Parse([]byte(slowNetwork + text))
	Expect(err).NotTo(HaveOccurred())
	g := &game{clock: clocktesting.NewFakeClock(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)), actor: referee.Other}
	g.linstor = linstorsim.New(standin.SimulatorOptions(w, g.clock))
	g.Referee = referee.New(referee.Options{World: w, Linstor: g.linstor, Clock: g.clock, Lag: lag})
	g.management, g.workload = kube.NewStore("management", scheme, g.clock), kube.NewStore("workload", scheme, g.clock)
	observe := func(before, after client.Object) {
		actor := g.actor
		if lag > 0 {
			actor = referee.Unknown
		}
		g.delayed = append(g.delayed, func() { g.ObjectChanged(before, after, actor) })
		if !g.delaying {
			g.deliver()
		}
	}
	g.management.Observe(observe)
	g.workload.Observe(observe)
	g.models = append(model.ClusterAPI(g.management, g.workload), model.Kubernetes(g.workload)...)
	g.standins = standin.New(standin.Options{
		World: w, Management: g.management.Client(), Workload: g.workload.Client(), Linstor: g.linstor, Clock: g.clock,
	})
	g.workload.AdmitEvictions(func(pod *corev1.Pod) error { return g.standins.AdmitEviction(context.Background(), pod, false) })
	Expect(g.standins.Seed(context.Background())).To(Succeed())
	g.run(5 * time.Second)
	for _, machine := range kube.All[*clusterv1.Machine](g.management) {
		g.annotate(machine.Status.NodeRef.Name, preDrain, "")
		g.annotate(machine.Status.NodeRef.Name, preTerminate, "")
	}
	return g
}

func (g *game) deliver() {
	for _, report := range g.delayed {
		report()
	}
	g.delaying, g.delayed = false, nil
}

// run lets Cluster API, Kubernetes and the stand-ins react, a second at a time.
func (g *game) run(span time.Duration) {
	GinkgoHelper()
	for end := g.clock.Now().Add(span); g.clock.Now().Before(end); g.clock.Step(time.Second) {
		for seen := int64(-1); seen != g.management.Revision()+g.workload.Revision(); {
			seen = g.management.Revision() + g.workload.Revision()
			for _, m := range g.models {
				m.Step(&model.Tick{Now: g.clock.Now()})
			}
			Expect(g.standins.Step(context.Background())).Error().NotTo(HaveOccurred())
		}
	}
}

func (g *game) asDecant(do func()) {
	g.actor = referee.Decant
	do()
	g.actor = referee.Other
}

func (g *game) machine(node string) *clusterv1.Machine {
	GinkgoHelper()
	machine, err := g.standins.MachineOf(context.Background(), node)
	Expect(err).NotTo(HaveOccurred())
	return machine
}

func (g *game) annotate(node, key, value string) {
	kube.Edit(g.management, g.machine(node), func(m *clusterv1.Machine) { metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, value) })
}

func (g *game) deleteMachines(nodes ...string) {
	for _, node := range nodes {
		g.management.Remove(g.machine(node))
	}
}

func (g *game) release(node string, hooks ...string) {
	g.asDecant(func() {
		kube.Edit(g.management, g.machine(node), func(m *clusterv1.Machine) {
			for _, hook := range hooks {
				delete(m.Annotations, hook)
			}
		})
	})
}

func (g *game) kill(node string) {
	GinkgoHelper()
	Expect(g.standins.NodeDown(node)).To(Succeed())
	g.run(5 * time.Second)
}

func (g *game) cordon(node string, cordoned bool) {
	kube.Edit(g.workload, kube.Lookup[*corev1.Node](g.workload, "", node), func(n *corev1.Node) { n.Spec.Unschedulable = cordoned })
}

func (g *game) deleteClaim(name string) {
	g.asDecant(func() {
		g.workload.Remove(kube.Lookup[*corev1.PersistentVolumeClaim](g.workload, world.Namespace, name))
	})
}

func (g *game) send(method, path, body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	g.linstor.ServeHTTP(reply, httptest.NewRequestWithContext(context.Background(), method, "/v1/"+path, strings.NewReader(body)))
	return reply
}

func (g *game) request(method, path, body string) {
	GinkgoHelper()
	reply := g.send(method, path, body)
	Expect(reply.Code).To(BeNumerically("<", 300), reply.Body.String())
}

func (g *game) replica(volume, node string) linstorsim.Replica {
	definition, _ := g.linstor.Definition("pvc-" + volume)
	replica, _ := definition.Replica(node)
	return replica
}

func (g *game) addReplica(volume, node string) {
	GinkgoHelper()
	g.request(http.MethodPost, "resource-definitions/pvc-"+volume+"/resources/"+node, `{"resource":{"props":{"StorPoolName":"data"}}}`)
}

func (g *game) removeReplica(volume, node string) {
	GinkgoHelper()
	g.request(http.MethodDelete, "resource-definitions/pvc-"+volume+"/resources/"+node, "")
}

// moveDB replaces a replica of the volume db as decant should.
func (g *game) moveDB(from, to string) {
	GinkgoHelper()
	g.addReplica("db", to)
	g.run(20 * time.Second)
	g.removeReplica("db", from)
	g.run(2 * time.Second)
}

func (g *game) setProperty(object, key, value string) {
	GinkgoHelper()
	g.request(http.MethodPut, object, fmt.Sprintf(`{"override_props":{%q:%q}}`, key, value))
}

func (g *game) removeProperty(object, key string) {
	GinkgoHelper()
	g.request(http.MethodPut, object, fmt.Sprintf(`{"delete_props":[%q]}`, key))
}

// broken matches a verdict that holds that one violation.
func broken(promise referee.Promise, message string) gomegatypes.GomegaMatcher {
	return ConsistOf(And(HaveField("Promise", promise), HaveField("Message", ContainSubstring(message))))
}
