package pass

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/promotion"
	"github.com/decant-project/decant/internal/trigger"
)

// Triggers and promotions mark Nodes that have no record, with conditions, annotations and cordons.
// Their policy notes the cluster, so that the marks are looked for once it no longer governs.

// marker returns the policy that may mark Nodes now; nil if none does.
func (p *pass) marker() *v1alpha1.EvacuationPolicy {
	if spec := p.automation(); p.alive() && !spec.ObserveOnly && (len(spec.Triggers.Rules) > 0 || spec.Promotion != nil) {
		return p.governing
	}
	return nil
}

func (p *pass) notedBy(policy *v1alpha1.EvacuationPolicy) bool {
	return metav1.HasAnnotation(policy.ObjectMeta, ledger.MarksAnnotation(p.key.Name))
}

// formerMarkers returns the policies that mark no more Nodes, but may have.
func (p *pass) formerMarkers() []*v1alpha1.EvacuationPolicy {
	return slices.DeleteFunc(slices.Clone(p.policies), func(policy *v1alpha1.EvacuationPolicy) bool { return policy == p.marker() || !p.notedBy(policy) })
}

func (p *pass) noteMarker(ctx context.Context) error {
	marker := p.marker()
	if marker == nil || marker.Spec.Paused || p.notedBy(marker) {
		return nil
	}
	return p.patchNote(ctx, marker, `"true"`)
}

// releaseFormerMarkers does so once no mark is left, or another policy answers for them.
func (p *pass) releaseFormerMarkers(ctx context.Context) error {
	former, successor := p.formerMarkers(), p.marker()
	if len(former) == 0 || p.alive() && (successor == nil || !p.notedBy(successor)) && p.mayHaveMarks() {
		return nil
	}
	var errs []error
	for _, policy := range former {
		errs = append(errs, client.IgnoreNotFound(p.patchNote(ctx, policy, "null")))
	}
	return errors.Join(errs...)
}

func (p *pass) mayHaveMarks() bool {
	return p.site == nil || slices.ContainsFunc(p.nodes, trigger.Marked) || slices.ContainsFunc(p.nodes, promotion.Marked)
}

// patchNote sets the note to a JSON value; null removes it. It takes no lock and names its one key,
// since the passes of other clusters write theirs at the same time.
func (p *pass) patchNote(ctx context.Context, policy *v1alpha1.EvacuationPolicy, value string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, ledger.MarksAnnotation(p.key.Name), value)
	patched := policy.DeepCopy()
	if err := p.Client.Patch(ctx, patched, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("annotating EvacuationPolicy %s: %w", policy.Name, err)
	}
	policy.Annotations = patched.Annotations
	return nil
}
