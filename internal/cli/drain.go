package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
)

// drainReport is the outcome of drain and of undrain.
type drainReport struct {
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Node      string `json:"node"`
	// Requests are the names of the NodeMaintenances that were made, changed or deleted.
	Requests []string `json:"requests"`
	// Done says that --wait has seen the node handed over, or its slot freed.
	Done     bool     `json:"done"`
	Warnings []string `json:"warnings,omitempty"`

	outcome string
}

func (r *drainReport) render(p *page) {
	p.line(r.outcome)
	p.warnings(r.Warnings)
}

// waitFlags are those that drain and undrain share.
type waitFlags struct {
	requestor string
	wait      bool
	timeout   time.Duration
}

func (f *waitFlags) addTo(cmd *cobra.Command, until string) {
	cmd.Flags().StringVar(&f.requestor, "requestor", defaultRequestor, "The requestorID of the NodeMaintenance")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "Wait until "+until)
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "How long --wait waits; 0 is for ever")
}

func (a *app) drainCommand() *cobra.Command {
	var waiting waitFlags
	flags := newRequestFlags()
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Ask for a node's maintenance",
		Long: `Ask for a node's maintenance. decant cordons and drains it when its turn has come
and every volume can do without it. Running it again replaces the request's terms.

Take the node down only once the request is Ready, which --wait waits for.`,
		Example: `  kubectl decant drain worker-3 --wait && ssh worker-3 reboot
  kubectl decant drain worker-3 --storage Evacuate`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: firstArgument(a.completeNodes),
		RunE: func(cmd *cobra.Command, args []string) error { return a.drain(cmd.Context(), args[0], flags, waiting) },
	}
	cmd.Flags().AddFlagSet(flags.FlagSet)
	waiting.addTo(cmd, "the node is safe to take down")
	return cmd
}

func (a *app) drain(ctx context.Context, name string, flags *requestFlags, waiting waitFlags) error {
	s, cluster, node, err := a.readNode(ctx, name)
	if err != nil {
		return err
	}
	if s.governing(cluster) == nil {
		return fmt.Errorf("no EvacuationPolicy governs Cluster %s, so nothing would serve the request", cluster.Name)
	}
	request, err := flags.request(cluster, node, waiting.requestor)
	if err != nil {
		return err
	}
	changed, err := s.submit(ctx, request)
	if err != nil {
		return err
	}
	if changed {
		fmt.Fprintf(a.stderr, "NodeMaintenance %s had other terms, and now has those of this command line\n", request.Name)
	}

	r := &drainReport{Namespace: cluster.Namespace, Cluster: cluster.Name, Node: node, Requests: []string{request.Name}, Warnings: s.clusterWarnings(cluster)}
	r.outcome = fmt.Sprintf("NodeMaintenance %s asks for node %s, which is not safe to take down yet; see: kubectl decant status %[2]s", request.Name, node)
	if waiting.wait {
		if err := a.await(ctx, waiting.timeout, func() (bool, string, error) { return s.handedOver(ctx, request) }); err != nil {
			return fmt.Errorf("%w; the request stands until: kubectl decant undrain %s", err, node)
		}
		r.Warnings = append(r.Warnings, s.warningsOf(ctx, request)...)
		r.Done, r.outcome = true, fmt.Sprintf("Node %s is safe to take down. Afterwards run: kubectl decant undrain %[1]s", node)
	}
	return a.print(r)
}

// submit creates a request, or gives the one of its name its spec, and reports whether that changes it.
func (s *scope) submit(ctx context.Context, request *v1alpha1.NodeMaintenance) (changed bool, err error) {
	err = s.management.Create(ctx, request)
	if apierrors.IsAlreadyExists(err) {
		wanted := request.Spec
		err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
			present := &v1alpha1.NodeMaintenance{}
			if err := s.management.Get(ctx, client.ObjectKeyFromObject(request), present); err != nil {
				return err
			}
			if !present.DeletionTimestamp.IsZero() {
				return errors.New("it is still being withdrawn; try again when it has gone")
			}
			present.DeepCopyInto(request)
			spec := &request.Spec
			spec.DrainSpec, spec.Storage, spec.LastReplica, spec.VirtualMachines = wanted.DrainSpec, wanted.Storage, wanted.LastReplica, wanted.VirtualMachines
			err := s.management.Patch(ctx, request, client.MergeFromWithOptions(present, client.MergeFromWithOptimisticLock{}))
			changed = !equality.Semantic.DeepEqual(request.Spec, present.Spec)
			return err
		})
	}
	if err != nil {
		return false, fmt.Errorf("writing NodeMaintenance %s: %w", request.Name, err)
	}
	return changed, nil
}

// warningsOf returns what a request's record warns of, such as a volume that will be unavailable.
func (s *scope) warningsOf(ctx context.Context, request *v1alpha1.NodeMaintenance) []string {
	records, err := s.maintenanceRecords(ctx, request.Spec.ClusterName, request.Spec.NodeName)
	if err != nil {
		return []string{err.Error()}
	}
	var warnings []string
	for _, record := range records {
		if record.Status.FinishedAt == nil {
			warnings = append(warnings, record.Status.Warnings...)
		}
	}
	return warnings
}

// handedOver takes no Ready that was given for an earlier spec.
func (s *scope) handedOver(ctx context.Context, request *v1alpha1.NodeMaintenance) (bool, string, error) {
	present := &v1alpha1.NodeMaintenance{}
	switch err := s.management.Get(ctx, client.ObjectKeyFromObject(request), present); {
	case apierrors.IsNotFound(err) || err == nil && (present.UID != request.UID || !present.DeletionTimestamp.IsZero()):
		return false, "", fmt.Errorf("NodeMaintenance %s has been deleted", request.Name)
	case err != nil:
		return false, "reading the request: " + err.Error(), nil //nolint:nilerr // The API server may be on the node that is drained.
	}
	ready := meta.FindStatusCondition(present.Status.Conditions, v1alpha1.ReadyCondition)
	if ready == nil || ready.ObservedGeneration < request.Generation {
		return false, "waiting for the manager", nil
	}
	var obstacles []string
	for _, blocker := range present.Status.Blockers {
		if blocker.Reason == v1alpha1.BlockerNodeNotFound {
			return false, "", fmt.Errorf("there is no Node %s in Cluster %s", request.Spec.NodeName, request.Spec.ClusterName)
		}
		obstacles = append(obstacles, asFlags.Replace(blocker.Message))
	}
	return ready.Status == metav1.ConditionTrue, ready.Reason + ": " + cmp.Or(strings.Join(obstacles, ". Also: "), ready.Message), nil
}

// await looks every second, and tells of each change on stderr.
func (a *app) await(ctx context.Context, timeout time.Duration, look func() (done bool, state string, err error)) error {
	for began, last := a.Clock.Now(), ""; ; {
		done, state, err := look()
		if done || err != nil {
			return err
		}
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if state != last {
			fmt.Fprintln(a.stderr, oneLine(state))
		}
		if last = state; timeout > 0 && a.Clock.Since(began) >= timeout {
			return fmt.Errorf("not done after %s", timeout)
		}
		select {
		case <-ctx.Done():
		case <-a.Clock.After(time.Second):
		}
	}
}
