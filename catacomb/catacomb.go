package catacomb

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// A Worker is something that runs until it is killed or fails.
type Worker interface {
	// Kill asks the worker to stop. It does not wait, and may be called
	// more than once.
	Kill()

	// Wait blocks until the worker has stopped, and returns why: nil if
	// nothing failed.
	Wait() error
}

// A Catacomb owns a worker's goroutines, children and cleanups, and ends them
// together. The zero value is ready for [Invoke]. A struct that embeds it is a
// [Worker] and a [Reporter].
//
// Its methods are safe for concurrent use. It must not be copied or reused.
type Catacomb struct {
	grave grave

	// These are set by Invoke, before invoked.
	ctx     context.Context // as given to Invoke
	scope   scope           // ctx, cancelled when dying begins
	cancel  context.CancelFunc
	timeout time.Duration // of each hook and cleanup
	onDying func()
	group   hook.Group

	launches *atomic.Int32 // see core.WithLaunches

	parent  atomic.Pointer[member] // its place in its owner or guardian
	invoked atomic.Bool            // set under mu
	dying   atomic.Bool            // set under mu, once scope has ended
	waiters atomic.Int32

	// mu guards the rest, and the mutable fields of the members. It is never
	// held while user code runs, and a parent's is taken after its child's.
	mu       sync.Mutex
	phase    phase
	held     bool      // by an Invocation
	since    time.Time // of the phase, not counting cleaning
	members  roster
	work     member             // runs Plan.Work
	foreign  map[Worker]*member // to know a child that is added twice
	pending  int32              // awaited members, and holds
	jobs     int32              // what keeps it alive: Work and the jobs
	hooks    []deferred
	cleanups []deferred
	errs     errorLog
	cut      error       // what cut the work short, other than a failure
	leader   *member     // the child whose error, still to come, is the first cause
	reaper   *member     // who is told of its death
	boundTo  *member     // who is told of its dying
	unwatch  func() bool // stops watching ctx
	nag      *time.Timer // logs a slow shutdown
}

func (c *Catacomb) catacomb() *Catacomb { return c }

// Kill makes the catacomb start dying, and does not wait. Before [Invoke] it is
// final: the plan will not run.
func (c *Catacomb) Kill() {
	if !c.noticeContext() {
		c.mu.Lock()
		c.dieAndUnlock(ErrDying)
	}
}

// Fail is [Catacomb.Kill] with an error for [Catacomb.Wait] to return; nil is
// none. If the catacomb is dead already, the error is logged.
func (c *Catacomb) Fail(err error) {
	if err == nil || c.doomed() && isClean(err) {
		c.Kill()
		return
	}
	c.mu.Lock()
	if c.phase == dead {
		c.mu.Unlock()
		c.logLate(err)
		return
	}
	c.errs.addCause(c.scope.path, err)
	c.dieAndUnlock(nil)
}

// Wait blocks until the catacomb is dead. It returns nil if nothing failed and
// no deadline passed. Otherwise the error starts with the first cause and the
// path of the worker it came from; [errors.Is] and [errors.As] also reach up to
// 32 later errors and 32 from hooks and cleanups, and the rest are counted.
//
// Before [Invoke] it returns [ErrNotInvoked]. Calling it from the catacomb's own
// Work or tasks blocks for ever.
func (c *Catacomb) Wait() error {
	if !c.invoked.Load() {
		if c.dying.Load() {
			if err := c.awaitDeath(); err != nil {
				return err
			}
		}
		return ErrNotInvoked
	}
	c.waiters.Add(1)
	defer c.waiters.Add(-1)
	if hook.Locks != nil {
		hook.Locks.Await(&c.group)
		defer hook.Locks.Resume()
	}
	return c.awaitDeath()
}

// Dying returns a channel that is closed when the catacomb starts dying.
func (c *Catacomb) Dying() <-chan struct{} {
	c.noticeContext()
	return c.tomb().Dying()
}

// Dead returns a channel that is closed when everything the catacomb owns has
// stopped and its cleanups have run.
func (c *Catacomb) Dead() <-chan struct{} { return c.tomb().Dead() }
