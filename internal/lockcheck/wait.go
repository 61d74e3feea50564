package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// A wait is a goroutine's place in the queue of a lock or a group, where the
// search for a cycle can find it. It does not change while it is queued.
type wait struct {
	owner      *goroutine
	mu         *mutex // guards the queue; nil if the wait is in none
	head       **wait
	prev, next *wait

	group    *hook.Group // what it waits for; if nil, request says
	request  *request    // reused
	holding  int         // how many locks the goroutine held as it joined the queue
	searched bool        // any cycle that it closed has been found
}

// A request is a wait for a lock.
type request struct {
	owner     *goroutine
	goroutine int64
	node      *node
	mode      graph.Mode
	weight    int64
	at        site

	// These are set as it blocks on a mutex.
	blocked bool
	timed   bool // the timer has been started
	epoch   graph.Epoch
	scope   *Scope
	limit   int64
	waited  int64 // by when the timer next expires
	timer   waitTimer

	// A request that has expired is not reused.
	expired, over atomic.Bool
	overdueFrom   atomic.Int64 // when it began, once it has passed its limit
	idle          atomic.Bool  // see goIdle

	suspected atomic.Pointer[[]waiter]      // a cycle that it closed, to report if it lasts
	cycle     atomic.Pointer[reportedCycle] // the Deadlock that it is part of
}

// beginWait says that g is about to block on a mutex. A reader passes the real
// lock, which beginWait may acquire; it reports whether it did.
//
//go:norace
func (g *goroutine) beginWait(n *node, mode graph.Mode, at *site, reader *RealRWMutex) (acquired bool) {
	w := g.newRequest(n, mode, at)
	// Nobody can be waiting for a goroutine that holds nothing, is in no group
	// and keeps no readers out.
	if g.holding() || g.group != nil || n.kind == KindRWMutex && mode == write {
		w.enqueue()
		if g.checkDeadlock(reader) {
			return true
		}
		w.searched = true
	}
	g.wait.request.startTimer(scopeOf(g))
	return false
}

// beginAcquire says that g is about to block on a semaphore.
//
//go:norace
func (g *goroutine) beginAcquire(n *node, weight int64, at *site) {
	w := g.newRequest(n, write, at)
	w.request.weight = weight
	if weight <= n.slowPath().size && (g.holding() || g.group != nil) {
		w.enqueue()
		g.checkDeadlock(nil)
	}
}

//go:norace
func (g *goroutine) endWait() {
	w := g.wait
	w.dequeue()
	if r := w.request; r.stopTimer() {
		r.node, r.scope = nil, nil
	} else {
		w.request = nil // its timer may still be reading it
	}
}

//go:norace
func (g *goroutine) newWait() *wait {
	if g.wait == nil {
		g.wait = &wait{owner: g}
	}
	// Code that runs between Await and Resume may wait for something else.
	g.wait.dequeue()
	g.wait.group = nil
	return g.wait
}

//go:norace
func (g *goroutine) newRequest(n *node, mode graph.Mode, at *site) *wait {
	w := g.newWait()
	if w.request == nil {
		w.request = &request{owner: g, goroutine: g.id}
	}
	r := w.request
	r.node, r.mode, r.weight, r.at, r.timed = n, mode, 0, *at, false
	raceDisable()
	if r.cycle.Load() != nil || r.suspected.Load() != nil {
		r.cycle.Store(nil)
		r.suspected.Store(nil)
	}
	raceEnable()
	return w
}

// blockedOn returns g's wait for a mutex, or nil. Any goroutine may call it.
//
//go:norace
func (g *goroutine) blockedOn() *request {
	if w := g.wait; w != nil {
		if r := w.request; r != nil && r.blocked {
			return r
		}
	}
	return nil
}

// countAsQueued counts g among the queued holders of each of its locks, and
// returns their number.
//
//go:norace
func (g *goroutine) countAsQueued() (holding int) {
	raceDisable()
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if h.counted = h.lock(); h.counted != nil {
			h.counted.queuedHolders.Add(1)
			holding++
		}
	}
	raceEnable()
	return holding
}

//go:norace
func (g *goroutine) uncount(holding int) {
	raceDisable()
	for h := g.holds; holding > 0; h = h.next {
		if h.counted != nil {
			h.counted.queuedHolders.Add(-1)
			h.counted, holding = nil, holding-1
		}
	}
	raceEnable()
}

//go:norace
func (w *wait) enqueue() {
	g := w.owner
	w.holding, w.searched = g.countAsQueued(), false
	if w.group != nil {
		s := shardOf(w.group)
		w.mu, w.head = &s.mu, &s.first
	} else {
		s := w.request.node.slowPath()
		w.mu, w.head = &s.mu, s.queue(w.holding > 0, w.request.mode)
	}
	w.mu.Lock()
	if w.group != nil && w.holding > 0 {
		holdingAwaiters.Add(1)
	}
	if w.next = *w.head; w.next != nil {
		w.next.prev = w
	}
	*w.head = w
	g.waitSeq.Add(1)
	w.mu.Unlock()
}

// dequeue takes w out of its queue, if it is in one.
//
//go:norace
func (w *wait) dequeue() {
	if w.mu == nil {
		return
	}
	w.mu.Lock()
	w.owner.waitSeq.Add(1)
	if w.prev != nil {
		w.prev.next = w.next
	} else {
		*w.head = w.next
	}
	if w.next != nil {
		w.next.prev = w.prev
	}
	if w.group != nil && w.holding > 0 {
		holdingAwaiters.Add(-1)
	}
	w.mu.Unlock()
	w.mu, w.head, w.prev, w.next = nil, nil, nil, nil
	if w.holding > 0 {
		w.owner.uncount(w.holding)
	}
}

//go:norace
func (s *slowPathState) queue(holding bool, mode graph.Mode) **wait {
	if holding {
		return &s.queues[1][mode]
	}
	return &s.queues[0][mode]
}
