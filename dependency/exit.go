package dependency

import (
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

// handleExit filters the first cause of a dead run, and calls finish. The run's reason
// and slowStop are final by now, so they are read without the lock.
func (r *run) handleExit(err error) {
	first, later := r.firstCause(err)
	if first == nil && r.reason == stopUnexpected {
		first = r.withPath(catacomb.ErrEnded)
	}
	switch slow := r.slow; {
	case isFatal(errs.Join(nil, later)): // Filter has no say in those
		r.finish(first, later)
	case slow != nil && slow.filtered != nil:
		<-slow.filtered.done
		r.finish(slow.filtered.first, slices.Concat(slow.filtered.later, later))
	case !r.filters(first):
		r.finish(first, later)
	default:
		r.filter(first, func(first error, displaced []error) { r.finish(first, slices.Concat(displaced, later)) })
	}
}

// firstCause splits the error of a dying run into the one to act on, if any, and the rest.
func (r *run) firstCause(err error) (first error, later []error) { //nolint:staticcheck // neither result is a failure of its own
	first, later = errs.Split(err)
	switch {
	case first == nil:
	case r.reason == stopRequested && classify(first).isRequest():
		first = nil // ignore the request: the run was already asked to stop
	case r.reason == stopUnexpected && lifecycle.NodeOf(&r.c).Interrupted():
		first, later = nil, []error{err} // its own Kill was the cause, and these came after
	}
	return first, later
}

// withPath prefixes err with the run's path.
func (r *run) withPath(err error) error { return r.scope().WithPath(err) }

// finish acts on the run's errors, tells of them, and detaches the run from its node.
func (r *run) finish(first error, later []error) {
	s, n := r.s, r.node
	if first == nil && r.reason == stopUnexpected {
		first = r.withPath(catacomb.ErrEnded)
	}
	marked := errs.Join(first, later)
	kind := r.settle(first, later, marked)
	retryAfter := max(errs.LongestDelay(marked), lifecycle.NodeOf(&r.c).CleanDelay())
	err := errs.ConsumeAll(marked)
	var msg string
	if err != nil {
		msg = errs.Text(err)
	}

	// A request such as ErrBounce is not a failure, though a later error is.
	isFailure := err != nil && (!kind.isRequest() || len(later) > 0)
	now := time.Now()
	event := lifecycle.Event{Kind: lifecycle.EventStopped, Took: now.Sub(r.began)}
	if isFailure {
		event.Kind, event.Err = lifecycle.EventFailed, err
	}
	lifecycle.Emit(r.scope(), event)

	s.mu.Lock()
	r.exit.kind, r.exit.retryAfter = kind, max(r.exit.retryAfter, retryAfter)
	plan := s.planNext(r, now, msg)
	if next := s.revise(r, plan); isFailure && !r.uninstalled && next.isRetry() {
		s.mu.Unlock() // the node keeps its run, so no other can start before the event
		lifecycle.Emit(r.scope(), lifecycle.Event{Kind: lifecycle.EventRetrying, Err: err, Took: event.Took, Next: next.delay})
		s.mu.Lock()
	}
	next := s.revise(r, plan)
	s.detachRun(r, next)
	if !isFailure && next.state != BackingOff && kind != missing {
		err = nil // the request was granted, and there is no delay to explain
	}
	var line logLine
	if err != nil {
		line = r.recordError(next, err, msg)
	} else if !s.closing {
		line = n.restartsLine(now)
	}
	r.result = err
	r.done.Fire()
	s.unlock()
	line.write(r.scope())
}

// settle classifies a run's exit, and passes on to the supervisor's Wait what belongs
// there. All is first and later together.
func (r *run) settle(first error, later []error, all error) exitKind {
	s, kind := r.s, failed
	switch {
	case r.slow != nil && r.slow.fatal != nil:
		<-r.slow.fatalDone
		s.failFatally(without(all, r.slow.fatal))
		return fatal
	case isFatal(all):
		s.failFatally(all)
		return fatal
	case r.reason == stopRequested:
		kind = stopped
	case first != nil:
		kind = classify(first)
	}
	switch {
	case !s.scope.Stopping():
	case r.reason != stopUnexpected && !kind.isRequest():
		s.fail(errs.ConsumeAll(all))
	default:
		s.fail(errs.ConsumeAll(errs.Join(nil, later))) // its first cause came before the shutdown
	}
	return kind
}

// A logLine is made with mu held, and written without. The zero value writes nothing.
type logLine struct {
	level   slog.Level
	msg     string
	attrs   []any
	skipped int // by the node's own limit, since its last line
}

func (l logLine) write(scope *lifecycle.Scope) {
	if l.msg != "" {
		lifecycle.LogAfterSkipping(scope, l.skipped, l.level, l.msg, l.attrs...)
	}
}

// recordError makes err the node's last, and returns the line to log if one is due.
func (r *run) recordError(next decision, err error, msg string) logLine {
	n := r.node
	if !r.uninstalled {
		n.lastErr, n.lastMsg = err, msg
	}
	due, skipped := n.logLimiter(next.state).Allow(time.Now(), msg)
	if !due && r.exit.kind != fatal {
		return logLine{}
	}
	n.logRecovery = n.logRecovery || r.reason != stopRequested && !r.published

	l := logLine{slog.LevelWarn, "failed", []any{"error", err}, skipped}
	switch {
	case r.exit.kind == fatal:
		l.level, l.msg = slog.LevelError, "failed fatally"
	case r.reason == stopRequested:
		l.msg = "failed while stopping"
	case next.state == BackingOff:
		l.msg, l.attrs = "failed, and will be restarted", append(l.attrs, "delay", next.delay.Round(time.Millisecond))
		if r.exit.kind == bounced {
			l.msg = "keeps asking for a restart, and is slowed down"
		}
	case next.state == Resting:
		l.level, l.msg = slog.LevelInfo, "resting until an input changes"
	case next.state == Failed:
		l.level, l.msg = slog.LevelError, "failed, and is parked until an input changes or it is restarted"
	}
	if failures := n.counts.failures.Failures; failures > 1 {
		l.attrs = append(l.attrs, "failures", failures)
	}
	return l
}
