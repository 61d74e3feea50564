package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// If a goroutine holds A through WaitGroup.Wait, and one that it waited for took B
// during that hold, that is the order A -> B. This file finds those orders, for a
// host that hooks WaitGroup.
//
// A hold fans out from when its goroutine first starts or waits for others, until
// it is released. Goroutines remember what they take only while some hold does.

var fanOuts struct {
	open    atomic.Int32
	clock   atomic.Uint64 // counts the fan-outs that have begun
	quietAt atomic.Uint64 // a clock up to which they have all ended
}

// A takenLock is a request made during a fan-out.
type takenLock struct {
	node      *node
	mode      graph.Mode
	clock     uint64
	goroutine int64
	at        site
}

// takenLocks has the latest request for each of the last 32 locks or classes.
type takenLocks struct {
	count int
	list  [32]takenLock
}

// A waitGroupState is the checker's part of a WaitGroup.
type waitGroupState struct {
	mu    mutex
	taken *takenLocks // by the goroutines that have called Done
}

//go:norace
func fanningOut() bool {
	raceDisable()
	open := fanOuts.open.Load()
	raceEnable()
	return open > 0
}

// beginFanOut says that the caller is starting goroutines, or waiting for them.
//
//go:norace
func beginFanOut() {
	g := enter(nil)
	for h, i := g.holds, min(g.used, maxDirectHolds); i > 0; h, i = h.next, i-1 {
		if h.live() {
			h.track()
			raceDisable()
			if h.fanOutAt.Load() == 0 {
				fanOuts.open.Add(1)
				h.fanOutAt.Store(fanOuts.clock.Add(1))
			}
			raceEnable()
		}
	}
	g.leave()
}

//go:norace
func (h *hold) endFanOut() {
	raceDisable()
	if h.fanOutAt.Load() != 0 && h.fanOutAt.Swap(0) != 0 {
		if clock := fanOuts.clock.Load(); fanOuts.open.Add(-1) == 0 {
			fanOuts.quietAt.Store(clock)
		}
	}
	raceEnable()
}

//go:norace
func (g *goroutine) noteTaken(t takenLock) {
	if g.taken == nil {
		g.taken = new(takenLocks)
	}
	raceDisable()
	if t.clock == 0 {
		t.clock = fanOuts.clock.Load()
	}
	g.taken.add(&t)
	raceEnable()
}

// add replaces a request for the same lock or class, or else one that is too old
// to matter, or the oldest if there is no room. The race detector is disabled.
//
//go:norace
func (l *takenLocks) add(t *takenLock) {
	oldest := &l.list[0]
	for i := range l.count {
		old := &l.list[i]
		if old.mode == t.mode && (old.node == t.node || t.node.class != nil && old.node.class == t.node.class) {
			if old.clock <= t.clock {
				*old = *t
			}
			return
		}
		if old.clock < oldest.clock {
			oldest = old
		}
	}
	if l.count == 0 || l.count < len(l.list) && oldest.clock > fanOuts.quietAt.Load() {
		oldest, l.count = &l.list[l.count], l.count+1
	}
	*oldest = *t
}

// done is called before WaitGroup.Done, if fanningOut.
//
//go:norace
func (w *waitGroupState) done() {
	g := enter(nil)
	if l := g.taken; l != nil {
		w.mu.Lock()
		for i := range l.count {
			if t := &l.list[i]; t.clock > fanOuts.quietAt.Load() {
				if w.taken == nil {
					w.taken = new(takenLocks)
				}
				w.taken.add(t)
			}
		}
		w.mu.Unlock()
	}
	g.leave()
}

// waited is called after WaitGroup.Wait, if fanningOut.
//
//go:norace
func (w *waitGroupState) waited() {
	var taken takenLocks
	w.mu.Lock()
	if w.taken != nil {
		taken = *w.taken
	}
	w.mu.Unlock()

	var at site
	g := enter(&at)
	for i := range taken.count {
		t := taken.list[i]
		if t.goroutine == g.id {
			continue
		}
		g.noteTaken(t) // for whoever is waiting for g in turn
		var from []*hold
		for h, i := g.holds, min(g.used, maxDirectHolds); i > 0; h, i = h.next, i-1 {
			if since := load(&h.fanOutAt); h.tracked && since != 0 && since <= t.clock && !g.knowsOrder(h, t.node, t.mode) {
				from = append(from, h)
			}
		}
		if from != nil {
			g.recordOrders(from, t.node, t.mode, graph.Witness{
				AskedAt: append([]uintptr(nil), t.at[:]...),
				Under:   g.gates(),
				Via:     &graph.Delegation{Goroutine: t.goroutine, WaitedAt: at},
			})
		}
	}
	g.leave()
}
