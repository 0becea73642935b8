package check

import (
	"context"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/cli/app"
	"github.com/decant-project/decant/internal/seq"
	"github.com/decant-project/decant/internal/simulate"
	"github.com/decant-project/decant/internal/text"
)

const removalsCheck check = "removals"

// checkRemovals only warns: such a node is protected, and a rollout that surges may bring the room that is missing today.
func checkRemovals(ctx context.Context, w *app.Workload, seen *simulate.Result) []Finding {
	if seen == nil || app.IsLocal(w.Cluster) {
		return nil
	}
	blocked, err := w.Unremovable(ctx)
	if err != nil {
		return []Finding{removalsCheck.unknown("planning the removal of each node", err)}
	}
	return removalsCheck.orOK(seq.Map(simulate.ByReason(blocked), func(g *simulate.BlockedNodes) Finding {
		var hope string
		if g.First.Reason == v1alpha1.BlockerNoTarget {
			hope = ", unless a new node comes first, as in a rollout that surges"
		}
		return removalsCheck.warn("%s could not be removed today (%s)%s: %s; see: kubectl decant plan %s",
			text.List(g.Nodes), g.First.Reason, hope, g.First.Message, g.Nodes[0])
	}), "nothing would block the removal of any one node today")
}
