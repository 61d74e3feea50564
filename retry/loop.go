package retry

import (
	"context"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// A loop is what Do, Until and Every share: the record of the attempts so far.
type loop struct {
	parent          context.Context // the caller's
	ctx             context.Context // parent, also ended by Timeout and Stall
	what            string
	start           time.Time
	attempts        int
	reason          string
	last            error
	attemptTimedOut bool   // the last attempt failed at its AttemptTimeout
	priorReason     string // of the last attempt that did not time out

	took      time.Duration // the last attempt, if it failed
	notBefore time.Time     // as its After asks
}

// attempt calls op once, and returns its error with that error's text. If either is long
// in coming, the report says so, as hung followed by the loop's name.
func (l *loop) attempt(hung string, timeout time.Duration, op func(context.Context) error) (text string, err error) {
	began := l.start
	if l.attempts++; l.attempts > 1 {
		began = time.Now()
	}
	if hung != "" {
		defer lifecycle.BeginCall(l.parent, began, hung, l.what).End()
	}
	l.notBefore = time.Time{}
	if err = l.call(timeout, op); err == nil {
		return "", nil
	}
	now := time.Now()
	l.took, l.notBefore = now.Sub(began), now.Add(errs.LongestDelay(err))
	return errs.Text(err), err
}

func (l *loop) call(timeout time.Duration, op func(context.Context) error) error {
	if timeout == 0 {
		return op(l.ctx)
	}
	deadline := time.Now().Add(timeout)
	ctx, cancel := context.WithDeadline(l.ctx, deadline)
	defer cancel()
	err := op(ctx)
	l.attemptTimedOut = err != nil && time.Until(deadline) <= 0
	return err
}

// record stores an attempt's outcome. A timeout says little about the cause, so the
// previous reason is appended to it.
func (l *loop) record(reason string, err error) {
	l.reason, l.last = reason, err
	if !l.attemptTimedOut {
		l.priorReason = reason
	} else if l.priorReason != "" {
		l.reason += "; before that: " + l.priorReason
	}
}

// withTimeout is context.WithTimeout, where 0 is none.
func withTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if d == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, d)
}

// deadlineGrace is how long a context gets to notice that its deadline has passed.
const deadlineGrace = 100 * time.Millisecond

// ended returns why the loop's context has ended, or nil.
func (l *loop) ended() error {
	// An attempt can notice a deadline or a shutdown before the context is cancelled.
	if l.attempts > 0 {
		if s := lifecycle.ScopeOf(l.parent); s != nil {
			s.Node().SelfOrOwnerDying()
		}
	}
	if deadline, ok := l.ctx.Deadline(); ok && time.Until(deadline) <= 0 && l.ctx.Done() != nil {
		pause.Sleep(deadlineGrace, l.ctx.Done())
	}
	err := l.ctx.Err()
	if err != nil && l.parent.Err() == nil && context.Cause(l.ctx) == ErrStalled { //nolint:errorlint // Until set it
		return ErrStalled
	}
	return err
}

// announce tells the report, the log and the observers that another attempt will follow.
func (l *loop) announce(logger *progressLogger, next time.Duration) Progress {
	progress := Progress{What: l.what, Attempts: l.attempts, Elapsed: time.Since(l.start), Reason: l.reason, Err: l.last, Next: next}
	logger.update(progress)
	if l.last != nil {
		lifecycle.Emit(l.parent, lifecycle.Event{Kind: lifecycle.EventRetrying, Err: l.last, Took: l.took, Next: next})
	}
	return progress
}

func (l *loop) giveUp(cause error) error {
	return &Error{
		What: l.what, Attempts: l.attempts, Elapsed: time.Since(l.start), Reason: l.reason, Last: l.last, Cause: cause,
		after: max(time.Until(l.notBefore), 0),
	}
}

// giveUpOnLast gives up on the last error, which is not to be retried.
func (l *loop) giveUpOnLast() error {
	l.last = consumePermanent(l.last)
	return l.giveUp(l.last)
}

// isFinal reports whether err has a mark that ends any loop.
func isFinal(err error) bool { return IsPermanent(err) || errs.HasAnywhere(errs.Fatal, err) }

// consumePermanent hides the Permanent mark of err, if it has one.
func consumePermanent(err error) error {
	if IsPermanent(err) {
		return errs.Consume(errs.Permanent, err)
	}
	return err
}
