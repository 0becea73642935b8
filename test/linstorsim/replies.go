package linstorsim

import (
	"context"
	"slices"
	"time"
)

// SlowSatellite makes each step of a create, toggle or delete take this long, for every definition with a replica
// on the node. Zero puts it back to StepTime. With Options.RepliesWait the calls take as long.
func (s *Server) SlowSatellite(nodeName string, stepTime time.Duration) error {
	return s.changeNode("SlowSatellite", nodeName, func(n *node) error {
		n.stepTime = stepTime
		return nil
	})
}

// stepTime is that of the definition's slowest satellite, since each step waits for all of them.
func (s *Server) stepTime(d *definition) time.Duration {
	longest := s.opts.StepTime
	for _, r := range d.replicas {
		if r.node.online() {
			longest = max(longest, r.node.stepTime)
		}
	}
	return longest
}

// busy reports whether a satellite is working on the definition. A copy does not count, nor does work that is stuck.
func (d *definition) busy() bool {
	return slices.ContainsFunc(d.replicas, func(r *replica) bool { return r.scheduled || r.dialing })
}

// awaitSatellites holds a reply back until the satellites have done what its request set off.
func (s *Server) awaitSatellites(ctx context.Context, resp response) error {
	for {
		s.lock()
		restarted := s.restarts != resp.restarts
		busy := slices.ContainsFunc(resp.changed, (*definition).busy)
		next, _ := s.nextEvent()
		delay := next.Sub(s.now)
		s.mu.Unlock()
		switch {
		case restarted:
			return errReset
		case !busy:
			return nil
		}
		if err := s.wait(ctx, delay); err != nil {
			return err
		}
	}
}
