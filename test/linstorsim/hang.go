package linstorsim

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

// ErrNoAnswer is from a Go method that waits for a hung satellite. The controller has recorded the change.
var ErrNoAnswer = errors.New("a satellite does not answer")

// patience is how long a request without a deadline waits for a hung satellite, on a clock that is stepped.
const patience = 3 * time.Minute

// heldRequest is a request whose reply waits for a hung satellite.
type heldRequest struct {
	// ready is asked whenever a satellite recovers. It returns false while the request goes on waiting.
	ready func() (response, bool)
	// reply is closed without a value if the controller stops.
	reply chan response
}

// HangSatellite makes a satellite's storage commands hang, as a stuck lvs does, or lets them return. The node stays
// ONLINE, and its DRBD devices carry on, but they learn of no new peer.
//
// These get no answer meanwhile: an uncached pool view that includes the node, if it has a thin pool; a resource view
// that matches a thin volume on it; and a write that changes a definition with a replica on it, although that is
// recorded. A write that first asks the node for its free space takes effect only when the hang ends, even if its
// client has given up. A clock with a Step method is stepped to the request's deadline, as for Slow.
func (s *Server) HangSatellite(nodeName string, hung bool) error {
	return s.changeNode("HangSatellite", nodeName, func(n *node) error {
		n.hung = hung
		return nil
	})
}

func (n *node) hanging() bool    { return n.hung && n.online() }
func (n *node) responsive() bool { return !n.hung && n.online() }

func (d *definition) hanging() bool {
	return slices.ContainsFunc(d.replicas, func(r *replica) bool { return r.node.hanging() })
}

// asksHungNode reports whether the controller would ask a hung satellite before it does anything else.
func (s *Server) asksHungNode(req Request) bool {
	r, args, _ := match(req)
	if r == nil {
		return false
	}
	c, path := call{req, args}, strings.Join(r.segments, "/")
	hasThinPool := func(n *node) bool {
		return slices.ContainsFunc(n.pools, func(p *pool) bool { return p.provider.thin() })
	}
	asks := func(nodes []string, has func(*node) bool) bool {
		return slices.ContainsFunc(s.nodes.named(nodes), func(n *node) bool { return n.hanging() && has(n) })
	}
	switch {
	case path == "view/storage-pools":
		return !c.flag("cached") && asks(c.Query["nodes"], hasThinPool)
	case path == "view/resources":
		return asks(c.Query["nodes"], func(n *node) bool {
			return slices.ContainsFunc(n.replicas, func(r *replica) bool {
				return r.diskful() && allows(c.Query["resources"], r.def.name) && slices.ContainsFunc(r.disks, func(k *disk) bool {
					return k.pool.provider.thin() && allows(c.Query["storage_pools"], k.pool.name)
				})
			})
		})
	case path == definitionPath+"/autoplace", path == nodePath+"/evacuate", strings.HasSuffix(path, "/query-size-info"):
		return asks(nil, hasThinPool)
	case path == resourcePath && req.Method == http.MethodPost, strings.Contains(path, "/toggle-disk"), strings.Contains(path, "/migrate-disk"):
		return asks([]string{c.arg(1)}, hasThinPool)
	default:
		return false
	}
}

// routeOrHold serves a request, as far as hung satellites let it.
func (s *Server) routeOrHold(req Request) response {
	var resp response
	var served bool
	ready := func() (response, bool) {
		if !served && !s.asksHungNode(req) {
			s.cause = Cause{Action: ActionRequest, Request: &req}
			resp, served = s.route(req), true
			resp.changed, resp.restarts = slices.Clone(s.touchedDefinitions), s.restarts
			s.publish()
		}
		return resp, served && !slices.ContainsFunc(resp.changed, (*definition).hanging)
	}
	if resp, ok := ready(); ok {
		return resp
	}
	held := &heldRequest{ready: ready, reply: make(chan response, 1)}
	s.held = append(s.held, held)
	return response{later: held.reply}
}

// releaseHeld answers the requests that no longer wait for anything.
func (s *Server) releaseHeld() {
	for _, held := range s.held {
		if resp, ok := held.ready(); ok {
			held.reply <- resp
			s.held = without(s.held, held)
		}
	}
}

func (s *Server) dropHeld() {
	for _, held := range s.held {
		close(held.reply)
	}
	s.held = nil
}

func (s *Server) awaitHeld(ctx context.Context, reply <-chan response) (response, error) {
	if clock, ok := s.opts.Clock.(stepper); ok {
		delay := patience
		if deadline, ok := ctx.Deadline(); ok {
			delay = time.Until(deadline).Round(time.Second)
		}
		clock.Step(delay)
		return response{}, context.DeadlineExceeded
	}
	select {
	case resp, ok := <-reply:
		if !ok {
			return response{}, errReset
		}
		return resp, nil
	case <-ctx.Done():
		return response{}, ctx.Err()
	}
}
