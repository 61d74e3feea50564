package watcher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/marker"
	"github.com/sexton/sexton/internal/pace"
	"github.com/sexton/sexton/internal/pause"
)

// Trouble that lasts is logged again at intervals that grow between these.
const (
	firstReminder = 30 * time.Second
	maxReminder   = time.Hour
)

// A runner runs a watcher's source, and runs it again when it fails.
type runner[T any] struct {
	w     *Watcher[T]
	cfg   Config[T]
	scope core.Scope // the watcher's; set as its Work begins
	pacer pace.Pacer // used by Work, or by a watchdog that Work waits for

	// mu guards the rest, and the mutable fields of the sinks. It is never held
	// while user code runs.
	mu        sync.Mutex
	starts    int
	failures  int    // in a row
	lastError string // Work writes it, so may read it without mu
	lastEvent time.Time
	heard     bool      // the latest run has given a sign of life
	started   time.Time // of the run in progress, if there is one
	nextStart time.Time // while backing off
}

func newRunner[T any](w *Watcher[T], cfg Config[T]) *runner[T] {
	return &runner[T]{w: w, cfg: cfg, pacer: pace.Pacer{First: firstReminder, Max: maxReminder}}
}

func (r *runner[T]) start(ctx context.Context) error {
	w := r.w
	w.owner = core.ScopeOf(ctx)
	if r.cfg.Merge == nil {
		w.events = make(chan T)
	} else {
		w.events = make(chan T, 1)
	}
	if err := r.cfg.check(); err != nil {
		return err
	}
	return catacomb.Invoke(ctx, catacomb.Plan{Name: w.inert.Name(), Site: &w.c, Work: r.work})
}

func (r *runner[T]) work(ctx context.Context) error {
	r.scope = core.ScopeOf(ctx)
	defer r.w.brief.Store(true)
	for !core.Stopping(r.scope) {
		lived, last, err := r.run(ctx)
		switch {
		case marker.Has(marker.Permanent, err):
			return marker.Spend(marker.Permanent, err)
		case r.cfg.Reconnect == nil:
			return err
		case last && r.isSameOutage(lived, err):
			return nil // which is no failure to stop
		case last:
			return err
		}
		r.backOff(ctx, lived, err)
	}
	return nil
}

// isSameOutage reports whether the last run failed as the one before it did,
// without having worked in between.
func (r *runner[T]) isSameOutage(lived time.Duration, err error) bool {
	r.mu.Lock()
	worked := r.heard || r.isSteady(lived)
	r.mu.Unlock()
	return !worked && fmt.Sprint(err) == r.lastError && !errors.As(err, new(*catacomb.PanicError))
}

// run calls the source once. It returns how long that was alive, whether the
// watcher is stopping, and an error unless the end was part of a shutdown.
func (r *runner[T]) run(ctx context.Context) (lived time.Duration, last bool, err error) {
	began := time.Now()
	out := r.open(ctx, began)
	err = r.call(out)
	lived, last = time.Since(began), core.Stopping(r.scope)

	reconnects := r.cfg.Reconnect != nil
	switch {
	case r.w.early.Load() != nil, last && reconnects:
		// Any silence has been told already, or was to be forgiven.
	case out.silent:
		lived, err = out.alive.Sub(began), r.silenceWith(err)
	case err == nil && (reconnects || !r.scope.Doomed()):
		err = fmt.Errorf("the source %w", ErrEnded)
	}
	return lived, last, err
}

// call leaves a panic to the watcher's catacomb, unless it is to be a failure
// that the source is run again after.
func (r *runner[T]) call(out *Sink[T]) (err error) {
	defer out.close()
	if r.cfg.Reconnect != nil && !core.CrashOnPanic(r.scope) {
		defer func() {
			if value := recover(); value != nil {
				stack := debug.Stack()
				err = &catacomb.PanicError{Value: value, Stack: stack}
				core.LogPanic(r.scope, err, stack)
			}
		}()
	}
	return r.cfg.Source(out.ctx, out)
}

// backOff tells of a failed run and waits until the next is due, or ctx ends.
func (r *runner[T]) backOff(ctx context.Context, lived time.Duration, err error) {
	reason, floor, now := fmt.Sprint(err), marker.Floor(err), time.Now()

	r.mu.Lock()
	if r.isSteady(lived) {
		r.failures = 0
	}
	r.failures++
	failures, delay := r.failures, max(r.cfg.Reconnect.Delay(r.failures), floor)
	r.lastError, r.nextStart = reason, now.Add(delay)
	r.mu.Unlock()

	if lived >= maxReminder {
		r.pacer.Reset() // no sooner, or a source that flaps would fill the log
	}
	r.warn("watch failed, and will reconnect", reason, "failures", failures, "delay", delay.Round(time.Millisecond))
	pause.Sleep(delay-time.Since(now), ctx.Done())
}

func (r *runner[T]) isSteady(lived time.Duration) bool {
	return lived >= backoff.Fields(*r.cfg.Reconnect).Steady()
}

func (r *runner[T]) warn(msg, reason string, args ...any) {
	if due, _ := r.pacer.Due(time.Now(), reason); due {
		core.Log(r.scope, slog.LevelWarn, msg, append([]any{"error", reason}, args...)...)
	}
}

func (r *runner[T]) describe(report *catacomb.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	setEventAge(report, r.lastEvent)
	if r.lastError == "" {
		return
	}
	core.SetDetail(&report.Details, core.DetailStarts, r.starts)
	if r.started.IsZero() || !r.isSteady(time.Since(r.started)) {
		core.SetDetail(&report.Details, core.DetailFailures, r.failures)
	}
	if r.nextStart.IsZero() || report.State != core.StateRunning {
		core.SetDetail(&report.Details, detailLastError, r.lastError)
		return
	}
	report.Status, report.Error = "waiting to reconnect", r.lastError
	core.SetDetail(&report.Details, core.DetailNextStart, r.nextStart)
}
