package plan

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/cli/app"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/simulate"
)

// Maintenance prints what a drain with these flags would do.
func Maintenance(ctx context.Context, a *app.App, name string, flags *app.RequestFlags) error {
	s, cluster, name, err := a.ReadNode(ctx, name)
	if err != nil {
		return err
	}
	request, err := flags.Request(cluster, name, app.DefaultRequestor)
	if err != nil {
		return err
	}
	w, err := a.OpenStorage(ctx, s, cluster)
	if err != nil {
		return err
	}
	defer w.Close()
	node, err := previewMaintenance(ctx, w, request)
	if err != nil {
		return err
	}
	r := &planReport{
		Namespace: cluster.Namespace, Cluster: cluster.Name, Maintenance: true,
		Verdict: verdictOf(node), BytesToCopy: node.BytesToCopy, Nodes: []simulate.Node{node},
	}
	r.Warnings = planWarnings(ctx, w, question{cluster: cluster}, r)
	if why := s.IdleUnder(s.Governing(cluster)); why != "" {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the maintenance would not begin, as %s; this plan is what decant would do if it did", why))
	}
	return printPlan(a, r)
}

// previewMaintenance takes a request that does not exist through the manager's own checks.
func previewMaintenance(ctx context.Context, w *app.Workload, request *v1alpha1.NodeMaintenance) (simulate.Node, error) {
	request.UID, request.CreationTimestamp = "preview", metav1.NewTime(w.App.Clock.Now())
	seen, err := w.Observe(ctx, request)
	if err != nil {
		return simulate.Node{}, err
	}
	m := seq.Find(seen.Maintenances, func(m *maintenance.Maintenance) bool { return m.Request == request })
	switch {
	case m.Node == nil:
		return simulate.Node{}, fmt.Errorf("there is no Node %s in Cluster %s", m.NodeName(), w.Cluster.Name)
	case m.Slot != nil || !m.Planned():
		return simulate.Node{}, fmt.Errorf("node %s is out of service already; see: kubectl decant status %[1]s", m.NodeName())
	}
	result, err := w.Play(ctx, seen, simulate.Question{Request: m})
	if err != nil {
		return simulate.Node{}, err
	}
	node := result.Maintenances[0]
	for i := range node.Blockers {
		node.Blockers[i].Message = app.AsFlags.Replace(node.Blockers[i].Message)
	}
	node.Waits = seq.Map(node.Waits, app.AsFlags.Replace)
	return node, nil
}
