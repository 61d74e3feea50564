package retry

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sexton/sexton/internal/marker"
)

// A loop is what Do and Until share: the record of the attempts so far.
type loop struct {
	parent   context.Context // the caller's
	ctx      context.Context // parent, also ended by Timeout and Stall
	what     string
	start    time.Time
	attempts int
	reason   string
	last     error
}

// withTimeout is context.WithTimeout, where 0 is none.
func withTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if d == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, d)
}

// ended returns why the loop's context has ended, or nil.
func (l *loop) ended() error {
	err := l.ctx.Err()
	if err == nil {
		// A network call can see the deadline pass before the context does.
		if deadline, ok := l.ctx.Deadline(); ok && !time.Now().Before(deadline) {
			<-l.ctx.Done()
			err = l.ctx.Err()
		}
	}
	if err != nil && l.parent.Err() == nil && context.Cause(l.ctx) == ErrStalled { //nolint:errorlint // Until set it
		return ErrStalled
	}
	return err
}

func (l *loop) progress(next time.Duration) Progress {
	return Progress{What: l.what, Attempts: l.attempts, Elapsed: time.Since(l.start), Reason: l.reason, Err: l.last, Next: next}
}

func (l *loop) giveUp(cause error) error {
	return &Error{What: l.what, Attempts: l.attempts, Elapsed: time.Since(l.start), Reason: l.reason, Last: l.last, Cause: cause}
}

// refuse gives up on the last error, which is not to be retried.
func (l *loop) refuse() error {
	if IsPermanent(l.last) {
		l.last = marker.Spend(marker.Permanent, l.last)
	}
	return l.giveUp(l.last)
}

// interrupt gives up after an attempt that returned err when the loop had been
// ended by cause. The attempt's reason replaces the last only if it is a real one.
func (l *loop) interrupt(cause, err error, reason string) error {
	stops, others := l.weigh(err)
	if IsPermanent(err) {
		err = marker.Spend(marker.Permanent, err)
	}
	switch {
	case stops && others:
		// Something else went wrong as it stopped, which must not pass for a clean end.
		if !errors.Is(err, cause) {
			err = errors.Join(cause, err)
		}
		cause = err
	case others, !stops && reason != "":
		l.reason, l.last = reason, err
	case l.attempts == 1 && err != nil && !l.isStop(err):
		l.reason = reason // all there is: it may say what was cut short
	}
	return l.giveUp(cause)
}

// isStop reports whether err is the loop's context's own error.
func (l *loop) isStop(err error) bool {
	return err == l.ctx.Err() || err == context.Cause(l.ctx) //nolint:errorlint // weigh does the unwrapping
}

// weigh reports whether any branch of err ends in the stopping of the loop, and
// whether any ends in something else.
func (l *loop) weigh(err error) (stops, others bool) {
	if err == nil {
		return false, false
	}
	var branches []error
	switch e := err.(type) { //nolint:errorlint // this is the walk
	case interface{ Unwrap() error }:
		branches = []error{e.Unwrap()}
	case interface{ Unwrap() []error }:
		branches = e.Unwrap()
	}
	if !slices.ContainsFunc(branches, func(err error) bool { return err != nil }) {
		stops = errors.Is(err, l.ctx.Err()) || errors.Is(err, context.Cause(l.ctx))
		return stops, !stops
	}
	for _, branch := range branches {
		s, o := l.weigh(branch)
		stops, others = stops || s, others || o
	}
	return stops, others
}

// sleep waits for d, or until ctx ends, or for wake. It returns wake, or nil if
// that has been closed.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) <-chan struct{} {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	case _, open := <-wake:
		if !open {
			return nil
		}
	}
	return wake
}
