package watchertest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/internal/delivery"
)

// A Fake is a source that the test drives. The zero value is ready to use, and its
// methods are safe for concurrent use.
//
// If several watchers run it at once, Send and End apply to all of them.
type Fake[T any] struct {
	mu      sync.Mutex // guards the rest, and the runs
	started int
	runs    []*run[T] // that have not returned
	changed pause.Signal
}

// A run is one call of Source.
type run[T any] struct {
	ctx      context.Context
	queue    []T // the first is being sent
	ending   bool
	err      error
	commands int // calls of Send and End
	handled  int // how many of them it has carried out, as far as it can without a reader
}

// Source is the [watcher.Source]: give fake.Source, uncalled, to a Config.
func (f *Fake[T]) Source(ctx context.Context, out *watcher.Sink[T]) error {
	r := &run[T]{ctx: ctx}
	f.update(func() {
		f.started++
		f.runs = append(f.runs, r)
	})
	defer f.update(func() { f.runs = slices.DeleteFunc(f.runs, func(other *run[T]) bool { return other == r }) })
	closed := make(chan struct{})
	close(closed)
	for {
		f.mu.Lock()
		state, changed := *r, f.changed.Next()
		f.mu.Unlock()

		abort, sent := changed, false
		if state.handled < state.commands {
			abort = closed
		}
		switch {
		case len(state.queue) > 0:
			var err error
			if sent, err = delivery.SinkOf(out).Send(state.queue[0], abort); err != nil {
				return err
			}
		case state.ending:
			return state.err
		default:
			select {
			case <-abort:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if sent {
			f.update(func() { r.queue = r.queue[1:] })
		} else if abort == closed {
			f.update(func() { r.handled = state.commands })
		}
	}
}

// Send waits for the source to be running, and makes it send event.
//
// It does not wait for a reader, so a test can send and then read on one
// goroutine. If the watcher merges, the event has been merged when Send returns.
// If not, it is queued behind any that are unread.
func (f *Fake[T]) Send(t testing.TB, event T) {
	t.Helper()
	f.command(t, "Send", func(r *run[T]) { r.queue = append(r.queue, event) })
}

// End waits for the source to be running, and makes that run return err, which may
// be nil. It waits for the return too, unless there are events for the reader to
// take first. A later Send or End is for the next run.
func (f *Fake[T]) End(t testing.TB, err error) {
	t.Helper()
	f.command(t, "End", func(r *run[T]) { r.ending, r.err = true, err })
}

// Runs returns how many times the source has been called, and how many of those
// calls have not returned.
func (f *Fake[T]) Runs() (started, live int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.started, len(f.runs)
}

// command waits for a run that is not ending, applies the command to every such run,
// and waits until each has handled it.
func (f *Fake[T]) command(t testing.TB, name string, apply func(*run[T])) {
	t.Helper()
	limit := testutil.Timeout()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()

	var waits []func() bool
	if !f.await(ctx, func() bool {
		for _, r := range f.runs {
			if !r.ending && r.ctx.Err() == nil {
				apply(r)
				r.commands++
				seq := r.commands
				waits = append(waits, func() bool { return !slices.Contains(f.runs, r) || r.handled >= seq })
				f.changed.Fire()
			}
		}
		return len(waits) > 0
	}) {
		started, live := f.Runs()
		t.Fatalf("Fake.%s: the source is not running after %v (%d runs started, %d live): is its watcher registered and alive?",
			name, limit, started, live)
		return
	}
	for _, done := range waits {
		if !f.await(ctx, done) {
			t.Fatalf("Fake.%s: the watcher's Merge has not returned after %v", name, limit)
			return
		}
	}
}

// await returns true once cond, called under mu, does, or false if ctx ends first.
func (f *Fake[T]) await(ctx context.Context, cond func() bool) bool {
	for {
		f.mu.Lock()
		if cond() {
			f.mu.Unlock()
			return true
		}
		changed := f.changed.Next()
		f.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (f *Fake[T]) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.changed.Fire()
}
