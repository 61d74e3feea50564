package core

import (
	"context"
	"time"

	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// A Scope is the context of a catacomb, or of one of its tasks.
type Scope interface {
	context.Context

	// Path names the catacomb or task.
	Path() string

	// Doomed reports whether the catacomb or any of its owners is dying.
	// Once it has returned, every context that their dying ends has ended.
	Doomed() bool

	// Killed reports whether the catacomb began dying because it was told to,
	// and not because something in it failed or ended.
	Killed() bool

	// Failure returns what has gone wrong so far. It is not settled while the
	// first cause is that of a child whose Wait has yet to return.
	Failure() (err error, settled bool)

	// Group is for a goroutine that the catacomb waits for, but did not start.
	Group() *hook.Group

	// Status returns what a report would give as the status.
	Status() string

	// BeginWait shows w as the status until EndWait.
	BeginWait(w *Wait)
	EndWait(w *Wait)

	// Bind makes the catacomb own w, if it does not yet, and end with it: as
	// w starts dying if it has a catacomb, else when its Wait returns. The
	// error of w, or else ErrEnded, is the first cause. The caller must be
	// something that the catacomb waits for.
	Bind(w Worker) error

	// Release ends an [Invocation]'s Hold, if that has not ended.
	Release()
}

// ScopeKey is the context key of the nearest [Scope].
type ScopeKey struct{}

// ScopeOf returns the nearest scope, or nil outside a catacomb.
func ScopeOf(ctx context.Context) Scope {
	s, _ := ctx.Value(ScopeKey{}).(Scope)
	return s
}

// Stopping reports whether a shutdown has reached s itself. To be doomed is not
// enough: an engine's inputs serve on until their dependents have stopped.
func Stopping(s Scope) bool { return s.Doomed() && s.Err() != nil }

// Blocked returns a *catacomb.StuckError that says where w is, without
// killing it. It is set by package catacomb.
var Blocked func(w Worker) error

// Outwait waits up to limit for w to end, without killing it. It returns the
// result of Wait, or else a *catacomb.StuckError. It is set by package catacomb.
var Outwait func(w Worker, limit time.Duration) (ended bool, err error)
