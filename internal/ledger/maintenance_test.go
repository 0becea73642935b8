package ledger_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/test/fuzz"
)

// Clusters hold values like these too. Add to them, and never edit them.
const (
	maintenanceKey = "decant.cluster.x-k8s.io/maintenance"
	triggerKey     = "decant.cluster.x-k8s.io/trigger"
	stopKey        = "decant.cluster.x-k8s.io/stopped"

	maintenanceFormat1 = `{"v":1,"cluster":"team/prod","request":"firmware","requestor":"ops","id":"request-uid","admitted":"2026-03-01T12:01:00Z",` +
		`"cordoned":true,"waited":"2026-03-01T12:02:00Z","drain":{"spec":"0a1b2c","started":"2026-03-01T12:03:00Z","pods":7,"evictions":5,` +
		`"failure":"refused","ended":"2026-03-01T12:04:00Z"},"ready":"2026-03-01T12:05:00Z","withdrawn":"2026-03-01T12:06:00Z"}`
	rebootFormat1 = `{"v":1,"cluster":"team/prod","request":"firmware","requestor":"ops","id":"request-uid","admitted":"2026-03-01T12:01:00Z",` +
		`"ready":"2026-03-01T12:05:00Z","bootID":"boot-1","wasReady":true,"rebooted":"2026-03-01T12:05:30Z","shared":true,"released":"2026-03-01T12:06:00Z"}`
	triggerFormat1 = `{"v":1,"admitted":"2026-03-01T12:01:00Z","overruled":"2026-03-01T12:02:00Z"}`
	stopFormat1    = `{"v":1,"uid":"vm-uid","node":"n1","runStrategy":"Manual","early":true,"starting":true}`
)

func readMaintenance(raw string) (*ledger.Maintenance, error) {
	return ledger.ReadMaintenance(map[string]string{maintenanceKey: raw})
}

func readTrigger(raw string) (ledger.Trigger, error) {
	return ledger.ReadTrigger(map[string]string{triggerKey: raw})
}

func readStop(raw string) (*ledger.Stop, error) {
	return ledger.ReadStop(map[string]string{stopKey: raw})
}

func rewriter[T interface{ Annotations() map[string]string }](key string, read func(string) (T, error)) func(string) (string, error) {
	return func(raw string) (string, error) {
		value, err := read(raw)
		if err != nil {
			return "", err
		}
		return value.Annotations()[key], nil
	}
}

var _ = DescribeTable("Format 1 opens whole", func(stored string, rewrite func(string) (string, error)) {
	Expect(rewrite(stored)).To(MatchJSON(stored))
	Expect(rewrite(`{"v":2}`)).Error().To(MatchError(ledger.ErrNewerFormat))
},
	Entry("for a node's maintenance", maintenanceFormat1, rewriter(maintenanceKey, readMaintenance)),
	Entry("for one whose reboot is awaited", rebootFormat1, rewriter(maintenanceKey, readMaintenance)),
	Entry("for what triggers remember", triggerFormat1, rewriter(triggerKey, readTrigger)),
	Entry("for a stopped VM", stopFormat1, rewriter(stopKey, readStop)),
)

func FuzzMaintenance(f *testing.F) {
	fuzz.Strings(f, []string{maintenanceFormat1, `{"v":1}`}, func(g Gomega, raw string) {
		if slot, ok := checkValue(g, raw, readMaintenance, rewriter(maintenanceKey, readMaintenance)); ok {
			g.Expect([]string{slot.Cluster, slot.Request, slot.Requestor, string(slot.ID)}).NotTo(ContainElement(""))
		}
	})
}

func FuzzTrigger(f *testing.F) {
	fuzz.Strings(f, []string{triggerFormat1}, func(g Gomega, raw string) { checkValue(g, raw, readTrigger, rewriter(triggerKey, readTrigger)) })
}

func FuzzStop(f *testing.F) {
	fuzz.Strings(f, []string{stopFormat1}, func(g Gomega, raw string) { checkValue(g, raw, readStop, rewriter(stopKey, readStop)) })
}
