package catacomb

import (
	"context"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
)

// Stop kills w and waits for it. If ctx ends first, it returns a [*StuckError]
// that says who has not stopped and where, and leaves w dying.
func Stop(ctx context.Context, w Worker) error {
	if c, ok := w.(*Catacomb); ok && c != nil && ctx != nil && ctx.Err() != nil {
		c.Kill() // Stop may not wait for its own call, and an Invoke after it must fail
	}
	return lifecycle.Stop(ctx, w)
}

// Await waits for w, and kills it when ctx ends. It suits a main function, with
// the context of [os/signal.NotifyContext].
//
// If w has been dying for grace, for whatever reason, Await returns a
// [*StuckError] and leaves it dying. A grace of 0 is no limit.
func Await(ctx context.Context, w Worker, grace time.Duration) error {
	return lifecycle.Await(ctx, w, grace)
}
