package plan

import (
	"strings"
	"testing"
	"unicode"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/state"
	"github.com/decant-project/decant/test/fuzz"
)

const unset = "(unset)"

func actionSetOn(pvValue, definitionValue, groupValue string) (Action, *state.Finding) {
	const key = "linstor.csi.linbit.com/evacuation-action"
	with := func(key, value string) map[string]string {
		if value == unset {
			return nil
		}
		return map[string]string{key: value}
	}
	pv := corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv"}}
	pv.Annotations = with(key, pvValue)
	return chosenAction(&state.Volume{
		Definition: &linstor.Definition{Name: "pvc-db", Props: with("Aux/"+key, definitionValue)},
		Group:      &linstor.Group{Name: "sc-db", Props: with("Aux/"+key, groupValue)},
	}, &pv)
}

var _ = Describe("A volume's action", func() {
	DescribeTable("comes from",
		func(pv, definition, group string, want Action) {
			Expect(actionSetOn(pv, definition, group)).To(Equal(want))
		},
		Entry("nowhere", unset, unset, unset, Action("")),
		Entry("the group", unset, unset, "Delete", ActionDelete),
		Entry("the definition before the group", unset, "AffinityOverride", "Delete", ActionAffinityOverride),
		Entry("the PV before both", " none\n", "Delete", "nonsense", ActionNone),
	)

	DescribeTable("blocks when it is unknown, and does not fall back on a Delete",
		func(pv, definition, group, where string) {
			action, invalid := actionSetOn(pv, definition, group)
			Expect(action).To(BeEmpty())
			Expect(invalid.Reason).To(Equal(v1alpha1.BlockerInvalidAction))
			Expect(invalid.Message).To(ContainSubstring(where))
		},
		Entry("on the PV", "Keep", "Delete", "Delete", "set linstor.csi.linbit.com/evacuation-action on PV pv"),
		Entry("empty on the PV", "", "Delete", "Delete", "on PV pv"),
		Entry("on the definition", unset, "Keep", "Delete", "set Aux/linstor.csi.linbit.com/evacuation-action on resource definition pvc-db"),
		Entry("on the group", unset, unset, "Delete!", "on resource group sc-db"),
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
		deletes := action == ActionDelete
		g.Expect(deletes).To(Equal(strings.ToLower(strings.TrimSpace(value)) == "delete"))
		if invalid == nil {
			g.Expect(action).To(BeElementOf(ActionNone, ActionAffinityOverride, ActionDelete))
			return
		}
		g.Expect(action).To(BeEmpty())
		g.Expect(len(invalid.Message)).To(BeNumerically("<", 400))
		g.Expect(strings.ContainsFunc(invalid.Message, unicode.IsControl)).To(BeFalse())
	})
}
