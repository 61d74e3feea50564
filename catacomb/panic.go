package catacomb

import (
	"context"
	"fmt"
	"runtime/debug"
	"runtime/pprof"

	"github.com/sexton/sexton/internal/core"
)

// A PanicError is a panic, or a [runtime.Goexit], in a worker's code.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // the goroutine's stack at that moment
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Unwrap returns Value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// WithCrashOnPanic returns a context under which a worker's panic ends the
// program, if on is set, instead of becoming a [PanicError].
func WithCrashOnPanic(ctx context.Context, on bool) context.Context {
	return core.WithCrashOnPanic(ctx, on)
}

// guard labels the calling goroutine, runs user code on it, passes the outcome
// to settle, logs it if it is a panic, and calls done. It takes callbacks because
// nothing returns after a Goexit.
//
// A crash calls neither: were its waiters released, main could exit with status
// 0 before the runtime had printed the panic.
func guard(ctx context.Context, f func(context.Context) error, settle func(error), done func()) {
	pprof.SetGoroutineLabels(ctx)
	returned := false
	defer func() {
		if !returned {
			recovered(ctx, core.Caught(ctx, recover()), settle, done)
		}
	}()
	err := f(ctx)
	returned = true
	settle(err)
	done()
}

func recovered(ctx context.Context, value any, settle func(error), done func()) {
	defer done()
	err := &PanicError{Value: value, Stack: debug.Stack()}
	settle(err) // first, so that a slow log cannot delay the shutdown
	core.LogPanic(ctx, err, err.Stack)
}

// guarded runs user code on another goroutine, and waits for the outcome.
func guarded(ctx context.Context, f func(context.Context) error) (err error) {
	done := make(chan struct{})
	go guard(ctx, f, func(outcome error) { err = outcome }, func() { close(done) })
	<-done
	return err
}
