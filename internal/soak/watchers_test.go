package soak_test

import (
	"context"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/watcher"
)

// publish sends increasing numbers to the value and the hub, under a lock that readers take.
func (sys *system) publish(ctx context.Context) error {
	inj := sys.newInjector(0)
	for n := 1; inj.sleepBriefly(ctx) == nil; n++ {
		sys.registry.mu.Lock()
		sys.settings.Set(n)
		sys.events.Publish(n)
		sys.registry.mu.Unlock()
	}
	return nil
}

// follow reads w, sometimes slowly, and checks each event against the one before.
func follow[T any](c *catacomb.Catacomb, inj injector, w *watcher.Watcher[T], follows func(last, next T) bool) error {
	if err := c.Add(w); err != nil {
		return err
	}
	next := w.Next
	if inj.chance(2) {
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
			if inj.chance(5) {
				_ = sleep(ctx, 5*tick) // next sees the end of ctx
			}
			if err := inj.maybeFail(2); err != nil {
				return err
			}
			var event T
			if event, err = next(ctx); err == nil {
				assert.True(inj.t, follows(last, event), "%s gave %v after %v", w.Report().Name, event, last)
				last = event
			}
		}
		return err
	})
}

func increasing(last, next int) bool  { return next > last }
func consecutive(last, next int) bool { return next == last+1 }

// consecutiveOrReset allows for a source that starts again from zero when it reconnects.
func consecutiveOrReset(last, next int) bool { return next == last+1 || next == 0 }

// watch makes a watcher that may or may not reconnect.
func watch[T any](inj injector, cfg watcher.Config[T]) *watcher.Watcher[T] {
	if !inj.chance(2) {
		cfg.Reconnect = &backoff
	}
	source := cfg.Source
	cfg.Source = func(ctx context.Context, out *watcher.Sink[T]) error {
		defer inj.acquire("source")()
		return source(ctx, out)
	}
	return watcher.New(cfg)
}

func watchValue(_ context.Context, c *catacomb.Catacomb, inj injector) error {
	return follow(c, inj, inj.settings.Watch("settings"), increasing)
}

func watchHub(_ context.Context, c *catacomb.Catacomb, inj injector) error {
	return follow(c, inj, inj.events.Subscribe("events", 2), consecutive)
}

func watchPoll(_ context.Context, c *catacomb.Catacomb, inj injector) error {
	server, n := inj.fork(), 0
	read := func(ctx context.Context) (int, error) {
		if server.chance(8) {
			<-ctx.Done()
			return 0, ctx.Err()
		}
		n++
		return n, server.maybeFail(5)
	}
	every := 2 * tick
	if inj.faultsOff.Load() {
		every = time.Minute
	}
	return follow(c, inj, watch(inj, watcher.Config[int]{
		Name:       "poll",
		Source:     watcher.Poll(every, read, nil),
		Merge:      watcher.Latest[int],
		MaxSilence: 2 * every,
	}), increasing)
}

// opener returns a function that connects to a fake server, which sends 0, 1, 2...
func opener(inj injector, kind string) func(context.Context) (*foreignWorker, error) {
	return func(context.Context) (*foreignWorker, error) {
		if err := inj.maybeFail(6); err != nil {
			return nil, err
		}
		return newForeignWorker(inj.fork(), kind), nil
	}
}

func watchStream(_ context.Context, c *catacomb.Catacomb, inj injector) error {
	source := watcher.FromStream(opener(inj.fork(), "stream"))
	return follow(c, inj, watch(inj, watcher.Config[int]{Name: "stream", Source: source}), consecutiveOrReset)
}

func watchWorker(_ context.Context, c *catacomb.Catacomb, inj injector) error {
	source := watcher.FromWorker(opener(inj.fork(), "foreign worker"))
	return follow(c, inj, watch(inj, watcher.Config[int]{Name: "worker", Source: source}), consecutiveOrReset)
}

// watchDeltas follows a map with a single key, which each delta replaces.
func watchDeltas(_ context.Context, c *catacomb.Catacomb, inj injector) error {
	type delta = watcher.Delta[int, bool]
	server, key := inj.fork(), 0
	source := func(ctx context.Context, out *watcher.Sink[delta]) error {
		next := delta{Reset: true, Set: map[int]bool{key: true}}
		return server.repeat(ctx, 5, func() error {
			err := out.Send(next)
			next = delta{Gone: map[int]struct{}{key: {}}, Set: map[int]bool{key + 1: true}}
			key++
			return err
		})
	}
	w := watch(inj, watcher.Config[delta]{Name: "deltas", Source: source, Merge: watcher.MergeDelta[int, bool]})
	return follow(c, inj, w, func(last, next delta) bool {
		for old := range last.Set {
			if _, gone := next.Gone[old]; !gone && !next.Reset {
				return false
			}
		}
		return len(next.Set) == 1
	})
}
