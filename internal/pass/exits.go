package pass

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/api/v1alpha1"
)

// takeExits settles the removals that need no look at LINSTOR.
func (p *pass) takeExits(ctx context.Context) error {
	if len(p.removals) == 0 {
		return nil
	}
	tearingDown := p.tearingDown(ctx)
	var errs []error
	for _, r := range p.removals {
		switch {
		case r.machine.Paused() && (tearingDown || r.machine.NodeName() == ""):
			r.verdict = &verdict{reason: v1alpha1.WaitingReason, message: r.standstill()}
		case tearingDown:
			r.verdict = &verdict{reason: v1alpha1.SkippedReason, release: true, message: "the cluster is being deleted, and its volumes with it"}
		case r.machine.NodeName() == "":
			var err error
			r.verdict, err = p.judgeNodeless(ctx, r)
			errs = append(errs, err)
		case r.policy == nil:
			r.verdict = policyMissing()
		}
	}
	return errors.Join(errs...)
}

func (p *pass) tearingDown(ctx context.Context) bool {
	if p.cluster == nil {
		return true
	}
	tearingDown, err := p.capi.TearingDown(ctx, p.cluster)
	if err != nil {
		// The removals go on as usual, which is safe.
		log.FromContext(ctx).Info("Could not tell whether the control plane is being deleted", "cause", err.Error())
	}
	return tearingDown
}

// judgeNodeless releases a Machine that never had a Node. Its status can lag, or be lost in a move, so the cluster is asked.
func (p *pass) judgeNodeless(ctx context.Context, r *removal) (*verdict, error) {
	released := &verdict{reason: v1alpha1.CompletedReason, release: true, message: "the Machine never had a Node"}
	if r.machine.Spec.ProviderID == "" {
		return released, nil
	}
	var nodes corev1.NodeList
	workload, err := p.workload(ctx)
	if err == nil {
		err = workload.List(ctx, &nodes)
	}
	if err != nil {
		err = fmt.Errorf("looking for the Machine's Node: %w", err)
		return failed(err), err
	}
	for i := range nodes.Items {
		if node := &nodes.Items[i]; node.Spec.ProviderID == r.machine.Spec.ProviderID {
			p.recheckIn(recheckInterval)
			return &verdict{reason: v1alpha1.WaitingReason, message: "waiting for Cluster API to tie the Machine to Node " + node.Name}, nil
		}
	}
	return released, nil
}

func policyMissing() *verdict {
	message := fmt.Sprintf("the Machine has decant's hooks, but no EvacuationPolicy selects its Cluster; create one, or annotate the Machine with %s",
		v1alpha1.SkipAnnotation)
	return &verdict{
		reason: v1alpha1.BlockedReason, message: message,
		blockers: []v1alpha1.Blocker{{Reason: v1alpha1.BlockerPolicyMissing, Message: message}},
	}
}
