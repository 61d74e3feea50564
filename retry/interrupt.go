package retry

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
)

// unanswered is the reason of a wait that has no other yet.
const unanswered = "the first probe has not returned"

// interrupt gives up after an attempt that returned err when the loop had been
// ended by cause. The attempt's reason replaces the last only if it is a real one.
func (l *loop) interrupt(cause, err error, reason string) error {
	stops, others := weigh(l.ctx, err)
	var inner *Error
	switch {
	case stops && others:
		// Something else went wrong as it stopped, which must not pass for a clean end.
		if !errors.Is(err, cause) {
			return l.giveUp(fmt.Errorf("%w: %w", cause, spend(err)))
		}
		return l.giveUp(spend(err))
	case stops && errors.As(err, &inner) && isReal(l.ctx, inner.Reason):
		l.reason, l.last = inner.What+": "+inner.Reason, inner.Last
	case !stops && isReal(l.ctx, reason) && !timedOut(cause, err):
		if l.reason, l.last = reason, err; IsPermanent(err) {
			return l.refuse() // more time would not have helped
		}
	case l.attempts == 1 && reason != "" && reason != l.ctx.Err().Error():
		l.reason = reason        // all there is: it may say what was cut short
		if cause != ErrStalled { //nolint:errorlint // that cancellation is the loop's own, and not the caller's
			l.last = spend(err)
		}
	}
	return l.giveUp(cause)
}

// isReal reports whether a reason says more than that ctx has ended. It goes by
// the text, because gRPC and others do not wrap the context's error.
func isReal(ctx context.Context, reason string) bool {
	return reason != "" && reason != unanswered && !strings.Contains(reason, ctx.Err().Error())
}

// timedOut reports whether err is from a connection that had the loop's deadline.
func timedOut(cause, err error) bool {
	return errors.Is(cause, context.DeadlineExceeded) && errors.Is(err, os.ErrDeadlineExceeded)
}

// weigh reports whether any branch of err ends in the stopping of ctx, and whether
// any ends in something else. What is never a clean end counts as both.
func weigh(ctx context.Context, err error) (stops, others bool) {
	if cause := context.Cause(ctx); errors.Is(err, cause) && errors.Is(cause, err) {
		return true, false // net/http returns the cause itself, whatever that wraps
	}
	var branches []error
	switch e := err.(type) { //nolint:errorlint // this is the walk
	case nil:
		return false, false
	case *catacomb.PanicError, *catacomb.StuckError, *core.Failure:
		return true, true
	case interface{ Unwrap() error }:
		branches = []error{e.Unwrap()}
	case interface{ Unwrap() []error }:
		branches = e.Unwrap()
	}
	for _, branch := range branches {
		s, o := weigh(ctx, branch)
		stops, others = stops || s, others || o
	}
	if stops || others {
		return stops, others
	}
	for _, stop := range []error{ctx.Err(), catacomb.ErrDying, tomb.ErrDying} {
		if errors.Is(err, stop) {
			return true, false
		}
	}
	return false, true
}
