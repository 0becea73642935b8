package linstorsim

import (
	"slices"
	"strings"
	"time"
)

// This file is linstor-csi's attach and detach, with the cache that they read through.

// driverCache is the driver's copy of the whole resource view. Only the driver's own writes clear it.
type driverCache struct {
	expires time.Time
	// changed has the definitions that have changed since the view was read, as they were then. Nil is absent.
	changed map[string]*Definition
}

func (c *driverCache) clear() { *c = driverCache{} }

func (c *driverCache) noteChange(name string, before *Definition) {
	key := strings.ToLower(name)
	if _, noted := c.changed[key]; !noted && c.changed != nil {
		c.changed[key] = before
	}
}

func (s *Server) fillDriverCache() {
	if s.driver.changed == nil || !s.now.Before(s.driver.expires) {
		s.driver = driverCache{expires: s.now.Add(s.opts.DriverCacheTime), changed: map[string]*Definition{}}
	}
}

// driverSees returns a replica as the driver believes it to be.
func (s *Server) driverSees(definitionName, nodeName string) (Replica, bool) {
	s.fillDriverCache()
	seen, stale := s.driver.changed[strings.ToLower(definitionName)]
	if d := s.definitions.get(definitionName); !stale && d != nil {
		seen = d.published
	}
	if seen == nil {
		return Replica{}, false
	}
	return seen.Replica(nodeName)
}

// DriverReads is any other call of the CSI driver that looks at resources, such as the attacher's periodic listing.
// It fills the driver's cache if that is empty or has expired.
func (s *Server) DriverReads() error {
	return s.call("DriverReads", func() answer {
		s.fillDriverCache()
		return nil
	})
}

// Attach is CSI's ControllerPublish: make-available without a disk, then a read that fills the driver's cache. It
// fails if the node is offline, or if it has no resource yet and is closed to placement. Attaching beside a resource
// in use does not allow two Primaries: set PropAllowTwoPrimaries for that.
func (s *Server) Attach(definitionName, nodeName string) error {
	err := s.call("Attach", func() answer {
		return s.withPlace(definitionName, nodeName, func(d *definition, n *node) answer {
			if !n.online() {
				return failure(codeNotConnected, "Node '%s' is not online.", n.name)
			}
			if r := d.on(n); r == nil || r.needsReviving() {
				s.driver.clear()
			}
			return s.makeAvailable(d, n, false)
		})
	})
	if err != nil {
		return err
	}
	return s.DriverReads()
}

// Detach is CSI's ControllerUnpublish. If the driver's cache says that the resource is diskless, it is deleted with
// keep_tiebreaker, whoever made it and whatever it has become since, unless it is in use.
func (s *Server) Detach(definitionName, nodeName string) error {
	return s.call("Detach", func() answer {
		seen, found := s.driverSees(definitionName, nodeName)
		if !found || !slices.Contains(seen.Flags, "DISKLESS") {
			return nil
		}
		s.driver.clear()
		r, _ := s.findReplica(definitionName, nodeName)
		if r == nil || r.seenInUse() {
			return nil
		}
		return s.deleteReplica(r, true)
	})
}
