// Package controlplane runs the real programs of the lab: etcd, a management and a workload cluster,
// the Cluster API core manager, and decant.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/decant-project/decant/test/lab/process"
)

// Options says where the programs are, and where their files go. All paths are absolute.
type Options struct {
	// Dir gets a log for each program, the kubeconfigs, and a folder of state that Stop removes.
	Dir string
	// Assets is the folder that holds etcd and the Kubernetes programs.
	Assets string
	// Checkout is decant's source tree, in which `make lab-programs` has run.
	Checkout string
	// Scheme is the scheme of the clusters' clients. Start adds the kind of CRDs to it.
	Scheme *runtime.Scheme
	// ManagementCRDs are installed beside those of Cluster API and decant.
	ManagementCRDs []*apiextensionsv1.CustomResourceDefinition
	// SelfManaged makes Management and Workload the same cluster.
	SelfManaged bool
	// Bare makes them the same cluster too, and runs no controller in it, not even Cluster API's.
	Bare bool
	// OnCrash is told when a program ends by itself. The caller watches its own managers.
	OnCrash func(error)
}

// Plane is a running set of these programs.
type Plane struct {
	Management, Workload *Cluster

	options   Options
	processes *process.Group
	ports     ports
	keys      keys
}

// Start returns once both clusters are ready and Cluster API's and decant's manifests are installed.
// If it fails, nothing is left running.
func Start(ctx context.Context, options Options) (*Plane, error) {
	if err := apiextensionsv1.AddToScheme(options.Scheme); err != nil {
		return nil, err
	}
	processes, err := process.NewGroup()
	if err != nil {
		return nil, err
	}
	p := &Plane{options: options, processes: processes}
	if err := p.start(ctx); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

// Stop ends every program and removes their state. The logs stay.
func (p *Plane) Stop() error {
	p.processes.Stop()
	p.ports.release()
	return os.RemoveAll(p.statePath())
}

// Kubectl returns the path of kubectl.
func (p *Plane) Kubectl() string { return p.asset("kubectl") }

func (p *Plane) start(ctx context.Context) (err error) {
	// A lab that was killed leaves its state behind.
	if err := os.RemoveAll(p.statePath()); err != nil {
		return err
	}
	if err := os.Mkdir(p.statePath(), 0o700); err != nil {
		return err
	}
	if p.keys, err = generateKeys(p.statePath()); err != nil {
		return err
	}
	etcdURL, err := p.startEtcd(ctx)
	if err != nil {
		return err
	}

	if p.options.SelfManaged || p.options.Bare {
		return p.startManagement(ctx, etcdURL)
	}
	clusters, ctx := errgroup.WithContext(ctx)
	clusters.Go(func() error { return p.startManagement(ctx, etcdURL) })
	clusters.Go(func() error { return p.startWorkload(ctx, etcdURL) })
	return clusters.Wait()
}

func (p *Plane) startEtcd(ctx context.Context) (string, error) {
	addresses, err := p.ports.reserve(2)
	if err != nil {
		return "", err
	}
	clientURL, peerURL := "http://"+addresses[0].String(), "http://"+addresses[1].String()
	err = p.serve("etcd", p.asset("etcd"),
		"--data-dir="+p.statePath("etcd"),
		"--listen-client-urls="+clientURL, "--advertise-client-urls="+clientURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
		// The data is thrown away, and a busy disk should not stall the clusters.
		"--unsafe-no-fsync",
	)
	if err != nil {
		return "", err
	}
	return clientURL, p.awaitHealthy(ctx, "etcd", http.DefaultClient, clientURL+"/health")
}

// serve starts a program that has to run for as long as the plane does.
func (p *Plane) serve(name string, command ...string) error {
	program, err := p.processes.Start(name, p.logPath(name), command...)
	if err != nil {
		return err
	}
	go func() {
		if err := program.WaitForCrash(); err != nil {
			p.options.OnCrash(err)
		}
	}()
	return nil
}

func (p *Plane) awaitHealthy(ctx context.Context, name string, client *http.Client, url string) error {
	return Await(ctx, fmt.Sprintf("%s (see %s)", name, p.logPath(name)), func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", url, response.Status)
		}
		_, err = io.Copy(io.Discard, response.Body)
		return err
	})
}

// Await calls attempt until it succeeds. If ctx ends first, the error says what was awaited and what was amiss.
func Await(ctx context.Context, what string, attempt func(context.Context) error) error {
	var amiss error
	err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := attempt(ctx)
		// An attempt that was cut short says less than the one before it.
		if ctx.Err() == nil || amiss == nil {
			amiss = err
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w: %w", what, amiss, context.Cause(ctx))
	}
	return nil
}

func (p *Plane) asset(name string) string { return filepath.Join(p.options.Assets, name) }

func (p *Plane) checkoutPath(path string) string { return filepath.Join(p.options.Checkout, path) }

func (p *Plane) logPath(name string) string { return filepath.Join(p.options.Dir, name+".log") }

func (p *Plane) statePath(names ...string) string {
	return filepath.Join(p.options.Dir, "lab-state", filepath.Join(names...))
}
