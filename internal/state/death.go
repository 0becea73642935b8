package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/text"
)

// IsDead needs Kubernetes, LINSTOR and DRBD to agree. A node that only some of them have lost may still write.
func (s *Snapshot) IsDead(h *Host) bool {
	return h != nil && !nodes.Ready(h.Kube) && h.Offline() && !s.reconnecting() && s.connectedPeer(h) == "" && len(s.silentPeers(h)) == 0
}

// reconnecting reports whether LINSTOR misses most of the satellites that it should see.
// A controller that has just started calls all of them offline, and they return one by one.
func (s *Snapshot) reconnecting() bool {
	online := len(seq.Filter(s.Hosts, (*Host).Online))
	return len(s.Hosts) > 1 && online == 0 || len(seq.Filter(s.Hosts, missed)) > online
}

// missed reports whether a satellite is offline although its Node is Ready.
func missed(h *Host) bool { return h.Offline() && nodes.Ready(h.Kube) }

// connectedPeer returns a node that still has a DRBD connection to a host; empty if there is none.
func (s *Snapshot) connectedPeer(h *Host) string {
	for _, v := range s.Volumes {
		if peer := v.peerThatSees(h.Name); peer != nil {
			return peer.Node
		}
	}
	return ""
}

// silentPeers names the peers of a host if none can say whether DRBD still reaches it, and some may be about to.
func (s *Snapshot) silentPeers(h *Host) (names []string) {
	for _, v := range seq.Filter(s.Volumes, func(v *Volume) bool { return v.On(h.Name) != nil }) {
		for _, replica := range v.Replicas {
			switch peer := v.Hosts[replica.Node]; {
			case peer.Online():
				return nil
			case peer != h && missed(peer) && !slices.Contains(names, peer.Name):
				names = append(names, peer.Name)
			}
		}
	}
	return names
}

// judgeDeath requires the signs to last before a Machine is drained or released because of them.
func (s *Snapshot) judgeDeath(o *Outage) {
	o.SeemsDead = s.IsDead(o.Host) && !o.Partial()
	o.Dead = o.SeemsDead && (o.Returns || !o.Held || s.Now.Sub(o.unbrokenSince(o.Progress.Offline, s.Now)) >= o.Settings.DeathDelay)
	o.DeadDrain = o.Dead && o.ForDrain() && s.Now.Sub(nodes.ReadinessChanged(o.Node)) >= o.Settings.DeathDelay
	o.SeemsDead = o.SeemsDead && !o.Inactive
	o.WrittenOff = o.Dead && o.mayBeWrittenOff() && s.Now.Sub(o.deadSince(s.Now)) >= o.Settings.OfflineGrace && !o.Progress.Dead.IsZero()
}

// mayBeWrittenOff is false for a node that is expected to go down and come back.
func (o *Outage) mayBeWrittenOff() bool { return !o.KeepsDisks && !o.At(HandedOver) }

// deadSince is when the grace period of a dead node began.
func (o *Outage) deadSince(now time.Time) time.Time {
	return o.unbrokenSince(cmp.Or(o.Progress.Dead, o.Progress.Offline), now)
}

// unbrokenSince returns a stored time, or now if there is none or the Node shows that it was back since.
func (o *Outage) unbrokenSince(stored, now time.Time) time.Time {
	if changed := nodes.ReadinessChanged(o.Node); changed.After(stored) && !changed.After(now) {
		return now
	}
	return cmp.Or(stored, now)
}

// DeathTimes returns the progress's Offline and Dead as they must be stored now. No grace period runs while the node is blocked.
func (o *Outage) DeathTimes(now time.Time, blocked bool) (offline, dead time.Time) {
	if o.SeemsDead && !o.Returns {
		offline = o.unbrokenSince(o.Progress.Offline, now)
	}
	if o.Dead && !blocked && !o.Delegated && o.mayBeWrittenOff() {
		dead = o.deadSince(now)
	} else if o.SeemsDead && !o.Dead {
		dead = o.Progress.Dead
	}
	return offline, dead
}

// SignOfLife says why a host whose satellite is not online is not known to be dead.
func (s *Snapshot) SignOfLife(h *Host) (sign, remedy string) {
	remedy = "bring the satellite back, or power the host off"
	switch peer, others := s.connectedPeer(h), seq.Filter(s.Hosts, missed); {
	case nodes.Ready(h.Kube):
		return "its Node is Ready", remedy
	case peer != "":
		return peer + " still has a DRBD connection to it", remedy
	case !h.Offline():
		return "it answers", remedy
	case !s.reconnecting():
		return "so are those of its peers", "bring back those on " + text.List(s.silentPeers(h))
	case len(others) > 0:
		return "so are most others", "bring back those on " + text.List(HostNames(others))
	}
	return "so is every other", "start the hosts again"
}
