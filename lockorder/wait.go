//go:build !lockorder_off

package lockorder

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/internal/lockgraph"
)

// A wait is a goroutine's place in the queue of a lock or a group, where the
// search for a ring can find it. It does not change while it is queued.
type wait struct {
	owner      *goroutine
	mu         *goruntime.Mutex // guards the queue; nil if the wait is in none
	head       **wait
	prev, next *wait

	group   *hook.Group // what it waits for; if nil, request says
	request *request    // reused
	holding bool        // the goroutine held something as it joined the queue
}

// A request is a wait for a lock.
type request struct {
	goroutine int64
	node      *node
	mode      lockgraph.Mode
	weight    int64
	at        goruntime.Site
	tracker   *tracker // cleared after the wait, since it points into the user's object

	limit   time.Duration // if positive, somebody is timing the wait
	test    *scope        // in which it began, if any
	timer   *time.Timer
	bubbled bool
	over    atomic.Bool
	ring    atomic.Pointer[[]member] // the reported Deadlock that it is part of
}

// beginWait says that g is about to block on a mutex. A reader passes the real
// lock, which beginWait may acquire; it reports whether it did.
//
//go:norace
func (g *goroutine) beginWait(n *node, mode lockgraph.Mode, at *goruntime.Site, t *tracker, reader *sync.RWMutex) (acquired bool) {
	w := g.newRequest(n, mode, at)
	r := w.request
	r.tracker = t
	// Nobody can be waiting for a goroutine that holds nothing, is in no group
	// and keeps no readers out.
	if g.holding() || g.group != nil || n.kind == plainRWMutex && mode == write {
		w.enqueue()
		if g.checkRing(reader) {
			return true
		}
	}
	g.wait.request.startClock()
	return false
}

// beginAcquire says that g is about to block on a semaphore.
//
//go:norace
func (g *goroutine) beginAcquire(n *node, weight int64, at *goruntime.Site) {
	w := g.newRequest(n, write, at)
	w.request.weight = weight
	if weight <= n.annexed().size && (g.holding() || g.group != nil) {
		w.enqueue()
		g.checkRing(nil)
	}
}

//go:norace
func (g *goroutine) endWait() {
	w := g.wait
	w.dequeue()
	if r := w.request; r.stopClock() {
		r.node, r.tracker, r.test = nil, nil, nil
	} else {
		w.request = nil // its watcher may still be reading it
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
func (g *goroutine) newRequest(n *node, mode lockgraph.Mode, at *goruntime.Site) *wait {
	w := g.newWait()
	if w.request == nil {
		w.request = &request{goroutine: g.id, bubbled: goruntime.InBubble()}
	}
	r := w.request
	r.node, r.mode, r.weight, r.at, r.limit = n, mode, 0, *at, 0
	goruntime.Mute()
	if r.ring.Load() != nil {
		r.ring.Store(nil)
	}
	goruntime.Unmute()
	return w
}

// countAsQueued counts g among the queued holders of each of its locks, and
// reports whether there are any.
//
//go:norace
func (g *goroutine) countAsQueued() (holding bool) {
	goruntime.Mute()
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if h.counted = h.lock(); h.counted != nil {
			h.counted.queuedHolders.Add(1)
			holding = true
		}
	}
	goruntime.Unmute()
	return holding
}

//go:norace
func (g *goroutine) uncount() {
	goruntime.Mute()
	for h := g.holds; h != nil; h = h.next {
		if h.counted != nil {
			h.counted.queuedHolders.Add(-1)
			h.counted = nil
		}
	}
	goruntime.Unmute()
}

//go:norace
func (w *wait) enqueue() {
	g := w.owner
	w.holding = g.countAsQueued()
	if w.group != nil {
		s := shardOf(w.group)
		w.mu, w.head = &s.mu, &s.first
	} else {
		a := w.request.node.annexed()
		w.mu, w.head = &a.mu, a.queue(w.holding, w.request.mode)
	}
	w.mu.Lock()
	if w.group != nil && w.holding {
		holdingAwaiters.Add(1)
	}
	if w.next = *w.head; w.next != nil {
		w.next.prev = w
	}
	*w.head = w
	g.waiting.Add(1)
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
	w.owner.waiting.Add(1)
	if w.prev != nil {
		w.prev.next = w.next
	} else {
		*w.head = w.next
	}
	if w.next != nil {
		w.next.prev = w.prev
	}
	if w.group != nil && w.holding {
		holdingAwaiters.Add(-1)
	}
	w.mu.Unlock()
	w.mu, w.head, w.prev, w.next = nil, nil, nil, nil
	if w.holding {
		w.owner.uncount()
	}
}

//go:norace
func (a *annex) queue(holding bool, mode lockgraph.Mode) **wait {
	if holding {
		return &a.queues[1][mode]
	}
	return &a.queues[0][mode]
}
