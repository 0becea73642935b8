package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/decant-project/decant/internal/cli/app"
)

const help = `Show the queue, and each node's blockers and progress. It reads the
NodeEvacuations, so it needs only the management cluster. It warns if no manager
runs, or a Machine is not protected.

A held Machine that the manager has not reported on is Unknown. A node in
maintenance is Completed while it is handed over, and Ended once it is back.
Finished nodes stay in view for an hour; --all, or naming the node, shows older
ones. A long copy is reported once a minute, so its bar moves in steps. In JSON
its rate and its end are bytesPerSecond and estimatedEnd.

--watch redraws a terminal. Into a pipe it writes a report after each change, as
a stream of documents with -o.

Without --wait the exit code is 0 even if a node is blocked. --wait prints the
status when the wait is over, and exits with:

  0  done: no Machine is outdated, being deleted or without a Node, so that a
     rollout is through, and each maintenance is handed over or has ended
  2  blocked: a node needs a person. It gives the manager 40 seconds to notice
     a remedy that was just applied
  3  timed out, with nothing blocked
  1  an error or an interrupt; or a node went without proof (Skipped); or the
     named node has nothing to wait for, or its request was withdrawn during the
     wait or before its turn

To take a node down, go by kubectl decant drain: 0 can also mean that it is back.
It knows of a rollout or a scale-down only once Cluster API has begun it. With
the strategy OnDelete, outdated Machines keep it waiting until you delete them.
To select the records themselves by node:

  kubectl get nodeevacuations -l decant.cluster.x-k8s.io/node=worker-3
  kubectl get nodeevacuations --field-selector spec.nodeName=worker-3

Rights: list nodeevacuations and nodemaintenances. Optional: list deployments and
leases, to tell whether a manager runs.`

type options struct {
	watch, wait, all  bool
	interval, timeout time.Duration
}

// Command is kubectl decant status.
func Command(a *app.App) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "status [NODE]",
		Short: "Show the queue, and each node's blockers and progress",
		Long:  help,
		Example: `  kubectl decant status --cluster prod --watch
  kubectl decant status worker-3 --wait --timeout 2h`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: app.FirstArgument(a.CompleteNodes),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Keep the status up to date until interrupted")
	cmd.Flags().BoolVar(&o.wait, "wait", false, "Wait until all is done or a node is blocked, and tell which by the exit code")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "How long --wait waits; 0 is for ever")
	cmd.Flags().DurationVar(&o.interval, "interval", time.Second, "How often --watch and --wait look")
	cmd.Flags().BoolVar(&o.all, "all", false, "Also show the removals that finished over an hour ago, and the warnings that each ended with")
	a.AddAllNamespacesFlag(cmd)
	return cmd
}

func (o *options) run(ctx context.Context, a *app.App, args []string) (err error) {
	switch {
	case o.interval < minInterval:
		return fmt.Errorf("--interval must be at least %s", minInterval)
	case o.timeout < 0:
		return errors.New("--timeout must not be negative")
	case o.timeout > 0 && !o.wait:
		return errors.New("--timeout needs --wait")
	case o.wait && len(args) == 1 && args[0] == "":
		return errors.New("the name of the node is empty")
	}
	reader := &statusReader{all: o.all}
	if reader.scope, err = a.ReadScope(ctx); err != nil {
		return err
	}
	if len(args) == 1 {
		reader.node = args[0]
	}
	first, err := reader.report(ctx, a.Clock.Now())
	switch {
	case err != nil:
		return err
	case len(args) == 1 && len(first.Clusters)+len(first.Warnings)+len(first.requests) == 0:
		return fmt.Errorf("no Machine or NodeEvacuation %s is for a node named %q", reader.scope.Where(), reader.node)
	case o.wait && len(reader.scope.ChosenClusters()) == 0:
		return errors.New("there is no Cluster " + reader.scope.Where())
	case o.watch || o.wait:
		return o.follow(ctx, a, reader, first)
	default:
		return a.Print(first)
	}
}
