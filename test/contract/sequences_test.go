package contract

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	lapi "github.com/LINBIT/golinstor/client"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/decant-project/decant/test/linstorsim"
)

var (
	sequences     = flag.Int("sequences", 1, "How many random sequences of calls to compare with the simulator.")
	firstSequence = flag.Int("first-sequence", 1, "Seed of the first sequence. The others count up from it.")
	sequenceCalls = flag.Int("sequence-calls", 12, "Calls in each sequence.")
)

const quorum = "DrbdOptions/Resource/quorum"

// twin is a fresh simulator with the release and the nodes of the LINSTOR under test.
type twin struct {
	*linstorsim.Server
	clock *clocktesting.FakeClock
	api   endpoint
	// names has the twin's name for each node. Which of two empty nodes gets a tiebreaker depends on other
	// people's volumes, so such nodes swap names when the two choose differently.
	names map[string]string
}

func newTwin(ctx SpecContext, v volume) *twin {
	GinkgoHelper()
	t := &twin{clock: clocktesting.NewFakeClock(time.Unix(0, 0)), names: map[string]string{}}
	t.Server = linstorsim.New(linstorsim.Options{Clock: t.clock, Version: serverVersion(ctx).String()})
	t.api = endpoint{&http.Client{Transport: t.Transport()}, "http://twin"}
	nodes, err := linstor.Nodes.GetAll(ctx)
	Expect(err).NotTo(HaveOccurred())
	for _, node := range slices.DeleteFunc(nodes, func(node lapi.Node) bool { return !open(node) }) {
		if !slices.Contains(place.nodes, node.Name) {
			Skip("it needs the storage pool on every node that is open to placement")
		}
		pool := linstorsim.PoolSpec{Name: place.pool, Provider: linstorsim.Provider(place.kind), Capacity: 1 << 30}
		Expect(t.AddNode(linstorsim.NodeSpec{Name: node.Name, Pools: []linstorsim.PoolSpec{pool}})).To(Succeed())
		t.names[node.Name] = node.Name
	}
	Expect(t.AddDefinition(linstorsim.DefinitionSpec{
		Name: v.name, Props: v.definition(ctx).Props, Volumes: []linstorsim.VolumeSpec{{Size: sizeKiB << 10}},
	})).To(Succeed())
	return t
}

func (t *twin) settle() {
	for at, ok := t.NextEvent(); ok; at, ok = t.NextEvent() {
		t.clock.SetTime(at)
	}
}

// follow renames the node that the twin has added to the one that the LINSTOR under test has added.
func (t *twin) follow(ours, theirs map[string]device) {
	var onlyOurs, onlyTheirs []string
	for node, name := range t.names {
		_, here := ours[node]
		_, there := theirs[name]
		if here && !there && slices.Contains(ours[node].Flags, "TIE_BREAKER") {
			onlyOurs = append(onlyOurs, node)
		} else if there && !here && slices.Contains(theirs[name].Flags, "TIE_BREAKER") {
			onlyTheirs = append(onlyTheirs, node)
		}
	}
	if len(onlyOurs) == 1 && len(onlyTheirs) == 1 {
		a, b := onlyOurs[0], onlyTheirs[0]
		t.names[a], t.names[b] = t.names[b], t.names[a]
	}
}

// describe puts a settled state into lines. Ports depend on other volumes, and replication states on timing.
func describe(devices map[string]device, props map[string]string, rename func(string) string) []string {
	lines := []string{fmt.Sprintf("quorum=%s tiebreakers=%s", props[quorum], strings.ToLower(props[autoTiebreaker]))}
	for node, d := range devices {
		var links []string
		for peer, state := range d.Links {
			links = append(links, rename(peer)+":"+state)
		}
		slices.Sort(links)
		line := fmt.Sprintf("%s %v %s %s %v", rename(node), slices.Sorted(slices.Values(d.Flags)), d.Pool, d.Disk, links)
		// With quorum "all", one of two like replicas can stay without it after a third is deleted.
		if props[quorum] != "all" {
			line += fmt.Sprintf(" may_promote=%t", d.MayPromote)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

// request is a call on a definition, or with a node on one of its resources.
type request struct {
	method, node, suffix, body string
}

func (r request) sendTo(ctx context.Context, e endpoint, v volume, node string) (reply, error) {
	if node == "" {
		return e.send(ctx, r.method, v.path(), r.body)
	}
	return e.send(ctx, r.method, v.pathOn(node)+r.suffix, r.body)
}

// randomRequest favours what changes something, as far as the twin can tell.
func randomRequest(random *rand.Rand, t *twin, v volume) request {
	// Drawing the twin's name keeps a seed's calls the same, whichever nodes the tiebreakers went to.
	name := place.nodes[random.IntN(len(place.nodes))]
	nodes := slices.Collect(maps.Keys(t.names))
	node := nodes[slices.IndexFunc(nodes, func(node string) bool { return t.names[node] == name })]
	set := func(key string, values ...string) request {
		return request{method: http.MethodPut, body: fmt.Sprintf(`{"override_props":{%q:%q}}`, key, values[random.IntN(len(values))])}
	}
	disk := request{http.MethodPost, node, "", fmt.Sprintf(`{"resource":{"props":{"StorPoolName":%q}}}`, place.pool)}
	adds := []request{disk, disk, disk, {http.MethodPost, node, "", `{"resource":{"flags":["DRBD_DISKLESS"]}}`}}
	changes := []request{
		disk,
		{http.MethodDelete, node, "", ""},
		{http.MethodDelete, node, "?keep_tiebreaker=true", ""},
		{http.MethodPut, node, "/toggle-disk/diskful/" + place.pool, "{}"},
		{http.MethodPut, node, "/toggle-disk/diskless", ""},
	}
	truth, _ := t.Definition(v.name)
	// Without a disk to go by, make-available would choose among all pools, and the twin has only one.
	if len(truth.DiskfulNodes()) > 0 {
		adds = append(adds, request{http.MethodPost, node, "/make-available", `{"diskful":false}`})
	}
	settings := []request{
		set(autoTiebreaker, "true", "false"), set(quorum, "off", "majority", "all"),
		{method: http.MethodPut, body: fmt.Sprintf(`{"delete_props":[%q]}`, quorum)},
	}
	_, present := truth.Replica(name)
	choices := adds
	switch luck := random.IntN(10); {
	case luck == 0:
		choices = settings
	case present != (luck == 1):
		choices = changes
	}
	return choices[random.IntN(len(choices))]
}

func compareSequence(ctx SpecContext, seed int) {
	v := newVolume(ctx)
	t := newTwin(ctx, v)
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	var story []string
	for range *sequenceCalls {
		r := randomRequest(random, t, v)
		got, err := r.sendTo(ctx, api, v, r.node)
		Expect(err).NotTo(HaveOccurred())
		simulated, err := r.sendTo(ctx, t.api, v, t.names[r.node])
		Expect(err).NotTo(HaveOccurred())
		t.settle()
		story = append(story, fmt.Sprintf("%s %s%s %s: %d", r.method, t.names[r.node], r.suffix, r.body, got.Status))
		GinkgoWriter.Println(time.Now().Format(time.TimeOnly), "seed", seed, story[len(story)-1])
		told := fmt.Sprintf("seed %d, after\n%s", seed, strings.Join(story, "\n"))
		Expect(got.Status).To(Equal(simulated.Status), "%s\nLINSTOR: %s\nsimulator: %s", told, got.Body, simulated.Body)

		theirs, err := t.api.devices(ctx, v.name)
		Expect(err).NotTo(HaveOccurred())
		truth, _ := t.Definition(v.name)
		Eventually(ctx, func() ([]string, error) {
			ours, err := v.devices(ctx)
			t.follow(ours, theirs)
			return describe(ours, v.definition(ctx).Props, func(node string) string { return t.names[node] }), err
		}).WithTimeout(time.Minute).Should(Equal(describe(theirs, truth.Props, func(name string) string { return name })), told)
	}
}

var _ = Describe("A random sequence of calls", Label("sequences"), func() {
	for i := range *sequences {
		seed := *firstSequence + i
		It(fmt.Sprintf("gets the same answers and settles in the same states as in the simulator, with seed %d", seed), func(ctx SpecContext) {
			compareSequence(ctx, seed)
		})
	}
})
