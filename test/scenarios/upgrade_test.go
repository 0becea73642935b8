package scenarios

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
)

// recording is what the manager of the first release, commit 258bf36, wrote in one of the worlds below. It is never made anew.
// ${machine:NODE} and the like stand for what the rig names at random.
type recording struct {
	Writes []struct {
		At                 metav1.Duration
		API                rig.API
		Method, Path, Body string
	}
	// Records and Requests are as they were after the last write.
	Records  []v1alpha1.NodeEvacuation
	Requests []v1alpha1.NodeMaintenance
}

// identities returns the values of those placeholders.
func identities(r *rig.Rig) map[string]string {
	ids := map[string]string{}
	record := func(node string, id types.UID) string {
		return fmt.Sprintf("lab-%s-%.3x", node, sha256.Sum256([]byte(id)))
	}
	for _, node := range r.Nodes() {
		if m := r.Machine(node.Name); m != nil {
			ids["machine:"+node.Name], ids["machineUID:"+node.Name], ids["removal:"+node.Name] = m.Name, string(m.UID), record(node.Name, m.UID)
		}
		ids["nodeUID:"+node.Name] = string(node.UID)
	}
	for _, request := range r.Maintenances() {
		ids["requestUID:"+request.Name], ids["maintenance:"+request.Name] = string(request.UID), record(request.Spec.NodeName, request.UID)
	}
	for _, definition := range r.Linstor.Definitions() {
		ids["uuid:"+definition.Name] = definition.UUID
	}
	return ids
}

// firstRelease is a world, and what is asked of the first release there.
type firstRelease struct {
	name, world string
	begin       func(*rig.Rig)
}

func (f firstRelease) text() string {
	GinkgoHelper()
	text, err := os.ReadFile("testdata/258bf36/" + f.name + ".yaml")
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func (f firstRelease) writes() int {
	GinkgoHelper()
	var recorded struct{ Writes []any }
	Expect(yaml.Unmarshal([]byte(f.text()), &recorded)).To(Succeed())
	return len(recorded.Writes)
}

func (f firstRelease) start() (*rig.Rig, recording) {
	GinkgoHelper()
	r := start(f.world)
	r.StopManager()
	f.begin(r)
	ids := identities(r)
	var recorded recording
	Expect(yaml.UnmarshalStrict([]byte(os.Expand(f.text(), func(key string) string {
		Expect(ids).To(HaveKey(key))
		return ids[key]
	})), &recorded)).To(Succeed())
	return r, recorded
}

// upgradeAfter repeats that many of the writes at their times, or all with the reports, and then starts today's manager.
func (f firstRelease) upgradeAfter(ctx context.Context, writes int) *rig.Rig {
	GinkgoHelper()
	r, recorded := f.start()
	began := r.Now()
	for _, w := range recorded.Writes[:min(writes, len(recorded.Writes))] {
		r.Run(w.At.Duration - r.Now().Sub(began))
		Expect(repeat(ctx, r, w.API, w.Method, w.Path, w.Body)).To(Succeed(), "%+v", w)
	}
	if writes >= len(recorded.Writes) {
		for _, record := range recorded.Records {
			status := record.Status
			Expect(r.Management.Create(ctx, &record)).To(Succeed())
			record.Status = status
			Expect(r.Management.Status().Update(ctx, &record)).To(Succeed())
		}
		for _, stored := range recorded.Requests {
			request := r.Maintenance(stored.Name).DeepCopy()
			request.Status = stored.Status
			Expect(r.Management.Status().Update(ctx, request)).To(Succeed())
		}
	}
	r.ClearRequests()
	r.StartManager()
	return r
}

func repeat(ctx context.Context, r *rig.Rig, api rig.API, method, path, body string) error {
	management, workload, linstor := r.AsDecant()
	if api == rig.Linstor {
		request := httptest.NewRequestWithContext(ctx, method, "http://linstor.invalid"+path, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		reply, err := linstor.RoundTrip(request)
		if err != nil {
			return err
		}
		Expect(reply).To(HaveHTTPStatus(http.StatusOK, http.StatusCreated))
		return reply.Body.Close()
	}
	parts := strings.Split(path, "/")
	kube, object := workload, map[string]client.Object{
		"Node": &corev1.Node{}, "PersistentVolume": &corev1.PersistentVolume{}, "Pod": &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace}},
		"Machine":         &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace}},
		"NodeMaintenance": &v1alpha1.NodeMaintenance{ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace}},
	}[parts[0]]
	if object.SetName(parts[1]); api == rig.Management {
		kube = management
	}
	if strings.HasSuffix(path, "/eviction") {
		return kube.Delete(ctx, object)
	}
	return kube.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(body)))
}

var (
	oldRollout = firstRelease{
		"rollout", slowCopies + `pools: [{name: w, nodes: [n1, n2, n3], thick: true}]
volumes: [{name: db, replicas: [n1, n2], usedOn: n2}, {name: local, replicas: [n1], usedOn: n1, localOnly: true}]`,
		func(r *rig.Rig) {
			r.Roll("w")
			r.RunUntil(func() bool {
				return slices.ContainsFunc(r.Machines(), func(m *clusterv1.Machine) bool { return m.DeletionTimestamp != nil })
			})
		},
	}
	oldCutMove = firstRelease{"cut-move", twoNodes + "volumes: [{name: db, replicas: [n1]}]", func(r *rig.Rig) {
		Expect(r.Linstor.CutDRBD("n2")).To(Succeed())
		r.ScaleDown("n1")
	}}
	oldDebt     = firstRelease{"owed-replica", twoNodes + "policy: {minReplicas: 1}\nvolumes: [{name: db, replicas: [n1, n2], usedOn: n2}]", func(r *rig.Rig) { r.ScaleDown("n1") }}
	oldHandOver = firstRelease{"hand-over", threeNodes + "volumes: [{name: db, replicas: [n1, n2], usedOn: n1}]", func(r *rig.Rig) {
		r.Maintain("n1", "{drainSpec: {deleteEmptyDir: true, timeoutSeconds: 600}}")
	}}
)

var _ = Describe("What the first release has begun", func() {
	const all = math.MaxInt

	It("is finished for a rollout, whichever write was its last", func(ctx context.Context) {
		Expect(oldRollout.writes()).To(BeNumerically(">", 8))
		for writes := range oldRollout.writes() + 1 {
			r := oldRollout.upgradeAfter(ctx, writes)
			finish(r)
			Expect(r.Machine("n1")).To(BeNil())
			Expect(r.Volume("db").GoodNodes()).To(HaveLen(2))
		}
	})

	It("is proven afresh for a move, even if its source was written off for a target that never connected", func(ctx context.Context) {
		Expect(oldCutMove.text()).To(ContainSubstring("retired"))
		for _, writes := range []int{oldCutMove.writes() - 1, all} {
			r := oldCutMove.upgradeAfter(ctx, writes)
			r.Run(10 * time.Minute)
			Expect(r.Blockers("n1")).To(ConsistOf(blocker(v1alpha1.BlockerLinkDown, "default/db")))
			Expect(deletes(r)).To(BeEmpty())
			Expect(r.Linstor.JoinDRBD("n2")).To(Succeed())
			finish(r)
			Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2"))
		}
	})

	It("is finished for a replica that it owes", func(ctx context.Context) {
		r := oldDebt.upgradeAfter(ctx, all)
		r.Run(time.Hour)
		Expect(r.Machine("n1")).To(BeNil())
		Expect(r.Volume("db").GoodNodes()).To(ConsistOf("n2"))
		r.Scale("w", 2)
		finish(r)
		Expect(r.Volume("db").GoodNodes()).To(HaveLen(2))
	})

	It("is finished for a node that it has handed over, which stays Ready and keeps its slot", func(ctx context.Context) {
		r := oldHandOver.upgradeAfter(ctx, all)
		since := r.Phase("n1").LastTransitionTime
		r.Maintain("n2", "{drainSpec: {}}")
		r.Run(time.Minute)
		r.Reboot("n1", time.Minute)
		r.Run(10 * time.Minute)
		Expect(r.Phase("n1")).To(And(HaveField("Status", metav1.ConditionTrue), HaveField("LastTransitionTime", since)))
		Expect(r.HandedOver("n2")()).To(BeFalse())
		r.Withdraw("n1")
		r.RunUntil(r.HandedOver("n2"))
		Expect(r.Node("n1").Spec.Unschedulable).To(BeFalse())
		r.Withdraw("n2")
		finish(r)
	})
})
