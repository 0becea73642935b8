package acceptance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	lapi "github.com/LINBIT/golinstor/client"
)

// callTimeout is long, since LINSTOR answers a change only when its satellites have made it.
const callTimeout = 5 * time.Minute

var errNotFound = errors.New("not found")

// api is the URL of a LINSTOR controller. It shares no code with decant's client, whose work it judges.
type api string

func (a api) get(ctx context.Context, path string, reply any) error {
	text, err := a.send(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, reply); err != nil {
		return fmt.Errorf("GET /v1/%s: the answer is not LINSTOR's: %w", path, err)
	}
	return nil
}

func (a api) post(ctx context.Context, path string, body any) error {
	_, err := a.send(ctx, http.MethodPost, path, body)
	return err
}

func (a api) put(ctx context.Context, path string, body any) error {
	_, err := a.send(ctx, http.MethodPut, path, body)
	return err
}

func (a api) delete(ctx context.Context, path string) error {
	if _, err := a.send(ctx, http.MethodDelete, path, nil); !errors.Is(err, errNotFound) {
		return err
	}
	return nil
}

func (a api) setProps(ctx context.Context, path string, set map[string]string, remove ...string) error {
	return a.put(ctx, path, lapi.GenericPropsModify{OverrideProps: set, DeleteProps: remove})
}

func (a api) send(ctx context.Context, method, path string, body any) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, string(a)+"/v1/"+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s /v1/%s: %w", method, path, err)
	case response.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s /v1/%s: %w%s", method, path, errNotFound, refusals(text))
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, fmt.Errorf("%s /v1/%s: %s%s", method, path, response.Status, refusals(text))
	}
	return text, nil
}

// refusals returns the errors among the messages of an answer.
func refusals(answer []byte) string {
	var messages []lapi.ApiCallRc
	if json.Unmarshal(answer, &messages) != nil {
		return ""
	}
	var text strings.Builder
	for _, message := range messages {
		if message.RetCode < 0 {
			text.WriteString("; " + message.Message)
		}
	}
	return text.String()
}

func list[T any](ctx context.Context, a api, path string) ([]T, error) {
	var items []T
	err := a.get(ctx, path, &items)
	return items, err
}

func (a api) nodes(ctx context.Context) ([]lapi.Node, error) {
	return list[lapi.Node](ctx, a, "nodes")
}

func (a api) definitions(ctx context.Context) ([]lapi.ResourceDefinition, error) {
	return list[lapi.ResourceDefinition](ctx, a, "resource-definitions")
}

func (a api) snapshots(ctx context.Context) ([]snapshot, error) {
	return list[snapshot](ctx, a, "view/snapshots")
}

// replicas asks no satellite, so it is cheap and answers while one hangs. It has no disk states.
func (a api) replicas(ctx context.Context, resource string) ([]replica, error) {
	return list[replica](ctx, a, "resource-definitions/"+resource+"/resources")
}

// view has the disk states, and has the satellites run lvs.
func (a api) view(ctx context.Context, query string) ([]replica, error) {
	return list[replica](ctx, a, "view/resources?"+query)
}

type snapshot struct {
	Name     string            `json:"name"`
	Resource string            `json:"resource_name"`
	Nodes    []string          `json:"nodes"`
	Props    map[string]string `json:"snapshot_definition_props"`
}

// receiver returns the node to which the snapshot is being shipped, or "".
func (s snapshot) receiver() string {
	if s.Props["BackupShipping/Target/ShippingStatus"] != "Shipping" {
		return ""
	}
	return s.Props["BackupShipping/Target/DstNode"]
}

type replica struct {
	Resource string   `json:"name"`
	Node     string   `json:"node_name"`
	Flags    []string `json:"flags"`
	Volumes  []struct {
		Device string `json:"device_path"`
		State  struct {
			Disk string `json:"disk_state"`
		} `json:"state"`
	} `json:"volumes"`
	Layer struct {
		DRBD struct {
			Volumes []struct {
				BackingDevice string `json:"backing_device"`
			} `json:"drbd_volumes"`
			Connections map[string]struct {
				Connected bool `json:"connected"`
			} `json:"connections"`
		} `json:"drbd"`
	} `json:"layer_object"`
}

func (r replica) hasDisk() bool { return !slices.Contains(r.Flags, "DISKLESS") }

func (r replica) deleting() bool {
	return slices.Contains(r.Flags, "DELETE") || slices.Contains(r.Flags, "DRBD_DELETE")
}

func (r replica) diskState() string {
	if len(r.Volumes) == 0 || r.Volumes[0].State.Disk == "" {
		return "unknown"
	}
	return r.Volumes[0].State.Disk
}

func (r replica) backingDevice() string {
	if len(r.Layer.DRBD.Volumes) == 0 {
		return ""
	}
	return r.Layer.DRBD.Volumes[0].BackingDevice
}

func replicaOn(replicas []replica, node string) (replica, bool) {
	if i := slices.IndexFunc(replicas, func(r replica) bool { return r.Node == node }); i >= 0 {
		return replicas[i], true
	}
	return replica{}, false
}
