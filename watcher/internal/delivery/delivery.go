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

	merging sync.Mutex // held while a merge has the pending event out of Events

	// mu guards the rest, and the sinks. It is never held during Merge.
	mu        sync.Mutex
	epoch     time.Time // when the first run began
	run       *Sink[T]  // nil between runs
	lastEvent instant   // 0 if there has been none
	unread    instant   // when a merge last found nothing pending
}

// An instant is a time, counted from just before a queue's epoch so that 0 is none. It
// takes half as long to read as a time.Time, and a Send reads two.
type instant time.Duration

func (q *Queue[T]) now() instant { return instant(time.Since(q.epoch) + 1) }

func (q *Queue[T]) time(at instant) time.Time {
	if at == 0 {
		return time.Time{}
	}
	return q.epoch.Add(time.Duration(at - 1))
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

// A State says how events are flowing. A zero time means that it is not so.
type State struct {
	LastEvent time.Time
	Sending   time.Time // since when a Send has been in progress, and none has finished
	Unread    time.Time // since when a merged event has been pending
	Mute      time.Time // when the run began, if it has sent no event or heartbeat
}

// State may be called at any time, even before Events is set.
func (q *Queue[T]) State() State {
	q.mu.Lock()
	defer q.mu.Unlock()
	state := State{LastEvent: q.time(q.lastEvent)}
	s := q.run
	if s != nil && s.sending > 0 {
		state.Sending = q.time(s.sendingSince)
	} else if s != nil && !s.active {
		state.Mute = q.time(s.last)
	}
	// During a Send, unread may be that of an event which has since been taken.
	if q.unread != 0 && state.Sending.IsZero() && len(q.Events) > 0 {
		state.Unread = q.time(q.unread)
	}
	return state
}

// A Sink feeds a Queue during one run of a source. A nil one takes nothing.
type Sink[T any] struct {
	queue      *Queue[T]
	scope, ctx context.Context // the watcher's, and the run's
	cancel     context.CancelCauseFunc
	sends      sync.WaitGroup

	// These are guarded by queue.mu.
	sending        int
	sendingSince   instant
	last           instant // as in Activity
	active, silent bool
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
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.epoch.IsZero() {
		q.epoch = time.Now()
	}
	q.run = &Sink[T]{queue: q, scope: scope, ctx: ctx, cancel: cancel, last: q.now()}
	return ctx, q.run
}

// Close ends the run. It waits for any Send from a goroutine that the source left
// behind, so that no event of this run can follow one of the next.
func (s *Sink[T]) Close() {
	s.queue.mu.Lock()
	s.cancel(nil) // under the lock, so that no Send begins after it
	s.queue.mu.Unlock()
	s.sends.Wait()

	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.queue.run = nil
}

// Activity returns what the run has done so far.
func (s *Sink[T]) Activity() Activity {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	return Activity{Last: s.queue.time(s.last), Any: s.active, Silent: s.silent}
}

// Send queues event, unless abort is closed while it waits for the reader.
func (s *Sink[T]) Send(event T, abort <-chan struct{}) (sent bool, err error) {
	if s == nil {
		return false, errNoRun
	}
	if !s.beginSend() {
		return false, s.closedError()
	}
	fresh := false
	defer func() { s.endSend(sent, fresh) }()
	if s.queue.Merge != nil {
		fresh, err = s.merge(event)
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

// merge takes the pending event, if any, and puts it back with event merged in. It
// reports whether there was none.
func (s *Sink[T]) merge(event T) (fresh bool, err error) {
	q := s.queue
	q.merging.Lock()
	defer q.merging.Unlock()
	if s.ctx.Err() != nil {
		return false, s.closedError() // Next may already have reported the end of the events
	}
	pending, ok := q.take()
	fresh = !ok
	defer func() { // also if Merge panics
		if ok {
			q.Events <- pending
		}
	}()
	pending, ok = q.Merge(pending, event), true
	return fresh, nil
}

func (s *Sink[T]) beginSend() bool {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	if s.sending++; s.sending == 1 {
		s.sendingSince = s.queue.now()
	}
	s.sends.Add(1)
	return true
}

func (s *Sink[T]) endSend(sent, fresh bool) {
	defer s.sends.Done()
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.sending--
	if s.last = s.queue.now(); sent {
		s.queue.lastEvent, s.sendingSince, s.active = s.last, s.last, true
	}
	if fresh {
		s.queue.unread = s.last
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
	if s == nil {
		return
	}
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	if s.ctx.Err() == nil {
		s.last, s.active = s.queue.now(), true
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
	if left = limit - time.Duration(s.queue.now()-s.last); left <= 0 {
		s.silent = true
		s.cancel(cause)
	}
	return left
}
