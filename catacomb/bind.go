package catacomb

// bind is core.Scope's Bind.
func (c *Catacomb) bind(w Worker) error {
	m, err := c.adopt(w, true)
	if err != nil {
		return err
	}
	c.mu.Lock()
	m.bound = true
	ended := m.settled
	c.mu.Unlock()
	if m.site != nil {
		m.site.mu.Lock()
		m.site.boundTo = m
		ended = m.site.phase != alive
		m.site.mu.Unlock()
	}
	if ended {
		c.follow(m)
	}
	return nil
}

// follow makes c die because the bound child m is dying. The child's error may
// be a while coming, so the place of first cause is kept for it.
func (c *Catacomb) follow(m *member) {
	if c.doomed() {
		c.Kill()
		return
	}
	c.mu.Lock()
	if c.phase == alive {
		if m.settled {
			c.errs.addCause(m.scope.path, ErrEnded)
		} else {
			c.leader = m
		}
	}
	c.dieAndUnlock(nil)
}
