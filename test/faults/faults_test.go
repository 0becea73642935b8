package faults

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
)

func TestFaults(t *testing.T) {
	// A run makes much garbage and keeps little, so the default would spend a third of the time collecting.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	RegisterFailHandler(Fail)
	RunSpecs(t, "Faults")
}

// trial is a rig.T for a run that fails by itself, without ending the spec, so that many can run side by side.
type trial struct {
	failure  string
	log      strings.Builder
	cleanups []func()
}

func (t *trial) Helper()                         {}
func (t *trial) Failed() bool                    { return t.failure != "" }
func (t *trial) Cleanup(cleanup func())          { t.cleanups = append(t.cleanups, cleanup) }
func (t *trial) Logf(format string, args ...any) { fmt.Fprintf(&t.log, format+"\n", args...) }

func (t *trial) Fatalf(format string, args ...any) {
	t.failure = fmt.Sprintf(format, args...)
	panic(t)
}

// attempt runs a trial to its end. A panic in decant fails it like anything else.
func attempt(run func(*trial)) (t *trial) {
	t = &trial{}
	defer func() {
		if cause := recover(); cause != nil && !t.Failed() {
			t.failure = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
		for _, cleanup := range t.cleanups {
			cleanup()
		}
	}()
	run(t)
	return t
}

// failure is a trial that failed.
type failure struct {
	index   int
	message string
}

// attemptAll runs trials on every core, and returns those that failed, in order.
func attemptAll(count int, run func(t *trial, index int)) []failure {
	results := make([]failure, count)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for index := range count {
		group.Go(func() error {
			results[index] = failure{index, attempt(func(t *trial) { run(t, index) }).failure}
			return nil
		})
	}
	Expect(group.Wait()).To(Succeed())
	return slices.DeleteFunc(results, func(f failure) bool { return f.message == "" })
}

// summary names the first failures, one on a line.
func summary(failures []failure, total int, name func(index int) string) string {
	const shown = 60
	lines := []string{fmt.Sprintf("%d of %d runs failed:", len(failures), total)}
	for _, f := range failures[:min(len(failures), shown)] {
		headline, _, _ := strings.Cut(f.message, "\n")
		lines = append(lines, name(f.index)+": "+headline)
	}
	return strings.Join(lines, "\n")
}

func mustBeEmpty[T any](t *trial, what string, items []T) {
	if len(items) > 0 {
		t.Fatalf("%s: %v", what, items)
	}
}
