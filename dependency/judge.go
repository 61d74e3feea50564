package dependency

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/marker"
)

// An error that keeps coming back is logged at intervals that grow between these.
const (
	firstReminder = time.Minute
	maxReminder   = time.Hour
)

// judge deals with the error of a dead run. The fields that say how the run began
// dying are settled by now, and are read without the lock.
func (r *run) judge(err error) {
	first, later := split(err)
	switch {
	case first == nil:
	case r.asked && classify(first).isRequest():
		first = nil // it crossed with the stop, which answers it
	case !r.asked && !r.final && r.inv.Scope.Killed():
		first, later = nil, []error{err} // its own Kill was the cause, and these came after
	}
	if first == nil && !r.asked && !r.final {
		first = r.blame(catacomb.ErrEnded)
	}
	if r.early != nil {
		<-r.early.done
		r.finish(r.early.first, slices.Concat(r.early.later, later))
		return
	}
	r.filter(first, func(first error, displaced []error) { r.finish(first, slices.Concat(displaced, later)) })
}

// filter gives then the first cause as the manifold's Filter maps it. If that
// panics, the panic comes first and the cause is among the later errors.
func (r *run) filter(first error, then func(first error, later []error)) {
	if first == nil || r.recipe.filter == nil {
		then(first, nil)
		return
	}

	// The filter is user code, so it gets a catacomb, which catches its panic.
	// That is killed at once, so that a filter that blocks is a slow shutdown.
	var mapped error
	c := new(catacomb.Catacomb)
	inv := &core.Invocation{Context: r.s.base, OnDead: func(panicked error) {
		if panicked != nil {
			then(panicked, []error{first})
		} else {
			then(mapped, nil)
		}
	}}
	r.s.mustInvoke(inv, r.node.name, c, func(ctx context.Context) error {
		catacomb.SetStatus(ctx, "in Filter")
		switch mapped = r.recipe.filter(first); {
		case mapped == nil, errors.Is(mapped, first):
		case !classify(mapped).isRequest():
			mapped = r.blame(mapped)
		case r.asked:
			mapped = first // it is too late to ask, and the error would be lost for it
		default:
			mapped = fmt.Errorf("%v: %w", first, mapped) //nolint:errorlint // only its words: its marks were replaced
		}
		return nil
	})
	c.Kill()
}

// blame starts err with the run's path.
func (r *run) blame(err error) error { return fmt.Errorf("%s: %w", r.inv.Scope.Path(), err) }

// finish frees the run's node for whatever comes next.
func (r *run) finish(first error, later []error) {
	s, n := r.s, r.node
	cause := stopped
	if !r.asked {
		if cause = failed; first != nil {
			cause = classify(first)
		} else if !r.final {
			first = r.blame(catacomb.ErrEnded)
		}
	}
	floor := marker.Floor(first)
	err := marker.SpendAll(join(first, later))
	var msg string
	if err != nil {
		msg = err.Error()
	}

	if cause == fatal {
		s.noteFatal(err, msg)
	}

	// A request is no error in itself, though what came after it may be.
	request := cause.isRequest()
	switch shutdown := core.Stopping(s.scope); {
	case cause == fatal && r.early == nil, shutdown && (r.asked || r.final) && !request:
		s.fail(err)
	case shutdown:
		s.fail(marker.SpendAll(join(nil, later))) // its first cause came before the shutdown
	}

	s.mu.Lock()
	r.ending.cause, r.ending.floor = cause, floor
	v := s.vacate(r)
	if request && len(later) == 0 && v.state != BackingOff && cause != missing {
		err = nil // it has been granted, and explains no delay
	}
	var due bool
	var skipped int
	if err != nil {
		if !r.disowned {
			n.lastErr, n.lastMsg = err, msg
		}
		due, skipped = n.pacer(v.state).Due(time.Now(), msg)
		n.troubled = n.troubled || due && !r.asked && r.readyAt.IsZero()
	}
	failures := n.tally.failures
	r.result = err
	r.done.fire()
	s.unlock()

	if due {
		r.log(v, err, failures, skipped)
	}
}

// fail adds err, if there is one, to what the supervisor's Wait returns.
func (s *supervisor) fail(err error) {
	if err != nil {
		s.c.Fail(join(err, nil)) // it has its path, and has been judged
	}
}

// noteFatal keeps err for those whose calls the shutdown will refuse.
func (s *supervisor) noteFatal(err error, msg string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fatal == nil {
		s.fatal, s.fatalMsg = err, msg
	}
}

func (r *run) log(v verdict, err error, failures, skipped int) {
	level, msg, attrs := slog.LevelWarn, "failed", []any{"error", err}
	switch {
	case r.asked:
		msg = "failed while stopping"
	case v.state == BackingOff:
		msg, attrs = "failed, and will be restarted", append(attrs, "delay", v.delay.Round(time.Millisecond))
		if r.ending.cause == bounced {
			msg = "keeps asking for a restart, and is slowed down"
		}
	case v.state == Resting:
		level, msg = slog.LevelInfo, "resting until an input changes"
	case v.state == Failed:
		level, msg = slog.LevelError, "failed, and is parked until an input changes or it is restarted"
	case r.ending.cause == fatal:
		level, msg = slog.LevelError, "failed fatally"
	}
	if failures > 1 {
		attrs = append(attrs, "failures", failures)
	}
	if skipped > 0 {
		attrs = append(attrs, "notLogged", skipped)
	}
	core.Log(r.inv.Scope, level, msg, attrs...)
}
