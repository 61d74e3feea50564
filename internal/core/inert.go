package core

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/sexton/sexton/internal/pause"
)

// Inert is the state of a worker that does nothing until a catacomb takes it.
type Inert struct {
	kind, name string
	madeAt     [1]uintptr
	start      func(context.Context) error
	taken      atomic.Bool
}

// Init must be called directly by the exported constructor, whose caller it
// remembers.
//
// Start is called once, by the catacomb that takes the worker, with that
// catacomb's context, which may have ended. It invokes the worker's site, or
// returns why the worker's config is bad. It must not block or run user code.
func (in *Inert) Init(kind, name string, start func(context.Context) error) {
	in.kind, in.name, in.start = kind, name, start
	runtime.Callers(3, in.madeAt[:])
}

// Start is for the catacomb that takes the worker.
func (in *Inert) Start(ctx context.Context) error {
	defer in.taken.Store(true)
	if err := in.start(ctx); err != nil {
		return fmt.Errorf("%v: %w", in, err)
	}
	return nil
}

// Check returns an error that wraps [ErrUnregistered] until a catacomb has
// taken the worker. One that failed to start was taken all the same, and is dead.
func (in *Inert) Check() error {
	if in.taken.Load() {
		return nil
	}
	return fmt.Errorf("%v is %w: pass it to Plan.Init or Catacomb.Add", in, ErrUnregistered)
}

// Wait is the worker's Wait method.
func (in *Inert) Wait(site Site) error {
	err := site.Wait()
	if err != ErrNotInvoked { //nolint:errorlint // a wrapped one is the failure of something that ran
		return err
	}
	if pause.Closed(site.Dying()) {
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
	if in.start == nil {
		return "a worker that its constructor did not make"
	}
	return fmt.Sprintf("%s %q (made at %s)", in.kind, in.name, Line(in.madeAt[0]))
}

// Line gives a result of [runtime.Callers] as file.go:42.
func Line(pc uintptr) string {
	frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
}
