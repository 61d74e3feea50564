package retry

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/pause"
)

// A Wait says how [Until] waits. The zero value waits until the context ends.
type Wait struct {
	// Backoff spaces the probes.
	Backoff Backoff

	// Timeout bounds the whole wait. 0 is no limit.
	Timeout time.Duration

	// AttemptTimeout ends the context of each probe. 0 is no limit.
	AttemptTimeout time.Duration

	// Stall gives up, with [ErrStalled], when the reason has not changed for this
	// long. It cancels a probe that hangs, and does not count time in Hold. A delay
	// that would outlast it is cut short for one last probe. 0 is no limit.
	Stall time.Duration

	// Hold is how long the condition must stay true. A probe that is false, or
	// fails, starts it again.
	Hold time.Duration

	// Wake, if set, ends a delay early, but not before the minimum set by [After].
	// Closing it wakes once.
	Wake <-chan struct{}

	// OnProgress, if set, is called before each delay.
	OnProgress func(Progress)
}

func (w *Wait) check() error {
	return cmp.Or(
		backoff.Fields(w.Backoff).Check("Wait.Backoff"),
		backoff.Negative("Wait.Timeout", w.Timeout),
		backoff.Negative("Wait.AttemptTimeout", w.AttemptTimeout),
		backoff.Negative("Wait.Stall", w.Stall),
		backoff.Negative("Wait.Hold", w.Hold),
	)
}

// Until probes cond until it is true. What names the thing awaited, as in "pod
// web-0", and a cond that is not true says why. That reason is logged and is the
// worker's status from the first probe on, and is in the [*Error] if Until gives up.
//
// An error from cond counts as false, unless it is [Permanent] or dependency.Fatal.
func Until(ctx context.Context, what string, w Wait, cond func(context.Context) (ok bool, why string, err error)) error {
	if err := w.check(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if cond == nil {
		return errNilOp(what)
	}
	l := loop{parent: ctx, what: what, start: time.Now()}
	bounded, cancel := withTimeout(ctx, w.Timeout)
	defer cancel()
	var stall *stallTimer
	l.ctx, stall = startStallTimer(bounded, w.Stall)
	defer stall.stop()
	if cause := l.ended(); cause != nil {
		return l.giveUp(cause)
	}

	l.reason = noProbeYet
	logger := startProgressLogger(ctx, "waiting for", what, l.reason, l.start)
	succeeded := false
	defer func() { logger.end(succeeded) }()

	var trueSince time.Time    // zero unless the last probe was true
	var probes backoff.Tracker // reset when the condition becomes true, to probe it often
	for {
		var ok bool
		var why string
		holding := !trueSince.IsZero()
		if holding {
			stall.beginProbe()
		}
		hung := "" // the reason says so of the first
		if l.attempts > 0 {
			hung = "the latest probe has not returned:"
		}
		failure, err := l.attempt(hung, w.AttemptTimeout, func(ctx context.Context) (err error) {
			ok, why, err = cond(ctx)
			return err
		})
		ok, why = ok && err == nil, joinReasons(why, failure)

		now := time.Now()
		if !ok {
			trueSince = time.Time{}
		} else {
			if !holding {
				trueSince = now
				probes.Reset()
			}
			if succeeded = now.Sub(trueSince) >= w.Hold; succeeded {
				return nil
			}
			why = fmt.Sprintf("true, and must stay so for %v", w.Hold)
		}
		if cause := l.ended(); cause != nil {
			if holding && cause == ErrStalled { //nolint:errorlint // as ended returns it
				l.reason = "it was true, and then a probe did not return"
			}
			return l.interrupt(cause, err, why)
		}

		if l.record(cmp.Or(why, "no reason given"), err); isFinal(err) {
			return l.giveUpOnLast()
		}

		b := backoff.Fields(w.Backoff)
		floor, delay := b.Floor(errs.LongestDelay(err)), probes.Fail(b, 0)
		if ok {
			stall.pause()
			delay = min(delay, w.Hold-now.Sub(trueSince))
		} else {
			stall.observe(l.reason)
			delay = max(stall.shorten(delay), floor)
		}

		progress := l.announce(logger, delay)
		if w.OnProgress != nil {
			w.OnProgress(progress)
		}
		pause.Sleep(floor, l.ctx.Done())
		select {
		case <-pause.After(delay - floor):
		case <-l.ctx.Done():
		case _, open := <-w.Wake:
			if !open {
				w.Wake = nil
			}
		}
		logger.resume()
		if cause := l.ended(); cause != nil {
			return l.giveUp(cause)
		}
	}
}

// joinReasons joins a probe's reason to the text of its error. Either may be empty.
func joinReasons(why, failure string) string {
	if why == "" || failure == "" {
		return why + failure
	}
	return why + ": " + failure
}
