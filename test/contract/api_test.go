package contract

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// endpoint sends plain requests, for the status codes and the fields that golinstor hides.
type endpoint struct {
	client  *http.Client
	address string
}

type reply struct {
	Status int
	Body   string
}

func (e endpoint) send(ctx context.Context, method, path, body string) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(e.address, "/")+"/v1/"+path, bytes.NewBufferString(body))
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := e.client.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, string(data)}, err
}

func get[T any](ctx context.Context, e endpoint, path string) (value T, err error) {
	got, err := e.send(ctx, http.MethodGet, path, "")
	if err != nil {
		return value, err
	}
	if got.Status != http.StatusOK {
		return value, fmt.Errorf("GET %s: status %d", path, got.Status)
	}
	return value, json.Unmarshal([]byte(got.Body), &value)
}

// device is what the resource view says of a volume on one node.
type device struct {
	Flags []string
	Pool  string
	Disk  string
	// Links and Replication are by peer.
	Links, Replication map[string]string
	MayPromote, InUse  bool
	Port               int
	path, backing      string
}

type viewedResource struct {
	Node  string   `json:"node_name"`
	Flags []string `json:"flags"`
	State struct {
		InUse bool `json:"in_use"`
	} `json:"state"`
	Layer struct {
		Drbd struct {
			Ports       []int `json:"tcp_ports"`
			MayPromote  bool  `json:"may_promote"`
			Connections map[string]struct {
				Message string `json:"message"`
			} `json:"connections"`
			Volumes []struct {
				Path    string `json:"device_path"`
				Backing string `json:"backing_device"`
			} `json:"drbd_volumes"`
		} `json:"drbd"`
	} `json:"layer_object"`
	Volumes []struct {
		Pool  string `json:"storage_pool_name"`
		State struct {
			Disk        string `json:"disk_state"`
			Replication map[string]struct {
				State string `json:"replication_state"`
			} `json:"replication_states"`
		} `json:"state"`
	} `json:"volumes"`
}

// devices returns a definition's first volume, by node.
func (e endpoint) devices(ctx context.Context, name string) (map[string]device, error) {
	resources, err := get[[]viewedResource](ctx, e, "view/resources?resources="+name)
	devices := map[string]device{}
	for _, r := range resources {
		drbd := r.Layer.Drbd
		d := device{Flags: r.Flags, MayPromote: drbd.MayPromote, InUse: r.State.InUse, Links: map[string]string{}, Replication: map[string]string{}}
		for peer, connection := range drbd.Connections {
			d.Links[peer] = connection.Message
		}
		if len(drbd.Ports) > 0 {
			d.Port = drbd.Ports[0]
		}
		if len(drbd.Volumes) > 0 {
			d.path, d.backing = drbd.Volumes[0].Path, drbd.Volumes[0].Backing
		}
		if len(r.Volumes) > 0 {
			d.Pool, d.Disk = r.Volumes[0].Pool, r.Volumes[0].State.Disk
			for peer, replication := range r.Volumes[0].State.Replication {
				d.Replication[peer] = replication.State
			}
		}
		devices[r.Node] = d
	}
	return devices, err
}

func (v volume) devices(ctx context.Context) (map[string]device, error) {
	return api.devices(ctx, v.name)
}

func (v volume) path() string              { return "resource-definitions/" + v.name }
func (v volume) pathOn(node string) string { return v.path() + "/resources/" + node }
