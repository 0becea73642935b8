package state

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/test/fuzz"
)

// claimedVolume is the resource PVC-db, with the snapshot Nightly and a PV for each claim in shop. "" is a PV without one.
func claimedVolume(claims ...string) *Volume {
	v := &Volume{Definition: &linstor.Definition{Name: "PVC-db"}, Snapshots: []*linstor.Snapshot{{Name: "Nightly"}}}
	for _, claim := range claims {
		v.PVs = append(v.PVs, new(pvOf("pv-"+claim, v.Name)))
		if claim != "" {
			v.Claims = append(v.Claims, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: claim}})
		}
	}
	return v
}

var _ = Describe("Accepted losses", func() {
	DescribeTable("cover a volume or not",
		func(annotation string, want bool, claims ...string) {
			Expect(ParseLosses(annotation).Volume(claimedVolume(claims...))).To(Equal(want))
		},
		Entry("by its claim", "shop/db", true, "db"),
		Entry("by its resource", "pvc-DB", true, "db", "wal"),
		Entry("however that is typed", "\uFEFF,other\r\n Shop / DB ,", true, "db"),
		Entry("by all of its claims", "shop/wal,shop/db", true, "db", "wal"),
		Entry("not by one of two claims", "shop/db", false, "db", "wal"),
		Entry("not by its claim if it has a further PV", "shop/db", false, "db", ""),
		Entry("not by a claim of another namespace, or of none", "staging/db,db", false, "db"),
		Entry("not by a snapshot", "pvc-db@nightly", false, "db"),
		Entry("not by a wildcard or a part of its name", "*,all,true,shop/*,pvc-", false, "db"),
		Entry("not by nothing, for one that has no claim", " , ", false),
	)

	It("cover a snapshot only by its own name", func() {
		v := claimedVolume("db")
		Expect(ParseLosses("pvc-db @ NIGHTLY").Snapshot(v, "Nightly")).To(BeTrue())
		Expect(ParseLosses("pvc-db,shop/db,nightly,pvc-db@,pvc-db@weekly").Snapshot(v, "Nightly")).To(BeFalse())
	})

	It("show each entry that names nothing, once", func() {
		accepted := ParseLosses("shop/db,shop/bd,Shop/BD,pvc-db,pvc-db@nightly,pvc-db@weekly,shop/db@nightly")
		Expect((&Outage{Seen: Seen{Accepted: accepted, Volumes: []*Volume{claimedVolume("db")}}}).UnmatchedLosses()).To(Equal([]string{"shop/bd", "pvc-db@weekly", "shop/db@nightly"}))
	})
})

func FuzzAcceptedLosses(f *testing.F) {
	fuzz.Strings(f, []string{"shop/db", "pvc-db@nightly, other\nPVC-DB", "shop/db,shop/wal", ""}, func(g Gomega, annotation string) {
		accepted := ParseLosses(annotation)
		g.Expect(ParseLosses(strings.Join(accepted, ","))).To(Equal(accepted))
		g.Expect(ParseLosses(strings.ReplaceAll(fuzz.Retyped(annotation), ",", " ,\t"))).To(Equal(accepted))
		g.Expect(ParseLosses(annotation + "," + annotation)).To(Equal(accepted))
		g.Expect(slices.ContainsFunc(accepted, func(entry string) bool { return entry == "" || strings.ContainsFunc(entry, unicode.IsSpace) })).To(BeFalse())

		v := claimedVolume("db")
		g.Expect(ParseLosses(annotation+",shop/db").Volume(v)).To(BeTrue(), "no other entry spoils a good one")
		if accepted.Volume(v) {
			spelt := strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(annotation, "\uFEFF", "")), ""))
			g.Expect(spelt).To(Or(ContainSubstring("shop/db"), ContainSubstring("pvc-db")), "only a volume that is named is given up")
		}
	})
}
