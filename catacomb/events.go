package catacomb

import (
	"context"
	"strconv"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
)

// An Event is a step in a worker's life, for metrics and tracing. See [WithObserver].
type Event struct {
	Kind EventKind

	// Path names the worker or task. It is empty for a retry loop outside any worker.
	Path string

	// Group is Path with * for each key of a set or a queue, so that it suits a
	// metric's label.
	Group string

	// Err is the failure, for EventFailed and EventRetrying.
	Err error

	// Took is how long the worker lived or the attempt lasted, or for EventSlowStop
	// how long the worker has been stopping.
	Took time.Duration

	// Next is the time until the next attempt, for EventRetrying.
	Next time.Duration
}

// An EventKind says what an [Event] is about.
type EventKind int

// Each catacomb, and so each run of a manifold or a set's member, gives EventStarted
// and then one of EventStopped and EventFailed.
const (
	// EventStarted comes before Work runs.
	EventStarted EventKind = iota + 1

	// EventStopped is an end without a failure, or with a request such as
	// dependency.ErrBounce.
	EventStopped

	// EventFailed is an end with a failure.
	EventFailed

	// EventRetrying is a failure that an engine, a set, a queue, a watcher, a ledger
	// or a retry loop will try again.
	EventRetrying

	// EventSlowStop says, once, that a worker is blocking a shutdown that has
	// lasted five seconds.
	EventSlowStop
)

// String returns "started", "stopped", "failed", "retrying" or "slow stop", for a log
// or a metric's label.
func (k EventKind) String() string {
	if k < EventStarted || k > EventSlowStop {
		return "EventKind(" + strconv.Itoa(int(k)) + ")"
	}
	return [...]string{"started", "stopped", "failed", "retrying", "slow stop"}[k-EventStarted]
}

// WithObserver returns a context under which workers and retry loops give their events
// to observe, after any observers that ctx has. A nil observe adds none.
//
// No event is dropped, and one worker's come in order, the last before its Wait
// returns. Those of different workers and tasks come concurrently. An observer must be
// quick, since the worker waits for it, and must not wait for that worker. Its panic is
// logged, and does not fail the worker.
func WithObserver(ctx context.Context, observe func(Event)) context.Context {
	if observe == nil {
		return ctx
	}
	return lifecycle.WithObserver(ctx, func(e lifecycle.Event) {
		observe(Event{EventKind(e.Kind), e.Path, e.Group, e.Err, e.Took, e.Next})
	})
}
