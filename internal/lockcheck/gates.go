package lockcheck

import "github.com/sexton/sexton/internal/lockcheck/graph"

// A gate is a lock that was held every time an order was seen. Two orders with one
// gate cannot run at once, so they are on no cycle together.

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

// gates returns the locks by which g keeps others out.
//
//go:norace
func (g *goroutine) gates() *graph.Gates {
	gates := new(graph.Gates)
	for h, i := g.holds, min(g.used, maxDirectHolds); i > 0; h, i = h.next, i-1 {
		if n := h.gate(); n != nil {
			n.wasGate = true
			gate := graph.Gate{ID: n.id, Mode: h.mode}
			if class := n.class; class != nil {
				gate.Class = class.ID
			}
			gates.List = append(gates.List, gate)
		}
	}
	return gates
}
