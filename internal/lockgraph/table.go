package lockgraph

import "sync/atomic"

// A table is the edges that one vertex owns, hashed by their other end.
// It is changed under Graph.mu and read with no lock. A reader that misses an
// edge while it moves merely asks again under the lock.
type table struct {
	slots []atomic.Pointer[Edge] // a power of two, never full
	count int
	small [2]atomic.Pointer[Edge] // the slots of a new table
}

//go:norace
func (t *table) home(older *Vertex) int {
	return int(older.ID*0x9e3779b97f4a7c15>>33) & (len(t.slots) - 1)
}

// Find returns the edge for an order, or nil. It takes no lock.
// The caller is muted.
//
//go:norace
func Find(from, to *Vertex, held, asked Mode, declared bool) *Edge {
	younger, older := byAge(from, to)
	t := younger.owned.Load()
	if t == nil {
		return nil
	}
	for i := t.home(older); ; i = (i + 1) & (len(t.slots) - 1) {
		e := t.slots[i].Load()
		if e == nil || e.From == from && e.To == to && e.Held == held && e.Asked == asked && e.Declared == declared {
			return e
		}
	}
}

//go:norace
func (v *Vertex) own(e *Edge) {
	t := v.owned.Load()
	switch {
	case t == nil:
		t = v.resize(2)
	case 2*t.count >= len(t.slots):
		t = v.resize(2 * len(t.slots))
	}
	t.put(e)
}

//go:norace
func (v *Vertex) disown(e *Edge) {
	t := v.owned.Load()
	_, older := e.owner()
	mask := len(t.slots) - 1
	i := t.home(older)
	for t.slots[i].Load() != e {
		i = (i + 1) & mask
	}
	t.take(i)
	// The edges after the gap may have probed past it.
	for i = (i + 1) & mask; t.slots[i].Load() != nil; i = (i + 1) & mask {
		t.put(t.take(i))
	}
	if len(t.slots) > 16 && 8*t.count < len(t.slots) {
		v.resize(len(t.slots) / 2)
	}
}

//go:norace
func (v *Vertex) resize(size int) *table {
	t := new(table)
	if size == len(t.small) {
		t.slots = t.small[:]
	} else {
		t.slots = make([]atomic.Pointer[Edge], size)
	}
	if old := v.owned.Load(); old != nil {
		for i := range old.slots {
			if e := old.slots[i].Load(); e != nil {
				t.put(e)
			}
		}
	}
	v.owned.Store(t)
	return t
}

//go:norace
func (t *table) put(e *Edge) {
	_, older := e.owner()
	i := t.home(older)
	for t.slots[i].Load() != nil {
		i = (i + 1) & (len(t.slots) - 1)
	}
	t.slots[i].Store(e)
	t.count++
}

//go:norace
func (t *table) take(i int) *Edge {
	t.count--
	return t.slots[i].Swap(nil)
}
