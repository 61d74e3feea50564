package soak_test

import (
	"context"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/watcher"
)

// publish counts upwards on the value and the hub, under a lock that readers take.
func (w *world) publish(ctx context.Context) error {
	d := w.dice(0)
	for n := 1; d.nap(ctx) == nil; n++ {
		w.registry.mu.Lock()
		w.settings.Set(n)
		w.events.Publish(n)
		w.registry.mu.Unlock()
	}
	return nil
}

// follow reads w, sometimes slowly, and checks each event against the one before.
func follow[T any](c *catacomb.Catacomb, d dice, w *watcher.Watcher[T], follows func(last, next T) bool) error {
	if err := c.Add(w); err != nil {
		return err
	}
	next := w.Next
	if d.chance(2) {
		next = func(ctx context.Context) (event T, err error) {
			select {
			case event = <-w.Changes():
			case <-ctx.Done():
				err = ctx.Err()
			}
			return event, err
		}
	}
	return c.Keep("reader", func(ctx context.Context) error {
		last, err := next(ctx)
		for err == nil {
			if d.chance(5) {
				_ = sleep(ctx, 5*tick) // next sees the end of ctx
			}
			if err := d.mishap(2); err != nil {
				return err
			}
			var event T
			if event, err = next(ctx); err == nil {
				assert.True(d.t, follows(last, event), "%s gave %v after %v", w.Report().Name, event, last)
				last = event
			}
		}
		return err
	})
}

func later(last, next int) bool       { return next > last }
func consecutive(last, next int) bool { return next == last+1 }

// counting allows for a source that starts again from zero when it reconnects.
func counting(last, next int) bool { return next == last+1 || next == 0 }

// watch makes a watcher that may or may not reconnect.
func watch[T any](d dice, cfg watcher.Config[T]) *watcher.Watcher[T] {
	if !d.chance(2) {
		cfg.Reconnect = &backoff
	}
	source := cfg.Source
	cfg.Source = func(ctx context.Context, out *watcher.Sink[T]) error {
		defer d.hold("source")()
		return source(ctx, out)
	}
	return watcher.New(cfg)
}

func watchValue(_ context.Context, c *catacomb.Catacomb, d dice) error {
	return follow(c, d, d.settings.Watch("settings"), later)
}

func watchHub(_ context.Context, c *catacomb.Catacomb, d dice) error {
	return follow(c, d, d.events.Subscribe("events", 2), consecutive)
}

func watchPoll(_ context.Context, c *catacomb.Catacomb, d dice) error {
	server, n := d.fork(), 0
	read := func(ctx context.Context) (int, error) {
		if server.chance(8) {
			<-ctx.Done()
			return 0, ctx.Err()
		}
		n++
		return n, server.mishap(5)
	}
	every := 2 * tick
	if d.calm.Load() {
		every = time.Minute
	}
	return follow(c, d, watch(d, watcher.Config[int]{
		Name:       "poll",
		Source:     watcher.Poll(every, read, nil),
		Merge:      watcher.Latest[int],
		MaxSilence: 2 * every,
	}), later)
}

// opener returns a function that connects to a server that counts.
func opener(d dice, kind string) func(context.Context) (*foreigner, error) {
	return func(context.Context) (*foreigner, error) {
		if err := d.mishap(6); err != nil {
			return nil, err
		}
		return newForeigner(d.fork(), kind), nil
	}
}

func watchStream(_ context.Context, c *catacomb.Catacomb, d dice) error {
	source := watcher.FromStream(opener(d.fork(), "stream"))
	return follow(c, d, watch(d, watcher.Config[int]{Name: "stream", Source: source}), counting)
}

func watchWorker(_ context.Context, c *catacomb.Catacomb, d dice) error {
	source := watcher.FromWorker(opener(d.fork(), "foreign worker"))
	return follow(c, d, watch(d, watcher.Config[int]{Name: "worker", Source: source}), counting)
}

// watchDeltas follows a map that always has one key, which moves.
func watchDeltas(_ context.Context, c *catacomb.Catacomb, d dice) error {
	type delta = watcher.Delta[int, bool]
	server, key := d.fork(), 0
	source := func(ctx context.Context, out *watcher.Sink[delta]) error {
		next := delta{Reset: true, Set: map[int]bool{key: true}}
		return server.repeat(ctx, 5, func() error {
			err := out.Send(next)
			next = delta{Gone: map[int]struct{}{key: {}}, Set: map[int]bool{key + 1: true}}
			key++
			return err
		})
	}
	w := watch(d, watcher.Config[delta]{Name: "deltas", Source: source, Merge: watcher.MergeDelta[int, bool]})
	return follow(c, d, w, func(last, next delta) bool {
		for old := range last.Set {
			if _, gone := next.Gone[old]; !gone && !next.Reset {
				return false
			}
		}
		return len(next.Set) == 1
	})
}
