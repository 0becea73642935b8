package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/text"
)

type pauseReport struct {
	Policies []pausedPolicy `json:"policies"`
	Warnings []string       `json:"warnings,omitempty"`
}

type pausedPolicy struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Clusters  []string `json:"clusters"`
	Paused    bool     `json:"paused"`
	Changed   bool     `json:"changed"`
}

func (a *app) pauseCommand() *cobra.Command {
	cmd := a.pausingCommand(true)
	cmd.Use, cmd.Short = "pause [POLICY]", "Start nothing new; the hooks stay, and copies under way run to their end"
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := a.pausingCommand(false)
	cmd.Use, cmd.Short = "resume [POLICY]", "Undo a pause"
	return cmd
}

func (a *app) pausingCommand(paused bool) *cobra.Command {
	cmd := &cobra.Command{
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: firstArgument(a.completePolicies),
		RunE: func(cmd *cobra.Command, args []string) error { return a.setPaused(cmd.Context(), args, paused) },
	}
	a.addYesFlag(cmd)
	return cmd
}

func (a *app) setPaused(ctx context.Context, args []string, paused bool) error {
	s, err := a.readScope(ctx)
	if err != nil {
		return err
	}
	policies, err := s.policiesToPause(args)
	if err != nil {
		return err
	}

	var r pauseReport
	for _, p := range policies {
		entry := pausedPolicy{Namespace: p.Namespace, Name: p.Name, Clusters: names(s.governedBy(p)), Paused: paused, Changed: p.Spec.Paused != paused}
		r.Policies = append(r.Policies, entry)
		if others := filter(entry.Clusters, func(name string) bool { return !s.chosen(name) }); entry.Changed && len(others) > 0 {
			r.Warnings = append(r.Warnings, fmt.Sprintf("EvacuationPolicy %s also governs %s", p.Name, text.List(others)))
		}
	}
	if len(r.Warnings) > 0 {
		if err := a.confirmIfInteractive(ctx, func(p *page) { p.warnings(r.Warnings) }, "Change it for those too?"); err != nil {
			return err
		}
	}
	for _, p := range filter(policies, func(p *v1alpha1.EvacuationPolicy) bool { return p.Spec.Paused != paused }) {
		before := p.DeepCopy()
		p.Spec.Paused = paused
		if err := s.management.Patch(ctx, p, client.MergeFrom(before)); err != nil {
			return fmt.Errorf("changing EvacuationPolicy %s: %w", p.Name, err)
		}
	}
	return a.print(r)
}

// policiesToPause returns the named policy, or else all that a Cluster's removals run under.
func (s *scope) policiesToPause(args []string) ([]*v1alpha1.EvacuationPolicy, error) {
	switch {
	case !s.installed:
		return nil, errors.New("decant is not installed here")
	case len(args) == 1 && s.wanted != "":
		return nil, errors.New("name a policy or pass --cluster, not both")
	case len(args) == 1 && s.policies.Named(args[0]) == nil:
		return nil, fmt.Errorf("there is no EvacuationPolicy %s %s", args[0], s.where())
	case len(args) == 1:
		return []*v1alpha1.EvacuationPolicy{s.policies.Named(args[0])}, nil
	}
	cluster, err := s.oneCluster()
	if err != nil {
		return nil, err
	}
	inUse := []*v1alpha1.EvacuationPolicy{s.governing(cluster), s.mistypedIn(cluster)}
	for _, m := range filter(s.machinesOf(cluster), leaving) {
		inUse = append(inUse, s.policyOf(m))
	}
	policies := filter(s.policies, func(p *v1alpha1.EvacuationPolicy) bool { return slices.Contains(inUse, p) })
	if len(policies) == 0 {
		return nil, fmt.Errorf("no EvacuationPolicy selects Cluster %s", cluster.Name)
	}
	return policies, nil
}

func (r pauseReport) render(p *page) {
	for _, entry := range r.Policies {
		var outcome string
		switch {
		case entry.Paused && entry.Changed:
			outcome = "is paused. The hooks stay, and copies under way run to their end."
		case entry.Paused:
			outcome = "was paused already."
		case entry.Changed:
			outcome = "is resumed."
		default:
			outcome = "was not paused."
		}
		p.line(fmt.Sprintf("EvacuationPolicy %s/%s %s", entry.Namespace, entry.Name, outcome))
	}
	p.warnings(r.Warnings)
}
