package catacomb

import (
	"context"
	"log/slog"

	"github.com/sexton/sexton/internal/lifecycle"
)

// WithLogger returns a context under which workers log to l.
//
// What the library itself logs is rate-limited, and goes through a bounded queue, so a
// handler that blocks or is slow stops no retry, restart or shutdown. With a healthy
// handler, lines keep their order and are written before Wait returns.
func WithLogger(ctx context.Context, l *slog.Logger) context.Context {
	return lifecycle.WithLogger(ctx, l)
}

// Logger returns the logger given to [WithLogger], or else [slog.Default].
// Inside a catacomb it has the path of the worker or task as the attribute
// "worker".
func Logger(ctx context.Context) *slog.Logger { return lifecycle.Logger(ctx) }

// SetStatus says what the worker or task that was given ctx is doing, for its
// [Report] and for the log of a slow shutdown. Outside a catacomb it does nothing.
func SetStatus(ctx context.Context, status string) {
	if s := lifecycle.ScopeOf(ctx); s != nil {
		s.SetStatus(status)
	}
}

// WithCrashOnPanic returns a context under which a worker's panic ends the
// program, if on is set, instead of becoming a [PanicError].
func WithCrashOnPanic(ctx context.Context, on bool) context.Context {
	return lifecycle.WithCrashOnPanic(ctx, on)
}
