// Package kubelet serves port-forward as a kubelet and its container runtime do, with the library that they use.
package kubelet

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
)

// The kubelet's defaults.
const (
	idleTimeout           = 4 * time.Hour
	streamCreationTimeout = 30 * time.Second
)

// Dial connects to a port inside a pod. ctx ends with the port-forward session.
type Dial func(ctx context.Context, pod types.NamespacedName, port int32) (net.Conn, error)

// Handler has the one route of a kubelet that an API server needs for port-forward.
func Handler(dial Dial) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("/portForward/{namespace}/{pod}", func(w http.ResponseWriter, r *http.Request) {
		ServePortForward(w, r, types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("pod")}, dial)
	})
	return routes
}

// ServePortForward serves one SPDY session, and returns when it is over.
func ServePortForward(w http.ResponseWriter, r *http.Request, pod types.NamespacedName, dial Dial) {
	session, end := context.WithCancel(context.WithoutCancel(r.Context()))
	defer end()
	connect := func(port int32) (net.Conn, error) { return dial(session, pod, port) }
	portforward.ServePortForward(w, r, forwarder(connect), pod.String(), "", &portforward.V4Options{},
		idleTimeout, streamCreationTimeout, portforward.SupportedProtocols)
}

type forwarder func(port int32) (net.Conn, error)

// PortForward copies in both directions until either side hangs up.
func (connect forwarder) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	conn, err := connect(port)
	if err != nil {
		return err
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, stream)
		_ = conn.Close()
	}()
	// However the connection ends, the client just sees it close.
	_, _ = io.Copy(stream, conn)
	return nil
}
