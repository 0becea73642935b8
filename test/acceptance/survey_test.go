package acceptance

import (
	"context"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/decant-project/decant/test/linstorsim"
)

var _ = Describe("Before it changes anything, a run", func() {
	var (
		linstor *linstorsim.Server
		url     string
	)
	addNode := func(name string, props linstorsim.Props) {
		GinkgoHelper()
		Expect(linstor.AddNode(linstorsim.NodeSpec{Name: name, Props: props, Pools: []linstorsim.PoolSpec{
			{Name: "fast", Capacity: 1 << 30}, {Name: "plain", Capacity: 1 << 30, Provider: linstorsim.LVM},
		}})).To(Succeed())
	}
	addVolume := func(name string) {
		GinkgoHelper()
		Expect(linstor.AddDefinition(linstorsim.DefinitionSpec{
			Name: name, Volumes: []linstorsim.VolumeSpec{{Size: 1 << 20}}, Replicas: linstorsim.On("n1"),
		})).To(Succeed())
	}
	configure := func(changes ...string) Config {
		GinkgoHelper()
		config, err := readConfig(append([]string{"LINSTOR_URL", url, "DIR", GinkgoT().TempDir()}, changes...)...)
		Expect(err).NotTo(HaveOccurred())
		return config
	}
	expectRefusal := func(ctx context.Context, config Config, message string) {
		GinkgoHelper()
		var writes atomic.Int32
		linstor.BeforeRequest(func(request linstorsim.Request) {
			if request.IsWrite() {
				writes.Add(1)
			}
		})
		Expect(Run(ctx, config, "", io.Discard)).To(MatchError(ContainSubstring(message)))
		Expect(writes.Load()).To(BeZero())
	}

	BeforeEach(func() {
		linstor = linstorsim.New(linstorsim.Options{Clock: clock.RealClock{}})
		server := httptest.NewServer(linstor)
		DeferCleanup(server.Close)
		url = server.URL
		for _, name := range on("n1", "n2", "n3", "n4") {
			addNode(name, nil)
		}
	})

	It("finds the pools, and passes over a node that can get no replica", func(ctx context.Context) {
		addNode("n5", linstorsim.Props{autoplaceTarget: "False"})
		found, err := survey(ctx, configure())
		Expect(err).NotTo(HaveOccurred())
		Expect(on(found.Thin, found.Thick)).To(HaveExactElements("fast", "plain"))
		Expect(found.names()).To(HaveExactElements("n1", "n2", "n3", "n4"))
	})

	It("refuses a resource, even one with a name like its own", func(ctx context.Context) {
		addVolume(resourcePrefix + "1-pair")
		expectRefusal(ctx, configure(), "has resources or snapshots (pvc-acceptance-1-pair)")
	})

	It("refuses a snapshot whose volume is gone", func(ctx context.Context) {
		addVolume("db")
		Expect(linstor.AddSnapshot("db", "monday")).To(Succeed())
		Expect(linstor.DeleteDefinition("db")).To(Succeed())
		expectRefusal(ctx, configure(), "db@monday")
	})

	It("refuses a node that is not named, not known or not online", func(ctx context.Context) {
		addNode("n5", nil)
		expectRefusal(ctx, configure(), "node n5 is not in NODES")
		expectRefusal(ctx, configure("NODES", "n1 n2 n3 n9"), "NODES has n9")
		Expect(linstor.SetSatelliteOnline("n2", false)).To(Succeed())
		expectRefusal(ctx, configure(), "node n2 is OFFLINE")
	})

	It("refuses a pool of the wrong kind", func(ctx context.Context) {
		expectRefusal(ctx, configure("THIN_POOL", "plain"), `THIN_POOL is "plain"`)
	})

	It("refuses a NODE_SHELL that fails, or that reaches another host", func(ctx context.Context) {
		expectRefusal(ctx, configure("NODE_SHELL", "echo no route >&2; false"), "on n3: exit status 1: no route")
		expectRefusal(ctx, configure("NODE_SHELL", "echo n1; true"), `for n2, NODE_SHELL reaches a host whose satellite is called "n1"`)
	})

	It("refuses to clean up after a run on another LINSTOR", func(ctx context.Context) {
		config := configure()
		Expect(os.WriteFile(filepath.Join(config.Dir, inventoryFile), []byte(`{"URL":"http://other.invalid"}`), 0o600)).To(Succeed())
		expectRefusal(ctx, config, "at http://other.invalid has not cleaned up")
	})

	It("knows its own volumes from one that appears later", func(ctx context.Context) {
		addVolume(resourcePrefix + "1-pair")
		Expect(linstor.AddSnapshot(resourcePrefix+"1-pair", "first")).To(Succeed())
		addVolume("db")
		c := &cluster{api: api(url), found: &inventory{}}
		Eventually(c.deleteOwn, "10s").WithContext(ctx).Should(Succeed())
		Expect(linstor.Definitions()).To(HaveExactElements(HaveField("Name", "db")))
	})
})
