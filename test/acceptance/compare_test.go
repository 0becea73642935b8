package acceptance

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/test/world"
)

var _ = Describe("A volume that a writer has used", Ordered, func() {
	var (
		c      *cluster
		v      *volume
		logged *journal
		data   []byte
	)
	// replicaWith returns a replica whose disk is a file with that content.
	replicaWith := func(node string, content []byte) replica {
		GinkgoHelper()
		r := replica{Node: node}
		r.Layer.DRBD.Volumes = slices.Grow(r.Layer.DRBD.Volumes, 1)[:1]
		r.Layer.DRBD.Volumes[0].BackingDevice = filepath.Join(GinkgoT().TempDir(), "disk")
		Expect(os.WriteFile(r.backingDevice(), content, 0o600)).To(Succeed())
		return r
	}
	flipped := func(offset int) []byte {
		changed := slices.Clone(data)
		changed[offset] ^= 1
		return changed
	}

	BeforeAll(func(ctx context.Context) {
		dir := filepath.Join(GinkgoT().TempDir(), `it's a "folder" $HOME`)
		c = &cluster{shell: shell{command: localShell, dir: dir}}
		v = &volume{Volume: world.Volume{Name: "v", UsedOn: "n1"}, device: dir + ".disk", created: time.Now()}
		Expect(os.WriteFile(v.device, make([]byte, allBlocks*blockSize), 0o600)).To(Succeed())
		var err error
		v.fill, err = c.shell.fill(ctx, "n1", v)
		Expect(err).NotTo(HaveOccurred())

		// The pod starts twice, and each start is asked for twice.
		for writes := 1; writes <= 2; writes++ {
			Expect(c.shell.startWriter(ctx, "n1", v)).To(Succeed())
			Expect(c.shell.startWriter(ctx, "n1", v)).To(Succeed())
			Eventually(func() int {
				log, _ := os.ReadFile(filepath.Join(dir, "pvc-v.log"))
				return strings.Count(string(log), "\n")
			}, time.Minute, quickPoll).Should(BeNumerically(">=", writes))
			Expect(c.shell.stopWriter(ctx, "n1", v)).To(Succeed())
		}
		journals, err := c.shell.collectJournals(ctx, on("n1"))
		Expect(err).NotTo(HaveOccurred())
		logged = journals["pvc-v"]
		Expect(len(logged.synced)).To(BeNumerically(">=", 2))
		data, err = os.ReadFile(v.device)
		Expect(err).NotTo(HaveOccurred())
	})

	It("passes if every replica has everything", func(ctx context.Context) {
		Expect(c.compareReplicas(ctx, v, logged, []replica{replicaWith("n1", data), replicaWith("n2", data)})).To(Succeed())
	})

	It("fails for one wrong bit in the last write on one replica", func(ctx context.Context) {
		last := slices.Max(slices.Collect(maps.Keys(logged.synced)))
		err := c.compareReplicas(ctx, v, logged, []replica{replicaWith("n1", data), replicaWith("n2", flipped((last+1)*blockSize-1))})
		Expect(err).To(MatchError(errDataLost))
		Expect(err).To(MatchError(HavePrefix("data lost on n2: 1 of ")))
	})

	It("fails for one wrong bit in the data from before", func(ctx context.Context) {
		err := c.compareReplicas(ctx, v, logged, []replica{replicaWith("n1", flipped(fillBlocks*blockSize-1))})
		Expect(err).To(MatchError("data lost on n1: the data from before the move differs"))
	})

	It("fails for a replica that is cut short, and for none at all", func(ctx context.Context) {
		Expect(c.compareReplicas(ctx, v, logged, []replica{replicaWith("n1", data[:fillBlocks*blockSize])})).To(MatchError(errDataLost))
		Expect(c.compareReplicas(ctx, v, logged, nil)).To(MatchError(errDataLost))
		Expect(c.compareReplicas(ctx, v, logged, []replica{{Node: "n1"}})).To(MatchError(ContainSubstring("there is no device")))
	})

	It("fails if the writer has logged nothing", func(ctx context.Context) {
		Expect(c.compareReplicas(ctx, v, &journal{}, []replica{replicaWith("n1", data)})).To(MatchError(ContainSubstring("no write")))
	})

	It("fails if a write has", func(ctx context.Context) {
		local := shell{command: localShell, dir: GinkgoT().TempDir()}
		Expect(local.startWriter(ctx, "n1", &volume{Volume: v.Volume, device: "/dev/full", created: time.Now()})).To(Succeed())
		Eventually(os.ReadFile, time.Minute, quickPoll).WithArguments(filepath.Join(local.dir, "pvc-v.log")).ShouldNot(BeEmpty())
		journals, err := local.collectJournals(ctx, on("n1"))
		Expect(err).NotTo(HaveOccurred())
		Expect(journals["pvc-v"].synced).To(BeEmpty())
		both := &journal{synced: logged.synced, failed: journals["pvc-v"].failed}
		Expect(c.compareReplicas(ctx, v, both, []replica{replicaWith("n1", data)})).To(MatchError(ContainSubstring("writes failed")))
	})

	It("gets no writer where its device is missing", func(ctx context.Context) {
		Expect(c.shell.startWriter(ctx, "n1", &volume{Volume: v.Volume, device: v.device + ".none"})).To(MatchError(ContainSubstring("opening")))
	})
})

var _ = Describe("Logs", func() {
	It("are refused if two writers claim one block", func() {
		journals := map[string]*journal{}
		Expect(readJournals(journals, "n1", "log pvc-v.log\nwrote 7 1\n\x00\x00wrote 8 2\n")).To(Succeed())
		Expect(journals["pvc-v"].synced).To(Equal(map[int]string{7: "1", 8: "2"}))
		Expect(readJournals(journals, "n2", "log pvc-v.log\nwrote 8 3\n")).To(MatchError(ContainSubstring("repeats a block")))
	})
})
