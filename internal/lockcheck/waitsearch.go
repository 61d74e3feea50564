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
	worker  string
	waitSeq uint64 // record.waitSeq at the time
	held    []heldLock
	groups  []*hook.Group
	awaits  *hook.Group
	wants   heldLock
	request *request

	failedTries uint32 // record.failedTries, once all of its cycle had been copied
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
	all := anyAwaiterHolds()
	r := g.wait.request
	if g.wait.group != nil {
		r = nil
	} else if load(&r.node.queuedHolders) == 0 {
		return nil
	}
	// Readers behind g matter only if g is the writer that keeps them out.
	readers := r != nil && r.mode == write && r.node.kind == KindRWMutex && !r.node.hasSearchedWriter()
	awaited := all || g.mayBeAwaited() || readers && r.node.hasHoldingWaiter(read)
	if !awaited || r != nil && r.joinReportedCycle() {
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
		if n := c.wants.node; n != nil && c.wants.mode == write && (done > 0 || readers) {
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

// mayBeAwaited reports, without allocating, whether a goroutine that holds
// something is waiting for one of g's locks.
//
//go:norace
func (g *goroutine) mayBeAwaited() bool {
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if n := h.lock(); n != nil && (n.hasHoldingWaiter(write) || n.hasHoldingWaiter(read)) {
			return true
		}
	}
	return false
}

// hasSearchedWriter reports whether a writer that has made its search is waiting for
// n. A second one keeps out no more readers, so it closes no cycle through them.
//
//go:norace
func (n *node) hasSearchedWriter() bool {
	slow := n.slowPath()
	slow.mu.Lock()
	defer slow.mu.Unlock()
	for _, w := range [...]*wait{*slow.queue(false, write), *slow.queue(true, write)} {
		for ; w != nil; w = w.next {
			if w.searched {
				return true
			}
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
	c := waiter{record: g, id: g.id, worker: workerName(g), waitSeq: g.waitSeq.Load(), awaits: w.group}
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
		c.wants = r.wants()
		c.Wants = graph.Access{Lock: r.node.id, Mode: r.mode, Weight: r.weight, Size: r.node.slowPath().size}
	}
	s.waiters = append(s.waiters, c)
}
