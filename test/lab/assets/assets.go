// Package assets finds etcd and the Kubernetes programs for the lab, and fetches them if need be.
package assets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/decant-project/decant/test/lab/filelock"
	"github.com/decant-project/decant/test/lab/process"
)

const (
	kubernetesMinor   = "1.34"
	kubernetesRelease = "v" + kubernetesMinor + ".3"
	etcdRelease       = "v3.6.5"

	// completeMarker is written last, so that an interrupted installation is never used.
	completeMarker = ".complete"
)

var kubernetesPrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}

// Sources says where the programs may come from. The first of Dir, Conda and Releases that is set is used.
type Sources struct {
	// Dir is a folder that already holds the programs.
	Dir string
	// Conda is the path of micromamba, mamba or conda.
	Conda string
	// Releases are the download sites of Kubernetes and etcd.
	Releases Releases
	// Cache is the folder that keeps what was fetched. Any number of labs may share it.
	Cache string
}

// FromEnvironment returns the sources that LAB_ASSETS, PATH and the user's cache folder give.
func FromEnvironment() (Sources, error) {
	if dir := os.Getenv("LAB_ASSETS"); dir != "" {
		return Sources{Dir: dir}, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return Sources{}, fmt.Errorf("finding a place for the Kubernetes programs (LAB_ASSETS is not set): %w", err)
	}
	sources := Sources{Cache: filepath.Join(cache, "decant", "lab"), Releases: officialReleases}
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			sources.Conda = path
			break
		}
	}
	return sources, nil
}

// Find returns the absolute path of a folder that holds all the programs. It tells progress before it fetches any.
func (s Sources) Find(ctx context.Context, progress io.Writer) (string, error) {
	switch {
	case s.Dir != "":
		if err := checkPrograms(s.Dir); err != nil {
			return "", fmt.Errorf("LAB_ASSETS: %w", err)
		}
		return filepath.Abs(s.Dir)
	case s.Conda != "":
		return s.cached(ctx, "conda-forge-"+kubernetesMinor, func(prefix string) error {
			fmt.Fprintf(progress, "Installing Kubernetes %s and etcd from conda-forge into %s\n", kubernetesMinor, prefix)
			return s.installFromCondaForge(ctx, prefix)
		})
	default:
		return s.cached(ctx, "releases-"+kubernetesRelease+"-"+etcdRelease, func(prefix string) error {
			fmt.Fprintf(progress, "Downloading Kubernetes %s and etcd %s into %s\n", kubernetesRelease, etcdRelease, prefix)
			return s.Releases.download(ctx, filepath.Join(prefix, "bin"))
		})
	}
}

// cached returns the bin folder of the named installation, and calls install first unless that is whole.
func (s Sources) cached(ctx context.Context, name string, install func(prefix string) error) (string, error) {
	if err := os.MkdirAll(s.Cache, 0o755); err != nil {
		return "", fmt.Errorf("making the cache for the Kubernetes programs: %w", err)
	}
	prefix := filepath.Join(s.Cache, name)
	lock, err := filelock.Lock(ctx, prefix+".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()

	bin, marker := filepath.Join(prefix, "bin"), filepath.Join(prefix, completeMarker)
	if _, err := os.Stat(marker); err == nil && checkPrograms(bin) == nil {
		return bin, nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", fmt.Errorf("removing an unfinished installation: %w", err)
	}
	if err = install(prefix); err == nil {
		err = checkPrograms(bin)
	}
	if err != nil {
		return "", fmt.Errorf("fetching the Kubernetes programs (to use your own, set LAB_ASSETS to their folder): %w", err)
	}
	return bin, os.WriteFile(marker, nil, 0o644)
}

func (s Sources) installFromCondaForge(ctx context.Context, prefix string) error {
	group, err := process.NewGroup()
	if err != nil {
		return err
	}
	defer group.Stop()

	conda, err := group.Start(filepath.Base(s.Conda), prefix+".log",
		s.Conda, "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", "--override-channels",
		"kubernetes-server="+kubernetesMinor, "kubernetes-client="+kubernetesMinor, "etcd")
	if err != nil {
		return err
	}
	return conda.Wait(ctx)
}

func checkPrograms(dir string) error {
	var missing []string
	for _, name := range append([]string{"etcd"}, kubernetesPrograms...) {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil || info.IsDir() || info.Mode()&0o111 == 0 {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return errors.New(dir + " has no executable " + strings.Join(missing, ", "))
	}
	return nil
}
