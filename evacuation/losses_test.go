package evacuation

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/test/fuzz"
)

// claimedVolume is the resource PVC-db, with the snapshot Nightly and a PV for each claim in shop. "" is a PV without one.
func claimedVolume(claims ...string) *volume {
	v := &volume{Definition: &linstor.Definition{Name: "PVC-db"}, snapshots: []*linstor.Snapshot{{Name: "Nightly"}}}
	for _, claim := range claims {
		v.pvs = append(v.pvs, new(pvOf("pv-"+claim, v.Name)))
		if claim != "" {
			v.claims = append(v.claims, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: claim}})
		}
	}
	return v
}

var _ = ginkgo.Describe("Accepted losses", func() {
	ginkgo.DescribeTable("cover a volume or not",
		func(annotation string, want bool, claims ...string) {
			Expect(parseAcceptedLosses(annotation).volume(claimedVolume(claims...))).To(Equal(want))
		},
		ginkgo.Entry("by its claim", "shop/db", true, "db"),
		ginkgo.Entry("by its resource", "pvc-DB", true, "db", "wal"),
		ginkgo.Entry("however that is typed", "\uFEFF,other\r\n Shop / DB ,", true, "db"),
		ginkgo.Entry("by all of its claims", "shop/wal,shop/db", true, "db", "wal"),
		ginkgo.Entry("not by one of two claims", "shop/db", false, "db", "wal"),
		ginkgo.Entry("not by its claim if it has a further PV", "shop/db", false, "db", ""),
		ginkgo.Entry("not by a claim of another namespace, or of none", "staging/db,db", false, "db"),
		ginkgo.Entry("not by a snapshot", "pvc-db@nightly", false, "db"),
		ginkgo.Entry("not by a wildcard or a part of its name", "*,all,true,shop/*,pvc-", false, "db"),
		ginkgo.Entry("not by nothing, for one that has no claim", " , ", false),
	)

	ginkgo.It("cover a snapshot only by its own name", func() {
		v := claimedVolume("db")
		Expect(parseAcceptedLosses("pvc-db @ NIGHTLY").snapshot(v, "Nightly")).To(BeTrue())
		Expect(parseAcceptedLosses("pvc-db,shop/db,nightly,pvc-db@,pvc-db@weekly").snapshot(v, "Nightly")).To(BeFalse())
	})

	ginkgo.It("show each entry that names nothing, once", func() {
		accepted := parseAcceptedLosses("shop/db,shop/bd,Shop/BD,pvc-db,pvc-db@nightly,pvc-db@weekly,shop/db@nightly")
		Expect(accepted.unmatched([]*task{{volume: claimedVolume("db")}})).To(Equal([]string{"shop/bd", "pvc-db@weekly", "shop/db@nightly"}))
	})
})

func FuzzAcceptedLosses(f *testing.F) {
	fuzz.Strings(f, []string{"shop/db", "pvc-db@nightly, other\nPVC-DB", "shop/db,shop/wal", ""}, func(g Gomega, annotation string) {
		accepted := parseAcceptedLosses(annotation)
		g.Expect(parseAcceptedLosses(strings.Join(accepted, ","))).To(Equal(accepted))
		g.Expect(parseAcceptedLosses(strings.ReplaceAll(fuzz.Retyped(annotation), ",", " ,\t"))).To(Equal(accepted))
		g.Expect(parseAcceptedLosses(annotation + "," + annotation)).To(Equal(accepted))
		g.Expect(slices.ContainsFunc(accepted, func(entry string) bool { return entry == "" || strings.ContainsFunc(entry, unicode.IsSpace) })).To(BeFalse())

		v := claimedVolume("db")
		g.Expect(parseAcceptedLosses(annotation+",shop/db").volume(v)).To(BeTrue(), "no other entry spoils a good one")
		if accepted.volume(v) {
			spelt := strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(annotation, "\uFEFF", "")), ""))
			g.Expect(spelt).To(Or(ContainSubstring("shop/db"), ContainSubstring("pvc-db")), "only a volume that is named is given up")
		}
	})
}
