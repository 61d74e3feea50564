package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/stacks"
)

// A stopCall is one call of Stop or Await. The worker's methods run on other
// goroutines, since either may block.
type stopCall struct {
	*Entry
	path    string          // of the worker
	caller  context.Context // as given to the call
	ctx     context.Context // labels those goroutines
	locks   *hook.Group     // their group, for the lock checker
	results chan error      // from each of them
	closed  chan struct{}   // closed as the call returns

	running  int // goroutines whose results are still to come
	killedAt time.Time
	shown    *Wait
	slow     *time.Timer
	err      error
}

func newStopCall(ctx context.Context, w Worker) (*stopCall, error) {
	if ctx == nil {
		return nil, errors.New("catacomb: the context is nil")
	}
	e, err := newChild(w)
	if err != nil {
		return nil, fmt.Errorf("catacomb: %w", err)
	}
	c := &stopCall{Entry: e, caller: ctx, results: make(chan error, 2), closed: make(chan struct{})}
	path := nameOf(w)
	if e.node != nil {
		path = e.node.pathOrName(w)
		e.node.waiters.Add(1)
	} else if s := ScopeOf(ctx); s != nil {
		path = JoinPath(s.path, path)
	}
	c.path = path
	c.ctx, c.locks = pprof.WithLabels(ctx, pprof.Labels(Label, path)), &hook.Group{Path: path}
	return c, nil
}

// markKilled notes the time of the Kill. A foreign worker has no node to say that it is
// slow to stop, so the call says it.
func (c *stopCall) markKilled() {
	c.killedAt = time.Now()
	if c.node != nil {
		return
	}
	c.shown = BeginCall(c.caller, c.killedAt, "stopping", c.path)
	c.slow = pause.AfterFuncWeak(SlowStop, c, (*stopCall).logSlowStop)
}

func (c *stopCall) logSlowStop() {
	f := stuckFinder{profile: recentProfileOf(c.caller)}
	stack := joinStacks(f.goroutines(c.ctx))
	logStuck(c.caller, []errs.StuckWorker{{Path: c.path, For: SlowStop, Stack: stack}})
}

func (c *stopCall) close() {
	if c.shown.End(); c.slow != nil {
		c.slow.Stop()
	}
	close(c.closed)
	if c.node != nil {
		c.node.waiters.Add(-1)
	}
}

func (c *stopCall) start(f func() error) {
	c.running++
	go func() {
		if hook.Locks != nil {
			hook.Locks.Join(c.locks)
			defer hook.Locks.Leave()
		}
		var result error
		guard(c.ctx, func(context.Context) error { return f() },
			func(err error) { result = err }, func() { c.results <- result })
	}()
}

// wait calls the worker's Wait, but not before its node is dead. So a stopCall
// that gives up leaves no goroutine to take an error that nobody will read.
func (c *stopCall) wait() error {
	if c.node != nil && c.node.phase().invoked() && !c.awaitNode() {
		return nil
	}
	return c.worker.Wait()
}

// awaitNode reports whether the worker's node died before the call ended.
func (c *stopCall) awaitNode() bool {
	pprof.SetGoroutineLabels(context.Background()) // this is not where the worker is stuck
	defer pprof.SetGoroutineLabels(c.ctx)
	if hook.Locks != nil {
		hook.Locks.Await(c.node.lockGroup())
		defer hook.Locks.Resume()
	}
	select {
	case <-c.node.Dead():
		return true
	case <-c.closed:
		return false
	}
}

// beginAwait tells the lock checker what the calling goroutine is about to wait for.
func (c *stopCall) beginAwait() (resume func()) {
	switch {
	case hook.Locks == nil:
		return func() {}
	case c.killIsBuiltin && c.node.phase().invoked():
		hook.Locks.Await(c.node.lockGroup())
	default:
		hook.Locks.Await(c.locks)
	}
	return hook.Locks.Resume
}

// collect takes the result of one call.
func (c *stopCall) collect(err error) {
	c.running--
	if err == nil || !c.killedAt.IsZero() && errs.IsClean(err) {
		return
	}
	if c.err != nil {
		c.err = errors.Join(withPath("", c.err), withPath("", err))
		return
	}
	c.err = err
	if _, panicked := err.(*errs.PanicError); !panicked { //nolint:errorlint // a wrapped one came from inside the worker
		return
	}
	// It may be Kill that panicked, with its job not done.
	if c.node == nil {
		c.running = 0
		return
	}
	if c.node.Kill(); c.running == 0 && !c.node.phase().dead() {
		c.start(c.wait)
	}
}

// giveUp returns the StuckError, unless the worker stopped as it was being made.
func (c *stopCall) giveUp(cause error) error {
	stuck := c.stuck(stacks.Take(), cause)
	deadline := time.Now()
	if c.node != nil && c.node.phase().dead() {
		deadline = deadline.Add(waitGrace)
	}
	for c.running > 0 {
		select {
		case err := <-c.results:
			c.collect(err)
		case <-pause.Until(deadline):
			if len(c.results) == 0 {
				return stuck
			}
		}
	}
	return c.err
}

// waitGrace is how long a Wait gets to return once its node is dead.
const waitGrace = 100 * time.Millisecond

// stuck says where the worker is. Cause is used if nothing in it has failed.
func (c *stopCall) stuck(profile *stacks.Profile, cause error) *errs.StuckError {
	f := stuckFinder{profile: profile, deep: true}
	if c.node != nil && c.node.phase().invoked() {
		f.search(c.node)
	}
	if len(f.found) == 0 {
		w := errs.StuckWorker{Path: c.path, Stack: joinStacks(f.goroutines(c.ctx))}
		if !c.killedAt.IsZero() {
			w.For = time.Since(c.killedAt)
		}
		f.found = append(f.found, w)
	}
	// With c.err it has stopped, but its Kill has not returned.
	return &errs.StuckError{Workers: f.found, Cause: cmp.Or(errs.Join(nil, f.failures), c.err, cause)}
}
