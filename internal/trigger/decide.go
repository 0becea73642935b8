package trigger

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/automation"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/maintenance"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/text"
)

// ruleLabel, on a request, names the rule that it serves.
const ruleLabel = "decant.cluster.x-k8s.io/trigger"

// decision is what the triggers want in one pass.
type decision struct {
	// halted says that so many nodes match that nothing starts.
	halted bool
	// wait says why no triggered request may be admitted now; empty if one may.
	wait string
	// next is when a duration elapses; zero if none is running.
	next time.Time

	pass     *automation.Pass
	subjects []*subject
	// strays are requests for no node, or second ones for a node.
	strays []*maintenance.Maintenance
}

// subject is one node, and what is to be done about it.
type subject struct {
	node    *corev1.Node
	present *maintenance.Maintenance // nil if no trigger has asked for it
	memory  ledger.Trigger
	// memoryErr is why the stored memory could not be read.
	memoryErr error
	// rule is the one that has fired, cause its condition, and showing says that one has matched, for however long.
	rule    *rule
	cause   string
	showing bool
	err     error

	// wanted is the request that the node should have; nil if none.
	wanted    *v1alpha1.NodeMaintenanceSpec
	replace   clusterapi.Machine
	condition *corev1.NodeCondition
}

// decide is a pure function.
func (s *Set) decide(pass *automation.Pass) *decision {
	d := &decision{pass: pass}
	present := map[*corev1.Node]*maintenance.Maintenance{}
	for _, c := range pass.Maintenances {
		switch other := present[c.Node]; {
		case c.Request == nil || !c.Triggered():
		case c.Node == nil || other != nil && c.Slot == nil:
			d.strays = append(d.strays, c)
		case other != nil:
			d.strays, present[c.Node] = append(d.strays, other), c
		default:
			present[c.Node] = c
		}
	}

	showing := 0
	var lastAdmitted time.Time
	for _, node := range pass.Nodes {
		n := &subject{node: node, present: present[node]}
		s.remember(d, n)
		s.match(d, n)
		if n.showing {
			showing++
		}
		if n.memory.Admitted.After(lastAdmitted) {
			lastAdmitted = n.memory.Admitted
		}
		d.subjects = append(d.subjects, n)
	}

	if tolerated := nodes.Tolerated(s.maxMatching, len(pass.Nodes)); showing > tolerated {
		d.halted, d.wait = true, fmt.Sprintf("more than %d of %d nodes match a trigger, so none starts; find the common cause, or raise triggers.maxMatching",
			tolerated, len(pass.Nodes))
	} else if !lastAdmitted.IsZero() {
		d.wait = fmt.Sprintf("waiting until %s (triggers.drainBuffer)", lastAdmitted.Add(s.buffer).UTC().Format(time.RFC3339))
	}
	for _, n := range d.subjects {
		s.choose(d, n)
		d.describe(n)
	}
	return d
}

// remember brings a node's memory up to date. A damaged one is dropped.
func (s *Set) remember(d *decision, n *subject) {
	n.memory, n.memoryErr = ledger.ReadTrigger(n.node.Annotations)
	if slot, _ := ledger.ReadMaintenance(n.node.Annotations); slot != nil && slot.Requestor == v1alpha1.TriggerRequestor {
		n.memory.Admitted = slot.Admitted
	}
	if len(s.rules) == 0 || !d.runs(n.memory.Admitted.Add(s.buffer)) {
		n.memory.Admitted = time.Time{}
	}

	switch c := n.present; {
	case c == nil:
	case !c.Request.DeletionTimestamp.IsZero():
		// decant deletes no request whose rule still fires, so a person has.
		unaware := *n
		if s.match(d, &unaware); unaware.rule != nil && !c.Request.Spec.DryRun {
			n.memory.Overruled = c.Request.DeletionTimestamp.Time
		}
	case c.Out() && !n.node.Spec.Unschedulable:
		n.memory.Overruled = d.pass.Now
	}
	overruled := slices.ContainsFunc(s.rules, func(r *rule) bool {
		return slices.ContainsFunc(r.conditions, func(c condition) bool {
			since, shown := c.shownBy(n.node)
			return shown && !since.After(n.memory.Overruled)
		})
	})
	if !overruled {
		n.memory.Overruled = time.Time{}
	}
}

// match finds the first rule that has fired for a node.
func (s *Set) match(d *decision, n *subject) {
	// A node that somebody works on may well be down.
	slot, _ := ledger.ReadMaintenance(n.node.Annotations)
	if optedOut(n.node) || slot != nil && slot.Requestor != v1alpha1.TriggerRequestor && !maintenance.Overdue(n.node, d.pass.Now) {
		return
	}
	for _, r := range s.rules {
		if r.DryRun && n.present != nil && n.present.Out() {
			continue // it must not keep a node out
		}
		for _, c := range r.conditions {
			since, shown := c.shownBy(n.node)
			if !shown || !n.memory.Overruled.IsZero() && !since.After(n.memory.Overruled) {
				continue
			}
			selected, err := r.selects(n.node)
			if err != nil {
				n.err = err
			}
			if !selected {
				break
			}
			if n.showing = n.showing || !r.DryRun; !d.runs(since.Add(c.lasted)) && n.rule == nil {
				n.rule, n.cause = r, c.String()
			}
		}
	}
}

// choose decides which request a node should have.
func (s *Set) choose(d *decision, n *subject) {
	c := n.present
	if c == nil && (n.rule == nil || n.locked()) {
		return
	}
	machine := d.machineOf(n.node)
	switch {
	case c != nil && (!c.Request.DeletionTimestamp.IsZero() || c.Out() && !n.node.Spec.Unschedulable):
	case machine.Machine != nil && machine.Deleting(): // its removal takes its turn like any other
	case n.rule != nil && (c != nil || !d.halted):
		d.followRule(n)
	case c != nil && c.Out() && !optedOut(n.node):
		n.wanted = s.untilRecovery(d, n)
	}
}

// followRule gives a node the request of the rule that it matches.
func (d *decision) followRule(n *subject) {
	c, machine := n.present, d.machineOf(n.node)
	n.wanted = new(n.rule.request(d.pass.Key.Name, n.node.Name, d.pass.Spec.ObserveOnly))
	switch {
	case c == nil:
	case c.Out() && (d.halted || n.wanted.DryRun):
		n.wanted = &c.Request.Spec // nothing more is begun
	case n.rule.Action != v1alpha1.TriggerReplace || !replaceable(machine) || !n.upToDate():
	case c.Out():
		n.replace = machine
	case d.needsNoSlot(n.node) && d.wait == "" && !n.wanted.DryRun:
		n.replace, n.memory.Admitted, d.wait = machine, d.pass.Now, "behind "+n.node.Name+" (triggers.drainBuffer)"
	}
}

// needsNoSlot is true of a node that is down, since the removal that has a slot may be waiting for it.
// The windows and the control plane's quorum still hold.
func (d *decision) needsNoSlot(node *corev1.Node) bool {
	holders := slices.Clone(d.pass.Foreign)
	limits, _ := budget.NewCluster(d.pass.Spec, d.pass.Nodes, d.pass.Machines, d.pass.Now)
	for _, c := range d.pass.Maintenances {
		if c.Slot != nil {
			holders = append(holders, c.NodeName())
		}
	}
	return !nodes.Ready(node) && limits.Closed == "" && limits.QuorumWithout(node.Name, holders)
}

// untilRecovery keeps the request of a node whose condition has passed. A drain that has not ended is stopped at once.
func (s *Set) untilRecovery(d *decision, n *subject) *v1alpha1.NodeMaintenanceSpec {
	c := n.present
	i := slices.IndexFunc(s.rules, func(r *rule) bool { return r.Name == c.Request.Labels[ruleLabel] })
	if i < 0 {
		return nil
	}
	r := s.rules[i]
	selected, _ := r.selects(n.node)
	unsettled := slices.ContainsFunc(r.conditions, func(cond condition) bool {
		present := cond.of(n.node)
		return present != nil && (present.Status == cond.status || d.runs(present.LastTransitionTime.Add(cond.lasted)))
	})
	switch stays := !ptr.Deref(r.UncordonOnRecovery, true); {
	case !selected:
		return nil
	case c.HandedOver() && (stays || unsettled):
		return &c.Request.Spec
	case stays:
		return new((&rule{TriggerRule: v1alpha1.TriggerRule{Action: v1alpha1.TriggerCordon}}).request(d.pass.Key.Name, n.node.Name, false))
	default:
		return nil
	}
}

// locked reports whether a newer decant has written the node's memory, which may say that a person has overruled the triggers.
func (n *subject) locked() bool { return errors.Is(n.memoryErr, ledger.ErrNewerFormat) }

func (n *subject) upToDate() bool {
	request := n.present.Request
	return equality.Semantic.DeepEqual(request.Spec, n.nextSpec()) && (n.rule == nil || request.Labels[ruleLabel] == n.rule.Name)
}

// nextSpec leaves a request to those who share it.
func (n *subject) nextSpec() v1alpha1.NodeMaintenanceSpec {
	spec := *n.wanted
	spec.AdditionalRequestors, spec.ClusterName = n.present.Request.Spec.AdditionalRequestors, n.present.Request.Spec.ClusterName
	return spec
}

// runs reports whether a timer has yet to end, and sees to a pass when it does.
func (d *decision) runs(end time.Time) bool {
	if !end.After(d.pass.Now) {
		return false
	}
	if d.next.IsZero() || end.Before(d.next) {
		d.next = end
	}
	return true
}

func (d *decision) machineOf(node *corev1.Node) clusterapi.Machine {
	if i := slices.IndexFunc(d.pass.Machines, func(m clusterapi.Machine) bool { return nodes.Runs(m, node) }); i >= 0 {
		return d.pass.Machines[i]
	}
	return clusterapi.Machine{}
}

// replaceable reports whether deleting a Machine loses no volume and brings another.
func replaceable(m clusterapi.Machine) bool {
	return m.Machine != nil && m.HoldsDrain() && m.HoldsTermination() && !m.Skipped() && !m.Paused() && metav1.GetControllerOfNoCopy(m) != nil
}

func optedOut(node *corev1.Node) bool {
	return text.True(node.Annotations[v1alpha1.IgnoreTriggersAnnotation])
}
