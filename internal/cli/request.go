package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/maintenance"
)

const defaultRequestor = "kubectl-decant"

// asFlags puts a blocker's remedy in the words of the command line.
var asFlags = strings.NewReplacer(
	"set lastReplica", "set --last-replica", "set virtualMachines.forceShutdown", "pass --force-shutdown",
	"set drainSpec.force", "pass --force", "set drainSpec.deleteEmptyDir", "pass --delete-emptydir-data",
)

// requestFlags describe a maintenance, for drain and for plan --maintenance. Where kubectl drain has a flag, its name is kept.
type requestFlags struct {
	*pflag.FlagSet
	storage, lastReplica string
	drain                v1alpha1.DrainSpec
	gracePeriod          int32
	forceShutdown        bool
}

func newRequestFlags() *requestFlags {
	f := &requestFlags{FlagSet: pflag.NewFlagSet("request", pflag.ContinueOnError)}
	f.StringVar(&f.storage, "storage", string(v1alpha1.StorageKeep), "Keep the node's replicas on it, or Evacuate them")
	f.StringVar(&f.lastReplica, "last-replica", string(v1alpha1.LastReplicaBlock), "For a volume's only replica: Block, Move it, or Allow the outage")
	f.BoolVar(&f.drain.Force, "force", false, "Also evict pods that have no controller")
	f.BoolVar(&f.drain.DeleteEmptyDir, "delete-emptydir-data", false, "Also evict pods that have an emptyDir volume")
	f.StringVar(&f.drain.PodSelector, "pod-selector", "", "Evict only the pods that match this label selector")
	f.BoolVar(&f.drain.DisableEviction, "disable-eviction", false, "Delete the pods, which ignores their disruption budgets")
	f.Int32Var(&f.gracePeriod, "grace-period", -1, "The most seconds that a pod gets to shut down; negative leaves each its own")
	f.BoolVar(&f.forceShutdown, "force-shutdown", false, "Stop the VMs that cannot migrate, and start them again afterwards")
	return f
}

// given returns one of the flags that were passed; empty if none was.
func (f *requestFlags) given() (name string) {
	f.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = flag.Name
		}
	})
	return name
}

// request has one name for each node and requestor, so that asking twice makes no second one.
func (f *requestFlags) request(cluster *clusterv1.Cluster, node, requestor string) (*v1alpha1.NodeMaintenance, error) {
	const maxPrefix = 230
	request := &v1alpha1.NodeMaintenance{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: fmt.Sprintf("drain-%s-%.3x",
			strings.TrimRight(node[:min(len(node), maxPrefix)], ".-"), sha256.Sum256([]byte(cluster.Name+"/"+node+"/"+requestor)))},
		Spec: v1alpha1.NodeMaintenanceSpec{RequestorID: requestor, ClusterName: cluster.Name, NodeName: node, DrainSpec: f.drain.DeepCopy()},
	}
	spec := &request.Spec
	if f.gracePeriod >= 0 {
		spec.DrainSpec.MaxGracePeriodSeconds = new(max(f.gracePeriod, 1))
	}
	if f.Changed("force-shutdown") {
		spec.VirtualMachines.ForceShutdown = &f.forceShutdown
	}
	var storageErr, lastReplicaErr error
	spec.Storage, storageErr = oneOf("--storage", f.storage, v1alpha1.StorageKeep, v1alpha1.StorageEvacuate)
	spec.LastReplica, lastReplicaErr = oneOf("--last-replica", f.lastReplica, v1alpha1.LastReplicaBlock, v1alpha1.LastReplicaMove, v1alpha1.LastReplicaAllow)
	return request, errors.Join(storageErr, lastReplicaErr, maintenance.Check(spec))
}

func oneOf[T ~string](flag, typed string, values ...T) (T, error) {
	if i := slices.IndexFunc(values, func(value T) bool { return strings.EqualFold(string(value), strings.TrimSpace(typed)) }); i >= 0 {
		return values[i], nil
	}
	return "", fmt.Errorf("%s is %q, and must be one of %v", flag, typed, values)
}

// readNode reads the scope, and locates a node in it.
func (a *app) readNode(ctx context.Context, name string) (s *scope, cluster *clusterv1.Cluster, node string, err error) {
	if s, err = a.readScope(ctx); err == nil {
		cluster, node, err = s.locate(name)
	}
	return s, cluster, node, err
}

// locate finds the cluster of a node, which needs no Machine if there is only one. It also takes a Machine's name.
func (s *scope) locate(name string) (cluster *clusterv1.Cluster, node string, err error) {
	if m, err := s.machine(name); err == nil && m.NodeName() != "" {
		cluster, err = s.clusterNamed(m.Namespace, m.Spec.ClusterName)
		return cluster, m.NodeName(), err
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, "", fmt.Errorf("%q is no name of a Node", name)
	}
	cluster, err = s.oneCluster()
	return cluster, name, err
}
