package linstor

import (
	"context"
	"fmt"
	"net/http"

	lapi "github.com/LINBIT/golinstor/client"
)

// A write that succeeds may have done nothing, and one that fails may have done everything. Callers read again.

// PropChange sets and deletes properties of one object in one transaction.
type PropChange struct {
	Set    Props
	Delete []string
}

func (p PropChange) wire() lapi.GenericPropsModify {
	return lapi.GenericPropsModify{OverrideProps: lapi.OverrideProps(p.Set), DeleteProps: p.Delete}
}

// ChangeNode changes a node's properties.
func (c *Client) ChangeNode(ctx context.Context, node string, change PropChange) error {
	err := c.api.Nodes.Modify(ctx, node, lapi.NodeModify{GenericPropsModify: change.wire()})
	return describe(err, "changing the properties of node "+node)
}

// ChangeDefinition changes a resource definition's properties.
func (c *Client) ChangeDefinition(ctx context.Context, resource string, change PropChange) error {
	return describe(c.api.ResourceDefinitions.Modify(ctx, resource, change.wire()), "changing the properties of "+resource)
}

// PreferPort sets the port that a resource definition asks for. No replica changes its own, and there is no way to unset it.
func (c *Client) PreferPort(ctx context.Context, resource string, port int) error {
	_, err := c.send(ctx, http.MethodPut, definitionsPath+"/"+resource, nil, fmt.Appendf(nil, `{"drbd_port":%d}`, port))
	return describe(err, "setting the preferred port of "+resource)
}

const (
	// generationProp is the DRBD generation in which a volume's new thin or ZFS disks start.
	generationProp = "DrbdCurrentGi"
	// noGeneration is that of a disk that DRBD has just initialised.
	noGeneration = "0000000000000004"
)

// SyncInFull has every block of a volume sent to the disks that are made from now on.
func (c *Client) SyncInFull(ctx context.Context, resource string, number int) error {
	change := lapi.VolumeDefinitionModify{GenericPropsModify: PropChange{Set: Props{generationProp: noGeneration}}.wire()}
	return describe(c.api.ResourceDefinitions.ModifyVolumeDefinition(ctx, resource, number, change), "asking for full syncs of "+resource)
}

// Reconnect has the controller connect to a satellite anew, upon which it resumes the orders that are pending there.
func (c *Client) Reconnect(ctx context.Context, node string) error {
	return describe(c.api.Nodes.Reconnect(ctx, node), "reconnecting node "+node)
}

// AddDisk makes a diskful replica, or gives a diskless one a disk. LINSTOR checks no placement rule for it.
func (c *Client) AddDisk(ctx context.Context, resource, node, pool string) error {
	return c.create(ctx, resource, node, pool, nil)
}

// AddDiskless makes a diskless replica that votes in the quorum. The pool may be empty.
func (c *Client) AddDiskless(ctx context.Context, resource, node, pool string) error {
	return c.create(ctx, resource, node, pool, []string{"DRBD_DISKLESS"})
}

func (c *Client) create(ctx context.Context, resource, node, pool string, flags []string) error {
	replica := lapi.Resource{Name: resource, NodeName: node, Flags: flags}
	if pool != "" {
		replica.Props = map[string]string{"StorPoolName": pool}
	}
	err := c.api.Resources.Create(ctx, lapi.ResourceCreate{Resource: replica})
	return describe(err, fmt.Sprintf("adding %s to %s", resource, node))
}

// Remove deletes a replica. LINSTOR does not check whether it is the only good copy.
func (c *Client) Remove(ctx context.Context, resource, node string) error {
	return describe(c.api.Resources.Delete(ctx, resource, node), fmt.Sprintf("removing %s from %s", resource, node))
}

// RemoveUnlessTiebreaker deletes a diskless replica, unless LINSTOR wants it as the tiebreaker. A plain delete
// of a tiebreaker turns automatic tiebreakers off for good; this one turns them on.
func (c *Client) RemoveUnlessTiebreaker(ctx context.Context, resource, node string) error {
	err := c.api.Resources.Delete(ctx, resource, node, &lapi.ResourceDeleteOpts{KeepTiebreaker: true})
	return describe(err, fmt.Sprintf("removing diskless %s from %s", resource, node))
}

// RemoveDisk makes a replica diskless, which works while it is in use.
func (c *Client) RemoveDisk(ctx context.Context, resource, node string) error {
	return describe(c.api.Resources.Diskless(ctx, resource, node, ""), fmt.Sprintf("removing the disk of %s on %s", resource, node))
}

// DeleteNode deletes a node, and with it any replica that it still has.
func (c *Client) DeleteNode(ctx context.Context, node string) error {
	return describe(c.api.Nodes.Delete(ctx, node), "deleting node "+node)
}

// ForgetNode drops an offline node and all its records.
func (c *Client) ForgetNode(ctx context.Context, node string) error {
	return describe(c.api.Nodes.Lost(ctx, node), "declaring node "+node+" lost")
}

// UnskipDisk has LINSTOR see to a replica's disk again.
func (c *Client) UnskipDisk(ctx context.Context, resource, node string) error {
	err := c.api.Resources.Modify(ctx, resource, node, PropChange{Delete: []string{SkipDiskProp}}.wire())
	return describe(err, fmt.Sprintf("clearing SkipDisk of %s on %s", resource, node))
}
