package ledger_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
)

const (
	balancer  = "BalanceResourcesEnabled"
	autoplace = "AutoplaceTarget"
)

func applied(props linstor.Props, change linstor.PropChange) linstor.Props {
	changed := linstor.Props{}
	maps.Copy(changed, props)
	maps.Copy(changed, change.Set)
	for _, key := range change.Delete {
		delete(changed, key)
	}
	return changed
}

// propsWith has a property of somebody else's, and the given one unless its value is empty.
func propsWith(key, value string) linstor.Props {
	props := linstor.Props{"Aux/owner": "shop"}
	if value != "" {
		props[key] = value
	}
	return props
}

func store(definition *linstor.Definition, record ledger.Volume) {
	record.Cluster = "team/prod"
	definition.Props = applied(definition.Props, record.Change(definition))
}

var earlierValues = []TableEntry{Entry("unset", ""), Entry(nil, "true"), Entry(nil, "True"), Entry(nil, "false"), Entry(nil, "FALSE"), Entry(nil, " no ")}

var _ = Describe("A closure", func() {
	DescribeTable("puts AutoplaceTarget back exactly", func(earlier string) {
		closure := ledger.Closure{Cluster: "team/prod", NodeName: "n1", AutoplaceTarget: earlier}
		node := &linstor.Node{Props: applied(propsWith(autoplace, earlier), closure.Close())}
		Expect(node.Props).To(HaveKeyWithValue(autoplace, "false"))

		stored, err := ledger.ReadClosure(node)
		Expect(err).NotTo(HaveOccurred())
		Expect(applied(node.Props, stored.Reopen(node))).To(Equal(propsWith(autoplace, earlier)))
	}, earlierValues)

	DescribeTable("leaves what a person has made of AutoplaceTarget since",
		func(since string) {
			node := &linstor.Node{Props: propsWith(autoplace, since)}
			node.Props[closureKey] = closureFormat1
			Expect(applied(node.Props, ledger.Closure{AutoplaceTarget: "True"}.Reopen(node))).To(Equal(propsWith(autoplace, since)))
		},
		Entry("deleted", ""), Entry("turned on", "yes"),
	)
})

var _ = Describe("A volume's record", func() {
	var definition *linstor.Definition
	BeforeEach(func() {
		definition = &linstor.Definition{Name: "pvc-db", UUID: "definition-uuid", Props: propsWith(balancer, "")}
	})

	DescribeTable("keeps the balancer off while it has a wanted count, and puts it back exactly", func(earlier string) {
		definition.Props = propsWith(balancer, earlier)
		store(definition, ledger.Volume{Wanted: 2})
		store(definition, ledger.Volume{Wanted: 2, Balancer: "not the caller's to set", Move: ledger.Move{To: "n3"}})
		Expect(definition.Props).To(HaveKeyWithValue(balancer, "false"))

		store(definition, ledger.Volume{})
		Expect(definition.Props).To(Equal(propsWith(balancer, earlier)))
	}, earlierValues)

	It("leaves what a person has made of the balancer since", func() {
		store(definition, ledger.Volume{Wanted: 2})
		definition.Props[balancer] = "true"
		store(definition, ledger.Volume{})

		Expect(definition.Props).To(Equal(propsWith(balancer, "true")))
	})

	It("stays for a tiebreaker or a shipment, without holding the balancer", func() {
		store(definition, ledger.Volume{Wanted: 2})
		for _, record := range []ledger.Volume{{Tiebreaker: ledger.Tiebreaker{Owed: true}}, {Shipment: ledger.Shipment{Snapshot: "nightly"}}} {
			store(definition, record)
			Expect(definition.Props).To(And(HaveKey(volumeKey), Not(HaveKey(balancer))))
		}
	})

	It("is dropped, with the balancer put back, from a volume that a snapshot has copied it to", func() {
		definition.Props = propsWith(balancer, "True")
		store(definition, ledger.Volume{Wanted: 2})
		restored := &linstor.Definition{UUID: "another-uuid", Props: definition.Props}
		Expect(ledger.ReadVolume(restored)).To(HaveField("UUID", "definition-uuid"))

		store(restored, ledger.Volume{})
		Expect(restored.Props).To(Equal(propsWith(balancer, "True")))
	})

	It("is dropped when damaged, with no guess at the balancer", func() {
		definition.Props = propsWith(balancer, "false")
		definition.Props[volumeKey] = "{"
		store(definition, ledger.Volume{})

		Expect(definition.Props).To(Equal(propsWith(balancer, "false")))
	})

	It("has one departure for each Machine, and does not change its copies", func() {
		first := ledger.Volume{}.WithDeparture(ledger.Departure{Machine: "a"}).WithDeparture(ledger.Departure{Machine: "b"})
		second := first.WithDeparture(ledger.Departure{Machine: "a", Floor: 1})

		Expect(first.Departures).To(ConsistOf(ledger.Departure{Machine: "a"}, ledger.Departure{Machine: "b"}))
		Expect(second.Departures).To(ConsistOf(ledger.Departure{Machine: "a", Floor: 1}, ledger.Departure{Machine: "b"}))
		_, found := second.Departure("c")
		Expect(found).To(BeFalse())
	})

	It("fits in a property with every field at its longest", func() {
		// A node's name is also a label's value. A refusal has LINSTOR's status, message and report numbers, each cut to length.
		node := func(i int) string { return fmt.Sprint(strings.Repeat("n", 61), 10+i) }
		name, uid := strings.Repeat("x", 48), strings.Repeat("u", 34)
		refusal := "LINSTOR answered 500 Internal Server Error: " + strings.Repeat(`Failed: "lvcreate" <`, 10) + " (error report " + strings.Repeat("0", 60) + ")"
		now := minute(0).Add(123456789)

		record := ledger.Volume{
			Cluster: strings.Repeat("c", 63) + "/" + strings.Repeat("c", 63), Wanted: 4,
			Move:       ledger.Move{From: node(0), To: node(1), Pool: name, Since: now, Percent: 100.0 / 3, Advanced: now, Troubled: now, Failure: refusal},
			Shipment:   ledger.Shipment{Snapshot: name, From: node(0), To: node(1), Pool: name, Since: now, Failure: refusal},
			Tiebreaker: ledger.Tiebreaker{Owed: true, To: node(2), Converting: true},
		}
		for i := range record.Wanted {
			record = record.WithDeparture(ledger.Departure{
				Machine: types.UID(fmt.Sprint(uid, 10+i)), Since: now, Pod: ledger.PodRunning, Followed: true, Retired: now, Floor: 1,
			})
		}
		for i := range 50 {
			record = record.WithRefusal(node(i), refusal, now)
		}
		refusals := slices.Clone(record.Refusals)
		definition.UUID, definition.Props = uid+"00", propsWith(balancer, "false")
		definition.Props = applied(definition.Props, record.Change(definition))

		Expect(len(definition.Props[volumeKey])).To(BeNumerically("<=", 4096))
		Expect(record.Refusals).To(Equal(refusals))
		Expect(ledger.ReadVolume(definition)).To(And(
			HaveField("Move", record.Move), HaveField("Shipment", record.Shipment), HaveField("Departures", record.Departures),
			HaveField("Refusals", HaveLen(len(refusals))),
		))
	})

	Describe("puts a node that has failed aside", func() {
		refused := func(record ledger.Volume, node string, at time.Time) string {
			reason, _ := record.Refused(node, at)
			return reason
		}

		It("for twice as long each time, up to 32 minutes", func() {
			var record ledger.Volume
			for i := range 100 {
				record = record.WithRefusal("n3", "no space", minute(0))
				end := minute(0).Add(30 * time.Second << min(i, 6))
				Expect(refused(record, "n3", end.Add(-1))).To(Equal("no space"))
				Expect(refused(record, "n3", end)).To(BeEmpty())
			}
			Expect(refused(record, "n4", minute(0))).To(BeEmpty())
		})

		It("and all others once six have just failed, for ever longer", func() {
			var record ledger.Volume
			for i := range 6 {
				Expect(refused(record, "fresh", minute(0))).To(BeEmpty())
				record = record.WithRefusal(fmt.Sprint("n", i), "no space", minute(0))
			}
			Expect(refused(record, "fresh", minute(0))).To(ContainSubstring("too many"))
			Expect(refused(record, "fresh", minute(1))).To(BeEmpty())

			record = record.WithRefusal("fresh", "no space", minute(1))
			Expect(refused(record, "fresh", minute(2).Add(-1))).To(Equal("no space"))
		})
	})
})
