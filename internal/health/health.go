// Package health evaluates a policy's gates: the user's own checks, which hold the next node.
package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/seq"
)

// timeout is the time that one gate has.
const timeout = 10 * time.Second

// Cluster is the workload cluster that gates are about.
type Cluster struct {
	Kube client.Reader
	// Config is called only for a Prometheus that is reached by port-forward.
	Config func(context.Context) (*rest.Config, error)
}

// check returns what is unhealthy; empty if nothing is.
type check func(context.Context, Cluster) (unhealthy string, _ error)

func compile(gate v1alpha1.HealthGate) (check, error) {
	switch {
	case (gate.Objects == nil) == (gate.Alerts == nil):
		return nil, errors.New("set either objects or alerts")
	case gate.Objects != nil:
		return compileObjects(gate.Objects)
	}
	return compileAlerts(gate.Alerts)
}

// Check says what is wrong with gates, beyond what their schema can tell.
func Check(gates []v1alpha1.HealthGate, windows []v1alpha1.Window) error {
	return errors.Join(seq.Map(gates, func(gate v1alpha1.HealthGate) error {
		if _, err := compile(gate); err != nil {
			return fmt.Errorf("gate %s: %w", gate.Name, err)
		}
		if len(windows) > 0 && !slices.ContainsFunc(windows, func(w v1alpha1.Window) bool { return w.Duration.Duration > holdOf(gate)+Interval }) {
			return fmt.Errorf("gate %s: for is %s, and no window is open for long enough", gate.Name, holdOf(gate))
		}
		return nil
	})...)
}

// Result is one look at one gate.
type Result struct {
	// Holds says why the gate does not pass; empty if it does.
	Holds string
	// Unknown says that it could not be evaluated.
	Unknown bool
}

// Evaluate takes one look at each gate, at all of them at once.
func Evaluate(ctx context.Context, gates []v1alpha1.HealthGate, cluster Cluster) []Result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	results := make([]Result, len(gates))
	var looks sync.WaitGroup
	for i, gate := range gates {
		looks.Go(func() { results[i] = evaluate(ctx, gate, cluster) })
	}
	looks.Wait()
	return results
}

func evaluate(ctx context.Context, gate v1alpha1.HealthGate, cluster Cluster) Result {
	var unhealthy string
	run, err := compile(gate)
	if err == nil {
		unhealthy, err = run(ctx, cluster)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return Result{Holds: fmt.Sprintf("gate %s cannot be evaluated: there was no answer within %s", gate.Name, timeout), Unknown: true}
	case err != nil:
		return Result{Holds: fmt.Sprintf("gate %s cannot be evaluated: %v", gate.Name, err), Unknown: true}
	case unhealthy != "":
		return Result{Holds: fmt.Sprintf("gate %s holds: %s", gate.Name, unhealthy)}
	}
	return Result{}
}

// Wait says what the gates that do not pass hold a node for; empty if all pass.
func Wait(results []Result) string {
	holding := seq.Filter(results, func(r Result) bool { return r.Holds != "" })
	switch len(holding) {
	case 0:
		return ""
	case 1:
		return holding[0].Holds + "; mend that, or change the policy's gates"
	}
	return fmt.Sprintf("%s; mend that, or change the policy's gates (%d hold, and kubectl decant check names them)", holding[0].Holds, len(holding))
}
