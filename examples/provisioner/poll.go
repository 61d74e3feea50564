//go:build linux || darwin

package main

import (
	"context"
	"time"
)

const pollEvery = 500 * time.Millisecond

// checkAfterDelay calls check once pollEvery has passed.
func checkAfterDelay(ctx context.Context, check func() error) error {
	select {
	case <-time.After(pollEvery):
		return check()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pollUntilError calls check repeatedly, and returns its first error.
func pollUntilError(ctx context.Context, check func() error) error {
	for {
		if err := checkAfterDelay(ctx, check); err != nil {
			return err
		}
	}
}
