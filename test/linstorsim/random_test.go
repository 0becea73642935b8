package linstorsim_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	sim "github.com/decant-project/decant/test/linstorsim"
)

// monkey does random things to a cluster, and takes most of them being refused in its stride.
type monkey struct {
	*cluster
	rand *rand.Rand
	// seen collects every reply.
	seen strings.Builder
}

func newMonkeyCluster(seed uint64) *cluster {
	c := &cluster{clock: clocktesting.NewFakeClock(time.Unix(0, 0))}
	c.Server = sim.New(sim.Options{Clock: c.clock, WriteRate: 1 << 20, Version: []string{"1.32.1", "1.33.1", "1.34.0"}[seed%3]})
	for i := range 5 {
		pool := sim.PoolSpec{Capacity: 40 * gib}
		if seed%4 == 0 && i < 2 {
			pool.SharedSpace = "san"
		}
		c.node(fmt.Sprintf("n%d", i), sim.Props{zone: fmt.Sprint(i % 3)}, pool)
	}
	c.volume("v0", "n0")
	c.volume("v1", "n1", "n2")
	c.ruledVolume("v2", sim.Rules{PlaceCount: 3, ReplicasOnDifferent: []string{zone}}, "n2", "n3", "n4")
	return c
}

func (m *monkey) request(method, path, body string) error {
	resp, err := m.Transport().RoundTrip(httptest.NewRequestWithContext(ctx, method, "/v1/"+path, strings.NewReader(body)))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(&m.seen, resp.Body)
	return err
}

func (m *monkey) act() {
	n, v, often := fmt.Sprintf("n%d", m.rand.IntN(5)), fmt.Sprintf("v%d", m.rand.IntN(4)), m.rand.IntN(4) > 0
	either := func(usual, rare func() error) func() error {
		if often {
			return usual
		}
		return rare
	}
	send := func(method, path, body string) func() error {
		return func() error { return m.request(method, path, body) }
	}
	onNode := func(do func(string) error) func() error { return func() error { return do(n) } }
	onReplica := func(do func(string, string) error) func() error { return func() error { return do(v, n) } }
	onPool := func(do func(string, string) error) func() error { return func() error { return do(n, "") } }
	actions := []func() error{
		either(send(http.MethodPost, resource(v, n), "{}"), send(http.MethodPost, resource(v, n), `{"resource":{"flags":["DRBD_DISKLESS"]}}`)),
		send(http.MethodDelete, resource(v, n), ""),
		either(send(http.MethodPut, resource(v, n)+"/toggle-disk/diskful", ""), send(http.MethodPut, resource(v, n)+"/toggle-disk/diskless", "")),
		either(send(http.MethodPut, "nodes/"+n+"/restore", ""), send(http.MethodPut, "nodes/"+n+"/evacuate", "")),
		either(onReplica(m.Attach), onReplica(m.Detach)),
		either(onReplica(m.RepairReplica), onReplica([]func(string, string) error{m.FailDisk, m.Outdate}[m.rand.IntN(2)])),
		either(onNode(m.StartHost), onNode([]func(string) error{m.StopHost, m.DestroyHost}[m.rand.IntN(2)])),
		either(onPool(m.RepairPool), onPool(m.FailPool)),
		either(m.Balance, onNode([]func(string) error{m.LoseNode, m.EvictNode, m.DeleteNode}[m.rand.IntN(3)])),
		either(func() error { return m.Provision(sim.DefinitionSpec{Name: v, Volumes: tenGiB}, n) }, func() error { return m.DeleteDefinition(v) }),
		either(func() error { return m.AddSnapshot(v, "snap") }, func() error { return m.DeleteSnapshot(v, "snap") }),
		either(func() error { return m.RestoreSnapshot(v, "snap", "v3") }, func() error { return m.AddVolume(v, sim.VolumeSpec{Size: gib}) }),
		func() error { return m.AddNode(sim.NodeSpec{Name: n, Pools: []sim.PoolSpec{{Capacity: 40 * gib}}}) },
		either(onNode(m.JoinDRBD), onNode(m.CutDRBD)),
		func() error { return m.HangSatellite(n, !often && m.rand.IntN(2) == 0) },
		func() error { return m.SetSatelliteOnline(n, often) },
		func() error { return m.SetInUse(v, n, !often) },
		func() error { return m.FillPool(n, "", m.rand.Int64N(40*gib)) },
		func() error { m.clock.Step(time.Duration(m.rand.Int64N(int64(8 * time.Second)))); return nil },
		either(func() error { m.clock.Step(step); return nil }, func() error { m.RestartController(time.Second); return nil }),
		send(http.MethodGet, "view/resources", ""),
		send(http.MethodGet, "view/snapshots", ""),
	}
	fmt.Fprintln(&m.seen, actions[m.rand.IntN(len(actions))]())
}

var _ = Describe("Random use", func() {
	run := func(seed uint64) [sha256.Size]byte {
		m := &monkey{cluster: newMonkeyCluster(seed), rand: rand.New(rand.NewPCG(seed, 0))}
		latest := map[string]sim.Definition{}
		for _, d := range m.Definitions() {
			latest[d.Name] = d
		}
		m.Observe(func(change sim.Change) {
			if change.Before != nil {
				Expect(*change.Before).To(Equal(latest[change.Before.Name]), "seed %d", seed)
				delete(latest, change.Before.Name)
			}
			if change.After != nil {
				latest[change.After.Name] = *change.After
			}
		})
		for range 200 {
			m.act()
		}
		m.settle()
		Expect(m.Copies()).To(BeEmpty(), "seed %d", seed)
		Expect(latest).To(ConsistOf(m.Definitions()), "seed %d", seed)
		return sha256.Sum256([]byte(m.seen.String()))
	}

	It("comes to rest, hides no change from an observer, and gives the same replies every time", func() {
		for seed := range uint64(40) {
			Expect(run(seed)).To(Equal(run(seed)), "seed %d", seed)
		}
	})

	It("is safe from several goroutines", func() {
		c := newMonkeyCluster(1)
		var group sync.WaitGroup
		for seed := range uint64(4) {
			group.Go(func() {
				m := &monkey{cluster: c, rand: rand.New(rand.NewPCG(seed, 0))}
				for range 200 {
					m.act()
				}
			})
		}
		group.Wait()
		c.settle()
		Expect(c.Copies()).To(BeEmpty())
	})
})
