package demo

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/world"
)

func TestDemo(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Demo display")
}

// moving returns the nodes n1, which is being emptied, and n2, which is not.
func moving(volumesDone int32, percent int64) []node {
	w := &world.World{Pools: []world.Pool{{Nodes: []string{"n1", "n2"}}}}
	return nodesOf(w, []v1alpha1.NodeEvacuation{{
		Spec: v1alpha1.NodeEvacuationSpec{NodeName: "n1"},
		Status: v1alpha1.NodeEvacuationStatus{
			Conditions:  []metav1.Condition{{Type: v1alpha1.SatelliteEvacuatedCondition, Reason: v1alpha1.InProgressReason, Message: "copying\n* db"}},
			VolumesDone: volumesDone, VolumesTotal: 2, BytesDone: percent, BytesTotal: 100,
			Volumes: []v1alpha1.VolumeStatus{{Claims: []string{"default/db"}, State: v1alpha1.VolumeSyncing, Percent: 30, Target: "n4"}},
		},
	}})
}

var _ = Describe("The display", func() {
	var out *strings.Builder
	draining := activityOf([]clusterv1.Machine{{Status: clusterv1.MachineStatus{
		NodeRef:    clusterv1.MachineNodeReference{Name: "n1"},
		Conditions: []metav1.Condition{{Type: clusterv1.MachineDeletingCondition, Status: metav1.ConditionTrue, Reason: "DrainingNode"}},
	}}})

	BeforeEach(func() { out = &strings.Builder{} })

	It("gives a pipe a line for each finished volume, few for mere percentages, and none for no news", func() {
		pipe := newDisplay(out)
		pipe.show(0, draining, moving(0, 10))
		pipe.show(time.Second, draining, moving(0, 20))
		pipe.show(2*time.Second, draining, moving(1, 50))
		pipe.show(time.Minute, draining, moving(1, 70))
		pipe.show(time.Hour, draining, moving(1, 70))
		Expect(out.String()).To(Equal("" +
			"0:00  Cluster API is deleting n1 (DrainingNode)\n" +
			"0:00  n1  InProgress   10%  0/2 volumes  copying * db\n" +
			"0:02  n1  InProgress   50%  1/2 volumes  copying * db\n" +
			"1:00  n1  InProgress   70%  1/2 volumes  copying * db\n"))
	})

	It("gives a terminal every node, and the unfinished volumes", func() {
		terminal := &screen{out: out, size: func() (int, int) { return 80, 24 }}
		terminal.show(65*time.Second, draining, moving(1, 50))
		Expect(strings.Split(out.String(), "\x1b[K\n")).To(Equal([]string{
			"1:05  Cluster API is deleting n1 (DrainingNode)",
			"n1  InProgress  [#####     ]  50%  1/2 volumes  copying * db",
			"    default/db           Syncing   30% to n4",
			"n2  InService ",
			"\x1b[J",
		}))
	})

	It("stays within a small terminal, and draws over its last frame", func() {
		terminal := &screen{out: out, size: func() (int, int) { return 15, 3 }}
		terminal.show(0, draining, moving(0, 10))
		out.Reset()
		terminal.show(time.Second, draining, moving(0, 20))
		Expect(out.String()).To(Equal("\r\x1b[2A0:01  Cluster \x1b[K\nn1  InProgress\x1b[K\n\x1b[J"))
	})
})
