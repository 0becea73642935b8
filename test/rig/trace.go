package rig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"
	virtv1 "kubevirt.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
)

// The bounds of a printed trace. A longer one loses its middle.
const (
	traceLines = 1200
	bodyLength = 400
)

// trace is the story of a run. Most are never read, so a line is put into words only when it is printed.
type trace struct {
	entries []entry
}

type entry struct {
	time   time.Time
	source string
	// text returns nothing for a change that is of no interest.
	text func() string
}

func (t *trace) add(at time.Time, source string, text func() string) {
	t.entries = append(t.entries, entry{at, source, text})
}

// ready drops the building of the world.
func (t *trace) ready(at time.Time) {
	t.entries = nil
	t.add(at, "test", func() string { return "the world is ready" })
}

func (t *trace) logger(clock clock.PassiveClock) logr.Logger {
	return funcr.New(func(_, line string) { t.add(clock.Now(), "log", func() string { return line }) }, funcr.Options{LogInfoLevel: new("")})
}

func (t *trace) objectChanged(at time.Time, before, after client.Object) {
	t.add(at, "kube", func() string { return difference(describeObject(before), describeObject(after)) })
}

func (t *trace) linstorChanged(change linstorsim.Change) {
	t.add(change.Time, "linstor", func() string {
		return cmp.Or(
			difference(describeDefinition(change.Before), describeDefinition(change.After)),
			difference(describeSatellite(change.NodeBefore), describeSatellite(change.NodeAfter)),
		)
	})
}

// Trace tells what has happened since the world was ready, a line for each change, and ends with the verdict.
func (r *Rig) Trace() string {
	var lines []string
	for _, e := range r.trace.entries {
		if text := e.text(); text != "" {
			lines = append(lines, fmt.Sprintf("%s %-7s %s", e.time.Format("15:04:05.000"), e.source, text))
		}
	}
	if surplus := len(lines) - traceLines; surplus > 0 {
		lines = slices.Replace(lines, traceLines/2, traceLines/2+surplus, fmt.Sprintf("... %d lines left out ...", surplus))
	}
	for _, violation := range r.Verdict() {
		lines = append(lines, "BROKEN "+violation.String())
	}
	return strings.Join(lines, "\n")
}

// description is the name of a thing and the part of its state that matters. It is empty for no thing.
type description struct {
	name  string
	state []string
}

func (d *description) add(applies bool, format string, args ...any) {
	if applies {
		d.state = append(d.state, fmt.Sprintf(format, args...))
	}
}

func difference(before, after description) string {
	switch {
	case after.name == "" && before.name != "":
		return before.name + " is gone"
	case after.name == before.name && slices.Equal(before.state, after.state):
		return ""
	}
	return after.name + ": " + strings.Join(after.state, ", ")
}

func describeRequest(q Request) string {
	if len(q.Body) > bodyLength {
		q.Body = q.Body[:bodyLength] + "..."
	}
	if q.Fault != NoFault {
		return fmt.Sprintf("[%s] %s", q.Fault, q)
	}
	return q.String()
}

func describeObject(obj client.Object) description {
	var d description
	switch obj := obj.(type) {
	case *clusterv1.Machine:
		d = describeMachine(obj)
	case *v1alpha1.NodeEvacuation:
		d = describeEvacuation(obj)
	case *v1alpha1.NodeMaintenance:
		d.name = "NodeMaintenance " + obj.Name
		for _, condition := range obj.Status.Conditions {
			d.add(true, "%s %q", condition.Reason, condition.Message)
		}
	case *corev1.Node:
		d.name = "Node " + obj.Name
		for _, condition := range obj.Status.Conditions {
			d.add(condition.Type == corev1.NodeReady || condition.Status == corev1.ConditionTrue, "%s=%s", condition.Type, condition.Status)
		}
		d.add(obj.Spec.Unschedulable, "cordoned")
	case *corev1.Pod:
		d.name = "Pod " + obj.Name
		d.add(true, "%s on %s", obj.Status.Phase, cmp.Or(obj.Spec.NodeName, "no node"))
	case *corev1.PersistentVolumeClaim:
		d.name = "PVC " + obj.Name
		d.add(true, "%s %s", obj.Status.Phase, obj.Spec.VolumeName)
	case *corev1.PersistentVolume:
		d = describePV(obj)
	case *storagev1.VolumeAttachment:
		d.name = "VolumeAttachment " + obj.Name
		d.add(true, "attached=%t", obj.Status.Attached)
	case *virtv1.VirtualMachine:
		d = describeVM(obj)
	case *virtv1.VirtualMachineInstance:
		d = describeInstance(obj)
	case *virtv1.VirtualMachineInstanceMigration:
		d.name = "Migration " + obj.Name
		d.add(true, "of %s %s", obj.Spec.VMIName, obj.Status.Phase)
	case *corev1.Event:
		d.name = "Event " + obj.Reason
		d.add(true, "%s: %s", obj.InvolvedObject.Name, obj.Message)
	default:
		return d
	}
	d.add(obj.GetDeletionTimestamp() != nil, "deleting")
	return d
}

func describeMachine(machine *clusterv1.Machine) description {
	d := description{name: "Machine " + machine.Name}
	d.add(true, "node %s", cmp.Or(machine.Status.NodeRef.Name, "none"))
	hooks := hooksOf(machine)
	d.add(hooks.PreDrain, "pre-drain")
	d.add(hooks.PreTerminate, "pre-terminate")
	if deleting := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineDeletingCondition); deleting != nil {
		d.add(machine.DeletionTimestamp != nil, "%s", deleting.Reason)
	}
	return d
}

func describeEvacuation(record *v1alpha1.NodeEvacuation) description {
	d := description{name: "NodeEvacuation of " + record.Spec.NodeName}
	if state := meta.FindStatusCondition(record.Status.Conditions, v1alpha1.SatelliteEvacuatedCondition); state != nil {
		d.add(true, "%s %s %q", state.Reason, record.Status.Progress, state.Message)
	}
	for _, blocker := range record.Status.Blockers {
		d.add(true, "blocker %s %s", blocker.Reason, blocker.Subject)
	}
	d.add(len(record.Status.Warnings) > 0, "warnings %q", record.Status.Warnings)
	return d
}

func describePV(pv *corev1.PersistentVolume) description {
	d := description{name: "PV " + pv.Name}
	for _, key := range slices.Sorted(maps.Keys(pv.Annotations)) {
		d.add(strings.HasPrefix(key, "override."), "%s", key)
	}
	var admitted []string
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			for _, expression := range term.MatchExpressions {
				admitted = append(admitted, expression.Values...)
			}
		}
	}
	d.add(true, "affinity %v", admitted)
	return d
}

func describeDefinition(definition *linstorsim.Definition) description {
	if definition == nil {
		return description{}
	}
	d := description{name: definition.Name}
	for _, replica := range definition.Replicas {
		state := string(replica.State)
		if replica.Tiebreaker {
			state = "Tiebreaker"
		}
		if replica.InUse {
			state += "+InUse"
		}
		if replica.Deleting {
			state += "+Deleting"
		}
		d.add(true, "%s=%s", replica.Node, state)
	}
	for _, snapshot := range definition.Snapshots {
		d.add(true, "@%s on %v", snapshot.Name, snapshot.Intact)
	}
	return d
}

func describeSatellite(node *linstorsim.Node) description {
	if node == nil {
		return description{}
	}
	d := description{name: "satellite " + node.Name}
	d.add(true, "host %s, online=%t", node.Host, node.Online)
	d.add(node.Props[linstorsim.PropAutoplaceTarget] == "false", "closed")
	return d
}
