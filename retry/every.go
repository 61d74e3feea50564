package retry

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
)

// A Schedule says when to run something, for [Every] and watcher.PollOn.
type Schedule struct {
	// Every is the time from the start of one turn to the next. Turns that a long run
	// has missed count as one. It may be 0 only with Wake.
	Every time.Duration

	// Timeout ends the context of each run. 0 is no limit.
	Timeout time.Duration

	// Jitter is the largest fraction by which Every is shortened at random, as for
	// [Backoff.Jitter]. The default is 0.2; see [NoJitter].
	Jitter float64

	// Wake, if set, starts a run now, and leaves the turns as they are. Give it a buffer
	// of one, so that a send need not wait for a run to end. Closing it wakes once.
	Wake <-chan struct{}
}

// Every runs job at once and then on schedule, never twice at the same time. What names
// it for the log, the worker's report and the error, as in "rotate certificates".
//
// A failure is logged, and is a problem in the worker's report until a run succeeds. The
// job is not retried before its next turn, nor before an [After] has passed.
//
// Every returns the context's error once that has ended, or the job's if it is
// [Permanent] or dependency.Fatal. The context's is marked with what is left of an After,
// for whatever runs Every again. As with [Do], a panic is not recovered.
func Every(ctx context.Context, what string, s Schedule, job func(context.Context) error) error {
	if err := backoff.Schedule(s).Check(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if job == nil {
		return errNilOp(what)
	}
	ctx = lifecycle.WithLogQueue(ctx)
	l := loop{parent: ctx, ctx: ctx, what: what, start: time.Now()}
	ticker := backoff.NewTicker(backoff.Schedule(s))
	failures := jobFailures{ctx: ctx, what: what}
	defer func() { failures.shown.End() }()

	for l.ended() == nil {
		reason, err := l.attempt("the run has not returned:", s.Timeout, job)
		switch {
		case isFinal(err):
			return fmt.Errorf("%s: %w", what, consumePermanent(err))
		case l.ended() != nil:
			if _, others := classify(ctx, err); others {
				lifecycle.LogRepeated(ctx, slog.LevelWarn, "failed to "+what+" while stopping", "error", err)
			}
			return l.withPendingAfter(ctx.Err())
		case err == nil:
			failures.reset()
			ticker.Next(0)
		default:
			failures.add(err, reason, l.took, ticker.Next(errs.LongestDelay(err)))
		}
		ticker.Wait(ctx.Done())
		failures.shown.SetNext(time.Time{})
	}
	return l.withPendingAfter(ctx.Err())
}

// withPendingAfter marks err with what is left of the last attempt's After, if any is.
func (l *loop) withPendingAfter(err error) error {
	if left := time.Until(l.notBefore); left > 0 {
		return After(left, err)
	}
	return err
}

// jobFailures reports a series of failures of a scheduled job.
type jobFailures struct {
	ctx     context.Context
	what    string
	count   int
	limiter backoff.LogLimiter
	shown   *lifecycle.Wait
}

// add reports a failure. Next is zero if only Wake will start another run.
func (f *jobFailures) add(err error, reason string, took time.Duration, next time.Time) {
	now := time.Now()
	if f.count++; f.count == 1 {
		f.shown = lifecycle.BeginWait(f.ctx, now, "waiting for the next turn to "+f.what)
		f.limiter = backoff.LogLimiter{First: time.Minute, Max: time.Hour}
	}
	f.shown.SetError(f.what + ": " + reason)
	f.shown.SetNext(next)
	delay := max(next.Sub(now), 0)
	if ok, _ := f.limiter.Allow(now, reason); ok {
		log := lifecycle.Log
		if f.count == 1 {
			log = lifecycle.LogRepeated // a job that flaps would otherwise log at each turn
		}
		log(f.ctx, slog.LevelWarn, "failed to "+f.what, "error", err, "failures", f.count, "next", delay.Round(time.Millisecond))
	}
	lifecycle.Emit(f.ctx, lifecycle.Event{Kind: lifecycle.EventRetrying, Err: err, Took: took, Next: delay})
}

func (f *jobFailures) reset() {
	if f.count > 0 {
		f.shown.End()
		lifecycle.LogRepeated(f.ctx, slog.LevelInfo, "managed to "+f.what, "failures", f.count)
		f.count, f.shown = 0, nil
	}
}
