package lockcheck

import (
	"fmt"
	"strings"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// These are the annotations, which only the library's users can make.

// Declare records that the class first comes before the class second.
//
//go:norace
func Declare(first, second ClassTag) {
	g := enter(nil)
	seen := []graph.Observation{{
		Order:   graph.Order{From: nameLock(first, nil).class, To: nameLock(second, nil).class, Declared: true},
		Witness: graph.Witness{Goroutine: g.id, AskedAt: callers()},
	}}
	ordersMu.Lock()
	cycles := orders.Record(seen)
	ordersMu.Unlock()
	g.reportCycles(cycles)
	g.leave()
}

// AssertNoneHeld is lockorder.AssertNoneHeld.
//
//go:norace
func AssertNoneHeld(what string) {
	var at site
	g := enter(&at)
	if held := g.heldLocks(); len(held) > 0 {
		vertices := make([]*graph.Vertex, len(held))
		for i, h := range held {
			vertices[i] = h.node.vertex()
		}
		g.report(newViolation(Held, vertices...).at(at), func(r *Report) { r.describeHeld(held, what) })
	}
	g.leave()
}

func (r *Report) describeHeld(held []heldLock, what string) {
	r.addParagraph(stackStep(fmt.Sprintf("Goroutine %s must hold no lock for %q at:", r.who(held[0].goroutine, held[0].worker), what), callers()))
	for _, h := range held {
		r.Locks = append(r.Locks, h.node.String())
		r.addParagraph(r.holdStep(h))
	}
	r.Locks = distinct(r.Locks)
	r.summary = fmt.Sprintf("%s held during %q", strings.Join(r.Locks, ", "), what)
	r.advice = "Copy what is needed and unlock first."
}

// AssertHeld is lockorder's.
//
//go:norace
func (s *State) AssertHeld(tag ClassTag, kind LockKind) {
	var at site
	g := enter(&at)
	n := s.ensureNode(tag, kind, &at)
	if h := s.writer; (h == nil || h.owner != g) && !s.disownedByOther(g, n, write) {
		g.reportNotHeld(n, "AssertHeld", &at)
	}
	g.leave()
}

// AssertRHeld is lockorder's.
//
//go:norace
func (s *State) AssertRHeld(m *RealRWMutex, tag ClassTag) {
	var at site
	g := enter(&at)
	n := s.ensureNode(tag, KindRWMutex, &at)
	h := g.findHold(n)
	if (h == nil || !h.live()) && !s.disownedByOther(g, n, read) && (!n.hadStaleHolds() || !s.hasReaders(m)) {
		g.reportNotHeld(n, "AssertRHeld", &at)
	}
	g.leave()
}

// hasReaders is all that can be asserted of a lock that has had stale holds.
//
//go:norace
func (s *State) hasReaders(m *RealRWMutex) bool {
	raceDisable()
	defer raceEnable()
	if m.TryLock() {
		m.Unlock()
		return false
	}
	return s.writer == nil
}

// Disown is lockorder's.
//
//go:norace
func (s *State) Disown(tag ClassTag, kind LockKind) {
	var at site
	g := enter(&at)
	n := s.ensureNode(tag, kind, &at)
	switch h := g.findHold(n); {
	case h != nil:
		disowned := &hold{owner: &goroutine{id: g.id, group: g.group, disowner: true}}
		disowned.prepare(n, h.mode, &h.at)
		disowned.node, h.node = n, nil
		if disowned.mode == write {
			s.writer = disowned
		}
		n.addOrphan(disowned)
	case !n.hadStaleHolds() && !s.disownedByOther(g, n, read):
		g.reportNotHeld(n, "Disown", &at)
	}
	g.leave()
}

// disownedByOther reports whether a goroutine other than g has disowned a hold on
// n that is at least as strong as mode. Nobody knows whom it went to.
//
//go:norace
func (s *State) disownedByOther(g *goroutine, n *node, mode graph.Mode) bool {
	if h := s.writer; h != nil {
		return h.owner.disowner && h.owner.id != g.id
	}
	if mode == read {
		for _, h := range n.orphanedHolds() {
			if h.disowned && h.goroutine != g.id {
				return true
			}
		}
	}
	return false
}

//go:norace
func (g *goroutine) reportNotHeld(n *node, method string, at *site) {
	id, worker := g.id, workerName(g)
	g.report(newViolation(NotHeld, n.vertex()).at(*at), func(r *Report) {
		r.Locks, r.summary = []string{n.String()}, n.String()+" is not held as "+method+" requires"
		r.addParagraph(stackStep(fmt.Sprintf("Goroutine %s calls %s at:", r.who(id, worker), method), callers()))
		for _, h := range n.holders() {
			r.addParagraph(r.holdStep(h))
		}
		r.advice = "Lock it first. If another goroutine hands the lock over, that one should call Disown."
	})
}
