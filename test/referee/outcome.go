package referee

import (
	"cmp"
	"slices"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/world"
)

// Outcome is how a run ended, for comparing it with another run of the same world. It leaves out what chance
// decides: generated names, UIDs, times, and which of several fit nodes got a replica or a pod.
type Outcome struct {
	// Broken lists each broken promise once.
	Broken []Promise `json:"broken,omitempty"`
	// Machines has an entry for each Machine, sorted.
	Machines []MachineOutcome `json:"machines,omitempty"`
	// Volumes has an entry for each volume of the world that still exists.
	Volumes map[string]VolumeOutcome `json:"volumes,omitempty"`
	// Leftovers counts what remains of decant's work and of destroyed hosts; Unfinished lists it.
	Leftovers int `json:"leftovers,omitempty"`
}

// MachineOutcome is how a Machine ended.
type MachineOutcome struct {
	// Node is the name of a node of the world file, or else "new in POOL".
	Node     string `json:"node"`
	Deleting bool   `json:"deleting,omitempty"`
	// PreDrain and PreTerminate say which of decant's hooks it has.
	PreDrain     bool `json:"preDrain,omitempty"`
	PreTerminate bool `json:"preTerminate,omitempty"`
	// Blockers lists each reason once.
	Blockers []v1alpha1.BlockerReason `json:"blockers,omitempty"`
}

// VolumeOutcome is how a volume ended.
type VolumeOutcome struct {
	Replicas int `json:"replicas"`
	UpToDate int `json:"upToDate"`
	// Tiebroken is true if an even number of replicas has a diskless resource beside it.
	Tiebroken bool `json:"tiebroken,omitempty"`
	// Recreated is true if the claim no longer has its first PV.
	Recreated bool `json:"recreated,omitempty"`
	// Snapshots are those that are intact somewhere.
	Snapshots   []string `json:"snapshots,omitempty"`
	RunningPods int      `json:"runningPods,omitempty"`
	// RemotePods is how many of those have no replica on their node, if the volume is local-only.
	RemotePods int `json:"remotePods,omitempty"`
}

// Outcome returns how the run has ended so far.
func (r *Referee) Outcome() Outcome {
	r.readSettings()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retry()
	outcome := Outcome{Leftovers: len(r.leftovers())}
	for _, violation := range r.violations {
		outcome.Broken = append(outcome.Broken, violation.Promise)
	}
	outcome.Broken = sortedSet(outcome.Broken)

	for _, m := range sortedValues(r.kube.machines) {
		outcome.Machines = append(outcome.Machines, r.machineOutcome(m))
	}
	slices.SortFunc(outcome.Machines, func(a, b MachineOutcome) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.progress(), b.progress()), slices.Compare(a.Blockers, b.Blockers))
	})

	for i := range r.opts.World.Volumes {
		described := &r.opts.World.Volumes[i]
		if ended, exists := r.volumeOutcome(described); exists {
			if outcome.Volumes == nil {
				outcome.Volumes = map[string]VolumeOutcome{}
			}
			outcome.Volumes[described.Name] = ended
		}
	}
	return outcome
}

func (r *Referee) machineOutcome(m *machine) MachineOutcome {
	ended := MachineOutcome{
		Node: m.node, Deleting: m.deleting(),
		PreDrain: m.has(v1alpha1.PreDrainHookAnnotation), PreTerminate: m.has(v1alpha1.PreTerminateHookAnnotation),
	}
	if !m.original {
		ended.Node = "new in " + m.pool()
	}
	if record := r.kube.recordOf(m); record != nil && m.held() {
		for _, blocker := range record.Status.Blockers {
			ended.Blockers = append(ended.Blockers, blocker.Reason)
		}
	}
	ended.Blockers = sortedSet(ended.Blockers)
	return ended
}

// progress orders Machines that have no name to go by.
func (m MachineOutcome) progress() int {
	progress := 0
	for _, set := range []bool{m.Deleting, !m.PreDrain, !m.PreTerminate} {
		if progress *= 2; set {
			progress++
		}
	}
	return progress
}

func (r *Referee) volumeOutcome(described *world.Volume) (ended VolumeOutcome, exists bool) {
	resource, claimName := described.ResourceName(), world.Namespace+"/"+described.Name
	if claim := r.kube.claims[claimName]; claim != nil && claim.Spec.VolumeName != described.PVName() {
		resource, ended.Recreated = resourceOf(r.kube.everPVs[claim.Spec.VolumeName]), true
	}
	v, exists := r.linstor.volume(resource)
	if !exists {
		return ended, ended.Recreated
	}
	ended.Replicas = copies(v.Definition, func(replica linstorsim.Replica) bool { return replica.Diskful })
	ended.UpToDate = copies(v.Definition, linstorsim.Replica.Good)
	ended.Tiebroken = ended.Replicas%2 == 0 && slices.ContainsFunc(v.Replicas, func(replica linstorsim.Replica) bool {
		return !replica.Diskful && !replica.Deleting && replica.Host != linstorsim.HostDestroyed
	})
	for _, snapshot := range v.Snapshots {
		if len(snapshot.Intact) > 0 {
			ended.Snapshots = append(ended.Snapshots, snapshot.Name)
		}
	}
	ended.Snapshots = sortedSet(ended.Snapshots)
	for _, pod := range r.kube.pods {
		if isReady(pod) && slices.Contains(claimsOf(pod), claimName) {
			ended.RunningPods++
			if r.isRemote(pod, claimName) {
				ended.RemotePods++
			}
		}
	}
	return ended, true
}

// Targets returns the nodes where decant has added a replica of a resource that has not yet taken another's place.
func (r *Referee) Targets(resource string) []string {
	r.catchUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	v, _ := r.linstor.volume(resource)
	return slices.Clone(v.targets)
}

func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
