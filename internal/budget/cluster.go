package budget

import (
	"fmt"
	"slices"

	"github.com/decant-project/decant/internal/text"
)

// Cluster is what the limits beyond the count of slots go by.
type Cluster struct {
	Nodes []Node
	// MaxUnavailable is nil for no limit.
	MaxUnavailable *int
	// Closed says why no node may be admitted now; empty if one may.
	Closed string
}

// Node is one Kubernetes Node.
type Node struct {
	Name           string
	Down, Cordoned bool
	// Impaired says that it takes no pods, and Taints which it takes, even when it is up and not cordoned.
	Impaired     bool
	Taints       []string
	ControlPlane bool
	// Leaving says that its Machine has been deleted, and Released that decant no longer holds that Machine.
	Leaving, Released bool
}

// objection says why a node may not join those that are out; empty if it may.
func (c Cluster) objection(claim Claim, holders []string) string {
	i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Name == claim.Node })
	if i < 0 {
		return ""
	}
	node := c.Nodes[i]
	out := isOut(holders)
	unavailable := func(n Node) bool { return n.Cordoned || out(n) }

	if wait := c.quorumObjection(node, claim.isRemoval(), out); wait != "" || out(node) || node.Cordoned && !claim.Evicts {
		return wait
	}
	if names := c.names(unavailable); !node.Cordoned && c.MaxUnavailable != nil && len(names) >= *c.MaxUnavailable {
		if len(names) == 0 {
			return "maxUnavailable comes to 0 nodes; raise it"
		}
		return fmt.Sprintf("maxUnavailable is %d, and that is used up by %s", *c.MaxUnavailable, text.List(names))
	}
	return c.lastNodeObjection(claim, node, out)
}

// lastNodeObjection wants another node that the pods of this one could go to.
func (c Cluster) lastNodeObjection(claim Claim, node Node, out func(Node) bool) string {
	standsIn := func(n Node) bool {
		return n.Name != node.Name && !slices.ContainsFunc(n.Taints, func(taint string) bool { return !slices.Contains(node.Taints, taint) })
	}
	if slices.ContainsFunc(c.Nodes, func(n Node) bool { return standsIn(n) && !out(n) && !n.Cordoned && !n.Impaired }) {
		return ""
	}
	// A cluster may be scaled down to nothing, so a removal waits only for nodes that can come back.
	absent := c.names(func(n Node) bool { return standsIn(n) && !n.Leaving })
	impaired := c.names(func(n Node) bool { return standsIn(n) && !n.Leaving && !out(n) && !n.Cordoned })
	switch {
	case len(impaired) > 0:
		return fmt.Sprintf("it is the last schedulable node; mend the disk pressure, PID pressure or network of %s", text.List(impaired))
	case len(absent) > 0:
		return fmt.Sprintf("it is the last schedulable node; uncordon or bring back one of %s", text.List(absent))
	case claim.isRemoval():
		return ""
	default:
		return "it is the last schedulable node; add another"
	}
}

func isOut(holders []string) func(Node) bool {
	return func(n Node) bool { return n.Down || n.Released || slices.Contains(holders, n.Name) }
}

// lateObjection is for the claims that the limits no longer stop: a maintenance that has its slot, and a removal that
// needs none. It guards the control plane while one of its nodes is in maintenance, and pods whose drain has yet to begin.
func (c Cluster) lateObjection(claim Claim, claims []Claim, holders []string) string {
	i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Name == claim.Node })
	if i < 0 || !claim.Exempt && (!claim.Holder || claim.isRemoval()) {
		return ""
	}
	node, out := c.Nodes[i], isOut(holders)
	maintained := func(n Node) bool {
		return n.ControlPlane && slices.ContainsFunc(claims, func(other Claim) bool { return other.Node == n.Name && other.Holder && !other.isRemoval() })
	}
	var wait string
	if node.ControlPlane && slices.ContainsFunc(c.Nodes, maintained) {
		wait = c.quorumObjection(node, claim.isRemoval(), out)
	}
	if wait == "" && claim.Evicts && !node.Down {
		wait = c.lastNodeObjection(claim, node, out)
	}
	return wait
}

// quorumObjection wants most control-plane nodes up without this one. A removal also takes it out of the count.
func (c Cluster) quorumObjection(node Node, removal bool, out func(Node) bool) string {
	// The etcd member of a node that is not Ready may well be up. Whoever deletes its Machine has looked at that.
	if !node.ControlPlane || node.Down && removal {
		return ""
	}
	other := func(n Node) bool { return n.ControlPlane && n.Name != node.Name }
	members, up := len(c.names(other)), len(c.names(func(n Node) bool { return other(n) && !out(n) }))
	if !removal {
		members++
	}
	if members == 0 || 2*up > members {
		return ""
	}
	return fmt.Sprintf("without it only %d of %d control-plane nodes would be up, which is no quorum; bring back or add another", up, members)
}

// QuorumWithout reports whether the control plane has a quorum with this node out, on top of the holders of slots.
func (c Cluster) QuorumWithout(name string, holders []string) bool {
	i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Name == name })
	out := func(n Node) bool { return n.Leaving || isOut(holders)(n) }
	return i >= 0 && c.quorumObjection(c.Nodes[i], false, out) == ""
}

func (c Cluster) names(match func(Node) bool) []string {
	var names []string
	for _, node := range c.Nodes {
		if match(node) {
			names = append(names, node.Name)
		}
	}
	return names
}
