package core

import (
	"context"
	"sync/atomic"
	"time"
)

// Label is the pprof label that holds a goroutine's worker path.
const Label = "worker"

// Keys of Report.Details that mean the same on every worker, so that a reader
// of reports can find what is wrong without knowing who wrote them.
const (
	DetailWaitingSince = "waitingSince" // time.Time: when the oldest named wait began
	DetailStarts       = "starts"       // int: runs so far
	DetailFailures     = "failures"     // int: failures in a row
	DetailNextStart    = "nextStart"    // time.Time: when a backoff ends
	DetailBlockedOn    = "blockedOn"    // []string: inputs that are not running
	DetailNoAnswer     = "noAnswer"     // string: why the worker's own Report is missing
)

// SetDetail sets a key of a report's Details, which may be nil.
func SetDetail[T any](details *map[string]any, key string, value T) {
	if *details == nil {
		*details = make(map[string]any)
	}
	(*details)[key] = value
}

// Parts of the names of catacomb's functions, by which a goroutine that it started
// is told from others with the same label.
const (
	FuncRun = "/catacomb.(*member).run" // calls Work, a task, a cleanup, or a child's Kill or Wait
	FuncAsk = "/catacomb.(*member).ask" // calls a child's Report
)

// The states of a catacomb, a task or a foreign worker, as in Report.State.
const (
	StateInert   = "inert"
	StateRunning = "running"
	StateDying   = "dying"
	StateDead    = "dead"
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

// ShowWait makes text the status of ctx's worker or task, if it has one, until end
// is called.
func ShowWait(ctx context.Context, text string) (end func()) {
	s := ScopeOf(ctx)
	if s == nil {
		return func() {}
	}
	w := &Wait{Since: time.Now()}
	w.Set(text)
	s.BeginWait(w)
	return func() { s.EndWait(w) }
}

// A Wait is something that a worker is waiting for.
type Wait struct {
	Since time.Time
	text  atomic.Pointer[string]
}

// Set says what is awaited now, and why.
func (w *Wait) Set(text string) { w.text.Store(&text) }

func (w *Wait) String() string {
	if text := w.text.Load(); text != nil {
		return *text
	}
	return ""
}

// An Invocation, passed to catacomb.Invoke as its context, asks for more than
// a Plan can. It does not apply to the contexts derived from it.
//
// The callbacks are called with no lock of the catacomb held. They must not
// block or run user code.
type Invocation struct {
	context.Context

	// Self is the worker around the catacomb, whose Report stands for it.
	Self Worker

	// Hold keeps the catacomb alive after Work has returned nil, and keeps its
	// Defers and its death waiting for Scope.Release. An Invoke that fails
	// releases it.
	Hold bool

	// OnDying is called once, by whichever goroutine starts the dying.
	// It is not called if the site was killed before Invoke.
	OnDying func()

	// OnDead makes the catacomb supervised: the context's catacomb, which must
	// be held, shows it and waits for it, but neither kills it nor fails with
	// it. OnDead gets the result of Wait, on a goroutine of its own. It is called
	// even if Invoke fails, unless the site was killed or invoked before.
	OnDead func(error)

	// Scope is set by Invoke, before anything runs.
	Scope Scope
}

// Blocked returns a *catacomb.StuckError that says where w is, without
// killing it. It is set by package catacomb.
var Blocked func(w Worker) error

// Outwait waits up to limit for w to end, without killing it. It returns the
// result of Wait, or else a *catacomb.StuckError. It is set by package catacomb.
var Outwait func(w Worker, limit time.Duration) (ended bool, err error)
