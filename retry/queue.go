package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/keyqueue"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// A QueueConfig describes a queue to [NewQueue].
type QueueConfig[K comparable] struct {
	// Name is the last part of the queue's path. The default is "queue". A key is
	// named as [fmt.Sprint] gives it, and a pointer with no String method by its address.
	Name string

	// Handle reconciles one key, and is required. If it returns no error and again is
	// positive, the key is handled again after that long. With an error, again is ignored.
	//
	// Its context ends when the queue stops, or at Timeout. Do not keep it past the call.
	Handle func(ctx context.Context, key K) (again time.Duration, err error)

	// Workers is the most calls of Handle to make at once. The default is 16.
	Workers int

	// Backoff spaces the retries of a key. A success resets it, so ResetAfter is not used.
	Backoff Backoff

	// Timeout ends the context of each call of Handle. 0 is no limit.
	Timeout time.Duration
}

const defaultWorkers = 16

func (cfg *QueueConfig[K]) check() error {
	if cfg.Handle == nil {
		return errors.New("QueueConfig.Handle is nil")
	}
	return cmp.Or(
		backoff.Negative("QueueConfig.Workers", cfg.Workers),
		backoff.Fields(cfg.Backoff).Check("QueueConfig.Backoff"),
		backoff.Negative("QueueConfig.Timeout", cfg.Timeout),
	)
}

type handle = lifecycle.Handle

// A Queue is a work queue for a reconciler: it calls Handle for each key that is added,
// and retries a key that fails. It never handles one key twice at once, and never
// cancels a Handle because of an Add.
//
// A key fails or panics alone, and backs off without holding a worker. After a
// [Permanent] error it rests until it is next added. Only a dependency.Fatal error stops
// the queue. Keys that were added and keys whose delay has ended share the workers evenly,
// each sort in order of arrival, so neither can starve the other.
//
// A key that is done costs nothing, and an idle queue has no goroutine.
//
// A Queue is an inert [catacomb.Worker]: it does nothing until a catacomb takes it.
// Its methods are safe for concurrent use.
type Queue[K comparable] struct {
	handle
	inert lifecycle.Inert
	c     catacomb.Catacomb
	cfg   QueueConfig[K]

	// These are set as a catacomb takes the queue.
	scope    *lifecycle.Scope
	epoch    time.Time // from which a keyqueue.Time counts
	startErr error

	mu       sync.Mutex // guards the rest, and the handlers; never held while user code runs
	keys     keyqueue.Queue[K]
	stopped  bool
	handlers []*handler[K] // made as they are needed, and reused
	active   int           // how many of them, at the front, have a goroutine
	starting bool          // one of those has yet to look for a key
	due      alarm         // for the next delay to end
	slow     alarm         // for the next look at the calls that have run long
}

// NewQueue returns an empty queue. If cfg is invalid, the Invoke or Add that takes it fails.
func NewQueue[K comparable](cfg QueueConfig[K]) *Queue[K] {
	cfg.Workers = cmp.Or(cfg.Workers, defaultWorkers)
	q := &Queue[K]{cfg: cfg}
	q.keys.Backoff = backoff.Fields(cfg.Backoff)
	q.due = newAlarm(func(d time.Duration) *time.Timer { return pause.AfterFunc(d, q.advance) })
	q.slow = newAlarm(func(d time.Duration) *time.Timer {
		return pause.AfterFuncWeak(d, q, func(q *Queue[K]) { q.scope.Node().Background(q.checkSlowCalls) })
	})
	q.handle = lifecycle.NewHandle(q, &q.c, &q.inert)
	q.inert.Init("queue", cfg.Name, q.start)
	return q
}

func (q *Queue[K]) start(ctx context.Context) error {
	q.scope, q.epoch = lifecycle.NodeOf(q).Scope(), time.Now()
	if q.startErr = q.cfg.check(); q.startErr == nil {
		q.startErr = lifecycle.Invoke(ctx, q, lifecycle.Options{Name: q.inert.Name(), OnDying: q.stop})
	}
	return q.startErr
}

// Add asks for each key to be handled. It never blocks and runs no user code, so it is
// safe to call under a lock, and from Handle.
//
// The Adds of a key that is waiting merge into one, and those that come while it is being
// handled run it once more. An Add cuts short a backoff, or the delay that Handle asked
// for, but not the delay of an [After].
//
// Add returns [catacomb.ErrUnregistered] until a catacomb has taken the queue, and
// [catacomb.ErrDying] once it is stopping. With an error, it adds none of the keys.
func (q *Queue[K]) Add(keys ...K) error {
	if err := q.inert.Check(); err != nil {
		return err
	}
	if q.startErr != nil {
		return fmt.Errorf("%v did not start: %w", &q.inert, q.startErr)
	}
	for i := range keys {
		if !lifecycle.Comparable(keys[i]) {
			return fmt.Errorf("%v: the key at index %d, of type %T, is not equal to itself", &q.inert, i, keys[i])
		}
	}
	now := q.now()
	q.mu.Lock()
	if q.isStopping() {
		q.mu.Unlock()
		return catacomb.ErrDying
	}
	for _, key := range keys {
		q.keys.Add(now, key)
	}
	q.dispatchAndUnlock(now)
	return nil
}

// Kill ends the contexts of the calls in progress, and drops the keys that are waiting.
func (q *Queue[K]) Kill() { q.c.Kill() }

// Wait blocks until every Handle has returned. The failure of a key is not the queue's,
// unless it is a dependency.Fatal one.
func (q *Queue[K]) Wait() error { return q.inert.Wait(&q.c) }

func (q *Queue[K]) now() keyqueue.Time { return keyqueue.Time(time.Since(q.epoch)) }

func (q *Queue[K]) time(t keyqueue.Time) time.Time { return q.epoch.Add(time.Duration(t)) }

// isStopping is called with mu held. The context ends a little before stop is called.
func (q *Queue[K]) isStopping() bool { return q.stopped || q.scope.Err() != nil }

func (q *Queue[K]) stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped, q.keys = true, keyqueue.Queue[K]{}
	q.due.set(0, keyqueue.Never)
	q.slow.set(0, keyqueue.Never)
	q.nameLastCalls()
}

// advance makes the keys that are due ready.
func (q *Queue[K]) advance() {
	q.mu.Lock()
	now := q.now()
	q.due.at = keyqueue.Never
	q.keys.Advance(now)
	q.dispatchAndUnlock(now)
}

// dispatchAndUnlock acts on a change to the keys, and releases mu.
//
// It starts one goroutine at a time, which starts the next if keys are still ready. A
// burst of quick keys is then over before most of the workers would have started.
func (q *Queue[K]) dispatchAndUnlock(now keyqueue.Time) {
	q.due.set(now, q.keys.NextDue())
	if q.starting || q.active == q.cfg.Workers || q.keys.Ready() == 0 || q.isStopping() {
		q.mu.Unlock()
		return
	}
	if q.active == len(q.handlers) {
		q.handlers = append(q.handlers, newHandler(q))
	}
	h := q.handlers[q.active]
	h.index = q.active
	q.active++
	q.starting = true
	q.mu.Unlock()
	h.start()
}

// An alarm is a timer that is cheap to set to the time that it has.
type alarm struct {
	at    keyqueue.Time
	start func(time.Duration) *time.Timer
	timer *time.Timer
}

func newAlarm(start func(time.Duration) *time.Timer) alarm {
	return alarm{at: keyqueue.Never, start: start}
}

func (a *alarm) set(now, at keyqueue.Time) {
	switch {
	case at == a.at:
	case at == keyqueue.Never:
		a.timer.Stop()
	case a.timer == nil:
		a.timer = a.start(time.Duration(at - now))
	default:
		pause.Reset(a.timer, time.Duration(at-now))
	}
	a.at = at
}
