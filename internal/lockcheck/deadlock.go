package lockcheck

import "github.com/sexton/sexton/internal/lockcheck/graph"

// leaveCycleMu lets one goroutine at a time take itself out of a cycle, so that
// of two that find the same one, only one reports it.
var leaveCycleMu mutex

// checkDeadlock reports the Deadlock that g's queued wait closes, if any. A reader
// passes the real lock, which checkDeadlock may acquire; it reports whether it did.
//
//go:norace
func (g *goroutine) checkDeadlock(reader *RealRWMutex) (acquired bool) {
	for attempt := 0; attempt < 20; {
		cycle := g.findCycle()
		if cycle == nil {
			return false
		}
		if !unchanged(cycle) {
			continue // without stopping the world
		}
		// The writer that kept g out may have unlocked, and the next one not
		// yet be keeping readers out.
		if g.tryRead(reader) {
			return true
		}
		if inferHandoffs && g.suspect(cycle) {
			return false
		}
		v := newDeadlock(cycle)
		if v.isReported() {
			v.setStanding(cycle)
			return false
		}
		traces, acquired := g.confirm(cycle, reader, 100<<min(attempt, 8))
		if acquired {
			return true
		}
		if traces == nil {
			attempt++
			continue
		}
		leaveCycleMu.Lock()
		stuck := unchanged(cycle)
		if stuck {
			g.wait.dequeue()
		}
		leaveCycleMu.Unlock()
		if stuck && !g.reportDeadlock(v, cycle, traces) {
			return false
		}
	}
	return false
}

func newDeadlock(cycle []waiter) violation {
	var vertices []*graph.Vertex
	for _, w := range cycle {
		if w.awaits == nil {
			vertices = append(vertices, w.wants.node.vertex())
		}
	}
	v := newViolation(Deadlock, vertices...)
	v.hangs = true
	return v
}

// reportDeadlock runs the handler while g waits for nothing, since it may panic
// or take locks of its own, and then puts g back in its queue.
//
//go:norace
func (g *goroutine) reportDeadlock(v violation, cycle []waiter, traces map[int64]Trace) (done bool) {
	w := g.wait
	g.wait = nil
	done = g.report(v, func(r *Report) { r.describeDeadlock(cycle, traces) })
	g.wait = w
	w.enqueue()
	return done
}

// A reportedCycle is a Deadlock whose handler has returned.
type reportedCycle struct {
	epoch   graph.Epoch
	waiters []waiter // only what unchanged needs
}

//go:norace
func (c *reportedCycle) stands() bool {
	raceDisable()
	defer raceEnable()
	return c != nil && c.epoch == orders.Epoch() && unchanged(c.waiters)
}

// setStanding notes that the waits of the cycle are those of the reported Deadlock
// v, so that they are no LongWait or Stuck as well.
//
//go:norace
func (v violation) setStanding(cycle []waiter) {
	kept := &reportedCycle{waiters: make([]waiter, len(cycle))}
	for i, c := range cycle {
		kept.waiters[i] = waiter{record: c.record, waitSeq: c.waitSeq, held: c.held}
	}
	dedupMu.Lock()
	defer dedupMu.Unlock()
	kept.epoch = orders.Epoch()
	for e := v.on.reported; e != nil; e = e.next {
		if e.hash == v.hash {
			e.cycle = kept
		}
	}
	for _, c := range cycle {
		if c.request != nil {
			c.request.cycle.Store(kept)
			c.wants.node.slowPath().cycle.Store(kept)
		}
	}
}

// joinReportedCycle reports whether r waits for a lock of a Deadlock that stands.
// That spares each goroutine that piles up behind it a search of all the others.
//
//go:norace
func (r *request) joinReportedCycle() bool {
	c := load(&r.node.slowPath().cycle)
	if !c.stands() {
		return false
	}
	store(&r.cycle, c)
	return true
}

//go:norace
func (r *request) inReportedCycle() bool {
	c := load(&r.cycle)
	return c != nil && unchanged(c.waiters)
}
