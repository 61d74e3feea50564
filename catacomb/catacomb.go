package catacomb

import (
	"context"

	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/internal/lifecycle"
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
	site //nolint:unused // package lifecycle finds it by a method
}

type site = lifecycle.Site //nolint:unused // as above

// Kill makes the catacomb start dying, and does not wait. Before [Invoke] it is
// final: the plan will not run.
func (c *Catacomb) Kill() { lifecycle.NodeOf(c).Kill() }

// Fail is [Catacomb.Kill] with an error for [Catacomb.Wait] to return; nil is
// none. If the catacomb is dead already, the error is logged.
func (c *Catacomb) Fail(err error) { lifecycle.NodeOf(c).Fail(err) }

// Wait blocks until the catacomb is dead. It returns nil if nothing failed and
// no deadline passed. Otherwise the error starts with the first cause and the
// path of the worker it came from; [errors.Is] and [errors.As] also reach up to
// 32 later errors and 32 from hooks and cleanups, and the rest are counted.
//
// Before [Invoke] it returns [ErrNotInvoked]. Calling it from the catacomb's own
// Work or tasks blocks for ever.
func (c *Catacomb) Wait() error { return lifecycle.NodeOf(c).Wait() }

// Dying returns a channel that is closed when the catacomb starts dying.
func (c *Catacomb) Dying() <-chan struct{} { return lifecycle.NodeOf(c).Dying() }

// Dead returns a channel that is closed when everything the catacomb owns has
// stopped and its cleanups have run.
func (c *Catacomb) Dead() <-chan struct{} { return lifecycle.NodeOf(c).Dead() }

// Add makes w a child: it is killed when the catacomb starts dying, it is waited
// for, and its error fails the catacomb. A child that ends with nil is
// forgotten. An inert worker starts now, under the catacomb's context; any other
// keeps the context it has, so invoke it with its owner's. A child that another
// context stops is logged.
//
// Add takes w even if it fails, as it does with [ErrDying] on a dying catacomb.
// Then w has stopped before Add returns, unless the error is [ErrOwned]. Adding
// a child again does nothing.
func (c *Catacomb) Add(w Worker) error { return lifecycle.NodeOf(c).Add(w) }

// Go runs f as a job: a task that may finish. A catacomb whose Work has returned
// nil lives until its jobs have finished. An error from f fails the catacomb.
//
// If the catacomb is dying, Go returns [ErrDying] and f does not run.
func (c *Catacomb) Go(name string, f func(ctx context.Context) error) error {
	return lifecycle.NodeOf(c).Go(name, f)
}

// Keep runs f as a service: a task that should last as long as the catacomb, but
// does not keep it alive. If f returns early the catacomb fails, with [ErrEnded]
// if f gave no error.
//
// If the catacomb is dying, Keep returns [ErrDying] and f does not run.
func (c *Catacomb) Keep(name string, f func(ctx context.Context) error) error {
	return lifecycle.NodeOf(c).Keep(name, f)
}

// OnDying runs f as soon as the catacomb starts dying, to stop what does not
// watch a context, such as a listener. The context of f is live
// until [Plan.CleanupTimeout] has passed.
//
// If the catacomb is dying already, f starts at once. If its cleanups have begun
// too, f runs before OnDying returns, and its error is returned.
func (c *Catacomb) OnDying(name string, f func(ctx context.Context) error) error {
	return lifecycle.NodeOf(c).OnDying(name, f)
}

// Defer runs f as a cleanup, once Work, the tasks, the hooks and the children
// have ended. Cleanups run one at a time, last first. The context of f is live
// until [Plan.CleanupTimeout] has passed.
//
// If the cleanups have begun, f runs before Defer returns, and its error is
// returned.
func (c *Catacomb) Defer(name string, f func(ctx context.Context) error) error {
	return lifecycle.NodeOf(c).Defer(name, f)
}

// FromTomb returns t as a [Worker], which reports and errors call name.
//
// Start the tomb's goroutines first: killing the worker also ends a tomb that
// has none, and a dead tomb panics in its Go method.
func FromTomb(name string, t *tomb.Tomb) Worker { return lifecycle.FromTomb(name, t) }
