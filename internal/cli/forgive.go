package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/preview"
)

type debtReport struct {
	Namespace string         `json:"namespace"`
	Cluster   string         `json:"cluster"`
	Debts     []preview.Debt `json:"debts"`
	Forgiven  bool           `json:"forgiven"`
	Warnings  []string       `json:"warnings,omitempty"`
}

func (a *app) forgiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forgive [NAMESPACE/CLAIM | RESOURCE]...",
		Short: "Cancel the replica that is owed to a volume",
		Long: `Cancel the replica or tiebreaker that an earlier removal left owing. The volume
keeps its lower count, and its other holders may leave again.
With nothing named, it lists what is owed and changes nothing.`,
		Example:           "  kubectl decant forgive shop/orders-db --cluster prod",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.forgive(cmd.Context(), args) },
	}
	a.addYesFlag(cmd)
	a.addStorageFlags(cmd)
	return cmd
}

func (a *app) forgive(ctx context.Context, subjects []string) error {
	s, err := a.readScope(ctx)
	if err != nil {
		return err
	}
	cluster, err := s.oneCluster()
	if err != nil {
		return err
	}
	w, err := a.openStorage(ctx, s, cluster)
	if err != nil {
		return err
	}
	defer w.close()
	storage, err := w.storage()
	if err != nil {
		return err
	}
	debts, err := w.debts(ctx)
	if err != nil {
		return err
	}

	r := &debtReport{Namespace: cluster.Namespace, Cluster: cluster.Name, Debts: append([]preview.Debt{}, debts...)}
	if len(subjects) == 0 {
		return a.print(r)
	}
	if r.Debts, err = pickDebts(debts, subjects); err != nil {
		return err
	}
	if err := a.confirmIfInteractive(ctx, r.render, "Forgive this? decant will not place what is missing."); err != nil {
		return err
	}
	// A debt can be paid while a person thinks.
	if a.Interactive && !a.yes {
		if debts, err = w.debts(ctx); err != nil {
			return err
		}
		if r.Debts, err = pickDebts(debts, subjects); err != nil {
			return err
		}
	}
	for _, debt := range r.Debts {
		if err := storage.ChangeDefinition(ctx, debt.Resource, linstor.PropChange{Set: linstor.Props{ledger.ForgiveProp: "true"}}); err != nil {
			return err
		}
	}
	r.Forgiven, r.Warnings = true, s.clusterWarnings(cluster)
	return a.print(r)
}

func (w *workload) debts(ctx context.Context) ([]preview.Debt, error) {
	result, err := w.survey(ctx)
	if err != nil {
		return nil, err
	}
	if result.Obstacle != nil {
		return nil, fmt.Errorf("what is owed is unknown: %s", result.Obstacle.Message)
	}
	if result.DebtsUnknown != "" {
		return nil, fmt.Errorf("what is owed is unknown: %s", result.DebtsUnknown)
	}
	return result.Debts, nil
}

// pickDebts refuses a volume that is owed nothing: the property would stay on it, and cancel a later debt unseen.
func pickDebts(debts []preview.Debt, subjects []string) ([]preview.Debt, error) {
	isFor := func(debt preview.Debt, subject string) bool {
		return strings.EqualFold(debt.Resource, subject) || slices.Contains(debt.Claims, strings.ToLower(subject))
	}
	for _, subject := range subjects {
		switch i := slices.IndexFunc(debts, func(debt preview.Debt) bool { return isFor(debt, subject) }); {
		case i < 0:
			return nil, fmt.Errorf("nothing is owed to %q; kubectl decant forgive with no name lists the debts", subject)
		case debts[i].BeingPlaced:
			return nil, fmt.Errorf("what is owed to %q is being placed, and forgiving it would not stop that", subject)
		}
	}
	return filter(debts, func(debt preview.Debt) bool {
		return slices.ContainsFunc(subjects, func(subject string) bool { return isFor(debt, subject) })
	}), nil
}

func (r *debtReport) render(p *page) {
	if len(r.Debts) == 0 {
		p.line(fmt.Sprintf("Nothing is owed in Cluster %s/%s.", r.Namespace, r.Cluster))
		return
	}
	for _, debt := range r.Debts {
		name := debt.Resource
		if len(debt.Claims) > 0 {
			name = fmt.Sprintf("%s (%s)", strings.Join(debt.Claims, ", "), debt.Resource)
		}
		lacks := fmt.Sprintf("%s has %d of %d replicas", name, debt.Replicas, debt.Wanted)
		if debt.Tiebreaker {
			lacks += ", and no tiebreaker"
		}
		if debt.CopyingTo != "" {
			lacks += fmt.Sprintf("; one is being copied to %s (%d%%)", debt.CopyingTo, debt.Percent)
		}
		if r.Forgiven {
			p.labelled(green, "Forgiven:", lacks)
		} else {
			p.labelled(yellow, "Owed:", lacks)
		}
	}
	if r.Forgiven {
		p.line("The manager takes this up in its next pass.")
	}
	p.warnings(r.Warnings)
}
