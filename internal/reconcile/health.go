package reconcile

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/decant-project/decant/internal/background"
	"github.com/decant-project/decant/internal/health"
)

// watchGates looks at the policy's gates for the node whose turn it is. The answer is for a later pass, so a slow one holds up no move.
func (p *pass) watchGates(ctx context.Context) {
	if p.atGates == "" {
		p.Gates.Forget(p.Key)
		return
	}
	gates, key, config := p.Limits().Spec.Gates, p.Key, p.RESTConfig
	first := p.Gates.Answer(key, gates, p.Now).Claim != p.atGates
	look := p.Gates.Due(key, p.atGates, gates, p.Clock)
	if p.recheck.In(health.Interval); first && look != nil {
		p.recheck.In(time.Second)
	}
	workload := health.Cluster{Kube: p.Kube, Config: func(ctx context.Context) (*rest.Config, error) { return config(ctx, key) }}
	switch {
	case look == nil:
	case p.background == nil:
		look(ctx, workload)
	default:
		p.background.Go(ctx, "/gates", background.Job{Since: p.Now}, func(ctx context.Context) { look(ctx, workload) })
	}
}
