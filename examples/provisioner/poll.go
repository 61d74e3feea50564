//go:build linux || darwin

package main

import (
	"context"
	"time"
)

// pause waits for d, or returns the context's error.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// after calls check once d has passed.
func after(ctx context.Context, d time.Duration, check func() error) error {
	if err := pause(ctx, d); err != nil {
		return err
	}
	return check()
}

// untilError calls check again and again, and returns its first error.
func untilError(ctx context.Context, check func() error) error {
	for {
		if err := after(ctx, pollEvery, check); err != nil {
			return err
		}
	}
}
