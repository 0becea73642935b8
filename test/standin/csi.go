package standin

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/world"
)

// Names that linstor-csi and its sidecars use.
const (
	driverName     = "linstor.csi.linbit.com"
	hostnameKey    = "linbit.com/hostname"
	topologyPrefix = "Aux/topology/"

	accessPolicyAttribute = driverName + "/remote-access-policy"
	nfsExportAttribute    = driverName + "/nfs-export"

	provisionerFinalizer = "external-provisioner.volume.kubernetes.io/finalizer"
	attacherFinalizer    = "external-attacher/linstor-csi-linbit-com"
)

// csiVolume is a PV as the driver sees it.
type csiVolume struct {
	handle   string
	resource string
	number   int
	nfs      bool
}

func csiVolumeOf(pv *corev1.PersistentVolume) (volume csiVolume, ours bool) {
	source := pv.Spec.CSI
	if source == nil || source.Driver != driverName {
		return csiVolume{}, false
	}
	resource, suffix, _ := strings.Cut(source.VolumeHandle, "/")
	number, err := strconv.Atoi(cmp.Or(suffix, "0"))
	return csiVolume{
		handle: source.VolumeHandle, resource: resource, number: number, nfs: source.VolumeAttributes[nfsExportAttribute] != "",
	}, err == nil
}

// accessPolicy returns the volume's remote access policy, as the StorageClass spells it.
func (s *StandIns) accessPolicy(v *world.Volume) string {
	if len(v.AccessibleFromSame) > 0 {
		return "- fromSame: [" + strings.Join(v.AccessibleFromSame, ", ") + "]"
	}
	return strconv.FormatBool(!v.LocalOnly && !s.opts.World.ResourceOwner(v).NoDRBD)
}

type accessRule struct {
	FromSame []string `json:"fromSame"`
}

func parseAccessPolicy(policy string) ([]accessRule, error) {
	anywhere, err := strconv.ParseBool(policy)
	switch {
	case err != nil:
		var rules []accessRule
		err = yaml.UnmarshalStrict([]byte(policy), &rules)
		return rules, err
	case anywhere:
		return []accessRule{{}}, nil
	default:
		return []accessRule{{FromSame: []string{hostnameKey}}}, nil
	}
}

// nodeAffinity returns where the volume can be used under the policy; nil is anywhere.
// As for the driver, a replica counts from the moment that it has a disk, however empty.
func (s *StandIns) nodeAffinity(definition linstorsim.Definition, policy string) (*corev1.VolumeNodeAffinity, error) {
	rules, err := parseAccessPolicy(policy)
	if err != nil {
		return nil, fmt.Errorf("access policy %q: %w", policy, err)
	}
	var terms []corev1.NodeSelectorTerm
	seen := map[string]bool{}
	for _, replica := range definition.Replicas {
		if slices.Contains(replica.Flags, "DISKLESS") || slices.Contains(replica.Flags, "DELETE") {
			continue
		}
		for _, rule := range rules {
			term, values := s.termFor(replica.Node, rule)
			if len(term.MatchExpressions) == 0 {
				return nil, nil
			}
			if !seen[values] {
				seen[values] = true
				terms = append(terms, term)
			}
		}
	}
	if len(terms) == 0 {
		return nil, fmt.Errorf("%s has no replica to be near to", definition.Name)
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}, nil
}

// termFor returns the term that a rule yields for a node, and a text that tells it from other terms.
func (s *StandIns) termFor(node string, rule accessRule) (term corev1.NodeSelectorTerm, values string) {
	for _, key := range rule.FromSame {
		value, has := node, true
		if key != hostnameKey {
			satellite, _ := s.storage.Node(node)
			value, has = satellite.Props[topologyPrefix+key]
		}
		if has {
			term.MatchExpressions = append(term.MatchExpressions,
				corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
			values += key + "=" + value + ","
		}
	}
	return term, values
}

func newClaim(v *world.Volume) *corev1.PersistentVolumeClaim {
	access, mode := corev1.ReadWriteOnce, corev1.PersistentVolumeFilesystem
	if v.Access != world.Exclusive {
		access = corev1.ReadWriteMany
	}
	if v.Access == world.SharedBlock {
		mode = corev1.PersistentVolumeBlock
	}
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: v.Name},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new(v.ClassName()),
			AccessModes:      []corev1.PersistentVolumeAccessMode{access},
			VolumeMode:       &mode,
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: v.Size.Quantity()}},
		},
	}
}

// newPV returns the PV that the provisioner makes for a claim of v's class, once the resource exists.
func (s *StandIns) newPV(name, handle string, v *world.Volume, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, error) {
	resource, _, _ := strings.Cut(handle, "/")
	definition, _ := s.storage.Definition(resource)
	affinity, err := s.nodeAffinity(definition, s.accessPolicy(v))
	if err != nil {
		return nil, err
	}
	attributes := map[string]string{driverName + "/uses-volume-context": "true", accessPolicyAttribute: s.accessPolicy(v)}
	if v.Access == world.NFS {
		attributes[nfsExportAttribute] = "nfs://linstor-csi-nfs.piraeus-datastore.svc:1000/" + resource
	}
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": driverName}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              v.ClassName(),
			PersistentVolumeReclaimPolicy: v.ReclaimPolicy,
			NodeAffinity:                  affinity,
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: driverName, VolumeHandle: handle, VolumeAttributes: attributes},
			},
		},
	}
	if v.ReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		pv.Finalizers = []string{provisionerFinalizer}
	}
	return pv, nil
}

// provisionedProps are the properties that the driver leaves on a new resource definition.
func provisionedProps(namespace, claim string) linstorsim.Props {
	return linstorsim.Props{
		"Aux/csi-provisioning-completed-by":    "linstor-csi/v1.12.0",
		"Aux/csi.storage.k8s.io/pvc/name":      claim,
		"Aux/csi.storage.k8s.io/pvc/namespace": namespace,
	}
}
