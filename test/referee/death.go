package referee

import (
	"slices"
	"strings"
	"time"

	"github.com/decant-project/decant/test/linstorsim"
)

// This file follows which nodes are dead, and what their disks may hold.

const defaultGracePeriod = 5 * time.Minute

// followDeaths notes since when each node has shown all three signs.
func (r *Referee) followDeaths(at time.Time) {
	for key, node := range r.linstor.nodes {
		_, known := r.linstor.deadSince[key]
		switch dead := !node.Online && !r.kube.nodeReady(node.Name) && !r.linstor.hasWitness(node.Name); {
		case !dead:
			delete(r.linstor.deadSince, key)
		case !known:
			r.linstor.deadSince[key] = at
		}
	}
}

// hasWitness reports whether a survivor has a DRBD connection to the node.
func (s storage) hasWitness(node string) bool {
	for _, v := range s.volumes {
		if slices.ContainsFunc(v.Replicas, func(peer linstorsim.Replica) bool { return peer.Online && slices.Contains(peer.Linked, node) }) {
			return true
		}
	}
	return false
}

func (r *Referee) isDead(node string) bool {
	_, dead := r.linstor.deadSince[strings.ToLower(node)]
	return dead
}

// writtenOff reports whether a node had been dead for the whole grace period.
func (r *Referee) writtenOff(node string, at time.Time) bool {
	since, dead := r.linstor.deadSince[strings.ToLower(node)]
	return dead && r.hasLasted(since, at, r.kube.gracePeriod())
}

// hasLasted allows for a start that was reported late, and for Kubernetes keeping times in whole seconds.
func (r *Referee) hasLasted(since, until time.Time, span time.Duration) bool {
	return until.Sub(since)+r.opts.Lag+time.Second >= span
}

func (k *kubeState) gracePeriod() time.Duration {
	if period := k.policy.OfflineGracePeriod; period != nil {
		return period.Duration
	}
	return defaultGracePeriod
}

// judgeRebuild checks that a replica is not replaced early whose node was down before its Machine was deleted.
// Any other reason for the new disk clears decant.
func (r *Referee) judgeRebuild(before volume, at time.Time) {
	if before.begun || copies(before.Definition, hasDisk) < before.wantedAtMost {
		return
	}
	r.charge(P1, at, func() string {
		var early string
		for _, replica := range before.Replicas {
			switch m := r.kube.machineOn(replica.Node); {
			case !hasDisk(replica):
			case m != nil && m.downThroughout && !r.writtenOff(replica.Node, at) && !r.kube.waived(m):
				early = replica.Node
			case m == nil || m.deleting() || !replica.Online || replica.State == linstorsim.Lost || r.kube.inMaintenance(replica.Node):
				return ""
			}
		}
		if early == "" {
			return ""
		}
		return r.kube.describe(before.Name) + " was rebuilt without " + early + ", which had not been dead for offlineGracePeriod"
	})
}

// mayBeNewest reports whether nothing has shown, since the replica's host went down, that a survivor is current.
func (l ledger) mayBeNewest(replica linstorsim.Replica) bool {
	return slices.Contains(l.unheard, replica.UUID)
}

// noteUnheard leaves out a volume that decant is working on, since it may have proven the survivors beforehand.
func (l *ledger) noteUnheard(before, after *linstorsim.Definition) {
	for _, replica := range after.Replicas {
		was, _ := before.Replica(replica.Node)
		if was.Host == linstorsim.HostUp && replica.Host == linstorsim.HostDown && was.Good() && !hasRecord(before.Props) {
			l.unheard = append(slices.Clip(l.unheard), replica.UUID)
		}
	}
	if len(l.unheard) == 0 {
		return
	}
	vouched := slices.ContainsFunc(after.Replicas, func(survivor linstorsim.Replica) bool { return l.isPlainlyCurrent(after, survivor) })
	l.unheard = slices.DeleteFunc(slices.Clone(l.unheard), func(uuid string) bool {
		return vouched || !slices.ContainsFunc(after.Replicas, func(replica linstorsim.Replica) bool {
			return replica.UUID == uuid && replica.Host != linstorsim.HostUp
		})
	})
}

// isPlainlyCurrent reports whether a replica takes writes, or has a quorum that it does not owe to decant's copies.
func (l ledger) isPlainlyCurrent(d *linstorsim.Definition, replica linstorsim.Replica) bool {
	if !hasDisk(replica) || replica.Host != linstorsim.HostUp || replica.Reported != linstorsim.UpToDate {
		return false
	}
	var lead int
	var added bool
	for _, peer := range d.Replicas {
		inReach := peer.Node == replica.Node || slices.Contains(replica.Linked, peer.Node)
		switch {
		case inReach && peer.InUse:
			return true
		case !hasDisk(peer):
		case slices.Contains(l.targets, peer.Node):
			added = true
		case inReach:
			lead++
		default:
			lead--
		}
	}
	return replica.Quorum && d.Props[linstorsim.PropQuorum] != "off" && (!added || lead > 0)
}
