package catacomb

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/core"
)

// Add makes w a child: it is killed when the catacomb starts dying, it is waited
// for, and its error fails the catacomb. A child that ends with nil is
// forgotten. An inert worker starts now, under the catacomb's context; any other
// keeps the context it has, so invoke it with its owner's.
//
// Add takes w even if it fails, as it does with [ErrDying] on a dying catacomb.
// Then w has stopped before Add returns, unless the error is [ErrOwned]. Adding
// a child again does nothing.
func (c *Catacomb) Add(w Worker) error {
	if !c.invoked.Load() {
		return refuse(context.Background(), ErrNotInvoked, w)
	}
	c.noticeContext()
	c.mu.Lock()
	open := c.phase == alive
	if open {
		c.pending++
	}
	c.mu.Unlock()
	if !open {
		if c.owns(w) {
			return ErrDying
		}
		return refuse(&c.scope, ErrDying, w)
	}
	defer c.release()
	_, err := c.adopt(w, true)
	return err
}

// owns reports whether w is known to be c's child.
func (c *Catacomb) owns(w Worker) bool {
	m, _, err := identify(w)
	switch {
	case err != nil:
		return false
	case m.site != nil:
		place := m.site.parent.Load()
		return place != nil && place.owner == c && place.role == child
	case !core.Comparable(w):
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.foreign[w] != nil
}

// adopt makes w a child, alive or dying, and returns its member. The caller
// must have a hold on c. If w is refused, adopt may be told not to wait for it to
// stop, by a caller that has more to adopt and will wait for c.
func (c *Catacomb) adopt(w Worker, wait bool) (*member, error) {
	m, inert, err := identify(w)
	if err != nil {
		return nil, err
	}
	m.owner = c
	if m.site == nil {
		return c.adoptForeign(m)
	}

	m.scope = &c.scope
	invoked := m.site.invoked.Load()
	if invoked {
		m.scope = &m.site.scope
	}
	before, err := claim(m)
	switch {
	case err != nil:
		return nil, err
	case before != nil && before.role == child:
		c.mu.Lock()
		defer c.mu.Unlock()
		return before, before.refusal
	case inert != nil:
		if err = c.startInert(m.site, inert); err != nil && !m.ours {
			err = c.stopWrapper(m, err, wait)
		}
	case !invoked:
		err = c.stopUninvoked(m)
	}

	c.mu.Lock()
	if m.refusal = err; err != nil {
		c.mu.Unlock()
		return nil, err
	}
	if inert != nil {
		m.scope = &m.site.scope
	}
	c.enlist(m)
	if before != nil && before.owner == c {
		c.drop(before) // in one step, so that a report shows it once
	}
	kill := c.phase != alive && c.kill(m)
	c.mu.Unlock()
	if before != nil {
		before.leave()
	}
	if kill {
		m.site.Kill()
	}

	m.site.mu.Lock()
	defer m.site.mu.Unlock()
	if m.site.phase == dead {
		m.died(m.site.errs.failed() || m.site.errs.expired)
	} else {
		m.site.reaper = m
	}
	return m, nil
}

// lineage makes the check for a cycle and the change of parent one step.
var lineage sync.Mutex

// claim makes m the place of its site, and returns the place it had. If that is
// as a child of the same owner, it stays.
func claim(m *member) (*member, error) {
	lineage.Lock()
	defer lineage.Unlock()
	if place := m.site.parent.Load(); place != nil && place.role != ward {
		if place.owner == m.owner && place.role == child {
			return place, nil
		}
		return nil, fmt.Errorf("%w: %s belongs to %s", ErrOwned, m.site.pathOr(m.worker), place.owner.scope.path)
	}
	for up := m; up != nil; up = up.owner.parent.Load() {
		if up.owner == m.site {
			return nil, fmt.Errorf("%w: %s would own itself", ErrOwned, m.site.scope.path)
		}
	}
	m.site.group.Parent.Store(&m.owner.group)
	return m.site.parent.Swap(m), nil
}

func (c *Catacomb) startInert(site *Catacomb, inert *core.Inert) error {
	err := inert.Start(&c.scope)
	switch {
	case err == nil:
		return nil
	case c.noticeContext() && (isClean(err) || is(err, c.scope.Err())):
		site.Kill()
		return ErrDying
	case !site.dying.Load():
		site.Fail(err) // a bad config, for its own Wait to return too
	}
	return err
}

// stopWrapper stops, by its own methods, a child that embeds an inert worker
// which could not start. It returns refusal with whatever else went wrong.
func (c *Catacomb) stopWrapper(m *member, refusal error, wait bool) error {
	stop := func(context.Context) error {
		m.worker.Kill()
		err := m.worker.Wait()
		if isClean(err) || err == m.site.Wait() { //nolint:errorlint // the site's is the refusal, and a pointer
			return nil
		}
		return err
	}
	if !wait {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.startDeferred(deferred{nameOf(m.worker), stop})
	} else if err := guarded(&c.scope, stop); err != nil {
		return errors.Join(refusal, err)
	}
	return refusal
}

// stopUninvoked kills a child whose catacomb was never invoked, by its own
// method and for good.
func (c *Catacomb) stopUninvoked(m *member) error {
	err := fmt.Errorf("%s: %w", nameOf(m.worker), ErrNotInvoked)
	if !m.ours {
		err = errors.Join(err, guarded(&c.scope, func(context.Context) error {
			m.worker.Kill()
			return nil
		}))
	}
	m.site.Kill()
	return err
}

func (c *Catacomb) adoptForeign(m *member) (*member, error) {
	w := m.worker
	m.scope, m.since = c.newScope(&c.scope, nameOf(w)), time.Now()
	if t, ok := w.(*tombWorker); ok && !t.owner.CompareAndSwap(nil, c) {
		if owner := t.owner.Load(); owner != c {
			return nil, fmt.Errorf("%w: %s belongs to %s", ErrOwned, t.name, owner.scope.path)
		}
	}
	comparable := core.Comparable(w)

	c.mu.Lock()
	defer c.mu.Unlock()
	if comparable {
		if known := c.foreign[w]; known != nil {
			return known, nil
		}
		if c.foreign == nil {
			c.foreign = make(map[Worker]*member)
		}
		c.foreign[w], m.keyed = m, true
	}
	c.enlist(m)
	if c.phase != alive {
		c.kill(m)
	}
	m.reap()
	return m, nil
}
