package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/connect"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/preview"
)

// workload is an open connection to a workload cluster and, once openLinstor has succeeded, to its LINSTOR.
type workload struct {
	app     *app
	scope   *scope
	cluster *clusterv1.Cluster
	// spec is the governing policy's, or the defaults, with --linstor-url applied.
	spec v1alpha1.EvacuationPolicySpec

	config  *rest.Config
	kube    client.Client
	linstor Linstor // nil if the policy says that there is none
}

// openStorage reaches a Cluster and its LINSTOR. The caller must close the result.
func (a *app) openStorage(ctx context.Context, s *scope, cluster *clusterv1.Cluster) (*workload, error) {
	w, err := a.openWorkload(ctx, s, cluster)
	if err != nil {
		return nil, err
	}
	if err := w.openLinstor(ctx); err != nil {
		return nil, err
	}
	return w, nil
}

func (a *app) openWorkload(ctx context.Context, s *scope, cluster *clusterv1.Cluster) (*workload, error) {
	w := &workload{app: a, scope: s, cluster: cluster}
	// As in the manager, a removal under way decides how LINSTOR is reached.
	under := cmp.Or(s.mistypedIn(cluster), s.governing(cluster))
	if held := filter(s.machinesOf(cluster), leaving); len(held) > 0 {
		under = s.policyOf(held[0])
	}
	if under != nil {
		w.spec = under.Spec
	}
	if a.linstorURL != "" {
		w.spec.Linstor = v1alpha1.LinstorAccess{URL: a.linstorURL}
	}

	var err error
	if w.config, err = w.readKubeconfig(ctx); err != nil {
		return nil, err
	}
	if w.kube, err = a.Servers.Workload(w.config); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *workload) readKubeconfig(ctx context.Context) (*rest.Config, error) {
	if path := w.app.workloadKubeconfig; path != "" {
		config, err := configFromFile(path)
		if err != nil {
			return nil, fmt.Errorf("reading --workload-kubeconfig: %w", err)
		}
		return config, nil
	}
	if isLocal(w.cluster) {
		return w.app.Servers.ManagementConfig()
	}
	key, secret := client.ObjectKey{Namespace: w.cluster.Namespace, Name: w.cluster.Name + "-kubeconfig"}, &corev1.Secret{}
	if err := w.scope.management.Get(ctx, key, secret); err != nil {
		return nil, fmt.Errorf("reading the workload cluster's kubeconfig (--workload-kubeconfig does without): %w", err)
	}
	config, err := configFromSecret(secret.Data["value"])
	if err != nil {
		return nil, fmt.Errorf("reading the key value of Secret %s: %w", key, err)
	}
	return config, nil
}

func (w *workload) openLinstor(ctx context.Context) (err error) {
	if w.spec.Linstor.Disabled {
		return nil
	}
	w.linstor, err = w.app.Servers.Linstor(ctx, connect.Target{
		Access: w.spec.Linstor, Workload: w.config, Management: w.scope.management, Namespace: w.cluster.Namespace,
	})
	if err != nil {
		return fmt.Errorf("reaching LINSTOR (--linstor-url gives another address): %w", err)
	}
	return nil
}

func (w *workload) close() {
	if w.linstor != nil {
		w.linstor.Close()
	}
}

func (w *workload) storage() (*linstor.Client, error) {
	if w.linstor == nil {
		return nil, fmt.Errorf("the policy of Cluster %s has linstor.disabled", w.cluster.Name)
	}
	return linstor.New(w.linstor.URL(), w.linstor)
}

// preview asks the planner what would happen if these Machines left, in this order, after those that are leaving already.
func (w *workload) preview(ctx context.Context, machines []clusterapi.Machine, rollout *preview.Rollout) (*preview.Result, error) {
	seen, err := w.observe(ctx)
	if err != nil {
		return nil, fmt.Errorf("looking at Cluster %s: %w", w.cluster.Name, err)
	}
	result, err := w.ask(ctx, seen, machines, rollout)
	if err != nil {
		return nil, err
	}
	w.addVMs(seen, result, rollout)
	return result, w.addRemovalLimits(seen, machines, result)
}

// survey is for what concerns the whole cluster.
func (w *workload) survey(ctx context.Context) (*preview.Result, error) {
	return w.preview(ctx, nil, nil)
}

// ask puts a question to the storage planner, together with all that is under way.
func (w *workload) ask(
	ctx context.Context, seen *site, machines []clusterapi.Machine, rollout *preview.Rollout, requested ...*maintenance.Case,
) (*preview.Result, error) {
	request := evacuation.Request{Cluster: client.ObjectKeyFromObject(w.cluster), Policy: w.spec, Machines: w.scope.machinesOf(w.cluster), Dormant: seen.fleet.Dormant()}
	others := filter(request.Machines, func(m clusterapi.Machine) bool {
		return leaving(m) && m.NodeName() != "" && !slices.Contains(names(machines), m.Name)
	})
	for _, m := range slices.Concat(others, machines) {
		removal := evacuation.Removal{Machine: m}
		if under := w.scope.policyOf(m); under != nil {
			removal.Policy = under.Spec
		}
		request.Removals = append(request.Removals, removal)
	}
	for _, c := range slices.Concat(seen.held, requested) {
		if c.Planned() && !slices.ContainsFunc(machines, func(m clusterapi.Machine) bool { return m.NodeName() == c.NodeName() }) {
			request.Maintenances = append(request.Maintenances, c.ForPlanner(seen.fleet))
		}
	}

	evacuator := &evacuation.Evacuator{Client: w.kube, Clock: w.app.Clock}
	if w.linstor != nil {
		evacuator.LinstorURL, evacuator.LinstorTransport = w.linstor.URL(), w.linstor
	}
	result, err := evacuator.Preview(ctx, request, rollout)
	if err != nil {
		return nil, fmt.Errorf("looking at Cluster %s: %w", w.cluster.Name, err)
	}
	return result, nil
}
