// Package cli is the kubectl decant plugin. Each job is a package below it. It decides nothing itself: plan asks the manager's own decide.Decide.
package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decant-project/decant/internal/cli/app"
	"github.com/decant-project/decant/internal/cli/check"
	"github.com/decant-project/decant/internal/cli/drain"
	"github.com/decant-project/decant/internal/cli/page"
	"github.com/decant-project/decant/internal/cli/plan"
	"github.com/decant-project/decant/internal/cli/status"
	"github.com/decant-project/decant/internal/cli/steer"
	"github.com/decant-project/decant/internal/cli/unhook"
)

// The exit codes.
const (
	exitOK      = 0
	exitError   = 1
	exitBlocked = 2
)

// Run carries out a command line, and returns the exit code.
func Run(ctx context.Context, args []string, env app.Env) int {
	a := app.New(env)
	root := rootCommand(a)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for the process's own
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitOK
	case errors.Is(err, app.ErrBlocked):
		return exitBlocked
	default:
		fmt.Fprintln(a.Stderr, "error:", page.OneLine(strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; ")))
		return exitError
	}
}

func rootCommand(a *app.App) *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-decant",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl decant"},
		Short:       "Preview, watch and steer the removal and maintenance of nodes that hold LINSTOR volumes",
		Long: `Preview, watch and steer the removal and maintenance of nodes that hold LINSTOR volumes.

Point it at the management cluster. It reaches each workload cluster with the
kubeconfig that Cluster API keeps for it.`,
		SilenceErrors: true, SilenceUsage: true, DisableSuggestions: true,
	}
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	a.Servers.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&a.Cluster, "cluster", "", "The name of the Cluster API Cluster, or Local for that of a local policy")
	root.PersistentFlags().VarP(&a.Format, "output", "o", "Print json or yaml in place of text")
	app.CompleteFlag(root, "cluster", a.CompleteClusters)
	app.CompleteFlag(root, "output", cobra.FixedCompletions([]string{app.FormatJSON, app.FormatYAML}, cobra.ShellCompDirectiveNoFileComp))

	root.AddCommand(
		plan.Command(a), status.Command(a), check.Command(a), drain.Command(a), drain.UndrainCommand(a), steer.PauseCommand(a), steer.ResumeCommand(a),
		steer.AcceptLossCommand(a), steer.ForgiveCommand(a), unhook.Command(a), versionCommand(a),
	)
	return root
}

type versionReport struct {
	Version string `json:"version"`
}

func (v versionReport) Render(p *page.Page) { p.Line("kubectl-decant " + v.Version) }

func versionCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the plugin's version", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error { return a.Print(versionReport{Version: a.Version}) },
	}
}
