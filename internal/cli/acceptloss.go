package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/preview"
	"github.com/decant-project/decant/internal/text"
)

type lossReport struct {
	Node    string `json:"node"`
	Machine string `json:"machine"`
	Losses  []loss `json:"losses"`
}

// loss is a volume or a snapshot that may be left on a leaving node.
type loss struct {
	// Subject is its entry in the annotation.
	Subject string `json:"subject"`
	preview.Name
	Snapshot string `json:"snapshot,omitempty"`
	Bytes    int64  `json:"bytes"`
	// RemainsOn are the other nodes that have a proven replica now, and stay. LeavingOn are those that are being
	// emptied, and GivenUpOn those that may go without the volume.
	RemainsOn []string `json:"remainsOn,omitempty"`
	LeavingOn []string `json:"leavingOn,omitempty"`
	GivenUpOn []string `json:"givenUpOn,omitempty"`

	fate preview.Fate
}

func (a *app) acceptLossCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept-loss NODE [NAMESPACE/CLAIM | RESOURCE | RESOURCE@SNAPSHOT]...",
		Short: "Let a node go without volumes or snapshots that cannot be moved",
		Long: `Show what would be lost, ask, and then add it to the Machine's annotation
` + v1alpha1.AcceptDataLossAnnotation + `. Only what blocks the node can be named.
With nothing named, it offers all of that; --yes then does not count.`,
		Example:           "  kubectl decant accept-loss worker-3 shop/cache pvc-7f3a@nightly",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: firstArgument(a.completeNodes),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.acceptLoss(cmd.Context(), args[0], args[1:]) },
	}
	a.addYesFlag(cmd)
	a.addStorageFlags(cmd)
	return cmd
}

func (a *app) acceptLoss(ctx context.Context, node string, subjects []string) error {
	s, err := a.readScope(ctx)
	if err != nil {
		return err
	}
	q, err := s.askNode(node)
	if err != nil {
		return err
	}
	w, err := a.openStorage(ctx, s, q.cluster)
	if err != nil {
		return err
	}
	defer w.close()

	machine := q.machines[0]
	r, err := w.findLosses(ctx, machine, subjects)
	if err != nil {
		return err
	}
	if len(subjects) == 0 && a.yes {
		return fmt.Errorf("with --yes, name each loss; %s is blocked by: %s", r.Node, strings.Join(r.subjects(), " "))
	}
	if err := a.confirm(ctx, r.renderLosses, "Accept this loss? Once the node has gone, it cannot be undone."); err != nil {
		return err
	}
	// A person can take long to answer, and a replica elsewhere can fail or be given up meanwhile.
	if !a.yes {
		if err := s.read(ctx); err != nil {
			return err
		}
		again, err := w.findLosses(ctx, machine, r.subjects())
		if err != nil {
			return err
		}
		if !slices.EqualFunc(r.Losses, again.Losses, sameHolders) {
			return errors.New("the other replicas have changed since the question, so nothing was changed; run the command again")
		}
	}

	entries := splitEntries(machine.Annotations[v1alpha1.AcceptDataLossAnnotation])
	for _, subject := range r.subjects() {
		if !slices.Contains(entries, subject) {
			entries = append(entries, subject)
		}
	}
	if err := s.annotate(ctx, machine, v1alpha1.AcceptDataLossAnnotation, strings.Join(entries, ",")); err != nil {
		return err
	}
	return a.print(r)
}

func sameHolders(a, b loss) bool {
	return slices.Equal(a.RemainsOn, b.RemainsOn) && slices.Equal(a.LeavingOn, b.LeavingOn) && slices.Equal(a.GivenUpOn, b.GivenUpOn)
}

func splitEntries(annotation string) []string {
	return strings.FieldsFunc(annotation, func(r rune) bool { return r == ',' })
}

// annotate fails if the Machine was replaced, or that annotation changed, since it was read.
// The manager's own annotations may have changed.
func (s *scope) annotate(ctx context.Context, m clusterapi.Machine, key, value string) error {
	machines := s.machineClient()
	fresh, exists, err := machines.Reread(ctx, m)
	if err != nil {
		return err
	}
	if !exists || fresh.Annotations[key] != m.Annotations[key] {
		return fmt.Errorf("annotating Machine %s: %w", m.Name, clusterapi.ErrMachineChanged)
	}
	return machines.Annotate(ctx, fresh, map[string]string{key: value})
}

func (s *scope) machineClient() *clusterapi.Client {
	return &clusterapi.Client{Client: s.management, APIReader: s.management}
}

// findLosses returns the named ones, or with no names, all that block the node.
func (w *workload) findLosses(ctx context.Context, m clusterapi.Machine, subjects []string) (*lossReport, error) {
	result, err := w.preview(ctx, []clusterapi.Machine{m}, nil)
	if err != nil {
		return nil, err
	}
	if result.Obstacle != nil {
		return nil, fmt.Errorf("accepting a loss would not help: %s", result.Obstacle.Message)
	}
	turn := result.Turns[slices.IndexFunc(result.Turns, func(t preview.Turn) bool { return t.Machine == m.Name })]
	candidates := candidatesOn(turn, result.Holders)

	r := &lossReport{Node: turn.Node, Machine: turn.Machine}
	if len(subjects) == 0 {
		if r.Losses = filter(candidates, func(l loss) bool { return l.fate == preview.Blocked }); len(r.Losses) == 0 {
			return nil, fmt.Errorf("no volume or snapshot blocks %s, so there is no loss to accept", turn.Node)
		}
	}
	for _, subject := range splitEntries(strings.Join(subjects, ",")) {
		found, err := pickLoss(candidates, strings.TrimSpace(subject), turn.Node)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(r.subjects(), found.Subject) {
			r.Losses = append(r.Losses, found)
		}
	}
	if len(r.Losses) == 0 {
		return nil, errors.New("the name of a loss is empty")
	}
	return r, nil
}

func candidatesOn(turn preview.Turn, holders map[string][]preview.Holder) []loss {
	var candidates []loss
	for _, v := range turn.Volumes {
		if v.Fate != "" {
			others := filter(holders[v.Resource], func(h preview.Holder) bool { return h.Machine != turn.Machine })
			candidates = append(candidates, lossOfReplica(v, others))
		}
		for _, snapshot := range v.Snapshots {
			candidates = append(candidates, loss{
				Subject: snapshotSubject(v, snapshot), Name: v.Name, Snapshot: snapshot.Name, Bytes: v.Bytes, fate: snapshot.Fate,
			})
		}
	}
	return candidates
}

// lossOfReplica goes by the replicas as they are. The plan's own count takes every planned copy for finished.
func lossOfReplica(v preview.Volume, others []preview.Holder) loss {
	// A claim's name can pass to a new volume, but a resource's cannot.
	l := loss{Subject: v.Resource, Name: v.Name, Bytes: v.Bytes, fate: v.Fate}
	for _, holder := range others {
		switch {
		case holder.GivenUp:
			l.GivenUpOn = append(l.GivenUpOn, holder.Node)
		case holder.Leaving: // under minReplicas, it may go on the strength of the replica that is given up here
			l.LeavingOn = append(l.LeavingOn, holder.Node)
		default:
			l.RemainsOn = append(l.RemainsOn, holder.Node)
		}
	}
	return l
}

func pickLoss(candidates []loss, subject, node string) (loss, error) {
	for _, found := range candidates {
		byClaim := found.Snapshot == "" && slices.Contains(found.Claims, strings.ToLower(subject))
		switch {
		case !byClaim && !strings.EqualFold(found.Subject, subject):
		case byClaim && len(found.Claims) > 1:
			return loss{}, fmt.Errorf("the claims %s share one resource, and can only be given up together; name %s",
				strings.Join(found.Claims, ", "), found.Resource)
		case found.fate != preview.Blocked && found.fate != preview.Abandon:
			return loss{}, fmt.Errorf("%s does not block %s, so there is no loss to accept; see: kubectl decant plan %s", subject, node, node)
		default:
			return found, nil
		}
	}
	return loss{}, fmt.Errorf("%q is no volume or snapshot on %s; see: kubectl decant plan %s", subject, node, node)
}

func (r *lossReport) subjects() []string {
	subjects := make([]string, 0, len(r.Losses))
	for _, l := range r.Losses {
		subjects = append(subjects, l.Subject)
	}
	return subjects
}

func (r *lossReport) renderLosses(p *page) {
	p.line(fmt.Sprintf("Node %s (Machine %s) may go without:", r.Node, r.Machine))
	p.indented(func() {
		for _, l := range r.Losses {
			p.labelled(red, l.Subject+":", l.consequence())
		}
	})
	if slices.ContainsFunc(r.Losses, func(l loss) bool { return len(l.RemainsOn) > 0 }) {
		p.warnings([]string{"if the remaining replicas fail before the node has gone, it goes with the last copy"})
	}
}

func (l loss) consequence() string {
	owner := "no claim"
	if len(l.Claims) > 0 {
		owner = "claim " + strings.Join(l.Claims, " and ")
	}
	switch {
	case l.Snapshot != "":
		return fmt.Sprintf("the last copy of this snapshot (%s). IT WILL BE LOST.", owner)
	case len(l.RemainsOn) == 0 && len(l.LeavingOn) > 0:
		return fmt.Sprintf("%s (%s). Its only other proven replicas, on %s, are leaving too: ALL ITS DATA WILL BE LOST unless a new copy is finished first.",
			size(l.Bytes), owner, text.List(slices.Concat(l.LeavingOn, l.GivenUpOn)))
	case len(l.RemainsOn) == 0 && len(l.GivenUpOn) > 0:
		return fmt.Sprintf("%s (%s). Its only other proven replicas, on %s, are given up too: ALL ITS DATA WILL BE LOST when those nodes have gone.",
			size(l.Bytes), owner, text.List(l.GivenUpOn))
	case len(l.RemainsOn) == 0:
		return fmt.Sprintf("%s (%s). No other node in service has a proven replica: ALL ITS DATA WILL BE LOST.", size(l.Bytes), owner)
	default:
		return fmt.Sprintf("one replica of %s (%s). The data remains on %s.", size(l.Bytes), owner, text.List(l.RemainsOn))
	}
}

func (r *lossReport) render(p *page) {
	r.renderLosses(p)
	p.line(fmt.Sprintf("Accepted. To take it back while the Machine is held, edit its annotation %s.", v1alpha1.AcceptDataLossAnnotation))
}
