package connect_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/test/pki"
)

const (
	piraeus    = "piraeus-datastore"
	serviceDNS = "linstor-controller.piraeus-datastore.svc"
)

func TestConnect(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	ctrllog.SetLogger(GinkgoLogr)
	RunSpecs(t, "Connect")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func newCA() *pki.Authority { return must(pki.NewAuthority()) }

func secret(namespace, name string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: data}
}

func tokenData(token string) map[string][]byte {
	return map[string][]byte{"token": []byte(token)}
}

func versionAt(ctx context.Context, address string, transport http.RoundTripper) (string, error) {
	version, err := must(linstor.New(address, transport)).Version(ctx)
	if err != nil {
		return "", err
	}
	return version.String(), nil
}

// controller is a LINSTOR that knows only its version, and remembers who asked.
type controller struct {
	*httptest.Server

	mu    sync.Mutex
	seen  visits
	reply http.HandlerFunc
}

type visits struct {
	Requests, Connections, Open int
	// Client and Authorization are of the last request.
	Client, Authorization string
}

// newController serves plain HTTP if config is nil.
func newController(config *tls.Config) *controller {
	c := &controller{reply: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"version":"1.33.3"}`) }}
	c.Server = httptest.NewUnstartedServer(c)
	c.Config.ConnState, c.Config.ErrorLog = c.track, log.New(GinkgoWriter, "linstor: ", 0)
	if c.TLS = config; config == nil {
		c.Start()
	} else {
		c.StartTLS()
	}
	DeferCleanup(c.Close)
	return c
}

func (c *controller) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	c.seen.Requests++
	c.seen.Client, c.seen.Authorization = "", r.Header.Get("Authorization")
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		c.seen.Client = r.TLS.PeerCertificates[0].Subject.CommonName
	}
	reply := c.reply
	c.mu.Unlock()
	reply(w, r)
}

func (c *controller) track(_ net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state {
	case http.StateNew:
		c.seen.Connections++
		c.seen.Open++
	case http.StateClosed, http.StateHijacked:
		c.seen.Open--
	}
}

func (c *controller) visits() visits {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seen
}

func (c *controller) replyWith(reply http.HandlerFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reply = reply
}

// reset ends the connection of a request as a crash does.
func reset(w http.ResponseWriter, _ *http.Request) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.(*net.TCPConn).SetLinger(0)
		_ = conn.Close()
	}
}
