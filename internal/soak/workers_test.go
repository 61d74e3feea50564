package soak_test

import (
	"context"
	"errors"
	"time"

	"github.com/stretchr/testify/assert"
	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/retry"
)

// nested grows a tree of children and wards, with tasks, hooks and cleanups.
func nested(ctx context.Context, c *catacomb.Catacomb, d dice) error { return grow(ctx, c, d, 2) }

func grow(ctx context.Context, c *catacomb.Catacomb, d dice, depth int) error {
	if err := c.OnDying("hook", d.hook()); err != nil {
		return err
	}
	if err := c.Defer("cleanup", d.hook()); err != nil {
		return err
	}
	if depth == 0 {
		return c.Keep("leaf", d.task(3))
	}
	child, below := new(catacomb.Catacomb), d.fork()
	err := catacomb.Invoke(ctx, catacomb.Plan{Name: "child", Site: child, Work: func(ctx context.Context) error {
		if err := grow(ctx, child, below, depth-1); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}})
	if err != nil {
		return err
	}
	if d.chance(5) { // Add is forgotten
		return c.Keep("guardian", d.task(3))
	}
	if err := c.Add(child); err != nil {
		return err
	}
	job := d.fork()
	return c.Go("job", func(context.Context) error { return job.mishap(10) })
}

// hook returns a function that has to be called exactly once.
func (d dice) hook() func(context.Context) error {
	d, release := d.fork(), d.hold("hook")
	return func(context.Context) error {
		release()
		if d.chance(10) {
			time.Sleep(tick)
		}
		if d.chance(30) {
			return errInjected
		}
		return nil
	}
}

// A foreigner is a worker that knows nothing of catacombs. It counts.
type foreigner struct {
	cancel  context.CancelFunc
	changes chan int
	done    chan struct{}
	err     error
}

func newForeigner(d dice, kind string) *foreigner {
	ctx, cancel := context.WithCancel(context.Background())
	f := &foreigner{cancel: cancel, changes: make(chan int), done: make(chan struct{})}
	release := d.hold(kind)
	go func() {
		defer close(f.done)
		defer close(f.changes)
		defer release()
		for n := 0; d.nap(ctx) == nil; {
			if d.chance(3) {
				if !d.chance(3) {
					f.err = errInjected
				}
				return
			}
			select {
			case f.changes <- n:
				n++
			default:
			}
		}
	}()
	return f
}

func (f *foreigner) Kill()                  { f.cancel() }
func (f *foreigner) Wait() error            { <-f.done; return f.err }
func (f *foreigner) Changes() <-chan int    { return f.changes }
func (f *foreigner) ResultChan() <-chan int { return f.changes }
func (f *foreigner) Stop()                  { f.Kill(); <-f.done }

func foreigners(ctx context.Context, c *catacomb.Catacomb, d dice) error {
	if err := c.Add(newForeigner(d.fork(), "foreign worker")); err != nil {
		return err
	}
	t, release := new(tomb.Tomb), d.hold("foreign worker")
	t.Go(func() error {
		defer release()
		<-t.Dying()
		return tomb.ErrDying
	})
	if err := c.Add(catacomb.FromTomb("tomb", t)); err != nil {
		return err
	}
	return c.Keep("host", d.task(6))
}

// churn gives the root children that come and go, from a goroutine that is not its own.
func (w *world) churn(ctx context.Context, d dice) {
	sub := w.events.Subscribe("visitor", 1000)
	assert.NoError(w.t, w.root.Add(sub))
	_ = catacomb.Run(ctx, "errand", func(ctx context.Context, c *catacomb.Catacomb) error {
		return errors.Join(nested(ctx, c, d.fork()), d.nap(ctx))
	}) // it may have a mishap
	assert.NoError(w.t, catacomb.Stop(ctx, sub))
}

func retries(_ context.Context, c *catacomb.Catacomb, d dice) error {
	calls := d.fork()
	return c.Keep("caller", func(ctx context.Context) error {
		return d.repeat(ctx, 2, func() error {
			policy := retry.Policy{Backoff: backoff, Attempts: 3, AttemptTimeout: 2 * tick}
			err := retry.Do(ctx, "call", policy, func(ctx context.Context) error {
				if calls.chance(5) {
					<-ctx.Done()
					return errInjected
				}
				return calls.mishap(3)
			})
			if err != nil {
				return err
			}
			return retry.Until(ctx, "volume", retry.Wait{Backoff: backoff, Hold: tick}, func(context.Context) (bool, string, error) {
				return !calls.chance(3), "not bound", calls.mishap(6)
			})
		})
	})
}

// A registry's locks are taken in one order: a slot, the registry, then an entry.
type registry struct {
	slots   *lockorder.Semaphore
	mu      lockorder.RWMutexOf[registry]
	updates int
}

// Each run has an entry of its own, so the checker sees locks without end.
type entry struct {
	mu    lockorder.MutexOf[entry]
	plain lockorder.Mutex
	seen  int
}

func locks(_ context.Context, c *catacomb.Catacomb, d dice) error {
	e := new(entry)
	use := func(d dice) func(context.Context) error {
		return func(ctx context.Context) error {
			return d.repeat(ctx, 10, func() error { return d.registry.update(ctx, e, d) })
		}
	}
	if err := c.Keep("first", use(d.fork())); err != nil {
		return err
	}
	return c.Keep("second", use(d.fork()))
}

func (r *registry) update(ctx context.Context, e *entry, d dice) error {
	lockorder.AssertNoneHeld("updating the registry")
	if err := r.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.slots.Release(1)
	defer d.hold("slot")()
	if d.chance(2) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.updates++
	} else {
		r.mu.RLock()
		defer r.mu.RUnlock()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.plain.Lock()
	defer e.plain.Unlock()
	r.mu.AssertRHeld()
	assert.GreaterOrEqual(d.t, r.updates, e.seen)
	e.seen = r.updates
	return d.mishap(10) // perhaps a panic, under every lock
}
