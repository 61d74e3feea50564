package catacomb

import "github.com/sexton/sexton/internal/core"

// joinGuardian makes c a member of the catacomb whose context it was invoked
// with, unless it has an owner. It is called with c.mu held, and before Invoke
// looks at the context: so either the guardian finds c as it dies, or c finds
// its context ended.
func (c *Catacomb) joinGuardian(above *scope, inv *core.Invocation) {
	if c.parent.Load() != nil {
		return
	}
	guardian := above.c
	m := &member{owner: guardian, role: ward, worker: c, site: c, scope: &c.scope}
	if inv != nil && inv.Self != nil {
		m.worker = inv.Self
	}
	if inv != nil && inv.OnDead != nil {
		m.role, m.onDead = supervised, inv.OnDead
	}
	// Through any other context, there is no telling whether the cancellation
	// will reach c until it is tried.
	reached := m.role == supervised || c.ctx.Done() == above.Done()

	guardian.mu.Lock()
	defer guardian.mu.Unlock()
	if !c.parent.CompareAndSwap(nil, m) || guardian.phase == dead {
		return
	}
	if reached {
		c.group.Parent.CompareAndSwap(nil, &guardian.group)
	}
	guardian.enlist(m)
	c.reaper = m
}

// awaitWards makes c wait for each ward whose context has ended. It is called
// with mu held, while c is dying.
func (c *Catacomb) awaitWards() {
	for m := range c.members.all {
		if m.role == ward && !m.awaited && m.site.ctx.Err() != nil {
			m.awaited = true
			c.pending++
			m.site.group.Parent.CompareAndSwap(nil, &c.group)
		}
	}
}
