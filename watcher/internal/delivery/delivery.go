// Package delivery carries events from a watcher's source to its reader.
package delivery

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
)

var (
	errRunOver = fmt.Errorf("this run of the source is over: %w", context.Canceled)
	errNoRun   = errors.New("the Sink was not made by a watcher")
)

// A Queue holds the events that a watcher's reader has yet to take.
type Queue[T any] struct {
	Events chan T
	Merge  func(pending, next T) T // may be nil; otherwise Events has a buffer of one

	merging   sync.Mutex // held while a merge has the pending event out of Events
	mu        sync.Mutex // guards lastEvent, and the sinks; never held during Merge
	lastEvent time.Time
}

// TryReceive takes a pending event, if there is one once any merge has finished.
func (q *Queue[T]) TryReceive() (event T, ok bool) {
	q.merging.Lock()
	defer q.merging.Unlock()
	return q.take()
}

func (q *Queue[T]) take() (event T, ok bool) {
	select {
	case event, ok = <-q.Events:
	default:
	}
	return event, ok
}

// LastEvent returns when a sink last sent an event, or the zero time.
func (q *Queue[T]) LastEvent() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lastEvent
}

// A Sink feeds a Queue during one run of a source. It is the underlying type of
// watcher.Sink, so an exported field here would become public API.
type Sink[T any] struct {
	queue      *Queue[T]
	scope, ctx context.Context // the watcher's, and the run's
	cancel     context.CancelCauseFunc
	sends      sync.WaitGroup

	sending  int      // guarded by queue.mu
	activity Activity // guarded by queue.mu
}

// Activity is what a run has done.
type Activity struct {
	Last   time.Time // of its start, or its latest Send or Heartbeat
	Any    bool      // it has sent an event or a heartbeat
	Silent bool      // it was cancelled by CancelIfSilent
}

// Open begins a run under the watcher's context, and returns the run's.
func (q *Queue[T]) Open(scope context.Context) (context.Context, *Sink[T]) {
	ctx, cancel := context.WithCancelCause(scope)
	return ctx, &Sink[T]{queue: q, scope: scope, ctx: ctx, cancel: cancel, activity: Activity{Last: time.Now()}}
}

// Close ends the run. It waits for any Send from a goroutine that the source left
// behind, so that no event of this run can follow one of the next.
func (s *Sink[T]) Close() {
	s.queue.mu.Lock()
	s.cancel(nil) // under the lock, so that no Send begins after it
	s.queue.mu.Unlock()
	s.sends.Wait()
}

// Activity returns what the run has done so far.
func (s *Sink[T]) Activity() Activity {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	return s.activity
}

// Send queues event, unless abort is closed while it waits for the reader.
func (s *Sink[T]) Send(event T, abort <-chan struct{}) (sent bool, err error) {
	if s.queue == nil {
		return false, errNoRun
	}
	if !s.beginSend() {
		return false, s.closedError()
	}
	defer func() { s.endSend(sent) }()
	if s.queue.Merge != nil {
		err = s.merge(event)
		return err == nil, err
	}
	select {
	case s.queue.Events <- event: // much cheaper than the select below
		return true, nil
	default:
	}
	select {
	case s.queue.Events <- event:
		return true, nil
	case <-abort:
		return false, nil
	case <-s.ctx.Done():
		return false, s.closedError()
	}
}

// merge takes the pending event, if any, and puts it back with event merged in.
func (s *Sink[T]) merge(event T) error {
	q := s.queue
	q.merging.Lock()
	defer q.merging.Unlock()
	if s.ctx.Err() != nil {
		return s.closedError() // Next may already have reported the end of the events
	}
	pending, ok := q.take()
	defer func() { // also if Merge panics
		if ok {
			q.Events <- pending
		}
	}()
	pending, ok = q.Merge(pending, event), true
	return nil
}

func (s *Sink[T]) beginSend() bool {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.sending++
	s.sends.Add(1)
	return true
}

func (s *Sink[T]) endSend(sent bool) {
	defer s.sends.Done()
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.sending--
	if s.activity.Last = time.Now(); sent {
		s.queue.lastEvent, s.activity.Any = s.activity.Last, true
	}
}

// closedError returns why the run takes no more events. A source can return any of
// these errors without adding a failure to a watcher that is dying.
func (s *Sink[T]) closedError() error {
	switch {
	case s.scope.Err() != nil:
		return catacomb.ErrDying
	case s.Activity().Silent:
		return context.Cause(s.ctx)
	}
	return errRunOver
}

// Heartbeat records activity without an event.
func (s *Sink[T]) Heartbeat() {
	if s.queue == nil {
		return
	}
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	if s.ctx.Err() == nil {
		s.activity.Last, s.activity.Any = time.Now(), true
	}
}

// CancelIfSilent returns how much longer the run may be inactive, given limit. If
// no time is left, it cancels the run with cause. A blocked Send counts as activity.
func (s *Sink[T]) CancelIfSilent(limit time.Duration, cause error) (left time.Duration) {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	if s.sending > 0 || s.ctx.Err() != nil {
		return limit
	}
	if left = limit - time.Since(s.activity.Last); left <= 0 {
		s.activity.Silent = true
		s.cancel(cause)
	}
	return left
}
