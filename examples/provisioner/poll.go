//go:build linux || darwin

package main

import (
	"context"
	"time"
)

const pollEvery = 500 * time.Millisecond

// checkSoon calls check once pollEvery has passed.
func checkSoon(ctx context.Context, check func() error) error {
	select {
	case <-time.After(pollEvery):
		return check()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// untilError calls check again and again, and returns its first error.
func untilError(ctx context.Context, check func() error) error {
	for {
		if err := checkSoon(ctx, check); err != nil {
			return err
		}
	}
}
