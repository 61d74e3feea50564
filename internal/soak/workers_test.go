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

// nested builds a tree of explicit and implicit children, with tasks, hooks and cleanups.
func nested(ctx context.Context, c *catacomb.Catacomb, inj injector) error {
	return buildTree(ctx, c, inj, 2)
}

func buildTree(ctx context.Context, c *catacomb.Catacomb, inj injector, depth int) error {
	if err := c.OnDying("hook", inj.hook()); err != nil {
		return err
	}
	if err := c.Defer("cleanup", inj.hook()); err != nil {
		return err
	}
	if depth == 0 {
		return c.Keep("leaf", inj.task(3))
	}
	child, below := new(catacomb.Catacomb), inj.fork()
	err := catacomb.Invoke(ctx, catacomb.Plan{Name: "child", Site: child, Work: func(ctx context.Context) error {
		if err := buildTree(ctx, child, below, depth-1); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}})
	if err != nil {
		return err
	}
	if inj.chance(5) { // without Add, it stays an implicit child
		return c.Keep("owner", inj.task(3))
	}
	if err := c.Add(child); err != nil {
		return err
	}
	job := inj.fork()
	return c.Go("job", func(context.Context) error { return job.maybeFail(10) })
}

// hook returns a function that has to be called exactly once.
func (inj injector) hook() func(context.Context) error {
	inj, release := inj.fork(), inj.acquire("hook")
	return func(context.Context) error {
		release()
		if inj.chance(10) {
			time.Sleep(tick)
		}
		if inj.chance(30) {
			return errInjected
		}
		return nil
	}
}

// A foreignWorker is a worker that is not built on a catacomb. It sends 0, 1, 2...
type foreignWorker struct {
	cancel  context.CancelFunc
	changes chan int
	done    chan struct{}
	err     error
}

func newForeignWorker(inj injector, kind string) *foreignWorker {
	ctx, cancel := context.WithCancel(context.Background())
	f := &foreignWorker{cancel: cancel, changes: make(chan int), done: make(chan struct{})}
	release := inj.acquire(kind)
	go func() {
		defer close(f.done)
		defer close(f.changes)
		defer release()
		for n := 0; inj.sleepBriefly(ctx) == nil; {
			if inj.chance(3) {
				if !inj.chance(3) {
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

func (f *foreignWorker) Kill()                  { f.cancel() }
func (f *foreignWorker) Wait() error            { <-f.done; return f.err }
func (f *foreignWorker) Changes() <-chan int    { return f.changes }
func (f *foreignWorker) ResultChan() <-chan int { return f.changes }
func (f *foreignWorker) Stop()                  { f.Kill(); <-f.done }

func foreignWorkers(ctx context.Context, c *catacomb.Catacomb, inj injector) error {
	if err := c.Add(newForeignWorker(inj.fork(), "foreign worker")); err != nil {
		return err
	}
	t, release := new(tomb.Tomb), inj.acquire("foreign worker")
	t.Go(func() error {
		defer release()
		<-t.Dying()
		return tomb.ErrDying
	})
	if err := c.Add(catacomb.FromTomb("tomb", t)); err != nil {
		return err
	}
	return c.Keep("host", inj.task(6))
}

// churn adds short-lived children to the root, from a goroutine outside the root's tree.
func (sys *system) churn(ctx context.Context, inj injector) {
	sub := sys.events.Subscribe("subscriber", 1000)
	assert.NoError(sys.t, sys.root.Add(sub))
	_ = catacomb.Run(ctx, "short run", func(ctx context.Context, c *catacomb.Catacomb) error {
		return errors.Join(nested(ctx, c, inj.fork()), inj.sleepBriefly(ctx))
	}) // it may fail with an injected fault
	assert.NoError(sys.t, catacomb.Stop(ctx, sub))
}

func retries(_ context.Context, c *catacomb.Catacomb, inj injector) error {
	calls := inj.fork()
	return c.Keep("caller", func(ctx context.Context) error {
		return inj.repeat(ctx, 2, func() error {
			policy := retry.Policy{Backoff: backoff, Attempts: 3, AttemptTimeout: 2 * tick}
			err := retry.Do(ctx, "call", policy, func(ctx context.Context) error {
				if calls.chance(5) {
					<-ctx.Done()
					return errInjected
				}
				return calls.maybeFail(3)
			})
			if err != nil {
				return err
			}
			return retry.Until(ctx, "volume", retry.Wait{Backoff: backoff, Hold: tick}, func(context.Context) (bool, string, error) {
				return !calls.chance(3), "not bound", calls.maybeFail(6)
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

// Each run has its own entry, so the checker sees an unbounded number of locks.
type entry struct {
	mu    lockorder.MutexOf[entry]
	plain lockorder.Mutex
	seen  int
}

func locks(_ context.Context, c *catacomb.Catacomb, inj injector) error {
	e := new(entry)
	use := func(inj injector) func(context.Context) error {
		return func(ctx context.Context) error {
			return inj.repeat(ctx, 10, func() error { return inj.registry.update(ctx, e, inj) })
		}
	}
	if err := c.Keep("first", use(inj.fork())); err != nil {
		return err
	}
	return c.Keep("second", use(inj.fork()))
}

func (r *registry) update(ctx context.Context, e *entry, inj injector) error {
	lockorder.AssertNoneHeld("updating the registry")
	if err := r.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.slots.Release(1)
	defer inj.acquire("slot")()
	if inj.chance(2) {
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
	assert.GreaterOrEqual(inj.t, r.updates, e.seen)
	e.seen = r.updates
	return inj.maybeFail(10) // perhaps a panic, under every lock
}
