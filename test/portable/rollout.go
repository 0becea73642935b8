// Package portable holds the specs that run both in the lab and on kind with CAPD.
// They use nothing but the two clusters' APIs and the simulated LINSTOR.
package portable

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
)

// Environment is a cluster that a running decant governs.
type Environment struct {
	Management, Workload client.Client
	// Linstor must gain a satellite for each new Node of Pool, and lose the host of each that goes.
	Linstor *linstorsim.Server
	// Namespace holds Policy and Pool.
	Namespace, Policy string
	// Pool is a MachineDeployment of one Machine, which surges. No other node has storage.
	Pool string
	// Resource has a bound claim that no pod uses, and its only replica on that Machine's node.
	Resource string
}

// DescribeRollout adds specs that roll the pool. Call it in an Ordered container.
func DescribeRollout(environment func() Environment) {
	Describe("a rollout", func() {
		var e Environment
		var old *clusterv1.Machine
		var node string
		var finishCopies func()

		BeforeAll(func() { e = environment() })
		current := func(ctx context.Context) (*clusterv1.Machine, error) { return e.reread(ctx, old) }

		It("finds both hooks on the live Machine", func(ctx SpecContext) {
			Eventually(ctx, func(g Gomega) {
				machines, err := e.machines(ctx)
				g.Expect(machines, err).To(ConsistOf(And(
					HaveField("Status.NodeRef.Name", Not(BeEmpty())),
					HaveField("Annotations", And(HaveKey(v1alpha1.PreDrainHookAnnotation), HaveKey(v1alpha1.PreTerminateHookAnnotation))))))
				old, node = &machines[0], machines[0].Status.NodeRef.Name
			}).Should(Succeed())
			Expect(e.goodNodes()).To(ConsistOf(node))
		})

		It("stops before the drain for as long as the node is not admitted", func(ctx SpecContext) {
			e.pausePolicy(ctx, true)
			e.roll(ctx)
			Eventually(ctx, current).Should(beDeleting(clusterv1.MachineDeletingWaitingForPreDrainHookReason))
			Eventually(ctx, e.records).Should(ContainElement(And(HaveField("Spec.NodeName", node), haveState(v1alpha1.WaitingReason, v1alpha1.BlockedReason))))
			Expect(e.node(ctx, node)).To(HaveField("Spec.Unschedulable", BeFalse()))
			Expect(e.Linstor.Copies()).To(BeEmpty())
		})

		It("drains the node, and stops before termination while an unattached volume is copied", func(ctx SpecContext) {
			finishCopies = e.Linstor.InjectSyncFault(linstorsim.SyncFault{Kind: linstorsim.SyncStuck, AtPercent: 50})
			e.pausePolicy(ctx, false)
			Eventually(ctx, e.Linstor.Copies).Should(ConsistOf(HaveField("Definition", e.Resource)))
			Eventually(ctx, current).Should(And(
				beDeleting(clusterv1.MachineDeletingWaitingForPreTerminateHookReason),
				HaveField("Annotations", And(Not(HaveKey(v1alpha1.PreDrainHookAnnotation)), HaveKey(v1alpha1.PreTerminateHookAnnotation)))))
			Expect(e.node(ctx, node)).To(HaveField("Spec.Unschedulable", BeTrue()))
			Expect(e.goodNodes()).To(ConsistOf(node))
		})

		It("lets the Machine go only after that volume has moved to the new node", func(ctx SpecContext) {
			heldAtRemovals := e.watchRemovals(ctx, old)
			finishCopies()
			Eventually(ctx, func() error {
				_, err := current(ctx)
				return err
			}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))

			Expect(heldAtRemovals()).To(And(Not(BeEmpty()), HaveEach(BeTrue())))
			machines, err := e.machines(ctx)
			Expect(machines, err).To(HaveLen(1))
			Expect(e.goodNodes()).To(ConsistOf(machines[0].Status.NodeRef.Name))
			Eventually(ctx, e.records).Should(ContainElement(And(HaveField("Spec.NodeName", node), haveState(v1alpha1.CompletedReason))))
		})

		It("ends with the old node gone from LINSTOR", func(ctx SpecContext) {
			Eventually(ctx, e.Linstor.Nodes).ShouldNot(ContainElement(HaveField("Name", node)))
		})
	})
}

func beDeleting(reason string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", clusterv1.MachineDeletingCondition), HaveField("Reason", reason))))
}

func haveState(reasons ...string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", v1alpha1.SatelliteEvacuatedCondition), HaveField("Reason", BeElementOf(reasons)))))
}

// watchRemovals notes, at each request to delete a replica, whether the Machine still has the pre-terminate hook.
func (e Environment) watchRemovals(ctx context.Context, machine *clusterv1.Machine) (results func() []bool) {
	var mu sync.Mutex
	var held []bool
	isRemoval := linstorsim.Matching(http.MethodDelete, "/"+e.Resource+"/resources/")
	DeferCleanup(e.Linstor.BeforeRequest(func(request linstorsim.Request) {
		if isRemoval(request) {
			now, err := e.reread(ctx, machine)
			mu.Lock()
			defer mu.Unlock()
			held = append(held, err == nil && metav1.HasAnnotation(now.ObjectMeta, v1alpha1.PreTerminateHookAnnotation))
		}
	}))
	return func() []bool {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(held)
	}
}

// roll needs no new template, and so works with any infrastructure provider.
func (e Environment) roll(ctx context.Context) {
	GinkgoHelper()
	// The time is kept in whole seconds, and has to be later than the MachineSet's creation.
	after := time.Now().Add(time.Second).UTC().Format(time.RFC3339)
	e.patch(ctx, &clusterv1.MachineDeployment{}, e.Pool, fmt.Sprintf(`{"spec": {"rollout": {"after": %q}}}`, after))
}

func (e Environment) pausePolicy(ctx context.Context, paused bool) {
	GinkgoHelper()
	e.patch(ctx, &v1alpha1.EvacuationPolicy{}, e.Policy, fmt.Sprintf(`{"spec": {"paused": %t}}`, paused))
}

func (e Environment) patch(ctx context.Context, object client.Object, name, patch string) {
	GinkgoHelper()
	object.SetNamespace(e.Namespace)
	object.SetName(name)
	Expect(e.Management.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}

func (e Environment) machines(ctx context.Context) ([]clusterv1.Machine, error) {
	var list clusterv1.MachineList
	err := e.Management.List(ctx, &list, client.InNamespace(e.Namespace), client.MatchingLabels{clusterv1.MachineDeploymentNameLabel: e.Pool})
	return list.Items, err
}

func (e Environment) reread(ctx context.Context, machine *clusterv1.Machine) (*clusterv1.Machine, error) {
	fresh := &clusterv1.Machine{}
	return fresh, e.Management.Get(ctx, client.ObjectKeyFromObject(machine), fresh)
}

func (e Environment) records(ctx context.Context) ([]v1alpha1.NodeEvacuation, error) {
	var list v1alpha1.NodeEvacuationList
	err := e.Management.List(ctx, &list, client.InNamespace(e.Namespace))
	return list.Items, err
}

func (e Environment) node(ctx context.Context, name string) (*corev1.Node, error) {
	node := &corev1.Node{}
	return node, e.Workload.Get(ctx, client.ObjectKey{Name: name}, node)
}

func (e Environment) goodNodes() []string {
	GinkgoHelper()
	definition, found := e.Linstor.Definition(e.Resource)
	Expect(found).To(BeTrue(), "LINSTOR has no %s", e.Resource)
	return definition.GoodNodes()
}
