package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Results are the content of bench.json.
type Results struct {
	Runs    []Run   `json:"runs"`
	Traffic Traffic `json:"traffic"`
}

// evacuator picks one contender's figures from a run.
type evacuator func(Run) Figures

func decant(run Run) Figures        { return run.Figures }
func capsLifted(run Run) Figures    { return run.CapsLifted }
func baseline(run Run) Figures      { return run.Baseline }
func tunedBaseline(run Run) Figures { return run.TunedBaseline }

// Tables returns the results in Markdown: a row for each world, and then a row for each target.
func (r Results) Tables() string {
	var out strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | ")) }
	header := func(cells ...string) {
		row(cells...)
		fmt.Fprintf(&out, "|%s\n", strings.Repeat("---|", len(cells)))
	}

	header("World", "Limit", "Copying in it", "decant", "Caps lifted", "Baseline model", "Tuned model",
		"Bytes: decant", "Bytes: tuned model", "Fullest pool: decant", "Fullest pool: tuned model")
	for _, runs := range r.byWorld() {
		row(runs.cells(runs[0].World)...)
	}
	all := runs(r.Runs)
	row(all.cells("**all**")...)

	out.WriteString("\n")
	header("Measure", "Target", "Measured", "Met")
	for _, t := range r.targets() {
		row(t.measure, t.target, t.measured, map[bool]string{true: "yes", false: "**no**"}[t.met])
	}
	return out.String()
}

type target struct {
	measure, target, measured string
	met                       bool
}

func (r Results) targets() []target {
	all := runs(r.Runs)
	worst := func(ratio func(runs) float64) (float64, string) {
		world := slices.MaxFunc(r.byWorld(), func(a, b runs) int { return cmp.Compare(ratio(a), ratio(b)) })
		return ratio(world), fmt.Sprintf("%.2f x (%s)", ratio(world), world[0].World)
	}
	mean := all.timeRatio(decant)
	slowest, slowestText := worst(func(rs runs) float64 { return rs.timeRatio(decant) })
	bytes, bytesText := worst(func(rs runs) float64 { return rs.bytesRatio(decant) })

	compared := all.finishedBy(tunedBaseline)
	toTuned := func(run Run) float64 { return run.Seconds / run.TunedBaseline.Seconds }
	var closest, below float64
	slower := 0
	for _, run := range compared {
		if closest = max(closest, toTuned(run)); toTuned(run) > 1 {
			slower++
		}
	}
	for _, run := range all {
		below += run.BelowWantedSeconds
	}
	release, baselineRelease := all.releaseP95(decant), all.releaseP95(baseline)
	traffic := r.Traffic
	growth := float64(traffic.BytesReadCrowded) / float64(traffic.BytesRead)

	return []target{
		{"Rollout time to the limit, geometric mean", "1.15 x", fmt.Sprintf("%.2f x", mean), mean <= 1.15},
		{"Rollout time to the limit, worst world", "1.4 x", slowestText, slowest <= 1.4},
		{
			"Rollout time to the tuned baseline model's", "never slower",
			fmt.Sprintf("%.2f x; slower in %d of the %d runs that the model finishes, at worst %.2f x", compared.mean(toTuned), slower, len(compared), closest),
			slower == 0,
		},
		{"Bytes copied to the minimum, worst world", "1.05 x", bytesText, bytes <= 1.05},
		{"Time below the wanted count", "0 s", fmt.Sprintf("%.0f s", below), below == 0},
		{
			"Last replica UpToDate to release, p95", "0.1 x the default baseline model's",
			fmt.Sprintf("%.2f x (%.1f s to %.1f s)", release/baselineRelease, release, baselineRelease), release <= baselineRelease/10,
		},
		{
			"LINSTOR bytes read with 10 x the volumes on other nodes", "1.5 x",
			fmt.Sprintf("%.2f x (%d KiB to %d KiB)", growth, traffic.BytesReadCrowded>>10, traffic.BytesRead>>10), growth <= 1.5,
		},
		{"The same, if some of those have a tiebreaker on the node", "1.5 x", fmt.Sprintf("%.2f x", traffic.TiebreakerGrowth), traffic.TiebreakerGrowth <= 1.5},
		{
			"At rest", "no writes; 1 LINSTOR request a minute",
			fmt.Sprintf("%d writes; %.1f requests a minute", traffic.WritesAtRest, traffic.RequestsPerMinuteAtRest),
			traffic.WritesAtRest == 0 && traffic.RequestsPerMinuteAtRest <= 1,
		},
	}
}

func (r Results) byWorld() []runs {
	var worlds []runs
	for _, run := range r.Runs {
		i := slices.IndexFunc(worlds, func(rs runs) bool { return rs[0].World == run.World })
		if i < 0 {
			i, worlds = len(worlds), append(worlds, nil)
		}
		worlds[i] = append(worlds[i], run)
	}
	return worlds
}

type runs []Run

func (rs runs) cells(name string) []string {
	ratio := func(of evacuator, measure func(runs, evacuator) float64) string {
		switch finished := rs.finishedBy(of); len(finished) {
		case len(rs):
			return fmt.Sprintf("%.2f", measure(rs, of))
		case 0:
			return "stuck"
		default:
			return fmt.Sprintf("%.2f (%d stuck)", measure(finished, of), len(rs)-len(finished))
		}
	}
	return []string{
		name,
		fmt.Sprintf("%.1f h", rs.mean(func(run Run) float64 { return run.LimitSeconds / 3600 })),
		fmt.Sprintf("%.0f%%", 100*rs.mean(func(run Run) float64 { return run.LimitCopyingSeconds / run.LimitSeconds })),
		ratio(decant, runs.timeRatio), ratio(capsLifted, runs.timeRatio), ratio(baseline, runs.timeRatio), ratio(tunedBaseline, runs.timeRatio),
		ratio(decant, runs.bytesRatio), ratio(tunedBaseline, runs.bytesRatio),
		ratio(decant, runs.fullestPool), ratio(tunedBaseline, runs.fullestPool),
	}
}

func (rs runs) finishedBy(of evacuator) runs {
	return slices.DeleteFunc(slices.Clone(rs), func(run Run) bool { return !of(run).Finished })
}

// mean is geometric.
func (rs runs) mean(value func(Run) float64) float64 {
	var sum float64
	for _, run := range rs {
		sum += math.Log(value(run))
	}
	return math.Exp(sum / float64(len(rs)))
}

func (rs runs) timeRatio(of evacuator) float64 {
	return rs.mean(func(run Run) float64 { return of(run).Seconds / run.LimitSeconds })
}

func (rs runs) bytesRatio(of evacuator) float64 {
	return rs.mean(func(run Run) float64 { return float64(of(run).Bytes) / float64(run.MinimumBytes) })
}

func (rs runs) fullestPool(of evacuator) float64 {
	return rs.mean(func(run Run) float64 { return of(run).FullestPool })
}

func (rs runs) releaseP95(of evacuator) float64 {
	var all []float64
	for _, run := range rs.finishedBy(of) {
		all = append(all, of(run).ReleaseSeconds...)
	}
	if len(all) == 0 {
		return math.NaN()
	}
	slices.Sort(all)
	return all[int(math.Ceil(0.95*float64(len(all))))-1]
}
