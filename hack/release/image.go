package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func (r *release) imageFile(p platform) string {
	return fmt.Sprintf("decant-image_%s_%s_%s.tar", r.version, p.os, p.arch)
}

// writeImage writes, in the format of `docker save`, the image that the Dockerfile describes. Keep the two alike.
func (r *release) writeImage(p platform, manager []byte) error {
	tag, err := name.NewTag(r.image + ":" + r.version)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: p.os, Architecture: p.arch,
		RootFS: v1.RootFS{Type: "layers"},
		// The user is a number, so that the kubelet can check runAsNonRoot.
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/manager"}},
	})
	if err != nil {
		return err
	}
	layer, err := layerOf(
		entry{name: "etc/", mode: 0o755},
		entry{name: "etc/ssl/", mode: 0o755},
		entry{name: "etc/ssl/certs/", mode: 0o755},
		entry{"etc/ssl/certs/ca-certificates.crt", 0o644, rootCertificates()},
		entry{"manager", 0o755, manager},
	)
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	var archive bytes.Buffer
	if err := tarball.Write(tag, image, &archive); err != nil {
		return err
	}
	return r.writeFile(r.imageFile(p), archive.Bytes())
}

func layerOf(entries ...entry) (v1.Layer, error) {
	var archive bytes.Buffer
	if err := writeTar(&archive, entries...); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}

// rootCertificates returns Mozilla's roots as go.mod pins them. The build host's own could include a private CA.
func rootCertificates() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is trusted only up to a date.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
