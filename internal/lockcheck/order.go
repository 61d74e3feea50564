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

// A knownPair is a goroutine's note that checkOrder has passed a request made
// under one other lock.
type knownPair struct {
	outer, inner uint64 // twice the id, plus the mode
	version      uint32 // of the graph
}

// knowsPair reports whether g has a note of the order from its first hold to n.
//
//go:norace
func (g *goroutine) knowsPair(n *node, mode graph.Mode) (ok bool) {
	raceDisable()
	k, outer := &g.known[n.id%4], g.pair[0].node
	ok = outer != nil && k.inner == n.id*2+uint64(mode) && k.outer == outer.id*2+uint64(g.pair[0].mode) && k.version == orders.Version.Load()
	raceEnable()
	return
}

// checkOrder checks a request for n against all that g holds, and returns a
// free hold. If the orders are known it takes no lock and shares no write.
//
//go:norace
func (g *goroutine) checkOrder(n *node, mode graph.Mode, at *site) *hold {
	var free *hold
	var passed *graph.Gates
	var used int32
	if g.used > maxDirectHolds {
		return g.checkNewOrder(n, mode, at)
	}
	raceDisable()
	version := orders.Version.Load()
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
		return g.freeHold(n)
	}
	if g.used = max(used, 2); used == 2 && free != g.holds && n.kind != kindSemaphore {
		if outer := g.holds.node; outer != nil && outer.kind != kindSemaphore {
			g.known[n.id%4] = knownPair{outer.id*2 + uint64(g.holds.mode), n.id*2 + uint64(mode), version}
		}
	}
	return free
}

// checkNewOrder is the slow path of checkOrder.
//
//go:norace
func (g *goroutine) checkNewOrder(n *node, mode graph.Mode, at *site) *hold {
	deep := g.isDeep()
	// Another goroutine may be about to unlock, so with inferHandoffs a request
	// that must block is reported only if the wait lasts.
	if h := g.findHold(n); h != nil && h.live() && n.kind != kindSemaphore && (!inferHandoffs || h.mode == read && mode == read) {
		first := h.snapshot(n)
		g.report(newReentry(first, mode, at), func(r *Report) { r.describeReentry(first, mode, stackStep("", callers())) })
	} else if deep {
		g.recordChain(n, mode)
	} else {
		from := make([]*hold, 0, 4)
		for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
			if !g.knowsOrder(h, n, mode) {
				from = append(from, h)
			}
		}
		if len(from) > 0 {
			g.recordOrders(from, n, mode, graph.Witness{AskedAt: callers(), Under: g.gates()})
		}
	}
	return g.freeHold(n)
}

func newReentry(first heldLock, mode graph.Mode, at *site) violation {
	v := newViolation(Reentry, first.node.vertex()).at(*at)
	if v.hangs = first.mode == write || mode == write; v.hangs {
		v.hash++ // a second RLock from this line must not hide this report
	}
	return v
}

// knowsOrder reports whether a request for n adds nothing to the orders from h.
//
//go:norace
func (g *goroutine) knowsOrder(h *hold, n *node, mode graph.Mode) bool {
	held := h.lock()
	if held == nil || held == n {
		return true
	}
	from, to := orderEnds(held, n)
	raceDisable()
	gates, known := graph.Find(from, to, h.mode, mode, false).Checked(orders.Epoch())
	raceEnable()
	if known && (gates == nil || g.holdsGates(gates)) {
		return true
	}
	o := h.findDeferred(to, mode)
	return o != nil && o.seen.From == from && (o.gates == nil || g.holdsGates(o.gates))
}

// recordOrders records, or defers, the order from each of the holds to n.
//
//go:norace
func (g *goroutine) recordOrders(from []*hold, n *node, mode graph.Mode, w graph.Witness) {
	seen, locks := make([]graph.Observation, 0, 2), make([][2]*node, 0, 2)
	w.Goroutine, w.Worker = g.id, workerName(g)
	for _, h := range from {
		held := h.lock()
		if held == nil || held == n {
			continue
		}
		s := graph.Observation{Order: graph.Order{Held: h.mode, Asked: mode}, Witness: w}
		s.HeldAt = h.at
		switch s.From, s.To = orderEnds(held, n); {
		case s.From == s.To: // one of them has just joined the other's class
		case inferHandoffs:
			g.deferOrder(h, &s, [2]*node{held, n})
		default:
			seen, locks = append(seen, s), append(locks, [2]*node{held, n})
		}
	}
	if len(seen) > 0 {
		g.addOrders(seen, locks)
	}
}

// addOrders adds the orders between the pairs of locks to the graph, and reports
// the cycles that they close.
//
//go:norace
func (g *goroutine) addOrders(seen []graph.Observation, locks [][2]*node) {
	for i, pair := range locks {
		// Read after the vertices exist; checkFirstWriter does the reverse.
		seen[i].Writers = [2]bool{pair[0].hasWriter(), pair[1].hasWriter()}
	}
	ordersMu.Lock()
	wasFull := orders.Evicted
	cycles := orders.Record(seen)
	full := orders.Evicted
	ordersMu.Unlock()
	for i, pair := range locks {
		for end, v := range [2]*graph.Vertex{seen[i].From, seen[i].To} {
			if seen[i].NeedsRemove[end] && !v.Permanent {
				runtime.AddCleanup(pair[end], removeVertex, v)
			}
		}
	}
	if full && !wasFull {
		logOrderLimit(graph.MaxEdges)
	}
	g.reportCycles(cycles)
}

func removeVertex(v *graph.Vertex) {
	ordersMu.Lock()
	defer ordersMu.Unlock()
	orders.Remove(v)
}
