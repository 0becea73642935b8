package assets

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

// Releases are sites laid out as the official download sites are.
type Releases struct {
	KubernetesURL string
	EtcdURL       string
	// OS and Arch select the build, and are spelled as Go spells them.
	OS, Arch string
}

var officialReleases = Releases{
	KubernetesURL: "https://dl.k8s.io/release",
	EtcdURL:       "https://github.com/etcd-io/etcd/releases/download",
	OS:            runtime.GOOS,
	Arch:          runtime.GOARCH,
}

func (r Releases) download(ctx context.Context, bin string) error {
	if r.OS != "linux" {
		return fmt.Errorf("there are no official Kubernetes servers for %s; put micromamba, mamba or conda on PATH", r.OS)
	}
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	for _, name := range kubernetesPrograms {
		url := fmt.Sprintf("%s/%s/bin/%s/%s/%s", r.KubernetesURL, kubernetesRelease, r.OS, r.Arch, name)
		if err := downloadChecked(ctx, url, url+".sha256", filepath.Join(bin, name)); err != nil {
			return err
		}
	}

	folder := fmt.Sprintf("etcd-%s-%s-%s", etcdRelease, r.OS, r.Arch)
	release := r.EtcdURL + "/" + etcdRelease
	archive := filepath.Join(bin, folder+".tar.gz")
	if err := downloadChecked(ctx, release+"/"+folder+".tar.gz", release+"/SHA256SUMS", archive); err != nil {
		return err
	}
	if err := extract(archive, folder+"/etcd", filepath.Join(bin, "etcd")); err != nil {
		return fmt.Errorf("unpacking %s: %w", archive, err)
	}
	return os.Remove(archive)
}

// downloadChecked saves url as target, and keeps it only if it has the SHA-256 that is published at sumsURL.
func downloadChecked(ctx context.Context, url, sumsURL, target string) error {
	want, err := publishedSum(ctx, sumsURL, path.Base(url))
	if err != nil {
		return err
	}
	body, err := get(ctx, url)
	if err != nil {
		return err
	}
	defer body.Close()

	hash := sha256.New()
	err = save(io.TeeReader(body, hash), target)
	if got := hex.EncodeToString(hash.Sum(nil)); err == nil && got != want {
		err = fmt.Errorf("its SHA-256 is %s, but %s says %s", got, sumsURL, want)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("downloading %s: %w", url, err), os.RemoveAll(target))
	}
	return nil
}

// publishedSum reads either form of checksum file: a bare sum, or lines of a sum and a file name.
func publishedSum(ctx context.Context, url, name string) (string, error) {
	body, err := get(ctx, url)
	if err != nil {
		return "", err
	}
	defer body.Close()
	sums, err := io.ReadAll(io.LimitReader(body, 1<<20))
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", url, err)
	}
	for line := range strings.Lines(string(sums)) {
		if fields := strings.Fields(line); len(fields) == 1 || (len(fields) == 2 && fields[1] == name) {
			return fields[0], nil
		}
	}
	return "", fmt.Errorf("%s has no checksum for %s", url, name)
}

func get(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("downloading %s: %s", url, response.Status)
	}
	return response.Body, nil
}

// extract saves one member of a .tar.gz as target.
func extract(archive, member, target string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for members := tar.NewReader(unzipped); ; {
		header, err := members.Next()
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("it holds no %s", member)
		case err != nil:
			return err
		case header.Name == member:
			return save(members, target)
		}
	}
}

func save(content io.Reader, target string) error {
	file, err := os.OpenFile(target, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
