package process

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestProcess(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lab processes")
}

var _ = Describe("A group", func() {
	var (
		group *Group
		dir   string
	)
	start := func(script string) *Process {
		GinkgoHelper()
		p, err := group.Start("script", filepath.Join(dir, "script.log"), "/bin/sh", "-c", script)
		Expect(err).NotTo(HaveOccurred())
		return p
	}

	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		var err error
		group, err = NewGroup()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(group.Stop)
	})

	It("reports a crash with the end of the log", func() {
		Expect(start("echo address in use >&2; exit 2").WaitForCrash()).To(MatchError(And(
			HavePrefix("script ended with exit status 2"), HaveSuffix("script.log ends:\n  address in use"))))
	})

	It("does not take a kill or a stop for a crash", func() {
		killed, stopped := start("exec sleep 600"), start("exec sleep 600")
		killed.Kill()
		group.Stop()
		Expect(killed.WaitForCrash()).To(Succeed())
		Expect(stopped.WaitForCrash()).To(Succeed())
	})

	It("starts nothing once it is stopped", func() {
		group.Stop()
		Expect(group.Start("late", filepath.Join(dir, "late.log"), "true")).Error().To(MatchError(ContainSubstring("has been stopped")))
	})

	It("kills children and grandchildren when its owner's end of the pipe closes, as it does when the owner dies", func() {
		// The reader of a FIFO sees its end only when every writer is gone.
		fifo := filepath.Join(dir, "fifo")
		Expect(syscall.Mkfifo(fifo, 0o600)).To(Succeed())
		child := start("exec >'" + fifo + "'; sleep 600 & echo started; wait")
		reader, err := os.Open(fifo)
		Expect(err).NotTo(HaveOccurred())
		defer reader.Close()
		Expect(io.ReadFull(reader, make([]byte, len("started\n")))).Error().NotTo(HaveOccurred())

		Expect(group.lifeline.Close()).To(Succeed())
		Expect(child.WaitForCrash()).To(MatchError(ContainSubstring("signal: killed")))
		Expect(io.ReadAll(reader)).To(BeEmpty())
	})
})
