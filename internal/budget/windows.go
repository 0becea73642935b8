package budget

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files

	"github.com/robfig/cron/v3"

	"github.com/decant-project/decant/api/v1alpha1"
)

// Windows are the times in which nodes may be admitted. With none, any time is.
type Windows []window

type window struct {
	schedule cron.Schedule
	zone     *time.Location
	duration time.Duration
}

// ParseWindows checks a policy's windows. An error names the field.
func ParseWindows(specs []v1alpha1.Window) (Windows, error) {
	windows := make(Windows, 0, len(specs))
	for i, spec := range specs {
		w, err := parseWindow(spec)
		if err != nil {
			return nil, fmt.Errorf("spec.windows[%d].%w", i, err)
		}
		windows = append(windows, w)
	}
	return windows, nil
}

func parseWindow(spec v1alpha1.Window) (window, error) {
	name := strings.TrimSpace(spec.TimeZone)
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return window{}, fmt.Errorf("timeZone: %q is no name like Europe/Vienna", name)
	}
	if strings.Contains(spec.Schedule, "TZ=") {
		return window{}, errors.New("schedule: the zone belongs in timeZone")
	}
	schedule, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(unwrapped(spec.Schedule))
	switch {
	case err != nil:
		return window{}, fmt.Errorf("schedule: %w", err)
	case schedule.Next(time.Unix(0, 0)).IsZero():
		return window{}, errors.New("schedule: there is no such day")
	case spec.Duration.Duration <= 0:
		return window{}, errors.New("duration must be more than 0s")
	}
	return window{schedule: schedule, zone: zone, duration: spec.Duration.Duration}, nil
}

// NextOpening returns when the next window opens; zero if one is open.
func (windows Windows) NextOpening(now time.Time) time.Time {
	var next time.Time
	for _, w := range windows {
		opening := w.schedule.Next(now.Add(-w.duration).In(w.zone))
		if opening.IsZero() { // the library looks five years ahead, and leap days can be eight apart
			opening = now.AddDate(1, 0, 0)
		}
		if !opening.After(now) {
			return time.Time{}
		}
		if next.IsZero() || opening.Before(next) {
			next = opening
		}
	}
	return next
}
