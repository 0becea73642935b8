// Package e2e runs decant's binary in the lab, in real time.
package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/test/lab"
	"github.com/decant-project/decant/test/world"
)

const checkout = "../.."

// Patience is for a busy machine; no spec asserts how fast anything is.
const (
	stepPatience    = 2 * time.Minute
	rolloutPatience = 8 * time.Minute
)

func TestLab(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(stepPatience)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(GinkgoLogr)
	RunSpecs(t, "In the lab, with simulated hosts and a simulated LINSTOR", Label("lab"))
}

// Labs mostly wait, so `make test` runs several side by side. The long ones start first, to end with the rest.
const long = SpecPriority(1)

var _ = SynchronizedBeforeSuite(func(ctx SpecContext) {
	output, err := exec.CommandContext(ctx, "make", "-C", checkout, "lab-programs").CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
}, func() {})

func parseWorld(text string) *world.World {
	GinkgoHelper()
	w, err := world.Parse([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	return w
}

// startLab starts a lab that stops with the current spec or, from BeforeAll, with its container.
func startLab(ctx context.Context, w *world.World) *lab.Lab {
	GinkgoHelper()
	l, err := lab.Start(ctx, lab.Options{World: w, Dir: newLabDir(), Checkout: checkout, Progress: GinkgoWriter})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) {
		defer func() { Expect(l.Stop()).To(Succeed()) }()
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(kubectl(ctx, l, "get", "machines,nodeevacuations", "--output=wide"))
		}
		Expect(managerLogLines(l.Dir)).NotTo(ContainElement(ContainSubstring("is forbidden: User")), "the shipped RBAC must suffice")
	})
	return l
}

// newLabDir returns a folder that is kept only after a failure.
func newLabDir() string {
	GinkgoHelper()
	dir, err := os.MkdirTemp("", "decant-lab-")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		if !CurrentSpecReport().Failed() {
			Expect(os.RemoveAll(dir)).To(Succeed())
			return
		}
		lines := managerLogLines(dir)
		AddReportEntry("The lab's logs are in "+dir, strings.Join(lines[max(0, len(lines)-40):], "\n"))
	})
	return dir
}

func managerLogLines(dir string) []string {
	GinkgoHelper()
	paths, err := filepath.Glob(filepath.Join(dir, "manager*.log"))
	Expect(err).NotTo(HaveOccurred())
	var lines []string
	for _, path := range paths {
		content, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		lines = append(lines, strings.Split(string(content), "\n")...)
	}
	return lines
}

// kubectl runs against the management cluster. If it fails, the error holds what it printed.
func kubectl(ctx context.Context, l *lab.Lab, arguments ...string) (string, error) {
	arguments = append([]string{"--kubeconfig", l.Info.ManagementKubeconfig, "--cache-dir", filepath.Join(l.Dir, "kubectl-cache")}, arguments...)
	output, err := exec.CommandContext(ctx, l.Info.Kubectl, arguments...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return string(output), nil
}
