// Package recheck says when the next pass is due. LINSTOR has no events for disk states, so it is polled.
package recheck

import "time"

// The intervals, by what is awaited.
const (
	AtOnce  = 100 * time.Millisecond
	Soon    = 2 * time.Second
	Steady  = 5 * time.Second
	Later   = 10 * time.Second
	Blocked = 30 * time.Second
	Copying = time.Minute
)

// Timer keeps the shortest interval that was asked for. Due is 0 if none was.
type Timer struct {
	Due time.Duration
}

// In asks for a pass after an interval, if that is positive.
func (t *Timer) In(interval time.Duration) {
	if interval > 0 && (t.Due == 0 || interval < t.Due) {
		t.Due = interval
	}
}

// At asks for a pass at a time, if that is set.
func (t *Timer) At(due, now time.Time) {
	if !due.IsZero() {
		t.In(max(due.Sub(now), time.Millisecond))
	}
}
