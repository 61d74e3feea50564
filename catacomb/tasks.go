package catacomb

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// Go runs f as a job: a task that may finish. A catacomb whose Work has returned
// nil lives until its jobs have finished. An error from f fails the catacomb.
//
// If the catacomb is dying, Go returns [ErrDying] and f does not run.
func (c *Catacomb) Go(name string, f func(ctx context.Context) error) error {
	return c.startTask(job, name, f)
}

// Keep runs f as a service: a task that should last as long as the catacomb, but
// does not keep it alive. If f returns early the catacomb fails, with [ErrEnded]
// if f gave no error.
//
// If the catacomb is dying, Keep returns [ErrDying] and f does not run.
func (c *Catacomb) Keep(name string, f func(ctx context.Context) error) error {
	return c.startTask(service, name, f)
}

// OnDying runs f as soon as the catacomb starts dying, to stop what does not
// watch a context; http.Server.Shutdown is one such f. The context of f is live
// until [Plan.CleanupTimeout] has passed.
//
// If the catacomb is dying already, f starts at once. If its cleanups have begun
// too, f runs before OnDying returns, and its error is returned.
func (c *Catacomb) OnDying(name string, f func(ctx context.Context) error) error {
	return c.addDeferred(true, deferred{cmp.Or(name, "hook"), f})
}

// Defer runs f as a cleanup, once Work, the tasks, the hooks and the children
// have ended. Cleanups run one at a time, last first. The context of f is live
// until [Plan.CleanupTimeout] has passed.
//
// If the cleanups have begun, f runs before Defer returns, and its error is
// returned.
func (c *Catacomb) Defer(name string, f func(ctx context.Context) error) error {
	return c.addDeferred(false, deferred{cmp.Or(name, "cleanup"), f})
}

func (c *Catacomb) checkTask(name string, f func(context.Context) error) error {
	if !c.invoked.Load() {
		return ErrNotInvoked
	}
	if f == nil {
		return fmt.Errorf("%s: the function for %q is nil", c.scope.path, name)
	}
	c.noticeContext()
	return nil
}

func (c *Catacomb) startTask(role role, name string, f func(context.Context) error) error {
	name = cmp.Or(name, "task")
	if err := c.checkTask(name, f); err != nil {
		return err
	}
	m := &member{owner: c, role: role, scope: c.newScope(&c.scope, name), since: time.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase != alive {
		return ErrDying
	}
	if role == job {
		c.jobs++
	}
	c.enlist(m)
	m.launch(f, (*member).settle)
	return nil
}

// A deferred is a hook or a cleanup that has not started.
type deferred struct {
	name string
	f    func(context.Context) error
}

func (c *Catacomb) addDeferred(hook bool, d deferred) error {
	if err := c.checkTask(d.name, d.f); err != nil {
		return err
	}
	c.mu.Lock()
	switch {
	case c.phase >= cleaning:
		return c.runLateAndUnlock(d)
	case !hook:
		c.cleanups = append(c.cleanups, d)
	case c.phase == alive:
		c.hooks = append(c.hooks, d)
	default:
		// Not on the caller's goroutine: the hook may wait for the caller.
		c.startDeferred(d)
	}
	c.mu.Unlock()
	return nil
}

// prepare returns the member that will run d, and d's function made to end its
// context as it returns, which stops any ward that it left.
func (c *Catacomb) prepare(d deferred) (*member, func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(&c.scope), c.timeout)
	m := &member{owner: c, role: cleanup, scope: c.newScope(ctx, d.name), since: time.Now()}
	return m, func(ctx context.Context) error {
		defer cancel()
		return d.f(ctx)
	}
}

// startDeferred is called with mu held.
func (c *Catacomb) startDeferred(d deferred) {
	m, f := c.prepare(d)
	c.enlist(m)
	m.launch(f, (*member).settleCleanup)
}

func (m *member) settleCleanup(err error) {
	if err != nil {
		m.owner.mu.Lock()
		defer m.owner.mu.Unlock()
		m.owner.errs.addCleanup(m.scope.path, err)
	}
}

// runLateAndUnlock runs d out of turn, and waits for it.
func (c *Catacomb) runLateAndUnlock(d deferred) error {
	m, f := c.prepare(d)
	counts := c.phase != dead
	if counts {
		c.enlist(m)
	}
	c.mu.Unlock()

	var result error
	done := make(chan struct{})
	m.launch(f, func(m *member, err error) {
		defer close(done)
		if err == nil {
			return
		}
		if result = from(m.scope.path, err); counts {
			m.settleCleanup(err)
		} else {
			c.logLate(result)
		}
	})
	<-done
	return result
}
