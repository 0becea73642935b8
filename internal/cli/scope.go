package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/policy"
	"github.com/decant-project/decant/internal/text"
)

// scope is what the management cluster holds in one namespace, or in all. It is not narrowed by --cluster,
// since a policy reaches beyond one Cluster.
type scope struct {
	management client.Client
	namespace  string // empty for all
	// wanted is the value of --cluster.
	wanted string

	clusters []*clusterv1.Cluster
	machines []clusterapi.Machine
	policies policy.Set
	// installed says that the API server knows decant's kinds.
	installed bool
	// withClusterAPI says that it knows Cluster API's. Without them only a local policy is of use.
	withClusterAPI bool
}

func (a *app) readScope(ctx context.Context) (*scope, error) {
	management, namespace, err := a.Servers.Management()
	if err != nil {
		return nil, err
	}
	if a.allNamespaces {
		namespace = ""
	}
	s := &scope{management: management, namespace: namespace, wanted: a.cluster}
	if err := s.read(ctx); err != nil {
		return nil, err
	}
	if s.wanted != "" && len(s.chosenClusters()) == 0 {
		return nil, fmt.Errorf("there is no Cluster %s %s", s.wanted, s.where())
	}
	return s, nil
}

func (s *scope) read(ctx context.Context) error {
	var clusters clusterv1.ClusterList
	err := s.management.List(ctx, &clusters, client.InNamespace(s.namespace))
	if err != nil && !unknownKind(err) {
		return fmt.Errorf("listing Clusters: %w", err)
	}
	var machines clusterv1.MachineList
	if s.withClusterAPI = err == nil; s.withClusterAPI {
		if err := s.management.List(ctx, &machines, client.InNamespace(s.namespace)); err != nil {
			return fmt.Errorf("listing Machines: %w", err)
		}
	}
	policies, err := policy.List(ctx, s.management, s.namespace)
	if err != nil && !unknownKind(err) {
		return err
	}
	local := localClusters(policies)
	if !s.withClusterAPI && len(local) == 0 {
		return fmt.Errorf("this cluster does not serve %s, and has no local EvacuationPolicy %s; point kubectl at a management cluster "+
			"with Cluster API 1.11 or later, or at decant's own namespace", clusterv1.GroupVersion, s.where())
	}

	s.clusters, s.machines, s.policies, s.installed = local, nil, policies, err == nil
	for i := range clusters.Items {
		s.clusters = append(s.clusters, &clusters.Items[i])
	}
	for i := range machines.Items {
		s.machines = append(s.machines, clusterapi.Machine{Machine: &machines.Items[i]})
	}
	slices.SortFunc(s.clusters, byKey)
	slices.SortFunc(s.machines, byKey)
	return nil
}

// unknownKind reports whether a list failed because the API server has no such kind.
func unknownKind(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

func byKey[T client.Object](a, b T) int { return cmp.Compare(keyOf(a), keyOf(b)) }

func keyOf(object client.Object) string { return client.ObjectKeyFromObject(object).String() }

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func names[T client.Object](objects []T) []string {
	list := make([]string, 0, len(objects))
	for _, object := range objects {
		list = append(list, object.GetName())
	}
	return list
}

func (s *scope) where() string {
	if s.namespace == "" {
		return "in any namespace"
	}
	return "in namespace " + s.namespace
}

func (s *scope) chosen(cluster string) bool { return s.wanted == "" || s.wanted == cluster }

func (s *scope) chosenClusters() []*clusterv1.Cluster {
	return filter(s.clusters, func(c *clusterv1.Cluster) bool { return s.chosen(c.Name) })
}

func (s *scope) chosenMachines() []clusterapi.Machine {
	return filter(s.machines, func(m clusterapi.Machine) bool { return s.chosen(m.Spec.ClusterName) })
}

// oneCluster returns the Cluster that --cluster names, or else the only one.
func (s *scope) oneCluster() (*clusterv1.Cluster, error) {
	switch clusters := s.chosenClusters(); len(clusters) {
	case 0:
		return nil, errors.New("there is no Cluster " + s.where())
	case 1:
		return clusters[0], nil
	default:
		return nil, fmt.Errorf("there are several Clusters %s (%s); choose one with --cluster", s.where(), text.List(names(clusters)))
	}
}

func (s *scope) clusterNamed(namespace, name string) (*clusterv1.Cluster, error) {
	for _, cluster := range s.clusters {
		if cluster.Namespace == namespace && cluster.Name == name {
			return cluster, nil
		}
	}
	return nil, fmt.Errorf("there is no Cluster %s in namespace %s", name, namespace)
}

func (s *scope) machinesOf(cluster *clusterv1.Cluster) []clusterapi.Machine {
	return filter(s.machines, func(m clusterapi.Machine) bool {
		return m.Namespace == cluster.Namespace && m.Spec.ClusterName == cluster.Name
	})
}

// machine finds a Machine by the name of its Node, or by its own.
func (s *scope) machine(name string) (clusterapi.Machine, error) {
	found := filter(s.chosenMachines(), func(m clusterapi.Machine) bool { return name != "" && (m.NodeName() == name || m.Name == name) })
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) == 0:
		return clusterapi.Machine{}, fmt.Errorf("no Machine %s is named %q or has a Node of that name", s.where(), name)
	}
	var candidates []string
	for _, m := range found {
		candidates = append(candidates, fmt.Sprintf("%s of Cluster %s", keyOf(m), m.Spec.ClusterName))
	}
	return clusterapi.Machine{}, fmt.Errorf("%s fits several Machines (%s); name the Machine, or pass --cluster", name, text.List(candidates))
}

func (s *scope) policiesIn(namespace string) policy.Set {
	return filter(s.policies, func(p *v1alpha1.EvacuationPolicy) bool { return p.Namespace == namespace })
}

func (s *scope) governing(cluster *clusterv1.Cluster) *v1alpha1.EvacuationPolicy {
	return s.policiesIn(cluster.Namespace).Governing(cluster)
}

// governedBy returns the Clusters that a policy governs.
func (s *scope) governedBy(p *v1alpha1.EvacuationPolicy) []*clusterv1.Cluster {
	return filter(s.clusters, func(c *clusterv1.Cluster) bool { return s.governing(c) == p })
}

// hookedUnder returns the policy that last hooked a Machine; nil if there is none.
func (s *scope) hookedUnder(m clusterapi.Machine) *v1alpha1.EvacuationPolicy {
	return s.policiesIn(m.Namespace).Named(m.Annotations[ledger.PolicyAnnotation])
}

// policyOf returns the policy that a Machine leaves, or would leave, under; nil if there is none.
func (s *scope) policyOf(m clusterapi.Machine) *v1alpha1.EvacuationPolicy {
	if last := s.hookedUnder(m); last != nil && (m.Deleting() || policy.Mistyped(last)) {
		return last
	}
	return s.governingOf(m)
}

// mistypedIn returns the policy with a malformed selector under which a Cluster's Machines are hooked; nil if there is none.
func (s *scope) mistypedIn(cluster *clusterv1.Cluster) *v1alpha1.EvacuationPolicy {
	for _, m := range s.machinesOf(cluster) {
		if last := s.hookedUnder(m); policy.Mistyped(last) {
			return last
		}
	}
	return nil
}

// governingOf returns the policy that governs a Machine's Cluster; nil if there is none.
func (s *scope) governingOf(m clusterapi.Machine) *v1alpha1.EvacuationPolicy {
	cluster, err := s.clusterNamed(m.Namespace, m.Spec.ClusterName)
	if err != nil {
		return nil
	}
	return s.governing(cluster)
}

// leaving reports whether decant is holding a deleted Machine.
func leaving(m clusterapi.Machine) bool { return m.Deleting() && m.Held() && !m.Skipped() }

// unprotected says why decant would not hold a Machine that is deleted; empty if it would.
func (s *scope) unprotected(m clusterapi.Machine) string {
	under := s.policyOf(m)
	switch idle := s.idleUnder(under); {
	case m.Skipped():
		return "the annotation " + v1alpha1.SkipAnnotation + " is set"
	case m.HoldsTermination():
		return ""
	case idle != "":
		return idle
	case !policy.SelectsMachine(under, m.Machine):
		return fmt.Sprintf("the machineSelector of EvacuationPolicy %s does not match", under.Name)
	case m.Deleting():
		return "the deletion is past decant's hooks"
	default:
		return hooksMissing
	}
}

// idleUnder says why decant begins nothing under a policy, which may be nil; empty if it does.
func (s *scope) idleUnder(under *v1alpha1.EvacuationPolicy) string {
	switch {
	case !s.installed:
		return "decant is not installed"
	case under == nil:
		return "no EvacuationPolicy selects the Cluster"
	case under.Spec.ObserveOnly:
		return fmt.Sprintf("EvacuationPolicy %s only observes", under.Name)
	}
	return ""
}

const hooksMissing = "the manager has not set its hooks"

// standstill says why nothing is done in a Cluster; empty if work goes on.
func (s *scope) standstill(cluster *clusterv1.Cluster) string {
	if clusterapi.ClusterPaused(cluster) {
		return fmt.Sprintf("Cluster %s is paused, so no removal goes on", cluster.Name)
	}
	if under := cmp.Or(s.mistypedIn(cluster), s.governing(cluster)); under != nil && under.Spec.Paused {
		return fmt.Sprintf("EvacuationPolicy %s is paused, so no removal goes on until: kubectl decant resume", under.Name)
	}
	return ""
}
