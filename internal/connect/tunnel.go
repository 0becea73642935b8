package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/decant-project/decant/internal/text"
)

const (
	maxCauseLen = 400
	// causeDelay is how long after the end of the data the kubelet's reason for it may arrive.
	causeDelay = time.Second
)

// dial opens a tunnel to a pod that is ready now, so a request that finds its pod gone is followed by one that works.
func (w *workload) dial(ctx context.Context, service servicePort) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	pod, err := w.readyPod(ctx, service)
	if err != nil {
		return nil, err
	}
	port, err := service.on(pod)
	if err != nil {
		return nil, err
	}
	t := &tunnel{name: "port-forward to pod " + pod.Namespace + "/" + pod.Name, ended: make(chan struct{})}
	t.carrier, err = w.upgrade(ctx, w.server.JoinPath("api/v1/namespaces", pod.Namespace, "pods", pod.Name, "portforward").String())
	if err == nil {
		err = t.open(port)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.name, err)
	}
	return t, nil
}

// tunnel is one TCP connection to a pod. It has a port-forward session to itself, so the two end together.
type tunnel struct {
	virtualConn
	name    string
	carrier net.Conn
	session httpstream.Connection
	data    httpstream.Stream
	// cause is what the kubelet had to say. It is set before ended is closed.
	cause string
	ended chan struct{}
}

// open closes the carrier if it fails.
func (t *tunnel) open(port int32) (err error) {
	if t.session, err = spdy.NewClientConnectionWithPings(t.carrier, portforward.PingPeriod); err != nil {
		return err
	}
	stream := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return t.session.CreateStream(headers)
	}
	complaints, err := stream(corev1.StreamTypeError)
	if err == nil {
		go t.listen(complaints)
		// A kubelet that cannot connect may reset this stream before it has accepted it.
		t.data, err = stream(corev1.StreamTypeData)
		if err != nil {
			err = cmp.Or(t.complaint(), err)
		}
	}
	if err != nil {
		_ = t.Close()
	}
	return err
}

func (t *tunnel) listen(complaints io.Reader) {
	defer close(t.ended)
	// Reading a stream fails only by ending.
	said, _ := io.ReadAll(io.LimitReader(complaints, maxErrorBytes))
	t.cause = text.Line(string(said), maxCauseLen)
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.data.Read(p)
	return n, t.explain(err)
}

func (t *tunnel) Write(p []byte) (int, error) {
	n, err := t.data.Write(p)
	return n, t.explain(err)
}

// explain gives the kubelet's words, such as "connection refused", in place of a bare end of file.
func (t *tunnel) explain(err error) error {
	if err == nil {
		return nil
	}
	if complaint := t.complaint(); complaint != nil {
		return fmt.Errorf("%s: %w", t.name, complaint)
	}
	return err
}

// complaint returns nil if the kubelet has none.
func (t *tunnel) complaint() error {
	select {
	case <-t.ended:
		if t.cause != "" {
			return errors.New(t.cause)
		}
	case <-time.After(causeDelay):
	}
	return nil
}

// Close begins with the carrier, so that the session cannot get stuck saying goodbye to a peer that is gone.
func (t *tunnel) Close() error {
	err := t.carrier.Close()
	_ = t.session.Close()
	return err
}

// virtualConn makes a net.Conn of a stream. It has no deadlines: net/http ends a request by closing its connection.
type virtualConn struct{}

func (virtualConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (virtualConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (virtualConn) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (virtualConn) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (virtualConn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
