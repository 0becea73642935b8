package cli_test

import (
	"encoding/json"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/test/linstorsim"
)

type estimate struct {
	BytesPerSecond *int64
	EstimatedEnd   *time.Time
}

// estimates returns those for the first node, one from each report that a command has printed.
func estimates(o outcome) []estimate {
	GinkgoHelper()
	var all []estimate
	for decoder := json.NewDecoder(strings.NewReader(o.Out)); decoder.More(); {
		var report struct {
			Clusters []struct{ Nodes []struct{ Progress estimate } }
		}
		Expect(decoder.Decode(&report)).To(Succeed())
		all = append(all, report.Clusters[0].Nodes[0].Progress)
	}
	return all
}

var _ = Describe("the rate and the time left", func() {
	const linkRate = 100 << 20
	trueRate := HaveField("BytesPerSecond", HaveValue(BeNumerically("~", linkRate, linkRate/10)))

	// copying also returns a matcher for the true end of the copy of db.
	copying := func(worldFile string) (*desk, OmegaMatcher) {
		GinkgoHelper()
		d := parse(worldFile)
		d.install()
		d.ScaleDown("n1")
		d.Run(0)
		lasts := time.Duration(int64(d.World.Volumes[0].Size)/linkRate) * time.Second
		return d, HaveField("EstimatedEnd", HaveValue(BeTemporally("~", d.Now().Add(lasts), lasts/10)))
	}
	watch := func(d *desk, span, interval time.Duration) []estimate {
		GinkgoHelper()
		d.watchFor(int(span/interval), nil)
		return estimates(d.run("status", "--watch", "--interval", interval.String(), "-o", "json"))
	}

	It("are true however long ago the manager last reported", func() {
		d, trueEnd := copying(oneCopy)
		d.Run(2 * time.Minute)
		for range 8 {
			d.Run(10 * time.Second)
			Expect(estimates(d.run("status", "-o", "json"))).To(ConsistOf(And(trueRate, trueEnd)))
		}
	})

	It("stay steady in a watch, which writes to a pipe only the manager's reports", func() {
		d, trueEnd := copying(oneCopy)
		// Progress is reported in whole percents, so one must be a small part of what has been copied.
		d.Run(3 * time.Minute)
		seen := watch(d, 4*time.Minute, time.Second)
		Expect(seen).To(HaveEach(And(trueRate, trueEnd)))
		Expect(len(seen)).To(BeNumerically("~", 5, 2))
	})

	It("count down between two reports", func() {
		d, _ := copying(oneCopy)
		d.Run(2 * time.Minute)
		before := d.run("status").Out
		d.Run(time.Second)
		timeLeft := func(out string) string { return out[strings.Index(out, "/s, "):strings.Index(out, " left")] }
		Expect(timeLeft(d.run("status").Out)).NotTo(Equal(timeLeft(before)))
	})

	It("hold for a volume of which one percent takes longer than several reports", func() {
		d, trueEnd := copying(`
syncRate: 100Mi
pools: [{name: workers, nodes: [n1, n2], capacity: 8Ti}]
volumes: [{name: db, size: 4Ti, replicas: [n1]}]`)
		d.Run(time.Hour)
		seen := watch(d, 30*time.Minute, 20*time.Second)
		Expect(seen).To(HaveEach(HaveField("BytesPerSecond", HaveValue(BeNumerically("~", linkRate, linkRate/5)))))
		Expect(seen).To(ContainElement(trueEnd))
	})

	It("do not take a volume that needs no copy for a burst", func() {
		d, _ := copying(`
syncRate: 100Mi
timings: {podShutdown: 2m}
pools: [{name: workers, nodes: [n1, n2]}]
volumes:
  - {name: db, size: 50Gi, replicas: [n1]}
  - {name: cache, size: 200Gi, replicas: [n1], usedOn: n1, annotations: {linstor.csi.linbit.com/evacuation-action: Delete}}`)
		seen := watch(d, 5*time.Minute, 2*time.Second)
		Expect(d.Evacuation("n1").Status.VolumesDone).To(BeEquivalentTo(1))
		Expect(seen[len(seen)-1]).To(trueRate)
	})

	It("are measured by a watch even if the API server does not time the reports", func() {
		d, trueEnd := copying(oneCopy)
		d.noManagedFields = true
		seen := watch(d, 4*time.Minute, time.Second)
		Expect(seen[len(seen)-1]).To(And(trueRate, trueEnd))
	})

	It("promise no end to a copy that has stopped", func() {
		d, _ := copying(oneCopy)
		d.Run(time.Minute)
		d.Rig.Linstor.InjectSyncFault(linstorsim.SyncFault{Kind: linstorsim.SyncStuck})
		seen := watch(d, 3*time.Minute, 2*time.Second)
		stopped := estimate{BytesPerSecond: new(int64(0))}
		Expect(seen[len(seen)-1]).To(Equal(stopped))
		Expect(estimates(d.run("status", "-o", "json"))).To(ConsistOf(stopped))
	})
})
