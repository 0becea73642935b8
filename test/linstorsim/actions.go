package linstorsim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The methods in this file act as LINSTOR's other users do: the CSI driver, the operator, a person. They go
// through the same checks as API requests, and fail with ErrControllerDown while the controller is down.

// Errors of the Go methods, for errors.Is.
var (
	ErrControllerDown = errors.New("the controller is down")
	ErrNotFound       = errors.New("not found")
	ErrExists         = errors.New("already exists")
	ErrInUse          = errors.New("in use")
)

// Provision creates a volume as CSI does: on spec.Replicas, then on the first preferred node that the rules allow,
// then wherever the autoplacer likes, up to the group's place count. If that fails nothing is left behind.
func (s *Server) Provision(spec DefinitionSpec, preferredNodes ...string) error {
	return s.call("Provision", func() answer {
		s.driver.clear()
		d, refusal := s.newDefinition(spec)
		if d == nil {
			return refusal
		}
		if refusal := s.seedReplicas(d, spec.Replicas); refusal != nil {
			return refusal
		}
		// A new volume has nothing to copy, so all its first replicas start UpToDate.
		d.initialized = false
		for _, name := range preferredNodes {
			if n := s.nodes.get(name); n != nil && len(d.diskful()) < d.group.rules.PlaceCount {
				if p := s.poolOn(d, n); p != nil && !s.createReplica(d, n, p).failed() {
					break
				}
			}
		}
		out := s.autoplace(d, d.group.rules, 0)
		if out.failed() {
			s.dropDefinition(d)
		}
		return out
	})
}

// SetInUse mounts or unmounts a resource, which needs no controller. Mounting fails, as in DRBD, if the host is
// down, no disk in reach passes for UpToDate, quorum is lost, or a node in reach is Primary without
// PropAllowTwoPrimaries. Unmounting never fails, even if the resource is gone.
func (s *Server) SetInUse(definitionName, nodeName string, inUse bool) error {
	return s.change("SetInUse", func() error {
		r, refusal := s.findReplica(definitionName, nodeName)
		if r == nil && inUse {
			return refusal.err()
		}
		if r == nil || r.inUse == inUse {
			return nil
		}
		if inUse {
			if err := s.mayPromote(r); err != nil {
				return fmt.Errorf("promoting %s on %s: %w", r.def.name, r.node.name, err)
			}
		}
		r.inUse = inUse
		s.touch(r.def)
		return nil
	})
}

// DeleteDefinition deletes a volume as CSI does. It fails while the volume is in use. With snapshots, only the
// replicas go and the definition stays. Deleting one that is gone succeeds.
func (s *Server) DeleteDefinition(name string) error {
	return s.call("DeleteDefinition", func() answer {
		s.driver.clear()
		d := s.definitions.get(name)
		switch {
		case d == nil:
			return nil
		case len(d.snapshots) > 0:
			return s.deleteAllReplicas(d)
		default:
			return s.deleteDefinition(d)
		}
	})
}

// Resize grows a volume. What it has written stays the same.
func (s *Server) Resize(definitionName string, volumeNumber int, size int64) error {
	return s.call("Resize", func() answer {
		return s.withVolume(definitionName, volumeNumber, func(d *definition, v *volume) answer { return s.resize(d, v, size) })
	})
}

// AddVolume adds a volume to a definition, under the next number. Being new, it needs no copy.
func (s *Server) AddVolume(definitionName string, spec VolumeSpec) error {
	return s.call("AddVolume", func() answer {
		return s.withDefinition(definitionName, func(d *definition) answer { return s.extend(d, spec) })
	})
}

// SetUsed changes how much of a volume has been written, up to its size. It needs no controller.
func (s *Server) SetUsed(definitionName string, volumeNumber int, used int64) error {
	return s.change("SetUsed", func() error {
		return s.withVolume(definitionName, volumeNumber, func(d *definition, v *volume) answer {
			v.used = min(used, v.size)
			s.touch(d)
			return nil
		}).err()
	})
}

// CreateReplica creates a resource by hand, whatever the rules say. A new disk has to be copied first.
// With spec.Tiebreaker it is a tiebreaker; spec.InUse is ignored.
func (s *Server) CreateReplica(definitionName string, spec ReplicaSpec) error {
	return s.call("CreateReplica", func() answer {
		return s.withPlace(definitionName, spec.Node, func(d *definition, n *node) answer {
			switch l, refusal := d.seededLayout(n, spec.Pool); {
			case spec.Tiebreaker:
				return s.createDiskless(d, n, flagTiebreaker, spec.Props)
			case spec.Diskless:
				return s.createDiskless(d, n, 0, spec.Props)
			case refusal != nil:
				return refusal
			default:
				return s.createDiskful(d, n, l, spec.Props)
			}
		})
	})
}

// DeleteReplica deletes a resource by hand, without keep_tiebreaker. It does not mind losing data.
func (s *Server) DeleteReplica(definitionName, nodeName string) error {
	return s.call("DeleteReplica", func() answer {
		return s.withReplica(definitionName, nodeName, func(r *replica) answer { return s.deleteReplica(r, false) })
	})
}

// DeleteSnapshot deletes a snapshot from the given nodes, or else from all.
func (s *Server) DeleteSnapshot(definitionName, name string, nodes ...string) error {
	return s.call("DeleteSnapshot", func() answer { return s.deleteSnapshot(definitionName, name, nodes) })
}

// RestoreSnapshot makes a new definition from a snapshot, with the properties that the snapshot saved. Its replicas
// are on the given nodes, or else on all that hold the snapshot, even if they are closed to placement.
func (s *Server) RestoreSnapshot(definitionName, name, newDefinitionName string, nodes ...string) error {
	return s.call("RestoreSnapshot", func() answer {
		s.driver.clear()
		return s.withSnapshot(definitionName, name, func(snap *snapshot) answer {
			d, refusal := s.newDefinition(DefinitionSpec{Name: newDefinitionName, Group: snap.def.group.name, Layers: snap.def.layers})
			if d == nil {
				return refusal
			}
			out := slices.Concat(s.restoreVolumes(snap, d), s.restoreReplicas(snap, d, nodes))
			if out.failed() {
				s.dropDefinition(d)
			}
			return out
		})
	})
}

// EvacuateNode is LINSTOR's own evacuate, with all its faults.
func (s *Server) EvacuateNode(name string) error {
	return s.callNode("EvacuateNode", name, func(n *node) answer { return s.evacuate(n, evacuateBody{}) })
}

// RestoreNode clears EVACUATE and EVICTED. It fails if neither is set.
func (s *Server) RestoreNode(name string) error {
	return s.callNode("RestoreNode", name, func(n *node) answer { return s.restoreNode(n, restoreBody{}) })
}

// EvictNode evicts an offline node.
func (s *Server) EvictNode(name string) error { return s.callNode("EvictNode", name, s.evictNode) }

// LoseNode declares an offline node lost, which drops all its records at once.
func (s *Server) LoseNode(name string) error { return s.callNode("LoseNode", name, s.loseNode) }

// AutoEvictNode is what LINSTOR does when a satellite has been offline for DrbdOptions/AutoEvictAfterTime:
// it evicts the node if PropAllowEviction is true on it, or else on the controller.
func (s *Server) AutoEvictNode(name string) error {
	return s.callNode(ActionAutoEvict, name, func(n *node) answer {
		if !strings.EqualFold(cmp.Or(n.props[PropAllowEviction], s.props[PropAllowEviction]), "true") {
			return nil
		}
		return s.evictNode(n)
	})
}

// DeleteNode deletes a node with its resources and snapshots.
func (s *Server) DeleteNode(name string) error { return s.callNode("DeleteNode", name, s.deleteNode) }

// Balance runs one pass of the balancer now. It also runs by itself, hourly unless the controller's
// BalanceResourcesInterval says otherwise; PropBalanceEnabled turns it off.
func (s *Server) Balance() error {
	return s.call(ActionBalance, func() answer {
		s.balance()
		return nil
	})
}

// SetControllerProps sets and removes properties of the controller.
func (s *Server) SetControllerProps(set Props, remove ...string) error {
	return s.call("SetControllerProps", func() answer { return s.modifyController(propsBody{Set: set, Remove: remove}) })
}

// SetNodeProps sets and removes properties of a node.
func (s *Server) SetNodeProps(name string, set Props, remove ...string) error {
	return s.callNode("SetNodeProps", name, func(n *node) answer { return s.modifyNode(n, propsBody{Set: set, Remove: remove}) })
}

// SetPoolProps sets and removes properties of a pool. An empty pool name means the node's first.
func (s *Server) SetPoolProps(nodeName, poolName string, set Props, remove ...string) error {
	return s.call("SetPoolProps", func() answer {
		return s.withPool(nodeName, poolName, func(p *pool) answer {
			s.revision++
			return propsBody{Set: set, Remove: remove}.applyTo(&p.props)
		})
	})
}

// SetDefinitionProps sets and removes properties of a resource definition.
func (s *Server) SetDefinitionProps(name string, set Props, remove ...string) error {
	return s.call("SetDefinitionProps", func() answer {
		return s.withDefinition(name, func(d *definition) answer { return s.modifyDefinition(d, propsBody{Set: set, Remove: remove}) })
	})
}

// SetReplicaProps sets and removes properties of a resource on one node.
func (s *Server) SetReplicaProps(definitionName, nodeName string, set Props, remove ...string) error {
	return s.call("SetReplicaProps", func() answer {
		return s.withReplica(definitionName, nodeName, func(r *replica) answer { return s.modifyReplica(r, propsBody{Set: set, Remove: remove}) })
	})
}

// SetVolumeProps sets and removes properties of a volume definition.
func (s *Server) SetVolumeProps(definitionName string, volumeNumber int, set Props, remove ...string) error {
	return s.call("SetVolumeProps", func() answer {
		return s.withVolume(definitionName, volumeNumber, func(d *definition, v *volume) answer {
			s.touch(d)
			return propsBody{Set: set, Remove: remove}.applyTo(&v.props)
		})
	})
}

func (s *Server) callNode(action, name string, do func(*node) answer) error {
	return s.call(action, func() answer { return s.withNode(name, do) })
}
