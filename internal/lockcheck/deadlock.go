package lockcheck

import (
	"github.com/sexton/sexton/internal/lockcheck/graph"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// A waiter is a copy of a queued wait, taken under its queue's lock.
type waiter struct {
	graph.Waiter
	record  *goroutine
	id      int64
	waitSeq uint64 // record.waitSeq at the time
	held    []heldLock
	groups  []*hook.Group
	awaits  *hook.Group
	wants   heldLock
	request *request

	failedTries uint32 // record.failedTries, once all of its cycle had been copied
}

// leaveCycleMu lets one goroutine at a time take itself out of a cycle, so that
// of two that find the same one, only one reports it.
var leaveCycleMu mutex

// checkDeadlock reports the Deadlock that g's queued wait closes, if any. A reader
// passes the real lock, which checkDeadlock may acquire; it reports whether it did.
//
//go:norace
func (g *goroutine) checkDeadlock(reader *RealRWMutex) (acquired bool) {
	for attempt := 0; attempt < 20; {
		cycle := g.findCycle()
		if cycle == nil {
			return false
		}
		if !unchanged(cycle) {
			continue // without stopping the world
		}
		// The writer that kept g out may have unlocked, and the next one not
		// yet be keeping readers out.
		if g.tryRead(reader) {
			return true
		}
		v := newDeadlock(cycle)
		if v.isReported() {
			setReportedCycle(cycle)
			return false
		}
		traces, acquired := g.confirm(cycle, reader, 100<<min(attempt, 8))
		if acquired {
			return true
		}
		if traces == nil {
			attempt++
			continue
		}
		leaveCycleMu.Lock()
		stuck := unchanged(cycle)
		if stuck {
			g.wait.dequeue()
		}
		leaveCycleMu.Unlock()
		if stuck && !g.reportDeadlock(v, cycle, traces) {
			return false
		}
	}
	return false
}

func newDeadlock(cycle []waiter) violation {
	var vertices []*graph.Vertex
	for _, w := range cycle {
		if w.awaits == nil {
			vertices = append(vertices, w.wants.node.vertex())
		}
	}
	v := newViolation(Deadlock, vertices...)
	v.hangs = true
	return v
}

// reportDeadlock runs the handler while g waits for nothing, since it may panic
// or take locks of its own, and then puts g back in its queue.
//
//go:norace
func (g *goroutine) reportDeadlock(v violation, cycle []waiter, traces map[int64]Trace) (done bool) {
	w := g.wait
	g.wait = nil
	done = g.report(v, func(r *Report) { r.describeDeadlock(cycle, traces) })
	g.wait = w
	w.enqueue()
	return done
}

// A waiterSearch collects the goroutines that wait for one, directly or not.
// The search runs that way because a lock knows its waiters but not its readers.
type waiterSearch struct {
	waiters []waiter
	found   map[*goroutine]bool
	visited map[**wait]bool
	all     bool // waiters that hold nothing count too, for their groups
}

// findCycle returns a cycle of waits that starts with g's, or nil.
//
//go:norace
func (g *goroutine) findCycle() []waiter {
	// If the lock's holders come to wait later, they will find g, which is queued.
	all := load(&holdingAwaiters) > 0
	if g.wait.group == nil && load(&g.wait.request.node.queuedHolders) == 0 || !all && !g.mayBeAwaited() {
		return nil
	}
	s := waiterSearch{found: map[*goroutine]bool{}, visited: map[**wait]bool{}, all: all}
	s.add(g.wait)
	for done := 0; done != len(s.waiters); done++ { // waiters grows meanwhile
		c := s.waiters[done]
		for _, h := range c.held {
			s.addQueue(h.node, write)
			if h.mode == write {
				s.addQueue(h.node, read)
			}
		}
		if n := c.wants.node; n != nil && c.wants.mode == write {
			s.addQueue(n, read)
		}
		for _, group := range c.groups {
			s.addAwaiters(group)
		}
	}
	plain := make([]graph.Waiter, len(s.waiters))
	for i := range plain {
		plain[i] = s.waiters[i].Waiter
	}
	var cycle []waiter
	for _, i := range graph.WaitCycle(plain) {
		cycle = append(cycle, s.waiters[i])
	}
	return cycle
}

// mayBeAwaited reports, without allocating, whether a cycle of locks alone could
// lead back to g.
//
//go:norace
func (g *goroutine) mayBeAwaited() bool {
	if r := g.wait.request; g.wait.group == nil && r.mode == write && r.node.hasHoldingWaiter(read) {
		return true
	}
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if n := h.lock(); n != nil && (n.hasHoldingWaiter(write) || n.hasHoldingWaiter(read)) {
			return true
		}
	}
	return false
}

// hasHoldingWaiter reports whether a goroutine that holds something waits for n.
//
//go:norace
func (n *node) hasHoldingWaiter(mode graph.Mode) bool {
	slow := n.slowPath()
	slow.mu.Lock()
	defer slow.mu.Unlock()
	return *slow.queue(true, mode) != nil
}

//go:norace
func (s *waiterSearch) addQueue(n *node, mode graph.Mode) {
	slow := n.slowPath()
	if s.visited[slow.queue(true, mode)] {
		return
	}
	s.visited[slow.queue(true, mode)] = true
	slow.mu.Lock()
	defer slow.mu.Unlock()
	for w := *slow.queue(true, mode); w != nil; w = w.next {
		s.add(w)
	}
	// Of the writers that hold nothing, one is enough to keep readers out.
	for w := *slow.queue(false, mode); w != nil && (s.all || mode == write); w = w.next {
		if s.add(w); !s.all {
			break
		}
	}
}

//go:norace
func (s *waiterSearch) addAwaiters(group *hook.Group) {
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
func (s *waiterSearch) add(w *wait) {
	g := w.owner
	if s.found[g] {
		return
	}
	s.found[g] = true
	raceDisable()
	defer raceEnable()
	c := waiter{record: g, id: g.id, waitSeq: g.waitSeq.Load(), awaits: w.group}
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if n := h.lock(); n != nil {
			c.held = append(c.held, h.snapshot(n))
			c.Holds = append(c.Holds, graph.Access{Lock: n.id, Mode: h.mode, Weight: h.weight})
		}
	}
	for group := g.group; group != nil && s.all; group = group.Parent.Load() {
		c.groups = append(c.groups, group)
		c.Groups = append(c.Groups, addressOf(group))
	}
	if c.Awaits = addressOf(w.group); w.group == nil {
		r := w.request
		c.request = r
		c.wants = heldLock{node: r.node, goroutine: g.id, at: r.at, mode: r.mode}
		c.Wants = graph.Access{Lock: r.node.id, Mode: r.mode, Weight: r.weight, Size: r.node.slowPath().size}
	}
	s.waiters = append(s.waiters, c)
}

// setReportedCycle keeps the waits of a reported cycle from being a LongWait too.
//
//go:norace
func setReportedCycle(cycle []waiter) {
	// Keep only what unchanged needs, and no group.
	kept := make([]waiter, len(cycle))
	for i, c := range cycle {
		kept[i] = waiter{record: c.record, waitSeq: c.waitSeq, held: c.held}
	}
	for _, c := range cycle {
		if c.request != nil {
			store(&c.request.cycle, &kept)
		}
	}
}
