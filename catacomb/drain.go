package catacomb

import (
	"context"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
)

// Drain returns a context that has the values of ctx, and ends grace after ctx does, so
// that a call in flight can finish during an orderly stop. To limit the call itself, put
// a timeout on the result.
//
// A failure gives no grace. The context ends at once, also in mid-drain, if the worker of
// ctx has failed, or one of its owners, or an input of its manifold: a worker that has
// lost its lease must not go on writing.
//
// Call cancel when the call is over.
func Drain(ctx context.Context, grace time.Duration) (_ context.Context, cancel context.CancelFunc) {
	return lifecycle.Drain(ctx, grace)
}
