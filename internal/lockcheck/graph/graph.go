package graph

import "sync/atomic"

// A Graph holds the orders seen between locks. The zero Graph is empty.
// The caller serialises the calls of its methods, other than Epoch.
//
// It has no list of its vertices. An edge is stored on its younger end alone,
// so a short-lived lock taken beside long-lived ones is garbage-collected
// with its edges, and needs no call of Remove. A vertex is linked, by putting its
// edges in the lists of both their ends, only once it has edges both in and out,
// as every vertex of a cycle has.
type Graph struct {
	resets atomic.Uint32
	_      [60]byte

	// Version changes whenever an order between live vertices is forgotten.
	Version atomic.Uint32
	_       [60]byte // Lock reads the two above, so they have cache lines to themselves

	visit uint64 // numbers the traversals
	edgeBudget
}

// maxUnlinked is how many edges a vertex may own without being linked.
// It bounds what the vertex retains of older locks that have died.
const maxUnlinked = 8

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

	// Permanent says that the vertex is never removed.
	Permanent bool

	// Label is the caller's own.
	Label any

	owned atomic.Pointer[edgeTable]

	// The rest is guarded by the Graph's caller.
	edges      [2]*Edge // the linked ones, by direction
	rank       int64
	visited    uint64
	writer     Epoch   // in which a blocking writer has been seen
	excluded   Epoch   // in which the vertex is left out of cycles
	has        [2]bool // any edge, linked or not, by direction
	linked     bool
	referenced bool // Remove will be called
	removed    bool
}

// Epoch returns the current epoch.
//
//go:norace
func (g *Graph) Epoch() Epoch { return g.resets.Load() + 1 }

// Reset forgets all but the declared orders, and returns the new epoch.
//
//go:norace
func (g *Graph) Reset() Epoch {
	defer g.Version.Add(1)
	return g.resets.Add(1) + 1
}

// An Observation is one order, as it is passed to Record.
type Observation struct {
	Order
	Witness

	// Writers says, for From and To, whether a blocking writer has been seen.
	Writers [2]bool

	// NeedsRemove is set by Record. It says, for From and To, that the graph
	// refers to the vertex, and the caller must Remove it when its lock dies.
	NeedsRemove [2]bool
}

// Record adds the orders seen in one acquisition, and returns the shortest
// cycle through each that can deadlock, where there is one. The first edge of a
// cycle is the one seen; it stays unchecked until the caller calls SetChecked.
// The shortest cycles come first.
//
//go:norace
func (g *Graph) Record(seen []Observation) []Cycle {
	epoch := g.Epoch()
	var cycles []Cycle
	var before, after *Gates // edges share their gates, so intersect them once
	for i := range seen {
		s := &seen[i]
		e := Find(s.From, s.To, s.Held, s.Asked, s.Declared)
		if e == nil {
			e = g.add(s)
		}
		if s.Writers[0] {
			e.From.writer = epoch
		}
		if s.Writers[1] {
			e.To.writer = epoch
		}
		if s.Chain != 0 {
			e.chain = s.Chain
		}
		if e.epoch != epoch {
			e.epoch = epoch
			e.observe(s.Under, &s.Witness)
		} else if old := e.gates.Load(); old != nil {
			if old != before {
				before, after = old, Intersect(old, s.Under)
			}
			if after != old {
				earlier := e.witness
				e.observe(after, &s.Witness)
				e.witness.earlier = &earlier
			}
		}
		if _, ok := e.Checked(epoch); ok {
			continue
		}
		if c := g.shortestCycle(e, &s.Witness); c != nil {
			cycles = append(cycles, c)
		} else {
			e.SetChecked(epoch)
		}
	}
	g.evict()
	return shortestFirst(cycles)
}

//go:norace
func (e *Edge) observe(gates *Gates, w *Witness) {
	e.checked.Store(0)
	e.gates.Store(gates)
	e.witness = *w
}

//go:norace
func (g *Graph) add(s *Observation) *Edge {
	e := &Edge{Order: s.Order}
	younger, older := e.owner()
	younger.storeEdge(e)
	e.From.has[forward], e.To.has[backward] = true, true
	if younger.linked {
		g.link(e)
	}
	for i, v := range [2]*Vertex{e.From, e.To} {
		t := v.owned.Load()
		if !v.linked && (v.has[forward] && v.has[backward] || t != nil && t.count > maxUnlinked) {
			g.linkVertex(v)
		}
		if !v.referenced && (v.linked || v == older) {
			v.referenced, s.NeedsRemove[i] = true, true
		}
	}
	return e
}

//go:norace
func (g *Graph) linkVertex(v *Vertex) {
	v.linked = true
	t := v.owned.Load()
	if t == nil {
		return
	}
	var stale []*Edge
	for i := range t.buckets {
		switch e := t.buckets[i].Load(); {
		case e == nil:
		case e.From.removed || e.To.removed:
			stale = append(stale, e)
		default:
			g.link(e)
		}
	}
	for _, e := range stale {
		v.deleteEdge(e)
	}
}

//go:norace
func (g *Graph) link(e *Edge) {
	g.rerank(e.From, e.To)
	e.linked = true
	g.charge(e)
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
func (g *Graph) unlink(e *Edge) {
	e.linked = false
	g.refund(e)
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
	v.removed = true
	for dir := forward; dir <= backward; dir++ {
		for e := v.edges[dir]; e != nil; e = v.edges[dir] {
			g.unlink(e)
			if younger, _ := e.owner(); younger != v {
				younger.deleteEdge(e)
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
	v.writer = g.Epoch()
	var cycles []Cycle
	for e := v.edges[backward]; e != nil; e = e.links[backward].next {
		if e.Asked != Read {
			continue
		}
		if c := g.shortestCycle(e, nil); c != nil {
			cycles = append(cycles, c)
		}
	}
	return shortestFirst(cycles)
}

// Exclude leaves v out of every cycle for the rest of the epoch.
//
//go:norace
func (g *Graph) Exclude(v *Vertex) { v.excluded = g.Epoch() }
