package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
)

// The results of a check. Unknown is for one that could not be made.
const (
	resultOK      = "OK"
	resultWarning = "Warning"
	resultUnknown = "Unknown"
	resultFailed  = "Failed"
)

type checkReport struct {
	Passed     bool            `json:"passed"`
	Management []finding       `json:"management"`
	Clusters   []clusterChecks `json:"clusters"`
}

type clusterChecks struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Checks    []finding `json:"checks"`
}

type finding struct {
	Check   string `json:"check"`
	Result  string `json:"result"`
	Message string `json:"message"`
}

// check is the name of a check, and makes its findings.
type check string

func (c check) found(result, format string, args ...any) finding {
	return finding{Check: string(c), Result: result, Message: fmt.Sprintf(format, args...)}
}

func (c check) ok(format string, args ...any) finding { return c.found(resultOK, format, args...) }

func (c check) warn(format string, args ...any) finding {
	return c.found(resultWarning, format, args...)
}

func (c check) fail(format string, args ...any) finding {
	return c.found(resultFailed, format, args...)
}

func (c check) unknown(doing string, err error) finding {
	return c.found(resultUnknown, "%s: %v", doing, err)
}

// orOK returns the findings or, if there are none, says that all is well.
func (c check) orOK(findings []finding, message string) []finding {
	if len(findings) == 0 {
		return []finding{c.ok("%s", message)}
	}
	return findings
}

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check that decant can protect the clusters",
		Long: `Check the connections, versions and permissions, the affinity controller, a
competing Piraeus policy, and Machines that hooks cannot protect. It changes
nothing, and works before decant is installed.

The exit code is 0 if no check failed, 2 if one did, and 1 on an error.`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.check(cmd.Context()) },
	}
	a.addAllNamespacesFlag(cmd)
	a.addStorageFlags(cmd)
	return cmd
}

func (a *app) check(ctx context.Context) error {
	s, err := a.readScope(ctx)
	if err != nil {
		return err
	}
	if len(s.chosenClusters()) == 0 || a.linstorURL != "" || a.workloadKubeconfig != "" {
		if _, err := s.oneCluster(); err != nil {
			return err
		}
	}

	r := &checkReport{Management: s.checkManagement(ctx, a.Clock.Now())}
	all := r.Management
	for _, cluster := range s.chosenClusters() {
		checks := a.checkCluster(ctx, s, cluster)
		r.Clusters = append(r.Clusters, clusterChecks{Namespace: cluster.Namespace, Name: cluster.Name, Checks: checks})
		all = slices.Concat(all, checks)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.Passed = !slices.ContainsFunc(all, func(f finding) bool { return f.Result == resultFailed })
	if err := a.print(r); err != nil || r.Passed {
		return err
	}
	return errBlocked
}

func (r *checkReport) render(p *page) {
	counts := map[string]int{}
	section := func(title string, findings []finding) {
		p.gap()
		p.labelled(bold, title, "")
		var rows []row
		for _, f := range findings {
			counts[f.Result]++
			c := map[string]color{resultOK: green, resultWarning: yellow, resultUnknown: yellow, resultFailed: red}[f.Result]
			rows = append(rows, row{color: c, cells: []string{f.Result, f.Check, f.Message}})
		}
		p.indented(func() { p.table(0, rows) })
	}
	section("Management cluster", r.Management)
	for _, cluster := range r.Clusters {
		section(fmt.Sprintf("Cluster %s/%s", cluster.Namespace, cluster.Name), cluster.Checks)
	}

	p.gap()
	tally := fmt.Sprintf("%d failed, %d with a warning, %d unknown, %d OK",
		counts[resultFailed], counts[resultWarning], counts[resultUnknown], counts[resultOK])
	if r.Passed {
		p.labelled(green, "Passed:", tally)
	} else {
		p.labelled(red, "Failed:", tally)
	}
}
