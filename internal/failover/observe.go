package failover

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/ephemeral"
	virtv1 "kubevirt.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/automation"
	"github.com/decant-project/decant/internal/drain"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/paging"
)

const (
	csiDriver          = "linstor.csi.linbit.com"
	nfsExportAttribute = csiDriver + "/nfs-export"
	// hotplugDisk labels a pod that holds disks for the VM whose pod owns it.
	hotplugDisk = "hotplug-disk"
	// shutdownTaint is a cloud provider's word that the host is powered off.
	shutdownTaint = "node.cloudprovider.kubernetes.io/shutdown"
)

func (r *ruleSet) observe(ctx context.Context, pass *automation.Pass, node *corev1.Node) (*observation, error) {
	seen := &observation{node: node, satellite: node.Name, hostGone: hostGone(node, pass.Machines), volumes: map[string]*volume{}}
	pods, err := drain.PodsOn(ctx, pass.Kube, node.Name)
	if err != nil {
		return nil, err
	}
	var pvs []string
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		w := r.classify(pass, pod)
		if w.pvs, err = pvsOf(ctx, pass.Kube, pod.Pod); err != nil {
			return nil, err
		}
		seen.pods, pvs = append(seen.pods, w), append(pvs, w.pvs...)
	}
	shareHotPluggedDisks(seen.pods)
	err = paging.Each(ctx, pass.Kube, &storagev1.VolumeAttachmentList{}, func(attachment *storagev1.VolumeAttachment) {
		if pv := attachment.Spec.Source.PersistentVolumeName; attachment.Spec.NodeName == node.Name && pv != nil {
			seen.attachments, pvs = append(seen.attachments, attachment), append(pvs, *pv)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing VolumeAttachments: %w", err)
	}
	if r.spec.WithoutEvidence || seen.hostGone {
		return seen, nil
	}
	seen.failure = seen.readVolumes(ctx, pass, slices.Compact(slices.Sorted(slices.Values(pvs))))
	return seen, nil
}

// classify chooses every VM, but only the pods that something would start again.
func (r *ruleSet) classify(pass *automation.Pass, pod drain.Pod) workload {
	w := workload{pod: pod.Pod}
	if pod.Labels[virtv1.AppLabel] == "virt-launcher" {
		// With its pod gone a VMI fails, and the run strategy decides as it does after any crash.
		w.chosen, w.vmi = true, pass.Fleet.Replaceable(pod.Pod)
		return w
	}
	if pod.Labels[virtv1.AppLabel] == hotplugDisk {
		w.chosen = true
		return w
	}
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	w.chosen = !mirror && pod.Owner != "" && pod.Owner != "DaemonSet" && r.selector.Matches(labels.Set(pod.Labels))
	return w
}

// shareHotPluggedDisks gives a VM's pod and the pods of its hot-plugged disks the same PVs, so that they need the same evidence.
func shareHotPluggedDisks(pods []workload) {
	for i := range pods {
		launcher := &pods[i]
		var disks []*workload
		for j := range pods {
			if disk := &pods[j]; disk.pod.Labels[virtv1.AppLabel] == hotplugDisk && metav1.IsControlledBy(disk.pod, launcher.pod) {
				disks, launcher.pvs = append(disks, disk), append(launcher.pvs, disk.pvs...)
			}
		}
		for _, disk := range disks {
			disk.pvs = launcher.pvs
		}
	}
}

func hostGone(node *corev1.Node, machines []clusterapi.Machine) bool {
	poweredOff := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == shutdownTaint || taint.Key == corev1.TaintNodeOutOfService
	})
	return poweredOff || slices.ContainsFunc(machines, func(m clusterapi.Machine) bool {
		deleting := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineDeletingCondition)
		return nodes.Runs(m, node) && deleting != nil &&
			(deleting.Reason == clusterv1.MachineDeletingWaitingForBootstrapDeletionReason || deleting.Reason == clusterv1.MachineDeletingDeletingNodeReason)
	})
}

func pvsOf(ctx context.Context, kube client.Reader, pod *corev1.Pod) ([]string, error) {
	var pvs []string
	for i := range pod.Spec.Volumes {
		key := client.ObjectKey{Namespace: pod.Namespace}
		switch source := &pod.Spec.Volumes[i]; {
		case source.PersistentVolumeClaim != nil:
			key.Name = source.PersistentVolumeClaim.ClaimName
		case source.Ephemeral != nil:
			key.Name = ephemeral.VolumeClaimName(pod, source)
		default:
			continue
		}
		var claim corev1.PersistentVolumeClaim
		if err := kube.Get(ctx, key, &claim); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading claim %s: %w", key, err)
		}
		if claim.Spec.VolumeName != "" {
			pvs = append(pvs, claim.Spec.VolumeName)
		}
	}
	return pvs, nil
}

func (seen *observation) readVolumes(ctx context.Context, pass *automation.Pass, names []string) error {
	pvs := make([]corev1.PersistentVolume, len(names))
	for i, name := range names {
		if err := pass.Kube.Get(ctx, client.ObjectKey{Name: name}, &pvs[i]); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading PersistentVolume %s: %w", name, err)
		}
	}
	byResource := evacuation.PVsByLinstorResource(pvs)
	if len(byResource) == 0 {
		return nil
	}
	var csiNode storagev1.CSINode
	if err := pass.Kube.Get(ctx, client.ObjectKey{Name: seen.node.Name}, &csiNode); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading CSINode %s: %w", seen.node.Name, err)
	}
	for _, driver := range csiNode.Spec.Drivers {
		if driver.Name == csiDriver {
			seen.satellite = driver.NodeID
		}
	}
	storage, err := pass.Linstor(ctx)
	if storage == nil || err != nil {
		return err
	}
	online, err := seen.onlineSatellites(ctx, storage)
	if err != nil {
		return err
	}
	controller, err := storage.ControllerProps(ctx)
	if err != nil {
		return err
	}
	for _, resource := range slices.Sorted(maps.Keys(byResource)) {
		v, err := readVolume(ctx, storage, resource, controller, online)
		if err != nil {
			return err
		}
		for _, pv := range byResource[resource] {
			seen.volumes[pv.Name] = v
			if v != nil && pv.Spec.CSI.VolumeAttributes[nfsExportAttribute] != "" {
				v.exported = true
			}
		}
	}
	return nil
}

// onlineSatellites returns those of the other nodes. What LINSTOR says of an offline one may be old.
func (seen *observation) onlineSatellites(ctx context.Context, storage *linstor.Client) (map[string]bool, error) {
	satellites, err := storage.Nodes(ctx)
	online := map[string]bool{}
	for _, satellite := range satellites {
		online[satellite.Name] = satellite.Online() && linstor.Key(satellite.Name) != linstor.Key(seen.satellite)
	}
	return online, err
}

// readVolume returns nil if LINSTOR does not have the resource.
func readVolume(ctx context.Context, storage *linstor.Client, resource string, controller linstor.Props, online map[string]bool) (*volume, error) {
	definitions, err := storage.Definitions(ctx, resource)
	if err != nil || len(definitions) == 0 {
		return nil, err
	}
	groups, err := storage.Groups(ctx, definitions[0].Group)
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	replicas, err := storage.ReplicasOf(ctx, definitions[0].Name)
	if err != nil {
		return nil, err
	}
	return &volume{
		quorum:    hasQuorum(definitions[0].Props, groups[0].Props, controller),
		survivors: slices.DeleteFunc(replicas, func(replica *linstor.Replica) bool { return !online[replica.Node] }),
	}, nil
}
