package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("kubectl decant", func() {
	It("plans, reports and checks, run by kubectl from outside the checkout", func(ctx SpecContext) {
		l := startLab(ctx, parseWorld(`
syncRate: 1Mi
pools: [{name: workers, nodes: [n1, n2]}]
volumes: [{name: db, size: 10Gi, replicas: [n1]}, {name: scratch, replicas: [n2], noDRBD: true}]`))

		home := GinkgoT().TempDir()
		program, err := os.ReadFile(filepath.Join(checkout, "bin/kubectl-decant"))
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(filepath.Join(home, "kubectl-decant"), program, 0o700)).To(Succeed())
		type outcome struct {
			Code   int
			Output string
		}
		decant := func(ctx context.Context, line string) outcome {
			cmd := exec.CommandContext(ctx, l.Info.Kubectl, strings.Fields("decant "+line)...)
			cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + home, "KUBECONFIG=" + l.Info.ManagementKubeconfig}
			output, _ := cmd.CombinedOutput() // the exit code tells
			return outcome{Code: cmd.ProcessState.ExitCode(), Output: string(output)}
		}
		exit := func(code int, pattern string) OmegaMatcher {
			return And(HaveField("Output", MatchRegexp(pattern)), HaveField("Code", code))
		}

		Expect(decant(ctx, "plan n1 --cluster lab")).To(exit(0, `default/db +10 GiB +Copy +n2`))
		Expect(decant(ctx, "plan --rollout workers")).To(exit(2, `NotReplicable: default/scratch`))
		Expect(decant(ctx, "plan n1 --namespace kube-system")).To(exit(1, `^error: no Machine in namespace kube-system`))

		// The real API server judges the shipped RBAC.
		Eventually(ctx, decant).WithArguments("check").Should(exit(0, `OK +permissions +service account decant-system/decant-manager`))

		machine, err := l.MachineOf(ctx, "n1")
		Expect(err).NotTo(HaveOccurred())
		Expect(l.Management.Client.Delete(ctx, machine)).To(Succeed())
		Eventually(ctx, decant).WithArguments("status").Should(exit(0, `(?s)n1: InProgress.*default/db +10 GiB +n2 +Syncing`))
	})
})
