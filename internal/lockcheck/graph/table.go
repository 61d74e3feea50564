package graph

import "sync/atomic"

// An edgeTable is the edges that one vertex owns, hashed by their other end.
// It is changed under the caller's lock and read with none. A reader that misses an
// edge while it moves merely asks again under the lock.
type edgeTable struct {
	buckets []atomic.Pointer[Edge] // a power of two, never full
	count   int
	small   [2]atomic.Pointer[Edge] // the buckets of a new table
}

//go:norace
func (t *edgeTable) bucket(older *Vertex) int {
	return int(older.ID*0x9e3779b97f4a7c15>>33) & (len(t.buckets) - 1)
}

// Find returns the edge for an order, or nil. It takes no lock.
//
//go:norace
func Find(from, to *Vertex, held, asked Mode, declared bool) *Edge {
	younger, older := byAge(from, to)
	t := younger.owned.Load()
	if t == nil {
		return nil
	}
	for i := t.bucket(older); ; i = (i + 1) & (len(t.buckets) - 1) {
		e := t.buckets[i].Load()
		if e == nil || e.From == from && e.To == to && e.Held == held && e.Asked == asked && e.Declared == declared {
			return e
		}
	}
}

//go:norace
func (v *Vertex) storeEdge(e *Edge) {
	t := v.owned.Load()
	switch {
	case t == nil:
		t = v.resize(2)
	case 2*t.count >= len(t.buckets):
		t = v.resize(2 * len(t.buckets))
	}
	t.put(e)
}

//go:norace
func (v *Vertex) deleteEdge(e *Edge) {
	t := v.owned.Load()
	_, older := e.owner()
	mask := len(t.buckets) - 1
	i := t.bucket(older)
	for t.buckets[i].Load() != e {
		i = (i + 1) & mask
	}
	t.take(i)
	// The edges after the gap may have probed past it.
	for i = (i + 1) & mask; t.buckets[i].Load() != nil; i = (i + 1) & mask {
		t.put(t.take(i))
	}
	if t.count == 0 {
		v.owned.Store(nil)
	} else if len(t.buckets) > 16 && 8*t.count < len(t.buckets) {
		v.resize(len(t.buckets) / 2)
	}
}

//go:norace
func (v *Vertex) resize(size int) *edgeTable {
	t := new(edgeTable)
	if size == len(t.small) {
		t.buckets = t.small[:]
	} else {
		t.buckets = make([]atomic.Pointer[Edge], size)
	}
	if old := v.owned.Load(); old != nil {
		for i := range old.buckets {
			if e := old.buckets[i].Load(); e != nil {
				t.put(e)
			}
		}
	}
	v.owned.Store(t)
	return t
}

//go:norace
func (t *edgeTable) put(e *Edge) {
	_, older := e.owner()
	i := t.bucket(older)
	for t.buckets[i].Load() != nil {
		i = (i + 1) & (len(t.buckets) - 1)
	}
	t.buckets[i].Store(e)
	t.count++
}

//go:norace
func (t *edgeTable) take(i int) *Edge {
	t.count--
	return t.buckets[i].Swap(nil)
}
