package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sexton/sexton/internal/errs"
)

// Go runs a task that may finish.
func (n *Node) Go(name string, f func(context.Context) error) error {
	return n.startTask(roleJob, cmp.Or(name, "task"), f)
}

// Keep runs a task that should last as long as n.
func (n *Node) Keep(name string, f func(context.Context) error) error {
	return n.startTask(roleService, cmp.Or(name, "task"), f)
}

// KeepLast runs f in a child that is stopped only by n's last cleanup.
func (n *Node) KeepLast(name string, f func(context.Context) error) error {
	if err := n.beginCall(); err != nil {
		return err
	}
	defer n.endCall()
	child := new(Node)
	child.waiters.Add(1)
	if err := child.invoke(context.WithoutCancel(&n.scope), child, &Options{Name: name, Work: f, OnDying: n.Kill}, nil); err != nil {
		return err
	}
	n.addDrain(&drain{func(error) { child.EndDrains() }}) // it outlives n's failure, but its drains must not
	n.mu.Lock()
	defer n.mu.Unlock()
	n.deferred = slices.Insert(n.deferred, 0, deferred{name: name, f: func(context.Context) error {
		child.Kill()
		return child.Wait()
	}})
	return nil
}

// Background runs f as a task that stays out of reports, under n's own context,
// and does not keep n alive. It reports false if n is not running.
func (n *Node) Background(f func(context.Context)) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.phase() != running {
		return false
	}
	n.startBackground(f)
	return true
}

// Spawn is [Node.Background] for a task whose panic or Goexit does not fail n. That goes
// to onPanic instead, which n waits for, and is then logged. F must return nil.
func (n *Node) Spawn(f func(context.Context) error, onPanic func(error)) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.phase() != running {
		return false
	}
	n.ref(&n.work)
	n.work.launch(f, func(_ *Entry, panicked error) {
		if panicked != nil {
			onPanic(panicked)
		}
	})
	return true
}

// startBackground is called with mu held.
func (n *Node) startBackground(f func(context.Context)) {
	n.ref(&n.work)
	n.work.launch(func(ctx context.Context) error {
		f(ctx)
		return nil
	}, func(e *Entry, panicked error) {
		if panicked != nil {
			e.owner.Fail(panicked)
		}
	})
}

// OnDying runs f as n starts dying.
func (n *Node) OnDying(name string, f func(context.Context) error) error {
	return n.addDeferred(deferred{cmp.Or(name, "hook"), f, true})
}

// Defer runs f once all else in n has ended.
func (n *Node) Defer(name string, f func(context.Context) error) error {
	return n.addDeferred(deferred{cmp.Or(name, "cleanup"), f, false})
}

func (n *Node) checkTask(name string, f func(context.Context) error) error {
	if !n.phase().invoked() {
		return errs.ErrNotInvoked
	}
	if f == nil {
		return fmt.Errorf("%s: the function for %q is nil", n.scope.path, name)
	}
	n.checkContext()
	return nil
}

func (n *Node) startTask(role role, name string, f func(context.Context) error) error {
	if err := n.checkTask(name, f); err != nil {
		return err
	}
	e := &Entry{owner: n, role: role, scope: n.newScope(&n.scope, name)}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.phase() != running {
		return errs.ErrDying
	}
	if role == roleJob {
		n.jobs++
	}
	n.ref(e)
	e.launch(f, (*Entry).handleExit)
	return nil
}

// A deferred is a hook or a cleanup that has not started.
type deferred struct {
	name   string
	f      func(context.Context) error
	isHook bool
}

func (n *Node) addDeferred(d deferred) error {
	if err := n.checkTask(d.name, d.f); err != nil {
		return err
	}
	n.mu.Lock()
	switch {
	case n.phase() >= cleaning:
		return n.runLateAndUnlock(d)
	case !d.isHook || n.phase() == running:
		n.deferred = append(n.deferred, d)
	default:
		// Not on the caller's goroutine: the hook may wait for the caller.
		n.startDeferred(d)
	}
	n.mu.Unlock()
	return nil
}

// newCleanup returns the entry that will run d, and d's function made to end its
// context as it returns, which stops any implicit child that it left.
func (n *Node) newCleanup(d deferred) (*Entry, func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(&n.scope), n.cleanupTimeout)
	e := &Entry{owner: n, role: roleCleanup, scope: n.newScope(ctx, d.name)}
	return e, func(ctx context.Context) error {
		defer cancel()
		return d.f(ctx)
	}
}

// startDeferred is called with mu held.
func (n *Node) startDeferred(d deferred) {
	e, f := n.newCleanup(d)
	n.ref(e)
	e.launch(f, (*Entry).handleCleanupExit)
}

func (e *Entry) handleCleanupExit(err error) {
	if n := e.owner; err != nil {
		fatal := isFatal(err)
		n.mu.Lock()
		n.outcome.add(&n.outcome.cleanups, maxErrors, withPath(e.scope.path, err), fatal)
		n.mu.Unlock()
		n.endDrainsUnlessRequest()
	}
}

// runLateAndUnlock runs d at once, and waits for it.
func (n *Node) runLateAndUnlock(d deferred) error {
	e, f := n.newCleanup(d)
	counts := n.phase() != dead
	if counts {
		n.ref(e)
	}
	n.mu.Unlock()

	var result error
	done := make(chan struct{})
	e.launch(f, func(e *Entry, err error) {
		defer close(done)
		if err == nil {
			return
		}
		if result = withPath(e.scope.path, err); counts {
			e.handleCleanupExit(err)
		} else {
			n.logLate(result)
		}
	})
	<-done
	return result
}
