package evacuation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/paging"
)

// When it detaches a volume, linstor-csi deletes the node's replica if its cache says that it is diskless. That can be
// a replica that has been given a disk since, or one that has taken a diskless one's place. So a new replica is relied on
// only when the cache has expired, and no detach that may have read it is still under way.

const (
	defaultDriverCache = 30 * time.Second
	driverCacheFlag    = "resource-cache-timeout"
	// driverCacheMargin allows for the clocks of two leaders.
	driverCacheMargin = 3 * time.Second
)

var driverPods = client.MatchingLabels{"app.kubernetes.io/component": "linstor-csi-controller"}

// readDriverCache finds out how long the driver's cache lasts, if a volume has a new replica that seems whole.
func (o observer) readDriverCache(ctx context.Context, seen *observation) error {
	seen.driverCache = defaultDriverCache
	if !slices.ContainsFunc(seen.volumes, func(v *volume) bool {
		return v.target() != nil && v.target().UpToDate() || slices.ContainsFunc(v.record.Departures, func(d ledger.Departure) bool { return d.SpareOn != "" })
	}) {
		return nil
	}
	var set []time.Duration
	err := paging.Each(ctx, o.kube, &corev1.PodList{}, func(pod *corev1.Pod) { set = append(set, driverCacheOf(pod)) }, driverPods)
	if err != nil {
		return fmt.Errorf("listing the CSI driver's Pods: %w", err)
	}
	if len(set) > 0 {
		seen.driverCache = slices.Max(set)
	}
	return nil
}

func driverCacheOf(pod *corev1.Pod) time.Duration {
	timeout := defaultDriverCache
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		line := strings.Join(slices.Concat(container.Command, container.Args), " ")
		words := strings.Fields(strings.ReplaceAll(line, "=", " "))
		for j := 1; j < len(words); j++ {
			if value, err := time.ParseDuration(words[j]); err == nil && strings.TrimLeft(words[j-1], "-") == driverCacheFlag {
				timeout = value
			}
		}
	}
	return timeout
}

// cacheExpires is when the driver can no longer take the target of the open move for diskless.
func (p *Plan) cacheExpires(v *volume) time.Time {
	up := v.record.Move.Up
	if up.IsZero() {
		up = p.readAt
	}
	return up.Add(p.driverCache + driverCacheMargin)
}

// exposedToDriver reports whether a detach could still delete the target of the open move.
func (p *Plan) exposedToDriver(v *volume) bool {
	return v.record.Move.Open() && (len(v.pvs) > 0 || v.ReplacingPV) && (p.now.Before(p.cacheExpires(v)) || v.detachingFrom(v.record.Move.To))
}

func (v *volume) detachingFrom(node string) bool {
	h := v.hosts[node]
	return h != nil && h.kube != nil && slices.ContainsFunc(v.attachments, func(a *storagev1.VolumeAttachment) bool {
		return a.Spec.NodeName == h.kube.Name && terminating(a)
	})
}

func (p *Plan) awaitDriver(v *volume) outcome {
	to := v.record.Move.To
	if expires := p.cacheExpires(v); p.now.Before(expires) {
		return waiting(expires.Sub(p.now), "copied to %s; waiting until %s, when the CSI driver's cache can no longer take that replica for diskless",
			to, expires.Format(time.RFC3339))
	}
	return awaitDetach(to)
}

// awaitOthersCopy gives the same time to the replicas that let a node's go with no move of decant's. Any of them may be new:
// LINSTOR's auto-diskful gives a disk to the very replica that a pod is attached to.
func (p *Plan) awaitOthersCopy(r *removal, t *task) outcome {
	if t.record.Move.Open() || len(t.pvs) == 0 {
		return finishedOutcome()
	}
	var nodes []string
	for _, replica := range t.good(r.satellite()) {
		nodes = append(nodes, replica.Node)
	}
	const message = "it can do without a copy; waiting until the CSI driver's cache can no longer take another replica for diskless"
	departure := t.departureOf(r)
	if on := strings.Join(nodes, ","); departure.SpareOn != on {
		departure.Spare, departure.SpareOn = p.readAt, on
		return t.write(t.opened().WithDeparture(departure)).as(v1alpha1.VolumeWaiting, message)
	}
	if left := departure.Spare.Add(p.driverCache + driverCacheMargin).Sub(p.now); left > 0 {
		return waiting(left, message)
	}
	if i := slices.IndexFunc(nodes, t.detachingFrom); i >= 0 {
		return awaitDetach(nodes[i])
	}
	return finishedOutcome()
}

func awaitDetach(node string) outcome {
	return waiting(recheckSoon, "waiting for the CSI driver to finish detaching it from %s; if that lasts, look at its VolumeAttachment", node)
}
