package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/connect"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

const (
	// leavingVolumes are on the one node that is evacuated, and fewBystanders on other nodes.
	leavingVolumes = 8
	fewBystanders  = 20
	restSpan       = time.Hour
)

// Traffic is what decant asks of the servers.
type Traffic struct {
	// BytesRead is the size of LINSTOR's replies during one evacuation.
	BytesRead int64 `json:"bytesRead"`
	// BytesReadCrowded is the same with ten times the volumes on other nodes.
	BytesReadCrowded int64 `json:"bytesReadCrowded"`
	// TiebreakerGrowth is the ratio of the two where those volumes have two replicas, and so some a tiebreaker on the node.
	TiebreakerGrowth float64 `json:"tiebreakerGrowth,omitempty"`
	// WritesAtRest counts those to any server in an hour after the evacuation.
	WritesAtRest int `json:"writesAtRest"`
	// RequestsPerMinuteAtRest counts those to LINSTOR in that hour.
	RequestsPerMinuteAtRest float64 `json:"requestsPerMinuteAtRest"`
}

// MeasureTraffic evacuates one node among few volumes and among many, and then lets the first cluster rest.
func MeasureTraffic() (Traffic, error) {
	var traffic Traffic
	sparse := inRig(crowd(fewBystanders, 3), func(r *rig.Rig) (err error) {
		if traffic.BytesRead, err = bytesReadToEvacuate(r); err != nil {
			return err
		}
		r.ClearRequests()
		rest(r)
		traffic.WritesAtRest = len(r.Writes())
		traffic.RequestsPerMinuteAtRest = float64(len(r.Linstor.Requests())) / restSpan.Minutes()
		return nil
	})
	crowded := inRig(crowd(10*fewBystanders, 3), func(r *rig.Rig) (err error) {
		traffic.BytesReadCrowded, err = bytesReadToEvacuate(r)
		return err
	})
	return traffic, errors.Join(sparse, crowded)
}

// MeasureTiebreakerGrowth is for Traffic.TiebreakerGrowth.
func MeasureTiebreakerGrowth() (float64, error) {
	var bytes [2]int64
	for i, bystanders := range []int{fewBystanders, 10 * fewBystanders} {
		err := inRig(crowd(bystanders, 2), func(r *rig.Rig) (err error) {
			bytes[i], err = bytesReadToEvacuate(r)
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return float64(bytes[1]) / float64(bytes[0]), nil
}

// rest lets restSpan pass. The rig runs no reachability probe, so this does, as often as the manager would.
func rest(r *rig.Rig) {
	prober := &connect.Prober{Connector: inProcess{r}, Clock: inProcess{r}}
	for end := r.Now().Add(restSpan); r.Now().Before(end); {
		_, again := prober.Probe(context.Background(), client.ObjectKey{}, r.Policy().Spec.Linstor)
		r.Run(min(again, end.Sub(r.Now())))
	}
}

// inProcess is a rig's clock, and the way to its LINSTOR.
type inProcess struct{ *rig.Rig }

func (p inProcess) Since(t time.Time) time.Duration { return p.Now().Sub(t) }

func (p inProcess) Connect(_ context.Context, _ client.ObjectKey, access v1alpha1.LinstorAccess) (string, http.RoundTripper, error) {
	return access.URL, p.Linstor.Transport(), nil
}

// crowd puts no disk of a bystander on n1. With three replicas they have no tiebreaker there either.
func crowd(bystanders, replicas int) *world.World {
	w := emptyWorld()
	w.Pools = []world.Pool{{Name: "workers", Nodes: []string{"n1", "n2", "n3", "n4"}, Capacity: 4 * world.Ti}}
	for i := range leavingVolumes {
		w.Volumes = append(w.Volumes, world.Volume{Name: fmt.Sprintf("leaving-%d", i), Size: 10 * world.Gi, Replicas: []string{"n1", "n2"}})
	}
	for i := range bystanders {
		w.Volumes = append(w.Volumes, world.Volume{Name: fmt.Sprintf("bystander-%d", i), Replicas: []string{"n2", "n3", "n4"}[:replicas]})
	}
	return w
}

// bytesReadToEvacuate counts from the deletion of the Machine to that of its LINSTOR node.
func bytesReadToEvacuate(r *rig.Rig) (int64, error) {
	r.ScaleDown("n1")
	gone := r.RunAtMost(time.Hour, func() bool {
		_, known := r.Linstor.Node("n1")
		return !known
	})
	var bytes int64
	for _, exchange := range r.Linstor.Requests() {
		bytes += exchange.ReplyBytes
	}
	r.Settle()
	if broken := r.Verdict(); !gone || len(broken) > 0 {
		return 0, fmt.Errorf("evacuating one node: finished %t, broken promises %v", gone, broken)
	}
	return bytes, nil
}
