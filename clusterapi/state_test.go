package clusterapi_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/test/fuzz"
)

const deleteForMove = "clusterctl.cluster.x-k8s.io/delete-for-move"

func machineWith(set annotations, conditions ...metav1.Condition) clusterapi.Machine {
	return clusterapi.Machine{Machine: &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{Annotations: set}, Status: clusterv1.MachineStatus{Conditions: conditions},
	}}
}

var _ = DescribeTable("A Machine",
	func(m clusterapi.Machine, want ...string) {
		var states []string
		for state, is := range map[string]bool{
			"paused": m.Paused(), "skipped": m.Skipped(), "held": m.Held(), "holds drain": m.HoldsDrain(),
			"holds termination": m.HoldsTermination(), "drain over": m.DrainOver(), "outgoing": m.Outgoing(),
		} {
			if is {
				states = append(states, state)
			}
		}
		Expect(states).To(ConsistOf(want))
	},
	Entry("with the hooks of others", machineWith(withForeign(nil))),
	Entry("with pre-drain alone, of any value", machineWith(annotations{preDrain: ""}), "held", "holds drain"),
	Entry("with pre-terminate alone", machineWith(annotations{preTerminate: "decant"}), "held", "holds termination"),
	Entry("that is paused", machineWith(annotations{clusterv1.PausedAnnotation: ""}), "paused"),
	Entry("that clusterctl move is deleting", machineWith(annotations{deleteForMove: ""}), "paused"),
	Entry("with skip but no value", machineWith(annotations{skip: ""})),
	Entry("not skipped, in so many words", machineWith(annotations{skip: " False\n"})),
	Entry("marked for the next scale-down", machineWith(annotations{clusterv1.DeleteMachineAnnotation: ""}), "outgoing"),
	Entry("that is outdated", machineWith(nil, metav1.Condition{Type: "UpToDate", Status: metav1.ConditionFalse}), "outgoing"),
	Entry("that may be outdated", machineWith(nil, metav1.Condition{Type: "UpToDate", Status: metav1.ConditionUnknown})),
	Entry("being drained", machineWith(nil, metav1.Condition{Type: "Deleting", Reason: "DrainingNode"})),
	Entry("past its drain", machineWith(nil, metav1.Condition{Type: "Deleting", Reason: "WaitingForPreTerminateHook"}), "drain over"),
)

var _ = Describe("A Cluster", func() {
	DescribeTable("is paused or not",
		func(field *bool, set annotations, want bool) {
			cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Annotations: set}, Spec: clusterv1.ClusterSpec{Paused: field}}
			Expect(clusterapi.ClusterPaused(cluster)).To(Equal(want))
		},
		Entry("by default", nil, nil, false),
		Entry("by its field", new(true), nil, true),
		Entry("by the annotation, whatever the field", new(false), annotations{clusterv1.PausedAnnotation: ""}, true),
		Entry("by clusterctl move", nil, annotations{deleteForMove: ""}, true),
	)

	Describe("is being torn down", func() {
		const kubeadm = "KubeadmControlPlane"
		var capi *clusterapi.Client
		BeforeEach(func() {
			version := schema.GroupVersion{Group: "controlplane.cluster.x-k8s.io", Version: "v1beta2"}
			mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{version})
			mapper.Add(version.WithKind(kubeadm), meta.RESTScopeNamespace)
			controlPlane := func(name string, deleted *metav1.Time) *unstructured.Unstructured {
				object := &unstructured.Unstructured{}
				object.SetGroupVersionKind(version.WithKind(kubeadm))
				object.SetNamespace("team")
				object.SetName(name)
				object.SetFinalizers([]string{"kubeadm.controlplane.cluster.x-k8s.io"})
				object.SetDeletionTimestamp(deleted)
				return object
			}
			capi = &clusterapi.Client{
				Client:    fake.NewClientBuilder().WithRESTMapper(mapper).Build(),
				APIReader: fake.NewClientBuilder().WithObjects(controlPlane("live", nil), controlPlane("deleted", new(metav1.Unix(1e9, 0)))).Build(),
			}
		})
		clusterOf := func(kind, name string) *clusterv1.Cluster {
			cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}}
			if kind != "" {
				cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: "controlplane.cluster.x-k8s.io", Kind: kind, Name: name}
			}
			return cluster
		}

		It("when its control plane is deleted", func(ctx SpecContext) {
			Expect(capi.TearingDown(ctx, clusterOf(kubeadm, "deleted"))).To(BeTrue())
			Expect(capi.TearingDown(ctx, clusterOf(kubeadm, "live"))).To(BeFalse())
			Expect(capi.TearingDown(ctx, clusterOf("", ""))).To(BeFalse())
		})

		It("when it is deleted, whatever has become of its control plane", func(ctx SpecContext) {
			cluster := clusterOf(kubeadm, "missing")
			cluster.DeletionTimestamp = new(metav1.Unix(1e9, 0))
			Expect(capi.TearingDown(ctx, cluster)).To(BeTrue())
		})

		It("but not because its control plane cannot be found", func(ctx SpecContext) {
			Expect(capi.TearingDown(ctx, clusterOf(kubeadm, "missing"))).Error().To(MatchError(HavePrefix("reading control plane missing")))
			Expect(capi.TearingDown(ctx, clusterOf("OtherControlPlane", "live"))).Error().To(MatchError(HavePrefix("finding the kind of control plane live")))
		})
	})
})

func FuzzSkipAnnotation(f *testing.F) {
	fuzz.Strings(f, []string{"", "true", "false", "no", "off", "0", "Yes", "LINSTOR is gone"}, func(g Gomega, value string) {
		skipped := machineWith(annotations{skip: value}).Skipped()
		g.Expect(machineWith(annotations{skip: fuzz.Retyped(value)}).Skipped()).To(Equal(skipped))
		g.Expect(skipped).To(Equal(slices.Contains([]string{"TRUE", "YES", "ON", "1"}, strings.ToUpper(strings.TrimSpace(value)))))
	})
}
