package write

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	lapi "github.com/LINBIT/golinstor/client"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/linstor/internal/rest"
)

// remoteOf names the remote through which a definition's snapshots are shipped. It leads back to this LINSTOR.
func remoteOf(owner *linstor.Definition) string { return linstor.RemotePrefix + owner.UUID }

// Consignment is one snapshot, where it is, and where it is to go under the same name.
type Consignment struct {
	Snapshot           string
	Resource, Node     string
	ToResource, ToNode string
	ToPool             string
}

// Ship starts to copy a snapshot to another node and resource definition, which LINSTOR makes if there is none.
// If the shipment fails, LINSTOR may delete the snapshot of either definition on all nodes. The snapshot must exist:
// given a name that it does not know, LINSTOR takes a new one and ships that.
func (c *Client) Ship(ctx context.Context, owner *linstor.Definition, what Consignment) error {
	err := c.post(ctx, "/v1/remotes/"+remoteOf(owner)+"/backups/ship", map[string]any{
		"src_rsc_name": what.Resource, "src_snap_name": what.Snapshot, "src_node_name": what.Node,
		"dst_rsc_name": what.ToResource, "dst_node_name": what.ToNode, "dst_stor_pool": what.ToPool,
		"download_only": true, "allow_incremental": false,
	})
	return rest.Describe(err, fmt.Sprintf("shipping snapshot %s@%s to %s", what.ToResource, what.Snapshot, what.ToNode))
}

// StopReceiving tells a receiver to wait no longer for its sender.
func (c *Client) StopReceiving(ctx context.Context, owner *linstor.Definition, resource, snapshot string) error {
	err := c.post(ctx, "/v1/remotes/"+remoteOf(owner)+"/backups/abort", map[string]any{"rsc_name": resource, "snapshot": snapshot, "restore": true})
	return rest.Describe(err, fmt.Sprintf("aborting the shipment of %s@%s", resource, snapshot))
}

func (c *Client) post(ctx context.Context, path string, request map[string]any) error {
	body, err := json.Marshal(request)
	if err == nil {
		_, err = c.conn.Send(ctx, http.MethodPost, path, nil, body)
	}
	return err
}

// BeginShipping makes the remote that Ship needs, unless it is there.
func (c *Client) BeginShipping(ctx context.Context, owner *linstor.Definition) error {
	name := remoteOf(owner)
	if exists, err := c.hasRemote(ctx, name); exists || err != nil {
		return err
	}
	props, err := c.conn.API.Controller.GetProps(ctx)
	if err != nil {
		return rest.Describe(err, "reading the controller's properties")
	}
	err = c.conn.API.Remote.CreateLinstor(ctx, lapi.LinstorRemote{RemoteName: name, Url: "localhost", ClusterId: props["Cluster/LocalID"]})
	return rest.Describe(err, "creating remote "+name)
}

// EndShipping deletes that remote.
func (c *Client) EndShipping(ctx context.Context, owner *linstor.Definition) error {
	name := remoteOf(owner)
	if exists, err := c.hasRemote(ctx, name); !exists || err != nil {
		return err
	}
	return rest.Describe(c.conn.API.Remote.Delete(ctx, name), "deleting remote "+name)
}

func (c *Client) hasRemote(ctx context.Context, name string) (bool, error) {
	remotes, err := c.conn.API.Remote.GetAllLinstor(ctx)
	exists := slices.ContainsFunc(remotes, func(r lapi.LinstorRemote) bool { return strings.EqualFold(r.RemoteName, name) })
	return exists, rest.Describe(err, "listing remotes")
}
