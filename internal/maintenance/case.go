// Package maintenance takes a node from a request to its hand-over, and back into service.
//
// A node's slot and progress are stored on its Node, in the same write as its cordon. So the request's status is only
// a report, and a node is returned to service even if its request has vanished.
package maintenance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/drain"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/virt"
)

// Finalizer keeps a deleted request until nobody shares it and its node is back in service.
const Finalizer = "decant.cluster.x-k8s.io/maintenance"

// Case is a request, a slot, or both.
type Case struct {
	// Request is nil if it has gone while its node is returning.
	Request *v1alpha1.NodeMaintenance
	// Node is nil if the cluster has none of that name.
	Node *corev1.Node
	// Slot is nil until the request is admitted.
	Slot *ledger.Maintenance
	// Removing says that the node's Machine has been deleted.
	Removing bool
	// Outdated says that this pass has changed the request, or has tried to. Nothing more is done until it is read again.
	Outdated bool

	// Storage and VMs are what the planners say. VMs is nil if they are not concerned.
	Storage evacuation.Report
	VMs     *virt.Plan

	terms terms
	// rival is the request that has the node now.
	rival string
	// unreadable is why it is unknown who has the node.
	unreadable error
	// awaited, pods and round are what was seen of the node's pods. round is nil if there is no drain to do.
	awaited   []string
	pods      int
	round     *drain.Round
	lastError string
	// admittedNow and drainedNow say that this pass has begun a stage, which takes a new plan.
	admittedNow, drainedNow bool
	// endedNow says that this pass has handed the node over or seen its drain fail. A trigger reports that in the next.
	endedNow bool
}

// ClusterOf returns the name of the cluster that a request is for; empty if that is not settled yet.
func ClusterOf(request *v1alpha1.NodeMaintenance) string {
	return cmp.Or(request.Spec.ClusterName, request.Labels[clusterv1.ClusterNameLabel])
}

// Requests returns those for a cluster, the oldest first.
func Requests(ctx context.Context, reader client.Reader, cluster client.ObjectKey) ([]*v1alpha1.NodeMaintenance, error) {
	var list v1alpha1.NodeMaintenanceList
	if err := reader.List(ctx, &list, client.InNamespace(cluster.Namespace)); err != nil {
		return nil, fmt.Errorf("listing NodeMaintenances: %w", err)
	}
	var requests []*v1alpha1.NodeMaintenance
	for i := range list.Items {
		if ClusterOf(&list.Items[i]) == cluster.Name {
			requests = append(requests, &list.Items[i])
		}
	}
	slices.SortFunc(requests, func(a, b *v1alpha1.NodeMaintenance) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Spec.NodeName, b.Spec.NodeName), cmp.Compare(a.Name, b.Name))
	})
	return requests, nil
}

// Match pairs requests with the slots on the Nodes. It also names the nodes that are out under a slot which
// this cluster cannot serve: another Cluster's, a newer decant's, or a damaged one that a request may own.
func Match(
	cluster client.ObjectKey, requests []*v1alpha1.NodeMaintenance, all []*corev1.Node, machines []clusterapi.Machine,
) (cases []*Case, foreign []string) {
	for _, request := range requests {
		cases = append(cases, &Case{Request: request, Node: nodes.Named(all, request.Spec.NodeName), terms: termsOf(&request.Spec)})
	}
	for _, node := range all {
		slot, err := ledger.ReadMaintenance(node.Annotations)
		if slot == nil && err == nil {
			continue
		}
		ours, owned, wanted := slot != nil && slot.Cluster == cluster.String(), false, false
		for _, c := range cases {
			switch {
			case c.Node != node:
			case err != nil:
				c.unreadable, wanted = err, true
			case ours && c.owns(slot):
				c.Slot, owned = slot, true
			case ours && slot.Requestor == v1alpha1.TriggerRequestor && !c.Triggered(): // a person may be about to mend the node
			case !ours || slot.Withdrawn.IsZero():
				c.rival = slot.Request
			}
		}
		switch {
		case ours && !owned:
			cases = append(cases, &Case{Node: node, Slot: slot})
		case slot != nil && !ours, wanted, errors.Is(err, ledger.ErrNewerFormat):
			foreign = append(foreign, node.Name)
		}
	}
	for _, c := range cases {
		c.Removing = c.Node != nil && slices.ContainsFunc(machines, func(m clusterapi.Machine) bool { return m.Deleting() && nodes.Runs(m, c.Node) })
	}
	return cases, foreign
}

// owns goes by name, since clusterctl move changes UIDs. A slot that was given back is no later request's.
func (c *Case) owns(slot *ledger.Maintenance) bool {
	return slot.Request == c.Request.Name && slot.Requestor == c.Request.Spec.RequestorID && (slot.Withdrawn.IsZero() || c.Withdrawn())
}

// ID tells the case from others of its node.
func (c *Case) ID() types.UID {
	if c.Slot != nil {
		return c.Slot.ID
	}
	return c.Request.UID
}

// Name is that of the request.
func (c *Case) Name() string {
	if c.Slot != nil {
		return c.Slot.Request
	}
	return c.Request.Name
}

// NodeName is that of the Node, whether it exists or not.
func (c *Case) NodeName() string {
	if c.Node != nil {
		return c.Node.Name
	}
	return c.Request.Spec.NodeName
}

// Requestor is who has asked.
func (c *Case) Requestor() string {
	if c.Slot != nil {
		return c.Slot.Requestor
	}
	return c.Request.Spec.RequestorID
}

// Triggered reports whether a trigger has asked.
func (c *Case) Triggered() bool { return c.Requestor() == v1alpha1.TriggerRequestor }

// Withdrawn reports whether nobody wants the node any more.
func (c *Case) Withdrawn() bool {
	return c.Request == nil || !c.Request.DeletionTimestamp.IsZero() && len(c.Request.Spec.AdditionalRequestors) == 0
}

// Out reports whether the node is out of service for this case.
func (c *Case) Out() bool { return c.Slot != nil && c.Slot.Withdrawn.IsZero() }

// HandedOver reports whether the node is the requestor's, on the request's present terms.
func (c *Case) HandedOver() bool {
	return c.Out() && !c.Slot.Ready.IsZero() && !c.Removing && !c.Withdrawn() && c.terms.err == nil && c.Slot.Drain.Spec == c.terms.hash
}

// Over reports whether nothing is left of the case.
func (c *Case) Over() bool { return c.Slot == nil && c.Withdrawn() }

// Failed reports whether the requestor says that its work has failed, or said so before clusterctl move dropped the status.
func (c *Case) Failed() bool {
	if c.Request == nil {
		return false
	}
	if said := meta.FindStatusCondition(c.Request.Status.Conditions, v1alpha1.RequestorFailedCondition); said != nil {
		return said.Status == metav1.ConditionTrue
	}
	return c.Slot != nil && c.Slot.Failed != "" && c.Slot.Failed != c.Request.UID
}

// Cordons reports whether the node takes no pods while it is out.
func (c *Case) Cordons() bool { return c.terms.cordon }

// Planned reports whether the planners have anything to say about the case.
func (c *Case) Planned() bool {
	return c.Node != nil && !c.Removing && (c.Slot != nil || !c.Withdrawn() && c.obstacle() == nil && c.rival == "")
}

// Admissible reports whether only the budget stands between a request and its slot.
func (c *Case) Admissible() bool {
	return c.Slot == nil && !c.Outdated && c.Planned() && c.Storage.Ready && len(c.Blockers()) == 0 && !c.Request.Spec.DryRun
}

func (c *Case) stage() evacuation.MaintenanceStage {
	switch slot := c.Slot; {
	case slot == nil:
		return evacuation.MaintenanceRequested
	case !slot.Withdrawn.IsZero() || c.Withdrawn():
		return evacuation.MaintenanceReturning
	case !slot.Ready.IsZero():
		return evacuation.MaintenanceHandedOver
	case !slot.Drain.Ended.IsZero():
		return evacuation.MaintenanceDrained
	default:
		return evacuation.MaintenanceAdmitted
	}
}

// onlyCordons reports whether the node keeps running all that it has, so that its VMs are not concerned.
func (c *Case) onlyCordons() bool { return c.Triggered() && c.terms.drain == nil }

// ForPlanner is the case as the storage planner takes it.
func (c *Case) ForPlanner(fleet *virt.Fleet) evacuation.Maintenance {
	m := evacuation.Maintenance{UID: c.ID(), Node: c.Node, Stage: c.stage(), Storage: c.terms.storage, LastReplica: c.terms.lastReplica, Schedulable: !c.terms.cordon}
	if !c.onlyCordons() {
		m.KeepAvailable = fleet.ClaimsToKeepAvailable()
	}
	return m
}

// PlanVMs decides about the VMs, once Storage is set. staying are the Nodes that they may go to.
func (c *Case) PlanVMs(fleet *virt.Fleet, settings v1alpha1.VirtualMachineSettings, staying []*corev1.Node) {
	if c.Withdrawn() || c.onlyCordons() {
		return
	}
	demand := virt.Demand{
		ID: c.ID(), Node: c.Node, Settings: virt.Merge(settings, c.Request.Spec.VirtualMachines), Staying: staying,
		NoDrain: c.terms.drain == nil || c.HandedOver(),
	}
	if !c.HandedOver() {
		demand.Outages = c.Storage.Outages
		demand.OutagesAllowed = c.terms.storage == v1alpha1.StorageKeep && c.terms.lastReplica == v1alpha1.LastReplicaAllow
	}
	if c.round != nil {
		demand.Spared = c.round.SparedVMs
	}
	c.VMs = fleet.Plan(demand)
}
