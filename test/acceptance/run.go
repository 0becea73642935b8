package acceptance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/decant-project/decant/test/lab/filelock"
)

// inventoryFile exists from before the first change until all is undone, so that the next run can clean up after one
// that was killed.
const inventoryFile = "found.json"

type runner struct {
	config   Config
	checkout string
	say      func(string, ...any)
	cluster  *cluster
	attacher attacher
	// session is nil before the first case, and after one that has failed.
	session *session
}

// Run runs the cases, writes their progress and a table to out, and leaves the cluster as it found it, even if ctx
// ends. checkout is decant's source tree, in which `make lab-programs` has run.
func Run(ctx context.Context, config Config, checkout string, out io.Writer) error {
	config.Dir = cmp.Or(config.Dir, filepath.Join(checkout, "bin/acceptance-run"))
	if err := os.MkdirAll(config.Dir, 0o755); err != nil {
		return err
	}
	lock, err := filelock.TryLock(filepath.Join(config.Dir, "acceptance.lock"))
	if errors.Is(err, filelock.ErrHeld) {
		return fmt.Errorf("another run is using %s", config.Dir)
	}
	if err != nil {
		return err
	}
	defer lock.Close()

	r := &runner{config: config, checkout: checkout, say: log.New(out, "", log.Ltime).Printf, attacher: plainAttacher{api(config.LinstorURL)}}
	if err := r.cleanUpEarlierRun(ctx); err != nil {
		return err
	}
	found, err := survey(ctx, config)
	if err != nil {
		return err
	}
	r.cluster = r.newCluster(found)
	hosts, err := r.cluster.checkHosts(ctx)
	if err != nil {
		return err
	}
	report := &report{real: "LINSTOR " + found.Version + ", " + hosts, standIns: "kubelets, the affinity controller, the CSI driver", found: found}
	if config.CSIDriver != "" {
		d, err := startDriver(ctx, config)
		defer d.stop()
		if err != nil {
			return err
		}
		r.attacher, report.real, report.standIns = d, report.real+", linstor-csi (version "+d.version+")", "kubelets, the affinity controller"
	}

	record, err := json.Marshal(found)
	if err != nil {
		return err
	}
	if err := os.WriteFile(r.inventoryPath(), record, 0o600); err != nil {
		return err
	}
	err = r.runCases(ctx, report)
	report.write(out)
	return errors.Join(err, report.verdict(), context.Cause(ctx))
}

func (r *runner) inventoryPath() string { return filepath.Join(r.config.Dir, inventoryFile) }

func (r *runner) newCluster(found *inventory) *cluster {
	return &cluster{api: api(found.URL), shell: shell{command: r.config.NodeShell, dir: nodeDir}, found: found}
}

func (r *runner) cleanUpEarlierRun(ctx context.Context) error {
	record, err := os.ReadFile(r.inventoryPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var found inventory
	if err = cmp.Or(err, json.Unmarshal(record, &found)); err != nil {
		return fmt.Errorf("reading %s: %w", r.inventoryPath(), err)
	}
	if found.URL != r.config.LinstorURL || !sameSet(found.names(), r.config.Nodes) {
		return fmt.Errorf("an earlier run on %v at %s has not cleaned up; run with those again, or delete %s", found.names(), found.URL, r.inventoryPath())
	}
	r.say("cleaning up after an earlier run")
	if err := r.newCluster(&found).restore(ctx); err != nil {
		return err
	}
	return os.Remove(r.inventoryPath())
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// runCases returns an error only if the cluster could not be put back.
func (r *runner) runCases(ctx context.Context, report *report) error {
	var cleanupErr error
	for i, s := range r.config.cases {
		outcome := &result{scenario: s, skipped: r.reasonToSkip(s)}
		report.results = append(report.results, outcome)
		if ctx.Err() != nil || cleanupErr != nil {
			outcome.skipped = "the run ended before its turn"
		}
		if outcome.skipped != "" {
			continue
		}
		r.say("=== %s", s.id())
		began := time.Now()
		t, err := r.runCase(ctx, i+1, outcome)
		outcome.err, outcome.took, outcome.interrupted = err, time.Since(began), err != nil && ctx.Err() != nil
		r.say("=== %s: %s", s.id(), outcome.summary())
		if err != nil {
			r.say("%v", err)
		} else if i < len(r.config.cases)-1 {
			if err = t.reset(ctx); err == nil {
				continue
			}
			r.say("the next case needs a new lab: %v", err)
		}
		cleanupErr = r.cleanUp(ctx)
	}
	if r.session != nil {
		cleanupErr = r.cleanUp(ctx)
	}
	if cleanupErr != nil {
		return fmt.Errorf("the cluster is not as it was found; the next run with the same DIR tries again: %w", cleanupErr)
	}
	return os.Remove(r.inventoryPath())
}

func (r *runner) reasonToSkip(s scenario) string {
	switch {
	case s.fault != nil && s.fault.needsKill && r.config.KillController == "":
		return "it needs KILL_CONTROLLER"
	case s.fault != nil && s.fault.needsThinLVM && !r.cluster.found.hasThinLVM():
		return "it needs a thin LVM pool"
	case s.fault != nil && r.cluster.found.Thin == "":
		return "it needs a thin pool"
	default:
		return ""
	}
}

func (r *runner) runCase(ctx context.Context, number int, outcome *result) (*trial, error) {
	if r.session == nil {
		var err error
		if r.session, err = r.startSession(ctx, number); err != nil {
			return nil, err
		}
	}
	t := &trial{session: r.session, scenario: outcome.scenario, number: number, result: outcome}
	return t, t.run(ctx)
}

func (r *runner) cleanUp(ctx context.Context) error {
	r.say("cleaning up")
	var err error
	if r.session != nil {
		err, r.session = r.session.stop(), nil
	}
	return errors.Join(err, r.cluster.restore(ctx))
}
