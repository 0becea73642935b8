package acceptance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/world"
)

// slowdown scales DRBD's default rate and decant's down alike, to what any host can reach.
const slowdown = 50

func oneLarge(r roles) []*volume {
	return []*volume{{label: "large", thick: true, Volume: world.Volume{Size: 512 * world.Mi, Replicas: on(r.source)}}}
}

func manySmall(r roles) (volumes []*volume) {
	for i := range 8 {
		volumes = append(volumes, &volume{label: fmt.Sprint("small-", i), Volume: world.Volume{Replicas: on(r.source)}})
	}
	return volumes
}

func (t *trial) scaleRates(ctx context.Context) error {
	if !t.evacuate {
		// So little bandwidth would have the copies run one at a time, where the default has them all run at once.
		return t.patchPolicy(ctx, fmt.Sprintf(`{"copyBandwidth":%d,"maxConcurrentSyncsPerNode":%d}`, 400<<20/slowdown, len(t.volumes)))
	}
	return onEach(t.volumes, func(v *volume) error {
		return t.api.setProps(ctx, "resource-definitions/"+v.ResourceName(), map[string]string{linstorsim.PropMaxRate: strconv.Itoa(100 << 10 / slowdown)})
	})
}

// timeEmptying reports a time, and does not judge it.
func (t *trial) timeEmptying(ctx context.Context) error {
	began := time.Now()
	err := await(ctx, t.source+" to have no disk", func() error {
		for _, v := range t.volumes {
			replicas, err := t.api.replicas(ctx, v.ResourceName())
			if here, has := replicaOn(replicas, t.source); err != nil || has && here.hasDisk() {
				return errors.Join(err, errors.New("it has one of "+v.label))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	t.note("%s was emptied in %s, with the rates divided by %d", t.source, time.Since(began).Round(time.Second), slowdown)
	return t.patchPolicy(ctx, `{"copyBandwidth":null,"maxConcurrentSyncsPerNode":null}`)
}

func onBothLeaving(r roles) []*volume {
	return []*volume{{label: "pair", thick: true, Volume: world.Volume{Replicas: on(r.source, r.peer), UsedOn: r.third}}}
}

// removeTwo has both holders of a volume leave together, with so little bandwidth that the copies can be seen.
func (t *trial) removeTwo(ctx context.Context) error {
	err := errors.Join(t.patchPolicy(ctx, `{"maxConcurrentEvacuations":2,"copyBandwidth":"1Mi"}`), t.scale(ctx, nodeCount), t.awaitMachines(ctx, nodeCount))
	if err == nil {
		err = t.removeNodes(ctx, t.source, t.peer)
	}
	if err == nil {
		err = t.awaitBothCopies(ctx)
	}
	if err == nil {
		err = t.awaitMachines(ctx, nodeCount-2)
	}
	if err == nil {
		err = errors.Join(t.patchPolicy(ctx, `{"maxConcurrentEvacuations":null,"copyBandwidth":null}`), t.scale(ctx, nodeCount-1))
	}
	if err != nil {
		return err
	}
	return t.judge(ctx)
}

func (t *trial) awaitBothCopies(ctx context.Context) error {
	soon, cancel := within(ctx, settleTimeout)
	defer cancel()
	return await(soon, "both copies to run", func() error {
		var left []int
		for _, node := range on(t.third, t.target) {
			status, err := t.drbd(soon, node, t.resource(), "")
			if err != nil {
				return err
			}
			left = append(left, status.toReceiveKiB())
		}
		if slices.Contains(left, 0) {
			return fmt.Errorf("%v KiB are on their way", left)
		}
		t.note("by the kernels, %s and %s were receiving at once, with %d and %d KiB to go", t.third, t.target, left[0], left[1])
		return nil
	})
}
