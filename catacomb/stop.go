package catacomb

import (
	"context"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/pause"
)

// Stop kills w and waits for it. If ctx ends first, it returns a [*StuckError]
// that says who has not stopped and where, and leaves w dying.
func Stop(ctx context.Context, w Worker) error {
	v, err := newVigil(ctx, w)
	if err != nil {
		return err
	}
	defer v.end()
	v.killed = time.Now()
	if v.ours {
		v.site.Kill() // so that it is dying even if ctx has ended already
	}
	v.start(func() error {
		w.Kill()
		return v.wait()
	})
	if ctx.Err() == nil { // else it will not wait, so it cannot deadlock
		defer v.await()()
	}
	for v.calls > 0 {
		select {
		case err := <-v.results:
			v.collect(err)
		case <-ctx.Done():
			return v.giveUp(ctx.Err())
		}
	}
	return v.err
}

// Await waits for w, and kills it when ctx ends. It suits a main function, with
// the context of [os/signal.NotifyContext].
//
// If w has been dying for grace, for whatever reason, Await returns a
// [*StuckError] and leaves it dying. A grace of 0 is no limit.
func Await(ctx context.Context, w Worker, grace time.Duration) error {
	if grace < 0 {
		return fmt.Errorf("catacomb: Await's grace is negative: %v", grace)
	}
	v, err := newVigil(ctx, w)
	if err != nil {
		return err
	}
	defer v.end()
	v.start(v.wait)
	defer v.await()()

	done := ctx.Done()
	kill := func() {
		done, v.killed = nil, time.Now()
		v.start(func() error {
			w.Kill()
			return nil
		})
	}
	var dying <-chan struct{}
	var deadline time.Time
	if v.site != nil {
		dying = v.site.Dying()
	}
	for v.calls > 0 {
		select {
		case err := <-v.results:
			if done != nil && ctx.Err() != nil {
				kill() // w shares the context, and saw it end first
			}
			v.collect(err)
		case <-pause.Until(deadline):
			return v.giveUp(ctx.Err())
		case <-done:
			kill()
		case <-dying:
			dying = nil
		}
		if deadline.IsZero() && grace > 0 {
			deadline = time.Now().Add(grace)
		}
	}
	return v.err
}

// outwait is core.Outwait.
func outwait(w core.Worker, limit time.Duration) (ended bool, err error) {
	v, err := newVigil(context.Background(), w)
	if err != nil {
		return false, err
	}
	defer v.end()
	v.start(v.wait)
	defer v.await()()
	select {
	case err := <-v.results:
		return true, err
	case <-pause.After(limit):
		return false, v.stuck(nil)
	}
}
