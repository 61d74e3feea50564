package graph

// MaxEdges is how many linked edges a Graph keeps, besides those between two
// permanent vertices.
//
// The first half stay until one of their ends dies, so that churn cannot push out
// what was learned at start-up. Of the rest, the oldest makes way for the newest.
const MaxEdges = 50_000

// An edgeBudget counts the edges that MaxEdges applies to.
type edgeBudget struct {
	kept, evictable int
	oldest, newest  *Edge // of the evictable ones
	Evicted         bool  // an edge has been dropped, at some time
}

//go:norace
func (b *edgeBudget) charge(e *Edge) {
	switch {
	case e.From.Permanent && e.To.Permanent:
	case b.kept < MaxEdges/2:
		b.kept++
	default:
		b.evictable++
		if e.evictable, e.older = true, b.newest; b.newest != nil {
			b.newest.newer = e
		} else {
			b.oldest = e
		}
		b.newest = e
	}
}

//go:norace
func (b *edgeBudget) refund(e *Edge) {
	if !e.evictable {
		b.kept-- // an edge between permanent vertices is never removed
		return
	}
	b.evictable--
	if e.older != nil {
		e.older.newer = e.newer
	} else {
		b.oldest = e.newer
	}
	if e.newer != nil {
		e.newer.older = e.older
	} else {
		b.newest = e.older
	}
	e.older, e.newer = nil, nil
}

//go:norace
func (g *Graph) evict() {
	for g.evictable > 0 && g.kept+g.evictable > MaxEdges {
		e := g.oldest
		g.unlink(e)
		younger, _ := e.owner()
		younger.deleteEdge(e)
		g.Evicted = true
		g.Version.Add(1)
	}
}
