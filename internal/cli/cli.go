// Package cli is the kubectl decant plugin. It decides nothing about storage: for that it asks the manager's own planner.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"
)

// The exit codes.
const (
	exitOK      = 0
	exitError   = 1
	exitBlocked = 2
)

// errBlocked ends a command that has already said what is in the way.
var errBlocked = errors.New("blocked")

// Clock tells the time, and paces a watch.
type Clock interface {
	clock.PassiveClock
	After(time.Duration) <-chan time.Time
}

// Env is all that the plugin knows of the world outside.
type Env struct {
	Version  string
	In       io.Reader
	Out, Err io.Writer
	// Interactive says that a person is typing into In.
	Interactive bool
	// TerminalSize returns zeros unless Out is a terminal.
	TerminalSize func() (width, height int)
	Getenv       func(string) string
	Clock        Clock
	Servers      Servers
}

// app is one run of the plugin.
type app struct {
	Env
	// stdout and stderr are Out and Err, with control characters escaped. Only a page is written to Out itself.
	stdout, stderr io.Writer

	cluster            string
	allNamespaces      bool
	linstorURL         string
	workloadKubeconfig string
	format             format
	yes                bool
}

// Run carries out a command line, and returns the exit code.
func Run(ctx context.Context, args []string, env Env) int {
	a := &app{Env: env, stdout: escaper{to: env.Out}, stderr: escaper{to: env.Err}}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for the process's own
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitOK
	case errors.Is(err, errBlocked):
		return exitBlocked
	default:
		fmt.Fprintln(a.stderr, "error:", oneLine(strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; ")))
		return exitError
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-decant",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl decant"},
		Short:       "Preview, watch and steer the removal and maintenance of nodes that hold LINSTOR volumes",
		Long: `Preview, watch and steer the removal and maintenance of nodes that hold LINSTOR volumes.

Point it at the management cluster. It reaches each workload cluster with the
kubeconfig that Cluster API keeps for it.`,
		SilenceErrors: true, SilenceUsage: true, DisableSuggestions: true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	a.Servers.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&a.cluster, "cluster", "", "The name of the Cluster API Cluster, or Local for that of a local policy")
	root.PersistentFlags().VarP(&a.format, "output", "o", "Print json or yaml in place of text")
	completeFlag(root, "cluster", a.completeClusters)
	completeFlag(root, "output", cobra.FixedCompletions([]string{formatJSON, formatYAML}, cobra.ShellCompDirectiveNoFileComp))

	root.AddCommand(
		a.planCommand(), a.statusCommand(), a.checkCommand(), a.drainCommand(), a.undrainCommand(), a.pauseCommand(), a.resumeCommand(),
		a.acceptLossCommand(), a.forgiveCommand(), a.unhookCommand(), a.versionCommand(),
	)
	return root
}

func (a *app) addStorageFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.linstorURL, "linstor-url", "",
		"Reach LINSTOR at this address, without credentials, and not as the policy or Piraeus's defaults say")
	cmd.Flags().StringVar(&a.workloadKubeconfig, "workload-kubeconfig", "",
		"Reach the workload cluster with this kubeconfig file, and not with the Cluster's Secret")
}

func (a *app) addAllNamespacesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&a.allNamespaces, "all-namespaces", "A", false, "Cover every namespace")
}

func (a *app) addYesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "Do not ask")
}

type versionReport struct {
	Version string `json:"version"`
}

func (v versionReport) render(p *page) { p.line("kubectl-decant " + v.Version) }

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the plugin's version", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error { return a.print(versionReport{Version: a.Version}) },
	}
}
