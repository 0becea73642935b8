package evacuation

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/policy"
)

// hostnameProp is the Node's hostname label, as Piraeus copies it to the satellite.
const hostnameProp = "Aux/topology/" + corev1.LabelHostname

func (seen *observation) addHosts(nodes []*linstor.Node) {
	for _, node := range nodes {
		h := &host{Node: node}
		closure, err := ledger.ReadClosure(node)
		switch {
		case err != nil:
			h.closureErr, h.closedByOthers = err, errors.Is(err, ledger.ErrNewerFormat)
		case closure != nil && closure.Cluster != seen.request.Cluster.String():
			h.closedByOthers = true
		default:
			h.closure = closure
		}
		seen.hosts = append(seen.hosts, h)
		seen.hostByName[node.Name] = h
	}
}

// matchMachines ties satellites, Nodes and Machines together. Their names get reused, so a name alone proves nothing.
func (seen *observation) matchMachines() {
	byKey := make(map[string]*host, len(seen.hosts))
	for _, h := range seen.hosts {
		byKey[linstor.Key(h.Name)] = h
	}
	for name, node := range seen.nodes {
		if h := byKey[linstor.Key(cmp.Or(seen.csiNodeIDs[name], name))]; h != nil {
			h.kube = node
		}
	}

	namesake := map[string]*host{}
	for _, machine := range seen.request.Machines {
		h := seen.hostNamedFor(machine, byKey)
		if h == nil {
			continue
		}
		namesake[machine.Name] = h
		if (h.kube == nil || isNodeOf(machine, h.kube)) && (h.machine == nil || supersedes(machine, *h.machine)) {
			h.machine = &machine
		}
	}

	for _, wish := range seen.request.Removals {
		r := &removal{
			subject:   wish.Machine,
			machine:   wish.Machine,
			holdDrain: wish.HoldDrain,
			settings:  policy.SettingsOf(&wish.Policy),
			accepted:  parseAcceptedLosses(wish.Machine.Annotations[v1alpha1.AcceptDataLossAnnotation]),
		}
		r.progress, r.progressErr = ledger.ReadProgress(r.machine.Annotations)
		if h := namesake[r.machine.Name]; h != nil && h.machine != nil && h.machine.UID == r.machine.UID {
			r.host, r.kube, h.removal = h, h.kube, r
		} else {
			r.successor = h
		}
		seen.removals = append(seen.removals, r)
	}
}

func (seen *observation) hostNamedFor(machine clusterapi.Machine, byKey map[string]*host) *host {
	name := machine.NodeName()
	if name == "" {
		return nil
	}
	progress, _ := ledger.ReadProgress(machine.Annotations) // without it, the other clues have to do
	if h := byKey[linstor.Key(cmp.Or(seen.csiNodeIDs[name], progress.Satellite, name))]; h != nil {
		return h
	}
	// The CSINode goes with its Node, or with its driver. The satellite may still say whose it was.
	i := slices.IndexFunc(seen.hosts, func(h *host) bool {
		return h.kube == nil && (h.Props[hostnameProp] == name || h.closure != nil && h.closure.NodeName == name)
	})
	if i < 0 {
		return nil
	}
	seen.hosts[i].kube = seen.nodes[name]
	return seen.hosts[i]
}

func isNodeOf(machine clusterapi.Machine, node *corev1.Node) bool {
	return machine.Spec.ProviderID == "" || node.Spec.ProviderID == "" || machine.Spec.ProviderID == node.Spec.ProviderID
}

// supersedes picks between two Machines that claim one Node.
func supersedes(a, b clusterapi.Machine) bool {
	if a.Deleting() != b.Deleting() {
		return b.Deleting()
	}
	return a.CreationTimestamp.After(b.CreationTimestamp.Time)
}

// isDead needs three witnesses: Kubernetes, LINSTOR and DRBD. A node that only some of them have lost may still write.
func (seen *observation) isDead(h *host) bool {
	return h != nil && !nodes.Ready(h.kube) && h.Offline() && !seen.reconnecting() && seen.connectedPeer(h) == ""
}

// reconnecting reports whether LINSTOR misses most of the satellites that it should see.
// A controller that has just started calls all of them offline, and they return one by one.
func (seen *observation) reconnecting() bool {
	online := len(filter(seen.hosts, func(h *host) bool { return h.Online() }))
	return len(seen.hosts) > 1 && online == 0 || len(seen.missedSatellites()) > online
}

// missedSatellites names those that are offline although their Nodes are Ready.
func (seen *observation) missedSatellites() (names []string) {
	for _, h := range seen.hosts {
		if h.Offline() && nodes.Ready(h.kube) {
			names = append(names, h.Name)
		}
	}
	return names
}

// connectedPeer returns a node that still has a DRBD connection to a host; empty if there is none.
func (seen *observation) connectedPeer(h *host) string {
	for _, v := range seen.volumes {
		for _, replica := range v.replicas {
			if replica.Sees(h.Name) {
				return replica.Node
			}
		}
	}
	return ""
}
