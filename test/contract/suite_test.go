// Package contract specifies the LINSTOR behaviour that decant relies on. It runs against the simulator unless it is
// given the address of a real LINSTOR, and changes only what it has created.
package contract

import (
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	lapi "github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/transport"

	"github.com/decant-project/decant/test/linstorsim"
)

// These are flags, so that no variable left in the environment can point `make test` at a real LINSTOR.
var (
	linstorURL       = flag.String("linstor-url", "", "Address of a real LINSTOR controller. Default: a simulator.")
	linstorPool      = flag.String("linstor-pool", "", "Storage pool to use. Default: the one that the most nodes have.")
	simulatedVersion = flag.String("simulated-version", "1.33.3", "Release that the simulator imitates, if it is the one under test.")
	nodeShell        = flag.String("node-shell", "", "Command that takes a node and a line, and runs that there as root. Specs that need it skip without.")
	killController   = flag.String("kill-controller", "", "Command that kills the controller, which must start again by itself. Its spec skips without.")
)

// prefix starts the name of everything that the specs create.
const prefix = "decant-contract-"

var (
	linstor    *lapi.Client
	httpClient *http.Client
	api        endpoint
	hosts      machines = realHosts{}
	place      placement
)

func TestContract(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	if *linstorURL == "" {
		SetDefaultEventuallyTimeout(20 * time.Second)
		SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	}
	subject := "The simulated LINSTOR"
	if *linstorURL != "" {
		subject = "The LINSTOR at " + *linstorURL
	}
	RunSpecs(t, subject)
}

var _ = BeforeSuite(func(ctx SpecContext) {
	given := *linstorURL
	if given == "" {
		given = startSimulator()
	}
	address, err := url.Parse(given)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		Fail("LINSTOR_URL must be http://HOST:PORT or https://HOST:PORT, not " + given)
	}
	httpClient = newHTTPClient()
	api = endpoint{httpClient, given}
	linstor, err = lapi.NewClient(lapi.BaseURL(address), lapi.HTTPClient(httpClient), lapi.UserAgent("decant-contract"), lapi.Log(nil))
	Expect(err).NotTo(HaveOccurred())
	place = findPlacement(ctx)
	GinkgoWriter.Printf("Using storage pool %s on %v\n", place.pool, place.nodes)
}, NodeTimeout(time.Minute))

// newHTTPClient takes its credentials from the files that golinstor's usual variables name.
func newHTTPClient() *http.Client {
	GinkgoHelper()
	authenticated, err := transport.New(&transport.Config{
		TLS: transport.TLSConfig{
			CAFile: os.Getenv(lapi.RootCAFileEnv), CertFile: os.Getenv(lapi.UserCertFileEnv), KeyFile: os.Getenv(lapi.UserKeyFileEnv),
		},
		BearerTokenFile: os.Getenv(lapi.BearerTokenFileEnv),
	})
	Expect(err).NotTo(HaveOccurred())
	return &http.Client{Transport: authenticated, Timeout: 3 * time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error {
		// LINSTOR's redirect to HTTPS drops the filters, and turns a DELETE into a GET.
		return errors.New("a redirect to this address is not followed; give the final one as LINSTOR_URL")
	}}
}

// startSimulator returns the address of a cluster that has a volume of somebody else's.
// When the suite ends, that cluster must be as it was.
func startSimulator() string {
	GinkgoHelper()
	simulator := linstorsim.New(linstorsim.Options{Version: *simulatedVersion, StepTime: 5 * time.Millisecond, RepliesWait: true})
	hosts = simulatedHosts{simulator}
	for _, name := range []string{"n1", "n2", "n3", "n4"} {
		Expect(simulator.AddNode(linstorsim.NodeSpec{Name: name, Pools: []linstorsim.PoolSpec{{Name: "data", Capacity: 100 << 30}}})).To(Succeed())
	}
	Expect(simulator.AddDefinition(linstorsim.DefinitionSpec{
		Name: "bystander", Volumes: []linstorsim.VolumeSpec{{Size: 1 << 30}}, Replicas: linstorsim.On("n1", "n2"),
	})).To(Succeed())
	nodes, definitions := simulator.Nodes(), simulator.Definitions()

	server := httptest.NewServer(simulator)
	DeferCleanup(func() {
		server.Close()
		Expect(simulator.Nodes()).To(Equal(nodes))
		Expect(simulator.Definitions()).To(Equal(definitions))
		Expect(simulator.Remotes()).To(BeEmpty())
		for _, exchange := range simulator.Requests() {
			if exchange.IsWrite() && !strings.HasSuffix(exchange.Path, "/reconnect") {
				Expect(exchange.Path+exchange.Query.Encode()+string(exchange.Body)).To(ContainSubstring(prefix), "%s is not for an object of the suite's", exchange.Path)
			}
		}
	})
	return server.URL
}
