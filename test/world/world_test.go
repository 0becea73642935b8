package world_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/decant-project/decant/test/world"
	"github.com/decant-project/decant/test/worlds"
)

func TestWorld(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "World")
}

const sample = `syncRate: 1Gi
writeRate: 10Mi
manager: true
policy: {}
pools:
  - name: workers
    nodes: [n1, n2, n3]
    capacity: 500Gi
    labels: {topology.kubernetes.io/zone: a}
volumes:
  - name: db
    size: 10Gi
    replicas: [n1, n2]
    usedOn: n1
    localOnly: true
    replicasOnSame: [topology.kubernetes.io/zone]
    snapshots: [nightly]
    annotations: {}
`

const threeNodes = "pools: [{name: workers, nodes: [n1, n2, n3]}]\n"

func parse(text string) *world.World {
	GinkgoHelper()
	w, err := world.Parse([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	return w
}

var _ = Describe("A world file", func() {
	It("is read into a World", func() {
		w := parse(sample)
		Expect(w.SyncRate).To(Equal(world.Gi))
		Expect(w.PoolOf("n3").Labels).To(Equal(map[string]string{"topology.kubernetes.io/zone": "a"}))
		db := w.Volume("db")
		Expect(db.Size).To(Equal(10 * world.Gi))
		Expect(db.Replicas).To(Equal([]string{"n1", "n2"}))
		Expect(db.LocalOnly).To(BeTrue())
		Expect(db.ResourceName()).To(Equal("pvc-db"))
	})

	It("gets defaults, and keeps a zero that was written", func() {
		w := parse("writeRate: 0\ntimings: {boot: 0}\npools: [{name: workers, nodes: [n1], maxSurge: 0}]\nvolumes: [{name: db, replicas: [n1]}]")
		Expect(*w.Manager).To(BeTrue())
		Expect(*w.WriteRate).To(BeZero())
		Expect(w.Timings.Boot.Duration).To(BeZero())
		Expect(w.Timings.PodShutdown.Duration).To(Equal(time.Second))
		Expect(*w.Pools[0].MaxUnavailable).To(BeEquivalentTo(1))
		Expect(*w.Volumes[0].Used).To(Equal(world.Gi))
		Expect(w.Volumes[0].PlaceCount).To(Equal(1))
	})

	It("reads the policy in its own types", func() {
		policy := parse(threeNodes + "policy: {maxConcurrentEvacuations: 2, offlineGracePeriod: 10s, machineSelector: {}}").Policy
		Expect(*policy.MaxConcurrentEvacuations).To(Equal(intstr.FromInt32(2)))
		Expect(policy.OfflineGracePeriod.Duration).To(Equal(10 * time.Second))
		Expect(policy.MachineSelector).NotTo(BeNil())
		Expect(*parse(threeNodes + "policy: {maxConcurrentEvacuations: 50%}").Policy.MaxConcurrentEvacuations).To(Equal(intstr.FromString("50%")))
	})

	It("takes names and label values as written", func() {
		w := parse("pools: [{name: workers, nodes: [no, on], labels: {rack: 01, ssd: true}}]")
		Expect(w.Pools[0].Nodes).To(Equal([]string{"no", "on"}))
		Expect(w.Pools[0].Labels).To(Equal(map[string]string{"rack": "01", "ssd": "true"}))
	})

	It("can share fields through anchors", func() {
		w := parse(threeNodes + "volumes: [&base {name: a, size: 2Gi, replicas: [n1]}, {name: b, <<: *base, size: 3Gi}]")
		Expect(w.Volume("b").Replicas).To(Equal([]string{"n1"}))
		Expect(w.Volume("b").Size).To(Equal(3 * world.Gi))
	})

	DescribeTable("means the same",
		func(text string) { Expect(parse(text)).To(Equal(parse(sample))) },
		Entry("with CRLF", strings.ReplaceAll(sample, "\n", "\r\n")),
		Entry("with a byte-order mark", "\ufeff"+sample),
		Entry("with trailing spaces", strings.ReplaceAll(sample, "\n", "  \n")),
		Entry("with spaces inside quotes", strings.Replace(sample, "usedOn: n1", `usedOn: " n1 "`, 1)),
		Entry("with a space before a unit", strings.Replace(sample, "10Gi", "10 Gi", 1)),
		Entry("with no-break spaces", strings.ReplaceAll(sample, ": ", ":\u00a0")),
		Entry("with yes for true", strings.ReplaceAll(sample, "true", "yes")),
		Entry("between document markers", "---\n"+sample+"---\n"),
	)

	It("groups volumes into workloads", func() {
		w := parse(threeNodes + `volumes:
  - {name: db, replicas: [n1], usedOn: n1}
  - {name: wal, resourceOf: db, podOf: db}
  - {name: share, replicas: [n2], access: NFS, usedOn: n1, alsoUsedOn: [n3]}
  - {name: vm, replicas: [n2], noPV: true, usedOn: n2}`)
		db, share := w.Volume("db"), w.Volume("share")
		Expect(w.Workloads()).To(Equal([]world.Workload{
			{Name: "db", Node: "n1", Volumes: []*world.Volume{db, w.Volume("wal")}},
			{Name: "share", Node: "n1", Volumes: []*world.Volume{share}},
			{Name: "share-2", Node: "n3", Volumes: []*world.Volume{share}},
		}))
	})

	DescribeTable("is refused with the field's name",
		func(text, message string) {
			_, err := world.Parse([]byte(text))
			Expect(err).To(MatchError(ContainSubstring(message)))
		},
		func(_, message string) string { return message },
		Entry(nil, "# nothing", "the file is empty"),
		Entry(nil, "manager: true", "pools: Required"),
		Entry(nil, threeNodes+"---\n"+threeNodes, "a second YAML document"),
		Entry(nil, threeNodes+"sync_rate: 1Gi", "sync_rate (line 2): unknown field; did you mean syncRate?"),
		Entry(nil, threeNodes+"syncRate: 0", "syncRate (line 2): must be more than 0"),
		Entry(nil, threeNodes+"manager:", "manager (line 2): has no value"),
		Entry(nil, "pools:\n\t- name: a", "not tabs"),
		Entry(nil, threeNodes+"manager: maybe", `manager (line 2): "maybe" is neither true nor false`),
		Entry(nil, threeNodes+"manager: true\nmanager: false", "manager (line 3): already given on line 2"),
		Entry(nil, threeNodes+"linstorVersion: 1.33", "linstorVersion: Invalid"),
		Entry(nil, threeNodes+"timings: {boot: 5}", "timings.boot (line 2)"),
		Entry(nil, threeNodes+"timings: {affinityPeriod: 0s}", "timings.affinityPeriod: Invalid"),
		Entry(nil, threeNodes+"policy: {maxSyncs: 1}", "policy.maxSyncs (line 2): unknown field; the fields here are "),
		Entry(nil, threeNodes+"policy: {minReplicas: two}", `policy.minReplicas (line 2): "two" is not a whole number`),
		Entry(nil, threeNodes+"policy: {minReplicas: 0}", "policy.minReplicas: Invalid"),
		Entry(nil, threeNodes+"policy: {snapshots: keep}", "policy.snapshots: Unsupported"),
		Entry(nil, threeNodes+"policy: {maxConcurrentEvacuations: all}", "policy.maxConcurrentEvacuations: Invalid"),
		Entry(nil, "pools: [{name: a, nodes: n1}]", "pools[0].nodes (line 1): must be a list"),
		Entry(nil, "pools: [{name: a}]", "pools[0].nodes: Required"),
		Entry(nil, "pools: [{name: a, nodes: [n1]}, {name: b, nodes: [n1]}]", "pools[1].nodes[0]: Duplicate"),
		Entry(nil, "pools: [{name: a, nodes: [N1]}]", "pools[0].nodes[0]: Invalid"),
		Entry(nil, "pools: [{name: a, nodes: [n1], capacity: 5GB}]", `pools[0].capacity (line 1): "5GB" is not a size`),
		Entry(nil, "pools: [{name: a, nodes: [n1], capacity: 500m}]", `"500m" is not a size`),
		Entry(nil, "pools: [{name: a, nodes: [n1], maxSurge: 0, maxUnavailable: 0}]", "pools[0].maxUnavailable: Invalid"),
		Entry(nil, "pools: [{name: a, nodes: [n1], cordoned: [n2]}]", "pools[0].cordoned[0]: Invalid"),
		Entry(nil, "pools: [{name: a, nodes: [n1], noSatellites: true}]\nvolumes: [{name: v, replicas: [n1]}]", "has no satellite"),
		Entry(nil, threeNodes+"volumes: [{name: v, size: 1Ti, replicas: [n1]}]", "pools[0].capacity: Invalid value: \"500Gi\": the volumes on n1 take 1Ti"),
		Entry(nil, threeNodes+"volumes: [{name: v}]", "volumes[0].replicas: Required"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1, n9]}]", `volumes[0].replicas[1]: Invalid value: "n9": is not a node`),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1]}, {name: v, replicas: [n1]}]", "volumes[1].name: Duplicate"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1], used: 2Gi}]", "volumes[0].used: Invalid"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1], usedOn: n2, localOnly: true}]", "volumes[0].usedOn: Invalid"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1, n2], noDRBD: true}]", "without DRBD has one replica"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1], noPV: true, localOnly: true}]", "volumes[0].localOnly: Forbidden"),
		Entry(nil, threeNodes+"volumes: [{name: v, resourceOf: v}]", "volumes[0].resourceOf: Invalid"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1]}, {name: w, replicas: [n1], podOf: v}]", "volumes[1].podOf: Invalid"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1], usedOn: n1}, {name: w, resourceOf: v, usedOn: n2}]", "already in use on n1"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1], pending: true}]", "volumes[0].pending: Invalid value: true: the pod could run on n1"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1], usedOn: n1, alsoUsedOn: [n2]}]", "volumes[0].alsoUsedOn: Forbidden"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1], access: RWX}]", "volumes[0].access: Unsupported"),
		Entry(nil, threeNodes+"virtualMachines: [{name: vm}]", "virtualMachines[0].node"),
		Entry(nil, threeNodes+"virtualMachines: [{name: vm, node: n1, disks: [v]}]", "is not a volume with a PV"),
		Entry(nil, threeNodes+"virtualMachines: [{name: vm, node: n1, runStrategy: Manual, specRunning: true}]", "runStrategy: Unsupported"),
		Entry(nil, threeNodes+"volumes: [{name: v, replicas: [n1], usedOn: n1}]\nvirtualMachines: [{name: vm, node: n1, disks: [v]}]", "already used"),
	)

	It("reports all its mistakes at once, with the file's name", func() {
		path := filepath.Join(GinkgoT().TempDir(), "w.yaml")
		Expect(os.WriteFile(path, []byte("colour: red\npools: [{name: a, size: 3}]"), 0o600)).To(Succeed())
		_, err := world.Load(path)
		Expect(err).To(MatchError(And(ContainSubstring(path), ContainSubstring("colour (line 1)"), ContainSubstring("pools[0].size (line 2)"))))
	})
})

var _ = Describe("The shipped worlds", func() {
	It("are valid, and can be written out and read back", func() {
		Expect(worlds.Names()).To(ContainElement("demo"))
		for _, name := range worlds.Names() {
			w, err := worlds.Load(name)
			Expect(err).NotTo(HaveOccurred(), name)
			written, err := json.Marshal(w)
			Expect(err).NotTo(HaveOccurred())
			Expect(parse(string(written))).To(Equal(w), name)
		}
	})

	It("are listed when a name is wrong", func() {
		_, err := worlds.Load("dmeo")
		Expect(err).To(MatchError(ContainSubstring("demo")))
	})
})

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(threeNodes + "volumes: [&a {name: a, replicas: [n1], usedOn: n1}, {<<: *a, name: b, podOf: a}, {name: c, resourceOf: a}]"))
	f.Add([]byte("pools: [&a {<<: *a}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if w, err := world.Parse(data); err == nil {
			if err := w.Complete(); err != nil {
				t.Fatalf("a world that was accepted is refused the second time: %v", err)
			}
		}
	})
}
