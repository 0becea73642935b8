// Package demo rolls the pools of a lab, shows the progress, and has the referee judge the result.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/lab"
)

const (
	refreshPeriod = 500 * time.Millisecond
	// settleTimeout is how long decant has to tidy up after the last old Machine has gone.
	settleTimeout = 2 * time.Minute
)

// Run replaces every Machine of every pool. It returns an error if a promise was broken,
// if the rollout did not finish, or if the end state is wrong.
func Run(ctx context.Context, l *lab.Lab, out io.Writer) error {
	ctx, cancel := l.WhileManagerRuns(ctx)
	defer cancel()

	fmt.Fprintln(out, "\nBefore the rollout:")
	printVolumes(l, out)
	for _, pool := range l.World.Pools {
		fmt.Fprintf(out, "Rolling pool %s: Cluster API replaces %s.\n", pool.Name, strings.Join(pool.Nodes, ", "))
		if err := l.Roll(ctx, pool.Name); err != nil {
			return errors.Join(err, context.Cause(ctx))
		}
	}
	fmt.Fprintln(out)

	began := time.Now()
	unfinished := follow(ctx, l, newDisplay(out), began)
	if unfinished == nil {
		fmt.Fprintf(out, "\nAfter the rollout, which took %s:\n", time.Since(began).Round(time.Second))
		unfinished = awaitEndState(ctx, l)
		printVolumes(l, out)
	} else {
		fmt.Fprintln(out)
	}

	// Not a fault: in some worlds a pod's new node cannot take a replica.
	for _, pod := range l.Referee.RemotePods() {
		fmt.Fprintf(out, "Note:      %s.\n", pod)
	}
	broken := l.Verdict()
	if broken == nil {
		fmt.Fprintln(out, "Verdict:   no promise was broken.")
	} else {
		fmt.Fprintf(out, "Verdict:   %v\n", broken)
		broken = errors.New("a promise was broken")
	}
	if unfinished == nil {
		fmt.Fprintln(out, "End state: every old Machine is gone, every volume is whole, every pod runs, and nothing is left behind.")
	} else {
		fmt.Fprintln(out, "End state: NOT REACHED.")
	}
	fmt.Fprintf(out, "Simulated: %s.\n", lab.Simulated)
	return errors.Join(broken, unfinished)
}

// follow shows the NodeEvacuations until the rollout is over.
func follow(ctx context.Context, l *lab.Lab, display display, began time.Time) error {
	for {
		// Asked first, so that the last records shown are the final ones.
		left := l.CheckRolledOut(ctx)
		var records v1alpha1.NodeEvacuationList
		var machines clusterv1.MachineList
		if err := errors.Join(l.Management.Client.List(ctx, &records), l.Management.Client.List(ctx, &machines)); err != nil {
			left = cmp.Or(left, err)
		} else {
			display.show(time.Since(began), activityOf(machines.Items), nodesOf(l.World, records.Items))
		}
		if left == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the rollout did not finish: %w: %w", left, context.Cause(ctx))
		case <-time.After(refreshPeriod):
		}
	}
}

// awaitEndState gives decant time to tidy up, unless the run has failed anyway.
func awaitEndState(ctx context.Context, l *lab.Lab) error {
	var faults []string
	// However the wait ends, faults says whether the end state was reached.
	_ = wait.PollUntilContextTimeout(ctx, refreshPeriod, settleTimeout, true, func(context.Context) (bool, error) {
		faults = l.Referee.Unfinished()
		return len(faults) == 0 || len(l.Referee.Verdict()) > 0, nil
	})
	if len(faults) == 0 {
		return nil
	}
	return errors.Join(errors.New("the end state is wrong:\n  "+strings.Join(faults, "\n  ")), context.Cause(ctx))
}

// printVolumes shows the simulator's own state, not what decant reports.
func printVolumes(l *lab.Lab, out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "  RESOURCE\tUP TO DATE ON\tTIEBREAKER\tIN USE ON")
	for _, definition := range l.Linstor.Definitions() {
		var inUse []string
		for _, replica := range definition.Replicas {
			if replica.InUse {
				inUse = append(inUse, replica.Node)
			}
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", definition.Name, cell(definition.GoodNodes()), cell(definition.TiebreakerNodes()), cell(inUse))
	}
	fmt.Fprintln(table)
	_ = table.Flush()
}

func cell(nodes []string) string {
	if len(nodes) == 0 {
		return "-"
	}
	return strings.Join(nodes, ", ")
}
