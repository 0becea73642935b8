package acceptance

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const pollPeriod = 2 * time.Second

// hopelessError ends a wait at once.
type hopelessError struct{ error }

func (e hopelessError) Unwrap() error { return e.error }

func await(ctx context.Context, what string, attempt func() error) error {
	return awaitEvery(ctx, pollPeriod, what, attempt)
}

// awaitEvery calls attempt until it succeeds. If ctx ends first, the error says what was awaited and what was amiss.
func awaitEvery(ctx context.Context, period time.Duration, what string, attempt func() error) error {
	var amiss error
	for {
		err := attempt()
		if _, hopeless := errors.AsType[hopelessError](err); hopeless || err == nil {
			return err
		}
		// An attempt that was cut short says less than the one before it.
		if ctx.Err() == nil || amiss == nil {
			amiss = err
		}
		if err := pause(ctx, period); err != nil {
			return fmt.Errorf("%w, waiting for %s: %w", err, what, amiss)
		}
	}
}

func pause(ctx context.Context, span time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(span):
		return nil
	}
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
}

// onEach runs do for all items at once, and returns all its errors.
func onEach[T any](items []T, do func(T) error) error {
	results := make(chan error)
	for _, item := range items {
		go func() { results <- do(item) }()
	}
	var err error
	for range items {
		err = errors.Join(err, <-results)
	}
	return err
}
