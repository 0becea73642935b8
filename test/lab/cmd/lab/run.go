package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/decant-project/decant/test/lab"
	"github.com/decant-project/decant/test/lab/demo"
	"github.com/decant-project/decant/test/world"
)

// The default folders, within the checkout.
const (
	defaultLabDir  = "bin/lab-run"
	defaultDemoDir = "bin/demo-run"
)

var errParentGone = errors.New("the program that started the lab has ended")

func newUpCommand(dir *string) *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run a lab until it is signalled",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := flags.options(*dir, defaultLabDir)
			if err != nil {
				return err
			}
			return flags.run(cmd.Context(), options, func(ctx context.Context, l *lab.Lab) error {
				describe(l)
				go reportManagerCrash(l)
				<-ctx.Done()
				if cause := context.Cause(ctx); !errors.Is(cause, context.Cause(cmd.Context())) {
					return cause
				}
				// A signal is the normal way to end a lab.
				return nil
			})
		},
	}
	flags.addTo(cmd)
	return cmd
}

func newDemoCommand(dir *string) *cobra.Command {
	var flags runFlags
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Start a lab, roll all its pools, show the progress and the verdict, and stop",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := flags.options(*dir, defaultDemoDir)
			if err != nil {
				return err
			}
			return flags.run(cmd.Context(), options, func(ctx context.Context, l *lab.Lab) error {
				ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s", timeout))
				defer cancel()
				return demo.Run(ctx, l, os.Stdout)
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 15*time.Minute, "how long the rollout may take")
	return cmd
}

// runFlags are the flags of the commands that start a lab.
type runFlags struct {
	world          string
	exitWithParent bool
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.world, "world", "", "the world file (default test/worlds/demo.yaml)")
	cmd.Flags().BoolVar(&f.exitWithParent, "exit-with-parent", false, "stop when the program that started this one has ended")
}

func (f *runFlags) options(dir, defaultDir string) (lab.Options, error) {
	checkout, dir, err := locate(dir, defaultDir)
	if err != nil {
		return lab.Options{}, err
	}
	w, err := world.Load(cmp.Or(f.world, filepath.Join(checkout, "test/worlds/demo.yaml")))
	return lab.Options{World: w, Dir: dir, Checkout: checkout, Progress: os.Stdout}, err
}

// run starts a lab, calls use with a context that ends if the lab does, and stops the lab.
func (f *runFlags) run(ctx context.Context, options lab.Options, use func(context.Context, *lab.Lab) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if f.exitWithParent {
		go func() {
			for parent := os.Getppid(); os.Getppid() == parent; {
				time.Sleep(500 * time.Millisecond)
			}
			cancel(errParentGone)
		}()
	}

	fmt.Printf("Real:      %s\nSimulated: %s\nLogs:      %s\n\n", lab.Real, lab.Simulated, options.Dir)
	l, err := lab.Start(ctx, options)
	if err != nil {
		return err
	}
	ctx, release := l.WhileRunning(ctx)
	defer release()
	err = use(ctx, l)
	return errors.Join(err, l.Stop())
}

func describe(l *lab.Lab) {
	fmt.Printf(`
The lab is ready; %[1]s/lab.json describes it. Ctrl-C stops it. In another terminal:

  %[2]s --dir %[1]s roll %[3]s
  %[4]s --kubeconfig %[5]s get nodeevacuations --watch
  %[2]s --dir %[1]s verdict
`, l.Dir, os.Args[0], l.World.Pools[0].Name, l.Info.Kubectl, l.Info.ManagementKubeconfig)
}

// reportManagerCrash does not end the lab: killing decant is one of the things that a lab is for.
func reportManagerCrash(l *lab.Lab) {
	if l.Manager == nil {
		return
	}
	if err := l.Manager.WaitForCrash(); err != nil {
		fmt.Fprintf(os.Stderr, "%v\nThe lab goes on. To start another manager, run managerCommand from lab.json.\n", err)
	}
}

// locate returns the checkout, which is the folder above this program's, and dir or else its default there.
func locate(dir, defaultDir string) (checkout, labDir string, err error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", "", fmt.Errorf("finding decant's source tree: %w", err)
	}
	checkout = filepath.Dir(filepath.Dir(self))
	return checkout, cmp.Or(dir, filepath.Join(checkout, defaultDir)), nil
}
