package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/text"
)

func (a *app) undrainCommand() *cobra.Command {
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "undrain NODE",
		Short: "Return a node to service, in whatever phase its maintenance is",
		Args:  cobra.ExactArgs(1), ValidArgsFunction: firstArgument(a.completeNodes),
		RunE: func(cmd *cobra.Command, args []string) error { return a.undrain(cmd.Context(), args[0], waiting) },
	}
	waiting.addTo(cmd, "the node's replicas have caught up")
	return cmd
}

func (a *app) undrain(ctx context.Context, name string, waiting waitFlags) error {
	s, cluster, node, err := a.readNode(ctx, name)
	if err != nil {
		return err
	}
	requests, err := maintenance.Requests(ctx, s.management, client.ObjectKeyFromObject(cluster))
	if err != nil {
		return err
	}

	r := &drainReport{Namespace: cluster.Namespace, Cluster: cluster.Name, Node: node}
	var others []string
	stays := false
	for _, request := range filter(requests, func(request *v1alpha1.NodeMaintenance) bool { return request.Spec.NodeName == node }) {
		if request.Spec.RequestorID != waiting.requestor {
			others, stays = append(others, request.Spec.RequestorID), stays || request.DeletionTimestamp.IsZero()
			continue
		}
		if err := s.management.Delete(ctx, request, client.Preconditions{UID: &request.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting NodeMaintenance %s: %w", request.Name, err)
		}
		r.Requests, others = append(r.Requests, request.Name), append(others, request.Spec.AdditionalRequestors...)
	}
	switch {
	case len(r.Requests) == 0 && len(others) > 0:
		return fmt.Errorf("node %s is wanted by %s, not by %s; --requestor withdraws another's request", node, text.List(others), waiting.requestor)
	case len(r.Requests) == 0:
		// It may have been withdrawn already, and the wait for it has been cut short.
		if records, err := s.maintenanceRecords(ctx, cluster.Name, node); err != nil || len(records) == 0 {
			return cmp.Or(err, fmt.Errorf("no NodeMaintenance %s asks for node %s", s.where(), node))
		}
		r.Requests = []string{}
	case stays && waiting.wait:
		return fmt.Errorf("withdrew NodeMaintenance %s, but node %s does not return: it is still wanted by %s", text.List(r.Requests), node, text.List(others))
	case len(others) > 0:
		r.Warnings = []string{fmt.Sprintf("the node is still wanted by %s", text.List(others))}
	}

	r.outcome = fmt.Sprintf("Withdrew NodeMaintenance %s. To see node %s return: kubectl decant status %[2]s", text.List(r.Requests), node)
	if len(r.Requests) == 0 {
		r.outcome = fmt.Sprintf("The maintenance of node %s has been withdrawn already.", node)
	}
	if waiting.wait {
		if err := a.await(ctx, waiting.timeout, func() (bool, string, error) { return s.returned(ctx, r), r.outcome, nil }); err != nil {
			return fmt.Errorf("%w; the request is withdrawn, and the same command goes on waiting", err)
		}
		if m, err := s.machine(node); err == nil && m.Deleting() {
			return fmt.Errorf("the maintenance is over, but node %s does not return: its Machine has been deleted", node)
		}
		r.Done, r.outcome = true, fmt.Sprintf("Node %s is back in service, and its replicas have caught up.", node)
	}
	return a.print(r)
}

// returned reports whether the requests have gone and the node's records have ended. If not, it notes why in the outcome.
func (s *scope) returned(ctx context.Context, r *drainReport) bool {
	requests, requestsErr := maintenance.Requests(ctx, s.management, client.ObjectKey{Namespace: r.Namespace, Name: r.Cluster})
	records, recordsErr := s.maintenanceRecords(ctx, r.Cluster, r.Node)
	if err := cmp.Or(requestsErr, recordsErr); err != nil {
		r.outcome = err.Error()
		return false
	}
	for _, record := range records {
		if record.Status.FinishedAt == nil {
			if state := meta.FindStatusCondition(record.Status.Conditions, v1alpha1.SatelliteEvacuatedCondition); state != nil && state.Status != metav1.ConditionTrue {
				r.outcome = state.Message
			}
			return false
		}
	}
	return !slices.ContainsFunc(names(requests), func(name string) bool { return slices.Contains(r.Requests, name) })
}

// maintenanceRecords returns the NodeEvacuations of a node's maintenances.
func (s *scope) maintenanceRecords(ctx context.Context, cluster, node string) ([]v1alpha1.NodeEvacuation, error) {
	var records v1alpha1.NodeEvacuationList
	if err := s.management.List(ctx, &records, client.InNamespace(s.namespace)); err != nil {
		return nil, fmt.Errorf("listing NodeEvacuations: %w", err)
	}
	return filter(records.Items, func(record v1alpha1.NodeEvacuation) bool {
		return record.Spec.Intent == v1alpha1.IntentMaintain && record.Spec.ClusterName == cluster && record.Spec.NodeName == node
	}), nil
}
