// Package connect finds the way to a cluster's LINSTOR controller, and the credentials for it.
package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
)

const (
	dialTimeout = 15 * time.Second
	// idleTimeout lets one connection last from probe to probe, while those that a busy pass opened are closed.
	idleTimeout = probeInterval + time.Minute
	// maxIdle is the number of calls that a pass makes at once.
	maxIdle       = 8
	maxErrorBytes = 1 << 20
)

// Target says which LINSTOR to reach.
type Target struct {
	// Access is a policy's spec.linstor. The zero value means Piraeus's defaults.
	Access v1alpha1.LinstorAccess
	// Workload is not changed. It may be nil if Access has a URL and names no Secret of the workload cluster.
	Workload *rest.Config
	// Management and Namespace, which is the policy's, are needed only if Access names a Secret there.
	Management client.Reader
	Namespace  string
}

// Connection carries requests to one LINSTOR controller, with the credentials that it was opened with.
// It is safe for concurrent use.
type Connection struct {
	route     route
	transport *http.Transport
	closed    atomic.Bool
}

// Open reads the Service and the Secrets of a target. It sends nothing to LINSTOR.
func Open(ctx context.Context, target Target) (*Connection, error) {
	finder := finder{access: target.Access, management: target.Management, namespace: target.Namespace}
	if needsWorkload(target.Access) {
		var err error
		if finder.workload, err = newWorkload(target.Workload); err != nil {
			return nil, err
		}
	}
	found, err := finder.find(ctx)
	if err != nil {
		return nil, err
	}
	return newConnection(found)
}

func newConnection(r route) (*Connection, error) {
	transport := &http.Transport{
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: dialTimeout,
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: maxIdle,
	}
	if err := r.tls.configure(transport.TLSClientConfig); err != nil {
		return nil, err
	}
	if r.workload == nil {
		transport.Proxy = http.ProxyFromEnvironment
		transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	} else {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return r.workload.dial(ctx, r.service)
		}
	}
	return &Connection{route: r, transport: transport}, nil
}

// URL is the address to send requests to. That of a Service works only through this connection.
func (c *Connection) URL() string {
	return c.route.scheme + "://" + c.route.host
}

// String says how LINSTOR is reached.
func (c *Connection) String() string {
	way := c.URL()
	if c.route.workload != nil {
		way = "port-forward to Service " + c.route.service.String()
	}
	switch {
	case c.route.tls.certificate != "":
		way += ", mutual TLS"
	case c.route.scheme == "https":
		way += ", TLS"
	}
	if c.route.token != "" {
		way += ", bearer token"
	}
	return way
}

// RoundTrip sends one request.
func (c *Connection) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != c.route.scheme || req.URL.Host != c.route.host {
		_ = cmp.Or[io.ReadCloser](req.Body, http.NoBody).Close()
		return nil, fmt.Errorf("the connection to %s carries no request to %s://%s", c.URL(), req.URL.Scheme, req.URL.Host)
	}
	req = req.Clone(req.Context())
	req.Close = req.Close || c.closed.Load()
	if c.route.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.route.token)
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		// The idle connections lead to the same place, and each would cost another timeout.
		c.transport.CloseIdleConnections()
		return nil, tidyError{cause: err, token: c.route.token}
	}
	return c.redacted(resp)
}

// redacted cleans a reply's messages, since they end up in logs, events and status. A success can carry errors too.
func (c *Connection) redacted(resp *http.Response) (*http.Response, error) {
	original, limit, clean := resp.Body, int64(maxErrorBytes), redact
	defer original.Close()
	if resp.StatusCode < http.StatusMultipleChoices {
		limit, clean = linstor.MaxReplyBytes+1, redactMessages
	}
	body, err := io.ReadAll(io.LimitReader(original, limit))
	if err != nil {
		return nil, tidyError{cause: err, token: c.route.token}
	}
	if location := resp.Header.Get("Location"); location != "" {
		resp.Header.Set("Location", redact(location, c.route.token))
	}
	cleaned := clean(string(body), c.route.token)
	resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(cleaned)), int64(len(cleaned))
	return resp, nil
}

// Close lets go of the network connections. A pass that is under way can finish: its requests
// still work, but leave nothing open.
func (c *Connection) Close() {
	c.closed.Store(true)
	c.transport.CloseIdleConnections()
}
