package watchertest

import (
	"context"
	"testing"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/watcher"
)

// Next returns w's next event. It fails the test if w has stopped, is not
// registered, or yields nothing in time.
func Next[T any](t testing.TB, w *watcher.Watcher[T]) T {
	t.Helper()
	limit := testutil.Timeout()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	event, err := w.Next(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		t.Fatalf("no event after %v from: %v", limit, w.Report())
	case err != nil:
		t.Fatalf("no event from watcher %q: %v", w.Report().Name, err)
	}
	return event
}

// Quiet waits for d, and fails the test if w has an event by then. It also fails if
// w has stopped, so that a dead watcher cannot pass.
func Quiet[T any](t testing.TB, w *watcher.Watcher[T], d time.Duration) {
	t.Helper()
	node, inert := lifecycle.NodeOf(w), lifecycle.InertOf(w)
	if err := inert.Check(); err != nil {
		t.Fatalf("%v", err)
		return
	}
	var event T
	var sent bool
	select {
	case event, sent = <-w.Changes():
	case <-node.Dying():
	case <-pause.After(d):
	}
	if !sent {
		select { // an event may have been ready along with another case
		case event, sent = <-w.Changes():
		default:
		}
	}
	if sent {
		t.Fatalf("watcher %q is not quiet: it sent %+v", inert.Name(), event)
		return
	}
	if pause.Closed(node.Dying()) {
		ctx, cancel := context.WithTimeout(context.Background(), testutil.Timeout())
		defer cancel()
		_, err := w.Next(ctx)
		t.Fatalf("watcher %q has stopped: %v", inert.Name(), err)
	}
}
