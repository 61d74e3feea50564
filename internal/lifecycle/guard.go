package lifecycle

import (
	"context"

	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// Guard calls user code and waits for it. A panic or a Goexit is logged and becomes the
// error, unless ctx asks for a crash. The worker of ctx must be unable to end before
// Guard returns, as the lock checker is told so.
func Guard(ctx context.Context, f func(context.Context) error) error {
	s := ScopeOf(ctx)
	if hook.Locks == nil || s == nil {
		return guardAndWait(ctx, f)
	}
	return guardAndWait(ctx, func(ctx context.Context) error {
		hook.Locks.Join(s.node.lockGroup())
		defer hook.Locks.Leave()
		return f(ctx)
	})
}
