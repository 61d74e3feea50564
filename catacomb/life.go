package catacomb

import (
	"context"
	"log/slog"
	"time"

	"github.com/sexton/sexton/internal/core"
)

// A phase is a step in a catacomb's life. It leaves alive in dieAndUnlock, and
// every later step is taken by advance. No goroutine looks after a catacomb:
// whoever ends the last thing it waits for moves it on.
type phase uint8

const (
	alive    phase = iota
	draining       // waiting for Work, tasks, hooks, children and wards
	cleaning       // running the Defers
	dead
)

// noticeContext reports whether c is dying, and starts the dying if its context
// has ended. The callback on the context does the same, but a little later.
func (c *Catacomb) noticeContext() bool {
	if c.dying.Load() {
		return true
	}
	if !c.invoked.Load() || c.ctx.Err() == nil && c.scope.Err() == nil {
		return false
	}
	err := c.ctx.Err()
	expired := err == context.DeadlineExceeded
	if expired && c.ctx.Done() != nil {
		<-c.scope.Done() // let the deadline arrive, or cancel would hide it
	}
	c.mu.Lock()
	if c.phase == alive {
		c.errs.expired = expired
	}
	c.dieAndUnlock(err)
	return true
}

// doomed reports whether c or one of its owners is dying. A shutdown reaches
// contexts and workers one at a time, so a worker can see its effects before it
// is told. Asking from the top down lets each cancellation finish first.
func (c *Catacomb) doomed() bool {
	if c.dying.Load() {
		return true
	}
	m := c.parent.Load()
	above := m != nil && m.owner.doomed() && m.role != ward
	return c.noticeContext() || above
}

// dieAndUnlock starts the dying, if it has not started, and releases mu. Cut is
// what Run should say of the unfinished work.
func (c *Catacomb) dieAndUnlock(cut error) {
	if c.phase != alive {
		c.mu.Unlock()
		return
	}
	c.phase, c.since, c.cut = draining, time.Now(), cut
	invoked := c.invoked.Load()
	if invoked {
		c.unwatchContext()
		c.cancel()
	}
	if c.grave.inUse.Load() {
		c.grave.tomb.Kill(nil)
	}
	c.dying.Store(true)

	var ours []*Catacomb
	for m := range c.members.all {
		if m.role == child && c.kill(m) {
			ours = append(ours, m.site)
		}
	}
	c.awaitWards()
	for _, d := range c.hooks {
		c.startDeferred(d)
	}
	c.hooks = nil
	if c.pending > 0 || len(c.cleanups) > 0 {
		c.nagAfter(firstNag)
	}
	c.advance()
	onDying, boundTo := c.onDying, c.boundTo
	c.mu.Unlock()

	if boundTo != nil {
		boundTo.owner.follow(boundTo)
	}
	if onDying != nil {
		onDying()
	}
	for _, site := range ours {
		site.Kill()
	}
	if !invoked {
		_ = c.awaitDeath() // there is nothing to wait for
	}
}

func (c *Catacomb) unwatchContext() {
	if c.unwatch != nil {
		c.unwatch()
		c.unwatch = nil
	}
}

// release ends a hold: something counted in pending that is not a member.
func (c *Catacomb) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending--
	c.advance()
}

// releaseInvocation ends the hold of a core.Invocation, once.
func (c *Catacomb) releaseInvocation() {
	c.mu.Lock()
	held := c.held
	c.held = false
	c.mu.Unlock()
	if held {
		c.release()
	}
}

// advance starts the next cleanup, or the burial, if nothing is left to wait
// for. It is called with mu held.
func (c *Catacomb) advance() {
	if c.phase == alive || c.phase == dead || c.pending > 0 {
		return
	}
	if c.awaitWards(); c.pending > 0 {
		return
	}
	if last := len(c.cleanups) - 1; last >= 0 {
		c.phase = cleaning
		c.startDeferred(c.cleanups[last])
		c.cleanups[last] = deferred{}
		c.cleanups = c.cleanups[:last]
		return
	}
	c.phase, c.since = dead, time.Now()
	if c.nag != nil {
		c.nag.Stop()
		c.nag = nil
	}
	c.closeGrave()
}

// logLate logs an error that came when Wait's result was settled.
func (c *Catacomb) logLate(err error) {
	core.Log(c.context(), slog.LevelError, "error after the worker stopped", "error", err)
}

// context returns c's context, or a stand-in before Invoke.
func (c *Catacomb) context() context.Context {
	if c.invoked.Load() {
		return &c.scope
	}
	return context.Background()
}

func (c *Catacomb) isDead() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.phase == dead
}
