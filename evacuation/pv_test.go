package evacuation

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/decant-project/decant/test/fuzz"
)

func pvOf(name, handle string) corev1.PersistentVolume {
	pv := corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "linstor.csi.linbit.com", VolumeHandle: handle}
	return pv
}

// pvWithAccess makes a PV whose affinity, if a key is given, asks for that label.
func pvWithAccess(policy, key string) *corev1.PersistentVolume {
	pv := pvOf("pv", "pvc-db")
	pv.Spec.CSI.VolumeAttributes = map[string]string{"linstor.csi.linbit.com/remote-access-policy": policy}
	if key != "" {
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}},
		}}}}
	}
	return &pv
}

var _ = ginkgo.Describe("PVsByLinstorResource", func() {
	ginkgo.It("goes by the handle and not the name, and keeps every PV of a resource", func() {
		pvs := []corev1.PersistentVolume{pvOf("pvc-db", "shop-db"), pvOf("data", "CG-1"), pvOf("wal", "cg-1/1"), pvOf("restored", "pvc-db")}

		Expect(PVsByLinstorResource(pvs)).To(Equal(map[string][]*corev1.PersistentVolume{
			"shop-db": {&pvs[0]}, "cg-1": {&pvs[1], &pvs[2]}, "pvc-db": {&pvs[3]},
		}))
	})

	ginkgo.It("leaves out the PVs of other drivers, and of none", func() {
		other := pvOf("other", "pvc-db")
		other.Spec.CSI.Driver = "ebs.csi.aws.com"

		Expect(PVsByLinstorResource([]corev1.PersistentVolume{other, {}})).To(BeEmpty())
	})
})

var _ = ginkgo.Describe("AttachmentsByPV", func() {
	ginkgo.It("keeps every attachment of a PV, and leaves out those of inline volumes", func() {
		to := func(node string, pv *string) storagev1.VolumeAttachment {
			return storagev1.VolumeAttachment{Spec: storagev1.VolumeAttachmentSpec{NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: pv}}}
		}
		attachments := []storagev1.VolumeAttachment{to("n1", new("shared")), to("n1", nil), to("n1", new("db")), to("n2", new("shared"))}

		Expect(AttachmentsByPV(attachments)).To(Equal(map[string][]*storagev1.VolumeAttachment{
			"shared": {&attachments[0], &attachments[3]}, "db": {&attachments[2]},
		}))
	})
})

var _ = ginkgo.DescribeTable("A PV is local-only or not",
	func(policy, key string, want bool) { Expect(localOnly(pvWithAccess(policy, key))).To(Equal(want)) },
	ginkgo.Entry("by its policy, even while an override has lifted its affinity", "false", "", true),
	ginkgo.Entry("in any of Go's spellings", " F ", "", true),
	ginkgo.Entry("by its policy, whatever its affinity", "True", "linbit.com/hostname", false),
	ginkgo.Entry("by its affinity, under rules for a zone", "- fromSame: [zone]", "zone", false),
	ginkgo.Entry("by its affinity, under rules for a host", "- fromSame: [linbit.com/hostname]", "linbit.com/hostname", true),
	ginkgo.Entry("by its affinity, without a policy", "", "linbit.com/hostname", true),
	ginkgo.Entry("with neither", "", "", false),
)

var _ = ginkgo.Describe("The key of an override", func() {
	ginkgo.It("names the node, or else stays valid and the node's own", func() {
		Expect(overrideKey("n1.example")).To(Equal("override.piraeus.io/decant-n1.example"))

		long := strings.Repeat("n", 62)
		Expect(validation.IsQualifiedName(overrideKey(long + "1"))).To(BeEmpty())
		Expect(overrideKey(long + "1")).To(And(HavePrefix("override.piraeus.io/decant-"), Not(Equal(overrideKey(long+"2")))))
	})
})

func FuzzVolumeHandle(f *testing.F) {
	fuzz.Strings(f, []string{"pvc-0a1b", "CG-1/2", "/", ""}, func(g Gomega, handle string) {
		resource := resourceOfHandle(handle)
		g.Expect(resource).NotTo(ContainSubstring("/"))
		g.Expect(strings.ToLower(strings.TrimSpace(handle))).To(HavePrefix("%s", resource))

		pvs := []corev1.PersistentVolume{pvOf("a", handle), pvOf("b", fuzz.Retyped(handle)), pvOf("c", resource), pvOf("d", fmt.Sprint(resource, "/", 7))}
		g.Expect(PVsByLinstorResource(pvs)).To(HaveKeyWithValue(resource, HaveLen(len(pvs))))
	})
}

func FuzzAccessPolicy(f *testing.F) {
	fuzz.Strings(f, []string{"true", "false", "1", "F", "- fromSame:\n  - zone", ""}, func(g Gomega, policy string) {
		anywhere, isBool := parseAccessPolicy(policy)
		g.Expect(anywhere && !isBool).To(BeFalse())
		if driver, err := strconv.ParseBool(policy); err == nil { // as the CSI driver reads it
			g.Expect([]bool{anywhere, isBool}).To(Equal([]bool{driver, true}))
		}
		for _, typed := range []string{policy, fuzz.Retyped(policy)} {
			g.Expect(localOnly(pvWithAccess(typed, "linbit.com/hostname"))).To(Equal(!anywhere))
			g.Expect(localOnly(pvWithAccess(typed, "zone"))).To(Equal(isBool && !anywhere))
		}
	})
}
