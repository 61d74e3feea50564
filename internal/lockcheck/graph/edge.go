package graph

import "sync/atomic"

// A Mode is the way in which a lock is held or asked for.
type Mode uint8

// The modes.
const (
	Write Mode = iota
	Read
)

// An Epoch numbers the spans between resets of a Graph. What was learned in
// another epoch does not count. The zero Epoch is never current.
type Epoch = uint32

// An Order says that To was asked for while From was held.
type Order struct {
	From, To    *Vertex
	Held, Asked Mode

	// Declared marks an order that was stated, not seen. It holds in every epoch.
	Declared bool
}

// owner returns the end that stores the order's edge, and the other end.
//
//go:norace
func (o *Order) owner() (younger, older *Vertex) { return byAge(o.From, o.To) }

//go:norace
func byAge(a, b *Vertex) (younger, older *Vertex) {
	if a.ID > b.ID {
		return a, b
	}
	return b, a
}

// A Gate is a lock that was held when an order was seen.
type Gate struct {
	ID    uint64 // of the lock itself
	Class uint64 // of its class, or zero
	Mode  Mode
}

// Gates is a set of gates. It never changes, so edges can share one.
// The nil *Gates is empty.
type Gates struct{ List []Gate }

// A Witness is one occasion on which an order was seen.
type Witness struct {
	Goroutine int64
	Worker    string // that the goroutine belongs to, if any
	HeldAt    [4]uintptr
	AskedAt   []uintptr
	Under     *Gates      // all that the goroutine held
	Via       *Delegation // if it was another goroutine that asked

	// Chain, unless zero, is shared by orders that one goroutine made in turn while
	// it kept the earlier locks. A path along them may be one order.
	Chain uint32

	// earlier is the witness that this one replaced by lacking one of its gates.
	// It may itself lack a gate that this one has.
	earlier *Witness
}

// A Delegation says that a lock was asked for by a goroutine that the holder of
// another waited for.
type Delegation struct {
	Goroutine int64
	WaitedAt  [4]uintptr
}

// An Edge is an Order that has been seen, with what is known about it.
type Edge struct {
	Order

	evictable bool
	linked    bool                  // into both ends' lists
	checked   atomic.Uint32         // the epoch in which its cycles were last reported, or ruled out
	gates     atomic.Pointer[Gates] // held every time it was seen

	// The rest is guarded by the Graph's caller.
	epoch        Epoch
	chain        uint32 // the last that it was seen in
	witness      Witness
	older, newer *Edge                         // if evictable
	links        [2]struct{ prev, next *Edge } // by direction
}

// Checked reports whether the edge needs no further checking in this epoch, so
// long as it is seen under the gates returned. A nil edge is not checked.
//
//go:norace
func (e *Edge) Checked(epoch Epoch) (*Gates, bool) {
	if e == nil {
		return nil, false
	}
	return e.gates.Load(), e.checked.Load() == epoch
}

// SetChecked records that the cycle found through e has been reported.
//
//go:norace
func (e *Edge) SetChecked(epoch Epoch) { e.checked.Store(epoch) }

// end returns the vertex to which e leads when followed in the direction dir.
//
//go:norace
func (e *Edge) end(dir direction) *Vertex {
	if dir == forward {
		return e.To
	}
	return e.From
}

// Intersect returns the gates in both a and b, each in its weaker mode.
// It returns a itself if that loses nothing.
//
//go:norace
func Intersect(a, b *Gates) *Gates {
	if a == nil || b == nil {
		return nil
	}
	same := true
	for i, x := range a.List {
		y, ok := b.find(x.ID, i)
		same = same && ok && y.Mode <= x.Mode
	}
	if same {
		return a
	}
	var both []Gate
	for i, x := range a.List {
		if y, ok := b.find(x.ID, i); ok {
			y.Mode = max(x.Mode, y.Mode)
			both = append(both, y)
		}
	}
	if both == nil {
		return nil
	}
	return &Gates{both}
}

// find returns the gate with an id, which is most likely at the index given.
//
//go:norace
func (g *Gates) find(id uint64, likely int) (Gate, bool) {
	if likely < len(g.List) && g.List[likely].ID == id {
		return g.List[likely], true
	}
	for _, x := range g.List {
		if x.ID == id {
			return x, true
		}
	}
	return Gate{}, false
}

// chained reports whether a and b may be parts of one order. They need not have the
// same chain, since an edge keeps only its last.
//
//go:norace
func chained(a, b *Edge) bool { return a.chain != 0 && b.chain != 0 }

//go:norace
func sameChain(a, b *Edge) bool { return a.chain != 0 && a.chain == b.chain }

// A gateMeet finds the gates that some edges all have.
type gateMeet struct {
	gates, last *Gates
	begun       bool
}

//go:norace
func (m *gateMeet) add(e *Edge) {
	switch gates := e.gates.Load(); {
	case !m.begun:
		m.gates, m.last, m.begun = gates, gates, true
	case gates != m.last: // edges share their gates
		m.gates, m.last = Intersect(m.gates, gates), gates
	}
	for i := 0; e.To.Permanent && m.gates != nil && i < len(m.gates.List); i++ {
		if m.gates.List[i].Class == e.To.ID { // see gatesExclude
			m.gates = nil
		}
	}
}

// exclusive reports whether no two goroutines can be making the edges at one time.
//
//go:norace
func (m *gateMeet) exclusive() bool {
	for i := 0; m.gates != nil && i < len(m.gates.List); i++ {
		if m.gates.List[i].Mode == Write {
			return true
		}
	}
	return false
}

// exclusive reports whether a gate keeps a and b from running at one time.
//
//go:norace
func exclusive(a, b *Edge) bool { return gatesExclude(a, b, a.gates.Load(), b.gates.Load()) }

// gatesExclude is exclusive for a under the gates ga and b under gb.
//
//go:norace
func gatesExclude(a, b *Edge, ga, gb *Gates) bool {
	if ga == nil || gb == nil || chained(a, b) {
		return false
	}
	for i, x := range ga.List {
		// A class stands for all its locks, so one of them cannot guard a
		// request for any of them.
		if x.Class == a.To.ID || x.Class == b.To.ID {
			continue
		}
		if y, ok := gb.find(x.ID, i); ok && (x.Mode == Write || y.Mode == Write) {
			return true
		}
	}
	return false
}
