package linstorsim

import (
	"slices"
	"time"
)

const defaultBalanceSeconds = 3600

func seconds(value string) time.Duration {
	return time.Duration(number(value, defaultBalanceSeconds) * float64(time.Second))
}

func (s *Server) nextBalance() time.Time {
	return s.lastBalance.Add(max(time.Second, seconds(s.props[propBalanceInterval])))
}

func (s *Server) periodicBalance() {
	s.lastBalance = s.now
	s.asBalancer(s.balance)
}

// asBalancer makes a change that LINSTOR has thought of by itself.
func (s *Server) asBalancer(do func()) {
	cause := s.cause
	s.cause = Cause{Action: ActionBalance}
	do()
	s.publish()
	s.cause = cause
}

// balance brings each definition to its group's place count, from above as well as from below.
func (s *Server) balance() {
	if s.version < sinceBalancer {
		return
	}
	for _, d := range s.definitions.all() {
		surplus := len(d.placed()) - d.group.rules.PlaceCount
		if surplus == 0 || !s.mayBalance(d) {
			continue
		}
		if surplus < 0 {
			s.autoplace(d, d.group.rules, 0)
		}
		for range surplus {
			if r := victim(d); r != nil {
				s.deleteReplica(r, false)
			}
		}
	}
}

func (s *Server) mayBalance(d *definition) bool {
	if !d.drbd() || d.deleting || isFalse(s.inherited(d, PropBalanceEnabled)) {
		return false
	}
	grace := seconds(s.inherited(d, propBalanceGrace))
	hasGoodCopy := false
	for _, r := range d.replicas {
		syncing := slices.ContainsFunc(r.disks, func(k *disk) bool { return k.sync != nil })
		if s.now.Sub(r.created) < grace || syncing && s.version >= sinceReplicationStates {
			return false
		}
		hasGoodCopy = hasGoodCopy || r.reporting() && r.state() == UpToDate
	}
	return hasGoodCopy
}

// victim is the idle replica that breaks most rules, then the one on the worst pool. Whether its node is leaving
// plays no part.
func victim(d *definition) *replica {
	placed := d.placed()
	all := spread{d.group.rules, mapped(placed, func(r *replica) *node { return r.node })}
	pools := mapped(filtered(placed, func(r *replica) bool { return !r.seenInUse() }), func(r *replica) *pool { return r.pool })
	rank(pools)
	var worst *pool
	for _, p := range pools {
		if worst == nil || all.violations(p.node) >= all.violations(worst.node) {
			worst = p
		}
	}
	if worst == nil {
		return nil
	}
	return d.on(worst.node)
}
