package catacomb

import (
	"context"
)

// kill is called with mu held. It reports whether the caller must kill m.site
// once mu is released. Any other Kill is user code, and gets a goroutine.
func (c *Catacomb) kill(m *member) (ours bool) {
	if m.ours {
		return true
	}
	m.open++
	m.launch(func(context.Context) error {
		m.worker.Kill()
		return nil
	}, func(m *member, err error) {
		if err != nil {
			m.settleKill(err)
		}
	})
	return false
}

// settleKill deals with a Kill that panicked, and may not have done its job.
func (m *member) settleKill(err error) {
	m.owner.mu.Lock()
	m.owner.errs.addCause(m.scope.path, err)
	m.owner.mu.Unlock()
	if m.site != nil {
		m.site.Kill()
	}
}

// died starts collecting the end of a worker whose catacomb is dead. Others may
// see that death, and fail because of it, before the worker's own Wait has
// returned, so a failed child has the place of first cause kept for it.
func (m *member) died(failed bool) {
	if c := m.owner; failed && m.role == child {
		c.mu.Lock()
		if c.phase == alive && c.leader == nil {
			c.leader = m
		}
		c.mu.Unlock()
	}
	m.reap()
}

// reap starts the goroutine that collects a worker's end. One that has a catacomb
// needs it only once that is dead.
func (m *member) reap() {
	if m.role == child {
		m.launch(func(context.Context) error { return m.worker.Wait() }, (*member).settle)
		return
	}
	go func() {
		defer m.leave()
		if err := m.site.awaitDeath(); m.onDead != nil {
			m.onDead(err)
		}
	}()
}
