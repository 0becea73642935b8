package cli_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/api/v1alpha1"
)

// busy has one node in each state.
func busy() *desk {
	GinkgoHelper()
	d := parse(`
syncRate: 100Mi
pools: [{name: workers, nodes: [n1, n2, n3, n4, n5, n6]}]
volumes:
  - {name: done, replicas: [n1]}
  - {name: orders, size: 40Gi, replicas: [n2, n5], usedOn: n2}
  - {name: search, size: 20Gi, replicas: [n2]}
  - {name: queued, size: 8Gi, replicas: [n3]}
  - {name: scratch, replicas: [n4], noDRBD: true}`)
	d.install()
	d.ScaleDown("n1")
	d.RunUntil(func() bool { return d.Machine("n1") == nil })
	for _, node := range []string{"n2", "n3", "n4"} {
		d.ScaleDown(node)
		d.Run(time.Minute)
	}
	return d
}

const oneCopy = `
syncRate: 100Mi
pools: [{name: workers, nodes: [n1, n2]}]
volumes: [{name: db, size: 50Gi, replicas: [n1]}]`

// watchFor ends a watch after that many waits, and calls each before that.
func (d *desk) watchFor(waits int, each func(wait int)) {
	wait := 0
	d.onWait = func() {
		if wait++; wait > waits {
			d.stop()
		} else if each != nil {
			each(wait)
		}
	}
}

var _ = Describe("status", func() {
	It("gives scripts an empty list of nodes for a cluster at rest", func() {
		d := parse(oneCopy)
		d.install()
		Expect(d.run("status", "-o", "json").Out).To(ContainSubstring(`"nodes": []`))
	})

	It("says when the manager is not running, and promises no end then", func() {
		d := parse(oneCopy)
		manager := d.install()
		d.ScaleDown("n1")
		d.Run(2 * time.Minute)
		Expect(d.run("status").Out).To(And(ContainSubstring("MiB/s"), Not(ContainSubstring("not running"))))
		manager.Status.AvailableReplicas = 0
		Expect(d.Rig.Management.Status().Update(context.Background(), manager)).To(Succeed())
		Expect(d.run("status")).To(exit(0, "the manager is not running", "time left unknown"))
	})

	It("speaks only of the node that it is asked about", func() {
		Expect(busy().run("status", "n6")).To(exit(0, "no removal or maintenance for n6"))
	})

	It("does not warn of what was so when a removal ended", func() {
		d := parse("policy: {minReplicas: 1}\npools: [{name: workers, nodes: [n1, n2, n3]}]\nvolumes: [{name: db, replicas: [n1, n2, n3]}]")
		d.ScaleDown("n1")
		d.Run(10 * time.Minute)
		Expect(d.run("status").Out).NotTo(ContainSubstring("2 of 3"))
		Expect(d.run("status", "n1")).To(exit(0, "At that time: default/db is left with 2 of 3"))
	})

	It("shows the blocked first, then progress, the queue and what is done", func() {
		d := busy()
		expectGolden("status", d.run("status"), 0)
		expectGolden("status-json", d.run("status", "n2", "-o", "json"), 0)
		d.narrow()
		expectGolden("status-narrow", d.run("status"), 0)
		Expect(d.writes).To(BeEmpty())
	})

	It("keeps long names within 80 columns", func() {
		d := parse(`
syncRate: 100Mi
pools: [{name: workers, nodes: [prod-eu-west-workers-7d9f8c6b5-x7k2p, prod-eu-west-workers-7d9f8c6b5-q4m8z]}]
volumes: [{name: data-postgres-orders-primary-cluster-0, size: 50Gi, replicas: [prod-eu-west-workers-7d9f8c6b5-x7k2p]}]`)
		d.ScaleDown("prod-eu-west-workers-7d9f8c6b5-x7k2p")
		d.Run(time.Minute)
		d.narrow()
		out := d.run("status").Out
		Expect(out).To(ContainSubstring("q4m8z"))
		Expect(strings.Split(out, "\n")).To(HaveEach(WithTransform(utf8.RuneCountInString, BeNumerically("<=", 80))))
	})

	It("says so when nothing is under way, and drops old removals without --all", func() {
		d := parse(oneCopy)
		Expect(d.run("status")).To(exit(0, "no removal or maintenance is under way"))
		d.ScaleDown("n1")
		d.Run(2 * time.Hour)
		Expect(d.run("status")).To(exit(0, "no removal or maintenance is under way"))
		Expect(d.run("status", "--all")).To(exit(0, "n1: Completed"))
		Expect(d.run("status", "n1")).To(exit(0, "n1: Completed"))
		Expect(d.run("status", "n9")).To(failWith(`"n9"`))
	})

	It("shows a held Machine that no manager has reported on", func() {
		d := parse(oneCopy)
		d.StopManager()
		d.DeleteMachine("n1")
		d.Run(time.Minute)
		Expect(d.run("status")).To(exit(0, "n1: Unknown for 60s, not safe to remove", "whether the manager runs"))
	})

	It("gives no rate while LINSTOR cannot be seen", func() {
		d := parse(oneCopy)
		d.ScaleDown("n1")
		d.Run(time.Minute)
		d.Rig.Linstor.StopController()
		d.Run(time.Minute)
		Expect(d.run("status")).To(exit(0, "n1: Error", "LINSTOR is unreachable", "time left unknown"))
	})

	It("is an error before decant is installed", func() {
		d := parse(oneCopy)
		d.noCRDs = true
		Expect(d.run("status")).To(failWith("decant is not installed"))
	})

	Describe("--watch", func() {
		It("writes to a pipe only what has changed, with no escape sequence", func() {
			d := parse(stuck)
			d.watchFor(20, func(wait int) {
				if wait == 10 {
					d.DeleteMachine("n1")
					d.Run(0)
				}
			})
			o := d.run("status", "--watch")
			Expect(o).To(exit(0, "no removal or maintenance is under way", "n1: Blocked"))
			Expect(strings.Count(o.Out, "Cluster default/lab:")).To(Equal(2))
			Expect(o.Out).NotTo(ContainSubstring("\x1b"))
		})

		It("fits each frame to the terminal, and gives the terminal back", func() {
			d := busy()
			d.narrow()
			d.height = 10
			d.watchFor(2, nil)
			screen, after, left := strings.Cut(d.run("status", "--watch").Out, "\x1b[?1049l")
			Expect(left).To(BeTrue())
			Expect(after).To(ContainSubstring("n1: Completed"), "the last status stays, whole")
			frames := strings.Split(screen, "\x1b[H")[1:]
			Expect(frames).To(HaveLen(3))
			for _, frame := range frames {
				Expect(strings.Split(frame, "\n")).To(And(HaveLen(10), ContainElement(ContainSubstring("more lines"))))
			}
		})

		It("loses no part of a word that is wider than the terminal", func() {
			d := busy()
			d.width, d.height = 40, 100
			d.watchFor(0, nil)
			frame, _, _ := strings.Cut(d.run("status", "--watch").Out, "\x1b[J")
			lines := strings.Split(regexp.MustCompile("\x1b\\[[?0-9]*[a-zA-Z]").ReplaceAllString(frame, ""), "\r\n")
			Expect(lines).To(HaveEach(WithTransform(utf8.RuneCountInString, BeNumerically("<=", 40))))
			Expect(strings.Join(lines, "")).To(ContainSubstring(v1alpha1.AcceptDataLossAnnotation + "=default/scratch"))
		})

		It("outlasts an API server that is away, and marks what it shows as old", func() {
			d := parse(oneCopy)
			d.narrow()
			d.watchFor(2, func(wait int) {
				d.fail = func(_ string, list any) error {
					if _, records := list.(*v1alpha1.NodeEvacuationList); records && wait == 1 {
						return errors.New("connection refused")
					}
					return nil
				}
			})
			o := d.run("status", "--watch")
			Expect(o.Code).To(BeZero())
			stale := ContainSubstring("Out of date")
			Expect(strings.Split(o.Out, "\x1b[H")[1:]).To(HaveExactElements(Not(stale), stale, Not(stale)))
		})
	})
})
