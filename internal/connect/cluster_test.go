package connect_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	"github.com/gorilla/websocket"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/decant-project/decant/test/lab/kubelet"
)

// cluster is a workload API server with its kubelets: enough of one to read objects and to port-forward.
type cluster struct {
	client.Client
	config *rest.Config

	noWebSocket, forbidForward atomic.Bool
	// linstorCluster is the spec of the LinstorCluster. Without one, the kind does not exist.
	linstorCluster atomic.Pointer[string]
	secretsRead    atomic.Int32
	// sessions counts the open port-forwards.
	sessions atomic.Int32
	// listeners has a *controller for each "POD:PORT".
	listeners sync.Map
}

func newCluster() *cluster {
	const adminToken = "admin"
	c := &cluster{Client: fake.NewClientBuilder().Build()}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v1/namespaces/{namespace}/{resource}/{name}", c.serveObject)
	routes.HandleFunc("GET /api/v1/namespaces/{namespace}/pods", c.servePods)
	routes.HandleFunc("GET /apis/piraeus.io/v1/linstorclusters", c.serveLinstorClusters)
	routes.HandleFunc("/api/v1/namespaces/{namespace}/pods/{name}/portforward", c.servePortForward)

	// The prefix is that of a cluster behind a proxy, such as Rancher's.
	server := httptest.NewUnstartedServer(http.StripPrefix("/clusters/one", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		Expect(r.Header.Get("Authorization")).To(Equal("Bearer " + adminToken))
		w.Header().Set("Content-Type", "application/json")
		routes.ServeHTTP(w, r)
	})))
	server.EnableHTTP2 = true
	server.TLS = must(newCA().Server("127.0.0.1", 0))
	server.TLS.NextProtos = []string{"h2", "http/1.1"}
	server.StartTLS()
	DeferCleanup(server.Close)
	c.config = &rest.Config{
		Host: server.URL + "/clusters/one", BearerToken: adminToken, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: must(cert.EncodeCertificates(server.Certificate()))},
	}
	return c
}

func (c *cluster) serveObject(w http.ResponseWriter, r *http.Request) {
	kind := map[string]string{"services": "Service", "secrets": "Secret", "configmaps": "ConfigMap"}[r.PathValue("resource")]
	if kind == "Secret" {
		c.secretsRead.Add(1)
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	if c.Get(r.Context(), client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}, object) != nil {
		http.NotFound(w, r)
		return
	}
	send(w, object)
}

func (c *cluster) servePods(w http.ResponseWriter, r *http.Request) {
	pods := &corev1.PodList{}
	selector := client.MatchingLabelsSelector{Selector: must(labels.Parse(r.FormValue("labelSelector")))}
	Expect(c.List(context.WithoutCancel(r.Context()), pods, client.InNamespace(r.PathValue("namespace")), selector)).To(Succeed())
	pods.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	send(w, pods)
}

func (c *cluster) serveLinstorClusters(w http.ResponseWriter, r *http.Request) {
	spec := c.linstorCluster.Load()
	if spec == nil {
		http.NotFound(w, r)
		return
	}
	fmt.Fprintf(w, `{"apiVersion":"piraeus.io/v1","kind":"LinstorClusterList","items":[{"metadata":{"name":"linstorcluster"},"spec":%s}]}`, *spec)
}

func send(w http.ResponseWriter, object runtime.Object) {
	_, _ = w.Write(must(json.Marshal(object)))
}

func (c *cluster) servePortForward(w http.ResponseWriter, r *http.Request) {
	c.sessions.Add(1)
	defer c.sessions.Add(-1)
	pod := types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	spdy := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { kubelet.ServePortForward(w, r, pod, c.dial) })
	switch {
	case c.forbidForward.Load():
		w.WriteHeader(http.StatusForbidden)
		send(w, &metav1.Status{Message: `User "viewer" cannot create resource "pods/portforward"`})
	case !websocket.IsWebSocketUpgrade(r):
		Expect(c.noWebSocket.Load()).To(BeTrue(), "SPDY is only the fallback")
		spdy(w, r)
	case c.noWebSocket.Load():
		http.Error(w, "no WebSocket here", http.StatusBadRequest)
	default:
		relay(w, r, spdy)
	}
}

// relay opens a SPDY session with a kubelet and passes it through a WebSocket, as the API server does.
func relay(w http.ResponseWriter, r *http.Request, kubelet http.Handler) {
	backend := httptest.NewServer(kubelet)
	defer backend.Close()
	upgrade := must(http.NewRequestWithContext(context.WithoutCancel(r.Context()), http.MethodPost, backend.URL, nil))
	upgrade.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"SPDY/3.1"}, "X-Stream-Protocol-Version": {"portforward.k8s.io"}}
	session, err := backend.Client().Do(upgrade) //nolint:bodyclose // The defer does.
	Expect(err).NotTo(HaveOccurred())
	defer session.Body.Close()

	upgrader := websocket.Upgrader{Subprotocols: []string{"SPDY/3.1+portforward.k8s.io"}}
	tunnel := portforward.NewTunnelingConnection("server", must(upgrader.Upgrade(w, r, nil)))
	go func() {
		_, _ = io.Copy(tunnel, session.Body)
		_ = tunnel.Close()
	}()
	_, _ = io.Copy(session.Body.(io.Writer), tunnel)
}

func (c *cluster) dial(ctx context.Context, pod types.NamespacedName, port int32) (net.Conn, error) {
	listener, found := c.listeners.Load(fmt.Sprintf("%s:%d", pod.Name, port))
	if !found {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", listener.(*controller).Listener.Addr().String())
}

// put creates an object, or replaces the one of that name.
func (c *cluster) put(ctx context.Context, object client.Object) {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(c.Delete(ctx, object))).To(Succeed())
	Expect(c.Create(ctx, object)).To(Succeed())
}

func service(namespace, name string, ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "linstor"}, Ports: ports},
	}
}

func port(name string, number int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: number, TargetPort: intstr.FromInt32(number)}
}

func pod(namespace, name string, ready corev1.ConditionStatus) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": "linstor"}},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
}

// runPlain installs a Piraeus without TLS, whose pod has the given name.
func (c *cluster) runPlain(ctx context.Context, podName string) *controller {
	GinkgoHelper()
	c.put(ctx, service(piraeus, "linstor-controller", port("api", 3370)))
	c.put(ctx, pod(piraeus, podName, corev1.ConditionTrue))
	return c.listen(podName+":3370", newController(nil))
}

func (c *cluster) listen(address string, server *controller) *controller {
	c.listeners.Store(address, server)
	return server
}
