package catacomb

import (
	"context"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// A role is what a member is to its catacomb.
type role uint8

const (
	work       role = iota // Plan.Work
	job                    // Go
	service                // Keep
	cleanup                // OnDying or Defer
	child                  // Add or Plan.Init
	ward                   // invoked with its context, and not taken
	supervised             // see core.Invocation
)

// A member is a goroutine or a worker that a catacomb shows and waits for.
type member struct {
	owner  *Catacomb
	scope  *scope      // labels its goroutines
	worker Worker      // nil for a goroutine
	site   *Catacomb   // the worker's catacomb; nil for a foreign worker
	onDead func(error) // of a supervised worker
	since  time.Time
	role   role
	ours   bool // the worker's Kill is known to be the site's

	// These are guarded by owner.mu.
	awaited    bool  // counted in owner.pending
	bound      bool  // the owner ends with it
	keyed      bool  // in owner.foreign
	settled    bool  // its end has been judged
	open       int8  // ends still to come; 0 once it has left
	refusal    error // why it could not start, and never joined the roster
	prev, next *member

	question atomic.Pointer[question] // the call to its Report, if one is out
}

// A roster is a list of members, oldest first.
type roster struct{ first, last *member }

func (r *roster) all(yield func(*member) bool) {
	for m := r.first; m != nil && yield(m); m = m.next {
	}
}

func (r *roster) add(m *member) {
	if m.prev = r.last; m.prev == nil {
		r.first = m
	} else {
		m.prev.next = m
	}
	r.last = m
}

func (r *roster) remove(m *member) {
	if m.prev == nil {
		r.first = m.next
	} else {
		m.prev.next = m.next
	}
	if m.next == nil {
		r.last = m.prev
	} else {
		m.next.prev = m.prev
	}
	m.prev, m.next = nil, nil
}

// enlist makes m a member. It is called with mu held.
func (c *Catacomb) enlist(m *member) {
	c.members.add(m)
	m.open = 1
	if m.role != ward {
		m.awaited = true
		c.pending++
	}
}

// leave counts one of m's ends, and forgets m at the last.
func (m *member) leave() {
	c := m.owner
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(m)
	c.advance()
}

// drop is leave with mu held, and without the advance.
func (c *Catacomb) drop(m *member) {
	if m.open == 0 {
		return // a ward that died as it was taken
	}
	if m.open--; m.open > 0 {
		return
	}
	c.members.remove(m)
	if m.awaited {
		c.pending--
	}
	if m.keyed {
		delete(c.foreign, m.worker)
	}
}

func (m *member) isForeign() bool { return m.worker != nil && m.site == nil }

// launch runs f on a goroutine that the owner waits for. Settle gets f's outcome,
// however f ends.
func (m *member) launch(f func(context.Context) error, settle func(*member, error)) {
	launches := m.owner.launches
	if launches == nil {
		go m.run(f, settle)
		return
	}
	launches.Add(1)
	go func() {
		pprof.SetGoroutineLabels(m.scope)
		launches.Add(-1)
		m.run(f, settle)
	}()
}

func (m *member) run(f func(context.Context) error, settle func(*member, error)) {
	if hook.Locks != nil {
		hook.Locks.Join(&m.owner.group)
	}
	guard(m.scope, f, func(err error) { settle(m, err) }, func() {
		if hook.Locks != nil {
			hook.Locks.Leave()
		}
		m.leave()
	})
}

// settle decides what the end of Work, a task or a child means for its owner.
func (m *member) settle(err error) {
	c := m.owner
	doomed := c.doomed()
	echo := err != nil && doomed && isClean(err)

	var cut error
	if doomed {
		cut = ErrDying
	}
	c.mu.Lock()
	m.settled = true
	first := c.leader == m
	if first {
		c.leader = nil
	}
	switch {
	case first && err != nil && !echo:
		c.errs.addFirstCause(m.scope.path, err)
	case first && m.bound:
		c.errs.addFirstCause(m.scope.path, ErrEnded)
	case echo:
		if m.role == work {
			c.errs.interrupted = err
		}
	case err != nil:
		c.errs.addCause(m.scope.path, err)
	case m.role == service || m.bound:
		if !doomed {
			c.errs.addCause(m.scope.path, ErrEnded)
		}
	default:
		if m.role != child {
			c.jobs--
		}
		if m.role == child || c.jobs > 0 {
			c.mu.Unlock()
			return
		}
	}
	c.dieAndUnlock(cut)
}
