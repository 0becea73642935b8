// Package lab runs decant against real Kubernetes and Cluster API programs, with simulated hosts and a
// simulated LINSTOR, while the referee watches. It needs neither containers nor root.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/decant-project/decant/test/lab/assets"
	"github.com/decant-project/decant/test/lab/controlplane"
	"github.com/decant-project/decant/test/lab/linstorpod"
	"github.com/decant-project/decant/test/lab/process"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/referee"
	"github.com/decant-project/decant/test/standin"
	"github.com/decant-project/decant/test/standin/infra"
	"github.com/decant-project/decant/test/world"
)

// Real and Simulated name the parts of a lab, for wherever its results are shown.
const (
	Real      = "etcd, kube-apiserver, kube-controller-manager, kube-scheduler, Cluster API, decant"
	Simulated = "LINSTOR and DRBD, hosts and kubelets, the CSI driver, the affinity controller, the Piraeus operator, KubeVirt"
)

const (
	// startTimeout is far more than a start takes, so that a busy machine still gets there.
	startTimeout = 5 * time.Minute
	// watchLag is how much later than a change in LINSTOR the referee may hear of one in Kubernetes.
	watchLag = 3 * time.Second
)

// ErrStopped is the cause with which the context of a lab ends if nothing went wrong.
var ErrStopped = errors.New("the lab has stopped")

// Options describe a lab.
type Options struct {
	// World must be complete.
	World *world.World
	// Dir gets lab.json, the kubeconfigs and the logs. It is made if need be.
	Dir string
	// Checkout is decant's source tree, in which `make lab-programs` has run.
	Checkout string
	// Progress is told of each step of the start.
	Progress io.Writer
	// External, if set, is a real LINSTOR at ExternalURL. The lab then has no simulator, no referee and no
	// lab.json, and takes no commands.
	External    standin.External
	ExternalURL string
}

// Lab is a running lab.
type Lab struct {
	Management, Workload *controlplane.Cluster
	Linstor              *linstorsim.Server
	Referee              *referee.Referee
	// LinstorPod is nil unless the world has one.
	LinstorPod *linstorpod.Controller
	// Manager is decant, or nil if the world does not start it or runs it in pods. The lab goes on if it ends.
	Manager *process.Process
	World   *world.World
	// Dir is absolute.
	Dir  string
	Info Info

	plane    *controlplane.Plane
	standins *standin.StandIns
	log      *log.Logger
	// changed holds a token if the stand-ins have something new to look at.
	changed chan struct{}

	life     context.Context
	end      context.CancelCauseFunc
	routines sync.WaitGroup
	cleanups []func() error
}

// Start returns when the world is ready: its pods run and, if decant runs, its Machines are hooked.
// ctx bounds only the start. If that fails, nothing is left running; if not, the caller must call Stop.
func Start(ctx context.Context, options Options) (*Lab, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	l := &Lab{World: options.World, Dir: dir, changed: make(chan struct{}, 1)}
	l.life, l.end = context.WithCancelCause(context.WithoutCancel(ctx))

	ctx, cancel := l.WhileRunning(ctx)
	defer cancel()
	if err := l.start(ctx, options); err != nil {
		return nil, errors.Join(err, l.Stop())
	}
	return l, nil
}

// Stop ends all that the lab started, and removes lab.json. The logs stay. It may be called again.
func (l *Lab) Stop() error {
	l.end(ErrStopped)
	l.routines.Wait()
	var err error
	for _, cleanup := range slices.Backward(l.cleanups) {
		err = errors.Join(err, cleanup())
	}
	l.cleanups = nil
	return err
}

// WhileRunning returns a context that also ends when the lab stops or one of its programs crashes.
// Its cause then says which.
func (l *Lab) WhileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	forget := context.AfterFunc(l.life, func() { cancel(context.Cause(l.life)) })
	return ctx, func() {
		forget()
		cancel(nil)
	}
}

// StandIns returns the stand-ins, for a caller that changes the world while the lab runs.
func (l *Lab) StandIns() *standin.StandIns { return l.standins }

// StartManager runs one more decant, with the log NAME.log.
func (l *Lab) StartManager(name string) (*process.Process, error) {
	return l.plane.StartManager(name)
}

func (l *Lab) start(ctx context.Context, options Options) error {
	checkout, err := checkPrograms(options.Checkout, *l.World.Manager)
	if err != nil {
		return err
	}
	if err := l.claimDir(); err != nil {
		return err
	}
	if l.log, err = l.openLog("lab"); err != nil {
		return err
	}
	sources, err := assets.FromEnvironment()
	if err != nil {
		return err
	}
	programs, err := sources.Find(ctx, options.Progress)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("not ready after %s", startTimeout))
	defer cancel()

	fmt.Fprintln(options.Progress, "Starting etcd, the Kubernetes control planes and Cluster API")
	l.plane, err = controlplane.Start(ctx, controlplane.Options{
		Dir: l.Dir, Assets: programs, Checkout: checkout,
		Scheme: standin.NewScheme(), ManagementCRDs: infra.CRDs(), SelfManaged: l.World.SelfManaged, OnCrash: l.end,
	})
	if err != nil {
		return err
	}
	l.onStop(l.plane.Stop)
	l.Management, l.Workload = l.plane.Management, l.plane.Workload
	l.Info = Info{
		ManagementKubeconfig: l.Management.Kubeconfig, WorkloadKubeconfig: l.Workload.Kubeconfig,
		Kubectl: l.plane.Kubectl(), ManagerCommand: l.plane.ManagerCommand(),
	}

	fmt.Fprintln(options.Progress, "Creating the Cluster, its nodes, volumes and pods")
	if err := l.startWorld(ctx, options); err != nil {
		return err
	}
	if err := l.awaitReady(ctx); err != nil || options.External != nil {
		return err
	}
	return l.publish()
}

// startSimulator returns the URL that goes in the policy.
func (l *Lab) startSimulator(ctx context.Context) (policyURL string, err error) {
	l.Linstor = linstorsim.New(standin.SimulatorOptions(l.World, clock.RealClock{}))
	l.Referee = referee.New(referee.Options{World: l.World, Linstor: l.Linstor, Clock: clock.RealClock{}, Lag: watchLag})
	if l.Info.LinstorURL, err = l.serveLinstor(); err != nil {
		return "", err
	}
	if l.World.LinstorPod != "" {
		return "", l.startLinstorPod(ctx)
	}
	return l.Info.LinstorURL, nil
}

func (l *Lab) startWorld(ctx context.Context, options Options) (err error) {
	policyURL := options.ExternalURL
	if options.External == nil {
		if policyURL, err = l.startSimulator(ctx); err != nil {
			return err
		}
	}
	l.standins = standin.New(standin.Options{
		World: l.World, Management: l.Management.Client, Workload: l.Workload.Client,
		Linstor: l.Linstor, External: options.External, LinstorURL: policyURL, Clock: clock.RealClock{}, Leases: true,
	})

	if err := l.watch(ctx, l.Management, referee.ManagementKinds()); err != nil {
		return fmt.Errorf("watching the management cluster: %w", err)
	}
	if err := l.watch(ctx, l.Workload, referee.WorkloadKinds()); err != nil {
		return fmt.Errorf("watching the workload cluster: %w", err)
	}
	if l.World.StartsWithKubeVirt() {
		if err := l.serveKubeVirt(ctx); err != nil {
			return err
		}
	}
	if err := l.createKubeconfigSecret(ctx); err != nil {
		return err
	}
	if err := l.standins.Seed(ctx); err != nil {
		return fmt.Errorf("creating the world: %w", err)
	}
	l.routines.Go(l.runStandins)

	if *l.World.Manager && l.World.SelfManaged {
		l.followManagerPods()
	} else if *l.World.Manager {
		l.Manager, err = l.StartManager("manager")
	}
	return err
}

func (l *Lab) awaitReady(ctx context.Context) error {
	ctx, cancel := l.WhileManagerRuns(ctx)
	defer cancel()
	return controlplane.Await(ctx, "the world (the logs are in "+l.Dir+")", func(ctx context.Context) error {
		waitingFor, err := l.standins.Ready(ctx)
		if err == nil && waitingFor != "" {
			return errors.New(waitingFor)
		}
		if err == nil && l.LinstorPod != nil {
			_, err = l.LinstorPod.ReadyPod(ctx)
		}
		return err
	})
}

// WhileManagerRuns returns a context that also ends, with the cause, if the lab's own decant crashes.
func (l *Lab) WhileManagerRuns(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if manager := l.Manager; manager != nil {
		go func() {
			if err := manager.WaitForCrash(); err != nil {
				cancel(err)
			}
		}()
	}
	return ctx, func() { cancel(nil) }
}

func (l *Lab) onStop(cleanup func() error) {
	l.cleanups = append(l.cleanups, cleanup)
}

func (l *Lab) openLog(name string) (*log.Logger, error) {
	file, err := os.Create(filepath.Join(l.Dir, name+".log"))
	if err != nil {
		return nil, err
	}
	l.onStop(file.Close)
	return log.New(file, "", log.Ltime|log.Lmicroseconds), nil
}

// checkPrograms returns the absolute path of a checkout that holds what the lab runs.
func checkPrograms(checkout string, withManager bool) (string, error) {
	needed := []string{"config/default", "bin/cluster-api-manager", "bin/cluster-api-crds.yaml", "bin/cluster-api-webhooks.yaml"}
	if withManager {
		needed = append(needed, "bin/manager")
	}
	for _, path := range needed {
		if _, err := os.Stat(filepath.Join(checkout, path)); err != nil {
			return "", fmt.Errorf("%w; run `make lab-programs` in decant's source tree", err)
		}
	}
	return filepath.Abs(checkout)
}
