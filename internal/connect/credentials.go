package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
)

// The keys are fixed, so that a policy cannot have some other entry of a Secret sent as a token.
const (
	caKey    = "ca.crt"
	tokenKey = "token"
)

// tlsMaterial is PEM. Any part may be empty.
type tlsMaterial struct {
	ca, certificate, key string
	// source names the Secret, for errors.
	source string
}

func (m tlsMaterial) configure(config *tls.Config) error {
	if m.ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(m.ca)) {
			return fmt.Errorf("the CA that goes with %s is not a PEM certificate", m.source)
		}
	}
	if m.certificate == "" && m.key == "" {
		return nil
	}
	pair, err := tls.X509KeyPair([]byte(m.certificate), []byte(m.key))
	if err != nil {
		// The parser's error can quote its input.
		return fmt.Errorf("%s and %s of %s are not a PEM certificate and its key", corev1.TLSCertKey, corev1.TLSPrivateKeyKey, m.source)
	}
	// Go would withhold a certificate whose issuer the server does not list, and the refusal would then mislead.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return nil
}

func (f finder) tlsSecret(ctx context.Context, ref v1alpha1.SecretReference) (tlsMaterial, error) {
	data, source, err := f.secret(ctx, ref)
	if err != nil {
		return tlsMaterial{}, err
	}
	material := tlsMaterial{
		ca: string(data[caKey]), certificate: string(data[corev1.TLSCertKey]), key: string(data[corev1.TLSPrivateKeyKey]), source: source,
	}
	if material.ca == "" && material.certificate == "" {
		return tlsMaterial{}, fmt.Errorf("%s has neither %s nor %s", source, caKey, corev1.TLSCertKey)
	}
	return material, nil
}

func (f finder) token(ctx context.Context) (string, error) {
	data, source, err := f.secret(ctx, f.access.TokenSecretRef)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(data[tokenKey]))
	if token == "" {
		return "", fmt.Errorf("%s has no key %q", source, tokenKey)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("the token in %s is not one word of printable ASCII", source)
	}
	return token, nil
}

// secret returns the data of a Secret, and its name as errors give it.
func (f finder) secret(ctx context.Context, ref v1alpha1.SecretReference) (map[string][]byte, string, error) {
	reader, key, cluster := f.management, client.ObjectKey{Namespace: f.namespace, Name: ref.Name}, "management"
	if ref.Cluster == v1alpha1.WorkloadCluster {
		reader, key.Namespace, cluster = f.workload.reader, f.workloadNamespace(), "workload"
	}
	if reader == nil || key.Namespace == "" {
		return nil, "", fmt.Errorf("there is no management cluster to read Secret %s from", ref.Name)
	}
	source := fmt.Sprintf("Secret %s of the %s cluster", key, cluster)
	secret := &corev1.Secret{}
	switch err := reader.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return nil, "", fmt.Errorf("%s does not exist", source)
	case err != nil:
		return nil, "", fmt.Errorf("reading %s: %w", source, err)
	case secret.Type == corev1.SecretTypeServiceAccountToken:
		return nil, "", fmt.Errorf("%s is a service account's, and is not for LINSTOR", source)
	}
	return secret.Data, source, nil
}
