package evacuation

import (
	"strings"
	"testing"
	"unicode"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/test/fuzz"
)

const unset = "(unset)"

func actionSetOn(pvValue, definitionValue, groupValue string) (PVEvacuationAction, *finding) {
	const key = "linstor.csi.linbit.com/evacuation-action"
	with := func(key, value string) map[string]string {
		if value == unset {
			return nil
		}
		return map[string]string{key: value}
	}
	pv := pvOf("pv", "pvc-db")
	pv.Annotations = with(key, pvValue)
	return chosenAction(&volume{
		Definition: &linstor.Definition{Name: "pvc-db", Props: with("Aux/"+key, definitionValue)},
		group:      &linstor.Group{Name: "sc-db", Props: with("Aux/"+key, groupValue)},
	}, &pv)
}

var _ = ginkgo.Describe("A volume's action", func() {
	ginkgo.DescribeTable("comes from",
		func(pv, definition, group string, want PVEvacuationAction) {
			Expect(actionSetOn(pv, definition, group)).To(Equal(want))
		},
		ginkgo.Entry("nowhere", unset, unset, unset, PVEvacuationAction("")),
		ginkgo.Entry("the group", unset, unset, "Delete", PVEvacuationActionDelete),
		ginkgo.Entry("the definition before the group", unset, "AffinityOverride", "Delete", PVEvacuationActionAffinityOverride),
		ginkgo.Entry("the PV before both", " none\n", "Delete", "nonsense", PVEvacuationActionNone),
	)

	ginkgo.DescribeTable("blocks when it is unknown, and does not fall back on a Delete",
		func(pv, definition, group, where string) {
			action, invalid := actionSetOn(pv, definition, group)
			Expect(action).To(BeEmpty())
			Expect(invalid.reason).To(Equal(v1alpha1.BlockerInvalidAction))
			Expect(invalid.message).To(ContainSubstring(where))
		},
		ginkgo.Entry("on the PV", "Keep", "Delete", "Delete", "set linstor.csi.linbit.com/evacuation-action on PV pv"),
		ginkgo.Entry("empty on the PV", "", "Delete", "Delete", "on PV pv"),
		ginkgo.Entry("on the definition", unset, "Keep", "Delete", "set Aux/linstor.csi.linbit.com/evacuation-action on resource definition pvc-db"),
		ginkgo.Entry("on the group", unset, unset, "Delete!", "on resource group sc-db"),
	)
})

func FuzzAction(f *testing.F) {
	fuzz.Strings(f, []string{"None", "AffinityOverride", "Delete", ""}, func(g Gomega, value string) {
		if value == unset {
			return
		}
		action, invalid := actionSetOn(value, "Delete", "Delete")
		retyped, _ := actionSetOn(fuzz.Retyped(value), "Delete", "Delete")
		g.Expect(retyped).To(Equal(action))
		deletes := action == PVEvacuationActionDelete
		g.Expect(deletes).To(Equal(strings.ToLower(strings.TrimSpace(value)) == "delete"))
		if invalid == nil {
			g.Expect(action).To(BeElementOf(PVEvacuationActionNone, PVEvacuationActionAffinityOverride, PVEvacuationActionDelete))
			return
		}
		g.Expect(action).To(BeEmpty())
		g.Expect(len(invalid.message)).To(BeNumerically("<", 400))
		g.Expect(strings.ContainsFunc(invalid.message, unicode.IsControl)).To(BeFalse())
	})
}
