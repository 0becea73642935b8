package evacuation_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/evacuation"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/test/fuzz"
)

func pvOf(name, handle string) corev1.PersistentVolume {
	pv := corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "linstor.csi.linbit.com", VolumeHandle: handle}
	return pv
}

var _ = Describe("PVsByLinstorResource", func() {
	It("goes by the handle and not the name, and keeps every PV of a resource", func() {
		pvs := []corev1.PersistentVolume{pvOf("pvc-db", "shop-db"), pvOf("data", "CG-1"), pvOf("wal", "cg-1/1"), pvOf("restored", "pvc-db")}

		Expect(evacuation.PVsByLinstorResource(pvs)).To(Equal(map[string][]*corev1.PersistentVolume{
			"shop-db": {&pvs[0]}, "cg-1": {&pvs[1], &pvs[2]}, "pvc-db": {&pvs[3]},
		}))
	})

	It("leaves out the PVs of other drivers, and of none", func() {
		other := pvOf("other", "pvc-db")
		other.Spec.CSI.Driver = "ebs.csi.aws.com"

		Expect(evacuation.PVsByLinstorResource([]corev1.PersistentVolume{other, {}})).To(BeEmpty())
	})
})

var _ = Describe("AttachmentsByPV", func() {
	It("keeps every attachment of a PV, and leaves out those of inline volumes", func() {
		to := func(node string, pv *string) storagev1.VolumeAttachment {
			return storagev1.VolumeAttachment{Spec: storagev1.VolumeAttachmentSpec{NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: pv}}}
		}
		attachments := []storagev1.VolumeAttachment{to("n1", new("shared")), to("n1", nil), to("n1", new("db")), to("n2", new("shared"))}

		Expect(evacuation.AttachmentsByPV(attachments)).To(Equal(map[string][]*storagev1.VolumeAttachment{
			"shared": {&attachments[0], &attachments[3]}, "db": {&attachments[2]},
		}))
	})
})

func FuzzVolumeHandle(f *testing.F) {
	fuzz.Strings(f, []string{"pvc-0a1b", "CG-1/2", "/", ""}, func(g Gomega, handle string) {
		resource, _ := state.ResourceOf(new(pvOf("a", handle)))
		g.Expect(resource).NotTo(ContainSubstring("/"))
		g.Expect(strings.ToLower(strings.TrimSpace(handle))).To(HavePrefix("%s", resource))

		pvs := []corev1.PersistentVolume{pvOf("a", handle), pvOf("b", fuzz.Retyped(handle)), pvOf("c", resource), pvOf("d", fmt.Sprint(resource, "/", 7))}
		g.Expect(evacuation.PVsByLinstorResource(pvs)).To(HaveKeyWithValue(resource, HaveLen(len(pvs))))
	})
}
