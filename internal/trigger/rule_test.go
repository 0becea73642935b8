package trigger

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/fuzz"
)

func FuzzCondition(f *testing.F) {
	healthy := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}
	fuzz.Strings(f, []string{"KernelDeadlock", "Ready=Unknown,10m", " ready = false , 1h30m ", "Ready=True,0s"}, func(g Gomega, typed string) {
		c, err := parseCondition(typed)
		if err != nil {
			return
		}
		g.Expect(parseCondition(c.String())).To(Equal(c))
		_, shown := c.shownBy(healthy)
		g.Expect(shown).To(BeFalse(), "it would take out every node")

		retyped, err := parseCondition(fuzz.Retyped(typed))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(strings.EqualFold(retyped.String(), c.String())).To(BeTrue())
	})
}

func FuzzExpression(f *testing.F) {
	node := &corev1.Node{}
	node.Labels = map[string]string{"region": "a"}
	fuzz.Strings(f, []string{"metadata.labels.region in ['a', 'b']", "int(metadata.labels['rack']) > 3"}, func(g Gomega, typed string) {
		r, err := compileRule(v1alpha1.TriggerRule{Conditions: []string{"KernelDeadlock"}, NodeExpression: typed})
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix("nodeExpression: ")))
			return
		}
		selected, err := r.selects(node)
		g.Expect(selected && err != nil).To(BeFalse())
	})
}
