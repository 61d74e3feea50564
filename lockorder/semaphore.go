//go:build !lockorder_off

package lockorder

import (
	"cmp"
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// A Semaphore is a checked [semaphore.Weighted]. Make one with [NewSemaphore].
//
// It is ordered like a lock, but acquiring it twice is no [Reentry] and waiting
// for it is no [LongWait]. Once a goroutine releases weight that it did not
// acquire, the semaphore is taken for a signal between goroutines, and is no
// longer checked. A ring of waits through it is a [Deadlock] even if a context
// would end one of them later.
type Semaphore struct {
	real      *semaphore.Weighted
	node      *node
	unordered atomic.Uint32 // the era in which it was found to be a signal
}

// NewSemaphore returns a semaphore with a total weight of n, which reports call
// by the given name. It panics if n is negative.
func NewSemaphore(name string, n int64) *Semaphore {
	checkSize(name, n)
	s := &Semaphore{real: semaphore.NewWeighted(n), node: newNode(weighted)}
	s.node.annex.Store(&annex{name: cmp.Or(name, "semaphore"), size: n})
	return s
}

// Acquire takes a weight of n, blocking until that is free or ctx ends. If ctx
// ends first it returns ctx.Err() and takes nothing.
//
//go:norace
func (s *Semaphore) Acquire(ctx context.Context, n int64) error {
	if !s.checks(n) || ctx.Err() != nil {
		return s.real.Acquire(ctx, n)
	}
	var at goruntime.Site
	g := enter(&at)
	g.checkOrder(s.node, write, &at)
	var err error
	if !s.real.TryAcquire(n) {
		g.beginAcquire(s.node, n, &at)
		err = s.real.Acquire(ctx, n)
		g.endWait()
	}
	if err == nil {
		s.credit(g, n, &at)
	}
	g.leave()
	return err
}

// TryAcquire takes a weight of n if that would not block, and reports whether
// it did.
//
//go:norace
func (s *Semaphore) TryAcquire(n int64) bool {
	checked := s.checks(n)
	if !s.real.TryAcquire(n) {
		return false
	}
	if checked {
		var at goruntime.Site
		g := enter(&at)
		s.credit(g, n, &at)
		g.leave()
	}
	return true
}

// Release gives back a weight of n. It panics if that is more than is held.
//
//go:norace
func (s *Semaphore) Release(n int64) {
	if s.checks(n) {
		g := enter(nil)
		s.debit(g, n)
		g.leave()
	}
	s.real.Release(n)
}

//go:norace
func (s *Semaphore) checks(weight int64) bool {
	if s.node == nil {
		panic("lockorder: a Semaphore must be made by NewSemaphore")
	}
	goruntime.Mute()
	ordered := s.unordered.Load() != graph.Era()
	goruntime.Unmute()
	return ordered && weight > 0
}

//go:norace
func (s *Semaphore) credit(g *goroutine, weight int64, at *goruntime.Site) {
	h := g.find(s.node)
	if h == nil || !h.live() {
		h = g.take(s.node, write, at)
		h.weight = 0
	}
	h.weight += weight
	if !s.checks(weight) { // it became a signal while g waited
		h.node = nil
	}
}

//go:norace
func (s *Semaphore) debit(g *goroutine, weight int64) {
	if h := g.find(s.node); h != nil && h.live() && h.weight >= weight {
		if h.weight -= weight; h.weight == 0 {
			h.node = nil
		}
		return
	}
	graph.Unorder(s.node.instance())
	goruntime.Mute()
	s.unordered.Store(graph.Era())
	s.node.doubts.Add(1)
	goruntime.Unmute()
}
