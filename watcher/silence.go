package watcher

import (
	"context"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/watcher/internal/delivery"
)

// cancelGrace is how long a silent source has to notice that it has been cancelled.
const cancelGrace = 100 * time.Millisecond

// silenceCause is the cause with which a silent run is cancelled. It wraps
// context.Canceled because the runner, not the source, reports the failure.
type silenceCause struct{}

func (silenceCause) Error() string        { return "cancelled for silence" }
func (silenceCause) Unwrap() error        { return context.Canceled }
func (silenceCause) Is(target error) bool { return target == ErrSilent }

// watchdog cancels the run if it is silent, and reports it if it then does not return.
func (r *runner[T]) watchdog(ctx context.Context, out *delivery.Sink[T], returned <-chan struct{}) {
	for left := r.cfg.MaxSilence; left > 0; left = out.CancelIfSilent(r.cfg.MaxSilence, silenceCause{}) {
		if !pause.Sleep(left, ctx.Done()) {
			return
		}
	}
	if !pause.Sleep(cancelGrace, returned) || r.scope.Stopping() {
		return
	}
	err := fmt.Errorf("%w, and has not returned since its context was cancelled", r.silenceError())
	if r.cfg.Reconnect == nil {
		r.failEarly(err)
	} else {
		r.logHungRun(err, returned)
	}
}

func (r *runner[T]) silenceError() error {
	return fmt.Errorf("%w: no event or heartbeat for %v", ErrSilent, r.cfg.MaxSilence)
}

// wrapSilenceError returns the failure of a silent run that returned err.
func (r *runner[T]) wrapSilenceError(err error) error {
	switch err {
	case nil, context.Canceled, silenceCause{}: //nolint:errorlint // a wrapped one says where the source was waiting
		return r.silenceError()
	}
	return fmt.Errorf("%w; it stopped with: %w", r.silenceError(), err)
}

// failEarly fails the watcher, its reader and its owner without waiting for the
// source to return, which it may never do.
func (r *runner[T]) failEarly(err error) {
	w := r.w
	failure := &errs.Failure{Errs: []error{fmt.Errorf("%s: %w", r.scope.Path(), err)}}
	w.earlyFailure.Store(failure)
	w.c.Fail(failure)
	_ = w.owner.Node().Bind(w) // it cannot fail: w is a child that the owner is waiting for
}

// logHungRun logs a run that blocks the next, until it returns or the watcher dies.
func (r *runner[T]) logHungRun(err error, returned <-chan struct{}) {
	r.mu.Lock()
	r.hung = true
	r.mu.Unlock()
	defer lifecycle.BeginWait(r.scope, time.Now(), "cannot reconnect: "+err.Error()).End()
	for {
		r.warn("watch cannot reconnect", err.Error())
		select {
		case <-pause.Until(r.limiter.Next()):
		case <-returned:
			return
		case <-r.scope.Done():
			return
		}
	}
}
