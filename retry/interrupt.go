package retry

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/sexton/sexton/internal/errs"
)

// noProbeYet is the reason of a wait until its first probe returns.
const noProbeYet = "the first probe has not returned"

// interrupt gives up after an attempt that returned err once cause had ended the
// loop. The attempt's reason replaces the previous one only if it is informative.
func (l *loop) interrupt(cause, err error, reason string) error {
	stops, others := classify(l.ctx, err)
	inner, _ := errs.As[*Error](err)
	switch {
	case errs.HasAnywhere(errs.Fatal, err):
		l.reason, l.last = reason, err
		return l.giveUpOnLast()
	case stops && others:
		// It also failed in another way, which must not look like a clean stop.
		if !errs.Is(err, cause) {
			return l.giveUp(fmt.Errorf("%w: %w", cause, consumePermanent(err)))
		}
		return l.giveUp(consumePermanent(err))
	case stops && inner != nil && isInformative(l.ctx, inner.Reason):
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
	return errors.Is(cause, context.DeadlineExceeded) && errs.Is(err, os.ErrDeadlineExceeded)
}

// classify reports whether any branch of err ends in the stopping of ctx, and whether
// any ends in something else. What is never a clean end counts as both.
func classify(ctx context.Context, err error) (stops, others bool) {
	cause := context.Cause(ctx)
	errs.Walk(err, func(err error, leaf bool) bool {
		switch {
		case errs.Is(err, cause) && errs.Is(cause, err):
			stops = true // net/http returns the cause itself, whatever that wraps
		case errs.NeverClean(err):
			stops, others = true, true
		case !leaf:
			return true
		case errs.Is(err, ctx.Err()) || errs.IsDying(err):
			stops = true
		default:
			others = true
		}
		return false
	})
	return stops, others
}
