package lockcheck

import "github.com/sexton/sexton/internal/lockcheck/graph"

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
			g.reportInversion(c, &heldLock{node: n, goroutine: g.id, worker: workerName(g), at: *at})
		}
		store(&labelOf(v).written, epoch)
	}
	checked = true
}
