package linstor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	lapi "github.com/LINBIT/golinstor/client"
)

const (
	shippingPrefix       = "BackupShipping/"
	shippingStatusSuffix = "/ShippingStatus"
	receiveStatusProp    = shippingPrefix + "Target" + shippingStatusSuffix
	receiverProp         = shippingPrefix + "Target/DstNode"
)

// Snapshot is a snapshot and its copies.
type Snapshot struct {
	Resource string
	Name     string
	Copies   []SnapshotCopy
	Shipping bool
}

// SnapshotCopy is a snapshot on one node.
type SnapshotCopy struct {
	Node     string
	Complete bool // false while it is being taken, received or deleted
	Deleting bool
}

// On returns the copy on a node, or nil.
func (s *Snapshot) On(node string) *SnapshotCopy {
	for i := range s.Copies {
		if s.Copies[i].Node == node {
			return &s.Copies[i]
		}
	}
	return nil
}

// Ships reports whether LINSTOR can send a snapshot from this pool. It is received only by one of the same kind.
func (p *Pool) Ships() bool { return p.Kind == "LVM_THIN" || strings.HasPrefix(p.Kind, "ZFS") }

type wireSnapshot struct {
	Name     string   `json:"name"`
	Resource string   `json:"resource_name"`
	Nodes    []string `json:"nodes"`
	Flags    []string `json:"flags"`
	Props    Props    `json:"snapshot_definition_props"`
	Copies   []struct {
		Node  string   `json:"node_name"`
		Flags []string `json:"flags"`
	} `json:"snapshots"`
}

// snapshot reads a shipment from the properties: the receiving node is listed from the start, and looks complete.
func (w *wireSnapshot) snapshot() *Snapshot {
	s := &Snapshot{Resource: w.Resource, Name: w.Name, Shipping: hasAny(w.Flags, "SHIPPING")}
	for key, status := range w.Props {
		if strings.HasPrefix(key, shippingPrefix) && strings.HasSuffix(key, shippingStatusSuffix) {
			s.Shipping = s.Shipping || status != "Success" && status != "Failed" && status != "Aborted"
		}
	}
	for _, node := range slices.Sorted(slices.Values(w.Nodes)) {
		held := SnapshotCopy{Node: node, Deleting: hasAny(w.Flags, "DELETE")}
		for _, wire := range w.Copies {
			held.Deleting = held.Deleting || wire.Node == node && hasAny(wire.Flags, "DELETE")
		}
		receiving := strings.EqualFold(w.Props[receiverProp], node) && w.Props[receiveStatusProp] != "Success"
		held.Complete = hasAny(w.Flags, "SUCCESSFUL") && !held.Deleting && !receiving
		s.Copies = append(s.Copies, held)
	}
	return s
}

// SnapshotsOn returns the snapshots that have a copy on these nodes.
func (c *Client) SnapshotsOn(ctx context.Context, nodes ...string) ([]*Snapshot, error) {
	return c.snapshots(ctx, "nodes", nodes)
}

// SnapshotsOf returns all snapshots of these resources.
func (c *Client) SnapshotsOf(ctx context.Context, resources ...string) ([]*Snapshot, error) {
	return c.snapshots(ctx, "resources", resources)
}

func (c *Client) snapshots(ctx context.Context, filter string, names []string) ([]*Snapshot, error) {
	reply, err := listNamed[wireSnapshot](ctx, c, "/v1/view/snapshots", url.Values{}, filter, names)
	if err != nil {
		return nil, describe(err, "listing snapshots")
	}
	snapshots := make([]*Snapshot, 0, len(reply))
	for i := range reply {
		snapshots = append(snapshots, reply[i].snapshot())
	}
	slices.SortFunc(snapshots, func(a, b *Snapshot) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	})
	return snapshots, nil
}

// RemoveSnapshot deletes a snapshot on one node.
func (c *Client) RemoveSnapshot(ctx context.Context, resource, snapshot, node string) error {
	err := c.api.Resources.DeleteSnapshot(ctx, resource, snapshot, node)
	return describe(err, fmt.Sprintf("removing snapshot %s@%s from %s", resource, snapshot, node))
}

// remoteOf names the remote through which a definition's snapshots are shipped. It leads back to this LINSTOR.
func remoteOf(definition *Definition) string { return "decant-" + definition.UUID }

// Ship starts to copy a snapshot to another node. If the shipment fails, LINSTOR deletes the snapshot everywhere.
func (c *Client) Ship(ctx context.Context, definition *Definition, snapshot, from, to, pool string) error {
	if err := c.ensureRemote(ctx, remoteOf(definition)); err != nil {
		return err
	}
	// Given a name that it does not know, LINSTOR takes a new snapshot and ships that.
	snapshots, err := c.SnapshotsOf(ctx, definition.Name)
	if err != nil || !slices.ContainsFunc(snapshots, func(s *Snapshot) bool { return s.Name == snapshot }) {
		return err
	}

	body, err := json.Marshal(struct {
		lapi.BackupShipRequest
		Snapshot string `json:"src_snap_name"`
	}{
		lapi.BackupShipRequest{
			SrcRscName: definition.Name, DstRscName: definition.Name, SrcNodeName: from, DstNodeName: to, DstStorPool: pool, DownloadOnly: new(true),
		},
		snapshot,
	})
	if err == nil {
		_, err = c.send(ctx, http.MethodPost, "/v1/remotes/"+remoteOf(definition)+"/backups/ship", nil, body)
	}
	return describe(err, fmt.Sprintf("shipping snapshot %s@%s to %s", definition.Name, snapshot, to))
}

func (c *Client) ensureRemote(ctx context.Context, name string) error {
	if exists, err := c.hasRemote(ctx, name); exists || err != nil {
		return err
	}
	props, err := c.ControllerProps(ctx)
	if err != nil {
		return err
	}
	err = c.api.Remote.CreateLinstor(ctx, lapi.LinstorRemote{RemoteName: name, Url: "localhost", ClusterId: props["Cluster/LocalID"]})
	return describe(err, "creating remote "+name)
}

func (c *Client) hasRemote(ctx context.Context, name string) (bool, error) {
	remotes, err := c.api.Remote.GetAllLinstor(ctx)
	exists := slices.ContainsFunc(remotes, func(r lapi.LinstorRemote) bool { return strings.EqualFold(r.RemoteName, name) })
	return exists, describe(err, "listing remotes")
}

// EndShipping deletes what Ship has set up for a definition.
func (c *Client) EndShipping(ctx context.Context, definition *Definition) error {
	name := remoteOf(definition)
	if exists, err := c.hasRemote(ctx, name); !exists || err != nil {
		return err
	}
	return describe(c.api.Remote.Delete(ctx, name), "deleting remote "+name)
}
