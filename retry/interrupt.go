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

// noProbeYet is the reason of a wait until its first probe returns.
const noProbeYet = "the first probe has not returned"

// interrupt gives up after an attempt that returned err once cause had ended the
// loop. The attempt's reason replaces the previous one only if it is informative.
func (l *loop) interrupt(cause, err error, reason string) error {
	stops, others := weigh(l.ctx, err)
	var inner *Error
	switch {
	case stops && others:
		// It also failed in another way, which must not look like a clean stop.
		if !errors.Is(err, cause) {
			return l.giveUp(fmt.Errorf("%w: %w", cause, consumePermanent(err)))
		}
		return l.giveUp(consumePermanent(err))
	case stops && errors.As(err, &inner) && isInformative(l.ctx, inner.Reason):
		l.reason, l.last = inner.What+": "+inner.Reason, inner.Last
	case !stops && isInformative(l.ctx, reason) && !isIOTimeout(cause, err):
		if l.reason, l.last = reason, err; IsPermanent(err) {
			return l.giveUpOnLast() // more time would not have helped
		}
	case l.attempts == 1 && reason != "" && reason != l.ctx.Err().Error():
		l.reason = reason        // the only reason; it may name what was interrupted
		if cause != ErrStalled { //nolint:errorlint // that cancellation is the loop's own, and not the caller's
			l.last = consumePermanent(err)
		}
	}
	return l.giveUp(cause)
}

// isInformative reports whether a reason says more than that ctx has ended. It compares
// the text, because gRPC and others do not wrap the context's error.
func isInformative(ctx context.Context, reason string) bool {
	return reason != "" && reason != noProbeYet && !strings.Contains(reason, ctx.Err().Error())
}

// isIOTimeout reports whether err is from a connection that had the loop's deadline.
func isIOTimeout(cause, err error) bool {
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
