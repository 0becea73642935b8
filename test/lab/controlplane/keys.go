package controlplane

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// keys are one serving certificate for everything on loopback, and the key that signs service account tokens.
type keys struct {
	// bundle is the serving certificate with its issuer; clients trust it.
	bundle []byte

	certPath, keyPath, signingKeyPath string
}

func generateKeys(dir string) (keys, error) {
	bundle, key, err := cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err != nil {
		return keys{}, fmt.Errorf("generating the serving certificate: %w", err)
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return keys{}, fmt.Errorf("generating the token signing key: %w", err)
	}
	k := keys{
		bundle:         bundle,
		certPath:       filepath.Join(dir, "tls.crt"),
		keyPath:        filepath.Join(dir, "tls.key"),
		signingKeyPath: filepath.Join(dir, "signing.key"),
	}
	return k, errors.Join(
		os.WriteFile(k.certPath, bundle, 0o600),
		os.WriteFile(k.keyPath, key, 0o600),
		os.WriteFile(k.signingKeyPath, signingKey, 0o600),
	)
}
