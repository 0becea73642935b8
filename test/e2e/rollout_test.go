package e2e

import (
	"context"
	"io"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/lab"
	"github.com/decant-project/decant/test/lab/demo"
	"github.com/decant-project/decant/test/rig"
	"github.com/decant-project/decant/test/world"
	"github.com/decant-project/decant/test/worlds"
)

var _ = Describe("The demo", Ordered, long, func() {
	var l *lab.Lab

	demoWorld := func() *world.World {
		GinkgoHelper()
		w, err := worlds.Load("demo")
		Expect(err).NotTo(HaveOccurred())
		return w
	}

	BeforeAll(func(ctx SpecContext) { l = startLab(ctx, demoWorld()) })

	It("replaces every Machine and breaks no promise", func(ctx SpecContext) {
		patient, cancel := context.WithTimeout(ctx, rolloutPatience)
		defer cancel()
		var shown strings.Builder
		Expect(demo.Run(patient, l, io.MultiWriter(&shown, GinkgoWriter))).To(Succeed())

		Expect(l.Referee.RemotePods()).To(BeEmpty())
		for _, node := range l.World.Pools[0].Nodes {
			Expect(shown.String()).To(MatchRegexp(`(?s)%[1]s +InProgress.*%[1]s +Completed +100%%`, node))
		}
		Expect(shown.String()).To(And(ContainSubstring("no promise was broken"), ContainSubstring("Simulated: LINSTOR")))
	})

	It("ends as the same world does in the rig", func() {
		r := rig.New(GinkgoT(), demoWorld())
		r.Roll("workers")
		r.Settle()
		Expect(l.Referee.Outcome()).To(BeComparableTo(r.Referee.Outcome()))
	})

	It("leaves a record for each node that kubectl shows", func(ctx SpecContext) {
		table, err := kubectl(ctx, l, "get", "nodeevacuations")
		Expect(err).NotTo(HaveOccurred())
		Expect(table).To(MatchRegexp(`^NAME +CLUSTER +NODE +STATE +VOLUMES +AGE +MESSAGE\n`))

		var records v1alpha1.NodeEvacuationList
		Expect(l.Management.Client.List(ctx, &records)).To(Succeed())
		Expect(records.Items).To(ConsistOf(HaveField("Spec.NodeName", "n1"), HaveField("Spec.NodeName", "n2"), HaveField("Spec.NodeName", "n3")))
		for _, record := range records.Items {
			// Each node starts with six or more, and gains one if the scheduler gives it a local-only pod.
			Expect(record.Status.VolumesTotal).To(BeNumerically(">=", 6))
			Expect(table).To(MatchRegexp(` lab +%s +Completed +%[2]d/%[2]d +\w+ +\w`, record.Spec.NodeName, record.Status.VolumesTotal))
		}
	})

	It("tells each claim what became of its volume", func(ctx SpecContext) {
		var events corev1.EventList
		Expect(l.Workload.Client.List(ctx, &events)).To(Succeed())
		reasons := map[string][]string{}
		for _, event := range events.Items {
			if event.InvolvedObject.Kind == "PersistentVolumeClaim" && strings.HasPrefix(event.Reason, "Volume") {
				reasons[event.InvolvedObject.Name] = append(reasons[event.InvolvedObject.Name], event.Reason)
			}
		}
		Expect(reasons).To(HaveKeyWithValue("archive", ConsistOf("VolumeEvacuating")))
		Expect(reasons).To(HaveKeyWithValue("postgres",
			ContainElements("VolumeTemporarilyMadeReschedulable", "VolumeAttachedForEvacuation", "VolumeEvacuating")))
		Expect(reasons).To(HaveKeyWithValue("cache", ContainElement("VolumeDeletedForEvacuation")))
	})
})
