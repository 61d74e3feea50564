package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// Code that was not written for the checker hands locks to other goroutines
// without saying so, and what the first goroutine then takes is no order. So with
// inferHandoffs an order is deferred: it counts once the held lock is released by
// the goroutine that took it, or the test ends.

// maxDeferred is how many orders one hold defers. Then they all count.
const maxDeferred = 1024

// deferredOrders are those from one hold. Only its goroutine adds to them.
type deferredOrders struct {
	scope   *Scope
	last    atomic.Pointer[deferredOrder]
	count   int
	buckets [32]*deferredOrder // by the id of To, newest first
}

type deferredOrder struct {
	seen       graph.Observation
	locks      [2]*node
	gates      *graph.Gates   // held every time that the hold has seen it
	prev, next *deferredOrder // in the order of time, and in its bucket
}

// exitedHolds are those with deferred orders whose goroutines have exited.
var exitedHolds struct {
	mu             mutex
	first          *orphan
	count, pruneAt int
}

// noteRequest is the part of a request that only inferHandoffs needs.
//
//go:norace
func (g *goroutine) noteRequest(n *node, mode graph.Mode, at *site) {
	if n.provisional {
		n.updateName(at)
	}
	if fanningOut() {
		g.noteTaken(takenLock{node: n, mode: mode, goroutine: g.id, at: *at})
	}
}

// track prepares h for deferred orders or a fan-out, which its release must end.
//
//go:norace
func (h *hold) track() {
	if !h.tracked {
		h.endFanOut() // what an earlier use of h left
		store(&h.deferred, nil)
		h.tracked = true
	}
}

// endTracked follows the release of a tracked hold by the goroutine g.
//
//go:norace
func (g *goroutine) endTracked(h *hold) {
	if h.endFanOut(); h.owner == g {
		d := load(&h.deferred)
		store(&h.deferred, nil)
		g.commit(d)
	}
}

// findDeferred returns the latest deferral of an order from h, or nil.
//
//go:norace
func (h *hold) findDeferred(to *graph.Vertex, mode graph.Mode) *deferredOrder {
	raceDisable()
	d := h.deferred.Load()
	raceEnable()
	if !h.tracked || d == nil {
		return nil
	}
	o := d.buckets[to.ID%uint64(len(d.buckets))]
	for o != nil && (o.seen.To != to || o.seen.Asked != mode) {
		o = o.next
	}
	return o
}

//go:norace
func (g *goroutine) deferOrder(h *hold, seen *graph.Observation, locks [2]*node) {
	o := &deferredOrder{seen: *seen, locks: locks, gates: seen.Under}
	if earlier := h.findDeferred(seen.To, seen.Asked); earlier != nil {
		o.gates = graph.Intersect(earlier.gates, o.gates)
	}
	h.track()
	d := load(&h.deferred)
	if d == nil {
		d = &deferredOrders{scope: scopeOf(g)}
		store(&h.deferred, d)
	}
	bucket := &d.buckets[seen.To.ID%uint64(len(d.buckets))]
	o.prev, o.next, *bucket = load(&d.last), *bucket, o
	store(&d.last, o)
	if d.count++; d.count == maxDeferred {
		store(&h.deferred, nil)
		g.commit(d)
	}
}

// commit makes the orders count, oldest first. d may be nil.
//
//go:norace
func (g *goroutine) commit(d *deferredOrders) {
	if d == nil {
		return
	}
	last, count := load(&d.last), 0
	for o := last; o != nil; o = o.prev {
		count++
	}
	seen, locks := make([]graph.Observation, count), make([][2]*node, count)
	for o := last; o != nil; o = o.prev {
		count--
		seen[count], locks[count] = o.seen, o.locks
	}
	g.addOrders(seen, locks)
}

// keepDeferred keeps a hold whose goroutine has exited for commitOrders.
//
//go:norace
func keepDeferred(h *hold) {
	e := &exitedHolds
	e.mu.Lock()
	defer e.mu.Unlock()
	e.first = &orphan{h, e.first}
	if e.count++; e.count < e.pruneAt {
		return
	}
	for next := &e.first; *next != nil; {
		if o := *next; o.hold.live() {
			next = &o.next
		} else {
			*next, e.count = o.next, e.count-1
		}
	}
	e.pruneAt = 2*e.count + 16
}

// commitOrders makes the orders count that were deferred in a test that has ended,
// or all of them if it is nil, and whose locks are still held.
//
//go:norace
func commitOrders(test *Scope) {
	var holds []*hold
	for _, g := range allGoroutines() {
		for h, i := g.holds, g.used; i > 0 && h != nil; h, i = h.next, i-1 {
			if h.tracked {
				holds = append(holds, h)
			}
		}
	}
	exitedHolds.mu.Lock()
	for o := exitedHolds.first; o != nil; o = o.next {
		holds = append(holds, o.hold)
	}
	exitedHolds.mu.Unlock()

	g := enter(nil)
	for _, h := range holds {
		if d := load(&h.deferred); d != nil && (test == nil || d.scope == test) && h.tracked && h.live() {
			store(&h.deferred, nil)
			g.commit(d)
		}
	}
	g.leave()
}
