package state

import (
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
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

var _ = DescribeTable("A PV is local-only or not",
	func(policy, key string, want bool) { Expect(localOnly(pvWithAccess(policy, key))).To(Equal(want)) },
	Entry("by its policy, even while an override has lifted its affinity", "false", "", true),
	Entry("in any of Go's spellings", " F ", "", true),
	Entry("by its policy, whatever its affinity", "True", "linbit.com/hostname", false),
	Entry("by its affinity, under rules for a zone", "- fromSame: [zone]", "zone", false),
	Entry("by its affinity, under rules for a host", "- fromSame: [linbit.com/hostname]", "linbit.com/hostname", true),
	Entry("by its affinity, without a policy", "", "linbit.com/hostname", true),
	Entry("with neither", "", "", false),
)

var _ = Describe("The key of an override", func() {
	It("names the node, or else stays valid and the node's own", func() {
		Expect(overrideKey("n1.example")).To(Equal("override.piraeus.io/decant-n1.example"))

		long := strings.Repeat("n", 62)
		Expect(validation.IsQualifiedName(overrideKey(long + "1"))).To(BeEmpty())
		Expect(overrideKey(long + "1")).To(And(HavePrefix("override.piraeus.io/decant-"), Not(Equal(overrideKey(long+"2")))))
	})
})

func FuzzAccessPolicy(f *testing.F) {
	fuzz.Strings(f, []string{"true", "false", "1", "F", "- fromSame:\n  - zone", ""}, func(g Gomega, policy string) {
		anywhere, isBool := ParseAccessPolicy(policy)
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

func localOnly(pv *corev1.PersistentVolume) bool {
	return (&Volume{PVs: []*corev1.PersistentVolume{pv}}).LocalOnly()
}

func overrideKey(node string) string { return (&Outage{NodeName: node}).OverrideKey() }
