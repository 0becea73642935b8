// Package linstorpod puts the simulator behind a pod and a Service, as Piraeus does with LINSTOR's controller.
package linstorpod

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/decant-project/decant/test/pki"
)

// watchPeriod is how soon a connection is cut after its pod has gone.
const watchPeriod = 500 * time.Millisecond

// Controller is what runs in the pods. It is safe for concurrent use.
type Controller struct {
	Workload client.Client
	// API is the simulator.
	API http.Handler
	// TLS serves the API only to clients with a certificate. The plain port then redirects.
	TLS bool
	Log *log.Logger

	mu        sync.Mutex
	server    *tls.Config
	rotations int
	traffic   Traffic
}

// Traffic is what has come through port-forward.
type Traffic struct {
	Connections, Requests int
	// Open is how many of the connections still are.
	Open int
	// Pod took the last request, and Client is the name in its certificate.
	Pod, Client string
}

// Traffic returns the counts so far.
func (c *Controller) Traffic() Traffic {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.traffic
}

func (c *Controller) count(change func(*Traffic)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.traffic)
}

// Rotate replaces the CA and both certificates, so the old ones are of no use for a new connection.
// The clients are named client-1, client-2, and so on.
func (c *Controller) Rotate(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ca, err := pki.NewAuthority()
	if err != nil {
		return err
	}
	if c.server, err = ca.Server(Name+"."+Namespace+".svc", tls.RequireAndVerifyClientCert); err != nil {
		return err
	}
	c.rotations++
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: ClientSecret}, Type: corev1.SecretTypeTLS}
	_, err = controllerutil.CreateOrUpdate(ctx, c.Workload, secret, func() (err error) {
		secret.Data, err = ca.Issue("client-" + strconv.Itoa(c.rotations))
		return err
	})
	return err
}

// ReadyPod returns a pod that serves, or an error if none does.
func (c *Controller) ReadyPod(ctx context.Context) (*corev1.Pod, error) {
	var pods corev1.PodList
	if err := c.Workload.List(ctx, &pods, client.InNamespace(Namespace), client.MatchingLabels(podLabels())); err != nil {
		return nil, err
	}
	for i := range pods.Items {
		if runs(&pods.Items[i]) {
			return &pods.Items[i], nil
		}
	}
	return nil, errors.New("the LINSTOR controller has no ready pod")
}

func runs(pod *corev1.Pod) bool {
	containers := pod.Status.ContainerStatuses
	return pod.DeletionTimestamp == nil && len(containers) > 0 && containers[0].Ready && containers[0].Name == Name
}

// Dial is for the kubelet. The connection lasts until ctx ends or the pod stops.
func (c *Controller) Dial(ctx context.Context, key types.NamespacedName, port int32) (net.Conn, error) {
	pod := &corev1.Pod{}
	if err := c.Workload.Get(ctx, key, pod); err != nil {
		return nil, err
	}
	if listens := port == plainPort || port == securePort && c.TLS; !listens || !runs(pod) {
		return nil, fmt.Errorf("dial tcp 127.0.0.1:%d: connect: connection refused", port)
	}

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: c.handler(key.Name), ReadHeaderTimeout: time.Minute, ErrorLog: c.Log}
	go func() { _ = server.Serve(c.secured(listener, port)) }() // until it is closed below
	go func() {
		defer c.count(func(t *Traffic) { t.Open-- })
		defer server.Close()
		c.count(func(t *Traffic) { t.Connections, t.Open = t.Connections+1, t.Open+1 })
		c.awaitStop(ctx, key)
	}()
	return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
}

func (c *Controller) secured(listener net.Listener, port int32) net.Listener {
	if port != securePort {
		return listener
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return tls.NewListener(listener, c.server)
}

func (c *Controller) awaitStop(ctx context.Context, key types.NamespacedName) {
	// The only error is the end of ctx, which ends the connection too.
	_ = wait.PollUntilContextCancel(ctx, watchPeriod, false, func(ctx context.Context) (bool, error) {
		pod := &corev1.Pod{}
		err := c.Workload.Get(ctx, key, pod)
		return apierrors.IsNotFound(err) || err == nil && !runs(pod), nil
	})
}

func (c *Controller) handler(pod string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.TLS && r.TLS == nil {
			http.Redirect(w, r, "https://"+net.JoinHostPort(Name, strconv.Itoa(securePort))+r.URL.Path, http.StatusFound)
			return
		}
		c.count(func(t *Traffic) {
			t.Requests, t.Pod = t.Requests+1, pod
			if r.TLS != nil {
				t.Client = r.TLS.PeerCertificates[0].Subject.CommonName
			}
		})
		c.API.ServeHTTP(w, r)
	})
}
