// Package budget decides which nodes of a cluster may go now.
package budget

import "k8s.io/apimachinery/pkg/types"

// Claim is one node's wish to go.
type Claim struct {
	ID   types.UID
	Node string
	// Slots is the limit that this node's policy sets; 0 is unlimited.
	Slots int
	// Holder says that the node has a slot already. The slot is taken until that is no longer on record.
	Holder bool
	// Exempt says that the node needs no slot, being dead or having nothing to move.
	Exempt bool
	// Stuck says that the node cannot go yet, so it must not keep others waiting.
	Stuck bool
}

// Grant is the answer to a claim.
type Grant struct {
	Admitted bool
	// Position is the place in the queue, from 1; 0 for a node that is not queued.
	Position int
}

// Admit answers claims, which are given in the order in which they are to be served.
// It also returns the nodes that then hold slots.
func Admit(claims []Claim) (map[types.UID]Grant, []string) {
	grants := make(map[types.UID]Grant, len(claims))
	var holders []string
	for _, claim := range claims {
		if claim.Holder {
			holders = append(holders, claim.Node)
		}
	}

	queued := 0
	for _, claim := range claims {
		switch {
		case claim.Exempt, claim.Holder:
			grants[claim.ID] = Grant{Admitted: true}
		case claim.Stuck:
			grants[claim.ID] = Grant{}
		case queued == 0 && (claim.Slots == 0 || len(holders) < claim.Slots):
			grants[claim.ID] = Grant{Admitted: true}
			holders = append(holders, claim.Node)
		default:
			queued++
			grants[claim.ID] = Grant{Position: queued}
		}
	}
	return grants, holders
}
