package workloads

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAClusterIsConnectedOnlyWhileItIsAskedFor(t *testing.T) {
	g := NewWithT(t)
	clock, queue := clocktesting.NewFakeClock(time.Now()), workqueue.NewTyped[ctrl.Request]()
	t.Cleanup(queue.ShutDown)
	r := &Remote{clock: clock, uses: map[client.ObjectKey]use{}, queue: queue}
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "lab"}}
	key := client.ObjectKeyFromObject(cluster)

	for range 2 {
		g.Expect(r.inUse(cluster)).To(BeFalse())
		began := clock.Now()
		r.noteUse(key)
		g.Expect(queue.Len()).To(Equal(1), "the cache must be told to connect")
		request, _ := queue.Get()
		queue.Done(request)

		for range 10 {
			clock.Step(5 * time.Minute)
			g.Expect(r.inUse(cluster)).To(BeTrue())
			g.Expect(r.noteUse(key)).To(Equal(began))
		}
		g.Expect(queue.Len()).To(BeZero())
		clock.Step(idleTimeout)
	}

	r.noteUse(client.ObjectKey{Namespace: "default", Name: "other"})
	g.Expect(r.uses).NotTo(HaveKey(key), "a Cluster that has gone must be forgotten")
}
