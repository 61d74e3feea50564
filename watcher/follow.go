package watcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

// Follow gives w to c, and calls apply for each of its events. It applies the first
// before it returns, under ctx, so that a Start can return something that is already up to
// date. A task of c's applies the rest, one at a time, for as long as c lives.
//
// If the first event does not come or cannot be applied, Follow kills w and returns why.
// After that, an error from apply or the end of w fails c. A failure of w always does.
func Follow[T any](ctx context.Context, c *catacomb.Catacomb, w *Watcher[T], apply func(context.Context, T) error) (err error) {
	if c == nil {
		return lifecycle.Refuse(ctx, errors.New("watcher: Follow's catacomb is nil"), w)
	}
	if err := c.Add(w); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			w.Kill()
		}
	}()
	if apply == nil {
		return fmt.Errorf("%v: Follow's apply function is nil", &w.inert)
	}
	applyShown := func(ctx context.Context, event T) error {
		defer lifecycle.BeginCall(ctx, time.Now(), "applying an event of", w.inert.Name()).End()
		return apply(ctx, event)
	}
	first, err := w.Next(ctx)
	if err != nil {
		return err
	}
	if err := applyShown(ctx, first); err != nil {
		return err
	}
	return c.Keep("follow "+w.inert.Name(), func(ctx context.Context) error {
		for ctx.Err() == nil {
			event, err := w.Next(ctx)
			if err == catacomb.ErrDying { //nolint:errorlint // a wrapped one is the source's failure
				return nil // w was killed, which Keep reports unless c is stopping too
			}
			if err == nil {
				err = applyShown(ctx, event)
			}
			if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}
