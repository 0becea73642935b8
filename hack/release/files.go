package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const sumsFile = "SHA256SUMS"

// entry is a file in an archive or, if its name ends in a slash, a folder.
type entry struct {
	name    string
	mode    int64
	content []byte
}

// writeTar records neither the time nor the user, so that the same programs always give the same bytes.
func writeTar(w io.Writer, entries ...entry) error {
	archive := tar.NewWriter(w)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Mode: e.mode, Size: int64(len(e.content)), ModTime: time.Unix(0, 0)}
		if strings.HasSuffix(e.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (r *release) writeFile(name string, content []byte) error {
	path := filepath.Join(r.dist, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

func (r *release) sum(name string) (string, error) {
	content, err := os.ReadFile(filepath.Join(r.dist, name))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", sha256.Sum256(content)), nil
}

// writeSums writes what `sha256sum --check` reads.
func (r *release) writeSums(files []string) error {
	var sums bytes.Buffer
	for _, name := range slices.Sorted(slices.Values(files)) {
		sum, err := r.sum(name)
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%s  %s\n", sum, name)
	}
	return r.writeFile(sumsFile, sums.Bytes())
}
