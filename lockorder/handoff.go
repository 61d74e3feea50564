//go:build !lockorder_off

package lockorder

import (
	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockgraph"
)

// A write hold is found through its lock, so anyone can end it. A read hold is
// found through its goroutine. This file deals with the read holds that are
// ended by some other goroutine.

// strays accounts for the readers of a lock that no running goroutine's record
// does. It is guarded by annex.mu.
type strays struct {
	first *stray // disowned, or left by a goroutine that has exited

	// balance is the holds written off, less the unlocks that matched no hold.
	balance int
}

type stray struct {
	hold *hold
	next *stray
}

//go:norace
func (n *node) addStray(h *hold) {
	a := n.annexed()
	a.mu.Lock()
	a.strays.first = &stray{h, a.strays.first}
	a.mu.Unlock()
}

// strayHoldings returns the stray holds on n.
//
//go:norace
func (n *node) strayHoldings() []holding {
	var all []holding
	a := n.annexed()
	a.mu.Lock()
	for s := a.strays.first; s != nil; s = s.next {
		all = append(all, s.hold.copy(n))
	}
	a.mu.Unlock()
	return all
}

// endOthersRead accounts for an RUnlock by a goroutine with no live hold on n.
// Unless a hold was disowned, or g's own is in doubt, nobody can tell whose has
// ended. Then all of them are put in doubt, since a hold that outlived its lock
// would raise false alarms.
//
//go:norace
func (g *goroutine) endOthersRead(n *node) {
	if h := g.find(n); h != nil && h.mode == read {
		h.writeOff() // it may have ended long ago, and this be another's
	}
	explained := g.wroteOff == n.id
	if explained {
		g.wroteOff = 0
	}
	a := n.annexed()
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.strays.first; s != nil {
		s.hold.node, a.strays.first = nil, s.next
		explained = s.hold.disowned()
	} else if a.strays.balance--; a.strays.balance < 0 {
		explained = false
	}
	if !explained {
		n.doubts.Add(1)
	}
}

// writeOff vacates a hold that is in doubt.
//
//go:norace
func (h *hold) writeOff() {
	n := h.node
	h.node = nil
	if n != nil && h.mode == read {
		h.owner.wroteOff = n.id
		a := n.annexed()
		a.mu.Lock()
		a.strays.balance++
		a.mu.Unlock()
	}
}

// bequeath keeps the holds of a goroutine that has exited where they can still
// be found, as its record leaves the table.
//
//go:norace
func (g *goroutine) bequeath() {
	for h := g.holds; h != nil; h = h.next {
		if n := h.lock(); n == nil {
			h.writeOff()
		} else if h.mode == read {
			n.addStray(h)
		}
	}
	noteExit(g)
}

//go:norace
func (t *tracker) disown(class classTag, kind lockKind) {
	var at goruntime.Site
	g := enter(&at)
	n := t.introduce(class, kind, &at)
	switch h := g.find(n); {
	case h != nil:
		loose := &hold{owner: &goroutine{id: g.id}}
		loose.fill(n, h.mode, &h.at)
		h.node = nil
		if loose.mode == write {
			t.writer = loose
		} else {
			n.addStray(loose)
		}
	case !n.hasDoubts() && !t.handedTo(g, n, read):
		g.reportNotHeld(n, t, "Disown", &at)
	}
	g.leave()
}

// disowned reports whether h belongs to a stand-in for its goroutine, which has
// no key, is in no table and never waits.
//
//go:norace
func (h *hold) disowned() bool { return h.owner.key == 0 }

// handedTo reports whether a goroutine other than g has disowned a hold on n
// that is at least as strong as mode. Nobody knows whom it went to.
//
//go:norace
func (t *tracker) handedTo(g *goroutine, n *node, mode lockgraph.Mode) bool {
	if h := t.writer; h != nil {
		return h.disowned() && h.owner.id != g.id
	}
	if mode == read {
		for _, h := range n.strayHoldings() {
			if h.disowned && h.goroutine != g.id {
				return true
			}
		}
	}
	return false
}
