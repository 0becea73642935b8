package proof

import (
	"slices"
	"strconv"
	"strings"

	"github.com/decant-project/decant/internal/linstor"
)

// Quorum is a volume's DRBD quorum setting: off, majority, all or a number.
type Quorum string

// QuorumOf reads the setting from the first object that has it.
func QuorumOf(objects ...linstor.Props) Quorum {
	setting, _ := linstor.Lookup(linstor.QuorumProp, objects...)
	return Quorum(strings.ToLower(setting))
}

func (q Quorum) off() bool { return q == "" || q == "off" }

// CountsDisksAlone reports whether the setting is all or a number, under which there is no tie to break.
func (q Quorum) CountsDisksAlone() bool { return !q.off() && q != "majority" }

// Reached reports whether a volume can be written to with only the replicas that are present. Under the usual
// setting most of the disks must be among them, and diskless votes only break a tie.
func (q Quorum) Reached(replicas []*linstor.Replica, present func(*linstor.Replica) bool) bool {
	disks, allDisks := count(replicas, (*linstor.Replica).Stored, present)
	votes, allVotes := count(replicas, (*linstor.Replica).Votes, present)
	switch needed, err := strconv.Atoi(string(q)); {
	case q.off():
		return true
	case q == "all":
		return disks == allDisks
	case err == nil:
		return disks >= needed
	default:
		return 2*disks > allDisks || 2*disks == allDisks && 2*votes > allVotes
	}
}

// exclusive reports whether the setting keeps a minority from writing.
func (q Quorum) exclusive(replicas []*linstor.Replica) bool {
	if needed, err := strconv.Atoi(string(q)); err == nil {
		return 2*needed > len(only(replicas, (*linstor.Replica).Stored))
	}
	return !q.off()
}

func count(replicas []*linstor.Replica, member, present func(*linstor.Replica) bool) (here, all int) {
	members := only(replicas, member)
	return len(only(members, present)), len(members)
}

func only(replicas []*linstor.Replica, keep func(*linstor.Replica) bool) []*linstor.Replica {
	return slices.DeleteFunc(slices.Clone(replicas), func(r *linstor.Replica) bool { return !keep(r) })
}
