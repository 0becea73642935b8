package maintenance

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/text"
)

// obstacle is what keeps a request from being looked at any further.
func (c *Case) obstacle() *v1alpha1.Blocker {
	switch {
	case c.Withdrawn() || c.Removing:
		return nil
	case c.terms.err != nil:
		return &v1alpha1.Blocker{Reason: v1alpha1.BlockerInvalidRequest, Message: fmt.Sprintf("spec.%v; correct the request", c.terms.err)}
	case c.Node == nil:
		return &v1alpha1.Blocker{Reason: v1alpha1.BlockerNodeNotFound, Message: fmt.Sprintf(
			"the cluster has no Node %s; if the name is wrong, make a new request", c.NodeName())}
	case c.unreadable != nil:
		return &v1alpha1.Blocker{Reason: v1alpha1.BlockerNewerFormat, Message: fmt.Sprintf(
			"on Node %s, %v; once nobody works on the node, uncordon it and remove the annotation", c.NodeName(), c.unreadable)}
	}
	return nil
}

// Blockers are all that a person has to resolve.
func (c *Case) Blockers() []v1alpha1.Blocker {
	if obstacle := c.obstacle(); obstacle != nil {
		return []v1alpha1.Blocker{*obstacle}
	}
	blockers := slices.Clone(c.Storage.Blockers)
	if c.VMs != nil {
		blockers = append(blockers, c.VMs.Blockers...)
	}
	if c.round == nil || c.Slot != nil && !c.Slot.Drain.Ended.IsZero() {
		return blockers
	}
	blockers = append(blockers, c.round.Blockers...)
	if c.Slot != nil && c.Slot.Drain.Failure != "" {
		remedy := "decant goes on trying"
		if c.stopped() {
			remedy = "to try again, annotate the Node with " + v1alpha1.DrainRetryAnnotation + "=true"
		}
		blockers = append(blockers, v1alpha1.Blocker{Reason: v1alpha1.BlockerDrainFailed, Message: cmp.Or(c.lastError, c.Slot.Drain.Failure) + "; " + remedy})
	}
	return blockers
}

// Phase returns the phase, and what happens in it. That is empty where the budget or the volumes have the word.
func (c *Case) Phase() (phase, activity string) {
	switch slot := c.Slot; {
	case c.Withdrawn() && slot != nil && c.stillDown():
		return v1alpha1.WithdrawingPhase, "the node keeps its slot until it is Ready; if it will not come back, delete its Machine or its Node"
	case c.Withdrawn():
		return v1alpha1.WithdrawingPhase, ""
	case c.Removing:
		return v1alpha1.RemovingPhase, "the node's Machine has been deleted, so the node is removed and this request goes with it"
	case c.rival != "":
		return v1alpha1.PendingPhase, "NodeMaintenance " + c.rival + " has the node; to share it, join its additionalRequestors"
	case slot == nil:
		return v1alpha1.PendingPhase, ""
	case c.HandedOver():
		return c.handedOverPhase()
	case c.admittedNow && c.terms.cordon:
		return v1alpha1.CordonPhase, "the node is cordoned"
	case len(c.awaited) > 0:
		return v1alpha1.WaitForPodCompletionPhase, c.describeWait()
	case !c.Storage.Drainable:
		return v1alpha1.ScheduledPhase, ""
	case c.VMs != nil && c.VMs.Pending:
		return v1alpha1.DrainingPhase, c.VMs.Activity()
	case slot.Drain.Ended.IsZero() && c.round != nil:
		return v1alpha1.DrainingPhase, cmp.Or(c.lastError, "waiting for "+text.List(c.Remaining())+" to go")
	default:
		return v1alpha1.EvacuatingPhase, ""
	}
}

func (c *Case) handedOverPhase() (phase, activity string) {
	switch {
	case c.Failed():
		return v1alpha1.RequestorFailedPhase, "the requestor's work has failed; the node stays out until this request is deleted"
	case !c.Request.DeletionTimestamp.IsZero():
		return v1alpha1.ReadyPhase, "deleted, but still shared by " + text.List(c.Request.Spec.AdditionalRequestors)
	case c.Triggered():
		return v1alpha1.ReadyPhase, "a trigger has the node until it recovers (see its condition DrainScheduled); " +
			"the pods that the trigger skips, by default those of StatefulSets too, still run there"
	default:
		return v1alpha1.ReadyPhase, "the node is the requestor's; delete this request to return it to service"
	}
}

func (c *Case) describeWait() string {
	if c.terms.waitTimeout == 0 {
		return fmt.Sprintf("waiting for %s to finish; waitForPodCompletion.timeoutSeconds sets an end to that", text.List(c.awaited))
	}
	return fmt.Sprintf("waiting until %s for %s to finish", c.waitEnds().UTC().Format(time.RFC3339), text.List(c.awaited))
}

// Awaited are the pods that are waited for.
func (c *Case) Awaited() []string {
	if c.Slot == nil {
		return nil
	}
	return c.awaited
}

// Remaining are the pods that have yet to go.
func (c *Case) Remaining() []string {
	if c.round == nil {
		return nil
	}
	var names []string
	for _, pod := range c.round.Remaining {
		names = append(names, pod.Key())
	}
	return names
}

// DrainStatus is nil if no drain is asked for.
func (c *Case) DrainStatus() *v1alpha1.DrainStatus {
	if c.terms.drain == nil {
		return nil
	}
	status := &v1alpha1.DrainStatus{State: v1alpha1.DrainNotStarted}
	var attempt ledger.Drain
	if c.Slot != nil {
		attempt = c.Slot.Drain
	}
	status.TotalPods, status.EvictionPods = int32(attempt.Pods), int32(attempt.Evictions) //nolint:gosec // counts of pods
	switch {
	case !attempt.Ended.IsZero():
		status.State, status.DrainProgress = v1alpha1.DrainSuccess, 100
	case c.Withdrawn() || c.Removing:
		status.State = v1alpha1.DrainCanceled
	case !attempt.Started.IsZero():
		status.State, status.WaitForEviction, status.LastError = v1alpha1.DrainInProgress, c.Remaining(), cmp.Or(c.lastError, attempt.Failure)
		status.DrainProgress = int32(100 * max(attempt.Evictions-len(status.WaitForEviction), 0) / max(attempt.Evictions, 1)) //nolint:gosec // a percentage
		if attempt.Failure != "" {
			status.State = v1alpha1.DrainError
		}
	}
	return status
}
