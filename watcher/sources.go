package watcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher/internal/delivery"
)

// Poll returns a source that calls read at once and then at every interval. It
// sends the first value of each run, and each value that is not equal to the last
// one sent; with a nil equal, that is all of them. An error from read fails the run.
//
// A read that finds nothing new is a heartbeat, so a [Config.MaxSilence] longer
// than the interval catches a read that hangs. Poll keeps the last value for
// equal, so neither read nor the reader may change it.
func Poll[T any](every time.Duration, read func(context.Context) (T, error), equal func(a, b T) bool) Source[T] {
	if every <= 0 {
		return invalidSource[T]("Poll's interval is %v: it must be positive", every)
	}
	return PollOn(retry.Schedule{Every: every, Jitter: retry.NoJitter}, read, equal)
}

// PollOn is [Poll] on a schedule, which can add jitter, a timeout for each read, and a
// channel that asks for a read now.
func PollOn[T any](s retry.Schedule, read func(context.Context) (T, error), equal func(a, b T) bool) Source[T] {
	if err := backoff.Schedule(s).Check(); err != nil {
		return invalidSource[T]("PollOn's %w", err)
	}
	if read == nil {
		return invalidSource[T]("Poll's read function is nil")
	}
	if unlimited := read; s.Timeout > 0 {
		read = func(ctx context.Context) (T, error) {
			ctx, cancel := context.WithTimeout(ctx, s.Timeout)
			defer cancel()
			return unlimited(ctx)
		}
	}
	return func(ctx context.Context, out *Sink[T]) error {
		ticker := backoff.NewTicker(backoff.Schedule(s))
		var last T
		for first := true; ctx.Err() == nil; first = false {
			value, err := await(ctx, "Poll's read to return", read)
			if err != nil {
				return err
			}
			if !first && equal != nil && isSame(ctx, equal, last, value) {
				out.Heartbeat()
			} else {
				last = value
				if err := out.Send(value); err != nil {
					return err
				}
			}
			ticker.Next(0)
			ticker.Wait(ctx.Done())
		}
		return ctx.Err()
	}
}

// await calls f, and names it in the report if it is long in returning.
func await[T any](ctx context.Context, what string, f func(context.Context) (T, error)) (T, error) {
	defer lifecycle.BeginCall(ctx, time.Now(), "waiting for", what).End()
	return f(ctx)
}

func isSame[T any](ctx context.Context, equal func(a, b T) bool, a, b T) bool {
	defer lifecycle.BeginCall(ctx, time.Now(), "waiting for", "Poll's equal to return").End()
	return equal(a, b)
}

// FromStream returns a source that opens a stream, such as client-go's
// watch.Interface, and sends all that it yields. However the run ends, the stream
// is stopped. A stream that closes fails the run with [ErrEnded].
func FromStream[T any, C ~<-chan T, S interface {
	ResultChan() C
	Stop()
}](open func(context.Context) (S, error)) Source[T] {
	if open == nil {
		return invalidSource[T]("FromStream's open function is nil")
	}
	return func(ctx context.Context, out *Sink[T]) error {
		stream, err := await(ctx, "the stream to open", open)
		if err != nil {
			return err
		}
		if lifecycle.IsNil(stream) {
			return errors.New("the stream that was opened is nil")
		}
		defer func() {
			defer lifecycle.BeginCall(ctx, time.Now(), "waiting for", "the stream to stop").End()
			stream.Stop()
		}()
		out.Heartbeat()
		for events := stream.ResultChan(); ; {
			select {
			case event, ok := <-events:
				if !ok {
					return closedError(ctx, "the stream")
				}
				if err := out.Send(event); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// FromWorker returns a source that starts a worker with a Changes channel, such as
// a Juju watcher, and sends all that it yields. However the run ends, the worker
// is killed and waited for, and its error is the run's. A worker that ends without
// one, or closes its channel, fails the run with [ErrEnded].
func FromWorker[T any, C ~<-chan T, W interface {
	Changes() C
	catacomb.Worker
}](open func(context.Context) (W, error)) Source[T] {
	if open == nil {
		return invalidSource[T]("FromWorker's open function is nil")
	}
	return func(ctx context.Context, out *Sink[T]) error {
		var w W
		var events C
		var unsent []T
		err := catacomb.Run(ctx, "source", func(ctx context.Context, _ *catacomb.Catacomb) (err error) {
			if w, err = openAndBind(ctx, open); err != nil {
				return err
			}
			out.Heartbeat()
			events = w.Changes()
			unsent = forward(ctx, events, out)
			return nil
		})

		// What the worker yielded before it ended comes before its error.
		for range len(events) {
			select {
			case event, ok := <-events:
				if ok {
					unsent = append(unsent, event)
				}
			default:
			}
		}
		if err != nil && len(unsent) > 0 {
			defer lifecycle.BeginWait(ctx, time.Now(), "waiting for the reader to take the last events, before failing: "+errs.Text(err)).End()
		}
		for _, event := range unsent {
			if out.Send(event) != nil {
				break
			}
		}
		if err != nil {
			return err
		}

		// The channel closed. Run treats a cancellation error from the worker as the
		// result of its own Kill, but that error may be why the worker ended.
		err = closedError(ctx, "the worker's channel")
		if why := w.Wait(); why != nil && errors.Is(err, ErrEnded) {
			return fmt.Errorf("%w; it stopped with: %w", err, why)
		}
		return err
	}
}

// openAndBind makes the catacomb of ctx end with the worker that open returns.
func openAndBind[W catacomb.Worker](ctx context.Context, open func(context.Context) (W, error)) (W, error) {
	n := lifecycle.ScopeOf(ctx).Node()
	n.ExpectChild(true)
	defer n.ExpectChild(false)
	w, err := await(ctx, "the worker to start", open)
	if err != nil {
		return w, err
	}
	return w, n.Bind(w)
}

// forward sends events until the channel closes or ctx ends, and returns any unsent.
func forward[T any](ctx context.Context, events <-chan T, out *Sink[T]) []T {
	for {
		select {
		case event, ok := <-events:
			if !ok {
				return nil
			}
			if sent, _ := delivery.SinkOf(out).Send(event, ctx.Done()); !sent {
				return []T{event}
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// closedError returns the error for a channel that has closed, which a shutdown can
// cause before it reaches ctx.
func closedError(ctx context.Context, what string) error {
	if s := lifecycle.ScopeOf(ctx); s != nil && s.Node().SelfOrOwnerDying() {
		return catacomb.ErrDying
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return fmt.Errorf("%s %w", what, ErrEnded)
}

// invalidSource returns a source that fails permanently, to report a bad argument.
func invalidSource[T any](format string, args ...any) Source[T] {
	err := retry.Permanent(fmt.Errorf(format, args...))
	return func(context.Context, *Sink[T]) error { return err }
}
