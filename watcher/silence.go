package watcher

import (
	"context"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/pause"
)

// grace is how long a silent source has to notice that it has been cancelled.
const grace = 100 * time.Millisecond

// silenced is the cause with which a silent run is cancelled. It is a kind of
// cancellation, since it is the watchdog that reports the failure.
type silenced struct{}

func (silenced) Error() string        { return "cancelled for silence" }
func (silenced) Unwrap() error        { return context.Canceled }
func (silenced) Is(target error) bool { return target == ErrSilent }

// watchdog cancels the run if it falls silent, and sees that it returns.
func (s *Sink[T]) watchdog() {
	for left := s.r.cfg.MaxSilence; left > 0; left = s.checkSilence() {
		if !pause.Sleep(left, s.ctx.Done()) {
			return
		}
	}
	if !pause.Sleep(grace, s.returned) || core.Stopping(s.r.scope) {
		return
	}
	err := fmt.Errorf("%w, and has not returned since its context was cancelled", s.r.silence())
	if s.r.cfg.Reconnect == nil {
		s.r.failEarly(err)
	} else {
		s.r.nag(err, s.returned)
	}
}

// checkSilence returns how much longer the run may be silent. If that is no time
// at all, it has been cancelled.
func (s *Sink[T]) checkSilence() time.Duration {
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	left := s.r.cfg.MaxSilence
	if s.sending > 0 || s.ctx.Err() != nil {
		return left
	}
	if left -= time.Since(s.alive); left <= 0 {
		s.silent = true
		s.cancel(silenced{})
	}
	return left
}

func (r *runner[T]) silence() error {
	return fmt.Errorf("%w: no event or heartbeat for %v", ErrSilent, r.cfg.MaxSilence)
}

// silenceWith returns the failure of a silent run that returned err.
func (r *runner[T]) silenceWith(err error) error {
	switch err {
	case nil, context.Canceled, silenced{}: //nolint:errorlint // a wrapped one says where the source was waiting
		return r.silence()
	}
	return fmt.Errorf("%w; it stopped with: %w", r.silence(), err)
}

// failEarly fails the watcher, its reader and its owner now. They would otherwise
// hear only when the source returns, which may be never.
func (r *runner[T]) failEarly(err error) {
	w := r.w
	failure := &core.Failure{Errs: []error{fmt.Errorf("%s: %w", r.scope.Path(), err)}}
	w.early.Store(failure)
	w.c.Fail(failure)
	_ = w.owner.Bind(w) // it cannot fail: w is a child that the owner is waiting for
}

// nag tells of a run that holds up the next, until it returns or the watcher dies.
func (r *runner[T]) nag(err error, returned <-chan struct{}) {
	defer core.ShowWait(r.scope, "cannot reconnect: "+err.Error())()
	for {
		r.warn("watch cannot reconnect", err.Error())
		select {
		case <-pause.Until(r.pacer.Next()):
		case <-returned:
			return
		case <-r.scope.Done():
			return
		}
	}
}
