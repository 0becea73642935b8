package acceptance

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// result is what came of one case.
type result struct {
	scenario
	tally
	skipped string
	took    time.Duration
	notes   []string
	err     error
	// interrupted says that a signal has ended the case.
	interrupted bool

	// These describe `linstor node evacuate`, whose failures are not those of the run.
	finding    error
	unfinished bool
}

func (r *result) summary() string {
	switch {
	case r.skipped != "":
		return "skipped"
	case r.interrupted:
		return "interrupted"
	case errors.Is(r.err, errDataLost):
		return "FAILED, data lost"
	case errors.Is(r.err, errMissed):
		return "FAILED, fault missed"
	case r.err != nil:
		return "FAILED"
	case !r.evacuate:
		return "passed"
	case errors.Is(r.finding, errDataLost):
		return "lost data"
	case r.unfinished:
		return "did not end"
	case r.finding != nil:
		return "had errors"
	default:
		return "ended"
	}
}

// details returns a line for each thing that was seen.
func (r *result) details() []string {
	lines := slices.Clone(r.notes)
	if r.skipped != "" {
		lines = append(lines, "skipped: "+r.skipped)
	}
	if err := errors.Join(r.finding, r.err); err != nil {
		lines = append(lines, strings.Split(err.Error(), "\n")...)
	}
	return lines
}

type report struct {
	real, standIns string
	found          *inventory
	results        []*result
}

func (r *report) write(out io.Writer) {
	fmt.Fprintf(out, "\nReal:      %s\nStand-ins: %s\nPools:     thin: %s; thick: %s\n\n",
		r.real, r.standIns, cmp.Or(r.found.Thin, "none, so thick for all"), cmp.Or(r.found.Thick, "none, so thin for all"))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CASE\tRESULT\tTIME\tSYNCED WRITES\tFAILED WRITES\tREPLICAS READ\tSNAPSHOTS READ")
	for _, c := range r.results {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%d\n", c.id(), c.summary(), c.took.Round(time.Second), c.synced, c.failed, c.replicas, c.snapshots)
	}
	heading := "\nSAME FAULT\tDECANT\tLINSTOR NODE EVACUATE\n"
	for _, theirs := range r.results {
		if i := slices.IndexFunc(r.results, func(c *result) bool { return c.id() == theirs.name }); theirs.evacuate && i >= 0 {
			fmt.Fprintf(table, "%s%s\t%s\t%s\n", heading, theirs.name, r.results[i].summary(), theirs.summary())
			heading = ""
		}
	}
	_ = table.Flush()
	for _, c := range r.results {
		if lines := c.details(); len(lines) > 0 {
			fmt.Fprintf(out, "\n%s:\n  %s\n", c.id(), strings.Join(lines, "\n  "))
		}
	}
}

func (r *report) verdict() error {
	var failed []string
	for _, c := range r.results {
		if c.err != nil && !c.interrupted {
			failed = append(failed, c.id())
		}
	}
	if len(failed) > 0 {
		return errors.New("failed: " + strings.Join(failed, ", "))
	}
	if !slices.ContainsFunc(r.results, func(c *result) bool { return c.skipped == "" }) {
		return errors.New("no case has run")
	}
	return nil
}
