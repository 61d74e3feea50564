//go:build !lockorder_off

package lockorder

import (
	"runtime"
	"slices"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockgraph"
)

var graph lockgraph.Graph

// Before declares that locks of the class A are taken before those of the class
// B. Asking for an A while holding a B, in any mode, is then an [Inversion] even
// if the right order has never run. Declarations add up, and last for the life
// of the process; make them in an init function.
//
// Before panics if A and B are the same type.
func Before[A, B any]() {
	checkDistinct[A, B]()
	declare((*A)(nil), (*B)(nil))
}

//go:norace
func declare(first, second classTag) {
	g := enter(nil)
	g.reportCycles(graph.Learn([]lockgraph.Sighting{{
		Order:   lockgraph.Order{From: classOf(first), To: classOf(second), Declared: true},
		Witness: lockgraph.Witness{Goroutine: g.id, AskedAt: goruntime.Stack()},
	}}))
	g.leave()
}

// ends returns the vertices between which holding one lock and asking for
// another is an order.
//
//go:norace
func ends(held, asked *node) (from, to *lockgraph.Vertex) {
	if held.class == asked.class {
		return held.instance(), asked.instance()
	}
	return held.vertex(), asked.vertex()
}

// checkOrder checks a request for n against all that g holds, and returns a
// vacant hold. If the orders are known it takes no lock and shares no write.
//
//go:norace
func (g *goroutine) checkOrder(n *node, mode lockgraph.Mode, at *goruntime.Site) *hold {
	var vacant *hold
	var passed *lockgraph.Gates
	var used int32
	goruntime.Mute()
	for h, i := g.holds, int32(1); i <= g.used; h, i = h.next, i+1 {
		held := h.node
		if held == nil {
			if vacant == nil {
				vacant, used = h, i
			}
			continue
		}
		used = i
		if held == n && n.kind == weighted {
			continue
		}
		from, to := held.class, n.class
		if from == nil || from == to {
			from = held.own.Load()
		}
		if to == nil || to == held.class {
			to = n.own.Load()
		}
		var gates *lockgraph.Gates
		known := from != nil && to != nil
		if known {
			gates, known = lockgraph.Find(from, to, h.mode, mode, false).Settled(graph.Era())
		}
		if !known || held.doubts.Load() != h.doubts ||
			gates != nil && gates != passed && !h.isOnly(gates) && !g.under(gates) {
			goruntime.Unmute()
			return g.checkNewOrder(n, mode, at)
		}
		passed = gates
	}
	goruntime.Unmute()
	if vacant == nil {
		return g.vacancy()
	}
	g.used = used
	return vacant
}

// checkNewOrder is checkOrder for all but the common case.
//
//go:norace
func (g *goroutine) checkNewOrder(n *node, mode lockgraph.Mode, at *goruntime.Site) *hold {
	if again := g.find(n); again != nil && again.live() && n.kind != weighted {
		g.reportReentry(again.copy(n), mode, at)
	} else {
		g.learn(n, mode)
	}
	return g.vacancy()
}

// isOnly reports whether h, a live hold, is all there is to the gates.
//
//go:norace
func (h *hold) isOnly(gates *lockgraph.Gates) bool {
	n := h.node
	return len(gates.List) == 1 && n != nil && n.kind != weighted &&
		gates.List[0].ID == n.id && h.mode <= gates.List[0].Mode
}

// gate returns the lock by which h keeps others out, or nil.
//
//go:norace
func (h *hold) gate() *node {
	n := h.lock()
	if n != nil && n.kind == weighted && h.weight < n.annexed().size {
		return nil
	}
	return n
}

// under reports whether g holds each of the gates, at least as strongly.
//
//go:norace
func (g *goroutine) under(gates *lockgraph.Gates) bool {
	// The gates are most likely in the order of the holds, so go round once
	// from where the last one was found.
	h, i := g.holds, int32(0)
	for _, want := range gates.List {
		for tried := int32(0); ; tried++ {
			if n := h.gate(); n != nil && n.id == want.ID && h.mode <= want.Mode {
				break
			}
			if tried == g.used {
				return false
			}
			if h, i = h.next, i+1; i == g.used {
				h, i = g.holds, 0
			}
		}
	}
	return true
}

// learn tells the graph the order from each lock that g holds to n.
//
//go:norace
func (g *goroutine) learn(n *node, mode lockgraph.Mode) {
	seen := make([]lockgraph.Sighting, 0, 2)
	from := make([]*node, 0, 2)
	stack, gates := goruntime.Stack(), new(lockgraph.Gates)
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if gate := h.gate(); gate != nil {
			gates.List = append(gates.List, lockgraph.Gate{ID: gate.id, Class: gate.classID(), Mode: h.mode})
		}
		held := h.lock()
		if held == nil || held == n {
			continue
		}
		s := lockgraph.Sighting{
			Order:   lockgraph.Order{Held: h.mode, Asked: mode},
			Witness: lockgraph.Witness{Goroutine: g.id, HeldAt: h.at, AskedAt: stack, Under: gates},
		}
		s.From, s.To = ends(held, n)
		// Read after the vertices exist; checkFirstWriter does the reverse.
		s.Writers = [2]bool{held.hasWriter(), n.hasWriter()}
		seen, from = append(seen, s), append(from, held)
	}
	if len(seen) == 0 {
		return
	}
	cycles := graph.Learn(seen)
	for i := range seen {
		if s := &seen[i]; s.Watch[0] {
			from[i].watch(s.From)
		}
		if s := &seen[i]; s.Watch[1] {
			n.watch(s.To)
		}
	}
	g.reportCycles(cycles)
}

//go:norace
func (n *node) classID() uint64 {
	if n.class == nil {
		return 0
	}
	return n.class.ID
}

// watch removes v from the graph when n dies, unless v is its class.
//
//go:norace
func (n *node) watch(v *lockgraph.Vertex) {
	if v != n.class {
		runtime.AddCleanup(n, removeVertex, v)
	}
}

func removeVertex(v *lockgraph.Vertex) { graph.Remove(v) }

// reportCycles reports each cycle, and settles its first edge unless the
// handler panics.
//
//go:norace
func (g *goroutine) reportCycles(cycles []lockgraph.Cycle) {
	for _, c := range shortestFirst(cycles) {
		if g.reportInversion(c, nil) {
			goruntime.Mute()
			c[0].Edge.Settle(graph.Era())
			goruntime.Unmute()
		}
	}
}

func shortestFirst(cycles []lockgraph.Cycle) []lockgraph.Cycle {
	slices.SortStableFunc(cycles, func(a, b lockgraph.Cycle) int { return len(a) - len(b) })
	return cycles
}

// checkFirstWriter looks for the cycles of readers that could not block until
// now. If a handler panics, the next writer looks again.
//
//go:norace
func (g *goroutine) checkFirstWriter(n *node, at *goruntime.Site) {
	goruntime.Mute()
	era := graph.Era()
	n.written.Store(era)
	vertices := [...]*lockgraph.Vertex{n.class, n.own.Load()}
	goruntime.Unmute()

	checked := false
	defer n.keepWriter(&checked)
	for _, v := range vertices {
		if v == nil {
			continue
		}
		goruntime.Mute()
		done := labelOf(v).written.Load() == era
		goruntime.Unmute()
		if done {
			continue
		}
		for _, c := range shortestFirst(graph.AddWriter(v)) {
			g.reportInversion(c, &holding{node: n, goroutine: g.id, at: *at})
		}
		goruntime.Mute()
		labelOf(v).written.Store(era)
		goruntime.Unmute()
	}
	checked = true
}

//go:norace
func (n *node) keepWriter(keep *bool) {
	if !*keep {
		goruntime.Mute()
		n.written.Store(0)
		goruntime.Unmute()
	}
}
