package scale

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/standin/infra"
	"github.com/decant-project/decant/test/world"
)

// The objects carry the labels, annotations and conditions that their usual controllers would add,
// since those take most of the time to decode and most of the memory.

const (
	driver = "linstor.csi.linbit.com"
	// imagesPerNode is the most that a kubelet lists by default.
	imagesPerNode = 50
)

func nodeName(number int) string { return fmt.Sprintf("worker-%04d", number) }

func providerID(node string) string { return "sim://" + node }

func topology(number int) map[string]string {
	return map[string]string{
		corev1.LabelHostname: nodeName(number), "linbit.com/hostname": nodeName(number),
		corev1.LabelTopologyRegion: "north", corev1.LabelTopologyZone: fmt.Sprint("north-", number%3),
	}
}

func systemInfo() corev1.NodeSystemInfo {
	const id = "5f0c6a1e-7b2d-4c39-9e48-0a1b2c3d4e5f"
	return corev1.NodeSystemInfo{
		MachineID: id, SystemUUID: id, BootID: id, KernelVersion: "6.8.0-51-generic", OSImage: "Ubuntu 24.04.1 LTS",
		ContainerRuntimeVersion: "containerd://2.1.4", KubeletVersion: "v1.34.3", OperatingSystem: "linux", Architecture: "amd64",
	}
}

func newSatellite(number int) linstorsim.NodeSpec {
	props := linstorsim.Props{}
	for key, value := range topology(number) {
		props["Aux/topology/"+key] = value
	}
	return linstorsim.NodeSpec{Name: nodeName(number), Props: props, Pools: []linstorsim.PoolSpec{{Capacity: poolSize}}}
}

func newNode(number int) *corev1.Node {
	name := nodeName(number)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: topology(number), Annotations: map[string]string{
			clusterv1.ClusterNameAnnotation: world.ClusterName, clusterv1.MachineAnnotation: name,
			"csi.volume.kubernetes.io/nodeid":                        fmt.Sprintf("{%q:%q}", driver, name),
			"volumes.kubernetes.io/controller-managed-attach-detach": "true",
		}},
		Spec:   corev1.NodeSpec{ProviderID: providerID(name)},
		Status: corev1.NodeStatus{NodeInfo: systemInfo()},
	}
	node.Labels[corev1.LabelOSStable], node.Labels[corev1.LabelArchStable] = "linux", "amd64"
	for kind, status := range map[corev1.NodeConditionType]corev1.ConditionStatus{
		corev1.NodeReady: corev1.ConditionTrue, corev1.NodeMemoryPressure: corev1.ConditionFalse,
		corev1.NodeDiskPressure: corev1.ConditionFalse, corev1.NodePIDPressure: corev1.ConditionFalse,
	} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: status, Reason: "KubeletReady", Message: "kubelet is posting ready status", LastTransitionTime: metav1.Now(),
		})
	}
	for i := range imagesPerNode {
		image := fmt.Sprint("registry.example.com/team/service-", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("%s@sha256:%064x", image, i), image + ":v1.0.0"}})
	}
	return node
}

func newCSINode(number int) *storagev1.CSINode {
	return &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName(number)},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
			{Name: driver, NodeID: nodeName(number), TopologyKeys: slices.Sorted(maps.Keys(topology(number)))},
		}},
	}
}

func newMachine(meta metav1.ObjectMeta) *clusterv1.Machine {
	meta.Finalizers = []string{clusterv1.MachineFinalizer}
	meta.Labels[clusterv1.MachineDeploymentNameLabel], meta.Labels[clusterv1.MachineSetNameLabel] = "workers", "workers-x7k2p"
	return &clusterv1.Machine{ObjectMeta: meta, Spec: clusterv1.MachineSpec{
		ClusterName: world.ClusterName, Version: "v1.34.3", ProviderID: providerID(meta.Name),
		Bootstrap:         clusterv1.Bootstrap{DataSecretName: new(meta.Name)},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infra.GroupVersion.Group, Kind: infra.MachineKind, Name: meta.Name},
	}}
}

func runningMachine(node string) clusterv1.MachineStatus {
	status := clusterv1.MachineStatus{
		NodeRef: clusterv1.MachineNodeReference{Name: node}, NodeInfo: new(systemInfo()), Phase: string(clusterv1.MachinePhaseRunning),
	}
	add := func(value metav1.ConditionStatus, prefix string, kinds ...string) {
		for _, kind := range kinds {
			status.Conditions = append(status.Conditions, metav1.Condition{
				Type: kind, Status: value, Reason: prefix + kind, ObservedGeneration: 1, LastTransitionTime: metav1.Now(),
			})
		}
	}
	add(metav1.ConditionTrue, "", "Available", "Ready", "UpToDate", "BootstrapConfigReady", "InfrastructureReady", "NodeHealthy", "NodeReady")
	add(metav1.ConditionFalse, "Not", "Updating", "Paused", "Deleting")
	return status
}

func (v volume) name() string { return fmt.Sprintf("pvc-%08x-7b2d-4c39-9e48-0a1b2c3d4e5f", v.number) }

func (v volume) podName() string { return fmt.Sprint("database-", v.number) }

func (v volume) claimName() string { return "data-" + v.podName() }

func (v volume) definition() linstorsim.DefinitionSpec {
	return linstorsim.DefinitionSpec{
		Name: v.name(), Group: group, Volumes: []linstorsim.VolumeSpec{{Size: volumeSize}},
		Replicas: []linstorsim.ReplicaSpec{
			{Node: nodeName(v.disks[0]), InUse: true}, {Node: nodeName(v.disks[1])}, {Node: nodeName(v.tiebreaker), Tiebreaker: true},
		},
	}
}

func (v volume) claim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: world.Namespace, Name: v.claimName(), Labels: map[string]string{"app.kubernetes.io/name": "database"},
			Annotations: map[string]string{
				"pv.kubernetes.io/bind-completed": "yes", "pv.kubernetes.io/bound-by-controller": "yes",
				"volume.kubernetes.io/selected-node": nodeName(v.disks[0]), "volume.kubernetes.io/storage-provisioner": driver,
			},
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: new(group), VolumeName: v.name(),
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(volumeSize, resource.BinarySI)}},
		},
	}
}

func (v volume) pv(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: v.name(),
			Annotations: map[string]string{
				"pv.kubernetes.io/provisioned-by":                            driver,
				"volume.kubernetes.io/provisioner-deletion-secret-name":      "",
				"volume.kubernetes.io/provisioner-deletion-secret-namespace": "",
			},
			Finalizers: []string{"external-provisioner.volume.kubernetes.io/finalizer", "external-attacher/linstor-csi-linbit-com"},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: group,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
				Driver: driver, VolumeHandle: v.name(), FSType: "ext4",
				VolumeAttributes: map[string]string{
					driver + "/mount-options": "", driver + "/post-mount-xfs-opts": "",
					driver + "/remote-access-policy": "true", driver + "/uses-volume-context": "true",
					"storage.kubernetes.io/csiProvisionerIdentity": "1767225600000-1234-" + driver,
				},
			}},
		},
	}
}

func (v volume) pod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: v.podName(), Labels: map[string]string{
			"app.kubernetes.io/name": "database", "controller-revision-hash": "database-6d4b75cb6d", "statefulset.kubernetes.io/pod-name": v.podName(),
		}},
		Spec: corev1.PodSpec{
			NodeName: nodeName(v.disks[0]),
			Containers: []corev1.Container{{
				Name: "database", Image: "registry.example.com/team/database:v1.0.0",
				VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/var/lib/data"}},
			}},
			Volumes: []corev1.Volume{{
				Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.claimName()}},
			}},
		},
	}
}

func (v volume) attachment() *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("csi-%064x", v.number), Finalizers: []string{"external-attacher/linstor-csi-linbit-com"}},
		Spec: storagev1.VolumeAttachmentSpec{
			Attacher: driver, NodeName: nodeName(v.disks[0]), Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new(v.name())},
		},
	}
}
