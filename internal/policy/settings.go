// Package policy says which EvacuationPolicy governs what, and what its fields come to.
package policy

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/nodes"
)

// LeastRate is the least that a copy should get, in bytes a second. In a full sync DRBD gathers up to 128 MiB of empty
// blocks into one discard, and holds writes to them meanwhile. If that takes too long, the writer drops its peers.
const LeastRate = 10 << 20

// Settings are a policy's fields with their defaults. The CRD has the same defaults; a spec need not come from it.
type Settings struct {
	// Bandwidth is in bytes a second.
	Bandwidth int64
	// MaxSyncs and MaxSyncsPerNode are nil if unset.
	MaxSyncs, MaxSyncsPerNode *int32
	MinReplicas               int // 0: unset
	// MaxPoolUsage is in percent.
	MaxPoolUsage int
	OfflineGrace time.Duration
	// DeathDelay outlasts the ten seconds after which a restarted LINSTOR tries again to reach a satellite. No field sets it.
	DeathDelay      time.Duration
	ReturnTimeout   time.Duration
	ReattachTimeout time.Duration
	AttachTimeout   time.Duration
	Snapshots       v1alpha1.SnapshotPolicy
	Disposable      []string
	// LinstorNamespace is that of LINSTOR's Service.
	LinstorNamespace string
}

// SettingsOf fills in the defaults.
func SettingsOf(spec *v1alpha1.EvacuationPolicySpec) Settings {
	fiveMinutes := metav1.Duration{Duration: 5 * time.Minute}
	// A quantity can be more than an integer holds.
	bandwidth := cmp.Or(spec.CopyBandwidth, new(resource.MustParse("400Mi"))).AsApproximateFloat64()
	return Settings{
		Bandwidth:        int64(min(max(bandwidth, 1<<20), 1<<40)),
		MaxSyncs:         spec.MaxConcurrentSyncs,
		MaxSyncsPerNode:  spec.MaxConcurrentSyncsPerNode,
		MinReplicas:      int(ptr.Deref(spec.MinReplicas, 0)),
		MaxPoolUsage:     int(ptr.Deref(spec.MaxPoolUsagePercent, 90)),
		OfflineGrace:     ptr.Deref(spec.OfflineGracePeriod, fiveMinutes).Duration,
		DeathDelay:       20 * time.Second,
		ReturnTimeout:    ptr.Deref(spec.ReturnTimeout, metav1.Duration{Duration: 2 * time.Hour}).Duration,
		ReattachTimeout:  ptr.Deref(spec.AttachedVolumeReattachTimeout, fiveMinutes).Duration,
		AttachTimeout:    ptr.Deref(spec.UnattachedVolumeAttachTimeout, fiveMinutes).Duration,
		Snapshots:        cmp.Or(spec.Snapshots, v1alpha1.SnapshotsMove),
		Disposable:       spec.DisposableStorageClasses,
		LinstorNamespace: cmp.Or(spec.Linstor.Service.Namespace, "piraeus-datastore"),
	}
}

// Slots returns how many of that many Machines may be emptied at once; 0 is unlimited.
func Slots(spec *v1alpha1.EvacuationPolicySpec, machines int) (int, error) {
	limit := ptr.Deref(spec.MaxConcurrentEvacuations, intstr.FromInt32(1))
	// A percentage of nothing must not come to "unlimited".
	slots, err := nodes.Scaled(limit, max(machines, 1), true)
	if err != nil {
		return 0, fmt.Errorf("maxConcurrentEvacuations: %w", err)
	}
	return slots, nil
}

// Population is what a percentage of slots is of: the Machines that a policy protects or, if it is local, all Nodes.
func Population(under *v1alpha1.EvacuationPolicy, machines []clusterapi.Machine, allNodes int) int {
	if under == nil || under.Spec.Local {
		return allNodes
	}
	count := 0
	for _, m := range machines {
		if SelectsMachine(under, m.Machine) {
			count++
		}
	}
	return count
}

// MaxUnavailable returns how many of that many Nodes may be unavailable; nil if there is no limit.
func MaxUnavailable(spec *v1alpha1.EvacuationPolicySpec, total int) *int {
	if spec.MaxUnavailable == nil {
		return nil
	}
	count, err := nodes.Scaled(*spec.MaxUnavailable, total, false)
	if err != nil {
		return new(0)
	}
	return &count
}
