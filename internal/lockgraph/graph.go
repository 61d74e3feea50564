package lockgraph

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// A Graph holds the orders seen between locks. The zero Graph is empty.
//
// It has no list of its vertices. An edge is stored on its younger end alone,
// so a short-lived lock taken beside long-lived ones is collected with its
// edges, and the graph never hears of it. A vertex joins the graph, by linking
// its edges into the lists of both their ends, only once it has edges both in
// and out, as every vertex of a cycle has.
type Graph struct {
	resets atomic.Uint32
	_      [60]byte // resets is read by every nested Lock; mu is written
	mu     goruntime.Mutex
	visit  uint64 // numbers the traversals
}

// maxUnjoined is how many edges a vertex may own without joining the graph.
// It bounds what the vertex retains of older locks that have died.
const maxUnjoined = 8

type direction int

const (
	forward direction = iota
	backward
)

// A Vertex is a lock or a class of locks.
type Vertex struct {
	// ID is unique and not zero. A larger ID means a younger vertex, which is
	// expected to die first.
	ID uint64

	// Label is the caller's own.
	Label any

	owned atomic.Pointer[table]

	// The rest is guarded by Graph.mu.
	edges     [2]*Edge // the linked ones, by direction
	rank      int64
	visited   uint64
	writer    Era     // in which a blocking writer has been seen
	unordered Era     // in which the vertex is left out of cycles
	has       [2]bool // any edge, linked or not, by direction
	joined    bool
	watched   bool // Remove will be called
	removed   bool
}

// Era returns the current era. The caller is muted.
//
//go:norace
func (g *Graph) Era() Era { return g.resets.Load() + 1 }

// Reset forgets all but the declared orders, and returns the new era.
//
//go:norace
func (g *Graph) Reset() Era {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.resets.Add(1) + 1
}

// A Sighting is an order being seen, and what came of it.
type Sighting struct {
	Order
	Witness

	// Writers says, for From and To, whether a blocking writer has been seen.
	Writers [2]bool

	// Watch is set by Learn. It says, for From and To, that the graph now
	// refers to the vertex, and the caller must Remove it when its lock dies.
	Watch [2]bool
}

// Learn records the orders seen in one acquisition, and returns the shortest
// cycle through each that can deadlock, where there is one. The first edge of a
// cycle is the one seen; it stays unsettled until the caller settles it.
//
//go:norace
func (g *Graph) Learn(seen []Sighting) []Cycle {
	g.mu.Lock()
	defer g.mu.Unlock()
	era := g.Era()
	var cycles []Cycle
	var before, after *Gates // edges share their gates, so intersect them once
	for i := range seen {
		s := &seen[i]
		e := Find(s.From, s.To, s.Held, s.Asked, s.Declared)
		if e == nil {
			e = g.add(s)
		}
		if s.Writers[0] {
			e.From.writer = era
		}
		if s.Writers[1] {
			e.To.writer = era
		}
		if e.era != era {
			e.era = era
			e.observe(s.Under, &s.Witness)
		} else if old := e.gates.Load(); old != nil {
			if old != before {
				before, after = old, intersect(old, s.Under)
			}
			if after != old {
				earlier := e.witness
				e.observe(after, &s.Witness)
				e.witness.earlier = &earlier
			}
		}
		if _, ok := e.Settled(era); ok {
			continue
		}
		if c := g.shortestCycle(e, &s.Witness); c != nil {
			cycles = append(cycles, c)
		} else {
			e.Settle(era)
		}
	}
	return cycles
}

//go:norace
func (e *Edge) observe(gates *Gates, w *Witness) {
	e.settled.Store(0)
	e.gates.Store(gates)
	e.witness = *w
}

//go:norace
func (g *Graph) add(s *Sighting) *Edge {
	e := &Edge{Order: s.Order}
	younger, older := e.owner()
	younger.own(e)
	e.From.has[forward], e.To.has[backward] = true, true
	if younger.joined {
		g.link(e)
	}
	for i, v := range [2]*Vertex{e.From, e.To} {
		t := v.owned.Load()
		if !v.joined && (v.has[forward] && v.has[backward] || t != nil && t.count > maxUnjoined) {
			g.join(v)
		}
		if !v.watched && (v.joined || v == older) {
			v.watched, s.Watch[i] = true, true
		}
	}
	return e
}

//go:norace
func (g *Graph) join(v *Vertex) {
	v.joined = true
	t := v.owned.Load()
	if t == nil {
		return
	}
	var stale []*Edge
	for i := range t.slots {
		switch e := t.slots[i].Load(); {
		case e == nil:
		case e.From.removed || e.To.removed:
			stale = append(stale, e)
		default:
			g.link(e)
		}
	}
	for _, e := range stale {
		v.disown(e)
	}
}

//go:norace
func (g *Graph) link(e *Edge) {
	g.rerank(e.From, e.To)
	e.linked = true
	for dir := forward; dir <= backward; dir++ {
		head := &e.end(1 - dir).edges[dir]
		e.links[dir].next = *head
		if *head != nil {
			(*head).links[dir].prev = e
		}
		*head = e
	}
}

//go:norace
func (e *Edge) unlink() {
	e.linked = false
	for dir := forward; dir <= backward; dir++ {
		l := &e.links[dir]
		if l.prev != nil {
			l.prev.links[dir].next = l.next
		} else {
			e.end(1 - dir).edges[dir] = l.next
		}
		if l.next != nil {
			l.next.links[dir].prev = l.prev
		}
		l.prev, l.next = nil, nil
	}
}

// Remove drops the vertex of a lock that has died, and its edges.
//
//go:norace
func (g *Graph) Remove(v *Vertex) {
	g.mu.Lock()
	defer g.mu.Unlock()
	v.removed = true
	for dir := forward; dir <= backward; dir++ {
		for e := v.edges[dir]; e != nil; e = v.edges[dir] {
			e.unlink()
			if younger, _ := e.owner(); younger != v {
				younger.disown(e)
			}
		}
	}
	v.owned.Store(nil)
}

// AddWriter records that v has had a blocking writer, and returns the cycles
// on which a read of v can therefore block behind another.
//
//go:norace
func (g *Graph) AddWriter(v *Vertex) []Cycle {
	g.mu.Lock()
	defer g.mu.Unlock()
	v.writer = g.Era()
	var cycles []Cycle
	for e := v.edges[backward]; e != nil; e = e.links[backward].next {
		if e.Asked != Read {
			continue
		}
		if c := g.shortestCycle(e, nil); c != nil {
			cycles = append(cycles, c)
		}
	}
	return cycles
}

// Unorder leaves v out of every cycle for the rest of the era.
//
//go:norace
func (g *Graph) Unorder(v *Vertex) {
	g.mu.Lock()
	defer g.mu.Unlock()
	v.unordered = g.Era()
}
