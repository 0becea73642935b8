package health_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// statefulSet wants three replicas.
func statefulSet(name string, ready int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{"app": name}},
		Spec:       appsv1.StatefulSetSpec{Replicas: new(int32(3)), ServiceName: "hunter2"},
		Status:     appsv1.StatefulSetStatus{ReadyReplicas: ready},
	}
}

const allReady = "self.status.readyReplicas == self.spec.replicas"

func onStatefulSets(choice, expression string) string {
	return fmt.Sprintf("objects: {apiVersion: apps/v1, kind: StatefulSet, expression: %q, %s}", expression, choice)
}

var _ = Describe("A gate on objects", func() {
	DescribeTable("among a whole db, a short queue and a stopped cache",
		func(choice, expression string, want OmegaMatcher) {
			Expect(look(onStatefulSets(choice, expression), statefulSet("db", 3), statefulSet("queue", 2), statefulSet("cache", 0))).To(want)
		},
		Entry("passes for one that is whole", "name: db", allReady, passes()),
		Entry("names one that is not", "selector: 'app in (db, queue)'", allReady, holds("its expression is false for StatefulSet shop/queue")),
		Entry("names a field that is not set", "name: cache", allReady, isUnknown("for StatefulSet shop/cache, the field readyReplicas is not set")),
		Entry("takes a default for such a field", "", "self.status.?readyReplicas.orValue(0) >= 2.5",
			holds("its expression is false for StatefulSet shop/cache, shop/queue")),
		Entry("does not pass for a mistyped name", "name: bd", allReady, isUnknown("it chooses no StatefulSet by its namespace, name and selector")),
		Entry("does not pass for a mistyped namespace", "namespace: shops", allReady, isUnknown("it chooses no StatefulSet by its namespace, name and selector")),
		Entry("does not take a number for true", "name: db", "self.status.readyReplicas",
			isUnknown("for StatefulSet shop/db, the expression is neither true nor false")),
		Entry("shows no value of the object", "name: db", "self.status[self.spec.serviceName]",
			isUnknown("for StatefulSet shop/db, the expression has failed; check its fields and their types")),
		Entry("gives up on endless work", "name: db",
			"[[0,1,2,3,4,5,6,7,8,9]].all(n, n.all(a, n.all(b, n.all(c, n.all(d, n.all(e, n.all(f, n.all(g, g >= 0))))))))",
			And(HaveField("Unknown", true), HaveField("Holds", Or(HaveSuffix("takes too many steps"), HaveSuffix("no answer within 10s"))))),
	)

	It("does not judge a part of too many objects", func() {
		many := make([]client.Object, 501)
		for i := range many {
			many[i] = statefulSet(fmt.Sprint("db-", i), 3)
		}
		Expect(look(onStatefulSets("", allReady), many[:500]...)).To(passes())
		Expect(look(onStatefulSets("", allReady), many...)).To(isUnknown("it chooses more than 500 objects"))
	})
})
