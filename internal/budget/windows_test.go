package budget_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/budget"
	"github.com/decant-project/decant/test/fuzz"
)

func parseWindow(schedule, zone string) (budget.Windows, error) {
	return budget.ParseWindows([]v1alpha1.Window{{Schedule: schedule, TimeZone: zone, Duration: metav1.Duration{Duration: 4 * time.Hour}}})
}

var _ = Describe("A window", func() {
	DescribeTable("opens next", func(schedule, zone, now, want string) {
		windows, err := parseWindow(schedule, zone)
		Expect(err).NotTo(HaveOccurred())
		at, err := time.Parse(time.DateTime, now)
		Expect(err).NotTo(HaveOccurred())
		if opening := windows.NextOpening(at); want == "" {
			Expect(opening).To(BeZero())
		} else {
			Expect(opening.UTC().Format(time.DateTime)).To(Equal(want))
		}
	},
		Entry("at its time", "0 22 * * *", "", "2026-03-02 21:59:59", "2026-03-02 22:00:00"),
		Entry("not while it is open", "0 22 * * *", "", "2026-03-02 22:00:00", ""),
		Entry("nor past midnight", "0 22 * * mon", "", "2026-03-03 01:59:59", ""),
		Entry("when it has closed", " 0 22 * * MON ", "", "2026-03-03 02:00:00", "2026-03-09 22:00:00"),
		Entry("on Sunday as 7", "0 22 * * 7", "", "2026-03-02 12:00:00", "2026-03-08 22:00:00"),
		Entry("on a Sunday that ends a range", "0 22 * * 6-7", "", "2026-03-08 12:00:00", "2026-03-08 22:00:00"),
		Entry("on a Sunday that ends a range by name", "0 22 * * Fri-Sun", "", "2026-03-08 12:00:00", "2026-03-08 22:00:00"),
		Entry("not on a Sunday that a step skips", "0 22 * * 2-7/2", "", "2026-03-08 12:00:00", "2026-03-10 22:00:00"),
		Entry("over a weekend", "0 22 * * fri-mon", "", "2026-03-02 12:00:00", "2026-03-02 22:00:00"),
		Entry("not in the week that a weekend leaves", "0 22 * * fri-mon", "", "2026-03-03 12:00:00", "2026-03-06 22:00:00"),
		Entry("over midnight", "0 22-6 * * *", "", "2026-03-03 12:00:00", "2026-03-03 22:00:00"),
		Entry("over the new year", "0 0 1 nov-feb *", "", "2026-01-02 12:00:00", "2026-02-01 00:00:00"),
		Entry("by summer time", "0 22 * * *", " Europe/Vienna ", "2026-07-01 12:00:00", "2026-07-01 20:00:00"),
	)

	DescribeTable("is refused", func(schedule, zone, cause string) {
		Expect(parseWindow(schedule, zone)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry(nil, "0 22 * *", "", "5 fields"),
		Entry(nil, "0 0 30 2 *", "", "no such day"),
		Entry(nil, "TZ=UTC", "", "belongs in timeZone"),
		Entry(nil, "0 22 * * *", "Mars/Olympus", "timeZone"),
		Entry(nil, "0 22 * * *", "Local", "timeZone"),
	)
})

func FuzzSchedule(f *testing.F) {
	now := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	fuzz.Strings(f, []string{"0 22 * * mon-fri", "*/15 1-3 1,15 jan *"}, func(g Gomega, schedule string) {
		if windows, err := parseWindow(schedule, ""); err != nil {
			g.Expect(err).To(MatchError(HavePrefix("spec.windows[0].schedule: ")))
		} else if opening := windows.NextOpening(now); !opening.IsZero() {
			g.Expect(opening).To(BeTemporally(">", now))
		}
	})
}
