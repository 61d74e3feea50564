package lockcheck

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// A Semaphore is the insides of a lockorder.Semaphore.
type Semaphore struct {
	real     *semaphore.Weighted
	node     *node
	excluded atomic.Uint32 // the epoch in which it was found to be used as a signal
}

// Init gives s its name and size.
func (s *Semaphore) Init(name string, size int64) {
	s.real, s.node = semaphore.NewWeighted(size), newNode(kindSemaphore, newLockName(name, "", false))
	s.node.slow.Store(&slowPathState{size: size})
}

// Acquire is lockorder's.
//
//go:norace
func (s *Semaphore) Acquire(ctx context.Context, n int64) error {
	if !s.checks(n) || ctx.Err() != nil {
		return s.real.Acquire(ctx, n)
	}
	var at site
	g := enter(&at)
	g.checkOrder(s.node, write, &at)
	var err error
	if !s.real.TryAcquire(n) {
		g.beginAcquire(s.node, n, &at)
		err = s.real.Acquire(ctx, n)
		g.endWait()
	}
	if err == nil {
		s.addWeight(g, n, &at)
	}
	g.leave()
	return err
}

// TryAcquire is lockorder's.
//
//go:norace
func (s *Semaphore) TryAcquire(n int64) bool {
	checked := s.checks(n)
	if !s.real.TryAcquire(n) {
		return false
	}
	if checked {
		var at site
		g := enter(&at)
		s.addWeight(g, n, &at)
		g.leave()
	}
	return true
}

// Release is lockorder's.
//
//go:norace
func (s *Semaphore) Release(n int64) {
	if s.checks(n) {
		g := enter(nil)
		s.removeWeight(g, n)
		g.leave()
	}
	s.real.Release(n)
}

//go:norace
func (s *Semaphore) checks(weight int64) bool {
	if s.node == nil {
		panic("lockorder: a Semaphore must be made by NewSemaphore")
	}
	raceDisable()
	ordered := s.excluded.Load() != orders.Epoch()
	raceEnable()
	return ordered && weight > 0
}

//go:norace
func (s *Semaphore) addWeight(g *goroutine, weight int64, at *site) {
	h := g.findHold(s.node)
	if h == nil || !h.live() {
		h = g.addHold(s.node, write, at)
		h.weight = 0
	}
	h.weight += weight
	if !s.checks(weight) { // it became a signal while g waited
		h.node = nil
	}
}

//go:norace
func (s *Semaphore) removeWeight(g *goroutine, weight int64) {
	if h := g.findHold(s.node); h != nil && h.live() && h.weight >= weight {
		if h.weight -= weight; h.weight == 0 {
			h.node = nil
		}
		return
	}
	ordersMu.Lock()
	defer ordersMu.Unlock()
	orders.Exclude(s.node.instance())
	s.excluded.Store(orders.Epoch())
	s.node.holdEpoch.Add(1)
}
