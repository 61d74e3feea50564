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

// A Policy says how [Do] and [Value] retry. The zero value retries every error
// that is not [Permanent] or dependency.Fatal, until the context ends.
type Policy struct {
	Backoff Backoff

	// Attempts is the most calls to make, counting the first. 0 is no limit.
	Attempts int

	// Timeout bounds all the attempts and delays together. 0 is no limit.
	Timeout time.Duration

	// AttemptTimeout ends the context of each attempt. 0 is no limit.
	AttemptTimeout time.Duration

	// Retryable, if set, says which errors are worth another attempt.
	Retryable func(error) bool

	// OnRetry, if set, is called before each delay.
	OnRetry func(Progress)
}

func (p *Policy) check() error {
	return cmp.Or(
		backoff.Fields(p.Backoff).Check("Policy.Backoff"),
		backoff.Negative("Policy.Attempts", p.Attempts),
		backoff.Negative("Policy.Timeout", p.Timeout),
		backoff.Negative("Policy.AttemptTimeout", p.AttemptTimeout),
	)
}

// Do calls op until it returns nil, with a growing delay after each error. What
// names the operation for the log, the worker's status and the error, as in
// "create volume".
//
// If Do gives up it returns an [*Error]. It makes no attempt once ctx has ended.
func Do(ctx context.Context, what string, p Policy, op func(context.Context) error) error {
	if err := p.check(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if op == nil {
		return errNilOp(what)
	}
	l := loop{parent: ctx, what: what, start: time.Now()}
	var cancel context.CancelFunc
	l.ctx, cancel = withTimeout(ctx, p.Timeout)
	defer cancel()

	var failures backoff.Tracker
	var logger *progressLogger
	succeeded := false
	defer func() {
		if logger != nil {
			logger.end(succeeded)
		}
	}()
	for {
		if cause := l.ended(); cause != nil {
			return l.giveUp(cause)
		}
		hung := "the first attempt has not returned:"
		if logger != nil {
			hung = "the latest attempt has not returned:"
		}
		reason, err := l.attempt(hung, p.AttemptTimeout, op)
		if err == nil {
			succeeded = true
			return nil
		}
		if cause := l.ended(); cause != nil {
			return l.interrupt(cause, err, reason)
		}
		l.record(reason, err)
		switch {
		case isFinal(err), p.Retryable != nil && !p.Retryable(err):
			return l.giveUpOnLast()
		case l.attempts == p.Attempts:
			return l.giveUp(ErrExhausted)
		}

		if logger == nil {
			logger = startProgressLogger(ctx, "retrying", what, reason, l.start)
		}
		progress := l.announce(logger, failures.Fail(backoff.Fields(p.Backoff), errs.LongestDelay(err)))
		if p.OnRetry != nil {
			p.OnRetry(progress)
		}
		pause.Sleep(progress.Next, l.ctx.Done())
		logger.resume()
	}
}

func errNilOp(what string) error { return fmt.Errorf("%s: the function to call is nil", what) }

// Value is [Do] for an operation that has a result. With an error it returns the
// zero value.
func Value[T any](ctx context.Context, what string, p Policy, op func(context.Context) (T, error)) (T, error) {
	var result T
	if op == nil {
		return result, errNilOp(what)
	}
	err := Do(ctx, what, p, func(ctx context.Context) error {
		v, err := op(ctx)
		if err == nil {
			result = v
		}
		return err
	})
	return result, err
}
