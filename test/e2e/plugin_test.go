package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/test/lab"
)

// plugin is a copy of kubectl decant, which kubectl runs from outside the checkout.
type plugin struct {
	lab  *lab.Lab
	home string
}

type pluginOutcome struct {
	Code   int
	Output string
}

func installPlugin(l *lab.Lab) plugin {
	GinkgoHelper()
	p := plugin{lab: l, home: GinkgoT().TempDir()}
	program, err := os.ReadFile(filepath.Join(checkout, "bin/kubectl-decant"))
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(filepath.Join(p.home, "kubectl-decant"), program, 0o700)).To(Succeed())
	return p
}

func (p plugin) run(ctx context.Context, line string) pluginOutcome {
	cmd := exec.CommandContext(ctx, p.lab.Info.Kubectl, strings.Fields("decant "+line)...)
	cmd.Dir, cmd.Env = p.home, []string{"HOME=" + p.home, "PATH=" + p.home, "KUBECONFIG=" + p.lab.Info.ManagementKubeconfig}
	output, _ := cmd.CombinedOutput() // the exit code tells
	return pluginOutcome{Code: cmd.ProcessState.ExitCode(), Output: string(output)}
}

func exitWith(code int, pattern string) OmegaMatcher {
	return And(HaveField("Output", MatchRegexp(pattern)), HaveField("Code", code))
}

// describePlugin adds specs that change nothing, and so can share the lab of others. In its world, n1 has the only
// replica of the 2 GiB volume single, and the pool others has the volume scratch, which has no DRBD.
func describePlugin(shared func() *lab.Lab) {
	Describe("kubectl decant", func() {
		var decant plugin
		BeforeAll(func() { decant = installPlugin(shared()) })

		DescribeTable("plans", func(ctx SpecContext, line string, code int, pattern string) {
			Expect(decant.run(ctx, line)).To(exitWith(code, pattern))
		},
			EntryDescription("%[1]s with status %[2]d"),
			Entry(nil, "plan n1 --cluster lab", 0, `default/single +2 GiB +Copy +\w`),
			Entry(nil, "plan --rollout others", 2, `NotReplicable: default/scratch`),
			Entry(nil, "plan n1 --namespace kube-system", 1, `^error: no Machine in namespace kube-system`),
		)

		It("has the API server judge the shipped RBAC", func(ctx SpecContext) {
			Eventually(ctx, decant.run).WithArguments("check").Should(exitWith(0, `OK +permissions +service account decant-system/decant-manager`))
		})
	})
}
