package linstor

import (
	"context"
	"slices"

	"github.com/decant-project/decant/internal/linstor/internal/rest"
)

// Avoid keeps later reads from waiting for satellites that are online and do not answer. It must be called before
// the client is shared.
func (c *Client) Avoid(hung ...string) { c.hung = hung }

func (c *Client) isHung(node string) bool { return slices.Contains(c.hung, node) }

// replicasAroundHung keeps the resources that have a replica on a hung node out of the resource view, which would ask
// that satellite. They are read from a list that asks none, and so their replicas have no disk states.
func (c *Client) replicasAroundHung(ctx context.Context, resources []string) ([]*Replica, error) {
	definitions, err := c.Definitions(ctx, resources...)
	if err != nil {
		return nil, err
	}
	var others []string
	var stateless []*Replica
	for _, definition := range definitions {
		reply, err := rest.List[wireReplica](ctx, c.conn, rest.DefinitionsPath+"/"+definition.Name+"/resources", nil)
		if err != nil {
			return nil, rest.Describe(err, "listing the replicas of "+definition.Name)
		}
		if slices.ContainsFunc(reply, func(w wireReplica) bool { return c.isHung(w.Node) }) {
			stateless = append(stateless, replicasFrom(reply)...)
		} else {
			others = append(others, definition.Name)
		}
	}
	replicas, err := c.replicas(ctx, "resources", others)
	return append(replicas, stateless...), err
}
