//go:build !lockorder_off

package lockorder

import (
	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockgraph"
)

const (
	write = lockgraph.Write
	read  = lockgraph.Read
)

// A hold says that a goroutine holds a lock. It belongs to the goroutine, which
// reuses it. Whoever unlocks vacates it, by clearing node.
type hold struct {
	node    *node
	owner   *goroutine
	next    *hold
	counted *node // whose queuedHolders includes it
	at      goruntime.Site
	weight  int64         // on a semaphore
	doubts  uint32        // node.doubts when it was taken
	era     lockgraph.Era // in which it was taken
	mode    lockgraph.Mode

	_ [47]byte // shares no cache line with another goroutine's
}

//go:norace
func (h *hold) fill(n *node, mode lockgraph.Mode, at *goruntime.Site) {
	// Word by word, as at was just written: a wider load would stall.
	h.at[0], h.at[1], h.at[2], h.at[3] = at[0], at[1], at[2], at[3]
	goruntime.Mute()
	h.mode, h.doubts, h.era = mode, n.doubts.Load(), graph.Era()
	goruntime.Unmute()
	h.node = n
}

// lock returns the lock that h is known to hold, or nil.
//
//go:norace
func (h *hold) lock() *node {
	n := h.node
	goruntime.Mute()
	if n != nil && n.doubts.Load() != h.doubts {
		n = nil
	}
	goruntime.Unmute()
	return n
}

//go:norace
func (h *hold) live() bool { return h.lock() != nil }

// idle returns a vacant hold if it is plain at a glance that g holds nothing.
//
//go:norace
func (g *goroutine) idle() *hold {
	if h := g.holds; g.used == 1 && h.node == nil || g.used == 2 && h.node == nil && h.next.node == nil {
		return h
	}
	return nil
}

// holding reports whether any of g's holds is not vacant.
//
//go:norace
func (g *goroutine) holding() bool {
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if h.node != nil {
			return true
		}
	}
	return false
}

// find returns a hold of g's on n, a live one if it can, or nil.
//
//go:norace
func (g *goroutine) find(n *node) (found *hold) {
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if h.node == n {
			if h.live() {
				return h
			}
			found = h
		}
	}
	return found
}

// endRead vacates g's live read hold on n, and reports whether it had one.
//
//go:norace
func (g *goroutine) endRead(n *node) bool {
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if h.lock() == n && h.mode == read {
			h.node = nil
			return true
		}
	}
	return false
}

// vacancy returns g's first vacant hold, for the caller to fill.
//
//go:norace
func (g *goroutine) vacancy() *hold {
	var vacant *hold
	var i, used int32
	next := &g.holds
	for ; i < g.used; i, next = i+1, &(*next).next {
		h := *next
		if h.node != nil && !h.live() {
			h.writeOff()
		}
		if h.node != nil {
			used = i + 1
		} else if vacant == nil {
			vacant, used = h, i+1
		}
	}
	if vacant == nil {
		if *next == nil {
			*next = &hold{owner: g}
		}
		vacant, used = *next, i+1
	}
	g.used = used
	return vacant
}

// take records a hold that was had without blocking.
//
//go:norace
func (g *goroutine) take(n *node, mode lockgraph.Mode, at *goruntime.Site) *hold {
	h := g.vacancy()
	h.fill(n, mode, at)
	return h
}

// A holding is a copy of a hold, which its receiver may read freely.
type holding struct {
	node      *node
	goroutine int64
	at        goruntime.Site
	mode      lockgraph.Mode
	disowned  bool
}

//go:norace
func (h *hold) copy(n *node) holding {
	return holding{n, h.owner.id, h.at, h.mode, h.disowned()}
}

// holdings returns what g is known to hold.
//
//go:norace
func (g *goroutine) holdings() []holding {
	var all []holding
	for h, i := g.holds, g.used; i > 0 && h != nil; h, i = h.next, i-1 {
		if n := h.lock(); n != nil {
			all = append(all, h.copy(n))
		}
	}
	return all
}
