package contract

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/test/linstorsim"
)

// machines does what LINSTOR's API cannot.
type machines interface {
	// closePort cuts a node off from its peers on a volume's port.
	closePort(ctx context.Context, node string, port int)
	openPort(ctx context.Context, node string, port int)
	// use makes the node Primary and writes new data. release may be called when it is not.
	use(ctx context.Context, v volume, node string)
	release(ctx context.Context, v volume, node string)
	// sameData compares two disks, below DRBD.
	sameData(ctx context.Context, v volume, a, b string) bool
	// interruptDelete deletes a replica, and kills the controller once that has set DRBD_DELETE.
	interruptDelete(ctx context.Context, v volume, node string)
	// stallShipments decides whether the shipments to a node stop partway.
	stallShipments(ctx context.Context, node string, stalled bool)
	restartController(ctx context.Context)
}

func needNodeShell() {
	if *linstorURL != "" && *nodeShell == "" {
		Skip("it needs NODE_SHELL, to write to a volume or close its port")
	}
}

func needKillController() {
	if *linstorURL != "" && *killController == "" {
		Skip("it needs KILL_CONTROLLER")
	}
}

// cut closes the volume's port on a node, until join is called or the spec ends.
func (v volume) cut(ctx context.Context, node string, port int) (join func(context.Context)) {
	GinkgoHelper()
	join = func(ctx context.Context) { hosts.openPort(ctx, node, port) }
	DeferCleanup(join)
	hosts.closePort(ctx, node, port)
	return join
}

// use writes to the volume on a node, which stays Primary until it is released or the spec ends.
func (v volume) use(ctx context.Context, node string) {
	GinkgoHelper()
	DeferCleanup(func(ctx context.Context) { hosts.release(ctx, v, node) })
	hosts.use(ctx, v, node)
	Eventually(ctx, v.devices).Should(HaveKeyWithValue(node, HaveField("InUse", true)))
}

// realHosts works through NODE_SHELL and KILL_CONTROLLER.
type realHosts struct{}

// writtenMiB leaves room in a volume of sizeKiB, whose end has DRBD's metadata.
const writtenMiB = 12

// run takes a command as the user's shell would, since it may have arguments of its own.
func run(ctx context.Context, command string, args ...string) string {
	GinkgoHelper()
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", command + ` "$@"`, "sh"}, args...)...)
	// Tests run in their own directory, but a relative path is meant from where make was called.
	cmd.Dir = "../.."
	cmd.Stderr, cmd.WaitDelay = &complaints, time.Second
	out, err := cmd.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		Fail(fmt.Sprintf("%s %q: %v: %s", command, args, err, &complaints))
	}
	return string(out)
}

func table(port int) string { return fmt.Sprintf("inet decant_contract_%d", port) }

func (realHosts) closePort(ctx context.Context, node string, port int) {
	GinkgoHelper()
	run(ctx, *nodeShell, node, fmt.Sprintf("nft 'add table %[1]s; add chain %[1]s closed { type filter hook input priority -10; }; "+
		"add rule %[1]s closed tcp dport %[2]d drop; add rule %[1]s closed tcp sport %[2]d drop'", table(port), port))
}

func (realHosts) openPort(ctx context.Context, node string, port int) {
	GinkgoHelper()
	// Adding it first makes the deletion safe to repeat.
	run(ctx, *nodeShell, node, fmt.Sprintf("nft 'add table %[1]s; delete table %[1]s'", table(port)))
}

func (realHosts) use(ctx context.Context, v volume, node string) {
	GinkgoHelper()
	devices, err := v.devices(ctx)
	Expect(devices[node].path, err).To(HavePrefix("/dev/drbd"))
	run(ctx, *nodeShell, node, fmt.Sprintf("drbdsetup primary %s && dd if=/dev/urandom of=%s bs=1M count=%d iflag=fullblock oflag=direct conv=nocreat,fsync",
		v.name, devices[node].path, writtenMiB))
}

func (realHosts) release(ctx context.Context, v volume, node string) {
	GinkgoHelper()
	run(ctx, *nodeShell, node, "drbdsetup secondary "+v.name)
}

func (realHosts) sameData(ctx context.Context, v volume, a, b string) bool {
	GinkgoHelper()
	devices, err := v.devices(ctx)
	Expect(err).NotTo(HaveOccurred())
	sum := func(node string) string {
		GinkgoHelper()
		// Only a read that succeeds gives a sum, or two that fail would be equal.
		read := fmt.Sprintf("dd if=%s bs=1M count=%d iflag=direct", devices[node].backing, writtenMiB)
		out := run(ctx, *nodeShell, node, read+" | cksum")
		Expect(strings.Fields(out)).To(HaveExactElements(Not(BeEmpty()), fmt.Sprint(writtenMiB<<20)), "%s on %s", read, node)
		return out
	}
	return sum(a) == sum(b)
}

func (realHosts) interruptDelete(ctx context.Context, v volume, node string) {
	GinkgoHelper()
	ended := v.startDelete(ctx, node)
	run(ctx, *killController)
	if err := <-ended; err == nil {
		Skip("the delete ended before KILL_CONTROLLER took effect")
	}
}

// startDelete returns once the replica has DRBD_DELETE, or the call has ended.
func (v volume) startDelete(ctx context.Context, node string) <-chan error {
	GinkgoHelper()
	ended := make(chan error, 1)
	go func() {
		_, err := api.send(ctx, http.MethodDelete, v.pathOn(node), "")
		ended <- err
	}()
	Eventually(ctx, func() bool {
		replica, _ := get[viewedResource](ctx, api, v.pathOn(node))
		return slices.Contains(replica.Flags, "DRBD_DELETE") || len(ended) > 0
	}).WithPolling(10 * time.Millisecond).Should(BeTrue())
	return ended
}

type simulatedHosts struct{ *linstorsim.Server }

func (s simulatedHosts) closePort(_ context.Context, node string, _ int) {
	Expect(s.CutDRBD(node)).To(Succeed())
}

func (s simulatedHosts) openPort(_ context.Context, node string, _ int) {
	Expect(s.JoinDRBD(node)).To(Succeed())
}

func (s simulatedHosts) use(_ context.Context, v volume, node string) {
	Expect(s.SetInUse(v.name, node, true)).To(Succeed())
}

func (s simulatedHosts) release(_ context.Context, v volume, node string) {
	Expect(s.SetInUse(v.name, node, false)).To(Succeed())
}

func (s simulatedHosts) sameData(_ context.Context, v volume, a, b string) bool {
	truth, _ := s.Definition(v.name)
	return slices.Contains(truth.GoodNodes(), a) && slices.Contains(truth.GoodNodes(), b)
}

// interruptDelete hangs the satellite, so that the delete cannot win the race.
func (s simulatedHosts) interruptDelete(ctx context.Context, v volume, node string) {
	Expect(s.HangSatellite(node, true)).To(Succeed())
	ended := v.startDelete(ctx, node)
	s.RestartController(0)
	Expect(<-ended).To(HaveOccurred())
	Expect(s.HangSatellite(node, false)).To(Succeed())
}

func (realHosts) stallShipments(ctx context.Context, node string, stalled bool) {
	GinkgoHelper()
	const name = "inet decant_contract_shipments"
	rules := "add table %[1]s; delete table %[1]s"
	if stalled {
		rules = "add table %[1]s; add chain %[1]s stalled { type filter hook input priority -10; }; " +
			"add rule %[1]s stalled tcp dport 12000-12999 quota over 3 mbytes drop"
	}
	run(ctx, *nodeShell, node, "nft '"+fmt.Sprintf(rules, name)+"'")
}

func (realHosts) restartController(ctx context.Context) {
	GinkgoHelper()
	run(ctx, *killController)
}

func (s simulatedHosts) stallShipments(_ context.Context, node string, stalled bool) {
	Expect(s.StallShipments(node, stalled)).To(Succeed())
}

func (s simulatedHosts) restartController(context.Context) { s.RestartController(0) }
