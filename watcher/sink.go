package watcher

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

// A Sink takes the events of one run of a [Source]. Its methods are safe for
// concurrent use, and do nothing once that run has been cancelled or has returned.
type Sink[T any] struct {
	r        *runner[T]
	ctx      context.Context // the run's
	cancel   context.CancelCauseFunc
	returned chan struct{}  // closed when the source has
	busy     sync.WaitGroup // the Sends in progress, and the watchdog

	// These are guarded by r.mu.
	sending int
	alive   time.Time // the last sign of life
	silent  bool
}

// open begins a run.
func (r *runner[T]) open(ctx context.Context, now time.Time) *Sink[T] {
	s := &Sink[T]{r: r, returned: make(chan struct{}), alive: now}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	r.mu.Lock()
	r.starts++
	r.started, r.nextStart, r.heard = now, time.Time{}, false
	r.mu.Unlock()
	if r.cfg.MaxSilence > 0 {
		s.busy.Go(s.watchdog)
	}
	return s
}

// close ends the run. It waits out any Send from a goroutine that the source left
// behind, so that no event of this run can follow one of the next.
func (s *Sink[T]) close() {
	s.cancel(nil)
	close(s.returned)
	s.r.mu.Lock() // after which no Send begins
	s.r.started = time.Time{}
	s.r.mu.Unlock()
	s.busy.Wait()
}

// Send passes an event to the reader. Unless the watcher has a [Config.Merge], it
// waits until the reader has taken it.
//
// An error means that the event was not sent and the source should return.
func (s *Sink[T]) Send(event T) error {
	_, err := s.send(event, nil)
	return err
}

// send is Send, but stops waiting for the reader if abort is closed.
func (s *Sink[T]) send(event T, abort <-chan struct{}) (sent bool, err error) {
	if s.r == nil {
		return false, errNoRun
	}
	if !s.enter() {
		return false, s.stopped()
	}
	defer func() { s.leave(sent) }()
	if s.r.cfg.Merge != nil {
		if !s.merge(event) {
			return false, s.stopped()
		}
		return true, nil
	}

	events := s.r.w.events
	select {
	case events <- event: // much cheaper than the select below
		return true, nil
	default:
	}
	select {
	case events <- event:
		return true, nil
	case <-abort:
		return false, nil
	case <-s.ctx.Done():
		return false, s.stopped()
	}
}

// merge takes back the pending event, if the reader has left it, and offers it
// again with event folded in.
func (s *Sink[T]) merge(event T) bool {
	w := s.r.w
	w.merging.Lock()
	defer w.merging.Unlock()
	if s.ctx.Err() != nil {
		return false // Next may have said that there is no more
	}
	var pending T
	held := false
	select {
	case pending, held = <-w.events:
	default:
	}
	defer func() { // also if Merge panics
		if held {
			w.events <- pending
		}
	}()
	pending = s.r.cfg.Merge(pending, event)
	held = true
	return true
}

func (s *Sink[T]) enter() bool {
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.sending++
	s.busy.Add(1)
	return true
}

func (s *Sink[T]) leave(sent bool) {
	defer s.busy.Done()
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	s.sending--
	if s.alive = time.Now(); sent {
		s.r.lastEvent, s.r.heard = s.alive, true
	}
}

// stopped returns why the run takes no more events. Whichever it is, a source
// that returns it adds no failure to a watcher that is dying.
func (s *Sink[T]) stopped() error {
	switch {
	case s.r.scope.Err() != nil:
		return catacomb.ErrDying
	case errors.Is(context.Cause(s.ctx), ErrSilent):
		return silenced{}
	}
	return errRunOver
}

// Heartbeat says that the source is alive, though it has nothing new.
// See [Config.MaxSilence].
func (s *Sink[T]) Heartbeat() {
	if s.r == nil {
		return
	}
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	if s.ctx.Err() == nil {
		s.alive, s.r.heard = time.Now(), true
	}
}
