package lockcheck

import (
	"runtime"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

var (
	orders   graph.Graph
	ordersMu mutex // serialises the calls of its methods
)

// orderEnds returns the vertices between which holding one lock and asking for
// another is an order.
//
//go:norace
func orderEnds(held, asked *node) (from, to *graph.Vertex) {
	if held.class == asked.class {
		return held.instance(), asked.instance()
	}
	return held.vertex(), asked.vertex()
}

// checkOrder checks a request for n against all that g holds, and returns a
// free hold. If the orders are known it takes no lock and shares no write.
//
//go:norace
func (g *goroutine) checkOrder(n *node, mode graph.Mode, at *site) *hold {
	var free *hold
	var passed *graph.Gates
	var used int32
	raceDisable()
	for h, i := g.holds, int32(1); i <= g.used; h, i = h.next, i+1 {
		held := h.node
		if held == nil {
			if free == nil {
				free, used = h, i
			}
			continue
		}
		used = i
		if held == n && n.kind == kindSemaphore {
			continue
		}
		from, to := held.class, n.class
		if from == nil || from == to {
			from = held.own.Load()
		}
		if to == nil || to == held.class {
			to = n.own.Load()
		}
		var gates *graph.Gates
		known := from != nil && to != nil
		if known {
			gates, known = graph.Find(from, to, h.mode, mode, false).Checked(orders.Epoch())
		}
		if !known || held.holdEpoch.Load() != h.holdEpoch ||
			gates != nil && gates != passed && !h.isOnlyGate(gates) && !g.holdsGates(gates) {
			raceEnable()
			return g.checkNewOrder(n, mode, at)
		}
		passed = gates
	}
	raceEnable()
	if free == nil {
		return g.freeHold()
	}
	g.used = used
	return free
}

// checkNewOrder is the slow path of checkOrder.
//
//go:norace
func (g *goroutine) checkNewOrder(n *node, mode graph.Mode, at *site) *hold {
	if h := g.findHold(n); h != nil && h.live() && n.kind != kindSemaphore {
		first, v := h.snapshot(n), newViolation(Reentry, n.vertex()).at(*at)
		if v.hangs = first.mode == write || mode == write; v.hangs {
			v.hash++ // a second RLock from this line must not hide this report
		}
		g.report(v, func(r *Report) { r.describeReentry(first, mode) })
	} else {
		g.recordOrders(n, mode)
	}
	return g.freeHold()
}

// isOnlyGate reports whether h, a live hold, is all there is to the gates.
//
//go:norace
func (h *hold) isOnlyGate(gates *graph.Gates) bool {
	n := h.node
	return len(gates.List) == 1 && n != nil && n.kind != kindSemaphore &&
		gates.List[0].ID == n.id && h.mode <= gates.List[0].Mode
}

// gate returns the lock by which h keeps others out, or nil.
//
//go:norace
func (h *hold) gate() *node {
	n := h.lock()
	if n != nil && n.kind == kindSemaphore && h.weight < n.slowPath().size {
		return nil
	}
	return n
}

// holdsGates reports whether g holds each of the gates, at least as strongly.
//
//go:norace
func (g *goroutine) holdsGates(gates *graph.Gates) bool {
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

// recordOrders tells the graph the order from each lock that g holds to n.
//
//go:norace
func (g *goroutine) recordOrders(n *node, mode graph.Mode) {
	seen := make([]graph.Observation, 0, 2)
	from := make([]*node, 0, 2)
	stack, gates := callers(), new(graph.Gates)
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if n := h.gate(); n != nil {
			gate := graph.Gate{ID: n.id, Mode: h.mode}
			if n.class != nil {
				gate.Class = n.class.ID
			}
			gates.List = append(gates.List, gate)
		}
		held := h.lock()
		if held == nil || held == n {
			continue
		}
		s := graph.Observation{
			Order:   graph.Order{Held: h.mode, Asked: mode},
			Witness: graph.Witness{Goroutine: g.id, HeldAt: h.at, AskedAt: stack, Under: gates},
		}
		s.From, s.To = orderEnds(held, n)
		// Read after the vertices exist; checkFirstWriter does the reverse.
		s.Writers = [2]bool{held.hasWriter(), n.hasWriter()}
		seen, from = append(seen, s), append(from, held)
	}
	if len(seen) == 0 {
		return
	}
	ordersMu.Lock()
	cycles := orders.Record(seen)
	ordersMu.Unlock()
	for i := range seen {
		if s := &seen[i]; s.NeedsRemove[0] && s.From != from[i].class {
			runtime.AddCleanup(from[i], removeVertex, s.From)
		}
		if s := &seen[i]; s.NeedsRemove[1] && s.To != n.class {
			runtime.AddCleanup(n, removeVertex, s.To)
		}
	}
	g.reportCycles(cycles)
}

func removeVertex(v *graph.Vertex) {
	ordersMu.Lock()
	defer ordersMu.Unlock()
	orders.Remove(v)
}

// reportCycles reports each cycle. Its first edge is then checked, unless the
// handler panics.
//
//go:norace
func (g *goroutine) reportCycles(cycles []graph.Cycle) {
	for _, c := range cycles {
		if g.reportInversion(c, nil) {
			raceDisable()
			c[0].Edge.SetChecked(orders.Epoch())
			raceEnable()
		}
	}
}

// reportInversion reports whether a handler has returned from the cycle, or
// from a shorter one within it.
//
//go:norace
func (g *goroutine) reportInversion(c graph.Cycle, firstWriter *heldLock) bool {
	for _, shorter := range c.Shortcuts() {
		if newViolation(Inversion, shorter...).isReported() {
			return true
		}
	}
	vertices := make([]*graph.Vertex, len(c))
	for i := range c {
		vertices[i] = c[i].From
	}
	return g.report(newViolation(Inversion, vertices...), func(r *Report) { r.describeInversion(c, firstWriter) })
}

// checkFirstWriter looks for the cycles of readers that could not block until
// now. If a handler panics, the next writer looks again.
//
//go:norace
func (g *goroutine) checkFirstWriter(n *node, at *site) {
	raceDisable()
	epoch := orders.Epoch()
	n.written.Store(epoch)
	vertices := [...]*graph.Vertex{n.class, n.own.Load()}
	raceEnable()

	checked := false
	defer func() {
		if !checked {
			store(&n.written, 0)
		}
	}()
	for _, v := range vertices {
		if v == nil || load(&labelOf(v).written) == epoch {
			continue
		}
		ordersMu.Lock()
		cycles := orders.AddWriter(v)
		ordersMu.Unlock()
		for _, c := range cycles {
			g.reportInversion(c, &heldLock{node: n, goroutine: g.id, at: *at})
		}
		store(&labelOf(v).written, epoch)
	}
	checked = true
}
