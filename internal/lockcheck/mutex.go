package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// A State is the checker's part of a mutex. Its methods lock and unlock the real
// one. The zero State is ready, and a State must not move while it is locked.
type State struct {
	node   atomic.Pointer[node]
	writer *hold // written by whoever has the lock for writing
}

// Lock locks a Mutex.
//
// It starts, as WLock and RLock do, with the common case: the lock is free, and the
// goroutine holds nothing, or one lock that it has held before with this one. That
// is written out in each, since a call would cost a tenth of the whole.
//
//go:norace
func (s *State) Lock(m *RealMutex, tag ClassTag) {
	var at site
	self := here(&at)
	g, n := recordOf(self), s.anyNode()
	switch {
	case g == nil, !g.is(self), n == nil, !n.isOf(s), s.writer != nil, g.used != 2, g.pair[1].node != nil:
	case fastPathInfersHandoffs && (fanningOut() || n.provisional && n.hasBetterName(&at)):
	case g.pair[0].node == nil:
		h := &g.pair[0]
		if h.prepare(n, write, &at); m.TryLock() {
			h.node, s.writer = n, h
			return
		}
	case g.knowsPair(n, write):
		h := &g.pair[1]
		if h.prepare(n, write, &at); m.TryLock() {
			h.node, s.writer = n, h
			return
		}
	}
	s.lockSlow(m, tag, &at)
}

//go:norace
func (s *State) lockSlow(m *RealMutex, tag ClassTag, at *site) {
	g := enterFrom(at)
	n, h := g.prepareRequest(s, tag, KindMutex, write, at)
	if !m.TryLock() {
		g.beginWait(n, write, at, nil)
		m.Lock()
		g.endWait()
		h = g.prepareHold(n, write, at)
	}
	h.node = n
	s.setWriter(h)
	g.leave()
}

// TryLock tries to lock a Mutex.
//
//go:norace
func (s *State) TryLock(m *RealMutex, tag ClassTag) bool {
	if !m.TryLock() {
		return false
	}
	var at site
	g := enter(&at)
	s.setWriter(g.addHold(s.ensureNode(tag, KindMutex, &at), write, &at))
	g.leave()
	return true
}

// Unlock unlocks a Mutex.
//
//go:norace
func (s *State) Unlock(m *RealMutex) {
	if h := s.writer; h != nil {
		if inferHandoffs && h.tracked {
			s.unlockTracked(m)
			return
		}
		s.writer, h.node = nil, nil
	}
	m.Unlock()
}

//go:norace
func (s *State) setWriter(h *hold) {
	// A State that lies outside its mutex is not zeroed along with it.
	if s.writer != nil {
		s.writer.drop()
	}
	s.writer = h
}

//go:norace
func (s *State) unlockTracked(m interface{ Unlock() }) {
	h := s.writer
	s.writer, h.node = nil, nil
	m.Unlock()
	g := enter(nil)
	g.endTracked(h)
	g.leave()
}

// checkRequest checks a request as the methods that block do, and takes nothing.
//
//go:norace
func (s *State) checkRequest(kind LockKind, mode graph.Mode) {
	var at site
	g := enter(&at)
	g.prepareRequest(s, nil, kind, mode, &at)
	g.leave()
}

// prepareRequest checks a request that may block. It returns the lock's node, and a hold
// that lacks only that.
//
//go:norace
func (g *goroutine) prepareRequest(s *State, tag ClassTag, kind LockKind, mode graph.Mode, at *site) (*node, *hold) {
	n := s.loadNode()
	if n == nil {
		n = s.ensureNode(tag, kind, at)
	}
	if inferHandoffs {
		g.noteRequest(n, mode, at)
	}
	if kind == KindRWMutex && mode == write && !n.hasWriter() {
		g.checkFirstWriter(n, at)
	}
	h := g.holds
	if g.used != 2 || h.node != nil || h.next.node != nil {
		h = g.checkOrder(n, mode, at)
	}
	h.prepare(n, mode, at)
	return n, h
}
