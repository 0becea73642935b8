// Package filelock gives one process at a time the use of a folder.
// The kernel drops a lock when its holder dies, so none is ever stale.
package filelock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// ErrHeld means that somebody else has the lock.
var ErrHeld = errors.New("the lock is held")

// TryLock takes the lock on path, or returns ErrHeld. Closing the result releases the lock.
func TryLock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrHeld
		}
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return file, nil
}

// Lock waits for the lock on path. It polls, because a blocking flock cannot be cancelled.
func Lock(ctx context.Context, path string) (io.Closer, error) {
	for {
		lock, err := TryLock(path)
		if !errors.Is(err, ErrHeld) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for the lock on %s: %w", path, context.Cause(ctx))
		case <-time.After(100 * time.Millisecond):
		}
	}
}
