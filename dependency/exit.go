package dependency

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
)

// A repeated error is logged at intervals that grow between these bounds.
const (
	minLogInterval = time.Minute
	maxLogInterval = time.Hour
)

// handleExit finds the first cause of a dead run, filters it, and calls finish. The
// run's reason and early fields are final by now, so they are read without the lock.
func (r *run) handleExit(err error) {
	first, later := errs.Split(err)
	switch {
	case first == nil:
	case r.reason == stopRequested && classify(first).isRequest():
		first = nil // ignore the request: the run was already asked to stop
	case r.reason == stopUnexpected && lifecycle.NodeOf(&r.c).Interrupted():
		first, later = nil, []error{err} // its own Kill was the cause, and these came after
	}
	if first == nil && r.reason == stopUnexpected {
		first = r.withPath(catacomb.ErrEnded)
	}
	if r.early != nil {
		<-r.early.done
		r.finish(r.early.first, slices.Concat(r.early.later, later))
		return
	}
	r.filter(first, func(first error, displaced []error) { r.finish(first, slices.Concat(displaced, later)) })
}

// filter passes first through the manifold's Filter, and calls then with the result. If
// Filter panics, the panic becomes the first cause and first a later error.
func (r *run) filter(first error, then func(first error, later []error)) {
	if first == nil || r.def.filter == nil {
		then(first, nil)
		return
	}

	// Filter is user code, so it runs in a catacomb, which catches its panic. That is killed
	// at once, so that a Filter that blocks is logged as slow to stop.
	var mapped error
	c := new(catacomb.Catacomb)
	onDead := func(panicked error) {
		if panicked != nil {
			then(panicked, []error{first})
		} else {
			then(mapped, nil)
		}
	}
	r.s.mustInvoke(c, lifecycle.Options{Name: r.node.name, OnDead: onDead, Work: func(ctx context.Context) error {
		catacomb.SetStatus(ctx, "in Filter")
		switch mapped = r.def.filter(first); {
		case mapped == nil, errors.Is(mapped, first):
		case !classify(mapped).isRequest():
			mapped = r.withPath(mapped)
		case r.reason == stopRequested:
			mapped = first // the request would be ignored, and the error lost with it
		default:
			mapped = fmt.Errorf("%v: %w", first, mapped) //nolint:errorlint // only first's text: mapped's marks replace its own
		}
		return nil
	}})
	c.Kill()
}

// withPath prefixes err with the run's path.
func (r *run) withPath(err error) error { return fmt.Errorf("%s: %w", r.scope().Path(), err) }

// finish records and logs the run's error, and detaches the run from its node.
func (r *run) finish(first error, later []error) {
	s, n := r.s, r.node
	kind := failed
	switch {
	case r.reason == stopRequested:
		kind = stopped
	case first != nil:
		kind = classify(first)
	case r.reason == stopUnexpected:
		first = r.withPath(catacomb.ErrEnded)
	}
	minDelay := errs.Delay(first)
	err := errs.ConsumeAll(errs.Join(first, later))
	var msg string
	if err != nil {
		msg = err.Error()
	}
	if kind == fatal {
		s.recordFatal(err, msg)
	}

	// A request such as ErrBounce is not an error, though a later one may be.
	request := kind.isRequest()
	switch shutdown := s.scope.Stopping(); {
	case kind == fatal && r.early == nil, shutdown && r.reason != stopUnexpected && !request:
		s.fail(err)
	case shutdown:
		s.fail(errs.ConsumeAll(errs.Join(nil, later))) // its first cause came before the shutdown
	}

	s.mu.Lock()
	r.exit.kind, r.exit.minDelay = kind, minDelay
	next := s.detachRun(r)
	if request && len(later) == 0 && next.state != BackingOff && kind != missing {
		err = nil // the request was granted, and there is no delay to explain
	}
	due, skipped := false, 0
	if err != nil {
		if !r.uninstalled {
			n.lastErr, n.lastMsg = err, msg
		}
		due, skipped = n.logLimiter(next.state).Allow(time.Now(), msg)
		n.logRecovery = n.logRecovery || due && r.reason != stopRequested && r.readyAt.IsZero()
	}
	failures := n.counts.failures.Failures
	r.result = err
	r.done.fire()
	s.unlock()

	if due {
		r.log(next, err, failures, skipped)
	}
}

// fail adds err, if there is one, to what the supervisor's Wait returns.
func (s *supervisor) fail(err error) {
	if err != nil {
		s.c.Fail(errs.Join(err, nil)) // joined, so that Fail adds no path and does not drop it as clean
	}
}

// recordFatal keeps err, to quote to callers during the shutdown.
func (s *supervisor) recordFatal(err error, msg string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fatal == nil {
		s.fatal, s.fatalMsg = err, msg
	}
}

func (r *run) log(next decision, err error, failures, skipped int) {
	level, msg, attrs := slog.LevelWarn, "failed", []any{"error", err}
	switch {
	case r.reason == stopRequested:
		msg = "failed while stopping"
	case next.state == BackingOff:
		msg, attrs = "failed, and will be restarted", append(attrs, "delay", next.delay.Round(time.Millisecond))
		if r.exit.kind == bounced {
			msg = "keeps asking for a restart, and is slowed down"
		}
	case next.state == Resting:
		level, msg = slog.LevelInfo, "resting until an input changes"
	case next.state == Failed:
		level, msg = slog.LevelError, "failed, and is parked until an input changes or it is restarted"
	case r.exit.kind == fatal:
		level, msg = slog.LevelError, "failed fatally"
	}
	if failures > 1 {
		attrs = append(attrs, "failures", failures)
	}
	if skipped > 0 {
		attrs = append(attrs, "notLogged", skipped)
	}
	lifecycle.Log(r.scope(), level, msg, attrs...)
}

// slowStop is how long a failed run may take to stop before its failure is handled
// anyway.
const slowStop = 5 * time.Second

// An earlyFailure is the filtered first cause of a run that is slow to stop.
type earlyFailure struct {
	done  chan struct{} // closed once the rest is set, and has been acted on
	first error
	later []error
}

// handleSlowExit records and logs the first cause of a run that is slow to stop, and stops
// the supervisor if that is fatal. Whether to restart is still left to handleExit.
func (r *run) handleSlowExit() {
	if lifecycle.NodeOf(&r.c).Interrupted() {
		return // its own Kill is the cause
	}
	failure, final := lifecycle.NodeOf(&r.c).Failure()
	first, _ := errs.Split(failure)
	early := &earlyFailure{done: make(chan struct{})}
	s := r.s
	s.mu.Lock()
	switch {
	case r.phase == phaseDead: // it has ended after all
		first = nil
	case first == nil || !final:
		r.slow.Reset(slowStop)
	default:
		r.early = early
	}
	s.mu.Unlock()
	if first == nil || !final {
		r.recordEarlyError(first) // do not act on it: the worker's Wait may return another
		return
	}
	r.filter(first, func(first error, later []error) {
		defer close(early.done)
		early.first, early.later = first, later
		if classify(first) == fatal {
			err := errs.ConsumeAll(first)
			s.recordFatal(err, err.Error())
			s.fail(err)
		}
		r.recordEarlyError(first)
	})
}

// recordEarlyError sets and logs the last error of a run that is still stopping.
func (r *run) recordEarlyError(err error) {
	if err == nil || classify(err).isRequest() {
		return
	}
	err = errs.ConsumeAll(err)
	s, n, msg, due := r.s, r.node, err.Error(), false
	s.mu.Lock()
	if n.run == r && !r.uninstalled {
		n.lastErr, n.lastMsg = err, msg
		due, _ = n.logLimiter(Stopping).Allow(time.Now(), msg)
	}
	s.mu.Unlock()
	if due {
		lifecycle.Log(r.scope(), slog.LevelWarn, "failed, and is slow to stop", "error", err)
	}
}
