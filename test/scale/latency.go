package scale

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/lab"
	"github.com/decant-project/decant/test/lab/demo"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/world"
)

// latencyWorld has six nodes with two replicas and a tiebreaker each, whose copies take from 3 to 18 seconds.
func latencyWorld() (*world.World, error) {
	nodes := []string{"n1", "n2", "n3", "n4", "n5", "n6"}
	w := &world.World{Pools: []world.Pool{{Name: "workers", Nodes: nodes}}}
	for i, node := range nodes {
		w.Volumes = append(w.Volumes, world.Volume{
			Name: fmt.Sprint("v", i), Size: world.Bytes(3*(i+1)) * world.Gi, Replicas: []string{node, nodes[(i+1)%len(nodes)]}, UsedOn: node,
		})
	}
	return w, w.Complete()
}

// MeasureLatency rolls a pool in the lab. It returns, for each node and the shortest first,
// the time from its last replacement being UpToDate to the release of pre-terminate.
func MeasureLatency(ctx context.Context, place Place) (_ []time.Duration, err error) {
	w, err := latencyWorld()
	if err != nil {
		return nil, err
	}
	l, err := lab.Start(ctx, lab.Options{World: w, Dir: place.Dir, Checkout: place.Checkout, Progress: io.Discard})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.Stop()) }()

	watch := &stopwatch{lastCopy: map[string]time.Time{}}
	l.Linstor.Observe(watch.linstorChanged)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return watch.awaitReleases(ctx, l, len(w.Pools[0].Nodes)) })
	both.Go(func() error { return demo.Run(ctx, l, io.Discard) })
	if err := both.Wait(); err != nil {
		return nil, err
	}
	slices.Sort(watch.latencies)
	return watch.latencies, nil
}

type stopwatch struct {
	mu sync.Mutex
	// lastCopy is when a volume on each node last gained an UpToDate replica.
	lastCopy  map[string]time.Time
	latencies []time.Duration
}

func (s *stopwatch) linstorChanged(change linstorsim.Change) {
	if change.Before == nil || change.After == nil || len(change.After.GoodNodes()) <= len(change.Before.GoodNodes()) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, node := range change.Before.DiskfulNodes() {
		s.lastCopy[node] = change.Time
	}
}

func (s *stopwatch) awaitReleases(ctx context.Context, l *lab.Lab, count int) error {
	kube, err := client.NewWithWatch(l.Management.Config, client.Options{Scheme: l.Management.Client.Scheme()})
	if err != nil {
		return err
	}
	changes, err := kube.Watch(ctx, &clusterv1.MachineList{}, watchFrom("0"))
	if err != nil {
		return err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		machine, ok := change.Object.(*clusterv1.Machine)
		if ok && machine.DeletionTimestamp != nil && !holdsTermination(machine) && s.released(machine.Status.NodeRef.Name) == count {
			return nil
		}
	}
	return errors.Join(errors.New("the watch of the Machines has ended"), context.Cause(ctx))
}

// released takes a node's time once, and returns how many have been taken.
func (s *stopwatch) released(node string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if copied, found := s.lastCopy[node]; found {
		s.latencies = append(s.latencies, time.Since(copied))
		delete(s.lastCopy, node)
	}
	return len(s.latencies)
}
