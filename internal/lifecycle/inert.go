package lifecycle

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/sexton/sexton/internal/errs"
)

// Inert is the state of a worker that does nothing until a catacomb takes it.
type Inert struct {
	kind, name string
	madeAt     [1]uintptr
	invoke     func(context.Context) error
	taken      atomic.Bool
}

// InertOf returns w's inert state, or nil if it needs no owner to start it.
func InertOf(w Worker) *Inert {
	if n, builtin := findNode(w); builtin {
		return n.inert
	}
	return nil
}

// Init must be called directly by the exported constructor, whose caller it
// remembers.
//
// Invoke is called once, by the catacomb that takes the worker, with that
// catacomb's context, which may have ended. It invokes the worker's node, or
// returns why the worker's config is bad. It must not block or run user code.
func (in *Inert) Init(kind, name string, invoke func(context.Context) error) {
	in.kind, in.name, in.invoke = kind, name, invoke
	runtime.Callers(3, in.madeAt[:])
}

func (in *Inert) start(ctx context.Context) error {
	defer in.taken.Store(true)
	if err := in.invoke(ctx); err != nil {
		return fmt.Errorf("%v: %w", in, err)
	}
	return nil
}

// Check returns an error that wraps ErrUnregistered until a catacomb has
// taken the worker. One that failed to start was taken all the same, and is dead.
func (in *Inert) Check() error {
	if in.taken.Load() {
		return nil
	}
	return fmt.Errorf("%v is %w: pass it to Plan.Init or Catacomb.Add of a Sexton catacomb; another library's cannot start it", in, errs.ErrUnregistered)
}

// Wait is the worker's Wait method.
func (in *Inert) Wait(site Builtin) error {
	err := site.Wait()
	if err != errs.ErrNotInvoked { //nolint:errorlint // a wrapped one is the failure of something that ran
		return err
	}
	if NodeOf(site).phase().dying() {
		return nil // stopping what never started is no misuse
	}
	if err := in.Check(); err != nil {
		return err
	}
	return site.Wait() // taken just now
}

// Name returns the worker's name, which defaults to its kind.
func (in *Inert) Name() string {
	if in.name == "" {
		return in.kind
	}
	return in.name
}

// String names the worker and the line that made it.
func (in *Inert) String() string {
	if in.invoke == nil {
		return "a worker that its constructor did not make"
	}
	return fmt.Sprintf("%s %q (made at %s)", in.kind, in.name, Line(in.madeAt[0]))
}

// Line gives a result of [runtime.Callers] as file.go:42.
func Line(pc uintptr) string {
	frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
}
