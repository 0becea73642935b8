package connect

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	tunnelling "k8s.io/apimachinery/pkg/util/portforward"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/websocket"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/decant-project/decant/internal/text"
)

// upgrade returns a connection that speaks SPDY with a pod's kubelet. Like kubectl it tries WebSocket first, since
// many proxies pass nothing else. client-go's own dialers take no context, so a silent server would hold them for ever.
func (w *workload) upgrade(ctx context.Context, address string) (net.Conn, error) {
	conn, err := w.upgradeToWebSocket(ctx, address)
	if httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) {
		return w.upgradeToSPDY(ctx, address)
	}
	return conn, err
}

func (w *workload) upgradeToWebSocket(ctx context.Context, address string) (net.Conn, error) {
	transport, holder, err := websocket.RoundTripperFor(w.config)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	conn, err := websocket.Negotiate(transport, holder, req, tunnelling.WebsocketsSPDYTunnelingPortForwardV1)
	if err != nil {
		return nil, err
	}
	return portforward.NewTunnelingConnection("decant", conn), nil
}

func (w *workload) upgradeToSPDY(ctx context.Context, address string) (net.Conn, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set(httpstream.HeaderConnection, httpstream.HeaderUpgrade)
	req.Header.Set(httpstream.HeaderUpgrade, spdy.HeaderSpdy31)
	req.Header.Set(httpstream.HeaderProtocolVersion, portforward.PortForwardProtocolV1Name)
	resp, err := w.upgrades.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if stream, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		return upgraded{ReadWriteCloser: stream}, nil
	}
	defer resp.Body.Close()

	// The status code alone says enough if the body cannot be read.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil {
		status.Message = string(body)
	}
	return nil, fmt.Errorf("the API server answered %s: %s", text.Line(resp.Status, maxCauseLen), text.Line(status.Message, maxCauseLen))
}

// upgraded is what is left of an HTTP connection that has switched protocols.
type upgraded struct {
	io.ReadWriteCloser
	virtualConn
}
