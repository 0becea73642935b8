package unhook

import (
	"context"
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/cli/app"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/text"
)

// This file finds what only a running manager can finish. Nothing here may keep the hooks on.

func (u *unhooking) warnOfMaintenances(ctx context.Context) []string {
	if u.named {
		return nil
	}
	var requests v1alpha1.NodeMaintenanceList
	var records v1alpha1.NodeEvacuationList
	for _, list := range []client.ObjectList{&requests, &records} {
		if err := u.Management.List(ctx, list, client.InNamespace(u.Namespace)); err != nil && !app.UnknownKind(err) {
			return []string{fmt.Sprintf("a node may still be in maintenance: %v", err)}
		}
	}
	var open, returning []string
	for i := range requests.Items {
		if request := &requests.Items[i]; u.Chosen(maintenance.ClusterOf(request)) {
			open = append(open, app.KeyOf(request))
		}
	}
	for _, record := range records.Items {
		if record.Spec.Intent == v1alpha1.IntentMaintain && record.Status.FinishedAt == nil && u.Chosen(record.Spec.ClusterName) {
			returning = append(returning, record.Spec.NodeName)
		}
	}
	switch {
	case len(open) > 0:
		return []string{fmt.Sprintf("only a running manager returns a node to service; delete NodeMaintenance %s before you uninstall decant", text.List(open))}
	case len(returning) > 0:
		return []string{fmt.Sprintf("only a running manager returns a node to service; wait for %s before you uninstall decant", text.List(returning))}
	}
	return nil
}

// findUnfinished warns of the volumes that carry a record, and of the Clusters where that is unknown.
func findUnfinished(ctx context.Context, a *app.App, u *unhooking) (unfinished, unknown []string) {
	if u.named {
		return nil, nil
	}
	for _, cluster := range seq.Filter(u.ChosenClusters(), func(c *clusterv1.Cluster) bool { return u.Governing(c) != nil }) {
		switch volumes, err := unfinishedIn(ctx, a, u.Scope, cluster); {
		case err != nil:
			unknown = append(unknown, fmt.Sprintf("a volume of Cluster %s may be left with its balancer off: %v", app.KeyOf(cluster), err))
		case len(volumes) > 0:
			unfinished = append(unfinished, fmt.Sprintf(
				"in Cluster %s, LINSTOR's balancer would stay off for %s; let decant finish its moves first, and settle what kubectl decant forgive lists",
				app.KeyOf(cluster), text.List(volumes)))
		}
	}
	return unfinished, unknown
}

func unfinishedIn(ctx context.Context, a *app.App, s *app.Scope, cluster *clusterv1.Cluster) (volumes []string, err error) {
	w, err := a.OpenStorage(ctx, s, cluster)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	seen, err := w.Survey(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range seen.Unfinished {
		volumes = append(volumes, name.String())
	}
	return volumes, nil
}
