package faults

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

// incident is something that is done to a world, or that goes wrong in it.
type incident struct {
	Kind string `json:"kind"`
	// At is when it begins, and For how long it lasts, if it is of a kind that ends.
	At  metav1.Duration `json:"at"`
	For metav1.Duration `json:"for"`
	// Node picks one of the nodes that exist by then, counting round.
	Node int `json:"node"`
	// Seed makes the remaining choices.
	Seed uint64 `json:"seed"`
}

// stage is what an incident acts on.
type stage struct {
	*rig.Rig
	node, pool string
	random     *rand.Rand
}

// A beginning starts an incident, and returns what ends it, or nil if it is for good.
type beginning func(stage) (end func())

// removals give decant work.
var removals = map[string]beginning{
	"DeleteMachine": func(s stage) func() { s.DeleteMachine(s.node); return nil },
	"Roll":          func(s stage) func() { s.Roll(s.pool); return nil },
	"ScaleDown": func(s stage) func() {
		if machine := s.Machine(s.node); machine.DeletionTimestamp == nil && !metav1.HasAnnotation(machine.ObjectMeta, clusterv1.DeleteMachineAnnotation) {
			s.EditPool(s.pool, func(pool *clusterv1.MachineDeployment) { *pool.Spec.Replicas = max(*pool.Spec.Replicas, 1) })
			s.ScaleDown(s.node)
		}
		return nil
	},
	"DeleteUndrainedMachine": func(s stage) func() {
		s.Annotate(s.node, clusterv1.ExcludeNodeDrainingAnnotation, "")
		s.Annotate(s.node, clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation, "")
		s.DeleteMachine(s.node)
		return nil
	},
	"DeleteDrainedMachine": func(s stage) func() {
		if s.Node(s.node) != nil {
			s.EditNode(s.node, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		}
		s.restartPods()
		s.DeleteMachine(s.node)
		return nil
	},
	"DeleteDeadMachine": func(s stage) func() { s.NodeDown(s.node); s.DeleteMachine(s.node); return nil },
}

const poolGrows = "PoolGrows"

// troubles ignore the simulator's errors, which say that LINSTOR is down or does not know the node.
var troubles = map[string]beginning{
	"NodeDies":     func(s stage) func() { s.NodeDown(s.node); return nil },
	"NodeReboots":  func(s stage) func() { s.NodeDown(s.node); return s.unlessDestroyed(s.NodeUp) },
	"KubeletStops": func(s stage) func() { s.KubeletDown(s.node); return s.unlessDestroyed(s.NodeUp) },
	"SatelliteStops": func(s stage) func() {
		_ = s.Linstor.SetSatelliteOnline(s.node, false)
		return func() { _ = s.Linstor.SetSatelliteOnline(s.node, true) }
	},
	"NodeRefusesDisks": func(s stage) func() {
		_ = s.Linstor.RefuseCreates(s.node, linstorsim.Refusal{LeaveRecord: s.random.IntN(2) == 0})
		return func() { _ = s.Linstor.AcceptCreates(s.node) }
	},
	"CopiesGoWrong": func(s stage) func() {
		kinds := []linstorsim.SyncFaultKind{linstorsim.SyncStuck, linstorsim.SyncEndsOutdated, linstorsim.SyncFailsDisk}
		return s.Linstor.InjectSyncFault(linstorsim.SyncFault{Kind: kinds[s.random.IntN(len(kinds))], AtPercent: 60, Times: 2})
	},
	"LinstorRestarts": func(s stage) func() { s.Linstor.StopController(); return s.Linstor.StartController },
	"LinstorMisanswers": func(s stage) func() {
		kinds := []linstorsim.FaultKind{linstorsim.ServerError, linstorsim.NotFound, linstorsim.Redirect, linstorsim.BadGateway}
		return s.Linstor.InjectRequestFault(linstorsim.RequestFault{
			Kind: kinds[s.random.IntN(len(kinds))], Match: func(linstorsim.Request) bool { return s.random.IntN(10) == 0 },
		})
	},
	"LinstorSeemsEmpty": func(s stage) func() {
		return s.Linstor.InjectRequestFault(linstorsim.RequestFault{Kind: linstorsim.EmptyLists})
	},
	"PoolFillsUp": func(s stage) func() {
		_ = s.Linstor.FillPool(s.node, "", int64(world.Gi))
		return func() { _ = s.Linstor.FillPool(s.node, "", math.MaxInt64/2) }
	},
	"PoolFails": func(s stage) func() {
		_ = s.Linstor.FailPool(s.node, "")
		s.DeleteMachine(s.node)
		return nil
	},
	"ShipmentsFail": func(s stage) func() {
		s.Linstor.FailShipments(true)
		return func() { s.Linstor.FailShipments(false) }
	},
	"DeadNodeIsDeleted": func(s stage) func() {
		s.NodeDown(s.node)
		if node := s.Node(s.node); node != nil {
			_ = s.Workload.Delete(context.Background(), node)
		}
		s.DeleteMachine(s.node)
		return nil
	},
	"ClaimIsDeleted": func(s stage) func() {
		if v := s.anyVolume(); s.Claim(v.Name) != nil && s.Pod(v.Name) == nil {
			_ = s.Workload.Delete(context.Background(), s.Claim(v.Name))
		}
		return nil
	},
	"VolumeGrows": func(s stage) func() {
		v := s.anyVolume()
		_ = s.Linstor.Resize(v.ResourceName(), 0, int64(v.Size+v.Size/16))
		return nil
	},
	"PodsRestart": func(s stage) func() { s.restartPods(); return nil },
	"RecordsAreDeleted": func(s stage) func() {
		for _, record := range s.Evacuations() {
			_ = s.Management.Delete(context.Background(), record)
		}
		return nil
	},
	"BalancerRuns":       func(s stage) func() { _ = s.Linstor.Balance(); return nil },
	"RequestsAreRefused": func(s stage) func() { return s.failSome(rig.Refuse, 15, false) },
	"RepliesAreLost":     func(s stage) func() { return s.failSome(rig.LoseReply, 3, true) },
	"ManagerCrashes":     func(s stage) func() { return s.failSome(rig.Crash, 5, true) },
	"ManagerStops":       func(s stage) func() { s.StopManager(); return s.StartManager },
	"CacheGoesStale":     func(s stage) func() { return s.StaleCache(s.View()) },
	"WorkloadIsCutOff":   func(s stage) func() { return s.DisconnectWorkload() },
	"PolicyIsPaused": func(s stage) func() {
		s.EditPolicy(func(policy *v1alpha1.EvacuationPolicySpec) { policy.Paused = true })
		return func() { s.EditPolicy(func(policy *v1alpha1.EvacuationPolicySpec) { policy.Paused = false }) }
	},
	"ClusterIsPaused": func(s stage) func() {
		s.EditCluster(func(cluster *clusterv1.Cluster) { cluster.Spec.Paused = new(true) })
		return func() { s.EditCluster(func(cluster *clusterv1.Cluster) { cluster.Spec.Paused = nil }) }
	},
	poolGrows: func(s stage) func() {
		s.EditPool(s.pool, func(pool *clusterv1.MachineDeployment) { *pool.Spec.Replicas++ })
		return nil
	},
}

// delayHooks are the troubles that can keep decant from hooking a new Machine at once.
var delayHooks = []string{"ManagerStops", "CacheGoesStale", "RequestsAreRefused"}

// unlessDestroyed returns a function that acts on the node if its host is still the same.
func (s stage) unlessDestroyed(act func(node string)) func() {
	uid := s.Machine(s.node).UID
	return func() {
		if machine := s.Machine(s.node); machine != nil && machine.UID == uid {
			act(s.node)
		}
	}
}

func (s stage) anyVolume() *world.Volume {
	return &s.World.Volumes[s.random.IntN(len(s.World.Volumes))]
}

func (s stage) restartPods() {
	for _, pod := range s.Pods() {
		if owner := metav1.GetControllerOf(pod); pod.Spec.NodeName == s.node && owner != nil && owner.Kind == "StatefulSet" {
			_ = s.Workload.Delete(context.Background(), pod)
		}
	}
}

func (s stage) failSome(fault rig.Fault, oneIn int, onlyWrites bool) (lift func()) {
	return s.Intercept(func(q rig.Request) rig.Fault {
		if (q.IsWrite() || !onlyWrites) && s.random.IntN(oneIn) == 0 {
			return fault
		}
		return rig.NoFault
	})
}

// begin starts an incident. It does nothing if no worker is left to pick.
func (i incident) begin(r *rig.Rig) (end func()) {
	workers := slices.DeleteFunc(r.Machines(), func(machine *clusterv1.Machine) bool {
		node := machine.Status.NodeRef.Name
		return node == "" || node == world.ControlPlaneNode
	})
	if len(workers) == 0 {
		return nil
	}
	machine := workers[i.Node%len(workers)]
	var start beginning
	for _, kinds := range []map[string]beginning{removals, maintenances, troubles, sicknesses, churn} {
		if known, found := kinds[i.Kind]; found {
			start = known
		}
	}
	r.Note("incident %s", i.Kind)
	return start(stage{
		Rig: r, node: machine.Status.NodeRef.Name, pool: machine.Labels[clusterv1.MachineDeploymentNameLabel],
		random: rand.New(rand.NewPCG(i.Seed, 0)), //nolint:gosec // A run has to be repeatable.
	})
}

// play lets the incidents happen, and returns when the last has ended.
func play(r *rig.Rig, incidents []incident) {
	type moment struct {
		at time.Duration
		do func()
	}
	var moments []moment
	for _, i := range incidents {
		var end func()
		moments = append(moments, moment{i.At.Duration, func() { end = i.begin(r) }}, moment{i.At.Duration + i.For.Duration, func() {
			if end != nil {
				r.Note("end of incident %s", i.Kind)
				end()
			}
		}})
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return int(a.at - b.at) })
	start := r.Now()
	for _, m := range moments {
		r.Run(start.Add(m.at).Sub(r.Now()))
		m.do()
	}
}
