package soak_test

import (
	"context"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

// newQueue returns a queue whose keys fail, hang, ask to come again, or are done.
func (sys *system) newQueue(name string) *retry.Queue[int] {
	var handling sync.Map
	return retry.NewQueue(retry.QueueConfig[int]{
		Name: name, Workers: 4, Backoff: backoff, Timeout: 3 * tick,
		Handle: func(ctx context.Context, key int) (time.Duration, error) {
			defer sys.acquire("key")()
			_, overlap := handling.LoadOrStore(key, true)
			assert.False(sys.t, overlap, "%s handles key %d twice at once", name, key)
			defer handling.Delete(key)

			inj := sys.newInjector(uint64(sys.counts["key"].acquired.Load()))
			switch {
			case inj.chance(10):
				<-ctx.Done()
				return 0, ctx.Err()
			case inj.chance(5):
				return 2 * tick, nil
			}
			err := inj.maybeFail(3)
			if retry.IsPermanent(err) { // it would rest for good, which is growth by design
				err = errInjected
			}
			return 0, err
		},
	})
}

// addKeys gives the root's queue keys from a sliding window, so that old ones are not reused.
func (sys *system) addKeys(_ context.Context, inj injector) {
	assert.NoError(sys.t, sys.queue.Add(int(sys.restarts.Load())+inj.IntN(5)))
}

// queues feeds a queue from a watcher, as a controller does.
func queues(ctx context.Context, c *catacomb.Catacomb, inj injector) error {
	q := inj.newQueue("reconcile")
	if err := c.Add(q); err != nil {
		return err
	}
	err := watcher.Follow(ctx, c, inj.settings.Watch("settings"), func(_ context.Context, n int) error {
		return q.Add(n%3, n%7)
	})
	if err != nil {
		return err
	}
	return c.Keep("controller", inj.task(4))
}

// schedules runs a job that drains, and a poll that each of its runs wakes.
func schedules(_ context.Context, c *catacomb.Catacomb, inj injector) error {
	turns := retry.Schedule{Every: 2 * tick, Timeout: 2 * tick, Jitter: retry.NoJitter}
	if inj.faultsOff.Load() {
		turns.Every, turns.Timeout = time.Minute, 0
	}
	wake, job := make(chan struct{}, 1), inj.fork()
	err := c.Keep("rotate", func(ctx context.Context) error {
		return retry.Every(ctx, "rotate", turns, func(ctx context.Context) error {
			defer job.acquire("turn")()
			select {
			case wake <- struct{}{}:
			default:
			}
			ctx, cancel := catacomb.Drain(ctx, tick)
			defer cancel()
			if job.sleepBriefly(ctx) != nil {
				return errInjected
			}
			return job.maybeFail(3)
		})
	})
	if err != nil {
		return err
	}

	polls, server, n := turns, inj.fork(), 0
	polls.Wake = wake
	source := watcher.PollOn(polls, func(context.Context) (int, error) {
		n++
		return n, server.maybeFail(4)
	}, nil)
	return follow(c, inj, watch(inj, watcher.Config[int]{Name: "poll", Source: source, Merge: watcher.Latest[int]}), increasing)
}
