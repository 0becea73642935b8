package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/decant-project/decant/test/lab"
)

var _ = Describe("bin/lab", Ordered, func() {
	// Under a policy that is in force, the API server would refuse to delete the Machines that no manager has hooked.
	const smallWorld = `
manager: false
policy: {observeOnly: true}
pools: [{name: workers, nodes: [n1]}, {name: others, nodes: [n2]}]
volumes: [{name: db, replicas: [n2], usedOn: n2}, {name: archive, replicas: [n1]}]
`
	var dir string

	start := func(arguments ...string) *gexec.Session {
		GinkgoHelper()
		command := exec.Command(filepath.Join(checkout, "bin/lab"), append([]string{"--dir", dir}, arguments...)...)
		session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		return session
	}
	up := func(command, worldFile string) *gexec.Session {
		GinkgoHelper()
		path := filepath.Join(GinkgoT().TempDir(), "world.yaml")
		Expect(os.WriteFile(path, []byte(worldFile), 0o600)).To(Succeed())
		session := start(command, "--exit-with-parent", "--world", path)
		DeferCleanup(func() { session.Terminate().Wait(stepPatience) })
		return session
	}
	expectExit := func(session *gexec.Session, status int, message string) {
		GinkgoHelper()
		Eventually(session).Should(gexec.Exit(status))
		Expect(string(session.Out.Contents()) + string(session.Err.Contents())).To(ContainSubstring(message))
	}
	// Every program of a lab has the lab's folder in its arguments.
	programs := func(ctx context.Context) []string {
		GinkgoHelper()
		all, err := exec.CommandContext(ctx, "ps", "-A", "-ww", "-o", "args=").Output()
		Expect(err).NotTo(HaveOccurred())
		var found []string
		for line := range strings.Lines(string(all)) {
			if strings.Contains(line, dir) {
				found = append(found, line)
			}
		}
		return found
	}

	BeforeAll(func() { dir = newLabDir() })

	It("names the field of a mistake in the world file", func() {
		expectExit(up("up", strings.Replace(smallWorld, "usedOn: n2", "usedOn: n9", 1)), 1, "volumes[0].usedOn")
	})

	It("says when no lab is running", func() {
		expectExit(start("verdict"), 1, "no lab is running in "+dir)
	})

	Context("with a lab running", func() {
		var running *gexec.Session
		var info lab.Info

		BeforeAll(func() {
			running = up("up", smallWorld)
			Eventually(running).WithTimeout(rolloutPatience).Should(gbytes.Say("The lab is ready"))
			content, err := os.ReadFile(filepath.Join(dir, "lab.json"))
			Expect(err).NotTo(HaveOccurred())
			Expect(json.Unmarshal(content, &info)).To(Succeed())
		})

		It("publishes a way into the workload cluster", func(ctx SpecContext) {
			pods := exec.CommandContext(ctx, info.Kubectl, "--kubeconfig", info.WorkloadKubeconfig, "--cache-dir", GinkgoT().TempDir(), "get", "pods")
			Expect(pods.Output()).To(MatchRegexp(`db-0 +1/1 +Running`))
		})

		It("keeps a second lab out of its folder", func() {
			expectExit(up("up", smallWorld), 1, "another lab is running in "+dir)
			Expect(filepath.Join(dir, "lab.json")).To(BeARegularFile())
		})

		DescribeTable("answers", func(command string, status int, message string) {
			expectExit(start(strings.Fields(command)...), status, message)
		},
			EntryDescription("%s with status %d and %q"),
			Entry(nil, "roll", 1, "roll POOL"),
			Entry(nil, "roll nobody", 1, `"nobody"`),
			Entry(nil, "node-down n9", 1, `"n9"`),
			Entry(nil, "satellite-down n9", 1, `"n9"`),
			Entry(nil, "node-down n2", 0, "n2 is down"),
			Entry(nil, "node-up n2", 0, "n2 is up"),
			Entry(nil, "satellite-down n2", 0, "n2 is stopped"),
			Entry(nil, "satellite-up n2", 0, "n2 is started"),
			Entry(nil, "cut-drbd n9", 1, `"n9"`),
			Entry(nil, "cut-drbd n2", 0, "n2 are cut"),
			Entry(nil, "join-drbd n2", 0, "n2 are joined"),
			Entry(nil, "verdict", 0, "No promise was broken"),
		)

		It("gives a failing verdict once a rollout without decant has destroyed a volume", func() {
			expectExit(start("roll", "workers"), 0, "rolling")
			Eventually(func() *gexec.Session { return start("verdict").Wait(stepPatience) }).WithTimeout(rolloutPatience).Should(gexec.Exit(1))
			expectExit(start("verdict"), 1, "pvc-archive")
		})

		It("leaves no program behind when it is killed", func(ctx SpecContext) {
			Expect(programs(ctx)).To(ContainElement(ContainSubstring("kube-apiserver")))
			running.Kill()
			Eventually(ctx, programs).Should(BeEmpty())
			expectExit(start("verdict"), 1, "no lab is running in "+dir)
		})
	})

	It("starts in the folder of a killed lab, and leaves no program behind when it is interrupted on the way", func(ctx SpecContext) {
		starting := up("demo", smallWorld)
		Eventually(ctx, programs).Should(ContainElement(ContainSubstring("kube-apiserver")))
		expectExit(starting.Signal(syscall.SIGINT), 130, "interrupted")
		Expect(programs(ctx)).To(BeEmpty())
		Expect(filepath.Join(dir, "lab.json")).NotTo(BeAnExistingFile())
	})
})
