package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/stacks"
)

// Stop is catacomb.Stop.
func Stop(ctx context.Context, w Worker) error {
	c, err := newStopCall(ctx, w)
	if err != nil {
		return err
	}
	defer c.close()
	c.markKilled()
	if c.killIsBuiltin {
		c.node.Kill() // so that it is dying even if ctx has ended already
	}
	c.start(func() error {
		w.Kill()
		return c.wait()
	})
	if ctx.Err() == nil { // else it will not wait, so it cannot deadlock
		defer c.beginAwait()()
	}
	for c.running > 0 {
		select {
		case err := <-c.results:
			c.collect(err)
		case <-ctx.Done():
			return c.giveUp(ctx.Err())
		}
	}
	return c.err
}

// Await is catacomb.Await.
func Await(ctx context.Context, w Worker, grace time.Duration) error {
	if grace < 0 {
		return fmt.Errorf("catacomb: Await's grace is negative: %v", grace)
	}
	c, err := newStopCall(ctx, w)
	if err != nil {
		return err
	}
	defer c.close()
	c.start(c.wait)
	defer c.beginAwait()()

	done := ctx.Done()
	kill := func() {
		done = nil
		c.markKilled()
		c.start(func() error {
			w.Kill()
			return nil
		})
	}
	var dying <-chan struct{}
	var deadline time.Time
	if c.node != nil {
		dying = c.node.Dying()
	}
	for c.running > 0 {
		select {
		case err := <-c.results:
			if done != nil && ctx.Err() != nil {
				kill() // w shares the context, and saw it end first
			}
			c.collect(err)
		case <-pause.Until(deadline):
			return c.giveUp(ctx.Err())
		case <-done:
			kill()
		case <-dying:
			dying = nil
		}
		if deadline.IsZero() && grace > 0 {
			deadline = time.Now().Add(grace)
		}
	}
	return c.err
}

// WaitFor waits up to limit for w to end, without killing it. It returns the
// result of Wait, or else a StuckError.
func WaitFor(w Worker, limit time.Duration) (ended bool, err error) {
	c, err := newStopCall(context.Background(), w)
	if err != nil {
		return false, err
	}
	defer c.close()
	c.start(c.wait)
	defer c.beginAwait()()
	select {
	case err := <-c.results:
		return true, err
	case <-pause.After(limit):
		return false, c.stuck(stacks.Take(), nil)
	}
}

// FindStuck says where the workers are, without killing them.
func FindStuck(workers ...Builtin) (found []errs.StuckWorker) {
	profile := stacks.Take()
	for _, w := range workers {
		c, _ := newStopCall(context.Background(), w) // w is a worker
		found = append(found, c.stuck(profile, nil).Workers...)
		c.close()
	}
	return found
}
