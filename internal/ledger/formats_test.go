package ledger_test

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/test/fuzz"
)

// Clusters hold values like these, under these keys. Every release must open them: add to them, and never edit them.
const (
	progressKey = "decant.cluster.x-k8s.io/progress"
	closureKey  = "Aux/decant/node"
	volumeKey   = "Aux/decant/volume"

	progressFormat1 = `{"v":1,"satellite":"Sat-1","admitted":"2026-03-01T12:01:00Z","drainReleased":"2026-03-01T12:02:00Z","dead":"2026-03-01T12:03:00Z"}`
	closureFormat1  = `{"v":1,"cluster":"team/prod","node":"n1","nodeUID":"node-uid","autoplaceTarget":"True","proved":true}`
	volumeFormat1   = `{"v":1,"uuid":"definition-uuid","cluster":"team/prod","wanted":2,"balancer":"true",` +
		`"departures":[{"machine":"machine-uid","since":"2026-03-01T12:01:00Z","pod":"Running","followed":true,"retired":"2026-03-01T12:02:00Z","floor":1},` +
		`{"machine":"other-uid","since":"2026-03-01T12:01:00Z","pod":"Pending"}],` +
		`"move":{"from":"n1","to":"n3","pool":"ssd","since":"2026-03-01T12:03:00Z","percent":12.5,"advanced":"2026-03-01T12:04:00Z",` +
		`"troubled":"2026-03-01T12:05:00Z","failure":"its disk failed"},` +
		`"shipment":{"snapshot":"nightly","from":"n1","to":"n2","pool":"hdd","since":"2026-03-01T12:06:00Z","failure":"no room"},` +
		`"tiebreaker":{"owed":true,"to":"n4","converting":true},` +
		`"refusals":[{"node":"n5","reason":"no space","count":3,"until":"2026-03-01T12:07:00Z"}]}`
)

func minute(n int) time.Time { return time.Date(2026, time.March, 1, 12, n, 0, 0, time.UTC) }

func readProgress(raw string) (ledger.Progress, error) {
	return ledger.ReadProgress(map[string]string{progressKey: raw})
}

func readClosure(raw string) (*ledger.Closure, error) {
	return ledger.ReadClosure(&linstor.Node{Name: "n1", Props: linstor.Props{closureKey: raw}})
}

func readVolume(raw string) (ledger.Volume, error) {
	return ledger.ReadVolume(&linstor.Definition{Name: "pvc-db", Props: linstor.Props{volumeKey: raw}})
}

// The rewriters read a value, and return it as decant would store it again.

func rewriteProgress(raw string) (string, error) {
	progress, err := readProgress(raw)
	if err != nil {
		return "", err
	}
	return progress.Annotations()[progressKey], nil
}

func rewriteClosure(raw string) (string, error) {
	closure, err := readClosure(raw)
	if err != nil {
		return "", err
	}
	return closure.Close().Set[closureKey], nil
}

func rewriteVolume(raw string) (string, error) {
	record, err := readVolume(raw)
	if err != nil {
		return "", err
	}
	return record.Change(&linstor.Definition{UUID: record.UUID, Props: linstor.Props{volumeKey: raw}}).Set[volumeKey], nil
}

var _ = Describe("Format 1", func() {
	It("opens for a Machine's progress", func() {
		want := ledger.Progress{Satellite: "Sat-1", Admitted: minute(1), DrainReleased: minute(2), Dead: minute(3)}
		want.Format = 1
		Expect(readProgress(progressFormat1)).To(Equal(want))
	})

	It("opens for a node's closure", func() {
		want := &ledger.Closure{Cluster: "team/prod", NodeName: "n1", NodeUID: "node-uid", AutoplaceTarget: "True", Proved: true}
		want.Format = 1
		Expect(readClosure(closureFormat1)).To(Equal(want))
	})

	It("opens for a volume's record", func() {
		want := ledger.Volume{
			UUID: "definition-uuid", Cluster: "team/prod", Wanted: 2, Balancer: "true",
			Departures: []ledger.Departure{
				{Machine: "machine-uid", Since: minute(1), Pod: ledger.PodRunning, Followed: true, Retired: minute(2), Floor: 1},
				{Machine: "other-uid", Since: minute(1), Pod: ledger.PodPending},
			},
			Move: ledger.Move{
				From: "n1", To: "n3", Pool: "ssd", Since: minute(3), Percent: 12.5, Advanced: minute(4), Troubled: minute(5), Failure: "its disk failed",
			},
			Shipment:   ledger.Shipment{Snapshot: "nightly", From: "n1", To: "n2", Pool: "hdd", Since: minute(6), Failure: "no room"},
			Tiebreaker: ledger.Tiebreaker{Owed: true, To: "n4", Converting: true},
			Refusals:   []ledger.Refusal{{Node: "n5", Reason: "no space", Count: 3, Until: minute(7)}},
		}
		want.Format = 1
		Expect(readVolume(volumeFormat1)).To(Equal(want))
	})

	It("is what is written", func() {
		Expect(rewriteProgress(progressFormat1)).To(MatchJSON(progressFormat1))
		Expect(rewriteClosure(closureFormat1)).To(MatchJSON(closureFormat1))
		Expect(rewriteVolume(volumeFormat1)).To(MatchJSON(volumeFormat1))
	})

	It("may gain fields", func() {
		Expect(readProgress(`{"v":1,"satellite":"s","later":[1]}`)).To(HaveField("Satellite", "s"))
	})
})

var _ = Describe("Reading", func() {
	It("takes a value that is not there for none", func() {
		Expect(ledger.ReadProgress(nil)).To(BeZero())
		Expect(ledger.ReadClosure(&linstor.Node{})).To(BeNil())
		Expect(ledger.ReadVolume(&linstor.Definition{})).To(BeZero())
	})

	It("tells a newer format from damage, whatever its fields have become", func() {
		const newer = `{"v":2,"admitted":7,"node":{},"wanted":"all"}`
		Expect(readProgress(newer)).Error().To(MatchError(ledger.ErrNewerFormat))
		Expect(readClosure(newer)).Error().To(MatchError(ledger.ErrNewerFormat))
		Expect(readVolume(newer)).Error().To(MatchError(ledger.ErrNewerFormat))
	})

	DescribeTable("says where the damage is, and returns no part of the value",
		func(raw string) {
			Expect(readProgress(raw)).Error().To(MatchError(HavePrefix("annotation " + progressKey + " is damaged")))
			Expect(readClosure(raw)).Error().To(MatchError(HavePrefix("property Aux/decant/node of node n1 is damaged")))
			Expect(readVolume(raw)).Error().To(MatchError(HavePrefix("property Aux/decant/volume of pvc-db is damaged")))
		},
		Entry("empty", ""),
		Entry("null", "null"),
		Entry("not an object", "[1]"),
		Entry("cut off", volumeFormat1[:100]),
		Entry("followed by more", volumeFormat1+"}"),
		Entry("without a version", `{"uuid":"u","cluster":"c","node":"n"}`),
		Entry("with a version below 1", `{"v":-1,"uuid":"u","cluster":"c","node":"n"}`),
		Entry("with a field of the wrong type", `{"v":1,"uuid":"u","cluster":"c","node":"n","satellite":"s","dead":1,"proved":1,"wanted":"2"}`),
	)

	DescribeTable("refuses a value that makes no sense",
		func(rewrite func(string) (string, error), raw string) {
			Expect(rewrite(raw)).Error().To(MatchError(ContainSubstring("is damaged")))
		},
		Entry("a time that parses but cannot be written again", rewriteProgress, `{"v":1,"dead":"2026-03-01T12:00:00+24:00"}`),
		Entry("a closure without a Node", rewriteClosure, `{"v":1,"cluster":"c"}`),
		Entry("a closure without a cluster", rewriteClosure, `{"v":1,"node":"n"}`),
		Entry("a record without a UUID", rewriteVolume, `{"v":1,"cluster":"c","wanted":2}`),
		Entry("a record without a cluster", rewriteVolume, `{"v":1,"uuid":"u","wanted":2}`),
		Entry("a negative count", rewriteVolume, `{"v":1,"uuid":"u","cluster":"c","wanted":-1}`),
		Entry("more replicas than DRBD allows", rewriteVolume, `{"v":1,"uuid":"u","cluster":"c","wanted":33}`),
		Entry("a move without a count", rewriteVolume, `{"v":1,"uuid":"u","cluster":"c","move":{"to":"n3"}}`),
		Entry("a departure without a count", rewriteVolume, `{"v":1,"uuid":"u","cluster":"c","departures":[{"machine":"m"}]}`),
		Entry("a negative floor", rewriteVolume, `{"v":1,"uuid":"u","cluster":"c","wanted":2,"departures":[{"machine":"m","floor":-1}]}`),
	)
})

// checkValue expects a value to be refused whole, or else to be stored again without drifting. It returns whether it was read.
func checkValue[T any](g Gomega, raw string, read func(string) (T, error), rewrite func(string) (string, error)) (T, bool) {
	value, err := read(raw)
	spaced, spacedErr := read(" \n" + raw + "\t ")
	g.Expect(spaced).To(Equal(value))
	g.Expect(spacedErr == nil).To(Equal(err == nil))
	if err != nil {
		g.Expect(value).To(BeZero())
		if !errors.Is(err, ledger.ErrNewerFormat) {
			g.Expect(err).To(MatchError(ContainSubstring("is damaged")))
		}
		return value, false
	}
	stored, err := rewrite(raw)
	g.Expect(err).NotTo(HaveOccurred())
	if stored != "" { // an empty record is deleted
		g.Expect(rewrite(stored)).To(Equal(stored))
	}
	return value, true
}

func FuzzProgress(f *testing.F) {
	fuzz.Strings(f, []string{progressFormat1, `{"v":1}`, `{"v":2}`, `{"V":1,"DEAD":"2026-03-01T12:00:00.5+23:00"}`}, func(g Gomega, raw string) {
		if progress, ok := checkValue(g, raw, readProgress, rewriteProgress); ok {
			g.Expect(ledger.ReadProgress(progress.Annotations())).To(And(
				HaveField("Satellite", progress.Satellite), HaveField("Admitted", BeTemporally("==", progress.Admitted)),
				HaveField("DrainReleased", BeTemporally("==", progress.DrainReleased)), HaveField("Dead", BeTemporally("==", progress.Dead)),
			))
		}
	})
}

func FuzzClosure(f *testing.F) {
	fuzz.Strings(f, []string{closureFormat1, `{"v":1,"cluster":"c","node":"n"}`, `{"v":2}`}, func(g Gomega, raw string) {
		if closure, ok := checkValue(g, raw, readClosure, rewriteClosure); ok {
			g.Expect(closure.Cluster).NotTo(BeEmpty())
			g.Expect(closure.NodeName).NotTo(BeEmpty())
			node := &linstor.Node{Props: applied(nil, closure.Close())}
			g.Expect(ledger.ReadClosure(node)).To(Equal(closure))
			g.Expect(applied(node.Props, closure.Reopen(node))[linstor.AutoplaceTargetProp]).To(Equal(closure.AutoplaceTarget))
		}
	})
}

func FuzzVolume(f *testing.F) {
	seeds := []string{
		volumeFormat1, `{"v":1,"uuid":"u","cluster":"c","tiebreaker":{"owed":true}}`, `{"v":2}`,
		`{"v":1,"uuid":"u","cluster":"c","wanted":3,"refusals":[{"node":"n5","count":99,"until":"2026-03-01T12:07:00-23:00"}]}`,
	}
	fuzz.Strings(f, seeds, func(g Gomega, raw string) {
		record, ok := checkValue(g, raw, readVolume, rewriteVolume)
		if !ok {
			return
		}
		g.Expect(record.UUID).NotTo(BeEmpty())
		g.Expect(record.Wanted).To(And(BeNumerically(">=", 0), BeNumerically("<=", 32)))
		g.Expect(record.Wanted > 0 || !record.Move.Open() && len(record.Departures) == 0).To(BeTrue(), "work needs a wanted count")

		record.Refusals = record.WithRefusal("n5", "no space", minute(0)).Refusals
		g.Expect(record.Refusals[len(record.Refusals)-1].Until).To(And(BeTemporally(">", minute(0)), BeTemporally("<=", minute(32))))
	})
}
