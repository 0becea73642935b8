package acceptance

import (
	"context"
	"sync"
	"time"

	"github.com/decant-project/decant/test/standin"
)

// retryPause is how long a failure stands before the call is made again.
const retryPause = 5 * time.Second

// background runs slow calls for the stand-ins, which may not wait. Calls about one subject never overlap.
type background struct {
	ctx context.Context
	say func(string, ...any)

	routines sync.WaitGroup
	mu       sync.Mutex
	calls    map[string]*call
}

type call struct {
	verb  string
	ended time.Time
	err   error
}

// do starts the call, unless it has been started, and answers standin.ErrPending until it has ended.
func (b *background) do(verb, subject string, run func(context.Context) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch last := b.calls[subject]; {
	case last == nil:
	case last.ended.IsZero():
		return standin.ErrPending
	case last.verb != verb:
	case last.err == nil:
		delete(b.calls, subject)
		return nil
	case time.Since(last.ended) < retryPause:
		return last.err
	}
	c := &call{verb: verb}
	b.calls[subject] = c
	b.routines.Go(func() {
		err := run(b.ctx)
		if err != nil && b.ctx.Err() == nil {
			b.say("could not %s %s, and will try again: %v", verb, subject, err)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		c.ended, c.err = time.Now(), err
	})
	return standin.ErrPending
}

// insist repeats the call until it succeeds, for a caller that asks only once.
func (b *background) insist(what string, run func(context.Context) error) {
	b.routines.Go(func() {
		for err := run(b.ctx); err != nil && pause(b.ctx, retryPause) == nil; err = run(b.ctx) {
			b.say("could not %s, and will try again: %v", what, err)
		}
	})
}
