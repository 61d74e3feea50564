package core

import (
	"context"
	"sync/atomic"
)

type launchesKey struct{}

// WithLaunches returns a context under which catacombs count in n the goroutines
// that they have started and that do not carry their labels yet. A leak check
// cannot see those. The context must not be inside a catacomb.
func WithLaunches(ctx context.Context, n *atomic.Int32) context.Context {
	return context.WithValue(ctx, launchesKey{}, n)
}

// Launches returns the counter given to [WithLaunches], or nil.
func Launches(ctx context.Context) *atomic.Int32 {
	n, _ := ctx.Value(launchesKey{}).(*atomic.Int32)
	return n
}
