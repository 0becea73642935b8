package evacuation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/background"
	"github.com/decant-project/decant/internal/linstor"
)

// A satellite whose lvs hangs stays online, and stalls every view that includes it. The pool view is read first,
// and is what finds such a satellite.

const (
	// viewPatience is how long the satellites have together, before each is asked on its own.
	viewPatience = 10 * time.Second
	// answerPatience is how long one has on its own.
	answerPatience = 20 * time.Second
	// probePatience outlasts LINSTOR's own timeouts, after which even a hung satellite answers.
	probePatience = 5 * time.Minute
)

type poolsByNode = map[string][]*linstor.Pool

func probeJob(h *host) string { return "probe/" + h.Name }

func (o observer) readPools(ctx context.Context, seen *observation) error {
	for _, h := range filter(seen.hosts, func(h *host) bool { return h.Online() }) {
		_, h.Hung = seen.jobs[probeJob(h)]
	}
	pools, err := o.askTogether(ctx, seen.hosts)
	if timedOut(ctx, err) {
		pools, err = o.askEach(ctx, seen)
	}
	if err != nil {
		return err
	}
	hung := namesOf(filter(seen.hosts, isHung))
	o.storage.Avoid(hung...)
	lastKnown, err := o.storage.LastKnownPoolsOn(ctx, hung...)
	if err != nil {
		return err
	}
	maps.Copy(pools, lastKnown)

	for _, node := range slices.Sorted(maps.Keys(pools)) {
		if seen.hostByName[node] == nil {
			return unlistedNode(node)
		}
		seen.hostByName[node].Pools = pools[node]
	}
	return nil
}

func (o observer) askTogether(ctx context.Context, hosts []*host) (poolsByNode, error) {
	ctx, cancel := context.WithTimeout(ctx, viewPatience)
	defer cancel()
	if answering := slices.DeleteFunc(slices.Clone(hosts), isHung); len(answering) < len(hosts) {
		return o.storage.PoolsOn(ctx, namesOf(answering)...)
	}
	return o.storage.Pools(ctx)
}

// askEach marks the satellites that do not answer. They are asked again in the background, so that only one pass waits for them.
func (o observer) askEach(ctx context.Context, seen *observation) (poolsByNode, error) {
	// If it is the controller that does not answer, no satellite is to blame.
	if _, err := o.storage.Version(ctx); err != nil {
		return nil, err
	}
	hosts := slices.DeleteFunc(slices.Clone(seen.hosts), isHung)
	answers := make([]poolsByNode, len(hosts))
	var group errgroup.Group
	group.SetLimit(o.parallel)
	for i, h := range hosts {
		group.Go(func() (err error) {
			if answers[i], err = o.askOne(ctx, h.Name); !timedOut(ctx, err) {
				return err
			}
			h.Hung = true
			o.background.Go(ctx, probeJob(h), background.Job{Since: seen.now}, func(ctx context.Context) { o.awaitAnswer(ctx, h.Name) })
			return nil
		})
	}
	err := group.Wait()
	pools := poolsByNode{}
	for _, answer := range answers {
		maps.Copy(pools, answer)
	}
	return pools, err
}

func (o observer) askOne(ctx context.Context, node string) (poolsByNode, error) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	return o.storage.PoolsOn(ctx, node)
}

// awaitAnswer returns when a satellite answers in good time again. It asks one question at a time, since a satellite
// works off even those that have been given up, and would never catch up with a new one every few seconds.
func (o observer) awaitAnswer(ctx context.Context, node string) {
	ctx = linstor.WithRequestTimeout(ctx, probePatience)
	for ctx.Err() == nil {
		asked := time.Now()
		_, _ = o.storage.PoolsOn(ctx, node) // The next pass meets any error itself.
		if time.Since(asked) < answerPatience {
			return
		}
	}
}

// timedOut reports whether a request ran into a deadline of its own.
func timedOut(ctx context.Context, err error) bool {
	return errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil
}

func isHung(h *host) bool { return h.Hung }

func namesOf(hosts []*host) []string {
	names := make([]string, 0, len(hosts))
	for _, h := range hosts {
		names = append(names, h.Name)
	}
	return names
}

// onHungSatellite holds a volume whose states cannot be read, and whose changes LINSTOR could not finish.
func onHungSatellite(v *volume) *finding {
	for _, replica := range v.replicas {
		if h := v.hosts[replica.Node]; h.Hung {
			return unresponsive(v.label(), v.label()+" has a replica on "+h.Name+", whose satellite")
		}
	}
	return nil
}

func unresponsive(subject, satellite string) *finding {
	return blockedBy(v1alpha1.BlockerSatelliteUnresponsive, subject,
		"%s is online but does not report its pools within %s; see whether lvs or zfs hangs there, and mend the host or power it off",
		satellite, answerPatience)
}
