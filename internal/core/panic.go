package core

import (
	"context"
	"errors"
	"log/slog"
)

// LogPanic logs a panic that has been recovered.
func LogPanic(ctx context.Context, err error, stack []byte) {
	Log(ctx, slog.LevelError, "worker panicked", "error", err, "stack", string(stack))
}

var errGoexit = errors.New("runtime.Goexit was called")

// Caught takes the result of recover in a function that did not return, and gives
// the Value for its PanicError. It panics again if ctx asks for a crash.
func Caught(ctx context.Context, value any) any {
	if value == nil {
		value = errGoexit
	}
	if CrashOnPanic(ctx) {
		panic(value)
	}
	return value
}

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
