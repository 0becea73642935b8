package linstorsim

import (
	"regexp"
	"strings"
)

var (
	validNodeName     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]{0,253}[A-Za-z0-9]$`).MatchString
	validResourceName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{1,47}$`).MatchString
)

func invalidNodeName(name string) answer {
	return failure(codeInvalidNodeName, "The specified node name '%s' is invalid.", name)
}

func invalidResourceName(name string) answer {
	return failure(codeInvalidResourceName, "The specified resource name '%s' is invalid.", name)
}

func (s *Server) findNode(name string) (*node, answer) {
	if n := s.nodes.get(name); n != nil {
		return n, nil
	}
	if !validNodeName(name) {
		return nil, invalidNodeName(name)
	}
	return nil, nodeNotFound(name)
}

func (s *Server) findDefinition(name string) (*definition, answer) {
	if d := s.definitions.get(name); d != nil {
		return d, nil
	}
	if !validResourceName(name) {
		return nil, invalidResourceName(name)
	}
	return nil, definitionNotFound(name)
}

func (s *Server) findReplica(definitionName, nodeName string) (*replica, answer) {
	var r *replica
	refusal := s.withPlace(definitionName, nodeName, func(d *definition, n *node) answer {
		if r = d.on(n); r == nil {
			return failure(codeResourceNotFound, "Resource '%s' on node '%s' not found.", d.name, n.name)
		}
		return nil
	})
	return r, refusal
}

func (s *Server) withNode(name string, do func(*node) answer) answer {
	n, refusal := s.findNode(name)
	if n == nil {
		return refusal
	}
	return do(n)
}

func (s *Server) withDefinition(name string, do func(*definition) answer) answer {
	d, refusal := s.findDefinition(name)
	if d == nil {
		return refusal
	}
	return do(d)
}

func (s *Server) withPlace(definitionName, nodeName string, do func(*definition, *node) answer) answer {
	return s.withDefinition(definitionName, func(d *definition) answer {
		return s.withNode(nodeName, func(n *node) answer { return do(d, n) })
	})
}

func (s *Server) withReplica(definitionName, nodeName string, do func(*replica) answer) answer {
	r, refusal := s.findReplica(definitionName, nodeName)
	if r == nil {
		return refusal
	}
	return do(r)
}

func (s *Server) withVolume(definitionName string, number int, do func(*definition, *volume) answer) answer {
	return s.withDefinition(definitionName, func(d *definition) answer {
		if number < 0 || number >= len(d.volumes) {
			return failure(codeVolumeNotFound, "Volume definition %d of resource definition '%s' not found.", number, d.name)
		}
		return do(d, d.volumes[number])
	})
}

// withPool takes an empty pool name to mean the node's first.
func (s *Server) withPool(nodeName, poolName string, do func(*pool) answer) answer {
	return s.withNode(nodeName, func(n *node) answer {
		p := first(n.pools, func(p *pool) bool { return poolName == "" || strings.EqualFold(p.name, poolName) })
		if p == nil {
			return poolNotFound(n, poolName)
		}
		return do(p)
	})
}

func (s *Server) withSnapshot(definitionName, name string, do func(*snapshot) answer) answer {
	return s.withDefinition(definitionName, func(d *definition) answer {
		snap := d.snapshot(name)
		if snap == nil {
			return failure(codeSnapshotNotFound, "Snapshot '%s' of resource '%s' not found.", name, d.name)
		}
		return do(snap)
	})
}
