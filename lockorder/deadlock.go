//go:build !lockorder_off

package lockorder

import (
	"sync"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/internal/lockgraph"
)

// A member is a copy of a queued wait, taken under its queue's lock.
type member struct {
	lockgraph.Waiter
	record  *goroutine
	id      int64
	ticket  uint64 // record.waiting at the time
	held    []holding
	groups  []*hook.Group
	awaits  *hook.Group
	wants   holding
	request *request

	refusals uint32 // record.refusals, once all of its ring had been copied
}

// closing lets one goroutine at a time take itself out of a ring, so that of two
// that find the same one, only one reports it.
var closing goruntime.Mutex

// checkRing reports the Deadlock that g's queued wait closes, if any. A reader
// passes the real lock, which checkRing may acquire; it reports whether it did.
//
//go:norace
func (g *goroutine) checkRing(reader *sync.RWMutex) (acquired bool) {
	for unsure := 0; unsure < 20; {
		ring := g.findRing()
		if ring == nil {
			return false
		}
		if !intact(ring) {
			continue // and spare the program a dump
		}
		// The writer that turned g away may have gone, and the next not yet
		// have shut the door.
		if g.tryRead(reader) {
			return true
		}
		f := deadlockFinding(ring)
		if f.dealtWith() {
			markRing(ring)
			return false
		}
		p := newProof(ring)
		complete, acquired := p.await(g, reader, 100<<min(unsure, 8))
		if acquired {
			return true
		}
		if !complete {
			unsure++
			continue
		}
		closing.Lock()
		stuck := intact(ring)
		if stuck {
			g.wait.dequeue()
		}
		closing.Unlock()
		if stuck && !g.reportDeadlock(f, ring, p.traces) {
			return false
		}
	}
	return false
}

// reportDeadlock runs the handler while g waits for nothing, since it may panic
// or take locks of its own, and then puts g back in its queue.
//
//go:norace
func (g *goroutine) reportDeadlock(f finding, ring []member, traces map[int64]goruntime.Trace) (done bool) {
	w := g.wait
	g.wait = nil
	done = g.report(f, deadlock{ring, traces})
	g.wait = w
	w.enqueue()
	return done
}

// hasHoldingReader reports whether a goroutine that holds something is waiting
// to read n.
//
//go:norace
func (n *node) hasHoldingReader() bool {
	if n.kind != plainRWMutex {
		return false
	}
	a := n.annexed()
	a.mu.Lock()
	defer a.mu.Unlock()
	return *a.queue(true, read) != nil
}

// A gathering collects the goroutines that wait for one, directly or not.
// The search runs that way because a lock knows its waiters but not its readers.
type gathering struct {
	members []member
	found   map[*goroutine]bool
	visited map[**wait]bool
	all     bool // waiters that hold nothing count too, for their groups
}

// findRing returns a ring of waits that starts with g's, or nil.
//
//go:norace
func (g *goroutine) findRing() []member {
	all := groupsMatter()
	if !g.wait.leadsOn() || !all && !g.mayBeAwaited() {
		return nil
	}
	s := gathering{found: map[*goroutine]bool{}, visited: map[**wait]bool{}, all: all}
	s.add(g.wait)
	for done := 0; done != len(s.members); done++ { // members grows meanwhile
		m := s.members[done]
		for _, h := range m.held {
			s.addQueue(h.node, write)
			if h.mode == write {
				s.addQueue(h.node, read)
			}
		}
		if n := m.wants.node; n != nil && m.wants.mode == write {
			s.addQueue(n, read)
		}
		for _, group := range m.groups {
			s.addAwaiters(group)
		}
	}
	waiters := make([]lockgraph.Waiter, len(s.members))
	for i := range waiters {
		waiters[i] = s.members[i].Waiter
	}
	var ring []member
	for _, i := range lockgraph.Ring(waiters) {
		ring = append(ring, s.members[i])
	}
	return ring
}

// leadsOn reports whether whoever w waits for may be waiting too. If they come to
// wait later, they will find w, which is queued already.
//
//go:norace
func (w *wait) leadsOn() bool {
	goruntime.Mute()
	ok := w.group != nil || w.request.node.queuedHolders.Load() > 0
	goruntime.Unmute()
	return ok
}

// mayBeAwaited reports, without allocating, whether a ring of locks alone could
// lead back to g.
//
//go:norace
func (g *goroutine) mayBeAwaited() bool {
	if w := g.wait; w.group == nil && w.request.mode == write && w.request.node.hasHoldingReader() {
		return true
	}
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		n := h.lock()
		if n == nil {
			continue
		}
		a := n.annexed()
		a.mu.Lock()
		awaited := *a.queue(true, write) != nil || *a.queue(true, read) != nil
		a.mu.Unlock()
		if awaited {
			return true
		}
	}
	return false
}

//go:norace
func (s *gathering) addQueue(n *node, mode lockgraph.Mode) {
	a := n.annexed()
	if s.visited[a.queue(true, mode)] {
		return
	}
	s.visited[a.queue(true, mode)] = true
	a.mu.Lock()
	defer a.mu.Unlock()
	for w := *a.queue(true, mode); w != nil; w = w.next {
		s.add(w)
	}
	// Of the writers that hold nothing, one is enough to keep readers out.
	for w := *a.queue(false, mode); w != nil && (s.all || mode == write); w = w.next {
		if s.add(w); !s.all {
			break
		}
	}
}

//go:norace
func (s *gathering) addAwaiters(group *hook.Group) {
	shard := shardOf(group)
	shard.mu.Lock()
	defer shard.mu.Unlock()
	for w := shard.first; w != nil; w = w.next {
		if w.group == group {
			s.add(w)
		}
	}
}

//go:norace
func (s *gathering) add(w *wait) {
	g := w.owner
	if s.found[g] {
		return
	}
	s.found[g] = true
	goruntime.Mute()
	defer goruntime.Unmute()
	m := member{record: g, id: g.id, ticket: g.waiting.Load(), awaits: w.group}
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if n := h.lock(); n != nil {
			m.held = append(m.held, h.copy(n))
			m.Holds = append(m.Holds, lockgraph.Claim{Lock: n.id, Mode: h.mode, Weight: h.weight})
		}
	}
	for group := g.group; group != nil && s.all; group = group.Parent.Load() {
		m.groups = append(m.groups, group)
		m.Groups = append(m.Groups, goruntime.Addr(group))
	}
	if m.Awaits = goruntime.Addr(w.group); w.group == nil {
		r := w.request
		m.request = r
		m.wants = holding{node: r.node, goroutine: g.id, at: r.at, mode: r.mode}
		m.Wants = lockgraph.Claim{Lock: r.node.id, Mode: r.mode, Weight: r.weight, Size: r.node.annexed().size}
	}
	s.members = append(s.members, m)
}

// markRing spares the waits of a reported ring a LongWait each.
//
//go:norace
func markRing(ring []member) {
	// Keep only what intact needs, and no group.
	kept := make([]member, len(ring))
	for i, m := range ring {
		kept[i] = member{record: m.record, ticket: m.ticket, held: m.held}
	}
	goruntime.Mute()
	defer goruntime.Unmute()
	for _, m := range ring {
		if m.request != nil {
			m.request.ring.Store(&kept)
		}
	}
}
