package watcher

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/watcher/internal/delivery"
)

// A runner runs a watcher's source, and runs it again when it fails.
type runner[T any] struct {
	w       *Watcher[T]
	cfg     Config[T]
	scope   *lifecycle.Scope   // the watcher's; set as its Work begins
	limiter backoff.LogLimiter // used by Work, or by a watchdog that Work waits for

	mu           sync.Mutex // guards the rest; never held while user code runs
	starts       int
	tracker      backoff.Tracker
	restarts     backoff.Restarts
	failingSince time.Time // of the failures that tracker counts
	hung         bool      // the run has ignored its cancellation for silence
	lastError    string    // Work writes it, so may read it without mu
	started      time.Time // of the run in progress, if there is one
	nextStart    time.Time // while backing off
}

func (r *runner[T]) start(ctx context.Context) error {
	w := r.w
	w.owner = lifecycle.ScopeOf(ctx)
	if w.queue.Merge = r.cfg.Merge; r.cfg.Merge == nil {
		w.queue.Events = make(chan T)
	} else {
		w.queue.Events = make(chan T, 1)
	}
	if err := r.cfg.check(); err != nil {
		return err
	}
	return catacomb.Invoke(ctx, catacomb.Plan{Name: w.inert.Name(), Site: &w.c, Work: r.work})
}

func (r *runner[T]) work(ctx context.Context) error {
	r.scope = lifecycle.ScopeOf(ctx)
	defer r.w.sourceDone.Store(true)
	var notBefore time.Time // as the last run's After asks
	for !r.scope.Stopping() {
		began := time.Now()
		lived, active, stopping, err := r.run(ctx, began)
		notBefore = time.Now().Add(errs.LongestDelay(err))
		switch {
		case errs.Has(errs.Permanent, err):
			return errs.Consume(errs.Permanent, err)
		case r.cfg.Reconnect == nil, errs.HasAnywhere(errs.Fatal, err):
			return err
		case stopping && !active && r.isSameOutage(lived, err):
			return cleanEnd(notBefore) // the outage continues; the shutdown itself did not fail
		case stopping:
			return err
		}
		r.backOff(ctx, began, lived, err)
	}
	return cleanEnd(notBefore)
}

// cleanEnd is the result of a watcher that was stopped. It passes on what is left of an
// After, so that an engine or a set does not start another watcher sooner.
func cleanEnd(notBefore time.Time) error {
	if left := time.Until(notBefore); left > 0 {
		return errs.MarkAfter(left, catacomb.ErrDying)
	}
	return nil
}

// isSameOutage reports whether a short run failed with the previous run's error.
func (r *runner[T]) isSameOutage(lived time.Duration, err error) bool {
	_, panicked := errs.As[*catacomb.PanicError](err)
	return err != nil && !panicked && !r.isSteady(lived) && errs.Text(err) == r.lastError
}

// run calls the source once. It returns how long the run lasted, less any final
// silence; whether it sent an event or a heartbeat; whether the watcher is
// stopping; and an error unless the run ended as part of a shutdown.
func (r *runner[T]) run(ctx context.Context, began time.Time) (lived time.Duration, active, stopping bool, err error) {
	r.mu.Lock()
	r.starts++
	r.started, r.nextStart, r.hung = began, time.Time{}, false
	r.mu.Unlock()
	ctx, out := r.w.queue.Open(ctx)
	err = r.call(ctx, out)
	lived, stopping = time.Since(began), r.scope.Stopping()

	activity, reconnects := out.Activity(), r.cfg.Reconnect != nil
	switch {
	case r.w.earlyFailure.Load() != nil, stopping && reconnects:
		// Any silence is already reported, or would only have led to a reconnect.
	case activity.Silent:
		lived, err = activity.Last.Sub(began), r.wrapSilenceError(err)
	case err == nil && (reconnects || !r.scope.Node().SelfOrOwnerDying()):
		err = fmt.Errorf("the source %w", ErrEnded)
	}
	return lived, activity.Any, stopping, err
}

// call calls the source under the silence watchdog, and closes out. It recovers a
// panic only in order to reconnect; otherwise the watcher's catacomb handles it.
func (r *runner[T]) call(ctx context.Context, out *delivery.Sink[T]) (err error) {
	var watchdog sync.WaitGroup
	returned := make(chan struct{})
	if r.cfg.MaxSilence > 0 {
		watchdog.Go(func() { r.watchdog(ctx, out, returned) })
	}
	defer func() {
		close(returned)
		r.mu.Lock()
		r.started = time.Time{}
		r.mu.Unlock()
		out.Close()
		watchdog.Wait()
	}()
	if r.cfg.Reconnect != nil && !lifecycle.CrashOnPanic(r.scope) {
		defer func() {
			if value := recover(); value != nil {
				panicked := &catacomb.PanicError{Value: value, Stack: debug.Stack()}
				lifecycle.LogPanic(r.scope, panicked)
				err = panicked
			}
		}()
	}
	return r.cfg.Source(ctx, &Sink[T]{delivery.NewHandle(out)})
}

// backOff records and logs a failed run, and waits for the next or for ctx to end.
func (r *runner[T]) backOff(ctx context.Context, began time.Time, lived time.Duration, err error) {
	reason, retryAfter, now := r.textOf(err), errs.LongestDelay(err), time.Now()
	reconnect, closed := backoff.Fields(*r.cfg.Reconnect), errs.Is(err, ErrEnded)

	r.mu.Lock()
	if r.tracker.Ran(reconnect, lived); r.tracker.Failures == 0 {
		r.failingSince = now
	}
	delay := r.tracker.Fail(reconnect, retryAfter)
	if closed && r.isSteady(lived) {
		// Servers close a healthy watch from time to time, so this takes more to be a problem.
		r.restarts.Changed(reconnect, now, now.Sub(began), reason)
	} else {
		r.restarts.Failed(reconnect, now, now.Sub(began), reason)
	}
	r.lastError, r.nextStart = reason, now.Add(delay)
	r.mu.Unlock()

	if lived >= r.limiter.Max {
		r.limiter.Reset() // no sooner, or a source that flaps would fill the log
	}
	r.warn("watch failed, and will reconnect", reason, "failures", r.tracker.Failures, "delay", delay.Round(time.Millisecond))
	lifecycle.Emit(ctx, lifecycle.Event{Kind: lifecycle.EventRetrying, Err: err, Took: now.Sub(began), Next: delay})
	pause.Sleep(delay-time.Since(now), ctx.Done())
}

// textOf returns the text of a run's error, whose Error method may block like any call.
func (r *runner[T]) textOf(err error) string {
	defer lifecycle.BeginCall(r.scope, time.Now(), "waiting for", "the Error method of its source's error").End()
	return cmp.Or(errs.Text(err), "an error with no text")
}

func (r *runner[T]) isSteady(lived time.Duration) bool {
	return lived >= backoff.Fields(*r.cfg.Reconnect).Steady()
}

func (r *runner[T]) warn(msg, reason string, args ...any) {
	if ok, _ := r.limiter.Allow(time.Now(), reason); ok {
		lifecycle.Log(r.scope, slog.LevelWarn, msg, append([]any{"error", reason}, args...)...)
	}
}
