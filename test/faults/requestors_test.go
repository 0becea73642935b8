package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

const (
	triggerCondition = "KernelDeadlock"
	// A requestor looks at its request every glance, and gives up when its patience is over.
	glance   = 2 * time.Second
	patience = 4 * time.Minute
	downtime = 20 * time.Second
)

// reboot is a requestor: it asks for a node, reboots it once it is ready, and withdraws the request.
func reboot(r *rig.Rig, name, node, fields string) {
	serve(r, name, node, fields, func() {
		r.Reboot(node, downtime)
		r.After(downtime, func() { withdraw(r, name) })
	})
}

// rebootLate withdraws its request as soon as it has told the host to reboot, which takes a while to go down.
func (s stage) rebootLate() (end func()) {
	name, shutdown := s.requestName(), time.Duration(s.random.IntN(121))*time.Second
	serve(s.Rig, name, s.node, s.requestFields(), func() {
		withdraw(s.Rig, name)
		s.After(shutdown, s.unlessDestroyed(func(node string) {
			if satellite, _ := s.Linstor.Node(node); satellite.Host == linstorsim.HostUp {
				s.Reboot(node, downtime)
			}
		}))
	})
	return nil
}

// replaceDisk asks for a node's pool, and puts in a blank disk once that is empty.
func replaceDisk(r *rig.Rig, name, node string, acceptFewer bool) {
	pool := r.World.Pools[0].StoragePool
	serve(r, name, node, fmt.Sprintf("storagePools: [%s], acceptFewerReplicas: %t", pool, acceptFewer), func() {
		_ = r.Linstor.ReplacePool(node, pool) // LINSTOR may be down.
		withdraw(r, name)
	})
}

// serve asks for a node, and does its work once the node is ready.
func serve(r *rig.Rig, name, node, fields string, work func()) {
	r.Maintain(name, fmt.Sprintf("{nodeName: %s, clusterName: lab, %s}", node, fields))
	giveUp := r.Now().Add(patience)
	var look func()
	look = func() {
		switch satellite, _ := r.Linstor.Node(node); {
		case r.HandedOver(name)() && satellite.Host == linstorsim.HostUp && r.Machine(node) != nil && r.Machine(node).DeletionTimestamp == nil:
			work()
		case r.Now().Before(giveUp):
			r.After(glance, look)
		default:
			withdraw(r, name)
		}
	}
	look()
}

// drainAndReboot is another tool, which knows nothing of decant. It uncordons the node once it is up again or, if it is
// hasty, as soon as it has told the host to go down, which that does after the shutdown.
func drainAndReboot(r *rig.Rig, node string, hasty bool, shutdown time.Duration) {
	if r.Node(node) == nil {
		return
	}
	uid := r.Node(node).UID
	stays := func() bool {
		return r.Node(node) != nil && r.Node(node).UID == uid && r.Machine(node) != nil && r.Machine(node).DeletionTimestamp == nil
	}
	uncordon := func() {
		if stays() {
			r.Uncordon(node)
		}
	}
	r.Drain(node, rig.DrainOptions{Timeout: patience, Then: func(err error) {
		if err != nil {
			r.CancelEvacuation(node)
		}
		if err != nil || hasty {
			uncordon()
		} else {
			r.After(shutdown+downtime, uncordon)
		}
		r.After(shutdown, func() {
			if satellite, _ := r.Linstor.Node(node); err == nil && stays() && satellite.Host == linstorsim.HostUp {
				r.Reboot(node, downtime)
			}
		})
	}})
}

func (s stage) drain(node string) {
	if s.Node(node) != nil && s.random.IntN(2) == 0 {
		s.EditNode(node, func(node *corev1.Node) {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.DrainAcceptAnnotation, string(v1alpha1.AcceptLastReplica))
		})
	}
	drainAndReboot(s.Rig, node, s.random.IntN(3) == 0, time.Duration(s.random.IntN(60))*time.Second)
}

func withdraw(r *rig.Rig, name string) {
	if r.Maintenance(name) != nil {
		r.Withdraw(name)
	}
}

func (s stage) requestFields() string {
	fields := []string{"drainSpec: {}", "drainSpec: {}, lastReplica: Move", "drainSpec: {}, lastReplica: Allow", "lastReplica: Allow, allowVolumesInUse: true", "storage: Evacuate"}
	return fields[s.random.IntN(len(fields))]
}

// requestName is free, since a node can be asked for twice.
func (s stage) requestName() string {
	return fmt.Sprintf("%s-%d", s.node, s.Now().UnixMilli()%1e6+int64(s.random.IntN(1e6)))
}

// maintenances all come to an end.
var maintenances = map[string]beginning{
	"NodeIsMaintained":   func(s stage) func() { reboot(s.Rig, s.requestName(), s.node, s.requestFields()); return nil },
	"NodeIsRebootedLate": stage.rebootLate,
	"DiskIsReplaced":     func(s stage) func() { replaceDisk(s.Rig, s.requestName(), s.node, s.random.IntN(2) == 0); return nil },
	"NodeIsDrained":      func(s stage) func() { s.drain(s.node); return nil },
	"AllNodesAreDrained": func(s stage) func() {
		for _, machine := range s.Machines() {
			if node := machine.Status.NodeRef.Name; node != world.ControlPlaneNode {
				s.drain(node)
			}
		}
		return nil
	},
	"RequestIsWithdrawn": func(s stage) func() {
		name := s.requestName()
		s.Maintain(name, fmt.Sprintf("{nodeName: %s, %s}", s.node, s.requestFields()))
		return func() { withdraw(s.Rig, name) }
	},
	"TriggerFires": func(s stage) func() {
		actions := []v1alpha1.TriggerAction{v1alpha1.TriggerDrain, v1alpha1.TriggerDrain, v1alpha1.TriggerCordon, v1alpha1.TriggerReplace}
		s.EditPolicy(func(policy *v1alpha1.EvacuationPolicySpec) {
			policy.Triggers.Rules = []v1alpha1.TriggerRule{{
				Name: "kernel", Conditions: []string{triggerCondition}, Action: actions[s.random.IntN(len(actions))],
			}}
			policy.Triggers.DrainBuffer = world.Duration(30 * time.Second)
		})
		report := func(status corev1.ConditionStatus) {
			if s.Node(s.node) != nil {
				s.SetNodeCondition(s.node, triggerCondition, status)
			}
		}
		report(corev1.ConditionTrue)
		return func() { report(corev1.ConditionFalse) }
	},
}

// cannotReturn names the nodes that keep a slot for good, as their host is down or sick, or a replica cannot catch up or be seen to.
// It fails the trial for any other maintenance that is left.
func cannotReturn(t *trial, r *rig.Rig) (nodes []string) {
	for _, request := range r.Maintenances() {
		if phase := r.Phase(request.Name); phase.Reason != v1alpha1.RemovingPhase {
			t.Fatalf("a request is left: %s is %s (%s)", request.Name, phase.Reason, phase.Message)
		}
	}
	for _, record := range r.Evacuations() {
		node := record.Spec.NodeName
		if record.Spec.Intent != v1alpha1.IntentMaintain || record.Status.FinishedAt != nil {
			continue
		}
		behind := slices.ContainsFunc(r.World.Volumes, func(v world.Volume) bool {
			definition := definitionOf(r, &v)
			replica, _ := definition.Replica(node)
			return replica.Diskful && (!replica.Good() || hasBrokenLink(definition)) || holdsSyncPlace(record, definition)
		})
		blocked := slices.ContainsFunc(record.Status.Blockers, func(blocker v1alpha1.Blocker) bool { return isTrue(r, node, blocker) })
		if isSound(r, node) && !behind && !blocked && !isUnreachable(r.Node(node)) {
			t.Fatalf("stuck without a cause: the maintenance of %s: %v", node, record.Status.Conditions)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// unguarded names the storage nodes in service whose drain nothing would hold.
func unguarded(r *rig.Rig) (nodes []string) {
	for _, satellite := range r.Linstor.Nodes() {
		if node := r.Node(satellite.Name); node != nil && !node.Spec.Unschedulable && !isUnreachable(node) && !r.Guarded(node.Name) {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes
}

// holdsSyncPlace reports whether a returning node says that it waits for other copies, and this volume's has lost its source.
func holdsSyncPlace(record *v1alpha1.NodeEvacuation, definition linstorsim.Definition) bool {
	waits := slices.ContainsFunc(record.Status.Conditions, func(c metav1.Condition) bool { return strings.Contains(c.Message, "until their source is back") })
	return waits && len(definition.DiskfulNodes()) > 1 && !slices.ContainsFunc(definition.Replicas, usable)
}
