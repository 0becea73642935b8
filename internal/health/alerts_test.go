package health_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const alertRules = `
groups:
  - name: test
    rules:
      - {alert: Watchdog, expr: vector(1)}
      - {alert: DecantEvacuationStalled, expr: vector(1), labels: {severity: critical}}
      - {alert: DiskSlow, expr: vector(1), labels: {severity: warning, team: 'a"b'}}
      - {alert: ReplicaDown, expr: vector(1), labels: {severity: critical, namespace: shop}}
      - {alert: NotYet, expr: vector(1), for: 1h, labels: {severity: page}}
`

// startPrometheus returns the address of a real one, which serves under a path.
func startPrometheus() string {
	GinkgoHelper()
	if _, err := exec.LookPath("prometheus"); err != nil {
		Skip("there is no prometheus on the PATH")
	}
	dir, free := GinkgoT().TempDir(), httptest.NewServer(nil)
	free.Close()
	Expect(os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(alertRules), 0o600)).To(Succeed())
	Expect(os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte("{global: {evaluation_interval: 200ms}, rule_files: [rules.yaml]}"), 0o600)).To(Succeed())
	server := exec.Command("prometheus", "--web.route-prefix=/metrics-ui", "--web.listen-address="+free.Listener.Addr().String()) //nolint:gosec,noctx // It outlives this node.
	server.Dir, server.Stderr = dir, GinkgoWriter
	Expect(server.Start()).To(Succeed())
	DeferCleanup(func() {
		Expect(server.Process.Kill()).To(Succeed())
		Expect(server.Wait()).To(MatchError("signal: killed"))
	})
	return free.URL + "/metrics-ui/"
}

var _ = Describe("A gate on the alerts of a real Prometheus", Ordered, func() {
	var address string
	on := func(fields string) string { return fmt.Sprintf("alerts: {url: %q, %s}", address, fields) }
	BeforeAll(func() {
		address = startPrometheus()
		Eventually(look).WithArguments(on("")).WithTimeout(2 * time.Minute).WithPolling(200 * time.Millisecond).
			Should(HaveField("Holds", ContainSubstring("ReplicaDown")))
	})

	DescribeTable("counts",
		func(fields string, want OmegaMatcher) { Expect(look(on(fields))).To(want) },
		Entry("all that fire, but for the watchdog and decant's own", "", holds("Prometheus is firing DiskSlow, ReplicaDown")),
		Entry("those that match every label", "match: {severity: 'critical|warning', namespace: shop}", holds("Prometheus is firing ReplicaDown")),
		Entry("those that match as people type", "match: {'severity ': ' page | Critical | none'}", holds("Prometheus is firing ReplicaDown")),
		Entry("no partial match", "match: {alertname: Replica}", passes()),
		Entry("none that is only pending", "match: {severity: page}", passes()),
		Entry("none that any label ignores", "ignore: {severity: warning, alertname: 'Replica.*'}", passes()),
		Entry("a quote as text", `match: {team: 'a"b'}`, holds("Prometheus is firing DiskSlow")),
		Entry("PromQL as text", `match: {team: 'x",team!="'}`, passes()),
	)

	It("does not pass at the wrong path", func() {
		Expect(look(fmt.Sprintf("alerts: {url: %q}", address+"nowhere"))).To(isUnknown("asking Prometheus for /metrics-ui/nowhere/api/v1/query, the answer was 404 Not Found"))
	})
})

var _ = DescribeTable("A gate on alerts holds, and shows none of the reply, for",
	func(reply http.HandlerFunc, want OmegaMatcher) {
		server := httptest.NewServer(reply)
		defer server.Close()
		Expect(look(fmt.Sprintf("alerts: {url: %q}", server.URL))).To(want)
	},
	Entry("an error", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "hunter2", http.StatusUnauthorized) },
		isUnknown("asking Prometheus for /api/v1/query, the answer was 401 Unauthorized")),
	Entry("a redirect", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/hunter2", http.StatusFound) },
		isUnknown("asking Prometheus for /api/v1/query, the answer was 302 Found")),
	Entry("a web page", saying("<html>hunter2</html>"), isUnknown(notPrometheus)),
	Entry("other JSON", saying(`{"status": "success"}`), isUnknown(notPrometheus)),
	Entry("a reply that is too long", saying(strings.Repeat(" ", 1<<20)+`{"status": "success", "data": {"resultType": "vector"}}`), isUnknown(notPrometheus)),
	Entry("a partial reply", saying(`{"status": "success", "warnings": ["hunter2"], "data": {"resultType": "vector", "result": []}}`),
		isUnknown("the reply of Prometheus has warnings, so it may be incomplete")),
	Entry("a name that is no name", saying(`{"status": "success", "data": {"resultType": "vector", "result": [{"metric": {"alertname": "hunter2\u001b[2J"}}]}}`),
		holds("Prometheus is firing an alert")),
	Entry("another protocol", func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "SSH-2.0-hunter2\r\n")
		}
	}, isUnknown("asking Prometheus: there was no HTTP reply; check the address and the port")),
)

const notPrometheus = "the reply is not that of a Prometheus query, or has more than 1 MiB"

func saying(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}
