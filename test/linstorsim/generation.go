package linstorsim

// generation is a stretch of writes that all reached the same disks. A disk that holds one also holds its
// ancestors. Nil is no data at all.
type generation struct {
	parent *generation
	// depth counts it and its ancestors.
	depth int
	// continued is whether it has a child.
	continued bool
}

func (g *generation) length() int {
	if g == nil {
		return 0
	}
	return g.depth
}

// includes reports whether a disk with g has every write of other.
func (g *generation) includes(other *generation) bool {
	for g.length() > other.length() {
		g = g.parent
	}
	return g == other
}

func (g *generation) newerThan(other *generation) bool { return g != other && g.includes(other) }

func (g *generation) divergesFrom(other *generation) bool {
	return !g.includes(other) && !other.includes(g)
}

// history is all that was ever written to a volume, on whichever disks.
type history struct {
	// origin is the data that the volume started with.
	origin, latest *generation
	generations    int
}

func newHistory() history {
	origin := &generation{depth: 1}
	return history{origin: origin, latest: origin, generations: 1}
}

func (h *history) continueFrom(parent *generation) *generation {
	if parent != nil {
		parent.continued = true
	}
	h.latest = &generation{parent: parent, depth: parent.length() + 1}
	h.generations++
	return h.latest
}

// forked reports whether writes went to a disk that lacked earlier ones. From then on no disk can hold them all.
func (h *history) forked() bool { return h.latest.depth < h.generations }

func (k *disk) empty() bool { return !k.holds.includes(k.volume.origin) }

// whole reports whether the disk has every write, whatever DRBD says of it.
func (k *disk) whole() bool {
	return k.holds.length() == k.volume.generations && k.state != Lost && k.state != Inconsistent
}

// trueState corrects what DRBD believes by what the disk holds.
func (k *disk) trueState() DiskState {
	switch {
	case k.state == Lost:
		return Lost
	case k.empty():
		return Inconsistent
	case k.state == UpToDate && !k.whole():
		return Outdated
	default:
		return k.state
	}
}

func (d *definition) dataLost() bool {
	for _, v := range d.volumes {
		if d.initialized && first(d.replicas, func(r *replica) bool { return r.pool != nil && r.disks[v.number].whole() }) == nil {
			return true
		}
	}
	return d.startedAfresh
}
