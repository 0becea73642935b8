package rig

import (
	"slices"
	"time"

	"github.com/decant-project/decant/test/rig/model"
)

type timer struct {
	due time.Time
	act func()
}

// After acts on the world when a span of simulated time has passed. The function must not run the world.
func (r *Rig) After(span time.Duration, act func()) {
	r.timers = append(r.timers, timer{r.Now().Add(span), act})
	r.wakeStandins()
}

// stepTimers fires one timer at a time, since its action may set another.
func (r *Rig) stepTimers(tick *model.Tick) {
	if i := slices.IndexFunc(r.timers, func(t timer) bool { return tick.Reached(t.due) }); i >= 0 {
		act := r.timers[i].act
		r.timers = slices.Delete(r.timers, i, i+1)
		act()
		tick.Wake = tick.Now
	}
}
