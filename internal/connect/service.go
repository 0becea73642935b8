package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ToService returns a transport that carries each request to a ready pod of any Service, in a port-forward of its own.
func ToService(ctx context.Context, config *rest.Config, key client.ObjectKey, port int32) (http.RoundTripper, error) {
	w, err := newWorkload(config)
	if err != nil {
		return nil, err
	}
	service := &corev1.Service{}
	if err := w.reader.Get(ctx, key, service); err != nil {
		return nil, fmt.Errorf("reading Service %s: %w", key, tidyError{cause: err})
	}
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port })
	if i < 0 || len(service.Spec.Selector) == 0 {
		return nil, fmt.Errorf("the Service %s must have a selector and the port %d", key, port)
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := w.dial(ctx, portOf(service, i))
		if err != nil {
			return nil, tidyError{cause: err}
		}
		return conn, nil
	}
	return &http.Transport{DialContext: dial, DisableKeepAlives: true}, nil
}

// Unreached makes the error of a request fit for a status. net/http's own errors can quote what the server has sent.
func Unreached(err error) error {
	var network *net.OpError
	var certificate *tls.CertificateVerificationError
	if errors.As(err, &network) || errors.As(err, &certificate) || errors.As(err, &tidyError{}) {
		return tidyError{cause: err}
	}
	return errors.New("there was no HTTP reply; check the address and the port")
}
