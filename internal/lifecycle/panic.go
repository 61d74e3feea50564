package lifecycle

import (
	"context"
	"errors"
	"runtime/debug"
	"runtime/pprof"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

type crashKey struct{}

// WithCrashOnPanic is catacomb.WithCrashOnPanic.
func WithCrashOnPanic(ctx context.Context, on bool) context.Context {
	return context.WithValue(ctx, crashKey{}, on)
}

// CrashOnPanic reports whether a panic under ctx should end the program.
func CrashOnPanic(ctx context.Context) bool {
	on, _ := ctx.Value(crashKey{}).(bool)
	return on
}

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

// guard labels the calling goroutine, runs user code on it, passes the result to
// onExit, logs it if it is a panic, and calls done. It takes callbacks because
// nothing returns after a Goexit.
//
// A crash calls neither: were its waiters released, main could exit with status
// 0 before the runtime had printed the panic.
func guard(ctx context.Context, f func(context.Context) error, onExit func(error), done func()) {
	pprof.SetGoroutineLabels(ctx)
	returned := false
	defer func() {
		if !returned {
			handlePanic(ctx, recover(), onExit, done)
		}
	}()
	err := f(ctx)
	returned = true
	onExit(err)
	done()
}

var errGoexit = errors.New("runtime.Goexit was called")

func handlePanic(ctx context.Context, value any, onExit func(error), done func()) {
	if value == nil {
		value = errGoexit
	}
	if CrashOnPanic(ctx) {
		panic(value)
	}
	defer done()
	err := &errs.PanicError{Value: value, Stack: debug.Stack()}
	onExit(err) // first, so that a slow log cannot delay the shutdown
	LogPanic(ctx, err)
}

// guardAndWait runs user code on another goroutine, and waits for the result.
func guardAndWait(ctx context.Context, f func(context.Context) error) (err error) {
	done := make(chan struct{})
	go guard(ctx, f, func(result error) { err = result }, func() { close(done) })
	<-done
	return err
}
